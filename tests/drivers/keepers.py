"""Every client, side by side, each with an open transaction and a SUBSCRIBE.

None has retry code, so any error or lost connection ends it. At each step it advances a collection
of its own in the transaction, waits for the subscription to report that, and prints the timestamp
at which the transaction reads `orders`. At the end it commits, and prints one more."""

import contextlib
import sys
import time

import clients

PSYCOPG = [sys.executable, clients.HERE / "psycopg_modes.py"]
READ = "SELECT ts() FROM orders"
STEPS_MAX = 8


class Keeper:
    """A program in its mode `keep`, which takes a step for each line of input."""

    def __init__(self, stack, *command):
        self.stack = stack
        self.process = self.start(*command)

    def start(self, *command):
        process = self.stack.enter_context(clients.start(*command))
        self.stack.callback(process.terminate)
        return process

    def begin_step(self, upper):
        self.process.stdin.write(f"{upper}\n")

    def end_step(self, _upper):
        return number_from(self.process)

    def finish(self, _cluster):
        output = self.process.communicate()[0]
        assert self.process.returncode == 0, output
        return int(output)


def number_from(process):
    line = process.stdout.readline()
    assert line.strip().isdigit(), line + process.communicate()[0]
    return int(line)


class Psql(Keeper):
    def __init__(self, stack, url, collection):
        psql = "stdbuf", "-oL", "psql", "-qAt", "--set=ON_ERROR_STOP=1", url
        super().__init__(stack, *psql)
        self.collection = collection
        self.subscriber = self.start(*psql, "--command", f"SUBSCRIBE TO {collection}")
        self.process.stdin.write("SET timeline = team; BEGIN;\n")

    def begin_step(self, upper):
        advance = f"ADVANCE COLLECTION {self.collection} TO {upper}"
        self.process.stdin.write(f"{advance}; {READ} \\gset\n\\echo :ts\n")

    def end_step(self, upper):
        while f"\t{upper}\t" not in (row := self.subscriber.stdout.readline()):
            assert row.startswith(f"{self.collection}\t"), row
        return super().end_step(upper)

    def finish(self, cluster):
        self.process.stdin.write(f"COMMIT; {READ} \\gset\n\\echo :ts\n")
        return super().finish(cluster)


class Pgbench(Keeper):
    """It shows no rows of a SUBSCRIBE, so that must only last until it is terminated."""

    def __init__(self, stack, url, collection, folder):
        def pgbench(name, *lines):
            (folder / name).write_text("\n".join(lines))
            return "pgbench", "--no-vacuum", "-t1", "-Mextended", "-f", folder / name, url

        read = f"{READ} \\gset", "\\shell echo :ts"
        step = (
            "\\setshell upper read upper; echo ${upper:-0}",
            "\\if :upper > 0",
            f"ADVANCE COLLECTION {collection} TO :upper;",
            *read,
            "\\endif",
        )
        script = "SET timeline = team;", "BEGIN;", *step * STEPS_MAX, "COMMIT;", *read
        super().__init__(stack, *pgbench("transaction", *script))
        pid = "SELECT pg_backend_pid() \\gset", "\\shell echo :pg_backend_pid"
        self.subscriber = self.start(*pgbench("subscribe", *pid, f"SUBSCRIBE TO {collection};"))
        for process in self.process, self.subscriber:
            assert (banner := process.stdout.readline()).startswith("pgbench ("), banner
        self.pid = number_from(self.subscriber)

    def finish(self, cluster):
        assert self.subscriber.poll() is None, self.subscriber.communicate()[0]
        url = f"postgresql://app@{cluster.leader().pg_address}/x"
        clients.run("psql", url, "--command", f"SELECT pg_terminate_backend({self.pid})")
        assert "has been dropped" in self.subscriber.communicate()[0]
        self.process.stdin.close()
        ts = number_from(self.process)
        assert "actually processed: 1/1" in self.process.stdout.read()
        return ts


class Keepers(contextlib.ExitStack):
    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.all = {}
        self.upper = 1

    def start(self, address, programs, folder):
        """Connects each to the one address, and has it read at 25. Later reads would be at 26."""
        url = f"postgresql://app@{address}/x"
        commands = {**programs, "psycopg": PSYCOPG}
        own = {name: name.replace("-", "_") for name in (*commands, "psql", "pgbench")}
        for name in own.values():
            self.sql(f"CREATE COLLECTION {name} (TIME DOMAIN steps, SINCE 0, UPPER 1)")
        for name, command in commands.items():
            self.all[name] = Keeper(self, *command, "keep", address, own[name])
        self.all["psql"] = Psql(self, url, own["psql"])
        self.all["pgbench"] = Pgbench(self, url, own["pgbench"], folder)
        self.step()
        self.sql("SELECT finalize(26, 'steps')")

    def sql(self, *statements):
        with self.cluster.connect() as connection:
            connection.sql(*statements)

    def step(self):
        """Returns the seconds that the slowest took."""
        began = time.monotonic()
        self.upper += 1
        for keeper in self.all.values():
            keeper.begin_step(self.upper)
        reads = {name: keeper.end_step(self.upper) for name, keeper in self.all.items()}
        assert reads == dict.fromkeys(self.all, 25)
        return time.monotonic() - began

    def finish(self):
        reads = {name: keeper.finish(self.cluster) for name, keeper in self.all.items()}
        assert reads == dict.fromkeys(self.all, 26)

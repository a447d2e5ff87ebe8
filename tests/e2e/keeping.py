"""Runs a program on the files in kept/, which a released program wrote.

kept/write.py records the release's answers to the questions below, and test_kept.py asks them
again. Both set the nodes' wall clocks, so the day on which they run makes no difference."""

import datetime
import pathlib
import subprocess
import tarfile
import time

from cluster import Cluster, eventually
from rpc import RpcError

KEPT = pathlib.Path(__file__).resolve().parent / "kept"
PASSWORDS = {"admin": "kept admin", "ann": "ann's", "bob": "bob's", "keeper": "keeper's"}
FLAGS = (
    *("--election-timeout-ms", "1000", "--history-hours", "1000000"),
    *("--admin-password", PASSWORDS["admin"]),
)
FLOORS = ("--floor=bank=5000", "--floor=steps=6000", "--floor=pg=1/A0", "--floor=replica=2/0")

# The files were written in the first seconds of 1 January 2030, and then of this day.
LAST_WRITTEN = "2030-01-02 00:00:00"
DATES = {"soon": "2030-01-02 00:10:00", "years later": "2040-06-01 00:00:00"}

# The three were at these names, which only tests/shim/names.c is asked for.
MEMBERS = [f"n{i}.test:{16880 + i}" for i in range(3)]


def seconds(date):
    return datetime.datetime.fromisoformat(date + "+00:00").timestamp()


class Site:
    """A cluster of one or three that is not yet started, on machines whose date can be set."""

    def __init__(self, binary, build, directory, size, flags=FLAGS):
        directory.mkdir()
        self.binary = binary
        self.cluster = Cluster(binary, directory, size, flags)
        self.nodes = self.cluster.nodes
        self.clock = directory / "clock"
        shims = [build / "clock_offset.so", build / "names.so"]
        assert all(shim.exists() for shim in shims), f"build {shims} first"
        self.environment = {
            "LD_PRELOAD": " ".join(map(str, shims)),
            "TIDELINE_CLOCK_OFFSET": str(self.clock),
            "TIDELINE_TEST_NAMES": str(directory),
            "TIDELINE_USER": "admin",
            "TIDELINE_PASSWORD": PASSWORDS["admin"],
        }
        for node in self.nodes:
            node.environment = self.environment
        if size > 1:
            self.name_members(directory)

    def name_members(self, directory):
        # The port that is reserved makes a loopback address that no other test has.
        host = "127.68.{}.{}".format(*divmod(int(self.nodes[0].address.split(":")[1]), 256))
        for node, member in zip(self.nodes, MEMBERS):
            name, port = member.split(":")
            (directory / name).write_text(host)
            node.address = f"{host}:{port}"
            node.command[node.command.index("--listen") + 1] = node.address
            node.command[node.command.index("--peers") + 1] = ",".join(MEMBERS)
            node.command += ["--advertise", member]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cluster.stop()

    def set_date(self, date):
        """Call it while no node runs."""
        self.clock.write_text(str(round((seconds(date) - time.time()) * 1000)))

    def unpack(self, archive):
        """The files stand for originals, which are last written after they are born."""
        with tarfile.open(archive) as opened:
            opened.extractall(self.clock.parent)
        for node in self.nodes:
            (node.data / "raft.mdb").touch()

    def run(self, *arguments):
        done = subprocess.run(
            [self.binary, *arguments], env=self.environment, capture_output=True, timeout=60
        )
        assert done.returncode == 0, done.stderr

    def start(self):
        for node in self.nodes:
            node.start()

    def stop(self):
        for node in self.nodes:
            node.stop()

    def log_in(self, role="admin", **hello):
        """A connection to the leader, with the result of its `hello` as `welcome`."""

        def at_leader():
            for node in self.nodes:
                if node.status()["role"] != "leader":
                    continue
                connection = node.connect()
                try:
                    connection.welcome = connection.call("hello", {**login(role), **hello})
                    return connection
                except RpcError as error:
                    connection.close()
                    if error.code not in ("not_leader", "unavailable"):
                        raise
            return None

        return eventually(at_leader, "a leader")


def login(role):
    return {"user": role, "password": PASSWORDS[role]}


def answer(connection, method, *params):
    """Rows, another result, or an error's code."""
    try:
        return connection.sql(*params) if method == "sql" else connection.call(method, *params)
    except RpcError as error:
        return error.code


# Each is a role and its statement. The first part changes nothing.
LOOKING = [
    ("admin", "SHOW TIME DOMAINS"),
    ("admin", "SHOW TIMELINES"),
    ("admin", "SHOW COLLECTIONS"),
    ("admin", "SHOW HOLDS"),
    ("admin", "SHOW WRITES"),
    ("admin", "SHOW SESSIONS LIKE ''"),
    ("keeper", "SHOW ROLES"),
    *[
        ("admin", f"SELECT '2030-06-01 12:00:00'::{domain}")
        for domain in ("mz_epoch_ms", "seconds", "with_zone", "nanos", "tokyo", "ahead")
    ],
    *[("admin", f"SELECT reclock('0/{at}'::pg, 'bank')") for at in (0, 1800, 2800, 3800, 4800)],
    ("admin", "SELECT reclock(7::steps, 'mz_epoch_ms')"),
    ("admin", "SELECT now()::pg"),
]
CHANGING = [
    # The earliest binding that was folded, and one before it.
    ("admin", "BIND '0/1000'::pg TO 2::bank"),
    ("admin", "BIND '0/800'::pg TO 1::bank"),
    ("bob", "DROP HOLD anns"),
    ("ann", "DROP HOLD nightly"),
    ("ann", "DROP HOLD anns"),
    ("bob", "SELECT next_ts(1, 'bank')"),
    ("ann", "SELECT next_ts(1, 'bank')"),
    ("ann", "SELECT ts('team')"),
    ("bob", "SELECT ts('team')"),
    ("admin", "DROP COLLECTION shop.orders"),
    ("admin", "SELECT finalize(2000000::bank)"),
    ("admin", "SELECT next_ts(1, 'steps')"),
]


def ask(site, questions):
    answers = {}
    for role, statement in questions:
        with site.log_in(role, application="asker") as connection:
            answers[f"{role}: {statement}"] = answer(connection, "sql", statement)
            connection.call("bye")
    return answers


def resume(site, session, **changes):
    """What a client that kept `session` finds when it comes back."""
    state = {int(key): bytes.fromhex(piece) for key, piece in session["state"].items()}
    claim = {"session": session["id"], "attempt": session["attempt"] + 1, "state": state, **changes}
    try:
        connection = site.log_in(session["role"], lease_ms=60000, resume=claim)
    except RpcError as error:
        return error.code
    with connection:
        return {
            "session": connection.welcome["session"],
            **{text: answer(connection, "sql", text) for text in session["asks"]},
            **({"watched": connection.notification()[1]} if session["watches"] else {}),
        }


def examine_state(site, memory, with_sessions):
    """`memory` is what the clients of the cluster that wrote the files knew."""
    answers = ask(site, LOOKING)
    with site.log_in() as connection:
        bounds = connection.sql("EXPLAIN COMPACTION FOR shop.orders")
        answers["since when holds have stood"] = [row for row in bounds if row["kind"] == "named"]
        connection.call("bye")
    if with_sessions:
        reader, loser = memory["reader"], memory["loser"]
        answers["an earlier attempt to resume"] = resume(site, reader, attempt=reader["attempt"])
        answers["resuming as another role"] = resume(site, reader | {"role": "bob"})
        answers["resuming"] = resume(site, reader)
        answers["resuming with a hold that was ended"] = resume(site, loser)
    answers |= ask(site, CHANGING)
    with site.log_in("ann") as connection:
        connection.call("finish", None, {"token": memory["token"]})
        answers["the writes after a finish by token"] = connection.sql("SHOW WRITES")
    return answers


def examine_history(connection, before):
    """Its rows that were finished before that date, and its open holds."""
    queries = [
        f"SELECT * FROM history.holds WHERE released_at < '{before}' ORDER BY released_at, name",
        "SELECT * FROM history.holds WHERE kind = 'named' AND released_at IS NULL ORDER BY name",
        f"SELECT * FROM history.frontiers WHERE at < '{before}' ORDER BY at, collection",
        f"SELECT * FROM history.waits WHERE at < '{before}' ORDER BY at, outcome",
        "SELECT name FROM history.holds WHERE expires_at BETWEEN '2030-01-01' AND '2030-01-02' "
        f"AND released_at < '{before}' ORDER BY name",
    ]
    return {query: connection.sql(query) for query in queries}


def open_directories(site, archive, date, memory):
    soon = seconds(date) < seconds(LAST_WRITTEN) + 3600
    site.unpack(archive)
    site.set_date(date)
    site.start()
    with site.log_in(application="asker") as connection:
        if not soon:
            lapsed = "SELECT * FROM history.holds WHERE name = 'hourly' AND outcome = 'expired'"
            eventually(lambda: connection.sql(lapsed), "the end of a TTL")
            eventually(lambda: not connection.sql("SHOW WRITES LIKE 'batch'"), "a WRITE TIMEOUT")
        history = examine_history(connection, before="2030-01-02 00:05:00")
        connection.call("bye")
    return examine_state(site, memory, with_sessions=soon) | history


def restore_backup(site, backup, date, memory):
    site.set_date(date)
    site.run("restore", backup, "--data", site.nodes[0].data, *FLOORS)
    site.start()
    return examine_state(site, memory, with_sessions=False)

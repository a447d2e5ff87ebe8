#!/usr/bin/python3
"""Usage: write.py PROGRAM BUILD FOLDER

Has a released PROGRAM write data directories and a backup with every kind of row into a new
FOLDER, and records what it shows when it opens them again. BUILD has the tests' shims."""

import contextlib
import json
import pathlib
import sys
import tarfile
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1]))

import keeping  # noqa: E402 (found through the path above)
from cluster import eventually  # noqa: E402
from keeping import DATES, Site, answer  # noqa: E402

CENTURY = "'876000h'"
WRITING_FLAGS = (
    *("--election-timeout-ms", "1000", "--admin-password", keeping.PASSWORDS["admin"]),
    *("--history-sample-seconds", "2", "--idle-transaction-timeout-ms", "1500"),
)


def define(admin):
    script = (keeping.KEPT / "catalog.sql").read_text()
    admin.sql(*[line for line in script.splitlines() if line and not line.startswith("--")])


def make_history(site, admin):
    """Ends a hold and a wait in each way that needs no leader change."""
    admin.sql(
        "CREATE HOLD brief ON (shop.orders) AT 12 (TTL '1s')",
        "CREATE HOLD gone ON (shop.*) AT 13",
        "DROP HOLD gone",
        "CREATE COLLECTION doomed (TIME DOMAIN bank)",
    )
    with site.log_in("ann", application="reports") as ann, site.log_in("bob") as bob:
        ann.sql(f"CREATE HOLD anns ON (shop.orders, shop.report) AT 16 (TTL {CENTURY})")
        at = {"as_of": [admin.domain_id("bank"), 15]}
        released = ann.call("acquire", ["shop.orders"], at)["hold"]
        ann.call("acquire", ["shop.report"], at)
        bob.sql("BEGIN ACQUIRE READ HOLDS (wal)")
        cancelled = ann.send("read", ["shop.report"])
        dropped = ann.send("read", ["doomed"])
        ready = ann.send("read", ["shop.orders"])
        ann.send("read", ["shop.*"])
        assert answer(ann, "read", ["shop.report"], {"timeout_ms": 2500}) == "timeout"
        ann.call("cancel", cancelled)
        admin.sql("DROP COLLECTION doomed", "ADVANCE COLLECTION shop.orders TO 41")
        assert ann.result(ready)["ready"] and dropped in ann.replies
        ann.call("release", released)
        assert answer(bob, "sql", "COMMIT") == "hold_lost"
    await_holds(admin, "outcome = 'session ended'")


def await_holds(admin, where):
    eventually(lambda: admin.sql(f"SELECT name FROM history.holds WHERE {where}"), where)


def open_writes(site, admin):
    """Returns the token of one."""
    admin.sql(*[f"SELECT next_ts(2) FOR {name}" for name in ("accounts", "ledger", "events")])
    with site.log_in("ann", application="payments") as ann:
        ann.call("next", "bank", 3, {"writing": ["accounts", "ledger"], "token": 7})
        return [ann.welcome["session"], 7]


def remember(connection, role, attempt=0, asks=(), watches=False):
    state = {str(key): piece.hex() for key, piece in connection.state.items()}
    session = connection.welcome["session"]
    return dict(id=session, role=role, attempt=attempt, state=state, asks=asks, watches=watches)


def take_leases(site, admin):
    """One session has every kind of piece, and the other has yet to hear that it lost a hold."""
    with site.log_in("bob", lease_ms=45000) as loser:
        loser.sql("BEGIN ACQUIRE READ HOLDS (wal)")
        memory = {"loser": remember(loser, "bob")}
        await_holds(admin, f"outcome = 'lost' AND acquired_at > '{keeping.LAST_WRITTEN}'")
    with site.log_in("ann", lease_ms=60000, application="dashboard") as first:
        claim = {"session": first.welcome["session"], "attempt": 3, "state": first.state}
    with site.log_in("ann", lease_ms=60000, resume=claim) as reader:
        reader.state = claim["state"] | reader.state
        reader.sql(
            "CREATE TEMPORARY TIMELINE own (TIME DOMAIN bank, POLICY fast, COLLECTIONS (shop.*))",
            "SELECT finalize(18, 'own')",
            "SET timeline = own, team",
            "SET statement_timeout = '7s'",
        )
        reader.call("watch", ["shop.report"])
        reader.call("acquire", ["wal"], {"as_of": [admin.domain_id("pg"), 0x2000]})
        reader.sql("BEGIN ACQUIRE READ HOLDS (shop.orders)")
        settings = "application_name timeline transaction_isolation statement_timeout".split()
        asks = [f"SHOW {name}" for name in (*settings, "HOLDS", "TIMELINES LIKE 'own'")]
        asks += ["SELECT ts() FROM shop.orders", "COMMIT"]
        return memory | {"reader": remember(reader, "ann", 3, asks, watches=True)}


def set_flag(site, flag, value):
    for node in site.nodes:
        if flag in node.command:
            node.command[node.command.index(flag) + 1] = value
        else:
            node.command += [flag, value]


def write(site, backup):
    """Returns what the clients know. The first day ends up in a snapshot and in the history's
    packs, and the second in the log's entries and the history's tails."""
    site.set_date("2030-01-01 00:00:00")
    set_flag(site, "--snapshot-entries", "8")
    site.start()
    with site.log_in(application="setup") as admin:
        define(admin)
        make_history(site, admin)
        if backup is None:
            # Over 512 KiB, so that the snapshot is stored in pieces.
            schemas = ", ".join(f"{'x' * 50}{number}.*" for number in range(11000))
            admin.sql(f"CREATE TIMELINE wide (TIME DOMAIN steps, COLLECTIONS ({schemas}))")
        written = max(node.status()["applied_index"] for node in site.nodes)
        for node in site.nodes:
            eventually(lambda: node.status()["snapshot_index"] >= written, "a snapshot")
    site.stop()

    site.set_date(keeping.LAST_WRITTEN)
    set_flag(site, "--snapshot-entries", "4096")
    site.start()
    with site.log_in(application="setup") as admin:
        admin.sql(
            "DROP COLLECTION short_lived",
            "ADVANCE HOLD nightly TO 14",
            f"CREATE HOLD century ON (shop.*, accounts) AT 40 (TTL {CENTURY})",
            "SELECT finalize(now()::ahead + '300 days', 'ahead')",
        )
        assert answer(admin, "read", ["shop.report"], {"timeout_ms": 200}) == "timeout"
        memory = {"token": open_writes(site, admin)} | take_leases(site, admin)
        if backup is not None:
            site.run("backup", backup, "--connect", site.nodes[0].address)
        admin.sql(
            "CREATE HOLD hourly ON (wal) AT '0/2800' (TTL '1h')",
            "CREATE COLLECTION batch (TIME DOMAIN steps, UPPER AUTO, RETAIN HISTORY FOREVER, "
            "WRITE TIMEOUT '1h')",
            "SELECT next_ts() FOR batch",
        )
    site.stop()

    # A leader logs how long it has waited for the leases that are absent.
    site.start()
    site.log_in().close()
    time.sleep(1)
    for node in site.nodes:
        node.kill()
    return memory


def pack(site, archive):
    def anonymous(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:xz") as packed:
        for node in site.nodes:
            packed.add(node.data, f"{node.data.parent.name}/data", filter=anonymous)


def what_agrees(first, second):
    """Leaves out the cells that differ from one opening to the next, such as a clock's."""
    if isinstance(first, dict):
        agreed = {key: what_agrees(value, second[key]) for key, value in first.items()}
        return {key: value for key, value in agreed.items() if value is not ...}
    if isinstance(first, list):
        return [what_agrees(*pair) for pair in zip(first, second, strict=True)]
    return first if first == second else ...


def dump(value, indent=""):
    """JSON with a row on each line."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(f"{indent} {json.dumps(row)}" for row in value) + f"\n{indent}]"
    if isinstance(value, dict):
        lines = [f"{indent} {json.dumps(k)}: {dump(v, indent + ' ')}" for k, v in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value)


def main(program, build, folder):
    folder.mkdir()

    @contextlib.contextmanager
    def new_site(size, flags=keeping.FLAGS):
        with tempfile.TemporaryDirectory() as scratch:
            with Site(program, build, pathlib.Path(scratch, "site"), size, flags) as site:
                yield site

    def record(name, size, examine, file, memory, dates):
        shown = {"memory": memory}
        for when in dates:
            openings = []
            for date in DATES[when], DATES[when][:-2] + "30":
                with new_site(size) as site:
                    openings.append(examine(site, file, date, memory))
            shown[when] = what_agrees(*openings)
        (folder / f"{name}.json").write_text(dump(shown) + "\n")

    for name, size, dates in ("one", 1, DATES), ("three", 3, ["soon"]):
        archive = folder / f"{name}.tar.xz"
        backup = folder / "one.backup" if size == 1 else None
        with new_site(size, WRITING_FLAGS) as site:
            memory = write(site, backup)
            pack(site, archive)
        record(name, size, keeping.open_directories, archive, memory, dates)
        if backup is not None:
            record("restored", 1, keeping.restore_backup, backup, memory, dates)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*(pathlib.Path(argument).resolve() for argument in sys.argv[1:]))

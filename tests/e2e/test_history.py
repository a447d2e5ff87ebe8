"""What the history records, on every node and through failovers."""

import contextlib
import datetime
import json
import pathlib
import re
import subprocess

import pytest
from chronicle import BRISK, await_row, await_rows, named, rows
from cluster import eventually
from compaction import START, Lease, await_since, define, refused
from manual import example
from web import AWKWARD, quoted, run_all

PAGE = pathlib.Path(__file__).resolve().parents[2] / "docs/history.md"
NO_EXPIRY = "2100-01-01 00:00:00.000"


@pytest.fixture
def node(make_cluster):
    return make_cluster(1, [*BRISK, "--hold-grace-ms", "100"]).start().nodes[0]


@pytest.fixture
def clients():
    """Makes sessions with an application's name, which are closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **hello: stack.enter_context(named(*arguments, **hello))


def between(row, first, last):
    return datetime.datetime.fromisoformat(row[last]) - datetime.datetime.fromisoformat(row[first])


def outcomes(client, table):
    return {row["holder"]["application"]: row["outcome"] for row in rows(client, table)}


def test_named_holds(node, clients):
    client = clients(node, AWKWARD)
    define(client)
    client.sql(
        f"CREATE HOLD {quoted(AWKWARD)} ON (a, witness) AT {START}",
        "CREATE HOLD brief ON (a) AT EARLIEST (TTL '200ms')",
        "CREATE HOLD gone ON (a) AT EARLIEST",
        "ADVANCE HOLD gone TO 15",
        "DROP HOLD gone",
        "CREATE HOLD gone ON (witness) AT EARLIEST",
        "CREATE COLLECTION prod.x (TIME DOMAIN d)",
        "CREATE HOLD cascaded ON (a, prod.*) NOWAIT",
        "DROP COLLECTION prod.x CASCADE",
    )
    (row,) = [row for row in rows(client, "holds") if row["name"] == AWKWARD]
    acquired = datetime.datetime.fromisoformat(row.pop("acquired_at") + "Z")
    assert abs(datetime.datetime.now(datetime.UTC) - acquired).total_seconds() < 300
    address = "{}:{}".format(*client.socket.getsockname())
    assert row == {
        "name": AWKWARD,
        "kind": "named",
        "domain": "d",
        "ts": START,
        "collections": ["a", "witness"],
        "holder": {"role": None, "application": AWKWARD, "address": address},
        "expires_at": NO_EXPIRY,
        "released_at": None,
        "outcome": None,
    }
    brief = await_row(client, "holds", "outcome = 'expired'")
    assert between(brief, "acquired_at", "expires_at").total_seconds() == 0.2
    assert brief["released_at"] >= brief["expires_at"]
    found = rows(client, "holds", "name = 'gone'", "ts, collections, outcome")
    assert [row["collections"] for row in found] == [["a"], ["witness"]]
    assert [row["outcome"] for row in found] == ["dropped", None]
    assert found[0]["ts"] == 15
    shrunk = await_row(client, "holds", "name = 'cascaded' AND NOT 'prod.x' = ANY(collections)")
    assert (shrunk["collections"], shrunk["outcome"]) == (["a"], None)


def test_each_end_of_a_sessions_hold(node, clients):
    owner = clients(node, "owner")
    define(owner)
    owner.sql("CREATE TIME DOMAIN e (TYPE COUNTER)")
    owner.sql("CREATE COLLECTION doomed (TIME DOMAIN e, UPPER 1)")
    names = "releases", "leaves", "loses", "commits", "abandons", "stays"
    releases, leaves, loses, commits, abandons, stays = (clients(node, name) for name in names)
    at_start = {"as_of": [owner.domain_id("d"), START]}
    hold = releases.call("acquire", ["a"], at_start)["hold"]
    for client in leaves, stays:
        client.call("acquire", ["a"], at_start)
    loses.call("acquire", ["doomed"])
    commits.sql("SET timeline = d", "BEGIN ACQUIRE READ HOLDS (a)")
    abandons.sql("SET timeline = d", "BEGIN")
    await_rows(owner, "holds", "released_at IS NULL", len(names))

    owner.call("release", owner.call("acquire", ["a"], at_start)["hold"])  # too short to show
    releases.call("release", hold)
    commits.sql("COMMIT")
    leaves.close()
    abandons.call("bye")
    owner.sql("DROP TIME DOMAIN e CASCADE")
    ended = await_rows(owner, "holds", "released_at IS NOT NULL", len(names) - 1)
    assert all(between(row, "acquired_at", "released_at").total_seconds() >= 1 for row in ended)
    assert outcomes(owner, "holds") == {
        "releases": "released",
        "commits": "released",
        "leaves": "session ended",
        "abandons": "session ended",
        "loses": "lost",
        "stays": None,
    }
    row = await_row(owner, "holds", "holder.application = 'releases'")
    assert (row["name"], row["kind"], row["ts"]) == (str(hold), "session", START)
    assert between(row, "acquired_at", "expires_at") == datetime.timedelta(hours=1)
    transactions = rows(owner, "holds", "kind = 'transaction' AND name = 'transaction'")
    assert sorted(row["collections"] for row in transactions) == [["*"], ["a"]]


def test_each_blocker_of_a_frontier(node, clients):
    client = clients(node, "app")
    client.sql("CREATE TIME DOMAIN d (TYPE COUNTER)", "SET timeline = d", "SELECT finalize(10)")
    moved = "named", "session", "transaction", "input", "timeline", "read", "free"
    for name in moved:
        client.sql(f'CREATE COLLECTION "{name}" (TIME DOMAIN d, SINCE 10, UPPER 11)')
    client.sql(
        "CREATE COLLECTION stalled (TIME DOMAIN d, SINCE 10, UPPER 11)",
        "CREATE COLLECTION never (TIME DOMAIN d, SINCE 5, UPPER 5)",
        "CREATE COLLECTION done (TIME DOMAIN d, SINCE 7, UPPER 8, RETAIN HISTORY FOREVER)",
        "CLOSE COLLECTION done",
        "CREATE CONSTANT COLLECTION fixed",
        'CREATE COLLECTION view (TIME DOMAIN d, SINCE 10, UPPER 11, INPUTS ("input"))',
        'CREATE TIMELINE team (TIME DOMAIN d, COLLECTIONS ("timeline", stalled))',
        'CREATE HOLD nightly ON ("named") AT 10',
        "CREATE COLLECTION written (TIME DOMAIN d, UPPER AUTO)",
    )
    client.call("acquire", ["session"])
    client.send("read", ["read", "never"])
    reader = clients(node, "reader")
    reader.sql("SET timeline = d", 'BEGIN ACQUIRE READ HOLDS ("transaction")')
    client.sql("SELECT next_ts() FOR written", "SELECT finalize(100)")
    client.sql("ADVANCE COLLECTION " + ", ".join(f'"{name}" THROUGH 100' for name in moved))
    at = await_rows(client, "frontiers", "collection = 'free' AND since = 100")[0]["at"]
    latest = await_rows(client, "frontiers", f"at > '{at}'", 12)
    sample = {row.pop("collection"): row for row in latest}
    sessions = client.sql("SHOW SESSIONS")
    label = {row["application"]: "session {id} ({application})".format(**row) for row in sessions}
    wanted = {
        "named": (90, 101, "named", "nightly"),
        "session": (90, 101, "session", label["app"]),
        "read": (90, 101, "read", label["app"]),
        "transaction": (90, 101, "transaction", label["reader"]),
        "input": (90, 101, "input", "view"),
        "timeline": (90, 101, "timeline", "team"),
        "written": (90, 11, "write", label["app"]),
        "free": (0, 101, "retention", "0 behind upper - 1"),
        "done": (93, None, "retention", "forever"),
    }
    found = {name: (r["lag"], r["upper"], *r["blocker"].values()) for name, r in sample.items()}
    assert {name: found[name] for name in wanted} == wanted
    assert "fixed" not in found
    assert all(row["since"] + row["lag"] == 100 and row["domain"] == "d" for row in latest)


def test_each_end_of_a_wait(node, clients):
    owner = clients(node, "owner")
    domain = define(owner)
    owner.sql(
        "CREATE COLLECTION doomed (TIME DOMAIN d)",
        "CREATE COLLECTION written (TIME DOMAIN d, UPPER AUTO)",
        "SELECT next_ts(1, 'd') FOR written",
    )
    reads = {"ready": "a", "cancelled": "witness", "dropped": "doomed", "session ended": "witness"}
    waiting = {outcome: clients(node, outcome) for outcome in reads}
    requests = {name: waiting[name].send("read", [reads[name]]) for name in reads}
    assert all(waiting[name].is_waiting(request) for name, request in requests.items())
    with refused("timeout"):
        clients(node, "timeout").call("read", ["written"], {"timeout_ms": 300})
    waiting["cancelled"].call("cancel", requests["cancelled"])
    waiting["session ended"].close()
    owner.sql("ADVANCE COLLECTION a THROUGH 2000000", "DROP COLLECTION doomed")
    owner.call("read", ["a"], {"as_of": [domain, 1000001]})  # it does not wait
    await_rows(owner, "waits", "waited_ms >= 300", 5)
    assert outcomes(owner, "waits") == {outcome: outcome for outcome in [*reads, "timeout"]}
    ready = await_row(owner, "waits", "outcome = 'ready'")
    assert [ready[key] for key in ("timeline", "domain", "collections")] == ["d", "d", ["a"]]
    assert (ready["ts"], ready["blocker"]) == (1000001, {"kind": "upper", "name": "a"})
    assert await_row(owner, "waits", "blocker.kind = 'write'")["blocker"]["name"] == "written"


def everything(node, before):
    ages = {"holds": "acquired_at", "frontiers": "at", "waits": "at"}
    with node.connect() as client:
        return [rows(client, table, f"{age} <= '{before}'") for table, age in ages.items()]


def test_every_node_has_the_same_rows_through_a_failover_and_a_restart(make_cluster):
    cluster = make_cluster(3, BRISK).start()
    first = cluster.leader()
    with named(first, "backup") as client:
        define(client)
        client.sql("CREATE HOLD kept ON (a) AT 10", "CREATE HOLD gone ON (a) AT 10")
        client.sql("DROP HOLD gone")
        with refused("timeout"):
            client.call("read", ["a"], {"timeout_ms": 150})
        waited = await_row(client, "waits", "outcome = 'timeout'")["at"]
        moment = await_rows(client, "frontiers", f"at > '{waited}'")[0]["at"]
        await_rows(client, "frontiers", f"at > '{moment}'")
    wanted = everything(first, moment)
    assert [len(table) > 0 for table in wanted] == [True] * 3

    def check_every_node():
        with cluster.connect() as client:
            now = client.sql("SELECT now()")[0]["time"]
        for node in cluster.nodes:
            with eventually(node.connect) as client:
                await_rows(client, "frontiers", f"at > '{now}'")
            assert everything(node, moment) == wanted

    first.kill()
    cluster.leader()
    first.start()
    check_every_node()
    for node in cluster.nodes:
        node.kill()
    cluster.start()
    check_every_node()
    with cluster.connect() as client:
        client.sql("DROP HOLD kept")
        row = await_row(client, "holds", "name = 'kept'")
    assert row == {**wanted[0][-1], "outcome": "dropped", "released_at": row["released_at"]}


def test_a_resumed_hold_keeps_its_row_and_another_ends_unknown(make_cluster, clients):
    cluster = make_cluster(3, BRISK).start()
    first = cluster.leader()
    plain = clients(first, "plain")
    domain = define(plain)
    plain.call("acquire", ["a"], {"as_of": [domain, START]})
    with Lease(first, domain, 60000) as lease:
        before = await_rows(plain, "holds", "outcome IS NULL", 2)
        (leased,) = [row for row in before if row["holder"]["application"] is None]
        lease.resume(first)
        first.kill()
        client = clients(cluster.leader(), "operator")
        assert await_rows(client, "frontiers", "blocker.kind = 'absent session'")
        assert len(rows(client, "holds", "outcome IS NULL")) == 2
        lease.resume(cluster.leader())
        await_row(client, "holds", "outcome = 'unknown'")
        assert outcomes(client, "holds") == {"plain": "unknown", None: None}
        lease.release()
        row = await_row(client, "holds", "outcome = 'released'")
    assert row["acquired_at"] == leased["acquired_at"]
    assert len(rows(client, "holds")) == 2


def test_a_new_leader_names_more_holds_than_fit_a_batch(node, clients):
    count = 5200
    client = clients(node, "many")
    define(client)
    run_all(client, [f"CREATE HOLD h{i} ON (a) AT {START}" for i in range(count)])
    client.call("acquire", ["a"], {"as_of": [client.domain_id("d"), START]})
    await_row(client, "holds", "kind = 'session'")
    node.kill()
    node.start()
    eventually(node.serves)
    client = clients(node, "operator")
    assert await_row(client, "holds", "outcome IS NOT NULL")["kind"] == "session"
    assert rows(client, "holds", "outcome IS NULL", "count(*)") == [{"count": count}]


def test_an_answer_brings_a_leased_session_the_loss_of_its_hold(make_cluster):
    """Any answer renews the client's trust in its holds."""
    node = make_cluster(1, ("--session-hold-timeout-ms", "300")).start().nodes[0]
    with node.connect() as owner, Lease(node, define(owner), 60000) as lease:

        def is_told():
            rows(lease.connection, "waits")
            return lease.connection.state[lease.hold] == b""

        eventually(is_told)


def test_the_worked_example(node, binary, clients):
    backup = clients(node, "backup")
    backup.sql(
        "CREATE COLLECTION orders (SINCE now() - '3h', UPPER now() - '3h')",
        "CREATE HOLD nightly ON (orders) AT EARLIEST NOWAIT",
    )
    now = backup.sql("SELECT ts()")[0]["ts"]
    backup.sql(f"ADVANCE COLLECTION orders THROUGH {now}")
    await_rows(backup, "frontiers", "blocker.kind = 'named'")
    backup.sql("ALTER COLLECTION orders SET (RETAIN HISTORY '0s')", "ADVANCE HOLD nightly TO now()")
    await_since(backup, "orders", now)
    backup.sql("DROP HOLD nightly")

    def ask(statement, printed):
        command = [binary, "sql", "--connect", node.address, "--format", "json", "-c", statement]
        found = json.loads(subprocess.run(command, capture_output=True, timeout=60).stdout)
        names, _, values = (re.split(r" *\| *", line.strip()) for line in printed.splitlines())
        assert list(found) == names
        for name, value in zip(names, values):
            assert value[0].isdigit() or found[name] == value
        return found

    worst = ask(example("docs/history.md", "SELECT at, lag"), example("docs/history.md", "| lag"))
    hold = ask(example("docs/history.md", "SELECT name"), example("docs/history.md", "| outcome"))
    assert worst["lag"] // 600000 == 18
    assert hold["acquired_at"] <= worst["at"] <= hold["released_at"]


def test_the_manual_has_every_column_item_and_condition(node, clients):
    client = clients(node, "reader")
    page = PAGE.read_text()
    for table in "holds", "frontiers", "waits":
        section = page.split(f"### history.{table}\n")[1].split("\n##")[0].split("| Column")[1]
        first_cells = re.findall(r"^\| (`.*?) \|", section.split("\n\n")[0], re.MULTILINE)
        columns = client.call("sql", f"SELECT * FROM history.{table}")["columns"]
        assert sorted(re.findall(r"`(\w+)`", "".join(first_cells))) == sorted(columns)
    report = client.sql("EXPLAIN ANALYZE SELECT holder.application FROM history.holds")
    assert report and all(f"`{row['item']}`" in page for row in report)
    conditions = page.split("| Condition | Example |")[1].split("\n\n")[0]
    examples = re.findall(r"`([^`]+)` \|$", conditions, re.MULTILINE)
    assert len(examples) == 6
    for condition in examples:
        table = "frontiers" if condition.startswith(("lag", "at")) else "holds"
        assert rows(client, table, condition) == []

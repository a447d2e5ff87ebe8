"""A long EXPLAIN, DROP and BACKUP, on three nodes of the release build."""

import concurrent.futures
import subprocess

import pytest

from capped import capped, no_election, overtaken
from cluster import eventually
from compaction import refused
from rpc import PATIENCE_S
from test_limits import call_all, create_collections
from test_roles import ROOT, leader_of, login, node_of

COUNT = 100_000
NAMES = [f"s.c{i:06}" for i in range(COUNT)]


@pytest.fixture
def binary(release_binary):
    return release_binary


@pytest.fixture
def large(binary, tmp_path):
    with capped(binary, tmp_path) as cluster:
        with cluster.connect() as client:
            client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
            options = "(TIME DOMAIN n, UPPER 1, RETAIN HISTORY FOREVER)"
            call_all(client, (("sql", f"CREATE COLLECTION {name} {options}") for name in NAMES))
        yield cluster


def test_explain_compaction_beside_a_timeline_that_lists_every_collection(binary, tmp_path):
    with capped(binary, tmp_path, flags=["--admin-password", ROOT]) as cluster:
        leader = leader_of(cluster)
        with login(leader, "admin", ROOT) as admin:
            names = create_collections(admin, 20_000)
            admin.sql(f"CREATE TIMELINE wide (COLLECTIONS ({', '.join(names)}))")
            admin.sql("CREATE ROLE guest PASSWORD 'guest'")
        explain = "sql", "EXPLAIN COMPACTION FOR s.*"
        for node in leader, node_of(cluster, "follower"):
            with no_election(cluster), login(node, "guest", "guest") as guest:
                rows = overtaken(guest, *explain)["rows"]
                with refused("timeout"):
                    guest.call(*explain, {"timeout_ms": 1})
            assert [row[0] for row in rows] == sorted(names * 2)
            assert [row[0] for row in rows if row[1:3] == ["timeline", "wide"]] == sorted(names)


def drop_and_then(client, *statements):
    """Runs them once the drop of `n` has timed out, and returns the codes of their errors."""
    drop = client.pack("sql", "DROP TIME DOMAIN n CASCADE", {"timeout_ms": 1})
    first = client.last_id
    client.socket.sendall(drop + b"".join(client.pack("sql", text) for text in statements))
    with refused("timeout"):
        client.result(first)
    while len(client.replies) < len(statements):
        client.read_message()
    errors = [client.replies.pop(first + 1 + i)[0] for i in range(len(statements))]
    return [error and error["code"] for error in errors]


def test_no_statement_uses_a_domain_that_is_being_dropped(large):
    statements = [
        f"SELECT ts() FROM {NAMES[0]} NOWAIT",
        "SELECT ts() FROM s.* NOWAIT",
        f"ADVANCE COLLECTION {NAMES[0]} TO 1",
        f"CREATE HOLD h ON ({NAMES[0]}) AT EARLIEST",
        "CREATE HOLD h ON (s.*) AT EARLIEST",
        "SUBSCRIBE TO s.*",
        "CREATE COLLECTION late (TIME DOMAIN n)",
        "SELECT next_ts(1, 'n')",
        "SELECT ts('n')",
    ]
    with no_election(large), large.connect() as client:
        codes = drop_and_then(client, *statements, "CREATE TIME DOMAIN n (TYPE COUNTER)")
    assert codes == ["unknown_object"] * len(statements) + ["duplicate_object"]


def test_the_next_leader_finishes_a_drop(large):
    leader = large.leader()
    with leader.connect() as client:
        client.sql("CREATE COLLECTION kept", "CREATE HOLD h ON (s.*) AT EARLIEST")
        client.sql("CREATE TIMELINE t (TIME DOMAIN n)")
        assert drop_and_then(client, "CREATE TIME DOMAIN n (TYPE COUNTER)") == ["duplicate_object"]
        leader.kill()
    leader.start()

    def names(client, kind):
        return [row["name"] for row in client.sql(f"SHOW {kind}")]

    with large.connect() as client:
        with refused("unknown_object"):
            client.call("read", NAMES[:1], {"wait": False})
        eventually(lambda: names(client, "TIME DOMAINS") == ["mz_epoch_ms"], "the drop")
        eventually(lambda: names(client, "COLLECTIONS") == ["kept"], "the drop")
        assert names(client, "HOLDS") == [] and "t" not in names(client, "TIMELINES")
        client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)", f"CREATE COLLECTION {NAMES[0]}")
    for node in large.nodes:
        node.kill()
    with large.start().connect() as client:
        assert names(client, "COLLECTIONS") == ["kept", NAMES[0]]


def test_a_backup_under_writes_is_of_one_moment(binary, large, make_cluster, tmp_path):
    spread = NAMES[:: COUNT // 50]
    file = tmp_path / "backup"

    def run(*arguments):
        done = subprocess.run([binary, *arguments], capture_output=True, timeout=2 * PATIENCE_S)
        assert done.returncode == 0, done.stderr

    def write(client):
        """One collection of `w.*` goes, and one comes. Then all of `spread` move at once."""
        domain, ticks = client.call("next", "n", 1)
        client.sql(f"DROP COLLECTION IF EXISTS w.c{ticks - 1}", f"CREATE COLLECTION w.c{ticks}")
        client.call("advance", [[name, [domain, ticks + 1]] for name in spread])
        return ticks

    with no_election(large), large.connect() as client:
        before = after = write(client)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            backup = pool.submit(run, "backup", file, "--connect", large.connect_flag)
            while not backup.done():
                after = write(client)
            backup.result()
    assert after > before

    restored = make_cluster(1)
    run("restore", file, "--data", restored.nodes[0].data, "--floor", f"n={after}")
    with restored.start().connect() as client:
        uppers = {row["name"]: row["upper"][1] for row in client.call("frontiers", ["s.*"])}
        passing = [row["name"] for row in client.sql("SHOW COLLECTIONS LIKE 'w.%'")]
    ticks = uppers[spread[0]] - 1
    assert before <= ticks <= after
    assert uppers == dict.fromkeys(NAMES, 1) | dict.fromkeys(spread, ticks + 1)
    assert passing in ([f"w.c{ticks}"], [], [f"w.c{ticks + 1}"])

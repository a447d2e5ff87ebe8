"""Who may query the history, and what becomes of it and the oracle when its disk fails."""

import shutil

import pg
import pytest
from chronicle import BRISK, HistoryDisk, await_row, await_rows, named, rows
from cluster import eventually
from compaction import define, refused
from rpc import RpcError
from web import Metrics, get, with_http

COUNT = "SELECT count(*) FROM history.holds"


def hold(client, name):
    """Uses the oracle, and the log."""
    client.sql("SELECT next_ts()", f"CREATE HOLD {name} ON (a) AT EARLIEST")


def names(client):
    return sorted(row["name"] for row in rows(client, "holds"))


def test_a_hung_disk_stops_no_oracle_and_no_cancel(make_cluster, build, pg_connect):
    cluster = make_cluster(3, BRISK, pg=True)
    disks = [HistoryDisk(node, build) for node in cluster.nodes]
    leader = with_http(cluster).leader()
    follower = cluster.followers()[0]
    with leader.connect() as client, follower.connect() as other:
        define(client)
        for disk in disks:
            disk.suffer("hung")
        hold(client, "meanwhile")
        index = leader.status()["applied_index"]
        eventually(lambda: follower.status()["applied_index"] >= index)
        for asker in client, other:
            with refused("timeout"):
                asker.call("sql", COUNT, {"timeout_ms": 50})
            requests = [asker.send("sql", COUNT) for _ in range(16)]
            with refused("limit_exceeded"):
                asker.sql(COUNT)
            for request in requests:
                assert asker.call("cancel", request) is None
                with refused("cancelled"):
                    asker.result(request)
        with refused("timeout"):
            client.sql("SET statement_timeout = '50ms'", COUNT)
        client.sql("RESET statement_timeout")

        for node in leader, follower:
            asked = Metrics(node)("requests_total", kind="history")
            connection = pg_connect(node)
            connection.send(pg.query(COUNT))
            eventually(lambda: Metrics(node)("requests_total", kind="history") > asked)
            connection.cancel()
            assert connection.read().sqlstate == "57014"
            assert connection.sql("SELECT 1") == [["1"]]
        timed = pg_connect(leader, options="-c statement_timeout=50")
        assert timed.query(COUNT).sqlstate == "55P03"

        hold(client, "later")
        patient = client.send("sql", COUNT)
        assert client.is_waiting(patient)
        for disk in disks:
            disk.mend()
        assert client.result(patient)["rows"] == [[2]]


@pytest.fixture
def lone(make_cluster, build):
    """A running node, and its history's disk."""
    cluster = make_cluster(1, BRISK)
    disk = HistoryDisk(cluster.nodes[0], build)
    return with_http(cluster).nodes[0], disk


def test_a_node_stops_with_its_history_hung_and_queries_under_way(lone):
    node, disk = lone
    with node.connect() as client:
        define(client)
        disk.suffer("hung")
        hold(client, "kept")
        assert client.is_waiting(client.send("sql", COUNT))
        node.stop()
    disk.mend()
    node.start()
    with eventually(node.connect) as client:
        await_row(client, "holds", "name = 'kept'")


def test_a_full_disk_costs_rows_and_shows_in_the_metrics(lone):
    node, disk = lone
    with node.connect() as client:
        define(client)
        hold(client, "before")
        assert names(client) == ["before"]
        metrics = Metrics(node)
        assert [metrics("history_healthy"), metrics("history_dropped_batches_total")] == [1, 0]
        assert metrics("history_size_bytes") > 0

        disk.suffer("full 0")
        hold(client, "during")
        client.sql("DROP HOLD during")
        eventually(lambda: Metrics(node)("history_dropped_batches_total") >= 2)
        assert Metrics(node)("history_healthy") == 0
        assert get(node, "/health").status == 200
        assert "No space left on device" in node.log()

        disk.mend()
        eventually(lambda: Metrics(node)("history_healthy") == 1)
        hold(client, "after")
        assert {"after", "before"} <= set(names(client))


def delete(folder):
    shutil.rmtree(folder)


def scramble(folder):
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"before", b"BEFORE"))


def cut_short(folder):
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[:5000])


@pytest.mark.parametrize("harm", [delete, scramble, cut_short])
@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_it_starts_afresh_after_harm(make_cluster, harm, running):
    cluster = make_cluster(1).start()  # it samples too seldom to be writing as the harm is done
    (node,) = cluster.nodes
    with node.connect() as client:
        define(client)
        hold(client, "before")
        await_rows(client, "frontiers", "collection = 'a'")
        issued = client.sql("SELECT next_ts()")[0]["ts"]
    if not running:
        node.stop()
    harm(node.data / "history")
    with cluster.start().connect() as client:
        hold(client, "after")
        assert client.sql("SELECT next_ts()")[0]["ts"] > issued
        assert [row["name"] for row in client.sql("SHOW HOLDS LIKE '%e%'")] == ["after", "before"]
        # A node that starts applies its log again.
        assert names(client) == (["after"] if running else ["after", "before"])


def test_a_follower_answers_without_a_leader(make_cluster, pg_connect):
    cluster = make_cluster(3, BRISK, pg=True).start()
    leader, (follower, other) = cluster.leader(), cluster.followers()
    with leader.connect() as client, follower.connect() as asker:
        define(client)
        hold(client, "kept")
        await_row(asker, "holds", "name = 'kept'")
        other.kill()
        leader.kill()
        assert names(asker) == ["kept"]
        assert pg_connect(follower).query(COUNT).value == "1"


def is_refused(client):
    try:
        client.sql(COUNT)
    except RpcError as error:
        assert error.code == "permission_denied"
        return True
    return False


def test_any_role_may_ask_any_node_while_it_lasts(make_cluster):
    cluster = make_cluster(3, (*BRISK, "--admin-password", "secret"))
    with_http(cluster)
    leader = next(node for node in cluster.nodes if get(node, "/leader").status == 200)
    follower = next(node for node in cluster.nodes if node is not leader)
    for node in leader, follower:
        with node.connect() as stranger:
            assert is_refused(stranger)
        assert get(node, "/lag.json?collection=a&span=1h").status == 401

    with named(leader, "ops", user="admin", password="secret") as admin:
        admin.sql("CREATE ROLE ann PASSWORD 'a'", "CREATE ROLE bob PASSWORD 'b'")
        define(admin)
        hold(admin, "kept")
        with named(follower, "ops", user="admin", password="secret") as client:
            assert await_row(client, "holds", "name = 'kept'")["holder"]["role"] == "admin"
        with follower.connect() as client, refused("permission_denied"):
            client.call("hello", {"user": "ann", "password": "wrong"})
        eventually(lambda: "refused a login" in follower.log(), "the log of the refusal")

        for node, role in (leader, "ann"), (follower, "bob"):
            with named(node, "reports", user=role, password=role[0]) as client:
                assert names(client) == ["kept"]
                admin.sql(f"ALTER ROLE {role} PASSWORD 'c'")
                applied = leader.status()["applied_index"]
                eventually(lambda: node.status()["applied_index"] >= applied)
                assert names(client) == ["kept"]
                admin.sql(f"DROP ROLE {role}")
                with pytest.raises(ConnectionError):
                    client.read_message()

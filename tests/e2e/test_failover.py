"""No timestamp repeats or goes back, whatever happens to the processes."""

import shutil

import pytest

from cluster import eventually
from compaction import refused
from load import Call, Load, check_order

TIMELINES = ["mz_system", "ns", "counter", "named"]


def define(cluster):
    with cluster.connect() as client:
        client.sql(
            "CREATE TIME DOMAIN ns (TYPE TIMESTAMP(9))",
            "CREATE TIME DOMAIN counter (TYPE COUNTER)",
            "CREATE TIMELINE named (TIME DOMAIN ns)",
        )


def kill_the_leader(cluster, load):
    leader = cluster.leader()
    leader.kill()
    load.await_progress()
    leader.start()


def pause_the_leader(cluster, load):
    leader = cluster.leader()
    leader.pause()
    load.await_progress()
    leader.resume()


def restart_each_in_turn(cluster, load):
    for node in cluster.nodes:
        node.stop()
        node.start()
        load.await_progress()


def kill_all_at_once(cluster, _):
    for node in cluster.nodes:
        node.kill()
    cluster.start()


@pytest.mark.parametrize(
    "fault", [kill_the_leader, pause_the_leader, restart_each_in_turn, kill_all_at_once]
)
def test_order_under_load(make_cluster, fault):
    cluster = make_cluster(flags=["--snapshot-entries", "64"]).start()
    define(cluster)
    with Load(cluster.addresses, TIMELINES) as load:
        for _ in range(3):
            load.await_progress()
            fault(cluster, load)
        load.await_progress()
    load.check()


def test_the_check_notices_a_leader_that_ignores_its_ceiling(make_cluster):
    cluster = make_cluster(1)
    (node,) = cluster.nodes
    node.environment["TIDELINE_SABOTAGE"] = "ceiling"
    with cluster.start().connect() as client:
        client.sql("CREATE TIME DOMAIN ahead (TYPE TIMESTAMP(9), MAX DRIFT '1h')")
        client.sql("SELECT finalize(now() + '1h', 'ahead')")
    with Load(cluster.addresses, ["ahead"]) as load:
        load.await_progress()
        kill_all_at_once(cluster, load)
        load.await_progress()
    with pytest.raises(AssertionError, match="went back"):
        load.check()


def test_the_check_notices_a_repeat_among_concurrent_calls():
    with pytest.raises(AssertionError, match="issued twice"):
        check_order([Call(0, 9, True, 5, 7), Call(1, 8, True, 7, 7)])


def test_a_paused_leader_answers_nothing_from_its_old_reign(cluster):
    """tikv/pd 1661"""
    old = cluster.leader()
    with old.connect() as stale:
        stale.sql("CREATE TIME DOMAIN n (TYPE COUNTER)", "SELECT ts('n')")
        old.pause()
        with cluster.connect() as client:
            taken = client.call("next", "n", 100)[1] + 99
        read, write = stale.send("ts", "n"), stale.send("next", "n", 1)
        old.resume()
        assert stale.result(read)[1] >= taken and stale.result(write)[1] > taken


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_node_without_a_majority_answers_nothing(cluster, role):
    node = cluster.node(role)
    with node.connect() as client, node.connect() as leased:
        client.sql("CREATE COLLECTION a", "CREATE TIME DOMAIN d (TYPE EpochMillis, MAX DRIFT '1h')")
        leased.call("hello", {"lease_ms": 60_000})
        waiting = client.send("read", ["a"])
        assert client.is_waiting(waiting)
        for other in set(cluster.nodes) - {node}:
            other.pause()
        requests = [waiting, client.send("ts", None)]
        requests.append(client.send("sql", "SELECT finalize(now() + '30min', 'd')"))
        requests.append(client.send("sql", "CREATE TIMELINE doubtful"))
        # Even these must not be answered, or they would pass for a renewal of the lease.
        renewals = [leased.send("ping"), leased.send("sql", "nonsense")]
        for connection, sent in (client, requests), (leased, renewals):
            for request in sent:
                with refused("unavailable"):
                    connection.result(request)
        with node.connect() as late, refused("not_leader"):
            late.sql("CREATE TIMELINE refused")

        for other in cluster.nodes:
            other.resume()
        eventually(node.serves)
        assert client.sql("SHOW TIMELINES LIKE 'refused'") == []


def test_a_node_that_is_far_behind_catches_up_by_snapshot(make_cluster):
    cluster = make_cluster(flags=["--snapshot-entries", "8", "--election-timeout-ms", "1000"])
    behind, other = cluster.start().followers()
    leader = cluster.leader()
    missed_from = behind.status()["applied_index"]
    behind.kill()
    with leader.connect() as client:
        for i in range(200):
            client.sql(f"CREATE COLLECTION c{i}")
    assert leader.status()["snapshot_index"] > missed_from + 100
    behind.start()
    other.kill()
    with cluster.connect() as client:
        client.sql("CREATE COLLECTION last")
    # Only the node that caught up has the last entry, so it must become the leader.
    leader.kill()
    other.start()
    assert cluster.leader() is behind
    with behind.connect() as client:
        assert len(client.sql("SHOW COLLECTIONS")) == 201


def test_a_node_that_lost_its_data_does_not_vote(cluster):
    wiped, other = cluster.followers()
    wiped.stop()
    shutil.rmtree(wiped.data)
    wiped.start()
    eventually(lambda: "data" in (wiped.status()["waiting"] or ""))
    other.kill()
    eventually(lambda: not any(node.running and node.serves() for node in cluster.nodes))
    assert wiped.status()["applied_index"] == 0


def test_a_leader_says_whether_it_has_a_lease(make_cluster):
    for flags in [], ["--leader-lease"]:
        cluster = make_cluster(flags=flags)
        cluster.start()
        leader = cluster.leader()
        assert ("with --leader-lease" in leader.log()) == bool(flags)

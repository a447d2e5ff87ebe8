"""No timestamp repeats or goes back, whatever happens to the processes."""

import shutil
import time

import pytest

from cluster import eventually
from load import Call, Load, check_order
from rpc import RpcError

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
        stale.call("ts", None)
        old.pause()
        with cluster.connect() as client:
            client.call("next", None, 1)
        requests = [stale.send("ts", None), stale.send("next", None, 1), stale.send("ping")]
        # Even this must not be answered, or it would pass for a renewal of the session's lease.
        requests.append(stale.send("sql", "nonsense"))
        old.resume()
        for request in requests:
            with pytest.raises(RpcError, match="^not_leader"):
                stale.result(request)


def test_a_leader_without_a_majority_answers_nothing(cluster):
    leader = cluster.leader()
    with leader.connect() as client:
        client.sql("CREATE COLLECTION a", "CREATE TIME DOMAIN d (TYPE EpochMillis, MAX DRIFT '1h')")
        waiting = client.send("read", ["a"])
        assert client.is_waiting(waiting)
        for follower in cluster.followers():
            follower.pause()
        read = client.send("ts", None)
        client.socket.sendall(
            client.pack("sql", "SELECT finalize(now() + '30min', 'd')")
            + client.pack("sql", "CREATE TIMELINE doubtful")
        )
        with pytest.raises(RpcError, match="^(not_leader|unavailable)"):
            client.result(read)
        codes = []
        for request in waiting, read + 1, read + 2:
            with pytest.raises(RpcError) as caught:
                client.result(request)
            codes.append(caught.value.code)
    # Either write may have been stuck behind a proposal, and then it is sure to have done nothing.
    assert codes[0] == "unavailable" and set(codes) <= {"unavailable", "not_leader"}
    for node in cluster.nodes:
        node.resume()
    with cluster.connect() as client:
        moved = client.call("ts", "d")[1] > (time.time() + 600) * 1000
        created = client.sql("SHOW TIMELINES LIKE 'doubtful'") != []
    assert not (moved and codes[1] == "not_leader") and not (created and codes[2] == "not_leader")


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

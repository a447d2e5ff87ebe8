"""What becomes of a session's holds when its connection, its leader or its time runs out."""

import time

import pytest

from cluster import eventually
from compaction import (
    START,
    Lease,
    await_since,
    blockers,
    change_leaders_until,
    define,
    hold_names,
    refused,
    since_after_advance,
)

LONG_LEASE_MS = 60000


def session_states(client):
    return {row["id"]: row["state"] for row in client.sql("SHOW SESSIONS")}


def let_sweeps_pass(client):
    """Waits out several of the leader's chances to move `since`, by the leader's own clock."""
    for _ in range(2):
        client.sql("CREATE HOLD timer ON (witness) AT EARLIEST (TTL '400ms')")
        eventually(lambda: "timer" not in hold_names(client))


def test_a_hold_without_a_lease_ends_with_bye(cluster):
    with cluster.connect() as owner:
        domain = define(owner)
        with cluster.connect() as reader:
            reader.call("acquire", ["a"], {"as_of": [domain, START]})
            assert since_after_advance(owner, 50) == START
            reader.call("bye")
        await_since(owner, "a", 50)


def test_a_hold_with_a_lease_outlives_its_connection(cluster):
    leader = cluster.leader()
    with leader.connect() as owner, Lease(leader, define(owner), LONG_LEASE_MS) as lease:
        lease.connection.close()
        eventually(lambda: session_states(owner)[lease.session] == "disconnected")
        assert since_after_advance(owner, 50) == START

        lease.resume(leader)
        assert since_after_advance(owner, 60) == START
        lease.release()
        await_since(owner, "a", 60)


def hold_through_a_failover(cluster):
    """The holder is slower to find the new leader than the collection's owner is."""
    leader = cluster.leader()
    with leader.connect() as owner:
        domain = define(owner)
    with Lease(leader, domain, LONG_LEASE_MS) as lease:
        leader.kill()
        with cluster.connect() as owner:
            owner.sql("ADVANCE COLLECTION a THROUGH 50")
            let_sweeps_pass(owner)
            assert owner.since("a") == START, "since passed a live hold"
            assert ("absent session", f"session {lease.session}") in [
                (row["kind"], row["holder"]) for row in blockers(owner)
            ]

            lease.resume(cluster.leader())
            assert since_after_advance(owner, 60) == START
            lease.release()
            await_since(owner, "a", 60)


def test_a_new_leader_keeps_since_for_a_holder_that_has_yet_to_resume(cluster):
    """A session's holds die with the leader's memory, and only its client can bring them back."""
    hold_through_a_failover(cluster)


def test_the_check_notices_a_leader_that_does_not_wait_for_absent_sessions(make_cluster):
    cluster = make_cluster()
    for node in cluster.nodes:
        node.environment["TIDELINE_SABOTAGE"] = "lease_wait"
    with pytest.raises(AssertionError, match="since passed a live hold"):
        hold_through_a_failover(cluster.start())


def test_an_absent_session_lapses_although_no_leader_lasts_a_lease(cluster):
    leader = cluster.leader()
    with leader.connect() as owner, Lease(leader, define(owner), lease_ms=2000) as lease:
        owner.sql("ADVANCE COLLECTION a THROUGH 50")
        change_leaders_until(cluster, 1, lambda client: client.since("a") == 50)
        assert time.monotonic() >= lease.trusted_until

        with refused("hold_lost"):
            lease.resume(cluster.leader())
        lease.resume(cluster.leader(), abandon_holds=True)
        with refused("hold_lost"):
            lease.release()


@pytest.mark.parametrize("flag", ["--idle-transaction-timeout-ms", "--session-hold-timeout-ms"])
@pytest.mark.parametrize("begin", ["BEGIN", "BEGIN ACQUIRE READ HOLDS (a)"])
def test_a_transaction_that_times_out_loses_its_hold(make_cluster, flag, begin):
    cluster = make_cluster(1, (flag, "500")).start()
    with cluster.connect() as owner, cluster.connect() as reader:
        define(owner)
        reader.sql("SET transaction_isolation = serializable")
        reader.socket.sendall(reader.pack("sql", begin) + reader.pack("read", ["a"]))
        assert reader.result(reader.last_id)["ts"][1] == START
        owner.sql("ADVANCE COLLECTION a THROUGH 50")
        await_since(owner, "a", 50)

        for statement in "SELECT ts() FROM a", "COMMIT":
            with refused("hold_lost"):
                reader.sql(statement)
        assert reader.call("read", ["a"])["ts"][1] == 50


def test_a_hold_that_is_too_old_is_lost_and_resuming_does_not_bring_it_back(make_cluster):
    (node,) = make_cluster(1, ("--session-hold-timeout-ms", "500")).start().nodes
    with node.connect() as owner, Lease(node, define(owner), LONG_LEASE_MS) as lease:
        owner.sql("ADVANCE COLLECTION a THROUGH 50")
        unaware = dict(lease.connection.state)
        eventually(lambda: lease.connection.call("ping") or not lease.connection.state[lease.hold])

        # As if the notification of the loss had not arrived.
        lease.connection.state = unaware
        with refused("hold_lost"):
            lease.resume(node)
        lease.resume(node, abandon_holds=True)
        with refused("hold_lost"):
            lease.release()
        with refused("unknown_object"):
            lease.connection.call("release", lease.hold)
        await_since(owner, "a", 50)

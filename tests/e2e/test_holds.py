"""Named holds, and how `since` follows them and reaches its watchers."""

import socket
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


class Watch:
    """Gives each report as {collection: (since, upper)}."""

    def __init__(self, client, collections):
        self.client = client
        self.first = self.parse(self.start(collections))

    def start(self, collections):
        return self.client.call("watch", collections)

    def receive(self):
        method, frontiers = self.client.notification()
        assert method == "frontiers"
        return frontiers

    def parse(self, frontiers):
        return {item["name"]: (item["since"][1], item["upper"][1]) for item in frontiers}

    def next(self):
        return self.parse(self.receive())

    def until(self, collection, frontiers):
        """What is reported of the collection, up to these frontiers."""
        seen = []
        while frontiers not in seen:
            if collection in (report := self.next()):
                seen.append(report[collection])
        return seen


class Subscription(Watch):
    def start(self, collections):
        self.request = self.client.send("sql", f"SUBSCRIBE TO {', '.join(collections)}")
        return self.client.result(self.request)

    def receive(self):
        method, (request, table) = self.client.notification()
        assert (method, request) == ("rows", self.request)
        return table

    def parse(self, table):
        rows = [dict(zip(table["columns"], row)) for row in table["rows"]]
        return {row["name"]: (row["since"], row["upper"]) for row in rows}


WATCHERS = pytest.mark.parametrize("watcher", [Watch, Subscription])


@WATCHERS
def test_since_is_pushed_after_whatever_lets_it_move(cluster, watcher):
    """Each step is one request, and nothing else prompts the leader before the report."""
    with cluster.connect() as owner, cluster.connect() as client:
        domain = define(owner)
        watch = watcher(client, ["a"])
        assert watch.first == {"a": (START, START + 1)}

        owner.sql("ADVANCE COLLECTION a THROUGH 20")
        watch.until("a", (20, 21))

        hold = owner.call("acquire", ["a"], {"as_of": [domain, 30], "wait": False})["hold"]
        owner.sql("CREATE HOLD backup ON (a) AT 40", "ADVANCE COLLECTION a THROUGH 60")
        watch.until("a", (30, 61))

        owner.call("release", hold)
        assert watch.next() == {"a": (40, 61)}
        owner.sql("ADVANCE HOLD backup TO 50")
        assert watch.next() == {"a": (50, 61)}
        owner.sql("DROP HOLD backup")
        assert watch.next() == {"a": (60, 61)}


@WATCHERS
def test_reports_are_merged_for_a_slow_reader(node, watcher):
    # Unmerged, the reports would be several times what the sockets' buffers take.
    names = [f"{'n' * 240}{number}" for number in range(1000)]
    rounds = 100
    with node.connect() as owner, node.connect() as client:
        domain = define(owner)
        creations = [f"CREATE COLLECTION {name} (TIME DOMAIN d, SINCE 0)" for name in names]
        for request in [owner.send("sql", creation) for creation in creations]:
            owner.result(request)
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 18)
        watch = watcher(client, names)
        for upper in range(1, rounds + 1):
            owner.call("advance", [[name, [domain, upper]] for name in names])
        await_since(owner, names[-1], rounds - 1)

        seen = watch.until(names[-1], (rounds - 1, rounds))
    sinces, uppers = map(list, zip(*seen))
    assert sinces == sorted(sinces) and uppers == sorted(uppers)
    assert len(set(uppers)) < rounds / 2


@WATCHERS
def test_a_since_that_is_not_committed_is_never_shown(cluster, watcher):
    leader, followers = cluster.leader(), cluster.followers()
    with leader.connect() as owner, leader.connect() as client:
        define(owner)
        owner.sql(f"CREATE HOLD backup ON (a) AT {START}")
        assert since_after_advance(owner, 50) == START
        watch = watcher(client, ["a"])

        for follower in followers:
            follower.pause()
        owner.send("sql", "DROP HOLD backup")
        with pytest.raises(ConnectionError):  # once the leader has stepped down
            pytest.fail(f"a leader without a majority reported {watch.next()}")

    # The other two never stored the drop, so a store that had compacted would have done harm.
    for node in cluster.nodes:
        node.kill()
    for follower in followers:
        follower.start()
    with cluster.connect() as client:
        assert since_after_advance(client, 60) == START


def test_a_stalled_leader_does_not_expire_what_its_successor_renewed(cluster):
    """etcd-io/etcd 15247: a leader woke from a stall and revoked leases that were alive.

    Here the leader sleeps through the end of a TTL and of a lease, which are renewed elsewhere.
    """
    stalled = cluster.leader()
    with stalled.connect() as client:
        domain = define(client)
        lease = Lease(stalled, domain, lease_ms=7000)
        for name in "renewed", "neglected":
            client.sql(f"CREATE HOLD {name} ON (a) AT {START} (TTL '8s')")
    stalled.pause()

    successor = cluster.leader()
    with lease, successor.connect() as client:
        client.sql("ALTER HOLD renewed SET (TTL '1h')")
        lease.resume(successor)
        eventually(lambda: "neglected" not in hold_names(lease.connection), "the first TTL's end")

        stalled.resume()
        applied = successor.status()["applied_index"]
        eventually(lambda: stalled.status()["applied_index"] >= applied, "it to catch up")
        assert since_after_advance(lease.connection, 50) == START
        assert {row["kind"] for row in blockers(client)} == {"named", "session"}
        lease.release()
        assert since_after_advance(client, 60) == START


def test_a_ttl_runs_out_although_no_leader_lasts_that_long(cluster):
    """etcd-io/etcd 9888: each new leader started every TTL again, so nothing ever expired."""
    ttl_s = 3
    with cluster.connect() as client:
        define(client)
        earliest_end = time.monotonic() + ttl_s
        client.sql(f"CREATE HOLD backup ON (a) AT {START} (TTL '{ttl_s}s')")
        client.sql("ADVANCE COLLECTION a THROUGH 50")

    change_leaders_until(cluster, ttl_s / 2, lambda client: client.since("a") == 50)
    assert time.monotonic() >= earliest_end


def test_the_hold_of_a_dead_backup_job_is_named_and_can_be_ended(cluster):
    """pingcap/tidb 52082: a job that was gone left a mark that stopped garbage collection."""
    with cluster.connect() as job:
        define(job)
        job.call("hello", {"application": "nightly backup"})
        job.sql(f"CREATE HOLD monday ON (a) AT {START}")
        job.sql("CREATE HOLD tuesday ON (a) AT 20 (TTL '1h')")
    cluster.leader().kill()

    with cluster.connect() as operator:
        assert since_after_advance(operator, 50) == START
        (blocker,) = blockers(operator)
        assert (blocker["kind"], blocker["name"], blocker["ts"]) == ("named", "monday", START)
        assert "nightly backup" in blocker["holder"] and blocker["held_since"] is not None

        operator.sql("DROP HOLD monday")
        await_since(operator, "a", 20)
        assert [row["name"] for row in blockers(operator)] == ["tuesday"]

        operator.sql("ALTER HOLD tuesday SET (TTL '200ms')")
        await_since(operator, "a", 50)
        assert hold_names(operator) == set()
        with refused("compacted"):
            operator.sql("SELECT ts() FROM a AS OF 20")

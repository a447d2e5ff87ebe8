"""A small catalog in a counter domain, where `since` moves only when a test lets it."""

import time

import pytest

from cluster import eventually
from rpc import RpcError

START = 10
REIGNS_MAX = 12


def define(client):
    """Makes `a` and `witness`, readable only at START. Returns their domain's id."""
    client.sql(
        "CREATE TIME DOMAIN d (TYPE COUNTER)",
        "SELECT finalize(1000000, 'd')",
        f"CREATE COLLECTION a (TIME DOMAIN d, SINCE {START}, UPPER {START + 1})",
        f"CREATE COLLECTION witness (TIME DOMAIN d, SINCE {START}, UPPER {START + 1})",
    )
    return client.domain_id("d")


def await_since(client, collection, ticks):
    eventually(lambda: client.since(collection) == ticks, f"{collection} to compact to {ticks}")


def since_after_advance(client, through):
    """The `since` of `a`, once a collection that nobody holds has followed the same advance."""
    client.sql(f"ADVANCE COLLECTION a THROUGH {through}, witness THROUGH {through}")
    await_since(client, "witness", through)
    return client.since("a")


def hold_names(client):
    return {row["name"] for row in client.sql("SHOW HOLDS")}


def blockers(client):
    return [row for row in client.sql("EXPLAIN COMPACTION FOR a") if row["blocking"]]


def refused(code):
    return pytest.raises(RpcError, match=f"^{code}:")


def change_leaders_until(cluster, reign_s, check):
    """Kills leader after leader, each when it has served for `reign_s`."""
    for _ in range(REIGNS_MAX):
        leader = cluster.leader()
        leader.kill()
        leader.start()
        with cluster.connect() as client:
            ends = time.monotonic() + reign_s
            while time.monotonic() < ends:
                if check(client):
                    return
                time.sleep(0.02)
    raise AssertionError(f"it did not happen under {REIGNS_MAX} leaders")


class Lease:
    """A leased session that holds `a` at START, kept as docs/protocol.md says."""

    def __init__(self, node, domain, lease_ms):
        self.lease_ms = lease_ms
        self.attempt = 0
        self.connection = node.connect()
        self.session = self.connection.call("hello", {"lease_ms": lease_ms})["session"]
        self.trusted_until = time.monotonic() + lease_ms / 1000
        self.hold = self.connection.call("acquire", ["a"], {"as_of": [domain, START]})["hold"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def resume(self, node, **options):
        state = self.connection.state
        self.connection.close()
        self.connection = node.connect()
        self.connection.state = state
        self.attempt += 1
        resume = {"session": self.session, "attempt": self.attempt, "state": state, **options}
        welcome = self.connection.call("hello", {"lease_ms": self.lease_ms, "resume": resume})
        self.session = welcome["session"]

    def release(self):
        del self.connection.state[self.hold]
        self.connection.call("release", self.hold)

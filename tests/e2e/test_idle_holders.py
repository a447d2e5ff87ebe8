"""A session that reads nothing does not stop compaction for long."""

import contextlib

import psycopg
import pytest

from cluster import eventually
from compaction import START, Lease, await_since, blockers, define, since_after_advance


@pytest.fixture
def observer(pg_node):
    with pg_node.connect() as connection:
        connection.sql("CREATE COLLECTION a (RETAIN HISTORY '0s')")
        yield connection


@pytest.fixture
def driver(pg_node):
    """At its defaults, so it sends BEGIN before its first statement."""
    with psycopg.connect(f"postgresql://tester@{pg_node.pg_address}/tideline") as connection:
        yield connection


def await_compaction(observer, step):
    """Until `since` has passed the hold of the driver's BEGIN, whose transaction goes on."""
    step()
    (hold,) = eventually(lambda: observer.sql("SHOW HOLDS"))
    assert hold["kind"] == "transaction"
    eventually(lambda: step() and observer.sql("SHOW HOLDS") == [], "the hold to end")
    eventually(lambda: step() and observer.since("a") > hold["ts"], "compaction")
    assert [row["in_transaction"] for row in observer.sql("SHOW SESSIONS")].count(True) == 1


@pytest.mark.parametrize("first", ["SELECT 1", "SET timeline = mz_system"])
def test_a_driver_that_advances_and_never_commits(observer, driver, first):
    def step():
        driver.execute(first)
        return driver.execute("ADVANCE COLLECTION a THROUGH ts()")

    await_compaction(observer, step)
    assert driver.execute("SELECT ts() FROM a NOWAIT").fetchone()[0] >= observer.since("a")
    driver.commit()


def test_a_subscription_through_a_cursor(observer, driver):
    with contextlib.closing(driver.cursor().stream("SUBSCRIBE TO a")) as rows:
        assert next(rows)[0] == "a"
        await_compaction(observer, lambda: observer.call("sql", "ADVANCE COLLECTION a TO ts()"))
        since = observer.since("a")
        assert any(row[2] >= since for row in rows)


def absent(client):
    return [row["id"] for row in client.sql("SHOW SESSIONS") if row["state"] == "absent"]


def test_an_absent_session_that_held_nothing_stops_nothing(cluster):
    leader = cluster.leader()
    with leader.connect() as client:
        define(client)
        session = client.call("hello", {"lease_ms": 60_000})["session"]
        leader.kill()
    with cluster.connect() as client:
        assert since_after_advance(client, 20) == 20
        assert absent(client) == [session]


def test_an_absent_session_stops_only_the_domain_of_its_hold(cluster):
    leader = cluster.leader()
    with leader.connect() as client, Lease(leader, define(client), 60_000) as lease:
        client.sql("CREATE TIME DOMAIN e (TYPE COUNTER)", "CREATE COLLECTION b (TIME DOMAIN e)")
        client.sql("SELECT finalize(100::e)")
        leader.kill()
    with cluster.connect() as client:
        client.sql("ADVANCE COLLECTION a THROUGH 20", "ADVANCE COLLECTION b THROUGH 20")
        await_since(client, "b", 20)
        assert client.since("a") == START and absent(client) == [lease.session]
        assert [row["kind"] for row in blockers(client)] == ["absent session"]


def test_a_temporary_timeline_obeys_the_limit_on_a_sessions_holds(make_cluster):
    cluster = make_cluster(1, ["--session-hold-timeout-ms", "1000"]).start()
    with cluster.connect() as client:
        for domain, kind in ("kept", "TIMELINE"), ("limited", "TEMPORARY TIMELINE"):
            client.sql(
                f"CREATE TIME DOMAIN {domain} (TYPE COUNTER)",
                f"CREATE COLLECTION {domain}.stalled (TIME DOMAIN {domain}, UPPER 1)",
                f"CREATE COLLECTION {domain}.a (TIME DOMAIN {domain}, UPPER 1)",
                f"CREATE {kind} on_{domain} (TIME DOMAIN {domain}, MAX HOLD LAG NONE)",
                f"SELECT finalize(20::{domain})",
                f"ADVANCE COLLECTION {domain}.a THROUGH 20",
            )
        await_since(client, "limited.a", 20)
        assert client.since("kept.a") == 0
        client.call("ts", "on_limited")

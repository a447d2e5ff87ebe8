"""The holds of PostgreSQL's clients, which have no lease, when a connection or leader is lost."""

import time

import pytest

import pg
from cluster import eventually


def begin_reading(cluster, pg_connect):
    """Returns a client that holds `o` at 0, in a domain that has moved on."""
    leader = cluster.leader()
    with leader.connect() as connection:
        for domain, collection in ("n", "o"), ("m", "elsewhere"):
            connection.sql(
                f"CREATE TIME DOMAIN {domain} (TYPE COUNTER)",
                f"CREATE COLLECTION {collection} (TIME DOMAIN {domain}, UPPER 1000)",
            )
    reader = pg_connect(leader)
    assert reader.sql("BEGIN ACQUIRE READ HOLDS (o); SELECT ts() FROM o")[0][0] == "0"
    return reader


def since_after_a_sweep(connection, ticks):
    connection.sql(f"SELECT finalize({ticks}, 'n')", f"SELECT finalize({ticks}, 'm')")
    eventually(lambda: connection.since("elsewhere") == ticks, "compaction in the other domain")
    return connection.since("o")


def move(leader):
    with leader.connect() as connection:
        connection.sql("ALTER CLUSTER TRANSFER LEADER")
    eventually(lambda: leader.status()["role"] != "leader")


@pytest.mark.parametrize("fault", [move, "stop", "pause", "kill"])
def test_a_hold_outlasts_its_leader(make_cluster, pg_connect, fault):
    cluster = make_cluster(pg=True).start()
    begin_reading(cluster, pg_connect)
    leader = cluster.leader()
    getattr(leader, fault)() if isinstance(fault, str) else fault(leader)
    with cluster.connect() as connection:
        assert since_after_a_sweep(connection, 10) == 0
        holds = {row["kind"]: row for row in connection.sql("SHOW HOLDS")}
        (soon,) = connection.sql("SELECT now() + '90s'")
        # Only the transfer leaves the reader a gateway that brings its session back.
        assert set(holds) == ({"grace", "transaction"} if fault is move else {"grace"})
        assert holds["grace"]["expires_at"] > soon["time"]


def test_changes_of_leader_in_a_row_do_not_stop_compaction(make_cluster, pg_connect):
    """Under each leader a reader takes a hold, and its connection is cut under the next."""
    flags = ["--election-timeout-ms", "500", "--hold-grace-ms", "2000"]
    cluster = make_cluster(flags=flags, pg=True).start()
    reader = begin_reading(cluster, pg_connect)
    ticks = iter(range(1, 1000))

    def compacts_after_another():
        nonlocal reader
        move(cluster.leader())
        reader.close()
        with cluster.connect() as connection:
            since = since_after_a_sweep(connection, next(ticks))
        reader = pg_connect(cluster.leader())
        reader.sql("BEGIN ACQUIRE READ HOLDS (o)")
        return since > 0

    # The grace is 9.5 s, and only the time for which some leader has served counts.
    assert any(compacts_after_another() for _ in range(500))


def test_a_hold_outlasts_a_cut_connection_for_the_grace(make_cluster, pg_connect):
    cluster = make_cluster(1, ["--hold-grace-ms", "3000"], pg=True).start()
    begin_reading(cluster, pg_connect).close()
    cut_at = time.monotonic()
    with cluster.connect() as connection:
        connection.sql("SELECT finalize(10, 'n')")
        eventually(lambda: connection.since("o") == 10)
    assert time.monotonic() - cut_at > 2.9


def test_terminate_and_bye_end_a_hold_at_once(make_cluster, pg_connect):
    cluster = make_cluster(1, pg=True).start()
    assert begin_reading(cluster, pg_connect).last_words(pg.message("X")) == []
    with cluster.connect() as connection:
        connection.call("acquire", ["o"])
        connection.call("bye")
    with cluster.connect() as connection:
        eventually(lambda: since_after_a_sweep(connection, 10) == 10)


def test_a_connection_may_set_its_own_idle_timeout(make_cluster, pg_connect):
    cluster = make_cluster(1, ["--idle-transaction-timeout-ms", "100"], pg=True).start()
    (node,) = cluster.nodes
    hasty = begin_reading(
        cluster, lambda node: pg_connect(node, options="-c idle_in_transaction_session_timeout=1s")
    )
    patient = pg_connect(node)
    patient.sql("SET idle_in_transaction_session_timeout = 0; BEGIN ACQUIRE READ HOLDS (o)")
    with cluster.connect() as connection:
        eventually(lambda: len(connection.sql("SHOW HOLDS")) == 1)
    assert "idle for 1s" in hasty.query("ROLLBACK").one("N")["M"]
    assert patient.sql("COMMIT") == []

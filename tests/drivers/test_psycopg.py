"""psycopg 3, with and without autocommit."""

import concurrent.futures
import datetime
import decimal

import clients
import psycopg
import psycopg_pool
import pytest
from cluster import eventually
from psycopg import errors
from psycopg.pq import TransactionStatus

both_modes = pytest.mark.parametrize("autocommit", [True, False], ids=["autocommit", "implicit"])


def first(connection, *query, **options):
    return connection.execute(*query, **options).fetchone()[0]


def check_transaction(connection):
    connection.execute("SET timeline = team")
    assert first(connection, "SHOW timeline") == "team"
    connection.commit()
    with connection.transaction():
        assert connection.execute("SELECT ts() FROM orders").fetchone() == (25, "steps", "25", True)
        connection.execute("SELECT finalize(%s, %s)", (26, "steps"))
        with connection.transaction():  # a savepoint
            assert first(connection, "SELECT ts() FROM orders") == 25
        assert connection.info.transaction_status == TransactionStatus.INTRANS
    assert connection.info.transaction_status == TransactionStatus.IDLE
    assert first(connection, "SELECT ts() FROM orders") == 26


def check_parameters(connection):
    # psycopg prepares a statement after five runs, and deallocates on a rollback.
    for binary in (False, True):
        for ts in range(10, 20):
            assert first(connection, "SELECT ts() FROM orders AS OF %s", [ts], binary=binary) == ts
            connection.commit()
        connection.execute("SELECT 1")
        connection.rollback()


def check_types(connection):
    connection.execute("RESET timeline")
    midnight = 1590969600000
    tokyo = datetime.timezone(datetime.timedelta(hours=9))
    for value in (
        midnight,
        decimal.Decimal(midnight),
        "2020-06-01",
        datetime.date(2020, 6, 1),
        datetime.datetime(2020, 6, 1),
        datetime.datetime(2020, 6, 1, 9, tzinfo=tokyo),
    ):
        for placeholder in ("%t", "%b"):
            query = f"SELECT ts() FROM events AS OF {placeholder}"
            assert first(connection, query, [value]) == midnight, (value, placeholder)
    connection.commit()
    for placeholder in ("%t", "%b"):
        query = f"SELECT ts() FROM events AS OF '2020-06-01' + {placeholder}"
        assert first(connection, query, [datetime.timedelta(seconds=1.5)]) == midnight + 1500


def check_errors_and_notices(connection):
    with pytest.raises(errors.SnapshotTooOld, match="the earliest valid time is 10"):
        connection.execute("SELECT ts() FROM orders AS OF %s", [7])
    with pytest.raises(errors.UndefinedObject, match="nowhere"):
        connection.execute("SELECT ts(%s)", ["nowhere"])
    with pytest.raises(errors.SyntaxError) as refused:
        connection.execute("SELECT ts() FORM orders")
    assert refused.value.diag.statement_position == "13"
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    connection.execute("CREATE TIMELINE IF NOT EXISTS team")
    assert len(notices) == 1 and "already exists" in notices[0]


def check_pipeline(connection):
    with connection.pipeline():
        cursors = [connection.execute("SELECT next_ts(%s)", [2]) for _ in range(20)]
    stamps = [cursor.fetchone()[0] for cursor in cursors]
    assert all(earlier + 2 <= later for earlier, later in zip(stamps, stamps[1:]))
    connection.cursor().executemany("ADVANCE COLLECTION orders TO %s", [[32], [33]])
    with pytest.raises(errors.UndefinedObject), connection.pipeline():
        connection.execute("SELECT ts('nowhere')")
        connection.execute("ADVANCE COLLECTION orders TO 99")
    assert connection.execute("SHOW COLLECTIONS LIKE %s", ["orders"]).fetchone()[3] == 33


def check_cancel(connection, other):
    def waiting():
        return any(row[9] for row in other.execute("SHOW SESSIONS"))  # waiting

    with concurrent.futures.ThreadPoolExecutor() as threads:
        read = threads.submit(connection.execute, "SELECT ts() FROM late AS OF 20")
        eventually(waiting, "the read to wait")
        connection.cancel()
        with pytest.raises(errors.QueryCanceled):
            read.result()


def check_subscribe(connection, other):
    rows = connection.cursor().stream("SUBSCRIBE TO orders")
    assert next(rows)[:4] == ("orders", "steps", 10, 33)
    other.execute("ADVANCE COLLECTION orders TO 40")
    assert next(rows)[3] == 40
    connection.cancel()
    with pytest.raises(errors.QueryCanceled):
        next(rows)

    with pytest.raises(errors.QueryCanceled):
        with connection.cursor().copy("COPY (SUBSCRIBE TO orders) TO STDOUT") as copy:
            assert copy.read_row()[:4] == ("orders", "steps", "10", "40")
            other.execute("ADVANCE COLLECTION orders TO 41")
            assert copy.read_row()[3] == "41"
            connection.cancel()
            copy.read_row()
    assert first(connection, "SELECT 1") == 1


def check_pool(url, autocommit):
    with psycopg_pool.ConnectionPool(url, min_size=1, kwargs={"autocommit": autocommit}) as pool:
        with pool.connection() as connection:
            process = first(connection, "SELECT pg_backend_pid()")
        pool.check()
        with pool.connection() as connection:
            assert connection.info.backend_pid == process


@both_modes
def test_a_session(pg_cluster, autocommit):
    url = clients.url_of(pg_cluster)
    with psycopg.connect(url, autocommit=autocommit) as connection:
        for check in (
            check_transaction,
            check_parameters,
            check_types,
            check_errors_and_notices,
            check_pipeline,
        ):
            check(connection)
            connection.commit()
        with psycopg.connect(url, autocommit=True) as other:
            check_cancel(connection, other)
            connection.rollback()
            check_subscribe(connection, other)
    check_pool(url, autocommit)


def test_a_node_without_a_leader_is_passed_over(make_cluster, pg_cluster):
    stranded = make_cluster(3, (), pg=True).nodes[0]
    stranded.start()
    alone = f"postgresql://app@{stranded.pg_address}"
    eventually(lambda: not stranded.status()["serves"])
    with psycopg.connect(f"{alone}/x?target_session_attrs=standby") as connection:
        assert first(connection, "SELECT pg_is_in_recovery()") is True
        with pytest.raises(errors.ReadOnlySqlTransaction, match="knows of no leader"):
            connection.execute("SELECT ts()")
    follower = pg_cluster.followers()[0].pg_address
    with psycopg.connect(f"{alone},{follower}/x?target_session_attrs=primary") as connection:
        assert first(connection, "SELECT ts('team')") == 25

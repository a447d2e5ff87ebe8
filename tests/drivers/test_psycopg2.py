"""psycopg2, which writes each value into the statement, with a cast for a time."""

import contextlib
from datetime import date, datetime, timedelta, timezone

import psycopg2
import pytest
from cluster import eventually


@pytest.fixture
def ask(pg_cluster):
    url = f"postgresql://app@{pg_cluster.followers()[0].pg_address}/x"
    with contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True

        def run(statement, *values):
            with connection.cursor() as cursor:
                cursor.execute(statement, values)
                return cursor.fetchall() if cursor.description else None

        yield run


def test_times_and_distances(ask):
    for place, value in (
        ("%s", datetime(2020, 6, 1, 2, tzinfo=timezone(timedelta(hours=2)))),
        ("%s", datetime(2020, 6, 1)),
        ("%s", date(2020, 6, 1)),
        ("'2020-06-02 01:00' - %s", timedelta(days=1, hours=1)),
        ("'2020-06-01 00:00:05.5' + %s", timedelta(seconds=-5.5)),
    ):
        ((_, _, time, _),) = ask(f"SELECT ts() FROM events AS OF {place}", value)
        assert time == "2020-06-01 00:00:00.000", place
    ask("SET statement_timeout = %s", timedelta(seconds=90))
    assert ask("SHOW statement_timeout") == [("1m30s",)]


def test_times_in_the_conditions_of_the_history(ask):
    ask("CREATE HOLD h ON (events) AT %s (TTL %s)", date(2020, 6, 1), timedelta(days=2))
    names = "SELECT name FROM history.holds WHERE "
    eventually(lambda: ask(names + "acquired_at > now() - %s", timedelta(hours=1)) == [("h",)])
    ((at,),) = ask("SELECT acquired_at FROM history.holds")
    assert ask(names + "acquired_at = %s", at) == [("h",)]
    assert ask(names + "acquired_at > %s", at) == []
    days = [at.date() + timedelta(days=n) for n in (1, 4)]
    assert ask(names + "expires_at BETWEEN %s AND %s", *days) == [("h",)]
    assert ask(names + "acquired_at BETWEEN %s AND %s", *days) == []


def test_a_token_in_the_history_selects_only_rows_of_its_domain(ask):
    ask("CREATE HOLD clock ON (events) AT '2020-06-01'")
    ask("CREATE HOLD low ON (orders) AT 15")
    ask("CREATE HOLD high ON (orders) AT 25")
    eventually(lambda: ask("SELECT count(*) FROM history.holds") == [(3,)])
    ((token,),) = ask("SELECT 20::steps::text")

    def names(condition, *tokens):
        rows = ask(f"SELECT name FROM history.holds WHERE {condition}", *tokens)
        return [name for (name,) in rows]

    assert names("ts > %s", token) == ["high"]
    assert names("NOT ts < %s", token) == ["high"]
    assert names("ts NOT BETWEEN 0 AND %s", token) == ["high"]
    assert sorted(names("ts < %s OR name = 'clock'", token)) == ["clock", "low"]
    ((foreign,),) = ask("SELECT ts()::text")
    with pytest.raises(psycopg2.errors.DatatypeMismatch, match="one time domain at a time"):
        names("ts BETWEEN %s AND %s", token, foreign)
    ask("DROP TIME DOMAIN steps CASCADE")
    eventually(lambda: not ask("SHOW TIME DOMAINS LIKE 'steps'"))

    def is_refused():
        try:
            names("ts > %s", token)
        except psycopg2.errors.DatatypeMismatch as error:
            return "was dropped" in str(error)

    eventually(is_refused)


def test_only_the_look_up_of_an_extensions_type_is_answered(ask):
    for condition in ("typname = 'citext'", "t.oid = to_regtype('vector') ORDER BY t.oid"):
        assert ask(f"SELECT t.oid FROM pg_catalog.pg_type t WHERE {condition}") == []
    for condition in ("typname = 'int8'", "typname = 'x' OR true", "NOT typname = 'x'", "oid = 20"):
        with pytest.raises(psycopg2.errors.FeatureNotSupported):
            ask(f"SELECT oid FROM pg_type WHERE {condition}")


def test_a_token_in_the_history_is_valid_up_to_a_fork(ask):
    def token(lsn):
        return ask("SELECT %s::pg::text", lsn)[0][0]

    def count(token):
        try:
            return ask("SELECT count(*) FROM history.holds WHERE ts <= %s", token)[0][0]
        except psycopg2.errors.DatatypeMismatch:
            return "refused"

    ask("CREATE TIME DOMAIN pg (TYPE PG_LSN)")
    ask("CREATE COLLECTION replica (TIME DOMAIN pg, SINCE '0/10', UPPER '0/90')")
    ask("CREATE HOLD h ON (replica) AT '0/10'")
    valid, lost = [], []
    for fork in ("0/40", "0/20"):
        valid.append(token("0/20"))
        lost.append(token("0/50"))
        ask("ALTER TIME DOMAIN pg RESTART AT %s", fork)
    newest = token("0/50")
    eventually(lambda: count(newest) == 1)
    assert [count(each) for each in valid + lost] == [1, 1, "refused", "refused"]

"""asyncpg, which sends each parameter in the binary form of the type that the server describes."""

import asyncio
from datetime import date, datetime, timedelta, timezone, UTC

import asyncpg
import pytest


@pytest.fixture
def with_pool(pg_cluster):
    """Runs a coroutine function on a pool of one connection, to a follower."""
    url = f"postgresql://app@{pg_cluster.followers()[0].pg_address}/x"

    async def main(body):
        async with asyncpg.create_pool(url, min_size=1, max_size=1) as pool:
            await body(pool)

    return lambda body: asyncio.run(main(body))


def test_an_lsn_goes_back_as_ticks_as_an_lsn_and_as_a_token(with_pool):
    async def body(pool):
        await pool.execute(
            "CREATE TIME DOMAIN pg (TYPE PG_LSN);"
            "CREATE COLLECTION replica (TIME DOMAIN pg, SINCE '16/B374D848', UPPER '16/B374D849')"
        )
        ts = await pool.fetchval("SELECT ts() FROM replica ON TIMELINE pg")
        token = await pool.fetchval("SELECT ts()::text FROM replica ON TIMELINE pg")
        assert ts == 0x16B374D848
        for place, value in (
            ("AS OF $1", ts),
            ("AS OF $1::bigint", ts),
            ("AS OF $1::text", token),
            ("ON TIMELINE pg AFTER $1", token),
            ("ON TIMELINE pg AFTER $1::int8", ts),
        ):
            assert await pool.fetchval(f"SELECT ts() FROM replica {place}", value) == ts
        await pool.execute("ADVANCE COLLECTION replica THROUGH $1", ts + 8)
        await pool.execute("CREATE HOLD h ON (replica) AT $1", ts + 8)
        with pytest.raises(asyncpg.DatatypeMismatchError, match="a bare integer"):
            await pool.execute(f"SELECT ts() FROM replica AS OF {ts}")
        with pytest.raises(asyncpg.DatatypeMismatchError):
            await pool.execute("SELECT ts() FROM orders AS OF $1::text", token)

    with_pool(body)


def test_a_cast_gives_a_parameter_its_type(with_pool):
    async def body(pool):
        for place, value in (
            ("$1::timestamptz", datetime(2020, 6, 1, 2, tzinfo=timezone(timedelta(hours=2)))),
            ("$1::timestamp", datetime(2020, 6, 1)),
            ("$1::date", date(2020, 6, 1)),
            ("$1::varchar", "2020-06-01"),
            ("'2020-06-02' + $1::interval", timedelta(days=-1)),
        ):
            row = await pool.fetchrow(f"SELECT ts() FROM events AS OF {place}", value)
            assert row["time"] == "2020-06-01 00:00:00.000", place
        count = "SELECT count(*) FROM history.holds WHERE acquired_at < $1::timestamptz"
        assert await pool.fetchval(count, datetime(2001, 1, 1, tzinfo=UTC)) == 0

    with_pool(body)


def test_the_pool_hands_on_no_timeline(with_pool):
    async def body(pool):
        async with pool.acquire() as connection:
            async with connection.transaction():
                await connection.execute("SET LOCAL timeline = $1", "team")
                assert (await connection.fetchrow("SELECT ts()"))["domain"] == "steps"
            assert (await connection.fetchrow("SELECT ts()"))["domain"] == "mz_epoch_ms"
            await connection.execute("SET timeline = team")
        assert (await pool.fetchrow("SELECT ts()"))["domain"] == "mz_epoch_ms"

    with_pool(body)

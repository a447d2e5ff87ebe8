"""Users on different timelines, through a PgBouncer that has one connection to a follower."""

import asyncio
import contextlib
import os
import pathlib
import socket
import subprocess
import sys
import tempfile

import asyncpg
import clients
import manual
import psycopg
import pytest
from cluster import eventually

RESET = "server_reset_query_always = 1"


def listens(path):
    """A socket's file appears at bind(), a moment before it takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


@contextlib.contextmanager
def pgbouncer(node, configuration):
    """Gives the arguments of a connection to it, on a socket in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)  # PgBouncer does not run as root
        users, ini = pathlib.Path(folder, "users"), pathlib.Path(folder, "pgbouncer.ini")
        users.write_text('"app" ""\n')
        ini.write_text(
            configuration.replace("port=5432", f"port={node.pg_address.split(':')[1]}")
            + f"default_pool_size = 1\nunix_socket_dir = {folder}\n"
            + f"auth_type = trust\nauth_file = {users}\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen(["/usr/sbin/pgbouncer", ini], user=user) as process:
            try:
                eventually(lambda: listens(f"{folder}/.s.PGSQL.6432"), "PgBouncer to listen")
                yield {"host": folder, "port": 6432, "user": "app"}
            finally:
                process.terminate()


@pytest.fixture
def resets():
    return True


@pytest.fixture
def bouncer(pg_cluster, resets):
    with pg_cluster.connect() as connection:
        connection.sql(
            "CREATE COLLECTION lagging (TIME DOMAIN steps, SINCE 10, UPPER 12)",
            "CREATE TIMELINE slow (TIME DOMAIN steps, POLICY fast, COLLECTIONS (orders, lagging))",
        )
    configuration = manual.example("docs/pools.md", "[pgbouncer]")
    assert RESET in configuration
    configuration = configuration if resets else configuration.replace(RESET, "")
    with pgbouncer(pg_cluster.followers()[0], configuration) as arguments:
        yield arguments


@pytest.fixture
def users(bouncer):
    options = {"dbname": "tideline", "autocommit": True, "prepare_threshold": None, **bouncer}
    with psycopg.connect(**options) as ann, psycopg.connect(**options) as bob:
        assert value(ann, "SELECT pg_backend_pid()") == value(bob, "SELECT pg_backend_pid()")
        yield ann, bob


def value(connection, statement, *values):
    return connection.execute(statement, values).fetchone()[0]


def view_of(connection):
    return (
        connection.execute("SHOW ALL").fetchall(),
        value(connection, "SELECT current_setting('application_name')"),
        value(connection, "SELECT ts() FROM orders"),
    )


@pytest.mark.parametrize("resets", [True, False])
def test_nothing_of_one_users_timeline_reaches_the_next(users):
    ann, bob = users
    before = view_of(bob)
    assert before[-1] == 25
    assert value(ann, "SELECT ts() FROM orders ON TIMELINE %s", "slow") == 10
    assert view_of(bob) == before
    for ending in ("COMMIT", "ROLLBACK"):
        ann.execute("BEGIN")
        ann.execute("SET LOCAL timeline = %s", ["slow"])
        ann.execute("SET LOCAL statement_timeout = '7s'")
        ann.execute("SET LOCAL application_name = 'ann'")
        assert value(ann, "SELECT ts() FROM orders") == 10
        with pytest.raises(psycopg.errors.UndefinedObject):
            ann.execute("SELECT ts() FROM nothing")
        ann.execute(ending)
        assert view_of(bob) == before
    with ann.transaction():
        assert value(ann, "SELECT ts() FROM orders ON TIMELINE slow") == 10
    assert view_of(bob) == before
    with ann.transaction():
        ann.execute("SET LOCAL transaction_isolation = serializable")
        assert value(ann, "SELECT ts() FROM orders") == 30
    assert view_of(bob) == before


@pytest.mark.parametrize("resets, ts", [(True, 25), (False, 10)])
def test_only_the_reset_ends_a_plain_set(users, ts):
    ann, bob = users
    with ann.transaction():
        ann.execute("SET timeline = slow")
    assert value(bob, "SELECT ts() FROM orders") == ts


def test_the_reset_forgets_objects_that_were_created_anew(users, pg_cluster):
    ann, bob = users
    assert value(ann, "SELECT ts() FROM orders ON TIMELINE team") == 25
    with pg_cluster.connect() as connection:
        connection.sql("DROP TIMELINE team", "CREATE TIMELINE team (TIME DOMAIN steps)")
    assert value(bob, "SELECT ts() FROM orders ON TIMELINE team AFTER 25") == 25


def test_a_transaction_keeps_its_timeline_and_then_ends_it_across_a_failover(users, pg_cluster):
    ann, bob = users
    with ann.transaction():
        ann.execute("SET LOCAL timeline = slow")
        assert value(ann, "SELECT ts() FROM orders") == 10
        pg_cluster.leader().kill()
        pg_cluster.leader()
        assert value(ann, "SELECT ts() FROM orders") == 10
    assert value(bob, "SELECT ts() FROM orders") == 25


def test_prepared_statements_must_be_unnamed_unless_it_tracks_them(bouncer):
    version = clients.run("/usr/sbin/pgbouncer", "--version").stdout.split()[1]
    tracks = tuple(map(int, version.split("."))) >= (1, 24)
    read = "SELECT ts() FROM orders ON TIMELINE slow AFTER %s"
    with psycopg.connect(dbname="tideline", autocommit=True, **bouncer) as connection:
        if tracks:
            for ts in (11, 12, 12):
                assert connection.execute(read, [ts], prepare=True).fetchone()[0] == ts
        else:
            with pytest.raises(psycopg.errors.InvalidSqlStatementName):
                connection.execute(read, [12], prepare=True)

    async def through_asyncpg():
        connection = await asyncpg.connect(database="tideline", statement_cache_size=0, **bouncer)
        for ts in (12, 13):
            async with connection.transaction():
                assert await connection.fetchval(read % "$1::bigint", ts) == ts
        await connection.close()

    asyncio.run(through_asyncpg())


def test_the_manuals_cookie(bouncer):
    url = f"postgresql://app@:6432/tideline?host={bouncer['host']}"
    program = manual.example("docs/pools.md", "def cookie_of")
    done = clients.run(sys.executable, "-c", program.replace("postgresql://db1:5432/tideline", url))
    after = manual.block_with("docs/pools.md", "def cookie_of").after
    assert after.startswith(f"It prints `{done.stdout.strip()}`")

"""Restarts of an LSN domain, through gateways and under roles."""

import psycopg
import pytest

from cluster import eventually
from rpc import RpcError

PASSWORD = "the admin's"
RESTART = "ALTER TIME DOMAIN pg RESTART AT '0/500' BRANCH 2"


def prepare(client):
    client.sql(
        "CREATE TIME DOMAIN pg (TYPE PG_LSN)",
        "CREATE COLLECTION a (TIME DOMAIN pg, UPPER '0/900', RETAIN HISTORY FOREVER)",
        "CREATE COLLECTION gone (TIME DOMAIN pg, SINCE '0/800')",
    )
    return client.domain_id("pg")


def refusal(call, *arguments):
    with pytest.raises(RpcError) as caught:
        call(*arguments)
    return caught.value.code


def test_a_silent_session_is_resumed_with_only_what_is_valid(make_cluster):
    """Its gateway's copy of it is from before the restart."""
    cluster = make_cluster(3).start()
    follower = cluster.followers()[0]
    with follower.connect() as client, follower.connect() as admin:
        former = prepare(client)
        client.sql("CREATE TEMPORARY TIMELINE mine (TIME DOMAIN pg, POLICY fast)")
        client.call("finalize", "mine", [former, 0x800])
        low, high = (
            client.call("acquire", ["a"], {"as_of": [former, lsn]})["hold"]
            for lsn in (0x400, 0x600)
        )
        present = admin.sql(RESTART)[0]["id"]
        cluster.leader().kill()
        cluster.leader()

        assert client.call("ts", "mine") == [present, 0x500]
        client.call("release", low)
        assert refusal(client.call, "release", high) == "hold_lost"
        assert refusal(client.sql, "ADVANCE COLLECTION a TO '0/600'") == "domain_mismatch"
        assert admin.sql(RESTART) == [{"id": present}]


def test_the_statements_take_parameters(make_cluster):
    cluster = make_cluster(1, pg=True).start()
    with cluster.connect() as client:
        prepare(client)
        with psycopg.connect(f"postgresql://{cluster.leader().pg_address}", autocommit=True) as pg:
            cursor = pg.execute("ALTER TIME DOMAIN pg RESTART AT %s BRANCH %s", ("0/500", 2))
            assert cursor.fetchone() == (client.domain_id("pg"),)
            pg.execute("ALTER COLLECTION gone REBUILT AT %s", ("0/510",))
        assert client.since("gone") == 0x510


def test_each_statement_needs_its_privilege(make_cluster):
    node = make_cluster(1, ("--admin-password", PASSWORD)).nodes[0]
    node.start()

    def log_in(user, password):
        try:
            connection = node.connect()
        except OSError:
            return None
        try:
            connection.call("hello", {"user": user, "password": password})
        except RpcError:
            return connection.close()
        return connection

    with eventually(lambda: log_in("admin", PASSWORD), "a leader") as admin:
        prepare(admin)
        admin.sql("CREATE ROLE app PASSWORD 'x'")
        with log_in("app", "x") as app:
            for statement, grant in [
                (RESTART, "MANAGE ON TIME DOMAIN pg"),
                ("ALTER COLLECTION gone REBUILT AT '0/500'", "ADVANCE ON COLLECTION gone"),
                ("ADVANCE COLLECTION gone THROUGH '0/600'", "WRITE ON TIME DOMAIN pg"),
            ]:
                assert refusal(app.sql, statement) == "permission_denied"
                admin.sql(f"GRANT {grant} TO app")
                app.sql(statement)

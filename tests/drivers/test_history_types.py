"""psycopg reads the history's columns as Python's own types, from a follower too."""

import datetime

import psycopg
import pytest
from chronicle import named
from cluster import eventually
from web import AWKWARD, quoted

QUERY = """SELECT name, ts, collections, holder, acquired_at, expires_at, released_at
           FROM history.holds WHERE %s = ANY(collections) AND acquired_at > %s AND ts >= %s"""


def test_typed_columns_and_a_role_that_is_dropped(make_cluster):
    cluster = make_cluster(3, ("--election-timeout-ms", "1000", "--admin-password", "s"), pg=True)
    for node in cluster.nodes:
        node.start()

    def admin():
        leaders = [node for node in cluster.nodes if node.status()["clock_lead_ms"] is not None]
        return leaders and named(leaders[0], AWKWARD, user="admin", password="s")

    began = datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=5)
    with eventually(admin) as client:
        client.sql(
            "CREATE ROLE ann PASSWORD 'a'",
            f"CREATE COLLECTION {quoted(AWKWARD)}",
            'CREATE COLLECTION "NULL"',
        )
        (made,) = client.sql(f'CREATE HOLD kept ON ({quoted(AWKWARD)}, "NULL") NOWAIT')
        follower = next(node for node in cluster.nodes if node.address != client.address)
        index = client.call("status")["applied_index"]
        eventually(lambda: follower.status()["applied_index"] >= index)
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(f"postgresql://ann:wrong@{follower.pg_address}/x")
        with psycopg.connect(f"postgresql://ann:a@{follower.pg_address}/x") as connection:
            address = "{}:{}".format(*client.socket.getsockname())
            for binary in False, True:
                (row,) = connection.execute(QUERY, [AWKWARD, began, 0], binary=binary).fetchall()
                assert began < row[4] < began + datetime.timedelta(minutes=10)
                assert row[:4] + row[5:] == (
                    "kept",
                    made["ts"],
                    [AWKWARD, "NULL"],
                    {"role": "admin", "application": AWKWARD, "address": address},
                    datetime.datetime(2100, 1, 1, tzinfo=datetime.UTC),
                    None,
                )
            client.sql("DROP ROLE ann")
            with pytest.raises(psycopg.OperationalError, match="dropped"):
                eventually(lambda: not connection.execute("SELECT * FROM history.waits"))

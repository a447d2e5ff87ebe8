"""Capped holds, tokens of writes and heartbeats, through gateways and changes of leader."""

import socket

import pytest

import pg
from chronicle import await_row
from cluster import eventually
from rpc import RpcError

FOREVER = 2**63 - 1


def prepare(client):
    client.sql(
        "CREATE TIME DOMAIN n (TYPE COUNTER)",
        "CREATE COLLECTION a (TIME DOMAIN n, UPPER 5, RETAIN HISTORY FOREVER)",
        "CREATE COLLECTION w (TIME DOMAIN n, UPPER AUTO)",
    )
    return client.domain_id("n")


def test_a_hold_and_a_named_write_are_repeated_for_a_leader_that_froze(cluster):
    leader, (gateway, other) = cluster.leader(), cluster.followers()
    named = {"writing": ["w"], "token": "batch 1"}
    with gateway.connect() as client, other.connect() as second:
        n = prepare(client)
        leader.pause()
        hold = client.send("hold", "h", [n, 2], {"on": ["a"], "ttl_ms": FOREVER, "max_hold_lag": 9})
        write = client.send("next", None, 1, named)
        assert client.result(hold) == {"ts": [n, 2], "ready": True}
        assert client.result(write) == {"ts": [n, 1], "state": "open"}
        (row,) = second.sql("SHOW HOLDS LIKE 'h'")
        assert (row["expires_at"], row["max_hold_lag"]) == (None, "9")
        client.call("finish", [n, 1])
        assert second.call("next", None, 1, named) == {"ts": [n, 1], "state": "finished"}
        assert second.sql("SELECT next_ts() FOR w TOKEN 'batch 1'")[0]["state"] == "finished"
        assert second.sql("SHOW WRITES") == []


def test_the_history_says_why_a_hold_was_lost(node):
    with node.connect() as client:
        prepare(client)
        client.sql(
            "CREATE OR ADVANCE HOLD slow ON (a) AT 0 (MAX HOLD LAG 10)",
            "CREATE OR ADVANCE HOLD dead ON (a) AT 0 (TTL '1ms')",
            "CREATE COLLECTION v (TIME DOMAIN n, UPPER 1, INPUTS (a), MAX HOLD LAG 10)",
            "SELECT finalize(11, 'n')",
        )
        for name, kind, outcome in [
            ("slow", "named", "lagged"),
            ("dead", "named", "expired"),
            ("v", "input", "lagged"),
        ]:
            row = await_row(client, "holds", f"name = '{name}' AND outcome = '{outcome}'")
            assert (row["kind"], row["ts"], row["collections"]) == (kind, 0, ["a"])


def leads(node):
    try:
        with node.connect() as client:
            return client.call("hello", {"user": "admin", "password": "secret"})
    except (OSError, RpcError):
        return False


def test_tokens_and_lost_holds_belong_to_a_role(make_cluster):
    (node,) = make_cluster(1, flags=["--admin-password", "secret"]).nodes
    node.start()
    eventually(lambda: leads(node))

    def as_role(role, *statements):
        with node.connect() as client:
            client.call("hello", {"user": role, "password": "secret"})
            return client.sql(*statements)

    def create(role):
        as_role(
            "admin",
            f"CREATE ROLE {role} PASSWORD 'secret'",
            f"GRANT WRITE ON TIME DOMAIN n TO {role}",
            f"GRANT ADVANCE, HOLD ON COLLECTION w TO {role}",
        )

    def write(role):
        return as_role(role, "SELECT next_ts() FOR w TOKEN 'same'")[0]["ts"]

    as_role("admin", "CREATE TIME DOMAIN n (TYPE COUNTER)")
    as_role("admin", "CREATE COLLECTION w (TIME DOMAIN n, UPPER AUTO)")
    create("ann")
    create("bob")
    assert [write(role) for role in ("ann", "bob", "ann")] == [1, 2, 1]

    hold = "CREATE OR ADVANCE HOLD h ON (w) AT 2"
    as_role("ann", hold)
    with pytest.raises(RpcError, match="^permission_denied"):
        as_role("bob", hold)
    as_role("ann", hold + " (TTL '1ms')")
    eventually(lambda: as_role("bob", "SHOW LOST HOLDS"))
    for erasure in "DROP HOLD IF EXISTS h", "CREATE HOLD h ON (w) AT EARLIEST":
        with pytest.raises(RpcError, match="^permission_denied"):
            as_role("bob", erasure)
    with pytest.raises(RpcError, match="^hold_lost"):
        as_role("ann", hold)

    as_role("admin", "DROP ROLE ann")
    create("ann")
    assert write("ann") == 3


@pytest.mark.parametrize("place", ["leader", "follower"])
def test_heartbeats_stop_without_a_majority(make_cluster, place):
    cluster = make_cluster(flags=["--election-timeout-ms", "2000"]).start()
    leader, followers = cluster.leader(), cluster.followers()
    own = leader if place == "leader" else followers[0]
    frozen = [node for node in cluster.nodes if node is not own]
    with own.connect() as client:
        prepare(client)
        watch = client.send("watch", ["a"], {"progress_ms": 10})
        assert client.notification() == ["heartbeat", [watch]]
        for node in frozen:
            node.pause()
        client.socket.settimeout(0.3)
        with pytest.raises(socket.timeout):
            while True:  # those that had been confirmed
                client.notification()
        client.socket.settimeout(30)
        for node in frozen:
            node.resume()
        while client.notification() != ["heartbeat", [watch]]:
            pass


@pytest.mark.parametrize("copy", [False, True], ids=["rows", "copy"])
def test_heartbeats_go_on_under_a_new_leader(make_cluster, pg_connect, copy):
    cluster = make_cluster(pg=True).start()
    with cluster.connect() as admin:
        prepare(admin)
    client = pg_connect(cluster.followers()[0])
    subscribe = "SUBSCRIBE TO a WITH (PROGRESS '20ms')"
    client.send(pg.query(f"COPY ({subscribe}) TO STDOUT" if copy else subscribe))

    def row():
        cells = client.read(until="d" if copy else "D")[-1][1]
        if copy:
            return [None if cell == "\\N" else cell for cell in cells.decode()[:-1].split("\t")]
        return [cell and cell.decode() for cell in cells]

    move = ["a", "n", "0", "5", "f", "0", "5", "f", "f"]
    heartbeat = [None] * 8 + ["t"]
    assert [row(), row()] == [move, heartbeat]
    cluster.leader().kill()
    while (latest := row()) == heartbeat:
        pass
    assert [latest, row()] == [move, heartbeat]

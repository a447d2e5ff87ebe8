"""What other MessagePack-RPC clients send: notifications, and integers as floats."""

import msgpack
import pytest
from rpc import RpcError

LAST_ID = 2**64 - 1


@pytest.fixture(params=["leader", "follower"])
def client(request, cluster):
    node = cluster.leader() if request.param == "leader" else cluster.followers()[0]
    with node.connect() as connection:
        connection.sql("CREATE TIME DOMAIN n (TYPE COUNTER, MAX JUMP NONE)")
        yield connection


def test_a_notification_runs_in_order_and_is_never_answered(client):
    client.socket.sendall(msgpack.packb([0, LAST_ID, "ping", []]))
    assert client.result(LAST_ID) is None
    for method, *params in (
        ("ping",),
        ("status",),
        ("nonsense",),
        ("next", "nowhere", 1),
        ("sql", "SHOW TIME DOMAINS"),
        ("sql", "SET timeline = n"),
        *[("next", "n", 2)] * 3,
    ):
        client.socket.sendall(msgpack.packb([2, method, params]))
    assert client.call("next", None, 1) == [client.domain_id("n"), 7]
    assert client.replies == {} and client.notifications == []


def test_a_whole_float_is_an_integer_while_it_is_exact(client):
    domain = client.domain_id("n")
    client.call("finalize", "n", [float(domain), float(2**53 - 1)], {"timeout_ms": 5e9})
    assert client.call("next", "n", 2.0) == [domain, 2**53]
    for ticks in (float(2**53), -float(2**53), 1.5, float("nan"), float("inf")):
        with pytest.raises(RpcError, match=r"a whole float below 2\^53"):
            client.call("finalize", "n", [domain, ticks])
    for ticks, taken in ((2.0**24 - 1, True), (2.0**24, False)):
        message = [0, 99.0, "finalize", ["n", [domain, ticks]]]
        client.socket.sendall(msgpack.packb(message, use_single_float=True))
        client.call("ping")
        assert (client.replies.pop(99)[0] is None) == taken

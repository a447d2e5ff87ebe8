"""The protocol as docs/protocol.md gives it, spoken by a stock MessagePack library."""

import select
import socket
import time

import msgpack
import pytest

from cluster import eventually
from rpc import PATIENCE_S, RpcError


def refusal(client, method, *params):
    with pytest.raises(RpcError) as caught:
        client.call(method, *params)
    return caught.value


def last_words(client):
    """The id and the error of the one reply that comes before the connection is closed."""
    client.read_until_closed()
    ((request, (error, _)),) = client.replies.items()
    return request, error


def test_the_main_job_on_three_nodes(cluster):
    with cluster.connect() as client:
        (row,) = client.sql(
            "CREATE TEMPORARY TIMELINE my_timeline (TIME DOMAIN mz_epoch_millis);",
            "SET timeline = my_timeline;",
            "SELECT ts();",
        )
        assert row["domain"] == "mz_epoch_ms"
        assert abs(row["ts"] - time.time() * 1000) < 30_000
        client.sql("CREATE TIME DOMAIN pg (TYPE PostgresLsn);")
        error = refusal(client, "sql", "SELECT finalize('16/B374D848'::pg, 'mz_system');")
        assert error.code == "domain_mismatch"
        assert '"pg"' in error.message and '"mz_epoch_ms"' in error.message


def test_a_follower_serves_and_names_the_leader(cluster):
    leader, follower = cluster.leader(), cluster.node("follower")
    with follower.connect() as client:
        status = client.call("status")
    assert (status["address"], status["role"]) == (follower.address, "follower")
    assert (status["leader"], status["serves"]) == (leader.address, True)
    assert sorted(status["members"]) == cluster.addresses
    for node in leader, follower:
        with node.connect() as client:
            hello = client.call("hello", {"version": 1, "application": node.address})
            assert (hello["version"], hello["leader"]) == (1, leader.address)
            sessions = client.sql(f"SHOW SESSIONS LIKE '{node.address}'")
            assert [row["id"] for row in sessions] == [hello["session"]]


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_every_method(cluster, role):
    with cluster.node(role).connect() as client:
        client.sql(
            "CREATE TIME DOMAIN c (TYPE COUNTER)",
            "SET timeline = c",
            "CREATE COLLECTION a (TIME DOMAIN c, RETAIN HISTORY FOREVER)",
            "CREATE CONSTANT COLLECTION k",
        )
        c = client.domain_id("c")
        assert client.call("next", None, 10) == [c, 1]
        assert client.call("finalize", "c", [c, 15]) is None
        assert client.call("ts", None, {}) == [c, 15]
        assert client.call("read", ["a"], {"wait": False}) == {"ts": [c, 15], "ready": False}
        assert client.call("advance", [["a", [c, 19]]], {"through": True}) == []
        frontier = {"name": "a", "since": [c, 0], "upper": [c, 20]}
        assert client.call("advance", [["a", [c, 3]]]) == [frontier]
        assert client.call("read", ["a", "k"]) == {"ts": [c, 15], "ready": True}
        assert client.call("read", ["a"], {"as_of": [c, 7]})["ts"] == [c, 7]
        assert client.call("read", ["a"], {"at_least": [c, -5]})["ts"] == [c, 0]
        assert client.call("read", ["a"], {"as_of": [c, -5], "at_least": True})["ts"] == [c, 0]
        error = refusal(client, "read", ["a"], {"as_of": [c, -5]})
        assert (error.code, error.details) == ("compacted", {"collection": "a", "earliest": [c, 0]})
        hold = client.call("acquire", ["a"])["hold"]
        assert client.call("release", hold) is None
        assert client.call("advance", [["a", None]]) == []
        assert client.call("frontiers", ["a", "k"]) == [
            {**frontier, "upper": None},
            {"name": "k", "since": None, "upper": None},
        ]
        assert client.call("sql", "SELECT ts()") == {
            "tag": "SELECT 1",
            "columns": ["ts", "domain", "time"],
            "types": ["Int64", "String", "String"],
            "rows": [[15, "c", "15"]],
            "notices": [],
        }


@pytest.mark.parametrize(
    "call, code, words",
    [
        (["nonsense"], "invalid_argument", "there are next, ts"),
        (["finalize", None, 5], "invalid_argument", "never a bare integer"),
        (["finalize", None, [1, 2**63]], "invalid_argument", "64 signed bits"),
        (["finalize", None, [99, 5]], "domain_mismatch", "id 99"),
        (["finalize", None], "invalid_argument", "number of parameters"),
        (["next", None, -1], "invalid_argument", "n must be"),
        (["next", None, 1.5], "invalid_argument", "n must be"),
        (["next", None, 2**63 - 1], "too_far_ahead", "TIMESTAMP(9)"),
        (["ts", 7], "invalid_argument", "a string or nil"),
        (["ts", ""], "invalid_argument", "nil for the session's"),
        (["ts", "x" * 256], "limit_exceeded", "255 bytes"),
        (["ts", b"\xff"], "invalid_argument", "UTF-8"),
        (["ts", None, {"timeout": 1}], "invalid_argument", 'no option "timeout"'),
        (["read", "a"], "invalid_argument", "an array"),
        (["read", []], "invalid_argument", "empty"),
        (["read", ["a"] * 100_001], "limit_exceeded", "100000"),
        (["advance", [["a"]]], "invalid_argument", "each report"),
        (["hello", {"version": 2}], "invalid_argument", "version 1"),
        (["hello", {"lease_ms": 60_001}], "limit_exceeded", "60000"),
        (["sql", "SELECT ts("], "syntax_error", "expected"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_bad_request_is_refused_and_the_session_goes_on(node, call, code, words):
    with node.connect() as client:
        error = refusal(client, *call)
        assert error.code == code and words in error.message
        assert client.call("ping") is None


@pytest.mark.parametrize(
    "data, request_id, code",
    [
        (b"GET / HTTP/1.1\r\n\r\n", 0, "invalid_argument"),
        (msgpack.packb([1, 5, None, None]), 0, "invalid_argument"),
        (b"\x94\x00\x07\xa2ts\xdd\xff\xff\xff\xff", 7, "limit_exceeded"),
        (b"\x94\x00\xcd\x01\x00\xa2ts" + b"\x91" * 16 + b"\x00", 256, "limit_exceeded"),
        (msgpack.packb([0, 9, "sql", [" " * (16 << 20)]]), 9, "limit_exceeded"),
    ],
    ids=["http", "reply", "huge array", "deep", "large"],
)
def test_a_stream_that_cannot_be_read_gets_one_error(node, data, request_id, code):
    with node.connect() as client:
        client.socket.sendall(data)
        answered, error = last_words(client)
        assert (answered, error["code"]) == (request_id, code)
    assert node.serves()


def test_requests_may_arrive_a_byte_at_a_time_and_before_a_half_close(node):
    with node.connect() as client:
        for byte in client.pack("next", None, 2) + client.pack("ts", None):
            client.socket.sendall(bytes([byte]))
        client.socket.shutdown(socket.SHUT_WR)
        assert client.result(2)[1] > client.result(1)[1]


def test_a_waiting_read_lets_others_pass_and_can_be_cancelled(node):
    with node.connect() as client:
        client.sql("CREATE COLLECTION a")
        cancelled, woken = client.send("read", ["a"]), client.send("read", ["a"])
        assert client.is_waiting(cancelled) and client.is_waiting(woken)
        error = refusal(client, "read", ["a"], {"timeout_ms": 1100, "progress": True})
        assert error.code == "timeout" and 'collection "a"' in error.message
        assert client.notification()[0] == "waiting"
        client.call("cancel", cancelled)
        with pytest.raises(RpcError, match="^cancelled"):
            client.result(cancelled)
        client.call("advance", [["a", None]])
        assert client.result(woken)["ready"]


def test_a_waiting_next_holds_up_its_session_but_can_be_cancelled(node):
    with node.connect() as client, node.connect() as other:
        client.sql(
            "CREATE TIME DOMAIN slow (TYPE TIMESTAMP(0), MAX DRIFT '1h')",
            "SELECT next_ts(3600, 'slow')",
        )
        waiting = client.send("next", "slow", 3600)
        queued = client.send("next", "slow", 3600)
        behind = client.send("sql", "CREATE TIMELINE later")
        client.send("cancel", queued)
        eventually(lambda: any(row["waiting"] for row in other.sql("SHOW SESSIONS")))
        assert other.sql("SHOW TIMELINES LIKE 'later'") == []
        client.call("cancel", waiting)
        for request in waiting, queued:
            with pytest.raises(RpcError, match="^cancelled"):
                client.result(request)
        assert client.result(behind)["tag"] == "CREATE TIMELINE"


def test_a_client_that_does_not_read_is_not_read_from(node):
    with node.connect() as deaf:
        deaf.socket.settimeout(1)
        burst = msgpack.packb([0, 1, "sql", ["SHOW ALL"]]) * 1000
        with pytest.raises(TimeoutError):
            for _ in range(5000):
                deaf.socket.sendall(burst)
        assert node.serves()


def test_connections_are_limited(make_cluster):
    cluster = make_cluster(1, ["--max-connections", "2"])
    node = cluster.start().nodes[0]
    with node.connect() as one, node.connect() as two:
        one.call("ping")
        two.call("ping")
        with node.connect() as three:
            three.send("ping")
            assert last_words(three)[1]["code"] == "limit_exceeded"
    eventually(node.serves)


def test_stalled_large_messages_make_way_for_one_that_arrives(make_cluster):
    node = make_cluster(1, ["--max-message-bytes", "1000000"]).start().nodes[0]
    stalled = [node.connect() for _ in range(10)]
    for client in stalled:
        client.socket.sendall(client.pack("sql", " " * 990_000)[:-1])
    with node.connect() as client:
        # Each answer takes a pass of the loop, in which the node reads on from all the others.
        for _ in range(100):
            client.call("ping")
        assert client.sql(" " * 990_000 + "SELECT 1") == [{"?column?": 1}]
    readable, _, _ = select.select([client.socket for client in stalled], [], [], PATIENCE_S)
    (refused, *_) = (client for client in stalled if client.socket in readable)
    assert last_words(refused)[1]["code"] == "limit_exceeded"
    for client in stalled:
        client.close()


def test_a_flood_of_costly_calls_lets_others_in(node):
    with node.connect() as flood, node.connect() as other:
        names = [f"c{i}" for i in range(5000)]
        flood.socket.sendall(b"".join(flood.pack("sql", f"CREATE COLLECTION {n}") for n in names))
        flood.sql(f"CREATE TEMPORARY TIMELINE big (COLLECTIONS ({', '.join(names)}))")
        # Equal neighbours would be merged into one.
        calls = [flood.pack("ts", "big", {"timeout_ms": 60_000 + i}) for i in range(2500)]
        flood.socket.sendall(b"".join(calls) + flood.pack("sql", "CREATE TIMELINE done"))
        flood.result(flood.last_id - len(calls))
        assert other.sql("SHOW TIMELINES LIKE 'done'") == []


def test_a_node_names_the_address_that_it_advertises(make_cluster):
    node = make_cluster(1, ["--advertise", "localhost:1"]).start().nodes[0]
    assert node.status()["members"] == ["localhost:1"]


def test_requests_that_differ_only_in_their_id_or_their_last_byte(node):
    ids = [0, 127, 128, 255, 256, 65535, 65536, 2**32 - 1, 2**32, 2**64 - 1]
    with node.connect() as client:
        client.sql("CREATE TIME DOMAIN c (TYPE COUNTER)")
        counts = [1, 1, 1, 2, 2, 1, 3, 3, 3, 3]
        requests = [msgpack.packb([0, i, "next", ["c", n]]) for i, n in zip(ids, counts)]
        client.socket.sendall(b"".join(requests))
        assert [client.result(i)[1] for i in ids] == [1, 2, 3, 4, 6, 8, 9, 12, 15, 18]

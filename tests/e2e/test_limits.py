"""Each limit of docs/operating.md at its edge and just past it, and load that fits the limits but
is meant to hurt. Every node is the release build under a memory cap, and must serve afterwards."""

import contextlib
import json
import resource
import signal
import socket

import msgpack
import pytest

from cluster import eventually
from rpc import RpcError
from test_rpc import last_words, refusal

MIB = 1 << 20
# It counts the heap and other private memory, touched or not, and leaves out LMDB's file.
CAP = 512 * MIB

MESSAGE_BYTES = 16 * MIB
COLLECTIONS = 100_000
SESSION_OBJECTS = 200_000
VALUES = 6 * COLLECTIONS + 2 * SESSION_OBJECTS + 1024


@pytest.fixture
def binary(release_binary):
    return release_binary


@pytest.fixture
def start(make_cluster):
    def start_capped(size=1, flags=(), cap=CAP, files=None):
        cluster = make_cluster(size, ["--election-timeout-ms", "1000", *flags])
        limits = [f"--data={cap}", "--core=0"] + ([f"--nofile={files}"] if files else [])
        for node in cluster.nodes:
            node.command = ["prlimit", *limits, *node.command]
        return cluster.start()

    return start_capped


@pytest.fixture
def node(request, start):
    role = getattr(request, "param", "leader")
    node = start(1 if role == "leader" else 2).node(role)
    yield node
    assert_serves(node)


on_any_node = pytest.mark.parametrize("node", ["leader", "follower"], indirect=True)


@pytest.fixture
def client(node):
    with node.connect() as connection:
        yield connection


@pytest.fixture
def dial():
    """Opens bare sockets, which are closed after the test."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    with contextlib.ExitStack() as stack:

        def connect(node, data=b"", narrow=False):
            opened = stack.enter_context(socket.socket())
            opened.settimeout(30)
            if narrow:  # so that the kernel takes few replies off the node's hands
                opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            host, port = node.address.split(":")
            opened.connect((host, int(port)))
            opened.sendall(data)
            return opened

        yield connect
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def assert_serves(node):
    assert node.process.poll() is None, node.log()
    with node.connect() as connection:
        assert connection.call("next", None, 1) <= connection.call("ts", None)


def assert_over(error, words):
    assert error.code == "limit_exceeded" and words in error.message, error


def request(method, *params):
    return msgpack.packb([0, 1, method, params])


def call_all(client, calls):
    """Pipelines them, a window at a time. All must succeed."""
    calls = list(calls)
    for first in range(0, len(calls), 1000):
        window = calls[first:][:1000]
        client.socket.sendall(b"".join(client.pack(*call) for call in window))
        for number in range(client.last_id - len(window), client.last_id):
            client.result(number + 1)


def create_collections(client, count):
    names = [f"s.c{i}" for i in range(count)]
    call_all(client, (("sql", f"CREATE COLLECTION {name}") for name in names))
    return names


def assert_stream_refused(node, data, words):
    with node.connect() as client:
        client.socket.sendall(data)
        assert_over(RpcError(last_words(client)[1]), words)


def test_the_cap_binds(start):
    (node,) = start(flags=["--max-message-bytes", str(2 * CAP), "--log-format", "json"]).nodes
    with node.connect() as client, pytest.raises(ConnectionError):
        client.socket.sendall(b"\x94\x00\x01\xa3sql\x91\xdb" + (CAP + MIB).to_bytes(4, "big"))
        for _ in range(CAP // MIB + 1):
            client.socket.sendall(bytes(MIB))
        client.read_message()
    assert node.wait() == -signal.SIGABRT
    last = json.loads(node.log().splitlines()[-1])
    assert last["level"] == "error" and "out of memory" in last["message"]


# The limits, one at a time.


@on_any_node
def test_the_size_of_a_message(node, client):
    envelope = len(request("sql", " " * MIB)) - MIB
    statement = "SELECT 1".rjust(MESSAGE_BYTES - envelope)
    assert client.sql(statement) == [{"?column?": 1}]
    assert_stream_refused(node, request("sql", statement + " "), f"{MESSAGE_BYTES} bytes")


@on_any_node
def test_the_values_in_a_message(node, client):
    most = VALUES - 5  # besides the request's four parts, and the list
    assert refusal(client, "ts", [0] * most).code == "invalid_argument"
    assert_stream_refused(node, request("ts", [0] * (most + 1)), f"{VALUES} values")


@on_any_node
def test_nesting(node, client):
    nested = 0
    for _ in range(16 - 2):
        nested = [nested]
    assert refusal(client, "ts", nested).code == "invalid_argument"
    assert_stream_refused(node, request("ts", [nested]), "16 deep")


@on_any_node
def test_a_name(client):
    longest = "é" * 127 + "x"
    client.sql(f'CREATE TIMELINE "{longest}"')
    client.call("ts", longest)
    assert_over(refusal(client, "sql", f'CREATE TIMELINE "{longest}x"'), "255")
    assert_over(refusal(client, "ts", longest + "x"), "255")


def test_a_pattern(client):
    client.sql(f"CREATE COLLECTION {'a' * 255}")
    assert len(client.sql(f"SHOW COLLECTIONS LIKE '{'%a' * 255}'")) == 1
    assert client.sql(f"SHOW COLLECTIONS LIKE '{'%a' * 254}%b'") == []
    assert_over(refusal(client, "sql", f"SHOW COLLECTIONS LIKE '{'%' * 511}'"), "510")


@on_any_node
def test_the_collections_in_a_call(client):
    names = create_collections(client, COLLECTIONS)
    now = client.call("ts", None)

    def calls():
        yield "frontiers", names
        yield "read", names, {"wait": False}
        yield "watch", ["s.*"]
        yield "advance", [[name, now] for name in names]
        yield "sql", f"SELECT ts() FROM {', '.join(names)} NOWAIT"

    call_all(client, calls())
    client.sql("CREATE COLLECTION s.last")
    names.append("s.last")
    for call in calls():
        assert_over(refusal(client, *call), str(COLLECTIONS))
    assert not client.call("acquire", ["s.*"], {"wait": False})["ready"]  # it counts as one


@on_any_node
def test_the_objects_of_a_session(client):
    client.sql("CREATE COLLECTION a", "CREATE TEMPORARY TIMELINE t")
    client.call("watch", ["a"])
    waiting = client.send("read", ["a"], {"timeout_ms": 600_000})
    acquire = "acquire", ["a"], {"wait": False}
    call_all(client, [acquire] * (SESSION_OBJECTS - 3))
    for call in acquire, ("read", ["a"]), ("watch", ["a"]), ("sql", "CREATE TEMP TIMELINE u"):
        assert_over(refusal(client, *call), str(SESSION_OBJECTS))
    client.call("cancel", waiting)
    client.call(*acquire)


@pytest.mark.parametrize("method", ["acquire", "read", "watch"])
@on_any_node
def test_the_collections_that_a_session_lists(client, method):
    size = 12_000
    names = create_collections(client, size)
    listed = ["s.*"] if method == "watch" else names
    options = {"acquire": {"wait": False}, "read": {"timeout_ms": 600_000}, "watch": {}}[method]
    # Replies stay unpacked, since a million frontiers take Python long.
    client.unpacker = msgpack.Unpacker(list_hook=lambda items: items[:4], max_buffer_size=CAP)
    first, *others = (client.send(method, listed, options) for _ in range(1_200_000 // size))
    if method == "watch":
        client.result(others.pop())
    assert_over(refusal(client, method, listed, options), "from 1200000 on")
    assert_over(refusal(client, "sql", "CREATE TEMPORARY TIMELINE t"), "from 1200000 on")
    assert all(client.replies.get(other, [None])[0] is None for other in others)
    if method == "acquire":
        client.call("release", client.result(first)["hold"])
    else:
        client.call("cancel", first)
    client.call("sql", "CREATE TEMPORARY TIMELINE t")


def test_the_collections_of_temporary_timelines_count_too(start):
    flags = ["--max-session-objects", "20", "--max-collections-per-call", "8"]
    with start(flags=flags).connect() as client:
        scope = f"(COLLECTIONS ({', '.join(create_collections(client, 8))}))"
        client.sql(*(f"CREATE TEMPORARY TIMELINE t{i} {scope}" for i in range(12)))
        client.sql("CREATE TEMPORARY TIMELINE small", f"ALTER TIMELINE small SET {scope}")
        assert_over(refusal(client, "sql", f"ALTER TIMELINE t1 SET {scope}"), "list 104")
        client.sql("DROP TIMELINE t0", "CREATE TEMPORARY TIMELINE another")


def test_the_timelines_of_a_session(client):
    names = [f"t{i}" for i in range(65)]
    client.sql(*(f"CREATE TIMELINE {name}" for name in names))
    client.sql(f"SET session_timeline = '{', '.join(names[:64])}'", "SELECT ts()")
    assert_over(refusal(client, "sql", f"SET session_timeline = '{', '.join(names)}'"), "64")


@on_any_node
def test_a_lease(client):
    assert_over(refusal(client, "hello", {"lease_ms": 60_001}), "60000")
    assert client.call("hello", {"lease_ms": 60_000})["session"]


def test_a_session_with_most_of_the_budget_can_resume(start):
    cluster = start(flags=["--max-sessions-megabytes", "4"])
    with cluster.connect() as first, cluster.connect() as second:
        first.sql("CREATE COLLECTION a (UPPER AUTO)")
        session = first.call("hello", {"lease_ms": 60_000})["session"]
        call_all(first, [("acquire", ["a"])] * 4000)
        resume = {"session": session, "attempt": 1, "state": dict(first.state)}
        second.call("hello", {"lease_ms": 60_000, "resume": resume})
        assert [row["holds"] for row in second.sql("SHOW SESSIONS")].count(4000) == 1


def test_the_connections(start):
    (node,) = start(flags=["--max-connections", "50"]).nodes
    with contextlib.ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(node.connect()).call("ping")
        assert_stream_refused(node, request("ping"), "50 connections")
    eventually(node.serves)


@pytest.mark.parametrize("flag", ["--idle-transaction-timeout-ms", "--session-hold-timeout-ms"])
def test_the_time_of_a_hold(start, flag):
    cluster = start(flags=[flag, "100"])
    with cluster.connect() as client, cluster.connect() as other:
        client.sql("CREATE COLLECTION a", "BEGIN ACQUIRE READ HOLDS (a)")
        eventually(lambda: other.sql("SHOW HOLDS") == [])
        assert refusal(client, "sql", "COMMIT").code == "hold_lost"


# Load that fits them.


def filled(head, unit, tail=""):
    return head + unit * ((MESSAGE_BYTES - 64 - len(head + tail)) // len(unit)) + tail


@pytest.mark.parametrize(
    "head, unit, tail, code",
    [
        ("SELECT ts() FROM a", ",a", "", "limit_exceeded"),
        ("ADVANCE COLLECTION a TO 1", ",a TO 1", "", "limit_exceeded"),
        ("SET session_timeline = 'a", ",a", "'", "limit_exceeded"),
        ("CREATE TIMELINE t (COLLECTIONS ('a'", ",'a'", "))", "limit_exceeded"),
        ("CREATE TIMELINE ", "a", "", "limit_exceeded"),
        ('CREATE TIMELINE "', '""', '"', "limit_exceeded"),
        ("CREATE TIMELINE t (POLICY fast", ",POLICY fast", ")", "syntax_error"),
        ("SELECT ", "(", "", "syntax_error"),
        ("SELECT ", "9", "", "out_of_range"),
        ("SELECT now()", "+1", "", "limit_exceeded"),
        ("SELECT 1", "/*", "", "syntax_error"),
        ("SELECT ", "/**/", "1", None),
        ("SELECT ", "--\n", "1", None),
    ],
)
def test_a_statement_of_the_largest_size(client, head, unit, tail, code):
    statement = filled(head, unit, tail)
    if code is None:
        assert client.sql(statement) == [{"?column?": 1}]
    else:
        error = refusal(client, "sql", statement)
        assert error.code == code and len(error.message) < 1024, error


@pytest.mark.parametrize("value", [0, [], {}, ""], ids=repr)
def test_a_message_full_of_tiny_values(node, value):
    count = MESSAGE_BYTES - 64
    head = b"\x94\x00\x01\xa4read\x91\xdd" + count.to_bytes(4, "big")
    assert_stream_refused(node, head + msgpack.packb(value) * count, "values")


@on_any_node
def test_many_connections_half_way_through_a_large_message(node, client, dial):
    half = request("sql", " " * (MESSAGE_BYTES - 64))[: MESSAGE_BYTES // 2]
    stalled = [dial(node, half) for _ in range(CAP // len(half) + 16)]
    assert client.sql(filled("SELECT 1", " ")) == [{"?column?": 1}]
    assert b"too many large messages" in stalled[0].recv(1024)


@on_any_node
def test_a_pipeline_of_huge_replies_that_is_not_read(client, node, dial):
    create_collections(client, 20_000)
    reply_bytes = len(msgpack.packb(client.call("frontiers", ["s.*"])))
    deaf = dial(node, request("frontiers", ["s.*"]) * (2 * CAP // reply_bytes), narrow=True)
    assert deaf.recv(1, socket.MSG_PEEK)
    for _ in range(2 * CAP // reply_bytes):  # each is a turn for the other connection too
        client.call("ping")
    assert "closed the connection" not in node.log()


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_pipeline_of_streamed_answers_is_queued_and_not_refused(start, role):
    with start(2, ["--max-sessions-megabytes", "4"]).node(role).connect() as client:
        create_collections(client, 2000)
        show = "sql", "SHOW COLLECTIONS", {"stream": True}
        for sent in [client.send(*show) for _ in range(40)]:
            assert client.result(sent)["tag"] == "SHOW"


@on_any_node
def test_many_connections_that_never_read(client, node, dial):
    names = [f"s.{i:x>250}" for i in range(8000)]
    call_all(client, (("sql", f"CREATE COLLECTION {name}") for name in names))
    deaf = []
    for _ in range(CAP // len("".join(names)) + 16):
        deaf.append(dial(node, request("frontiers", ["s.*"]), narrow=True))
        assert deaf[-1].recv(1, socket.MSG_PEEK)
    assert len(client.call("frontiers", ["s.*"])) == len(names)
    assert "too many replies are unread" in node.log()
    received = 0
    with contextlib.suppress(ConnectionResetError):  # the kernel gives up on it after a while
        while data := deaf[0].recv(MIB):
            received += len(data)
    assert received < len("".join(names))


@pytest.mark.parametrize("size, role", [(1, "leader"), (2, "follower")])
def test_ten_thousand_connections(start, dial, size, role):
    node = start(size, cap=80 * MIB).node(role)
    sockets = [dial(node, request("next", None, 1)) for _ in range(10_000)]
    replies = [msgpack.unpackb(opened.recv(1024)) for opened in sockets]
    assert len({ticks for _, _, _, (_, ticks) in replies}) == 10_000
    assert_serves(node)


@pytest.mark.parametrize(
    "says", [b"", request("status"), request("ping")], ids=["silent", "status", "ping"]
)
def test_peers_connect_to_a_node_that_is_out_of_descriptors(start, dial, says):
    files = 160
    cluster = start(3, files=files)
    leader = cluster.leader()
    restarted, lost = cluster.followers()
    with leader.connect() as client:
        client.call("ping")
        crowd = [dial(leader, says) for _ in range(3 * files)]
        if says == request("ping"):
            assert_stream_refused(leader, request("ping"), "40 connections")
        else:
            assert_serves(leader)
        # The leader's majority now needs a peer that connects after the crowd.
        restarted.kill()
        restarted.start()
        eventually(lambda: restarted.status()["leader"] == leader.address)
        lost.kill()
        client.sql("CREATE TIMELINE committed")
    for opened in crowd:
        opened.close()
    eventually(leader.serves)

"""What many connections, of clients or of peers, can make a node keep. Every node is the release
build under a memory cap, and must serve afterwards."""

import contextlib
import struct

import pg
import pytest
from capped import STEADY
from certificates import Authority
from cluster import eventually
from test_limits import CAP, MESSAGE_BYTES, MIB, assert_serves, call_all, request
from test_limits import dial  # noqa: F401 (a fixture)
from test_tls import PREFACE

pytestmark = pytest.mark.usefixtures("dial")  # which raises the limit on open files


@pytest.fixture
def binary(release_binary):
    return release_binary


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start(make_cluster, tmp_path):
    nodes = []

    def start_capped(*flags, cap=CAP, secure=False, role="leader"):
        cluster = make_cluster(1 if role == "leader" else 2, [*STEADY, *flags], pg=True)
        if secure:
            Authority(tmp_path / "authority").secure(cluster)
        for node in cluster.nodes:
            node.command[:0] = ["prlimit", f"--data={cap}", "--core=0"]
        nodes.extend(cluster.start().nodes)
        return cluster.node(role)

    yield start_capped
    for node in nodes:
        assert_serves(node)


def assert_over_the_pool(answer):
    assert answer.sqlstate == "54000" and "of all connections" in answer.one("E")["M"]


def test_large_prepared_statements_share_a_budget(start, pg_connect):
    node = start()
    large = pg.parse("SELECT 1".ljust(MESSAGE_BYTES // 2), name="large")
    clients = [pg_connect(node) for _ in range(CAP // len(large) + 16)]
    answers = [client.ask(large, pg.SYNC) for client in clients]
    assert [answer.kinds for answer in answers[:32]] == ["1Z"] * 32
    for answer in answers[32:]:
        assert_over_the_pool(answer)
    assert clients[-1].run("SELECT 1").value == "1"
    clients[0].ask(pg.close("S", "large"), pg.SYNC)
    assert clients[-1].ask(large, pg.SYNC).kinds == "1Z"
    clients[1].close()
    eventually(lambda: clients[-2].ask(large, pg.SYNC).kinds == "1Z")


@pytest.mark.parametrize("kind", ["statements", "portals"])
def test_tiny_ones_count_for_what_they_take(start, pg_connect, kind):
    node = start("--max-message-bytes", str(MIB), cap=96 * MIB)
    names = [f"{i:x}" for i in range(10_000)]
    many = [pg.parse("", name) if kind == "statements" else pg.bind(portal=name) for name in names]
    for _ in range(80):
        client = pg_connect(node)
        client.sql("BEGIN")
        answer = client.ask(pg.parse(""), *many, pg.SYNC)
    assert_over_the_pool(answer)
    assert pg_connect(node).run("SELECT 1").value == "1"


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_one_byte_does_not_keep_the_room_of_a_large_message(start, keep, role):
    node = start(role=role)
    large = request("sql", "SELECT 1".rjust(MESSAGE_BYTES // 2))
    for _ in range(CAP // len(large) + 16):
        client = keep(node.connect())
        client.socket.sendall(large + large[:1])
        client.result(1)


@pytest.mark.parametrize("secure, role", [(False, "leader"), (True, "leader"), (False, "follower")])
def test_idle_connections_do_not_keep_the_room_of_their_last_call(start, keep, secure, role):
    node = start(cap=256 * MIB, secure=secure, role=role)
    with node.connect() as client:
        call_all(client, (("sql", f"CREATE COLLECTION s.{i:x>250}") for i in range(400)))
    for _ in range(2000):
        answer = keep(node.connect()).call("sql", "SHOW COLLECTIONS LIKE 's.%'".rjust(100_000))
        assert len(answer["rows"]) == 400


def frame(size):
    return PREFACE + struct.pack("<I", size)


def test_the_frames_of_peers_share_a_budget(start, keep):
    node = start("--max-catalog-megabytes", "1")
    with contextlib.suppress(ConnectionError):
        keep(node.connect()).socket.sendall(frame(2 * CAP) + bytes(CAP))
    assert "too large for --max-catalog-megabytes" in node.log()
    for _ in range(16):
        keep(node.connect()).socket.sendall(frame(64 * MIB) + bytes(60 * MIB))


def test_one_byte_does_not_keep_the_room_of_a_large_frame(start, keep):
    node = start()
    large = frame(64 * MIB) + bytes(64 * MIB + 1)
    for _ in range(CAP // len(large) + 8):
        keep(node.connect()).socket.sendall(large)

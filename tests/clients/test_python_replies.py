"""The Python client against a mock node, whose answers the test dictates."""

import contextlib
import pathlib
import socketserver
import sys
import threading
import time

import msgpack
import pytest

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "clients/python/src"))

import tideline  # noqa: E402 (found through the path above)
from tideline import UNTYPED, ProtocolError, _lease  # noqa: E402

A = UNTYPED.collection("a")
CLUSTER = "0123456789abcdef"
ROWS = {"tag": "OK", "columns": ["a"], "types": ["Int64"], "rows": [[1]], "notices": []}
USUAL = {
    "status": {"serves": True, "role": "leader", "cluster": CLUSTER},
    "hello": {"session": 1, "cluster": CLUSTER, "seen": [1, 1]},
    **dict.fromkeys(["ping", "bye", "release", "finish", "cancel"]),
}


@pytest.fixture
def answers():
    """For the calls to come: a result, an error, bytes to send before hanging up, or a function."""
    return []


@pytest.fixture
def client(answers):
    class Node(socketserver.StreamRequestHandler):
        rbufsize = 0
        disable_nagle_algorithm = True

        def handle(self):
            with contextlib.suppress(ConnectionError):
                for _, id_, method, _ in msgpack.Unpacker(self.rfile, strict_map_key=False):
                    answer = USUAL[method] if method in USUAL else answers.pop(0)
                    answer = answer() if callable(answer) else answer
                    if isinstance(answer, bytes):
                        self.wfile.write(answer)
                        return
                    failed = isinstance(answer, Exception)
                    outcome = (answer.args[0], None) if failed else (None, answer)
                    self.wfile.write(msgpack.packb([2, "of a later release", [1]]))
                    self.wfile.write(msgpack.packb([1, id_, *outcome]))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Node) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            with tideline.Client("{}:{}".format(*server.server_address)) as client:
                yield client
        finally:
            server.shutdown()


def test_a_result_of_the_wrong_shape_is_a_protocol_error(client, answers):
    ts = [2, 5]
    no_timestamps = [None, 5, [2], [2, 5, 1], [0, 5], [2, "5"], [2, True], [2, 2**63], [2**32, 5]]
    cases = [
        (lambda: client.ts(UNTYPED), no_timestamps),
        (lambda: client.next(UNTYPED, 2), [[2, 2**63 - 1]]),
        (lambda: client.read(A), [ts, {"ts": ts}, {"ts": ts, "ready": 1}]),
        (lambda: client.acquire(A).__enter__(), [{"ts": ts, "ready": True}, {"hold": 3}]),
        (lambda: client.claim(A), [-1, "1"]),
        (lambda: client.frontiers(A), [{}, [{"name": "a"}], [{"since": ts, "upper": ts}]]),
        (lambda: next(client.watch(A)), [None]),
        (lambda: client.open_write(A), [{}]),
        (lambda: client.open_write(A, token="t"), [ts, {"ts": ts, "state": "ajar"}]),
        (lambda: client.sql("SHOW ALL"), [{}, {**ROWS, "rows": [[1, 2]]}, {**ROWS, "rows": [1]}]),
        (lambda: client.ts(UNTYPED), [Exception("no"), Exception({"code": 5, "message": ""})]),
    ]
    for call, results in cases:
        for result in results:
            answers.append(result)
            with pytest.raises(ProtocolError):
                call()
    answers.append({"ts": ts, "ready": True, "of a later release": 1})
    assert client.read(A).ts.ticks == 5


def test_a_node_that_sends_garbage_is_left(client, answers):
    messages = [5, [1, 10**9, None, None], [2, "session", [5]], [2, "frontiers", [5]], [2, "seen"]]
    garbage = [b"\xc1", b"HTTP/1.1 400", b"\xdd\xff\xff\xff\xff", b"\x91" * 5000, b"\x81\x90\x01"]
    for ticks, sent in enumerate([*garbage, *map(msgpack.packb, messages)]):
        answers += [sent, [2, ticks]]
        assert client.ts(UNTYPED).ticks == ticks


def test_an_unknown_code_reaches_the_caller_by_name(client, answers):
    answers.append(Exception({"code": "on_fire", "message": "help", "details": {"heat": 9}}))
    with pytest.raises(tideline.Error, match="help") as raised:
        client.ts(UNTYPED)
    assert (type(raised.value), raised.value.code) == (tideline.Error, "on_fire")


def test_a_timeline_that_goes_back_is_refused(client, answers):
    answers += [[2, 10], [2, 12], [2, 5], [2, 5], [2, 4], [3, 0]]
    assert client.next(UNTYPED, 3).ticks == 10
    with pytest.raises(tideline.WentBack):
        client.next(UNTYPED)
    assert client.ts(UNTYPED) == client.ts(UNTYPED)
    with pytest.raises(tideline.WentBack):
        client.ts(UNTYPED)
    assert client.ts(UNTYPED).domain_id == 3


def test_asking_about_a_new_id_is_within_the_calls_deadline(client, answers):
    shown = {**ROWS, "columns": ["name", "id", "type", "timeline"]}
    answers.append({**shown, "rows": [["pg", 2, "PG_LSN", "pg"]]})
    pg = client.domain("pg", tideline.Lsn)
    for answer in [3, 5], {**shown, "rows": [["pg", 3, "PG_LSN", "pg"]]}:
        answers.append(lambda answer=answer: time.sleep(0.3) or answer)
    with pytest.raises((tideline.Timeout, tideline.Unavailable)):
        client.ts(pg, timeout=0.5)


def test_trust_in_a_hold_counts_a_suspension(client, answers, monkeypatch):
    assert _lease.now.args == (time.CLOCK_BOOTTIME,)
    answers.append({"ts": [2, 5], "ready": True, "hold": 3})
    with client.acquire(A) as hold:
        woken = _lease.now() + 3600
        monkeypatch.setattr(_lease, "now", lambda: 0)
        assert hold.trusted_for() > 0
        monkeypatch.setattr(_lease, "now", lambda: woken)
        assert hold.trusted_for() == 0


REPEATED = [
    "select ts() from a",
    "-- drop\n/* a /* b */ drop */ SHOW ALL",
    "SELECT next_ts(1, 'for')",
    "SELECT next_ts() FOR a TOKEN 'it''s'",
    'ADVANCE COLLECTION "from" TO 5',
    "COMMIT",
    "CREATE TEMPORARY TIMELINE t",
    "CREATE OR ADVANCE HOLD h ON (a) AT 5",
    "ALTER TIME DOMAIN pg RESTART AT '0/5' BRANCH 2",
]
NOT_REPEATED = [
    "/* /* */ SELECT */ DROP COLLECTION a",
    "select next_ts()for a",
    "SELECT next_ts() FOR token",
    "SELECT next_ts() FOR a -- TOKEN 't'",
    "ADVANCE COLLECTION a FROM 4 TO 5",
    "CLAIM COLLECTION a",
    "CREATE TIMELINE temporary",
    "ALTER TIME DOMAIN branch RESTART AT '0/5'",
    "ALTER TIME DOMAIN branch RESTART AT '0/5'::branch + 1",
    "SETTLE",
]


def test_only_statements_that_are_safe_to_repeat_are(client, answers):
    for statement in REPEATED:
        answers += [b"", ROWS]
        assert client.sql(statement).tag == "OK"
    for statement in NOT_REPEATED:
        answers.append(b"")
        with pytest.raises(tideline.Unavailable, match="check whether it took effect"):
            client.sql(statement)

"""Pipelined runs of equal requests, which a node serves as one call.

tests/simulation/test_repeats.c compares their answers with those of single requests."""

import pytest

from rpc import RpcError
from test_roles import ROOT, leader_of, login, start
from web import Metrics, with_http

COUNTER = "CREATE TIME DOMAIN n (TYPE COUNTER)"


def send_run(client, times, *call):
    client.socket.sendall(b"".join(client.pack(*call) for _ in range(times)))
    return range(client.last_id - times + 1, client.last_id + 1)


def outcomes(client, times, *call):
    """The ticks of each answer, or the code of its error."""

    def outcome(request):
        try:
            return client.result(request)[1]
        except RpcError as error:
            return error.code

    return [outcome(request) for request in send_run(client, times, *call)]


def test_each_request_of_a_run_is_counted_once(make_cluster):
    node = with_http(make_cluster(1)).nodes[0]
    with node.connect() as client:
        client.sql(COUNTER)
        assert outcomes(client, 300, "next", "n", 2) == list(range(1, 600, 2))
        assert outcomes(client, 200, "ts", "n") == [600] * 200
        assert outcomes(client, 10, "ts", "nowhere") == ["unknown_object"] * 10
    metrics = Metrics(node)
    assert [metrics("requests_total", kind=kind) for kind in ("next", "ts")] == [300, 210]
    assert metrics("errors_total", code="unknown_object") == 10


def test_a_run_needs_the_privileges_of_its_own_session(make_cluster):
    node = leader_of(start(make_cluster, 1))
    with login(node, "admin", ROOT) as admin:
        admin.sql(COUNTER, "CREATE ROLE app PASSWORD 'app'")
        with login(node, "app", "app") as app, node.connect() as stranger:
            assert outcomes(admin, 5, "next", "n", 1) == [1, 2, 3, 4, 5]
            for client in app, stranger:
                assert outcomes(client, 5, "next", "n", 1) == ["permission_denied"] * 5
            admin.sql("GRANT WRITE ON TIME DOMAIN n TO app")
            assert outcomes(app, 5, "next", "n", 1) == [6, 7, 8, 9, 10]


@pytest.mark.parametrize("answers", [1, 2, 10])
def test_a_leased_client_hears_of_its_timeline_before_any_answer_that_moved_it(node, answers):
    with node.connect() as client, node.connect() as successor:
        session = client.call("hello", {"lease_ms": 60000})["session"]
        client.sql(COUNTER, "CREATE TEMPORARY TIMELINE own (TIME DOMAIN n, POLICY fast)")
        assert client.call("next", "own", 3)[1] == 1
        heard = send_run(client, 10, "next", "own", 3)[:answers]
        assert [client.result(request)[1] for request in heard] == list(range(4, 34, 3))[:answers]

        resume = {"session": session, "attempt": 1, "state": client.state}
        successor.call("hello", {"lease_ms": 60000, "resume": resume})
        assert 3 + 3 * answers <= successor.call("ts", "own")[1] <= 33

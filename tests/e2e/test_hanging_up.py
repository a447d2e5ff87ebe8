"""What becomes of a client's requests, session and holds when it sends no more."""

import contextlib
import datetime
import socket
import struct

import pytest
from capped import STEADY
from cluster import eventually
from pg import SYNC, TERMINATE, bind, execute, parse, query
from test_limits import call_all, create_collections

GRACE_S = 600
WAITS = "SELECT ts() FROM stuck"
LONG = 3000  # rows that take a node several turns


@pytest.fixture
def trio(make_cluster):
    flags = *STEADY, "--hold-grace-ms", str(GRACE_S * 1000)
    cluster = make_cluster(3, flags, pg=True).start()
    with cluster.connect() as admin:
        admin.sql("CREATE COLLECTION stuck", "CREATE COLLECTION ok (UPPER AUTO)")
    return cluster


@pytest.fixture
def admin(trio):
    with trio.connect() as connection:
        yield connection


@pytest.fixture(params=["leader", "follower", "proxy"])
def place(request, trio, make_proxy):
    if request.param == "proxy":
        return make_proxy(trio.leader().address).start().linked()
    return trio.node(request.param)


def sessions(admin):
    return admin.sql("SHOW SESSIONS LIKE 'gone'")


def await_states(admin, *states):
    eventually(lambda: tuple(row["state"] for row in sessions(admin)) == states, f"{states}")


def await_waiting(admin):
    eventually(lambda: sessions(admin)[0]["waiting"], "a wait")


def half_close(client):
    client.socket.shutdown(socket.SHUT_WR)


def reset(client):
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def last_requests(client, *requests):
    """Sends them and half-closes. Returns their replies, or None, once the node has closed."""
    first = client.last_id + 1
    client.socket.sendall(b"".join(client.pack(*request) for request in requests))
    half_close(client)
    client.read_until_closed()
    return [client.replies.get(first + i) for i in range(len(requests))]


def test_a_half_closed_client_gets_every_answer_that_waits_for_nobody_else(place, admin):
    create_collections(admin, LONG)
    admin.sql("CREATE TIME DOMAIN doomed (TYPE COUNTER)")
    call_all(admin, (("sql", f"CREATE COLLECTION d{i} (TIME DOMAIN doomed)") for i in range(LONG)))
    for requests in (
        [("read", ["ok"]), ("next", None, 300), ("next", None, 300)],
        [("sql", "SHOW COLLECTIONS")],
        [("sql", "SHOW COLLECTIONS LIKE 'ok'")],
        [("sql", "SHOW COLLECTIONS", {"stream": True})],
        [("sql", "SELECT count(*) FROM history.holds")],
        [("watch", ["ok"])],
        [("sql", "SUBSCRIBE TO ok")],
        [("sql", "DROP TIME DOMAIN doomed CASCADE")],
    ):
        with place.connect() as client:
            replies = last_requests(client, *requests)
        assert all(reply and reply[0] is None for reply in replies), requests


def test_a_request_that_waits_for_others_ends_with_its_clients_input(place, admin):
    admin.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
    for request in (
        ("read", ["stuck"]),
        ("acquire", ["stuck"]),
        ("sql", "CREATE HOLD h ON (stuck)"),
        ("sql", "SELECT reclock(5::n, 'mz_epoch_ms')"),
    ):
        with place.connect() as client:
            client.sql("SET application_name = gone", "SET statement_timeout = 0")
            assert last_requests(client, request, ("ping",)) == [None, [None, None]]
        await_states(admin)


def test_a_reset_is_noticed_behind_a_half_close(place, admin):
    admin.sql("CREATE TIME DOMAIN slow (TYPE TIMESTAMP(3), MAX DRIFT '1h')")
    with place.connect() as client:
        client.sql("SET application_name = gone", "SET statement_timeout = 0")
        client.call("next", "slow", 3_000_000)
        client.send("next", "slow", 3_000_000)
        half_close(client)
        await_waiting(admin)
        reset(client)
    await_states(admin)


def test_the_error_for_garbage_comes_behind_the_answer_to_a_waiting_next(place, admin):
    with place.connect() as client:
        client.sql("SET application_name = gone")
        client.call("next", None, 1000)
        client.call("next", None, 1000)
        request = client.send("next", None, 1000)
        await_waiting(admin)
        client.socket.sendall(b"\xc1")
        client.read_until_closed()
    first, last = client.replies.items()
    assert first[0] == request and first[1][0] is None
    assert last[1][0] is not None


@pytest.fixture
def holder(place, pg_connect):
    """A PostgreSQL client whose transaction has a hold."""
    client = pg_connect(place)
    client.sql("SET application_name = gone; SET statement_timeout = 0")
    client.sql("BEGIN; SELECT ts() FROM ok")
    return client


def test_a_close_is_noticed_behind_more_statements_than_the_sockets_take(holder, admin):
    holder.send(query("CREATE HOLD h ON (stuck)"))
    holder.socket.settimeout(1)
    with contextlib.suppress(TimeoutError):
        while True:
            holder.send(query("SELECT 1" + " " * 10_000))
    holder.socket.settimeout(30)
    # With nothing left unread, the close is no reset.
    assert holder.read(until="S")[-1] == ("S", ("server_encoding", "UTF8"))
    assert sessions(admin)[0]["state"] == "connected"
    holder.close()
    await_states(admin, "disconnected")


@pytest.mark.parametrize("statement", [WAITS, "SUBSCRIBE TO stuck"])
@pytest.mark.parametrize("hang_up", [half_close, reset])
def test_a_terminate_behind_an_unfinished_statement_waives_the_grace(
    holder, admin, statement, hang_up
):
    holder.send(query(statement))
    holder.read(until="ND")
    holder.send(query("SELECT 1"), TERMINATE)
    hang_up(holder)
    await_states(admin)


def test_a_suspended_portal_keeps_no_session_and_the_hold_shows_its_grace(holder, admin):
    create_collections(admin, LONG)
    holder.ask(parse("SHOW COLLECTIONS"), bind(), execute(limit=1), SYNC).one("s")
    holder.close()
    await_states(admin, "disconnected")
    [expiry] = {row["expires_at"] for row in admin.sql("SHOW HOLDS LIKE 'transaction'")}
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    left = datetime.datetime.fromisoformat(expiry) - now
    assert GRACE_S / 2 < left.total_seconds() < GRACE_S + 5

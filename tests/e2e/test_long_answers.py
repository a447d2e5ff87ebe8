"""Answers that grow with the catalog, on three nodes of the release build with 200,000
collections. No test here may cause an election."""

import socket

import pytest

import pg
from capped import capped, no_election, overtaken
from cluster import eventually
from compaction import refused
from rpc import RpcError
from test_limits import call_all

pytestmark = pytest.mark.xdist_group("long answers")

COUNT = 100_000
# They are long so that the sockets' buffers cannot take a whole answer.
S, T = ([f"{schema}.c{i:06}_{'x' * 80}" for i in range(COUNT)] for schema in "st")
SHOW, SUBSCRIBE = "SHOW COLLECTIONS LIKE 's.%'", "SUBSCRIBE TO s.*"
CREATE = "CREATE COLLECTION {} (TIME DOMAIN n, UPPER 1, RETAIN HISTORY FOREVER)"
CODES = {"55P03": "timeout", "57014": "cancelled"}


def create(client, names):
    """Not in their order, so that an answer must be sorted."""
    call_all(client, (("sql", CREATE.format(name)) for name in names[1::2] + names[::2]))


@pytest.fixture(scope="module")
def large(release_binary, tmp_path_factory):
    with capped(release_binary, tmp_path_factory.mktemp("large")) as cluster:
        with cluster.connect() as client:
            client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
            create(client, S + T)
        yield cluster


@pytest.fixture(params=["leader", "follower"])
def node(request, large):
    with no_election(large):
        yield large.node(request.param)


@pytest.fixture
def client(node):
    with node.connect() as connection:
        yield connection


@pytest.fixture
def other(node):
    with node.connect() as connection:
        yield connection


def names_in(*results):
    return [row[0] for result in results for row in result["rows"]]


def waiting(observer, application):
    (session,) = observer.sql(f"SHOW SESSIONS LIKE '{application}'")
    return session["waiting"]


def test_show_collections(client):
    result = overtaken(client, "sql", "SHOW COLLECTIONS")
    assert names_in(result) == S + T
    assert {tuple(row[1:5]) for row in result["rows"]} == {("n", 0, 1, False)}
    assert client.notifications == []


def test_the_first_report_of_a_subscription(client):
    assert names_in(overtaken(client, "sql", SUBSCRIBE)) == S


@pytest.mark.parametrize("method", ["frontiers", "watch"])
def test_frontiers(client, method):
    assert [row["name"] for row in overtaken(client, method, ["s.*"])] == S


def test_a_short_answer_is_not_streamed(client):
    assert names_in(client.call("sql", "SHOW TIME DOMAINS LIKE 'n'", {"stream": True})) == ["n"]
    assert client.notifications == []


def test_a_second_long_answer_holds_up_later_requests(client):
    client.socket.sendall(client.pack("sql", SHOW) + client.pack("sql", SHOW) + client.pack("ping"))
    client.result(3)
    assert 2 in client.replies
    assert names_in(client.result(1)) == names_in(client.result(2)) == S


def test_long_answers_with_one_id_stay_apart(client):
    for schema in "st":
        client.last_id = 0
        client.send("sql", f"SHOW COLLECTIONS LIKE '{schema}.%'")
    assert sorted(names_in(client.result(1)) for _ in "st") == [S, T]


# One answer, in each of the ways in which a client can take it. `finish` gives the names that came,
# and the code of the error that followed them or None.


class Gathered:
    options = {}

    def __init__(self, node, application):
        self.connection = node.connect()
        self.connection.call("hello", {"application": application})

    def begin(self, cancel=False):
        data = self.connection.pack("sql", SHOW, self.options)
        self.request = self.connection.last_id
        data += self.connection.pack("cancel", self.request) if cancel else b""
        self.connection.socket.sendall(data)

    def finish(self):
        try:
            last, code = [self.connection.result(self.request)], None
        except RpcError as error:
            last, code = [], error.code
        parts, self.connection.notifications = self.connection.notifications, []
        assert all(method == "rows" and of == self.request for method, (of, _) in parts)
        return names_in(*(part for _, (_, part) in parts), *last), code


class Streamed(Gathered):
    options = {"stream": True}

    def cancel(self):
        self.connection.send("cancel", self.request)


class SimpleQuery:
    messages = [pg.query(SHOW)]

    def __init__(self, node, application):
        self.connection = pg.Client(node.pg_address)
        assert self.connection.ask(pg.startup(application_name=application)).one("Z") == "I"

    def begin(self):
        self.connection.send(*self.messages)

    def cancel(self):
        self.connection.cancel()

    def finish(self):
        return outcome(self.connection.read())


class Copy(SimpleQuery):
    messages = [pg.query(f"COPY ({SUBSCRIBE}) TO STDOUT")]

    def finish(self):
        answer = pg.Answer()
        for _ in S:
            answer += self.connection.read("dZ")
            if answer[-1][0] == "Z":
                return outcome(answer)
        self.cancel()  # only that ends a subscription
        assert outcome(self.connection.read()) == ([], "cancelled")
        return outcome(answer)


def outcome(answer):
    names = [row[0] for row in answer.all("D")] + [line.split(b"\t")[0] for line in answer.all("d")]
    code = CODES[answer.sqlstate] if answer.all("E") else None
    return [name.decode() for name in names], code


STREAMS = [Streamed, SimpleQuery, Copy]


@pytest.fixture
def reader(request, node):
    opened = request.param(node, request.node.name)
    opened.application = request.node.name
    with opened.connection:
        yield opened


def await_bytes(reader):
    assert reader.connection.socket.recv(1, socket.MSG_PEEK)


def assert_cut_short(reader, code):
    names, found = reader.finish()
    assert found == code and len(names) < COUNT and names == S[: len(names)]
    reader.connection.sql("RESET statement_timeout")
    reader.begin()
    assert reader.finish() == (S, None)
    return names


@pytest.mark.parametrize("reader", [Gathered, *STREAMS], indirect=True)
def test_a_client_that_does_not_read_delays_only_itself(reader, other):
    reader.begin()
    await_bytes(reader)
    # Long answers take turns, so the reader's would be done before this longer one.
    assert names_in(other.call("sql", "SHOW COLLECTIONS")) == S + T
    assert waiting(other, reader.application) == (type(reader) is not Gathered)
    assert reader.finish() == (S, None)


@pytest.mark.parametrize("reader", [Gathered, *STREAMS], indirect=True)
def test_a_timeout_while_the_rows_are_made(reader):
    reader.connection.sql("SET statement_timeout = '1ms'")
    reader.begin()
    assert_cut_short(reader, "timeout")


@pytest.mark.parametrize("reader", STREAMS, indirect=True)
def test_a_timeout_while_the_client_does_not_read(reader, other):
    reader.connection.sql("SET statement_timeout = '1s'")
    reader.begin()
    await_bytes(reader)
    eventually(lambda: waiting(other, reader.application) == 0, "the timeout")
    assert_cut_short(reader, "timeout")


@pytest.mark.parametrize("reader", [Gathered], indirect=True)
def test_a_cancel_before_any_row(reader):
    reader.begin(cancel=True)
    assert assert_cut_short(reader, "cancelled") == []


@pytest.mark.parametrize("reader", STREAMS, indirect=True)
def test_a_cancel_after_some_rows(reader):
    reader.begin()
    await_bytes(reader)
    reader.cancel()
    assert assert_cut_short(reader, "cancelled") != []


@pytest.mark.parametrize("reader", STREAMS, indirect=True)
def test_a_client_that_leaves_half_way(reader, other):
    reader.begin()
    await_bytes(reader)
    reader.connection.close()
    eventually(lambda: other.sql(f"SHOW SESSIONS LIKE '{reader.application}'") == [])


# A portal with a row limit.


@pytest.fixture
def portal(request, node, pg_connect):
    """Opens the portal `p`, and takes its first ten rows."""

    def suspend(statement, timeout="30s"):
        client = pg_connect(node, application_name=request.node.name)
        client.application = request.node.name
        client.sql(f"SET statement_timeout = '{timeout}'; BEGIN")
        first = client.ask(pg.parse(statement), pg.bind(portal="p"), pg.execute("p", 10), pg.SYNC)
        assert outcome(first) == (S[:10], None) and first.kinds.endswith("sZ")
        return client

    return suspend


@pytest.mark.parametrize("statement", [SHOW, SUBSCRIBE], ids=["show", "subscribe"])
def test_a_suspended_portal_goes_on_where_it_stopped(portal, other, statement):
    client = portal(statement)
    assert client.sql("SELECT 1") == [["1"]]
    assert waiting(other, client.application) == 1
    for first in range(10, COUNT, 33_330):
        part = client.ask(pg.execute("p", 33_330), pg.SYNC)
        assert outcome(part) == (S[first:][:33_330], None)
    assert waiting(other, client.application) == 0


@pytest.mark.parametrize("statement", [SHOW, SUBSCRIBE], ids=["show", "subscribe"])
def test_a_suspended_portal_is_closed(portal, other, statement):
    client = portal(statement)
    assert client.ask(pg.close("P", "p"), pg.SYNC).kinds == "3Z"
    # Closing waits for no leader. The answer to the next statement shows that one has seen it.
    client.sql("SELECT ts()")
    assert waiting(other, client.application) == 0
    again = client.ask(pg.parse(statement), pg.bind(portal="p"), pg.execute("p", 10), pg.SYNC)
    assert outcome(again) == (S[:10], None)


@pytest.mark.parametrize("statement", [SHOW, SUBSCRIBE], ids=["show", "subscribe"])
def test_a_suspended_portal_times_out(portal, other, statement):
    client = portal(statement, timeout="5s")
    eventually(lambda: waiting(other, client.application) == 0, "the timeout")
    assert client.sql("SELECT 1") == [["1"]]
    names, code = outcome(client.ask(pg.execute("p"), pg.SYNC))
    assert code == "timeout" and names == S[10:][: len(names)]
    assert client.ask(pg.execute("p"), pg.SYNC).sqlstate == "34000"


# A catalog that changes meanwhile.


@pytest.fixture
def changing(other):
    """The collections `u.*`, of the domain `m`, which the test may change."""
    names = [f"u.c{i:05}_{'x' * 240}" for i in range(40_000)]
    other.sql("CREATE TIME DOMAIN m (TYPE COUNTER)", "SELECT finalize(1000::m)")
    call_all(other, (("sql", create_in_m(name)) for name in names))
    yield names
    other.sql("DROP TIME DOMAIN m CASCADE")


def create_in_m(name):
    return f"CREATE COLLECTION {name} (TIME DOMAIN m, SINCE 0, UPPER 1, RETAIN HISTORY FOREVER)"


def test_collections_are_dropped_and_created_under_an_answer(client, other, changing):
    request = client.send("sql", "SHOW COLLECTIONS LIKE 'u.%'", {"stream": True})
    dropped, made = changing[::7], [name + "y" for name in changing[::7]]
    for old, new in zip(dropped[:300], made):  # while it gathers and sorts
        other.sql(f"DROP COLLECTION {old}", create_in_m(new))
    assert client.socket.recv(1, socket.MSG_PEEK)
    call_all(other, (("sql", f"DROP COLLECTION {name}") for name in dropped[300:]))
    call_all(other, (("sql", create_in_m(name)) for name in made[300:]))
    assert sum(row["waiting"] for row in other.sql("SHOW SESSIONS")) == 1

    last = client.result(request)
    shown = names_in(*(part for _, (_, part) in client.notifications), last)
    assert shown == sorted(set(shown))
    assert set(changing) - set(dropped) <= set(shown) <= set(changing + made)


def test_a_watch_misses_no_move_during_its_first_report(client, other, changing):
    request = client.send("sql", "SUBSCRIBE TO u.*", {"stream": True})
    assert client.socket.recv(1, socket.MSG_PEEK)
    # Of each kind, some have been reported by now and some have not.
    moved, dropped = changing[::5], changing[1::500]
    upper = [other.domain_id("m"), 7]
    other.call("advance", [[name, upper] for name in moved])
    call_all(other, (("sql", f"DROP COLLECTION {name}") for name in dropped))
    assert sum(row["waiting"] for row in other.sql("SHOW SESSIONS")) == 1

    last = client.result(request)
    first = [row for _, (_, part) in client.notifications for row in part["rows"]]
    client.notifications.clear()
    state = {}

    def note(rows):
        state.update((row[0], "dropped" if row[-1] else row[3]) for row in rows)

    note(first + last["rows"])
    assert list(state) == changing and state[moved[0]] == 1 and state[moved[-1]] == 7
    expected = dict.fromkeys(changing, 1) | dict.fromkeys(moved, 7)
    expected |= dict.fromkeys(dropped, "dropped")
    while state != expected:
        note(client.notification()[1][1]["rows"])


def test_a_long_drop_holds_up_later_requests_and_frees_the_name(other, changing):
    drop = other.pack("sql", "DROP TIME DOMAIN m CASCADE")
    other.socket.sendall(drop + other.pack("sql", "CREATE TIME DOMAIN m (TYPE COUNTER)"))
    other.result(other.last_id)
    assert other.replies[other.last_id - 1][1]["tag"] == "DROP TIME DOMAIN"
    with refused("unknown_object"):
        other.call("frontiers", ["u.*"])

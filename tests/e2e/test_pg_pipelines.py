"""Statements that a client sends without waiting for the answers to those before them."""

import pg
import pytest
from cluster import eventually
from pg import FLUSH, SYNC, TERMINATE, bind, close, describe, execute, parse, query
from web import Metrics, with_http

NEXT = "SELECT next_ts()"
WAITS = "SELECT ts() FROM a AS OF 5"
HOLDS = "CREATE HOLD h ON (late)"  # it waits too, and cannot be repeated
FAILS = "SELECT ts('nowhere')"


def statement(text):
    return parse(text) + bind() + execute()


def group(*texts):
    return b"".join(map(statement, texts)) + SYNC


# Each sends the statements so that an error skips the rest of them.
FORMS = {"extended": group, "simple": lambda *texts: query("; ".join(texts))}
both_forms = pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
both_nodes = pytest.mark.parametrize("place", ["leader", "follower"])


@pytest.fixture
def election_timeout_ms():
    return 1000


@pytest.fixture
def trio(make_cluster, pg_connect, election_timeout_ms):
    """It has a counter domain n, with the collections a and b complete below 1, and late."""
    flags = "--election-timeout-ms", str(election_timeout_ms)
    cluster = with_http(make_cluster(3, flags, pg=True))
    client = pg_connect(cluster.leader())
    client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
    for name in "ab":
        client.sql(f"CREATE COLLECTION {name} (TIME DOMAIN n, UPPER 1, RETAIN HISTORY FOREVER)")
    client.sql("CREATE COLLECTION late (TIME DOMAIN n)")
    return cluster


@pytest.fixture
def client(trio, pg_connect, place):
    return pg_connect(trio.leader() if place == "leader" else trio.followers()[0])


@pytest.fixture
def other(trio, pg_connect):
    return pg_connect(trio.followers()[1])


def upper(client, name):
    return int(client.sql(f"SHOW COLLECTIONS LIKE '{name}'")[0][3])


def forwarded(node):
    metrics = Metrics(node)
    return metrics("gateway_forwarded_requests_total") + metrics("gateway_merged_calls_total")


def count(node, metric):
    metrics = Metrics(node)
    return metrics(metric, kind="next") + metrics(metric, kind="transaction")


def run_without_confirmation(trio, send, total):
    """The leader must run them all while no follower answers."""
    leader, followers = trio.leader(), trio.followers()
    before = count(leader, "executed_requests_total")
    for node in followers:
        node.pause()
    send()
    eventually(lambda: count(leader, "executed_requests_total") == before + total, "all to run")
    for node in followers:
        node.resume()


def run_in_two_trips(trio, send, total):
    """The leader and the client's node take turns to run. Calls that the node merges hold up
    those behind them, so it may need a second turn."""
    leader, gateway = trio.leader(), trio.followers()[0]
    ran, taken = count(leader, "executed_requests_total"), count(gateway, "requests_total")
    base, sent = forwarded(gateway), 0
    leader.pause()
    send()
    eventually(lambda: count(gateway, "requests_total") == taken + total, "all to be taken")
    for trip in 1, 2:
        eventually(lambda: forwarded(gateway) > base + sent, f"trip {trip} to begin")
        sent = forwarded(gateway) - base
        gateway.pause()
        leader.resume()
        eventually(lambda: count(leader, "executed_requests_total") == ran + sent, "them to run")
        if sent == total:
            gateway.resume()
            return
        with leader.connect() as connection:
            connection.sql("SHOW COLLECTIONS")  # by then it has sent their answers
        leader.pause()
        gateway.resume()
    pytest.fail(f"{sent} of {total} statements ran in two round trips")


def stamps(answer):
    return [int(row[0]) for row in answer.rows]


@both_nodes
@pytest.mark.parametrize("election_timeout_ms", [3000])  # no pause is as long
def test_a_hundred_statements_share_their_round_trips(trio, client, place):
    run = run_without_confirmation if place == "leader" else run_in_two_trips
    client.sql("SET timeline = n")  # no clock holds it back
    client.ask(parse(NEXT, "next"), SYNC)
    prepared = bind(name="next") + describe("P") + execute()
    pipelines = [
        (1, group(*[NEXT] * 100)),
        (1, prepared * 100 + SYNC),
        (1, query(f"BEGIN; {(NEXT + ';') * 100} COMMIT")),
        (100, (prepared + SYNC) * 100),
        (100, group(NEXT) * 100),
        (100, query(NEXT) * 100),
    ]
    seen = stamps(client.query(NEXT))
    for groups, messages in pipelines:
        run(trio, lambda: client.send(messages), 102 if b"BEGIN" in messages else 100)
        for _ in range(groups):
            seen += stamps(client.read())
    assert seen == sorted(set(seen)) and len(seen) == 1 + 100 * len(pipelines)


@both_nodes
def test_nothing_runs_behind_an_error(client):
    advance = "ADVANCE COLLECTION b TO {}".format
    failures = {"DROP TIMELINE nowhere": "42704", FAILS: "42704", "SELECT ts(": "42601"}
    reached = 1
    for form in FORMS.values():
        for failure, sqlstate in failures.items():
            reached += 1
            texts = advance(reached), failure, advance(99), "BEGIN", NEXT, "CREATE TIMELINE no"
            client.send(form(*texts), form("BEGIN", failure, "COMMIT"))
            client.send(form("ROLLBACK", "SELECT 7"))
            for tags, status in (["ADVANCE COLLECTION"], "I"), (["BEGIN"], "T"):
                answer = client.read()
                assert (answer.all("C"), answer.one("Z")) == (tags, status)
                assert answer.kinds.endswith("EZ") and answer.one("E")["C"] == sqlstate
            answer = client.read()
            assert (answer.value, answer.one("Z")) == ("7", "I")
            assert upper(client, "b") == reached
    assert client.sql("SHOW TIMELINES LIKE 'no'") == []


@both_nodes
@both_forms
def test_long_pipelines_take_no_timestamp_behind_an_error(client, form):
    """A follower merges these calls, and they are more than a connection sends ahead."""
    client.sql("SET timeline = n")
    (last,) = stamps(client.query(NEXT))
    for failure in "SELECT next_ts(0)", FAILS:
        answer = client.ask(form(*[NEXT] * 700, failure, *[NEXT] * 700))
        assert [int(row[0]) for row in answer.all("D")] == list(range(last + 1, last + 701))
        assert answer.kinds.endswith("EZ")
        last += 701
        assert stamps(client.query(NEXT)) == [last]


@both_nodes
def test_what_is_skipped_leaves_statements_portals_and_settings_alone(client):
    client.ask(parse(FAILS, "fails"), parse("SELECT 3", "kept"), query("BEGIN"))
    fail = bind(name="fails") + execute()
    skipped = [
        parse("SELECT 2"),
        statement("SELECT 2"),
        parse("SELECT 2", "new"),
        bind(name="kept", portal="new"),
        bind(name="kept"),
        bind(name="missing"),
        close("S", "kept"),
        query("SELECT 2"),
        statement("DEALLOCATE ALL"),
        statement("SET application_name = 'new'"),
        statement("SET TimeZone = 'Asia/Tokyo'"),
        statement("SUBSCRIBE TO a"),
        pg.message("F"),
    ]
    for messages in skipped:
        afterwards = execute(), SYNC, bind(), execute(), SYNC
        client.send(parse("SELECT 1"), fail, messages, SYNC, *afterwards)
        assert client.read().kinds == "12EZ"
        assert client.read().sqlstate == "34000"
        assert client.read().value == "1"
        assert client.ask(bind(name="kept"), execute(), SYNC).value == "3"
        assert client.ask(describe("S", "new"), SYNC).sqlstate == "26000"
        assert client.ask(describe("P", "new"), SYNC).sqlstate == "34000"
    assert (client.settings["application_name"], client.settings["TimeZone"]) == ("", "UTC")


@both_nodes
def test_a_portal_and_a_connection_end_behind_their_answers(client, pg_connect):
    once = statement("SELECT 1")
    assert client.ask(once, execute(), SYNC).all("C") == ["SELECT 1", "SELECT 0"]
    client.send(once, SYNC, execute(), SYNC)
    assert (client.read().value, client.read().sqlstate) == ("1", "34000")
    client.send(query("BEGIN"), once, SYNC, execute(), SYNC)
    assert [client.read().kinds for _ in range(3)] == ["CZ", "12DCZ", "CZ"]
    assert client.ask(once, once, FLUSH, until="C").kinds + client.read("C").kinds == "12DC" * 2
    assert client.last_words(once, SYNC, TERMINATE).kinds == "12DCZ"
    with pg.Client(client.address) as broken:
        broken.ask(pg.startup())
        answer = broken.last_words(once, pg.message("?"))
        assert answer.kinds == "12DCE" and answer.fatal == "08P01"


@both_nodes
def test_a_wait_holds_up_what_is_behind_it(client, other):
    for reached, form in enumerate(FORMS.values(), 1):
        waits = f"SELECT ts() FROM a AS OF {reached}"
        show = "SHOW COLLECTIONS LIKE 'a'"
        client.send(form("SELECT 7", waits, show), form(show))
        assert client.read("N").value == "7"
        other.sql(f"ADVANCE COLLECTION a TO {reached + 1}")
        read, shown, after_sync = client.read().rows + client.read().rows
        assert read[0] == str(reached) and shown[3] == after_sync[3] == str(reached + 1)


@both_nodes
def test_a_cancel_or_a_timeout_skips_to_the_sync(client, other):
    for form in FORMS.values():
        for waits in WAITS, HOLDS:
            pipeline = form(waits, "BEGIN", "ADVANCE COLLECTION b TO 99") + form("SELECT 7")
            client.ask(pipeline, until="N")
            client.cancel()
            assert (client.read().sqlstate, client.read().value) == ("57014", "7")
            client.send(query("SET statement_timeout = 20"), pipeline)
            assert client.read().kinds == "CZ"
            assert (client.read().sqlstate, client.read().value) == ("55P03", "7")
            assert client.query("RESET statement_timeout").one("Z") == "I"
    assert upper(other, "b") == 1


def lose_leader(trio, place):
    """The client's node lives on."""
    if place == "leader":
        pg.transfer(trio, trio.followers()[1])
    else:
        trio.leader().kill()


@both_nodes
@both_forms
def test_a_pipeline_outlives_its_leader(trio, client, other, place, form):
    client.send(form(NEXT, WAITS, NEXT, "CREATE TIMELINE once", NEXT), form(FAILS, NEXT))
    (first,) = stamps(client.read("N"))
    lose_leader(trio, place)
    other.sql("ADVANCE COLLECTION a TO 6")
    read, second, third = stamps(client.read())
    assert read == 5 and first < second < third
    answer = client.read()
    assert answer.sqlstate == "42704" and "D" not in answer.kinds
    assert len(other.sql("SHOW TIMELINES LIKE 'once'")) == 1


@both_nodes
@both_forms
def test_nothing_is_repeated_behind_a_statement_in_doubt(trio, client, other, place, form):
    doubted = form(HOLDS, "ADVANCE COLLECTION b TO 99", "BEGIN")
    client.ask(doubted, form("SELECT 7"), until="N")
    lose_leader(trio, place)
    answer = client.read()
    assert (answer.kinds, answer.sqlstate, answer.one("Z")) == ("EZ", "08007", "I")
    assert client.read().value == "7"
    assert upper(other, "b") == 1


@pytest.mark.parametrize("place", ["follower"])
def test_an_error_does_not_deny_what_ran_behind_it_under_a_lost_leader(trio, client, other):
    """For all that the client's node knows, the first statement succeeded then."""
    leader, gateway = trio.leader(), trio.followers()[0]
    leader.pause()
    before = forwarded(gateway)
    client.send(group("SET timeline = nowhere", "ADVANCE COLLECTION b TO 99"))
    eventually(lambda: forwarded(gateway) == before + 2)
    leader.kill()
    error = client.read().one("E")
    assert error["C"] == "08007" and "later ones" in error["M"] and "nowhere" in error["M"]
    assert upper(other, "b") == 1

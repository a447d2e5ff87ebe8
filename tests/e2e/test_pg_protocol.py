"""The PostgreSQL port, message by message: start-up, both kinds of query, cancel and streams."""

import struct

import pytest

import pg
from cluster import eventually
from pg import FLUSH, SYNC, bind, close, describe, execute, message, parse, query, startup


def test_start_up(pg_node, pg_dial):
    client = pg_dial(pg_node)
    for request in pg.GSS_REQUEST, pg.SSL_REQUEST:
        client.send(pg.first_message(request))
        assert client.stream.read(1) == b"N"
    answer = client.ask(startup(database="any", unheard_of="x", application_name="app"))
    assert answer.kinds.replace("S", "") == "RKZ" and answer.one("R") == bytes(4)
    assert client.settings["server_version"].startswith("15.")
    expected = {
        "application_name": "app",
        "client_encoding": "UTF8",
        "standard_conforming_strings": "on",
        "DateStyle": "ISO, MDY",
        "integer_datetimes": "on",
        "TimeZone": "UTC",
        "IntervalStyle": "postgres",
        "in_hot_standby": "off",
        "default_transaction_read_only": "off",
    }
    assert expected.items() <= client.settings.items()
    assert client.query("SELECT current_user").value == "tester"
    assert client.query("SELECT current_database()").value == "any"
    assert int(client.query("SELECT pg_backend_pid()").value).to_bytes(4, "big") == client.key[:4]
    assert client.last_words(pg.TERMINATE) == []


def test_a_newer_client_is_told_what_is_spoken(pg_node, pg_dial):
    for first, unknown in (startup(0x30002), []), (startup(**{"_pq_.x": "1"}), ["_pq_.x"]):
        answer = pg_dial(pg_node).ask(first)
        assert answer[0] == ("v", struct.pack("!II", 0x30000, len(unknown)) + pg.text(*unknown))
        assert answer.one("Z") == "I"


def test_start_ups_that_are_refused(pg_node, pg_dial):
    longest = "x" * (10_000 - len(startup(padding="")))
    assert pg_dial(pg_node).ask(startup(padding=longest)).one("Z") == "I"
    for first, sqlstate in [
        (startup(padding=longest + "x")[:4], "08P01"),
        (b"GET ", "08P01"),
        (struct.pack("!I", 7), "08P01"),
        (pg.first_message(pg.VERSION_3_0, b"user\0x"), "08P01"),
        (startup(0x20000), "0A000"),
        (startup(0x40000), "0A000"),
        (startup(user=b"\xff"), "22023"),
        (startup(options="-c timeline=missing"), "42704"),
        (startup(options="-c timelin=dev"), "22023"),
        (startup(statement_timeout="soon"), "22023"),
    ]:
        assert pg_dial(pg_node).last_words(first).fatal == sqlstate, first[:80]


@pytest.mark.parametrize("reset", ["RESET ALL", "DISCARD ALL", "RESET timeline"])
def test_a_reset_goes_back_to_the_connection_string(pg_node, pg_client, pg_connect, reset):
    pg_client.sql("CREATE TIMELINE dev")
    for options, changed in [
        ("-c timeline=dev --statement_timeout=5s", "timeline = mz_system"),
        ("-c transaction_isolation=serializable", "transaction_isolation = 'strict serializable'"),
        ("-c session_timeline=dev", "session_timeline = mz_system"),
    ]:
        client = pg_connect(pg_node, options=options, application_name="app")
        initial = client.sql("SHOW ALL")
        assert initial != pg_client.sql("SHOW ALL")
        assert client.sql(f"SET {changed}; SHOW ALL") != initial
        assert client.sql(f"{reset}; SHOW ALL") == initial


@pytest.mark.parametrize("reset", ["RESET ALL", "RESET timeline"])
def test_a_reset_does_not_take_up_a_timeline_made_anew(pg_node, pg_client, pg_connect, reset):
    pg_client.sql("CREATE TIMELINE dev")
    client = pg_connect(pg_node, options="-c timeline=dev")
    pg_client.sql("DROP TIMELINE dev; CREATE TIMELINE dev")
    assert client.last_words(query(reset)).fatal == "42704"


def test_malformed_messages_end_the_connection(pg_node, pg_connect):
    truncated = [message(kind, b"x") for kind in "QPBDECS"]
    for wrong in *truncated, message("?"), b"Q\0\0\0\3", message("Q", b"SELECT 1\0x\0"):
        answer = pg_connect(pg_node).last_words(query("SELECT 1"), wrong)
        assert answer.kinds == "TDCZE" and answer.fatal == "08P01", wrong


def test_a_query(pg_client):
    for empty in "", " ", ";", "-- ping", "/* */ ; ;":
        assert pg_client.query(empty).kinds == "IZ", empty
    assert pg_client.query("SELECT 1;; SELECT 2; -- end").kinds == "TDCTDCZ"
    answer = pg_client.query("CREATE TIMELINE x; nonsense; CREATE TIMELINE y")
    assert answer.kinds == "CEZ"
    assert pg_client.sql("SHOW TIMELINES LIKE 'x'") and not pg_client.sql("SHOW TIMELINES LIKE 'y'")
    assert pg_client.query("CREATE TIMELINE IF NOT EXISTS x").kinds == "NCZ"
    assert pg_client.ask(message("F", bytes(10))).sqlstate == "0A000"
    assert pg_client.ask(message("d", b"x"), message("c"), query("SELECT 3")).value == "3"


def test_bytes_may_come_one_at_a_time(pg_node, pg_dial):
    client = pg_dial(pg_node)
    for byte in startup() + parse("SELECT next_ts($1)") + bind(2) + execute() + SYNC:
        client.send(bytes([byte]))
    client.read()
    assert client.read().kinds == "12DCZ"


def test_a_pipeline_keeps_its_order(pg_client):
    pg_client.send(*(parse(f"SELECT {i}") + bind() + execute() + SYNC for i in range(500)))
    assert [int(pg_client.read().value) for _ in range(500)] == list(range(500))


def test_an_error_skips_all_until_sync(pg_client):
    skipped = parse("CREATE TIMELINE x"), bind(), execute(), query("CREATE TIMELINE x"), FLUSH
    assert pg_client.ask(parse("nonsense"), until="E").kinds == "E"
    assert pg_client.ask(*skipped, SYNC, SYNC).kinds == "Z"
    assert pg_client.read().kinds == "Z"
    assert pg_client.sql("SHOW TIMELINES LIKE 'x'") == []


def test_flush_and_describe_run_nothing(pg_client):
    messages = parse("CREATE TIMELINE x"), describe("S"), bind(), describe("P"), close("P"), FLUSH
    assert pg_client.ask(*messages, until="3").kinds == "1tn2n3"
    assert pg_client.ask(SYNC).kinds == "Z"
    assert pg_client.sql("SHOW TIMELINES LIKE 'x'") == []
    assert pg_client.ask(parse(""), bind(), describe("P"), execute(), SYNC).kinds == "12nIZ"


def test_errors_of_the_extended_protocol(pg_client):
    pg_client.ask(parse("SELECT $1", "s"), SYNC)
    for sqlstate, *messages in [
        ("26000", bind(name="missing")),
        ("26000", describe("S", "missing")),
        ("34000", execute("missing")),
        ("34000", describe("P", "missing")),
        ("42P05", parse("SELECT 1", "s")),
        ("42P03", bind(1, name="s", portal="p"), bind(1, name="s", portal="p")),
        ("42601", parse("SELECT 1; SELECT 2")),
        ("08P01", bind(name="s")),
        ("08P01", bind(1, name="s", formats=[0, 0])),
        ("08P01", bind(1, name="s", formats=[2])),
        ("08P01", bind(1, name="s", results=[0, 0])),
        ("08P01", describe("X")),
    ]:
        assert pg_client.ask(*messages, SYNC).sqlstate == sqlstate, messages
    assert pg_client.ask(close("S", "missing"), close("P", "missing"), SYNC).kinds == "33Z"


def test_result_formats(pg_client):
    statement = "SELECT ts() FROM a AS OF 0 NOWAIT"
    for results, row in [
        ([], [b"0", b"n", b"0", b"t"]),
        ([1], [bytes(8), b"n", b"0", b"\1"]),
        ([0, 1, 0, 1], [b"0", b"n", b"0", b"\1"]),
    ]:
        messages = parse(statement), bind(results=results), describe("P"), execute(), SYNC
        answer = pg_client.ask(*messages)
        assert answer.one("D") == row
        assert [column.type for column in answer.one("T")] == [pg.INT8, pg.TEXT, pg.TEXT, pg.BOOL]
        assert [column.format for column in answer.one("T")] == ((results or [0]) * 4)[:4]


def test_a_row_limit_suspends_a_portal(pg_client):
    opening = parse("SHOW COLLECTIONS"), bind(portal="p"), execute("p", 1), SYNC
    assert pg_client.ask(*opening).kinds == "12DsZ"
    assert pg_client.ask(execute("p"), SYNC).sqlstate == "34000"
    pg_client.sql("BEGIN")
    assert pg_client.ask(*opening).value == "a"
    answer = pg_client.ask(close("S"), execute("p", 5), SYNC)
    assert answer.kinds == "3DCZ" and answer.value == "b"
    pg_client.sql("COMMIT")
    assert pg_client.ask(execute("p"), SYNC).sqlstate == "34000"


def test_a_portal_runs_once_and_says_so(pg_client):
    twice = bind(), execute(), execute(), SYNC
    answer = pg_client.ask(parse("SELECT next_ts()"), *twice)
    assert answer.kinds == "12DCCZ" and answer.all("C") == ["SELECT 1", "SELECT 0"]
    answer = pg_client.ask(parse("ADVANCE COLLECTION a TO 5"), *twice)
    assert answer.kinds == "12CEZ" and answer.sqlstate == "55000"
    assert pg_client.ask(parse(""), *twice).kinds == "12IIZ"


@pytest.mark.parametrize(
    "statement, statement_left, portal_left",
    [
        ("DEALLOCATE s", False, True),
        ("DEALLOCATE ALL", False, True),
        ("CLOSE ALL", True, False),
        ("DISCARD ALL", False, False),
    ],
)
def test_statements_that_drop_others(pg_client, statement, statement_left, portal_left):
    pg_client.sql("BEGIN")
    pg_client.ask(parse("SUBSCRIBE TO a", "s"), bind(name="s", portal="p"), execute("p", 1), SYNC)
    own = parse(statement, "own"), bind(name="own", portal="own"), execute("own"), SYNC
    assert pg_client.ask(*own).kinds == "12CZ"
    assert ("E" not in pg_client.ask(describe("S", "s"), SYNC).kinds) == statement_left
    assert ("E" not in pg_client.ask(describe("P", "p"), SYNC).kinds) == portal_left


def test_a_wait_holds_up_the_pipeline_and_says_why(pg_node, pg_client, pg_connect):
    notice = pg_client.ask(query("SELECT ts() FROM a AS OF 5"), query("SELECT 7"), until="NZ")
    assert notice.kinds == "N" and '"a"' in notice.one("N")["M"]
    pg_connect(pg_node).sql("ADVANCE COLLECTION a TO 6")
    assert [pg_client.read().value for _ in range(2)] == ["5", "7"]


def wait_until_it_waits(observer):
    eventually(lambda: len({row[9] for row in observer.sql("SHOW SESSIONS")}) > 1)


@pytest.mark.parametrize("extended", [False, True])
def test_cancel(pg_node, pg_client, pg_connect, extended):
    other = pg_connect(pg_node)
    pg_client.cancel()  # with nothing to end

    def start(ticks):
        read = f"SELECT ts() FROM a AS OF {ticks}"
        pg_client.send(parse(read) + bind() + execute() + SYNC if extended else query(read))
        wait_until_it_waits(other)

    start(5)
    pg_client.cancel(pg_client.key[:7] + bytes([pg_client.key[7] ^ 1]))
    other.sql("ADVANCE COLLECTION a TO 6")
    assert pg_client.read().value == "5"
    start(9)
    pg_client.cancel()
    assert pg_client.read().sqlstate == "57014"
    assert pg_client.query("SELECT 1").value == "1"


@pytest.mark.parametrize("statement", ["SELECT ts() FROM a AS OF 5", "SUBSCRIBE TO a"])
def test_a_session_ends_with_its_connection(pg_node, pg_client, pg_connect, statement):
    leaving = pg_connect(pg_node)
    leaving.ask(query(f"CREATE TEMPORARY TIMELINE mine; {statement}"), until="C")
    assert len(pg_client.sql("SHOW SESSIONS")) == 2
    leaving.close()
    eventually(lambda: len(pg_client.sql("SHOW SESSIONS")) == 1)
    assert pg_client.sql("SHOW HOLDS") == []


def test_a_subscription_streams_until_it_is_cancelled(pg_node, pg_client, pg_connect):
    client = pg_connect(pg_node)
    assert client.ask(query("SUBSCRIBE TO a; SELECT 1"), until="D").kinds == "TD"
    for upper in "23":
        pg_client.sql(f"ADVANCE COLLECTION a TO {upper}")
        assert client.read("D").rows[0][:4] == ["a", "n", "0", upper]
    client.cancel()
    answer = client.read()
    assert answer.kinds == "EZ" and answer.sqlstate == "57014"
    pg_client.sql("ADVANCE COLLECTION a TO 4")
    assert client.query("SELECT 1").kinds == "TDCZ"


def test_moves_merge_while_a_subscription_is_suspended(pg_client):
    pg_client.sql("BEGIN")
    opening = parse("SUBSCRIBE TO a"), bind(portal="p"), execute("p", 1), SYNC
    assert pg_client.ask(*opening).kinds == "12DsZ"
    assert pg_client.query("SUBSCRIBE TO b").sqlstate == "54000"
    pg_client.sql("ADVANCE COLLECTION a TO 2; ADVANCE COLLECTION a TO 3")
    answer = pg_client.ask(execute("p", 1), SYNC)
    assert answer.kinds == "DsZ" and answer.rows[0][3] == "3"
    assert pg_client.ask(close("P", "p"), *opening).kinds == "312DsZ"


@pytest.mark.parametrize(
    "application, statement",
    [("psql", "SUBSCRIBE TO {}"), ("other", "COPY (SUBSCRIBE TO {}) TO STDOUT")],
)
def test_a_subscription_as_copy(pg_node, pg_client, pg_connect, application, statement):
    name = '"back\\slash"'
    pg_client.sql(f"CREATE COLLECTION {name} (TIME DOMAIN n, UPPER 1, RETAIN HISTORY FOREVER)")
    client = pg_connect(pg_node, application_name=application)
    answer = client.ask(query(statement.format(name)), until="d")
    assert answer.kinds == "Hd" and answer.one("H") == b"\0\0\x08" + bytes(16)
    assert answer.one("d") == b"back\\\\slash\tn\t0\t1\tf\t0\t1\tf\n"
    pg_client.sql(f"CLOSE COLLECTION {name}")
    assert client.read("d").one("d").split(b"\t")[3:5] == [b"\\N", b"t"]
    client.cancel()
    assert client.read().sqlstate == "57014"

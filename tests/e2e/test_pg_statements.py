"""Statements over the PostgreSQL port: parameters, descriptions, transactions and errors."""

import pathlib
import re
import struct

import pg
from cluster import eventually
from pg import SYNC, bind, describe, execute, parse
from test_rpc import refusal

MANUAL = pathlib.Path(__file__).resolve().parents[2] / "docs" / "postgres.md"
Y2K_MS = 946_684_800_000
DAY_MS = 86_400_000


def numeric(weight, *digits, sign=0):
    return struct.pack(f"!HhHH{len(digits)}H", len(digits), weight, sign, 0, *digits)


def interval(microseconds=0, days=0, months=0):
    return struct.pack("!qii", microseconds, days, months)


def test_parameters_of_each_type(pg_client):
    pg_client.sql("CREATE TIME DOMAIN wal (TYPE PG_LSN)")
    for expression, oid, value, ticks in [
        ("$1::n", pg.INT2, struct.pack("!h", -2), -2),
        ("$1::n", pg.INT4, struct.pack("!i", -(2**31)), -(2**31)),
        ("$1::n", pg.INT8, struct.pack("!q", 2**62), 2**62),
        ("$1::n", 0, struct.pack("!q", 7), 7),
        ("$1::n", pg.UNKNOWN, "7", 7),
        ("$1::n", pg.NUMERIC, numeric(0), 0),
        ("$1::n", pg.NUMERIC, numeric(2, 12, 34), 12_0034_0000),
        ("$1::n", pg.NUMERIC, numeric(0, 5, 0, sign=0x4000), -5),
        *(("$1::n", oid, b"7", 7) for oid in (pg.TEXT, pg.VARCHAR, pg.BPCHAR, pg.NAME)),
        ("$1::wal", pg.LSN, struct.pack("!Q", 0x16_B374D848), 0x16_B374D848),
        ("$1::wal", 0, "16/B374D848", 0x16_B374D848),
        ("$1", pg.DATE, struct.pack("!i", -1), Y2K_MS - DAY_MS),
        ("$1", pg.TIMESTAMP, struct.pack("!q", 123_000), Y2K_MS + 123),
        ("$1", pg.TIMESTAMPTZ, struct.pack("!q", -1000), Y2K_MS - 1),
        ("$1", pg.TIMESTAMPTZ, "2000-01-01 09:00:00+09", Y2K_MS),
        ("'2000-01-01' + $1", pg.INTERVAL, interval(5000, 1), Y2K_MS + DAY_MS + 5),
        ("'2000-01-01' + $1", pg.INTERVAL, interval(-5000), Y2K_MS - 5),
        ("'2000-01-01' + $1", pg.INTERVAL, "1 day 00:00:01", Y2K_MS + DAY_MS + 1000),
        ("'2000-01-01' - $1", pg.INT4, struct.pack("!i", 3), Y2K_MS - 3),
    ]:
        answer = pg_client.run(f"SELECT {expression}", value, types=[oid])
        assert int(answer.value) == ticks, (expression, oid, value)


def test_only_timestamptz_ignores_the_zone_of_the_domain(pg_client):
    pg_client.sql("CREATE TIME DOMAIN tokyo (TYPE DateTime64(3, 'Asia/Tokyo'))")
    for oid, ticks in (pg.TIMESTAMPTZ, Y2K_MS), (pg.TIMESTAMP, Y2K_MS - 9 * 3_600_000):
        assert int(pg_client.run("SELECT $1::tokyo", bytes(8), types=[oid]).value) == ticks


def test_a_bool_parameter(pg_client):
    pg_client.sql("CREATE TIMELINE t")
    for value, shown in (b"\1", "t"), (b"\0", "f"), ("t", "t"), ("f", "f"), ("TRUE", "t"):
        answer = pg_client.run("ALTER TIMELINE t SET (READ HOLDS $1)", value, types=[pg.BOOL])
        assert answer.kinds == "12CZ"
        assert pg_client.sql("SHOW TIMELINES LIKE 't'")[0][8] == shown


def test_values_that_are_refused(pg_client):
    for oid, value, sqlstate in [
        (pg.INT8, None, "22023"),
        (pg.INT8, bytes(4), "22023"),
        (pg.INT2, bytes(3), "22023"),
        (pg.FLOAT8, bytes(8), "22023"),
        (pg.TEXT, b"\xff", "22023"),
        (pg.TEXT, b"1\0", "22023"),
        (pg.NUMERIC, numeric(0, 1, 5000), "22023"),
        (pg.NUMERIC, numeric(0, sign=0xC000), "22023"),
        (pg.NUMERIC, numeric(30_000, 1), "22023"),
        (pg.INTERVAL, interval(months=1), "22023"),
        (pg.INTERVAL, interval(days=2**31 - 1), "22003"),
        (pg.TIMESTAMP, struct.pack("!q", 2**63 - 1), "22003"),
        (pg.TIMESTAMPTZ, struct.pack("!q", -(2**63)), "22003"),
        (pg.DATE, struct.pack("!i", 2**31 - 1), "22003"),
        (pg.DATE, struct.pack("!i", -(2**31)), "22003"),
    ]:
        error = pg_client.run("SELECT $1", value, types=[oid]).one("E")
        assert error["C"] == sqlstate and "$1" in error["M"], (oid, value)


def test_a_parameter_is_never_spliced(pg_client):
    pg_client.sql('CREATE TIMELINE dev; CREATE TIMELINE "Exact"')
    assert pg_client.run("SELECT ts($1)", "DEV").rows
    assert pg_client.run("SELECT ts($1)", '"Exact"').rows
    assert pg_client.run("SELECT ts($1)", "Exact").sqlstate == "42704"
    assert pg_client.run("SELECT ts($1)", "dev'); DROP TIMELINE dev; --").sqlstate == "42601"
    assert pg_client.run("SELECT ts($1)", "$1").sqlstate == "42601"
    assert pg_client.run("SHOW TIMELINES LIKE '$1' -- $2").rows == []
    for wrong in "$0", "$65536", "$99999999999999999999":
        assert pg_client.run(f"SELECT {wrong}").sqlstate == "42601"
    assert pg_client.query("SELECT $1").sqlstate == "42601"


# Each statement and its tag. In braces are the values: an integer's place is described as int8.
TOUR = """
CREATE TIME DOMAIN c (TYPE {'COUNTER'}, MAX JUMP {'1000'}) | CREATE TIME DOMAIN
CREATE TIME DOMAIN z (TYPE DateTime64({3}, {'Asia/Tokyo'}), MAX DRIFT {'5s'}) | CREATE TIME DOMAIN
CREATE TIME DOMAIN u (TYPE TIMESTAMP({6})) | CREATE TIME DOMAIN
SELECT finalize({1}, {'c'}) | SELECT 1
CREATE COLLECTION x (TIME DOMAIN {'c'}, SINCE {1}, UPPER {2}, RETAIN HISTORY {'FOREVER'})
CREATE COLLECTION y (TIME DOMAIN c, INPUTS {'x'}) | CREATE COLLECTION
CREATE COLLECTION w (TIME DOMAIN c, UPPER AUTO, WRITE TIMEOUT {'1min'}) | CREATE COLLECTION
CREATE CONSTANT COLLECTION k | CREATE COLLECTION
CREATE TIMELINE t (TIME DOMAIN c, POLICY {'fast'}, COLLECTIONS ({'x'}, {'y, w'})) | CREATE TIMELINE
ALTER TIMELINE t SET (MAX STALENESS {'9'}, READ HOLDS {'off'}, MAX HOLD LAG {'NONE'})
ALTER COLLECTION y SET (RETAIN HISTORY {'5'}) | ALTER COLLECTION
CREATE HOLD h ON ({'x'}) AT {1} (TTL {'1min'}) | CREATE HOLD
ALTER HOLD h SET (TTL {'2min'}) | ALTER HOLD
ADVANCE COLLECTION x TO {5}, y THROUGH {3} | ADVANCE COLLECTION
ADVANCE HOLD h TO {2} | ADVANCE HOLD
CREATE OR ADVANCE HOLD h ON ({'x'}) AT {2} (TTL {'1min'}, MAX HOLD LAG {'1000'}) | CREATE HOLD
SELECT ts() | SELECT 1
SELECT ts({'t'}) | SELECT 1
SELECT next_ts({2}, {'t'}) FOR {'w'} | SELECT 1
SHOW WRITES LIKE {'w'} | SHOW
FINISH WRITE {2}::c | FINISH WRITE
SELECT next_ts({1}) FOR {'w'} TOKEN {'any text'} | SELECT 1
FINISH WRITE {4}::c | FINISH WRITE
SELECT finalize({4}, {'t'}) | SELECT 1
SELECT ts() FROM {'x'} AS OF {3} | SELECT 1
SELECT ts() FROM x AS OF AT LEAST {3} NOWAIT | SELECT 1
SELECT ts() FROM x AS OF HOLD {'h'} | SELECT 1
SELECT ts() FROM k | SELECT 1
SELECT {5}::c | SELECT 1
SELECT -{5} | SELECT 1
SELECT {1}::c < {2}::c | SELECT 1
SELECT ts({'t'}) + {'1'} | SELECT 1
SELECT now() - INTERVAL {'5s'} | SELECT 1
BIND {7}::n TO {4}::c | BIND
SELECT reclock({6}::n, {'c'}) | SELECT 1
EXPLAIN TIMESTAMP FOR SELECT ts() FROM {'x'} AS OF {3} | EXPLAIN
EXPLAIN COMPACTION FOR {'x'} | EXPLAIN
SHOW TIME DOMAINS | SHOW
SHOW TIMELINES | SHOW
SHOW COLLECTIONS LIKE {'%'} | SHOW
SHOW HOLDS | SHOW
SHOW SESSIONS | SHOW
SHOW MEMBERS | SHOW
SHOW ALL | SHOW
SHOW timeline | SHOW
SHOW TRANSACTION ISOLATION LEVEL | SHOW
SHOW TimeZone | SHOW
SET timeline = {'t'} | SET
SET session_timeline = {'t'} | SET
SET transaction_isolation = {'serializable'} | SET
SET statement_timeout = {'5s'} | SET
SET application_name = {'tour'} | SET
SET TimeZone = {'Asia/Tokyo'} | SET
RESET ALL | RESET
BEGIN ACQUIRE READ HOLDS ({'x'}) | BEGIN
SAVEPOINT p | SAVEPOINT
ROLLBACK TO p | ROLLBACK
RELEASE p | RELEASE
COMMIT | COMMIT
BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY, DEFERRABLE | BEGIN
SET TRANSACTION READ WRITE | SET
ROLLBACK | ROLLBACK
SELECT 1 | SELECT 1
SELECT version() | SELECT 1
SELECT current_schema() | SELECT 1
SELECT pg_backend_pid() | SELECT 1
SELECT pg_catalog.pg_is_in_recovery() | SELECT 1
SELECT current_setting('search_path') | SELECT 1
UNLISTEN * | UNLISTEN
CLOSE COLLECTION y | CLOSE COLLECTION
DROP HOLD h | DROP HOLD
DROP TIMELINE t | DROP TIMELINE
DROP COLLECTION y | DROP COLLECTION
DROP TIME DOMAIN z | DROP TIME DOMAIN
"""


def tour():
    """The tag is the first two words where none is given."""
    for line in TOUR.strip().splitlines():
        statement, _, tag = line.partition(" | ")
        yield statement, tag or " ".join(statement.split()[:2])


def test_every_statement_is_described_as_it_runs(pg_client, make_cluster, pg_connect):
    """One node gets parameters and sends binary. Another gets the same as literals in a Query."""
    plain = pg_connect(make_cluster(1, pg=True).start().nodes[0])
    plain.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
    sizes = {pg.INT8: 8, pg.BOOL: 1}
    for statement, tag in tour():
        expected = plain.query(re.sub("[{}]", "", statement))
        values = re.findall("{(.*?)}", statement)
        numbered = re.sub("{.*?}", "${}", statement).format(*range(1, len(values) + 1))
        given = bind(*(value.strip("'") for value in values), results=[1])
        answer = pg_client.ask(parse(numbered), describe("S"), given, execute(), SYNC)
        assert answer.all("C") == expected.all("C") == [tag], (statement, answer, expected)
        assert answer.one("t") == [pg.INT8 if v.isdigit() else pg.TEXT for v in values], statement
        assert answer.all("T") == expected.all("T"), statement
        assert bool(answer.all("D")) == bool(answer.all("T")), statement
        for row in answer.all("D"):
            for cell, column in zip(row, answer.one("T"), strict=True):
                assert cell is None or len(cell) == sizes.get(column.type, len(cell)), statement


def test_settings_of_drivers(pg_client):
    for name, value in ("TimeZone", "Asia/Tokyo"), ("application_name", "é"):
        before = pg_client.settings[name]
        assert pg_client.query(f"SET {name} = '{value}'").one("S") == (name, value)
        assert pg_client.query(f"SHOW {name}").value == value
        assert pg_client.query(f"RESET {name}").one("S") == (name, before)
    assert pg_client.query("SET client_encoding = 'LATIN1'").sqlstate == "22023"
    level = "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL {}"
    for standard in "READ COMMITTED", "SERIALIZABLE":
        pg_client.sql(level.format(standard))
        assert pg_client.query("SHOW transaction_isolation").value == "strict serializable"
    error = pg_client.query("SELECT c.relname FROM pg_catalog.pg_class c").one("E")
    assert error["C"] == "0A000" and "SHOW" in error["M"]


def test_the_status_of_a_transaction(make_cluster, pg_connect):
    (node,) = make_cluster(1, ["--idle-transaction-timeout-ms", "100"], pg=True).start().nodes
    client, other = pg_connect(node), pg_connect(node)
    assert client.query("SAVEPOINT p").sqlstate == "25P01"
    assert client.query("BEGIN; nonsense").one("Z") == "T"
    assert client.query("ROLLBACK TO p").kinds == "NCZ"
    assert client.query("COMMIT").one("Z") == "I"
    client.sql("CREATE COLLECTION a; BEGIN ACQUIRE READ HOLDS (a)")
    eventually(lambda: other.sql("SHOW HOLDS") == [])
    answer = client.query("SELECT ts() FROM a NOWAIT")
    assert answer.sqlstate == documented_sqlstates()["hold_lost"] and answer.one("Z") == "E"
    assert client.query("ROLLBACK").one("Z") == "I"


def documented_sqlstates():
    return dict(re.findall(r"`(\w+)` \| (\w{5}) \|", MANUAL.read_text()))


def test_each_error_has_its_documented_sqlstate(pg_node, pg_client):
    """The other port names the code of the same statements."""
    pg_client.sql("SELECT finalize(5, 'n')")
    pg_client.sql("CREATE COLLECTION late (TIME DOMAIN n, SINCE 5, UPPER 6)")
    pg_client.sql("CREATE HOLD h ON (a) AT 0 NOWAIT")
    sqlstates = documented_sqlstates()
    for code, statements in {
        "timeout": "SET statement_timeout = 1; SELECT ts() FROM a AS OF 9",
        "syntax_error": "nonsense",
        "invalid_argument": "SELECT next_ts(0)",
        "unknown_object": "DROP COLLECTION missing",
        "duplicate_object": "CREATE COLLECTION a",
        "in_use": "DROP COLLECTION a",
        "domain_mismatch": "SELECT '0/1'::n",
        "compacted": "SELECT ts() FROM late AS OF 1",
        "too_far_ahead": "SELECT finalize('2200-01-01')",
        "out_of_range": "SELECT 99999999999999999999",
        "outside_read_set": "BEGIN ACQUIRE READ HOLDS (a); SELECT ts() FROM b",
        "limit_exceeded": f"CREATE TIMELINE {'x' * 256}",
    }.items():
        error = pg_client.query(statements).one("E")
        assert (error["S"], error["C"]) == ("ERROR", sqlstates[code]) and error["H"], code
        pg_client.sql("ROLLBACK; RESET ALL")
        with pg_node.connect() as other:
            *before, last = statements.split("; ")
            for statement in before:
                other.sql(statement)
            assert refusal(other, "sql", last).code == code
    elsewhere = {"not_leader": "25006", "unavailable": "08007", "cancelled": "57014"}
    assert elsewhere.items() <= sqlstates.items()


def test_a_position_counts_characters_from_the_start_of_the_message(pg_client):
    statements = 'SELECT 1; /* é😀 */ SELECT ts() FROM "é" oops'
    assert int(pg_client.query(statements).one("E")["P"]) == statements.index("oops") + 1
    statement = "/* é */ SELECT next_ts($1)"
    assert int(pg_client.run(statement, "é").one("E")["P"]) == statement.index("$1") + 1
    assert pg_client.query(b"SELECT '\xff'").sqlstate == "42601"

#include "unit.h"

#include "describe.h"
#include "sql/lex.h"
#include "sql/parse.h"

#define IS(kind) TL_REQUEST_##kind

static const struct example {
    const char *text;
    enum tl_request_kind kind;
    const char *fields;
} examples[] = {
    {"", IS(PING), ""},
    {" ; -- ping", IS(PING), ""},
    {"\uFEFFsElEcT\u00A0/* a /* nested */ ; */\r\n1 -- end\r\n;;", IS(ECHO), "number=1"},

    {"CREATE TIME DOMAIN pg (TYPE PostgresLsn)", IS(CREATE_DOMAIN), "name=pg PG_LSN"},
    {"CREATE TIME DOMAIN d (MAX JUMP '100', TYPE = bigint)", IS(CREATE_DOMAIN),
     "name=d COUNTER jump=100"},
    {"CREATE TIME DOMAIN d (TYPE 'TIMESTAMP(9)', MAX DRIFT 1.5s)", IS(CREATE_DOMAIN),
     "name=d TIMESTAMP(9) drift=1.5s"},
    {"CREATE TIME DOMAIN d (TYPE timestamp with time zone)", IS(CREATE_DOMAIN),
     "name=d TIMESTAMP(6) WITH TIME ZONE"},
    {"CREATE TIME DOMAIN d (TYPE 'DateTime64(3, ''UTC'')')", IS(CREATE_DOMAIN),
     "name=d DateTime64(3)"},
    {"CREATE TIME DOMAIN IF NOT EXISTS d WITH (TYPE \"EpochMillis\")", IS(CREATE_DOMAIN),
     "name=d lenient TIMESTAMP(3)"},
    {"CREATE TEMP TIMELINE My_T (TIME DOMAIN 'D')", IS(CREATE_TIMELINE),
     "name=my_t temporary domain=d"},
    {"CREATE TIMELINE \"A \"\"b\"\";\"", IS(CREATE_TIMELINE), "name=A \"b\";"},
    {"CREATE TIMELINE if", IS(CREATE_TIMELINE), "name=if"},
    {"CREATE TIMELINE Été", IS(CREATE_TIMELINE), "name=Été"},
    {"CREATE TIMELINE t (POLICY 'FAST', MAX STALENESS 1 hour, READ HOLDS off, MAX HOLD LAG none)",
     IS(CREATE_TIMELINE), "name=t fast staleness=1h no_holds lag=forever"},
    {"CREATE TIMELINE t (COLLECTIONS (a, Dev.*), POLICY fresh)", IS(CREATE_TIMELINE),
     "name=t fresh collections [a] [dev.*]"},
    {"CREATE COLLECTION Prod.\"Orders\" (SINCE now() - '1h', UPPER '20')", IS(CREATE_COLLECTION),
     "name=prod.Orders since=now() offset=-1h upper='20'"},
    {"CREATE COLLECTION c (SINCE 16/b374d848, UPPER 2026-12-25 08:00:00.5)", IS(CREATE_COLLECTION),
     "name=c since='16/b374d848' upper='2026-12-25 08:00:00.5'"},
    {"CREATE COLLECTION c (RETAIN HISTORY 'forever', INPUTS 'a, b')", IS(CREATE_COLLECTION),
     "name=c retain=forever inputs [a] [b]"},
    {"CREATE CONSTANT COLLECTION k", IS(CREATE_COLLECTION), "name=k constant"},
    {"CREATE HOLD h ON (a, b) AT 5 (TTL '24h') NOWAIT", IS(CREATE_HOLD),
     "exactly name=h [a] [b] time=5 no_wait ttl=24h"},
    {"CREATE HOLD h ON a AT EARLIEST", IS(CREATE_HOLD), "earliest name=h [a]"},
    {"ALTER TIMELINE t SET (COLLECTIONS ALL, READ HOLDS on)", IS(ALTER_TIMELINE),
     "name=t collections holds"},
    {"ALTER COLLECTION IF EXISTS s.c SET (INPUTS (), SINCE -3)", IS(ALTER_COLLECTION),
     "name=s.c lenient since=-3 inputs"},
    {"ALTER HOLD h SET (TTL = 90s)", IS(ALTER_HOLD), "name=h ttl=1m30s"},
    {"DROP TIME DOMAIN IF EXISTS d", IS(DROP_DOMAIN), "name=d lenient"},
    {"DROP TIMELINE cascade", IS(DROP_TIMELINE), "name=cascade"},
    {"DROP COLLECTION s.c CASCADE", IS(DROP_COLLECTION), "name=s.c cascade"},
    {"DROP HOLD h RESTRICT", IS(DROP_HOLD), "name=h"},
    {"DROP SESSION 7", IS(DROP_SESSION), "number=7"},
    {"drop session if exists 4294967297;", IS(DROP_SESSION), "number=4294967297 lenient"},
    {"ADVANCE COLLECTION to TO 5, b THROUGH '0/A'::pg", IS(ADVANCE),
     "report=to to=5 report=b through='0/A' cast=pg"},
    {"CLOSE COLLECTION a", IS(CLOSE), "report=a"},
    {"ADVANCE HOLD h TO ts('T') + 5s", IS(ADVANCE_HOLD), "name=h time=ts(t) offset=5s"},

    {"SET timeline = a, \"B\"", IS(SET), "timeline [a] [B]"},
    {"SET SESSION timeline TO 'A, \"B\"', 'c'", IS(SET), "timeline [a] [B] [c]"},
    {"SET session_timeline = \"default\"", IS(SET), "session_timeline [default]"},
    {"SET timeline TO DEFAULT", IS(RESET), "timeline"},
    {"SET transaction_isolation = strict serializable", IS(SET), "isolation"},
    {"SET transaction_isolation = \"Serializable\"", IS(SET), "isolation serializable"},
    {"SET transaction_isolation = strong session serializable;", IS(SET), "isolation strong"},
    {"SET transaction_isolation = 'strong session serializable A, b'", IS(SET),
     "isolation strong [a] [b]"},
    {"SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE", IS(SET),
     "isolation serializable"},
    {"SET statement_timeout = 250", IS(SET), "timeout number=250000000"},
    {"SET statement_timeout = '2s'", IS(SET), "timeout number=2000000000"},
    {"SET statement_timeout = off", IS(SET), "timeout"},
    {"SET application_name = 'It''s Me'", IS(SET), "application name=It's Me"},
    {"RESET ALL", IS(RESET), ""},
    {"SHOW timeline", IS(SHOW_SETTING), "timeline"},
    {"SHOW TRANSACTION ISOLATION LEVEL", IS(SHOW_SETTING), "isolation"},
    {"SHOW TIME DOMAINS", IS(SHOW), ""},
    {"SHOW TIMELINES LIKE 'A%'", IS(SHOW), "timelines name=A%"},
    {"SHOW HOLDS LIKE ''", IS(SHOW), "holds name="},
    {"SHOW MEMBERS", IS(SHOW), "members"},
    {"BEGIN WORK READ ONLY", IS(BEGIN), ""},
    {"START TRANSACTION ACQUIRE READ HOLDS (a, s.*)", IS(BEGIN), "[a] [s.*]"},
    {"END TRANSACTION", IS(COMMIT), ""},
    {"ABORT", IS(ROLLBACK), ""},

    {"SELECT ts()", IS(TS), ""},
    {"SELECT TS ( '\"My T\"' )", IS(TS), "name=My T"},
    {"SELECT next_ts()", IS(NEXT), "number=1"},
    {"SELECT next_ts(2) FOR a, s.*", IS(NEXT), "number=2 [a] [s.*] tracked"},
    {"FINISH WRITE 5::c", IS(FINISH), "time=5 cast=c"},
    {"BIND '0/1'::pg TO now()", IS(BIND), "time='0/1' cast=pg other=now()"},
    {"SELECT reclock(1::c, 'D')", IS(RECLOCK), "name=d time=1 cast=c"},
    {"SHOW WRITES", IS(SHOW), "writes"},
    {"CREATE COLLECTION c (UPPER 'Auto', WRITE TIMEOUT '1min')", IS(CREATE_COLLECTION),
     "name=c auto write_timeout=1m"},
    {"SELECT next_ts(10, 'T')", IS(NEXT), "name=t number=10"},
    {"SELECT finalize('16/B374D848'::pg, 'mz_system')", IS(FINALIZE),
     "name=mz_system time='16/B374D848' cast=pg"},
    {"SELECT ts() FROM from, nowait NOWAIT", IS(READ), "[from] [nowait] no_wait"},
    {"SELECT ts() FROM a AS OF 19", IS(READ), "exactly [a] time=19"},
    {"SELECT ts() FROM a AS OF AT LEAST now()", IS(READ), "at_least [a] time=now()"},
    {"SELECT ts() FROM a AS OF HOLD h", IS(READ), "of_hold name=h [a]"},
    {"SELECT -9223372036854775808", IS(ECHO), "number=-9223372036854775808"},
    {"SELECT 5::c", IS(EVALUATE), "time=5 cast=c"},
    {"SELECT ts() - '100'", IS(EVALUATE), "time=ts() offset=-100"},
    {"SELECT now() + INTERVAL '1 day'", IS(EVALUATE), "time=now() offset=24h"},
    {"SELECT ts()<=now()", IS(COMPARE), "number=3 time=ts() other=now()"},
    {"SELECT 1 != 2", IS(COMPARE), "number=5 time=1 other=2"},
    {"EXPLAIN TIMESTAMP FOR SELECT ts() FROM a NOWAIT", IS(EXPLAIN_TIMESTAMP), "[a] no_wait"},
    {"EXPLAIN COMPACTION FOR s.a", IS(EXPLAIN_COMPACTION), "[s.a]"},
    {"SUBSCRIBE TO a, b", IS(WATCH), "[a] [b]"},
    {"SUBSCRIBE s.*", IS(WATCH), "[s.*]"},
};

TEST(statements_become_requests) {
    for (const struct example *it = examples; it < examples + TL_COUNT(examples); it++) {
        struct tl_arena arena = {0};
        struct tl_request request = {.ticket.id = 7, .timeout_ns = 9, .progress = true};
        struct tl_fault fault;
        if (!tl_sql_parse(tl_str_of(it->text), 10, &arena, &request, &fault)) {
            fail_msg("%s: %s", it->text, fault.message);
        }
        struct tl_buf fields = {0};
        describe(&fields, &request);
        assert_string_equal(fields.data + (fields.size > 0), it->fields);
        assert_int_equal(request.ticket.kind, it->kind);
        assert_true(request.ticket.statement && request.progress);
        assert_true(request.ticket.id == 7 && request.timeout_ns == 9);
        tl_buf_free(&fields);
        tl_arena_free(&arena);
    }
}

/* The copy is exact in size, so that the sanitizer sees a read past its end. */
static void parse_damaged(const char *text, size_t size, size_t at, char byte) {
    char *copy = memcpy(tl_alloc(size, 1), text, size);
    copy[at] = byte;
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    struct tl_fault fault = {0};
    if (!tl_sql_parse((struct tl_str){copy, size}, 10, &arena, &request, &fault)) {
        assert_in_range(fault.position, 1, size + 1);
        assert_true(fault.message[0] != '\0');
    }
    tl_arena_free(&arena);
    free(copy);
}

TEST(a_cut_or_damaged_statement_is_read_or_refused_at_a_place) {
    for (const struct example *it = examples; it < examples + TL_COUNT(examples); it++) {
        for (size_t at = 0; it->text[at] != '\0'; at++) {
            parse_damaged(it->text, at + 1, at, it->text[at]);
            for (const char *byte = " '\"(),;-*9\xE2"; *byte != '\0'; byte++) {
                parse_damaged(it->text, strlen(it->text), at, *byte);
            }
        }
    }
}

TEST(a_long_token_is_scanned_once) {
    char bytes[1000];
    memset(bytes, ' ', sizeof bytes);
    bytes[900] = 'x';
    struct tl_str text = {bytes, sizeof bytes};
    struct tl_arena arena = {0};
    struct tl_long_tokens *known = tl_long_tokens_new(&arena, text);
    assert_int_equal(tl_lex_once(known, text, 0, true).start, 900);
    bytes[500] = 'y'; /* which only a new scan finds */
    assert_int_equal(tl_lex_once(known, text, 0, true).start, 900);
    assert_int_equal(tl_lex_once(known, text, 1, true).start, 500);
    tl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_become_requests),
        cmocka_unit_test(a_long_token_is_scanned_once),
        cmocka_unit_test(a_cut_or_damaged_statement_is_read_or_refused_at_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

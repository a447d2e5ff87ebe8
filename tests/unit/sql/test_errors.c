#include "unit.h"

#include "base/buf.h"
#include "sql/parse.h"

enum { LIST_MAX = 3 };

/* In `text`, a caret stands before the place that the error must point at. */
struct mistake {
    const char *text;
    const char *message;
};

static bool parse(struct tl_str text, struct tl_fault *fault) {
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    bool parsed = tl_sql_parse(text, LIST_MAX, &arena, &request, fault);
    tl_arena_free(&arena);
    return parsed;
}

static void check(const struct mistake *mistakes, size_t count, enum tl_fault_code code) {
    for (const struct mistake *it = mistakes; it < mistakes + count; it++) {
        size_t caret = strcspn(it->text, "^");
        struct tl_buf text = {0};
        tl_buf_printf(&text, "%.*s%s", (int)caret, it->text, it->text + caret + 1);
        struct tl_fault fault = {0};
        if (parse(tl_buf_str(&text), &fault) || fault.code != code || fault.position != caret + 1 ||
            strstr(fault.message, it->message) == NULL) {
            fail_msg("%s: %s at %zu: %s", it->text, tl_fault_name(fault.code), fault.position,
                     fault.message);
        }
        tl_buf_free(&text);
    }
}

TEST(syntax_errors_say_what_was_expected_and_where) {
    static const struct mistake mistakes[] = {
        {"^SELEC 1", "BIND, CLAIM, GRANT or REVOKE, found \"SELEC\""},
        {"DROP SESSION^", "found the end of the statement"},
        {"DROP SESSION ^mine", "found \"mine\""},
        {"DROP SESSION 7 ^CASCADE", "found \"CASCADE\""},
        {"SELECT^ -- what?", "now(), ts() or a timestamp, found the end of the statement"},
        {"SELECT ts() ^FORM a",
         "expected FROM, ON TIMELINE, AFTER or the end of the statement, found \"FORM\""},
        {"SELECT ts() FROM a,^", "expected a name"},
        {"SELECT ts('t') ^FROM a", "SET timeline"},
        {"SELECT ^* FROM a", "stores no rows"},
        {"SELECT ^1.5", "an integer, found"},
        {"SELECT finalize(^16/B374D848)", "single quotes"},
        {"SELECT ts() FROM a AS OF ^2026-12-25", "single quotes"},
        {"SELECT 1; ^SELECT 2", "found a second"},
        {"SELECT 1\n^SELECT 2", "semicolon missing"},
        {"SELECT ^'open", "closing '"},
        {"SELECT ts() FROM a AS ^\"open", "closing \""},
        {"SELECT 1 ^/* a /* b */", "closing */"},
        {"SELECT ts(^‘a’)", "typographic"},
        {"SELECT 1 -- ^\xFF", "byte 0xFF"},
        {"SELECT ts('^')", "expected a name, found the end of the string"},
        {"SELECT ts('\"it''s\" ^x')", "expected the end of the string, found \"x\""},
        {"SELECT ts('a^--b')", "end of the string"},
        {"CREATE TIMELINE ^\"\"", "empty"},
        {"CREATE TIMELINE my^-timeline", "double quotes"},
        {"CREATE TIMELINE a^.b", "options in parentheses"},
        {"CREATE TIMELINE IF ^EXISTS t", "NOT EXISTS"},
        {"CREATE TIME ^DOMIAN d", "expected DOMAIN, found"},
        {"CREATE TIME DOMAIN d^", "(TYPE COUNTER)"},
        {"CREATE TIME DOMAIN d ^(MAX JUMP 5)", "option TYPE"},
        {"CREATE TIME DOMAIN d (TYPE ^float)", "PG_LSN or COUNTER"},
        {"CREATE TIME DOMAIN d (^MAX SPEED 1)", "TYPE, MAX DRIFT or MAX JUMP"},
        {"CREATE TEMP ^COLLECTION c", "expected TIMELINE"},
        {"CREATE ^TABLE t (a int)", "CREATE COLLECTION"},
        {"CREATE ^MATERIALIZED VIEW v AS SELECT 1", "CREATE COLLECTION"},
        {"CREATE COLLECTION s.^*", "expected a name"},
        {"CREATE CONSTANT COLLECTION k ^(SINCE 1)", "end of the statement"},
        {"CREATE TIMELINE t (^SINCE 1)", "TIME DOMAIN, POLICY, MAX STALENESS, COLLECTIONS"},
        {"CREATE TIMELINE t (POLICY fast, ^POLICY fast)", "MAX HOLD LAG, TTL) at most once"},
        {"CREATE TIMELINE t (POLICY '^slow')", "fresh, fast or applied"},
        {"CREATE TIMELINE t (COLLECTIONS (^))", "expected a name"},
        {"ALTER COLLECTION c SET (^UPPER 5)", "RETAIN HISTORY, INPUTS or WRITE TIMEOUT"},
        {"ADVANCE COLLECTION a ^5", "TO or THROUGH"},
        {"SET ^colour = red", "statement_timeout, application_name or"},
        {"SHOW ^TABLES", "COLLECTIONS"},
    };
    check(mistakes, TL_COUNT(mistakes), TL_FAULT_SYNTAX_ERROR);
}

TEST(wrong_values_and_missing_features_are_invalid_arguments) {
    static const struct mistake mistakes[] = {
        {"CREATE TIME DOMAIN d (TYPE 'TIMESTAMP(^10)')", "from 0"},
        {"CREATE TIME DOMAIN d (TYPE DateTime64(3, ^'../Tokyo'))", "not the name of a time zone"},
        {"CREATE TIME DOMAIN d (TYPE COUNTER, MAX JUMP ^-1)", "negative"},
        {"ALTER HOLD h SET (TTL ^'soon')", "not a duration"},
        {"SET transaction_isolation = '^read committed'", "'strict serializable' or"},
        {"BEGIN ^ISOLATION LEVEL STRICT SERIALIZABLE", "for one transaction"},
        {"SET TRANSACTION ^ISOLATION LEVEL SERIALIZABLE", "SET transaction_isolation"},
    };
    check(mistakes, TL_COUNT(mistakes), TL_FAULT_INVALID_ARGUMENT);
}

TEST(nothing_wraps) {
    static const struct mistake mistakes[] = {
        {"SELECT ^9223372036854775808", "64 bits"},
        {"SELECT next_ts(^-9223372036854775809)", "64 bits"},
        {"SELECT 0 - ^'-9223372036854775808'", "64 bits"},
        {"SET statement_timeout = ^9223372036855", "292 years"},
    };
    check(mistakes, TL_COUNT(mistakes), TL_FAULT_OUT_OF_RANGE);
}

TEST(lists_have_a_limit) {
    static const struct mistake mistakes[] = {
        {"SELECT ts() FROM a, b, c, ^d", "at most 3"},
        {"SET timeline = a, 'b, c, ^d'", "at most 3"},
        {"CLOSE COLLECTION a, b, c, ^d", "at most 3"},
    };
    check(mistakes, TL_COUNT(mistakes), TL_FAULT_LIMIT_EXCEEDED);
}

static bool parse_repeated(const char *start, const char *part, size_t times,
                           struct tl_fault *fault) {
    struct tl_buf text = {0};
    tl_buf_printf(&text, "%s", start);
    for (size_t i = 0; i < times; i++) {
        tl_buf_append(&text, part, strlen(part));
    }
    bool parsed = parse(tl_buf_str(&text), fault);
    tl_buf_free(&text);
    return parsed;
}

TEST(a_name_has_at_most_255_bytes_with_its_schema) {
    struct tl_fault fault;
    assert_true(parse_repeated("DROP HOLD ", "x", 255, &fault));
    assert_false(parse_repeated("DROP HOLD ", "x", 256, &fault));
    assert_int_equal(fault.code, TL_FAULT_LIMIT_EXCEEDED);
    assert_true(parse_repeated("DROP COLLECTION s.", "x", 253, &fault));
    assert_false(parse_repeated("DROP COLLECTION s.", "x", 254, &fault));
    assert_int_equal(fault.code, TL_FAULT_LIMIT_EXCEEDED);
}

#define HOLDS " FROM history.holds"
#define WHERE "SELECT name" HOLDS " WHERE "

TEST(a_query_of_the_history_says_what_it_cannot_do) {
    static const struct mistake syntax[] = {
        {"SELECT * FROM history.^locks", "expected holds, frontiers or waits, found \"locks\""},
        {"SELECT ^DISTINCT name" HOLDS, "has no DISTINCT; for that, export"},
        {"SELECT name" HOLDS " ^GROUP BY name", "has no GROUP BY"},
        {"SELECT name" HOLDS " LIMIT 1 ^OFFSET 1", "has no OFFSET"},
        {"SELECT count(*)^, name" HOLDS, "expected FROM history"},
        {"EXPLAIN ANALYZE SELECT ^ts() FROM a", "use EXPLAIN TIMESTAMP FOR"},
        {WHERE "name ^LIKE 'a%'", "expected a comparison, IS, NOT, BETWEEN or IN, found"},
        {WHERE "name = ^5", "a text in single quotes"},
        {WHERE "ts = ^'soon'", "an integer"},
        {WHERE "expires_at > ^tomorrow", "a date in single quotes, now(), or milliseconds"},
        {WHERE "ts IN (^)", "an integer"},
        {WHERE "(ts = 1^", "AND, OR or \")\""},
    };
    static const struct mistake unknown[] = {
        {"SELECT ^holder.pid" HOLDS, "no single value called \"holder.pid\"; it has name, kind"},
        {WHERE "^holder IS NULL", "holder.role, holder.application, holder.address"},
        {"SELECT name" HOLDS " ORDER BY ^lag", "history.holds has no single value"},
    };
    static const struct mistake invalid[] = {
        {WHERE "outcome = ^NULL", "write outcome IS NULL"},
        {WHERE "collections = ^'a'", "write 'name' = ANY(collections)"},
        {WHERE "'a' = ANY(^name)", "ANY takes a list"},
        {WHERE "expires_at > ^'2025-02-30'", "2025-02-30"},
        {WHERE "expires_at > ^now()::wal", "no cast"},
        {"SELECT name" HOLDS " ORDER BY ^collections", "a list has no order"},
        {"SELECT count(*)" HOLDS " ORDER BY ^ts", "a count has no order"},
        {"SELECT name" HOLDS " ^LIMIT -1", "must not be negative"},
    };
    static const struct mistake excessive[] = {
        {"SELECT *, *, *, * ^FROM history.holds", "at most 32 columns"},
        {"SELECT ts" HOLDS " ORDER BY ts, ts, ts, ts, ts, ts, ts, ts, ^ts", "at most 8 columns"},
    };
    check(syntax, TL_COUNT(syntax), TL_FAULT_SYNTAX_ERROR);
    check(unknown, TL_COUNT(unknown), TL_FAULT_UNKNOWN_OBJECT);
    check(invalid, TL_COUNT(invalid), TL_FAULT_INVALID_ARGUMENT);
    check(excessive, TL_COUNT(excessive), TL_FAULT_LIMIT_EXCEEDED);
}

TEST(a_where_clause_has_limits) {
    struct tl_fault fault;
    assert_true(parse(TL_STR(WHERE "(((((((((((((((NOT ts = 1)))))))))))))))"), &fault));
    assert_false(parse_repeated(WHERE, "NOT ", 17, &fault));
    assert_contains(fault.message, "nest at most 16 deep");
    assert_false(parse_repeated(WHERE, "(", 500000, &fault));
    assert_contains(fault.message, "nest at most 16 deep");
    assert_true(parse_repeated(WHERE "ts = 1", " OR ts = 1", 499, &fault));
    assert_false(parse_repeated(WHERE "ts = 1", " OR ts = 1", 500, &fault));
    assert_contains(fault.message, "at most 1000 conditions and values");
}

TEST(deep_input_takes_no_stack) {
    static const char *const parts[] = {"(", "/*", "- ", "ts(", "''"};
    for (size_t i = 0; i < TL_COUNT(parts); i++) {
        struct tl_fault fault;
        assert_false(parse_repeated("SELECT ts(", parts[i], 500000, &fault));
        assert_int_equal(fault.code, TL_FAULT_SYNTAX_ERROR);
    }
}

TEST(a_nul_byte_is_refused) {
    struct tl_fault fault;
    assert_false(parse(TL_STR("SELECT 'a\0b'"), &fault));
    assert_contains(fault.message, "NUL");
    assert_int_equal(fault.position, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syntax_errors_say_what_was_expected_and_where),
        cmocka_unit_test(wrong_values_and_missing_features_are_invalid_arguments),
        cmocka_unit_test(nothing_wraps),
        cmocka_unit_test(lists_have_a_limit),
        cmocka_unit_test(a_name_has_at_most_255_bytes_with_its_schema),
        cmocka_unit_test(a_query_of_the_history_says_what_it_cannot_do),
        cmocka_unit_test(a_where_clause_has_limits),
        cmocka_unit_test(deep_input_takes_no_stack),
        cmocka_unit_test(a_nul_byte_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include <time.h>

#include "oracle/time/type.h"

#define CLOCK(p) {TL_KIND_CLOCK, TL_STYLE_TIMESTAMP, p, NULL}
#define ZONED(p) {TL_KIND_CLOCK, TL_STYLE_WITH_ZONE, p, NULL}
#define LSN {TL_KIND_LSN, TL_STYLE_TIMESTAMP, 0, NULL}
#define COUNTER {TL_KIND_COUNTER, TL_STYLE_TIMESTAMP, 0, NULL}

struct spelled {
    struct tl_time_type type;
    const char *text;
    int64_t ticks;
};

static int64_t parse(struct tl_time_type type, const char *text) {
    struct tl_fault fault;
    int64_t ticks = 0;
    enum tl_time_kind kind;
    if (!tl_time_parse(type, tl_str_of(text), &ticks, &fault)) {
        fail_msg("%s", fault.message);
    }
    assert_true(tl_time_spelling(tl_str_of(text), &kind));
    assert_int_equal(kind, type.kind);
    return ticks;
}

TEST(prints_and_reads_back) {
    static const struct spelled cases[] = {
        {CLOCK(3), "2026-12-25 08:00:00.123", 1798185600123},
        {CLOCK(3), "1970-01-01 00:00:00.000", 0},
        {CLOCK(3), "1969-12-31 23:59:59.999", -1},
        {CLOCK(0), "2000-02-29 00:00:00", 951782400},
        {CLOCK(0), "-0001-12-31 23:59:59", -62167219201},
        {ZONED(6), "1970-01-01 00:00:00.000001+00", 1},
        {CLOCK(9), "2262-04-11 23:47:16.854775807", INT64_MAX},
        {CLOCK(9), "1677-09-21 00:12:43.145224192", INT64_MIN},
        {CLOCK(0), "292277026596-12-04 15:30:07", INT64_MAX},
        {CLOCK(0), "-292277022657-01-27 08:29:52", INT64_MIN},
        {LSN, "16/B374D848", 0x16B374D848},
        {LSN, "0/0", 0},
        {LSN, "7FFFFFFF/FFFFFFFF", INT64_MAX},
        {COUNTER, "-9223372036854775808", INT64_MIN},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        assert_string_equal(tl_time_print(cases[i].type, cases[i].ticks).text, cases[i].text);
        assert_int_equal(parse(cases[i].type, cases[i].text), cases[i].ticks);
    }
    assert_string_equal(tl_time_print((struct tl_time_type)LSN, -1).text, "-0/1");
}

TEST(reads_what_people_write) {
    static const struct spelled cases[] = {
        {CLOCK(0), "2026-12-25", 1798156800},
        {CLOCK(0), "25.12.2026", 1798156800},
        {CLOCK(0), "12/25/2026 08:00", 1798185600},
        {CLOCK(0), "01/01/1970", 0},
        {CLOCK(0), "2026-12-25 17:00:00 +0900 JST", 1798185600},
        {CLOCK(0), "2026-12-25 13:45:00 +0545 +0545", 1798185600},
        {CLOCK(0), "2026-12-25 08:00:00 +0000 UTC", 1798185600},
        {CLOCK(0), "2026-12-25T08:00Z[UTC]", 1798185600},
        {CLOCK(0), "1970-01-01 00:00:00-00:44:30", 2670},
        {CLOCK(0), "2026/12/25 8:00", 1798185600},
        {CLOCK(0), " 2026-12-25t08:00:00z ", 1798185600},
        {CLOCK(0), "2026-12-25T08:00:00.000 UTC", 1798185600},
        {CLOCK(0), "2026-12-25 17:00+09", 1798185600},
        {CLOCK(0), "2026-12-25 13:30:00+05:30", 1798185600},
        {CLOCK(0), "2026-12-25 04:30:00 -0330", 1798185600},
        {CLOCK(3), "2026-12-25 08:00:00,5", 1798185600500},
        {LSN, "16/b374d848", 0x16B374D848},
        {COUNTER, "+007", 7},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        assert_int_equal(parse(cases[i].type, cases[i].text), cases[i].ticks);
    }
}

TEST(says_what_is_wrong) {
    static const struct {
        struct tl_time_type type;
        const char *text;
        const char *code;
        const char *message;
    } cases[] = {
        {CLOCK(3), "", "invalid_argument", "not a date and time"},
        {CLOCK(3), "2026-12-25T", "invalid_argument", "not a date and time"},
        {CLOCK(3), "2026-12-25 08:00:00.", "invalid_argument", "not a date and time"},
        {CLOCK(3), "2026-12-25 08:00:00.1234", "invalid_argument", "more digits"},
        {CLOCK(3), "2026-02-29", "invalid_argument", "days 1 to 28"},
        {CLOCK(3), "1900-02-29", "invalid_argument", "impossible date"},
        {CLOCK(3), "2026-25-12", "invalid_argument", "no month 25"},
        {CLOCK(3), "2026-12-25 24:00", "invalid_argument", "impossible time"},
        {CLOCK(3), "01/02/2026", "invalid_argument", "day-month order"},
        {CLOCK(3), "25.12.26 08:00", "invalid_argument", "day-month order"},
        {CLOCK(3), "2026-12-25 08:00 Asia/Tokyo", "invalid_argument", "not a supported time zone"},
        {CLOCK(3), "2026-12-25 08:00 PM", "invalid_argument", "24-hour"},
        {CLOCK(3), "2026-12-25 08:00+09 PM", "invalid_argument", "not a supported time zone"},
        {CLOCK(3), "2026-12-25 08:00+09 UTC", "invalid_argument", "contradicts itself"},
        {CLOCK(3), "2026-12-25 08:00+09 +10", "invalid_argument", "not a supported time zone"},
        {CLOCK(3), "2026-12-25 08:00+05:3", "invalid_argument", "not a supported time zone"},
        {CLOCK(3), "2026-12-25 08:00+05:60", "invalid_argument", "not a supported time zone"},
        {CLOCK(3), "31/02/2026", "invalid_argument", "impossible date"},
        {CLOCK(3), "2026-12-25 08:00+25", "invalid_argument", "not a supported time zone"},
        {CLOCK(9), "2262-04-11 23:47:16.854775808", "out_of_range", "outside the range"},
        {CLOCK(9), "99999999999999999999999999999999999999999-01-01", "out_of_range", "outside"},
        {LSN, "16", "invalid_argument", "not an LSN"},
        {LSN, "1/123456789", "invalid_argument", "up to 8 digits"},
        {LSN, "80000000/0", "out_of_range", "highest LSN"},
        {COUNTER, "1e3", "invalid_argument", "not an integer"},
        {COUNTER, "9223372036854775808", "out_of_range", "64 bits"},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        struct tl_fault fault;
        int64_t ticks;
        assert_false(tl_time_parse(cases[i].type, tl_str_of(cases[i].text), &ticks, &fault));
        assert_contains(fault.message, cases[i].message);
        assert_string_equal(tl_fault_name(fault.code), cases[i].code);
    }
}

TEST(other_text_spells_no_timestamp) {
    static const char *const texts[] = {"", "-", "soon", "5s", "1.5", "16/", "16/G"};
    for (size_t i = 0; i < TL_COUNT(texts); i++) {
        enum tl_time_kind kind;
        assert_false(tl_time_spelling(tl_str_of(texts[i]), &kind));
    }
}

TEST(agrees_with_the_c_library_on_every_day_of_four_centuries) {
    const struct tl_time_type type = CLOCK(0);
    for (time_t second = -6400000000; second < 6400000000; second += 86399) {
        struct tm fields;
        char expected[32];
        strftime(expected, sizeof expected, "%F %T", gmtime_r(&second, &fields));
        assert_string_equal(tl_time_print(type, second).text, expected);
        assert_int_equal(parse(type, expected), second);
    }
}

TEST(any_ticks_survive_printing) {
    uint64_t bits = 1;
    for (unsigned i = 0; i < 20000; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        struct tl_time_type type = ZONED(i % (TL_PRECISION_MAX + 1));
        assert_int_equal(parse(type, tl_time_print(type, (int64_t)bits).text), (int64_t)bits);
    }
}

TEST(names_types) {
    const struct tl_time_type datetime = {TL_KIND_CLOCK, TL_STYLE_DATETIME64, 9, NULL};
    assert_string_equal(tl_type_name(datetime).text, "DateTime64(9)");
    assert_string_equal(tl_type_name((struct tl_time_type)ZONED(6)).text,
                        "TIMESTAMP(6) WITH TIME ZONE");
    assert_string_equal(tl_type_name((struct tl_time_type)LSN).text, "PG_LSN");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_and_reads_back),
        cmocka_unit_test(reads_what_people_write),
        cmocka_unit_test(says_what_is_wrong),
        cmocka_unit_test(other_text_spells_no_timestamp),
        cmocka_unit_test(agrees_with_the_c_library_on_every_day_of_four_centuries),
        cmocka_unit_test(any_ticks_survive_printing),
        cmocka_unit_test(names_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

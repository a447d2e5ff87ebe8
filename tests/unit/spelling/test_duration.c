#include "unit.h"

#include "oracle/time/duration.h"

static int64_t parse(const char *text) {
    struct tl_fault fault;
    int64_t duration_ns = 0;
    if (!tl_duration_parse(tl_str_of(text), &duration_ns, &fault)) {
        fail_msg("%s", fault.message);
    }
    return duration_ns;
}

TEST(reads_and_prints) {
    static const struct {
        const char *text;
        int64_t duration_ns;
        const char *printed;
    } cases[] = {
        {"0", 0, "0s"},
        {"7ns", 7, "7ns"},
        {"1.5µs", 1500, "1.5us"},
        {"500ms", 500000000, "500ms"},
        {".25 S", 250000000, "250ms"},
        {"1500 milliseconds", 1500000000, "1.5s"},
        {"1min", 60000000000, "1m"},
        {"1m1ms", 60001000000, "1m0.001s"},
        {"1h30m", 5400000000000, "1h30m"},
        {"1.5 Hours", 5400000000000, "1h30m"},
        {"@ 1 hour, 30 mins", 5400000000000, "1h30m"},
        {"01:30", 5400000000000, "1h30m"},
        {"PT1H30M", 5400000000000, "1h30m"},
        {"P1DT2H3.5S", 93603500000000, "26h3.5s"},
        {"1 day 02:00:03.5", 93603500000000, "26h3.5s"},
        {" 2 weeks ", 1209600000000000, "336h"},
        {"9223372036854775807ns", INT64_MAX, "2562047h47m16.854775807s"},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        assert_int_equal(parse(cases[i].text), cases[i].duration_ns);
        assert_string_equal(tl_duration_print(cases[i].duration_ns).text, cases[i].printed);
        assert_int_equal(parse(cases[i].printed), cases[i].duration_ns);
    }
}

TEST(says_what_is_wrong) {
    static const struct {
        const char *text;
        const char *code;
        const char *message;
    } cases[] = {
        {"", "invalid_argument", "write it like"},
        {"soon", "invalid_argument", "write it like"},
        {"5", "invalid_argument", "units"},
        {"1h30", "invalid_argument", "units"},
        {"1,5s", "invalid_argument", "units"},
        {"-1s", "invalid_argument", "negative"},
        {"1s ago", "invalid_argument", "negative"},
        {"P1M", "invalid_argument", "vary in length"},
        {"P1H", "invalid_argument", "units"},
        {"PT", "invalid_argument", "write it like"},
        {"1 month", "invalid_argument", "vary in length"},
        {"0.5ns", "invalid_argument", "whole number"},
        {"0.1111111111111111111111111111111111111111111w", "invalid_argument", "whole number"},
        {"1:75", "invalid_argument", "hours:minutes:seconds"},
        {"9223372036854775807ns 1ns", "out_of_range", "292 years"},
        {"99999999999999999999999999999999999999999999w", "out_of_range", "292 years"},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        struct tl_fault fault;
        int64_t duration_ns;
        assert_false(tl_duration_parse(tl_str_of(cases[i].text), &duration_ns, &fault));
        assert_contains(fault.message, cases[i].message);
        assert_string_equal(tl_fault_name(fault.code), cases[i].code);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_and_prints),
        cmocka_unit_test(says_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

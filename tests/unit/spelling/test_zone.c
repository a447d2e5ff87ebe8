/* Zones from made-up files. tests/library/test_times.py compares the real ones with Python's. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "oracle/time/type_name.h"

static struct tl_buf file;
static int reads;

static const char *read_made_up(const char *name, struct tl_buf *bytes) {
    reads++;
    if (strncmp(name, "Test/", 5) != 0 || file.size == 0) {
        return "not there";
    }
    tl_buf_append(bytes, file.data, file.size);
    return NULL;
}

static void put_number(int64_t value, int size) {
    for (int i = size - 1; i >= 0; i--) {
        tl_buf_append(&file, &(uint8_t){(uint8_t)((uint64_t)value >> 8 * i)}, 1);
    }
}

/* At +01 until the second 1000, and then at +02. */
static void put_block(char version, int time_size) {
    tl_buf_append(&file, (char[20]){'T', 'Z', 'i', 'f', version}, 20);
    static const int counts[] = {0, 0, 0, 1, 2, 1};
    for (size_t i = 0; i < TL_COUNT(counts); i++) {
        put_number(counts[i], 4);
    }
    put_number(1000, time_size);
    put_number(1, 1);
    put_number(3600 << 16, 6);
    put_number(7200 << 16, 6);
    put_number(0, 1);
}

/* With no footer it is of version 1. */
static void make_file(const char *footer) {
    tl_buf_free(&file);
    put_block(footer != NULL ? '2' : '\0', 4);
    if (footer != NULL) {
        put_block('2', 8);
        tl_buf_printf(&file, "\n%s\n", footer);
    }
}

static struct tl_zone_data *decoded(void) {
    struct tl_zone_data *data = NULL;
    const char *cause = tl_zone_decode(tl_buf_str(&file), &data);
    assert_int_equal(cause == NULL, data != NULL);
    return data;
}

TEST(the_last_offset_lasts_without_a_rule) {
    static const char *const footers[] = {NULL, ""};
    for (size_t i = 0; i < TL_COUNT(footers); i++) {
        make_file(footers[i]);
        struct tl_zone_data *data = decoded();
        assert_int_equal(tl_zone_offset_s(data, INT64_MIN), 3600);
        assert_int_equal(tl_zone_offset_s(data, 999), 3600);
        assert_int_equal(tl_zone_offset_s(data, 1000), 7200);
        assert_int_equal(tl_zone_offset_s(data, INT64_MAX), 7200);
        assert_int_equal(tl_zone_readings(data, 4599).count, 1);
        assert_int_equal(tl_zone_readings(data, 4600).count, 0);
        assert_int_equal(tl_zone_readings(data, 8199).count, 0);
        assert_int_equal(tl_zone_readings(data, 8200).count, 1);
        free(data);
    }
}

TEST(every_form_of_rule_agrees_with_the_c_library) {
    static const char *const rules[] = {
        "<+0545>-5:45",
        "CET-1CEST,M3.5.0,M10.5.0/3",
        "IST-1GMT0,M10.5.0,M3.5.0/1",
        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
        "EET-2EEST,M3.4.4/50,M10.4.4/50",
        "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
        "AAA3:10:20BBB,J59/24,J60/30:30",
        "AAA3BBB,59,300",
    };
    for (size_t i = 0; i < TL_COUNT(rules); i++) {
        struct tl_zone_rule rule;
        assert_true(tl_zone_rule_parse(tl_str_of(rules[i]), &rule));
        setenv("TZ", rules[i], 1);
        tzset();
        /* Each half hour from 2099 into 2104, so through both kinds of fourth year. */
        for (time_t second = 4070908800; second < 4240000000; second += 1800) {
            struct tm fields;
            assert_int_equal(tl_zone_rule_offset_s(&rule, second),
                             localtime_r(&second, &fields)->tm_gmtoff);
        }
    }
}

TEST(summer_time_can_last_all_year) {
    struct tl_zone_rule rule;
    assert_true(tl_zone_rule_parse(TL_STR("EST5EDT,0/0,J365/25"), &rule));
    for (int64_t second = -40000000; second < 100000000; second += 3600) {
        assert_int_equal(tl_zone_rule_offset_s(&rule, second), -4 * 3600);
    }
}

TEST(damaged_files_are_refused) {
    static const char *const footers[] = {"CET",       "CET-1CEST",          "CET-16",
                                          "A1B,J0,J9", "A1B,M13.1.0,M1.1.0", "A1B,1,2,3"};
    for (size_t i = 0; i < TL_COUNT(footers); i++) {
        make_file(footers[i]);
        assert_null(decoded());
    }
    make_file("EET-2");
    while (file.size > 0) {
        file.size--;
        assert_null(decoded());
    }
    make_file(NULL);
    file.data[48] = 2; /* the transition's type */
    assert_null(decoded());
}

TEST(a_name_cannot_leave_the_directory) {
    static const char *const names[] = {
        "",
        "/etc/passwd",
        "../UTC",
        "Asia/../UTC",
        "Asia//Tokyo",
        "Asia/",
        ".",
        "a b",
        "localtime",
        "Asia/Tokyo_and_on_and_on_and_on_and_on_and_on_and_on_and_on_and_on"};
    struct tl_zones zones = {.read = read_made_up};
    struct tl_fault fault;
    reads = 0;
    for (size_t i = 0; i < TL_COUNT(names); i++) {
        assert_null(tl_zones_find(&zones, tl_str_of(names[i]), &fault));
    }
    assert_null(tl_zones_find(&zones, TL_STR("Test/A\0"), &fault));
    assert_int_equal(reads, 0);
}

TEST(a_zone_is_read_once_and_the_cache_has_a_bound) {
    struct tl_zones zones = {.read = read_made_up};
    struct tl_fault fault;
    make_file("");
    reads = 0;
    const struct tl_zone *first = tl_zones_find(&zones, TL_STR("Test/A"), &fault);
    assert_non_null(first);
    assert_ptr_equal(tl_zones_find(&zones, TL_STR("Test/A"), &fault), first);
    assert_int_equal(reads, 1);
    for (int i = 0; i < 3000; i++) {
        char name[32];
        snprintf(name, sizeof name, "Test/B%d", i);
        assert_int_equal(tl_zones_find(&zones, tl_str_of(name), &fault) != NULL, i < 2047);
    }
    assert_contains(fault.message, "too many zones");
    assert_ptr_equal(tl_zones_find(&zones, TL_STR("Test/A"), &fault), first);
    tl_zones_free(&zones);
}

TEST(any_ticks_survive_printing_in_a_zone) {
    struct tl_zones zones = {.read = read_made_up};
    struct tl_fault fault;
    struct tl_time_type type;
    make_file("AAA-15BBB15,M3.5.0,M10.5.0/3");
    assert_true(tl_type_from_name(&zones, TL_STR("DateTime64(0, 'Test/A')"), &type, &fault));
    uint64_t bits = 1;
    for (unsigned i = 0; i < 20000; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        int64_t ticks = i < 10 ? INT64_MIN : i < 20 ? INT64_MAX : (int64_t)bits;
        int64_t parsed;
        type.precision = i % (TL_PRECISION_MAX + 1);
        assert_true(
            tl_time_parse(type, tl_str_of(tl_time_print(type, ticks).text), &parsed, &fault));
        assert_int_equal(parsed, ticks);
    }
    tl_zones_free(&zones);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_offset_lasts_without_a_rule),
        cmocka_unit_test(every_form_of_rule_agrees_with_the_c_library),
        cmocka_unit_test(summer_time_can_last_all_year),
        cmocka_unit_test(damaged_files_are_refused),
        cmocka_unit_test(a_name_cannot_leave_the_directory),
        cmocka_unit_test(a_zone_is_read_once_and_the_cache_has_a_bound),
        cmocka_unit_test(any_ticks_survive_printing_in_a_zone),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    tl_buf_free(&file);
    return failed;
}

#include "oracle/oracle.h"
#include "unit.h"

#define DAY_NS (86400 * TL_SECOND_NS)
#define START_NS (1893456000 * TL_SECOND_NS)

static struct tl_oracle_record clock_record(unsigned precision) {
    return (struct tl_oracle_record){.type = {TL_KIND_CLOCK, TL_STYLE_TIMESTAMP, precision, NULL},
                                     .max_drift_ns = TL_DEFAULT_MAX_DRIFT_NS};
}

static void pass(struct tl_oracle *oracle, struct tl_moment *moment, int64_t duration_ns) {
    moment->monotonic_ns += duration_ns;
    moment->majority_ns += duration_ns;
    tl_oracle_observe(oracle, *moment);
}

TEST(one_wrong_clock_changes_nothing) {
    int64_t reached;
    assert_true(tl_majority_reached((int64_t[]){100, DAY_NS, 101}, 3, 3, &reached));
    assert_int_equal(reached, 101);
    assert_true(tl_majority_reached((int64_t[]){-DAY_NS, 100, 101}, 3, 3, &reached));
    assert_int_equal(reached, 100);
    assert_true(tl_majority_reached((int64_t[]){DAY_NS, 100}, 2, 3, &reached));
    assert_int_equal(reached, 100);
    assert_true(tl_majority_reached((int64_t[]){5, DAY_NS, 1, DAY_NS, 4}, 5, 5, &reached));
    assert_int_equal(reached, 5);
    assert_false(tl_majority_reached((int64_t[]){1, 2}, 2, 5, &reached));
}

TEST(a_clock_that_is_ahead_runs_slow_until_it_is_caught_up) {
    struct tl_clock clock = {START_NS, 0};
    int64_t shown = START_NS;
    struct tl_moment moment = {0, START_NS - TL_SECOND_NS};
    for (int second = 1; second <= 40; second++) {
        moment.monotonic_ns += TL_SECOND_NS;
        moment.majority_ns += TL_SECOND_NS;
        int64_t now = tl_clock_read(&clock, moment);
        assert_in_range(now - shown, TL_SECOND_NS * 31 / 32, TL_SECOND_NS);
        assert_int_equal(now == moment.majority_ns, second >= 32);
        shown = now;
    }
}

/* The wall clock is stepped back and forth, also several times within one tick. */
TEST(writes_never_repeat_and_stay_under_the_ceiling) {
    for (unsigned precision = 0; precision <= TL_PRECISION_MAX; precision++) {
        struct tl_moment moment = {0, START_NS};
        struct tl_oracle oracle;
        tl_oracle_start(&oracle, clock_record(precision), moment, TL_USUAL_WINDOW_NS);
        int64_t issued = 0;
        int granted = 0;
        for (int64_t step = 0; step < 20000; step++) {
            moment.majority_ns += (step * 7919 % 2001 - 1000) * TL_MICROSECOND_NS;
            pass(&oracle, &moment, step % 5 == 0 ? 900 * TL_MICROSECOND_NS : 0);
            int64_t first;
            if (tl_oracle_next(&oracle, 1, 0, &first) == TL_GRANTED) {
                assert_true(first > issued && first >= oracle.now &&
                            first <= oracle.now + oracle.drift);
                issued = first;
                granted++;
            }
            tl_oracle_reserve(&oracle);
            assert_true(issued <= oracle.record.ceiling);
            if (step % 997 == 0) {
                tl_oracle_start(&oracle, oracle.record, moment, TL_USUAL_WINDOW_NS);
            }
        }
        assert_true(granted > 2);
    }
}

TEST(a_busy_oracle_renews_its_ceiling_a_few_times_a_second) {
    for (unsigned precision = 0; precision <= TL_PRECISION_MAX; precision += 3) {
        struct tl_moment moment = {0, START_NS};
        struct tl_oracle oracle;
        tl_oracle_start(&oracle, clock_record(precision), moment, TL_USUAL_WINDOW_NS);
        tl_oracle_reserve(&oracle);
        int renewals = 0;
        for (int millisecond = 0; millisecond < 10000; millisecond++) {
            int64_t first;
            pass(&oracle, &moment, TL_MILLISECOND_NS);
            tl_oracle_next(&oracle, 2, 0, &first);
            renewals += tl_oracle_reserve(&oracle);
        }
        assert_in_range(renewals, 9, 100);
    }
}

TEST(quick_failovers_pile_up_no_lead) {
    for (unsigned precision = 0; precision <= TL_PRECISION_MAX; precision += 3) {
        struct tl_moment moment = {0, START_NS};
        struct tl_oracle oracle = {.record = clock_record(precision)};
        for (int leader_epoch = 0; leader_epoch < 1000; leader_epoch++) {
            tl_oracle_start(&oracle, oracle.record, moment, TL_USUAL_WINDOW_NS);
            tl_oracle_reserve(&oracle);
            pass(&oracle, &moment, 20 * TL_MILLISECOND_NS);
            assert_int_equal(oracle.now_ns, moment.majority_ns);
            assert_true(tl_ticks_ns(oracle.record.type, oracle.record.ceiling) <=
                        moment.majority_ns + TL_USUAL_WINDOW_NS);
        }
    }
}

TEST(failovers_add_nothing_to_a_lead_that_is_there) {
    struct tl_moment moment = {0, START_NS};
    struct tl_oracle oracle = {.record = clock_record(3)};
    for (int leader_epoch = 0; leader_epoch < 1000; leader_epoch++) {
        tl_oracle_start(&oracle, oracle.record, moment, TL_USUAL_WINDOW_NS);
        tl_oracle_reserve(&oracle);
        assert_true(oracle.now_ns <= START_NS + moment.monotonic_ns);
        moment.majority_ns = START_NS - DAY_NS;
        pass(&oracle, &moment, 20 * TL_MILLISECOND_NS);
        assert_true(oracle.now + oracle.drift > oracle.last);
    }
}

TEST(greedy_writers_lead_the_clock_by_a_burst_at_most_and_get_every_tick) {
    for (int64_t count = 1; count <= 50; count += 7) {
        struct tl_moment moment = {0, START_NS};
        struct tl_oracle oracle;
        tl_oracle_start(&oracle, clock_record(3), moment, TL_USUAL_WINDOW_NS);
        int64_t granted = 0;
        for (int millisecond = 0; millisecond < 2000; millisecond++) {
            for (int64_t first; tl_oracle_next(&oracle, count, 0, &first) == TL_GRANTED;) {
                granted += count;
            }
            assert_in_range(oracle.last - oracle.now, 0, 50);
            pass(&oracle, &moment, TL_MILLISECOND_NS);
        }
        assert_in_range(granted, 2000, 2050);
    }
}

TEST(a_lead_that_writers_did_not_make_slows_them_and_drains) {
    struct tl_oracle oracle;
    struct tl_moment moment = {0, START_NS};
    int64_t ticks;
    tl_oracle_start(&oracle, clock_record(3), moment, TL_USUAL_WINDOW_NS);
    tl_oracle_finalize(&oracle, oracle.now + 500);
    assert_int_equal(tl_oracle_next(&oracle, 50, 0, &ticks), TL_GRANTED);
    assert_int_equal(tl_oracle_next(&oracle, 1, 0, &ticks), TL_GRANT_LATER);
    assert_int_equal(ticks, oracle.now + 2);
    for (int millisecond = 1; millisecond <= 1100; millisecond++) {
        int64_t before = oracle.last;
        pass(&oracle, &moment, TL_MILLISECOND_NS);
        while (tl_oracle_next(&oracle, 1, 0, &ticks) == TL_GRANTED) {
        }
        assert_int_equal(oracle.last - before, millisecond > 1000 || millisecond % 2 == 0);
    }
    assert_int_equal(oracle.last - oracle.now, 50);
}

TEST(a_wide_max_drift_widens_the_burst) {
    struct tl_oracle oracle;
    tl_oracle_start(&oracle, clock_record(3), (struct tl_moment){0, START_NS}, TL_USUAL_WINDOW_NS);
    tl_oracle_set_limits(&oracle, 20 * TL_SECOND_NS, 0);
    for (int64_t first; tl_oracle_next(&oracle, 1, 0, &first) == TL_GRANTED;) {
    }
    assert_int_equal(oracle.last - oracle.now, 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_clock_changes_nothing),
        cmocka_unit_test(a_clock_that_is_ahead_runs_slow_until_it_is_caught_up),
        cmocka_unit_test(writes_never_repeat_and_stay_under_the_ceiling),
        cmocka_unit_test(a_busy_oracle_renews_its_ceiling_a_few_times_a_second),
        cmocka_unit_test(quick_failovers_pile_up_no_lead),
        cmocka_unit_test(failovers_add_nothing_to_a_lead_that_is_there),
        cmocka_unit_test(greedy_writers_lead_the_clock_by_a_burst_at_most_and_get_every_tick),
        cmocka_unit_test(a_lead_that_writers_did_not_make_slows_them_and_drains),
        cmocka_unit_test(a_wide_max_drift_widens_the_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

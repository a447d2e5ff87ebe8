/* Merging calls into one request, and splitting them again. */
#include "stage.h"

static void many_next(struct outcome **calls, size_t count) {
    for (size_t i = 0; i < count; i++) {
        calls[i] = next_on("t", 1);
    }
}

TEST(neighbours_share_a_request) {
    stage_open_ready(NULL);
    struct outcome *reads[] = {ts_on("t"), ts_on("t")};
    struct outcome *writes[] = {next_on("t", 2), next_on("t", 5), next_on("t", 1)};
    answer(expect("ts ['t']"), "[2,10]");
    answer(expect("next ['t', 8, *"), "[2,11]");
    expect_nothing();
    assert_got(reads[0], 10);
    assert_got(reads[1], 10);
    assert_got(writes[0], 11);
    assert_got(writes[1], 13);
    assert_got(writes[2], 18);
}

TEST(a_call_never_joins_a_request_already_sent) {
    stage_open_ready(NULL);
    ts_on("t");
    uint64_t first = expect("ts ['t']");
    struct outcome *later = ts_on("t");
    uint64_t second = expect("ts ['t']");
    answer(first, "[2,10]");
    assert_int_equal(later->ends, 0);
    answer(second, "[2,11]");
    assert_got(later, 11);
}

TEST(no_call_passes_another) {
    stage_open_ready(NULL);
    ts_on(NULL);
    sql("SET timeline = t");
    ts_on(NULL);
    ts_on("t");
    expect("ts [nil]");
    expect("sql *");
    expect("ts [nil]");
    expect("ts ['t']");
}

TEST(merging_can_be_switched_off) {
    stage_open_ready(TL_CLIENT_OPTIONS(.no_merging = true));
    next_on("t", 1);
    next_on("t", 1);
    expect("next ['t', 1, *");
    expect("next ['t', 1, *");
}

TEST(a_short_run_does_not_stall_the_calls_behind_it) {
    stage_open_ready(NULL);
    next_on("t", 1);
    next_on("t", 1);
    ts_on("t");
    expect("next ['t', 1, *");
    expect("next ['t', 1, *");
    expect("ts ['t']");
}

TEST(a_refused_merge_is_split_ahead_of_later_calls) {
    static const char *const codes[] = {"too_far_ahead", "out_of_range", "timeout"};
    for (size_t i = 0; i < TL_COUNT(codes); i++) {
        stage_open_ready(NULL);
        struct outcome *calls[2];
        many_next(calls, 2);
        uint64_t merged = expect("next ['t', 2, {'timeout_ms'=>3750, 'merged'=>true}]");
        sql("SET timeline = u");
        expect_nothing();
        refuse_with(merged, codes[i]);
        answer(expect("next ['t', 1, *"), "[2,10]");
        refuse_with(expect("next ['t', 1, *"), codes[i]);
        expect("sql *");
        assert_got(calls[0], 10);
        assert_contains(calls[1]->message, codes[i]);
        stage_close(NULL);
    }
}

TEST(other_refusals_reach_every_merged_call) {
    stage_open_ready(NULL);
    struct outcome *calls[2];
    many_next(calls, 2);
    refuse_with(expect("next ['t', 2, *"), "unknown_object");
    assert_ended(calls[0], TL_ERR_UNKNOWN_OBJECT);
    assert_ended(calls[1], TL_ERR_UNKNOWN_OBJECT);
}

TEST(the_millisecond_domain_is_asked_for_at_most_1000) {
    stage_open_ready(NULL);
    struct outcome *calls[2500];
    many_next(calls, TL_COUNT(calls));
    answer(expect("next ['t', 1000, *"), "[1,0]");
    answer(expect("next ['t', 1000, *"), "[1,1000]");
    answer(expect("next ['t', 500, *"), "[1,2000]");
    for (size_t i = 0; i < TL_COUNT(calls); i++) {
        assert_got(calls[i], i);
    }
}

TEST(other_domains_are_asked_for_more_until_they_refuse) {
    stage_open_ready(NULL);
    struct outcome *calls[8000];
    many_next(calls, TL_COUNT(calls));
    answer(expect("next ['t', 1000, *"), "[2,0]");
    answer(expect("next ['t', 2000, *"), "[2,1000]");
    refuse_with(expect("next ['t', 4000, *"), "too_far_ahead");
    answer(expect("next ['t', 2000, *"), "[2,3000]");
    expect("next ['t', 2000, *");
    assert_got(calls[4999], 4999);
}

TEST(counts_that_would_overflow_do_not_merge) {
    stage_open_ready(NULL);
    next_on("t", INT64_MAX);
    next_on("t", INT64_MAX);
    expect("next ['t', 9223372036854775807, *");
    expect("next ['t', 9223372036854775807, *");
}

TEST(one_merged_call_can_leave_without_the_others) {
    stage_open_ready(NULL);
    struct outcome *calls[3];
    many_next(calls, 3);
    uint64_t merged = expect("next ['t', 3, *");
    tl_core_cancel(core, calls[1]->call);
    expect_nothing();
    assert_ended(calls[1], TL_ERR_CANCELLED);
    answer(merged, "[2,10]");
    assert_got(calls[0], 10);
    assert_got(calls[2], 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(neighbours_share_a_request),
        STAGED(a_call_never_joins_a_request_already_sent),
        STAGED(no_call_passes_another),
        STAGED(merging_can_be_switched_off),
        STAGED(a_short_run_does_not_stall_the_calls_behind_it),
        STAGED(a_refused_merge_is_split_ahead_of_later_calls),
        STAGED(other_refusals_reach_every_merged_call),
        STAGED(the_millisecond_domain_is_asked_for_at_most_1000),
        STAGED(other_domains_are_asked_for_more_until_they_refuse),
        STAGED(counts_that_would_overflow_do_not_merge),
        STAGED(one_merged_call_can_leave_without_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

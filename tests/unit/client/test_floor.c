/* The alarm for a timeline that goes back. */
#include "stage.h"

static struct outcome *ts_gives(const char *timeline, const char *result) {
    struct outcome *call = ts_on(timeline);
    answer(expect("ts *"), result);
    return call;
}

static struct outcome *next_gives(const char *timeline, int64_t count, const char *result) {
    struct outcome *call = next_on(timeline, count);
    answer(expect("next *"), result);
    return call;
}

static void run_statement(const char *statement) {
    sql(statement);
    answer(expect("sql *"), EMPTY_ROWS);
}

TEST(the_global_timeline_may_stand_still_but_not_go_back) {
    stage_open_ready(NULL);
    ts_gives(NULL, "[1,100]");
    struct outcome *call = ts_gives(NULL, "[1,100]");
    assert_got(call, 100);
    break_session();
    welcome("hello *");
    call = ts_gives(NULL, "[1,99]");
    assert_ended(call, TL_ERR_WENT_BACK);
    assert_contains(call->message, "gave 99 after 100");
    call = next_gives(NULL, 1, "[1,100]");
    assert_ended(call, TL_ERR_WENT_BACK);
}

TEST(a_write_timestamp_never_repeats_whatever_was_dropped) {
    stage_open_ready(NULL);
    next_gives("t", 10, "[2,100]");
    run_statement("DROP TIMELINE t");
    struct outcome *call = next_gives("t", 1, "[2,109]");
    assert_ended(call, TL_ERR_WENT_BACK);
    call = next_gives("t", 1, "[3,5]");
    assert_got(call, 5);
}

TEST(finalize_raises_the_floor) {
    stage_open_ready(NULL);
    submit((struct tl_core_order){.method = TL_CORE_FINALIZE, .text = "mz_system", .ts = {1, 500}});
    answer(expect("finalize ['mz_system', [1, 500]]"), "null");
    struct outcome *call = ts_gives("mz_system", "[1,499]");
    assert_ended(call, TL_ERR_WENT_BACK);
}

TEST(replies_to_pipelined_requests_are_not_compared) {
    stage_open_ready(TL_CLIENT_OPTIONS(.no_merging = true));
    struct outcome *early = ts_on(NULL);
    ts_on(NULL);
    uint64_t first = expect("ts *");
    answer(expect("ts *"), "[1,101]");
    answer(first, "[1,100]");
    assert_got(early, 100);
}

TEST(set_gives_the_sessions_timeline_a_new_meaning) {
    stage_open_ready(NULL);
    ts_on(NULL);
    uint64_t before = expect("ts *");
    sql("SET timeline = t");
    uint64_t set = expect("sql *");
    answer(before, "[1,100]");
    answer(set, EMPTY_ROWS);
    struct outcome *call = ts_gives(NULL, "[1,0]");
    assert_got(call, 0);
}

TEST(this_session_may_create_a_timeline_anew) {
    stage_open_ready(NULL);
    ts_gives("t", "[1,100]");
    run_statement("DROP TIMELINE t");
    struct outcome *call = ts_gives("t", "[1,0]");
    assert_got(call, 0);
}

TEST(no_named_timeline_may_go_back_until_it_is_set_again) {
    stage_open_ready(NULL);
    ts_gives("t", "[1,100]");
    struct outcome *call = ts_gives("t", "[1,0]");
    assert_ended(call, TL_ERR_WENT_BACK);
    run_statement("SET timeline = t");
    call = ts_gives("t", "[1,0]");
    assert_got(call, 0);
}

TEST(the_sessions_timeline_may_not_go_back) {
    stage_open_ready(NULL);
    run_statement("SET timeline = t");
    ts_gives(NULL, "[2,100]");
    struct outcome *call = ts_gives(NULL, "[2,99]");
    assert_ended(call, TL_ERR_WENT_BACK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(the_global_timeline_may_stand_still_but_not_go_back),
        STAGED(a_write_timestamp_never_repeats_whatever_was_dropped),
        STAGED(finalize_raises_the_floor),
        STAGED(replies_to_pipelined_requests_are_not_compared),
        STAGED(set_gives_the_sessions_timeline_a_new_meaning),
        STAGED(this_session_may_create_a_timeline_anew),
        STAGED(no_named_timeline_may_go_back_until_it_is_set_again),
        STAGED(the_sessions_timeline_may_not_go_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

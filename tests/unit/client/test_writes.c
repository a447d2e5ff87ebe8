/* Tracked writes: their tokens, their repeats, and the `finish` that follows a failed call. */
#include "stage.h"

#define NEXT_FOR(token) \
    "next [nil, 2, {'timeout_ms'=>800, 'writing'=>['a', 'b'], 'token'=>" token "}]"
#define FINISH_FIRST_TOKEN "finish [nil, {'token'=>[7, 1]}]"

static const struct tl_core_order finish_40 = {.method = TL_CORE_FINISH, .ts = {1, 40}};

static void open_stage(void) {
    stage_open_ready(TL_CLIENT_OPTIONS(.timeout_ms = 1000));
}

static struct outcome *open_write(void) {
    static const char *const names[] = {"a", "b"};
    return submit(tl_core_next_for(NULL, 2, names, 2, NULL));
}

TEST(each_write_goes_alone_with_a_token_of_its_own) {
    open_stage();
    struct outcome *first = open_write();
    struct outcome *second = open_write();
    answer(expect(NEXT_FOR("[7, 1]")), "[1,40]");
    answer(expect(NEXT_FOR("[7, 2]")), "[1,42]");
    assert_got(first, 40);
    assert_got(second, 42);
    expect_nothing();
}

TEST(a_repeat_keeps_its_token_in_a_new_session) {
    open_stage();
    struct outcome *call = open_write();
    expect(NEXT_FOR("[7, 1]"));
    break_session();
    answer(expect("hello *"), "{'version':1,'session':9,'leader':'a','members':['a','b','c']}");
    open_write();
    answer(expect(NEXT_FOR("[7, 1]")), "[1,40]");
    assert_got(call, 40);
    expect(NEXT_FOR("[9, 2]"));
}

TEST(a_repeat_may_answer_below_a_later_timestamp) {
    open_stage();
    struct outcome *call = open_write();
    ts_on(NULL);
    expect("next *");
    answer(expect("ts *"), "[1,50]");
    break_session();
    welcome("hello *");
    answer(expect("next *"), "[1,40]");
    assert_got(call, 40);
    expect_nothing();
}

TEST(a_cancelled_write_is_finished_by_its_token) {
    open_stage();
    struct outcome *call = open_write();
    uint64_t id = expect("next *");
    tl_core_cancel(core, call->call);
    expect("cancel *");
    assert_ended(call, TL_ERR_CANCELLED);
    answer(id, "[1,40]");
    answer(expect(FINISH_FIRST_TOKEN), "null");
    expect_nothing();
}

TEST(a_refused_repeat_is_finished_by_its_token) {
    open_stage();
    struct outcome *call = open_write();
    refuse(expect("next *"), UNAVAILABLE);
    welcome("hello *");
    refuse_with(expect("next *"), "unknown_object");
    assert_ended(call, TL_ERR_UNAVAILABLE);
    expect(FINISH_FIRST_TOKEN);
}

TEST(a_write_that_was_never_sent_needs_no_finish) {
    open_stage();
    break_session();
    struct outcome *call = open_write();
    tl_core_cancel(core, call->call);
    welcome("hello *");
    assert_ended(call, TL_ERR_CANCELLED);
    expect_nothing();
}

TEST(the_finish_of_a_failed_write_outlasts_its_deadline_and_its_connection) {
    stage_open_ready(TL_CLIENT_OPTIONS(.timeout_ms = 20, .calls_max = 1));
    struct outcome *call = open_write();
    expect("next *");
    pass_ms(100);
    assert_ended(call, TL_ERR_TIMEOUT);
    expect(FINISH_FIRST_TOKEN);
    break_session();
    pass_ms(100);
    welcome("hello *");
    answer(expect(FINISH_FIRST_TOKEN), "null");
    expect_nothing();
}

TEST(a_finish_that_times_out_goes_on_in_the_background) {
    open_stage();
    struct outcome *call = submit_with(finish_40, (struct tl_call_options){.timeout_ms = 20});
    expect("finish [[1, 40]]");
    pass_ms(100);
    assert_ended(call, TL_ERR_TIMEOUT);
    refuse_with(expect("finish [[1, 40]]"), "timeout");
    expect_nothing();
}

TEST(a_refused_finish_is_not_repeated) {
    open_stage();
    struct outcome *call = submit(finish_40);
    refuse_with(expect("finish *"), "unknown_object");
    assert_ended(call, TL_ERR_UNKNOWN_OBJECT);
    expect_nothing();
}

TEST(a_statement_that_opens_a_write_has_no_token_and_is_not_repeated) {
    open_stage();
    struct outcome *call = sql("SELECT next_ts() FOR a");
    expect("sql *");
    break_session();
    welcome("hello *");
    assert_ended(call, TL_ERR_UNAVAILABLE);
    expect_nothing();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(each_write_goes_alone_with_a_token_of_its_own),
        STAGED(a_repeat_keeps_its_token_in_a_new_session),
        STAGED(a_repeat_may_answer_below_a_later_timestamp),
        STAGED(a_cancelled_write_is_finished_by_its_token),
        STAGED(a_refused_repeat_is_finished_by_its_token),
        STAGED(a_write_that_was_never_sent_needs_no_finish),
        STAGED(the_finish_of_a_failed_write_outlasts_its_deadline_and_its_connection),
        STAGED(a_finish_that_times_out_goes_on_in_the_background),
        STAGED(a_refused_finish_is_not_repeated),
        STAGED(a_statement_that_opens_a_write_has_no_token_and_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

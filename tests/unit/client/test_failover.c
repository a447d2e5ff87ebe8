/* Staying with a node, leaving it, and what becomes of the calls under way. */
#include "stage.h"

static const char *const orders[] = {"orders"};

/* Returns for how many milliseconds the session stays on its link, up to `limit_ms`. */
static int stay_ms(int limit_ms) {
    const struct tl_core_link *link = session_link();
    int ms = 0;
    for (; ms < limit_ms && !link->dropped; ms++) {
        pass_ms(1);
    }
    return ms;
}

/* A session that would be lost with its connection. */
static void open_bound(void) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    sql("SET timeline = t");
    answer(expect("sql *"), EMPTY_ROWS);
}

static void set_serving(bool serves) {
    node('a')->serves = node('b')->serves = node('c')->serves = serves;
}

TEST(repeats_safe_calls_in_order_under_new_ids) {
    stage_open_ready(NULL);
    ts_on("t");
    struct outcome *create = sql("CREATE TIMELINE x");
    sql("/* a /* nested */ note */ set timeline = t");
    next_on("t", 3);
    expect("ts ['t']");
    expect("sql ['CREATE *");
    expect("sql ['/* *");
    uint64_t last = expect("next ['t', 3, *");
    break_session();
    assert_ended(create, TL_ERR_UNAVAILABLE);
    ts_on("later");
    welcome("hello *");
    assert_true(expect("ts ['t']") > last);
    expect("sql ['/* *");
    expect("next ['t', 3, *");
    expect("ts ['later']");
    expect_nothing();
}

TEST(repeats_any_statement_from_not_leader_on) {
    stage_open_ready(NULL);
    struct outcome *before = sql("DROP TIMELINE x");
    sql("DROP TIMELINE y");
    sql("DROP TIMELINE z");
    expect("sql ['DROP TIMELINE x'*");
    refuse(expect("sql ['DROP TIMELINE y'*"), NOT_LEADER);
    assert_ended(before, TL_ERR_UNAVAILABLE);
    welcome("hello *");
    expect("sql ['DROP TIMELINE y'*");
    expect("sql ['DROP TIMELINE z'*");
}

TEST(a_statement_in_doubt_fails_alone_and_the_session_stays) {
    stage_open_ready(NULL);
    submit(tl_core_order_on(TL_CORE_ACQUIRE, orders, 1, NULL));
    answer(expect("acquire *"), "{'ts':[1,40],'ready':true,'hold':5}");
    const struct tl_core_link *link = session_link();
    int64_t trusted_ns = tl_core_trusted_until_ns(core, 5);
    pass_ms(100);
    struct outcome *drop = sql("DROP TIMELINE x");
    uint64_t id = expect("sql *");
    notify("session", "[{4:'kept'}]");
    refuse(id, UNAVAILABLE);
    assert_ended(drop, TL_ERR_UNAVAILABLE);
    assert_int_equal(tl_core_trusted_until_ns(core, 5), trusted_ns);

    ts_on(NULL);
    answer(expect("ping []"), "null");
    expect("ts *");
    assert_ptr_equal(session_link(), link);
    break_session();
    expect("hello [{'version'=>1, 'lease_ms'=>10000, 'resume'=>{'session'=>7, 'attempt'=>1, "
           "'state'=>{4=>'kept'}}, *");
}

TEST(leaves_a_node_that_has_given_up_on_a_leader) {
    stage_open_ready(NULL);
    sql("SET timeline = t");
    ts_on(NULL);
    node('a')->serves = false;
    refuse(expect("sql *"), UNAVAILABLE);
    assert_string_equal(await_session(), "b");
    welcome("hello *");
    expect("sql ['SET *");
    expect("ts *");
}

TEST(without_a_lease_a_session_waits_out_a_long_election) {
    open_bound();
    const struct tl_core_link *link = session_link();
    set_serving(false);
    struct outcome *first = ts_on("t");
    struct outcome *last = next_on("t", 1);
    refuse(expect("ts *"), UNAVAILABLE);
    refuse(expect("next *"), UNAVAILABLE);
    assert_ended(first, TL_ERR_UNAVAILABLE); /* the one behind it might have passed it */
    for (int i = 0; i < 50; i++) {
        refuse(expect("ping []"), UNAVAILABLE);
        expect_nothing();
        pass_ms(150);
    }
    set_serving(true);
    answer(expect("ping []"), "null");
    answer(expect("next *"), "[1,9]");
    assert_got(last, 9);
    assert_ptr_equal(session_link(), link);
}

TEST(without_a_lease_a_release_in_doubt_is_sent_again) {
    open_bound();
    submit_with(tl_core_order_on(TL_CORE_ACQUIRE, orders, 1, NULL),
                (struct tl_call_options){.timeout_ms = 100});
    uint64_t id = expect("acquire *");
    pass_ms(100);
    answer(id, "{'ts':[1,40],'ready':true,'hold':5}");
    for (int i = 0; i < 2; i++) {
        refuse(expect("release [5]"), UNAVAILABLE);
        answer(expect("ping []"), "null");
    }
    answer(expect("release [5]"), "null");
    expect_nothing();
}

TEST(a_call_that_ends_during_an_election_is_unavailable) {
    stage_open_ready(NULL);
    set_serving(false);
    struct outcome *call = submit_with((struct tl_core_order){.method = TL_CORE_TS},
                                       (struct tl_call_options){.timeout_ms = 2000});
    pass_ms(2000);
    assert_ended(call, TL_ERR_UNAVAILABLE);
}

TEST(stays_while_the_leader_changes) {
    stage_open_ready(NULL);
    struct outcome *call = ts_on(NULL);
    uint64_t id = expect("ts *");
    set_serving(false);
    assert_int_equal(stay_ms(8000), 8000);
    elect('c');
    node('c')->serves = true;
    assert_int_equal(stay_ms(149), 149);
    node('a')->serves = true;
    assert_int_equal(stay_ms(3000), 3000);
    answer(id, "[1,9]");
    assert_got(call, 9);
}

TEST(stays_with_a_node_whose_next_waits_for_the_clock) {
    stage_open_ready(NULL);
    struct outcome *call = next_on(NULL, 1000);
    uint64_t id = expect("next *");
    assert_int_equal(stay_ms(10000), 10000);
    assert_int_equal(node('b')->dials, 1);
    answer(id, "[1,9]");
    assert_got(call, 9);
}

TEST(stays_with_a_far_node_that_is_slow_to_answer_a_probe) {
    stage_open(NULL);
    node('a')->round_trip_us = 200000;
    node('b')->down = node('c')->down = true;
    next_on(NULL, 1000);
    uint64_t id = expect("hello *");
    pass_ms(200);
    answer(id, "{'session':7}");
    node('a')->round_trip_us *= 3;
    node('b')->down = false;
    assert_int_equal(stay_ms(10000), 10000);
}

TEST(leaves_a_node_that_is_frozen_or_cut_off_within_a_second) {
    for (int frozen = 0; frozen < 2; frozen++) {
        stage_open_ready(NULL);
        node('a')->frozen = frozen;
        node('a')->serves = false;
        struct outcome *call = ts_on(NULL);
        assert_int_equal(stay_ms(5000), 1000);
        pass_ms(20);
        assert_string_equal(session_link()->address, "b");
        welcome("hello *");
        answer(expect("ts *"), "[1,9]");
        assert_got(call, 9);
        stage_close(NULL);
    }
}

TEST(leaves_a_frozen_node_behind_a_balancer) {
    stage_open_at("p", NULL);
    node('a')->frozen = node('b')->frozen = node('c')->frozen = true;
    next_on(NULL, 1);
    welcome("hello *");
    node('p')->frozen = true;
    pass_ms(600);
    tl_buf_consume(&link_to("p")->out, link_to("p")->out.size); /* it went to the frozen node */
    node('p')->frozen = false;
    assert_in_range(stay_ms(5000), 1, 900);
    assert_string_equal(await_session(), "p");
}

TEST(is_slower_to_leave_if_that_loses_the_session) {
    open_bound();
    node('a')->frozen = true;
    struct outcome *call = ts_on(NULL);
    assert_in_range(stay_ms(10000), 3000, 4000);
    assert_ended(call, TL_ERR_SESSION_LOST);
}

TEST(a_pause_of_the_client_blames_no_node) {
    stage_open_ready(NULL);
    node('a')->frozen = true;
    ts_on(NULL);
    pass_ms(600);
    now_ns += 60 * TL_SECOND_NS;
    assert_string_equal(session_link()->address, "a");
}

TEST(leaves_a_node_that_never_answers_hello) {
    stage_open(NULL);
    ts_on(NULL);
    assert_in_range(stay_ms(10000), 3000, 4000);
    assert_string_equal(await_session(), "b");
}

TEST(leaves_a_dead_connection_to_a_node_that_serves) {
    stage_open_ready(NULL);
    ts_on(NULL);
    assert_in_range(stay_ms(10000), 3500, 4000);
}

TEST(leaves_a_peer_that_talks_nonsense) {
    static const char *const messages[] = {"7", "[1,999,null,null]", "[2,'session',[3]]",
                                           "[2,'rows',[]]", "[1,'x',null,null]"};
    for (size_t i = 0; i < TL_COUNT(messages); i++) {
        stage_open_ready(NULL);
        struct tl_core_link *link = session_link();
        deliver_on(link, "%s", messages[i]);
        assert_true(link->dropped);
        expect("hello *");
        stage_close(NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(repeats_safe_calls_in_order_under_new_ids),
        STAGED(repeats_any_statement_from_not_leader_on),
        STAGED(a_statement_in_doubt_fails_alone_and_the_session_stays),
        STAGED(leaves_a_node_that_has_given_up_on_a_leader),
        STAGED(without_a_lease_a_session_waits_out_a_long_election),
        STAGED(without_a_lease_a_release_in_doubt_is_sent_again),
        STAGED(a_call_that_ends_during_an_election_is_unavailable),
        STAGED(stays_while_the_leader_changes),
        STAGED(stays_with_a_node_whose_next_waits_for_the_clock),
        STAGED(stays_with_a_far_node_that_is_slow_to_answer_a_probe),
        STAGED(leaves_a_node_that_is_frozen_or_cut_off_within_a_second),
        STAGED(leaves_a_frozen_node_behind_a_balancer),
        STAGED(is_slower_to_leave_if_that_loses_the_session),
        STAGED(a_pause_of_the_client_blames_no_node),
        STAGED(leaves_a_node_that_never_answers_hello),
        STAGED(leaves_a_dead_connection_to_a_node_that_serves),
        STAGED(leaves_a_peer_that_talks_nonsense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Finding the leader, and leaving it. */
#include "stage.h"

static void assert_dialing(const char *address) {
    assert_non_null(link_to(address));
    assert_ptr_equal(session_link(), link_to(address));
}

TEST(connects_at_the_first_call_and_says_hello_first) {
    stage_open(TL_CLIENT_OPTIONS(.application = "app"));
    pass_ms(5000);
    assert_null(session_link());
    struct outcome *call = ts_on(NULL);
    welcome("hello [{'version'=>1, 'application'=>'app', 'lease_ms'=>10000, 'seen'=>[0, 0]}]");
    answer(expect("ts [nil]"), "[1,50]");
    assert_got(call, 50);
}

TEST(follows_a_hint_and_otherwise_goes_round) {
    stage_open(NULL);
    ts_on(NULL);
    refuse(expect("hello *"), "{'code':'not_leader','message':'','details':{'leader':'z'}}");
    assert_dialing("z");
    break_session();
    assert_dialing("b");
    refuse(expect("hello *"), NOT_LEADER);
    assert_dialing("c");
}

TEST(pauses_when_hints_go_in_a_circle) {
    stage_open(NULL);
    ts_on(NULL);
    int attempts = 0;
    for (; session_link() != NULL && attempts < 100; attempts++) {
        refuse(expect("hello *"), "{'code':'not_leader','message':'','details':{'leader':'b'}}");
    }
    assert_int_equal(attempts, 4);
    pass_ms(10);
    assert_dialing("b");
}

TEST(learns_members_from_hello) {
    stage_open(NULL);
    ts_on(NULL);
    answer(expect("hello *"), "{'session':7,'leader':'a','members':['a','d']}");
    assert_string_equal(tl_core_member(core, 3), "d");
    assert_null(tl_core_member(core, 4));
}

static struct outcome *ts_within_ms(int64_t timeout_ms) {
    return submit_with((struct tl_core_order){.method = TL_CORE_TS},
                       (struct tl_call_options){.timeout_ms = timeout_ms});
}

TEST(tells_no_node_from_no_leader) {
    stage_open(NULL);
    struct outcome *call = ts_within_ms(100);
    break_session();
    pass_ms(99);
    assert_int_equal(call->ends, 0);
    pass_ms(1);
    assert_ended(call, TL_ERR_UNREACHABLE);
    assert_contains(call->message, "a: connection reset");

    call = ts_within_ms(100);
    refuse(expect("hello *"), NOT_LEADER);
    pass_ms(100);
    assert_ended(call, TL_ERR_UNAVAILABLE);
}

TEST(passes_on_why_a_node_takes_no_part) {
    stage_open(NULL);
    struct outcome *call = ts_within_ms(100);
    refuse(expect("hello *"),
           "{'code':'not_leader','message':'a knows of no leader that serves; it is a copy'}");
    refuse(expect("hello *"), NOT_LEADER);
    pass_ms(100);
    assert_ended(call, TL_ERR_UNAVAILABLE);
    assert_contains(call->message, "it is a copy");
}

TEST(says_that_a_server_is_older) {
    stage_open(NULL);
    struct outcome *call = ts_on(NULL);
    refuse(expect("hello *"),
           "{'code':'invalid_argument','message':'hello has no option \"seen\"'}");
    assert_ended(call, TL_ERR_INVALID_ARGUMENT);
    assert_contains(call->message, "the server at a is older");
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

TEST(hears_a_deposed_leader_out) {
    stage_open_ready(NULL);
    ts_on(NULL);
    sql("DROP TIMELINE x");
    uint64_t ts = expect("ts *");
    uint64_t drop = expect("sql *");
    refuse(ts, UNAVAILABLE);
    ts_on("later");
    expect_nothing();
    refuse(drop, NOT_LEADER);
    welcome("hello *");
    expect("ts [nil]");
    expect("sql ['DROP *");
    expect("ts ['later']");
}

TEST(waits_only_briefly_for_a_deposed_leader) {
    stage_open_ready(NULL);
    ts_on(NULL);
    struct outcome *drop = sql("DROP TIMELINE x");
    refuse(expect("ts *"), UNAVAILABLE);
    pass_ms(250);
    assert_ended(drop, TL_ERR_UNAVAILABLE);
    assert_dialing("b");
}

TEST(leaves_a_frozen_leader_once_another_leads) {
    stage_open_ready(NULL);
    struct outcome *call = ts_on(NULL);
    expect("ts *");
    pass_ms(800);
    expect("ping []");
    answer_status("b", "follower", "a");
    assert_string_equal(session_link()->address, "a");
    pass_ms(200);
    answer_status("b", "follower", "c");
    assert_dialing("c");
    assert_null(link_to("a"));
    welcome("hello *");
    answer(expect("ts *"), "[1,9]");
    assert_got(call, 9);
}

TEST(leaves_a_node_that_never_answers_hello) {
    stage_open(NULL);
    ts_on(NULL);
    pass_ms(3500);
    assert_dialing("b");
}

static void vouch_for_a(int seconds, const struct tl_core_link *link) {
    pass_ms(800);
    for (int i = 0; i < 5 * seconds && session_link() == link; i++) {
        answer_status("a", "leader", "a");
        pass_ms(200);
    }
}

TEST(stays_with_a_leader_whose_next_waits_for_the_clock) {
    stage_open_ready(NULL);
    struct outcome *call = next_on(NULL, 1000);
    uint64_t id = expect("next *");
    const struct tl_core_link *link = session_link();
    vouch_for_a(10, link);
    assert_ptr_equal(session_link(), link);
    answer(id, "[1,9]");
    assert_got(call, 9);
}

TEST(leaves_a_dead_connection_to_a_live_leader) {
    stage_open_ready(NULL);
    ts_on(NULL);
    const struct tl_core_link *link = session_link();
    vouch_for_a(10, link);
    assert_true(link->dropped);
}

TEST(leaves_a_peer_that_talks_nonsense) {
    static const char *const messages[] = {"7", "[1,999,null,null]", "[2,'session',[3]]",
                                           "[2,'rows',[]]", "[1,'x',null,null]"};
    for (size_t i = 0; i < TL_COUNT(messages); i++) {
        stage_open_ready(NULL);
        deliver_on(session_link(), "%s", messages[i]);
        assert_dialing("b");
        stage_close(NULL);
    }
}

TEST(reports_a_refused_hello_at_once) {
    stage_open(NULL);
    struct outcome *call = ts_on(NULL);
    refuse(expect("hello *"), "{'code':'invalid_argument','message':'version 1 is too old'}");
    assert_ended(call, TL_ERR_INVALID_ARGUMENT);
    assert_contains(call->message, "too old");
}

TEST(status_needs_no_hello_and_tries_once) {
    stage_open(NULL);
    struct tl_core_order order = {.method = TL_CORE_STATUS, .text = "c"};
    struct outcome *call = submit(order);
    answer_status("c", "follower", "a");
    assert_string_equal(call->heard, "c is follower;");
    assert_null(session_link());

    call = submit(order);
    tl_core_broken(core, link_to("c"), "refused", now_ns);
    assert_ended(call, TL_ERR_UNREACHABLE);

    call = submit(order);
    pass_ms(30000);
    assert_ended(call, TL_ERR_UNREACHABLE);
    assert_null(link_to("c"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(connects_at_the_first_call_and_says_hello_first),
        STAGED(follows_a_hint_and_otherwise_goes_round),
        STAGED(pauses_when_hints_go_in_a_circle),
        STAGED(learns_members_from_hello),
        STAGED(tells_no_node_from_no_leader),
        STAGED(passes_on_why_a_node_takes_no_part),
        STAGED(says_that_a_server_is_older),
        STAGED(repeats_safe_calls_in_order_under_new_ids),
        STAGED(repeats_any_statement_from_not_leader_on),
        STAGED(hears_a_deposed_leader_out),
        STAGED(waits_only_briefly_for_a_deposed_leader),
        STAGED(leaves_a_frozen_leader_once_another_leads),
        STAGED(leaves_a_node_that_never_answers_hello),
        STAGED(stays_with_a_leader_whose_next_waits_for_the_clock),
        STAGED(leaves_a_dead_connection_to_a_live_leader),
        STAGED(leaves_a_peer_that_talks_nonsense),
        STAGED(reports_a_refused_hello_at_once),
        STAGED(status_needs_no_hello_and_tries_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

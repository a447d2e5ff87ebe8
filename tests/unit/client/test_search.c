/* Choosing a node. */
#include "stage.h"

static struct outcome *ts_within_ms(int64_t timeout_ms) {
    return submit_with((struct tl_core_order){.method = TL_CORE_TS},
                       (struct tl_call_options){.timeout_ms = timeout_ms});
}

/* Makes a call, and checks which node is chosen for it, and within how long. */
static void assert_chooses(const char *address, int64_t within_ms) {
    int64_t began_ns = now_ns;
    ts_on(NULL);
    assert_string_equal(await_session(), address);
    assert_in_range(now_ns - began_ns, 0, within_ms * TL_MILLISECOND_NS);
}

/* The client knows only the address p, until the node there names a, b and c. */
static void open_behind_a_proxy(void) {
    stage_open_at("p", NULL);
    elect('a');
    node('p')->role = "proxy";
    node('p')->round_trip_us = 3000;
    ts_on(NULL);
    welcome("hello *");
    answer(expect("ts *"), "[1,1]");
}

static unsigned dials_of_members(void) {
    return node('a')->dials + node('b')->dials + node('c')->dials;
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

TEST(a_lone_address_is_greeted_without_a_probe) {
    stage_open_at("a,a", NULL);
    node('a')->frozen = true;
    assert_chooses("a", 0);
    expect("hello *");
}

TEST(takes_the_nearest_node_on_the_link_that_probed_it) {
    stage_open(NULL);
    elect('a');
    node('a')->round_trip_us = 2100;
    node('b')->round_trip_us = 2100;
    node('c')->round_trip_us = 100;
    assert_chooses("c", 21);
    assert_int_equal(node('c')->dials, 1);
    assert_null(link_to("a"));
    assert_null(link_to("b"));
}

TEST(takes_the_leader_if_it_is_about_as_near) {
    static const struct {
        int64_t follower_us, leader_us;
        const char *chosen;
    } cases[] = {{50, 500, "c"}, {50, 700, "a"}, {40000, 50000, "c"}, {40000, 52000, "a"}};
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        stage_open(NULL);
        elect('c');
        node('a')->round_trip_us = node('b')->round_trip_us = cases[i].follower_us;
        node('c')->round_trip_us = cases[i].leader_us;
        assert_chooses(cases[i].chosen, 61);
        stage_close(NULL);
    }
}

TEST(one_slow_answer_does_not_make_the_leader_far) {
    stage_open(NULL);
    elect('c');
    node('c')->round_trip_us = 8000;
    ts_on(NULL);
    pass_ms(8);
    node('c')->round_trip_us = 100;
    assert_string_equal(await_session(), "c");
    welcome("hello *");
    expect("ts *");
}

TEST(passes_over_nodes_that_are_down_frozen_or_without_a_leader) {
    stage_open_at("a,b,c,d", NULL);
    elect('b');
    node('a')->down = true;
    node('b')->frozen = true;
    node('c')->serves = false;
    node('d')->round_trip_us = 5000;
    assert_chooses("d", 250);
    welcome("hello *");
    answer(expect("ts *"), "[1,1]");
    break_session();
    assert_chooses("d", 40);
}

TEST(asks_often_while_a_call_waits_and_seldom_otherwise) {
    stage_open_ready(NULL);
    node('a')->serves = node('b')->serves = node('c')->serves = false;
    break_session();
    pass_ms(10000);
    assert_in_range(node('b')->dials, 20, 30);
    ts_on(NULL);
    pass_ms(1000);
    assert_in_range(node('b')->dials, 40, 52);
    node('b')->serves = true;
    assert_chooses("b", 50);
}

TEST(a_node_that_serves_only_in_name_gives_way) {
    stage_open(NULL);
    elect('a');
    node('b')->round_trip_us = node('c')->round_trip_us = 30000;
    assert_chooses("a", 30);
    refuse(expect("hello *"), NOT_LEADER);
    assert_chooses("b", 60);
}

TEST(stays_with_a_proxy_though_the_members_are_nearer) {
    open_behind_a_proxy();
    break_session();
    assert_chooses("p", 3);
    assert_int_equal(dials_of_members(), 0);

    welcome("hello *");
    node('p')->serves = false;
    break_session();
    pass_ms(200);
    node('p')->serves = true;
    assert_chooses("p", 54);
}

TEST(members_that_cannot_be_reached_cost_nothing) {
    open_behind_a_proxy();
    node('a')->frozen = node('b')->frozen = node('c')->frozen = true;
    node('p')->down = true;
    break_session();
    pass_ms(1);
    struct outcome *call = ts_within_ms(20000);
    pass_ms(20000);
    assert_ended(call, TL_ERR_UNREACHABLE);
    assert_contains(call->message, "p: connection refused");
    unsigned open = 0;
    const struct tl_core_link *link;
    TAILQ_FOREACH (link, tl_core_links(core), entry) {
        open += !link->dropped;
    }
    assert_in_range(open, 3, 3 * 9);
    node('p')->down = false;
    assert_chooses("p", 54);
}

TEST(turns_to_the_members_when_its_own_address_fails) {
    for (int fault = 0; fault < 3; fault++) {
        open_behind_a_proxy();
        node('p')->down = fault == 0;
        node('p')->frozen = fault == 1;
        node('p')->serves = fault != 2;
        break_session();
        assert_chooses("a", fault == 0 ? 0 : 1000);
        stage_close(NULL);
    }
}

TEST(learns_the_members_from_a_node_without_a_leader) {
    stage_open_at("a", NULL);
    node('a')->serves = false;
    ts_on(NULL);
    refuse(expect("hello *"), NOT_LEADER);
    assert_chooses("b", 260);
}

TEST(forgets_a_member_that_has_left_but_no_given_address) {
    stage_open(NULL);
    node('b')->members = "['b','e']";
    ts_on(NULL);
    answer(expect("hello *"), "{'session':7,'leader':'a','members':['a','d']}");
    assert_string_equal(tl_core_address(core, 2), "c");
    assert_string_equal(tl_core_address(core, 3), "d");
    assert_null(tl_core_address(core, 4));
}

TEST(tells_no_node_from_no_leader) {
    stage_open(NULL);
    node('a')->down = node('b')->down = node('c')->down = true;
    struct outcome *call = ts_within_ms(100);
    pass_ms(99);
    assert_int_equal(call->ends, 0);
    pass_ms(1);
    assert_ended(call, TL_ERR_UNREACHABLE);
    assert_contains(call->message, "c: connection refused");

    node('b')->down = node('b')->serves = false;
    call = ts_within_ms(100);
    pass_ms(100);
    assert_ended(call, TL_ERR_UNAVAILABLE);
}

TEST(passes_on_why_a_node_takes_no_part) {
    stage_open_at("a", NULL);
    *node('a') =
        (struct node){.role = "follower", .members = "[]", .more = ",'waiting':'it is a copy'"};
    struct outcome *call = ts_within_ms(2000);
    pass_ms(2000);
    assert_ended(call, TL_ERR_UNAVAILABLE);
    assert_contains(call->message, "a knows of no leader that serves: it is a copy");
}

TEST(a_refusal_by_tls_ends_the_calls_only_of_a_client_that_never_connected) {
    stage_open(NULL);
    node('a')->down = node('c')->down = node('b')->frozen = true;
    struct outcome *call = ts_on(NULL);
    tl_core_refused(core, link_to("b"), "its certificate has expired", now_ns);
    pass_ms(0);
    assert_ended(call, TL_ERR_UNREACHABLE);
    assert_contains(call->message, "b: its certificate has expired");
    stage_close(NULL);

    stage_open_ready(NULL);
    node('a')->down = node('c')->down = node('b')->frozen = true;
    break_session();
    call = ts_on(NULL);
    tl_core_refused(core, link_to("b"), "its certificate has expired", now_ns);
    pass_ms(5000);
    assert_int_equal(call->ends, 0);
}

TEST(a_node_that_refuses_a_probe_is_the_last_resort) {
    static const char *const error = "{'code':'permission_denied','message':'use TLS'}";
    stage_open(NULL);
    node('a')->error = node('b')->error = error;
    node('c')->round_trip_us = 100000;
    assert_chooses("c", 100);
    stage_close(NULL);

    stage_open(NULL);
    node('a')->error = node('b')->error = node('c')->error = error;
    struct outcome *call = ts_on(NULL);
    refuse(expect("hello *"), error);
    assert_ended(call, TL_ERR_PERMISSION_DENIED);
}

TEST(says_that_a_server_is_older) {
    stage_open(NULL);
    struct outcome *call = ts_on(NULL);
    refuse(expect("hello *"),
           "{'code':'invalid_argument','message':'hello has no option \"seen\"'}");
    assert_ended(call, TL_ERR_INVALID_ARGUMENT);
    assert_contains(call->message, "the server at a is older");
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
    elect('a');
    struct tl_core_order order = {.method = TL_CORE_STATUS, .text = "c"};
    struct outcome *call = submit(order);
    assert_null(session_link());
    assert_string_equal(call->heard, "c is follower;");

    node('c')->down = true;
    call = submit(order);
    pass_ms(0);
    assert_ended(call, TL_ERR_UNREACHABLE);

    node('c')->frozen = true;
    call = submit(order);
    pass_ms(30000);
    assert_ended(call, TL_ERR_UNREACHABLE);
    assert_null(link_to("c"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(connects_at_the_first_call_and_says_hello_first),
        STAGED(a_lone_address_is_greeted_without_a_probe),
        STAGED(takes_the_nearest_node_on_the_link_that_probed_it),
        STAGED(takes_the_leader_if_it_is_about_as_near),
        STAGED(one_slow_answer_does_not_make_the_leader_far),
        STAGED(passes_over_nodes_that_are_down_frozen_or_without_a_leader),
        STAGED(asks_often_while_a_call_waits_and_seldom_otherwise),
        STAGED(a_node_that_serves_only_in_name_gives_way),
        STAGED(stays_with_a_proxy_though_the_members_are_nearer),
        STAGED(members_that_cannot_be_reached_cost_nothing),
        STAGED(turns_to_the_members_when_its_own_address_fails),
        STAGED(learns_the_members_from_a_node_without_a_leader),
        STAGED(forgets_a_member_that_has_left_but_no_given_address),
        STAGED(tells_no_node_from_no_leader),
        STAGED(passes_on_why_a_node_takes_no_part),
        STAGED(a_refusal_by_tls_ends_the_calls_only_of_a_client_that_never_connected),
        STAGED(a_node_that_refuses_a_probe_is_the_last_resort),
        STAGED(says_that_a_server_is_older),
        STAGED(reports_a_refused_hello_at_once),
        STAGED(status_needs_no_hello_and_tries_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

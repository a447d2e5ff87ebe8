/* Keeping to one cluster, and to one history of it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "stage.h"

#define OWN "00000000000000aa"
#define OTHER "00000000000000bb"
#define RESTORED "00000000000000cc"

#define WRONG_CLUSTER "{'code':'wrong_cluster','message':'no','details':{'cluster':'" OTHER "'}}"
#define HELLO(cluster, seen) "hello [{'version'=>1, 'cluster'=>'" cluster "', 'seen'=>" seen "}]"

#define ALL "['a','b','c']"
#define UNLEASED TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE)

static void greet(uint64_t id, const char *cluster, const char *members) {
    deliver_on(session_link(),
               "[1,%" PRIu64 ",null,{'session':7,'cluster':'%s','seen':[5,9],'members':%s}]", id,
               cluster, members);
}

#define OF(cluster) ",'cluster':'" cluster "'"
#define RESTORED_FROM(ancestors) OF(RESTORED) ",'ancestors':" ancestors

static void open_own(const struct tl_client_options *options, const char *members) {
    stage_open(options);
    for (const char *address = "abc"; *address != '\0'; address++) {
        node(*address)->more = OF(OWN);
        node(*address)->members = members;
    }
}

static void meet(const struct tl_client_options *options, const char *members) {
    open_own(options, members);
    struct outcome *ping = submit((struct tl_core_order){.method = TL_CORE_PING});
    greet(expect("hello *"), OWN, members);
    answer(expect("ping []"), "null");
    assert_ended(ping, TL_OK);
}

/* Answers what the client asks of its leader meanwhile. */
static void idle_s(int seconds) {
    for (int i = 0; i < seconds; i++) {
        pass_ms(1000);
        while (session_link()->out.size > 0) {
            answer(expect("*"), "null");
        }
    }
}

TEST(names_the_first_cluster_that_it_met_and_what_it_saw_last) {
    meet(UNLEASED, ALL);
    assert_string_equal(tl_core_cluster(core), OWN);
    ts_on(NULL);
    break_session();
    greet(expect(HELLO(OWN, "[5, 9]")), OWN, ALL);
    notify("seen", "[6,11]");
    break_session();
    expect(HELLO(OWN, "[6, 11]"));
}

TEST(a_mark_does_not_settle_a_change_of_the_session) {
    meet(NULL, ALL);
    sql("SET timeline = t");
    expect("sql *");
    notify("session", "[{1:'t'}]");
    notify("seen", "[6,11]");
    break_session();
    expect("hello [{'version'=>1, 'lease_ms'=>10000, 'resume'=>{'session'=>7, 'attempt'=>1, "
           "'state'=>{}}, 'cluster'=>'" OWN "', 'seen'=>[6, 11]}]");
}

TEST(takes_the_cluster_from_the_option_or_else_the_variable) {
    setenv("TIDELINE_CLUSTER", " 00000000000000BB\r\n", true);
    stage_open(UNLEASED);
    assert_string_equal(tl_core_cluster(core), OTHER);
    stage_close(NULL);
    stage_open(TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE, .cluster = OWN));
    unsetenv("TIDELINE_CLUSTER");
    ts_on(NULL);
    expect(HELLO(OWN, "[0, 0]"));
}

TEST(refuses_a_malformed_id) {
    static const char *const ids[] = {"aa", OWN "0", "00000000000000ag", "0x000000000000aa"};
    for (size_t i = 0; i < TL_COUNT(ids); i++) {
        assert_int_equal(tl_core_open("a", TL_CLIENT_OPTIONS(.cluster = ids[i]), &core),
                         TL_ERR_INVALID_ARGUMENT);
        assert_contains(tl_last_error()->message, ids[i]);
    }
}

TEST(meets_the_cluster_that_is_listed_first_and_not_the_nearest) {
    open_own(UNLEASED, "['b','c']");
    elect('a');
    node('a')->more = OF(OTHER);
    node('a')->members = "['a']";
    node('a')->round_trip_us = 50000;
    ts_on(NULL);
    expect(HELLO(OTHER, "[0, 0]"));
    assert_string_equal(session_link()->address, "a");
}

TEST(fails_every_call_at_once_while_every_address_has_a_stranger) {
    meet(UNLEASED, ALL);
    node('a')->more = node('b')->more = node('c')->more = OF(OTHER);
    break_session();
    for (int round = 0; round < 3; round++) {
        struct outcome *call = ts_on(NULL);
        pass_ms(50);
        assert_ended(call, TL_ERR_WRONG_CLUSTER);
        assert_contains(call->message, OWN);
        assert_contains(call->message, OTHER);
    }
    node('c')->more = OF(OWN);
    struct outcome *call = ts_on(NULL);
    greet(expect("hello *"), OWN, ALL);
    answer(expect("ts *"), "[1,9]");
    assert_got(call, 9);
}

TEST(a_lone_address_with_a_stranger_fails_the_call_at_its_hello) {
    stage_open_at("a", TL_CLIENT_OPTIONS(.cluster = OWN));
    struct outcome *call = ts_on(NULL);
    refuse(expect("hello *"), WRONG_CLUSTER);
    pass_ms(0);
    assert_ended(call, TL_ERR_WRONG_CLUSTER);
    assert_contains(call->message, "a is of cluster " OTHER);
}

/* A stranger is at b. The others are down, or have no leader. */
static void put_a_stranger(bool others_down) {
    node('b')->more = OF(OTHER);
    node('a')->serves = node('c')->serves = false;
    node('a')->down = node('c')->down = others_down;
    break_session();
}

static void await_end(const struct outcome *call) {
    while (call->ends == 0) {
        pass_ms(1);
    }
}

TEST(a_stranger_fails_no_call_while_the_cluster_elects) {
    meet(UNLEASED, ALL);
    put_a_stranger(false);
    int64_t began_ns = now_ns;
    struct outcome *call = ts_on(NULL);
    await_end(call);
    assert_ended(call, TL_ERR_UNAVAILABLE);
    assert_true(now_ns - began_ns >= 30 * TL_SECOND_NS);
}

TEST(gives_its_own_cluster_two_seconds_to_restart_beside_a_stranger) {
    meet(UNLEASED, ALL);
    put_a_stranger(true);
    int64_t began_ns = now_ns;
    struct outcome *call = ts_on(NULL);
    await_end(call);
    assert_ended(call, TL_ERR_WRONG_CLUSTER);
    assert_in_range(now_ns - began_ns, 2000 * TL_MILLISECOND_NS, 2100 * TL_MILLISECOND_NS);
}

TEST(a_deadline_that_comes_sooner_names_the_strangers_too) {
    meet(UNLEASED, ALL);
    put_a_stranger(true);
    pass_ms(1);
    struct outcome *call = submit_with((struct tl_core_order){.method = TL_CORE_TS},
                                       (struct tl_call_options){.timeout_ms = 500});
    await_end(call);
    assert_ended(call, TL_ERR_WRONG_CLUSTER);
}

TEST(a_stranger_that_serves_is_no_reason_to_leave_a_node) {
    meet(NULL, ALL);
    node('a')->serves = node('c')->serves = false;
    node('b')->more = OF(OTHER);
    node('b')->members = "['b','z']";
    ts_on(NULL);
    pass_ms(5000);
    assert_string_equal(session_link()->address, "a");
    assert_null(tl_core_address(core, 3));
    node('c')->serves = true;
    pass_ms(500);
    assert_string_equal(session_link()->address, "c");
}

TEST(a_lost_history_ends_calls_watches_and_trust_but_not_the_session) {
    static const char *const orders[] = {"orders"};
    meet(NULL, ALL);
    submit(tl_core_order_on(TL_CORE_ACQUIRE, orders, 1, NULL));
    answer(expect("acquire *"), "{'ts':[1,40],'ready':true,'hold':5}");
    struct outcome *watch = submit_with(tl_core_order_on(TL_CORE_WATCH, orders, 1, NULL),
                                        (struct tl_call_options){.on_update = hear_update});
    answer(expect("watch *"), "[]");
    break_session();
    assert_true(tl_core_trusted_until_ns(core, 5) > now_ns);
    for (int i = 0; i < 2; i++) {
        struct outcome *call = ts_on(NULL);
        refuse_with(expect("hello *"), "went_back");
        assert_ended(call, TL_ERR_WENT_BACK);
    }
    assert_ended(watch, TL_ERR_WENT_BACK);
    assert_true(tl_core_trusted_until_ns(core, 5) < now_ns);
    greet(expect("hello [{'version'=>1, 'lease_ms'=>10000, 'resume'=>{'session'=>7, *"), OWN, ALL);
    expect("cancel *");
}

TEST(moves_to_a_restored_cluster_before_its_first_call) {
    static const char *const members[] = {"['a','b']", ALL};
    for (size_t i = 0; i < TL_COUNT(members); i++) {
        open_own(UNLEASED, members[i]);
        node('c')->more = RESTORED_FROM("['" OTHER "','" OWN "']");
        node('c')->round_trip_us = 200000;
        ts_on(NULL);
        greet(expect(HELLO(RESTORED, "[0, 0]")), RESTORED, "['c']");
        assert_string_equal(session_link()->address, "c");
        expect("ts *");
        stage_close(NULL);
    }
}

TEST(waits_only_briefly_for_a_silent_address_and_only_once) {
    static const struct {
        const char *members;
        int64_t patience_ms;
    } cases[] = {{ALL, 250}, {"['a','b']", 1000}};
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        open_own(UNLEASED, cases[i].members);
        node('c')->frozen = true;
        ts_on(NULL);
        pass_ms(cases[i].patience_ms - 1);
        assert_null(session_link());
        pass_ms(1);
        assert_non_null(session_link());
        greet(expect("hello *"), OWN, cases[i].members);
        break_session();
        assert_non_null(session_link());
        stage_close(NULL);
    }
}

TEST(a_late_answer_to_the_first_look_still_counts) {
    open_own(NULL, ALL);
    node('c')->more = RESTORED_FROM("['" OWN "']");
    node('c')->round_trip_us = 2000000;
    ts_on(NULL);
    greet(expect("hello *"), OWN, ALL);
    answer(expect("ts *"), "[1,1]");
    pass_ms(2000);
    assert_string_equal(tl_core_cluster(core), RESTORED);
}

TEST(keeps_looking_out_for_a_restored_cluster) {
    meet(UNLEASED, "['a','b']");
    node('b')->more = RESTORED_FROM("['" OWN "']");
    node('c')->more = OF(OTHER);
    idle_s(59);
    assert_int_equal(node('b')->dials, 1);
    assert_int_equal(node('c')->dials, 6);
    assert_string_equal(tl_core_cluster(core), OWN);
    pass_ms(1000);
    ts_on(NULL);
    expect(HELLO(RESTORED, "[0, 0]"));
    assert_string_equal(session_link()->address, "b");
}

TEST(never_goes_back_from_a_restored_cluster_that_took_its_hello) {
    meet(UNLEASED, ALL);
    ts_on(NULL);
    break_session();
    greet(expect(HELLO(OWN, "[5, 9]")), RESTORED, "['b']");
    node('b')->more = RESTORED_FROM("['" OWN "']");
    break_session();
    expect(HELLO(RESTORED, "[5, 9]"));
    assert_string_equal(session_link()->address, "b");
}

TEST(says_bye_without_a_lease_too) {
    meet(UNLEASED, ALL);
    tl_core_close(core, now_ns);
    expect("bye []");
    tl_core_free(core);
    core = NULL;
}

TEST(stops_trusting_a_hold_as_soon_as_it_hears_of_its_end) {
    static const char *const orders[] = {"orders"};
    meet(NULL, ALL);
    submit(tl_core_order_on(TL_CORE_ACQUIRE, orders, 1, NULL));
    answer(expect("acquire *"), "{'ts':[1,40],'ready':true,'hold':5}");
    assert_true(tl_core_trusted_until_ns(core, 5) > now_ns);
    notify("session", "[{5:''}]");
    assert_true(tl_core_trusted_until_ns(core, 5) < now_ns);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(names_the_first_cluster_that_it_met_and_what_it_saw_last),
        STAGED(a_mark_does_not_settle_a_change_of_the_session),
        STAGED(takes_the_cluster_from_the_option_or_else_the_variable),
        STAGED(refuses_a_malformed_id),
        STAGED(meets_the_cluster_that_is_listed_first_and_not_the_nearest),
        STAGED(fails_every_call_at_once_while_every_address_has_a_stranger),
        STAGED(a_lone_address_with_a_stranger_fails_the_call_at_its_hello),
        STAGED(a_stranger_fails_no_call_while_the_cluster_elects),
        STAGED(gives_its_own_cluster_two_seconds_to_restart_beside_a_stranger),
        STAGED(a_deadline_that_comes_sooner_names_the_strangers_too),
        STAGED(a_stranger_that_serves_is_no_reason_to_leave_a_node),
        STAGED(a_lost_history_ends_calls_watches_and_trust_but_not_the_session),
        STAGED(moves_to_a_restored_cluster_before_its_first_call),
        STAGED(waits_only_briefly_for_a_silent_address_and_only_once),
        STAGED(a_late_answer_to_the_first_look_still_counts),
        STAGED(keeps_looking_out_for_a_restored_cluster),
        STAGED(never_goes_back_from_a_restored_cluster_that_took_its_hello),
        STAGED(says_bye_without_a_lease_too),
        STAGED(stops_trusting_a_hold_as_soon_as_it_hears_of_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

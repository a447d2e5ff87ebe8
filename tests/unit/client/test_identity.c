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

/* The node there says that it leads. */
static void tell_cluster(const char *address, const char *cluster, const char *ancestors) {
    struct tl_core_link *link = link_to(address);
    deliver_on(link,
               "[1,%" PRIu64 ",null,{'address':'%s','role':'leader','leader':'%s','members':[],"
               "'cluster':'%s','ancestors':%s}]",
               expect_on(link, "status []"), address, address, cluster, ancestors);
}

static void meet(const struct tl_client_options *options, const char *members) {
    stage_open(options);
    struct outcome *ping = submit((struct tl_core_order){.method = TL_CORE_PING});
    greet(expect("hello *"), OWN, members);
    tell_cluster("b", OWN, "[]");
    tell_cluster("c", OWN, "[]");
    answer(expect("ping []"), "null");
    assert_ended(ping, TL_OK);
}

static void refuse_at(const char *address, const char *error) {
    assert_non_null(session_link());
    assert_string_equal(session_link()->address, address);
    refuse(expect("hello *"), error);
}

static void await_attempt(void) {
    while (session_link() == NULL) {
        pass_ms(1);
    }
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

TEST(fails_every_call_at_once_while_every_address_has_a_stranger) {
    meet(UNLEASED, ALL);
    break_session();
    for (int round = 0; round < 3; round++) {
        struct outcome *call = ts_on(NULL);
        for (int i = 0; i < 3; i++) {
            await_attempt();
            assert_int_equal(call->ends, 0);
            refuse(expect(HELLO(OWN, "[5, 9]")), WRONG_CLUSTER);
        }
        pass_ms(0);
        assert_ended(call, TL_ERR_WRONG_CLUSTER);
        assert_contains(call->message, OWN);
        assert_contains(call->message, OTHER);
    }
    struct outcome *call = ts_on(NULL);
    await_attempt();
    greet(expect("hello *"), OWN, ALL);
    answer(expect("ts *"), "[1,9]");
    assert_got(call, 9);
}

/* A stranger is at b. The others refuse with `error`, or for NULL are down. */
static void search_beside_a_stranger(const struct outcome *call, const char *error) {
    for (pass_ms(0); call->ends == 0; pass_ms(1)) {
        if (session_link() == NULL) {
            continue;
        }
        if (strcmp(session_link()->address, "b") == 0) {
            refuse(expect("hello *"), WRONG_CLUSTER);
        } else if (error != NULL) {
            refuse(expect("hello *"), error);
        } else {
            break_session();
        }
    }
}

TEST(a_stranger_fails_no_call_while_the_cluster_elects) {
    meet(UNLEASED, ALL);
    break_session();
    int64_t began_ns = now_ns;
    struct outcome *call = ts_on(NULL);
    search_beside_a_stranger(call, NOT_LEADER);
    assert_ended(call, TL_ERR_UNAVAILABLE);
    assert_true(now_ns - began_ns >= 30 * TL_SECOND_NS);
}

TEST(gives_its_own_cluster_two_seconds_to_restart_beside_a_stranger) {
    meet(UNLEASED, ALL);
    break_session();
    int64_t began_ns = now_ns;
    struct outcome *call = ts_on(NULL);
    search_beside_a_stranger(call, NULL);
    assert_ended(call, TL_ERR_WRONG_CLUSTER);
    assert_in_range(now_ns - began_ns, 2000 * TL_MILLISECOND_NS, 2100 * TL_MILLISECOND_NS);
}

TEST(a_deadline_that_comes_sooner_names_the_strangers_too) {
    meet(UNLEASED, ALL);
    break_session();
    pass_ms(1);
    struct outcome *call = submit_with((struct tl_core_order){.method = TL_CORE_TS},
                                       (struct tl_call_options){.timeout_ms = 500});
    search_beside_a_stranger(call, NULL);
    assert_ended(call, TL_ERR_WRONG_CLUSTER);
}

TEST(takes_no_strangers_word_on_the_leader) {
    meet(NULL, ALL);
    ts_on(NULL);
    pass_ms(800);
    tell_cluster("b", OTHER, "[]");
    assert_string_equal(session_link()->address, "a");
    tell_cluster("c", OWN, "[]");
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
        stage_open(UNLEASED);
        ts_on(NULL);
        greet(expect("hello *"), OWN, members[i]);
        tell_cluster("b", OWN, "[]");
        expect_nothing();
        tell_cluster("c", RESTORED, "['" OTHER "','" OWN "']");
        assert_string_equal(session_link()->address, "c");
        greet(expect(HELLO(RESTORED, "[0, 0]")), RESTORED, "['c']");
        tell_cluster("a", OWN, "[]");
        tell_cluster("b", OWN, "[]");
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
        stage_open(UNLEASED);
        ts_on(NULL);
        greet(expect("hello *"), OWN, cases[i].members);
        pass_ms(cases[i].patience_ms - 1);
        expect_nothing();
        pass_ms(1);
        expect("ts *");
        break_session();
        greet(expect("hello *"), OWN, cases[i].members);
        expect("ts *");
        stage_close(NULL);
    }
}

TEST(keeps_looking_out_for_a_restored_cluster) {
    meet(UNLEASED, "['a','b']");
    idle_s(10);
    assert_null(link_to("b"));
    tell_cluster("c", OTHER, "[]");
    idle_s(50);
    assert_string_equal(tl_core_cluster(core), OWN);
    tell_cluster("b", RESTORED, "['" OWN "']");
    ts_on(NULL);
    assert_string_equal(session_link()->address, "b");
    expect(HELLO(RESTORED, "[0, 0]"));
}

TEST(never_goes_back_from_a_restored_cluster_that_took_its_hello) {
    meet(UNLEASED, ALL);
    ts_on(NULL);
    break_session();
    greet(expect(HELLO(OWN, "[5, 9]")), RESTORED, "['b']");
    break_session();
    assert_string_equal(session_link()->address, "c");
    expect(HELLO(RESTORED, "[5, 9]"));
}

TEST(follows_no_hint_of_a_stranger) {
    meet(UNLEASED, ALL);
    ts_on(NULL);
    break_session();
    refuse_at("b", "{'code':'wrong_cluster','message':'no','details':{'leader':'z'}}");
    assert_string_equal(session_link()->address, "c");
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
        STAGED(fails_every_call_at_once_while_every_address_has_a_stranger),
        STAGED(a_stranger_fails_no_call_while_the_cluster_elects),
        STAGED(gives_its_own_cluster_two_seconds_to_restart_beside_a_stranger),
        STAGED(a_deadline_that_comes_sooner_names_the_strangers_too),
        STAGED(takes_no_strangers_word_on_the_leader),
        STAGED(a_lost_history_ends_calls_watches_and_trust_but_not_the_session),
        STAGED(moves_to_a_restored_cluster_before_its_first_call),
        STAGED(waits_only_briefly_for_a_silent_address_and_only_once),
        STAGED(keeps_looking_out_for_a_restored_cluster),
        STAGED(never_goes_back_from_a_restored_cluster_that_took_its_hello),
        STAGED(follows_no_hint_of_a_stranger),
        STAGED(says_bye_without_a_lease_too),
        STAGED(stops_trusting_a_hold_as_soon_as_it_hears_of_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

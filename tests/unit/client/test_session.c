/* Leases, resuming, holds and subscriptions. */
#include <inttypes.h>
#include <stdio.h>

#include "stage.h"

#define RESUME(rest)                                                                            \
    "hello [{'version'=>1, 'lease_ms'=>10000, 'resume'=>{'session'=>7, " rest "}, 'seen'=>[0, " \
    "0]}]"
#define HOLD_5 "{'ts':[1,40],'ready':true,'hold':5}"

static const char *const orders[] = {"orders"};
static const struct tl_core_order acquire = {
    .method = TL_CORE_ACQUIRE, .collections = orders, .item_count = 1};
static const struct tl_core_order release = {.method = TL_CORE_RELEASE, .number = 5};

static void take_hold(void) {
    struct outcome *call = submit(acquire);
    uint64_t id = expect("acquire [['orders'], *");
    notify("session", "[{5:'hold'}]");
    answer(id, HOLD_5);
    assert_int_equal(call->result.hold, 5);
}

static int64_t trusted_ms(void) {
    return tl_max(0, tl_sub_clamped(tl_core_trusted_until_ns(core, 5), now_ns)) / TL_MILLISECOND_NS;
}

static uint64_t expect_cancel(uint64_t id) {
    char wanted[64];
    snprintf(wanted, sizeof wanted, "cancel [%" PRIu64 "]", id);
    return expect(wanted);
}

TEST(an_idle_session_renews_its_lease_and_resumes) {
    stage_open_ready(NULL);
    for (int i = 0; i < 3; i++) {
        pass_ms(2499);
        expect_nothing();
        pass_ms(1);
        answer(expect("ping []"), "null");
    }
    break_session();
    expect(RESUME("'attempt'=>1, 'state'=>{}"));
    break_session();
    expect(RESUME("'attempt'=>2, 'state'=>{}"));
}

TEST(a_change_counts_only_with_the_reply_behind_it) {
    stage_open_ready(NULL);
    struct outcome *call = submit(acquire);
    expect("acquire *");
    notify("session", "[{4:'lost reply'}]");
    break_session();
    welcome(RESUME("'attempt'=>1, 'state'=>{}"));
    uint64_t id = expect("acquire *");
    notify("session", "[{4:'deposed'}]");
    refuse(id, UNAVAILABLE);
    welcome(RESUME("'attempt'=>2, 'state'=>{}"));
    id = expect("acquire *");
    notify("session", "[{5:'hold'}]");
    answer(id, HOLD_5);
    assert_got(call, 40);
    break_session();
    expect(RESUME("'attempt'=>3, 'state'=>{5=>'hold'}"));
}

TEST(a_change_with_no_reply_counts_with_the_next_message) {
    stage_open_ready(NULL);
    take_hold();
    notify("session", "[{0:'settings',5:null}]");
    notify("frontiers", "[]");
    assert_int_equal(trusted_ms(), 0);
    break_session();
    expect(RESUME("'attempt'=>1, 'state'=>{0=>'settings'}"));
}

TEST(a_hold_is_trusted_for_a_lease_from_the_sending) {
    stage_open_ready(NULL);
    take_hold();
    pass_ms(2500);
    uint64_t ping = expect("ping []");
    pass_ms(300);
    assert_int_equal(trusted_ms(), 7200);
    answer(ping, "null");
    assert_int_equal(trusted_ms(), 9700);

    ts_on(NULL);
    refuse(expect("ts *"), NOT_LEADER);
    assert_int_equal(trusted_ms(), 9700);
    pass_ms(9700);
    assert_int_equal(trusted_ms(), 0);
    welcome("hello *");
    assert_in_range(trusted_ms(), 6000, 10000);
}

TEST(the_members_are_listed_anew_and_that_renews_no_lease) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = 60000));
    take_hold();
    pass_ms(10000);
    answer(expect("status []"), "{'members':['a','d']}");
    assert_string_equal(tl_core_address(core, 3), "d");
    assert_int_equal(trusted_ms(), 50000);
    pass_ms(5000);
    expect("ping []");
}

TEST(a_hold_that_the_server_ends_is_not_trusted) {
    stage_open_ready(NULL);
    take_hold();
    notify("session", "[{5:'fewer collections'}]");
    notify("frontiers", "[]");
    assert_int_equal(trusted_ms(), 10000);
    notify("session", "[{5:''}]");
    notify("frontiers", "[]");
    assert_int_equal(trusted_ms(), 0);
}

TEST(a_lapsed_session_comes_back_without_its_holds) {
    stage_open_ready(NULL);
    take_hold();
    break_session();
    refuse_with(expect(RESUME("'attempt'=>1, 'state'=>{5=>'hold'}")), "hold_lost");
    answer(expect(RESUME("'attempt'=>2, 'state'=>{5=>'hold'}, 'abandon_holds'=>true")),
           "{'session':8}");
    assert_int_equal(trusted_ms(), 0);

    struct outcome *call = submit(release);
    expect("release [5]");
    break_session();
    welcome("hello [{'version'=>1, 'lease_ms'=>10000, 'resume'=>{'session'=>8, 'attempt'=>3, "
            "'state'=>{}}, 'seen'=>[0, 0]}]");
    refuse_with(expect("release [5]"), "unknown_object");
    assert_ended(call, TL_ERR_HOLD_LOST);
}

TEST(a_release_whose_reply_is_lost_is_judged_by_the_next_leader) {
    for (int lost = 0; lost < 2; lost++) {
        stage_open_ready(NULL);
        take_hold();
        struct outcome *call = submit(release);
        expect("release [5]");
        assert_int_equal(trusted_ms(), 0);
        break_session();
        welcome(RESUME("'attempt'=>1, 'state'=>{5=>'hold'}"));
        assert_int_equal(trusted_ms(), 0);
        if (lost) {
            refuse_with(expect("release [5]"), "hold_lost");
        } else {
            answer(expect("release [5]"), "null");
        }
        assert_ended(call, lost ? TL_ERR_HOLD_LOST : TL_OK);
        expect_nothing();

        call = submit(release);
        break_session();
        welcome(RESUME("'attempt'=>2, 'state'=>{}"));
        refuse_with(expect("release [5]"), "unknown_object");
        assert_ended(call, TL_ERR_UNKNOWN_OBJECT);
        stage_close(NULL);
    }
}

TEST(a_released_hold_that_cannot_be_resumed_is_in_doubt_and_costs_no_other) {
    stage_open_ready(NULL);
    take_hold();
    submit(acquire);
    notify("session", "[{6:'other'}]");
    answer(expect("acquire *"), "{'ts':[1,40],'ready':true,'hold':6}");
    struct outcome *call = submit((struct tl_core_order){.method = TL_CORE_RELEASE, .number = 6});
    expect("release [6]");
    break_session();
    refuse_with(expect(RESUME("'attempt'=>1, 'state'=>{5=>'hold', 6=>'other'}")), "hold_lost");
    welcome(RESUME("'attempt'=>2, 'state'=>{5=>'hold'}"));
    refuse_with(expect("release [6]"), "unknown_object");
    assert_ended(call, TL_ERR_UNAVAILABLE);
    assert_true(trusted_ms() > 0);
}

TEST(a_repeated_release_does_not_vouch_for_a_hold_that_was_in_doubt) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = 300));
    take_hold();
    pass_ms(300);
    for (int i = 0; i < 4; i++) {
        expect("ping []");
    }
    struct outcome *call = submit(release);
    expect("release [5]");
    break_session();
    refuse_with(expect("hello *"), "hold_lost");
    welcome("hello *");
    refuse_with(expect("release [5]"), "unknown_object");
    assert_ended(call, TL_ERR_HOLD_LOST);
}

TEST(a_release_that_times_out_unsent_still_ends_the_hold) {
    stage_open_ready(NULL);
    take_hold();
    break_session();
    struct outcome *call = submit_with(release, (struct tl_call_options){.timeout_ms = 100});
    pass_ms(100);
    assert_ended(call, TL_ERR_UNAVAILABLE);
    welcome("hello *");
    expect("release [5]");
    assert_int_equal(trusted_ms(), 0);
}

TEST(without_a_lease_a_release_is_not_repeated_in_a_new_session) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    take_hold();
    struct outcome *call = submit(release);
    expect("release [5]");
    break_session();
    pass_ms(1);
    assert_ended(call, TL_ERR_SESSION_LOST);
}

TEST(releasing_what_is_no_hold_leaves_the_state_alone) {
    stage_open_ready(NULL);
    notify("session", "[{5:'a timeline'}]");
    notify("frontiers", "[]");
    submit(release);
    break_session();
    expect(RESUME("'attempt'=>1, 'state'=>{5=>'a timeline'}"));
}

TEST(a_hold_that_comes_too_late_is_released) {
    stage_open_ready(NULL);
    struct outcome *call = submit_with(acquire, (struct tl_call_options){.timeout_ms = 100});
    uint64_t id = expect("acquire [['orders'], {'timeout_ms'=>80}]");
    pass_ms(100);
    assert_ended(call, TL_ERR_TIMEOUT);
    notify("session", "[{5:'hold'}]");
    answer(id, HOLD_5);
    expect("release [5]");
    break_session();
    expect(RESUME("'attempt'=>1, 'state'=>{}"));
}

TEST(a_session_that_cannot_be_resumed_is_lost) {
    stage_open_ready(NULL);
    take_hold();
    break_session();
    struct outcome *call = ts_on(NULL);
    refuse(expect("hello *"), "{'code':'invalid_argument','message':'the state is damaged'}");
    assert_ended(call, TL_ERR_SESSION_LOST);
    assert_contains(call->message, "damaged");
    assert_int_equal(trusted_ms(), 0);
}

static enum tl_code without_a_lease_after(const char *first, const char *second) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    sql(first);
    answer(expect("sql *"), EMPTY_ROWS);
    sql(second);
    answer(expect("sql *"), EMPTY_ROWS);
    struct outcome *under_way = ts_on(NULL);
    break_session();
    if (session_link() != NULL) {
        welcome("hello [{'version'=>1, 'seen'=>[0, 0]}]");
        answer(expect("ts *"), "[1,1]");
    }
    enum tl_code code = under_way->code;
    assert_int_equal(under_way->ends, 1);
    assert_int_equal(ts_on(NULL)->code, code);
    stage_close(NULL);
    return code;
}

TEST(without_a_lease_only_a_blank_session_carries_on) {
    assert_int_equal(without_a_lease_after("SELECT 1", "CREATE TIMELINE t"), TL_OK);
    assert_int_equal(without_a_lease_after("BEGIN", "COMMIT"), TL_OK);
    assert_int_equal(without_a_lease_after("BEGIN", "SELECT 1"), TL_ERR_SESSION_LOST);
    assert_int_equal(without_a_lease_after("SET timeline = t", "SELECT 1"), TL_ERR_SESSION_LOST);
    assert_int_equal(without_a_lease_after("create temp timeline t", "END"), TL_ERR_SESSION_LOST);
}

static struct outcome *watch(const char *pattern, uint64_t *id) {
    struct outcome *call = submit_with(
        (struct tl_core_order){.method = TL_CORE_WATCH, .collections = &pattern, .item_count = 1},
        (struct tl_call_options){.on_update = hear_update});
    *id = expect("watch *");
    answer(*id, "[]");
    return call;
}

TEST(each_watch_hears_of_its_own_collections) {
    stage_open_ready(NULL);
    uint64_t id;
    struct outcome *one = watch("orders", &id);
    struct outcome *schema = watch("dev.*", &id);
    notify("frontiers", "[{'name':'orders','since':[1,2],'upper':[1,3]},"
                        "{'name':'dev.a','since':[1,4],'upper':null},"
                        "{'name':'devil','since':null,'upper':null},"
                        "{'name':'dev.b','since':null,'upper':null,'dropped':true}]");
    assert_string_equal(one->heard, "orders 2..3/0;");
    assert_string_equal(schema->heard, "dev.a 4..0/1;dev.b 0..0/4;");
}

TEST(a_watch_outlasts_an_outage_and_so_does_its_end) {
    stage_open_ready(NULL);
    uint64_t id;
    struct outcome *call = watch("orders", &id);
    call->updates_wanted = 1;
    pass_ms(60000);
    welcome("hello *");
    assert_int_equal(call->ends, 0);
    notify("frontiers", "[{'name':'orders','since':[1,2],'upper':[1,3]}]");
    assert_ended(call, TL_OK);
    expect_cancel(id);
    pass_ms(60000);
    welcome("hello *");
    expect_cancel(id);
}

TEST(without_a_lease_a_watch_is_asked_for_again) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    uint64_t id;
    watch("orders", &id);
    break_session();
    welcome("hello *");
    expect("watch [['orders']]");
}

TEST(subscribe_delivers_rows_until_cancelled) {
    stage_open_ready(NULL);
    struct outcome *call =
        submit_with((struct tl_core_order){.method = TL_CORE_SQL, .text = "Subscribe TO orders"},
                    (struct tl_call_options){.on_update = hear_update});
    uint64_t id = expect("sql *");
    answer(id, "{'tag':'S','columns':['n'],'types':['Int64'],'rows':[[1]],'notices':[]}");
    deliver_on(session_link(),
               "[2,'rows',[%" PRIu64
               ",{'tag':'S','columns':['n'],'types':['Int64'],'rows':[[2]],'notices':[]}]]",
               id);
    assert_string_equal(call->heard, "S: n=1;S: n=2;");
    tl_core_cancel(core, call->call);
    expect_cancel(id);
    assert_ended(call, TL_ERR_CANCELLED);
}

static void stream_row(uint64_t id, int value) {
    deliver_on(session_link(),
               "[2,'rows',[%" PRIu64 ",{'tag':'S','columns':['n'],'types':['Int64'],"
               "'rows':[[%d]],'notices':[]}]]",
               id, value);
}

TEST(streamed_rows_are_joined_and_those_of_a_lost_attempt_are_not) {
    stage_open_ready(TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    struct outcome *call =
        submit_with((struct tl_core_order){.method = TL_CORE_SQL, .text = "SUBSCRIBE TO s.*"},
                    (struct tl_call_options){.on_update = hear_update});
    const char *sent = "sql ['SUBSCRIBE TO s.*', {'timeout_ms'=>29800, 'stream'=>true}]";
    stream_row(expect(sent), 9);
    break_session();
    welcome("hello *");
    uint64_t id = expect("sql *");
    stream_row(id, 1);
    stream_row(id, 2);
    assert_string_equal(call->heard, "");
    answer(id, "{'tag':'S','columns':['n'],'types':['Int64'],'rows':[[3]],'notices':[]}");
    stream_row(id, 4);
    assert_string_equal(call->heard, "S: n=1 n=2 n=3;S: n=4;");
}

TEST(closing_ends_calls_and_says_bye) {
    stage_open_ready(NULL);
    struct outcome *sent = submit(acquire);
    uint64_t id = expect("acquire *");
    struct outcome *unsent = ts_on(NULL);
    tl_core_close(core, now_ns);
    assert_ended(sent, TL_ERR_CLOSED);
    assert_ended(unsent, TL_ERR_CLOSED);
    expect_cancel(id);
    answer(expect("bye []"), "null");
    assert_null(link_to("a"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(an_idle_session_renews_its_lease_and_resumes),
        STAGED(a_change_counts_only_with_the_reply_behind_it),
        STAGED(a_change_with_no_reply_counts_with_the_next_message),
        STAGED(a_hold_is_trusted_for_a_lease_from_the_sending),
        STAGED(the_members_are_listed_anew_and_that_renews_no_lease),
        STAGED(a_hold_that_the_server_ends_is_not_trusted),
        STAGED(a_lapsed_session_comes_back_without_its_holds),
        STAGED(a_release_whose_reply_is_lost_is_judged_by_the_next_leader),
        STAGED(without_a_lease_a_release_is_not_repeated_in_a_new_session),
        STAGED(a_release_that_times_out_unsent_still_ends_the_hold),
        STAGED(a_released_hold_that_cannot_be_resumed_is_in_doubt_and_costs_no_other),
        STAGED(a_repeated_release_does_not_vouch_for_a_hold_that_was_in_doubt),
        STAGED(releasing_what_is_no_hold_leaves_the_state_alone),
        STAGED(a_hold_that_comes_too_late_is_released),
        STAGED(a_session_that_cannot_be_resumed_is_lost),
        STAGED(without_a_lease_only_a_blank_session_carries_on),
        STAGED(each_watch_hears_of_its_own_collections),
        STAGED(a_watch_outlasts_an_outage_and_so_does_its_end),
        STAGED(without_a_lease_a_watch_is_asked_for_again),
        STAGED(subscribe_delivers_rows_until_cancelled),
        STAGED(streamed_rows_are_joined_and_those_of_a_lost_attempt_are_not),
        STAGED(closing_ends_calls_and_says_bye),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

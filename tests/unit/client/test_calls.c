/* What single calls send, and what they make of the reply. */
#include <inttypes.h>

#include "rpc/client/effect.h"
#include "stage.h"

static const char *const names[] = {"a", "dev.*"};
static const struct tl_core_order read_both = {
    .method = TL_CORE_READ, .collections = names, .item_count = 2};

TEST(read_sends_its_options) {
    stage_open_ready(NULL);
    struct outcome *call = submit_with(
        read_both, (struct tl_call_options){.at_least = {1, -5}, .no_wait = true, .through = true});
    answer(
        expect("read [['a', 'dev.*'], {'timeout_ms'=>29800, 'wait'=>false, 'at_least'=>[1, -5]}]"),
        "{'ts':[1,-5],'ready':false,'newer':1}");
    assert_got(call, -5);
    assert_false(call->result.ready);
}

TEST(advance_reports_and_closes) {
    stage_open_ready(NULL);
    struct tl_upper uppers[] = {{.collection = "a", .ts = {2, 9}},
                                {.collection = "b", .close = true}};
    struct outcome *call = submit_with(
        (struct tl_core_order){.method = TL_CORE_ADVANCE, .uppers = uppers, .item_count = 2},
        (struct tl_call_options){.through = true});
    answer(expect("advance [[['a', [2, 9]], ['b', nil]], {'through'=>true}]"),
           "[{'name':'a','since':[2,1],'upper':[2,20]}]");
    assert_string_equal(call->heard, "a 1..20/0;");
}

TEST(a_statement_gives_typed_values) {
    stage_open_ready(NULL);
    struct outcome *call = sql("SELECT 1");
    answer(expect("sql *"), "{'tag':'SELECT 2','columns':['x','y'],'types':['Int64','String'],"
                            "'rows':[[null,true],[-3,'text']],'notices':['mind']}");
    assert_string_equal(call->heard, "SELECT 2: x= y=true x=-3 y=text (mind);");
}

TEST(a_result_of_the_wrong_shape_is_an_error) {
    stage_open_ready(NULL);
    struct outcome *call = sql("SELECT 1");
    answer(expect("sql *"),
           "{'tag':'','columns':['x','y'],'types':['Int64','String'],'rows':[[1]],'notices':[]}");
    assert_ended(call, TL_ERR_PROTOCOL);
    call = ts_on(NULL);
    answer(expect("ts *"), "5");
    assert_ended(call, TL_ERR_PROTOCOL);
}

TEST(errors_keep_their_details_and_unknown_names) {
    stage_open_ready(NULL);
    struct outcome *call = sql("SELECT ts() FROM a AS OF 1");
    refuse(expect("sql *"), "{'code':'compacted','message':'too old',"
                            "'details':{'position':7,'collection':'a','earliest':[1,30]}}");
    assert_ended(call, TL_ERR_COMPACTED);
    assert_int_equal(call->position, 7);
    assert_int_equal(call->earliest.ticks, 30);
    call = ts_on(NULL);
    refuse_with(expect("ts *"), "out_of_cheese");
    assert_ended(call, TL_ERR_OTHER);
    assert_string_equal(call->message, "out_of_cheese: no");
}

TEST(the_server_is_given_the_time_that_is_left) {
    stage_open_ready(NULL);
    submit_with(read_both, (struct tl_call_options){.timeout_ms = 2000});
    break_session();
    pass_ms(300);
    welcome("hello *");
    expect("read [['a', 'dev.*'], {'timeout_ms'=>1500}]");
}

TEST(an_open_ended_call_is_bound_only_without_a_leader) {
    stage_open_ready(TL_CLIENT_OPTIONS(.timeout_ms = 1000));
    struct outcome *call =
        submit_with(read_both, (struct tl_call_options){.timeout_ms = TL_TIMEOUT_SESSION,
                                                        .on_waiting = hear_waiting});
    uint64_t id = expect("read [['a', 'dev.*'], {'progress'=>true}]");
    for (int i = 0; i < 10; i++) {
        pass_ms(400);
        answer(expect("ping []"), "null");
    }
    deliver_on(session_link(), "[2,'waiting',[%" PRIu64 ",'for a']]", id);
    assert_string_equal(call->heard, "for a;");
    break_session();
    pass_ms(999);
    assert_int_equal(call->ends, 0);
    pass_ms(1);
    assert_ended(call, TL_ERR_UNAVAILABLE);
}

TEST(cancelling_reaches_the_server_and_only_that_call) {
    stage_open_ready(NULL);
    struct outcome *call = submit(read_both);
    uint64_t id = expect("read *");
    tl_core_cancel(core, call->call);
    expect("cancel *");
    refuse_with(id, "cancelled");
    assert_ended(call, TL_ERR_CANCELLED);

    struct outcome *successor = ts_on(NULL);
    tl_core_cancel(core, call->call);
    answer(expect("ts *"), "[1,1]");
    assert_got(successor, 1);
}

TEST(bad_arguments_are_refused_at_once) {
    stage_open(TL_CLIENT_OPTIONS(.calls_max = 1));
    const struct tl_core_order orders[] = {
        {.method = TL_CORE_NEXT},
        {.method = TL_CORE_FINALIZE},
        {.method = TL_CORE_READ, .item_count = 1},
        {.method = TL_CORE_ADVANCE,
         .uppers = &(struct tl_upper){.collection = "a"},
         .item_count = 1},
        {.method = TL_CORE_WATCH},
        {.method = TL_CORE_SQL},
        {.method = TL_CORE_SQL, .text = "SUBSCRIBE TO a"},
    };
    for (size_t i = 0; i < TL_COUNT(orders); i++) {
        assert_int_equal(submit(orders[i])->code, TL_ERR_INVALID_ARGUMENT);
    }
    assert_int_equal(ts_on(NULL)->ends, 0);
    assert_int_equal(ts_on(NULL)->code, TL_ERR_LIMIT_EXCEEDED);
}

TEST(options_of_other_versions_are_understood_or_refused) {
    struct {
        struct tl_client_options known;
        int64_t newer;
    } options = {{.size = sizeof options}, 1};
    assert_int_equal(tl_core_open("a", &options.known, &core), TL_ERR_INVALID_ARGUMENT);
    assert_int_equal(tl_core_open("a", &(struct tl_client_options){0}, &core),
                     TL_ERR_INVALID_ARGUMENT);
    assert_int_equal(tl_core_open("a", TL_CLIENT_OPTIONS(.lease_ms = 99), &core),
                     TL_ERR_INVALID_ARGUMENT);
    assert_int_equal(tl_core_open("a,,b", NULL, &core), TL_ERR_INVALID_ARGUMENT);
    options.newer = 0;
    stage_open(&options.known);
    stage_close(NULL);

    stage_open(&(struct tl_client_options){.size = offsetof(struct tl_client_options, lease_ms),
                                           .lease_ms = 500});
    ts_on(NULL);
    expect("hello [{'version'=>1, 'lease_ms'=>10000, 'seen'=>[0, 0]}]");
}

TEST(thousands_of_timeline_names_do_not_disturb_a_call_under_way) {
    stage_open_ready(NULL);
    struct outcome *kept = ts_on("kept");
    uint64_t id = expect("ts ['kept']");
    for (int i = 0; i < 5000; i++) {
        ts_on((char[]){(char)('0' + i / 70), (char)('0' + i % 70), '\0'});
        answer(expect("ts *"), "[1,1]");
    }
    answer(id, "[1,2]");
    assert_got(kept, 2);
}

TEST(only_the_first_keywords_make_a_statement_safe) {
    assert_int_equal(tl_core_effect_of("\xEF\xBB\xBF-- drop\r\nsElEcT 1"),
                     TL_EFFECT_READS_OR_RISES);
    assert_int_equal(tl_core_effect_of("CREATE/**/TEMPORARY TIMELINE t"),
                     TL_EFFECT_CREATES_TEMPORARY);
    assert_int_equal(tl_core_effect_of("CREATE TIMELINE temp"), TL_EFFECT_UNREPEATABLE);
    assert_int_equal(tl_core_effect_of("/* /* */ SELECT */ DROP HOLD h"), TL_EFFECT_UNREPEATABLE);
    assert_int_equal(tl_core_effect_of("selection"), TL_EFFECT_UNREPEATABLE);
    assert_int_equal(tl_core_effect_of("/* never closed"), TL_EFFECT_UNREPEATABLE);
}

TL_DOMAIN_TYPE(lsn)

TEST(timestamps_compare_only_within_a_domain) {
    struct lsn_domain pg = {2};
    int order;
    assert_int_equal(lsn_compare(lsn_at(pg, INT64_MIN), lsn_at(pg, INT64_MAX), &order), TL_OK);
    assert_int_equal(order, -1);
    assert_int_equal(lsn_compare(lsn_at(pg, 1), lsn_at((struct lsn_domain){3}, 1), &order),
                     TL_ERR_DOMAIN_MISMATCH);
    assert_contains(tl_last_error()->message, "domain 3 stands where one of domain 2");

    enum tl_code code;
    struct lsn absent = lsn_from(pg, (struct tl_timestamp){1, 5}, &code);
    assert_int_equal(code, TL_ERR_DOMAIN_MISMATCH);
    assert_int_equal(lsn_compare(absent, absent, &order), TL_ERR_DOMAIN_MISMATCH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(read_sends_its_options),
        STAGED(advance_reports_and_closes),
        STAGED(a_statement_gives_typed_values),
        STAGED(a_result_of_the_wrong_shape_is_an_error),
        STAGED(errors_keep_their_details_and_unknown_names),
        STAGED(the_server_is_given_the_time_that_is_left),
        STAGED(an_open_ended_call_is_bound_only_without_a_leader),
        STAGED(cancelling_reaches_the_server_and_only_that_call),
        STAGED(bad_arguments_are_refused_at_once),
        STAGED(options_of_other_versions_are_understood_or_refused),
        STAGED(thousands_of_timeline_names_do_not_disturb_a_call_under_way),
        STAGED(only_the_first_keywords_make_a_statement_safe),
        STAGED(timestamps_compare_only_within_a_domain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

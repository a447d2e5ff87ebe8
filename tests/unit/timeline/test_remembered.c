/* The bounds on what is remembered of lost holds and of ended writes. */
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/named_write.h"
/* After those, whose parameters would shadow its `engine`. */
#include "sliced.h"

static void serve(int64_t span_ns) {
    for (int64_t end_ns = moment.monotonic_ns + span_ns; moment.monotonic_ns < end_ns;) {
        moment.monotonic_ns += 100 * TL_MILLISECOND_NS;
        pass();
    }
}

TEST(only_the_earliest_lost_hold_is_forgotten_and_none_takes_budget) {
    open_engine();
    DO("CREATE COLLECTION a (TIME DOMAIN n)");
    size_t bytes = engine->catalog_tally.bytes;
    for (int i = 0; i <= TL_LOST_HOLDS_MAX; i++) {
        DO("CREATE OR ADVANCE HOLD h%d ON (a) AT 0 (TTL '1ms')", i);
        while (i % 256 == 0 && tl_named_hold_count(engine) > 0) {
            serve(1);
        }
    }
    change_leader();
    assert_int_equal(engine->catalog_tally.bytes, bytes);
    assert_int_equal(run(&other, "CREATE OR ADVANCE HOLD h1 ON (a) AT 0"), TL_FAULT_HOLD_LOST);
    assert_int_equal(run(&other, "CREATE OR ADVANCE HOLD h0 ON (a) AT 0"), SUCCEEDED);
    close_engine();
}

TEST(tokens_that_have_their_share_stop_only_new_tokens) {
    open_engine();
    DO("CREATE COLLECTION w (TIME DOMAIN n, UPPER AUTO)");
    int count = 0;
    while (run(&other, "SELECT next_ts() FOR w TOKEN 't%d'", count) == SUCCEEDED) {
        DO("FINISH WRITE %d::n", ++count);
    }
    assert_int_equal(other.outcome, TL_FAULT_LIMIT_EXCEEDED);
    change_leader();
    assert_int_equal(run(&other, "SELECT next_ts() FOR w TOKEN 'more'"), TL_FAULT_LIMIT_EXCEEDED);
    DO("SELECT next_ts() FOR w TOKEN 't0'");
    assert_null(engine->writes);
    DO("SELECT next_ts() FOR w");
    DO("CREATE HOLD h ON (w) NOWAIT");

    serve(TL_TOKEN_KEPT_NS + 30 * TL_SECOND_NS);
    change_leader();
    assert_null(engine->named_writes);
    DO("SELECT next_ts() FOR w TOKEN 'more'");
    close_engine();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_earliest_lost_hold_is_forgotten_and_none_takes_budget),
        cmocka_unit_test(tokens_that_have_their_share_stop_only_new_tokens)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Calls of several sessions that reach a gateway together. */
#include "base/log.h"
#include "scene.h"
#include "unit.h"

enum { LINES = 4 };

/* So that the gateway finds all that is sent next in one pass. It merges the calls of a session
 * only after one of its answers has shown the timeline, which the first in a time domain does not.
 */
static void gather_at(const struct server *gateway) {
    tl_sim_pause(gateway->host, 3 * HOP_NS);
}

TEST(merged_calls_get_shares_that_do_not_overlap) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *lines[LINES];
    int64_t last = 0;
    for (int i = 0; i < LINES; i++) {
        lines[i] =
            i % 2 == 0 ? scene_dial(&scene, scene.proxy) : scene_dial_pg(&scene, scene.proxy);
        line_sql(lines[i], "SELECT ts('n')");
        last = line_sql(lines[i], "SELECT next_ts(1, 'n')");
    }
    gather_at(scene.proxy);
    for (int i = 0; i < LINES; i++) {
        line_ask_sql(lines[i], "SELECT next_ts(10, 'n')");
    }
    unsigned shares = 0;
    for (int i = 0; i < LINES; i++) {
        int64_t offset = line_await_ticks(lines[i]) - last - 1;
        assert_true(offset >= 0 && offset < 10L * LINES && offset % 10 == 0);
        shares |= 1U << offset / 10;
    }
    assert_int_equal(shares, (1U << LINES) - 1);
    assert_int_equal(tally_of(scene.proxy)->merges, 1);
    assert_int_equal(tally_of(scene.proxy)->merged, LINES);
    scene_close(&scene);
}

TEST(calls_that_are_too_large_together_succeed_one_by_one) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *lines[LINES];
    for (int i = 0; i < LINES; i++) {
        lines[i] = scene_dial(&scene, scene.follower);
        line_call(lines[i], "next", NULL);
    }
    line_ask_next(lines[0], NULL, 600L * LINES);
    assert_string_not_equal(line_await(lines[0]).code, "");
    line_call(lines[0], "next", NULL);
    gather_at(scene.follower);
    for (int i = 0; i < LINES; i++) {
        line_ask_next(lines[i], NULL, 600);
    }
    for (int i = 0; i < LINES; i++) {
        line_await_ticks(lines[i]);
    }
    assert_int_equal(tally_of(scene.follower)->merged, LINES);
    scene_close(&scene);
}

TEST(a_call_that_fails_takes_no_other_with_it) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *lines[LINES];
    for (int i = 0; i < LINES; i++) {
        lines[i] = scene_dial(&scene, scene.follower);
        line_call(lines[i], "next", NULL);
    }
    gather_at(scene.follower);
    for (int i = 0; i < LINES; i++) {
        line_ask_next(lines[i], NULL, i == 0 ? 1000000 : 1);
    }
    assert_string_not_equal(line_await(lines[0]).code, "");
    for (int i = 1; i < LINES; i++) {
        line_await_ticks(lines[i]);
    }
    assert_int_equal(tally_of(scene.follower)->merged, LINES);
    scene_close(&scene);
}

TEST(the_same_request_on_different_timelines_is_not_merged) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *lines[LINES];
    int64_t ticks[LINES];
    line_sql(scene.lines, "CREATE TIME DOMAIN m (TYPE COUNTER)");
    line_sql(scene.lines, "SELECT finalize(1000, 'm')");
    for (int i = 0; i < LINES; i++) {
        lines[i] = scene_dial(&scene, scene.follower);
        line_sql(lines[i], "SET timeline = %s", i % 2 == 0 ? "n" : "m");
        ticks[i] = line_call(lines[i], "ts", NULL);
    }
    assert_int_not_equal(ticks[0], ticks[1]);
    gather_at(scene.follower);
    for (int i = 0; i < LINES; i++) {
        line_ask(lines[i], "ts", NULL);
    }
    for (int i = 0; i < LINES; i++) {
        assert_int_equal(line_await_ticks(lines[i]), ticks[i]);
    }
    assert_int_equal(tally_of(scene.follower)->merges, 2);
    assert_int_equal(tally_of(scene.follower)->merged, LINES);
    scene_close(&scene);
}

TEST(a_role_gets_no_share_of_another_roles_right) {
    static const char *const roles[] = {"keeps", "loses"};
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){.admin_password = "of the admin"});
    for (size_t i = 0; i < TL_COUNT(roles); i++) {
        line_sql(scene.lines, "CREATE ROLE %s PASSWORD 'of the role'", roles[i]);
        line_sql(scene.lines, "GRANT WRITE ON TIME DOMAIN n TO %s", roles[i]);
    }
    struct line lines[LINES];
    for (int i = 0; i < LINES; i++) {
        line_open(&lines[i], scene.client, scene.follower);
        line_log_in(&lines[i], roles[i % 2], "of the role");
        line_call(&lines[i], "ts", "n");
        line_call(&lines[i], "next", "n");
    }
    line_sql(scene.lines, "REVOKE WRITE ON TIME DOMAIN n FROM loses");
    gather_at(scene.follower);
    for (int i = 0; i < LINES; i++) {
        line_ask(&lines[i], "next", "n");
    }
    for (int i = 0; i < LINES; i++) {
        assert_string_equal(line_await(&lines[i]).code, i % 2 == 0 ? "" : "permission_denied");
        line_close(&lines[i]);
    }
    assert_int_equal(tally_of(scene.follower)->merges, 2);
    scene_close(&scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_calls_get_shares_that_do_not_overlap),
        cmocka_unit_test(calls_that_are_too_large_together_succeed_one_by_one),
        cmocka_unit_test(a_call_that_fails_takes_no_other_with_it),
        cmocka_unit_test(the_same_request_on_different_timelines_is_not_merged),
        cmocka_unit_test(a_role_gets_no_share_of_another_roles_right),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

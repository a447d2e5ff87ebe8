/* A client that sends no more gets its answers, and then its session ends. */
#include "base/log.h"
#include "node/internal.h"
#include "scene.h"
#include "unit.h"

static void expect_gone(struct scene *scene) {
    struct line *observer = scene_dial(scene, scene->follower);
    line_ask_sql(observer, "SHOW SESSIONS LIKE 'gone'");
    struct line_reply listed = line_await(observer);
    assert_string_equal(listed.code, "");
    assert_true(listed.rows.size == 0 || tl_str_is(line_value(listed.rows, 1), "disconnected"));
}

/* Each try hangs up a little later in the session's way to the next leader. */
TEST(a_client_that_hangs_up_while_it_is_resumed_is_closed) {
    for (int try = 0; try < 30; try++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){0});
        struct line *line = scene_dial_pg(&scene, scene.proxy);
        line_sql(line, "SET application_name = gone");
        line_sql(line, "BEGIN ACQUIRE READ HOLDS (a)");
        struct tl_fault fault;
        assert_true(tl_handover_begin(scene.leader->node, NULL, &fault));
        tl_sim_wake(scene.leader->host);
        tl_sim_run(scene.sim, try * HOP_NS);
        line_close(line);
        tl_sim_run(scene.sim, SECOND);
        expect_gone(&scene);
        scene_close(&scene);
    }
}

TEST(a_client_that_hangs_up_behind_a_read_that_will_wait_is_closed) {
    for (size_t place = 0; place < 6; place++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){0});
        struct server *servers[] = {scene.leader, scene.follower, scene.proxy};
        struct line *line = (place < 3 ? scene_dial : scene_dial_pg)(&scene, servers[place % 3]);
        line_sql(scene.lines, "SELECT finalize(100, 'n')");
        line_sql(line, "SET application_name = gone");
        line_sql(line, "SET statement_timeout = 0");
        line_ask_sql(line, "SELECT ts() FROM a");
        line_close(line);
        tl_sim_run(scene.sim, 10 * HOP_NS);
        expect_gone(&scene);
        scene_close(&scene);
    }
}

static void send_garbage(struct pipe *pipe) {
    pipe_send(pipe, TL_STR("\xc1"));
}

/* The leader has run the calls when the client ends, and no majority will confirm that. */
static void expect_answers_across_a_step_down(void (*end)(struct pipe *), const char *last_code) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(&scene, scene.leader);
    int64_t ticks = line_call(line, "next", "n");
    scene_cut_off(&scene, scene.leader);
    line_ask_often(line, "next", "n", 3);
    end(line->pipe);
    scene_await_successor(&scene, scene.leader);
    world_heal(scene.world);
    for (int i = 0; i < 3; i++) {
        int64_t later = line_await_ticks(line);
        assert_true(later > ticks);
        ticks = later;
    }
    if (last_code != NULL) {
        assert_string_equal(line_await(line).code, last_code);
    }
    assert_false(line_await_any(line, &(struct line_reply){0}));
    scene_close(&scene);
}

TEST(a_half_closed_connection_is_answered_though_its_leader_steps_down) {
    expect_answers_across_a_step_down(pipe_half_close, NULL);
}

TEST(so_is_one_that_ends_in_bytes_that_are_no_request) {
    expect_answers_across_a_step_down(send_garbage, "invalid_argument");
}

/* The wait ends while no majority confirms the leader. */
TEST(so_is_a_next_that_has_waited_for_the_clock) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(&scene, scene.leader);
    line_ask_next(line, "mz_epoch_ms", 120);
    int64_t ticks = line_await_ticks(line);
    line_ask_next(line, "mz_epoch_ms", 120);
    pipe_half_close(line->pipe);
    tl_sim_run(scene.sim, 10 * HOP_NS);
    assert_false(line_take(line, &(struct line_reply){0}));
    scene_cut_off(&scene, scene.leader);
    scene_await_successor(&scene, scene.leader);
    world_heal(scene.world);
    assert_true(line_await_ticks(line) > ticks);
    scene_close(&scene);
}

TEST(a_half_closed_connection_is_closed_behind_its_last_answer) {
    for (size_t place = 0; place < 6; place++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){.leader_lease = place >= 3});
        struct server *servers[] = {scene.leader, scene.follower, scene.proxy};
        struct line *line = scene_dial(&scene, servers[place % 3]);
        line_call(line, "ts", "n");
        line_ask_often(line, "ts", "n", 3);
        pipe_half_close(line->pipe);
        for (int i = 0; i < 3; i++) {
            line_await_ticks(line);
        }
        tl_sim_run(scene.sim, HOP_NS);
        assert_false(line_take(line, &(struct line_reply){0}));
        assert_true(line->ended);
        scene_close(&scene);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_client_that_hangs_up_while_it_is_resumed_is_closed),
        cmocka_unit_test(a_client_that_hangs_up_behind_a_read_that_will_wait_is_closed),
        cmocka_unit_test(a_half_closed_connection_is_answered_though_its_leader_steps_down),
        cmocka_unit_test(so_is_one_that_ends_in_bytes_that_are_no_request),
        cmocka_unit_test(so_is_a_next_that_has_waited_for_the_clock),
        cmocka_unit_test(a_half_closed_connection_is_closed_behind_its_last_answer),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

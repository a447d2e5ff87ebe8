/* How far G leads the wall clock, which is how long a strict read waits for a source that reports
 * wall time. */
#include "base/log.h"
#include "node/internal.h"
#include "scene.h"
#include "unit.h"

enum { PIPELINED = 400, WRITERS = 100 };

static int64_t lead_ms(struct scene *scene, struct line *line) {
    int64_t ticks = line_call(line, "ts", "mz_system");
    return ticks - scene->client->env.wall_ns(&scene->client->env) / MS;
}

static void begin_handover(struct server *from) {
    struct tl_fault fault;
    assert_true(tl_handover_begin(from->node, NULL, &fault));
    tl_sim_wake(from->host);
}

TEST(a_planned_transfer_leaves_no_lead) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(&scene, scene.proxy);
    for (int i = 0; i < 10; i++) {
        struct server *old = world_leader(scene.world);
        int64_t written = line_call(line, "next", "mz_system");
        begin_handover(old);
        scene_await_successor(&scene, old);
        assert_true(lead_ms(&scene, line) <= 0);
        assert_true(line_call(line, "next", "mz_system") > written);
        tl_sim_run(scene.sim, 130 * MS);
    }
    scene_close(&scene);
}

TEST(a_failover_outlasts_the_ceiling) {
    for (int64_t phase_ms = 0; phase_ms < 200; phase_ms += 40) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){0});
        tl_sim_run(scene.sim, phase_ms * MS);
        int64_t killed_ns = scene.sim->now_ns;
        server_crash(scene.leader, true);
        struct line *line = scene_dial(&scene, scene_await_successor(&scene, scene.leader));
        int64_t lead_ns = lead_ms(&scene, line) * MS;
        assert_true(lead_ns <= 0 || scene.sim->now_ns + lead_ns - killed_ns <= 400 * MS);
        scene_close(&scene);
    }
}

TEST(a_leader_that_goes_on_issues_nothing_until_it_has_a_higher_ceiling) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct server *heir = scene.follower;
    struct tl_fault fault;
    assert_true(tl_handover_begin(scene.leader->node, heir->host->address, &fault));
    tl_sim_pause(heir->host, 350 * MS);
    tl_sim_run(scene.sim, 250 * MS);
    for (size_t i = 0; i < 3; i++) {
        scene.world->servers[i].host->disk.hung = true;
    }
    struct line *line = scene_dial(&scene, scene.leader);
    struct line_reply reply;
    line_ask(line, "next", "mz_system");
    tl_sim_run(scene.sim, 150 * MS);
    assert_int_equal(scene.leader->node->handover.phase, TL_HANDOVER_NONE);
    assert_true(server_leads(scene.leader));
    assert_false(line_take(line, &reply));
    for (size_t i = 0; i < 3; i++) {
        scene.world->servers[i].host->disk.hung = false;
    }
    line_await_ticks(line);
    scene_close(&scene);
}

/* On the leader and through a gateway, each of which merges calls. */
TEST(pipelined_writers_add_a_burst_at_most) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *reader = scene_dial(&scene, scene.leader);
    struct server *gateways[] = {scene.leader, scene.follower};
    for (size_t i = 0; i < TL_COUNT(gateways); i++) {
        struct line *writer = scene_dial(&scene, gateways[i]);
        line_call(writer, "next", "mz_system");
        line_ask_often(writer, "next", "mz_system", PIPELINED);
        int64_t highest_ms = 0;
        for (int looks = 0; looks < 20; looks++) {
            highest_ms = tl_max(highest_ms, lead_ms(&scene, reader));
        }
        assert_in_range(highest_ms, 40, 50);
        for (int answered = 0; answered < PIPELINED; answered++) {
            line_await_ticks(writer);
        }
        tl_sim_run(scene.sim, SECOND);
    }
    scene_close(&scene);
}

TEST(writers_in_line_neither_hold_up_a_transfer_nor_gain_by_it) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line writers[WRITERS] = {0};
    for (size_t i = 0; i < 3; i++) {
        scene.world->servers[i].host->disk.sync = (struct tl_sim_range){3 * MS, 3 * MS};
    }
    for (size_t i = 0; i < WRITERS; i++) {
        line_open(&writers[i], scene.client, scene.leader);
        line_ask_next(&writers[i], "mz_system", 4);
    }
    tl_sim_run(scene.sim, 10 * MS);
    int64_t start_ns = scene.sim->now_ns;
    begin_handover(scene.leader);
    struct line *reader = scene_dial(&scene, scene_await_successor(&scene, scene.leader));
    assert_in_range(scene.sim->now_ns - start_ns, 0, 40 * MS);
    for (int looks = 0; looks < 20; looks++) {
        assert_true(lead_ms(&scene, reader) <= 50);
    }
    for (size_t i = 0; i < WRITERS; i++) {
        line_await_ticks(&writers[i]);
        line_close(&writers[i]);
    }
    scene_close(&scene);
}

int main(void) {
    tl_log_set_level(TL_LOG_NOTHING);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_planned_transfer_leaves_no_lead),
        cmocka_unit_test(a_failover_outlasts_the_ceiling),
        cmocka_unit_test(a_leader_that_goes_on_issues_nothing_until_it_has_a_higher_ceiling),
        cmocka_unit_test(writers_in_line_neither_hold_up_a_transfer_nor_gain_by_it),
        cmocka_unit_test(pipelined_writers_add_a_burst_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

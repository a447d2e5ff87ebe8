/* --leader-lease: what it saves, and each way in which a second leader could come too early. */
#include "base/log.h"
#include "base/sabotage.h"
#include "node/internal.h"
#include "scene.h"
#include "unit.h"

static void open_scene(struct scene *scene, size_t size, uint32_t election_timeout_ms) {
    scene_open(
        scene, size,
        (struct tl_config){.leader_lease = true, .election_timeout_ms = election_timeout_ms});
}

static int64_t hops_of_a_call(struct scene *scene, struct server *server) {
    struct line *line = scene_dial(scene, server);
    line_call(line, "ts", "n");
    int64_t start_ns = scene->sim->now_ns;
    line_call(line, "ts", "n");
    return (scene->sim->now_ns - start_ns) / HOP_NS;
}

/* Whether the leader answers a read below a write that its successor has acknowledged. */
static bool reads_stale(struct scene *scene, struct line *old) {
    struct server *successor = scene_await_successor(scene, scene->leader);
    int64_t written = line_call(scene_dial(scene, successor), "next", "n");
    struct line_reply reply;
    line_ask(old, "ts", "n");
    bool stale = line_await_any(old, &reply) && reply.code[0] == '\0' && reply.ticks < written;
    tl_sabotage(NULL);
    scene_close(scene);
    return stale;
}

static struct line *dial_leader(struct scene *scene) {
    struct line *line = scene_dial(scene, scene->leader);
    line_call(line, "ts", "n");
    return line;
}

TEST(only_with_the_flag_does_a_call_need_no_round) {
    for (int leased = 0; leased < 2; leased++) {
        for (size_t size = 3; size <= 5; size += 2) {
            struct scene scene;
            scene_open(&scene, size, (struct tl_config){.leader_lease = leased});
            for (int i = 0; i < 8; i++) {
                assert_int_equal(hops_of_a_call(&scene, scene.leader) <= 2, leased);
                tl_sim_run(scene.sim, 37 * MS);
            }
            scene_close(&scene);
        }
    }
}

static bool is_stale_when_cut_off(int64_t leader_ppm) {
    struct scene scene;
    open_scene(&scene, 3, 300);
    for (struct server *server = scene.world->servers; server < scene.world->servers + 3;
         server++) {
        tl_sim_drift_boot(server->host, server == scene.leader ? leader_ppm : 50000);
    }
    struct line *old = dial_leader(&scene);
    scene_cut_off(&scene, scene.leader);
    /* So that it does not step down for the silence. */
    tl_sim_drift(scene.leader->host, -500000);
    tl_sim_drift_boot(scene.leader->host, leader_ppm);
    return reads_stale(&scene, old);
}

TEST(order_holds_within_the_bound_on_the_clocks_and_not_far_outside_it) {
    assert_false(is_stale_when_cut_off(-50000));
    assert_true(is_stale_when_cut_off(-900000));
}

TEST(a_lease_ends_before_the_promises_at_the_ends_of_the_bound) {
    struct scene scene;
    open_scene(&scene, 3, 300);
    struct tl_replica *replica = scene.leader->node->replica;
    for (size_t i = 0; i < 3; i++) {
        struct server *server = &scene.world->servers[i];
        tl_sim_drift_boot(server->host, server == scene.leader ? -50000 : 50000);
    }
    tl_sim_run(scene.sim, SECOND);
    uint64_t round = tl_replica_request_read_index(replica);
    tl_sim_wake(scene.leader->host);
    while (tl_replica_confirmed_read_index(replica) < round) {
        tl_sim_run(scene.sim, HOP_NS / 10);
    }
    scene_cut_off(&scene, scene.leader);
    /* The followers had the probe one hop ago, and count 200 ms on their fast clocks. */
    tl_sim_run(scene.sim, 180 * MS);
    assert_int_equal(tl_replica_request_confirmation(replica), round);
    tl_sim_run(scene.sim, 20 * MS * 100 / 105 - 10 * MS - HOP_NS);
    assert_true(tl_replica_request_confirmation(replica) > round);
    scene_close(&scene);
}

TEST(a_lease_that_returns_lets_no_reply_pass_an_earlier_one) {
    struct scene scene;
    open_scene(&scene, 3, 300);
    struct tl_replica *replica = scene.leader->node->replica;
    tl_sim_run(scene.sim, SECOND);
    tl_replica_waive_lease(replica, true);
    uint64_t earlier = tl_replica_request_confirmation(replica);
    tl_replica_waive_lease(replica, false);
    assert_true(earlier > tl_replica_confirmed_read_index(replica));
    assert_int_equal(tl_replica_request_confirmation(replica), earlier);
    tl_sim_wake(scene.leader->host);
    tl_sim_run(scene.sim, 5 * HOP_NS);
    assert_int_equal(hops_of_a_call(&scene, scene.leader), 2);
    scene_close(&scene);
}

/* The leader runs only between pauses, so it takes a call in the pass that ends its epoch. */
TEST(a_call_that_is_answered_as_the_leader_steps_down_is_not_repeated) {
    struct scene scene;
    struct line_reply reply;
    open_scene(&scene, 3, 300);
    struct line *line = dial_leader(&scene);
    for (size_t i = 0; i < 3; i++) { /* so that the followers are late to campaign */
        struct server *server = &scene.world->servers[i];
        tl_sim_drift(server->host, server == scene.leader ? 0 : -900000);
    }
    scene.leader->host->disk.hung = true;
    line_ask_sql(scene_dial(&scene, scene.leader), "CREATE TIME DOMAIN stuck (TYPE COUNTER)");
    uint64_t id = line->asked;
    while (scene.leader->node->engine != NULL) {
        line_ask(line, "ts", "n");
        tl_sim_pause(scene.leader->host, 10 * MS);
        tl_sim_run(scene.sim, 10 * MS);
    }
    scene.leader->host->disk.hung = false;
    tl_sim_run(scene.sim, 10 * SECOND);
    while (line_take(line, &reply)) {
        assert_int_equal(reply.id, id++);
    }
    assert_int_equal(id, line->asked);
    scene_close(&scene);
}

/* They come back without the flag, and in a hurry. */
static bool is_stale_after_restarts(const char *sabotage) {
    struct scene scene;
    open_scene(&scene, 3, 300);
    struct line *old = dial_leader(&scene);
    tl_sabotage(sabotage);
    scene_cut_off(&scene, scene.leader);
    scene.world->config = (struct tl_config){.election_timeout_ms = 20};
    for (size_t i = 0; i < 3; i++) {
        if (&scene.world->servers[i] != scene.leader) {
            server_crash(&scene.world->servers[i], true);
            server_start(&scene.world->servers[i]);
        }
    }
    return reads_stale(&scene, old);
}

TEST(a_promise_outlasts_a_restart) {
    assert_false(is_stale_after_restarts(NULL));
    assert_true(is_stale_after_restarts("inherited_promise"));
}

/* The leader's order to campaign is under way when it is cut off. */
static bool is_stale_after_an_order_to_campaign(const char *sabotage) {
    struct scene scene;
    struct tl_fault fault;
    open_scene(&scene, 3, 300);
    struct line *old = dial_leader(&scene);
    tl_sabotage(sabotage);
    assert_true(tl_replica_transfer(scene.leader->node->replica, NULL, &fault));
    scene_cut_off(&scene, scene.leader);
    return reads_stale(&scene, old);
}

TEST(a_promise_binds_against_votes_that_bypass_a_live_leader) {
    assert_false(is_stale_after_an_order_to_campaign(NULL));
    assert_true(is_stale_after_an_order_to_campaign("promise"));
}

static void hand_over_promptly(struct scene *scene, struct server *to) {
    struct tl_fault fault;
    struct server *from = world_leader(scene->world);
    int64_t start_ns = scene->sim->now_ns;
    assert_true(tl_handover_begin(from->node, to->host->address, &fault));
    tl_sim_wake(from->host);
    assert_ptr_equal(scene_await_successor(scene, from), to);
    assert_in_range(scene->sim->now_ns - start_ns, 0, 30 * HOP_NS);
}

TEST(a_planned_transfer_waits_for_no_promise) {
    for (size_t size = 3; size <= 5; size += 2) {
        struct scene scene;
        open_scene(&scene, size, 300);
        hand_over_promptly(&scene, scene.follower);
        tl_sim_run(scene.sim, 20 * HOP_NS);
        assert_int_equal(hops_of_a_call(&scene, scene.follower), 2);
        hand_over_promptly(&scene, scene.leader);
        scene_close(&scene);
    }
}

TEST(nor_for_a_successor_that_has_just_started) {
    for (int leased = 0; leased < 2; leased++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){.leader_lease = leased});
        server_crash(scene.follower, false);
        server_start(scene.follower);
        line_call(scene_dial(&scene, scene.leader), "next", "n");
        hand_over_promptly(&scene, scene.follower);
        scene_close(&scene);
    }
}

TEST(a_leader_whose_transfer_fails_has_its_lease_again) {
    struct scene scene;
    struct tl_fault fault;
    open_scene(&scene, 3, 300);
    assert_true(tl_handover_begin(scene.leader->node, scene.follower->host->address, &fault));
    server_crash(scene.follower, true);
    tl_sim_run(scene.sim, SECOND);
    assert_int_equal(hops_of_a_call(&scene, scene.leader), 2);
    scene_close(&scene);
}

TEST(an_order_to_accept_the_clocks_is_answered_once_it_holds) {
    const int64_t step_ms = 3600000;
    for (int forwarded = 0; forwarded < 2; forwarded++) {
        struct scene scene;
        open_scene(&scene, 3, 300);
        struct line *line = scene_dial(&scene, forwarded ? scene.follower : scene.leader);
        int64_t before = line_call(line, "ts", "mz_system");
        for (size_t i = 0; i < 3; i++) {
            scene.world->servers[i].host->wall_offset_ns += step_ms * MS;
        }
        tl_sim_run(scene.sim, SECOND);
        line_sql(line, "ALTER CLUSTER ACCEPT CLOCK");
        assert_true(line_call(line, "ts", "mz_system") > before + step_ms);
        scene_close(&scene);
    }
}

int main(void) {
    tl_log_set_level(TL_LOG_NOTHING);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_with_the_flag_does_a_call_need_no_round),
        cmocka_unit_test(order_holds_within_the_bound_on_the_clocks_and_not_far_outside_it),
        cmocka_unit_test(a_lease_ends_before_the_promises_at_the_ends_of_the_bound),
        cmocka_unit_test(a_lease_that_returns_lets_no_reply_pass_an_earlier_one),
        cmocka_unit_test(a_call_that_is_answered_as_the_leader_steps_down_is_not_repeated),
        cmocka_unit_test(an_order_to_accept_the_clocks_is_answered_once_it_holds),
        cmocka_unit_test(a_promise_outlasts_a_restart),
        cmocka_unit_test(a_promise_binds_against_votes_that_bypass_a_live_leader),
        cmocka_unit_test(a_planned_transfer_waits_for_no_promise),
        cmocka_unit_test(nor_for_a_successor_that_has_just_started),
        cmocka_unit_test(a_leader_whose_transfer_fails_has_its_lease_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Failures that systems with the same job have had, each reduced from its public report and played
 * on whole nodes. Time is simulated, so a bound on it is exact. */
#include "base/log.h"
#include "base/sabotage.h"
#include "driver.h"
#include "line.h"
#include "unit.h"

#define DAY (86400 * SECOND)

struct scene {
    struct world *world;
    struct tl_sim *sim;
    struct driver client;
    struct line line; /* from a host of its own */
};

static struct server *leader(struct scene *scene, const struct server *other_than) {
    int64_t until_ns = scene->sim->now_ns + 10 * SECOND;
    do {
        for (struct server *server = scene->world->servers;
             server < scene->world->servers + scene->world->size; server++) {
            if (server != other_than && server_leads(server)) {
                return server;
            }
        }
    } while (tl_sim_step(scene->sim, until_ns));
    tl_assert_failed("a leader is elected", __FILE__, __LINE__);
}

static struct server *after(struct scene *scene, const struct server *server) {
    return &scene->world->servers[(server->host->number + 1) % scene->world->size];
}

static int64_t value_of(struct outcome outcome) {
    assert_string_equal(outcome.message, "");
    return outcome.ts.ticks;
}

#define SQL(scene, ...) value_of(driver_sql(&(scene)->client, __VA_ARGS__))

static void open_scene(struct scene *scene, size_t size) {
    struct world *world = world_open(1, size, 2);
    *scene =
        (struct scene){world, world->sim, {.world = world, .host = &world->sim->hosts[size]}, {0}};
    for (size_t i = 0; i < size; i++) {
        server_start(&world->servers[i]);
    }
    driver_start(&scene->client, TL_CLIENT_OPTIONS(.timeout_ms = 3000));
    /* Here timestamps can be put far ahead, so that the clock cannot hide a step back. */
    SQL(scene, "CREATE TIME DOMAIN far (TYPE TIMESTAMP(9), MAX DRIFT '1h')");
}

static void close_scene(struct scene *scene) {
    assert_string_equal(scene->world->violation, "");
    line_close(&scene->line);
    driver_stop(&scene->client, false);
    world_close(scene->world);
}

static void dial(struct scene *scene, struct server *server) {
    line_close(&scene->line);
    line_open(&scene->line, &scene->sim->hosts[scene->world->size + 1], server);
}

static struct line_reply await_reply(struct scene *scene) {
    struct line_reply reply;
    for (int waited_ms = 0; !line_take(&scene->line, &reply); waited_ms++) {
        assert_true(waited_ms < 10000);
        tl_sim_run(scene->sim, MS);
    }
    return reply;
}

static void transfer(struct scene *scene, struct server *from, struct server *to) {
    struct tl_fault fault;
    assert_true(tl_replica_transfer(tl_node_replica(from->node), to->host->address, &fault));
    tl_sim_wake(from->host);
    assert_ptr_equal(leader(scene, from), to);
}

static void cut_between_nodes(struct scene *scene, bool cut) {
    for (size_t i = 0; i < scene->world->size; i++) {
        for (size_t j = 0; j < scene->world->size; j++) {
            scene->sim->network.cut[i][j] = cut;
        }
    }
}

/* tikv/pd 4884 */
TEST(a_leader_that_returns_is_above_its_successor_before_its_ceiling_commits) {
    struct scene scene;
    open_scene(&scene, 3);
    struct server *a = leader(&scene, NULL);
    struct server *b = after(&scene, a);
    transfer(&scene, a, b);
    SQL(&scene, "SELECT finalize(now() + '30min', 'far')");
    int64_t from_b = SQL(&scene, "SELECT next_ts(1, 'far')");
    for (size_t i = 0; i < 3; i++) {
        scene.world->servers[i].host->disk.sync = (struct tl_sim_range){30 * MS, 30 * MS};
    }
    transfer(&scene, b, a);
    dial(&scene, a);
    line_ask(&scene.line, "next", "far");
    tl_sim_run(scene.sim, 5 * MS);

    struct line_reply reply;
    assert_int_equal(tl_replica_committed(tl_node_replica(a->node)), 0);
    assert_false(line_take(&scene.line, &reply));
    assert_true(await_reply(&scene).ticks > from_b);
    close_scene(&scene);
}

/* tikv/pd 3616 */
TEST(a_clock_that_moves_twice_within_a_tick_repeats_nothing) {
    struct scene scene;
    open_scene(&scene, 1);
    SQL(&scene, "CREATE TIME DOMAIN seconds (TYPE TIMESTAMP(0), MAX DRIFT '1h')");
    int64_t started_ns = scene.sim->now_ns;
    int64_t previous = 0;
    for (int i = 0; i < 20; i++) {
        scene.world->servers[0].host->wall_offset_ns += i % 2 == 0 ? 2 * SECOND : -3 * SECOND;
        int64_t written = SQL(&scene, "SELECT next_ts(1, 'seconds')");
        assert_true(written > previous);
        previous = SQL(&scene, "SELECT ts('seconds')");
        assert_true(previous >= written);
    }
    assert_true(scene.sim->now_ns - started_ns < SECOND);
    close_scene(&scene);
}

/* palantir/atlasdb 5539 */
TEST(a_ceiling_that_commits_after_its_node_is_elected_again_is_not_used_twice) {
    struct scene scene;
    open_scene(&scene, 3);
    struct server *a = leader(&scene, NULL);
    int64_t before = SQL(&scene, "SELECT next_ts(1, 'far')");
    tl_sim_run(scene.sim, 10 * MS);
    cut_between_nodes(&scene, true);
    dial(&scene, a);
    line_ask(&scene.line, "sql", "SELECT finalize(now() + '30min', 'far')");
    line_ask(&scene.line, "next", "far");
    assert_string_equal(await_reply(&scene).code, "unavailable");
    assert_string_equal(await_reply(&scene).code, "unavailable");

    /* Of these two, only the old leader has the entry, so only it can be elected. */
    size_t b = after(&scene, a)->host->number;
    scene.sim->network.cut[a->host->number][b] = scene.sim->network.cut[b][a->host->number] = false;
    assert_ptr_equal(leader(&scene, NULL), a);
    int64_t again = SQL(&scene, "SELECT next_ts(1000, 'far')");
    assert_true(again > before + 1800 * SECOND);

    world_heal(scene.world);
    server_crash(a, false);
    assert_true(SQL(&scene, "SELECT next_ts(1, 'far')") >= again + 1000);
    close_scene(&scene);
}

struct held_back {
    size_t to;
    struct tl_buf messages[64];
    size_t count;
};

static bool hold_back(void *context, size_t from, size_t to, struct tl_str message) {
    struct held_back *held = context;
    (void)from;
    if (to == held->to && held->count < TL_COUNT(held->messages)) {
        tl_buf_append(&held->messages[held->count++], message.data, message.size);
    }
    return to != held->to;
}

/* Returns whether the old leader answered with a timestamp that its successor had passed. */
static bool is_fooled_by_old_answers(const char *sabotage) {
    struct scene scene;
    open_scene(&scene, 3);
    tl_sabotage(sabotage);
    struct server *old = leader(&scene, NULL);
    struct held_back held = {.to = old->host->number};
    tl_sim_run(scene.sim, 10 * MS);
    scene.sim->network.tap = hold_back;
    scene.sim->network.tap_context = &held;
    dial(&scene, old);
    line_ask(&scene.line, "ts", "far");
    tl_sim_run(scene.sim, 110 * MS);
    assert_true(held.count > 0);
    scene.sim->network.tap = NULL;
    for (struct server *other = after(&scene, old); other != old; other = after(&scene, other)) {
        scene.sim->network.cut[held.to][other->host->number] = true;
        scene.sim->network.cut[other->host->number][held.to] = true;
        /* So that even a split vote is over before the old leader gives up. */
        tl_sim_drift(other->host, 900000);
    }

    struct line successor;
    struct line_reply reply;
    line_open(&successor, scene.client.host, leader(&scene, old));
    line_ask(&successor, "sql", "SELECT finalize(now() + '30min', 'far')");
    line_ask(&successor, "ts", "far");
    tl_sim_run(scene.sim, 20 * MS);
    assert_true(line_take(&successor, &reply) && line_take(&successor, &reply));
    assert_string_equal(reply.code, "");
    line_close(&successor);

    line_ask(&scene.line, "ts", "far");
    tl_sim_run(scene.sim, MS);
    assert_true(server_leads(old));
    for (size_t i = 0; i < held.count; i++) {
        tl_sim_inject(old->host, tl_buf_str(&held.messages[i]));
        tl_buf_free(&held.messages[i]);
    }
    await_reply(&scene); /* to the first, which was asked early enough for any answer */
    struct line_reply retried = await_reply(&scene);
    tl_sabotage(NULL);
    close_scene(&scene);
    assert_true(strcmp(retried.code, "not_leader") == 0 || retried.ticks < reply.ticks);
    return retried.code[0] == '\0';
}

/* etcd-io/etcd 20418 */
TEST(answers_that_were_held_back_confirm_no_later_request) {
    assert_false(is_fooled_by_old_answers(NULL));
    assert_true(is_fooled_by_old_answers("confirmation"));
}

static void note_lead(void *lead_ms, const struct tl_error *error, const struct tl_result *result) {
    assert_null(error);
    *(int64_t *)lead_ms = result->status->clock_lead_ms;
}

static int64_t lead_ms_of(struct scene *scene, const struct server *server) {
    int64_t lead_ms = -1;
    struct tl_core_order order = {.method = TL_CORE_STATUS, .text = server->host->address};
    assert_int_not_equal(tl_core_submit(scene->client.core, &order, note_lead, &lead_ms), 0);
    tl_sim_wake(scene->client.host);
    tl_sim_run(scene->sim, 10 * MS);
    return lead_ms;
}

/* tikv/pd 940 */
TEST(a_lone_node_whose_clock_was_a_day_ahead_serves_at_once_after_a_restart) {
    struct scene scene;
    open_scene(&scene, 1);
    struct server *server = &scene.world->servers[0];
    int64_t normal = SQL(&scene, "SELECT next_ts()");
    server->host->wall_offset_ns += DAY;
    SQL(&scene, "ALTER CLUSTER ACCEPT CLOCK");
    int64_t ahead = SQL(&scene, "SELECT next_ts()");
    assert_true(ahead >= normal + DAY / MS);
    server->host->wall_offset_ns -= DAY;
    server_crash(server, false);
    server_start(server);

    int64_t restarted_ns = scene.sim->now_ns;
    dial(&scene, server);
    line_ask(&scene.line, "next", "mz_system");
    int64_t first = await_reply(&scene).ticks;
    assert_true(first > ahead && scene.sim->now_ns - restarted_ns < 50 * MS);
    assert_in_range(lead_ms_of(&scene, server), DAY / MS - 1000, DAY / MS + 1000);
    /* The clock starts a window of 0.4 s below the ceiling, and runs at half speed. */
    tl_sim_run(scene.sim, 5 * SECOND);
    assert_in_range(SQL(&scene, "SELECT ts()") - first, 2000, 2200);
    close_scene(&scene);
}

/* MaterializeInc/materialize 15809 */
TEST(no_oracle_follows_the_leader_of_three_a_day_ahead) {
    struct scene scene;
    open_scene(&scene, 3);
    struct server *wrong = leader(&scene, NULL);
    int64_t normal_ms = SQL(&scene, "SELECT ts()");
    wrong->host->wall_offset_ns += DAY;
    for (int turn = 0; turn < 3; turn++) {
        tl_sim_run(scene.sim, 3 * SECOND);
        assert_in_range(SQL(&scene, "SELECT next_ts()"), normal_ms, normal_ms + 12000);
        assert_in_range(SQL(&scene, "SELECT next_ts(1, 'far')") / MS, normal_ms, normal_ms + 12000);
        if (turn == 0) {
            server_crash(after(&scene, wrong), false); /* one sound clock is left */
        } else if (turn == 1) {
            transfer(&scene, wrong, after(&scene, after(&scene, wrong)));
        }
    }
    close_scene(&scene);
}

/* tikv/pd 10671 */
TEST(a_leader_whose_sync_hangs_is_replaced) {
    struct scene scene;
    open_scene(&scene, 3);
    struct server *hung = leader(&scene, NULL);
    int64_t before = SQL(&scene, "SELECT next_ts()");
    hung->host->disk.hung = true;
    assert_ptr_not_equal(leader(&scene, hung), hung);
    assert_true(SQL(&scene, "SELECT next_ts()") > before);
    close_scene(&scene);
}

static int64_t slowest_ts_ns(struct scene *scene) {
    int64_t slowest_ns = 0;
    for (int i = 0; i < 1000; i++) {
        /* Another client keeps the disks busy. */
        line_ask(&scene->line, "next", "counter");
        int64_t started_ns = scene->sim->now_ns;
        SQL(scene, "SELECT ts()");
        slowest_ns = tl_max(slowest_ns, scene->sim->now_ns - started_ns);
        tl_sim_run(scene->sim, 10 * MS);
    }
    return slowest_ns;
}

/* tikv/pd 10671 */
TEST(slow_syncs_cause_no_election_and_do_not_slow_the_clock_oracle) {
    struct scene scene;
    open_scene(&scene, 3);
    SQL(&scene, "CREATE TIME DOMAIN counter (TYPE COUNTER)");
    dial(&scene, leader(&scene, NULL));
    int64_t fast_ns = slowest_ts_ns(&scene);
    for (size_t i = 0; i < 3; i++) {
        scene.world->servers[i].host->disk.sync = (struct tl_sim_range){50 * MS, 50 * MS};
    }
    assert_true(slowest_ts_ns(&scene) < fast_ns + MS);
    assert_int_equal(scene.world->epochs, 1);
    tl_sim_run(scene.sim, SECOND);
    assert_int_equal(SQL(&scene, "SELECT ts('counter')"), 2000);
    close_scene(&scene);
}

/* tikv/client-rust 558 */
TEST(a_client_leaves_a_leader_that_is_frozen_with_its_sockets_open) {
    struct scene scene;
    open_scene(&scene, 3);
    int64_t before = SQL(&scene, "SELECT next_ts()");
    tl_sim_pause(leader(&scene, NULL)->host, 60 * SECOND);
    int64_t frozen_ns = scene.sim->now_ns;
    assert_true(SQL(&scene, "SELECT next_ts()") > before);
    assert_true(scene.sim->now_ns - frozen_ns < 1500 * MS);
    close_scene(&scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leader_that_returns_is_above_its_successor_before_its_ceiling_commits),
        cmocka_unit_test(a_clock_that_moves_twice_within_a_tick_repeats_nothing),
        cmocka_unit_test(a_ceiling_that_commits_after_its_node_is_elected_again_is_not_used_twice),
        cmocka_unit_test(answers_that_were_held_back_confirm_no_later_request),
        cmocka_unit_test(a_lone_node_whose_clock_was_a_day_ahead_serves_at_once_after_a_restart),
        cmocka_unit_test(no_oracle_follows_the_leader_of_three_a_day_ahead),
        cmocka_unit_test(a_leader_whose_sync_hangs_is_replaced),
        cmocka_unit_test(slow_syncs_cause_no_election_and_do_not_slow_the_clock_oracle),
        cmocka_unit_test(a_client_leaves_a_leader_that_is_frozen_with_its_sockets_open),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

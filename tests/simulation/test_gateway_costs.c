/* What a call through a gateway costs, and what it may not cost others. */
#include "base/log.h"
#include "driver.h"
#include "node/internal.h"
#include "scene.h"
#include "unit.h"

enum { CALLS = 50 };

struct cost {
    int64_t trips;   /* of the slowest call, beyond that between the client and its gateway */
    uint64_t rounds; /* of probes, beyond those of an idle cluster */
};

static uint64_t rounds_of(const struct scene *scene) {
    return tl_replica_confirmed_read_index(scene->leader->node->replica);
}

static int64_t trips_of_ts(struct scene *scene, struct line *line, const char *timeline) {
    int64_t start_ns = scene->sim->now_ns;
    line_sql(line, "SELECT ts('%s')", timeline);
    return (scene->sim->now_ns - start_ns) / (2 * HOP_NS) - 1;
}

static struct cost cost_of(struct scene *scene, struct line *line) {
    struct cost cost = {0};
    trips_of_ts(scene, line, "n");
    uint64_t before = rounds_of(scene);
    int64_t start_ns = scene->sim->now_ns;
    for (int i = 0; i < CALLS; i++) {
        cost.trips = tl_max(cost.trips, trips_of_ts(scene, line, "n"));
    }
    uint64_t busy = rounds_of(scene) - before;
    tl_sim_run(scene->sim, scene->sim->now_ns - start_ns);
    uint64_t idle = rounds_of(scene) - before - busy;
    assert_true(idle < CALLS / 4);
    cost.rounds = busy > idle + 1 ? busy - idle : 0; /* one may straddle the two spans */
    return cost;
}

TEST(a_call_through_a_follower_of_three_takes_one_round_trip_and_no_probe) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    server_crash(scene.proxy, false); /* its pings start rounds */
    struct line *lines[] = {scene_dial(&scene, scene.follower),
                            scene_dial_pg(&scene, scene.follower)};
    for (size_t i = 0; i < TL_COUNT(lines); i++) {
        struct cost cost = cost_of(&scene, lines[i]);
        assert_int_equal(cost.trips, 1);
        assert_int_equal(cost.rounds, 0);
    }
    scene_close(&scene);
}

/* A call that finds a round under way waits for the next. */
static void check_takes_a_round(struct scene *scene, struct server *gateway) {
    struct cost cost = cost_of(scene, scene_dial(scene, gateway));
    assert_in_range(cost.trips, 2, 3);
    assert_true(cost.rounds >= CALLS * 3 / 4);
}

TEST(a_call_through_a_follower_of_five_takes_a_round) {
    struct scene scene;
    scene_open(&scene, 5, (struct tl_config){0});
    check_takes_a_round(&scene, scene.follower);
    scene_close(&scene);
}

TEST(a_call_through_a_proxy_takes_a_round) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    check_takes_a_round(&scene, scene.proxy);
    scene_close(&scene);
}

TEST(opening_a_connection_writes_nothing_to_the_log) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    const uint64_t *batches = &scene.leader->node->tally.batches;
    uint64_t before = *batches;
    int64_t start_ns = scene.sim->now_ns;
    for (int i = 0; i < CALLS; i++) {
        struct line line;
        (i % 2 == 0 ? line_open : line_open_pg)(&line, scene.client,
                                                i % 4 < 2 ? scene.follower : scene.proxy);
        line_sql(&line, "SELECT ts('n')");
        line_close(&line);
    }
    uint64_t busy = *batches - before;
    tl_sim_run(scene.sim, scene.sim->now_ns - start_ns);
    assert_in_range(busy, 0, *batches - before - busy + 1);
    scene_close(&scene);
}

TEST(a_next_that_waits_for_the_clock_delays_no_other_session_and_no_renewal) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *waiter = scene_dial(&scene, scene.follower);
    struct line *other = scene_dial(&scene, scene.follower);
    struct driver leased = {scene.world, scene.spare, .gateway = scene.follower};
    driver_start(&leased, TL_CLIENT_OPTIONS(.lease_ms = 200));
    assert_int_equal(driver_sql(&leased, "BEGIN ACQUIRE READ HOLDS (a)").code, TL_OK);
    assert_int_equal(driver_sql(&leased, "SELECT ts() FROM a").code, TL_OK);
    line_call(waiter, "next", NULL);
    line_call(other, "next", "n");

    int64_t start_ns = scene.sim->now_ns;
    for (int i = 0; i < 4; i++) {
        line_ask_next(waiter, NULL, 900);
    }
    while (scene.sim->now_ns - start_ns < 2 * SECOND) {
        assert_int_equal(trips_of_ts(&scene, other, "n"), 1);
        tl_sim_run(scene.sim, 20 * MS);
    }
    int answered = 0;
    for (struct line_reply reply; line_take(waiter, &reply);) {
        answered++;
    }
    assert_in_range(answered, 1, 3);
    for (; answered < 4; answered++) {
        line_await_ticks(waiter);
    }
    assert_string_equal(driver_sql(&leased, "COMMIT").message, "");
    driver_stop(&leased, true);
    scene_close(&scene);
}

TEST(a_client_that_reads_nothing_holds_up_no_other_and_fills_no_memory) {
    enum { COLLECTIONS = 100, REQUESTS = 1200, BYTES_MAX = 2 << 20 };
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *deaf = scene_dial(&scene, scene.follower);
    struct line *other = scene_dial(&scene, scene.follower);
    for (int i = 0; i < COLLECTIONS; i++) {
        line_sql(other, "CREATE COLLECTION c%060d (TIME DOMAIN n)", i);
    }
    line_ask_sql(deaf, "SHOW COLLECTIONS");
    size_t answer_size = line_await(deaf).rows.size;
    assert_true(answer_size * REQUESTS > 4 * (size_t)BYTES_MAX);

    const uint64_t *shown = &scene.leader->node->tally.requests[TL_REQUEST_SHOW];
    line_ask_often(deaf, "sql", "SHOW COLLECTIONS", REQUESTS);
    for (int i = 0; i < CALLS; i++) {
        assert_int_equal(trips_of_ts(&scene, other, "n"), 1);
        tl_sim_run(scene.sim, 20 * MS);
    }
    /* Every answer that the leader has made is in some buffer on the way. */
    assert_in_range(*shown * answer_size, answer_size, BYTES_MAX);
    for (uint64_t id = 1; id <= REQUESTS; id++) {
        struct line_reply reply = line_await(deaf);
        assert_int_equal(reply.id, id);
        assert_int_equal(reply.rows.size, answer_size);
    }
    scene_close(&scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_through_a_follower_of_three_takes_one_round_trip_and_no_probe),
        cmocka_unit_test(a_call_through_a_follower_of_five_takes_a_round),
        cmocka_unit_test(a_call_through_a_proxy_takes_a_round),
        cmocka_unit_test(opening_a_connection_writes_nothing_to_the_log),
        cmocka_unit_test(a_next_that_waits_for_the_clock_delays_no_other_session_and_no_renewal),
        cmocka_unit_test(a_client_that_reads_nothing_holds_up_no_other_and_fills_no_memory),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

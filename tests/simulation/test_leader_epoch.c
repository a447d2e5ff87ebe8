/* Leader epochs that begin and end while an engine is being loaded or taken apart. */
#include <stdio.h>

#include "base/log.h"
#include "driver.h"
#include "line.h"
#include "node/internal.h"
#include "unit.h"

struct stage {
    struct world *world;
    struct driver client;
    struct server *heir; /* it does not lead at first */
    int64_t issued;      /* the latest timestamp of the domain n */
};

static int64_t ask(struct stage *stage, const char *statement) {
    struct outcome outcome = driver_sql(&stage->client, "%s", statement);
    assert_string_equal(outcome.message, "");
    return outcome.ts.ticks;
}

static void check_next(struct stage *stage) {
    assert_int_equal(ask(stage, "SELECT next_ts(1, 'n')"), ++stage->issued);
}

/* The catalog has every kind of row but a role. */
static void open_stage(struct stage *stage, int further_collections) {
    static const char *const statements[] = {
        "CREATE TIME DOMAIN n (TYPE COUNTER)",
        "CREATE TIME DOMAIN m (TYPE COUNTER)",
        "CREATE COLLECTION s.a (TIME DOMAIN n, UPPER 1)",
        "CREATE COLLECTION s.b (TIME DOMAIN n, UPPER 1, INPUTS (s.a))",
        "CREATE COLLECTION tracked (TIME DOMAIN m, UPPER AUTO)",
        "CREATE TIMELINE t (TIME DOMAIN n, COLLECTIONS (s.*))",
        "CREATE HOLD h ON (s.b) AT EARLIEST",
        "SELECT next_ts() FOR tracked",
        "BIND 0::m TO 0::n",
    };
    struct world *world = world_open(1, 3, 2);
    world->config.objects_per_step = 1;
    for (size_t i = 0; i < world->size; i++) {
        server_start(&world->servers[i]);
    }
    *stage = (struct stage){world, {.world = world, .host = &world->sim->hosts[3]}, NULL, 0};
    driver_start(&stage->client, TL_CLIENT_OPTIONS(.lease_ms = 60000));
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        ask(stage, statements[i]);
    }
    for (int i = 0; i < further_collections; i++) {
        assert_int_equal(driver_sql(&stage->client, "CREATE COLLECTION c%d", i).code, TL_OK);
    }
    stage->heir = &world->servers[world_leader(world) == world->servers];
}

static void close_stage(struct stage *stage) {
    check_next(stage);
    assert_string_equal(stage->world->violation, "");
    driver_stop(&stage->client, true);
    world_close(stage->world);
}

/* A pass takes no simulated time, so this makes the heir's next one take a millisecond. */
static void crawl(struct stage *stage) {
    assert_true(stage->world->sim->now_ns < 600 * SECOND);
    tl_sim_pause(stage->heir->host, MS);
    tl_sim_run(stage->world->sim, MS);
}

static void open_line(struct stage *stage, struct line *line, struct server *server) {
    line_open(line, &stage->world->sim->hosts[4], server);
}

static void elect_heir(struct stage *stage) {
    char statement[100];
    snprintf(statement, sizeof statement, "ALTER CLUSTER TRANSFER LEADER TO '%s'",
             stage->heir->host->address);
    struct line line;
    open_line(stage, &line, world_leader(stage->world));
    line_ask(&line, "sql", statement);
    while (!server_leads(stage->heir)) {
        crawl(stage);
    }
    line_close(&line);
}

/* The others elect a successor while it is paused. */
static void make_heir_step_down(struct stage *stage) {
    tl_sim_pause(stage->heir->host, SECOND);
    tl_sim_run(stage->world->sim, SECOND);
    assert_false(server_leads(stage->heir));
    assert_null(stage->heir->node->coming_engine);
}

/* The request is sent before the heir serves, and must be answered soon after. */
static void check_parked_request(struct stage *stage) {
    struct line line;
    struct line_reply reply;
    open_line(stage, &line, stage->heir);
    line_ask(&line, "next", "n");
    while (stage->heir->node->engine == NULL) {
        assert_false(line_take(&line, &reply));
        crawl(stage);
    }
    tl_sim_run(stage->world->sim, 30 * MS);
    assert_true(line_take(&line, &reply));
    assert_string_equal(reply.code, "");
    assert_int_equal(reply.ticks, ++stage->issued);
    line_close(&line);
}

TEST(a_request_that_waited_for_the_loading_runs_when_that_ends) {
    struct stage stage;
    open_stage(&stage, 0);
    elect_heir(&stage);
    check_parked_request(&stage);
    close_stage(&stage);
}

/* Each try has a new cluster, since every leader leaves one more row to load. */
TEST(a_node_may_step_down_at_any_step_of_loading) {
    int steps = 0;
    for (bool loaded = false; !loaded; steps++) {
        struct stage stage;
        open_stage(&stage, 0);
        const struct tl_node *node = stage.heir->node;
        elect_heir(&stage);
        for (int i = 0; i < steps; i++) {
            crawl(&stage);
        }
        make_heir_step_down(&stage);
        check_next(&stage);
        tl_sim_run(stage.world->sim, 100 * MS);
        assert_null(node->past_engine);
        loaded = node->tally.leader_epochs > 0;
        close_stage(&stage);
    }
    assert_true(steps > 20);
}

TEST(a_node_that_is_elected_while_it_dismantles_loads_the_state_anew) {
    struct stage stage;
    open_stage(&stage, 200);
    const struct tl_node *node = stage.heir->node;
    elect_heir(&stage);
    for (int i = 0; i < 400; i++) {
        crawl(&stage);
    }
    assert_non_null(node->coming_engine);
    make_heir_step_down(&stage);

    /* The abandoned engine does not know of this timestamp. */
    struct line line;
    struct line_reply reply;
    open_line(&stage, &line, world_leader(stage.world));
    line_ask(&line, "next", "n");
    for (int i = 0; i < 60; i++) {
        crawl(&stage);
    }
    assert_true(line_take(&line, &reply));
    assert_int_equal(reply.ticks, ++stage.issued);
    line_close(&line);

    elect_heir(&stage);
    assert_non_null(node->past_engine);
    assert_null(node->coming_engine);
    check_parked_request(&stage);
    assert_null(node->past_engine);
    assert_int_equal(node->tally.leader_epochs, 1);
    ask(&stage, "DROP COLLECTION c199");
    close_stage(&stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_that_waited_for_the_loading_runs_when_that_ends),
        cmocka_unit_test(a_node_may_step_down_at_any_step_of_loading),
        cmocka_unit_test(a_node_that_is_elected_while_it_dismantles_loads_the_state_anew),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

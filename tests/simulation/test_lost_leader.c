/* What becomes of the requests that a gateway had under way when its leader was lost. */
#include "base/log.h"
#include "line.h"
#include "unit.h"

struct stage {
    struct world *world;
    struct server *leader, *follower;
    struct line line;
};

static void open_stage(struct stage *stage) {
    struct world *world = world_open(1, 3, 1);
    for (size_t i = 0; i < world->size; i++) {
        server_start(&world->servers[i]);
    }
    tl_sim_run(world->sim, 2 * SECOND);
    struct server *leader = world_leader(world);
    *stage = (struct stage){world, leader, &world->servers[leader == world->servers], {0}};
}

static void close_stage(struct stage *stage) {
    assert_string_equal(stage->world->violation, "");
    line_close(&stage->line);
    world_close(stage->world);
}

static void connect_to(struct stage *stage, struct server *server) {
    line_open(&stage->line, &stage->world->sim->hosts[stage->world->size], server);
}

static struct line_reply await_reply(struct stage *stage) {
    int64_t deadline_ns = stage->world->sim->now_ns + 10 * SECOND;
    struct line_reply reply;
    while (!line_take(&stage->line, &reply)) {
        assert_false(stage->line.ended);
        assert_true(stage->world->sim->now_ns < deadline_ns);
        tl_sim_run(stage->world->sim, MS);
    }
    return reply;
}

static void run(struct stage *stage, const char *statement) {
    line_ask(&stage->line, "sql", statement);
    struct line_reply reply = await_reply(stage);
    assert_string_equal(reply.code, "");
}

/* `codes` are by id, for the last `count` requests. */
static void expect(struct stage *stage, const char *const *codes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct line_reply reply = await_reply(stage);
        assert_in_range(reply.id, stage->line.asked - count, stage->line.asked - 1);
        assert_string_equal(reply.code, codes[reply.id - (stage->line.asked - count)]);
    }
}

/* It has nothing to resume, so no resume ends the count of the gateway's lease. */
TEST(a_session_that_began_during_a_failover_keeps_its_later_holds) {
    struct stage stage;
    open_stage(&stage);
    server_crash(stage.leader, true);
    connect_to(&stage, stage.follower);
    run(&stage, "CREATE TEMPORARY TIMELINE mine");
    tl_sim_run(stage.world->sim, 20 * SECOND);
    run(&stage, "DROP TIMELINE mine");
    close_stage(&stage);
}

/* A repeat of the ADVANCE would raise the upper of the second collection of that name. */
TEST(no_request_is_repeated_behind_a_later_one_that_may_have_taken_effect) {
    struct stage stage;
    open_stage(&stage);
    struct tl_sim *sim = stage.world->sim;
    connect_to(&stage, stage.follower);
    run(&stage, "CREATE TIME DOMAIN n (TYPE COUNTER)");
    run(&stage, "CREATE COLLECTION c (TIME DOMAIN n, UPPER 1)");
    line_close(&stage.line); /* a session that has used the first would be refused the second */
    connect_to(&stage, stage.follower);
    run(&stage, "SELECT 1");

    sim->network.cut[stage.leader->host->number][stage.follower->host->number] = true;
    line_ask(&stage.line, "sql", "SET timeline = n");
    line_ask(&stage.line, "sql", "ADVANCE COLLECTION c TO 10");
    line_ask(&stage.line, "sql", "DROP COLLECTION c");
    line_ask(&stage.line, "sql", "CREATE COLLECTION c (TIME DOMAIN n, UPPER 1)");
    line_ask(&stage.line, "sql", "ADVANCE COLLECTION c TO 3");
    tl_sim_run(sim, 100 * MS);
    server_crash(stage.leader, true);
    expect(&stage, (const char *[]){"", "unavailable", "unavailable", "unavailable", ""}, 5);
    run(&stage, "SET statement_timeout = 100");
    run(&stage, "SELECT ts() FROM c AS OF 2");
    line_ask(&stage.line, "sql", "SELECT ts() FROM c AS OF 3");
    expect(&stage, (const char *[]){"timeout"}, 1);
    close_stage(&stage);
}

TEST(each_of_the_calls_that_ran_as_one_is_told_that_it_is_not_repeated) {
    struct stage stage;
    open_stage(&stage);
    connect_to(&stage, stage.leader);
    run(&stage, "CREATE TIMELINE t");

    uint64_t merged = world_merged_runs;
    for (size_t i = 0; i < stage.world->size; i++) {
        stage.world->sim->network.cut[stage.leader->host->number][i] = true;
    }
    line_ask_often(&stage.line, "ts", "t", 4);
    line_ask(&stage.line, "sql", "CREATE TIMELINE u");
    while (server_leads(stage.leader)) {
        tl_sim_run(stage.world->sim, MS);
    }
    world_heal(stage.world);
    const char *lost = "unavailable";
    expect(&stage, (const char *[]){lost, lost, lost, lost, lost}, 5);
    assert_true(world_merged_runs > merged);
    close_stage(&stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_that_began_during_a_failover_keeps_its_later_holds),
        cmocka_unit_test(no_request_is_repeated_behind_a_later_one_that_may_have_taken_effect),
        cmocka_unit_test(each_of_the_calls_that_ran_as_one_is_told_that_it_is_not_repeated),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

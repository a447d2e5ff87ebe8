/* What a client keeps, and is told, through a gateway. */
#include <stdio.h>

#include "base/log.h"
#include "driver.h"
#include "node/internal.h"
#include "raft/core/message.h"
#include "rpc/link/frame.h"
#include "scene.h"
#include "unit.h"

/* Each try begins the transfer a little later in the statements' way. */
TEST(a_transfer_leaves_no_statement_in_doubt) {
    enum { LINES = 8, TRIES = 40, PIPELINED = 3 };
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *lines[LINES];
    for (size_t i = 0; i < LINES; i++) {
        lines[i] =
            (i % 2 == 0 ? scene_dial : scene_dial_pg)(&scene, world_gateway(scene.world, i / 2));
    }
    for (int try = 0; try < TRIES; try++) {
        struct server *old = world_leader(scene.world);
        for (int i = 0; i < LINES * PIPELINED; i++) {
            char statement[64];
            snprintf(statement, sizeof statement, "CREATE CONSTANT COLLECTION c%d_%d", try, i);
            line_ask_sql(lines[i % LINES], statement);
        }
        tl_sim_run(scene.sim, try * HOP_NS / 2);
        struct tl_fault fault;
        assert_true(tl_handover_begin(old->node, NULL, &fault));
        tl_sim_wake(old->host);
        for (int i = 0; i < LINES * PIPELINED; i++) {
            line_await_ticks(lines[i % LINES]);
        }
        scene_await_successor(&scene, old);
        tl_sim_run(scene.sim, 200 * MS);
    }
    scene_close(&scene);
}

static bool withhold_the_log(void *context, size_t from, size_t to, struct tl_str bytes) {
    const struct server *server = context;
    (void)from;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    return to != server->host->number || message.kind != TL_MESSAGE_APPEND;
}

TEST(a_node_that_has_applied_nothing_yet_names_the_cluster) {
    struct world *world = world_open(1, 4, 1);
    world->founders = 3;
    for (size_t i = 0; i < world->founders; i++) {
        server_start(&world->servers[i]);
    }
    tl_sim_run(world->sim, 2 * SECOND);
    struct server *joiner = &world->servers[3];
    world->sim->network.tap = withhold_the_log;
    world->sim->network.tap_context = joiner;
    server_start(joiner);
    while (!tl_gateway_view(server_gateway(joiner))->linked) {
        assert_true(tl_sim_step(world->sim, 10 * SECOND));
    }
    world->sim->network.shunned[joiner->host->number] = true;
    struct driver client = {world, &world->sim->hosts[4], .gateway = joiner};
    driver_start(&client, TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    assert_int_equal(driver_sql(&client, "SELECT ts()").code, TL_OK);
    assert_int_equal(tl_image_identity(&joiner->node->image).id, 0);
    assert_non_null(tl_core_cluster(client.core));
    assert_string_equal(
        tl_core_cluster(client.core),
        tl_cluster_name_of(tl_image_identity(&world_leader(world)->node->image).id).text);
    driver_stop(&client, true);
    world_close(world);
}

/* The gateway hears nothing of the drop, for a moment or for long. */
TEST(a_dropped_session_never_comes_back) {
    static const int64_t pauses_ns[] = {SECOND, 8 * SECOND, 30 * SECOND};
    for (size_t i = 0; i < TL_COUNT(pauses_ns); i++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){0});
        struct line *line = scene_dial(&scene, scene.proxy);
        line_sql(line, "SET application_name = doomed");
        int64_t session = line_sql(line, "SHOW SESSIONS LIKE 'doomed'");
        scene_link(scene.proxy, scene.leader)->down.stalled = true;
        tl_sim_pause(scene.proxy->host, pauses_ns[i]);
        line_sql(scene.lines, "DROP SESSION %lld", (long long)session);
        server_crash(scene.leader, true);
        tl_sim_run(scene.sim, pauses_ns[i] + 2 * SECOND);
        line_ask(line, "ts", "n");
        struct line_reply reply;
        assert_false(line_await_any(line, &reply));
        scene_close(&scene);
    }
}

/* The leader runs a COMMIT or a `release`, compacts, and is lost before its answer arrives. */
static struct line *end_hold_unanswered(struct scene *scene, bool leased, bool commits) {
    scene_open(scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(scene, scene->proxy);
    msgpack_packer packer;
    if (leased) {
        line_add(line, "hello", 1, &packer);
        msgpack_pack_map(&packer, 1);
        tl_pack_uint_field(&packer, "lease_ms", 20000);
        line_send(line);
        line_await_ticks(line);
    }
    if (commits) {
        line_sql(line, "BEGIN ACQUIRE READ HOLDS (a)");
        line_add_sql(line, "COMMIT");
    } else {
        line_add(line, "acquire", 1, &packer);
        msgpack_pack_array(&packer, 1);
        tl_pack_text(&packer, "a");
        line_send(line);
        uint64_t hold = line_await(line).hold;
        line_add(line, "release", 1, &packer);
        msgpack_pack_uint64(&packer, hold);
    }
    line_sql(scene->lines, "ADVANCE COLLECTION a TO 9");
    line_sql(scene->lines, "SELECT finalize(9, 'n')");
    scene_link(scene->proxy, scene->leader)->down.stalled = true;
    line_send(line);
    tl_sim_run(scene->sim, 400 * MS);
    server_crash(scene->leader, true);
    return line;
}

TEST(only_a_lease_shows_that_a_hold_stood_until_its_unanswered_end) {
    for (int i = 0; i < 4; i++) {
        bool leased = i % 2;
        struct scene scene;
        struct line *line = end_hold_unanswered(&scene, leased, i / 2);
        assert_string_equal(line_await(line).code, leased ? "" : "hold_lost");
        line_call(line, "ts", "n");
        scene_close(&scene);
    }
}

TEST(a_lease_does_not_bring_back_a_hold_whose_end_is_not_repeated) {
    for (int commits = 0; commits < 2; commits++) {
        struct scene scene;
        struct line *line = end_hold_unanswered(&scene, true, commits);
        server_crash(scene.follower, true);
        assert_string_equal(line_await(line).code, "unavailable");
        server_start(scene.follower);
        struct line_reply reply;
        assert_false(line_await_any(line, &reply));
        scene_close(&scene);
    }
}

TEST(a_waiting_read_is_not_repeated_in_a_session_that_has_changed_since) {
    static const char *const changes[] = {"BEGIN", "SET transaction_isolation = 'serializable'"};
    for (size_t i = 0; i < 3 * TL_COUNT(changes); i++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){0});
        struct server *gateways[] = {scene.leader, scene.follower, scene.proxy};
        struct line *line = scene_dial(&scene, gateways[i % 3]);
        line_sql(line, "SELECT finalize(9, 'n')");
        uint64_t read = line->asked;
        line_ask_sql(line, "SELECT ts() FROM a");
        line_sql(line, "%s", changes[i / 3]);
        struct tl_fault fault;
        assert_true(tl_handover_begin(scene.leader->node, NULL, &fault));
        struct line_reply reply = line_await(line);
        assert_int_equal(reply.id, read);
        assert_string_equal(reply.code, "unavailable");
        line_sql(line, "SELECT finalize(20, 'n')");
        assert_int_equal(line_sql(line, "SELECT ts() FROM a NOWAIT"), i < 3 ? 20 : 0);
        scene_close(&scene);
    }
}

TEST(a_listing_is_repeated_though_its_session_has_changed_since) {
    enum { COLLECTIONS = 400 };
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){.objects_per_step = 2});
    for (int i = 0; i < COLLECTIONS; i++) {
        line_sql(scene.lines, "CREATE COLLECTION c%d", i);
    }
    struct line *line = scene_dial(&scene, scene.proxy);
    line_ask_sql(line, "SHOW COLLECTIONS");
    line_ask_sql(line, "SET application_name = 'later'");
    assert_int_equal(line_await(line).id, 1);
    server_crash(scene.leader, true);
    struct line_reply reply = line_await(line);
    assert_int_equal(reply.id, 0);
    assert_string_equal(reply.code, "");
    scene_close(&scene);
}

TEST(a_cancel_ends_a_subscription_whose_first_rows_are_on_their_way) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial_pg(&scene, scene.follower);
    line_sql(line, "SELECT ts('n')");
    line_ask_sql(line, "SUBSCRIBE TO a");
    tl_sim_run(scene.sim, HOP_NS);
    line_cancel_pg(line, scene.follower);
    assert_string_equal(line_await(line).code, "cancelled");
    line_sql(line, "SELECT ts('n')");
    scene_close(&scene);
}

TEST(a_gateway_that_stops_closes_a_connection_as_its_holds_grace_begins) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(&scene, scene.follower);
    line_sql(line, "BEGIN");
    line_sql(line, "SELECT ts() FROM a");
    server_begin_leaving(scene.follower);
    tl_sim_run(scene.sim, 2 * HOP_NS);
    struct line_reply reply;
    assert_false(line_take(line, &reply));
    assert_true(line->ended);
    scene_close(&scene);
}

/* The connection has no session, since it began while the gateway had no leader. The pause makes
 * the gateway see the query and the order to stop in one pass. */
TEST(a_gateway_that_stops_refuses_the_query_that_would_begin_a_session) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    scene_cut_off(&scene, scene.proxy);
    tl_sim_run(scene.sim, 10 * SECOND);
    struct line *line = scene_dial_pg(&scene, scene.proxy);
    line_ask_sql(line, "SELECT ts('n')");
    assert_string_equal(line_await(line).code, "not_leader");
    world_heal(scene.world);
    tl_sim_run(scene.sim, 10 * SECOND);
    line_call(scene_dial(&scene, scene.proxy), "ts", "n");

    tl_sim_pause(scene.proxy->host, 2 * HOP_NS);
    line_ask_sql(line, "SELECT ts('n')");
    server_begin_leaving(scene.proxy);
    assert_string_equal(line_await(line).code, "not_leader");
    scene_close(&scene);
}

TEST(a_leader_outlives_a_link_that_it_breaks_off_after_other_frames) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(&scene, scene.follower);
    line_call(line, "ts", "n");
    struct pipe *link = scene_link(scene.follower, scene.leader);
    struct tl_buf frames = {0};
    tl_link_put(&frames, TL_LINK_PING, 0, TL_STR(""));
    tl_link_put(&frames, TL_LINK_HELLO, 0, TL_STR(""));
    pipe_send(link, (struct tl_str){frames.data, 1});
    tl_sim_run(scene.sim, HOP_NS / 10);
    pipe_send(link, tl_str_after(tl_buf_str(&frames), 1));
    tl_buf_free(&frames);
    line_call(line, "ts", "n");
    assert_int_equal(tally_of(scene.follower)->resumed, 1);
    scene_close(&scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_transfer_leaves_no_statement_in_doubt),
        cmocka_unit_test(a_node_that_has_applied_nothing_yet_names_the_cluster),
        cmocka_unit_test(a_dropped_session_never_comes_back),
        cmocka_unit_test(a_leader_outlives_a_link_that_it_breaks_off_after_other_frames),
        cmocka_unit_test(only_a_lease_shows_that_a_hold_stood_until_its_unanswered_end),
        cmocka_unit_test(a_lease_does_not_bring_back_a_hold_whose_end_is_not_repeated),
        cmocka_unit_test(a_waiting_read_is_not_repeated_in_a_session_that_has_changed_since),
        cmocka_unit_test(a_listing_is_repeated_though_its_session_has_changed_since),
        cmocka_unit_test(a_cancel_ends_a_subscription_whose_first_rows_are_on_their_way),
        cmocka_unit_test(a_gateway_that_stops_closes_a_connection_as_its_holds_grace_begins),
        cmocka_unit_test(a_gateway_that_stops_refuses_the_query_that_would_begin_a_session),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

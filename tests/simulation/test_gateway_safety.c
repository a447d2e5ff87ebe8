/* Orders of events in which one of the gateway's safety mechanisms matters. Those that a switch can
 * remove are played with it and without it. */
#include "base/log.h"
#include "base/sabotage.h"
#include "node/internal.h"
#include "scene.h"
#include "unit.h"

static void open_sabotaged(struct scene *scene, size_t size, const char *mechanism) {
    scene_open(scene, size, (struct tl_config){.hold_grace_ms = 1000});
    tl_sabotage(mechanism);
}

static void close_sabotaged(struct scene *scene) {
    tl_sabotage(NULL);
    scene_close(scene);
}

/* Its links still work. Its clock all but stands, so it is long before it doubts that it leads. */
static struct server *replace_unawares(struct scene *scene) {
    scene->sim->network.shunned[scene->leader->host->number] = true;
    tl_sim_drift(scene->leader->host, -990000);
    return scene_await_successor(scene, scene->leader);
}

/* Asks on `line` once the successor has answered another, and then lets the old leader learn. */
static bool goes_back(struct scene *scene, struct line *line, struct server *successor) {
    int64_t issued = line_call(scene_dial(scene, successor), "next", "n");
    line_ask_sql(line, "SELECT ts('n')");
    tl_sim_run(scene->sim, 10 * HOP_NS);
    assert_true(server_leads(scene->leader));
    tl_sim_drift(scene->leader->host, 0);
    world_heal(scene->world);
    return line_await_ticks(line) < issued;
}

static bool follower_vouches_for_old_leader(const char *mechanism) {
    struct scene scene;
    open_sabotaged(&scene, 3, mechanism);
    struct line *lines[3];
    for (size_t i = 0; i < TL_COUNT(lines); i++) {
        lines[i] = scene_dial(&scene, &scene.world->servers[i]);
        line_call(lines[i], "ts", "n");
    }
    struct server *successor = replace_unawares(&scene);
    size_t voter = 3 - successor->host->number - scene.leader->host->number;
    bool went_back = goes_back(&scene, lines[voter], successor);
    close_sabotaged(&scene);
    return went_back;
}

TEST(a_follower_that_has_voted_acknowledges_the_old_leader_no_more) {
    assert_false(follower_vouches_for_old_leader(NULL));
    assert_true(follower_vouches_for_old_leader("gateway_ack"));
}

static bool two_of_five_answer(const char *mechanism) {
    struct scene scene;
    open_sabotaged(&scene, 5, mechanism);
    struct line *line = scene_dial(&scene, scene.follower);
    line_call(line, "ts", "n");
    scene.sim->network.shunned[scene.follower->host->number] = true;
    bool went_back = goes_back(&scene, line, replace_unawares(&scene));
    close_sabotaged(&scene);
    return went_back;
}

TEST(a_follower_and_its_leader_are_no_majority_of_five) {
    assert_false(two_of_five_answer(NULL));
    assert_true(two_of_five_answer("gateway_majority"));
}

static bool own_engine_is_believed(const char *mechanism) {
    struct scene scene;
    open_sabotaged(&scene, 3, mechanism);
    struct line *line = scene_dial_pg(&scene, scene.leader);
    line_sql(line, "SELECT ts('n')");
    bool went_back = goes_back(&scene, line, replace_unawares(&scene));
    close_sabotaged(&scene);
    return went_back;
}

TEST(a_leader_that_steps_down_drops_the_replies_that_it_held) {
    assert_false(own_engine_is_believed(NULL));
    assert_true(own_engine_is_believed("gateway_held"));
}

/* The old leader's answer is held up until the proxy has moved on, and has asked something else. */
static bool old_answer_is_taken(const char *mechanism) {
    struct scene scene;
    open_sabotaged(&scene, 3, mechanism);
    struct line *line = scene_dial(&scene, scene.proxy);
    line_sql(line, "SET timeline = n");
    struct pipe *link = scene_link(scene.proxy, scene.leader);
    link->down.stalled = true;
    line_ask(line, "ts", "n");
    tl_sim_run(scene.sim, 10 * HOP_NS);
    struct server *successor = replace_unawares(&scene);
    line_await_ticks(line);

    int64_t issued = line_call(scene_dial(&scene, successor), "next", "n");
    scene_link(scene.proxy, successor)->down.stalled = true;
    line_ask(line, "ts", "n");
    tl_sim_run(scene.sim, 2 * HOP_NS);
    struct pipe *pipe;
    TAILQ_FOREACH (pipe, &scene.leader->pipes, entry) {
        pipe->down.stalled = false;
    }
    tl_sim_wake(scene.proxy->host);
    tl_sim_run(scene.sim, HOP_NS);
    world_heal(scene.world);
    bool went_back = line_await_ticks(line) < issued;
    close_sabotaged(&scene);
    return went_back;
}

TEST(a_gateway_that_has_moved_on_reads_nothing_from_the_old_leader) {
    assert_false(old_answer_is_taken(NULL));
    assert_true(old_answer_is_taken("gateway_link"));
}

/* The leader ends its link, and it never hears why. */
static void remove_unawares(struct scene *scene, const struct server *member) {
    struct tl_fault fault;
    assert_true(tl_replica_remove(scene->leader->node->replica,
                                  tl_node_cluster(member->node)->address, &fault));
    scene->sim->network.shunned[member->host->number] = true;
    tl_sim_run(scene->sim, 50 * MS);
}

static bool since_passes_open_connection(const char *mechanism, bool through_proxy, bool removed) {
    struct scene scene;
    open_sabotaged(&scene, 3, mechanism);
    struct server *gateway = through_proxy ? scene.proxy : scene.follower;
    struct line *line = scene_dial_pg(&scene, gateway);
    line_sql(line, "BEGIN");
    int64_t held = line_sql(line, "SELECT ts() FROM a");
    (removed ? remove_unawares : scene_cut_off)(&scene, gateway);
    line_sql(scene.lines, "SELECT finalize(100, 'n')");
    line_sql(scene.lines, "ADVANCE COLLECTION a THROUGH 100");

    int64_t closed_ns = TL_NEVER;
    struct line_reply reply;
    do {
        assert_true(scene.sim->now_ns < 60 * SECOND);
        tl_sim_run(scene.sim, 10 * MS);
        assert_false(line_take(line, &reply));
        closed_ns = line->ended ? tl_min(closed_ns, scene.sim->now_ns) : TL_NEVER;
        line_ask_sql(scene.lines, "SHOW COLLECTIONS LIKE 'a'");
    } while (line_number(line_await(scene.lines).rows, 2) <= held);
    bool too_soon = scene.sim->now_ns - SECOND < closed_ns;
    close_sabotaged(&scene);
    return too_soon;
}

TEST(a_gateway_without_a_leader_closes_a_connection_a_grace_before_its_hold_ends) {
    for (int through_proxy = 0; through_proxy <= 1; through_proxy++) {
        assert_false(since_passes_open_connection(NULL, through_proxy, false));
        assert_true(since_passes_open_connection("gateway_lease", through_proxy, false));
    }
}

TEST(so_does_a_member_that_is_removed) {
    assert_false(since_passes_open_connection(NULL, false, true));
}

/* The member hears of its removal from its peers while the leader's last words are held up. `code`
 * is the answer to a statement that cannot be repeated. */
static void expect_across_removal(bool asked_before, bool link_recovers, const char *code) {
    struct scene scene;
    scene_open(&scene, 3, (struct tl_config){0});
    struct line *line = scene_dial(&scene, scene.follower);
    struct line *other = scene_dial(&scene, scene.follower);
    line_sql(line, "SELECT 1");
    uint64_t forwarded = tally_of(scene.follower)->forwarded;
    scene_link(scene.follower, scene.leader)->down.stalled = true;
    if (asked_before) {
        line_ask_sql(line, "CREATE TIMELINE t");
        tl_sim_run(scene.sim, 20 * MS);
    }
    struct tl_fault fault;
    assert_true(tl_replica_remove(scene.leader->node->replica,
                                  tl_node_cluster(scene.follower->node)->address, &fault));
    tl_sim_run(scene.sim, 20 * MS);
    if (!asked_before) {
        line_ask_sql(line, "CREATE TIMELINE t");
    }
    tl_sim_run(scene.sim, 400 * MS);
    assert_contains(tl_node_cluster(scene.follower->node)->waiting, "has been removed");
    line_ask_sql(other, "CREATE TIMELINE later");
    tl_sim_run(scene.sim, 20 * MS);
    assert_int_equal(tally_of(scene.follower)->forwarded, forwarded + 1);
    if (link_recovers) {
        world_heal(scene.world);
    }
    assert_string_equal(line_await(line).code, code);
    assert_string_equal(line_await(other).code, "not_leader");
    line_sql(scene.lines, "%s TIMELINE t", asked_before ? "DROP" : "CREATE");
    line_sql(scene.lines, "CREATE TIMELINE later");
    scene_close(&scene);
}

TEST(a_removed_member_waits_to_hear_which_requests_ran) {
    expect_across_removal(true, true, "");
    expect_across_removal(false, true, "not_leader");
    expect_across_removal(true, false, "unavailable");
}

/* Of the first write of that session. */
static void pack_token(msgpack_packer *packer, uint64_t session) {
    tl_pack_text(packer, "token");
    msgpack_pack_array(packer, 2);
    msgpack_pack_uint64(packer, session);
    msgpack_pack_uint64(packer, 1);
}

static void ask_to_open(struct line *line, uint64_t session) {
    msgpack_packer packer;
    line_add(line, "next", 3, &packer);
    msgpack_pack_nil(&packer);
    msgpack_pack_int(&packer, 1);
    msgpack_pack_map(&packer, 2);
    pack_token(&packer, session);
    tl_pack_text(&packer, "writing");
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, "w");
    line_send(line);
}

static void finish_by_token(struct line *line, uint64_t session) {
    msgpack_packer packer;
    line_add(line, "finish", 2, &packer);
    msgpack_pack_nil(&packer);
    msgpack_pack_map(&packer, 1);
    pack_token(&packer, session);
    line_send(line);
    line_await_ticks(line);
}

TEST(a_write_that_its_client_has_settled_elsewhere_is_not_opened_by_a_late_request) {
    for (int repeats = 0; repeats <= 1; repeats++) {
        struct scene scene;
        scene_open(&scene, 3, (struct tl_config){0});
        line_sql(scene.lines, "CREATE COLLECTION w (TIME DOMAIN n, UPPER AUTO)");
        struct line *first = scene_dial(&scene, scene.proxy);
        line_sql(first, "SET application_name = first");
        uint64_t session = (uint64_t)line_sql(first, "SHOW SESSIONS LIKE 'first'");
        tl_sim_pause(scene.proxy->host, 30 * SECOND);
        ask_to_open(first, session);

        struct line *second = scene_dial(&scene, scene.follower);
        if (repeats) {
            ask_to_open(second, session);
            line_sql(second, "FINISH WRITE %lld::n", (long long)line_await_ticks(second));
        } else {
            finish_by_token(second, session);
        }
        server_crash(scene.leader, false);
        tl_sim_run(scene.sim, 30 * SECOND);
        assert_contains(line_await(first).message, "a later session");
        line_ask_sql(second, "SHOW WRITES");
        struct line_reply reply = line_await(second);
        assert_string_equal(reply.code, "");
        assert_int_equal(reply.rows.size, 0);
        scene_close(&scene);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_that_has_voted_acknowledges_the_old_leader_no_more),
        cmocka_unit_test(a_follower_and_its_leader_are_no_majority_of_five),
        cmocka_unit_test(a_leader_that_steps_down_drops_the_replies_that_it_held),
        cmocka_unit_test(a_gateway_that_has_moved_on_reads_nothing_from_the_old_leader),
        cmocka_unit_test(
            a_gateway_without_a_leader_closes_a_connection_a_grace_before_its_hold_ends),
        cmocka_unit_test(so_does_a_member_that_is_removed),
        cmocka_unit_test(a_removed_member_waits_to_hear_which_requests_ran),
        cmocka_unit_test(
            a_write_that_its_client_has_settled_elsewhere_is_not_opened_by_a_late_request),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

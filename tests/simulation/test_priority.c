/* Leader priorities. A client of the proxy and one of the third node keep calling throughout. */
#include "base/log.h"
#include "node/internal.h"
#include "scene.h"
#include "unit.h"

#define PROBATION_NS (10 * SECOND)
/* For tests that span minutes. */
#define SLOW_TICKS ((struct tl_config){.election_timeout_ms = 1000})

struct play {
    struct scene scene;
    struct server *first, *preferred, *third;
    struct line *lines[2];
    uint64_t epochs; /* before the test's own */
    int64_t latest;
    unsigned names;
};

static void restart(struct server *server, uint32_t priority) {
    server_crash(server, false);
    server->leader_priority = priority;
    server_start(server);
}

/* `first` leads, with priority 0. The other two have just started. */
static void open_configured(struct play *play, struct tl_config config, uint32_t of_preferred,
                            uint32_t of_third) {
    tl_log_set_level(TL_LOG_NOTHING);
    *play = (struct play){0};
    struct scene *scene = &play->scene;
    scene_open(scene, 3, config);
    play->first = scene->leader;
    play->preferred = &scene->world->servers[(play->first->host->number + 2) % 3];
    play->third = &scene->world->servers[(play->first->host->number + 1) % 3];
    restart(play->third, of_third);
    tl_sim_run(scene->sim, SECOND / 2);
    restart(play->preferred, of_preferred);
    play->lines[0] = scene_dial(scene, scene->proxy);
    play->lines[1] = scene_dial(scene, play->third);
    play->epochs = scene->world->epochs;
}

static void open_play(struct play *play, uint32_t of_preferred, uint32_t of_third) {
    open_configured(play, (struct tl_config){0}, of_preferred, of_third);
}

static uint64_t changes(const struct play *play) {
    return play->scene.world->epochs - play->epochs;
}

static struct server *leader(const struct play *play) {
    return world_leader(play->scene.world);
}

static void idle(struct play *play, int64_t duration_ns) {
    tl_sim_run(play->scene.sim, duration_ns);
}

/* No gateway would repeat these statements, so an unplanned change of leader under one fails it. */
static void work_with_pauses(struct play *play, int64_t duration_ns, int64_t pause_ns) {
    int64_t until_ns = play->scene.sim->now_ns + duration_ns;
    while (play->scene.sim->now_ns < until_ns) {
        for (size_t i = 0; i < TL_COUNT(play->lines); i++) {
            line_sql(play->lines[i], i == 0 ? "CREATE TIMELINE t%u" : "DROP TIMELINE t%u",
                     play->names);
            line_ask_next(play->lines[i], "n", 1);
            int64_t ticks = line_await_ticks(play->lines[i]);
            assert_true(ticks > play->latest);
            play->latest = ticks;
        }
        play->names++;
        idle(play, pause_ns);
    }
}

static void work(struct play *play, int64_t duration_ns) {
    work_with_pauses(play, duration_ns, 100 * MS);
}

static void expect_first_to_stay(struct play *play) {
    work(play, 2 * PROBATION_NS);
    assert_int_equal(changes(play), 0);
}

static void await_handover(struct play *play) {
    while (play->first->node->handover.phase == TL_HANDOVER_NONE) {
        assert_true(tl_sim_step(play->scene.sim, 2 * PROBATION_NS));
    }
}

/* The member has just become healthy. */
static void expect_draw_after(struct play *play, int64_t probation_ns) {
    uint64_t before = changes(play);
    idle(play, probation_ns - SECOND);
    assert_int_equal(changes(play), before);
    for (int i = 0; i < 30 && changes(play) == before; i++) {
        work_with_pauses(play, 100 * MS, 0);
    }
    work(play, SECOND);
    assert_int_equal(changes(play), before + 1);
    assert_ptr_equal(leader(play), play->preferred);
}

TEST(the_leader_goes_to_the_preferred_node_after_its_probation_and_stays) {
    struct play play;
    open_play(&play, 5, 0);
    expect_draw_after(&play, PROBATION_NS);
    idle(&play, 3 * PROBATION_NS);
    assert_int_equal(changes(&play), 1);
    scene_close(&play.scene);
}

TEST(equal_priorities_move_nothing) {
    struct play play;
    open_play(&play, 5, 5);
    idle(&play, 5 * PROBATION_NS);
    assert_int_equal(changes(&play), 1);
    assert_ptr_not_equal(leader(&play), play.first);
    scene_close(&play.scene);
}

TEST(a_node_that_keeps_restarting_is_never_chosen) {
    struct play play;
    open_play(&play, 5, 0);
    for (int i = 0; i < 6; i++) {
        idle(&play, PROBATION_NS - SECOND);
        server_crash(play.preferred, i % 2 == 0);
        server_start(play.preferred);
    }
    assert_int_equal(changes(&play), 0);
    scene_close(&play.scene);
}

/* Without a memory, it would be tried every 12 s. */
TEST(a_node_that_crashes_whenever_it_leads_is_tried_ever_more_rarely) {
    struct play play;
    open_play(&play, 5, 0);
    for (int i = 0; i < 4; i++) {
        expect_draw_after(&play, PROBATION_NS << i);
        server_crash(play.preferred, false);
        scene_await_successor(&play.scene, play.preferred);
        server_start(play.preferred);
    }
    scene_close(&play.scene);
}

TEST(a_node_that_has_led_for_long_starts_afresh) {
    struct play play;
    open_configured(&play, SLOW_TICKS, 5, 0);
    for (int i = 0; i < 2; i++) {
        expect_draw_after(&play, PROBATION_NS << i);
        idle(&play, 600 * SECOND * i);
        server_begin_leaving(play.preferred);
        idle(&play, SECOND);
        server_start(play.preferred);
    }
    expect_draw_after(&play, PROBATION_NS);
    scene_close(&play.scene);
}

/* Its disk is never overdue, and it is never too far behind for an operator's transfer. */
TEST(a_node_that_lags_is_chosen_only_once_it_keeps_up) {
    struct play play;
    open_play(&play, 5, 0);
    struct tl_sim_range sound = play.preferred->host->disk.sync;
    play.preferred->host->disk.sync = (struct tl_sim_range){250 * MS, 250 * MS};
    expect_first_to_stay(&play);
    play.preferred->host->disk.sync = sound;
    expect_draw_after(&play, PROBATION_NS);
    scene_close(&play.scene);
}

TEST(a_node_with_a_hung_disk_is_not_chosen) {
    struct play play;
    open_play(&play, 5, 0);
    idle(&play, SECOND);
    play.preferred->host->disk.hung = true;
    expect_first_to_stay(&play);
    assert_int_equal(play.first->node->priority.handed_term, 0);
    scene_close(&play.scene);
}

/* While nothing is written, nobody can know. */
TEST(a_disk_that_hangs_just_before_the_handover_fails_no_call) {
    struct play play;
    open_play(&play, 5, 0);
    await_handover(&play);
    play.preferred->host->disk.hung = true;
    work(&play, PROBATION_NS);
    assert_ptr_not_equal(leader(&play), play.preferred);
    scene_close(&play.scene);
}

TEST(a_node_that_is_cut_off_from_the_leader_one_way_is_not_chosen) {
    for (int inbound = 0; inbound < 2; inbound++) {
        struct play play;
        open_play(&play, 5, 0);
        idle(&play, PROBATION_NS - SECOND);
        size_t ends[] = {play.preferred->host->number, play.first->host->number};
        play.scene.sim->network.cut[ends[inbound]][ends[!inbound]] = true;
        expect_first_to_stay(&play);
        assert_int_equal(play.first->node->priority.handed_term, 0);
        scene_close(&play.scene);
    }
}

TEST(a_node_that_is_cut_off_from_a_third_hands_back_before_a_call_fails) {
    for (int inbound = 0; inbound < 2; inbound++) {
        struct play play;
        open_play(&play, 5, 0);
        size_t ends[] = {play.preferred->host->number, play.third->host->number};
        play.scene.sim->network.cut[ends[inbound]][ends[!inbound]] = true;
        work(&play, 4 * PROBATION_NS); /* it is tried after 10 s, and after 20 s more */
        assert_int_equal(changes(&play), 4);
        assert_ptr_equal(leader(&play), play.first);
        scene_close(&play.scene);
    }
}

TEST(a_node_that_is_stopping_is_not_chosen) {
    struct play play;
    open_play(&play, 5, 0);
    idle(&play, PROBATION_NS - SECOND);
    tl_replica_part(play.preferred->node->replica); /* as SIGTERM does, but it stays */
    expect_first_to_stay(&play);
    scene_close(&play.scene);
}

TEST(a_transfer_that_fails_fails_no_call_and_doubles_the_probation) {
    struct play play;
    open_play(&play, 5, 0);
    await_handover(&play);
    server_crash(play.preferred, true);
    work(&play, SECOND);
    assert_int_equal(changes(&play), 0);
    server_start(play.preferred);
    expect_draw_after(&play, 2 * PROBATION_NS);
    scene_close(&play.scene);
}

/* The catalog needs several chunks of a backup, and is listed a row at a time. */
static void open_with_long_answers(struct play *play) {
    open_configured(play, (struct tl_config){.objects_per_step = 1}, 0, 0);
    for (int i = 0; i < 600; i++) {
        line_sql(play->lines[0], "CREATE TIMELINE t%0200d", i);
    }
    restart(play->preferred, 5);
    idle(play, PROBATION_NS - SECOND / 4);
}

TEST(a_long_answer_is_let_finish) {
    struct play play;
    open_with_long_answers(&play);
    int64_t start_ns = play.scene.sim->now_ns;
    line_sql(scene_dial_pg(&play.scene, play.scene.proxy), "SHOW TIMELINES");
    assert_true(play.scene.sim->now_ns - start_ns > SECOND);
    idle(&play, SECOND);
    assert_ptr_equal(leader(&play), play.preferred);
    scene_close(&play.scene);
}

TEST(a_backup_that_is_left_unread_puts_the_handover_off_for_a_minute) {
    struct play play;
    open_with_long_answers(&play);
    line_sql(play.lines[0], "BACKUP");
    expect_draw_after(&play, 60 * SECOND);
    scene_close(&play.scene);
}

TEST(a_leader_that_stops_hands_straight_to_the_next_in_rank) {
    struct play play;
    open_play(&play, 5, 0);
    expect_draw_after(&play, PROBATION_NS);
    /* The other voter comes first in the list or last, and so would answer first or last. */
    for (int i = 0; i < 2; i++) {
        struct server *next = i == 0 ? play.third : play.first;
        restart(i == 0 ? play.first : play.third, 0);
        idle(&play, SECOND);
        restart(next, 2);
        idle(&play, 9 * PROBATION_NS);
        assert_ptr_equal(leader(&play), play.preferred);
        server_begin_leaving(play.preferred);
        assert_ptr_equal(scene_await_successor(&play.scene, play.preferred), next);
        idle(&play, SECOND);
        server_start(play.preferred);
        idle(&play, 5 * PROBATION_NS);
    }
    scene_close(&play.scene);
}

TEST(an_operators_choice_stands_for_ten_minutes_against_every_priority) {
    struct play play;
    open_configured(&play, SLOW_TICKS, 5, 2);
    idle(&play, 4 * PROBATION_NS);
    assert_ptr_equal(leader(&play), play.preferred);
    line_sql(play.lines[0], "ALTER CLUSTER TRANSFER LEADER TO '%s'", play.first->host->address);
    idle(&play, SECOND);
    assert_ptr_equal(leader(&play), play.first);
    restart(play.preferred, 5);
    expect_draw_after(&play, 599 * SECOND);
    scene_close(&play.scene);
}

TEST(an_operators_choice_ends_with_its_leader) {
    struct play play;
    open_play(&play, 5, 0);
    line_sql(play.lines[0], "ALTER CLUSTER TRANSFER LEADER TO '%s'", play.third->host->address);
    idle(&play, 3 * PROBATION_NS);
    assert_ptr_equal(leader(&play), play.third);
    server_crash(play.preferred, false);
    restart(play.third, 0);
    idle(&play, 2 * SECOND);
    server_start(play.preferred);
    idle(&play, PROBATION_NS + 2 * SECOND);
    assert_ptr_equal(leader(&play), play.preferred);
    scene_close(&play.scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_leader_goes_to_the_preferred_node_after_its_probation_and_stays),
        cmocka_unit_test(equal_priorities_move_nothing),
        cmocka_unit_test(a_node_that_keeps_restarting_is_never_chosen),
        cmocka_unit_test(a_node_that_crashes_whenever_it_leads_is_tried_ever_more_rarely),
        cmocka_unit_test(a_node_that_has_led_for_long_starts_afresh),
        cmocka_unit_test(a_node_that_lags_is_chosen_only_once_it_keeps_up),
        cmocka_unit_test(a_node_with_a_hung_disk_is_not_chosen),
        cmocka_unit_test(a_disk_that_hangs_just_before_the_handover_fails_no_call),
        cmocka_unit_test(a_node_that_is_cut_off_from_the_leader_one_way_is_not_chosen),
        cmocka_unit_test(a_node_that_is_cut_off_from_a_third_hands_back_before_a_call_fails),
        cmocka_unit_test(a_node_that_is_stopping_is_not_chosen),
        cmocka_unit_test(a_transfer_that_fails_fails_no_call_and_doubles_the_probation),
        cmocka_unit_test(a_long_answer_is_let_finish),
        cmocka_unit_test(a_backup_that_is_left_unread_puts_the_handover_off_for_a_minute),
        cmocka_unit_test(a_leader_that_stops_hands_straight_to_the_next_in_rank),
        cmocka_unit_test(an_operators_choice_stands_for_ten_minutes_against_every_priority),
        cmocka_unit_test(an_operators_choice_ends_with_its_leader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

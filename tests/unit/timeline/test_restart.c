/* The restart of an LSN domain, looked at between its slices and through many forks. */
#include "timeline/catalog/collection.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/restore.h"

/* Last, since its globals have the names of the engine's parameters. */
#include "sliced.h"

enum { FORK = 0x500 };

static struct tl_domain *pg(void) {
    return tl_domain_find(engine, TL_STR("pg"));
}

/* The odd ones are compacted past the fork. */
static void populate(void) {
    open_engine();
    DO("CREATE TIME DOMAIN pg (TYPE PG_LSN)");
    DO("CREATE COLLECTION slow (TIME DOMAIN pg, SINCE '0/1', RETAIN HISTORY FOREVER)");
    for (int i = 0; i < MANY; i++) {
        DO("CREATE COLLECTION s.c%d (TIME DOMAIN pg, SINCE '0/%X', UPPER '0/900', RETAIN HISTORY "
           "FOREVER)",
           i, i % 2 == 1 ? 0x800 - i : FORK - i);
        DO("CREATE HOLD h%d ON (s.c%d) AT '0/850'", i, i);
        DO("BIND '0/%X'::pg TO %d::n", FORK + i, i);
    }
    DO("CREATE TIMELINE t (TIME DOMAIN pg)");
    DO("SELECT finalize('0/850', 't')");
}

static void begin_restart(void) {
    assert_int_equal(run(&admin, "ALTER TIME DOMAIN pg RESTART AT '0/500' BRANCH 2"), WAITS);
}

static void check_shown(void) {
    struct tl_collection *each;
    TAILQ_FOREACH (each, &engine->collections.all, in_index) {
        struct tl_frontier_state state = tl_collection_state(engine, each);
        if (each->schema != NULL) {
            bool odd = (each->name[strlen(each->name) - 1] - '0') % 2 == 1;
            assert_int_equal(tl_collection_needs_rebuild(each), odd);
            assert_int_equal(state.upper, FORK + !odd);
            assert_in_range(state.since, 0, FORK);
        }
    }
}

static void finish_and_check(void) {
    while (pg()->restart != NULL) {
        pass();
    }
    change_leader();
    check_shown();
    assert_int_equal(tl_named_hold_count(engine), 0);
    assert_int_equal(tl_fork_count(pg()), 1);
    DO("BIND '0/502'::pg TO 2::n");
    DO("SELECT ts() FROM s.c0 AS OF '0/500'");
    assert_int_equal(run(&reader, "SELECT ts() FROM s.c0 AS OF '0/501'"), WAITS);
    close_engine();
}

TEST(no_call_sees_a_restart_half_done) {
    static const char *const statements[] = {"SELECT ts() FROM s.c0 AS OF '0/600'",
                                             "SELECT ts() FROM s.* NOWAIT",
                                             "SELECT ts('t')",
                                             "SELECT ts('pg')",
                                             "SELECT reclock('0/510'::pg, 'n')",
                                             "SELECT finalize('0/600', 't')",
                                             "ADVANCE COLLECTION s.c0 TO '0/999'",
                                             "ALTER TIMELINE t SET (COLLECTIONS (s.c0))",
                                             "CREATE COLLECTION more (TIME DOMAIN pg)",
                                             "CREATE HOLD more ON (s.c0) AT '0/600'",
                                             "ALTER TIME DOMAIN pg RESTART AT '0/400' BRANCH 3",
                                             "DROP TIME DOMAIN pg CASCADE"};
    populate();
    begin_restart();
    while (admin.outcome == WAITS) {
        for (size_t i = 0; pg()->restart != NULL && i < TL_COUNT(statements); i++) {
            assert_int_equal(run(&other, "%s", statements[i]), TL_FAULT_IN_USE);
        }
        assert_int_equal(run(&other, "SELECT next_ts(1, 'n')"), SUCCEEDED);
        check_shown();
        pass();
    }
    assert_int_equal(admin.outcome, SUCCEEDED);
    finish_and_check();
}

TEST(a_new_leader_finishes_a_restart_from_any_stage) {
    bool unfinished = true;
    for (int passes = 0; unfinished; passes++) {
        populate();
        begin_restart();
        for (int i = 0; i < passes; i++) {
            pass();
        }
        change_leader();
        unfinished = pg()->restart != NULL;
        assert_true(unfinished || passes > 5);
        check_shown();
        assert_int_equal(run(&other, "ALTER TIME DOMAIN pg RESTART AT '0/500' BRANCH 2"),
                         unfinished ? WAITS : SUCCEEDED);
        finish_and_check();
    }
}

TEST(what_a_restart_has_yet_to_end_is_already_lost) {
    populate();
    assert_int_equal(run(&other, "BEGIN"), SUCCEEDED);
    assert_int_equal(run(&other, "SELECT ts() FROM s.c0"), SUCCEEDED);
    assert_int_equal(run(&reader, "SELECT ts() FROM slow AS OF '0/600'"), WAITS);
    DO("ADVANCE COLLECTION slow TO '0/700'");
    begin_restart();
    assert_int_equal(run(&other, "COMMIT"), TL_FAULT_HOLD_LOST);
    pass();
    assert_int_equal(reader.outcome, TL_FAULT_DOMAIN_MISMATCH);
    finish_and_check();
}

TEST(a_drop_beside_a_restart_hides_no_collection_from_it) {
    populate();
    for (int i = 0; i < MANY; i++) {
        DO("CREATE HOLD low%d ON (slow) AT '0/600'", i);
    }
    assert_int_equal(run(&other, "DROP COLLECTION slow CASCADE"), WAITS);
    begin_restart();
    finish_and_check();
}

TEST(a_restore_finishes_a_restart_before_it_raises_the_timelines) {
    populate();
    begin_restart();
    pass();
    struct tl_buf report = {0};
    struct tl_fault fault;
    struct tl_restore_options options = {.now_ns = moment.majority_ns,
                                         .taken_ns = moment.majority_ns,
                                         .floors = (const char *[]){"n=100", "pg=0/600"},
                                         .floor_count = 2};
    assert_true(tl_restore(&image, &options, &report, &fault));
    tl_buf_free(&report);
    tl_engine_close(engine);
    engine = tl_engine_open(&image, limits, moment);
    assert_null(pg()->restart);
    assert_int_equal(tl_domain_peek(engine, pg()), 0x600);
    check_shown();
    close_engine();
}

static int finalize(uint32_t id, int64_t ticks) {
    struct tl_time_expr time = {.form = TL_TIME_PAIR, .domain_id = id, .ticks = ticks};
    struct tl_request request = {.ticket.kind = TL_REQUEST_FINALIZE, .time = &time};
    return receive(&other, tl_engine_execute(engine, other.session, &request));
}

TEST(a_former_id_is_valid_up_to_the_lowest_fork_since) {
    enum { FORKS = TL_FORKS_KEPT + 4 };
    uint32_t ids[FORKS + 1];
    int64_t bounds[FORKS];
    open_engine();
    DO("CREATE TIME DOMAIN pg (TYPE PG_LSN)");
    DO("CREATE COLLECTION a (TIME DOMAIN pg)");
    DO("CREATE HOLD h ON (a) AT '0/0'");
    for (int i = 0; i < FORKS; i++) {
        ids[i] = pg()->label.id;
        bounds[i] = 100 + 10 * i - 25 * (i % 3 == 2);
        for (int j = 0; j < i; j++) {
            bounds[j] = tl_min(bounds[j], bounds[i]);
        }
        DO("ALTER TIME DOMAIN pg RESTART AT '0/%X'", (unsigned)bounds[i]);
        change_leader();
    }
    for (int i = 0; i < FORKS; i++) {
        bool forgotten = i > 0 && i <= FORKS - TL_FORKS_KEPT;
        assert_int_equal(finalize(ids[i], bounds[i]),
                         forgotten ? TL_FAULT_DOMAIN_MISMATCH : SUCCEEDED);
        assert_int_equal(finalize(ids[i], bounds[i] + 1), TL_FAULT_DOMAIN_MISMATCH);
    }
    assert_int_equal(finalize(pg()->label.id, 1000), SUCCEEDED);
    DO("SELECT ts() FROM a AS OF HOLD h NOWAIT");
    close_engine();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_call_sees_a_restart_half_done),
        cmocka_unit_test(a_new_leader_finishes_a_restart_from_any_stage),
        cmocka_unit_test(what_a_restart_has_yet_to_end_is_already_lost),
        cmocka_unit_test(a_drop_beside_a_restart_hides_no_collection_from_it),
        cmocka_unit_test(a_restore_finishes_a_restart_before_it_raises_the_timelines),
        cmocka_unit_test(a_former_id_is_valid_up_to_the_lowest_fork_since),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

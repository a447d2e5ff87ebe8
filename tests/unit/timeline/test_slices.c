/* Long statements and budgets, looked at between the slices of the engine. */
#include "sliced.h"

static void drop_loadably(const char *statement) {
    assert_int_equal(run(&admin, "%s", statement), WAITS);
    while (admin.outcome == WAITS) {
        pass();
        struct tl_engine *successor = tl_engine_open(&image, limits, moment);
        assert_non_null(successor);
        tl_engine_close(successor);
    }
    assert_int_equal(admin.outcome, SUCCEEDED);
}

TEST(a_new_leader_can_load_every_stage_of_a_drop) {
    open_engine();
    DO("CREATE COLLECTION hub (TIME DOMAIN n, UPPER AUTO)");
    for (int i = 1; i <= MANY; i++) {
        DO("CREATE COLLECTION source.c%d (TIME DOMAIN n, UPPER AUTO)", i);
        DO("CREATE COLLECTION view.c%d (TIME DOMAIN n, INPUTS (hub, source.c%d))", i, i);
        DO("CREATE TIMELINE t%d (TIME DOMAIN n, COLLECTIONS (hub, view.*))", i);
        DO("CREATE HOLD h%d ON (hub, source.*) NOWAIT", i);
        DO("SELECT next_ts() FOR hub, source.c%d", i);
        DO("BIND now() - '%ds' TO %d::n", 100 - i, i);
    }
    drop_loadably("DROP COLLECTION hub CASCADE");
    drop_loadably("DROP TIME DOMAIN n CASCADE");
    close_engine();
}

TEST(a_drop_makes_no_read_ready) {
    open_engine();
    DO("CREATE COLLECTION s.a (TIME DOMAIN n, UPPER AUTO)");
    DO("CREATE COLLECTION s.b (TIME DOMAIN n, UPPER AUTO)");
    for (int i = 0; i < MANY; i++) {
        DO("SELECT next_ts() FOR s.a");
    }
    assert_int_equal(run(&reader, "SELECT ts() FROM s.* AS OF 2"), WAITS);
    drop_loadably("DROP COLLECTION s.a CASCADE");
    assert_int_equal(reader.outcome, TL_FAULT_UNKNOWN_OBJECT);
    close_engine();
}

static void create_many(void) {
    for (int i = 0; i < MANY; i++) {
        DO("CREATE COLLECTION s.c%d (TIME DOMAIN n)", i);
    }
}

TEST(a_domain_that_is_being_dropped_cannot_be_used) {
    open_engine();
    create_many();
    assert_int_equal(run(&other, "SET timeline = n"), SUCCEEDED);
    assert_int_equal(run(&admin, "DROP TIME DOMAIN n CASCADE"), WAITS);
    const char *const statements[] = {"SELECT ts() FROM s.* NOWAIT", "SUBSCRIBE TO s.*",
                                      "SELECT next_ts(1, 'n')", "SELECT next_ts()"};
    for (size_t i = 0; i < TL_COUNT(statements); i++) {
        assert_int_equal(run(&other, "%s", statements[i]), TL_FAULT_UNKNOWN_OBJECT);
    }
    for (int i = 0; i < MANY; i++) {
        assert_int_equal(run(&other, "ADVANCE COLLECTION s.c%d TO 5", i), TL_FAULT_UNKNOWN_OBJECT);
        assert_int_not_equal(
            run(&other, "CREATE COLLECTION IF NOT EXISTS s.c%d (TIME DOMAIN n)", i), SUCCEEDED);
    }
    assert_int_equal(run(&other, "CREATE TIME DOMAIN IF NOT EXISTS n (TYPE COUNTER)"),
                     TL_FAULT_DUPLICATE_OBJECT);
    close_engine();
}

static void pause_a_report(void) {
    run(&reader, "SHOW COLLECTIONS");
    while (reader.outcome == WAITS) {
        pass();
    }
    assert_int_equal(reader.outcome, PARTIAL);
}

TEST(a_paused_report_that_times_out_makes_no_more_rows) {
    open_engine();
    for (int i = 0; i < 5; i++) {
        DO("CREATE COLLECTION c%d", i);
    }
    pause_a_report();
    moment.monotonic_ns += 31 * TL_SECOND_NS;
    pass();
    assert_int_equal(reader.outcome, TL_FAULT_TIMEOUT);
    close_engine();
}

TEST(a_paused_report_does_not_keep_dropped_collections_for_ever) {
    open_engine();
    create_many();
    pause_a_report();
    for (int i = 0; i < 3000; i++) {
        DO("CREATE COLLECTION brief");
        DO("DROP COLLECTION brief");
    }
    pass();
    assert_int_equal(reader.outcome, TL_FAULT_LIMIT_EXCEEDED);
    close_engine();
}

TEST(a_domain_that_has_its_share_of_collections_can_still_write_and_hold) {
    open_engine();
    DO("CREATE COLLECTION w (TIME DOMAIN n, UPPER AUTO)");
    for (int i = 0; run(&other, "CREATE COLLECTION c%d (TIME DOMAIN n)", i) == SUCCEEDED; i++) {
    }
    for (int i = 0; run(&other, "CREATE CONSTANT COLLECTION k%d", i) == SUCCEEDED; i++) {
    }
    assert_int_equal(other.outcome, TL_FAULT_LIMIT_EXCEEDED);
    DO("SELECT next_ts() FOR w");
    DO("CREATE HOLD h ON (w) NOWAIT");
    DO("CREATE TIME DOMAIN another (TYPE COUNTER)");
    close_engine();
}

TEST(sessions_that_fill_the_budget_leave_room_for_a_small_one) {
    open_engine();
    create_many();
    for (int i = 0; i < 10; i++) {
        other.session = tl_engine_join(engine, &other, "client");
        for (int j = 0; j < 30 || other.outcome == SUCCEEDED; j++) {
            run(&other, "CREATE TEMPORARY TIMELINE t%d (TIME DOMAIN n)", j);
        }
    }
    assert_int_equal(other.outcome, TL_FAULT_LIMIT_EXCEEDED);
    assert_int_equal(run(&reader, "BEGIN ACQUIRE READ HOLDS (s.*)"), SUCCEEDED);
    close_engine();
}

TEST(new_reports_share_the_slice_of_their_pass) {
    open_engine();
    DO("CREATE COLLECTION a");
    DO("CREATE COLLECTION b");
    pass();
    assert_int_equal(run(&reader, "SHOW COLLECTIONS"), SUCCEEDED);
    for (int i = 0; i < 5 && other.outcome != WAITS && other.outcome != PARTIAL; i++) {
        run(&other, "SHOW COLLECTIONS");
    }
    assert_true(other.outcome == WAITS || other.outcome == PARTIAL);
    assert_true(tl_engine_is_blocked(other.session)); /* so nothing overtakes it */
    close_engine();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_leader_can_load_every_stage_of_a_drop),
        cmocka_unit_test(a_drop_makes_no_read_ready),
        cmocka_unit_test(a_domain_that_is_being_dropped_cannot_be_used),
        cmocka_unit_test(a_paused_report_that_times_out_makes_no_more_rows),
        cmocka_unit_test(a_paused_report_does_not_keep_dropped_collections_for_ever),
        cmocka_unit_test(a_domain_that_has_its_share_of_collections_can_still_write_and_hold),
        cmocka_unit_test(sessions_that_fill_the_budget_leave_room_for_a_small_one),
        cmocka_unit_test(new_reports_share_the_slice_of_their_pass)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

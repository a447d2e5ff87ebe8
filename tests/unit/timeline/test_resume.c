/* The resume of a leased session, and what can happen between its slices. */
#include "timeline/catalog/collection.h"
#include "timeline/catalog/job.h"
#include "timeline/session/lease.h"
#include "timeline/session/wait.h"

/* Last, or the parameters of inline functions above would shadow its `engine`. */
#include "sliced.h"

enum { LEASE_MS = 1000 };

static int greet(struct client *client, struct tl_hello hello) {
    struct tl_request request = {.ticket = {.id = ++client->last_id, .kind = TL_REQUEST_HELLO},
                                 .hello = &hello};
    hello.lease_ms = LEASE_MS;
    return receive(client, tl_engine_execute(engine, client->session, &request));
}

static int resume(struct client *client, bool abandon_holds) {
    struct tl_resume_item items[KEYS];
    size_t count = 0;
    for (size_t key = 0; key < KEYS; key++) {
        if (kept.items[key].bytes.data != NULL) {
            items[count++] = kept.items[key];
        }
    }
    return greet(client, (struct tl_hello){.session = kept.id,
                                           .attempt = ++kept.attempt,
                                           .abandon_holds = abandon_holds,
                                           .resume_items = items,
                                           .resume_item_count = count});
}

static void pass_after(int64_t duration_ms) {
    moment.monotonic_ns += duration_ms * TL_MILLISECOND_NS;
    pass();
}

static int outcome(struct client *client) {
    while (client->outcome == WAITS) {
        pass();
    }
    return client->outcome;
}

static struct tl_collection *collection_of(int number) {
    return tl_collection_find(engine, tl_arena_printf(&kept.arena, "c%d", number));
}

static void begin_lease(void) {
    assert_int_equal(greet(&reader, (struct tl_hello){0}), SUCCEEDED);
    kept.id = reader.session->id;
}

static void acquire(struct tl_str collection) {
    struct tl_request request = {.ticket.kind = TL_REQUEST_ACQUIRE, .names = {&collection, 1}};
    assert_int_equal(receive(&reader, tl_engine_execute(engine, reader.session, &request)),
                     SUCCEEDED);
}

/* The leased session has a hold at 1 on each of c1, c2 and so on, and is absent. */
static void lease_holds(int count) {
    open_engine();
    DO("CREATE TIME DOMAIN wal (TYPE PG_LSN)");
    begin_lease();
    assert_int_equal(run(&reader, "SET statement_timeout = '1ms'"), SUCCEEDED);
    for (int i = 1; i <= count; i++) {
        struct tl_str text = tl_arena_printf(&kept.arena, "c%d", i);
        DO("CREATE COLLECTION %s (TIME DOMAIN wal, UPPER '0/2')", text.data);
        acquire(text);
    }
    for (int i = 1; i <= count; i++) {
        DO("ADVANCE COLLECTION c%d TO '0/100'", i);
    }
    change_leader();
}

static void begin_long_resume(void) {
    lease_holds(MANY);
    assert_int_equal(resume(&reader, false), WAITS);
    assert_true(tl_engine_is_blocked(reader.session));
    pass();
    assert_in_range(reader.session->acquired_count, 2, MANY / 2);
}

static void expect_holds_in(const struct client *client) {
    for (int i = 0; i < MANY; i++) {
        pass_after(LEASE_MS / MANY / 2);
    }
    assert_int_equal(client->session->id, kept.id);
    assert_int_equal(client->session->acquired_count, MANY);
    for (int i = 1; i <= MANY; i++) {
        assert_in_range(collection_of(i)->since, 0, 1);
        assert_int_equal(tl_collection_lowest_hold(collection_of(i)), 1);
    }
}

TEST(a_small_resume_is_answered_at_once) {
    lease_holds(1);
    assert_int_equal(resume(&reader, false), SUCCEEDED);
    close_engine();
}

TEST(a_resume_may_outlast_its_lease_and_sends_back_only_what_changed) {
    begin_long_resume();
    int64_t began_ns = moment.monotonic_ns;
    while (reader.outcome == WAITS) {
        pass_after(LEASE_MS / 2);
    }
    assert_true(moment.monotonic_ns - began_ns > 2 * TL_MILLISECOND_NS * LEASE_MS);
    assert_int_equal(reader.outcome, SUCCEEDED);
    assert_int_equal(reader.changes, 2);
    expect_holds_in(&reader);
    close_engine();
}

TEST(a_session_at_its_limit_of_objects_can_resume) {
    begin_long_resume();
    engine->limits.session_objects = MANY;
    assert_int_equal(outcome(&reader), SUCCEEDED);
    close_engine();
}

TEST(resumes_that_keep_failing_do_not_keep_the_lease_for_ever) {
    lease_holds(MANY);
    engine->limits.session_objects = MANY / 2;
    for (int i = 0; i < 2 * (TL_LEASE_MS_MAX + 2 * LEASE_MS) / LEASE_MS; i++) {
        resume(&reader, false);
        assert_int_not_equal(outcome(&reader), SUCCEEDED);
        pass_after(LEASE_MS / 2);
    }
    assert_null(engine->leases);
    close_engine();
}

static void expect_only_abandoning(void) {
    assert_int_equal(outcome(&reader), TL_FAULT_HOLD_LOST);
    assert_null(reader.session->assets);
    resume(&reader, true);
    assert_int_equal(outcome(&reader), SUCCEEDED);
    assert_int_equal(reader.session->acquired_count, 0);
    assert_int_equal(reader.changes, KEYS);
    for (size_t key = TL_KEY_FIRST_ASSET; key < KEYS; key++) {
        assert_int_equal(kept.items[key].bytes.size, 0);
    }
    for (int i = 0; i < MANY; i++) {
        pass_after(LEASE_MS / MANY / 2);
    }
    assert_true(collection_of(1) == NULL || collection_of(1)->since > 1);
    close_engine();
}

TEST(a_lapse_or_a_drop_of_the_session_fails_its_resume) {
    begin_long_resume();
    pass_after(2 * (int64_t)LEASE_MS);
    expect_only_abandoning();

    begin_long_resume();
    DO("DROP SESSION %llu", (unsigned long long)kept.id);
    expect_only_abandoning();
}

TEST(a_loss_in_the_former_session_fails_a_resume) {
    begin_long_resume();
    assert_int_equal(outcome(&reader), SUCCEEDED);
    struct tl_session *former = reader.session;
    reader.session = tl_engine_join(engine, &reader, "client");
    assert_int_equal(resume(&reader, false), WAITS);
    tl_lease_note_loss(former, TL_KEY_FIRST_ASSET);
    expect_only_abandoning();
}

TEST(a_domain_that_is_dropped_fails_a_resume) {
    begin_long_resume();
    engine->limits.slice_work = TL_SLICE_WORK;
    DO("DROP TIME DOMAIN wal CASCADE");
    engine->limits.slice_work = limits.slice_work;
    expect_only_abandoning();
}

TEST(a_resume_that_outruns_a_drop_counts_the_holds_that_it_lost) {
    begin_long_resume();
    assert_int_equal(run(&admin, "DROP TIME DOMAIN wal CASCADE"), WAITS);
    assert_int_equal(outcome(&reader), SUCCEEDED);
    assert_int_equal(kept.items[TL_KEY_FIRST_ASSET].bytes.size, 0);
    assert_int_equal(outcome(&admin), SUCCEEDED);
    assert_int_equal(reader.session->lease->record.losses, MANY);
    close_engine();
}

TEST(a_resume_reports_collections_that_are_dropped_behind_it_and_ahead) {
    begin_long_resume();
    DO("DROP COLLECTION c1 CASCADE");
    DO("DROP COLLECTION c%d CASCADE", MANY);
    assert_int_equal(outcome(&reader), SUCCEEDED);
    assert_int_equal(reader.changes, 4);
    assert_int_equal(kept.items[TL_KEY_FIRST_ASSET].bytes.size, 0);
    assert_int_equal(kept.items[KEYS - 1].bytes.size, 0);
    close_engine();
}

TEST(holds_that_grow_too_old_in_a_resume_are_lost_but_stand_for_a_lease) {
    lease_holds(MANY);
    engine->limits.session_hold_ns = TL_MILLISECOND_NS;
    pass_after(2);
    assert_int_equal(resume(&reader, false), WAITS);
    while (reader.outcome == WAITS) {
        pass_after(1);
    }
    assert_int_equal(reader.outcome, SUCCEEDED);
    assert_true(reader.changes > MANY / 2);
    expect_holds_in(&reader);
    assert_int_equal(reader.session->lease->record.losses, MANY);
    close_engine();
}

TEST(the_later_of_two_resumes_has_the_session_whichever_ends_first) {
    begin_long_resume();
    assert_int_equal(resume(&other, false), WAITS);
    assert_int_equal(outcome(&other), SUCCEEDED);
    assert_int_equal(outcome(&reader), TL_FAULT_INVALID_ARGUMENT);
    expect_holds_in(&other);
    close_engine();

    begin_long_resume();
    engine->limits.slice_work = TL_SLICE_WORK;
    assert_int_equal(resume(&other, false), SUCCEEDED);
    assert_int_equal(outcome(&reader), TL_FAULT_INVALID_ARGUMENT);
    assert_null(reader.session->assets);
    expect_holds_in(&other);
    close_engine();
}

static void expect_nothing_left_and_resume(void) {
    tl_engine_leave(engine, reader.session);
    for (int i = 0; i < MANY; i++) {
        pass();
    }
    assert_int_equal(collection_of(1)->target.pins.count, 0);
    resume(&other, false);
    assert_int_equal(outcome(&other), SUCCEEDED);
    expect_holds_in(&other);
    close_engine();
}

TEST(a_resume_that_is_cut_short_leaves_nothing_and_can_be_repeated) {
    begin_long_resume();
    engine->limits.hold_grace_ns = TL_SECOND_NS;
    expect_nothing_left_and_resume();

    begin_long_resume();
    engine->limits.hold_grace_ns = TL_SECOND_NS;
    tl_engine_cancel(engine, reader.session, reader.last_id);
    assert_int_equal(outcome(&reader), TL_FAULT_CANCELLED);
    assert_int_equal(run(&reader, "SHOW HOLDS"), TL_FAULT_PERMISSION_DENIED);
    expect_nothing_left_and_resume();

    begin_long_resume();
    reader.session->waits->timeout_ns = 0;
    assert_int_equal(outcome(&reader), TL_FAULT_TIMEOUT);
    expect_nothing_left_and_resume();

    begin_long_resume();
    change_leader();
    expect_nothing_left_and_resume();
}

static void lease_beside_z(void) {
    open_engine();
    DO("CREATE COLLECTION z (TIME DOMAIN n, UPPER 2)");
    begin_lease();
}

static int resume_and_close(void) {
    change_leader();
    resume(&reader, false);
    int result = outcome(&reader);
    close_engine();
    return result;
}

static int resume_widened(void) {
    for (size_t key = 0; key < KEYS; key++) {
        if (kept.items[key].bytes.size > 0) {
            widen_to_group(kept.items[key].bytes);
        }
    }
    return resume_and_close();
}

TEST(a_hold_on_collections_cannot_come_back_as_one_on_their_domain) {
    lease_beside_z();
    acquire(TL_STR("z"));
    assert_int_equal(resume_widened(), TL_FAULT_INVALID_ARGUMENT);

    lease_beside_z();
    acquire(TL_STR("z"));
    kept.items[TL_KEY_FIRST_ASSET].bytes.size--; /* its count of members is optional */
    assert_int_equal(resume_widened(), TL_FAULT_INVALID_ARGUMENT);

    lease_beside_z();
    assert_int_equal(run(&reader, "BEGIN ACQUIRE READ HOLDS (z)"), SUCCEEDED);
    assert_int_equal(resume_widened(), TL_FAULT_INVALID_ARGUMENT);

    lease_beside_z();
    assert_int_equal(run(&reader, "CREATE TEMPORARY TIMELINE t (TIME DOMAIN n, COLLECTIONS (z))"),
                     SUCCEEDED);
    assert_int_equal(resume_widened(), SUCCEEDED);
}

static void read_z_in_transaction(void) {
    lease_beside_z();
    assert_int_equal(run(&reader, "BEGIN"), SUCCEEDED);
    assert_int_equal(run(&reader, "SELECT ts() FROM z"), SUCCEEDED);
}

TEST(a_transaction_may_name_its_domain_only_as_its_automatic_read_set) {
    read_z_in_transaction();
    assert_int_equal(resume_and_close(), SUCCEEDED);

    read_z_in_transaction();
    assert_int_equal(resume_widened(), TL_FAULT_INVALID_ARGUMENT);

    read_z_in_transaction();
    struct tl_str item = kept.items[TL_KEY_TRANSACTION].bytes;
    ((char *)item.data)[item.size - 2] = 1; /* the count of members, before the `broken` flag */
    assert_int_equal(resume_and_close(), TL_FAULT_INVALID_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_resume_is_answered_at_once),
        cmocka_unit_test(a_resume_may_outlast_its_lease_and_sends_back_only_what_changed),
        cmocka_unit_test(a_session_at_its_limit_of_objects_can_resume),
        cmocka_unit_test(resumes_that_keep_failing_do_not_keep_the_lease_for_ever),
        cmocka_unit_test(a_lapse_or_a_drop_of_the_session_fails_its_resume),
        cmocka_unit_test(a_loss_in_the_former_session_fails_a_resume),
        cmocka_unit_test(a_domain_that_is_dropped_fails_a_resume),
        cmocka_unit_test(a_resume_that_outruns_a_drop_counts_the_holds_that_it_lost),
        cmocka_unit_test(a_resume_reports_collections_that_are_dropped_behind_it_and_ahead),
        cmocka_unit_test(holds_that_grow_too_old_in_a_resume_are_lost_but_stand_for_a_lease),
        cmocka_unit_test(the_later_of_two_resumes_has_the_session_whichever_ends_first),
        cmocka_unit_test(a_resume_that_is_cut_short_leaves_nothing_and_can_be_repeated),
        cmocka_unit_test(a_hold_on_collections_cannot_come_back_as_one_on_their_domain),
        cmocka_unit_test(a_transaction_may_name_its_domain_only_as_its_automatic_read_set)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

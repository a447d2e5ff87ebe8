/* Each call of the library against the real cluster in TIDELINE_CONNECT. */
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <tideline.h>

#include "unit.h"

TL_DOMAIN_TYPE(step)

static struct tl_client *client;
static struct step_domain steps;
static struct tl_canceller *canceller;

#define assert_ok(call)                               \
    do {                                              \
        if ((call) != TL_OK) {                        \
            fail_msg("%s", tl_last_error()->message); \
        }                                             \
    } while (0)

static void run(const char *statement) {
    assert_ok(tl_sql(client, statement, NULL, NULL));
}

static size_t count_rows(const char *statement, const char *with_text) {
    struct tl_result *result;
    assert_ok(tl_sql(client, statement, NULL, &result));
    const struct tl_rowset *rows = result->rows;
    size_t count = 0;
    for (size_t i = 0; i < rows->row_count * rows->column_count; i++) {
        count += rows->values[i].text != NULL && strstr(rows->values[i].text, with_text) != NULL;
    }
    tl_result_free(result);
    return count;
}

static int set_up(void **state) {
    (void)state;
    assert_ok(tl_client_open(NULL, NULL, &client));
    run("CREATE TIME DOMAIN steps (TYPE COUNTER)");
    run("CREATE COLLECTION stalled");
    enum tl_code code;
    steps = step_find(client, "steps", NULL, &code);
    assert_ok(code);
    canceller = tl_canceller_new();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    tl_client_close(client);
    tl_canceller_free(canceller);
    return 0;
}

TEST(typed_calls_check_their_domain) {
    enum tl_code code;
    struct step first = step_next(client, steps, "steps", 10, NULL, &code);
    assert_ok(code);
    assert_int_equal(step_ts(client, steps, "steps", NULL, &code).ts.ticks, first.ts.ticks + 9);
    assert_ok(step_finalize(client, "steps", step_at(steps, 100), NULL));
    assert_int_equal(step_ts(client, steps, "steps", NULL, &code).ts.ticks, 100);

    assert_int_equal(step_ts(client, steps, "mz_system", NULL, &code).ts.domain_id, 0);
    assert_int_equal(code, TL_ERR_DOMAIN_MISMATCH);
    assert_int_equal(step_finalize(client, "mz_system", first, NULL), TL_ERR_DOMAIN_MISMATCH);
    step_find(client, "nowhere", NULL, &code);
    assert_int_equal(code, TL_ERR_UNKNOWN_OBJECT);
}

TEST(a_token_takes_a_read_on_a_timeline_past_a_write) {
    const char *name = "carts";
    run("CREATE COLLECTION carts (UPPER AUTO)");
    run("CREATE TIMELINE still (POLICY fast, COLLECTIONS (carts))");
    struct tl_timestamp written;
    struct tl_timestamp after;
    struct tl_timestamp ts;
    char token[TL_TOKEN_SIZE];
    assert_ok(tl_next(client, "mz_system", 1, NULL, &written));
    tl_timestamp_to_token(written, token);
    assert_ok(tl_timestamp_from_token(token, &after));
    assert_int_equal(tl_timestamp_from_token(token + 1, &ts), TL_ERR_INVALID_ARGUMENT);

    assert_ok(tl_ts(client, "still", TL_CALL_OPTIONS(.after = after), &ts));
    assert_int_equal(ts.ticks, written.ticks);
    assert_ok(tl_next(client, "mz_system", 1, NULL, &after));
    assert_ok(tl_next(client, "mz_system", 1, NULL, &written));
    assert_ok(
        tl_read(client, &name, 1, TL_CALL_OPTIONS(.timeline = "still", .after = after), &ts, NULL));
    assert_int_equal(ts.ticks, after.ticks);
    run("DROP TIMELINE still");
    run("DROP COLLECTION carts");
}

TEST(collections_are_advanced_read_and_held) {
    const char *name = "orders";
    run("CREATE COLLECTION orders (TIME DOMAIN steps, SINCE 50)");
    assert_ok(step_advance(client, name, step_at(steps, 60), NULL));
    struct tl_timestamp ts;
    bool ready;
    uint64_t hold;
    assert_ok(tl_read(client, &name, 1, TL_CALL_OPTIONS(.no_wait = true), &ts, &ready));
    assert_false(ready);
    assert_ok(tl_acquire(client, &name, 1, TL_CALL_OPTIONS(.at_least = {steps.id, 59}), &ts, &ready,
                         &hold));
    assert_int_equal(ts.ticks, 59);
    assert_in_range(tl_trusted_ms(client, hold), 1, 10000);
    assert_ok(tl_release(client, hold, NULL));
    assert_int_equal(tl_trusted_ms(client, hold), 0);

    assert_int_equal(tl_read(client, &name, 1, TL_CALL_OPTIONS(.as_of = {steps.id, 1}), &ts, NULL),
                     TL_ERR_COMPACTED);
    assert_string_equal(tl_last_error()->collection, name);
    assert_in_range(tl_last_error()->earliest.ticks, 50, 59);

    struct tl_result *result;
    struct tl_upper stale = {.collection = name, .ts = {steps.id, 55}};
    assert_ok(tl_advance(client, &stale, 1, TL_CALL_OPTIONS(.through = true), &result));
    assert_int_equal(result->frontier_count, 1);
    assert_int_equal(result->frontiers[0].upper.ticks, 60);
    tl_result_free(result);
    assert_ok(
        tl_advance(client, &(struct tl_upper){.collection = name, .close = true}, 1, NULL, NULL));
    assert_ok(tl_frontiers(client, &name, 1, NULL, &result));
    assert_int_equal(result->frontiers[0].flags, TL_FRONTIER_CLOSED);
    tl_result_free(result);
}

TEST(errors_come_with_the_servers_explanation) {
    assert_int_equal(tl_sql(client, "SELECT ts() FORM x", NULL, NULL), TL_ERR_SYNTAX_ERROR);
    assert_int_equal(tl_last_error()->position, 13);
    const char *name = "stalled";
    assert_int_equal(tl_read(client, &name, 1, TL_CALL_OPTIONS(.timeout_ms = 1000), NULL, NULL),
                     TL_ERR_TIMEOUT);
    assert_contains(tl_last_error()->message, "stalled");
}

static void on_interrupt(int signal_number) {
    (void)signal_number;
    tl_cancel(canceller); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this */
}

static void interrupt(void *context, const char *message) {
    *(bool *)context = strstr(message, "stalled") != NULL;
    raise(SIGINT);
}

TEST(a_signal_handler_cancels_a_waiting_statement) {
    bool explained = false;
    signal(SIGINT, on_interrupt);
    const struct tl_call_options *options =
        TL_CALL_OPTIONS(.timeout_ms = TL_TIMEOUT_SESSION, .on_waiting = interrupt,
                        .context = &explained, .canceller = canceller);
    assert_int_equal(tl_sql(client, "SELECT ts() FROM stalled", options, NULL), TL_ERR_CANCELLED);
    assert_true(explained);
    assert_int_equal(tl_ping(client, options), TL_ERR_CANCELLED);
    tl_canceller_reset(canceller);
    assert_ok(tl_ping(client, options));
}

/* Calls back into the library, and stops once it has seen what that did. */
static bool close_and_see_it(void *context, const struct tl_result *update) {
    (void)context;
    run("CLOSE COLLECTION feed.a");
    return update->frontiers[0].flags != TL_FRONTIER_CLOSED;
}

static bool drop_and_see_it(void *updates, const struct tl_result *update) {
    assert_int_equal(update->rows->row_count, 1);
    run("DROP COLLECTION IF EXISTS feed.a");
    return ++*(int *)updates < 2;
}

TEST(watch_and_subscribe_deliver_changes) {
    run("CREATE COLLECTION feed.a");
    const char *pattern = "feed.*";
    assert_ok(tl_watch(client, &pattern, 1, TL_CALL_OPTIONS(.on_update = close_and_see_it)));
    int updates = 0;
    struct tl_result *result;
    assert_ok(tl_sql(client, "SUBSCRIBE TO feed.a",
                     TL_CALL_OPTIONS(.on_update = drop_and_see_it, .context = &updates), &result));
    assert_null(result);
    assert_int_equal(updates, 2);
}

TEST(a_timeline_that_another_client_creates_anew_must_be_set_again) {
    struct tl_client *reader;
    assert_ok(tl_client_open(NULL, NULL, &reader));
    run("CREATE TIMELINE phoenix (TIME DOMAIN steps, POLICY fast)");
    assert_ok(tl_sql(reader, "SET timeline = phoenix", NULL, NULL));
    assert_ok(step_finalize(reader, "phoenix", step_at(steps, 70), NULL));
    assert_ok(tl_ts(reader, NULL, NULL, NULL));
    run("DROP TIMELINE phoenix");
    run("CREATE TIMELINE phoenix (TIME DOMAIN steps, POLICY fast)");
    struct tl_timestamp ts;
    assert_int_equal(tl_ts(reader, NULL, NULL, &ts), TL_ERR_UNKNOWN_OBJECT);
    assert_ok(tl_sql(reader, "SET timeline = phoenix", NULL, NULL));
    assert_ok(tl_ts(reader, "phoenix", NULL, &ts));
    assert_int_equal(ts.ticks, 0);
    assert_ok(tl_ts(reader, NULL, NULL, &ts));
    assert_int_equal(ts.ticks, 0);
    tl_client_close(reader);
}

TEST(a_transaction_raises_no_alarm) {
    const char *name = "stalled";
    assert_ok(tl_ts(client, NULL, NULL, NULL));
    run("BEGIN");
    assert_ok(tl_read(client, &name, 1, TL_CALL_OPTIONS(.no_wait = true), NULL, NULL));
    for (int i = 0; i < 2; i++) {
        assert_ok(tl_next(client, NULL, 1, NULL, NULL));
        assert_ok(tl_ts(client, NULL, NULL, NULL));
    }
    run("COMMIT");
}

TEST(closing_ends_the_session_at_once) {
    struct tl_client *brief;
    assert_ok(tl_client_open(NULL, TL_CLIENT_OPTIONS(.application = "mayfly", .lease_ms = 60000),
                             &brief));
    assert_ok(tl_ping(brief, NULL));
    assert_int_equal(count_rows("SHOW SESSIONS", "mayfly"), 1);
    tl_client_close(brief);
    assert_int_equal(count_rows("SHOW SESSIONS", "mayfly"), 0);
}

struct batch {
    struct tl_async *async;
    size_t left;
    int64_t previous;
    size_t closed;
};

static void count_down(void *context, const struct tl_error *error,
                       const struct tl_result *result) {
    struct batch *batch = context;
    if (error != NULL) {
        assert_string_equal(error->name, "closed");
        batch->closed++;
        return;
    }
    assert_true(result->ts.ticks > batch->previous);
    batch->previous = result->ts.ticks;
    if (--batch->left == 0) {
        tl_async_close(batch->async);
    }
}

/* The domain gives only 100 timestamps at once, so the first merged request is refused. */
TEST(merged_calls_succeed_wherever_single_ones_would) {
    run("CREATE TIME DOMAIN tight (TYPE TIMESTAMP(3), MAX DRIFT '100ms')");
    struct event_base *base = event_base_new();
    struct batch batch = {.left = 500};
    assert_ok(tl_async_open(base, NULL, NULL, &batch.async));
    const char *name = "stalled";
    assert_true(tl_async_read(batch.async, &name, 1, NULL, count_down, &batch) != 0);
    for (size_t i = 0; i < batch.left; i++) {
        assert_true(tl_async_next(batch.async, "tight", 1, NULL, count_down, &batch) != 0);
    }
    event_base_dispatch(base);
    event_base_free(base);
    assert_int_equal(batch.left, 0);
    assert_int_equal(batch.closed, 1);
}

/* What the latest asynchronous call gave. */
static struct {
    bool done;
    struct tl_timestamp ts;
    uint64_t hold;
    int64_t upper; /* of its first frontier */
} latest;

static bool keep_upper(void *context, const struct tl_result *result) {
    (void)context;
    latest.upper = result->frontier_count > 0 ? result->frontiers[0].upper.ticks : latest.upper;
    return false;
}

static void keep(void *context, const struct tl_error *error, const struct tl_result *result) {
    if (error != NULL) {
        fail_msg("%s", error->message);
        return;
    }
    keep_upper(context, result);
    latest.ts = result->ts;
    latest.hold = result->hold;
    latest.done = true;
}

static void await(struct event_base *base, uint64_t call) {
    assert_true(call != 0);
    latest.done = false;
    latest.upper = 0;
    while (!latest.done) {
        assert_int_equal(event_base_loop(base, EVLOOP_ONCE), 0);
    }
}

TEST(asynchronous_calls_do_what_blocking_ones_do) {
    run("CREATE TIME DOMAIN laps (TYPE COUNTER)");
    run("CREATE COLLECTION tracked (TIME DOMAIN laps, UPPER AUTO)");
    run("CREATE COLLECTION manual (TIME DOMAIN laps, RETAIN HISTORY FOREVER)");
    const char *tracked = "tracked";
    const char *manual = "manual";
    uint32_t laps;
    assert_ok(tl_find_domain(client, "laps", NULL, &laps));
    struct event_base *base = event_base_new();
    struct tl_async *async;
    assert_ok(tl_async_open(base, NULL, NULL, &async));
    await(base, tl_async_ping(async, NULL, keep, NULL));

    await(base,
          tl_async_finalize(async, "laps", (struct tl_timestamp){laps, 10}, NULL, keep, NULL));
    await(base, tl_async_next_for(async, "laps", 1, &tracked, 1, NULL, keep, NULL));
    assert_int_equal(latest.ts.ticks, 11);
    await(base, tl_async_finish(async, latest.ts, NULL, keep, NULL));
    await(base, tl_async_acquire(async, &tracked, 1, NULL, keep, NULL));
    assert_int_equal(latest.ts.ticks, 11);
    uint64_t hold = latest.hold;
    assert_in_range(tl_async_trusted_ms(async, hold), 1, 10000);
    await(base, tl_async_release(async, hold, NULL, keep, NULL));
    assert_int_equal(tl_async_trusted_ms(async, hold), 0);

    struct tl_upper upper = {.collection = manual, .ts = {laps, 7}};
    await(base, tl_async_advance(async, &upper, 1, NULL, keep, NULL));
    await(base, tl_async_frontiers(async, &manual, 1, NULL, keep, NULL));
    assert_int_equal(latest.upper, 7);
    await(base,
          tl_async_watch(async, &manual, 1, TL_CALL_OPTIONS(.on_update = keep_upper), keep, NULL));
    assert_int_equal(latest.upper, 7);

    await(base, tl_async_claim(async, &manual, 1, NULL, 0, NULL, keep, NULL));
    assert_int_equal(tl_advance(client, &upper, 1, NULL, NULL), TL_ERR_FENCED);

    struct tl_timestamp to;
    assert_ok(tl_bind(client, step_at(steps, 20).ts, (struct tl_timestamp){laps, 2}, NULL));
    await(base, tl_async_bind(async, step_at(steps, 30).ts, (struct tl_timestamp){laps, 3}, NULL,
                              keep, NULL));
    await(base, tl_async_reclock(async, step_at(steps, 19).ts, "laps", NULL, keep, NULL));
    assert_int_equal(latest.ts.ticks, 2);
    assert_ok(tl_reclock(client, step_at(steps, 20).ts, "laps", NULL, &to));
    assert_int_equal(to.ticks, 3);
    tl_async_close(async);
    event_base_free(base);
}

TEST(a_claim_fences_the_former_owner) {
    const char *name = "owned";
    const char *tracked = "owned_writes";
    const char *hold = "owned_hold";
    run("CREATE COLLECTION owned (TIME DOMAIN steps, SINCE 0, UPPER 5, RETAIN HISTORY FOREVER)");
    run("CREATE COLLECTION owned_writes (TIME DOMAIN steps, UPPER AUTO)");
    run("CREATE HOLD owned_hold ON (owned) AT 1");
    struct tl_client *former;
    uint64_t old_epoch;
    uint64_t epoch;
    assert_ok(tl_client_open(NULL, NULL, &former));
    assert_ok(tl_claim(former, &name, 1, NULL, 0, NULL, &old_epoch));
    assert_ok(tl_claim(client, (const char *[]){name, tracked}, 2, &hold, 1, NULL, &epoch));
    assert_true(epoch > old_epoch && old_epoch > 0);

    struct tl_upper upper = {.collection = name, .ts = step_at(steps, 6).ts};
    const struct tl_call_options *lent = TL_CALL_OPTIONS(.epoch = epoch);
    struct tl_timestamp first;
    assert_int_equal(tl_advance(former, &upper, 1, NULL, NULL), TL_ERR_FENCED);
    assert_int_equal(tl_sql(former, "DROP HOLD owned_hold", NULL, NULL), TL_ERR_FENCED);
    assert_int_equal(tl_bind(former, upper.ts, (struct tl_timestamp){1, 1}, NULL), TL_ERR_FENCED);
    assert_ok(tl_bind(former, upper.ts, (struct tl_timestamp){1, 1}, lent));
    assert_ok(tl_advance(former, &upper, 1, lent, NULL));
    assert_ok(tl_next_for(former, NULL, 1, &tracked, 1, lent, &first));
    assert_int_equal(tl_finish(former, first, NULL), TL_ERR_FENCED);
    assert_ok(tl_finish(former, first, lent));
    tl_client_close(former);

    struct tl_timestamp from = step_at(steps, 5).ts;
    upper.ts.ticks = 7;
    assert_int_equal(tl_advance(client, &upper, 1, TL_CALL_OPTIONS(.from = &from), NULL),
                     TL_ERR_UPPER_MISMATCH);
    assert_string_equal(tl_last_error()->collection, name);
    from = tl_last_error()->upper;
    assert_int_equal(from.ticks, 6);
    assert_ok(tl_advance(client, &upper, 1, TL_CALL_OPTIONS(.from = &from), NULL));
}

TEST(a_token_names_one_write_for_every_client) {
    const char *name = "ledger";
    run("CREATE COLLECTION ledger (TIME DOMAIN steps, UPPER AUTO)");
    struct tl_timestamp first, again;
    enum tl_write_state progress;
    assert_ok(tl_next_once(client, NULL, 2, &name, 1, "order 7", NULL, &first, &progress));
    assert_int_equal(progress, TL_WRITE_OPEN);
    assert_int_equal(tl_next_once(client, NULL, 1, &name, 1, "order 7", NULL, NULL, NULL),
                     TL_ERR_INVALID_ARGUMENT);
    assert_int_equal(count_rows("SHOW WRITES", "order 7"), 1);
    assert_ok(tl_finish(client, first, NULL));
    assert_ok(tl_next(client, "steps", 1, NULL, NULL));
    assert_ok(tl_next_once(client, NULL, 2, &name, 1, "order 7", NULL, &again, &progress));
    assert_int_equal(again.ticks, first.ticks);
    assert_int_equal(progress, TL_WRITE_FINISHED);

    struct event_base *base = event_base_new();
    struct tl_async *async;
    assert_ok(tl_async_open(base, NULL, NULL, &async));
    await(base, tl_async_next_once(async, NULL, 2, &name, 1, "order 7", NULL, keep, NULL));
    assert_int_equal(latest.ts.ticks, first.ticks);
    await(base, tl_async_hold(async, "ledgers", &name, 1,
                              (struct tl_timestamp){steps.id, first.ticks + 2}, NULL, keep, NULL));
    assert_int_equal(latest.ts.ticks, first.ticks + 2);
    tl_async_close(async);
    event_base_free(base);
}

static bool count_heartbeats(void *left, const struct tl_result *update) {
    assert_int_equal(update->heartbeat, update->frontier_count == 0);
    return (*(int *)left -= update->heartbeat) > 0;
}

TEST(a_capped_hold_is_lost_while_a_watch_beats) {
    const char *name = "feed";
    struct tl_timestamp ts;
    run("CREATE COLLECTION feed (TIME DOMAIN steps)");
    assert_ok(tl_ts(client, "steps", NULL, &ts));
    const struct tl_call_options *limits = TL_CALL_OPTIONS(.ttl_ms = 3600000, .max_hold_lag = 5);
    assert_ok(tl_hold(client, "checkpoint", &name, 1, ts, limits));
    assert_ok(tl_hold(client, "checkpoint", &name, 1, ts, limits));
    assert_ok(tl_next(client, "steps", 6, NULL, NULL));
    do {
        int left = 3;
        assert_ok(tl_watch(
            client, &name, 1,
            TL_CALL_OPTIONS(.progress_ms = 20, .on_update = count_heartbeats, .context = &left)));
        assert_int_equal(left, 0);
    } while (count_rows("SHOW LOST HOLDS", "lagged") == 0);
    assert_int_equal(tl_hold(client, "checkpoint", &name, 1, ts, limits), TL_ERR_HOLD_LOST);
}

TEST(status_needs_no_client) {
    struct tl_result *result;
    const char *addresses = getenv("TIDELINE_CONNECT");
    assert_ok(tl_status(addresses != NULL ? strrchr(addresses, ',') + 1 : NULL, NULL, &result));
    assert_int_equal(result->status->member_count, 3);
    assert_int_equal(result->status->has_clock_lead, strcmp(result->status->role, "leader") == 0);
    tl_result_free(result);
    assert_int_equal(tl_status("no port", NULL, &result), TL_ERR_INVALID_ARGUMENT);
    assert_null(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(typed_calls_check_their_domain),
        cmocka_unit_test(collections_are_advanced_read_and_held),
        cmocka_unit_test(a_token_takes_a_read_on_a_timeline_past_a_write),
        cmocka_unit_test(errors_come_with_the_servers_explanation),
        cmocka_unit_test(a_signal_handler_cancels_a_waiting_statement),
        cmocka_unit_test(watch_and_subscribe_deliver_changes),
        cmocka_unit_test(a_timeline_that_another_client_creates_anew_must_be_set_again),
        cmocka_unit_test(a_transaction_raises_no_alarm),
        cmocka_unit_test(closing_ends_the_session_at_once),
        cmocka_unit_test(merged_calls_succeed_wherever_single_ones_would),
        cmocka_unit_test(asynchronous_calls_do_what_blocking_ones_do),
        cmocka_unit_test(a_claim_fences_the_former_owner),
        cmocka_unit_test(a_token_names_one_write_for_every_client),
        cmocka_unit_test(a_capped_hold_is_lost_while_a_watch_beats),
        cmocka_unit_test(status_needs_no_client),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

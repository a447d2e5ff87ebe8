/* Keeps one session with every kind of state, while its driver disturbs the cluster or this
 * process. The argument is the lease in milliseconds.
 *
 * For each line on standard input it checks that state, and prints "working". The line "lapsed"
 * says that the holds must be lost. Any failed call or check is fatal. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "must.h"

enum { HELD_AT = 10, STEP = 100, PACE_US = 2000 };

/* A hold is on the first, a transaction on the second, and nothing on the third. */
enum { ACQUIRED, TRANSACTED, WITNESS, COLLECTIONS };
static const char *const names[COLLECTIONS] = {"acquired", "transacted", "witness"};

static struct tl_client *owner;
static struct tl_client *reader;
static struct tl_timestamp through; /* how far the collections are complete */
static struct tl_timestamp finalized;
static uint64_t hold;
static bool holding;
static _Atomic int64_t watched_since[COLLECTIONS];

static bool on_frontiers(void *context, const struct tl_result *update) {
    (void)context;
    for (size_t i = 0; i < update->frontier_count; i++) {
        const struct tl_frontier_pair *frontier = &update->frontiers[i];
        for (size_t which = 0; which < COLLECTIONS; which++) {
            if (strcmp(frontier->collection, names[which]) == 0) {
                TL_ASSERT(frontier->since.ticks >= watched_since[which]);
                watched_since[which] = frontier->since.ticks;
            }
        }
    }
    return true;
}

static void *watch(void *canceller) {
    const struct tl_call_options *options =
        TL_CALL_OPTIONS(.on_update = on_frontiers, .canceller = canceller);
    TL_ASSERT(tl_watch(reader, names, COLLECTIONS, options) == TL_ERR_CANCELLED);
    return NULL;
}

/* The driver bounds the wait. */
static void await_compaction(size_t which) {
    while (watched_since[which] != through.ticks) {
        usleep(PACE_US);
    }
}

static void run(struct tl_client *client, const char *statement) {
    must(tl_sql(client, statement, NULL, NULL), statement);
}

static void create_collections(void) {
    MUST(tl_client_open(NULL, TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE), &owner));
    run(owner, "CREATE TIME DOMAIN d (TYPE COUNTER)");
    run(owner, "SELECT finalize(1000000, 'd')");
    for (size_t i = 0; i < COLLECTIONS; i++) {
        struct tl_buf statement = {0};
        tl_buf_printf(&statement, "CREATE COLLECTION %s (TIME DOMAIN d, SINCE %d, UPPER %d)",
                      names[i], HELD_AT, HELD_AT + 1);
        run(owner, statement.data);
        tl_buf_free(&statement);
    }
    MUST(tl_find_domain(owner, "d", NULL, &through.domain_id));
    through.ticks = HELD_AT;
}

/* Nothing but the session's own calls moves a fast timeline, so a lost value would show. */
static void open_session(int64_t lease_ms) {
    MUST(tl_client_open(NULL, TL_CLIENT_OPTIONS(.lease_ms = lease_ms), &reader));
    run(reader, "CREATE TEMPORARY TIMELINE mine "
                "(TIME DOMAIN d, POLICY fast, COLLECTIONS (transacted), READ HOLDS off)");
    run(reader, "SET timeline = mine");
    run(reader, "SET statement_timeout = '47s'");
    MUST(tl_acquire(reader, &names[ACQUIRED], 1, NULL, NULL, NULL, &hold));
    run(reader, "BEGIN");
    MUST(tl_read(reader, &names[TRANSACTED], 1, NULL, &finalized, NULL));
    holding = true;
}

static void advance_all(void) {
    through.ticks += STEP;
    struct tl_upper uppers[COLLECTIONS];
    for (size_t i = 0; i < COLLECTIONS; i++) {
        uppers[i] = (struct tl_upper){.collection = names[i], .ts = through};
    }
    MUST(tl_advance(owner, uppers, COLLECTIONS, TL_CALL_OPTIONS(.through = true), NULL));
    await_compaction(WITNESS);
}

static void check_setting(const char *statement, const char *expected) {
    struct tl_result *result;
    MUST(tl_sql(reader, statement, NULL, &result));
    TL_ASSERT(strcmp(result->rows->values[0].text, expected) == 0);
    tl_result_free(result);
}

static void check_settings_and_timeline(void) {
    check_setting("SHOW timeline", "mine");
    check_setting("SHOW statement_timeout", "47s");
    struct tl_timestamp ts;
    MUST(tl_ts(reader, NULL, NULL, &ts));
    TL_ASSERT(ts.domain_id == finalized.domain_id && ts.ticks == finalized.ticks);
    finalized = through;
    MUST(tl_finalize(reader, NULL, finalized, NULL));
}

static void check_holds_kept(void) {
    struct tl_result *result;
    MUST(tl_frontiers(owner, names, COLLECTIONS, NULL, &result));
    TL_ASSERT(result->frontiers[ACQUIRED].since.ticks == HELD_AT);
    TL_ASSERT(result->frontiers[TRANSACTED].since.ticks == HELD_AT);
    tl_result_free(result);

    struct tl_timestamp ts;
    MUST(tl_read(reader, &names[TRANSACTED], 1, NULL, &ts, NULL));
    TL_ASSERT(ts.ticks == HELD_AT);
    TL_ASSERT(tl_read(reader, &names[WITNESS], 1, NULL, NULL, NULL) == TL_ERR_OUTSIDE_READ_SET);
    TL_ASSERT(tl_trusted_ms(reader, hold) > 0);
}

static void end_holds(enum tl_code expected) {
    TL_ASSERT(tl_release(reader, hold, NULL) == expected);
    await_compaction(ACQUIRED);
    TL_ASSERT(tl_sql(reader, "COMMIT", NULL, NULL) == expected);
    await_compaction(TRANSACTED);
    holding = false;
}

static void check_holds_lost(void) {
    TL_ASSERT(tl_trusted_ms(reader, hold) == 0);
    TL_ASSERT(tl_read(reader, &names[TRANSACTED], 1, NULL, NULL, NULL) == TL_ERR_HOLD_LOST);
    TL_ASSERT(tl_trusted_ms(reader, hold) == 0);
    end_holds(TL_ERR_HOLD_LOST);

    uint64_t another;
    MUST(tl_acquire(reader, &names[ACQUIRED], 1, NULL, NULL, NULL, &another));
    MUST(tl_release(reader, another, NULL));
}

int main(int argc, char **argv) {
    TL_ASSERT(argc == 2);
    create_collections();
    open_session(strtoll(argv[1], NULL, 10));
    struct tl_canceller *canceller = tl_canceller_new();
    pthread_t watcher;
    TL_ASSERT(pthread_create(&watcher, NULL, watch, canceller) == 0);

    for (char line[16]; fgets(line, sizeof line, stdin) != NULL;) {
        if (strcmp(line, "lapsed\n") == 0) {
            check_holds_lost();
        }
        advance_all();
        if (holding) {
            check_holds_kept();
        }
        check_settings_and_timeline();
        puts("working");
        fflush(stdout);
    }
    if (holding) {
        end_holds(TL_OK);
    }
    tl_cancel(canceller);
    pthread_join(watcher, NULL);
    tl_canceller_free(canceller);
    tl_client_close(reader);
    tl_client_close(owner);
    return 0;
}

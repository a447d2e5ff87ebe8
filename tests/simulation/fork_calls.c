/* Restarts of an LSN domain, beside reports and reads that still use its former ids. */
#include "run.h"

static const char *const REPLICA = "wal.replica";

void branches_set_up(struct run *run) {
    must(run, driver_sql(&run->janitor, "CREATE TIME DOMAIN wal (TYPE PG_LSN)"));
    must(run,
         driver_sql(&run->janitor,
                    "CREATE COLLECTION %s (TIME DOMAIN wal, UPPER '0/1', RETAIN HISTORY FOREVER)",
                    REPLICA));
    struct tl_core_order ts = {.method = TL_CORE_TS, .text = "wal"};
    run->branches =
        (struct branches){.items[0].id = driver_call(&run->janitor, ts).ts.domain_id, .count = 1};
}

static struct branches *branches_of(const struct call *call) {
    return &call->client->run->branches;
}

/* The latest branch that was known when the call started. */
static int known_at_start(const struct call *call) {
    const struct branches *branches = branches_of(call);
    int index = branches->count - 1;
    while (index > 0 && branches->items[index].known_ns >= call->started_ns) {
        index--;
    }
    return index;
}

/* The highest LSN that the two have in common. */
static int64_t shared(const struct branches *branches, int earlier, int later) {
    int64_t bound = INT64_MAX;
    for (int i = earlier + 1; i <= later; i++) {
        bound = tl_min(bound, branches->items[i].fork);
    }
    return bound;
}

/* The highest LSN of a branch that the replica may have been said to have. */
static int64_t reported_on(const struct branches *branches, int index) {
    int64_t highest = 0;
    for (int i = 0; i <= index; i++) {
        highest = tl_max(highest, tl_min(branches->items[i].sent, shared(branches, i, index)));
    }
    return highest;
}

/* Mostly the latest known branch, and an LSN near its end. */
static struct tl_timestamp pick_lsn(struct call *call) {
    struct run *run = call->client->run;
    const struct branches *branches = &run->branches;
    int known = known_at_start(call);
    call->choice = chance(run, 70) ? known : (int)up_to(run, known);
    call->ticks = tl_max(0, reported_on(branches, known) + up_to(run, 20) - 8);
    return (struct tl_timestamp){branches->items[call->choice].id, call->ticks};
}

/* The last one again, as a second process would, or else the next. */
static bool start_restart(struct call *call) {
    struct run *run = call->client->run;
    struct branches *branches = &run->branches;
    int last = branches->count - 1;
    if (branches->items[last].known_ns != TL_NEVER && (last == 0 || chance(run, 50))) {
        if (branches->count == BRANCHES_MAX) {
            return false;
        }
        branches->items[branches->count++] =
            (struct branch){.fork = tl_max(0, reported_on(branches, last) + 2 - up_to(run, 12)),
                            .known_ns = TL_NEVER};
    }
    call->choice = branches->count - 1;
    return submit_sql(call, "ALTER TIME DOMAIN wal RESTART AT '0/%llX' BRANCH %d",
                      (long long)branches->items[call->choice].fork, call->choice + 1);
}

static bool finish_restart(struct call *call, const struct tl_error *error,
                           const struct tl_result *result) {
    struct run *run = call->client->run;
    struct branch *branch = &run->branches.items[call->choice];
    if (error != NULL) {
        return error->code == TL_ERR_DOMAIN_MISMATCH && call->choice + 1 < run->branches.count;
    }
    uint32_t id = (uint32_t)result->rows->values[0].integer;
    EXPECT(run->world, id != branch[-1].id && (branch->id == 0 || branch->id == id),
           "the restart for branch %d gave the id %u, after %u", call->choice + 1, id, branch->id);
    run->tallies.restarts += branch->id == 0;
    branch->id = id;
    branch->known_ns = tl_min(branch->known_ns, run->world->sim->now_ns);
    return true;
}

/* Returns whether the outcome suits the forks since the call's branch. */
static bool check_id(struct call *call, const struct tl_error *error) {
    struct run *run = call->client->run;
    if (error != NULL) {
        run->tallies.forked_lsns++;
        return error->code == TL_ERR_DOMAIN_MISMATCH &&
               call->ticks > shared(&run->branches, call->choice, run->branches.count - 1);
    }
    EXPECT(run->world, call->ticks <= shared(&run->branches, call->choice, known_at_start(call)),
           "%lld of branch %d was accepted beyond its fork", (long long)call->ticks,
           call->choice + 1);
    return true;
}

static bool start_report(struct call *call) {
    struct tl_upper upper = {.collection = REPLICA, .ts = pick_lsn(call)};
    raise_to(&branches_of(call)->items[call->choice].sent, call->ticks);
    return submit(call, (struct tl_core_order){.method = TL_CORE_ADVANCE,
                                               .uppers = &upper,
                                               .item_count = 1,
                                               .options = TL_CALL_OPTIONS(.through = true)});
}

static bool finish_report(struct call *call, const struct tl_error *error,
                          const struct tl_result *result) {
    (void)result;
    if (error == NULL) {
        raise_to(&branches_of(call)->items[call->choice].acknowledged, call->ticks);
    }
    return check_id(call, error);
}

static bool start_read(struct call *call) {
    struct tl_timestamp lsn = pick_lsn(call);
    call->private_floor = branches_of(call)->items[call->choice].acknowledged;
    return submit(
        call, (struct tl_core_order){.method = TL_CORE_READ,
                                     .collections = &REPLICA,
                                     .item_count = 1,
                                     .options = TL_CALL_OPTIONS(.as_of = lsn, .no_wait = true)});
}

/* The id in the answer says on which branch it was given. */
static bool finish_forked_read(struct call *call, const struct tl_error *error,
                               const struct tl_result *result) {
    struct run *run = call->client->run;
    const struct branches *branches = &run->branches;
    if (error != NULL) {
        return check_id(call, error);
    }
    int on = 0;
    while (on < branches->count - 1 && branches->items[on].id != result->ts.domain_id) {
        on++;
    }
    EXPECT(run->world,
           on >= known_at_start(call) &&
               (branches->items[on].id == 0 || branches->items[on].id == result->ts.domain_id),
           "a read was answered with the id %u, after a restart", result->ts.domain_id);
    EXPECT(run->world, !result->ready || call->ticks <= reported_on(branches, on),
           "a read was ready at %lld, which nothing has reported on branch %d",
           (long long)call->ticks, on + 1);
    EXPECT(run->world, result->ready || call->ticks > call->private_floor,
           "a restart took back the report of %lld, which is not beyond its fork",
           (long long)call->ticks);
    return check_id(call, NULL);
}

const struct operation fork_operations[] = {
    {2, false, start_restart, finish_restart, NULL},
    {8, false, start_report, finish_report, NULL},
    {8, false, start_read, finish_forked_read, NULL},
    {0},
};

/* The plain clients' timestamps, reads that wait, watches and cancels. */
#include "run.h"

enum { SINCE_COLUMN = 2, UPPER_COLUMN = 3 }; /* of SUBSCRIBE */

static bool start_ts(struct plain_call *call) {
    struct plain *plain = call->plain;
    call->choice = chance(plain->run, 85) ? GLOBAL : FAST;
    const char *timeline = plain->domain->timelines[call->choice];
    if (speaks_pg(plain)) {
        return plain_sql(call, "SELECT ts('%s')", timeline);
    }
    msgpack_packer packer;
    line_add(&plain->line, "ts", 1, &packer);
    tl_pack_text(&packer, timeline);
    return true;
}

static int64_t ticks_of(const struct plain_call *call, const struct line_reply *reply) {
    const struct plain *plain = call->plain;
    EXPECT(plain->run->world, speaks_pg(plain) || reply->domain_id == plain->domain->id,
           "a plain client's timestamp is of another domain");
    return speaks_pg(plain) ? call->ticks : reply->ticks;
}

static void finish_ts(struct plain_call *call, const struct line_reply *reply) {
    struct world *world = call->plain->run->world;
    struct domain *domain = call->plain->domain;
    int64_t ticks = ticks_of(call, reply);
    EXPECT(world, ticks >= call->floors.timelines[call->choice],
           "a plain ts on %s went back from %lld to %lld", domain->timelines[call->choice],
           (long long)call->floors.timelines[call->choice], (long long)ticks);
    raise_to(&domain->floors.timelines[call->choice], ticks);
    if (call->choice == GLOBAL) {
        know_oracle(world, domain, ticks);
    }
}

static bool start_next(struct plain_call *call) {
    struct plain *plain = call->plain;
    const struct domain *domain = plain->domain;
    if (domain->kind == STILL_COUNTER || domain->kind == LSN) {
        return false;
    }
    call->number = 1 + up_to(plain->run, domain->kind == BUILT_IN ? 0 : 9);
    if (speaks_pg(plain)) {
        return plain_sql(call, "SELECT next_ts(%lld, '%s')", (long long)call->number,
                         domain->timelines[GLOBAL]);
    }
    msgpack_packer packer;
    line_add(&plain->line, "next", 2, &packer);
    tl_pack_text(&packer, domain->timelines[GLOBAL]);
    msgpack_pack_int64(&packer, call->number);
    return true;
}

static void finish_next(struct plain_call *call, const struct line_reply *reply) {
    struct plain *plain = call->plain;
    int64_t first = ticks_of(call, reply);
    EXPECT(plain->run->world, first > call->floors.timelines[GLOBAL],
           "a plain next on %s gave %lld, which is not above %lld", plain->domain->name,
           (long long)first, (long long)call->floors.timelines[GLOBAL]);
    know_write(plain->run->world, plain->domain, first, call->number);
}

/* No transaction begins or ends around it, since that would be a use of the session too. */
static bool start_read(struct plain_call *call) {
    struct plain *plain = call->plain;
    call->choice = (int)up_to(plain->run, COLLECTIONS - 1);
    call->waits = true;
    return plain->transaction == OUTSIDE &&
           plain_sql(call, "SELECT ts() FROM %s", plain->domain->collections[call->choice]);
}

static void finish_strict_read(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    struct plain *plain = call->plain;
    EXPECT(plain->run->world, call->ticks >= call->floors.timelines[GLOBAL],
           "a plain read of %s is at %lld, below G", plain->domain->name, (long long)call->ticks);
    know_oracle(plain->run->world, plain->domain, call->ticks);
    know_latest(plain->run->world, plain->domain, call->choice, call->ticks);
}

static bool start_watch(struct plain_call *call) {
    struct plain *plain = call->plain;
    if (plain->subscribed || plain->run->plains.phase != PLAINS_ROAM) {
        return false;
    }
    plain->subscribed = call->waits = true;
    plain->watch_id = call->id;
    return plain_sql(call, "SUBSCRIBE TO %s", plain->domain->collections[TABLE]);
}

void plain_take_update(struct plain *plain, struct tl_str row) {
    struct run *run = plain->run;
    int64_t since = line_number(row, SINCE_COLUMN);
    EXPECT(run->world, since >= plain->watched_since, "a plain client's watched since went back");
    plain->watching |= plain->watched_since == INT64_MIN && !plain->watch_cancelled;
    plain->watched_since = since;
    plain->watched_latest = line_number(row, UPPER_COLUMN) - 1;
    know_since(run->world, plain->domain, TABLE, since);
    know_latest(run->world, plain->domain, TABLE, plain->watched_latest);
    run->tallies.plain_updates++;
}

static void finish_watch(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    EXPECT(call->plain->run->world, !speaks_pg(call->plain), "a SUBSCRIBE ended by itself");
}

static void fail_watch(struct plain_call *call, enum ending ending) {
    (void)ending;
    call->plain->watching = false;
}

static struct plain_call *find_waiting(struct plain *plain) {
    for (size_t i = 0; i < PLAIN_CALLS_MAX; i++) {
        if (plain->calls[i].operation != NULL && plain->calls[i].waits) {
            return &plain->calls[i];
        }
    }
    return NULL;
}

/* It may be lost, as in PostgreSQL, so it is sent again. */
void plain_cancel_pg(struct plain *plain) {
    struct run *run = plain->run;
    if (plain->line.started && find_waiting(plain) != NULL &&
        run->plains.phase != PLAINS_KEEP_WATCHES &&
        chance(run, run->plains.phase == PLAINS_ROAM ? 8 : 100)) {
        plain->cancelled = true;
        line_cancel_pg(&plain->line, any_gateway(run));
    }
}

static bool start_cancel(struct plain_call *call) {
    struct plain *plain = call->plain;
    struct plain_call *target = find_waiting(plain);
    if (speaks_pg(plain) ||
        (target == NULL &&
         !(plain->watching && plain->run->plains.phase == PLAINS_ROAM && chance(plain->run, 20)))) {
        return false;
    }
    uint64_t id = target != NULL ? target->id : plain->watch_id;
    if (target != NULL) {
        target->cancelled = true;
    }
    if (plain->subscribed && id == plain->watch_id) {
        plain->watching = false;
        plain->watch_cancelled = true;
    }
    msgpack_packer packer;
    line_add(&plain->line, "cancel", 1, &packer);
    msgpack_pack_uint64(&packer, id);
    return true;
}

const struct plain_operation plain_call_operations[] = {
    {12, false, start_ts, finish_ts, NULL, NULL, NULL},
    {10, false, start_next, finish_next, NULL, NULL, NULL},
    {5, true, start_read, finish_strict_read, NULL, NULL, NULL},
    {2, false, start_watch, finish_watch, fail_watch, NULL, NULL},
    {6, false, start_cancel, NULL, NULL, NULL, NULL},
    {0},
};

/* ts, next and finalize, on global, shared and private timelines; and reports of progress. */
#include "run.h"

int64_t *timeline_floor(struct client *client, int timeline) {
    return timeline == PRIVATE ? &client->private_floor
                               : &client->domain->floors.timelines[timeline];
}

int64_t floor_at_start(const struct call *call, int timeline) {
    return timeline == PRIVATE ? call->private_floor : call->floors.timelines[timeline];
}

int64_t stalest_allowed(const struct call *call, int timeline) {
    return timeline == FRESH ? call->floors.timelines[GLOBAL] - call->client->domain->staleness
                             : INT64_MIN;
}

static const char *pick_timeline(struct call *call) {
    struct client *client = call->client;
    call->choice = chance(client->run, 40)
                       ? GLOBAL
                       : (int)up_to(client->run, client->has_private ? PRIVATE : FAST);
    return client->domain->timelines[call->choice];
}

static bool start_ts(struct call *call) {
    return submit(call, (struct tl_core_order){.method = TL_CORE_TS, .text = pick_timeline(call)});
}

/* With a window of lead for a failover, and some for writes and for drift between two readings. */
static void check_near_wall_clocks(struct call *call, int64_t ticks) {
    struct run *run = call->client->run;
    EXPECT(run->world,
           call->client->domain->kind != BUILT_IN ||
               ticks * MS <= highest_majority_ns(run) + 1400 * MS,
           "the built-in oracle is %lld ms ahead of any time that a majority has shown",
           (long long)(ticks - highest_majority_ns(run) / MS));
    /* Its clients finalize ahead of it, each time by a fraction of a second. */
    EXPECT(run->world,
           call->client->domain->kind != NANOSECONDS ||
               ticks <= highest_majority_ns(run) + 60 * SECOND,
           "the oracle of %s is %lld s ahead of any time that a majority has shown",
           call->client->domain->name, (long long)((ticks - highest_majority_ns(run)) / SECOND));
}

static bool finish_ts(struct call *call, const struct tl_error *error,
                      const struct tl_result *result) {
    struct client *client = call->client;
    struct world *world = client->run->world;
    if (error != NULL) {
        return false;
    }
    int64_t ticks = result->ts.ticks;
    int64_t least = tl_max(floor_at_start(call, call->choice), stalest_allowed(call, call->choice));
    if (call->choice == FRESH || call->choice == PRIVATE) {
        int64_t target = call->floors.timelines[GLOBAL];
        for (int i = 0; i < COLLECTIONS; i++) {
            target = tl_min(target, call->floors.latest[i]);
        }
        least = tl_max(least, target);
    }
    EXPECT(world, result->ts.domain_id == client->domain->id, "a timestamp is of another domain");
    EXPECT(world, ticks >= least, "ts on %s went back from %lld to %lld",
           client->domain->timelines[call->choice], (long long)least, (long long)ticks);
    raise_to(timeline_floor(client, call->choice), ticks);
    if (call->choice == GLOBAL) {
        know_oracle(world, client->domain, ticks);
        check_near_wall_clocks(call, ticks);
    }
    return true;
}

static bool start_next(struct call *call) {
    enum domain_kind kind = call->client->domain->kind;
    call->ticks = 1 + up_to(call->client->run, kind == BUILT_IN ? 0 : 9);
    return kind != STILL_COUNTER && kind != LSN &&
           submit(call, (struct tl_core_order){.method = TL_CORE_NEXT,
                                               .text = pick_timeline(call),
                                               .count = call->ticks});
}

static bool finish_next(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    struct client *client = call->client;
    if (error != NULL) {
        return error->code == TL_ERR_TOO_FAR_AHEAD && client->domain->kind == COUNTER &&
               call->choice != GLOBAL;
    }
    int64_t first = result->ts.ticks;
    int64_t floor = tl_max(floor_at_start(call, call->choice), call->floors.timelines[GLOBAL]);
    EXPECT(client->run->world, first > floor, "next on %s gave %lld, which is not above %lld",
           client->domain->timelines[call->choice], (long long)first, (long long)floor);
    know_write(client->run->world, client->domain, first, call->ticks);
    raise_to(timeline_floor(client, call->choice), first + call->ticks - 1);
    check_near_wall_clocks(call, first);
    client->run->tallies.writes++;
    return true;
}

static bool start_finalize(struct call *call) {
    struct client *client = call->client;
    struct domain *domain = client->domain;
    const char *timeline = pick_timeline(call);
    bool ahead = domain->kind != BUILT_IN && (call->choice == GLOBAL || chance(client->run, 20));
    call->ticks =
        call->floors.timelines[GLOBAL] + (ahead ? up_to(client->run, 5 * domain->step) : 0);
    if (call->choice == GLOBAL) {
        raise_to(&domain->oracle_bound, call->ticks);
    }
    return submit(call, (struct tl_core_order){.method = TL_CORE_FINALIZE,
                                               .text = timeline,
                                               .ts = {domain->id, call->ticks}});
}

static bool finish_finalize(struct call *call, const struct tl_error *error,
                            const struct tl_result *result) {
    (void)result;
    if (error != NULL) {
        return error->code == TL_ERR_TOO_FAR_AHEAD && call->client->domain->kind == NANOSECONDS &&
               call->ticks > call->floors.timelines[GLOBAL];
    }
    raise_to(timeline_floor(call->client, call->choice), call->ticks);
    return true;
}

static bool start_advance(struct call *call) {
    struct client *client = call->client;
    struct domain *domain = client->domain;
    struct tl_upper uppers[COLLECTIONS];
    size_t count = 0;
    call->ticks = call->floors.timelines[GLOBAL] + (up_to(client->run, 8) - 1) * domain->step;
    call->collections = chance(client->run, 50) ? (1U << COLLECTIONS) - 1
                                                : 1U << up_to(client->run, COLLECTIONS - 1);
    for (int i = 0; i < COLLECTIONS; i++) {
        if (call->collections & 1U << i) {
            uppers[count++] =
                (struct tl_upper){domain->collections[i], {domain->id, call->ticks}, false};
            raise_to(&domain->latest_bound[i], call->ticks);
        }
    }
    if (domain->kind == LSN) {
        raise_to(&domain->oracle_bound, call->ticks);
    }
    return submit(call, (struct tl_core_order){.method = TL_CORE_ADVANCE,
                                               .uppers = uppers,
                                               .item_count = count,
                                               .options = TL_CALL_OPTIONS(.through = true)});
}

static bool finish_advance(struct call *call, const struct tl_error *error,
                           const struct tl_result *result) {
    if (error != NULL) {
        return false;
    }
    size_t surely_stale = 0;
    for (int i = 0; i < COLLECTIONS; i++) {
        if (call->collections & 1U << i) {
            surely_stale += call->floors.latest[i] > call->ticks;
            know_latest(call->client->run->world, call->client->domain, i, call->ticks);
        }
    }
    EXPECT(call->client->run->world, result->frontier_count >= surely_stale,
           "a stale report was not told so");
    return true;
}

const struct operation oracle_operations[] = {
    {18, false, start_ts, finish_ts, NULL},
    {14, false, start_next, finish_next, NULL},
    {8, false, start_finalize, finish_finalize, NULL},
    {16, false, start_advance, finish_advance, NULL},
    {0},
};

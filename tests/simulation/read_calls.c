/* Reads at every isolation level, the settings behind them, and frontiers asked for or pushed. */
#include "run.h"

enum { NOT_AS_OF, AS_OF, AT_LEAST };

static bool start_private(struct call *call) {
    const struct domain *domain = call->client->domain;
    return !call->client->has_private &&
           submit_sql(call,
                      "CREATE TEMPORARY TIMELINE IF NOT EXISTS %s (TIME DOMAIN %s, READ HOLDS off)",
                      domain->timelines[PRIVATE], domain->name);
}

static bool finish_private(struct call *call, const struct tl_error *error,
                           const struct tl_result *result) {
    (void)result;
    call->client->has_private = true;
    return error == NULL;
}

static bool start_set(struct call *call) {
    static const int modes[] = {MODE_STRICT, MODE_SERIALIZABLE,      1 << FRESH,
                                1 << FAST,   1 << FRESH | 1 << FAST, 1 << PRIVATE};
    struct client *client = call->client;
    const struct domain *domain = client->domain;
    if (client->transaction != OUTSIDE ||
        (client->mode != MODE_UNKNOWN && chance(client->run, 70))) {
        return false;
    }
    call->choice = modes[up_to(client->run, (int64_t)TL_COUNT(modes) - 1 - !client->has_private)];
    client->mode = MODE_UNKNOWN;
    if (call->choice == MODE_SERIALIZABLE) {
        return submit_sql(call, "SET transaction_isolation = serializable");
    }
    if (call->choice == (1 << FRESH | 1 << FAST)) {
        return submit_sql(call, "SET timeline = %s, %s", domain->timelines[FRESH],
                          domain->timelines[FAST]);
    }
    int timeline = call->choice == MODE_STRICT ? GLOBAL : __builtin_ctz((unsigned)call->choice);
    return submit_sql(call, "SET timeline = %s", domain->timelines[timeline]);
}

static bool finish_set(struct call *call, const struct tl_error *error,
                       const struct tl_result *result) {
    (void)result;
    call->client->mode = call->choice;
    return error == NULL;
}

size_t pick_collections(struct call *call, const char *names[COLLECTIONS]) {
    size_t count = 0;
    call->collections = 1 + (unsigned)up_to(call->client->run, (1 << COLLECTIONS) - 2);
    for (int i = 0; i < COLLECTIONS; i++) {
        if (call->collections & 1U << i) {
            names[count++] = call->client->domain->collections[i];
        }
    }
    return count;
}

bool submit_read(struct call *call, enum tl_core_method method) {
    struct client *client = call->client;
    struct run *run = client->run;
    struct domain *domain = client->domain;
    if (client->mode == MODE_UNKNOWN || client->transaction == IN_DOUBT) {
        return false;
    }
    const char *names[COLLECTIONS];
    size_t count = pick_collections(call, names);
    struct tl_call_options options = {.size = sizeof options, .no_wait = chance(run, 80)};
    call->choice =
        client->transaction == OUTSIDE && chance(run, 30) ? 1 + (int)up_to(run, 1) : NOT_AS_OF;
    call->ticks =
        call->floors.since[__builtin_ctz(call->collections)] + up_to(run, 3 * domain->step);
    if (call->choice != NOT_AS_OF) {
        *(call->choice == AS_OF ? &options.as_of : &options.at_least) =
            (struct tl_timestamp){domain->id, call->ticks};
    }
    return submit(call, (struct tl_core_order){.method = method,
                                               .collections = names,
                                               .item_count = count,
                                               .options = &options});
}

static int collection_named(const struct domain *domain, const char *name) {
    int collection = 0;
    while (strcmp(domain->collections[collection], name) != 0) {
        collection++;
        TL_ASSERT(collection < COLLECTIONS);
    }
    return collection;
}

static bool refused_read(struct call *call, const struct tl_error *error) {
    struct client *client = call->client;
    if (error->code == TL_ERR_HOLD_LOST) {
        bool had_hold = client->transaction == FIXED || client->transaction == BEGUN;
        client->transaction = IN_DOUBT;
        return had_hold;
    }
    if (error->code != TL_ERR_COMPACTED) {
        return false;
    }
    client->run->tallies.compacted_reads++;
    know_since(client->run->world, client->domain,
               collection_named(client->domain, error->collection), error->earliest.ticks);
    return client->transaction == FIXED
               ? !client->read_set_named && error->earliest.ticks > client->transaction_hold.ts
               : call->choice == AS_OF && error->earliest.ticks > call->ticks;
}

/* The least that the session's level allows, and what the read then proves. */
static void check_level(struct call *call, int64_t ts, bool ready) {
    struct client *client = call->client;
    struct world *world = client->run->world;
    int64_t readable = INT64_MAX;
    for (int i = 0; i < COLLECTIONS; i++) {
        readable =
            call->collections & 1U << i ? tl_min(readable, call->floors.latest[i]) : readable;
    }
    int64_t least = client->mode == MODE_STRICT ? call->floors.timelines[GLOBAL] : INT64_MIN;
    if (client->mode == MODE_SERIALIZABLE) {
        least = readable;
    }
    for (int timeline = FRESH; timeline < TIMELINES; timeline++) {
        if (client->mode & 1 << timeline) {
            int64_t wish =
                timeline == FAST ? INT64_MIN : tl_min(readable, call->floors.timelines[GLOBAL]);
            wish = tl_max(wish, stalest_allowed(call, timeline));
            least = tl_max(least, tl_max(wish, floor_at_start(call, timeline)));
            raise_to(timeline_floor(client, timeline), ts);
        }
    }
    EXPECT(world, ts >= least, "a read of %s in mode %d is at %lld, below %lld",
           client->domain->name, client->mode, (long long)ts, (long long)least);
    if (client->mode == MODE_STRICT || (client->mode != MODE_SERIALIZABLE && ready)) {
        know_oracle(world, client->domain, ts);
    }
}

bool finish_read(struct call *call, const struct tl_error *error, const struct tl_result *result) {
    struct client *client = call->client;
    struct world *world = client->run->world;
    if (error != NULL) {
        return refused_read(call, error);
    }
    int64_t ts = result->ts.ticks;
    struct hold read = {.collections = call->collections, .ts = ts};
    EXPECT(world, !hold_is_passed(&read, &call->floors), "a read of %s is at %lld, below a since",
           client->domain->name, (long long)ts);
    if (client->transaction == FIXED) {
        EXPECT(world, ts == client->transaction_hold.ts, "a transaction read at two timestamps");
        client->transaction_hold.collections |= call->collections;
    } else if (client->transaction == BEGUN && client->read_set_named) {
        read.collections = client->begun.collections = (1U << COLLECTIONS) - 1;
        check_level(&client->begun, ts, result->ready);
    } else if (call->choice == NOT_AS_OF) {
        check_level(call, ts, result->ready);
    } else {
        EXPECT(world, call->choice == AS_OF ? ts == call->ticks : ts >= call->ticks,
               "a read ignored its AS OF");
    }
    if (client->transaction == BEGUN) {
        client->transaction = FIXED;
        client->transaction_hold = read;
    }
    for (int i = 0; i < COLLECTIONS && result->ready; i++) {
        if (call->collections & 1U << i) {
            know_latest(world, client->domain, i, ts);
        }
    }
    client->run->tallies.ready_reads += result->ready;
    return true;
}

static bool start_read(struct call *call) {
    return submit_read(call, TL_CORE_READ);
}

/* It may have been the read that fixed the transaction. */
static void doubt_read(struct call *call) {
    if (call->client->transaction == BEGUN) {
        call->client->transaction = IN_DOUBT;
    }
}

static bool submit_for_all(struct call *call, enum tl_core_method method,
                           const struct tl_call_options *options) {
    const struct domain *domain = call->client->domain;
    const char *names[] = {domain->collections[TABLE], domain->collections[OTHER_TABLE],
                           domain->collections[VIEW]};
    return submit(call, (struct tl_core_order){.method = method,
                                               .collections = names,
                                               .item_count = COLLECTIONS,
                                               .options = options});
}

static void know_frontiers(struct client *client, const struct tl_result *result) {
    for (size_t i = 0; i < result->frontier_count; i++) {
        const struct tl_frontier_pair *pair = &result->frontiers[i];
        int collection = collection_named(client->domain, pair->collection);
        know_since(client->run->world, client->domain, collection, pair->since.ticks);
        know_latest(client->run->world, client->domain, collection, pair->upper.ticks - 1);
    }
}

bool start_frontiers(struct call *call) {
    return submit_for_all(call, TL_CORE_FRONTIERS, NULL);
}

void check_frontiers_rose(const struct call *call, const struct tl_result *result) {
    for (int i = 0; i < COLLECTIONS; i++) {
        const struct tl_frontier_pair *pair = &result->frontiers[i];
        EXPECT(call->client->run->world,
               pair->since.ticks >= call->floors.since[i] &&
                   pair->upper.ticks > call->floors.latest[i],
               "a frontier of %s went back", pair->collection);
    }
}

static bool finish_frontiers(struct call *call, const struct tl_error *error,
                             const struct tl_result *result) {
    if (error != NULL) {
        return false;
    }
    check_frontiers_rose(call, result);
    know_frontiers(call->client, result);
    return true;
}

static bool on_update(void *context, const struct tl_result *update) {
    struct client *client = context;
    for (size_t i = 0; i < update->frontier_count; i++) {
        const struct tl_frontier_pair *pair = &update->frontiers[i];
        int64_t *watched =
            &client->watched_since[collection_named(client->domain, pair->collection)];
        EXPECT(client->run->world, pair->since.ticks >= *watched,
               "the watched since of %s went back", pair->collection);
        *watched = pair->since.ticks;
    }
    client->run->tallies.updates++;
    know_frontiers(client, update);
    check_holds(client->run);
    return true;
}

static bool start_watch(struct call *call) {
    if (call->client->watching) {
        return false;
    }
    call->client->watching = true;
    return submit_for_all(call, TL_CORE_WATCH,
                          TL_CALL_OPTIONS(.on_update = on_update, .context = call->client));
}

static bool finish_watch(struct call *call, const struct tl_error *error,
                         const struct tl_result *result) {
    (void)result;
    EXPECT(call->client->run->world, error != NULL, "a watch ended by itself");
    return error == NULL;
}

static void doubt_watch(struct call *call) {
    call->client->watching = false;
}

const struct operation read_operations[] = {
    {4, true, start_private, finish_private, NULL},
    {8, true, start_set, finish_set, NULL},
    {16, true, start_read, finish_read, doubt_read},
    {6, false, start_frontiers, finish_frontiers, NULL},
    {1, false, start_watch, finish_watch, doubt_watch},
    {0},
};

/* Tracked writes, and the reads and frontiers that must stay below the open ones. */
#include <stdio.h>

#include "run.h"

enum { TS_COLUMN = 0, HOLDER_COLUMN = 6 }; /* of SHOW WRITES */

void store_set_up(struct run *run) {
    struct driver *janitor = &run->janitor;
    struct domain *domain = &run->store.domain;
    bool counts = chance(run, 50);
    *domain = (struct domain){
        .kind = counts ? COUNTER : NANOSECONDS, .name = "store", .step = counts ? 5 : 40 * MS};
    domain->retain = up_to(run, 2) * 10 * domain->step;
    must(run, driver_sql(janitor, "CREATE TIME DOMAIN store (TYPE %s)",
                         counts ? "COUNTER" : "TIMESTAMP(9)"));
    must(run, driver_sql(janitor, "CREATE TIME DOMAIN source (TYPE COUNTER)"));
    struct tl_core_order ts = {.method = TL_CORE_TS, .text = "store"};
    domain->id = driver_call(janitor, ts).ts.domain_id;
    ts.text = "source";
    run->store.source_id = driver_call(janitor, ts).ts.domain_id;
    for (int i = 0; i < COLLECTIONS; i++) {
        snprintf(domain->collections[i], NAME_SIZE, "store.c%d", i);
        domain->floors.latest[i] = -1;
        must(run, driver_sql(janitor,
                             "CREATE COLLECTION %s (TIME DOMAIN store, UPPER AUTO, RETAIN HISTORY "
                             "%lld%s)",
                             domain->collections[i], (long long)domain->retain,
                             chance(run, 50) ? ", WRITE TIMEOUT '1h'" : ""));
    }
}

void check_open_writes(struct run *run) {
    const struct store *store = &run->store;
    const struct floors *floors = &store->domain.floors;
    for (const struct write *write = store->writes; write < store->writes + store->write_count;
         write++) {
        for (int i = 0; i < COLLECTIONS && write->finisher == 0; i++) {
            if (write->collections & 1U << i) {
                EXPECT(run->world, floors->latest[i] < write->first,
                       "%s is readable at %lld, past the open write at %lld",
                       store->domain.collections[i], (long long)floors->latest[i],
                       (long long)write->first);
                EXPECT(run->world, floors->since[i] < write->first,
                       "the since of %s is %lld, past the open write at %lld",
                       store->domain.collections[i], (long long)floors->since[i],
                       (long long)write->first);
            }
        }
    }
}

static bool start_open(struct call *call) {
    struct store *store = &call->client->run->store;
    if (store->draining || store->write_count + store->opening_count == WRITES_MAX) {
        return false;
    }
    const char *names[COLLECTIONS];
    size_t count = pick_collections(call, names);
    call->ticks = 1 + up_to(call->client->run, 9);
    store->opening_count++;
    return submit(call, tl_core_next_for(NULL, call->ticks, names, count, NULL));
}

static void doubt_open(struct call *call) {
    call->client->run->store.opening_count--;
    call->client->run->tallies.failed_opens++;
}

static bool finish_open(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    struct run *run = call->client->run;
    struct store *store = &run->store;
    store->opening_count--;
    if (error != NULL) {
        return false;
    }
    int64_t first = result->ts.ticks;
    EXPECT(run->world, first > call->floors.timelines[GLOBAL],
           "a write was opened at %lld, which is not above G", (long long)first);
    know_write(run->world, &store->domain, first, call->ticks);
    store->writes[store->write_count++] = (struct write){.first = first,
                                                         .collections = call->collections,
                                                         .granted_ns = run->world->sim->now_ns,
                                                         .finished_ns = TL_NEVER};
    run->tallies.tracked_writes++;
    check_open_writes(run);
    return true;
}

static bool is_alive(const struct run *run, unsigned life) {
    for (size_t i = 0; i < CLIENTS; i++) {
        if (run->clients[i].life == life) {
            return true;
        }
    }
    return false;
}

/* A finish that fails is not tried again while its client lives: the library must see to it. */
static bool start_finish(struct call *call) {
    struct run *run = call->client->run;
    struct store *store = &run->store;
    for (size_t i = 0; i < store->write_count; i++) {
        struct write *write = &store->writes[i];
        if (write->finished_ns == TL_NEVER && !is_alive(run, write->finisher) && chance(run, 70)) {
            write->finisher = call->client->life;
            call->choice = (int)i;
            return submit(call, (struct tl_core_order){.method = TL_CORE_FINISH,
                                                       .ts = {store->domain.id, write->first}});
        }
    }
    return false;
}

static void doubt_finish(struct call *call) {
    call->client->run->tallies.failed_finishes++;
}

static bool finish_finish(struct call *call, const struct tl_error *error,
                          const struct tl_result *result) {
    (void)result;
    struct run *run = call->client->run;
    run->store.writes[call->choice].finished_ns = run->world->sim->now_ns;
    return error == NULL;
}

static bool start_read(struct call *call) {
    const char *names[COLLECTIONS];
    size_t count = pick_collections(call, names);
    bool no_wait = chance(call->client->run, 80);
    return submit(call, (struct tl_core_order){.method = TL_CORE_READ,
                                               .collections = names,
                                               .item_count = count,
                                               .options = TL_CALL_OPTIONS(.no_wait = no_wait)});
}

static bool finish_strict_read(struct call *call, const struct tl_error *error,
                               const struct tl_result *result) {
    struct run *run = call->client->run;
    if (error != NULL) {
        return false;
    }
    EXPECT(run->world, result->ts.ticks >= call->floors.timelines[GLOBAL],
           "a strict read of the store is at %lld, below G", (long long)result->ts.ticks);
    know_oracle(run->world, &run->store.domain, result->ts.ticks);
    for (int i = 0; i < COLLECTIONS && result->ready; i++) {
        if (call->collections & 1U << i) {
            raise_to(&run->store.domain.floors.latest[i], result->ts.ticks);
        }
    }
    run->tallies.ready_store_reads += result->ready;
    run->tallies.early_store_reads += !result->ready;
    check_open_writes(run);
    return true;
}

static bool finish_frontiers(struct call *call, const struct tl_error *error,
                             const struct tl_result *result) {
    struct floors *floors = &call->client->domain->floors;
    if (error != NULL) {
        return false;
    }
    check_frontiers_rose(call, result);
    for (int i = 0; i < COLLECTIONS; i++) {
        raise_to(&floors->since[i], result->frontiers[i].since.ticks);
        raise_to(&floors->latest[i], result->frontiers[i].upper.ticks - 1);
    }
    check_open_writes(call->client->run);
    return true;
}

static bool start_show(struct call *call) {
    const struct store *store = &call->client->run->store;
    call->choice = store->draining && store->opening_count == 0;
    return submit_sql(call, "SHOW WRITES LIKE 'store.%%'");
}

static bool lists(const struct tl_rowset *rows, int64_t first) {
    for (size_t row = 0; row < rows->row_count; row++) {
        if (rows->values[row * rows->column_count + TS_COLUMN].integer == first) {
            return true;
        }
    }
    return false;
}

static bool lists_live_holder(const struct run *run, const struct tl_rowset *rows) {
    for (size_t row = 0; row < rows->row_count; row++) {
        const char *holder = rows->values[row * rows->column_count + HOLDER_COLUMN].text;
        TL_ASSERT(strstr(holder, "<client ") != NULL);
        for (size_t i = 0; i < CLIENTS; i++) {
            if (strstr(holder, run->clients[i].name) != NULL) {
                return true;
            }
        }
    }
    return false;
}

static bool finish_show(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    struct run *run = call->client->run;
    struct store *store = &run->store;
    if (error != NULL) {
        return false;
    }
    bool left = lists_live_holder(run, result->rows);
    for (const struct write *write = store->writes; write < store->writes + store->write_count;
         write++) {
        bool listed = lists(result->rows, write->first);
        EXPECT(run->world, !listed || write->finished_ns >= call->started_ns,
               "the finished write at %lld is open again", (long long)write->first);
        EXPECT(run->world, listed || write->finisher != 0 || write->granted_ns >= call->started_ns,
               "the open write at %lld is gone", (long long)write->first);
        left |= listed;
    }
    store->drained |= call->choice && !left;
    return true;
}

const struct operation write_operations[] = {
    {20, false, start_open, finish_open, doubt_open},
    {36, false, start_finish, finish_finish, doubt_finish},
    {16, false, start_read, finish_strict_read, NULL},
    {16, false, start_frontiers, finish_frontiers, NULL},
    {8, false, start_show, finish_show, NULL},
    {0},
};

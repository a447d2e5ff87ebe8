/* An engine's beginning and end, and its side of the log. */
#include "timeline/account.h"
#include "timeline/bridge.h"
#include "timeline/chronicle.h"
#include "timeline/collection.h"
#include "timeline/lease.h"
#include "timeline/named_hold.h"
#include "timeline/rows.h"
#include "timeline/sweep.h"
#include "timeline/write.h"

struct tl_engine *tl_engine_open(const struct tl_image *image, struct tl_engine_limits limits,
                                 struct tl_moment moment) {
    struct tl_engine *engine = TL_NEW(struct tl_engine);
    engine->limits = limits;
    engine->zones.read = limits.read_zone;
    engine->moment = moment;
    engine->now_ns = moment.majority_ns;
    engine->counters = (struct tl_counters){.row.kind = TL_ROW_COUNTERS,
                                            .founded_ns = moment.majority_ns,
                                            .next_domain_id = TL_BUILT_IN_DOMAIN + 1};
    tl_journal_init(&engine->journal, image->count);
    TAILQ_INIT(&engine->sessions);
    TAILQ_INIT(&engine->flagged);
    TAILQ_INIT(&engine->woken);
    tl_sweep_start(engine);
    engine->constants = tl_domain_add(engine, 0, TL_STR(""), (struct tl_oracle_record){0});
    if (image->count == 0) {
        tl_domain_add_built_in(engine);
    }
    bool loaded = tl_rows_load(engine, image);
    engine->built_in = tl_domain_find_id(engine, TL_BUILT_IN_DOMAIN);
    if (!loaded || engine->built_in == NULL || !tl_oracle_is_clock(&engine->built_in->oracle)) {
        tl_engine_close(engine);
        return NULL;
    }
    tl_engine_set_time(engine, moment);
    engine->last_session_id = engine->counters.session_ceiling;
    tl_journal_renew(&engine->journal, &engine->counters.row);
    tl_chronicle_start(engine);
    return engine;
}

/* Holds go before what they are pinned to. */
void tl_engine_close(struct tl_engine *engine) {
    tl_chronicle_stop(engine);
    while (engine->leases != NULL) {
        tl_lease_free(engine, engine->leases);
    }
    while (!TAILQ_EMPTY(&engine->sessions)) {
        tl_engine_leave(engine, TAILQ_FIRST(&engine->sessions));
    }
    tl_writes_free(engine);
    tl_bridges_free(engine);
    while (engine->named_holds != NULL) {
        tl_named_hold_free(engine, engine->named_holds);
    }
    while (engine->timelines != NULL) {
        tl_timeline_free(engine, engine->timelines);
    }
    for (struct tl_collection *collection = engine->collections; collection != NULL;
         collection = collection->hh.next) {
        tl_collection_set_inputs(engine, collection, (struct tl_targets){0});
    }
    while (engine->collections != NULL) {
        tl_collection_free(engine, engine->collections);
    }
    while (engine->domains != NULL) {
        tl_domain_free(engine, engine->domains);
    }
    while (engine->accounts != NULL) {
        tl_account_free(engine, engine->accounts);
    }
    tl_domain_free(engine, engine->constants);
    tl_zones_free(&engine->zones);
    tl_heap_free(&engine->timers);
    tl_heap_free(&engine->expiries);
    tl_journal_free(&engine->journal);
    tl_arena_free(&engine->arena);
    free(engine);
}

void tl_engine_set_time(struct tl_engine *engine, struct tl_moment moment) {
    TL_ASSERT(moment.monotonic_ns >= engine->moment.monotonic_ns);
    engine->moment = moment;
    tl_oracle_observe(&engine->built_in->oracle, moment);
    engine->now_ns = engine->built_in->oracle.now_ns;
}

int64_t tl_engine_clock_lead_ns(const struct tl_engine *engine) {
    return tl_sub_clamped(engine->now_ns, engine->moment.majority_ns);
}

bool tl_engine_has_changes(const struct tl_engine *engine) {
    return !tl_journal_is_empty(&engine->journal);
}

void tl_engine_seal(struct tl_engine *engine, struct tl_buf *entry) {
    tl_journal_seal(&engine->journal, tl_row_write, entry);
}

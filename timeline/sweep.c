#include "timeline/sweep.h"

#include "timeline/catalog/collection.h"
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/named_write.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/catalog/write.h"
#include "timeline/observe/recorder.h"
#include "timeline/session/drop.h"
#include "timeline/session/timeline.h"

static void visit_timeline(struct tl_engine *engine, struct tl_timeline *timeline) {
    if (timeline->options.ttl_ns > 0 && engine->served_ns >= timeline->expires_ns) {
        tl_drop_timeline(engine, timeline);
        return;
    }
    tl_sweep_remove_timeline(engine, timeline);
    tl_sweep_add_timeline(engine, timeline);
    tl_timeline_move_hold(engine, timeline);
}

/* Returns whether its `since` could go further without a move of its upper. */
static bool move_since(struct tl_engine *engine, struct tl_collection *collection) {
    int64_t own_limit = tl_sweep_retained(collection, collection->latest.value);
    if (own_limit <= collection->since) {
        return false;
    }
    int64_t present = tl_domain_peek(engine, collection->domain);
    int64_t since = tl_min(tl_min(own_limit, tl_sweep_retained(collection, present)),
                           tl_collection_lowest_hold(collection));
    if (since > collection->since) {
        tl_collection_raise_since(engine, collection, since);
    }
    return own_limit > collection->since;
}

static void visit_collection(struct tl_engine *engine, struct tl_collection *collection) {
    tl_sweep_remove_collection(engine, collection);
    bool tracked = collection->extras->tracker != NULL;
    if (tracked) {
        tl_writes_expire(engine, collection);
        tl_collection_follow_oracle(engine, collection);
    }
    if (tl_sweep_is_suspended(collection->domain) || move_since(engine, collection) || tracked) {
        tl_sweep_add_collection(engine, collection);
    }
}

static void lose_lagging(struct tl_engine *engine, struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_NAMED) {
        tl_named_hold_lose(engine, hold->owner, TL_HOLD_LAGGED);
        return;
    }
    struct tl_collection *collection = hold->owner;
    tl_spend(engine, TL_ROW_WORK);
    if (tl_hold_is_on(hold, (struct tl_targets){0})) {
        tl_collection_set_inputs(engine, collection, (struct tl_targets){0}); /* all were dropped */
        return;
    }
    tl_recorder_note_lost_inputs(engine, hold, TL_HOLD_LAGGED);
    tl_collection_lose_inputs(engine, collection, TL_HOLD_LAGGED);
    tl_journal_write(&engine->journal, &collection->row);
}

/* A loss is logged no later than the first `since` that passes the hold. */
static void enforce_caps(struct tl_engine *engine) {
    for (struct tl_domain *domain = LIST_FIRST(&engine->capped_domains), *next; domain != NULL;
         domain = next) {
        next = LIST_NEXT(domain, in_capped);
        int64_t present = tl_domain_peek(engine, domain);
        while (tl_heap_least(&domain->capped) < present && !tl_slice_is_over(engine)) {
            lose_lagging(engine,
                         TL_OWNER(domain->capped.entries[0].node, struct tl_read_hold, in_capped));
        }
    }
}

/* Each list is a ring: a visit sends its object to the back. Timelines come first, because their
 * holds bound the collections. */
static void sweep_slice(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_sweep *sweep = &engine->sweep;
    if (sweep->timelines_left + sweep->collections_left == 0) {
        /* A new leader goes on from the served time that was last logged. */
        bool counts_down = engine->writes != NULL || tl_heap_least(&engine->expiries) != TL_NEVER;
        tl_epoch_log_served(engine, counts_down ? TL_SWEEP_PERIOD_NS / 2 : TL_SECOND_NS);
        tl_named_holds_expire(engine);
        enforce_caps(engine);
        tl_named_writes_expire(engine);
        if (tl_slice_is_over(engine)) {
            tl_timer_start(engine, timer, 0);
            return;
        }
        sweep->timelines_left = sweep->timeline_count;
        sweep->collections_left = sweep->collection_count;
    }
    for (; !tl_slice_is_over(engine) && sweep->timelines_left > 0; sweep->timelines_left--) {
        tl_spend(engine, TL_FREE_WORK);
        if (!TAILQ_EMPTY(&sweep->timelines)) {
            visit_timeline(engine, TAILQ_FIRST(&sweep->timelines));
        }
    }
    for (; !tl_slice_is_over(engine) && sweep->collections_left > 0; sweep->collections_left--) {
        tl_spend(engine, TL_FREE_WORK);
        if (!TAILQ_EMPTY(&sweep->collections)) {
            visit_collection(engine, TAILQ_FIRST(&sweep->collections));
        }
    }
    bool finished = sweep->timelines_left + sweep->collections_left == 0;
    if (finished) {
        engine->work = 0;
        tl_reclock_maps_fold(engine);
    }
    tl_timer_start(engine, timer, finished ? TL_SWEEP_PERIOD_NS : 0);
}

void tl_sweep_start(struct tl_engine *engine) {
    struct tl_sweep *sweep = &engine->sweep;
    TAILQ_INIT(&sweep->timelines);
    TAILQ_INIT(&sweep->collections);
    sweep->timer.fire = sweep_slice;
    /* Soon, so that compaction goes on even if leader epochs are short. */
    tl_timer_start(engine, &sweep->timer, 0);
}

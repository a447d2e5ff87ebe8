#include "timeline/session/restart.h"

#include "base/sabotage.h"
#include "timeline/catalog/collection.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/session/acquired.h"
#include "timeline/session/grace.h"
#include "timeline/session/reads.h"
#include "timeline/session/timeline.h"
#include "timeline/session/transaction.h"
#include "timeline/session/wait.h"

static void fork_timeline(struct tl_engine *engine, struct tl_timeline *timeline) {
    timeline->last = tl_fork_cap(timeline->domain, timeline->last);
    timeline->overdue_at = tl_fork_cap(timeline->domain, timeline->overdue_at);
    if (tl_fork_abandons(timeline->hold)) {
        tl_hold_move(engine, timeline->hold, TL_NO_BOUND);
        tl_timeline_move_hold(engine, timeline);
    }
    tl_timeline_changed(engine, timeline);
}

static void end_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_NAMED) {
        if (!tl_named_hold_is_lost(hold->owner)) {
            tl_named_hold_lose(engine, hold->owner, TL_HOLD_FORKED);
        }
        return;
    }
    engine->tell.hold_ended(engine, hold, tl_hold_loss_name(TL_HOLD_FORKED));
    if (hold->holder == TL_HOLDER_ACQUIRE) {
        tl_acquired_lose(engine, hold->owner);
    } else {
        tl_transaction_lose(engine, hold->owner);
    }
}

/* A hold that stays is stored again, since the id in its record will be forgotten one day. */
static void fork_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    bool abandoned = tl_fork_abandons(hold);
    switch (hold->holder) {
    case TL_HOLDER_READ:
        if (abandoned) {
            tl_wait_doom_forked(engine, hold->owner);
        }
        return;
    case TL_HOLDER_TIMELINE:
        fork_timeline(engine, hold->owner);
        return;
    case TL_HOLDER_INPUTS: /* it goes back with its collection */
    case TL_HOLDER_GRACE:
        return;
    case TL_HOLDER_READS:
        tl_session_changed(((struct tl_reads *)hold->owner)->session,
                           ((struct tl_reads *)hold->owner)->asset.key);
        return;
    case TL_HOLDER_ACQUIRE:
        tl_session_changed(((struct tl_acquired *)hold->owner)->session,
                           ((struct tl_acquired *)hold->owner)->asset.key);
        break;
    case TL_HOLDER_TRANSACTION:
        tl_session_changed(hold->owner, TL_KEY_TRANSACTION);
        break;
    case TL_HOLDER_NAMED:
        tl_named_hold_changed(engine, hold->owner);
        break;
    }
    if (abandoned) {
        end_hold(engine, hold);
    }
}

/* These return false if the slice ends first. */

static bool fork_holds(struct tl_engine *engine, struct tl_domain *domain) {
    struct tl_read_hold *hold;
    while ((hold = domain->restart_hold) != NULL && !tl_slice_is_over(engine)) {
        domain->restart_hold = TAILQ_NEXT(hold, in_domain);
        tl_spend(engine, TL_ROW_WORK + hold->pin_count);
        fork_hold(engine, hold);
    }
    return hold == NULL;
}

/* A `since` that falls moves only among the heap's earlier entries, which are done. None is added
 * meanwhile, but a drop that takes one out may move any. */
static bool fork_collections(struct tl_engine *engine, struct tl_restart *restart) {
    const struct tl_heap *sinces = &restart->domain->sinces;
    if (restart->collection_count != sinces->count) {
        restart->collection_count = sinces->count;
        restart->collections_done = 0;
    }
    while (restart->collections_done < sinces->count && !tl_slice_is_over(engine)) {
        struct tl_heap_node *node = sinces->entries[restart->collections_done++].node;
        tl_collection_fork(engine, TL_OWNER(node, struct tl_collection, in_sinces));
        tl_spend(engine, TL_ROW_WORK);
    }
    return restart->collections_done == sinces->count;
}

/* Collections come first, because a timeline's hold follows their uppers. */
static void work_on(struct tl_engine *engine, struct tl_domain *domain) {
    struct tl_restart *restart = domain->restart;
    if (!restart->begun) {
        restart->begun = true;
        domain->restart_hold = TAILQ_FIRST(&domain->holds);
    }
    if (!(TL_SABOTAGED("fork_frontiers") || fork_collections(engine, restart)) ||
        !fork_holds(engine, domain) ||
        !tl_reclock_maps_fork(engine, domain, tl_fork_latest(domain))) {
        tl_job_yield(engine, &restart->job);
        return;
    }
    tl_wait_wake_through(engine, &restart->waits, INT64_MAX);
    tl_wait_wake_through(engine, &domain->waits, INT64_MAX); /* an AFTER may be beyond the fork */
    tl_restart_free(engine, domain);
    tl_journal_write(&engine->journal, &domain->row);
    engine->restart_batch = engine->journal.open;
}

static void run_slice(struct tl_engine *engine, struct tl_timer *job) {
    tl_arena_reset(&engine->arena);
    work_on(engine, TL_OWNER(job, struct tl_restart, job)->domain);
}

void tl_restart_resume(struct tl_engine *engine, struct tl_domain *domain) {
    domain->restart = TL_NEW(struct tl_restart);
    *domain->restart = (struct tl_restart){.domain = domain, .job.fire = run_slice};
    tl_job_yield(engine, &domain->restart->job);
}

void tl_restart_free(struct tl_engine *engine, struct tl_domain *domain) {
    tl_job_stop(engine, &domain->restart->job);
    tl_heap_free(&domain->restart->waits);
    free(domain->restart);
    domain->restart = NULL;
    domain->restart_hold = NULL;
}

void tl_restart_begin(struct tl_engine *engine, struct tl_domain *domain, uint32_t id, int64_t at,
                      int64_t branch) {
    tl_fork_add(engine, domain, id, at);
    domain->forks->branch = branch;
    tl_oracle_rewind(&domain->oracle, at);
    tl_rising_cap(&domain->ceiling, at);
    tl_graces_lower(engine, domain, at);
    tl_claims_end(engine, domain);
    tl_journal_write(&engine->journal, &domain->row);
    engine->restart_batch = engine->journal.open;
    tl_restart_resume(engine, domain);
    work_on(engine, domain);
}

void tl_restart_finish(struct tl_engine *engine, struct tl_domain *domain) {
    while (domain->restart != NULL) {
        engine->work = 0;
        work_on(engine, domain);
    }
}

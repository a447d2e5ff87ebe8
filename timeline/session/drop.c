#include "timeline/session/drop.h"

#include "base/sabotage.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/lost_write.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/named_write.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/catalog/write.h"
#include "timeline/session/acquired.h"
#include "timeline/session/grace.h"
#include "timeline/session/holder.h"
#include "timeline/session/lease.h"
#include "timeline/session/reads.h"
#include "timeline/session/timeline.h"
#include "timeline/session/transaction.h"
#include "timeline/session/wait.h"
#include "timeline/session/watch.h"

void tl_drop_timeline(struct tl_engine *engine, struct tl_timeline *timeline) {
    if (timeline->session == NULL) {
        tl_journal_delete(&engine->journal, &timeline->row);
    }
    tl_timeline_free(engine, timeline);
}

/* A failover may undo the drop, so a client must not change its copy of the session before the
 * drop has committed. */
static void await_drop(struct tl_engine *engine, const struct tl_read_hold *hold) {
    struct tl_session *session = tl_holder_label(engine, hold).session;
    if (session != NULL) {
        session->needs = engine->journal.open;
    }
}

/* A session that drops a collection itself knows what became of it. */
static bool is_surprised(const struct tl_drop *drop, const struct tl_session *session) {
    return session->id != drop->session_id && !TL_SABOTAGED("object_identity");
}

static bool is_dropper_using(struct tl_engine *engine, const struct tl_drop *drop,
                             const struct tl_named_hold *named) {
    const struct tl_lease *lease = tl_lease_find(engine, drop->session_id);
    const struct tl_session *session =
        lease != NULL ? lease->session : tl_session_find(engine, drop->session_id);
    return session != NULL && tl_session_knows(session, tl_named_hold_referent(engine, named));
}

/* Takes a collection out of one hold, and has the hold's owner stored again. */
static void unpin(struct tl_engine *engine, const struct tl_drop *drop, struct tl_pin *pin,
                  const char *name) {
    void *owner = pin->hold->owner;
    switch (pin->hold->holder) {
    case TL_HOLDER_READ:
        tl_wait_doom(engine, owner, "collection", name);
        return;
    case TL_HOLDER_ACQUIRE: {
        struct tl_acquired *acquired = owner;
        acquired->broken |= is_surprised(drop, acquired->session);
        tl_session_changed(acquired->session, acquired->asset.key);
        break;
    }
    case TL_HOLDER_TRANSACTION:
        if (((struct tl_session *)owner)->transaction.acquired && is_surprised(drop, owner)) {
            tl_transaction_break(owner);
        }
        tl_session_changed(owner, TL_KEY_TRANSACTION);
        break;
    case TL_HOLDER_READS: {
        struct tl_reads *reads = owner;
        if (is_surprised(drop, reads->session)) {
            tl_transaction_break(reads->session);
        }
        tl_session_changed(reads->session, reads->asset.key);
        break;
    }
    case TL_HOLDER_GRACE: /* it is on a whole domain */
        break;
    case TL_HOLDER_TIMELINE:
        tl_timeline_changed(engine, owner);
        break;
    case TL_HOLDER_NAMED:
        ((struct tl_named_hold *)owner)->broken |= !is_dropper_using(engine, drop, owner);
        tl_named_hold_changed(engine, owner);
        break;
    case TL_HOLDER_INPUTS:
        tl_journal_write(&engine->journal, &((struct tl_collection *)owner)->row);
        break;
    }
    await_drop(engine, pin->hold);
    if (pin->target->is_group) {
        pin->hold->members--;
    } else {
        tl_pin_remove(pin);
    }
}

/* Those whose "schema.*" stood for it. Ending a read takes its pin out of the heap. */
static void tell_schema(struct tl_engine *engine, const struct tl_drop *drop,
                        const struct tl_collection *collection) {
    const struct tl_target *schema = &collection->schema->target;
    struct tl_buf pins = {0};
    for (uint32_t i = 0; i < schema->pins.count; i++) {
        struct tl_pin *pin = tl_target_pin(schema, i);
        if (tl_hold_stands_for(pin->hold, collection)) {
            tl_buf_append(&pins, &pin, sizeof pin);
        }
    }
    tl_spend(engine, schema->pins.count);
    for (struct tl_pin *pin; pins.size > 0;) {
        tl_buf_take(&pins, &pin, sizeof pin);
        unpin(engine, drop, pin, collection->name);
    }
    tl_buf_free(&pins);
}

static void complete(struct tl_engine *engine, struct tl_drop *drop) {
    tl_wait_wake_through(engine, &drop->waits, INT64_MAX);
    tl_drop_free(engine, drop);
}

static struct tl_drop *drop_of(struct tl_engine *engine, const struct tl_domain *domain,
                               const struct tl_collection *collection) {
    struct tl_drop *drop = LIST_FIRST(&engine->drops);
    while (drop != NULL && (drop->domain != domain || drop->collection != collection)) {
        drop = LIST_NEXT(drop, in_engine);
    }
    return drop;
}

/* This and drop_domain() return false if the slice ends first. */
static bool drop_collection(struct tl_engine *engine, const struct tl_drop *drop,
                            struct tl_collection *collection) {
    const struct tl_target *target = &collection->target;
    while (target->pins.count > 0 && !tl_slice_is_over(engine)) {
        unpin(engine, drop, tl_target_pin(target, target->pins.count - 1), collection->name);
        tl_spend(engine, TL_FREE_WORK);
    }
    if (target->pins.count > 0 || !tl_writes_leave_collection(engine, collection) ||
        !tl_watch_dropped(engine, collection)) {
        return false;
    }
    if (collection->schema != NULL) {
        tell_schema(engine, drop, collection);
    }
    if (collection->dropping && drop->collection != collection) {
        complete(engine, drop_of(engine, collection->domain, collection));
    }
    tl_journal_delete(&engine->journal, &collection->row);
    tl_collection_free(engine, collection);
    tl_spend(engine, TL_FREE_WORK);
    return true;
}

/* Ends a hold whose domain is being dropped, and with it an owner that cannot do without. */
static void end_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    await_drop(engine, hold);
    switch (hold->holder) {
    case TL_HOLDER_READ:
        tl_wait_doom(engine, hold->owner, "time domain", hold->domain->label.name);
        break;
    case TL_HOLDER_ACQUIRE:
        tl_acquired_lose(engine, hold->owner);
        break;
    case TL_HOLDER_TRANSACTION:
        tl_transaction_lose(engine, hold->owner);
        break;
    case TL_HOLDER_TIMELINE:
        tl_drop_timeline(engine, hold->owner);
        break;
    case TL_HOLDER_NAMED:
        tl_named_hold_drop(engine, hold->owner);
        break;
    case TL_HOLDER_INPUTS:
        tl_journal_write(&engine->journal, &((struct tl_collection *)hold->owner)->row);
        tl_collection_set_inputs(engine, hold->owner, (struct tl_targets){0});
        break;
    case TL_HOLDER_READS:
        tl_reads_free(hold->owner);
        break;
    case TL_HOLDER_GRACE:
        tl_grace_end(engine, hold->owner);
        break;
    }
}

struct tl_collection *tl_domain_any_collection(const struct tl_domain *domain) {
    uint32_t count = domain->everything.members.count;
    return count > 0 ? tl_group_member(&domain->everything, count - 1) : NULL;
}

/* Holds go first, so that none is stored again for each collection that it loses. */
static bool drop_domain(struct tl_engine *engine, const struct tl_drop *drop) {
    struct tl_domain *domain = drop->domain;
    while (!TAILQ_EMPTY(&domain->holds) && !tl_slice_is_over(engine)) {
        tl_spend(engine, TL_ROW_WORK + TAILQ_FIRST(&domain->holds)->pin_count);
        end_hold(engine, TAILQ_FIRST(&domain->holds));
    }
    if (!TAILQ_EMPTY(&domain->holds) || !tl_reclock_maps_drop(engine, domain)) {
        return false;
    }
    tl_wait_doom_writers(engine, domain);
    for (struct tl_collection *collection;
         (collection = tl_domain_any_collection(domain)) != NULL;) {
        if (tl_slice_is_over(engine) || !drop_collection(engine, drop, collection)) {
            return false;
        }
    }
    if (!tl_named_writes_drop(engine, domain)) {
        return false;
    }
    tl_lost_writes_drop(engine, domain);
    if (domain->grace != NULL) {
        tl_grace_end(engine, domain->grace);
    }
    tl_journal_delete(&engine->journal, &domain->row);
    tl_domain_free(engine, domain);
    return true;
}

static bool work_on(struct tl_engine *engine, const struct tl_drop *drop) {
    return drop->collection != NULL ? drop_collection(engine, drop, drop->collection)
                                    : drop_domain(engine, drop);
}

static void run_slice(struct tl_engine *engine, struct tl_timer *job) {
    struct tl_drop *drop = TL_OWNER(job, struct tl_drop, job);
    tl_arena_reset(&engine->arena);
    if (work_on(engine, drop)) {
        complete(engine, drop);
    } else {
        tl_job_yield(engine, job);
    }
}

struct tl_drop *tl_drop_resume(struct tl_engine *engine, struct tl_domain *domain,
                               struct tl_collection *collection) {
    struct tl_drop *drop = TL_NEW(struct tl_drop);
    *drop = (struct tl_drop){.domain = domain,
                             .collection = collection,
                             .serial = ++engine->serial,
                             .job.fire = run_slice};
    if (collection != NULL) {
        collection->dropping = true;
    } else {
        domain->dropping = true;
    }
    LIST_INSERT_HEAD(&engine->drops, drop, in_engine);
    tl_job_yield(engine, &drop->job);
    return drop;
}

void tl_drop_free(struct tl_engine *engine, struct tl_drop *drop) {
    LIST_REMOVE(drop, in_engine);
    tl_job_stop(engine, &drop->job);
    tl_heap_free(&drop->waits);
    free(drop);
}

static bool retry(struct tl_call *call, struct tl_wait *wait) {
    struct tl_drop *drop = LIST_FIRST(&call->engine->drops);
    while (drop != NULL && drop->serial != *(uint64_t *)wait->kept) {
        drop = LIST_NEXT(drop, in_engine);
    }
    call->waits = drop != NULL;
    if (call->waits) {
        tl_wait_park(wait, &drop->waits, 0);
    }
    tl_need_everything(call->engine);
    return true;
}

static const char *describe(struct tl_engine *engine, struct tl_wait *wait) {
    (void)engine;
    (void)wait;
    return "the drop to finish, which it will all the same";
}

void tl_drop_begin(struct tl_call *call, struct tl_domain *domain,
                   struct tl_collection *collection) {
    static const struct tl_wait_kind kind = {retry, describe, NULL};
    struct tl_engine *engine = call->engine;
    struct tl_drop *drop = drop_of(engine, domain, collection);
    if (drop == NULL) {
        uint64_t session_id = call->session->id;
        if (work_on(engine, &(struct tl_drop){.domain = domain,
                                              .collection = collection,
                                              .session_id = session_id})) {
            return;
        }
        drop = tl_drop_resume(engine, domain, collection);
        drop->session_id = session_id;
        tl_journal_write(&engine->journal, collection != NULL ? &collection->row : &domain->row);
    }
    struct tl_wait *wait = tl_wait_begin(call, &kind, NULL);
    call->session->blocked = wait->blocks = true;
    wait->kept = memcpy(tl_alloc(1, sizeof drop->serial), &drop->serial, sizeof drop->serial);
    tl_wait_park(wait, &drop->waits, 0);
}

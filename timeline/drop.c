/* The DROP statements, and what becomes of everything that pointed at the dropped object. */
#include "base/sabotage.h"
#include "timeline/access.h"
#include "timeline/acquired.h"
#include "timeline/bridge.h"
#include "timeline/grace.h"
#include "timeline/handlers.h"
#include "timeline/holder.h"
#include "timeline/lost_write.h"
#include "timeline/named_hold.h"
#include "timeline/names.h"
#include "timeline/reads.h"
#include "timeline/transaction.h"
#include "timeline/wait.h"
#include "timeline/watch.h"
#include "timeline/write.h"

/* Whether the hold's owner stands in the way of a DROP without CASCADE. What a session has for
 * itself does not, except its temporary timelines when it is the one that drops. */
static bool is_in_the_way(const struct tl_call *call, const struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_TIMELINE) {
        const struct tl_timeline *timeline = hold->owner;
        return timeline->session == NULL ||
               (timeline->session == call->session && !tl_timeline_is_private(timeline));
    }
    return hold->holder == TL_HOLDER_NAMED ||
           (hold->holder == TL_HOLDER_INPUTS && !tl_collection_is_closed(hold->owner));
}

static bool refuse_in_use(struct tl_call *call, const char *kind, const char *user) {
    return TL_REFUSE(call, IN_USE, "%s \"%.*s\" is needed by %s; drop that first, or add CASCADE",
                     kind, TL_SHOWN(call->request->name), user);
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
static bool is_surprised(const struct tl_call *call, const struct tl_session *session) {
    return session != call->session && !TL_SABOTAGED("object_identity");
}

/* Takes a collection out of one hold, and has the hold's owner stored again. */
static void unpin(struct tl_call *call, struct tl_pin *pin) {
    struct tl_engine *engine = call->engine;
    void *owner = pin->hold->owner;
    switch (pin->hold->holder) {
    case TL_HOLDER_READ:
        tl_wait_doom(engine, owner, "collection", pin->target->name);
        return;
    case TL_HOLDER_ACQUIRE: {
        struct tl_acquired *acquired = owner;
        acquired->broken |= is_surprised(call, acquired->session);
        tl_session_changed(acquired->session, acquired->asset.key);
        break;
    }
    case TL_HOLDER_TRANSACTION:
        if (((struct tl_session *)owner)->transaction.acquired && is_surprised(call, owner)) {
            tl_transaction_break(owner);
        }
        tl_session_changed(owner, TL_KEY_TRANSACTION);
        break;
    case TL_HOLDER_READS: {
        struct tl_reads *reads = owner;
        if (is_surprised(call, reads->session)) {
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
        tl_named_hold_changed(engine, owner);
        break;
    case TL_HOLDER_INPUTS:
        tl_journal_write(&engine->journal, &((struct tl_collection *)owner)->row);
        break;
    }
    await_drop(engine, pin->hold);
    tl_pin_remove(pin);
}

static void drop_collection(struct tl_call *call, struct tl_collection *collection) {
    struct tl_engine *engine = call->engine;
    const struct tl_target *target = &collection->target;
    while (target->pins.count > 0) {
        unpin(call, tl_target_pin(target, target->pins.count - 1));
    }
    tl_forget_name(call->session, TL_COLLECTION_NAMES, tl_str_of(collection->name));
    tl_writes_leave_collection(engine, collection);
    tl_watch_dropped(engine, collection);
    tl_journal_delete(&engine->journal, &collection->row);
    tl_collection_free(engine, collection);
}

bool tl_run_drop_collection(struct tl_call *call) {
    struct tl_collection *collection = tl_collection_find(call->engine, call->request->name);
    if (collection == NULL) {
        return tl_name_missing(call, "collection");
    }
    if (!tl_access_check_collection(call, TL_MAY_MANAGE, collection)) {
        return false;
    }
    for (uint32_t i = 0; !call->request->cascade && i < collection->target.pins.count; i++) {
        const struct tl_read_hold *hold = tl_target_pin(&collection->target, i)->hold;
        if (is_in_the_way(call, hold)) {
            return refuse_in_use(call, "collection", tl_holder_phrase(call->engine, hold));
        }
    }
    if (!call->request->cascade && !tl_writes_check_none(call, collection, ", or add CASCADE")) {
        return false;
    }
    drop_collection(call, collection);
    return true;
}

static void drop_timeline(struct tl_engine *engine, struct tl_timeline *timeline) {
    if (timeline->session == NULL) {
        tl_journal_delete(&engine->journal, &timeline->row);
    }
    tl_timeline_free(engine, timeline);
}

bool tl_run_drop_timeline(struct tl_call *call) {
    struct tl_str name = call->request->name;
    struct tl_timeline *timeline = tl_timeline_find(call->engine, call->session, name);
    if (timeline != NULL) {
        if (timeline->session == NULL &&
            !tl_access_check(call, TL_MAY_MANAGE, TL_ON_TIMELINE, name, timeline->domain)) {
            return false;
        }
        drop_timeline(call->engine, timeline);
        tl_timelines_forget(call->session, name);
        return true;
    }
    if (!tl_timeline_name_is_taken(call->engine, call->session, name)) {
        return tl_name_missing(call, "timeline");
    }
    const struct tl_domain *domain = tl_domain_of_global_timeline(call->engine, name);
    if (domain == NULL || domain->label.id == TL_BUILT_IN_DOMAIN) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "timeline \"%.*s\" is built in, and cannot be dropped", TL_SHOWN(name));
    }
    return TL_REFUSE(call, IN_USE,
                     "timeline \"%.*s\" is the global timeline of its time domain, and goes only "
                     "with DROP TIME DOMAIN",
                     TL_SHOWN(name));
}

bool tl_run_drop_hold(struct tl_call *call) {
    struct tl_named_hold *named = tl_named_hold_find(call->engine, call->request->name);
    if (named == NULL) {
        return tl_name_missing(call, "hold");
    }
    if (!tl_named_hold_check_access(call, named)) {
        return false;
    }
    tl_named_hold_drop(call->engine, named);
    tl_forget_name(call->session, TL_HOLD_NAMES, call->request->name);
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
        drop_timeline(engine, hold->owner);
        break;
    case TL_HOLDER_NAMED:
        tl_named_hold_drop(engine, hold->owner);
        break;
    case TL_HOLDER_INPUTS:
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

static struct tl_collection *any_collection(const struct tl_domain *domain) {
    const struct tl_heap *members = &domain->everything.members;
    return members->count > 0 ? TL_OWNER(members->entries[members->count - 1].node,
                                         struct tl_collection, in_domain)
                              : NULL;
}

static bool check_domain_unused(struct tl_call *call, const struct tl_domain *domain) {
    const struct tl_collection *collection = any_collection(domain);
    if (collection != NULL) {
        return refuse_in_use(
            call, "time domain",
            tl_arena_format(&call->engine->arena, "collection \"%s\"", collection->target.name));
    }
    const struct tl_read_hold *hold;
    TAILQ_FOREACH (hold, &domain->holds, in_domain) {
        if (is_in_the_way(call, hold)) {
            return refuse_in_use(call, "time domain", tl_holder_phrase(call->engine, hold));
        }
    }
    const struct tl_domain *partner = tl_bridges_partner(call->engine, domain);
    return partner == NULL || TL_REFUSE(call, IN_USE,
                                        "time domain \"%s\" has bindings with time domain \"%s\"; "
                                        "add CASCADE to drop them too",
                                        domain->label.name, partner->label.name);
}

bool tl_run_drop_domain(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_domain *domain = tl_domain_find(engine, call->request->name);
    if (domain == NULL) {
        return tl_name_missing(call, "time domain");
    }
    if (domain->label.id == TL_BUILT_IN_DOMAIN) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "time domain \"%s\" is built in, and cannot be dropped",
                         domain->label.name);
    }
    if (!tl_access_check_domain(call, TL_MAY_MANAGE, domain) ||
        (!call->request->cascade && !check_domain_unused(call, domain))) {
        return false;
    }
    while (!TAILQ_EMPTY(&domain->holds)) {
        end_hold(engine, TAILQ_FIRST(&domain->holds));
    }
    tl_bridges_drop(engine, domain);
    tl_wait_doom_writers(engine, domain);
    for (struct tl_collection *collection; (collection = any_collection(domain)) != NULL;) {
        drop_collection(call, collection);
    }
    tl_lost_writes_drop(engine, domain);
    if (domain->grace != NULL) {
        tl_grace_end(engine, domain->grace);
    }
    tl_timelines_forget(call->session, call->request->name);
    tl_journal_delete(&engine->journal, &domain->row);
    tl_domain_free(engine, domain);
    return true;
}

/* The DROP statements, and what stands in their way. */
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/catalog/write.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/drop.h"
#include "timeline/session/holder.h"
#include "timeline/session/owner.h"
#include "timeline/session/timeline.h"

/* Whether the hold's owner stands in the way of a DROP without CASCADE. What a session has for
 * itself does not, except its temporary timelines when it is the one that drops. */
static bool is_in_the_way(const struct tl_call *call, const struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_TIMELINE) {
        const struct tl_timeline *timeline = hold->owner;
        return timeline->session == NULL ||
               (timeline->session == call->session && !tl_timeline_is_private(timeline));
    }
    return (hold->holder == TL_HOLDER_NAMED && !tl_named_hold_is_lost(hold->owner)) ||
           (hold->holder == TL_HOLDER_INPUTS && !tl_collection_is_closed(hold->owner));
}

static bool refuse_in_use(struct tl_call *call, const char *kind, const char *user) {
    return TL_REFUSE(call, IN_USE, "%s \"%.*s\" is needed by %s; drop that first, or add CASCADE",
                     kind, TL_SHOWN(call->request->name), user);
}

static bool check_collection_unused(struct tl_call *call, const struct tl_collection *collection) {
    const struct tl_target *targets[] = {
        &collection->target, collection->schema != NULL ? &collection->schema->target : NULL};
    for (size_t i = 0; i < TL_COUNT(targets) && targets[i] != NULL; i++) {
        for (uint32_t j = 0; j < targets[i]->pins.count; j++) {
            const struct tl_read_hold *hold = tl_target_pin(targets[i], j)->hold;
            if ((!targets[i]->is_group || tl_hold_stands_for(hold, collection)) &&
                is_in_the_way(call, hold)) {
                return refuse_in_use(call, "collection", tl_holder_phrase(call->engine, hold));
            }
        }
    }
    return tl_writes_check_none(call, collection, ", or add CASCADE");
}

bool tl_run_drop_collection(struct tl_call *call) {
    struct tl_collection *collection = tl_collection_find(call->engine, call->request->name);
    if (collection == NULL) {
        return tl_name_missing(call, "collection");
    }
    if (!tl_access_check_collection(call, TL_MAY_MANAGE, collection) ||
        !tl_owner_check_collection(call, collection) ||
        !tl_check_not_stale_to_drop(call, tl_collection_referent(collection))) {
        return false;
    }
    if (!call->request->cascade && !collection->dropping &&
        !check_collection_unused(call, collection)) {
        return false;
    }
    tl_forget_name(call->session, TL_COLLECTION_NAMES, call->request->name);
    tl_owned_free(call->session, tl_owned_find(call->session, false, call->request->name));
    tl_drop_begin(call, collection->domain, collection);
    return true;
}

bool tl_run_drop_timeline(struct tl_call *call) {
    struct tl_str name = call->request->name;
    struct tl_timeline *timeline = tl_timeline_find(call->engine, call->session, name);
    if (timeline != NULL) {
        if ((timeline->session == NULL &&
             !tl_access_check(call, TL_MAY_MANAGE, TL_ON_TIMELINE, name, timeline->domain)) ||
            !tl_check_not_stale_to_drop(call, tl_timeline_referent(timeline))) {
            return false;
        }
        tl_drop_timeline(call->engine, timeline);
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
    if (!tl_named_hold_check_access(call, named) || !tl_owner_check_hold(call, named) ||
        !tl_domain_check_settled(call, named->hold->domain) ||
        !tl_check_not_stale_to_drop(call, tl_named_hold_referent(call->engine, named))) {
        return false;
    }
    bool whole = tl_named_hold_check_whole(call, named, "it is dropped now");
    if (call->request->lenient && tl_named_hold_is_lost(named)) {
        call->engine->reply.notice =
            tl_arena_format(&call->engine->arena, "%s", call->engine->fault.message);
        whole = true;
    }
    tl_named_hold_drop(call->engine, named);
    tl_forget_name(call->session, TL_HOLD_NAMES, call->request->name);
    tl_owned_free(call->session, tl_owned_find(call->session, true, call->request->name));
    return whole;
}

static bool check_domain_unused(struct tl_call *call, const struct tl_domain *domain) {
    const struct tl_collection *collection = tl_domain_any_collection(domain);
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
    const struct tl_domain *partner = tl_reclock_maps_partner(call->engine, domain);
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
        !tl_owner_check_not_replaced(call, domain, domain) ||
        !tl_domain_check_settled(call, domain) ||
        !tl_check_not_stale_to_drop(call, tl_domain_referent(domain)) ||
        (!call->request->cascade && !domain->dropping && !check_domain_unused(call, domain))) {
        return false;
    }
    tl_timelines_forget(call->session, call->request->name);
    tl_owned_free_in(call->session, domain);
    tl_drop_begin(call, domain, NULL);
    return true;
}

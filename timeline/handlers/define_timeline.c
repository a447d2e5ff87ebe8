/* CREATE TIMELINE and ALTER TIMELINE. */
#include "oracle/time/duration.h"
#include "timeline/catalog/collection.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/scope.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/timeline.h"

/* What COLLECTIONS lists. A schema is still a name, since only what is pinned may have a group. */
struct listed {
    struct tl_targets collections;
    struct tl_names schemas;
};

static bool read_collections(struct tl_call *call, const struct tl_domain *domain,
                             struct listed *listed) {
    struct tl_str *schemas = NULL;
    *listed = (struct listed){0};
    struct tl_names names = call->request->options->collections;
    const char *timeline = tl_arena_copy(&call->engine->arena, call->request->name).data;
    for (size_t i = 0; i < names.count; i++) {
        tl_collection_index_prefetch(&call->engine->collections, names, i);
        if (tl_is_pattern(names.items[i])) {
            if (!tl_name_check(call, "a schema", names.items[i])) {
                return false;
            }
            schemas = tl_arena_grow(&call->engine->arena, schemas, listed->schemas.count,
                                    sizeof *schemas);
            schemas[listed->schemas.count++] = names.items[i];
            listed->schemas.items = schemas;
            continue;
        }
        struct tl_collection *collection = tl_collection_get(call, names.items[i]);
        if (collection == NULL ||
            (!tl_collection_is_constant(collection) &&
             !tl_domain_check_same(call, collection->domain, "collection", collection->target.name,
                                   domain, "timeline", timeline))) {
            return false;
        }
        if (collection->domain == domain) {
            tl_targets_add(call->engine, &listed->collections, &collection->target);
        }
    }
    return true;
}

/* Changes those of `options` that the statement gives. */
static bool read_options(struct tl_call *call, const struct tl_domain *domain,
                         struct tl_timeline_options *options, struct listed *listed) {
    const struct tl_options *given = call->request->options;
    if (given->policy != TL_POLICY_ABSENT) {
        options->policy = given->policy;
    }
    if (given->read_holds != TL_SWITCH_ABSENT) {
        options->read_holds = given->read_holds == TL_SWITCH_ON;
    }
    return tl_ttl_resolve(call, given->ttl, &options->ttl_ns) &&
           tl_amount_resolve(call, given->max_staleness, domain, "MAX STALENESS", TL_ROUND_DOWN,
                             &options->max_staleness) &&
           tl_amount_resolve(call, given->max_hold_lag, domain, "MAX HOLD LAG", TL_ROUND_UP,
                             &options->max_hold_lag) &&
           read_collections(call, domain, listed);
}

static bool check_lifetime(struct tl_call *call, bool temporary,
                           struct tl_timeline_options options) {
    return !temporary || options.ttl_ns == 0 ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "a temporary timeline ends with its session, so it takes no TTL");
}

/* An applied timeline shows only what was finalized on it, and is never above G. */
static bool check_policy(struct tl_call *call, struct tl_domain *domain,
                         struct tl_timeline_options options, int64_t last) {
    if (options.policy != TL_POLICY_APPLIED) {
        return true;
    }
    if (options.max_staleness != TL_NO_BOUND) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "only finalize() moves an applied timeline, so it takes no MAX STALENESS");
    }
    return last <= tl_domain_present(call->engine, domain) ||
           TL_REFUSE(call, TOO_FAR_AHEAD,
                     "the timeline is at %s, ahead of its global timeline \"%s\"; finalize that "
                     "one first",
                     TL_PRINTED(domain, last), tl_domain_global_timeline(domain));
}

static struct tl_targets given_scope(struct tl_call *call, struct tl_domain *domain,
                                     struct listed listed) {
    if (call->request->options->collections.count == 0) {
        return tl_scope_everything(call->engine, domain);
    }
    struct tl_targets groups = tl_scope_targets(call->engine, domain, listed.schemas);
    for (size_t i = 0; i < groups.count; i++) {
        tl_targets_add(call->engine, &listed.collections, groups.items[i]);
    }
    return listed.collections;
}

static bool differs(struct tl_call *call, const char *option, const char *value) {
    return tl_name_differs(call, "timeline", option, value);
}

static bool check_collections_alike(struct tl_call *call, const struct tl_timeline *timeline,
                                    struct listed listed) {
    struct tl_engine *engine = call->engine;
    if (!call->request->options->has_collections) {
        return true;
    }
    /* This takes away again any group that was made only to be compared. */
    struct tl_targets given = given_scope(call, timeline->domain, listed);
    struct tl_read_hold *passing =
        tl_hold_place(engine, TL_HOLDER_TIMELINE, NULL, timeline->domain, given, TL_NO_BOUND);
    bool alike = tl_hold_is_on(timeline->hold, given);
    tl_hold_free(passing);
    return alike || differs(call, "COLLECTIONS", tl_name_list(engine, timeline->hold));
}

/* For IF NOT EXISTS. */
static bool check_alike(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    const struct tl_timeline *timeline = tl_timeline_find(engine, call->session, request->name);
    const char *kind = timeline == NULL            ? "built in"
                       : timeline->session != NULL ? "temporary"
                                                   : "not temporary";
    if (timeline == NULL || (timeline->session != NULL) != request->temporary) {
        return differs(call, NULL, kind);
    }
    const struct tl_domain *domain = timeline->domain;
    struct tl_timeline_options has = timeline->options;
    struct tl_timeline_options wanted = has;
    struct listed listed;
    return tl_domain_check_named(call, "timeline", domain) &&
           read_options(call, domain, &wanted, &listed) &&
           (wanted.policy == has.policy || differs(call, "POLICY", tl_policy_name(has.policy))) &&
           (wanted.read_holds == has.read_holds ||
            differs(call, "READ HOLDS", has.read_holds ? "on" : "off")) &&
           (wanted.max_staleness == has.max_staleness ||
            differs(call, "MAX STALENESS", tl_amount_printed(engine, domain, has.max_staleness))) &&
           (wanted.max_hold_lag == has.max_hold_lag ||
            differs(call, "MAX HOLD LAG", tl_amount_printed(engine, domain, has.max_hold_lag))) &&
           (wanted.ttl_ns == has.ttl_ns ||
            differs(call, "TTL",
                    has.ttl_ns > 0 ? tl_duration_print(has.ttl_ns).text : "FOREVER")) &&
           check_collections_alike(call, timeline, listed);
}

bool tl_run_create_timeline(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    if (!tl_name_check(call, "a timeline", request->name)) {
        return false;
    }
    if (tl_timeline_name_is_taken(engine, call->session, request->name)) {
        if ((request->lenient && !check_alike(call)) || !tl_name_taken(call, "timeline")) {
            return false;
        }
        tl_timeline_note_use(engine, tl_timeline_find(engine, call->session, request->name));
        return true;
    }
    struct tl_domain *domain = tl_domain_get(call, request->options->domain);
    if (domain == NULL) {
        return false;
    }
    struct tl_timeline_options options = tl_timeline_default_options(domain);
    struct listed listed;
    if (!read_options(call, domain, &options, &listed) ||
        !check_lifetime(call, request->temporary, options) ||
        !check_policy(call, domain, options, 0) ||
        !(request->temporary
              ? tl_session_check_room(call)
              : tl_access_check(call, TL_MAY_MANAGE, TL_ON_TIMELINE, request->name, domain) &&
                    tl_budget_check_catalog(call, &domain->tally))) {
        return false;
    }
    tl_need_everything(engine);
    struct tl_timeline *timeline =
        tl_timeline_add(engine, request->temporary ? call->session : NULL, 0, request->name, domain,
                        options, given_scope(call, domain, listed));
    timeline->id = request->temporary ? 0 : tl_new_object_id(engine);
    tl_timeline_changed(engine, timeline);
    tl_timeline_note_use(engine, timeline);
    tl_timeline_created(call, timeline);
    return true;
}

bool tl_run_alter_timeline(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_str name = call->request->name;
    struct tl_timeline *timeline = tl_timeline_find(engine, call->session, name);
    if (timeline == NULL) {
        if (tl_timeline_name_is_taken(engine, call->session, name)) {
            return TL_REFUSE(call, INVALID_ARGUMENT,
                             "timeline \"%.*s\" has no options; CREATE TIMELINE makes one that has",
                             TL_SHOWN(name));
        }
        tl_name_unknown(call, "timeline", "TIMELINE", name);
        return false;
    }
    struct tl_timeline_options options = timeline->options;
    struct listed listed;
    bool grows = call->request->options->collections.count > 0;
    if ((timeline->session == NULL &&
         !tl_access_check(call, TL_MAY_MANAGE, TL_ON_TIMELINE, name, timeline->domain)) ||
        !tl_check_not_stale(call, tl_timeline_referent(timeline)) ||
        !tl_domain_check_settled(call, timeline->domain) ||
        !read_options(call, timeline->domain, &options, &listed) ||
        !check_lifetime(call, timeline->session != NULL, options) ||
        !check_policy(call, timeline->domain, options, timeline->last) ||
        (grows &&
         !(timeline->session != NULL ? tl_session_check_listed(call)
                                     : tl_budget_check_catalog(call, &timeline->domain->tally)))) {
        return false;
    }
    timeline->options = options;
    timeline->logged_expires_ns = 0;
    tl_timeline_note_use(engine, timeline);
    if (call->request->options->has_collections) {
        struct tl_read_hold *former = timeline->hold;
        timeline->hold = tl_hold_place(engine, TL_HOLDER_TIMELINE, timeline, timeline->domain,
                                       given_scope(call, timeline->domain, listed), former->ts);
        tl_hold_charge(timeline->hold, former->tally);
        tl_hold_free(former);
    }
    tl_timeline_move_hold(engine, timeline);
    tl_timeline_changed(engine, timeline);
    return true;
}

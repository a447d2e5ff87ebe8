#include "timeline/catalog/guard.h"

#include "timeline/catalog/collection.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/named_hold.h"

/* A domain that has forgotten some of its ids goes by its name alone for one that no domain has. */
static bool has_had_id(struct tl_engine *engine, const struct tl_domain *domain, uint32_t id) {
    const struct tl_domain *owner = id == domain->label.id ? domain : tl_domain_find_id(engine, id);
    return owner == domain || (owner == NULL && tl_fork_count(domain) > TL_FORKS_KEPT);
}

bool tl_guard_check(struct tl_call *call, const struct tl_guard *guard,
                    const struct tl_domain *domain, const char *kind, const char *name) {
    if (guard->id == 0) {
        return true;
    }
    if (!tl_str_is(guard->name, domain->label.name)) {
        return TL_REFUSE(call, DOMAIN_MISMATCH,
                         "%s \"%s\" is in time domain \"%s\", and the call is for \"%.*s\"; take "
                         "the name from the domain that it is in",
                         kind, name, domain->label.name, TL_SHOWN(guard->name));
    }
    return has_had_id(call->engine, domain, guard->id) ||
           TL_REFUSE(call, DOMAIN_MISMATCH,
                     "%s \"%s\" is in time domain \"%s\", but the call is for another of that "
                     "name, with id %u; to go on with the present one, look it up again",
                     kind, name, domain->label.name, guard->id);
}

static bool check_collection(struct tl_call *call, const struct tl_guard *guard,
                             const struct tl_collection *collection) {
    return tl_collection_is_constant(collection) ||
           tl_guard_check(call, guard, collection->domain, "collection", collection->name);
}

/* Of a collection, or of a schema. */
static bool check_name(struct tl_call *call, const struct tl_guard *guard, struct tl_str name) {
    if (guard->id == 0) {
        return true;
    }
    if (!tl_is_pattern(name)) {
        const struct tl_collection *collection = tl_collection_get(call, name);
        return collection != NULL && check_collection(call, guard, collection);
    }
    const struct tl_group *group = tl_schema_get(call, name);
    bool fits = group != NULL;
    for (; fits && group != NULL; group = LIST_NEXT(group, in_schema)) {
        fits =
            group->members.count == 0 || check_collection(call, guard, tl_group_member(group, 0));
    }
    return fits;
}

bool tl_guard_check_lists(struct tl_call *call) {
    const struct tl_request *request = call->request;
    if (request->guard.id == 0 && request->guards == NULL) {
        return true;
    }
    for (size_t i = 0; i < tl_request_list_size(request); i++) {
        struct tl_str name =
            request->report_count > 0 ? request->reports[i].collection : request->names.items[i];
        if (!check_name(call, request->guards != NULL ? &request->guards[i] : &request->guard,
                        name)) {
            return false;
        }
    }
    for (size_t i = 0; i < request->holds.count; i++) {
        const struct tl_named_hold *named = tl_named_hold_get(call, request->holds.items[i]);
        if (named == NULL ||
            !tl_guard_check(call, &request->guard, named->hold->domain, "hold", named->name)) {
            return false;
        }
    }
    return true;
}

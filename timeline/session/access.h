/* Who a session is, and what it may do. Each check fails with `permission_denied`. */
#ifndef TL_TIMELINE_SESSION_ACCESS_H
#define TL_TIMELINE_SESSION_ACCESS_H

#include "timeline/catalog/account.h"
#include "timeline/catalog/collection.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/session/session.h"

/* Takes the login of the call's `hello`, or checks that the session needs none. */
bool tl_access_log_in(struct tl_call *call);

/* For any other request. */
bool tl_access_check_login(struct tl_call *call);

/* A grant on the cluster covers everything, one on `domain` (a name, or NULL) all that is in it,
 * and one on "schema.*" the collections of that schema. */
bool tl_access_check_slowly(struct tl_call *call, enum tl_privilege privilege,
                            enum tl_grant_scope scope, struct tl_str name, const char *domain);

static inline bool tl_access_check(struct tl_call *call, enum tl_privilege privilege,
                                   enum tl_grant_scope scope, struct tl_str name,
                                   const struct tl_domain *domain) {
    return call->session->account == NULL ||
           tl_access_check_slowly(call, privilege, scope, name,
                                  domain != NULL ? domain->label.name : NULL);
}

static inline bool tl_access_check_domain(struct tl_call *call, enum tl_privilege privilege,
                                          const struct tl_domain *domain) {
    return call->session->account == NULL ||
           tl_access_check_slowly(call, privilege, TL_ON_DOMAIN, tl_str_of(domain->label.name),
                                  NULL);
}

static inline bool tl_access_check_collection(struct tl_call *call, enum tl_privilege privilege,
                                              const struct tl_collection *collection) {
    return call->session->account == NULL ||
           tl_access_check_slowly(call, privilege, TL_ON_COLLECTION,
                                  tl_str_of(collection->target.name),
                                  collection->domain->label.name);
}

static inline bool tl_access_check_admin(struct tl_call *call) {
    return tl_access_check(call, TL_MAY_ADMINISTER, TL_ON_CLUSTER, TL_STR(""), NULL);
}

/* A new collection can break the reads of its schema, and stall the timelines of its domain. So it
 * takes MANAGE on its name and any grant on its domain; or MANAGE on its domain, in a schema that
 * is no one else's. */
bool tl_access_check_new_collection(struct tl_call *call, struct tl_str name,
                                    const struct tl_domain *domain);

/* The targets are collections and schemas. */
bool tl_access_check_each(struct tl_call *call, enum tl_privilege privilege,
                          struct tl_targets targets);

/* In an LSN domain a frontier above G moves the oracle, and then needs WRITE. */
bool tl_access_check_report(struct tl_call *call, struct tl_domain *domain, int64_t ticks);

/* A write under a token of another role's session would stand in the way of that session's own. */
bool tl_access_may_use_token(struct tl_call *call, uint64_t session_id);
bool tl_access_check_token(struct tl_call *call, uint64_t session_id);

/* As GRANT spells them, with commas between; in the engine's arena. */
const char *tl_privileges_text(struct tl_engine *engine, unsigned privileges);

/* Fails unless the session's role made it, or may manage all that it holds. */
bool tl_named_hold_check_access(struct tl_call *call, const struct tl_named_hold *named);

#endif

#include "timeline/session/access.h"

#include "timeline/catalog/names.h"
#include "timeline/session/lease.h"

bool tl_access_check_login(struct tl_call *call) {
    const struct tl_session *session = call->session;
    if (session->account != NULL) {
        tl_need(call->engine, session->account->row.batch);
    }
    return session->logged_in ||
           (!call->engine->limits.has_admin_password && call->engine->accounts == NULL) ||
           TL_REFUSE(call, PERMISSION_DENIED,
                     "this cluster needs a login: give a user and a password, in hello or as "
                     "TIDELINE_USER and TIDELINE_PASSWORD");
}

/* A new password ends no session, so a gateway may resume any that is of this very role. */
static bool is_current(const struct tl_account *account, const struct tl_hello *hello) {
    return account != NULL &&
           (tl_str_is(hello->login.verifier, account->verifier) ||
            (hello->carry != 0 && hello->session > account->last_earlier_session));
}

bool tl_access_log_in(struct tl_call *call) {
    struct tl_session *session = call->session;
    struct tl_login login = call->request->hello->login;
    if (login.role.size == 0) {
        return tl_access_check_login(call);
    }
    /* The node looked at what is committed, which may be older. */
    struct tl_account *account = tl_account_find(call->engine, login.role);
    if (!tl_str_is(login.role, TL_ADMIN_ROLE) && !is_current(account, call->request->hello)) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "role \"%.*s\" has been dropped, or has a new password; log in again",
                         TL_SHOWN(login.role));
    }
    if ((session->logged_in || session->lease != NULL) && session->account != account) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "a session keeps its role; open another connection");
    }
    session->logged_in = true;
    tl_session_set_account(session, account);
    return tl_access_check_login(call);
}

static unsigned granted_on_schema(const struct tl_account *account, struct tl_str name) {
    char room[TL_NAME_SIZE_MAX + 1];
    struct tl_str pattern = tl_pattern_of(name, room);
    return pattern.size > 0 ? tl_account_granted(account, TL_ON_COLLECTION, pattern) : 0;
}

const char *tl_privileges_text(struct tl_engine *engine, unsigned privileges) {
    const char *text = "";
    for (unsigned i = 0; privileges >> i != 0; i++) {
        if (privileges >> i & 1) {
            text = tl_arena_listed(&engine->arena, text, tl_privilege_names[i]);
        }
    }
    return text;
}

bool tl_access_check_slowly(struct tl_call *call, enum tl_privilege privilege,
                            enum tl_grant_scope scope, struct tl_str name, const char *domain) {
    struct tl_engine *engine = call->engine;
    const struct tl_account *account = call->session->account;
    if (tl_account_granted(account, scope, name) & privilege ||
        (domain != NULL &&
         tl_account_granted(account, TL_ON_DOMAIN, tl_str_of(domain)) & privilege) ||
        (scope == TL_ON_COLLECTION && granted_on_schema(account, name) & privilege) ||
        tl_account_granted(account, TL_ON_CLUSTER, TL_STR("")) & privilege) {
        return true;
    }
    return TL_REFUSE(
        call, PERMISSION_DENIED, "role \"%s\" may not do this; it needs GRANT %s ON %s%s%s TO %s",
        account->name, tl_privileges_text(engine, privilege), tl_grant_scope_names[scope],
        name.size > 0 ? " " : "", tl_name_quoted(engine, name),
        tl_name_quoted(engine, tl_str_of(account->name)));
}

static bool check_schema(struct tl_call *call, enum tl_privilege privilege,
                         const struct tl_group *group) {
    bool whole = tl_access_check(call, privilege, TL_ON_COLLECTION, tl_str_of(group->target.name),
                                 group->domain);
    for (uint32_t i = 0; !whole && i < group->members.count; i++) {
        if (!tl_access_check_collection(call, privilege, tl_group_member(group, i))) {
            return false;
        }
    }
    return whole || group->members.count > 0;
}

bool tl_access_check_each(struct tl_call *call, enum tl_privilege privilege,
                          struct tl_targets targets) {
    for (size_t i = 0; call->session->account != NULL && i < targets.count; i++) {
        struct tl_target *target = targets.items[i];
        if (target->is_group
                ? !check_schema(call, privilege, tl_group_of(target))
                : !tl_access_check_collection(call, privilege, tl_collection_of(target))) {
            return false;
        }
    }
    return true;
}

static unsigned granted_on_domain(const struct tl_account *account,
                                  const struct tl_domain *domain) {
    return tl_account_granted(account, TL_ON_DOMAIN, tl_str_of(domain->label.name)) |
           tl_account_granted(account, TL_ON_CLUSTER, TL_STR(""));
}

/* Whether a collection of `domain` in it would get in the way of other roles: it has collections
 * only elsewhere; or it has none, and is granted to a role that does not work in that domain. */
static bool is_foreign_schema(struct tl_call *call, struct tl_str name,
                              const struct tl_domain *domain) {
    char room[TL_NAME_SIZE_MAX + 1];
    struct tl_str pattern = tl_pattern_of(name, room);
    bool foreign = false;
    for (const struct tl_group *group = tl_groups_named(call->engine, pattern); group != NULL;
         group = LIST_NEXT(group, in_schema)) {
        if (group->members.count > 0 && group->domain == domain) {
            return false;
        }
        foreign |= group->members.count > 0 &&
                   !(granted_on_domain(call->session->account, group->domain) & TL_MAY_MANAGE);
    }
    for (const struct tl_account *other = call->engine->accounts; other != NULL;
         other = other->hh.next) {
        foreign |= other != call->session->account && granted_on_schema(other, name) != 0 &&
                   granted_on_domain(other, domain) == 0;
    }
    return foreign;
}

bool tl_access_check_new_collection(struct tl_call *call, struct tl_str name,
                                    const struct tl_domain *domain) {
    const struct tl_account *account = call->session->account;
    if (account == NULL || tl_access_check(call, TL_MAY_MANAGE, TL_ON_COLLECTION, name, NULL)) {
        return account == NULL || domain == call->engine->constants ||
               granted_on_domain(account, domain) != 0 ||
               tl_access_check_domain(call, TL_MAY_USE, domain);
    }
    /* Otherwise the refusal above stands, and asks for a grant on the name. */
    return granted_on_domain(account, domain) & TL_MAY_MANAGE &&
           !is_foreign_schema(call, name, domain);
}

bool tl_access_check_report(struct tl_call *call, struct tl_domain *domain, int64_t ticks) {
    return domain->label.type.kind != TL_KIND_LSN || ticks <= tl_oracle_peek(&domain->oracle) ||
           tl_access_check_domain(call, TL_MAY_WRITE, domain);
}

bool tl_access_may_use_token(struct tl_call *call, uint64_t session_id) {
    const struct tl_session *own = call->session;
    if (own->account == NULL || session_id == 0 || session_id == own->id) {
        return true;
    }
    const struct tl_lease *lease = tl_lease_find(call->engine, session_id);
    bool foreign =
        session_id > call->engine->last_session_id ||
        (lease != NULL && !tl_lease_is_tombstone(lease) && !tl_session_owns(own, lease->owner));
    const struct tl_session *other = tl_session_find(call->engine, session_id);
    foreign |= other != NULL && other->account != own->account;
    return !foreign;
}

bool tl_access_check_token(struct tl_call *call, uint64_t session_id) {
    return tl_access_may_use_token(call, session_id) ||
           TL_REFUSE(call, PERMISSION_DENIED,
                     "the token names session %llu, which is not of role \"%s\"",
                     (unsigned long long)session_id, call->session->account->name);
}

bool tl_named_hold_check_access(struct tl_call *call, const struct tl_named_hold *named) {
    if (tl_session_owns(call->session, named->owner)) {
        return true;
    }
    struct tl_targets held = {0};
    tl_targets_add_held(call->engine, &held, named->hold);
    return held.count > 0 ? tl_access_check_each(call, TL_MAY_MANAGE, held)
                          : tl_access_check_domain(call, TL_MAY_MANAGE, named->hold->domain);
}

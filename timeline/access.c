#include "timeline/access.h"

#include "timeline/lease.h"
#include "timeline/names.h"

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

bool tl_access_log_in(struct tl_call *call) {
    struct tl_session *session = call->session;
    struct tl_login login = call->request->hello->login;
    if (login.role.size == 0) {
        return tl_access_check_login(call);
    }
    /* The node looked at what is committed, which may be older. */
    struct tl_account *account = tl_account_find(call->engine, login.role);
    if (!tl_str_is(login.role, TL_ADMIN_ROLE) &&
        (account == NULL || !tl_str_is(login.verifier, account->verifier))) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "role \"%.*s\" has been dropped, or has a new password; log in again",
                         TL_SHOWN(login.role));
    }
    if ((session->logged_in || session->lease != NULL) && session->account != account) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "a session keeps its role; open another connection");
    }
    session->logged_in = true;
    session->account = account;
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

bool tl_access_check_each(struct tl_call *call, enum tl_privilege privilege,
                          struct tl_targets targets) {
    for (size_t i = 0; call->session->account != NULL && i < targets.count; i++) {
        if (!tl_access_check_collection(call, privilege, tl_collection_of(targets.items[i]))) {
            return false;
        }
    }
    return true;
}

bool tl_access_check_report(struct tl_call *call, struct tl_domain *domain, int64_t ticks) {
    return domain->label.type.kind != TL_KIND_LSN || ticks <= tl_oracle_peek(&domain->oracle) ||
           tl_access_check_domain(call, TL_MAY_WRITE, domain);
}

bool tl_access_check_token(struct tl_call *call, uint64_t session_id) {
    const struct tl_session *own = call->session;
    if (own->account == NULL || session_id == 0 || session_id == own->id) {
        return true;
    }
    const struct tl_lease *lease = tl_lease_find(call->engine, session_id);
    bool foreign = session_id > call->engine->last_session_id ||
                   (lease != NULL && !tl_session_owns(own, lease->owner));
    const struct tl_session *other = lease == NULL ? TAILQ_FIRST(&call->engine->sessions) : NULL;
    for (; other != NULL; other = TAILQ_NEXT(other, in_engine)) {
        foreign |= other->id == session_id && other->account != own->account;
    }
    return !foreign || TL_REFUSE(call, PERMISSION_DENIED,
                                 "the token names session %llu, which is not of role \"%s\"",
                                 (unsigned long long)session_id, own->account->name);
}

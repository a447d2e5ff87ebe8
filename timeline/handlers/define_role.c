/* CREATE, ALTER and DROP ROLE, GRANT, REVOKE and SHOW ROLES. */
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/names.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/lease.h"
#include "timeline/session/timeline.h"

/* A login searches the roles, and a role's row is written whole. */
enum { ROLES_MAX = 10000, GRANTS_MAX = 10000 };

static bool check_not_built_in(struct tl_call *call) {
    return !tl_str_is(call->request->name, TL_ADMIN_ROLE) ||
           TL_REFUSE(call, PERMISSION_DENIED,
                     "role \"" TL_ADMIN_ROLE "\" is built in and may do everything; its password "
                     "is each node's --admin-password-file");
}

static const char *make_verifier(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    if (engine->limits.host == NULL) {
        tl_fault_set(&engine->fault, TL_FAULT_INVALID_ARGUMENT,
                     "this engine has no way to hash a password");
        return NULL;
    }
    return engine->limits.host->make_verifier(call->request->password, &engine->arena,
                                              &engine->fault);
}

static void disown(struct tl_engine *engine, char **owner, struct tl_str name, struct tl_row *row) {
    if (*owner != NULL && tl_str_is(name, *owner)) {
        free(*owner);
        *owner = NULL;
        if (row != NULL) {
            tl_journal_write(&engine->journal, row);
        }
    }
}

/* A new role gets nothing of a dropped one that had its name. */
static void disown_all(struct tl_engine *engine, struct tl_str name) {
    for (struct tl_named_hold *named = engine->named_holds; named != NULL; named = named->hh.next) {
        disown(engine, &named->owner, name, named->pending ? NULL : &named->row);
    }
    for (struct tl_lease *lease = engine->leases; lease != NULL; lease = lease->hh.next) {
        disown(engine, &lease->owner, name, &lease->row);
    }
}

bool tl_run_create_role(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_str name = call->request->name;
    if (!tl_name_check(call, "a role", name) || !check_not_built_in(call)) {
        return false;
    }
    if (!engine->limits.has_admin_password) {
        return TL_REFUSE(call, PERMISSION_DENIED,
                         "once a role exists every client must log in, and no one could as admin: "
                         "first start every node with --admin-password-file");
    }
    if (tl_account_find(engine, name) != NULL) {
        return tl_name_taken(call, "role");
    }
    if (HASH_COUNT(engine->accounts) >= ROLES_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "a cluster may have at most %d roles; drop some",
                         ROLES_MAX);
    }
    const char *verifier = make_verifier(call);
    if (verifier == NULL) {
        return false;
    }
    disown_all(engine, name);
    struct tl_account *account = tl_account_add(engine, name, tl_str_of(verifier));
    account->last_earlier_session = engine->last_session_id;
    tl_journal_write(&engine->journal, &account->row);
    return true;
}

bool tl_run_alter_role(struct tl_call *call) {
    struct tl_account *account = tl_account_find(call->engine, call->request->name);
    bool own = account != NULL && account == call->session->account;
    if ((!own && !tl_access_check_admin(call)) || !check_not_built_in(call)) {
        return false;
    }
    if (account == NULL) {
        return tl_name_missing(call, "role");
    }
    const char *verifier = make_verifier(call);
    if (verifier != NULL) {
        free(account->verifier);
        account->verifier = tl_copy(tl_str_of(verifier));
        tl_journal_write(&call->engine->journal, &account->row);
    }
    return verifier != NULL;
}

/* A failover may undo the drop, so a leased session stays in the log until it lapses, and its
 * client's trust in its holds stays true. It only loses its connection. */
static void end_sessions(struct tl_engine *engine, struct tl_account *account) {
    for (struct tl_session *session = TAILQ_FIRST(&engine->sessions), *next; session != NULL;
         session = next) {
        next = TAILQ_NEXT(session, in_engine);
        if (session->account == account) {
            tl_session_set_account(session, NULL);
            session->expelled = true;
            tl_session_flag(engine, session);
        }
    }
}

bool tl_run_drop_role(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_account *account = tl_account_find(engine, call->request->name);
    if (!check_not_built_in(call)) {
        return false;
    }
    if (account == NULL) {
        return tl_name_missing(call, "role");
    }
    if (account == call->session->account) {
        return TL_REFUSE(call, IN_USE,
                         "role \"%s\" is this session's; log in as another to drop it",
                         account->name);
    }
    end_sessions(engine, account);
    tl_journal_delete(&engine->journal, &account->row);
    tl_account_free(engine, account);
    return true;
}

/* The privileges that mean something there. */
static unsigned applicable(enum tl_grant_scope scope) {
    static const unsigned privileges[] = {[TL_ON_CLUSTER] = TL_MAY_ALL,
                                          [TL_ON_DOMAIN] = TL_MAY_ALL & ~TL_MAY_ADMINISTER,
                                          [TL_ON_COLLECTION] =
                                              TL_MAY_ADVANCE | TL_MAY_HOLD | TL_MAY_MANAGE,
                                          [TL_ON_TIMELINE] = TL_MAY_USE | TL_MAY_MANAGE};
    return privileges[scope];
}

/* A grant may be older than the time domain that took its timeline's name. */
static bool revokes_from(const struct tl_request *request, const struct tl_account *account,
                         struct tl_str name) {
    return request->ticket.kind == TL_REQUEST_REVOKE && account != NULL &&
           tl_account_granted(account, request->scope, name) != 0;
}

static bool check_grant(struct tl_call *call, const struct tl_account *account) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    unsigned valid = applicable(request->scope);
    if (request->privileges != TL_MAY_ALL && ((unsigned)request->privileges & ~valid) != 0) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "%s means nothing ON %s, which takes %s",
                         tl_privileges_text(engine, (unsigned)request->privileges & ~valid),
                         tl_grant_scope_names[request->scope], tl_privileges_text(engine, valid));
    }
    for (size_t i = 0; i < request->names.count; i++) {
        struct tl_str name = request->names.items[i];
        const struct tl_domain *domain = tl_domain_of_global_timeline(engine, name);
        if (!tl_name_check(call, "an object", name)) {
            return false;
        }
        if (request->scope == TL_ON_TIMELINE && domain != NULL &&
            !revokes_from(request, account, name)) {
            return TL_REFUSE(call, INVALID_ARGUMENT,
                             "every role may read the global timeline \"%.*s\", and moving it "
                             "takes WRITE ON TIME DOMAIN %s",
                             TL_SHOWN(name), tl_name_quoted(engine, tl_str_of(domain->label.name)));
        }
    }
    return true;
}

static bool exists(struct tl_engine *engine, enum tl_grant_scope scope, struct tl_str name) {
    switch (scope) {
    case TL_ON_DOMAIN:
        return tl_domain_find(engine, name) != NULL;
    case TL_ON_TIMELINE:
        return tl_timeline_find(engine, NULL, name) != NULL;
    case TL_ON_COLLECTION:
        return tl_is_pattern(name) || tl_collection_find(engine, name) != NULL;
    default:
        return true;
    }
}

static void change_grant(struct tl_call *call, struct tl_account *account, struct tl_str name) {
    struct tl_engine *engine = call->engine;
    enum tl_grant_scope scope = call->request->scope;
    const struct tl_domain *domain = scope == TL_ON_DOMAIN ? tl_domain_find(engine, name) : NULL;
    name = domain != NULL ? tl_str_of(domain->label.name) : name; /* it may have been an alias */
    unsigned named = (unsigned)call->request->privileges & applicable(scope);
    unsigned before = tl_account_granted(account, scope, name);
    bool granting = call->request->ticket.kind == TL_REQUEST_GRANT;
    tl_account_set_granted(account, scope, name, granting ? before | named : before & ~named);
    if (granting && !exists(engine, scope, name)) {
        engine->reply.notice = tl_arena_format(
            &engine->arena, "\"%.*s\" does not exist; the grant applies to whatever gets that name",
            TL_SHOWN(name));
    } else if (!granting && (before & named) == 0) {
        engine->reply.notice = "there was no such grant to revoke; a wider one may still apply, "
                               "and SHOW ROLES lists them";
    }
}

bool tl_run_grant(struct tl_call *call) {
    const struct tl_request *request = call->request;
    struct tl_account *account = tl_account_find(call->engine, request->name);
    if (!check_not_built_in(call) || !check_grant(call, account)) {
        return false;
    }
    if (account == NULL) {
        tl_name_unknown(call, "role", "ROLE", request->name);
        return false;
    }
    if (request->ticket.kind == TL_REQUEST_GRANT &&
        HASH_COUNT(account->grants) + request->names.count > GRANTS_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED,
                         "a role may have grants on at most %d names; grant on schema.* or on a "
                         "time domain",
                         GRANTS_MAX);
    }
    if (request->scope == TL_ON_CLUSTER) {
        change_grant(call, account, TL_STR(""));
    }
    for (size_t i = 0; i < request->names.count; i++) {
        change_grant(call, account, request->names.items[i]);
    }
    tl_journal_write(&call->engine->journal, &account->row);
    return true;
}

void tl_show_role(struct tl_call *call, struct tl_table *table, void *object) {
    const struct tl_account *account = object;
    if (tl_like(account->name, call->request->name)) {
        const struct tl_grant_record *grant = account->grants;
        do {
            tl_table_text(table, account->name);
            tl_table_text(table,
                          grant != NULL ? tl_grant_scope_names[(size_t)grant->key[0]] : NULL);
            tl_table_text(table, grant != NULL && grant->key[1] != '\0' ? grant->key + 1 : NULL);
            tl_table_text(table, grant != NULL ? tl_privileges_text(call->engine, grant->privileges)
                                               : NULL);
        } while (grant != NULL && (grant = grant->hh.next) != NULL);
    }
}

#include "timeline/catalog/account.h"

#include "timeline/catalog/names.h"
#include "timeline/catalog/scope.h"

struct tl_account *tl_account_add(struct tl_engine *engine, struct tl_str name,
                                  struct tl_str verifier) {
    struct tl_account *account = TL_NEW(struct tl_account);
    account->row.kind = TL_ROW_ROLE;
    account->tally =
        (struct tl_tally){.limit = engine->limits.role_bytes, .whole = &engine->sessions_tally};
    account->name = tl_copy(name);
    account->verifier = tl_copy(verifier);
    TL_ADD(engine->accounts, account->name, account);
    return account;
}

void tl_account_free(struct tl_engine *engine, struct tl_account *account) {
    struct tl_grant_record *grant = account->grants;
    HASH_CLEAR(hh, account->grants);
    for (struct tl_grant_record *next; grant != NULL; grant = next) {
        next = grant->hh.next;
        free(grant);
    }
    tl_leaving(engine, account);
    HASH_DEL(engine->accounts, account);
    free(account->name);
    free(account->verifier);
    free(account);
}

struct tl_account *tl_account_find(struct tl_engine *engine, struct tl_str name) {
    struct tl_account *account;
    TL_FIND(engine->accounts, name, account);
    return account;
}

static void write_key(char *key, enum tl_grant_scope scope, struct tl_str name) {
    key[0] = (char)scope;
    if (name.size > 0) {
        memcpy(key + 1, name.data, name.size);
    }
}

static struct tl_grant_record *find_grant(const struct tl_account *account,
                                          enum tl_grant_scope scope, struct tl_str name) {
    char key[1 + TL_NAME_SIZE_MAX];
    struct tl_grant_record *grant = NULL;
    if (name.size <= TL_NAME_SIZE_MAX) {
        write_key(key, scope, name);
        HASH_FIND(hh, account->grants, key, (unsigned)name.size + 1, grant);
    }
    return grant;
}

unsigned tl_account_granted(const struct tl_account *account, enum tl_grant_scope scope,
                            struct tl_str name) {
    const struct tl_grant_record *grant = find_grant(account, scope, name);
    return grant != NULL ? grant->privileges : 0;
}

void tl_account_set_granted(struct tl_account *account, enum tl_grant_scope scope,
                            struct tl_str name, unsigned privileges) {
    struct tl_grant_record *grant = find_grant(account, scope, name);
    if (grant == NULL) {
        grant = tl_alloc(1, sizeof *grant + name.size + 2);
        write_key(grant->key, scope, name);
        HASH_ADD_KEYPTR(hh, account->grants, grant->key, (unsigned)name.size + 1, grant);
    }
    grant->privileges = privileges;
    if (privileges == 0) {
        HASH_DEL(account->grants, grant);
        free(grant);
    }
}

void tl_account_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_account *account = TL_OWNER(row, struct tl_account, row);
    tl_put_bytes(out, tl_str_of(account->name));
    tl_put_bytes(out, tl_str_of(account->verifier));
    tl_put_uint(out, HASH_COUNT(account->grants));
    for (const struct tl_grant_record *grant = account->grants; grant != NULL;
         grant = grant->hh.next) {
        tl_put_uint(out, (uint64_t)grant->key[0]);
        tl_put_bytes(out, tl_str_of(grant->key + 1));
        tl_put_uint(out, grant->privileges);
    }
    tl_put_uint(out, account->last_earlier_session);
}

struct tl_row *tl_account_load(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_str name = tl_get_name(in);
    struct tl_str verifier = tl_get_name(in);
    if (in->failed || tl_account_find(engine, name) != NULL) {
        return NULL;
    }
    struct tl_account *account = tl_account_add(engine, name, verifier);
    for (size_t count = tl_get_count(in); count > 0; count--) {
        enum tl_grant_scope scope = (enum tl_grant_scope)tl_get_bounded(in, TL_ON_TIMELINE);
        struct tl_str object = tl_get_bytes(in);
        unsigned privileges = (unsigned)tl_get_bounded(in, TL_MAY_ALL);
        if (in->failed || (scope == TL_ON_CLUSTER ? object.size > 0 : !tl_name_is_valid(object))) {
            return NULL;
        }
        tl_account_set_granted(account, scope, object, privileges);
    }
    account->last_earlier_session = tl_get_later_uint(in, UINT64_MAX);
    return &account->row;
}

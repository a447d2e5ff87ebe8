#include "timeline/catalog/token_heir.h"
#include "timeline/catalog/scope.h"

enum { KEPT_MAX = 1024 };

static struct tl_token_heir *find(struct tl_engine *engine, struct tl_write_token token) {
    struct tl_token_heir *heir;
    HASH_FIND(hh, engine->token_heirs, &token, sizeof token, heir);
    return heir;
}

static struct tl_token_heir *add(struct tl_engine *engine, struct tl_write_token token,
                                 uint64_t session) {
    struct tl_token_heir *heir = TL_NEW(struct tl_token_heir);
    *heir = (struct tl_token_heir){token, session, .row.kind = TL_ROW_TOKEN_HEIR};
    HASH_ADD(hh, engine->token_heirs, token, sizeof token, heir);
    return heir;
}

void tl_token_heir_free(struct tl_engine *engine, struct tl_token_heir *heir) {
    HASH_DEL(engine->token_heirs, heir);
    free(heir);
}

static void forget_earliest(struct tl_engine *engine) {
    struct tl_token_heir *earliest = engine->token_heirs;
    for (struct tl_token_heir *heir = earliest; heir != NULL; heir = heir->hh.next) {
        earliest = heir->session < earliest->session ? heir : earliest;
    }
    tl_journal_delete(&engine->journal, &earliest->row);
    tl_token_heir_free(engine, earliest);
}

void tl_token_inherit(struct tl_engine *engine, struct tl_write_token token, uint64_t session) {
    if (token.number == 0 || token.session == session) {
        return;
    }
    struct tl_token_heir *heir = find(engine, token);
    if (heir != NULL && heir->session >= session) {
        tl_need(engine, heir->row.batch);
        return;
    }
    if (heir == NULL && engine->token_heirs != NULL &&
        HASH_COUNT(engine->token_heirs) >= KEPT_MAX) {
        forget_earliest(engine);
    }
    heir = heir != NULL ? heir : add(engine, token, session);
    heir->session = session;
    tl_journal_write(&engine->journal, &heir->row);
}

bool tl_token_has_passed_on(struct tl_engine *engine, struct tl_write_token token,
                            uint64_t session) {
    const struct tl_token_heir *heir = find(engine, token);
    if (heir == NULL || heir->session <= session) {
        return false;
    }
    tl_need(engine, heir->row.batch);
    return true;
}

void tl_token_heir_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_token_heir *heir = TL_OWNER(row, struct tl_token_heir, row);
    tl_put_uint(out, heir->token.session);
    tl_put_uint(out, heir->token.number);
    tl_put_uint(out, heir->session);
}

struct tl_row *tl_token_heir_load(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_write_token token = {.session = tl_get_uint(in)};
    token.number = tl_get_uint(in);
    uint64_t session = tl_get_uint(in);
    return in->failed || find(engine, token) != NULL ? NULL : &add(engine, token, session)->row;
}

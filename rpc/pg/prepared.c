/* A connection's prepared statements and portals, and the bounds on what they keep. */
#include "rpc/pg/state.h"

enum {
    /* The unnamed statement and its portal may each be as large as a message. */
    KEPT_MESSAGES_MAX = 3,
    /* A connection may always keep this much, and takes the rest from a pool that all share. */
    OWN_BYTES = 64 * 1024,
    POOL_MESSAGES = 16,
    /* About what a statement or a portal takes besides its text, values and rows. */
    OVERHEAD_BYTES = 320,
};

/* What the connection would take of the pool, with so much more. */
static size_t pooled_bytes(const struct tl_pg *pg, size_t more_count, size_t more_bytes) {
    size_t count = HASH_COUNT(pg->statements) + HASH_COUNT(pg->portals) + more_count;
    size_t bytes = pg->kept_bytes + more_bytes + count * OVERHEAD_BYTES;
    return bytes > OWN_BYTES ? bytes - OWN_BYTES : 0;
}

static void recount(struct tl_pg *pg) {
    size_t bytes = pooled_bytes(pg, 0, 0);
    *pg->setup.pooled_bytes += bytes - pg->pooled_bytes;
    pg->pooled_bytes = bytes;
}

static bool check_room(struct tl_pg *pg, size_t more_count, size_t more_bytes) {
    const struct tl_pg_setup *setup = &pg->setup;
    const char *sqlstate = tl_pg_sqlstate(TL_FAULT_LIMIT_EXCEEDED);
    if (HASH_COUNT(pg->statements) + HASH_COUNT(pg->portals) + more_count > setup->prepared_max) {
        return tl_pg_refuse(pg, sqlstate,
                            "a connection may have at most %zu prepared statements and portals; "
                            "close some, or raise --max-session-objects",
                            setup->prepared_max);
    }
    size_t others = *setup->pooled_bytes - pg->pooled_bytes;
    if (others + pooled_bytes(pg, more_count, more_bytes) >
        POOL_MESSAGES * setup->message_size_max) {
        return tl_pg_refuse(pg, sqlstate,
                            "the prepared statements and portals of all connections may keep at "
                            "most %zu bytes, besides %d for each; close some, or raise "
                            "--max-message-bytes",
                            POOL_MESSAGES * setup->message_size_max, OWN_BYTES);
    }
    return pg->kept_bytes + more_bytes <= KEPT_MESSAGES_MAX * setup->message_size_max ||
           tl_pg_refuse(pg, sqlstate,
                        "a connection's prepared statements and portals may keep at most %zu "
                        "bytes; close some, or raise --max-message-bytes",
                        KEPT_MESSAGES_MAX * setup->message_size_max);
}

static size_t statement_size(size_t name_size, size_t text_size, size_t parameter_count) {
    return name_size + text_size + parameter_count * sizeof(uint32_t);
}

struct tl_pg_prepared *tl_pg_find_statement(struct tl_pg *pg, struct tl_str name) {
    struct tl_pg_prepared *prepared;
    HASH_FIND(hh, pg->statements, name.data, (unsigned)name.size, prepared);
    return prepared;
}

struct tl_pg_prepared *tl_pg_get_statement(struct tl_pg *pg, struct tl_str name) {
    struct tl_pg_prepared *prepared = tl_pg_find_statement(pg, name);
    if (prepared == NULL) {
        tl_pg_refuse(pg, TL_PG_NO_STATEMENT, "prepared statement \"%.*s\" does not exist",
                     TL_SHOWN(name));
    }
    return prepared;
}

struct tl_pg_prepared *tl_pg_add_statement(struct tl_pg *pg, struct tl_str name, struct tl_str text,
                                           size_t parameter_count) {
    size_t size = statement_size(name.size, text.size, parameter_count);
    if (tl_pg_find_statement(pg, name) != NULL) {
        tl_pg_refuse(pg, TL_PG_DUPLICATE_STATEMENT, "prepared statement \"%.*s\" already exists",
                     TL_SHOWN(name));
        return NULL;
    }
    if (!check_room(pg, 1, size)) {
        return NULL;
    }
    struct tl_pg_prepared *prepared = TL_NEW(struct tl_pg_prepared);
    *prepared = (struct tl_pg_prepared){.name = tl_copy(name),
                                        .text = tl_copy(text),
                                        .text_size = text.size,
                                        .types = tl_alloc(parameter_count + 1, sizeof(uint32_t)),
                                        .parameter_count = parameter_count,
                                        .users = 1};
    pg->kept_bytes += size;
    HASH_ADD_KEYPTR(hh, pg->statements, prepared->name, (unsigned)name.size, prepared);
    recount(pg);
    return prepared;
}

void tl_pg_let_go(struct tl_pg *pg, struct tl_pg_prepared *prepared) {
    if (--prepared->users == 0) {
        pg->kept_bytes -=
            statement_size(strlen(prepared->name), prepared->text_size, prepared->parameter_count);
        free(prepared->name);
        free(prepared->text);
        free(prepared->types);
        free((void *)prepared->columns.items);
        free(prepared);
    }
    recount(pg);
}

void tl_pg_drop_statement(struct tl_pg *pg, struct tl_pg_prepared *prepared) {
    if (prepared != NULL) {
        HASH_DEL(pg->statements, prepared);
        tl_pg_let_go(pg, prepared);
    }
}

void tl_pg_restore_unnamed(struct tl_pg *pg, struct tl_pg_prepared *prepared) {
    tl_pg_drop_statement(pg, tl_pg_find_statement(pg, TL_STR("")));
    if (prepared != NULL) {
        prepared->users++;
        HASH_ADD_KEYPTR(hh, pg->statements, prepared->name, 0, prepared);
        recount(pg);
    }
}

void tl_pg_drop_statements(struct tl_pg *pg) {
    while (pg->statements != NULL) {
        TL_ASSERT(pg->statements->hh.prev == NULL);
        tl_pg_drop_statement(pg, pg->statements);
    }
}

struct tl_pg_portal *tl_pg_find_portal(struct tl_pg *pg, struct tl_str name) {
    struct tl_pg_portal *portal;
    HASH_FIND(hh, pg->portals, name.data, (unsigned)name.size, portal);
    return portal;
}

struct tl_pg_portal *tl_pg_get_portal(struct tl_pg *pg, struct tl_str name) {
    struct tl_pg_portal *portal = tl_pg_find_portal(pg, name);
    if (portal == NULL) {
        tl_pg_refuse(pg, TL_PG_NO_PORTAL,
                     "portal \"%.*s\" does not exist; outside a transaction, Sync ends it",
                     TL_SHOWN(name));
    }
    return portal;
}

struct tl_pg_portal *tl_pg_add_portal(struct tl_pg *pg, struct tl_str name,
                                      struct tl_pg_prepared *prepared) {
    if (tl_pg_find_portal(pg, name) != NULL) {
        tl_pg_refuse(pg, TL_PG_DUPLICATE_PORTAL, "portal \"%.*s\" already exists", TL_SHOWN(name));
        return NULL;
    }
    if (!check_room(pg, 1, 0)) {
        return NULL;
    }
    struct tl_pg_portal *portal = TL_NEW(struct tl_pg_portal);
    portal->name = tl_copy(name);
    portal->prepared = prepared;
    prepared->users++;
    HASH_ADD_KEYPTR(hh, pg->portals, portal->name, (unsigned)name.size, portal);
    recount(pg);
    return portal;
}

bool tl_pg_charge_portal(struct tl_pg *pg, struct tl_pg_portal *portal) {
    /* Rows that are sent keep their memory until the last has gone. */
    size_t size =
        strlen(portal->name) + portal->values.size + portal->rows.consumed + portal->rows.size;
    pg->kept_bytes += size - portal->charged;
    portal->charged = size;
    recount(pg);
    return check_room(pg, 0, 0);
}

void tl_pg_drop_portal(struct tl_pg *pg, struct tl_pg_portal *portal) {
    if (portal == NULL) {
        return;
    }
    HASH_DEL(pg->portals, portal);
    if (pg->subscription == portal) {
        tl_pg_unsubscribe(pg);
    } else if (portal->producing && pg->phase != TL_PG_OVER) {
        tl_pg_withdraw(pg, portal->request_id);
    }
    free(portal->failure);
    pg->kept_bytes -= portal->charged;
    tl_pg_let_go(pg, portal->prepared);
    tl_buf_free(&portal->values);
    tl_buf_free(&portal->rows);
    free(portal->name);
    free(portal);
}

void tl_pg_drop_portals(struct tl_pg *pg, const struct tl_pg_portal *except) {
    struct tl_pg_portal *portal;
    struct tl_pg_portal *next;
    HASH_ITER (hh, pg->portals, portal, next) {
        if (portal != except) {
            tl_pg_drop_portal(pg, portal);
        }
    }
}

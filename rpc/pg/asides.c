/* Runs what drivers and pools send unasked, which the engine knows nothing of. */
#include "rpc/pg/state.h"

static bool check_in_transaction(struct tl_pg *pg, const char *tag) {
    return tl_pg_transaction(pg) != TL_PG_OUTSIDE_TRANSACTION ||
           tl_pg_refuse(pg, TL_PG_NO_TRANSACTION,
                        "%s can only be used in a transaction; run BEGIN first", tag);
}

static bool deallocate(struct tl_pg *pg, struct tl_str name) {
    struct tl_pg_prepared *prepared = tl_pg_get_statement(pg, name);
    tl_pg_drop_statement(pg, prepared);
    return prepared != NULL;
}

static void discard(struct tl_pg *pg, const struct tl_pg_portal *portal) {
    tl_pg_drop_portals(pg, portal);
    tl_pg_drop_statements(pg);
    tl_pg_reset_all(pg);
    pg->standby_transaction = false;
    if (pg->in_session) {
        tl_pg_run_preamble(pg, TL_SETTING_ALL);
    }
}

static void report_termination(struct tl_pg *pg, int64_t process, bool found,
                               struct tl_rows *rows) {
    tl_table_bool(&rows->table, found);
    if (!found) {
        rows->notices[rows->notice_count++] = tl_arena_format(
            pg->setup.scratch,
            "no session has the PID %lld; for an id from SHOW SESSIONS, use DROP SESSION",
            (long long)process);
    }
}

/* An answer may say that this is a primary, so that is confirmed as for any request. */
struct tl_request tl_pg_request_of_aside(const struct tl_aside *aside) {
    if (aside->kind == TL_ASIDE_TERMINATE && aside->process > 0 && aside->process <= UINT32_MAX) {
        return (struct tl_request){.ticket.kind = TL_REQUEST_DROP_SESSION,
                                   .process = (uint32_t)aside->process,
                                   .lenient = true};
    }
    return (struct tl_request){
        .ticket.kind = aside->kind == TL_ASIDE_DISCARD_ALL ? TL_REQUEST_DISCARD : TL_REQUEST_PING};
}

static void call_function(struct tl_pg *pg, enum tl_driver_function function,
                          struct tl_table *table) {
    switch (function) {
    case TL_DRIVER_IS_IN_RECOVERY:
        tl_table_bool(table, !pg->in_session);
        break;
    case TL_DRIVER_BACKEND_PID:
        tl_table_int(table, pg->setup.key.process);
        break;
    case TL_DRIVER_VERSION:
        tl_table_text(table, "PostgreSQL " TL_DRIVER_SERVER_VERSION);
        break;
    case TL_DRIVER_CURRENT_SCHEMA:
        tl_table_text(table, "public");
        break;
    case TL_DRIVER_CURRENT_DATABASE:
        tl_table_text(table, tl_pg_setting(pg, TL_DRIVER_DATABASE));
        break;
    case TL_DRIVER_CURRENT_USER:
    case TL_DRIVER_SESSION_USER:
        tl_table_text(table, tl_pg_setting(pg, TL_DRIVER_SESSION_AUTHORIZATION));
        break;
    case TL_DRIVER_ADVISORY_UNLOCK_ALL:
        tl_table_text(table, "");
        break;
    }
}

bool tl_pg_run_aside(struct tl_pg *pg, const struct tl_pg_portal *portal,
                     const struct tl_aside *aside, const struct tl_reply *reply,
                     struct tl_rows *rows) {
    struct tl_fault fault;
    rows->tag = aside->tag;
    rows->table = tl_table_of(pg->setup.scratch, aside->columns);
    rows->notice_count = 0;
    if (aside->notice != NULL) {
        rows->notices[rows->notice_count++] = aside->notice;
    }
    switch (aside->kind) {
    case TL_ASIDE_SET:
        return tl_pg_set(pg, aside->setting, aside->text, &fault) || tl_pg_fail(pg, &fault);
    case TL_ASIDE_RESET:
        tl_pg_reset(pg, aside->setting);
        return true;
    case TL_ASIDE_SHOW:
        tl_table_text(&rows->table, tl_pg_setting(pg, aside->setting));
        return true;
    case TL_ASIDE_FUNCTION:
        call_function(pg, aside->function, &rows->table);
        return true;
    case TL_ASIDE_TERMINATE:
        report_termination(pg, aside->process, reply != NULL && reply->number != 0, rows);
        return true;
    case TL_ASIDE_SAVEPOINT:
        return check_in_transaction(pg, "a savepoint");
    case TL_ASIDE_DEALLOCATE:
        return deallocate(pg, aside->text);
    case TL_ASIDE_DEALLOCATE_ALL:
        tl_pg_drop_statements(pg);
        return true;
    case TL_ASIDE_CLOSE_ALL:
        tl_pg_drop_portals(pg, portal);
        return true;
    case TL_ASIDE_DISCARD_ALL:
        discard(pg, portal);
        return pg->phase != TL_PG_OVER;
    case TL_ASIDE_NONE:
    case TL_ASIDE_NO_EFFECT:
        break;
    }
    return true;
}

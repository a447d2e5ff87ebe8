/* Runs a statement, and turns its replies into rows on their way through a portal. */
#include "rpc/pg/state.h"

bool tl_pg_parse(struct tl_pg *pg, struct tl_str text, size_t offset,
                 struct tl_parameters *parameters, struct tl_statement *statement) {
    struct tl_str own = {text.data + offset, text.size - offset};
    struct tl_fault fault;
    if (tl_sql_parse_statement(own, pg->setup.list_max, parameters, pg->setup.scratch, statement,
                               &fault)) {
        return true;
    }
    if (fault.code == TL_FAULT_SYNTAX_ERROR && tl_sql_is_catalog_query(own)) {
        return tl_pg_refuse(pg, TL_PG_NOT_SUPPORTED,
                            "Tideline has no PostgreSQL catalog; use SHOW COLLECTIONS, "
                            "SHOW TIMELINES, SHOW TIME DOMAINS, SHOW HOLDS, SHOW WRITES, "
                            "SHOW SESSIONS or SHOW MEMBERS");
    }
    return tl_pg_fail_at(pg, &fault, text, offset);
}

struct tl_columns tl_pg_columns(const struct tl_statement *statement) {
    if (statement->aside.kind != TL_ASIDE_NONE) {
        return statement->aside.columns;
    }
    return statement->copy ? (struct tl_columns){0} : tl_request_columns(&statement->request);
}

static size_t first_message_size(const struct tl_buf *messages) {
    struct tl_reader in = {.rest = {messages->data + 1, messages->size - 1}};
    return 1 + (size_t)tl_pg_get_32(&in);
}

void tl_pg_flow(struct tl_pg *pg, struct tl_pg_portal *portal) {
    struct tl_buf *out = pg->out;
    for (; portal->room > 0 && portal->rows.size > 0; portal->room--) {
        size_t size = first_message_size(&portal->rows);
        tl_buf_append(out, portal->rows.data, size);
        tl_buf_consume(&portal->rows, size);
    }
    if (portal->rows.size == 0) {
        tl_buf_free(&portal->rows);
    }
    pg->active = NULL;
    bool goes_on = portal->watch != 0 || portal->producing;
    if (portal->name != NULL && !tl_pg_charge_portal(pg, portal)) {
        tl_pg_drop_portal(pg, portal);
    } else if (portal->failure != NULL) {
        tl_pg_fail(pg, portal->failure);
        tl_pg_drop_portal(pg, portal);
    } else if (portal->rows.size > 0 || (goes_on && portal->room == 0)) {
        tl_pg_put_empty(out, TL_PG_PORTAL_SUSPENDED);
    } else if (goes_on) {
        pg->active = portal;
    } else if (portal->tag[0] == '\0') {
        tl_pg_put_empty(out, TL_PG_EMPTY_QUERY_RESPONSE);
    } else {
        size_t start = tl_pg_begin(out, TL_PG_COMMAND_COMPLETE);
        bool counts = strncmp(portal->tag, "SELECT ", strlen("SELECT ")) == 0;
        tl_pg_put_text(out, portal->finished && counts ? "SELECT 0" : portal->tag);
        tl_pg_finish(out, start);
        portal->finished = true;
    }
}

static void deliver(struct tl_pg *pg, struct tl_pg_portal *portal, const struct tl_rows *rows) {
    bool first = !portal->described;
    portal->described = true;
    struct tl_buf *out = pg->out;
    struct tl_columns columns = {rows->table.columns, rows->table.column_count};
    for (size_t i = 0; i < rows->notice_count; i++) {
        tl_pg_notice(pg, rows->notices[i]);
    }
    if (first && portal->copying) {
        tl_pg_put_copy_start(out, columns);
    } else if (first && portal->introduces && columns.count > 0) {
        tl_pg_put_description(out, columns, 0);
    }
    size_t count = tl_table_rows(&rows->table);
    bool fits = count <= portal->room;
    tl_pg_put_rows(fits ? out : &portal->rows, &rows->table, portal);
    portal->room -= fits ? count : 0;
    size_t tag_size = strlen(rows->tag) + 1;
    TL_ASSERT(tag_size <= sizeof portal->tag);
    memcpy(portal->tag, rows->tag, tag_size);
    tl_pg_flow(pg, portal);
}

static void fail_portal(struct tl_pg *pg, struct tl_pg_portal *portal) {
    pg->active = NULL;
    if (portal == pg->subscription) {
        tl_pg_unsubscribe(pg);
    }
    if (portal->name != NULL) {
        tl_pg_drop_portal(pg, portal);
    }
}

static void fail_subscription(struct tl_pg *pg, struct tl_pg_portal *portal) {
    struct tl_fault fault;
    tl_fault_set(&fault, TL_FAULT_CANCELLED, "the subscription was cancelled");
    tl_pg_fail(pg, &fault);
    fail_portal(pg, portal);
}

/* The connection's own copy of what the engine has just accepted. */
static void follow_settings(struct tl_pg *pg, enum tl_request_kind kind) {
    enum tl_setting setting = pg->sequel.setting;
    struct tl_fault ignored;
    /* A pool would keep the reported value of a SET LOCAL beyond the transaction. */
    if (kind == TL_REQUEST_SET && setting == TL_SETTING_APPLICATION_NAME && !pg->sequel.local) {
        tl_pg_set(pg, TL_DRIVER_APPLICATION_NAME, tl_buf_str(&pg->sequel.text), &ignored);
    } else if (kind == TL_REQUEST_RESET && setting == TL_SETTING_APPLICATION_NAME) {
        tl_pg_reset(pg, TL_DRIVER_APPLICATION_NAME);
    } else if (kind == TL_REQUEST_RESET && setting == TL_SETTING_ALL) {
        tl_pg_reset_all(pg);
    }
    /* As in PostgreSQL, RESET goes back to what the connection began with. */
    if (kind == TL_REQUEST_RESET && pg->in_session) {
        tl_pg_run_preamble(pg, setting);
    }
}

/* `reply` is NULL on a standby. */
static void finish_aside(struct tl_pg *pg, struct tl_pg_portal *portal,
                         const struct tl_reply *reply) {
    struct tl_aside aside = pg->sequel.aside;
    struct tl_rows rows;
    aside.text = pg->sequel.text.size > 0 ? tl_buf_str(&pg->sequel.text) : TL_STR("");
    if (tl_pg_run_aside(pg, portal, &aside, reply, &rows)) {
        deliver(pg, portal, &rows);
    } else {
        fail_portal(pg, portal);
    }
}

void tl_pg_take_reply(struct tl_pg *pg, struct tl_pg_portal *portal, const struct tl_reply *reply) {
    enum tl_request_kind kind = reply->ticket.kind;
    bool has_sequel = portal->name != NULL || portal == &pg->query;
    if (reply->shape == TL_SHAPE_PROGRESS) {
        tl_pg_notice(pg, reply->notice);
        return;
    }
    portal->producing = reply->partial;
    if (reply->shape == TL_SHAPE_FAULT) {
        tl_pg_fail(pg, reply->fault);
        fail_portal(pg, portal);
        return;
    }
    if (portal->is_aside) {
        finish_aside(pg, portal, reply);
        return;
    }
    if (kind == TL_REQUEST_WATCH && !reply->partial && reply->ticket.id == pg->cancelled_id) {
        fail_subscription(pg, portal); /* the cancel that follows it ends the watch */
        return;
    }
    if (kind == TL_REQUEST_WATCH && !reply->partial) {
        portal->watch = reply->ticket.id;
        pg->subscription = portal;
    }
    struct tl_rows rows;
    tl_sql_rows(reply, pg->setup.scratch, &rows);
    deliver(pg, portal, &rows);
    if (has_sequel) {
        follow_settings(pg, kind);
    }
}

/* A portal that is suspended has asked for no rows, but an error can come for it, and so can a
 * notification that was on its way. One that has been closed is told nothing. */
static void keep_for_later(struct tl_pg *pg, const struct tl_reply *reply) {
    struct tl_pg_portal *subscription = pg->subscription;
    if (subscription != NULL && subscription->watch == reply->ticket.id) {
        struct tl_rows rows;
        tl_sql_rows(reply, pg->setup.scratch, &rows);
        tl_pg_put_rows(&subscription->rows, &rows.table, subscription);
    }
    for (struct tl_pg_portal *portal = pg->portals; portal != NULL; portal = portal->hh.next) {
        if (reply->shape == TL_SHAPE_FAULT && portal->producing &&
            portal->request_id == reply->ticket.id) {
            portal->producing = false;
            portal->failure = TL_NEW(struct tl_fault);
            tl_fault_set(portal->failure, reply->fault->code, "%s", reply->fault->message);
        }
    }
}

bool tl_pg_owes_answer(const struct tl_pg *pg) {
    return tl_pg_current(pg) != NULL || tl_pg_is_busy(pg);
}

bool tl_pg_awaits(const struct tl_pg *pg, uint64_t id) {
    const struct tl_pg_portal *portal = tl_pg_current(pg);
    return portal != NULL && portal->request_id == id;
}

bool tl_pg_awaits_first_reply(const struct tl_pg *pg) {
    const struct tl_pg_portal *portal = tl_pg_current(pg);
    return portal != NULL && !portal->described;
}

void tl_pg_reply(struct tl_pg *pg, const struct tl_reply *reply) {
    if (pg->active != NULL && pg->active->request_id == reply->ticket.id) {
        tl_pg_take_reply(pg, pg->active, reply);
    } else if (pg->setup_count > 0 && reply->ticket.id >= pg->first_setup_id &&
               reply->ticket.kind != TL_REQUEST_CANCEL) {
        tl_pg_on_setup_reply(pg, reply);
    } else if (!tl_pg_pipeline_reply(pg, reply)) {
        keep_for_later(pg, reply);
    }
    tl_arena_reset(pg->setup.scratch);
}

bool tl_pg_wants_notifications(const struct tl_pg *pg) {
    return pg->active != NULL && pg->active == pg->subscription;
}

void tl_pg_unsubscribe(struct tl_pg *pg) {
    tl_pg_withdraw(pg, pg->subscription->watch);
    pg->subscription->watch = 0;
    pg->subscription = NULL;
}

void tl_pg_cancel(struct tl_pg *pg) {
    struct tl_pg_portal *portal = tl_pg_current(pg);
    if (portal != NULL && portal == pg->subscription) {
        fail_subscription(pg, portal);
    } else if (portal != NULL) {
        pg->cancelled_id = portal->request_id;
        tl_pg_withdraw(pg, portal->request_id);
    }
}

/* Whether it asks nothing that only a leader knows. */
static bool is_for_standby(const struct tl_request *request) {
    return tl_request_rules[request->ticket.kind].node == TL_RUNS_ON_ANY_NODE &&
           request->names.count == 0 &&
           (request->setting == TL_SETTING_ALL || request->setting == TL_SETTING_APPLICATION_NAME);
}

static void run_on_standby(struct tl_pg *pg, struct tl_pg_portal *portal,
                           const struct tl_request *request) {
    struct tl_table table = tl_table_of(pg->setup.scratch, tl_request_columns(request));
    struct tl_reply reply = {.ticket = request->ticket};
    struct tl_fault fault;
    enum tl_request_kind kind = request->ticket.kind;
    if (!is_for_standby(request)) {
        pg->setup.host->explain_no_leader(pg->setup.owner, &fault);
        reply.shape = TL_SHAPE_FAULT;
        reply.fault = &fault;
    } else if (kind == TL_REQUEST_ECHO) {
        tl_table_int(&table, request->integer);
        reply.shape = TL_SHAPE_TABLE;
        reply.table = &table;
    } else if (kind == TL_REQUEST_BEGIN || kind == TL_REQUEST_COMMIT ||
               kind == TL_REQUEST_ROLLBACK) {
        pg->standby_transaction = kind == TL_REQUEST_BEGIN;
    }
    tl_pg_take_reply(pg, portal, &reply);
}

static bool is_subscribing(const struct tl_pg *pg) {
    const struct tl_pg_portal *portal = pg->portals;
    while (portal != NULL && !(portal->producing && strcmp(portal->tag, "SUBSCRIBE") == 0)) {
        portal = portal->hh.next;
    }
    return portal != NULL || pg->subscription != NULL;
}

static void run_request(struct tl_pg *pg, struct tl_pg_portal *portal,
                        const struct tl_request *request, const struct tl_statement *statement) {
    if (request->ticket.kind == TL_REQUEST_WATCH && is_subscribing(pg)) {
        tl_pg_refuse(pg, tl_pg_sqlstate(TL_FAULT_LIMIT_EXCEEDED),
                     "a connection has one SUBSCRIBE at a time; close the other's portal, or name "
                     "both in one");
        fail_portal(pg, portal);
        return;
    }
    const struct tl_reply *reply = tl_pg_execute(pg, *request, statement);
    portal->request_id = pg->request_id;
    if (reply != NULL) {
        tl_pg_take_reply(pg, portal, reply);
    } else {
        pg->active = portal;
    }
}

static void keep_sequel(struct tl_pg *pg, const struct tl_statement *statement) {
    struct tl_pg_sequel *sequel = &pg->sequel;
    const struct tl_request *request = &statement->request;
    struct tl_str text =
        request->ticket.kind == TL_REQUEST_SET ? request->name : statement->aside.text;
    sequel->aside = statement->aside;
    sequel->setting = request->setting;
    sequel->local = request->local;
    tl_buf_consume(&sequel->text, sequel->text.size);
    tl_buf_append(&sequel->text, text.data, text.size);
}

void tl_pg_run(struct tl_pg *pg, struct tl_pg_portal *portal,
               const struct tl_statement *statement) {
    if (tl_pg_pipeline_run(pg, portal, statement)) {
        return;
    }
    portal->started = true;
    portal->is_aside = statement->aside.kind != TL_ASIDE_NONE;
    portal->copying = statement->copy;
    portal->room = statement->copy ? UINT64_MAX : portal->room;
    keep_sequel(pg, statement);
    if (portal->is_aside && pg->in_session) {
        struct tl_request request = tl_pg_request_of_aside(&statement->aside);
        run_request(pg, portal, &request, NULL);
    } else if (portal->is_aside) {
        finish_aside(pg, portal, NULL);
    } else if (pg->in_session || statement->request.ticket.kind == TL_REQUEST_HISTORY) {
        run_request(pg, portal, &statement->request, statement);
    } else {
        run_on_standby(pg, portal, &statement->request);
    }
}

/* Cuts the input into messages, and runs a Query a statement at a time. */
#include "rpc/pg/state.h"
#include "sql/split.h"

enum { LENGTH_SIZE = 4, STARTUP_SIZE_MAX = 10000 };

struct tl_pg *tl_pg_open(struct tl_pg_setup setup) {
    struct tl_pg *pg = TL_NEW(struct tl_pg);
    pg->setup = setup;
    pg->out = setup.out;
    TAILQ_INIT(&pg->pipeline.stages);
    return pg;
}

void tl_pg_close(struct tl_pg *pg) {
    pg->phase = TL_PG_OVER;
    pg->subscription = NULL; /* it ends with the session */
    tl_pg_pipeline_clear(pg);
    tl_pg_drop_portals(pg, NULL);
    tl_pg_drop_statements(pg);
    for (size_t i = 0; i < TL_DRIVER_SETTINGS; i++) {
        free(pg->settings[i]);
        free(pg->initial[i]);
    }
    tl_buf_free(&pg->query.rows);
    tl_buf_free(&pg->preamble);
    tl_buf_free(&pg->sequel.text);
    tl_buf_free(&pg->login.exchange);
    free(pg->unwelcome);
    free(pg);
}

bool tl_pg_is_busy(const struct tl_pg *pg) {
    return pg->active != NULL || pg->login.mismatched || pg->setup_count > 0 ||
           pg->pipeline.held_up || tl_pg_pipeline_is_full(pg);
}

bool tl_pg_is_stalled(const struct tl_pg *pg) {
    return pg->stalled;
}

bool tl_pg_is_over(const struct tl_pg *pg) {
    return pg->phase == TL_PG_OVER;
}

const struct tl_reply *tl_pg_execute(struct tl_pg *pg, struct tl_request request,
                                     const struct tl_statement *statement) {
    request.ticket.id = ++pg->request_id;
    request.ticket.statement = true;
    request.ticket.streamed = request.ticket.suspendable = true;
    request.progress = true;
    return pg->setup.host->execute(pg->setup.owner, &request, statement);
}

void tl_pg_withdraw(struct tl_pg *pg, uint64_t id) {
    tl_pg_execute(pg, (struct tl_request){.ticket.kind = TL_REQUEST_CANCEL, .cancelled_id = id},
                  NULL);
}

enum tl_pg_status tl_pg_transaction(struct tl_pg *pg) {
    if (pg->in_session) {
        return pg->setup.host->transaction(pg->setup.owner);
    }
    return pg->standby_transaction ? TL_PG_IN_TRANSACTION : TL_PG_OUTSIDE_TRANSACTION;
}

void tl_pg_put_status(struct tl_pg *pg, enum tl_pg_status status) {
    tl_pg_put_reports(pg);
    size_t start = tl_pg_begin(pg->out, TL_PG_READY_FOR_QUERY);
    tl_buf_append(pg->out, &(char){(char)status}, 1);
    tl_pg_finish(pg->out, start);
}

void tl_pg_put_ready(struct tl_pg *pg) {
    if (tl_pg_pipeline_sync(pg)) {
        return;
    }
    enum tl_pg_status status = tl_pg_transaction(pg);
    if (status == TL_PG_OUTSIDE_TRANSACTION) {
        tl_pg_drop_portals(pg, NULL);
    }
    pg->skipping = false;
    tl_pg_put_status(pg, status);
}

/* Returns false if `text` holds no further statement. */
static bool run_next_statement(struct tl_pg *pg, struct tl_str text) {
    size_t offset = pg->query_offset;
    struct tl_splitter splitter = {0};
    struct tl_split split =
        tl_sql_split(&splitter, (struct tl_str){text.data + offset, text.size - offset}, true);
    if (split.kind == TL_SPLIT_NOTHING) {
        return false;
    }
    pg->query_offset += split.end;
    pg->query = (struct tl_pg_portal){.introduces = true, .room = UINT64_MAX};
    struct tl_statement statement;
    if (tl_pg_parse(pg, (struct tl_str){text.data, pg->query_offset}, offset + split.start, NULL,
                    &statement)) {
        /* psql shows rows only once it has them all, but a COPY as it comes. */
        statement.copy |= statement.request.ticket.kind == TL_REQUEST_WATCH &&
                          strcmp(tl_pg_setting(pg, TL_DRIVER_APPLICATION_NAME), "psql") == 0;
        tl_pg_run(pg, &pg->query, &statement);
    }
    if (pg->pipeline.held_up) {
        pg->query_offset = offset;
    }
    return true;
}

/* Returns whether the message is done with. */
static bool on_query(struct tl_pg *pg, struct tl_reader *in) {
    bool first = !pg->in_query;
    /* Only the first look searches it for its NUL, however many statements it has. */
    struct tl_str text =
        first ? tl_pg_get_text(in) : (struct tl_str){in->rest.data, in->rest.size - 1};
    if (first) {
        if (!tl_pg_check_read(pg, in, "Query") ||
            (tl_pg_pipeline_is_open(pg) && tl_pg_hold_up(pg))) {
            return true;
        }
        pg->in_query = true;
        pg->query_offset = 0;
        tl_pg_drop_statement(pg, tl_pg_find_statement(pg, TL_STR("")));
        tl_pg_drop_portal(pg, tl_pg_find_portal(pg, TL_STR("")));
    }
    if (!pg->skipping && run_next_statement(pg, text)) {
        return false;
    }
    if (first) {
        pg->query = (struct tl_pg_portal){.introduces = true, .room = UINT64_MAX};
        tl_pg_run(pg, &pg->query, &(struct tl_statement){.request.ticket.kind = TL_REQUEST_PING});
        return false;
    }
    if (pg->phase != TL_PG_OVER) {
        tl_pg_put_ready(pg);
    }
    pg->in_query = pg->pipeline.held_up;
    return true;
}

static void on_sync(struct tl_pg *pg, struct tl_reader *in) {
    if (tl_pg_check_read(pg, in, "Sync")) {
        tl_pg_put_ready(pg);
    }
}

/* Output is never kept back, so Flush has nothing to do. What is left of a COPY is ignored too. */
static void on_nothing(struct tl_pg *pg, struct tl_reader *in) {
    (void)pg;
    (void)in;
}

static void on_function_call(struct tl_pg *pg, struct tl_reader *in) {
    (void)in;
    if (tl_pg_hold_up(pg)) {
        return;
    }
    tl_pg_refuse(pg, TL_PG_NOT_SUPPORTED,
                 "Tideline has no fast-path function calls; send a statement");
    tl_pg_put_ready(pg);
}

static void on_terminate(struct tl_pg *pg, struct tl_reader *in) {
    (void)in;
    if (tl_pg_hold_up(pg)) {
        return;
    }
    if (pg->in_session) {
        tl_pg_execute(pg, (struct tl_request){.ticket.kind = TL_REQUEST_BYE}, NULL);
    }
    pg->phase = TL_PG_OVER;
}

bool tl_pg_has_terminate(const struct tl_pg *pg, struct tl_str input) {
    struct tl_reader in = {.rest = input, .failed = pg->phase != TL_PG_READY};
    bool found = false;
    while (!found && !in.failed) {
        found = tl_pg_get_uint(&in, 1) == 'X';
        tl_pg_get_bytes(&in, tl_pg_get_32(&in) - LENGTH_SIZE);
    }
    return found && !in.failed;
}

static void (*const handlers[UINT8_MAX + 1])(struct tl_pg *, struct tl_reader *) = {
    ['P'] = tl_pg_on_parse,   ['B'] = tl_pg_on_bind,    ['D'] = tl_pg_on_describe,
    ['E'] = tl_pg_on_execute, ['C'] = tl_pg_on_close,   ['S'] = on_sync,
    ['H'] = on_nothing,       ['d'] = on_nothing,       ['c'] = on_nothing,
    ['f'] = on_nothing,       ['F'] = on_function_call, ['X'] = on_terminate};

static bool check_head(struct tl_pg *pg, unsigned char type, uint32_t length) {
    if (pg->phase == TL_PG_STARTING) {
        return (length >= 2 * LENGTH_SIZE && length <= STARTUP_SIZE_MAX) ||
               tl_pg_abort(pg, TL_PG_PROTOCOL_VIOLATION,
                           "a start-up message has 8 to %d bytes, not %u: this port speaks "
                           "PostgreSQL's protocol",
                           STARTUP_SIZE_MAX, length);
    }
    if (pg->phase == TL_PG_PROVING) {
        pg->phase = type == 'X' ? TL_PG_OVER : pg->phase; /* it has no password to give */
        return (type == 'p' && length >= LENGTH_SIZE && length <= STARTUP_SIZE_MAX) ||
               tl_pg_abort(pg, TL_PG_PROTOCOL_VIOLATION,
                           "expected a password message of at most %d bytes", STARTUP_SIZE_MAX);
    }
    if ((type != 'Q' && handlers[type] == NULL) || length < LENGTH_SIZE) {
        return tl_pg_abort(pg, TL_PG_PROTOCOL_VIOLATION,
                           "there is no message of type 0x%02X and length %u", type, length);
    }
    return length - LENGTH_SIZE <= pg->setup.message_size_max ||
           tl_pg_abort(pg, tl_pg_sqlstate(TL_FAULT_LIMIT_EXCEEDED),
                       "a message may have at most %zu bytes, not %u; split it, or raise "
                       "--max-message-bytes",
                       pg->setup.message_size_max, length - LENGTH_SIZE);
}

static bool step(struct tl_pg *pg, struct tl_str input, size_t *consumed) {
    struct tl_reader frame = {.rest = input};
    unsigned char type = pg->phase == TL_PG_STARTING ? 0 : (unsigned char)tl_pg_get_uint(&frame, 1);
    uint32_t length = tl_pg_get_32(&frame);
    *consumed = 0;
    if (frame.failed || !check_head(pg, type, length)) {
        return !frame.failed;
    }
    struct tl_reader in = {.rest = tl_pg_get_bytes(&frame, length - LENGTH_SIZE)};
    if (frame.failed) {
        return false;
    }
    bool done = true;
    /* A gateway that is stopping refuses the session at once. The message then gets a standby's
     * answer, since trying again would never end. */
    if ((type == 'Q' || type == 'E') && pg->phase == TL_PG_READY && tl_pg_enter_session(pg) &&
        (pg->in_session || pg->entering)) {
        done = false;
    } else if (pg->phase == TL_PG_STARTING) {
        tl_pg_on_startup(pg, &in);
        done = !pg->stalled;
    } else if (pg->phase == TL_PG_PROVING) {
        tl_pg_on_password(pg, &in);
    } else if (type == 'Q') {
        done = (pg->skipping && !pg->in_query) || on_query(pg, &in);
    } else if (handlers[type] != NULL && (!pg->skipping || type == 'S' || type == 'X')) {
        handlers[type](pg, &in);
    }
    tl_arena_reset(pg->setup.scratch);
    *consumed = done && !pg->pipeline.held_up ? input.size - frame.rest.size : 0;
    return true;
}

bool tl_pg_step(struct tl_pg *pg, struct tl_str input, size_t *consumed) {
    pg->out = tl_pg_pipeline_out(pg);
    bool whole = step(pg, input, consumed);
    pg->out = pg->setup.out;
    return whole;
}

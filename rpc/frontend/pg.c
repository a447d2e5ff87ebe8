/* A connection that speaks PostgreSQL's protocol.
 *
 * The gateway gives it only replies that are safe to send. What it writes ahead of a statement's
 * answer is kept until then, so that both leave in one write. */
#include "rpc/pg/pg.h"
#include "base/hash.h"
#include "rpc/frontend/connection.h"
#include "rpc/link/request.h"

/* Process ids start far above those of sessions, so that neither is taken for the other. */
enum { PROCESS_MIN = 1 << 30 };

struct tl_pg_connection {
    struct tl_connection *conn;
    struct tl_pg *wire;
    struct tl_pg_key key;
    UT_hash_handle hh;

    struct tl_buf written;
    bool awaited; /* the client may be waiting for some of that */
    struct tl_reply completed;
};

static void send_written(struct tl_connection *conn) {
    struct tl_pg_connection *pg = conn->pg;
    pg->awaited = false;
    if (pg->written.size > 0) {
        tl_buf_append(&conn->outbox.bytes, pg->written.data, pg->written.size);
        tl_connection_hold_reply(conn,
                                 (struct tl_held_reply){.size = pg->written.size, .answers = true});
        tl_buf_consume(&pg->written, pg->written.size);
        tl_frontend_trim(conn->frontend, &pg->written);
    }
}

static bool serves(void *conn) {
    return ((struct tl_connection *)conn)->frontend->gateway.serves;
}

static void explain_no_leader(void *conn, struct tl_fault *fault) {
    tl_frontend_explain_no_leader(((struct tl_connection *)conn)->frontend, fault);
}

static const char *waiting(void *conn) {
    return tl_connection_cluster(conn)->waiting;
}

static const struct tl_reply *execute(void *owner, const struct tl_request *request,
                                      const struct tl_statement *statement) {
    struct tl_connection *conn = owner;
    struct tl_buf *source = &conn->frontend->source;
    tl_buf_consume(source, source->size);
    if (statement != NULL) {
        tl_source_of_statement(source, request, statement);
    } else {
        tl_source_of_request(source, request);
    }
    const struct tl_reply *reply = tl_connection_submit(conn, request, tl_buf_str(source)).reply;
    conn->pg->awaited |= reply != NULL;
    return reply != NULL ? tl_connection_complete(conn, reply, &conn->pg->completed) : NULL;
}

static enum tl_pg_status transaction(void *owner) {
    const struct tl_connection *conn = owner;
    struct tl_session_status session = conn->backend->status(conn->channel);
    return session.transaction_failed ? TL_PG_IN_FAILED_TRANSACTION
           : session.in_transaction   ? TL_PG_IN_TRANSACTION
                                      : TL_PG_OUTSIDE_TRANSACTION;
}

static struct tl_pg_connection *find_process(const struct tl_frontend *frontend, uint32_t process) {
    struct tl_pg_connection *found;
    HASH_FIND(hh, frontend->pg_connections, &process, sizeof process, found);
    return found;
}

bool tl_frontend_cancel(struct tl_frontend *frontend, uint32_t process, uint32_t secret) {
    struct tl_pg_connection *target = find_process(frontend, process);
    if (target == NULL || target->key.secret != secret) {
        return false;
    }
    if (target->conn->state != TL_CONNECTION_CLOSING) {
        tl_pg_cancel(target->wire);
        send_written(target->conn);
        tl_connection_enlist(target->conn, TL_CONNECTIONS_RUNNABLE);
    }
    return true;
}

/* It comes on a connection of its own, which a balancer may have given to any node. */
static void cancel(void *owner, struct tl_pg_key key) {
    struct tl_frontend *frontend = ((struct tl_connection *)owner)->frontend;
    if (!tl_frontend_cancel(frontend, key.process, key.secret)) {
        frontend->gateway.pass_cancel(frontend->gateway.context, key.process, key.secret);
    }
}

static bool may_log_in(void *owner) {
    struct tl_connection *conn = owner;
    return conn->frontend->host->may_log_in(conn->local);
}

static bool find_verifier(void *owner, struct tl_str user, struct tl_verifier *verifier) {
    struct tl_connection *conn = owner;
    return conn->frontend->host->find_verifier(conn->local, user, verifier);
}

static void refuse_login(struct tl_connection *conn, const char *doubt) {
    tl_pg_refuse_login(conn->pg->wire, doubt);
    send_written(conn);
}

static void note_mismatch(void *owner) {
    struct tl_connection *conn = owner;
    conn->frontend->host->note_mismatch(conn->local);
}

static bool take_slot(void *conn, struct tl_str user, struct tl_fault *fault) {
    return tl_connection_take_slot(conn, user, fault);
}

static void open_connection(struct tl_connection *conn) {
    static const struct tl_pg_host host = {
        serves, explain_no_leader, waiting,       execute,   transaction,
        cancel, may_log_in,        find_verifier, take_slot, note_mismatch};
    struct tl_frontend *frontend = conn->frontend;
    struct tl_pg_connection *pg = conn->pg = TL_NEW(struct tl_pg_connection);
    pg->conn = conn;
    /* The key is random, so that one from another node, or from before a restart, names no one
     * here. */
    do {
        memcpy(&pg->key, tl_random_digest().bytes, sizeof pg->key);
        pg->key.process = pg->key.process % PROCESS_MIN + PROCESS_MIN;
    } while (find_process(frontend, pg->key.process) != NULL);

    HASH_ADD(hh, frontend->pg_connections, key.process, sizeof pg->key.process, pg);
    pg->wire =
        tl_pg_open((struct tl_pg_setup){.host = &host,
                                        .owner = conn,
                                        .key = pg->key,
                                        .out = &pg->written,
                                        .scratch = &frontend->scratch,
                                        .pooled_bytes = &frontend->pg_pooled_bytes,
                                        .message_size_max = frontend->limits.max_message_bytes,
                                        .list_max = frontend->limits.max_collections_per_call,
                                        .prepared_max = frontend->limits.max_session_objects});
    struct tl_fault fault;
    if (!tl_frontend_needs_login(frontend) && !tl_connection_take_slot(conn, TL_STR(""), &fault)) {
        tl_pg_turn_away(pg->wire, fault.message);
    }
}

static void close_connection(struct tl_connection *conn) {
    HASH_DEL(conn->frontend->pg_connections, conn->pg);
    tl_pg_close(conn->pg->wire);
    tl_buf_free(&conn->pg->written);
    free(conn->pg);
}

static void end_if_over(struct tl_connection *conn) {
    if (tl_pg_is_over(conn->pg->wire)) {
        send_written(conn);
        tl_connection_begin_closing(conn);
    }
}

static struct tl_protocol_step step(struct tl_connection *conn, struct tl_str input) {
    struct tl_pg_connection *pg = conn->pg;
    struct tl_protocol_step step = {0};
    bool whole = tl_pg_step(pg->wire, input, &step.size);
    step.outcome = !whole                       ? TL_STEP_PARTIAL
                   : tl_pg_is_stalled(pg->wire) ? TL_STEP_STALLED
                                                : TL_STEP_RAN;
    /* These are Sync, Flush and the end of a Query. */
    pg->awaited |= step.size > 0 && !tl_pg_awaits_first_reply(pg->wire) &&
                   (input.data[0] == 'S' || input.data[0] == 'H' || input.data[0] == 'Q');
    if (pg->written.size >= TL_BACKLOG_MAX) {
        send_written(conn);
    }
    end_if_over(conn);
    return step;
}

static bool is_blocked(const struct tl_connection *conn) {
    return tl_pg_is_busy(conn->pg->wire) || conn->backend->is_blocked(conn->channel);
}

static void note_hang_up(struct tl_connection *conn) {
    if (tl_pg_has_terminate(conn->pg->wire, tl_buf_str(&conn->input))) {
        conn->backend->waive_grace(conn->channel);
    }
}

static void end_run(struct tl_connection *conn, size_t done) {
    (void)done;
    if (conn->pg->awaited || !tl_pg_awaits_first_reply(conn->pg->wire)) {
        send_written(conn);
    }
    /* No client of this protocol half-closes its connection, so this one is gone. */
    if (conn->input_ended &&
        (tl_pg_owes_answer(conn->pg->wire) || tl_connection_needs_input(conn))) {
        note_hang_up(conn);
        tl_connection_begin_closing(conn);
    }
}

static void probe(struct tl_connection *conn) {
    tl_pg_probe(conn->pg->wire);
    send_written(conn);
}

static bool wants_notifications(const struct tl_connection *conn) {
    return tl_pg_wants_notifications(conn->pg->wire);
}

static bool wants_part(const struct tl_connection *conn, uint64_t id) {
    return tl_pg_awaits(conn->pg->wire, id);
}

/* If the connection can run next, that adds what follows the answer. */
static void post(struct tl_connection *conn, struct tl_response response) {
    struct tl_pg_connection *pg = conn->pg;
    tl_pg_reply(pg->wire, tl_connection_complete(conn, response.reply, &pg->completed));
    if (is_blocked(conn) || tl_connection_needs_input(conn)) {
        send_written(conn);
    } else {
        pg->awaited = true;
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    }
    end_if_over(conn);
}

static void refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    tl_pg_end(conn->pg->wire, fault);
    send_written(conn);
}

static void terminate(struct tl_connection *conn, const struct tl_fault *why) {
    if (why != NULL) {
        tl_pg_end(conn->pg->wire, why);
    } else {
        tl_pg_terminate(conn->pg->wire);
    }
    send_written(conn);
}

const struct tl_protocol tl_protocol_pg = {.open = open_connection,
                                           .step = step,
                                           .end_run = end_run,
                                           .is_blocked = is_blocked,
                                           .wants_notifications = wants_notifications,
                                           .wants_part = wants_part,
                                           .terminate = terminate,
                                           .post = post,
                                           .refuse = refuse,
                                           .refuse_login = refuse_login,
                                           .probe = probe,
                                           .note_hang_up = note_hang_up,
                                           .close = close_connection};

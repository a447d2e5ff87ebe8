/* A connection that speaks PostgreSQL's protocol.
 *
 * What it writes in one run is held back as one reply, so an Execute's answer and the messages
 * around it leave in one write. */
#include "rpc/pg/pg.h"
#include "base/hash.h"
#include "rpc/frontend/connection.h"

/* Process ids start far above those of sessions, so that neither is taken for the other. */
enum { PROCESS_MIN = 1 << 30 };

struct tl_pg_connection {
    struct tl_connection *conn;
    struct tl_pg *wire;
    struct tl_pg_key key;
    UT_hash_handle hh;

    struct tl_buf written;     /* in this run */
    struct tl_held_reply held; /* what that rests on */
    struct tl_reply completed;
    bool in_doubt; /* a step-down has cut short a request that may have taken effect */
};

static const struct tl_reply *note_reply(struct tl_connection *conn, struct tl_response response) {
    struct tl_pg_connection *pg = conn->pg;
    const struct tl_reply *reply = response.reply;
    pg->held.read_index =
        response.read_index > pg->held.read_index ? response.read_index : pg->held.read_index;
    pg->held.needs = reply->needs > pg->held.needs ? reply->needs : pg->held.needs;
    if (reply->wrote != 0 && (pg->held.wrote == 0 || reply->wrote < pg->held.wrote)) {
        pg->held.wrote = reply->wrote;
    }
    return tl_connection_complete(conn, reply, &pg->completed);
}

static void hold_written(struct tl_connection *conn, bool is_notification) {
    struct tl_pg_connection *pg = conn->pg;
    if (pg->written.size > 0) {
        tl_buf_append(&conn->outbox.bytes, pg->written.data, pg->written.size);
        pg->held.size = pg->written.size;
        pg->held.answers = !is_notification;
        tl_connection_hold_reply(conn, pg->held);
        tl_buf_consume(&pg->written, pg->written.size);
        tl_connection_trim(conn, &pg->written);
    }
    pg->held = (struct tl_held_reply){0};
}

static bool leads(void *owner, const char **leader) {
    bool serving = tl_frontend_is_serving(((struct tl_connection *)owner)->frontend);
    *leader = serving ? NULL : tl_connection_cluster(owner)->leader;
    return serving;
}

static const char *waiting(void *conn) {
    return tl_connection_cluster(conn)->waiting;
}

static const struct tl_reply *execute(void *owner, const struct tl_request *request) {
    struct tl_connection *conn = owner;
    struct tl_response response = conn->backend->submit(conn->channel, request);
    return response.reply != NULL ? note_reply(conn, response) : NULL;
}

static void withdraw(void *owner, uint64_t id) {
    struct tl_connection *conn = owner;
    conn->backend->cancel(conn->channel, id);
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

static uint64_t find_session(void *owner, int64_t process) {
    const struct tl_connection *conn = owner;
    const struct tl_pg_connection *target =
        process == (uint32_t)process ? find_process(conn->frontend, (uint32_t)process) : NULL;
    return target != NULL && conn->backend->status(conn->channel).id != 0
               ? conn->backend->status(target->conn->channel).id
               : 0;
}

static void cancel(void *owner, struct tl_pg_key key) {
    struct tl_pg_connection *target =
        find_process(((struct tl_connection *)owner)->frontend, key.process);
    if (target != NULL && target->key.secret == key.secret &&
        target->conn->state != TL_CONNECTION_CLOSING) {
        tl_pg_cancel(target->wire);
        hold_written(target->conn, false);
        tl_connection_enlist(target->conn, TL_CONNECTIONS_RUNNABLE);
    }
}

static bool find_verifier(void *owner, struct tl_str user, struct tl_verifier *verifier) {
    struct tl_connection *conn = owner;
    return conn->backend->find_verifier(conn->channel, user, verifier);
}

void tl_connection_refuse_login(struct tl_connection *conn, const char *doubt) {
    if (conn->state != TL_CONNECTION_CLOSING) {
        tl_pg_refuse_login(conn->pg->wire, doubt);
        hold_written(conn, false);
        tl_connection_begin_closing(conn);
    }
}

static void note_mismatch(void *owner) {
    struct tl_connection *conn = owner;
    conn->backend->note_mismatch(conn->channel);
}

static bool take_slot(void *conn, struct tl_str user, struct tl_fault *fault) {
    return tl_connection_take_slot(conn, user, fault);
}

static void open_connection(struct tl_connection *conn) {
    static const struct tl_pg_host host = {leads,         waiting,     execute,       withdraw,
                                           transaction,   cancel,      find_verifier, take_slot,
                                           note_mismatch, find_session};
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

static struct tl_protocol_step step(struct tl_connection *conn, struct tl_str input) {
    struct tl_pg_connection *pg = conn->pg;
    struct tl_protocol_step step = {.outcome = TL_STEP_STALLED};
    if (!tl_connection_park(conn)) {
        step.outcome = tl_pg_step(pg->wire, input, &step.size) ? TL_STEP_RAN : TL_STEP_PARTIAL;
    }
    if (pg->written.size >= TL_BACKLOG_MAX || tl_pg_is_over(pg->wire)) {
        hold_written(conn, false);
    }
    if (tl_pg_is_over(pg->wire)) {
        tl_connection_begin_closing(conn);
    }
    return step;
}

static bool is_blocked(const struct tl_connection *conn) {
    return tl_pg_is_busy(conn->pg->wire);
}

static void end_run(struct tl_connection *conn, size_t done) {
    (void)done;
    hold_written(conn, false);
    /* No client of this protocol half-closes its connection, so this one is gone. */
    if (conn->input_ended && is_blocked(conn)) {
        tl_connection_begin_closing(conn);
    }
}

static bool wants_notifications(const struct tl_connection *conn) {
    return tl_pg_wants_notifications(conn->pg->wire);
}

static bool wants_part(const struct tl_connection *conn, uint64_t id) {
    return tl_pg_awaits(conn->pg->wire, id);
}

static void post(struct tl_connection *conn, struct tl_response response) {
    bool is_notification = response.reply->interim;
    tl_pg_reply(conn->pg->wire, note_reply(conn, response));
    hold_written(conn, is_notification);
    if (!is_blocked(conn)) {
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    }
}

static void refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    tl_pg_end(conn->pg->wire, fault);
    hold_written(conn, false);
}

static void terminate(struct tl_connection *conn) {
    tl_pg_terminate(conn->pg->wire);
    hold_written(conn, false);
}

static void note_aborted(void *owner, uint64_t id, bool in_doubt) {
    (void)id;
    ((struct tl_connection *)owner)->pg->in_doubt |= in_doubt;
}

/* Drivers look for the leader only when they connect, so the connection ends. */
static void step_down(struct tl_connection *conn) {
    struct tl_fault fault;
    tl_connection_explain_not_leader(conn, conn->pg->in_doubt, &fault);
    tl_connection_refuse(conn, &fault);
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
                                           .abort = note_aborted,
                                           .step_down = step_down,
                                           .close = close_connection};

/* A connection's requests: cut from its input and run in order, a quantum at a time. */
#include "base/number.h"
#include "rpc/frontend/connection.h"
#include "rpc/frontend/link.h"

enum {
    /* Input beyond a backlog, of all connections together, in largest messages. */
    LARGE_MESSAGES_MAX = 8,
    /* Calls of ts and next between two looks at the clock. */
    LIGHT_RUN = 16,
};

static void count_input(struct tl_connection *conn) {
    size_t large = conn->input.size > TL_BACKLOG_MAX ? conn->input.size - TL_BACKLOG_MAX : 0;
    conn->frontend->buffered_bytes += large - conn->counted_bytes;
    conn->counted_bytes = large;
    tl_connection_delist(conn, TL_CONNECTIONS_GATHERING);
    if (large > 0 && tl_connection_needs_input(conn)) {
        tl_connection_enlist(conn, TL_CONNECTIONS_GATHERING);
    }
}

void tl_connection_drop_input(struct tl_connection *conn) {
    tl_buf_free(&conn->input);
    count_input(conn);
}

/* Makes room at the cost of the large messages that have longest made no progress. */
static void limit_large_messages(struct tl_frontend *frontend) {
    struct tl_connection *conn;
    while (frontend->buffered_bytes >
               LARGE_MESSAGES_MAX * (size_t)frontend->limits.max_message_bytes &&
           (conn = tl_frontend_pop(frontend, TL_CONNECTIONS_GATHERING)) != NULL) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_LIMIT_EXCEEDED,
                     "too many large messages are arriving at once; send this one again later");
        tl_connection_refuse(conn, &fault);
        tl_connection_drop_input(conn);
    }
}

static bool is_denial(const struct tl_reply *reply) {
    return reply != NULL && reply->shape == TL_SHAPE_FAULT &&
           reply->fault->code == TL_FAULT_PERMISSION_DENIED;
}

/* A client takes any answer in a leased session as a sign that its lease was renewed, so such a
 * session's queries go to the leader. So do those of a session whose role has changed since its
 * login, as only the leader knows whether that session goes on. */
struct tl_response tl_connection_submit(struct tl_connection *conn,
                                        const struct tl_request *request, struct tl_str source) {
    const struct tl_host *host = conn->frontend->host;
    enum tl_request_kind kind = request->ticket.kind;
    if (kind == TL_REQUEST_HISTORY && host->keeps_history) {
        struct tl_session_status session = conn->backend->status(conn->channel);
        struct tl_request query = *request;
        if (query.timeout_ns == 0 && session.id != 0) {
            query.timeout_ns = session.timeout_ns > 0 ? session.timeout_ns : TL_NEVER;
        }
        if (!session.leased) {
            struct tl_response response = host->backend->submit(conn->local, &query, source);
            if (session.id == 0 || !is_denial(response.reply)) {
                conn->frontend->own_requests[kind]++;
                return response;
            }
        }
    } else if (kind == TL_REQUEST_CANCEL && host->keeps_history &&
               host->backend->cancel(conn->local, request->cancelled_id) &&
               !conn->backend->status(conn->channel).leased) {
        conn->frontend->own_requests[kind]++;
        conn->frontend->own_reply = (struct tl_reply){.ticket = request->ticket};
        return (struct tl_response){.reply = &conn->frontend->own_reply};
    }
    return conn->backend->submit(conn->channel, request, source);
}

/* A link only hands its bytes to its streams, each of which is scheduled by itself. */
static bool is_scheduled(const struct tl_connection *conn) {
    return conn->protocol != &tl_protocol_link;
}

/* Returns how much of `input` it has run. */
static size_t run_requests(struct tl_connection *conn, struct tl_str input) {
    struct tl_frontend *frontend = conn->frontend;
    int64_t started_ns = frontend->now_ns = frontend->host->refresh(frontend->context);
    int64_t quantum_ns = is_scheduled(conn) ? tl_scheduler_quantum_ns(&frontend->scheduler,
                                                                      &conn->traffic, started_ns)
                                            : TL_NEVER;
    size_t done = 0;
    unsigned light_run = 0;
    bool exhausted = input.size == 0; /* no whole message is left */
    if (conn->has_notifications && !tl_connection_is_backed_up(conn)) {
        conn->backend->resume(conn->channel); /* it may have requests to repeat, which come first */
    }
    while (!exhausted && conn->state == TL_CONNECTION_OPEN && !conn->protocol->is_blocked(conn) &&
           !tl_connection_is_backed_up(conn)) {
        struct tl_protocol_step step = conn->protocol->step(conn, tl_str_after(input, done));
        done += step.size;
        exhausted = step.outcome == TL_STEP_PARTIAL || done == input.size;
        if (step.outcome == TL_STEP_PARTIAL || step.outcome == TL_STEP_STALLED) {
            break;
        }
        /* Reading the clock each time would cost ts and next as much as they take. */
        if (quantum_ns != TL_NEVER &&
            (step.outcome != TL_STEP_RAN_LIGHT || ++light_run % LIGHT_RUN == 0) && !exhausted &&
            tl_frontend_now_ns(frontend) - started_ns >= quantum_ns) {
            tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
            break;
        }
    }
    conn->partial_size = exhausted ? input.size - done : 0;
    if (is_scheduled(conn)) {
        frontend->scheduler.busy_ns += tl_frontend_now_ns(frontend) - started_ns;
    }
    return done;
}

/* Does what is left after `done` bytes of input have been run. */
static void conclude(struct tl_connection *conn, size_t done) {
    conn->protocol->end_run(conn, done);
    count_input(conn);
    limit_large_messages(conn->frontend);
    bool has_run_all =
        conn->state == TL_CONNECTION_DRAINING ||
        (conn->input_ended && tl_connection_needs_input(conn) && !conn->protocol->is_blocked(conn));
    if (has_run_all && conn->backend->status(conn->channel).busy) {
        conn->backend->await_idle(conn->channel);
    } else if (has_run_all && !tl_connection_is_busy(conn)) {
        tl_connection_begin_closing(conn);
    }
    if (conn->state != TL_CONNECTION_OPEN) {
        tl_connection_drop_input(conn);
    }
    if (!tl_connection_is_backed_up(conn)) {
        conn->backend->resume(conn->channel);
    }
    tl_connection_post_notifications(conn);
    tl_connection_enlist(conn, TL_CONNECTIONS_READY);
}

static void run(struct tl_connection *conn) {
    size_t done = run_requests(conn, tl_buf_str(&conn->input));
    /* A step that abandons the connection has dropped it all. */
    tl_buf_consume(&conn->input, conn->input.size > 0 ? done : 0);
    conclude(conn, done);
}

void tl_frontend_run(struct tl_frontend *frontend, int64_t now_ns) {
    struct tl_scheduler *scheduler = &frontend->scheduler;
    struct tl_connection *conn;
    while (frontend->backend_state != TL_BACKEND_ACTIVATING &&
           (conn = tl_frontend_pop(frontend, TL_CONNECTIONS_PARKED)) != NULL) {
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    }
    int64_t share_ns = tl_scheduler_open_queue(scheduler, now_ns);
    while (!scheduler->suspended && scheduler->busy_ns < share_ns &&
           (conn = tl_frontend_pop(frontend, TL_CONNECTIONS_RUNNABLE)) != NULL) {
        run(conn);
    }
    scheduler->busy_ns = 0;
    tl_links_end_due(frontend, now_ns);
}

static void enqueue(struct tl_connection *conn) {
    tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    tl_connection_enlist(conn, TL_CONNECTIONS_READY);
}

static bool may_run_now(struct tl_connection *conn, size_t arrived) {
    return !is_scheduled(conn) ||
           tl_scheduler_admit(&conn->frontend->scheduler, &conn->traffic,
                              conn->input.size + arrived, tl_frontend_now_ns(conn->frontend));
}

void tl_connection_receive(struct tl_connection *conn, struct tl_str bytes) {
    if (!may_run_now(conn, bytes.size)) {
        tl_buf_append(&conn->input, bytes.data, bytes.size);
        enqueue(conn);
    } else if (conn->input.size > 0) {
        tl_buf_append(&conn->input, bytes.data, bytes.size);
        run(conn);
    } else {
        size_t done = run_requests(conn, bytes);
        struct tl_str rest = tl_str_after(bytes, done);
        tl_buf_append(&conn->input, rest.data, rest.size);
        conclude(conn, done);
    }
    if (conn->input.size > 0 || bytes.size == 0) {
        conn->backend->renew_lease(conn->channel);
    }
}

void tl_connection_end_input(struct tl_connection *conn) {
    conn->input_ended = true;
    if (may_run_now(conn, 0)) {
        run(conn);
    } else {
        enqueue(conn);
    }
}

/* A connection that speaks MessagePack-RPC. */
#include "rpc/frontend/connection.h"
#include "rpc/msgpack/encode.h"

static void post(struct tl_connection *conn, struct tl_response response) {
    const struct tl_reply *reply = response.reply;
    struct tl_buf *bytes = &conn->outbox.bytes;
    size_t start = bytes->size;
    struct tl_reply room;
    tl_rpc_encode(tl_connection_complete(conn, reply, &room), &conn->frontend->scratch, bytes);
    if (bytes->size == start) {
        return; /* the reply is a part that is kept for the last */
    }
    tl_connection_hold_reply(conn, (struct tl_held_reply){.read_index = response.read_index,
                                                          .needs = reply->needs,
                                                          .wrote = reply->wrote,
                                                          .id = reply->ticket.id,
                                                          .size = bytes->size - start,
                                                          .answers = !reply->interim});
}

/* For a reply that no session has a part in, and that so waits for nothing. */
static void post_own(struct tl_connection *conn, struct tl_reply reply) {
    post(conn, (struct tl_response){.reply = &reply});
}

static void post_fault(struct tl_connection *conn, uint64_t id, const struct tl_fault *fault) {
    post_own(conn, (struct tl_reply){.ticket.id = id, .shape = TL_SHAPE_FAULT, .fault = fault});
}

static void post_not_leader(void *conn, uint64_t id, bool in_doubt) {
    struct tl_fault fault;
    tl_connection_explain_not_leader(conn, in_doubt, &fault);
    post_fault(conn, id, &fault);
}

/* For a message that is no valid request. Within a session it is confirmed like any other answer,
 * since a client takes an answer as a sign that its lease was renewed. */
static void post_refusal(struct tl_connection *conn, uint64_t id, const struct tl_fault *fault) {
    if (conn->backend->status(conn->channel).id != 0) {
        post(conn, conn->backend->refuse(conn->channel, id, fault));
    } else if (conn->state == TL_CONNECTION_SESSION_LOST) {
        post_not_leader(conn, id, false);
    } else {
        post_fault(conn, id, fault);
    }
}

static void refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    post_refusal(conn, tl_rpc_peek_id(tl_buf_str(&conn->input)), fault);
}

/* A request that finds no slot is the connection's last. */
static bool take_slot(struct tl_connection *conn, uint64_t id, struct tl_str role) {
    struct tl_fault fault;
    bool taken = tl_connection_take_slot(conn, role, &fault);
    if (!taken) {
        post_refusal(conn, id, &fault);
        tl_connection_begin_closing(conn);
    }
    return taken;
}

/* A wrong password, cluster or log costs the connection, so nothing sent behind it runs. */
static void run_hello(struct tl_connection *conn, struct tl_request request) {
    const struct tl_backend *backend = conn->backend;
    struct tl_hello hello = *request.hello;
    struct tl_fault fault;
    request.hello = &hello;
    bool admitted =
        hello.user.size == 0 || backend->authenticate(conn->channel, &hello, true, &fault);
    if (admitted && hello.login.role.size > 0 &&
        !take_slot(conn, request.ticket.id, hello.login.role)) {
        return;
    }
    /* A refusal rests on the roles that the backend knows, so it is confirmed like any answer. */
    struct tl_response response = admitted
                                      ? backend->submit(conn->channel, &request)
                                      : backend->refuse(conn->channel, request.ticket.id, &fault);
    const struct tl_reply *reply = response.reply;
    if (reply == NULL) {
        return; /* a long resume, which has passed the checks below */
    }
    bool failed = reply->shape == TL_SHAPE_FAULT;
    conn->saw_lost_log = failed && reply->fault->code == TL_FAULT_WENT_BACK;
    bool last =
        !admitted || conn->saw_lost_log || (failed && reply->fault->code == TL_FAULT_WRONG_CLUSTER);
    post(conn, response);
    if (last) {
        tl_connection_begin_closing(conn);
    }
}

/* A standby has no session to give, but answers queries of the history. */
static void log_in_on_standby(struct tl_connection *conn, struct tl_hello hello) {
    struct tl_fault fault;
    if (!conn->backend->authenticate(conn->channel, &hello, false, &fault)) {
        tl_connection_begin_closing(conn);
    } else if (tl_frontend_needs_login(conn->frontend)) {
        take_slot(conn, 0, hello.user);
    }
}

static void submit(struct tl_connection *conn, const struct tl_request *request) {
    struct tl_response response = conn->backend->submit(conn->channel, request);
    if (response.reply != NULL) {
        post(conn, response);
    }
}

/* Only the history needs no leader. Returns false if the request must be run later. */
static bool run_on_standby(struct tl_connection *conn, const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    if (kind == TL_REQUEST_HISTORY && conn->state != TL_CONNECTION_SESSION_LOST) {
        submit(conn, request);
    } else if (kind == TL_REQUEST_CANCEL &&
               conn->backend->cancel(conn->channel, request->cancelled_id)) {
        post_own(conn, (struct tl_reply){.ticket = request->ticket});
    } else if (tl_connection_park(conn)) {
        return false;
    } else {
        post_not_leader(conn, request->ticket.id, false);
        if (kind == TL_REQUEST_HELLO && request->hello->user.size > 0) {
            log_in_on_standby(conn, *request->hello);
        }
    }
    return true;
}

/* Where no login is needed. A standby that is full still sends its clients to the leader. */
static bool needs_slot(const struct tl_connection *conn, enum tl_request_kind kind) {
    return tl_connection_is_pending(conn) && !tl_frontend_needs_login(conn->frontend) &&
           (tl_frontend_is_serving(conn->frontend) || kind == TL_REQUEST_HISTORY);
}

static bool run_request(struct tl_connection *conn, const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    struct tl_fault fault;
    /* A cluster's id never changes, so any node that knows it can answer. */
    if (kind == TL_REQUEST_HELLO && !tl_identity_check(&tl_connection_cluster(conn)->identity,
                                                       request->hello->cluster, &fault)) {
        post_fault(conn, request->ticket.id, &fault);
        tl_connection_begin_closing(conn);
    } else if (kind == TL_REQUEST_STATUS) {
        post_own(conn, (struct tl_reply){.ticket = request->ticket, .shape = TL_SHAPE_CLUSTER});
    } else if (needs_slot(conn, kind) && !take_slot(conn, request->ticket.id, TL_STR(""))) {
        return true;
    } else if (!tl_frontend_is_serving(conn->frontend) || conn->state != TL_CONNECTION_OPEN) {
        return run_on_standby(conn, request);
    } else if (kind == TL_REQUEST_HELLO) {
        run_hello(conn, *request);
    } else {
        submit(conn, request);
    }
    return true;
}

static bool is_light(const struct tl_request *request) {
    return !request->tracked &&
           (request->ticket.kind == TL_REQUEST_TS || request->ticket.kind == TL_REQUEST_NEXT);
}

static struct tl_protocol_step step(struct tl_connection *conn, struct tl_str input) {
    struct tl_decoded decoded = tl_rpc_decode(&conn->frontend->decoder, &conn->rpc.scan, input);
    size_t merged =
        decoded.repeated && is_light(decoded.request) ? tl_connection_merge(conn, input) : 0;
    if (merged > 0) {
        return (struct tl_protocol_step){.size = merged};
    }
    switch (decoded.status) {
    case TL_DECODED:
        if (!run_request(conn, decoded.request)) {
            break;
        }
        return (struct tl_protocol_step){decoded.size, is_light(decoded.request) ? TL_STEP_RAN_LIGHT
                                                                                 : TL_STEP_RAN};
    case TL_DECODE_REFUSED:
        post_refusal(conn, decoded.id, decoded.fault);
        return (struct tl_protocol_step){.size = decoded.size};
    case TL_DECODE_BROKEN:
        post_refusal(conn, decoded.id, decoded.fault);
        tl_connection_begin_closing(conn);
        break;
    case TL_DECODE_PARTIAL:
        return (struct tl_protocol_step){.outcome = TL_STEP_PARTIAL};
    }
    return (struct tl_protocol_step){.outcome = TL_STEP_STALLED};
}

static bool is_blocked(const struct tl_connection *conn) {
    return conn->backend->is_blocked(conn->channel);
}

/* A `cancel` must reach the `next` that it is queued behind. It is answered in order. */
static void look_for_cancel(struct tl_connection *conn) {
    struct tl_rpc_connection *rpc = &conn->rpc;
    struct tl_decoded decoded;
    do {
        decoded = tl_rpc_decode(&conn->frontend->decoder, &rpc->scan_ahead,
                                tl_str_after(tl_buf_str(&conn->input), rpc->looked_ahead));
        rpc->looked_ahead += decoded.size;
        if (decoded.status == TL_DECODED && decoded.request->ticket.kind == TL_REQUEST_CANCEL) {
            conn->backend->cancel(conn->channel, decoded.request->cancelled_id);
            rpc->cancel_ahead = true;
        }
    } while (decoded.size > 0);
}

static void end_run(struct tl_connection *conn, size_t done) {
    struct tl_rpc_connection *rpc = &conn->rpc;
    if (done > 0 && (done >= rpc->looked_ahead || rpc->cancel_ahead)) {
        *rpc = (struct tl_rpc_connection){.scan = rpc->scan};
    } else {
        rpc->looked_ahead -= done;
    }
    if (is_blocked(conn)) {
        look_for_cancel(conn);
    }
    /* The same node leads again, so sending the client here once more would not help it. */
    if (conn->state == TL_CONNECTION_SESSION_LOST && tl_frontend_is_serving(conn->frontend) &&
        tl_connection_needs_input(conn) && done > 0) {
        tl_connection_begin_closing(conn);
    }
}

const struct tl_protocol tl_protocol_rpc = {.step = step,
                                            .end_run = end_run,
                                            .is_blocked = is_blocked,
                                            .post = post,
                                            .refuse = refuse,
                                            .abort = post_not_leader};

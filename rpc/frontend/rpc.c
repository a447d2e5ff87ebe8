/* A connection that speaks MessagePack-RPC. */
#include "rpc/frontend/link.h"
#include "rpc/msgpack/encode.h"

static void post(struct tl_connection *conn, struct tl_response response) {
    const struct tl_reply *reply = response.reply;
    struct tl_buf *bytes = &conn->outbox.bytes;
    size_t start = bytes->size;
    struct tl_reply room;
    bool last = tl_reply_ends_connection(reply);
    conn->saw_lost_log |= last && reply->shape == TL_SHAPE_FAULT &&
                          reply->fault->code == TL_FAULT_WENT_BACK && response.read_index != 0;
    reply = tl_connection_complete(conn, reply, &room);
    struct tl_reply dropped;
    if (conn->rpc.notifies && reply->ticket.id == TL_NOTIFICATION_ID && !reply->interim) {
        /* All that is sent is what the call changed of the session. */
        dropped = *reply;
        dropped.shape = TL_SHAPE_NOTHING;
        dropped.interim = true;
        dropped.partial = false;
        reply = &dropped;
    }
    tl_rpc_encode(reply, &conn->frontend->scratch, bytes);
    if (bytes->size > start) { /* or else the reply is a part that is kept for the last */
        tl_connection_hold_reply(conn,
                                 (struct tl_held_reply){response.read_index, reply->needs,
                                                        bytes->size - start, !reply->interim});
    }
    if (last) {
        tl_connection_begin_closing(conn);
    }
}

static void post_any(struct tl_connection *conn, struct tl_response response) {
    if (response.reply != NULL) {
        post(conn, response);
    }
}

/* For a reply that no session has a part in, and that so waits for nothing. */
static void post_own(struct tl_connection *conn, struct tl_reply reply) {
    post(conn, (struct tl_response){.reply = &reply});
}

static void post_last(struct tl_connection *conn, uint64_t id, const struct tl_fault *fault) {
    post_any(conn, conn->backend->refuse(conn->channel, id, fault));
    conn->state = TL_CONNECTION_DRAINING;
    tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
}

static void refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    post_last(conn, tl_rpc_peek_id(tl_buf_str(&conn->input)), fault);
}

/* A request that finds no slot is the connection's last. */
static bool take_slot(struct tl_connection *conn, uint64_t id, struct tl_str role) {
    struct tl_fault fault;
    bool taken = tl_connection_take_slot(conn, role, &fault);
    if (!taken) {
        post_last(conn, id, &fault);
    }
    return taken;
}

/* A wrong password costs the connection, so nothing sent behind it runs. */
static void refuse_login(struct tl_connection *conn, const char *doubt) {
    struct tl_fault fault;
    tl_connection_explain_mismatch(conn, doubt, &fault);
    /* A client with a lease would take an answer for a renewal. */
    if (!conn->backend->status(conn->channel).leased) {
        post_own(conn, (struct tl_reply){.ticket.id = conn->rpc.hello_id,
                                         .shape = TL_SHAPE_FAULT,
                                         .fault = &fault});
    }
}

/* Returns false if it must be run later. */
static bool run_hello(struct tl_connection *conn, struct tl_request request) {
    struct tl_frontend *frontend = conn->frontend;
    struct tl_hello hello = *request.hello;
    struct tl_fault fault;
    request.hello = &hello;
    /* A cluster's id never changes, so any node that knows it can answer. */
    if (!tl_identity_check(&tl_connection_cluster(conn)->identity, hello.cluster, &fault)) {
        post_own(conn, (struct tl_reply){
                           .ticket = request.ticket, .shape = TL_SHAPE_FAULT, .fault = &fault});
        return true;
    }
    if (hello.user.size > 0 && !frontend->host->may_log_in(conn->local)) {
        return false;
    }
    if (hello.user.size > 0 && !frontend->host->authenticate(conn->local, &hello)) {
        conn->rpc.mismatched = true;
        conn->rpc.hello_id = request.ticket.id;
        frontend->host->note_mismatch(conn->local);
        return true;
    }
    bool counts = hello.login.role.size > 0 || !tl_frontend_needs_login(frontend);
    if (!counts || take_slot(conn, request.ticket.id, hello.login.role)) {
        tl_buf_consume(&frontend->source, frontend->source.size);
        tl_source_of_request(&frontend->source, &request);
        post_any(conn, tl_connection_submit(conn, &request, tl_buf_str(&frontend->source)));
    }
    return true;
}

/* Returns false if it must be run later. */
static bool run_request(struct tl_connection *conn, const struct tl_request *request,
                        struct tl_str message) {
    enum tl_request_kind kind = request->ticket.kind;
    if (kind == TL_REQUEST_HELLO) {
        return run_hello(conn, *request);
    }
    if (kind == TL_REQUEST_STATUS) {
        post_own(conn, (struct tl_reply){.ticket = request->ticket, .shape = TL_SHAPE_CLUSTER});
    } else if (!tl_connection_is_pending(conn) || tl_frontend_needs_login(conn->frontend) ||
               take_slot(conn, request->ticket.id, TL_STR(""))) {
        post_any(conn, tl_connection_submit(conn, request, message));
    }
    return true;
}

static struct tl_protocol_step step(struct tl_connection *conn, struct tl_str input) {
    if (!conn->rpc.spoken && input.data[0] == TL_LINK_PREFACE[0] &&
        conn->frontend->host->knows_member != NULL) {
        tl_link_adopt(conn);
        return (struct tl_protocol_step){0};
    }
    conn->rpc.spoken = true;
    struct tl_decoded decoded = tl_rpc_decode(&conn->frontend->decoder, &conn->rpc.scan, input);
    conn->rpc.notifies |= decoded.notifies;
    size_t merged = decoded.repeated && tl_request_is_mergeable(decoded.request)
                        ? tl_connection_merge(conn, input)
                        : 0;
    if (merged > 0) {
        return (struct tl_protocol_step){.size = merged};
    }
    switch (decoded.status) {
    case TL_DECODED:
        if (!run_request(conn, decoded.request, (struct tl_str){input.data, decoded.size})) {
            break;
        }
        return (struct tl_protocol_step){decoded.size, tl_request_is_mergeable(decoded.request)
                                                           ? TL_STEP_RAN_LIGHT
                                                           : TL_STEP_RAN};
    case TL_DECODE_REFUSED:
        post_any(conn, conn->backend->refuse(conn->channel, decoded.id, decoded.fault));
        return (struct tl_protocol_step){.size = decoded.size};
    case TL_DECODE_BROKEN:
        post_last(conn, decoded.id, decoded.fault);
        break;
    case TL_DECODE_PARTIAL:
        return (struct tl_protocol_step){.outcome = TL_STEP_PARTIAL};
    }
    return (struct tl_protocol_step){.outcome = TL_STEP_STALLED};
}

static bool is_blocked(const struct tl_connection *conn) {
    return conn->rpc.mismatched || conn->backend->is_blocked(conn->channel);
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
        }
    } while (decoded.size > 0);
}

static void end_run(struct tl_connection *conn, size_t done) {
    struct tl_rpc_connection *rpc = &conn->rpc;
    if (done > 0 && done >= rpc->looked_ahead) {
        rpc->looked_ahead = 0;
        rpc->scan_ahead = (struct tl_frame_scan){0};
    } else {
        rpc->looked_ahead -= done;
    }
    if (conn->input.size > 0 && is_blocked(conn)) {
        look_for_cancel(conn);
    }
}

const struct tl_protocol tl_protocol_rpc = {.step = step,
                                            .end_run = end_run,
                                            .is_blocked = is_blocked,
                                            .post = post,
                                            .refuse = refuse,
                                            .refuse_login = refuse_login};

/* A link that speaks MessagePack-RPC. */
#include "node/link.h"
#include "node/login.h"
#include "node/mismatch.h"
#include "node/scans.h"
#include "rpc/server/encode.h"

static void post_as(struct tl_link *link, const struct tl_reply *reply, bool confirmed) {
    struct tl_buf *bytes = &link->outbox.bytes;
    size_t start = bytes->size;
    struct tl_reply room;
    tl_rpc_encode(tl_link_complete(link, reply, &room), &link->node->scratch, bytes);
    if (bytes->size == start) {
        return; /* it is a part that is kept for the last */
    }
    tl_link_hold(link,
                 (struct tl_held_reply){.needs = reply->needs,
                                        .wrote = reply->wrote,
                                        .id = reply->ticket.id,
                                        .size = bytes->size - start,
                                        .answers = !reply->interim},
                 confirmed);
}

/* The history needs no leader. But a client takes any answer within a session as a sign that its
 * lease was renewed. */
static void post(struct tl_link *link, const struct tl_reply *reply) {
    post_as(link, reply, link->session != NULL || reply->ticket.kind != TL_REQUEST_HISTORY);
}

static void post_fault(struct tl_link *link, uint64_t id, const struct tl_fault *fault) {
    post_as(link, &(struct tl_reply){.ticket.id = id, .shape = TL_SHAPE_FAULT, .fault = fault},
            false);
}

static void post_not_leader(void *link, uint64_t id, bool maybe_took_effect) {
    struct tl_fault fault;
    tl_link_explain_not_leader(link, maybe_took_effect, &fault);
    post_fault(link, id, &fault);
}

/* For a message that is no valid request. Within a session it is confirmed like any other answer,
 * since a client takes an answer as a sign that its lease was renewed. */
static void post_refusal(struct tl_link *link, uint64_t id, const struct tl_fault *fault) {
    if (link->session != NULL) {
        post(link, tl_engine_refuse(link->node->engine, link->session, id, fault));
    } else if (link->deposed) {
        post_not_leader(link, id, false);
    } else {
        post_fault(link, id, fault);
    }
}

static void refuse(struct tl_link *link, const struct tl_fault *fault) {
    post_refusal(link, tl_rpc_peek_id(tl_buf_str(&link->input)), fault);
}

/* A request that finds no place is the link's last. */
static bool take_place(struct tl_link *link, uint64_t id, struct tl_str role) {
    struct tl_fault fault;
    bool placed = tl_link_take_place(link, role, &fault);
    if (!placed) {
        post_refusal(link, id, &fault);
        tl_link_begin_closing(link);
    }
    return placed;
}

/* A wrong password, cluster or log costs the connection, so nothing sent behind it runs. */
static void run_hello(struct tl_link *link, struct tl_request request) {
    struct tl_hello hello = *request.hello;
    struct tl_verifier_text room;
    struct tl_fault fault;
    const struct tl_reply *reply;
    request.hello = &hello;
    bool admitted =
        hello.user.size == 0 || tl_logins_check(link->node->logins, hello.user, hello.password,
                                                &hello.login, &room, &fault);
    if (admitted && hello.login.role.size > 0 &&
        !take_place(link, request.ticket.id, hello.login.role)) {
        return;
    }
    if (admitted) {
        reply = tl_link_execute(link, &request);
    } else {
        tl_node_note_bad_login(link->node, link->address);
        /* It rests on the roles that this node knows, so it is confirmed like any answer. */
        reply =
            tl_engine_refuse(link->node->engine, tl_link_session(link), request.ticket.id, &fault);
    }
    bool failed = reply->shape == TL_SHAPE_FAULT;
    link->saw_lost_log = failed && reply->fault->code == TL_FAULT_WENT_BACK;
    bool last =
        !admitted || link->saw_lost_log || (failed && reply->fault->code == TL_FAULT_WRONG_CLUSTER);
    post(link, reply);
    if (last) {
        tl_link_begin_closing(link);
    }
}

/* A follower has no session to give, but answers queries of the history. */
static void note_login(struct tl_link *link, const struct tl_hello *hello) {
    if (hello->user.size == 0) {
        return;
    }
    tl_logins_claim(link->node->logins, hello->user, &link->claim);
    link->logged_in =
        tl_node_admits(link->node, link->address, hello->user, hello->password, NULL, NULL);
    if (!link->logged_in) {
        tl_link_begin_closing(link);
    } else if (tl_node_needs_login(link->node)) {
        take_place(link, 0, hello->user);
    }
}

/* A request that waits has no reply yet. */
static void post_if_any(struct tl_link *link, const struct tl_reply *reply) {
    if (reply != NULL) {
        post(link, reply);
    }
}

static void run_as_leader(struct tl_link *link, const struct tl_request *request) {
    switch (request->ticket.kind) {
    case TL_REQUEST_HELLO:
        run_hello(link, *request);
        return;
    case TL_REQUEST_HISTORY:
        post_if_any(link, tl_link_query(link, request));
        return;
    case TL_REQUEST_CANCEL:
        tl_link_cancel_query(link, request->cancelled_id);
        break;
    default:
        break;
    }
    post_if_any(link, tl_link_execute(link, request));
}

/* Only the history needs no leader. Returns false if the request must be run later. */
static bool run_as_follower(struct tl_link *link, const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    if (kind == TL_REQUEST_HISTORY && !link->deposed) {
        post_if_any(link, tl_link_query(link, request));
    } else if (kind == TL_REQUEST_CANCEL && tl_link_cancel_query(link, request->cancelled_id)) {
        post_as(link, &(struct tl_reply){.ticket = request->ticket}, false);
    } else if (tl_link_park(link)) {
        return false;
    } else {
        post_not_leader(link, request->ticket.id, false);
        if (kind == TL_REQUEST_HELLO) {
            note_login(link, request->hello);
        }
    }
    return true;
}

/* A cluster's id never changes, so any node that knows it can answer. */
static bool is_for_another_cluster(const struct tl_link *link, const struct tl_hello *hello,
                                   struct tl_fault *fault) {
    struct tl_identity identity = tl_image_identity(&link->node->image);
    return !tl_identity_check(&identity, hello->cluster, fault);
}

/* Where no login is needed. A follower that is full still sends its clients to the leader. */
static bool needs_place(const struct tl_link *link, enum tl_request_kind kind) {
    return tl_link_is_pending(link) && !tl_node_needs_login(link->node) &&
           (link->node->engine != NULL || kind == TL_REQUEST_HISTORY);
}

static bool run_request(struct tl_link *link, const struct tl_request *request) {
    struct tl_fault fault;
    if (request->ticket.kind == TL_REQUEST_HELLO &&
        is_for_another_cluster(link, request->hello, &fault)) {
        post_fault(link, request->ticket.id, &fault);
        tl_link_begin_closing(link);
    } else if (request->ticket.kind == TL_REQUEST_STATUS) {
        post_as(link, &(struct tl_reply){.ticket = request->ticket, .shape = TL_SHAPE_CLUSTER},
                false);
    } else if (needs_place(link, request->ticket.kind) &&
               !take_place(link, request->ticket.id, TL_STR(""))) {
        return true;
    } else if (link->node->engine != NULL && !link->deposed) {
        run_as_leader(link, request);
    } else {
        return run_as_follower(link, request);
    }
    return true;
}

static bool is_light(const struct tl_request *request) {
    return !request->tracked &&
           (request->ticket.kind == TL_REQUEST_TS || request->ticket.kind == TL_REQUEST_NEXT);
}

static struct tl_link_step step(struct tl_link *link, struct tl_str input) {
    struct tl_decoded decoded = tl_rpc_decode(&link->node->decoder, &link->rpc.scan, input);
    size_t merged = decoded.repeated && is_light(decoded.request) ? tl_link_merge(link, input) : 0;
    if (merged > 0) {
        return (struct tl_link_step){.size = merged};
    }
    switch (decoded.status) {
    case TL_DECODED:
        if (!run_request(link, decoded.request)) {
            break;
        }
        return (struct tl_link_step){.size = decoded.size, .light = is_light(decoded.request)};
    case TL_DECODE_REFUSED:
        post_refusal(link, decoded.id, decoded.fault);
        return (struct tl_link_step){.size = decoded.size};
    case TL_DECODE_BROKEN:
        post_refusal(link, decoded.id, decoded.fault);
        tl_link_begin_closing(link);
        break;
    case TL_DECODE_PARTIAL:
        break;
    }
    return (struct tl_link_step){.stalled = true, .hungry = decoded.status == TL_DECODE_PARTIAL};
}

static bool is_blocked(const struct tl_link *link) {
    return link->session != NULL && tl_engine_is_blocked(link->session);
}

/* A `cancel` must reach the `next` that it is queued behind. It is answered in its turn. */
static void look_for_cancel(struct tl_link *link) {
    struct tl_node *node = link->node;
    struct tl_rpc_link *rpc = &link->rpc;
    struct tl_decoded decoded;
    do {
        decoded = tl_rpc_decode(&node->decoder, &rpc->scan_ahead,
                                tl_str_after(tl_buf_str(&link->input), rpc->looked_ahead));
        rpc->looked_ahead += decoded.size;
        if (decoded.status == TL_DECODED && decoded.request->ticket.kind == TL_REQUEST_CANCEL) {
            tl_engine_cancel(node->engine, link->session, decoded.request->cancelled_id);
            tl_link_cancel_query(link, decoded.request->cancelled_id);
            rpc->cancel_ahead = true;
        }
    } while (decoded.size > 0);
}

static void end_turn(struct tl_link *link, size_t done) {
    struct tl_rpc_link *rpc = &link->rpc;
    if (done > 0 && (done >= rpc->looked_ahead || rpc->cancel_ahead)) {
        *rpc = (struct tl_rpc_link){.scan = rpc->scan};
    } else {
        rpc->looked_ahead -= done;
    }
    if (is_blocked(link)) {
        look_for_cancel(link);
    }
    /* The same node leads again, so sending the client here once more would not help it. */
    if (link->deposed && link->node->engine != NULL && link->hungry && done > 0) {
        tl_link_begin_closing(link);
    }
}

static bool wants_news(const struct tl_link *link) {
    (void)link;
    return true;
}

static void fail_waiting(void *link, struct tl_ticket ticket) {
    post_not_leader(link, ticket.id, tl_waiter_is_in_doubt(ticket));
}

static void depose(struct tl_link *link) {
    tl_outbox_recall(&link->outbox, link->node->released_round, link->node->proposed,
                     post_not_leader, link);
    if (link->session != NULL) {
        tl_engine_each_waiting(link->session, fail_waiting);
        tl_link_drop_queries(link, post_not_leader);
        /* A client that only listens would never learn that its watch is over. */
        link->closing |= tl_engine_is_watching(link->session);
    }
}

const struct tl_link_protocol tl_link_rpc = {.step = step,
                                             .end_turn = end_turn,
                                             .is_blocked = is_blocked,
                                             .wants_news = wants_news,
                                             .post = post,
                                             .refuse = refuse,
                                             .depose = depose};

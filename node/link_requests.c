/* A link's requests: cut from its input and run in order, a turn at a time. */
#include "node/link.h"

enum {
    /* Input beyond a backlog, of all links together, in largest messages. */
    LARGE_MESSAGES_MAX = 8,
    /* Calls of ts and next between two looks at the clock. */
    LIGHT_RUN = 16,
};

/* The longest that one link runs requests before the others get a turn. */
#define TURN_NS TL_MILLISECOND_NS

static void count_input(struct tl_link *link) {
    size_t large = link->input.size > TL_BACKLOG_MAX ? link->input.size - TL_BACKLOG_MAX : 0;
    link->node->buffered_bytes += large - link->counted_bytes;
    link->counted_bytes = large;
    tl_link_delist(link, TL_LINKS_GATHERING);
    if (large > 0 && link->hungry) {
        tl_link_enlist(link, TL_LINKS_GATHERING);
    }
}

void tl_link_drop_input(struct tl_link *link) {
    tl_buf_free(&link->input);
    count_input(link);
}

/* Makes room at the cost of the large messages that have longest made no progress. */
static void limit_large_messages(struct tl_node *node) {
    struct tl_link *link;
    while (node->buffered_bytes > LARGE_MESSAGES_MAX * (size_t)node->config.max_message_bytes &&
           (link = tl_link_take_first(node, TL_LINKS_GATHERING)) != NULL) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_LIMIT_EXCEEDED,
                     "too many large messages are arriving at once; send this one again later");
        tl_link_refuse(link, tl_rpc_peek_id(tl_buf_str(&link->input)), &fault);
        tl_link_drop_input(link);
    }
}

/* Returns false if the request must be run later. */
static bool run_request(struct tl_link *link, const struct tl_request *request) {
    struct tl_node *node = link->node;
    if (request->ticket.kind == TL_REQUEST_STATUS) {
        tl_link_post_unconfirmed(link, &(struct tl_reply){.ticket = request->ticket,
                                                          .shape = TL_SHAPE_CLUSTER,
                                                          .cluster = tl_node_cluster(node)});
        return true;
    }
    if (node->engine == NULL || link->deposed) {
        if (!link->deposed && tl_node_is_taking_office(node)) {
            tl_link_enlist(link, TL_LINKS_PARKED);
            return false;
        }
        tl_link_post_not_leader(link, request->ticket.id, false);
        return true;
    }
    if (link->session == NULL) {
        link->session = tl_engine_join(node->engine, link, link->address);
    }
    const struct tl_reply *reply = tl_engine_execute(node->engine, link->session, request);
    if (reply != NULL) {
        tl_link_post(link, reply);
    }
    return true;
}

static bool is_blocked(const struct tl_link *link) {
    return link->session != NULL && tl_engine_is_blocked(link->session);
}

static struct tl_str after(struct tl_str text, size_t size) {
    return size < text.size ? (struct tl_str){text.data + size, text.size - size} : TL_STR("");
}

/* Returns whether the message is done with. */
static bool handle(struct tl_link *link, const struct tl_decoded *decoded) {
    if (decoded->status == TL_DECODED) {
        return run_request(link, decoded->request);
    }
    if (decoded->status == TL_DECODE_REFUSED) {
        tl_link_post_refusal(link, decoded->id, decoded->fault);
    } else if (decoded->status == TL_DECODE_BROKEN) {
        tl_link_refuse(link, decoded->id, decoded->fault);
    }
    return decoded->status == TL_DECODE_REFUSED;
}

static bool is_light(const struct tl_request *request) {
    return request != NULL && !request->tracked &&
           (request->ticket.kind == TL_REQUEST_TS || request->ticket.kind == TL_REQUEST_NEXT);
}

/* Returns how much of `input` it has run. */
static size_t run_requests(struct tl_link *link, struct tl_str input) {
    struct tl_node *node = link->node;
    int64_t started_ns = tl_node_refresh(node);
    size_t done = 0;
    unsigned light_run = 0;
    link->hungry = input.size == 0;
    while (!link->closing && !is_blocked(link) && !tl_link_is_backed_up(link)) {
        struct tl_decoded decoded = tl_rpc_decode(&node->decoder, &link->scan, after(input, done));
        link->hungry = decoded.status == TL_DECODE_PARTIAL;
        if (!handle(link, &decoded)) {
            break;
        }
        done += decoded.size;
        link->hungry = done == input.size;
        /* Reading the clock each time would cost ts and next as much as they take. */
        if ((!is_light(decoded.request) || ++light_run % LIGHT_RUN == 0) && !link->hungry &&
            tl_node_time_ns(node) - started_ns >= TURN_NS) {
            tl_link_enlist(link, TL_LINKS_RUNNABLE);
            break;
        }
    }
    node->busy_ns += tl_node_time_ns(node) - started_ns;
    return done;
}

/* A `cancel` must reach the `next` that it is queued behind. It is answered in its turn. */
static void look_for_cancel(struct tl_link *link) {
    struct tl_node *node = link->node;
    struct tl_decoded decoded;
    do {
        decoded = tl_rpc_decode(&node->decoder, &link->scan_ahead,
                                after(tl_buf_str(&link->input), link->looked_ahead));
        link->looked_ahead += decoded.size;
        if (decoded.status == TL_DECODED && decoded.request->ticket.kind == TL_REQUEST_CANCEL) {
            tl_engine_cancel(node->engine, link->session, (uint64_t)decoded.request->number);
            link->cancel_ahead = true;
        }
    } while (decoded.size > 0);
}

/* Does what is left after `done` bytes of input have been run. */
static void conclude(struct tl_link *link, size_t done) {
    struct tl_node *node = link->node;
    if (done > 0 && (done >= link->looked_ahead || link->cancel_ahead)) {
        link->scan_ahead = (struct tl_frame_scan){0};
        link->looked_ahead = 0;
        link->cancel_ahead = false;
    } else {
        link->looked_ahead -= done;
    }
    if (is_blocked(link)) {
        look_for_cancel(link);
    }
    count_input(link);
    limit_large_messages(node);
    if (link->input_ended && link->hungry && !is_blocked(link)) {
        tl_link_begin_closing(link);
    }
    /* The same node leads again, so sending the client here once more would not help it. */
    if (link->deposed && node->engine != NULL && link->hungry && done > 0) {
        tl_link_begin_closing(link);
    }
    if (link->closing) {
        tl_link_drop_input(link);
    }
    tl_link_post_news(link);
    tl_link_enlist(link, TL_LINKS_STIRRED);
}

void tl_link_run(struct tl_link *link) {
    size_t done = run_requests(link, tl_buf_str(&link->input));
    tl_buf_consume(&link->input, done);
    conclude(link, done);
}

void tl_link_receive(struct tl_link *link, struct tl_str bytes) {
    if (link->node->busy_ns >= TL_PASS_NS) {
        tl_buf_append(&link->input, bytes.data, bytes.size);
        link->hungry = false;
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
        tl_link_enlist(link, TL_LINKS_STIRRED);
    } else if (link->input.size > 0) {
        tl_buf_append(&link->input, bytes.data, bytes.size);
        tl_link_run(link);
    } else {
        size_t done = run_requests(link, bytes);
        struct tl_str rest = after(bytes, done);
        tl_buf_append(&link->input, rest.data, rest.size);
        conclude(link, done);
    }
    if (link->session != NULL) {
        tl_engine_heard(link->node->engine, link->session);
    }
}

void tl_link_end_input(struct tl_link *link) {
    link->input_ended = true;
    tl_link_run(link);
}

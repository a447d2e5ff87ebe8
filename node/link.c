/* A client's connection: requests are cut from its input and run in order, and their replies wait
 * in its outbox. */
#include "base/log.h"
#include "base/number.h"
#include "node/internal.h"
#include "rpc/server/encode.h"

enum {
    /* Unsent output at which a link stops running requests. */
    OUTPUT_MAX = 512 * 1024,
    /* Whole requests that a link keeps while it cannot run them, before it stops reading. */
    BACKLOG_MAX = 64 * 1024,
    /* Input beyond a backlog, of all links together, in largest messages. */
    LARGE_MESSAGES_MAX = 8,
    /* Output that clients have left unread, all together. */
    UNREAD_MAX = 128 * 1024 * 1024,
    /* Calls of ts and next between two looks at the clock. */
    LIGHT_RUN = 16,
};

/* The longest that one link runs requests before the others get a turn. */
#define TURN_NS TL_MILLISECOND_NS

struct tl_link {
    struct tl_node *node;
    void *owner;
    char *address;
    struct tl_session *session; /* from its first request to a leader */
    struct tl_outbox outbox;
    size_t unread_bytes; /* its share of the node's */

    struct tl_buf input;
    size_t counted_bytes;      /* its share of the node's buffered_bytes */
    struct tl_frame_scan scan; /* of the first message in `input` */
    size_t looked_ahead;       /* input that has been searched for `cancel` */
    struct tl_frame_scan scan_ahead;
    bool cancel_ahead; /* one was found, and may be meant for a request that has yet to wait */

    bool hungry; /* its input holds no whole message */
    bool input_ended;
    bool has_news;
    bool deposed; /* its session ended with a reign, and nothing later may take effect */
    bool closing; /* it runs nothing more */

    struct tl_link_entry entries[TL_LINK_LISTS];
};

void tl_link_enlist(struct tl_link *link, enum tl_link_list list) {
    struct tl_link_entry *entry = &link->entries[list];
    if (entry->link == NULL) {
        entry->link = link;
        TAILQ_INSERT_TAIL(&link->node->lists[list], entry, next);
    }
}

static void delist(struct tl_link *link, enum tl_link_list list) {
    struct tl_link_entry *entry = &link->entries[list];
    if (entry->link != NULL) {
        entry->link = NULL;
        TAILQ_REMOVE(&link->node->lists[list], entry, next);
    }
}

struct tl_link *tl_link_take_first(struct tl_node *node, enum tl_link_list list) {
    const struct tl_link_entry *entry = TAILQ_FIRST(&node->lists[list]);
    struct tl_link *link = entry != NULL ? entry->link : NULL;
    if (link != NULL) {
        delist(link, list);
    }
    return link;
}

void *tl_node_next_stirred(struct tl_node *node) {
    const struct tl_link *link = tl_link_take_first(node, TL_LINKS_STIRRED);
    return link != NULL ? link->owner : NULL;
}

/* Replies. */

static void post(struct tl_link *link, const struct tl_reply *reply, uint64_t round) {
    struct tl_outbox *outbox = &link->outbox;
    size_t start = outbox->bytes.size;
    tl_rpc_encode(reply, &link->node->scratch, &outbox->bytes);
    tl_outbox_hold(outbox, (struct tl_held_reply){.round = round,
                                                  .needs = reply->needs,
                                                  .wrote = reply->wrote,
                                                  .id = reply->ticket.id,
                                                  .size = outbox->bytes.size - start,
                                                  .answers = !reply->interim});
    tl_link_enlist(link, TL_LINKS_HOLDING);
}

/* For a reply that does not rest on this node being the leader. */
static void post_unconfirmed(struct tl_link *link, const struct tl_reply *reply) {
    post(link, reply, 0);
    tl_link_release(link, 0, 0);
}

static void post_fault(struct tl_link *link, uint64_t id, const struct tl_fault *fault) {
    post_unconfirmed(link,
                     &(struct tl_reply){.ticket.id = id, .shape = TL_SHAPE_FAULT, .fault = fault});
}

static void post_from_engine(struct tl_link *link, const struct tl_reply *reply) {
    struct tl_reply completed;
    if (reply->shape == TL_SHAPE_WELCOME || reply->shape == TL_SHAPE_CLUSTER) {
        completed = *reply;
        completed.cluster = tl_node_cluster(link->node);
        reply = &completed;
    }
    post(link, reply, tl_replica_request_round(link->node->replica));
}

static void post_not_leader(struct tl_link *link, uint64_t id, bool maybe_took_effect) {
    const struct tl_cluster_state *cluster = tl_node_cluster(link->node);
    struct tl_fault fault;
    if (maybe_took_effect) {
        tl_fault_set(&fault, TL_FAULT_UNAVAILABLE,
                     "%s stopped leading with this request under way, so it may or may not have "
                     "taken effect; connect to the new leader",
                     cluster->address);
    } else if (cluster->leader != NULL && strcmp(cluster->leader, cluster->address) != 0) {
        tl_fault_set(&fault, TL_FAULT_NOT_LEADER, "%s is not the leader; connect to %s",
                     cluster->address, cluster->leader);
    } else if (link->deposed) {
        tl_fault_set(&fault, TL_FAULT_NOT_LEADER,
                     "this session ended when %s stopped leading; connect again", cluster->address);
    } else {
        tl_fault_set(&fault, TL_FAULT_NOT_LEADER, "%s knows of no leader that serves: %s",
                     cluster->address,
                     cluster->waiting != NULL ? cluster->waiting : "try again in a moment");
    }
    fault.leader = cluster->leader;
    post_fault(link, id, &fault);
}

static bool has_work(const struct tl_link *link) {
    return !link->closing && (!link->hungry || link->has_news);
}

void tl_link_release(struct tl_link *link, uint64_t confirmed_round, uint64_t committed) {
    if (!tl_outbox_release(&link->outbox, confirmed_round, committed)) {
        return;
    }
    tl_link_enlist(link, TL_LINKS_STIRRED);
    if (!tl_outbox_is_holding(&link->outbox)) {
        delist(link, TL_LINKS_HOLDING);
    }
}

/* Endings. */

static void count_input(struct tl_link *link) {
    size_t large = link->input.size > BACKLOG_MAX ? link->input.size - BACKLOG_MAX : 0;
    link->node->buffered_bytes += large - link->counted_bytes;
    link->counted_bytes = large;
    delist(link, TL_LINKS_GATHERING);
    if (large > 0 && link->hungry) {
        tl_link_enlist(link, TL_LINKS_GATHERING);
    }
}

static void drop_input(struct tl_link *link) {
    tl_buf_free(&link->input);
    count_input(link);
}

/* Replies that it has made still go out. */
static void begin_closing(struct tl_link *link) {
    if (link->session != NULL) {
        tl_engine_leave(link->node->engine, link->session);
        link->session = NULL;
    }
    link->closing = true;
    tl_link_enlist(link, TL_LINKS_STIRRED);
}

static void refuse_stream(struct tl_link *link, struct tl_str input, const struct tl_fault *fault) {
    post_fault(link, tl_rpc_salvage_id(&link->node->decoder, input), fault);
    begin_closing(link);
}

static void replace_held(void *link, uint64_t id, bool in_doubt) {
    post_not_leader(link, id, in_doubt);
}

static void fail_waiting(void *link, struct tl_ticket ticket) {
    post_not_leader(link, ticket.id, ticket.kind != TL_REQUEST_NEXT);
}

void tl_link_depose(struct tl_link *link) {
    link->deposed |= link->session != NULL;
    delist(link, TL_LINKS_HOLDING);
    tl_outbox_recall(&link->outbox, link->node->released_round, link->node->proposed, replace_held,
                     link);
    if (link->session != NULL) {
        tl_engine_each_waiting(link->session, fail_waiting);
        /* A client that only listens would never learn that its watch is over. */
        link->closing |= tl_engine_is_watching(link->session);
        link->session = NULL;
        link->has_news = false;
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
    tl_link_enlist(link, TL_LINKS_STIRRED);
}

void tl_link_handle_event(const struct tl_engine_event *event) {
    struct tl_link *link = event->owner;
    switch (event->kind) {
    case TL_ENGINE_REPLY:
        post_from_engine(link, event->reply);
        break;
    case TL_ENGINE_NEWS:
        link->has_news = true;
        break;
    case TL_ENGINE_ENDED:
        begin_closing(link);
        break;
    }
    if (has_work(link) || link->input_ended) {
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
}

/* Requests. */

/* Returns false if the request must be run later. */
static bool run_request(struct tl_link *link, const struct tl_request *request) {
    struct tl_node *node = link->node;
    if (request->ticket.kind == TL_REQUEST_STATUS) {
        post_unconfirmed(link, &(struct tl_reply){.ticket = request->ticket,
                                                  .shape = TL_SHAPE_CLUSTER,
                                                  .cluster = tl_node_cluster(node)});
        return true;
    }
    if (node->engine == NULL || link->deposed) {
        if (!link->deposed && tl_node_is_taking_office(node)) {
            tl_link_enlist(link, TL_LINKS_PARKED);
            return false;
        }
        post_not_leader(link, request->ticket.id, false);
        return true;
    }
    if (link->session == NULL) {
        link->session = tl_engine_join(node->engine, link, link->address);
    }
    const struct tl_reply *reply = tl_engine_execute(node->engine, link->session, request);
    if (reply != NULL) {
        post_from_engine(link, reply);
    }
    return true;
}

static bool is_blocked(const struct tl_link *link) {
    return link->session != NULL && tl_engine_is_blocked(link->session);
}

static bool is_backed_up(const struct tl_link *link) {
    return link->outbox.bytes.size >= OUTPUT_MAX;
}

static struct tl_str after(struct tl_str text, size_t size) {
    return size < text.size ? (struct tl_str){text.data + size, text.size - size} : TL_STR("");
}

/* Cuts the first message from `input`. Returns its size, or 0 if there is none to run. */
static size_t cut(struct tl_link *link, struct tl_str input) {
    struct tl_fault fault;
    size_t size = 0;
    enum tl_frame_status status = TL_FRAME_PARTIAL;
    if (input.size > 0) {
        status = tl_rpc_may_start(input, &fault)
                     ? tl_frame_scan(&link->scan, input, &link->node->frame_limits, &size, &fault)
                     : TL_FRAME_REFUSED;
    }
    if (status == TL_FRAME_REFUSED) {
        refuse_stream(link, input, &fault);
    }
    link->hungry = status == TL_FRAME_PARTIAL;
    return size;
}

/* Returns how much of `input` it has run. */
static size_t run_requests(struct tl_link *link, struct tl_str input) {
    struct tl_node *node = link->node;
    int64_t started_ns = tl_node_refresh(node);
    size_t done = 0;
    unsigned light_run = 0;
    link->hungry = input.size == 0;
    while (!link->closing && !is_blocked(link) && !is_backed_up(link)) {
        struct tl_str message = after(input, done);
        message.size = cut(link, message);
        if (message.size == 0) {
            break;
        }
        struct tl_request request;
        struct tl_fault fault;
        enum tl_decoded decoded = tl_rpc_decode(&node->decoder, message, &request, &fault);
        if (decoded == TL_DECODE_GARBAGE) {
            refuse_stream(link, message, &fault);
        } else if (decoded == TL_DECODE_REFUSED) {
            post_fault(link, request.ticket.id, &fault);
        } else if (!run_request(link, &request)) {
            break;
        }
        done += message.size;
        link->hungry = done == input.size;
        /* Reading the clock each time would cost ts and next as much as they take. */
        bool light = request.ticket.kind == TL_REQUEST_TS || request.ticket.kind == TL_REQUEST_NEXT;
        if ((!light || ++light_run % LIGHT_RUN == 0) && !link->hungry &&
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
    struct tl_str rest;
    struct tl_request request;
    struct tl_fault fault;
    size_t size;
    while (rest = after(tl_buf_str(&link->input), link->looked_ahead),
           tl_frame_scan(&link->scan_ahead, rest, &node->frame_limits, &size, &fault) ==
               TL_FRAME_WHOLE) {
        link->looked_ahead += size;
        if (tl_rpc_decode(&node->decoder, (struct tl_str){rest.data, size}, &request, &fault) ==
                TL_DECODED &&
            request.ticket.kind == TL_REQUEST_CANCEL) {
            tl_engine_cancel(node->engine, link->session, (uint64_t)request.number);
            link->cancel_ahead = true;
        }
    }
}

static void send_news(struct tl_link *link) {
    /* While one is on its way, later moves merge into the next. */
    if (!link->has_news || link->session == NULL || link->outbox.held_notifications > 0 ||
        link->outbox.released > 0) {
        return;
    }
    while (link->has_news && !is_backed_up(link)) {
        const struct tl_reply *news = tl_engine_news(link->node->engine, link->session);
        link->has_news = news != NULL;
        if (news != NULL) {
            post_from_engine(link, news);
        }
    }
}

/* Makes room at the cost of the large messages that have longest made no progress. */
static void limit_large_messages(struct tl_node *node) {
    struct tl_link *link;
    while (node->buffered_bytes > LARGE_MESSAGES_MAX * (size_t)node->config.max_message_bytes &&
           (link = tl_link_take_first(node, TL_LINKS_GATHERING)) != NULL) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_LIMIT_EXCEEDED,
                     "too many large messages are arriving at once; send this one again later");
        refuse_stream(link, tl_buf_str(&link->input), &fault);
        drop_input(link);
    }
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
        begin_closing(link);
    }
    /* The same node leads again, so sending the client here once more would not help it. */
    if (link->deposed && node->engine != NULL && link->hungry && done > 0) {
        begin_closing(link);
    }
    if (link->closing) {
        drop_input(link);
    }
    send_news(link);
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

bool tl_link_wants_input(const struct tl_link *link) {
    return !link->closing && !link->input_ended && (link->hungry || link->input.size < BACKLOG_MAX);
}

struct tl_str tl_link_output(const struct tl_link *link) {
    return (struct tl_str){link->outbox.bytes.data, link->outbox.released};
}

static void count_unread(struct tl_link *link) {
    size_t unread = link->outbox.released > 0 ? link->outbox.bytes.size : 0;
    link->node->unread_bytes += unread - link->unread_bytes;
    link->unread_bytes = unread;
    if (unread > 0) {
        tl_link_enlist(link, TL_LINKS_CLOGGED);
    } else {
        delist(link, TL_LINKS_CLOGGED);
    }
}

/* Ends the link, and drops all that it has yet to run or send. */
static void abandon(struct tl_link *link) {
    begin_closing(link);
    drop_input(link);
    delist(link, TL_LINKS_HOLDING);
    tl_outbox_free(&link->outbox);
    link->outbox = (struct tl_outbox){0};
    count_unread(link);
}

/* Makes room at the cost of the clients that have longest read nothing. The last one stays, so a
 * reply of any size can be read. */
static void limit_unread_output(struct tl_node *node) {
    while (node->unread_bytes > UNREAD_MAX) {
        struct tl_link *link = TAILQ_FIRST(&node->lists[TL_LINKS_CLOGGED])->link;
        if (link->unread_bytes == node->unread_bytes) {
            return;
        }
        tl_log(TL_LOG_WARNING,
               "closed the connection of %s: too many replies are unread, and it has gone longest "
               "without reading its own",
               link->address);
        abandon(link);
    }
}

void tl_link_sent(struct tl_link *link, size_t size) {
    tl_outbox_sent(&link->outbox, size);
    if (size > 0) {
        delist(link, TL_LINKS_CLOGGED);
    }
    count_unread(link);
    limit_unread_output(link->node);
    if (has_work(link) && !is_backed_up(link)) {
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
}

bool tl_link_is_finished(const struct tl_link *link) {
    return link->closing && link->outbox.bytes.size == 0;
}

struct tl_link *tl_link_open(struct tl_node *node, void *owner, const char *address) {
    struct tl_link *link = TL_NEW(struct tl_link);
    link->node = node;
    link->owner = owner;
    link->address = tl_copy(tl_str_of(address));
    link->hungry = true;
    tl_link_enlist(link, TL_LINKS_ALL);
    if (++node->link_count > node->config.max_connections) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_LIMIT_EXCEEDED,
                     "this node has its %u connections; close some, or raise --max-connections",
                     node->config.max_connections);
        refuse_stream(link, TL_STR(""), &fault);
    }
    return link;
}

void tl_link_close(struct tl_link *link) {
    abandon(link);
    for (enum tl_link_list list = 0; list < TL_LINK_LISTS; list++) {
        delist(link, list);
    }
    link->node->link_count--;
    free(link->address);
    free(link);
}

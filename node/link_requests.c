/* A link's requests: cut from its input and run in order, a turn at a time. */
#include "node/link.h"

enum {
    /* Input beyond a backlog, of all links together, in largest messages. */
    LARGE_MESSAGES_MAX = 8,
    /* Calls of ts and next between two looks at the clock. */
    LIGHT_RUN = 16,
};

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
        tl_link_refuse(link, &fault);
        tl_link_drop_input(link);
    }
}

bool tl_link_park(struct tl_link *link) {
    bool parks = !link->deposed && tl_node_is_taking_office(link->node);
    if (parks) {
        tl_link_enlist(link, TL_LINKS_PARKED);
    }
    return parks;
}

/* Returns how much of `input` it has run. */
static size_t run_requests(struct tl_link *link, struct tl_str input) {
    struct tl_node *node = link->node;
    const struct tl_link_protocol *protocol = link->protocol;
    int64_t started_ns = tl_node_refresh(node);
    int64_t turn_ns = tl_turn_ns(&node->turns, &link->habit, started_ns);
    size_t done = 0;
    unsigned light_run = 0;
    link->hungry = input.size == 0;
    while (!link->hungry && !link->closing && !protocol->is_blocked(link) &&
           !tl_link_is_backed_up(link)) {
        struct tl_link_step step = protocol->step(link, tl_str_after(input, done));
        done += step.size;
        link->hungry = step.hungry || done == input.size;
        if (step.stalled) {
            break;
        }
        /* Reading the clock each time would cost ts and next as much as they take. */
        if ((!step.light || ++light_run % LIGHT_RUN == 0) && !link->hungry &&
            tl_node_time_ns(node) - started_ns >= turn_ns) {
            tl_link_enlist(link, TL_LINKS_RUNNABLE);
            break;
        }
    }
    node->turns.busy_ns += tl_node_time_ns(node) - started_ns;
    return done;
}

/* Does what is left after `done` bytes of input have been run. */
static void conclude(struct tl_link *link, size_t done) {
    link->protocol->end_turn(link, done);
    count_input(link);
    limit_large_messages(link->node);
    if (link->input_ended && link->hungry && !link->protocol->is_blocked(link)) {
        tl_link_begin_closing(link);
    }
    if (link->closing) {
        tl_link_drop_input(link);
    }
    if (link->session != NULL && !tl_link_is_backed_up(link)) {
        tl_engine_continue(link->node->engine, link->session, link->protocol->wants_part);
    }
    tl_link_post_news(link);
    tl_link_enlist(link, TL_LINKS_STIRRED);
}

void tl_link_run(struct tl_link *link) {
    size_t done = run_requests(link, tl_buf_str(&link->input));
    tl_buf_consume(&link->input, done);
    conclude(link, done);
}

/* It must wait for its turn in the queue. */
static void defer(struct tl_link *link) {
    tl_link_enlist(link, TL_LINKS_RUNNABLE);
    tl_link_enlist(link, TL_LINKS_STIRRED);
}

static bool may_run_now(struct tl_link *link, size_t arrived) {
    return tl_turns_admit(&link->node->turns, &link->habit, link->input.size + arrived,
                          tl_node_time_ns(link->node));
}

void tl_link_receive(struct tl_link *link, struct tl_str bytes) {
    if (!may_run_now(link, bytes.size)) {
        tl_buf_append(&link->input, bytes.data, bytes.size);
        link->hungry = false;
        defer(link);
    } else if (link->input.size > 0) {
        tl_buf_append(&link->input, bytes.data, bytes.size);
        tl_link_run(link);
    } else {
        size_t done = run_requests(link, bytes);
        struct tl_str rest = tl_str_after(bytes, done);
        tl_buf_append(&link->input, rest.data, rest.size);
        conclude(link, done);
    }
    if (link->session != NULL) {
        tl_engine_heard(link->node->engine, link->session);
    }
}

void tl_link_end_input(struct tl_link *link) {
    link->input_ended = true;
    if (may_run_now(link, 0)) {
        tl_link_run(link);
    } else {
        defer(link);
    }
}

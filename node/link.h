/* A client's connection, without its socket. node/node.h has the calls of its owner. */
#ifndef TL_NODE_LINK_H
#define TL_NODE_LINK_H

#include "node/internal.h"
#include "node/outbox.h"

enum {
    /* Unsent output at which a link stops running requests. */
    TL_OUTPUT_MAX = 512 * 1024,
    /* Whole requests that a link keeps while it cannot run them, before it stops reading. */
    TL_BACKLOG_MAX = 64 * 1024,
};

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

static inline bool tl_link_is_backed_up(const struct tl_link *link) {
    return link->outbox.bytes.size >= TL_OUTPUT_MAX;
}

/* link.c */

/* Adding and removing may be repeated. */
void tl_link_enlist(struct tl_link *link, enum tl_link_list list);
void tl_link_delist(struct tl_link *link, enum tl_link_list list);
struct tl_link *tl_link_take_first(struct tl_node *node, enum tl_link_list list);

void tl_link_handle_event(const struct tl_engine_event *event);

/* It runs nothing more. The replies that it has made still go out. */
void tl_link_begin_closing(struct tl_link *link);

/* Answers with the fault, and begins closing. */
void tl_link_refuse(struct tl_link *link, uint64_t id, const struct tl_fault *fault);

/* link_requests.c */

/* Goes on with its input and its news, as far as it can. */
void tl_link_run(struct tl_link *link);

void tl_link_drop_input(struct tl_link *link);

/* link_replies.c */

/* For a reply of the engine, which waits for its commit and for a confirmation. */
void tl_link_post(struct tl_link *link, const struct tl_reply *reply);
void tl_link_post_news(struct tl_link *link);

/* For replies that do not rest on this node being the leader. */
void tl_link_post_unconfirmed(struct tl_link *link, const struct tl_reply *reply);

void tl_link_post_not_leader(struct tl_link *link, uint64_t id, bool maybe_took_effect);

/* For a message that is no valid request. Within a session it is confirmed like any other answer,
 * since a client takes an answer as a sign that its lease was renewed. */
void tl_link_post_refusal(struct tl_link *link, uint64_t id, const struct tl_fault *fault);

/* Lets out the replies that are safe now. */
void tl_link_release(struct tl_link *link, uint64_t confirmed_round, uint64_t committed);

/* The reign is over: answers all that is under way with an error, and ends the session. */
void tl_link_depose(struct tl_link *link);

#endif

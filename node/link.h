/* A client's connection, without its socket. node/node.h has the calls of its owner. */
#ifndef TL_NODE_LINK_H
#define TL_NODE_LINK_H

#include "node/internal.h"
#include "node/login.h"
#include "node/outbox.h"

enum {
    /* Unsent output at which a link stops running requests. */
    TL_OUTPUT_MAX = 512 * 1024,
    /* Whole requests that a link keeps while it cannot run them, before it stops reading. */
    TL_BACKLOG_MAX = 64 * 1024,
};

/* What one step through a link's input came to. */
struct tl_link_step {
    size_t size;  /* of the input that is done with */
    bool hungry;  /* it needs more input */
    bool stalled; /* it cannot go on now, for that reason or another */
    bool light;   /* it took next to no time */
};

/* What differs between the protocols that a link may speak. */
struct tl_link_protocol {
    void (*open)(struct tl_link *link); /* or NULL */
    /* Runs at most one request. */
    struct tl_link_step (*step)(struct tl_link *link, struct tl_str input);
    /* After a turn of steps, which were done with `done` bytes. */
    void (*end_turn)(struct tl_link *link, size_t done);
    /* Whether a request waits that the later ones must not pass. */
    bool (*is_blocked)(const struct tl_link *link);
    bool (*wants_news)(const struct tl_link *link);
    /* Whether the next part of this request's reply is due; or NULL if it always is. */
    bool (*wants_part)(void *link, uint64_t id);
    /* For a reply of the engine, which waits for its commit and for a confirmation. */
    void (*post)(struct tl_link *link, const struct tl_reply *reply);
    /* For its last words, which answer the message that its input starts with, if any. */
    void (*refuse)(struct tl_link *link, const struct tl_fault *fault);
    void (*tell_ended)(struct tl_link *link); /* the engine has ended its session; or NULL */
    /* The reign is over: answers all that is under way with an error. */
    void (*depose)(struct tl_link *link);
    void (*close)(struct tl_link *link); /* or NULL */
};

extern const struct tl_link_protocol tl_link_rpc; /* link_rpc.c */
extern const struct tl_link_protocol tl_link_pg;  /* link_pg.c */

struct tl_link {
    struct tl_node *node;
    const struct tl_link_protocol *protocol;
    void *owner;
    char *address;
    struct tl_session *session; /* from its first request to a leader */
    struct tl_outbox outbox;
    LIST_HEAD(, tl_link_query) queries; /* of the history, under way */
    struct tl_place place;
    struct tl_claim claim;
    bool logged_in;           /* it has proved its claim, which is all that a follower can know */
    struct tl_backup *backup; /* that its client is reading; or NULL */
    size_t unread_bytes;      /* its share of the node's */

    struct tl_buf input;
    struct tl_habit habit;
    size_t counted_bytes; /* its share of the node's buffered_bytes */
    union {
        struct tl_rpc_link {
            struct tl_frame_scan scan; /* of the first message in `input` */
            size_t looked_ahead;       /* input that has been searched for `cancel` */
            struct tl_frame_scan scan_ahead;
            bool cancel_ahead; /* one was found, perhaps for a request that has yet to wait */
        } rpc;
        struct tl_pg_link *pg;
    };

    bool hungry; /* its input holds no whole message */
    bool input_ended;
    bool has_news;
    bool deposed;      /* its session ended with a reign, and nothing later may take effect */
    bool closing;      /* it runs nothing more */
    bool saw_lost_log; /* its last reply says `went_back`, and is not yet confirmed */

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
void tl_link_refuse(struct tl_link *link, const struct tl_fault *fault);

/* Frees what one of the link's buffers no longer needs. */
void tl_link_trim(const struct tl_link *link, struct tl_buf *buf);

/* link_requests.c */

/* Goes on with its input and its news, as far as it can. */
void tl_link_run(struct tl_link *link);

void tl_link_drop_input(struct tl_link *link);

/* If the node will serve in a moment, has the link wait for that, and returns true. */
bool tl_link_park(struct tl_link *link);

/* Only on a node that leads. */
static inline struct tl_session *tl_link_session(struct tl_link *link) {
    if (link->session == NULL) {
        link->session = tl_engine_join(link->node->engine, link, link->address);
    }
    return link->session;
}

/* Runs a request in that session. Returns NULL if it waits. */
static inline const struct tl_reply *tl_link_execute(struct tl_link *link,
                                                     const struct tl_request *request) {
    link->node->tally.requests[request->ticket.kind]++;
    return tl_engine_execute(link->node->engine, tl_link_session(link), request);
}

/* link_merge.c */

/* Runs as one call the repeats of a plain `ts` or `next` that `input` starts with. Returns their
 * size; or 0, having done nothing, if each must be run by itself. */
size_t tl_link_merge(struct tl_link *link, struct tl_str input);

/* link_replies.c */

/* Counts the reply. Returns it, or a copy in `room` with what only the node knows filled in. */
const struct tl_reply *tl_link_complete(struct tl_link *link, const struct tl_reply *reply,
                                        struct tl_reply *room);

/* Holds back the last `held.size` bytes of the outbox: if `confirmed`, also for a confirmation that
 * begins after now. */
void tl_link_hold(struct tl_link *link, struct tl_held_reply held, bool confirmed);

void tl_link_post_news(struct tl_link *link);

/* Why a request cannot run here, or was cut short. */
void tl_link_explain_not_leader(struct tl_link *link, bool maybe_took_effect,
                                struct tl_fault *fault);

/* Whether a request that waits may have changed something. */
static inline bool tl_waiter_is_in_doubt(struct tl_ticket ticket) {
    return ticket.kind != TL_REQUEST_NEXT;
}

/* Lets out the replies that are safe now. */
void tl_link_release(struct tl_link *link, uint64_t confirmed_round, uint64_t committed);

/* The reign is over, and the session with it. */
void tl_link_depose(struct tl_link *link);

#endif

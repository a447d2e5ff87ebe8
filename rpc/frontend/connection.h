/* The inside of a client's connection. frontend.h has the calls of its owner. */
#ifndef TL_RPC_FRONTEND_CONNECTION_H
#define TL_RPC_FRONTEND_CONNECTION_H

#include "rpc/frontend/frontend.h"
#include "rpc/frontend/outbox.h"

enum {
    /* Unsent output at which a connection stops running requests. */
    TL_OUTPUT_MAX = 512 * 1024,
    /* Whole requests that a connection keeps while it cannot run them, before it stops reading. */
    TL_BACKLOG_MAX = 64 * 1024,
};

/* What one step through a connection's input came to. */
struct tl_protocol_step {
    size_t size; /* of the input that is done with */
    enum {
        TL_STEP_RAN,
        TL_STEP_RAN_LIGHT, /* in next to no time */
        TL_STEP_PARTIAL,   /* the message has not all arrived */
        TL_STEP_STALLED,   /* the message cannot run now */
    } outcome;
};

/* What differs between the protocols that a connection may speak. */
struct tl_protocol {
    void (*open)(struct tl_connection *conn); /* or NULL */
    /* Runs at most one request. */
    struct tl_protocol_step (*step)(struct tl_connection *conn, struct tl_str input);
    /* After a run of steps, which were done with `done` bytes. */
    void (*end_run)(struct tl_connection *conn, size_t done);
    /* Whether a request waits that the later ones must not pass. */
    bool (*is_blocked)(const struct tl_connection *conn);
    /* Whether the client can take a notification, or the next part of a reply. NULL for always. */
    bool (*wants_notifications)(const struct tl_connection *conn);
    bool (*wants_part)(const struct tl_connection *conn, uint64_t id);
    /* Encodes the reply into the outbox. */
    void (*post)(struct tl_connection *conn, struct tl_response response);
    /* Sends a last error, which answers the message that the input starts with, if any. */
    void (*refuse)(struct tl_connection *conn, const struct tl_fault *fault);
    /* These may be NULL. The first two are as in `struct tl_caller`. */
    void (*terminate)(struct tl_connection *conn, const struct tl_fault *why);
    void (*refuse_login)(struct tl_connection *conn, const char *doubt);
    /* The client is gone. Called while the connection still has its session and its input. */
    void (*note_hang_up)(struct tl_connection *conn);
    void (*probe)(struct tl_connection *conn); /* as tl_connection_probe() */
    void (*sent)(struct tl_connection *conn);  /* some of its output was */
    void (*flush)(struct tl_connection *conn); /* in place of an owner that takes its output */
    void (*close)(struct tl_connection *conn);
};

extern const struct tl_protocol tl_protocol_rpc, tl_protocol_pg, tl_protocol_link,
    tl_protocol_stream;

enum tl_connection_state {
    TL_CONNECTION_OPEN,
    TL_CONNECTION_DRAINING, /* no more requests run, and those under way are answered */
    TL_CONNECTION_CLOSING,  /* no more requests run, and the replies already made go out */
};

struct tl_connection {
    struct tl_frontend *frontend;
    const struct tl_backend *backend; /* a client's is the gateway, and a stream's the host's */
    struct tl_channel *channel;
    struct tl_channel *local; /* the host's, for the login and the history; NULL for a stream */
    const struct tl_protocol *protocol;
    enum tl_connection_state state;
    void *owner;
    char *address;
    struct tl_slot slot;

    struct tl_buf input;
    size_t partial_size;  /* `input` of this size is known to hold no whole message */
    size_t counted_bytes; /* this connection's share of the frontend's buffered_bytes */
    bool input_ended;
    struct tl_traffic traffic;
    union {
        struct tl_rpc_connection {
            struct tl_frame_scan scan; /* of the first message in `input` */
            size_t looked_ahead;       /* input that has been searched for `cancel` */
            struct tl_frame_scan scan_ahead;
            bool spoken;     /* a message has come, so it is no link */
            bool notifies;   /* it has sent a notification, and so has no request with that id */
            bool mismatched; /* the password of the `hello` with this id has not matched */
            uint64_t hello_id;
            uint8_t halvings; /* of the most calls that it merges, while such runs are refused */
        } rpc;
        struct tl_link *link;
        struct tl_link_stream *stream;
        struct tl_pg_connection *pg;
    };

    struct tl_outbox outbox;
    size_t unread_bytes;    /* this connection's share of the frontend's */
    bool has_notifications; /* perhaps, to fetch from the backend */
    bool saw_lost_log;      /* the last reply says `went_back`, and is not yet confirmed */

    struct tl_connection_entry entries[TL_CONNECTION_LISTS];
};

static inline bool tl_connection_needs_input(const struct tl_connection *conn) {
    return conn->input.size <= conn->partial_size;
}

static inline bool tl_connection_is_backed_up(const struct tl_connection *conn) {
    return conn->outbox.bytes.size >= TL_OUTPUT_MAX;
}

static inline bool tl_frontend_is_serving(const struct tl_frontend *frontend) {
    return frontend->backend_state == TL_BACKEND_SERVING;
}

static inline int64_t tl_frontend_now_ns(const struct tl_frontend *frontend) {
    return frontend->host->now_ns(frontend->context);
}

static inline const struct tl_cluster_state *tl_connection_cluster(struct tl_connection *conn) {
    return conn->frontend->host->cluster(conn->frontend->context);
}

/* Adding and removing may be repeated. */
static inline void tl_connection_enlist(struct tl_connection *conn, enum tl_connection_list list) {
    struct tl_connection_entry *entry = &conn->entries[list];
    if (entry->conn == NULL) {
        entry->conn = conn;
        TAILQ_INSERT_TAIL(&conn->frontend->lists[list], entry, next);
    }
}

/* connection.c */

extern const struct tl_caller tl_connection_caller; /* its owner is the connection */

/* The caller gives it its channels. */
struct tl_connection *tl_connection_new(struct tl_frontend *frontend, void *owner,
                                        struct tl_str address, const struct tl_protocol *protocol);

void tl_connection_delist(struct tl_connection *conn, enum tl_connection_list list);
struct tl_connection *tl_frontend_pop(struct tl_frontend *frontend, enum tl_connection_list list);

/* Whether it is owed an answer that waits for no other client, by its backend or its own node. */
bool tl_connection_is_busy(const struct tl_connection *conn);

void tl_connection_begin_closing(struct tl_connection *conn);

/* Ends the connection, and drops all that it has yet to run or send. */
void tl_connection_abandon(struct tl_connection *conn);

/* Answers with the fault, and runs nothing more. */
void tl_connection_refuse(struct tl_connection *conn, const struct tl_fault *fault);

/* requests.c */

void tl_connection_drop_input(struct tl_connection *conn);

/* Runs a client's request: here if it is a query of the history, and otherwise through the gateway.
 */
struct tl_response tl_connection_submit(struct tl_connection *conn,
                                        const struct tl_request *request, struct tl_str source);

/* merge.c */

/* Runs as one call the repeats of a plain `ts` or `next` that `input` starts with. Returns their
 * size; or 0, having done nothing, if each must be run by itself. */
size_t tl_connection_merge(struct tl_connection *conn, struct tl_str input);

/* replies.c */

/* Counts the reply. Returns it, or a copy in `room` with the cluster's state filled in. */
const struct tl_reply *tl_connection_complete(struct tl_connection *conn,
                                              const struct tl_reply *reply, struct tl_reply *room);

/* Holds back the last `held.size` bytes of the outbox. */
void tl_connection_hold_reply(struct tl_connection *conn, struct tl_held_reply held);

void tl_connection_post_notifications(struct tl_connection *conn);

/* Whether it answers a `hello` with a wrong cluster or log, so that nothing behind that may run. */
bool tl_reply_ends_connection(const struct tl_reply *reply);

/* Counts and logs a `went_back` that a majority has confirmed. */
void tl_frontend_note_lost_log(struct tl_frontend *frontend, const char *address);

/* The fault of a login that has not matched. `doubt` is as in `struct tl_caller`. */
void tl_connection_explain_mismatch(struct tl_connection *conn, const char *doubt,
                                    struct tl_fault *fault);

#endif

/* The leader's end of another gateway's link (rpc/link/frame.h).
 *
 * The link is a connection, and each of its streams is one too, with a channel to the host's own
 * backend. So a forwarded session is scheduled, bounded and answered as a client's is. */
#ifndef TL_RPC_FRONTEND_LINK_H
#define TL_RPC_FRONTEND_LINK_H

#include "base/hash.h"
#include "rpc/frontend/connection.h"
#include "rpc/link/frame.h"
#include "rpc/link/request.h"

struct tl_link_stream {
    uint64_t number;
    struct tl_link *link;
    struct tl_connection *conn;
    size_t credit;   /* for its output */
    size_t received; /* since it last gave credit */
    bool resuming;   /* its latest `hello` was the gateway's own */
    bool polled;     /* its client can take notifications, */
    bool notified;   /* and some have been made since it said so */
    bool clogged;    /* it has output, and the link has no room */
    TAILQ_ENTRY(tl_link_stream) in_clogged;
    uint64_t wanted_part;   /* the id of a request, */
    bool wants_part;        /* while its next part is being asked for */
    struct tl_buf farewell; /* the fault for which it is closed, if any */
    UT_hash_handle hh;
};

/* A frame of the link's own that waits, as a reply in an outbox does. None holds up another. */
struct tl_held_frame {
    uint64_t read_index, needs;
    bool last;     /* the link closes behind it */
    bool lost_log; /* it says `went_back` */
    TAILQ_ENTRY(tl_held_frame) next;
    struct tl_buf bytes;
};

struct tl_link {
    struct tl_connection *conn;
    enum {
        TL_LINK_NEW,
        TL_LINK_GREETING,
        TL_LINK_REFUSING,
        TL_LINK_OPENED,
        TL_LINK_DISMISSED, /* its member has been removed: it gets what it is owed, and no more */
    } phase;
    struct tl_member_proof member; /* with the latest term that it has sent */
    char *role, *verifier;         /* of a proxy's login; or NULL */
    int64_t opened_ns, heard_ns;
    struct tl_link_stream *streams;
    TAILQ_HEAD(, tl_link_stream) clogged;
    TAILQ_HEAD(, tl_held_frame) held;
    size_t held_count;
    LIST_ENTRY(tl_link) in_frontend;
};

/* link.c */

/* For a new connection whose first byte is a link's. */
void tl_link_adopt(struct tl_connection *conn);

/* Where the link's next frames go. Call tl_link_send() afterwards. */
static inline struct tl_buf *tl_link_out(struct tl_link *link) {
    return &link->conn->outbox.bytes;
}
void tl_link_send(struct tl_link *link);

/* Sends the frame once the response, whose reply may be NULL, is safe. Returns it while it waits.
 */
struct tl_held_frame *tl_link_hold(struct tl_link *link, struct tl_response response,
                                   struct tl_link_frame frame);

void tl_links_release(struct tl_frontend *frontend);
bool tl_links_are_holding(const struct tl_frontend *frontend);
void tl_links_resign(struct tl_frontend *frontend);

/* Ends the links that are dismissed and owe nothing, and those whose gateway has said nothing for
 * its lease, and so has given the link up. */
void tl_links_end_due(struct tl_frontend *frontend, int64_t now_ns);

/* link_greeting.c. Returns false if the frame must be taken again later. */
bool tl_link_greet(struct tl_link *link, struct tl_str payload);
void tl_link_refuse(struct tl_link *link, const struct tl_fault *fault);

/* link_stream.c */

void tl_link_stream_open(struct tl_link *link, uint64_t number, struct tl_str address);

/* Takes a frame that is for this stream. Returns false if it breaks the rules. */
bool tl_link_stream_take(struct tl_link_stream *stream, const struct tl_link_frame *frame);

/* For TL_LINK_MERGED. */
bool tl_link_run_merged(struct tl_link *link, const struct tl_link_frame *frame);

#endif

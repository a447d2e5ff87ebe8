/* The client's side of the protocol, with no socket, clock or thread. Calls, bytes and the time go
 * in. Bytes, the connections that it wants, and completions come out.
 *
 * A driver repeats this:
 *   1. Tell the core what happened: submit, cancel, received, broken.
 *   2. Call tl_core_run().
 *   3. Go through tl_core_links(). Hang up on a dropped link and forget it, dial one that is new,
 *      and send and consume the `out` of the rest.
 *   4. Sleep until something happens, or until the time that tl_core_run() returned.
 *
 * The time must include any suspension of the machine, since leases are counted on it.
 *
 * Callbacks run inside the functions that take `now_ns`. They may call only those that do not. */
#ifndef TL_RPC_CLIENT_CORE_H
#define TL_RPC_CLIENT_CORE_H

#include <sys/queue.h>

#include "base/buf.h"
#include "rpc/client/tideline.h"
#include "rpc/frame.h"

enum tl_core_method {
    TL_CORE_PING,
    TL_CORE_TS,
    TL_CORE_NEXT,
    TL_CORE_FINALIZE,
    TL_CORE_FINISH,
    TL_CORE_BIND,
    TL_CORE_RECLOCK,
    TL_CORE_READ,
    TL_CORE_ACQUIRE,
    TL_CORE_RELEASE,
    TL_CORE_ADVANCE,
    TL_CORE_CLAIM,
    TL_CORE_HOLD,
    TL_CORE_NEXT_ONCE,
    TL_CORE_FRONTIERS,
    TL_CORE_WATCH,
    TL_CORE_SQL,
    TL_CORE_STATUS,

    /* Only the core makes these. */
    TL_CORE_HELLO,
    TL_CORE_CANCEL,
    TL_CORE_BYE,
};

/* Lets the server tell a repeat of a tracked `next` from a new one. */
struct tl_core_token {
    uint64_t session, number; /* zero until the call is first sent */
};

/* A call's arguments, all borrowed. */
struct tl_core_order {
    enum tl_core_method method;
    bool tracked;     /* this `next` opens a write on `collections` */
    bool persistent;  /* it is the core's own, and has no deadline */
    const char *text; /* the timeline, statement, domain or hold, or the address for `status` */
    int64_t count;    /* of `next` */
    uint64_t number;  /* the hold to release, or the request to cancel */
    struct tl_timestamp ts;
    struct tl_timestamp to;     /* of `bind` */
    struct tl_core_token token; /* of a `finish` without `ts` */
    const char *token_text;     /* of `next_once` */
    const char *const *collections;
    const struct tl_upper *uppers;
    size_t item_count;        /* of `collections` or `uppers` */
    const char *const *holds; /* to claim */
    size_t hold_count;
    const struct tl_call_options *options;
};

/* Of a call whose one parameter is a list of collections. */
static inline struct tl_core_order tl_core_order_on(enum tl_core_method method,
                                                    const char *const *collections, size_t count,
                                                    const struct tl_call_options *options) {
    return (struct tl_core_order){
        .method = method, .options = options, .collections = collections, .item_count = count};
}

static inline struct tl_core_order tl_core_next_for(const char *timeline, int64_t count,
                                                    const char *const *collections,
                                                    size_t collection_count,
                                                    const struct tl_call_options *options) {
    return (struct tl_core_order){.method = TL_CORE_NEXT,
                                  .options = options,
                                  .text = timeline,
                                  .count = count,
                                  .tracked = true,
                                  .collections = collections,
                                  .item_count = collection_count};
}

static inline struct tl_core_order tl_core_claim(const char *const *collections, size_t count,
                                                 const char *const *holds, size_t hold_count,
                                                 const struct tl_call_options *options) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_CLAIM, collections, count, options);
    order.holds = holds;
    order.hold_count = hold_count;
    return order;
}

static inline struct tl_core_order tl_core_next_once(const char *timeline, int64_t count,
                                                     const char *const *collections,
                                                     size_t collection_count, const char *token,
                                                     const struct tl_call_options *options) {
    struct tl_core_order order =
        tl_core_order_on(TL_CORE_NEXT_ONCE, collections, collection_count, options);
    order.text = timeline;
    order.count = count;
    order.token_text = token;
    return order;
}

static inline struct tl_core_order tl_core_hold(const char *name, const char *const *collections,
                                                size_t count, struct tl_timestamp ts,
                                                const struct tl_call_options *options) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_HOLD, collections, count, options);
    order.text = name;
    order.ts = ts;
    return order;
}

/* One connection. Its `out` may fill before it is established. */
struct tl_core_link {
    TAILQ_ENTRY(tl_core_link) entry;
    char *address;
    struct tl_buf in; /* the driver appends to this */
    struct tl_buf out;
    bool dropped;
    void *driver;    /* the driver's own; NULL in a new link */
    bool looking_up; /* the driver waits to learn the address of its host */

    /* The core's own. */
    struct tl_frame_scan scan;
    struct tl_core_call *call; /* the `status` call that it serves; or NULL */
    uint64_t status_id;        /* of the latest `status` that it asked outside a session */
    int64_t asked_ns;          /* when that was */
    unsigned answers;          /* how many it has had */
    bool looks_out;            /* it asks whether a restored cluster is there */
};

TAILQ_HEAD(tl_core_links, tl_core_link);

struct tl_core;

/* `addresses` is separated by commas. On failure, tl_last_error() says why. */
enum tl_code tl_core_open(const char *addresses, const struct tl_client_options *options,
                          struct tl_core **opened);

/* Ends every call, and says `bye`. The core has finished once all of its links are dropped. */
void tl_core_close(struct tl_core *core, int64_t now_ns);

/* Only after tl_core_close(). It frees the links that are left. */
void tl_core_free(struct tl_core *core);

/* Returns the call's id; or 0, and tl_last_error() says why. The deadline counts from the next
 * tl_core_run(), which spares each call a look at the clock. `done` may be NULL. */
uint64_t tl_core_submit(struct tl_core *core, const struct tl_core_order *order, tl_done_fn *done,
                        void *context);
void tl_core_cancel(struct tl_core *core, uint64_t id);

/* There are new bytes in the link's `in`. */
void tl_core_received(struct tl_core *core, struct tl_core_link *link, int64_t now_ns);

/* The link could not be established, or has ended. */
void tl_core_broken(struct tl_core *core, struct tl_core_link *link, const char *why,
                    int64_t now_ns);

/* As tl_core_broken(), when TLS fails with the node, or the port speaks another protocol. */
void tl_core_refused(struct tl_core *core, struct tl_core_link *link, const char *why,
                     int64_t now_ns);

/* Does all that is due, and returns when it is next needed: perhaps at once, or TL_NEVER. */
int64_t tl_core_run(struct tl_core *core, int64_t now_ns);

struct tl_core_links *tl_core_links(struct tl_core *core);

/* Frees a dropped link. */
void tl_core_forget(struct tl_core *core, struct tl_core_link *link);

/* Until when the hold is sure to stand; INT64_MIN if it is not. */
int64_t tl_core_trusted_until_ns(const struct tl_core *core, uint64_t hold);

/* The id of the cluster that it keeps to; NULL until one is named or met. */
const char *tl_core_cluster(const struct tl_core *core);

/* The addresses that it knows, by index; NULL past the last. */
const char *tl_core_address(const struct tl_core *core, size_t index);

/* Fills `whole` from a caller's options of any version, or from NULL. False, with
 * tl_last_error() set, if they have no size or ask for what this version does not know. */
bool tl_core_widen_options(void *whole, size_t whole_size, const void *given);

#endif

/* The real engine, with a make-believe log and clock, and clients that a witness watches over. */
#ifndef TL_TESTS_TIMELINE_RIG_H
#define TL_TESTS_TIMELINE_RIG_H

#include "timeline/engine.h"
#include "witness.h"

enum { ITEMS_MAX = 32 + CLAIMABLES, BATCHES_MAX = 16 };

struct client {
    struct tl_session *session; /* or NULL */
    uint64_t session_id, attempt;
    bool must_abandon;
    int withheld; /* replies that wait for a commit */
    struct tl_resume_item resume_items[ITEMS_MAX];
    size_t resume_item_count;
    struct call {
        struct op op;
        bool waiting;
        uint64_t hold;       /* or 0 */
        struct outcome late; /* the answer after a wait, until it is collected */
    } calls[SLOTS];
    int watch;        /* the serial of its watch, or 0 */
    unsigned watched; /* the collections that it has been notified of, as in `notification` */
    struct frontiers notification[COLLECTIONS];
};

struct rig {
    struct tl_image image;
    struct tl_engine *engine;
    struct tl_session *observer;
    int64_t now_ms;
    int serial; /* of the operation in hand */

    size_t lag; /* how many sealed batches may stay uncommitted; below BATCHES_MAX */
    struct tl_buf batches[BATCHES_MAX];
    uint64_t sealed, committed;
    struct tl_buf outbox; /* replies that wait for a commit */
    int replies_lost;

    struct client clients[SESSIONS];
    struct frontiers frontiers[COLLECTIONS]; /* as of the latest operation */
    int64_t present[DOMAINS];                /* G */
    uint64_t epochs[CLAIMABLES], last_epoch; /* of the claims that were acknowledged */
    struct witness witness;
    const char *broken; /* the first broken promise, or NULL */
};

void rig_open(struct rig *rig);
void rig_close(struct rig *rig);

/* Runs an operation and all that follows from it, and then looks at every frontier. A `next` that
 * waits is cancelled. */
struct outcome rig_run(struct rig *rig, const struct op *op);

/* Between the rig's two halves: the engine's side, and its replies. */
struct outcome rig_receive(struct rig *rig, const struct op *op, const struct tl_reply *reply);
void rig_receive_notification(struct rig *rig, int session, const struct tl_reply *reply);
struct frontiers rig_receive_frontiers(struct rig *rig, int collection,
                                       const struct tl_reply *reply);
void rig_deliver(struct rig *rig);
void rig_lose_replies(struct rig *rig, const struct client *client);
void rig_keep_item(struct client *client, struct tl_resume_item item);

static inline void rig_report(struct rig *rig, const char *broken) {
    rig->broken = rig->broken != NULL ? rig->broken : broken;
}

#endif

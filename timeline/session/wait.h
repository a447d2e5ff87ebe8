/* Requests that wait. Each is parked on the one thing that it lacks, and woken by the event that
 * supplies it. A woken request is tried again, and either finishes or parks anew. */
#ifndef TL_TIMELINE_SESSION_WAIT_H
#define TL_TIMELINE_SESSION_WAIT_H

#include "timeline/catalog/domain.h"
#include "timeline/session/session.h"

struct tl_wait;

/* What differs between a read that waits, a `next` and a `reclock`. */
struct tl_wait_kind {
    /* As a handler; one that sets call->waits has parked the wait again. */
    bool (*retry)(struct tl_call *call, struct tl_wait *wait);
    /* What a parked one waits for, and the ways out; in the engine's arena. */
    const char *(*describe)(struct tl_engine *engine, struct tl_wait *wait);
    /* Called as it ends, however it does; or NULL. */
    void (*end)(struct tl_engine *engine, struct tl_wait *wait);
};

struct tl_wait {
    struct tl_ticket ticket;
    const struct tl_wait_kind *kind;
    struct tl_session *session;
    struct tl_domain *domain; /* or NULL */

    struct tl_read_hold *hold; /* a read's */
    size_t satisfied;          /* the hold's pins whose upper is high enough */
    bool awaits_present;
    const struct tl_collection *blocker; /* that it was last parked on; or NULL for G */
    bool blocked_by_write;
    bool recorded;

    void *kept; /* what any other kind needs to try again, in one allocation */

    struct tl_heap *heap;        /* it is parked in this, */
    struct tl_wait_queue *queue; /* or this, or neither while it is being tried */
    struct tl_heap_node node;
    TAILQ_ENTRY(tl_wait) in_queue;

    struct tl_timer timer;
    struct tl_timer job; /* while it waits for its next slice */
    bool blocks;         /* the session's later requests */
    int64_t started_ns;  /* monotonic */
    int64_t timeout_ns;
    bool owes_progress;
    bool lined_up; /* it has stood in line for the clock */
    bool cancelled;
    bool forked;   /* a restart has abandoned its timestamp */
    char *dropped; /* the message, if what it waited for is gone */
    UT_hash_handle hh;
};

/* Makes the call's request wait. The caller has checked tl_session_check_room(), and parks it. */
struct tl_wait *tl_wait_begin(struct tl_call *call, const struct tl_wait_kind *kind,
                              struct tl_domain *domain);

/* The same for a request that works in slices. Returns NULL if the session has no room for it. */
struct tl_wait *tl_wait_begin_job(struct tl_call *call, const struct tl_wait_kind *kind);

/* It is tried again in its turn among the jobs; or, if paused, once its client has room. */
void tl_wait_yield(struct tl_engine *engine, struct tl_wait *wait);
void tl_wait_pause(struct tl_wait *wait);

void tl_wait_park(struct tl_wait *wait, struct tl_heap *heap, int64_t key);

/* In the domain's line of `next` calls. */
void tl_wait_line_up(struct tl_wait *wait, bool at_front);

void tl_wait_wake(struct tl_engine *engine, struct tl_wait *wait);

/* Wakes all in the heap whose key is at most `bound`. */
void tl_wait_wake_through(struct tl_engine *engine, struct tl_heap *heap, int64_t bound);

/* Does nothing if no one is in line. */
void tl_wait_wake_first_writer(struct tl_engine *engine, struct tl_domain *domain);

/* Has it fail, because the object that it needs is about to be dropped. */
void tl_wait_doom(struct tl_engine *engine, struct tl_wait *wait, const char *kind,
                  const char *name);

/* The same for a read whose timestamp is beyond the fork that its domain is being restarted at. */
void tl_wait_doom_forked(struct tl_engine *engine, struct tl_wait *wait);

/* As tl_wait_doom(), for every `next` that waits in the domain. */
void tl_wait_doom_writers(struct tl_engine *engine, struct tl_domain *domain);

/* Tries a woken wait, as a handler does, and frees it unless it goes on waiting. One that does
 * may have made an interim reply. */
bool tl_wait_resume(struct tl_call *call, struct tl_wait *wait);

/* Frees it, unanswered. */
void tl_wait_abandon(struct tl_engine *engine, struct tl_wait *wait);

#endif

/* Resume state: a session as its gateway and, with a lease, its client keep it, in opaque items,
 * each under a key.
 *
 * They come back from outside, so they are checked like any other input. docs/storage.md has
 * their format. */
#ifndef TL_TIMELINE_SESSION_RESUME_STATE_H
#define TL_TIMELINE_SESSION_RESUME_STATE_H

#include "timeline/session/session.h"

/* Puts the items that have changed into the engine's reply. */
void tl_resume_state_attach(struct tl_engine *engine, struct tl_session *session);

/* Which cluster a state came from, and how many lost holds it knows of. */
struct tl_resume_origin {
    int64_t founded_ns; /* INT64_MIN if the state does not say */
    uint64_t losses;
};

struct tl_resume_origin tl_resume_state_origin(const struct tl_hello *hello);

/* How far a state has been built into a session. */
struct tl_restoration {
    const struct tl_resume_item *items; /* those that are left */
    size_t count;
    bool holds_kept; /* they were respected all along, and so can come back */
};

/* Builds items into the call's session until none is left or the slice ends, and notes as changed
 * those that did not come back as they were. After a failure the session is half built. */
bool tl_resume_state_restore(struct tl_call *call, const struct tl_hello *hello,
                             struct tl_restoration *progress);

#endif

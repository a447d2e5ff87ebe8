/* Resume state: a leased session as its client keeps it, in opaque items, each under a key.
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

/* Builds the state in the call's `hello` into its session, which is empty. Holds can come back
 * only if `holds_kept` says that they were respected all along. After a failure the session is
 * half built. */
bool tl_resume_state_restore(struct tl_call *call, bool holds_kept);

#endif

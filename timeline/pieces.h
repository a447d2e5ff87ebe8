/* A leased session's state as its client keeps it: opaque pieces, each under a key.
 *
 * They come back from outside, so they are checked like any other input. docs/storage.md has
 * their format. */
#ifndef TL_TIMELINE_PIECES_H
#define TL_TIMELINE_PIECES_H

#include "timeline/session.h"

/* Puts the pieces that have changed into the engine's reply. */
void tl_pieces_attach(struct tl_engine *engine, struct tl_session *session);

/* Which cluster a state came from, and how many lost holds it knows of. */
struct tl_origin {
    int64_t founded_ns; /* INT64_MIN if the state does not say */
    uint64_t losses;
};

struct tl_origin tl_pieces_origin(const struct tl_hello *hello);

/* Builds the state in the call's `hello` into its session, which is empty. Holds can come back
 * only if `holds_kept` says that they were respected all along. After a failure the session is
 * half built. */
bool tl_pieces_restore(struct tl_call *call, bool holds_kept);

#endif

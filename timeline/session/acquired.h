/* The holds that a session takes with `acquire`. */
#ifndef TL_TIMELINE_SESSION_ACQUIRED_H
#define TL_TIMELINE_SESSION_ACQUIRED_H

#include "timeline/catalog/hold.h"
#include "timeline/session/session.h"

struct tl_acquired {
    struct tl_asset asset; /* its key is the hold's number */
    struct tl_session *session;
    struct tl_read_hold *hold; /* NULL once it holds nothing back */
    bool lost;
    bool broken; /* another session dropped one of its collections; it still holds the rest */
    struct tl_timer timer;
};

/* Gives `hold`, which may be NULL for a lost one, to the session. Returns its number. */
uint64_t tl_acquired_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                         struct tl_read_hold *hold);

/* Ends the hold. The session keeps the record, so that `release` can say so. */
void tl_acquired_lose(struct tl_engine *engine, struct tl_acquired *acquired);

void tl_acquired_free(struct tl_engine *engine, struct tl_acquired *acquired);

/* How long a session's hold may still last. */
int64_t tl_session_hold_left_ns(const struct tl_engine *engine, const struct tl_read_hold *hold);

#endif

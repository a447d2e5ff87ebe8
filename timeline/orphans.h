/* Tells the open writes whose session has ended from the others. */
#ifndef TL_TIMELINE_ORPHANS_H
#define TL_TIMELINE_ORPHANS_H

#include "timeline/write.h"

/* Sorted, and in the engine's arena. */
struct tl_session_ids {
    uint64_t *items;
    size_t count;
};

struct tl_session_ids tl_live_sessions(struct tl_engine *engine);

bool tl_write_is_orphaned(struct tl_engine *engine, struct tl_session_ids live,
                          const struct tl_write *write);

#endif

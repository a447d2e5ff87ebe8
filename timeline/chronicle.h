/* Tells the history of holds, frontiers and waits, through the log.
 *
 * What only the leader sees gathers for a second, so a failover loses at most that much. The making
 * and the end of a named hold go in the same entry as the hold's own row. */
#ifndef TL_TIMELINE_CHRONICLE_H
#define TL_TIMELINE_CHRONICLE_H

#include "timeline/collection.h"
#include "timeline/history_batch.h"

struct tl_wait;

/* Once the rows are loaded; and before anything is freed. */
void tl_chronicle_start(struct tl_engine *engine);
void tl_chronicle_stop(struct tl_engine *engine);

/* The row that carries the next batch, without its kind. */
void tl_chronicle_write(struct tl_row *row, struct tl_buf *out);

/* Call when a named or a session hold has its owner, and when it has changed. */
void tl_chronicle_note_hold(struct tl_engine *engine, struct tl_read_hold *hold);

/* For a new named hold, in place of that. */
void tl_chronicle_note_new_hold(struct tl_engine *engine, struct tl_read_hold *hold);

/* Call before freeing such a hold, with its owner still whole. It accepts NULL, and of several
 * calls the first counts. */
void tl_chronicle_end_hold(struct tl_engine *engine, struct tl_read_hold *hold,
                           const char *outcome);

/* Call for a wait that is over, while it still has its hold. Of several calls the first counts. */
void tl_chronicle_end_wait(struct tl_engine *engine, struct tl_wait *wait, const char *outcome);

/* The collection is about to be freed. */
static inline void tl_chronicle_skip(struct tl_engine *engine,
                                     const struct tl_collection *collection) {
    if (engine->chronicle.next_sample == collection) {
        engine->chronicle.next_sample = collection->hh.next;
    }
}

/* chronicle_rows.c. Their texts are in the engine's arena, or borrowed. */
struct tl_history_record tl_chronicle_hold_row(struct tl_engine *engine,
                                               const struct tl_read_hold *hold,
                                               const char *outcome);
struct tl_history_record tl_chronicle_frontier_row(struct tl_engine *engine,
                                                   const struct tl_collection *collection);
struct tl_history_record tl_chronicle_wait_row(struct tl_engine *engine, const struct tl_wait *wait,
                                               const char *outcome);

#endif

/* Tells the history of holds, frontiers and waits, through the log.
 *
 * What only the leader sees gathers for a second, so a failover loses at most that much. The making
 * and the end of a named hold go in the same entry as the hold's own row. */
#ifndef TL_TIMELINE_OBSERVE_RECORDER_H
#define TL_TIMELINE_OBSERVE_RECORDER_H

#include "timeline/api/history_batch.h"
#include "timeline/catalog/collection.h"

/* Once the rows are loaded; and before anything is freed. */
void tl_recorder_start(struct tl_engine *engine);
void tl_recorder_stop(struct tl_engine *engine);

/* The row that carries the next batch, without its kind. */
void tl_recorder_write(struct tl_row *row, struct tl_buf *out);

/* In place of `hold_changed`, for a new named hold. */
void tl_recorder_note_new_hold(struct tl_engine *engine, struct tl_read_hold *hold);

/* A hold on inputs is recorded only when it passes its MAX HOLD LAG. */
void tl_recorder_note_lost_inputs(struct tl_engine *engine, const struct tl_read_hold *hold,
                                  enum tl_hold_loss loss);

/* The recorder's part of `struct tl_listeners`. */
void tl_recorder_note_hold(struct tl_engine *engine, struct tl_read_hold *hold);
void tl_recorder_end_hold(struct tl_engine *engine, struct tl_read_hold *hold, const char *outcome);
void tl_recorder_end_wait(struct tl_engine *engine, struct tl_wait *wait, const char *outcome);

/* recorder_rows.c. Their texts are in the engine's arena, or borrowed. */
struct tl_history_record tl_recorder_hold_row(struct tl_engine *engine,
                                              const struct tl_read_hold *hold, const char *outcome);
struct tl_history_record tl_recorder_frontier_row(struct tl_engine *engine,
                                                  const struct tl_collection *collection);
struct tl_history_record tl_recorder_wait_row(struct tl_engine *engine, const struct tl_wait *wait,
                                              const char *outcome);

/* Call when the built-in domain's ceiling may have fallen: leader epochs are numbered by it. */
void tl_recorder_note_ceiling(struct tl_engine *engine, int64_t former);

#endif

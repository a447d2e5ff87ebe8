/* What the leader puts in the log for the history: rows, and updates of holds that are still open.
 * docs/storage.md has the format. */
#ifndef TL_TIMELINE_API_HISTORY_BATCH_H
#define TL_TIMELINE_API_HISTORY_BATCH_H

#include "base/codec.h"
#include "timeline/api/history_schema.h"

enum { TL_HISTORY_BATCH_FORMAT = 1 };

/* Batches rise by (leader epoch, number) throughout a cluster's log. A node applies entries again
 * after a restart, so a batch at or below the latest one stored is passed over. */
struct tl_batch_head {
    uint64_t leader_epoch, number;
    int64_t at_ms;
};

/* These numbers are stored. */
enum tl_history_step {
    /* A finished row. If a hold with this `key` is open, the row takes its place, but keeps its
     * `acquired_at` if that is earlier, and its `holder` if the new one has no address. */
    TL_HISTORY_ROW = 0,
    /* A hold that is open. It replaces the one with this `key`, in the same way. */
    TL_HISTORY_OPEN = 1,
    /* Between these two the leader names every open hold again. One that it does not name ended
     * unseen: its row is finished with the outcome "unknown", at the time of the second. A resync
     * that has not ended in its own leader epoch counts for nothing. */
    TL_HISTORY_RESYNC_BEGINS = 2,
    TL_HISTORY_RESYNC_ENDS = 3,
};

struct tl_history_record {
    enum tl_history_step step;
    /* The rest is of a ROW or an OPEN. */
    enum tl_history_table table;
    struct tl_str key; /* a hold's, of at most 400 bytes; empty in the other tables */
    struct tl_cell leaves[TL_LEAVES_MAX];
};

void tl_batch_put_head(struct tl_buf *out, struct tl_batch_head head);
void tl_batch_put_record(struct tl_buf *out, const struct tl_history_record *record);

/* These fail the reader at bytes of another form. Records follow the head until the input ends. A
 * record's texts and lists are in `arena`, and its key points into the input. */
struct tl_batch_head tl_batch_get_head(struct tl_reader *in);
void tl_batch_get_record(struct tl_reader *in, struct tl_arena *arena,
                         struct tl_history_record *record);

#endif

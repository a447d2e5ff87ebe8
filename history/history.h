/* The columnar record of holds, frontiers and waits, in an LMDB environment of its own.
 *
 * Every function here is for the loop's thread, and none waits for the disk, except opening and
 * closing. Writes and scans run on a thread of their own. Whatever befalls the files, or the disk
 * under them, the process goes on: at worst rows are lost and queries say why. */
#ifndef TL_HISTORY_HISTORY_H
#define TL_HISTORY_HISTORY_H

#include "base/error.h"
#include "timeline/api/history_query.h"

struct tl_history;
struct tl_scan;

struct tl_history_limits {
    int64_t age_ms; /* counted back from the latest batch */
    uint64_t size_bytes;
};

/* Keeps its files in `directory`, which it makes. Never NULL. */
struct tl_history *tl_history_open(const char *directory, struct tl_history_limits limits);

/* Every scan must have been freed. */
void tl_history_close(struct tl_history *history);

/* Copies a committed batch (timeline/api/history_batch.h), or drops it if too much is unwritten. */
void tl_history_append(struct tl_history *history, struct tl_str batch);

struct tl_history_status {
    uint64_t size_bytes;
    uint64_t dropped_batches;
    bool healthy;
};

struct tl_history_status tl_history_status(struct tl_history *history);

/* Starts a scan, which sees every batch appended before now. It copies the query, whose now() is
 * `now_ms`. Returns NULL with `fault` if too many are under way. */
struct tl_scan *tl_history_scan(struct tl_history *history, const struct tl_history_query *query,
                                int64_t now_ms, void *owner, struct tl_fault *fault);

/* At any time, and it never waits. One that is under way stops, and is never handed out. */
void tl_scan_free(struct tl_scan *scan);

/* Readable while tl_history_finished() may have a scan. */
int tl_history_descriptor(const struct tl_history *history);

/* Hands out each finished scan once; NULL when there are no more. */
struct tl_scan *tl_history_finished(struct tl_history *history);

/* Of a finished scan, until it is freed. Exactly one of `table` and `fault` is NULL. */
struct tl_scan_outcome {
    void *owner;
    const struct tl_table *table;
    const struct tl_fault *fault;
};

struct tl_scan_outcome tl_scan_outcome(const struct tl_scan *scan);

#endif

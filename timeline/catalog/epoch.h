/* Leader epochs: which leader wrote which part of the log, and how long the cluster has served.
 *
 * Batches are numbered through the life of a cluster; that number is the index of a log position.
 * Each leader draws a random number for its epoch, and every batch that it writes carries the row
 * that says how far the epoch has come. A log that was rolled back and has grown again has the same
 * indexes, but under other epochs. */
#ifndef TL_TIMELINE_CATALOG_EPOCH_H
#define TL_TIMELINE_CATALOG_EPOCH_H

#include "timeline/catalog/state.h"

struct tl_epoch {
    struct tl_row row;
    uint64_t number;
    uint64_t first, last; /* the indexes of its batches */
    int64_t served_ns;    /* the engine's, at the last of them */
    struct tl_epoch *earlier;
};

/* Once the rows are loaded: begins this leader's epoch, and sets the served time. */
void tl_epoch_begin(struct tl_engine *engine);

/* Puts the epoch's row in the batch that is about to be sealed. */
void tl_epoch_extend(struct tl_engine *engine);

/* Has the served time logged, if it has not been for `interval_ns`. */
void tl_epoch_log_served(struct tl_engine *engine, int64_t interval_ns);

/* Deletes the earlier epochs, and numbers this one's batches from 1. */
void tl_epochs_start_anew(struct tl_engine *engine);

void tl_epochs_free(struct tl_engine *engine);

/* Of one of this leader's batches. */
struct tl_log_position tl_epoch_position(const struct tl_engine *engine, uint64_t batch);

/* Fails with `went_back` if the log lacks a position that a client has seen. */
bool tl_epochs_check_seen(struct tl_call *call, struct tl_log_position seen);

/* An epoch's row, without its kind. */
void tl_epoch_write(struct tl_row *row, struct tl_buf *out);
struct tl_row *tl_epoch_load(struct tl_engine *engine, struct tl_reader *in);

#endif

/* Which of the leader's changes are not yet in the log, and which of them a reply depends on.
 *
 * The leader changes its objects at once, so each request sees the ones before it. Changed
 * objects gather in the open batch, and sealing writes each of them once, however often it
 * changed. Batches are numbered from 1 and commit in order. Whoever consults an object calls
 * tl_journal_need() with the batch of what it saw, and the reply waits for that batch. */
#ifndef TL_TIMELINE_CATALOG_JOURNAL_H
#define TL_TIMELINE_CATALOG_JOURNAL_H

#include <stdint.h>

#include "base/buf.h"

/* These numbers are stored. A row may refer only to rows of its own kind or a lower one. */
enum tl_row_kind {
    TL_ROW_COUNTERS = 1,
    TL_ROW_DOMAIN,
    TL_ROW_COLLECTION,
    TL_ROW_TIMELINE,
    TL_ROW_HOLD,
    TL_ROW_LEASE,
    TL_ROW_WRITE,
    TL_ROW_BINDING,
    TL_ROW_ROLE,
    TL_ROW_HISTORY, /* it only passes through: the entry that puts it deletes it too */
    TL_ROW_EPOCH,
    TL_ROW_GRACE,
    TL_ROW_LOST_WRITE,
    TL_ROW_TOKEN_HEIR,
    TL_ROW_NAMED_WRITE,
    TL_ROW_KINDS
};

enum { TL_BATCH_ROW_BITS = 27 };

/* Part of every object that is kept in the log. Set `kind`, and zero the rest. */
struct tl_row {
    enum tl_row_kind kind : 32 - TL_BATCH_ROW_BITS;
    uint32_t in_batch : TL_BATCH_ROW_BITS; /* its position, while that is open */
    uint32_t place;                        /* slot + 1, or 0 before it is first sealed */
    uint64_t batch;                        /* of its latest change */
};

struct tl_journal {
    uint64_t open;
    struct tl_buf changed; /* pointers to the open batch's rows; NULL for one since deleted */
    struct tl_buf emptied; /* the open batch's deletions, encoded */
    struct tl_buf vacant;  /* slots to use again, as uint32_t */
    uint32_t slot_count;

    uint64_t needs; /* of the request in hand */
};

void tl_journal_init(struct tl_journal *journal, uint32_t slot_count);
void tl_journal_free(struct tl_journal *journal);

void tl_journal_add_vacant(struct tl_journal *journal, uint32_t slot);

/* Puts the row in the open batch, and holds back no reply. */
void tl_journal_renew(struct tl_journal *journal, struct tl_row *row);

/* The same for a change that is the effect of the request in hand. */
void tl_journal_write(struct tl_journal *journal, struct tl_row *row);

/* The row may be freed afterwards. */
void tl_journal_delete(struct tl_journal *journal, struct tl_row *row);

static inline void tl_journal_need(struct tl_journal *journal, uint64_t batch) {
    if (batch > journal->needs) {
        journal->needs = batch;
    }
}

static inline bool tl_journal_is_empty(const struct tl_journal *journal) {
    return journal->changed.size == 0 && journal->emptied.size == 0;
}

/* The batch after which nothing has changed. */
static inline uint64_t tl_journal_latest(const struct tl_journal *journal) {
    return journal->open - tl_journal_is_empty(journal);
}

/* Appends the open batch to `entry`, as tl_image_apply() reads it, and opens the next. */
void tl_journal_seal(struct tl_journal *journal, void (*encode)(struct tl_row *, struct tl_buf *),
                     struct tl_buf *entry);

/* A logged number that only rises. It remembers its value in an earlier batch too, so that a
 * reply for which that value is enough does not wait for the newer one. */
struct tl_rising {
    int64_t value, earlier;
    uint64_t batch, earlier_batch;
};

static inline struct tl_rising tl_rising_at(int64_t value, uint64_t batch) {
    return (struct tl_rising){value, value, batch, batch};
}

static inline void tl_rising_raise(struct tl_rising *rising, int64_t value, uint64_t batch) {
    if (batch != rising->batch) {
        rising->earlier = rising->value;
        rising->earlier_batch = rising->batch;
    }
    rising->value = value;
    rising->batch = batch;
}

/* For a bound that comes down to what nothing has yet passed, so no reply need wait for that. */
static inline void tl_rising_cap(struct tl_rising *rising, int64_t value) {
    rising->value = value < rising->value ? value : rising->value;
    rising->earlier = value < rising->earlier ? value : rising->earlier;
}

/* The batch that settles whether the number is at least `value`. */
static inline uint64_t tl_rising_batch(const struct tl_rising *rising, int64_t value) {
    return value <= rising->earlier ? rising->earlier_batch : rising->batch;
}

#endif

/* A pack: up to 8,192 rows of one table, each leaf a column of its own, and a head that indexes
 * them. docs/history-storage.md has the format. */
#ifndef TL_HISTORY_PACK_H
#define TL_HISTORY_PACK_H

#include "timeline/api/history_batch.h"

enum { TL_PACK_ROWS = 8192 };

/* Both included. It is empty if `min` is above `max`. */
struct tl_extent {
    int64_t min, max;
};

/* 1900-01-01 up to, but without, 2099-12-01. */
#define TL_TRIM_BOUNDS ((struct tl_extent){INT64_C(-2208988800000), INT64_C(4099766400000) - 1})

struct tl_leaf_index {
    size_t nulls;
    struct tl_extent values; /* of a number's leaf: the ordinary min-max */

    /* Only an instant's leaf that has values beyond the bounds has the trim index. */
    bool trimmed_below, trimmed_above;
    struct tl_extent bounds;
    struct tl_extent within; /* the min-max of the values within them */
};

struct tl_pack_head {
    size_t rows;
    struct tl_leaf_index leaves[TL_LEAVES_MAX];
};

/* Encoded. */
struct tl_pack {
    struct tl_buf head;
    struct tl_buf leaves[TL_LEAVES_MAX];
};

/* Packs the first rows of `records`, which are valid ones of timeline/api/history_batch.h, and
 * leaves it after them. With empty `bounds` there is no trim index. */
void tl_pack_build(struct tl_pack *pack, enum tl_history_table table, struct tl_reader *records,
                   struct tl_extent bounds);
void tl_pack_free(struct tl_pack *pack);

/* One leaf of a pack, decoded. A text or a list is a blob: its texts, each followed by a NUL. */
struct tl_vector {
    bool *nulls;
    int64_t *values;      /* a number; or an index into `blobs` */
    struct tl_str *blobs; /* they point into the encoded bytes; NULL for numbers */
    size_t blob_count;
};

static inline bool tl_is_number(enum tl_cell_type type) {
    return type == TL_CELL_INT || type == TL_CELL_INSTANT;
}

/* These return false for bytes of another form. */
bool tl_pack_read_head(struct tl_str bytes, enum tl_history_table table, struct tl_pack_head *head);
bool tl_pack_read_leaf(struct tl_str bytes, enum tl_cell_type type, size_t rows,
                       struct tl_arena *arena, struct tl_vector *vector);

#endif

/* The rows that a query has found so far: in its order, and no more than it can use. */
#ifndef TL_HISTORY_TOP_N_H
#define TL_HISTORY_TOP_N_H

#include "base/error.h"
#include "history/pack.h"
#include "timeline/api/history_query.h"

/* A result is encoded on the loop, so it must be small. */
enum { TL_RESULT_ROWS_MAX = 100000, TL_RESULT_SIZE_MAX = 64 << 20 };

struct tl_top_n {
    const struct tl_history_query *query;
    size_t leaves[TL_LEAVES_MAX]; /* those that it keeps of a row */
    size_t leaf_count;
    size_t places[TL_LEAVES_MAX]; /* of each of those in `leaves` */
    size_t uses[TL_LEAVES_MAX];   /* by place: how often it is selected, or 1 if never */

    struct tl_buf rows;           /* pointers */
    const struct tl_found *worst; /* once there are enough rows, the last of those; or NULL */
    size_t size;
};

void tl_top_n_init(struct tl_top_n *top_n, const struct tl_history_query *query);
void tl_top_n_free(struct tl_top_n *top_n);

/* Whether no later row can be in the result. */
bool tl_top_n_is_complete(const struct tl_top_n *top_n);

/* False if the pack's head shows that all its rows come after those that fill the LIMIT. */
bool tl_top_n_may_use(const struct tl_top_n *top_n, const struct tl_pack_head *head);

/* `vectors` has a pack's leaves by their number, or at least those in `leaves`. Rows that tie are
 * ordered by `pack` and `row`, in whichever order they come. Fails with `limit_exceeded`. */
bool tl_top_n_add(struct tl_top_n *top_n, const struct tl_vector *vectors, uint64_t pack,
                  size_t row, struct tl_fault *fault);

/* Puts the rows in order, and fails likewise. */
bool tl_top_n_finish(struct tl_top_n *top_n, struct tl_fault *fault);

size_t tl_top_n_count(const struct tl_top_n *top_n);

/* Once it is finished. The cells borrow from the top-N. */
void tl_top_n_fill(const struct tl_top_n *top_n, struct tl_table *table);

#endif

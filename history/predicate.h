/* What a condition makes of one value, and what a pack's head can tell of all of its rows. */
#ifndef TL_HISTORY_PREDICATE_H
#define TL_HISTORY_PREDICATE_H

#include "history/pack.h"
#include "timeline/api/history_query.h"

/* In this order AND is the lowest of its operands, OR the highest, and NOT the mirror image. */
enum tl_truth { TL_FALSE, TL_UNKNOWN, TL_TRUE };

/* A set of truths has a bit for each. */
#define TL_ONLY(truth) (1U << (truth))

static inline bool tl_is_logical(const struct tl_condition *condition) {
    return condition->operand_count > 0;
}

/* For a condition on one leaf, and a value that is not null. */
bool tl_number_passes(const struct tl_condition *condition, int64_t value);
bool tl_blob_passes(const struct tl_condition *condition, struct tl_str blob);

/* Which indexes may be used, and which were. */
struct tl_index_use {
    bool may_trim;
    bool trim, ordinary;
};

/* The truths that the pack's rows may have: at least those that they do have. */
unsigned tl_pack_truths(const struct tl_condition *condition, const struct tl_pack_head *head,
                        struct tl_index_use *use);

#endif

#include "history/predicate.h"

#include "base/sabotage.h"
#include "timeline/api/request.h"

#define NONE TL_ONLY(TL_FALSE)
#define ALL TL_ONLY(TL_TRUE)
#define SOME (NONE | ALL)

static int order_of_number(int64_t value, const struct tl_operand *operand) {
    if (value == operand->number) {
        return operand->above ? TL_LESS : TL_EQUAL;
    }
    return value < operand->number ? TL_LESS : TL_GREATER;
}

/* The value is `text`, unless that is NULL. */
static inline int order_of(const char *text, int64_t number, const struct tl_operand *operand) {
    if (text == NULL) {
        return order_of_number(number, operand);
    }
    int order = strcmp(text, operand->text);
    return order < 0 ? TL_LESS : order > 0 ? TL_GREATER : TL_EQUAL;
}

static inline bool passes(const struct tl_condition *condition, const char *text, int64_t number) {
    const struct tl_operand *values = condition->values;
    if (condition->kind == TL_CONDITION_COMPARE) {
        return (order_of(text, number, &values[0]) & condition->outcomes) != 0;
    }
    if (condition->kind == TL_CONDITION_BETWEEN) {
        return order_of(text, number, &values[0]) != TL_LESS &&
               order_of(text, number, &values[1]) != TL_GREATER;
    }
    for (size_t i = 0; i < condition->value_count; i++) {
        if (order_of(text, number, &values[i]) == TL_EQUAL) {
            return true;
        }
    }
    return false;
}

bool tl_number_passes(const struct tl_condition *condition, int64_t value) {
    return passes(condition, NULL, value);
}

/* A text is a list of one. */
bool tl_blob_passes(const struct tl_condition *condition, struct tl_str blob) {
    for (size_t at = 0; at < blob.size; at += strlen(blob.data + at) + 1) {
        if (passes(condition, blob.data + at, 0)) {
            return true;
        }
    }
    return false;
}

static unsigned truth_at(const struct tl_condition *condition, int64_t value) {
    return tl_number_passes(condition, value) ? ALL : NONE;
}

/* A condition changes its truth only at one of its operands. So the two ends, and the values at and
 * beside each operand between them, show every truth that there is. */
static unsigned truths_over(const struct tl_condition *condition, struct tl_extent extent) {
    if (extent.min > extent.max) {
        return 0;
    }
    unsigned truths = truth_at(condition, extent.min) | truth_at(condition, extent.max);
    for (size_t i = 0; i < condition->value_count && truths != SOME; i++) {
        int64_t number = condition->values[i].number;
        if (number >= extent.min && number < extent.max) {
            truths |= truth_at(condition, number) | truth_at(condition, number + 1);
        }
    }
    return truths;
}

static bool stays_within(const struct tl_condition *condition, struct tl_extent bounds) {
    for (size_t i = 0; i < condition->value_count; i++) {
        if (condition->values[i].number < bounds.min || condition->values[i].number > bounds.max) {
            return false;
        }
    }
    return true;
}

static unsigned truths_of_numbers(const struct tl_condition *condition,
                                  const struct tl_leaf_index *index, struct tl_index_use *use) {
    if (!use->may_trim || !(index->trimmed_below || index->trimmed_above) ||
        !stays_within(condition, index->bounds)) {
        use->ordinary = true;
        return truths_over(condition, index->values);
    }
    /* All that was trimmed on one side is beyond every operand, and so has one truth. Where that is
     * not the result for the rest, none or all becomes some. */
    use->trim = true;
    bool below = index->trimmed_below && !TL_SABOTAGED("mark_below");
    bool above = index->trimmed_above && !TL_SABOTAGED("mark_above");
    return truths_over(condition, index->within) | (below ? truth_at(condition, INT64_MIN) : 0) |
           (above ? truth_at(condition, INT64_MAX) : 0);
}

static unsigned truths_of_leaf(const struct tl_condition *condition,
                               const struct tl_pack_head *head, struct tl_index_use *use) {
    const struct tl_leaf_index *index = &head->leaves[condition->leaf];
    bool has_values = index->nulls < head->rows;
    if (condition->kind == TL_CONDITION_IS_NULL) {
        return (index->nulls > 0 ? ALL : 0) | (has_values ? NONE : 0);
    }
    unsigned of_nulls = index->nulls > 0 ? TL_ONLY(TL_UNKNOWN) : 0;
    if (!has_values) {
        return of_nulls;
    }
    return of_nulls |
           (condition->values[0].text != NULL ? SOME : truths_of_numbers(condition, index, use));
}

static unsigned combine(unsigned left, unsigned right, bool is_and) {
    unsigned truths = 0;
    for (unsigned a = TL_FALSE; a <= TL_TRUE; a++) {
        for (unsigned b = TL_FALSE; b <= TL_TRUE; b++) {
            truths |= (left >> a & right >> b & 1) << ((a < b) == is_and ? a : b);
        }
    }
    return truths;
}

/* NOLINTNEXTLINE(misc-no-recursion): a query nests at most TL_QUERY_NESTING_MAX deep */
unsigned tl_pack_truths(const struct tl_condition *condition, const struct tl_pack_head *head,
                        struct tl_index_use *use) {
    if (!tl_is_logical(condition)) {
        return truths_of_leaf(condition, head, use);
    }
    unsigned truths = tl_pack_truths(&condition->operands[0], head, use);
    if (condition->kind == TL_CONDITION_NOT) {
        return (truths & TL_ONLY(TL_UNKNOWN)) | (truths & ALL ? NONE : 0) |
               (truths & NONE ? ALL : 0);
    }
    for (size_t i = 1; i < condition->operand_count; i++) {
        truths = combine(truths, tl_pack_truths(&condition->operands[i], head, use),
                         condition->kind == TL_CONDITION_AND);
    }
    return truths;
}

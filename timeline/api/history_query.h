/* A query of the history, checked against its table's schema. */
#ifndef TL_TIMELINE_API_HISTORY_QUERY_H
#define TL_TIMELINE_API_HISTORY_QUERY_H

#include "timeline/api/history_schema.h"

enum {
    TL_QUERY_COLUMNS_MAX = 32,
    TL_QUERY_KEYS_MAX = 8,
    TL_QUERY_NESTING_MAX = 16, /* of parentheses and NOT */
    TL_QUERY_TERMS_MAX = 1000, /* conditions and values, together */
};

/* What a leaf is compared with: a text, or else a number. It is never null. */
struct tl_operand {
    const char *text;
    int64_t number;
    bool above;    /* it lies between `number` and the next, as a time with microseconds does */
    bool from_now; /* the present is to be added to it */
};

/* It follows SQL's three-valued logic: a comparison with a null is neither true nor false. Text is
 * ordered by its bytes. */
struct tl_condition {
    enum tl_condition_kind {
        TL_CONDITION_COMPARE,  /* leaf, outcomes, values[0] */
        TL_CONDITION_BETWEEN,  /* leaf, values[0] and values[1], both included */
        TL_CONDITION_IN,       /* leaf, values */
        TL_CONDITION_CONTAINS, /* leaf, a list; values[0], a text */
        TL_CONDITION_IS_NULL,  /* leaf */
        TL_CONDITION_AND,      /* operands */
        TL_CONDITION_OR,       /* operands */
        TL_CONDITION_NOT,      /* operands[0] */
    } kind;
    size_t leaf;
    int outcomes; /* TL_LESS, TL_EQUAL and TL_GREATER, of the leaf against the value */
    const struct tl_operand *values;
    size_t value_count;
    const struct tl_condition *operands;
    size_t operand_count;
};

/* Not a list. Nulls are last when ascending, as in PostgreSQL. */
struct tl_sort_key {
    size_t leaf;
    bool descending;
};

struct tl_history_query {
    enum tl_history_table table;
    bool counts;    /* it selects count(*) alone, and `columns` is one integer */
    bool explained; /* EXPLAIN ANALYZE: it runs, and its rows are those of tl_scan_report_columns */

    /* What it selects. Column i starts at leaf first_leaves[i]. */
    struct tl_column columns[TL_QUERY_COLUMNS_MAX];
    size_t first_leaves[TL_QUERY_COLUMNS_MAX];
    size_t column_count;

    const struct tl_condition *where; /* or NULL */
    /* The time domain of the tokens in `where`. Rows have a domain's name, so whoever runs the
     * query first writes that here, where the conditions point. */
    uint32_t token_domain_id;
    int64_t token_ticks;     /* of the highest, which may be beyond a fork */
    char *token_domain_name; /* room for TL_NAME_SIZE_MAX bytes and a NUL; NULL without tokens */

    struct tl_sort_key keys[TL_QUERY_KEYS_MAX];
    size_t key_count;
    int64_t limit; /* INT64_MAX for none */
};

/* A text `item`, an integer `count` and a text `detail`. */
extern const struct tl_columns tl_scan_report_columns;

static inline struct tl_columns tl_history_query_columns(const struct tl_history_query *query) {
    return query->explained ? tl_scan_report_columns
                            : (struct tl_columns){query->columns, query->column_count};
}

#endif

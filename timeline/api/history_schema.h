/* The history's tables: their columns as a query sees them, and the leaves that are stored.
 *
 * A column is one leaf, or a record of several that stand next to each other. The numbers of tables
 * and of leaves are stored, so a new one goes at the end. */
#ifndef TL_TIMELINE_API_HISTORY_SCHEMA_H
#define TL_TIMELINE_API_HISTORY_SCHEMA_H

#include "timeline/api/table.h"

enum tl_history_table { TL_HISTORY_HOLDS = 0, TL_HISTORY_FRONTIERS = 1, TL_HISTORY_WAITS = 2 };

#define TL_HISTORY_TABLES 3

enum { TL_LEAVES_MAX = 16 };

/* The `expires_at` of a hold without a TTL: 2100-01-01. */
#define TL_NO_EXPIRY_MS INT64_C(4102444800000)

enum tl_hold_leaf {
    TL_HOLDS_NAME,
    TL_HOLDS_KIND,
    TL_HOLDS_DOMAIN,
    TL_HOLDS_TS,
    TL_HOLDS_COLLECTIONS,
    TL_HOLDS_ROLE,
    TL_HOLDS_APPLICATION,
    TL_HOLDS_ADDRESS,
    TL_HOLDS_ACQUIRED_AT,
    TL_HOLDS_EXPIRES_AT,
    TL_HOLDS_RELEASED_AT,
    TL_HOLDS_OUTCOME,
};

enum tl_frontier_leaf {
    TL_FRONTIERS_COLLECTION,
    TL_FRONTIERS_AT,
    TL_FRONTIERS_SINCE,
    TL_FRONTIERS_UPPER,
    TL_FRONTIERS_LAG,
    TL_FRONTIERS_BLOCKER_KIND,
    TL_FRONTIERS_BLOCKER_NAME,
    TL_FRONTIERS_DOMAIN,
};

enum tl_wait_leaf {
    TL_WAITS_AT,
    TL_WAITS_WAITED_MS,
    TL_WAITS_TIMELINE,
    TL_WAITS_DOMAIN,
    TL_WAITS_TS,
    TL_WAITS_COLLECTIONS,
    TL_WAITS_ROLE,
    TL_WAITS_APPLICATION,
    TL_WAITS_ADDRESS,
    TL_WAITS_BLOCKER_KIND,
    TL_WAITS_BLOCKER_NAME,
    TL_WAITS_OUTCOME,
};

struct tl_history_schema {
    const char *name; /* without "history." */
    /* An integer, a text, an instant or a list; any may be null. A record's are named as in
     * "holder.role". */
    struct tl_columns leaves;
    struct tl_columns columns; /* what `*` stands for; they cover the leaves in order */
    size_t age_leaf;           /* the instant by which a row ages */
};

extern const struct tl_history_schema tl_history_schemas[TL_HISTORY_TABLES];

/* How many leaves it has. */
static inline size_t tl_column_width(const struct tl_column *column) {
    return column->type == TL_CELL_RECORD ? column->field_count : 1;
}

#endif

/* Result to rows: what a statement shows of a reply. */
#ifndef TL_SQL_ROWS_H
#define TL_SQL_ROWS_H

#include "timeline/api/reply.h"

enum { TL_NOTICES_MAX = 100 };

struct tl_rows {
    const char *tag;
    struct tl_table table; /* without columns for a statement that returns no rows */
    const char *notices[TL_NOTICES_MAX];
    size_t notice_count;
};

/* For any reply but a fault or a report of progress. The result borrows from both arguments. */
void tl_sql_rows(const struct tl_reply *reply, struct tl_arena *arena, struct tl_rows *rows);

/* A column's type as ClickHouse writes it, in `arena`. A text that is a time in every row has its
 * DateTime64. */
const char *tl_sql_column_type(const struct tl_table *table, size_t index, struct tl_arena *arena);

#endif

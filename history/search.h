/* One query run against the store, a pack at a time, so that writes and other queries get their
 * turn.
 *
 * It sees the rows that were there at its first step, less the packs that are deleted meanwhile. */
#ifndef TL_HISTORY_SEARCH_H
#define TL_HISTORY_SEARCH_H

#include "history/store.h"
#include "history/top_n.h"

/* For tests and benchmarks. Zeroed has both on. */
struct tl_search_switches {
    bool no_trim, no_pushdown;
};

struct tl_search_tally {
    int64_t packs_read, packs_skipped;
    int64_t packs_by_trim, packs_by_ordinary; /* judged with that index */
    int64_t rows_scanned, rows_found;
    int64_t bytes_read;
    uint32_t leaves_read; /* a bit for each */
};

struct tl_search {
    struct tl_history_query query;
    struct tl_search_switches switches;
    struct tl_arena arena; /* of the query's conditions, and of the table */

    bool begun;
    uint64_t generation;
    uint64_t next_pack, end_pack; /* the stored packs that are left */
    uint64_t unpacked_id;
    struct tl_buf unpacked; /* the records of the tail and of the open holds */
    struct tl_top_n top_n;

    /* Once it is over. */
    struct tl_search_tally tally;
    bool failed;
    struct tl_fault fault;
    struct tl_table table;
};

/* Copies the query. It touches no store, so any thread may call it. */
struct tl_search *tl_search_new(const struct tl_history_query *query, int64_t now_ms);
void tl_search_free(struct tl_search *search);

/* Returns false once it is over. */
bool tl_search_step(struct tl_search *search, struct tl_store *store);

#endif

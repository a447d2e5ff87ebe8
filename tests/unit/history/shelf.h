/* A history store in a temporary folder, written a batch at a time and asked in SQL. */
#ifndef TL_TESTS_HISTORY_SHELF_H
#define TL_TESTS_HISTORY_SHELF_H

#include "history/search.h"

#define ROOMY ((struct tl_history_limits){.age_ms = INT64_MAX, .size_bytes = 256 << 20})

struct shelf {
    struct tl_buf directory, file;
    struct tl_store *store;

    struct tl_batch_head head; /* of the latest batch. Its time is also a query's now() */
    struct tl_buf records;     /* of the next */

    struct tl_search_switches switches;
    struct tl_search_tally tally; /* of the latest query */
    struct tl_buf answer;
};

struct shelf *shelf_open(struct tl_history_limits limits);
void shelf_close(struct shelf *shelf);

/* As after a restart. */
void shelf_reopen(struct shelf *shelf, struct tl_history_limits limits);

/* These add to the next batch. A hold's key is its name, and it is open unless it has an outcome.
 * A frontier is sampled at the head's time. */
void shelf_add_step(struct shelf *shelf, enum tl_history_step step);
void shelf_add_hold(struct shelf *shelf, const char *name, const char *address,
                    const char *outcome);
void shelf_add_frontier(struct shelf *shelf, const char *collection, int64_t lag);

/* Takes the records, under the head's next number. */
struct tl_buf shelf_take_batch(struct shelf *shelf);

/* Each returns false if the batch is lost. */
bool shelf_write(struct shelf *shelf);
bool shelf_write_batch(struct shelf *shelf, struct tl_str batch);

/* NULL unless it parses as a query of the history. */
struct tl_search *shelf_search(struct shelf *shelf, struct tl_str sql);

/* Runs it to its end and frees it. Gives each cell as print_cell() does, with a space between
 * cells and a semicolon after each row; or the fault's name and message. */
const char *shelf_finish(struct shelf *shelf, struct tl_search *search);

const char *shelf_ask(struct shelf *shelf, const char *sql);

/* A null is "-". A list and a record have their items in brackets, each followed by a comma. */
void print_cell(struct tl_buf *out, const struct tl_cell *cell);

static inline struct tl_cell text_cell(const char *text) {
    return (struct tl_cell){.type = text != NULL ? TL_CELL_TEXT : TL_CELL_NULL, .text = text};
}

#endif

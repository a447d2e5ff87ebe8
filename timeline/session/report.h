/* Answers that grow with the catalog: SHOW, EXPLAIN, `frontiers`, and the first report of a watch.
 *
 *     gather -> sort -> send, a part for each slice, pausing until the client has room
 *
 * One that fits in a slice is answered at once. Otherwise the catalog may change under it. Each
 * object that exists throughout is then reported once, in its order, as it was at some moment while
 * the statement ran. One that is made or dropped meanwhile may be left out. */
#ifndef TL_TIMELINE_SESSION_REPORT_H
#define TL_TIMELINE_SESSION_REPORT_H

#include "timeline/catalog/collection.h"
#include "timeline/session/sorter.h"

struct tl_report_job;

/* Objects to go through. Whoever frees one first calls tl_leaving(). */
struct tl_source {
    void *(*first)(struct tl_call *call); /* these give NULL at the end */
    void *(*next)(void *object);
    /* Adds its rows, if any. With NULL the objects are collections, and LIKE chooses among them. */
    void (*add_rows)(struct tl_call *call, struct tl_table *table, void *object);
};

/* A report has collections, whose rows are made as they are sent, and then rows that were kept. */
struct tl_report_kind {
    const struct tl_source
        *sources; /* to gather from, and sort; ends with a zeroed one. Or NULL. */
    /* Adds to the engine's table, or to its reply's frontiers. The collection may have been
     * dropped. */
    void (*add)(struct tl_call *call, struct tl_report_job *report,
                struct tl_collection *collection);
    bool of_frontiers;
};

struct tl_report_job {
    /* For its kind. */
    uint64_t began;     /* the engine's serial then */
    const char *notice; /* static; or NULL */
    int64_t ts;
    struct tl_watch *watch; /* begun when the last part is sent, and otherwise freed */

    const struct tl_report_kind *kind;
    struct tl_request request; /* its kind, listing and pattern */
    struct tl_table table;
    struct tl_arena arena;
    const struct tl_source *source;  /* being gone through; or NULL */
    void *cursor;                    /* its next object */
    struct tl_buf collections, rows; /* pointers */
    struct tl_buf unsorted;          /* ranges of `collections` */
    bool rows_unsorted;
    struct tl_sorter sorter;
    size_t rows_sent;
    struct tl_buf kept_parts;
    size_t row_bytes, charged;
    struct tl_timer disposal;
    size_t owed_work;     /* that its first slice lacked */
    bool crowded;         /* its session had another under way when it began */
    struct tl_wait *wait; /* while it runs in slices */
    bool outlived;        /* by more dropped collections than may be kept for it */
    TAILQ_ENTRY(tl_report_job) in_engine;
};

/* It must then be run. `collections` may be NULL. */
struct tl_report_job *tl_report_new(struct tl_call *call, const struct tl_report_kind *kind,
                                    const struct tl_collections *collections);

/* For rows to keep: returns a table to fill, and then takes what it has. */
struct tl_table *tl_report_table(struct tl_engine *engine, struct tl_report_job *report);
void tl_report_keep_rows(struct tl_engine *engine, struct tl_report_job *report);

/* As a handler. */
bool tl_report_run(struct tl_call *call, struct tl_report_job *report);

/* Lets go of the engine's spent report. */
void tl_report_retire(struct tl_engine *engine);

/* For an engine that is closing, and has no sessions left: frees some of what reports have left. */
void tl_reports_dismantle(struct tl_engine *engine);

/* Moves any cursor that is at the object on to the next. */
void tl_reports_pass(struct tl_engine *engine, void *object);

#endif

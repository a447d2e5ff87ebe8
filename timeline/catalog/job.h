/* Long work, done a slice at a time so that the loop serves others in between.
 *
 * Work is counted and not timed, so a simulation replays. A unit is about the cost of looking at
 * one object that is not in the cache. A job is a timer that fires in its turn instead of at a
 * time: it works until tl_slice_is_over(), and then yields if there is more. All jobs together get
 * one slice in each pass of the loop. */
#ifndef TL_TIMELINE_CATALOG_JOB_H
#define TL_TIMELINE_CATALOG_JOB_H

#include "timeline/catalog/state.h"

enum {
    TL_SLICE_WORK = 16384, /* about two milliseconds */
    TL_ROW_WORK = 24,      /* to make a row and send it */
    TL_FREE_WORK = 12,     /* to take an object apart */
};

static inline void tl_spend(struct tl_engine *engine, size_t work) {
    engine->work += work;
}

static inline bool tl_slice_is_over(const struct tl_engine *engine) {
    return engine->work >= engine->limits.slice_work;
}

/* Puts it at the back of the line. */
static inline void tl_job_yield(struct tl_engine *engine, struct tl_timer *job) {
    tl_heap_set(&engine->jobs, &job->node, (int64_t)++engine->serial);
}

static inline void tl_job_stop(struct tl_engine *engine, struct tl_timer *job) {
    tl_heap_remove(&engine->jobs, &job->node);
}

#endif

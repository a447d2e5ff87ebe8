/* What the parts of `tideline bench` share: the plan, the operations, and the drivers. */
#ifndef TL_CLI_BENCH_H
#define TL_CLI_BENCH_H

#include <event2/event.h>
#include <msgpack.h>
#include <tideline.h>

#include "cli/bench_tally.h"

struct tl_bench;

/* One thing to measure. Its result is a timestamp. */
struct tl_bench_op {
    const char *name;
    const char *method;
    const char *before, *after; /* statements sent around each request; or NULL */
    const char *timeline;       /* the default */
    const char *setup;          /* a statement that makes the default timeline; or NULL */
    bool unique;                /* each result is above the earlier ones, and never equal */
    bool reads;                 /* it names collections, and the timeline is the session's */
    void (*pack_params)(msgpack_packer *packer, const struct tl_bench *bench);
    /* NULL if libtideline does not merge such calls. */
    uint64_t (*submit)(struct tl_async *async, const char *timeline, tl_done_fn *done,
                       void *context);
};

/* By index; NULL past the last. */
const struct tl_bench_op *tl_bench_op(size_t index);

struct tl_bench {
    const struct tl_bench_op *op;
    const char *timeline;
    const char **collections;
    size_t collection_count;
    const char *addresses;
    uint32_t connections;
    uint32_t pipeline; /* calls under way on each connection */
    uint32_t seconds;
    bool merge;

    const struct tl_member_status *cluster; /* as a member saw it at the start */
    struct event_base *base;
    struct tl_bench_tally tally;
};

/* Turns the loop once, and shows progress. False once the time is up or the run has failed. */
bool tl_bench_turn(struct tl_bench *bench);

/* Each keeps every pipeline full for as long as tl_bench_turn() allows. */
void tl_bench_drive_wire(struct tl_bench *bench);
void tl_bench_drive_library(struct tl_bench *bench);

void tl_bench_print_table(const struct tl_bench *bench);
void tl_bench_print_json(const struct tl_bench *bench);

#endif

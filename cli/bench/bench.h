/* What the parts of `tideline bench` share: the plan, the operations, and the drivers. */
#ifndef TL_CLI_BENCH_BENCH_H
#define TL_CLI_BENCH_BENCH_H

#include <event2/event.h>
#include <msgpack.h>
#include <tideline.h>

#include "base/buf.h"
#include "cli/bench/counts.h"
#include "cli/bench/tally.h"

struct tl_bench;

/* The bytes of a connection's calls of one count, which differ only at these offsets. */
struct tl_bench_call {
    size_t connection; /* its index */
    int64_t count;
    struct tl_buf bytes;
    size_t id_offset;      /* or 0, if calls have no id */
    size_t *upper_offsets; /* of an `advance`: the ticks of each of its frontiers */
    size_t upper_count;
};

/* One thing to measure. Its result is a timestamp, unless it advances. */
struct tl_bench_op {
    const char *name;
    const char *method;
    const char *before, *after; /* statements sent around each request; or NULL */
    const char *timeline;       /* the default */
    const char *setup[3];       /* statements that make what it uses by default; ends with NULL */
    bool unique;                /* each result is above the earlier ones, and never equal */
    bool reads;                 /* it names collections, and the timeline is the session's */
    bool advances;              /* it moves the uppers of collections that it creates */
    bool writes;                /* it opens a write, and ends when that has been finished */
    void (*pack_params)(struct tl_bench_call *call, const struct tl_bench *bench);
    /* NULL if libtideline does not merge such calls. */
    uint64_t (*submit)(struct tl_async *async, const char *timeline, int64_t count,
                       tl_done_fn *done, void *context);
};

/* By index; NULL past the last. */
const struct tl_bench_op *tl_bench_op(size_t index);

/* Names a collection that one connection advances, and no other could overtake it on. */
void tl_bench_print_collection(struct tl_buf *out, size_t connection, size_t index);

struct tl_bench {
    const struct tl_bench_op *op;
    const char *timeline;
    const char **collections;
    size_t collection_count;
    const char *addresses;
    char cluster_id[TL_CLUSTER_ID_SIZE]; /* which every connection keeps to, once it is known */
    uint32_t connections;
    uint32_t pipeline; /* calls under way on each connection */
    uint32_t seconds;
    uint32_t frontiers; /* in each `advance` */
    struct tl_bench_counts counts;
    bool merge;

    struct tl_timestamp start; /* the timeline's, before a run that does not read */
    bool interrupted;
    struct event_base *base;
    msgpack_zone *zone; /* for replies, while calls go on the wire */
    struct tl_bench_tally tally;
};

/* Opens a client of the benchmark's cluster, with no lease. A failure is the tally's. */
bool tl_bench_open_client(struct tl_bench *bench, struct tl_async **async);

/* Whether the node says that it is of another cluster than the benchmark's. */
bool tl_bench_is_stranger(const struct tl_bench *bench, const struct tl_member_status *status);

/* Those of every connection, if they are missing. A failure is the tally's. */
void tl_bench_create_collections(struct tl_bench *bench);

/* Starts the tally, and has `drive` make the calls. */
void tl_bench_measure(struct tl_bench *bench, void (*drive)(struct tl_bench *bench));

/* Turns the loop once, and shows progress. False once the run is over, however it ended. */
bool tl_bench_turn(struct tl_bench *bench);

/* Each keeps every pipeline full for as long as tl_bench_turn() allows. */
void tl_bench_drive_wire(struct tl_bench *bench);
void tl_bench_drive_library(struct tl_bench *bench);

void tl_bench_print_table(const struct tl_bench *bench);
void tl_bench_print_json(const struct tl_bench *bench);

#endif

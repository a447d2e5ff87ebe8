/* A connection that keeps its pipeline full of calls, at the least cost to the client.
 *
 * It knows no protocol, so the same loop can drive the servers that Tideline is compared with. One
 * that breaks or is refused is only closed, and it is its owner that dials again. */
#ifndef TL_CLI_BENCH_PIPELINE_H
#define TL_CLI_BENCH_PIPELINE_H

#include "base/net/dial.h"
#include "cli/bench/bench.h"

/* So many zeros follow the input that a protocol reads a reply from. */
enum { TL_BENCH_PADDING = 32 };

enum tl_bench_reading {
    TL_BENCH_PARTIAL,   /* more bytes are needed */
    TL_BENCH_TIMESTAMP, /* a call's; for `advance`, the run's start */
    TL_BENCH_FINISHED,  /* the oldest open write has been */
    TL_BENCH_DONE,      /* another request succeeded */
    TL_BENCH_REFUSED,   /* the server does not serve the benchmark; or else the tally has failed */
};

struct tl_bench_reply {
    size_t size;
    uint64_t id; /* of its call; left alone if calls have none */
    struct tl_timestamp ts;
};

struct tl_bench_protocol {
    /* What a connection sends ahead of its first call; or NULL. */
    void (*pack_greeting)(struct tl_buf *out, const struct tl_bench *bench);
    /* Fills in a call that has its connection and its count. */
    void (*pack_call)(struct tl_bench_call *call, const struct tl_bench *bench);
    /* Reads the reply that `input` starts with, and appends to `out` what must follow it. */
    enum tl_bench_reading (*read_reply)(struct tl_str input, struct tl_bench *bench,
                                        struct tl_bench_reply *reply, struct tl_buf *out);
    bool gives_last; /* a reply has the last of its call's timestamps, and not the first */
};

struct tl_bench_pipeline {
    struct tl_bench *bench;
    const struct tl_bench_protocol *protocol;
    enum {
        TL_BENCH_CALLING,
        TL_BENCH_DRAINING, /* no more calls begin */
        TL_BENCH_PARTING,  /* and replies no longer count */
    } stage;
    struct tl_dial *dial;    /* or NULL */
    struct tl_stream stream; /* its descriptor is -1 until a dial has succeeded */
    struct event *readable;
    struct event *writable;
    struct tl_buf in;
    struct tl_buf out;
    struct tl_bench_call *calls; /* one for each of the counts */
    size_t turn;                 /* among those */
    int64_t upper;               /* of the latest call, if calls advance */
    /* Calls are numbered from 0, and wrap. Only a write ends later than it is answered. */
    uint32_t sent, answered, ended;
    struct tl_bench_flight *flights; /* by number, masked */
    uint32_t mask;
    int64_t previous;
};

/* One for each of the benchmark's connections, all closed. */
struct tl_bench_pipeline *tl_bench_pipelines_new(struct tl_bench *bench,
                                                 const struct tl_bench_protocol *protocol);
void tl_bench_pipelines_free(struct tl_bench *bench, struct tl_bench_pipeline *pipelines);

static inline bool tl_bench_pipeline_is_open(const struct tl_bench_pipeline *pipeline) {
    return pipeline->stream.descriptor >= 0;
}

/* Does nothing if it is open, or is dialling. */
void tl_bench_pipeline_dial(struct tl_bench_pipeline *pipeline, const struct tl_network *network,
                            const char *address);

/* Sends what has been appended to `out`. It must be open. */
void tl_bench_pipeline_flush(struct tl_bench_pipeline *pipeline);

/* The calls under way are lost. It may be repeated. */
void tl_bench_pipeline_hang_up(struct tl_bench_pipeline *pipeline);

#endif

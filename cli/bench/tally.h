/* Counts a benchmark's replies, and checks their order. */
#ifndef TL_CLI_BENCH_TALLY_H
#define TL_CLI_BENCH_TALLY_H

#include <tideline.h>

#include "base/check.h"
#include "base/number.h"

/* Each power of two is cut into 2^6 buckets, so a latency is off by under 1.6%. */
enum { TL_BENCH_PRECISION_BITS = 6, TL_BENCH_BUCKETS = 64 << TL_BENCH_PRECISION_BITS };

struct tl_bench_tally {
    bool unique;
    uint32_t domain_id; /* of the first reply; or 0 */
    int64_t highest;    /* of all timestamps so far; or INT64_MIN */

    uint64_t calls;
    uint64_t lost; /* calls that a broken connection or a change of leader left unanswered */
    int64_t started_ns;
    int64_t ended_ns;
    int64_t replied_ns; /* the latest reply; at first the start */
    int64_t longest_gap_ns;
    uint64_t buckets[TL_BENCH_BUCKETS];

    int64_t shown_ns; /* the latest line of progress */
    uint64_t shown_calls;

    char failure[2048]; /* the first; or empty */
};

/* A call under way. */
struct tl_bench_flight {
    int64_t sent_ns;
    int64_t floor; /* the highest timestamp on any connection before it was sent */
    int64_t count; /* of the timestamps that it gets, from its reply's on */
};

void tl_bench_tally_start(struct tl_bench_tally *tally, bool unique, int64_t now_ns);
void tl_bench_fail(struct tl_bench_tally *tally, const char *format, ...) TL_PRINTF(2, 3);

/* The latency that `share` of the calls stayed within; `share` is above 0 and at most 1. */
int64_t tl_bench_percentile_ns(const struct tl_bench_tally *tally, double share);

/* The slow path of tl_bench_check_order(): the first reply, or one that is out of order. */
void tl_bench_examine(struct tl_bench_tally *tally, const struct tl_bench_flight *flight,
                      int64_t previous, struct tl_timestamp ts);

static inline struct tl_bench_flight tl_bench_depart(const struct tl_bench_tally *tally,
                                                     int64_t count, int64_t now_ns) {
    return (struct tl_bench_flight){now_ns, tally->highest, count};
}

static inline size_t tl_bench_bucket(int64_t latency_ns) {
    uint64_t value = (uint64_t)latency_ns;
    int shift =
        63 - TL_BENCH_PRECISION_BITS - __builtin_clzll(value | 1 << TL_BENCH_PRECISION_BITS);
    return ((size_t)shift << TL_BENCH_PRECISION_BITS) + (value >> shift);
}

/* `previous` is the connection's latest timestamp, at first INT64_MIN. */
static inline void tl_bench_check_order(struct tl_bench_tally *tally,
                                        const struct tl_bench_flight *flight, int64_t *previous,
                                        struct tl_timestamp ts) {
    if (ts.domain_id != tally->domain_id ||
        ts.ticks < tl_add_clamped(tl_max(flight->floor, *previous), tally->unique)) {
        tl_bench_examine(tally, flight, *previous, ts);
    }
    *previous = tl_add_clamped(ts.ticks, flight->count - 1);
    tally->highest = tl_max(tally->highest, *previous);
}

/* For a call that has ended. */
static inline void tl_bench_count(struct tl_bench_tally *tally,
                                  const struct tl_bench_flight *flight, int64_t now_ns) {
    tally->calls++;
    tally->buckets[tl_bench_bucket(now_ns - flight->sent_ns)]++;
    tally->longest_gap_ns = tl_max(tally->longest_gap_ns, now_ns - tally->replied_ns);
    tally->replied_ns = now_ns;
}

#endif

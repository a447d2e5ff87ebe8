#include "cli/bench/tally.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void tl_bench_tally_start(struct tl_bench_tally *tally, bool unique, int64_t now_ns) {
    *tally = (struct tl_bench_tally){.unique = unique,
                                     .highest = INT64_MIN,
                                     .started_ns = now_ns,
                                     .replied_ns = now_ns,
                                     .shown_ns = now_ns};
}

void tl_bench_fail(struct tl_bench_tally *tally, const char *format, ...) {
    if (tally->failure[0] == '\0') {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(tally->failure, sizeof tally->failure, format, arguments);
        va_end(arguments);
    }
}

void tl_bench_examine(struct tl_bench_tally *tally, const struct tl_bench_flight *flight,
                      int64_t previous, struct tl_timestamp ts) {
    if (tally->domain_id == 0) {
        tally->domain_id = ts.domain_id;
    } else if (ts.domain_id != tally->domain_id) {
        tl_bench_fail(tally, "the timeline moved from time domain %" PRIu32 " to %" PRIu32,
                      tally->domain_id, ts.domain_id);
    } else if (ts.ticks < tl_add_clamped(previous, tally->unique)) {
        tl_bench_fail(tally, "order violated: %" PRId64 " followed %" PRId64 " on one connection",
                      ts.ticks, previous);
    } else {
        tl_bench_fail(tally,
                      "order violated: %" PRId64 " answered a request sent after %" PRId64
                      " had arrived on another connection",
                      ts.ticks, flight->floor);
    }
}

/* The highest latency that falls in the bucket. */
static int64_t bucket_top_ns(size_t bucket) {
    size_t power = bucket >> TL_BENCH_PRECISION_BITS;
    size_t shift = power > 0 ? power - 1 : 0;
    return (int64_t)(((bucket - (shift << TL_BENCH_PRECISION_BITS) + 1) << shift) - 1);
}

int64_t tl_bench_percentile_ns(const struct tl_bench_tally *tally, double share) {
    uint64_t within = 0;
    for (size_t bucket = 0; bucket < TL_BENCH_BUCKETS; bucket++) {
        within += tally->buckets[bucket];
        if ((double)within >= share * (double)tally->calls) {
            return bucket_top_ns(bucket);
        }
    }
    return TL_NEVER;
}

/* Prints what a benchmark measured. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/bench/bench.h"
#include "cli/text.h"

static const struct {
    const char *name;
    double share;
} percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}, {"max", 1}};

static double in_units(int64_t ns, int64_t unit_ns) {
    return (double)ns / (double)unit_ns;
}

static double seconds_of(const struct tl_bench_tally *tally) {
    return in_units(tally->ended_ns - tally->started_ns, TL_SECOND_NS);
}

static double frontier_rate(const struct tl_bench *bench) {
    return (double)bench->tally.calls * bench->frontiers / seconds_of(&bench->tally);
}

static double latency_us(const struct tl_bench_tally *tally, size_t index) {
    return in_units(tl_bench_percentile_ns(tally, percentiles[index].share), TL_MICROSECOND_NS);
}

void tl_bench_print_table(const struct tl_bench *bench) {
    const struct tl_bench_tally *tally = &bench->tally;
    struct tl_buf timeline = {0};
    tl_text_escape(&timeline, tl_str_of(bench->timeline));
    printf("operation     %s on %.*s, %s\n", bench->op->name, TL_SHOWN(tl_buf_str(&timeline)),
           bench->merge ? "merged by libtideline" : "no calls merged");
    tl_buf_free(&timeline);
    printf("load          %" PRIu32 " connections x %" PRIu32 " pipelined\n", bench->connections,
           bench->pipeline);
    printf("calls         %" PRIu64 " in %.2f s, all in order\n", tally->calls, seconds_of(tally));
    printf("rate          %.0f per second\n", (double)tally->calls / seconds_of(tally));
    if (bench->op->advances) {
        printf("frontiers     %.0f per second, %" PRIu32 " a call\n", frontier_rate(bench),
               bench->frontiers);
    }
    if (tally->lost > 0) {
        printf("lost          %" PRIu64 " calls, with their connection or their leader\n",
               tally->lost);
    }
    for (size_t i = 0; i < TL_COUNT(percentiles); i++) {
        printf("latency %-6s%.1f us\n", percentiles[i].name, latency_us(tally, i));
    }
    printf("longest gap   %.1f ms without a reply\n",
           in_units(tally->longest_gap_ns, TL_MILLISECOND_NS));
}

/* No value needs escaping, and jansson could not give each number its own decimals. */
void tl_bench_print_json(const struct tl_bench *bench) {
    const struct tl_bench_tally *tally = &bench->tally;
    printf("{\"op\":\"%s\",\"merge\":%s,\"connections\":%" PRIu32 ",\"pipeline\":%" PRIu32
           ",\"calls\":%" PRIu64 ",\"seconds\":%.3f,\"rate\":%.0f",
           bench->op->name, bench->merge ? "true" : "false", bench->connections, bench->pipeline,
           tally->calls, seconds_of(tally), (double)tally->calls / seconds_of(tally));
    for (size_t i = 0; i < TL_COUNT(percentiles); i++) {
        printf(",\"%s_us\":%.1f", percentiles[i].name, latency_us(tally, i));
    }
    if (bench->op->advances) {
        printf(",\"frontier_rate\":%.0f", frontier_rate(bench));
    }
    printf(",\"lost\":%" PRIu64, tally->lost);
    printf(",\"longest_gap_ms\":%.1f}\n", in_units(tally->longest_gap_ns, TL_MILLISECOND_NS));
}

/* Prints what a benchmark measured. */
#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "cli/bench/bench.h"
#include "cli/text.h"

static const struct {
    const char *name, *key;
    double share;
} percentiles[] = {{"p50", "p50_us", 0.5},
                   {"p90", "p90_us", 0.9},
                   {"p99", "p99_us", 0.99},
                   {"p999", "p999_us", 0.999},
                   {"max", "max_us", 1}};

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
    if (bench->counts.size > 1 || bench->counts.items[0] > 1) {
        printf("counts        ");
        for (size_t i = 0; i < bench->counts.size; i++) {
            printf("%" PRId64 "%s", bench->counts.items[i],
                   i + 1 < bench->counts.size ? "," : "\n");
        }
    }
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

/* `value`, which is not negative, to the nearest 1/`parts`. */
static double rounded(double value, int parts) {
    return (double)(int64_t)(value * parts + 0.5) / parts;
}

void tl_bench_print_json(const struct tl_bench *bench) {
    const struct tl_bench_tally *tally = &bench->tally;
    json_t *report = json_pack(
        "{ss sb sI sI sI sf sI}", "op", bench->op->name, "merge", bench->merge, "connections",
        (json_int_t)bench->connections, "pipeline", (json_int_t)bench->pipeline, "calls",
        (json_int_t)tally->calls, "seconds", rounded(seconds_of(tally), 1000), "rate",
        (json_int_t)rounded((double)tally->calls / seconds_of(tally), 1));
    for (size_t i = 0; i < TL_COUNT(percentiles); i++) {
        json_object_set_new(report, percentiles[i].key,
                            json_real(rounded(latency_us(tally, i), 10)));
    }
    if (bench->op->advances) {
        json_object_set_new(report, "frontier_rate",
                            json_integer((json_int_t)rounded(frontier_rate(bench), 1)));
    }
    json_object_set_new(report, "lost", json_integer((json_int_t)tally->lost));
    json_object_set_new(report, "longest_gap_ms",
                        json_real(rounded(in_units(tally->longest_gap_ns, TL_MILLISECOND_NS), 10)));
    json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(DBL_DIG));
    putchar('\n');
    json_decref(report);
}

/* The load generator of `tideline bench`, speaking to Redis.
 *
 *     redis-load HOST:PORT CONNECTIONS PIPELINE SECONDS COUNTS
 *
 * A call is `INCR counter` if COUNTS is 1, and otherwise `INCRBY counter n` with each of COUNTS in
 * turn. The connections, the pipelining, the check of order and the JSON are those of `next`. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/bench/pipeline.h"

enum { NUMBER_MAX = 1000000, DIGITS_MAX = 18, DOMAIN_ID = 1 };

static void pack_call(struct tl_bench_call *call, const struct tl_bench *bench) {
    if (bench->counts.size == 1 && call->count == 1) {
        tl_buf_printf(&call->bytes, "*2\r\n$4\r\nINCR\r\n$7\r\ncounter\r\n");
    } else {
        tl_buf_printf(&call->bytes, "*3\r\n$6\r\nINCRBY\r\n$7\r\ncounter\r\n$%d\r\n%" PRId64 "\r\n",
                      snprintf(NULL, 0, "%" PRId64, call->count), call->count);
    }
}

/* An integer is a colon, its digits, and CR LF. */
static enum tl_bench_reading read_reply(struct tl_str input, struct tl_bench *bench,
                                        struct tl_bench_reply *reply, struct tl_buf *out) {
    (void)out;
    const char *text = input.data;
    size_t at = 1;
    int64_t value = 0;
    for (; at <= DIGITS_MAX && text[at] >= '0' && text[at] <= '9'; at++) {
        value = 10 * value + (text[at] - '0');
    }
    if (text[0] == ':' && text[at] == '\r' && text[at + 1] == '\n') {
        reply->size = at + 2;
        reply->ts = (struct tl_timestamp){DOMAIN_ID, value};
        return TL_BENCH_TIMESTAMP;
    }
    const char *end = memmem(text, input.size, "\r\n", 2);
    if (end == NULL) {
        return TL_BENCH_PARTIAL;
    }
    tl_bench_fail(&bench->tally, "Redis answered %.*s", (int)(end - text), text);
    return TL_BENCH_REFUSED;
}

static bool are_all_up(const struct tl_bench *bench, const struct tl_bench_pipeline *pipelines) {
    bool up = true;
    for (size_t i = 0; i < bench->connections; i++) {
        up &= tl_bench_pipeline_is_open(&pipelines[i]) || pipelines[i].dial != NULL;
    }
    return up;
}

static void drive(struct tl_bench *bench) {
    static const struct tl_bench_protocol redis = {
        .pack_call = pack_call, .read_reply = read_reply, .gives_last = true};
    struct tl_network network = {.loop = bench->base, .resolver = tl_resolver_open(bench->base)};
    struct tl_bench_pipeline *pipelines = tl_bench_pipelines_new(bench, &redis);
    for (size_t i = 0; i < bench->connections; i++) {
        tl_bench_pipeline_dial(&pipelines[i], &network, bench->addresses);
    }
    while (tl_bench_turn(bench) && (bench->tally.calls > 0 || are_all_up(bench, pipelines))) {
    }
    if (!are_all_up(bench, pipelines)) {
        tl_bench_fail(&bench->tally, "a connection to %s was refused or broke", bench->addresses);
    }
    tl_bench_pipelines_free(bench, pipelines);
    tl_resolver_close(network.resolver);
}

static uint32_t number_of(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    if (*end != '\0' || number < 1 || number > NUMBER_MAX) {
        errx(2, "\"%s\" is not a number from 1 to %d", text, NUMBER_MAX);
    }
    return (uint32_t)number;
}

int main(int argc, char **argv) {
    if (argc != 6) {
        errx(2, "usage: redis-load HOST:PORT CONNECTIONS PIPELINE SECONDS COUNTS");
    }
    static const struct tl_bench_op increment = {.name = "incr", .unique = true};
    struct tl_bench bench = {.op = &increment,
                             .addresses = argv[1],
                             .connections = number_of(argv[2]),
                             .pipeline = number_of(argv[3]),
                             .seconds = number_of(argv[4])};
    struct tl_fault fault;
    if (!tl_bench_counts_parse(argv[5], &bench.counts, &fault)) {
        errx(2, "COUNTS %s", fault.message);
    }
    bench.base = event_base_new();
    TL_ASSERT(bench.base != NULL);
    tl_bench_measure(&bench, drive);
    event_base_free(bench.base);
    if (bench.tally.failure[0] != '\0') {
        errx(1, "%s", bench.tally.failure);
    }
    tl_bench_print_json(&bench);
    return 0;
}

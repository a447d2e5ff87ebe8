/* The operations that `tideline bench` can measure. To add one, add a row. */
#include "base/mem.h"
#include "cli/bench/bench.h"
#include "rpc/pack.h"

#define CREATE_BENCH_NS "CREATE TIME DOMAIN IF NOT EXISTS bench_ns (TYPE TIMESTAMP(9))"
#define WRITTEN "bench_writes"

static void pack_next(struct tl_bench_call *call, const struct tl_bench *bench) {
    msgpack_packer packer = tl_packer(&call->bytes);
    msgpack_pack_array(&packer, 2);
    tl_pack_text(&packer, bench->timeline);
    msgpack_pack_int64(&packer, call->count);
}

static void pack_write(struct tl_bench_call *call, const struct tl_bench *bench) {
    msgpack_packer packer = tl_packer(&call->bytes);
    msgpack_pack_array(&packer, 3);
    tl_pack_text(&packer, bench->timeline);
    msgpack_pack_int64(&packer, call->count);
    msgpack_pack_map(&packer, 1);
    tl_pack_text(&packer, "writing");
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, WRITTEN);
}

static uint64_t submit_next(struct tl_async *async, const char *timeline, int64_t count,
                            tl_done_fn *done, void *context) {
    return tl_async_next(async, timeline, count, NULL, done, context);
}

static void pack_ts(struct tl_bench_call *call, const struct tl_bench *bench) {
    msgpack_packer packer = tl_packer(&call->bytes);
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, bench->timeline);
}

static uint64_t submit_ts(struct tl_async *async, const char *timeline, int64_t count,
                          tl_done_fn *done, void *context) {
    (void)count;
    return tl_async_ts(async, timeline, NULL, done, context);
}

static void pack_read(struct tl_bench_call *call, const struct tl_bench *bench) {
    msgpack_packer packer = tl_packer(&call->bytes);
    msgpack_pack_array(&packer, 1);
    msgpack_pack_array(&packer, bench->collection_count);
    for (size_t i = 0; i < bench->collection_count; i++) {
        tl_pack_text(&packer, bench->collections[i]);
    }
}

static void pack_advance(struct tl_bench_call *call, const struct tl_bench *bench) {
    msgpack_packer packer = tl_packer(&call->bytes);
    struct tl_buf name = {0};
    call->upper_count = bench->frontiers;
    call->upper_offsets = tl_alloc(call->upper_count, sizeof *call->upper_offsets);
    msgpack_pack_array(&packer, 1);
    msgpack_pack_array(&packer, call->upper_count);
    for (size_t i = 0; i < call->upper_count; i++) {
        name.size = 0;
        tl_bench_print_collection(&name, call->connection, i);
        msgpack_pack_array(&packer, 2);
        tl_pack_str(&packer, tl_buf_str(&name));
        msgpack_pack_array(&packer, 2);
        msgpack_pack_uint32(&packer, bench->start.domain_id);
        msgpack_pack_fix_int64(&packer, 0);
        call->upper_offsets[i] = call->bytes.size - sizeof(int64_t);
    }
    tl_buf_free(&name);
}

static const struct tl_bench_op ops[] = {
    {
        .name = "next",
        .method = "next",
        /* A millisecond domain would give only 1,000 a second. */
        .timeline = "bench_ns",
        .setup = {CREATE_BENCH_NS},
        .unique = true,
        .pack_params = pack_next,
        .submit = submit_next,
    },
    {
        .name = "ts",
        .method = "ts",
        .timeline = "mz_system",
        .pack_params = pack_ts,
        .submit = submit_ts,
    },
    {
        .name = "read",
        .method = "read",
        .timeline = "mz_system",
        .reads = true,
        .pack_params = pack_read,
    },
    {
        .name = "acquire",
        .method = "acquire",
        .timeline = "mz_system",
        .reads = true,
        .pack_params = pack_read,
    },
    {
        .name = "begin",
        .before = "BEGIN",
        .method = "read",
        .after = "COMMIT",
        .timeline = "mz_system",
        .reads = true,
        .pack_params = pack_read,
    },
    {
        .name = "count",
        .method = "next",
        .timeline = "bench_counter",
        .setup = {"CREATE TIME DOMAIN IF NOT EXISTS bench_counter (TYPE COUNTER)"},
        .unique = true,
        .pack_params = pack_next,
        .submit = submit_next,
    },
    {
        .name = "advance",
        .method = "advance",
        /* Uppers start at the clock and rise by a nanosecond a call. So they never run ahead of
         * it, and each run starts above the last. */
        .timeline = "bench_ns",
        .setup = {CREATE_BENCH_NS},
        .advances = true,
        .pack_params = pack_advance,
    },
    {
        .name = "write",
        .method = "next",
        .timeline = "bench_ns",
        /* The timeout ends the writes of a connection that broke. */
        .setup = {CREATE_BENCH_NS, "CREATE COLLECTION IF NOT EXISTS " WRITTEN
                                   " (TIME DOMAIN bench_ns, UPPER AUTO, WRITE TIMEOUT '1min')"},
        .unique = true,
        .writes = true,
        .pack_params = pack_write,
    },
};

const struct tl_bench_op *tl_bench_op(size_t index) {
    return index < TL_COUNT(ops) ? &ops[index] : NULL;
}

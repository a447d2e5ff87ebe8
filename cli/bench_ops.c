/* The operations that `tideline bench` can measure. To add one, add a row. */
#include "cli/bench.h"
#include "rpc/pack.h"

static void pack_next(msgpack_packer *packer, const struct tl_bench *bench) {
    msgpack_pack_array(packer, 2);
    tl_pack_text(packer, bench->timeline);
    msgpack_pack_int(packer, 1);
}

static uint64_t submit_next(struct tl_async *async, const char *timeline, tl_done_fn *done,
                            void *context) {
    return tl_async_next(async, timeline, 1, NULL, done, context);
}

static void pack_ts(msgpack_packer *packer, const struct tl_bench *bench) {
    msgpack_pack_array(packer, 1);
    tl_pack_text(packer, bench->timeline);
}

static uint64_t submit_ts(struct tl_async *async, const char *timeline, tl_done_fn *done,
                          void *context) {
    return tl_async_ts(async, timeline, NULL, done, context);
}

static void pack_read(msgpack_packer *packer, const struct tl_bench *bench) {
    msgpack_pack_array(packer, 1);
    msgpack_pack_array(packer, bench->collection_count);
    for (size_t i = 0; i < bench->collection_count; i++) {
        tl_pack_text(packer, bench->collections[i]);
    }
}

static const struct tl_bench_op ops[] = {
    {
        .name = "next",
        .method = "next",
        /* A millisecond domain would give only 1,000 a second. */
        .timeline = "bench_ns",
        .setup = "CREATE TIME DOMAIN IF NOT EXISTS bench_ns (TYPE TIMESTAMP(9))",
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
};

const struct tl_bench_op *tl_bench_op(size_t index) {
    return index < TL_COUNT(ops) ? &ops[index] : NULL;
}

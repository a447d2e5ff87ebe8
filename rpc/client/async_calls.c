/* The calls of the asynchronous API, as orders for the core. */
#include "rpc/client/async.h"

uint64_t tl_async_ping(struct tl_async *async, const struct tl_call_options *options,
                       tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_PING, .options = options};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_ts(struct tl_async *async, const char *timeline,
                     const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_TS, .options = options, .text = timeline};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_next(struct tl_async *async, const char *timeline, int64_t count,
                       const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {
        .method = TL_CORE_NEXT, .options = options, .text = timeline, .count = count};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_next_for(struct tl_async *async, const char *timeline, int64_t count,
                           const char *const *collections, size_t collection_count,
                           const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order =
        tl_core_next_for(timeline, count, collections, collection_count, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_next_once(struct tl_async *async, const char *timeline, int64_t count,
                            const char *const *collections, size_t collection_count,
                            const char *token, const struct tl_call_options *options,
                            tl_done_fn *done, void *context) {
    struct tl_core_order order =
        tl_core_next_once(timeline, count, collections, collection_count, token, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_finish(struct tl_async *async, struct tl_timestamp first,
                         const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_FINISH, .options = options, .ts = first};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_bind(struct tl_async *async, struct tl_timestamp from, struct tl_timestamp to,
                       const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_BIND, .options = options, .ts = from, .to = to};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_reclock(struct tl_async *async, struct tl_timestamp from, const char *domain,
                          const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {
        .method = TL_CORE_RECLOCK, .options = options, .ts = from, .text = domain};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_finalize(struct tl_async *async, const char *timeline, struct tl_timestamp ts,
                           const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {
        .method = TL_CORE_FINALIZE, .options = options, .text = timeline, .ts = ts};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_read(struct tl_async *async, const char *const *collections, size_t count,
                       const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_READ, collections, count, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_acquire(struct tl_async *async, const char *const *collections, size_t count,
                          const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_ACQUIRE, collections, count, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_release(struct tl_async *async, uint64_t hold,
                          const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_RELEASE, .options = options, .number = hold};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_claim(struct tl_async *async, const char *const *collections, size_t count,
                        const char *const *holds, size_t hold_count,
                        const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = tl_core_claim(collections, count, holds, hold_count, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_hold(struct tl_async *async, const char *name, const char *const *collections,
                       size_t count, struct tl_timestamp ts, const struct tl_call_options *options,
                       tl_done_fn *done, void *context) {
    struct tl_core_order order = tl_core_hold(name, collections, count, ts, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_advance(struct tl_async *async, const struct tl_upper *uppers, size_t count,
                          const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {
        .method = TL_CORE_ADVANCE, .options = options, .uppers = uppers, .item_count = count};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_frontiers(struct tl_async *async, const char *const *collections, size_t count,
                            const struct tl_call_options *options, tl_done_fn *done,
                            void *context) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_FRONTIERS, collections, count, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_watch(struct tl_async *async, const char *const *collections, size_t count,
                        const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_WATCH, collections, count, options);
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_sql(struct tl_async *async, const char *statement,
                      const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_SQL, .options = options, .text = statement};
    return tl_async_submit(async, &order, done, context);
}

uint64_t tl_async_status(struct tl_async *async, const char *address,
                         const struct tl_call_options *options, tl_done_fn *done, void *context) {
    struct tl_core_order order = {.method = TL_CORE_STATUS, .options = options, .text = address};
    return tl_async_submit(async, &order, done, context);
}

/* The calls of the blocking API, as orders for the core. */
#include <event2/event.h>

#include "rpc/client/failure.h"
#include "rpc/client/job.h"
#include "rpc/client/result.h"

static enum tl_code perform_plain(struct tl_client *client, const struct tl_core_order *order,
                                  struct tl_timestamp *ts, bool *ready, uint64_t *hold) {
    struct tl_result result;
    enum tl_code code = tl_client_perform(client, order, &result, NULL);
    if (ts != NULL) {
        *ts = result.ts;
    }
    if (ready != NULL) {
        *ready = result.ready;
    }
    if (hold != NULL) {
        *hold = result.hold;
    }
    return code;
}

enum tl_code tl_ping(struct tl_client *client, const struct tl_call_options *options) {
    struct tl_core_order order = {.method = TL_CORE_PING, .options = options};
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_ts(struct tl_client *client, const char *timeline,
                   const struct tl_call_options *options, struct tl_timestamp *ts) {
    struct tl_core_order order = {.method = TL_CORE_TS, .options = options, .text = timeline};
    return perform_plain(client, &order, ts, NULL, NULL);
}

enum tl_code tl_next(struct tl_client *client, const char *timeline, int64_t count,
                     const struct tl_call_options *options, struct tl_timestamp *first) {
    struct tl_core_order order = {
        .method = TL_CORE_NEXT, .options = options, .text = timeline, .count = count};
    return perform_plain(client, &order, first, NULL, NULL);
}

enum tl_code tl_next_for(struct tl_client *client, const char *timeline, int64_t count,
                         const char *const *collections, size_t collection_count,
                         const struct tl_call_options *options, struct tl_timestamp *first) {
    struct tl_core_order order =
        tl_core_next_for(timeline, count, collections, collection_count, options);
    return perform_plain(client, &order, first, NULL, NULL);
}

enum tl_code tl_next_once(struct tl_client *client, const char *timeline, int64_t count,
                          const char *const *collections, size_t collection_count,
                          const char *token, const struct tl_call_options *options,
                          struct tl_timestamp *first, enum tl_write_state *state) {
    struct tl_core_order order =
        tl_core_next_once(timeline, count, collections, collection_count, token, options);
    struct tl_result result;
    enum tl_code code = tl_client_perform(client, &order, &result, NULL);
    if (first != NULL) {
        *first = result.ts;
    }
    if (state != NULL) {
        *state = result.write_state;
    }
    return code;
}

enum tl_code tl_finish(struct tl_client *client, struct tl_timestamp first,
                       const struct tl_call_options *options) {
    struct tl_core_order order = {.method = TL_CORE_FINISH, .options = options, .ts = first};
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_bind(struct tl_client *client, struct tl_timestamp from, struct tl_timestamp to,
                     const struct tl_call_options *options) {
    struct tl_core_order order = {.method = TL_CORE_BIND, .options = options, .ts = from, .to = to};
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_reclock(struct tl_client *client, struct tl_timestamp from, const char *domain,
                        const struct tl_call_options *options, struct tl_timestamp *to) {
    struct tl_core_order order = {
        .method = TL_CORE_RECLOCK, .options = options, .ts = from, .text = domain};
    return perform_plain(client, &order, to, NULL, NULL);
}

enum tl_code tl_finalize(struct tl_client *client, const char *timeline, struct tl_timestamp ts,
                         const struct tl_call_options *options) {
    struct tl_core_order order = {
        .method = TL_CORE_FINALIZE, .options = options, .text = timeline, .ts = ts};
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_read(struct tl_client *client, const char *const *collections, size_t count,
                     const struct tl_call_options *options, struct tl_timestamp *ts, bool *ready) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_READ, collections, count, options);
    return perform_plain(client, &order, ts, ready, NULL);
}

enum tl_code tl_acquire(struct tl_client *client, const char *const *collections, size_t count,
                        const struct tl_call_options *options, struct tl_timestamp *ts, bool *ready,
                        uint64_t *hold) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_ACQUIRE, collections, count, options);
    return perform_plain(client, &order, ts, ready, hold);
}

enum tl_code tl_release(struct tl_client *client, uint64_t hold,
                        const struct tl_call_options *options) {
    struct tl_core_order order = {.method = TL_CORE_RELEASE, .options = options, .number = hold};
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_claim(struct tl_client *client, const char *const *collections, size_t count,
                      const char *const *holds, size_t hold_count,
                      const struct tl_call_options *options, uint64_t *epoch) {
    struct tl_core_order order = tl_core_claim(collections, count, holds, hold_count, options);
    struct tl_result result;
    enum tl_code code = tl_client_perform(client, &order, &result, NULL);
    if (epoch != NULL) {
        *epoch = result.epoch;
    }
    return code;
}

enum tl_code tl_hold(struct tl_client *client, const char *name, const char *const *collections,
                     size_t count, struct tl_timestamp ts, const struct tl_call_options *options) {
    struct tl_core_order order = tl_core_hold(name, collections, count, ts, options);
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_advance(struct tl_client *client, const struct tl_upper *uppers, size_t count,
                        const struct tl_call_options *options, struct tl_result **stale) {
    struct tl_core_order order = {
        .method = TL_CORE_ADVANCE, .options = options, .uppers = uppers, .item_count = count};
    return tl_client_perform(client, &order, NULL, stale);
}

enum tl_code tl_frontiers(struct tl_client *client, const char *const *collections, size_t count,
                          const struct tl_call_options *options, struct tl_result **result) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_FRONTIERS, collections, count, options);
    return tl_client_perform(client, &order, NULL, result);
}

enum tl_code tl_watch(struct tl_client *client, const char *const *collections, size_t count,
                      const struct tl_call_options *options) {
    struct tl_core_order order = tl_core_order_on(TL_CORE_WATCH, collections, count, options);
    return tl_client_perform(client, &order, NULL, NULL);
}

enum tl_code tl_sql(struct tl_client *client, const char *statement,
                    const struct tl_call_options *options, struct tl_result **result) {
    struct tl_core_order order = {.method = TL_CORE_SQL, .options = options, .text = statement};
    return tl_client_perform(client, &order, NULL, result);
}

/* A domain's global timeline has its name, except in the built-in domain. */
enum tl_code tl_find_domain(struct tl_client *client, const char *name,
                            const struct tl_call_options *options, uint32_t *domain_id) {
    struct tl_timestamp ts = {0};
    enum tl_code code;
    if (name == NULL) {
        code = TL_REFUSE(INVALID_ARGUMENT, "the domain's name is NULL");
    } else {
        bool built_in = strcmp(name, "mz_epoch_ms") == 0 || strcmp(name, "mz_epoch_millis") == 0;
        code = tl_ts(client, built_in ? "mz_system" : name, options, &ts);
    }
    if (code == TL_ERR_UNKNOWN_OBJECT) {
        code = TL_REFUSE(UNKNOWN_OBJECT,
                         "there is no time domain \"%.*s\": SHOW TIME DOMAINS lists them, and "
                         "CREATE TIME DOMAIN makes one",
                         TL_SHOWN(tl_str_of(name)));
    }
    if (domain_id != NULL) {
        *domain_id = ts.domain_id;
    }
    return code;
}

struct status_call {
    bool finished;
    enum tl_code code;
    struct tl_result *result;
};

static void on_status(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct status_call *call = context;
    call->finished = true;
    if (error != NULL) {
        call->code = tl_failure_copy(tl_failure_last(), error);
    } else {
        call->result = tl_result_keep(result);
    }
}

static void ask_status(struct event_base *base, const char *address,
                       const struct tl_call_options *options, struct status_call *call) {
    struct tl_async *async;
    call->code = tl_async_open(base, address, NULL, &async);
    if (call->code != TL_OK) {
        return;
    }
    if (tl_async_status(async, address, options, on_status, call) == 0) {
        call->code = tl_last_error()->code;
        call->finished = true;
    }
    while (!call->finished) {
        TL_ASSERT(event_base_loop(base, EVLOOP_ONCE) == 0);
    }
    tl_async_close(async);
}

enum tl_code tl_status(const char *address, const struct tl_call_options *options,
                       struct tl_result **result) {
    struct status_call call = {0};
    struct event_base *base = event_base_new();
    if (base == NULL) {
        call.code = TL_REFUSE(SYSTEM, "cannot create an event loop: too many files may be open");
    } else {
        ask_status(base, address, options, &call);
        event_base_free(base);
    }
    if (result != NULL) {
        *result = call.result;
    } else {
        tl_result_free(call.result);
    }
    return call.code;
}

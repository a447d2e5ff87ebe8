/* From an order to a call of the library. */
#include <stdlib.h>
#include <string.h>

#include "puppet.h"

enum { LIST_MAX = 64 };

struct names {
    const char *items[LIST_MAX];
    size_t count;
};

/* A field that is absent reads as NULL or 0, which is the library's default. */
static const char *text(const json_t *fields, const char *key) {
    return json_string_value(json_object_get(fields, key));
}

static int64_t integer(const json_t *fields, const char *key) {
    return json_integer_value(json_object_get(fields, key));
}

static struct tl_timestamp timestamp(const json_t *fields, const char *key) {
    const json_t *pair = json_object_get(fields, key);
    return (struct tl_timestamp){(uint32_t)json_integer_value(json_array_get(pair, 0)),
                                 json_integer_value(json_array_get(pair, 1))};
}

static size_t size_of(const json_t *list) {
    if (json_array_size(list) > LIST_MAX) {
        fprintf(stderr, "puppet: a list may have %d items\n", LIST_MAX);
        abort();
    }
    return json_array_size(list);
}

static struct names names(const json_t *fields, const char *key) {
    const json_t *list = json_object_get(fields, key);
    struct names result = {.count = size_of(list)};
    for (size_t i = 0; i < result.count; i++) {
        result.items[i] = json_string_value(json_array_get(list, i));
    }
    return result;
}

static bool is(const struct order *order, const char *call) {
    return strcmp(text(order->fields, "call"), call) == 0;
}

static uint64_t hold_of(const struct order *order) {
    struct hold_key key = hold_key(json_object_get(order->fields, "hold"));
    return (uint64_t)integer(order->puppet->holds, key.text);
}

static uint64_t open_client(struct order *order) {
    const json_t *f = order->fields;
    struct puppet *puppet = order->puppet;
    const struct tl_client_options *options =
        TL_CLIENT_OPTIONS(.application = text(f, "application"),
                          .timeout_ms = integer(f, "timeout_ms"),
                          .lease_ms = integer(f, "lease_ms"), .user = text(f, "user"),
                          .password = text(f, "password"), .tls_ca = text(f, "tls_ca"),
                          .cluster = text(f, "cluster"));
    if (tl_async_open(puppet->loop, text(f, "addresses"), options, &puppet->client) != TL_OK) {
        return 0;
    }
    return tl_async_ping(puppet->client, NULL, order_done, order);
}

static uint64_t advance(struct order *order, struct tl_call_options options) {
    const json_t *list = json_object_get(order->fields, "uppers");
    size_t count = size_of(list);
    struct tl_upper uppers[LIST_MAX];
    struct tl_timestamp from[LIST_MAX];
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        uppers[i] = (struct tl_upper){text(item, "collection"), timestamp(item, "ts"),
                                      json_is_null(json_object_get(item, "ts"))};
        from[i] = timestamp(item, "from");
    }
    options.from = from;
    return tl_async_advance(order->puppet->client, uppers, count, &options, order_done, order);
}

static struct tl_call_options options_of(struct order *order) {
    const json_t *f = order->fields;
    return *TL_CALL_OPTIONS(.timeout_ms = integer(f, "timeout_ms"), .as_of = timestamp(f, "as_of"),
                            .at_least = timestamp(f, "at_least"), .after = timestamp(f, "after"),
                            .no_wait = json_is_false(json_object_get(f, "wait")),
                            .through = json_is_true(json_object_get(f, "through")),
                            .timeline = text(f, "timeline"), .epoch = (uint64_t)integer(f, "epoch"),
                            .ttl_ms = integer(f, "ttl_ms"),
                            .max_hold_lag = integer(f, "max_hold_lag"),
                            .progress_ms = integer(f, "progress_ms"),
                            .on_update = is(order, "watch") ? order_update : NULL,
                            .context = order);
}

/* If the order is `name`, makes this call and returns its id. */
#define CALL(name, value, function, ...)                                                  \
    if (is(order, name)) {                                                                \
        order->value_of = value;                                                          \
        return function(order->puppet->client, __VA_ARGS__, &options, order_done, order); \
    }

static uint64_t call(struct order *order) {
    const json_t *f = order->fields;
    struct tl_call_options options = options_of(order);
    const char *timeline = text(f, "timeline");
    struct names on = names(f, "collections");
    struct names holds = names(f, "holds");
    if (is(order, "open")) {
        order->value_of = value_nil;
        return open_client(order);
    }
    if (is(order, "advance")) {
        order->value_of = value_frontiers;
        return advance(order, options);
    }
    CALL("ts", value_ts, tl_async_ts, timeline)
    CALL("next", value_ts, tl_async_next, timeline, integer(f, "count"))
    CALL("finalize", value_nil, tl_async_finalize, timeline, timestamp(f, "ts"))
    CALL("read", value_read, tl_async_read, on.items, on.count)
    CALL("acquire", value_hold, tl_async_acquire, on.items, on.count)
    CALL("release", value_nil, tl_async_release, hold_of(order))
    CALL("hold", value_nil, tl_async_hold, text(f, "name"), on.items, on.count, timestamp(f, "ts"))
    CALL("claim", value_epoch, tl_async_claim, on.items, on.count, holds.items, holds.count)
    CALL("frontiers", value_frontiers, tl_async_frontiers, on.items, on.count)
    CALL("finish", value_nil, tl_async_finish, timestamp(f, "ts"))
    CALL("bind", value_nil, tl_async_bind, timestamp(f, "from"), timestamp(f, "to"))
    CALL("reclock", value_ts, tl_async_reclock, timestamp(f, "from"), text(f, "domain"))
    CALL("sql", value_rows, tl_async_sql, text(f, "statement"))
    CALL("watch", value_nil, tl_async_watch, on.items, on.count)
    if (text(f, "token") != NULL) {
        CALL("open_write", value_write, tl_async_next_once, timeline, integer(f, "count"), on.items,
             on.count, text(f, "token"))
    }
    CALL("open_write", value_write, tl_async_next_for, timeline, integer(f, "count"), on.items,
         on.count)
    fprintf(stderr, "puppet: there is no call \"%s\"\n", text(f, "call"));
    abort();
}

static void cancel(struct puppet *puppet, int64_t id) {
    struct order *order;
    LIST_FOREACH (order, &puppet->under_way, entry) {
        if (integer(order->fields, "id") == id) {
            tl_async_cancel(puppet->client, order->call);
        }
    }
}

/* Those that make no request. NULL for any other. */
static json_t *answer_at_once(struct order *order) {
    struct puppet *puppet = order->puppet;
    if (is(order, "close")) {
        tl_async_close(puppet->client);
        puppet->client = NULL;
        return json_null();
    }
    if (is(order, "cancel")) {
        cancel(puppet, integer(order->fields, "order"));
        return json_null();
    }
    if (is(order, "cluster")) {
        char id[TL_CLUSTER_ID_SIZE];
        tl_async_cluster_id(puppet->client, id);
        return json_string(id);
    }
    return is(order, "trusted_ms")
               ? json_integer(tl_async_trusted_ms(puppet->client, hold_of(order)))
               : NULL;
}

void order_start(struct puppet *puppet, json_t *fields) {
    struct order *order = calloc(1, sizeof *order);
    *order = (struct order){.puppet = puppet, .fields = fields};
    LIST_INSERT_HEAD(&puppet->under_way, order, entry);
    json_t *value = answer_at_once(order);
    if (value != NULL) {
        order_succeed(order, value);
        return;
    }
    order->call = call(order);
    if (order->call == 0) {
        order_fail(order, tl_last_error());
    }
}

/* libtideline's puppet, as docs/conformance.md describes it. It uses the asynchronous API. */
#ifndef PUPPET_H
#define PUPPET_H

#include <jansson.h>
#include <sys/queue.h>
#include <tideline.h>

struct puppet {
    struct event_base *loop;
    struct tl_async *client;
    LIST_HEAD(, order) under_way;
    json_t *holds; /* the library's number for each, under the id of its order */
};

struct order {
    struct puppet *puppet;
    json_t *fields;
    uint64_t call;
    json_t *(*value_of)(struct order *order, const struct tl_result *result);
    LIST_ENTRY(order) entry;
};

/* Takes `fields`. */
void order_start(struct puppet *puppet, json_t *fields);

/* Each writes the order's last line, and frees it. */
void order_succeed(struct order *order, json_t *value);
void order_fail(struct order *order, const struct tl_error *error);
tl_done_fn order_done;

bool order_update(void *context, const struct tl_result *update);

/* What the calls answer. */
typedef json_t *value_fn(struct order *order, const struct tl_result *result);
value_fn value_nil, value_ts, value_read, value_hold, value_epoch, value_frontiers, value_write,
    value_rows;

/* The key in `holds` of an order's id. */
struct hold_key {
    char text[24];
};
struct hold_key hold_key(const json_t *id);

#endif

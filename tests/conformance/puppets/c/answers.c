/* From the library's results to lines of output. */
#include <stdlib.h>

#include "puppet.h"

struct hold_key hold_key(const json_t *id) {
    struct hold_key key;
    snprintf(key.text, sizeof key.text, "%lld", json_integer_value(id));
    return key;
}

static void say(const struct order *order, const char *key, json_t *value) {
    json_t *line = json_pack("{sOso}", "id", json_object_get(order->fields, "id"), key, value);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(line);
}

static void end(struct order *order, const char *key, json_t *value) {
    say(order, key, value);
    LIST_REMOVE(order, entry);
    json_decref(order->fields);
    free(order);
}

static json_t *timestamp(struct tl_timestamp ts) {
    return ts.domain_id == 0 ? json_null()
                             : json_pack("[II]", (json_int_t)ts.domain_id, (json_int_t)ts.ticks);
}

void order_succeed(struct order *order, json_t *value) {
    end(order, "ok", value);
}

void order_fail(struct order *order, const struct tl_error *error) {
    end(order, "error",
        json_pack("{ss ss ss* so so sI}", "code", error->name, "message", error->message,
                  "collection", error->collection, "earliest", timestamp(error->earliest), "upper",
                  timestamp(error->upper), "position", (json_int_t)error->position));
}

void order_done(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct order *order = context;
    if (error != NULL) {
        order_fail(order, error);
    } else {
        order_succeed(order, order->value_of(order, result));
    }
}

bool order_update(void *context, const struct tl_result *update) {
    if (update->heartbeat) {
        say(context, "heartbeat", json_true());
    } else {
        say(context, "update", value_frontiers(context, update));
    }
    return true;
}

json_t *value_nil(struct order *order, const struct tl_result *result) {
    (void)order, (void)result;
    return json_null();
}

json_t *value_ts(struct order *order, const struct tl_result *result) {
    (void)order;
    return timestamp(result->ts);
}

json_t *value_read(struct order *order, const struct tl_result *result) {
    return json_pack("{sosb}", "ts", value_ts(order, result), "ready", result->ready);
}

json_t *value_hold(struct order *order, const struct tl_result *result) {
    json_object_set_new(order->puppet->holds, hold_key(json_object_get(order->fields, "id")).text,
                        json_integer((json_int_t)result->hold));
    return value_read(order, result);
}

json_t *value_epoch(struct order *order, const struct tl_result *result) {
    (void)order;
    return json_integer((json_int_t)result->epoch);
}

json_t *value_frontiers(struct order *order, const struct tl_result *result) {
    (void)order;
    json_t *list = json_array();
    for (size_t i = 0; i < result->frontier_count; i++) {
        const struct tl_frontier_pair *pair = &result->frontiers[i];
        json_array_append_new(list,
                              json_pack("{sssososb}", "name", pair->collection, "since",
                                        timestamp(pair->since), "upper", timestamp(pair->upper),
                                        "dropped", (pair->flags & TL_FRONTIER_DROPPED) != 0));
    }
    return list;
}

json_t *value_write(struct order *order, const struct tl_result *result) {
    const char *state = result->write_state == TL_WRITE_FINISHED ? "finished"
                        : result->write_state == TL_WRITE_LOST   ? "lost"
                                                                 : "open";
    return json_pack("{soss}", "ts", value_ts(order, result), "state", state);
}

static json_t *datum(const struct tl_datum *value) {
    switch (value->type) {
    case TL_DATUM_BOOL:
        return json_boolean(value->integer);
    case TL_DATUM_INT:
        return json_integer(value->integer);
    case TL_DATUM_TEXT:
        return json_stringn(value->text, value->text_size);
    case TL_DATUM_JSON:
        return json_loadb(value->text, value->text_size, 0, NULL);
    case TL_DATUM_NIL:
        break;
    }
    return json_null();
}

json_t *value_rows(struct order *order, const struct tl_result *result) {
    (void)order;
    const struct tl_rowset *set = result->rows;
    json_t *columns = json_array();
    json_t *rows = json_array();
    for (size_t c = 0; c < set->column_count; c++) {
        json_array_append_new(columns, json_string(set->columns[c]));
    }
    for (size_t r = 0; r < set->row_count; r++) {
        json_t *row = json_array();
        for (size_t c = 0; c < set->column_count; c++) {
            json_array_append_new(row, datum(&set->values[r * set->column_count + c]));
        }
        json_array_append_new(rows, row);
    }
    return json_pack("{sssoso}", "tag", set->tag, "columns", columns, "rows", rows);
}

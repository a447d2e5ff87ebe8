/* Checks a call's arguments, and copies them in the form in which they are sent. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

static bool refuse(const char *message) {
    (void)TL_REFUSE(INVALID_ARGUMENT, "%s", message);
    return false;
}

static bool check_collections(const struct tl_core_order *order) {
    for (size_t i = 0; i < order->item_count; i++) {
        if (order->collections == NULL || order->collections[i] == NULL) {
            return refuse("a collection's name is NULL");
        }
    }
    return true;
}

static bool check_holds(const struct tl_core_order *order) {
    for (size_t i = 0; i < order->hold_count; i++) {
        if (order->holds == NULL || order->holds[i] == NULL) {
            return refuse("a hold's name is NULL");
        }
    }
    return true;
}

static bool check_uppers(const struct tl_core_order *order) {
    for (size_t i = 0; i < order->item_count; i++) {
        if (order->uppers == NULL || order->uppers[i].collection == NULL) {
            return refuse("a collection's name is NULL");
        }
        if (!order->uppers[i].close && order->uppers[i].ts.domain_id == 0) {
            return refuse("an upper has no timestamp: give one with its domain, or set `close`");
        }
    }
    return true;
}

bool tl_core_check_order(const struct tl_core_order *order, const struct tl_call_options *options) {
    if (options->timeout_ms < TL_TIMEOUT_SESSION) {
        return refuse("timeout_ms is negative: give a time, 0 or TL_TIMEOUT_SESSION");
    }
    switch (order->method) {
    case TL_CORE_NEXT:
        return (order->count > 0 || refuse("next needs a count of at least 1")) &&
               check_collections(order);
    case TL_CORE_NEXT_ONCE:
        return (order->count > 0 || refuse("next needs a count of at least 1")) &&
               (order->token_text != NULL || refuse("the token is NULL")) &&
               check_collections(order);
    case TL_CORE_HOLD:
        return (order->text != NULL || refuse("the hold's name is NULL")) &&
               (order->ts.domain_id != 0 || refuse("the timestamp to hold has no domain")) &&
               check_collections(order);
    case TL_CORE_FINISH:
        return order->ts.domain_id != 0 || order->token.number != 0 ||
               refuse("the timestamp to finish has no domain");
    case TL_CORE_BIND:
        return (order->ts.domain_id != 0 && order->to.domain_id != 0) ||
               refuse("a timestamp to bind has no domain");
    case TL_CORE_RECLOCK:
        return (order->ts.domain_id != 0 || refuse("the timestamp to reclock has no domain")) &&
               (order->text != NULL || refuse("the domain's name is NULL"));
    case TL_CORE_FINALIZE:
        return order->ts.domain_id != 0 || refuse("the timestamp to finalize has no domain");
    case TL_CORE_READ:
    case TL_CORE_ACQUIRE:
    case TL_CORE_FRONTIERS:
        return check_collections(order);
    case TL_CORE_WATCH:
        return options->on_update != NULL ? check_collections(order)
                                          : refuse("watch needs the option on_update");
    case TL_CORE_ADVANCE:
        return check_uppers(order);
    case TL_CORE_CLAIM:
        return check_collections(order) && check_holds(order);
    case TL_CORE_SQL:
        if (order->text == NULL) {
            return refuse("the statement is NULL");
        }
        return options->on_update != NULL ||
               tl_core_effect_of(order->text) != TL_EFFECT_SUBSCRIBES ||
               refuse("SUBSCRIBE needs the option on_update");
    case TL_CORE_STATUS:
        return order->text != NULL || refuse("the address is NULL");
    default:
        return true;
    }
}

static void pack_collections(msgpack_packer *packer, const struct tl_core_order *order) {
    msgpack_pack_array(packer, order->item_count);
    for (size_t i = 0; i < order->item_count; i++) {
        tl_pack_text(packer, order->collections[i]);
    }
}

static bool has_from(const struct tl_call_options *options, size_t index) {
    return options->from != NULL && options->from[index].domain_id != 0;
}

static void pack_uppers(msgpack_packer *packer, const struct tl_core_order *order,
                        const struct tl_call_options *options) {
    msgpack_pack_array(packer, order->item_count);
    for (size_t i = 0; i < order->item_count; i++) {
        const struct tl_upper *upper = &order->uppers[i];
        msgpack_pack_array(packer, 2U + has_from(options, i));
        tl_pack_text(packer, upper->collection);
        if (upper->close) {
            msgpack_pack_nil(packer);
        } else {
            tl_pack_timestamp(packer, upper->ts.domain_id, upper->ts.ticks);
        }
        if (has_from(options, i)) {
            tl_pack_timestamp(packer, options->from[i].domain_id, options->from[i].ticks);
        }
    }
}

/* Returns how many parameters it packed. Those of `ts` and `next` are settled only when they are
 * sent, since they may merge. */
static size_t pack_params(msgpack_packer *packer, const struct tl_core_order *order,
                          const struct tl_call_options *options) {
    switch (order->method) {
    case TL_CORE_NEXT:
        pack_collections(packer, order);
        return 0;
    case TL_CORE_FINISH:
        if (order->ts.domain_id != 0) {
            tl_pack_timestamp(packer, order->ts.domain_id, order->ts.ticks);
        } else {
            msgpack_pack_nil(packer);
        }
        return 1;
    case TL_CORE_BIND:
        tl_pack_timestamp(packer, order->ts.domain_id, order->ts.ticks);
        tl_pack_timestamp(packer, order->to.domain_id, order->to.ticks);
        return 2;
    case TL_CORE_RECLOCK:
        tl_pack_timestamp(packer, order->ts.domain_id, order->ts.ticks);
        tl_pack_text(packer, order->text);
        return 2;
    case TL_CORE_NEXT_ONCE:
        tl_pack_text(packer, order->text);
        msgpack_pack_int64(packer, order->count);
        return 2;
    case TL_CORE_HOLD:
    case TL_CORE_FINALIZE:
        tl_pack_text(packer, order->text);
        tl_pack_timestamp(packer, order->ts.domain_id, order->ts.ticks);
        return 2;
    case TL_CORE_READ:
    case TL_CORE_ACQUIRE:
    case TL_CORE_FRONTIERS:
    case TL_CORE_WATCH:
        pack_collections(packer, order);
        return 1;
    case TL_CORE_ADVANCE:
        pack_uppers(packer, order, options);
        return 1;
    case TL_CORE_CLAIM:
        pack_collections(packer, order);
        msgpack_pack_map(packer, 1);
        tl_pack_text(packer, "holds");
        msgpack_pack_array(packer, order->hold_count);
        for (size_t i = 0; i < order->hold_count; i++) {
            tl_pack_text(packer, order->holds[i]);
        }
        return 2;
    case TL_CORE_RELEASE:
    case TL_CORE_CANCEL:
        msgpack_pack_uint64(packer, order->number);
        return 1;
    case TL_CORE_SQL:
        tl_pack_text(packer, order->text);
        return 1;
    default:
        return 0;
    }
}

static size_t pack_unless_zero(msgpack_packer *packer, const char *key, int64_t value) {
    if (value != 0) {
        tl_pack_text(packer, key);
        msgpack_pack_int64(packer, value);
    }
    return value != 0;
}

/* Returns how many it packed. */
static size_t pack_fields(msgpack_packer *packer, const struct tl_core_order *order,
                          const struct tl_call_options *options) {
    switch (order->method) {
    case TL_CORE_NEXT_ONCE:
        tl_pack_text(packer, "writing");
        pack_collections(packer, order);
        tl_pack_text_field(packer, "token", order->token_text);
        return 2;
    case TL_CORE_HOLD: {
        tl_pack_text(packer, "on");
        pack_collections(packer, order);
        size_t count = 1 + pack_unless_zero(packer, "ttl_ms", options->ttl_ms);
        return count + pack_unless_zero(packer, "max_hold_lag", options->max_hold_lag);
    }
    case TL_CORE_WATCH:
        return pack_unless_zero(packer, "progress_ms", options->progress_ms);
    default:
        return 0;
    }
}

static int compare_patterns(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void keep_patterns(struct tl_core_detail *detail, const struct tl_core_order *order) {
    detail->pattern_count = order->item_count;
    detail->patterns = tl_arena_alloc(&detail->arena, order->item_count, sizeof *detail->patterns);
    for (size_t i = 0; i < order->item_count; i++) {
        detail->patterns[i] = tl_arena_copy(&detail->arena, tl_str_of(order->collections[i])).data;
    }
    qsort(detail->patterns, detail->pattern_count, sizeof *detail->patterns, compare_patterns);
}

static bool is_unrepeatable(const struct tl_core_order *order,
                            const struct tl_call_options *options) {
    for (size_t i = 0; order->method == TL_CORE_ADVANCE && i < order->item_count; i++) {
        if (has_from(options, i)) {
            return true;
        }
    }
    return order->method == TL_CORE_CLAIM;
}

struct tl_core_detail *tl_core_detail_new(const struct tl_core_order *order,
                                          const struct tl_call_options *options) {
    struct tl_core_detail *detail = TL_NEW(struct tl_core_detail);
    detail->options = *options;
    if (options->timeline != NULL) {
        detail->options.timeline = tl_arena_copy(&detail->arena, tl_str_of(options->timeline)).data;
    }
    detail->ts = order->ts;
    detail->number = order->number;
    detail->tracked = order->tracked;
    detail->token = order->token;
    msgpack_packer packer = tl_packer(&detail->params);
    detail->param_count = pack_params(&packer, order, options);
    packer = tl_packer(&detail->fields);
    detail->field_count = pack_fields(&packer, order, options);
    detail->leaves_trace = order->tracked || order->method == TL_CORE_NEXT_ONCE ||
                           order->method == TL_CORE_FINALIZE || order->method == TL_CORE_FINISH ||
                           order->method == TL_CORE_BIND || order->method == TL_CORE_ADVANCE ||
                           order->method == TL_CORE_HOLD;
    if (order->method == TL_CORE_SQL) {
        detail->effect = tl_core_examine(order->text, &detail->leaves_trace);
    } else if (is_unrepeatable(order, options)) {
        detail->effect = TL_EFFECT_UNREPEATABLE;
    } else if (order->method == TL_CORE_WATCH) {
        detail->effect = TL_EFFECT_SUBSCRIBES;
        keep_patterns(detail, order);
    } else if (order->method == TL_CORE_STATUS) {
        detail->address = tl_arena_copy(&detail->arena, tl_str_of(order->text)).data;
    }
    return detail;
}

void tl_core_detail_free(struct tl_core_detail *detail) {
    tl_buf_free(&detail->params);
    tl_buf_free(&detail->fields);
    tl_arena_free(&detail->arena);
    free(detail);
}

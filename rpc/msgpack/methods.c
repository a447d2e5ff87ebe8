#include "rpc/msgpack/methods.h"

#include "base/number.h"
#include "rpc/msgpack/param.h"
#include "sql/parse.h"

static bool read_time_into(struct tl_reading *reading, const msgpack_object *object,
                           const char *what, const struct tl_time_expr **time) {
    struct tl_time_expr *expr = tl_arena_alloc(reading->arena, 1, sizeof *expr);
    *time = expr;
    return tl_param_is_nil(object)
               ? tl_param_wrong(reading, what, "a timestamp, [domain_id, ticks]")
               : tl_param_timestamp(reading, object, what, expr);
}

static bool read_time(struct tl_reading *reading, const msgpack_object *object, const char *what) {
    return read_time_into(reading, object, what, &reading->request->time);
}

static bool check_list(struct tl_reading *reading, const msgpack_object *list, const char *what) {
    if (list->type != MSGPACK_OBJECT_ARRAY) {
        return tl_param_wrong(reading, what, "an array");
    }
    return list->via.array.size <= reading->list_max ||
           TL_FAIL(reading->fault, LIMIT_EXCEEDED,
                   "one call may name at most %zu collections, not %u; split it, or raise "
                   "--max-collections-per-call",
                   reading->list_max, list->via.array.size);
}

static bool read_nothing(struct tl_reading *reading) {
    (void)reading;
    return true;
}

static bool read_timeline_from(struct tl_reading *reading, const msgpack_object *object) {
    struct tl_str *name = &reading->request->name;
    return tl_param_is_nil(object) ||
           (tl_param_text(reading, object, "the timeline", name) &&
            (name->size > 0 ||
             tl_param_wrong(reading, "the timeline", "a name, or nil for the session's")));
}

static bool read_timeline(struct tl_reading *reading) {
    return read_timeline_from(reading, &reading->params[0]);
}

static bool read_after(struct tl_reading *reading) {
    const msgpack_object *after = tl_param_option(reading, "after");
    if (tl_param_is_nil(after)) {
        return true;
    }
    reading->request->as_of = TL_AS_OF_AFTER;
    return read_time(reading, after, "after");
}

static bool read_ts(struct tl_reading *reading) {
    return read_timeline(reading) && (reading->options == NULL || read_after(reading));
}

static bool read_finalize(struct tl_reading *reading) {
    return read_timeline(reading) &&
           read_time(reading, &reading->params[1], "the second parameter");
}

static bool read_number(struct tl_reading *reading) {
    reading->request->hold_id = reading->params[0].via.u64; /* or, in its place, cancelled_id */
    return reading->params[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
           tl_param_wrong(reading, "the parameter", "an unsigned integer");
}

static bool read_list(struct tl_reading *reading, const msgpack_object *object, const char *what,
                      const char *each, struct tl_names *found) {
    if (!check_list(reading, object, what)) {
        return false;
    }
    msgpack_object_array list = object->via.array;
    struct tl_str *names = tl_arena_alloc(reading->arena, list.size, sizeof *names);
    for (uint32_t i = 0; i < list.size; i++) {
        if (!tl_unpack_str(&list.ptr[i], &names[i])) {
            return tl_param_wrong(reading, each, "a string");
        }
    }
    *found = (struct tl_names){names, list.size};
    return true;
}

static bool read_collections(struct tl_reading *reading, const msgpack_object *object,
                             const char *what) {
    return read_list(reading, object, what, "each collection", &reading->request->names);
}

static bool read_epoch(struct tl_reading *reading) {
    const msgpack_object *epoch = tl_param_option(reading, "epoch");
    if (tl_param_is_nil(epoch)) {
        return true;
    }
    reading->request->epoch = epoch->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? epoch->via.u64 : 0;
    return reading->request->epoch > 0 ||
           tl_param_wrong(reading, "epoch", "the number that claim gave");
}

static bool read_names(struct tl_reading *reading) {
    return read_collections(reading, &reading->params[0], "the first parameter");
}

static bool read_claim(struct tl_reading *reading) {
    const msgpack_object *holds = tl_param_option(reading, "holds");
    return read_names(reading) &&
           (tl_param_is_nil(holds) ||
            read_list(reading, holds, "holds", "each hold", &reading->request->holds));
}

static bool read_token(struct tl_reading *reading) {
    const msgpack_object *number = tl_param_option(reading, "token");
    struct tl_write_token *token = &reading->request->token;
    if (tl_param_is_nil(number)) {
        return true;
    }
    if (reading->request->tracked && tl_unpack_str(number, &reading->request->token_text)) {
        reading->request->ticket.extended = true;
        return true;
    }
    if (number->type == MSGPACK_OBJECT_ARRAY && number->via.array.size == 2 &&
        number->via.array.ptr[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER) {
        token->session = number->via.array.ptr[0].via.u64;
        number = &number->via.array.ptr[1];
    }
    token->number = number->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? number->via.u64 : 0;
    return token->number > 0 ||
           tl_param_wrong(reading, "token",
                          "a number from 1, [session, number], or in next a string");
}

static bool read_writing(struct tl_reading *reading) {
    const msgpack_object *writing = tl_param_option(reading, "writing");
    reading->request->tracked = !tl_param_is_nil(writing);
    if (tl_param_is_nil(writing)) {
        return (tl_param_is_nil(tl_param_option(reading, "token")) ||
                tl_param_wrong(reading, "token", "given only with writing")) &&
               (tl_param_is_nil(tl_param_option(reading, "epoch")) ||
                tl_param_wrong(reading, "epoch", "given only with writing"));
    }
    return read_collections(reading, writing, "writing") && read_token(reading) &&
           read_epoch(reading);
}

static bool read_next(struct tl_reading *reading) {
    reading->request->count = 1;
    return read_timeline(reading) &&
           tl_param_natural(reading, &reading->params[1], "n", &reading->request->count) &&
           (reading->options == NULL ||
            (read_writing(reading) && tl_param_flag(reading, tl_param_option(reading, "merged"),
                                                    "merged", &reading->request->merged)));
}

static bool read_finish(struct tl_reading *reading) {
    if (!read_epoch(reading)) {
        return false;
    }
    if (tl_param_is_nil(tl_param_option(reading, "token"))) {
        return read_time(reading, &reading->params[0], "the parameter");
    }
    return (tl_param_is_nil(&reading->params[0]) ||
            tl_param_wrong(reading, "the parameter", "nil beside a token")) &&
           read_token(reading);
}

static bool read_bind(struct tl_reading *reading) {
    return read_time(reading, &reading->params[0], "the first parameter") &&
           read_time_into(reading, &reading->params[1], "the second parameter",
                          &reading->request->other) &&
           read_epoch(reading);
}

static bool read_reclock(struct tl_reading *reading) {
    struct tl_str *name = &reading->request->name;
    return read_time(reading, &reading->params[0], "the first parameter") &&
           ((tl_unpack_str(&reading->params[1], name) && name->size > 0) ||
            tl_param_wrong(reading, "the second parameter", "the name of a time domain"));
}

/* `at_least` is a timestamp, or true to soften `as_of`. */
static bool read_selection(struct tl_reading *reading) {
    struct tl_request *request = reading->request;
    const msgpack_object *as_of = tl_param_option(reading, "as_of");
    const msgpack_object *at_least = tl_param_option(reading, "at_least");
    bool wait = true;
    if (!read_names(reading) ||
        !tl_param_flag(reading, tl_param_option(reading, "wait"), "wait", &wait)) {
        return false;
    }
    request->no_wait = !wait;
    if (!read_after(reading) ||
        !read_timeline_from(reading, tl_param_option(reading, "timeline"))) {
        return false;
    }
    if (request->as_of == TL_AS_OF_AFTER || request->name.size > 0) {
        return (tl_param_is_nil(as_of) && tl_param_is_nil(at_least)) ||
               tl_param_wrong(reading, "as_of and at_least", "left out beside after or timeline");
    }
    bool is_flag = !tl_param_is_nil(at_least) && at_least->type == MSGPACK_OBJECT_BOOLEAN;
    if (!tl_param_is_nil(at_least) && !is_flag) {
        request->as_of = TL_AS_OF_AT_LEAST;
        return (tl_param_is_nil(as_of) ||
                tl_param_wrong(reading, "as_of", "left out when at_least is a timestamp")) &&
               read_time(reading, at_least, "at_least");
    }
    bool softened = is_flag && at_least->via.boolean;
    if (tl_param_is_nil(as_of) && !softened) {
        return true;
    }
    request->as_of = softened ? TL_AS_OF_AT_LEAST : TL_AS_OF_EXACTLY;
    return read_time(reading, as_of, "as_of");
}

static bool read_advance(struct tl_reading *reading) {
    bool through = false;
    if (!check_list(reading, &reading->params[0], "the first parameter") || !read_epoch(reading) ||
        !tl_param_flag(reading, tl_param_option(reading, "through"), "through", &through)) {
        return false;
    }
    msgpack_object_array list = reading->params[0].via.array;
    struct tl_report *reports = tl_arena_alloc(reading->arena, list.size, sizeof *reports);
    for (uint32_t i = 0; i < list.size; i++) {
        const msgpack_object *pair = &list.ptr[i];
        if (pair->type != MSGPACK_OBJECT_ARRAY || pair->via.array.size < 2 ||
            pair->via.array.size > 3 ||
            !tl_unpack_str(&pair->via.array.ptr[0], &reports[i].collection)) {
            return tl_param_wrong(
                reading, "each report",
                "[collection, timestamp or nil], or those and the upper to move from");
        }
        reports[i].through = through;
        if (!tl_param_timestamp(reading, &pair->via.array.ptr[1], "each upper",
                                &reports[i].upper) ||
            (pair->via.array.size == 3 &&
             !read_time_into(reading, &pair->via.array.ptr[2], "each upper to move from",
                             &reports[i].from))) {
            return false;
        }
    }
    reading->request->reports = reports;
    reading->request->report_count = list.size;
    return true;
}

static bool read_watch(struct tl_reading *reading) {
    const msgpack_object *period = tl_param_option(reading, "progress_ms");
    int64_t period_ms = 0;
    if (!read_names(reading) || !tl_param_natural(reading, period, "progress_ms", &period_ms)) {
        return false;
    }
    reading->request->ticket.extended = !tl_param_is_nil(period);
    reading->request->heartbeat_ns = tl_mul_clamped(period_ms, TL_MILLISECOND_NS);
    return true;
}

/* `unit` is what one stands for in `form`. */
static bool read_amount(struct tl_reading *reading, const char *option, enum tl_amount_form form,
                        int64_t unit, struct tl_amount *amount) {
    const msgpack_object *given = tl_param_option(reading, option);
    int64_t value = 0;
    bool read = tl_param_natural(reading, given, option, &value);
    *amount = (struct tl_amount){tl_param_is_nil(given) ? TL_AMOUNT_ABSENT
                                 : value == INT64_MAX   ? TL_AMOUNT_FOREVER
                                                        : form,
                                 tl_mul_clamped(value, unit)};
    return read;
}

static bool read_hold(struct tl_reading *reading) {
    struct tl_request *request = reading->request;
    struct tl_options *options = tl_arena_alloc(reading->arena, 1, sizeof *options);
    const msgpack_object *on = tl_param_option(reading, "on");
    request->options = options;
    request->or_advance = true;
    request->as_of = TL_AS_OF_EXACTLY;
    return (tl_unpack_str(&reading->params[0], &request->name) ||
            tl_param_wrong(reading, "the name", "a string")) &&
           read_time(reading, &reading->params[1], "the second parameter") &&
           (tl_param_is_nil(on) ? tl_param_wrong(reading, "on", "given, as an array")
                                : read_collections(reading, on, "on")) &&
           read_amount(reading, "ttl_ms", TL_AMOUNT_DURATION, TL_MILLISECOND_NS, &options->ttl) &&
           read_amount(reading, "max_hold_lag", TL_AMOUNT_TICKS, 1, &options->max_hold_lag) &&
           read_epoch(reading);
}

static bool read_statement(struct tl_reading *reading) {
    struct tl_str text;
    if (!tl_unpack_str(&reading->params[0], &text)) {
        return tl_param_wrong(reading, "the statement", "a string");
    }
    bool parsed =
        tl_sql_parse(text, reading->list_max, reading->arena, reading->request, reading->fault);
    reading->request->ticket.statement = true;
    return parsed && tl_param_flag(reading, tl_param_option(reading, "stream"), "stream",
                                   &reading->request->ticket.streamed);
}

#define METHOD(name, kind, least, most, read, usage, ...)                                     \
    {                                                                                         \
        {name, sizeof(name) - 1}, TL_REQUEST_##kind, least, most, read, usage, {__VA_ARGS__}, \
    }
#define NO_OPTIONS NULL
#define SELECTION "[collection...], {timeline, after, as_of, at_least, wait, domain}"

/* The busiest come first. The kind of `sql` is that of its statement. */
static const struct tl_method methods[] = {
    METHOD("next", NEXT, 0, 2, read_next,
           "timeline or nil, n, {writing, token, epoch, domain, merged}", "domain", "merged",
           "writing", "epoch", "token"),
    METHOD("ts", TS, 0, 1, read_ts, "timeline or nil, {after, domain}", "domain", "after"),
    METHOD("read", READ, 1, 1, read_selection, SELECTION, "as_of", "at_least", "wait", "timeline",
           "after", "domain"),
    METHOD("acquire", ACQUIRE, 1, 1, read_selection, SELECTION, "as_of", "at_least", "wait",
           "timeline", "after", "domain"),
    METHOD("release", RELEASE, 1, 1, read_number, "hold", NO_OPTIONS),
    METHOD("advance", ADVANCE, 1, 1, read_advance,
           "[[collection, timestamp or nil, from]...], {through, epoch, domain, domains}", "epoch",
           "through", "domain", "domains"),
    METHOD("finalize", FINALIZE, 2, 2, read_finalize, "timeline or nil, timestamp, {domain}",
           "domain"),
    METHOD("finish", FINISH, 1, 1, read_finish, "timestamp or nil, {token, epoch}", "token",
           "epoch"),
    METHOD("bind", BIND, 2, 2, read_bind, "timestamp, timestamp, {epoch}", "epoch"),
    METHOD("claim", CLAIM, 1, 1, read_claim, "[collection...], {holds, domain, domains}", "holds",
           "domain", "domains"),
    METHOD("reclock", RECLOCK, 2, 2, read_reclock, "timestamp, time domain", NO_OPTIONS),
    METHOD("sql", PING, 1, 1, read_statement, "statement, {stream}", "stream"),
    METHOD("ping", PING, 0, 0, read_nothing, "", NO_OPTIONS),
    METHOD("frontiers", FRONTIERS, 1, 1, read_names, "[collection...]", NO_OPTIONS),
    METHOD("watch", WATCH, 1, 1, read_watch, "[collection...], {progress_ms}", "progress_ms"),
    METHOD("hold", CREATE_HOLD, 2, 2, read_hold,
           "name, timestamp, {on, ttl_ms, max_hold_lag, epoch, domain}", "domain", "on", "ttl_ms",
           "max_hold_lag", "epoch"),
    METHOD("cancel", CANCEL, 1, 1, read_number, "id", NO_OPTIONS),
    METHOD("status", STATUS, 0, 0, read_nothing, "", NO_OPTIONS),
    METHOD("hello", HELLO, 0, 0, tl_param_hello,
           "{version, application, user, password, cluster, seen, lease_ms, resume}", "version",
           "application", "cluster", "seen", "user", "password", "lease_ms", "resume"),
    METHOD("bye", BYE, 0, 0, read_nothing, "", NO_OPTIONS),
};

static bool find_method(struct tl_reading *reading, const msgpack_object *object) {
    struct tl_str name = {0};
    tl_unpack_str(object, &name);
    for (size_t i = 0; i < TL_COUNT(methods); i++) {
        if (tl_str_equal(name, methods[i].name)) {
            reading->method = &methods[i];
            return true;
        }
    }
    const char *known = methods[0].name.data;
    for (size_t i = 1; i < TL_COUNT(methods); i++) {
        known = tl_arena_printf(reading->arena, "%s, %s", known, methods[i].name.data).data;
    }
    return TL_FAIL(reading->fault, INVALID_ARGUMENT, "there is no method \"%.*s\"; there are %s",
                   TL_SHOWN(name), known);
}

bool tl_rpc_read_call(const msgpack_object *method, const msgpack_object *params, size_t list_max,
                      struct tl_arena *arena, struct tl_request *request, struct tl_fault *fault) {
    struct tl_reading reading = {
        .arena = arena, .list_max = list_max, .request = request, .fault = fault};
    return find_method(&reading, method) && tl_param_read_all(&reading, params);
}

#include "rpc/server/methods.h"

#include "base/number.h"
#include "rpc/pack.h"
#include "sql/parse.h"

/* One request being decoded. */
struct reading {
    struct tl_arena *arena;
    size_t list_max;
    const struct method *method;
    const msgpack_object *params;
    const msgpack_object *options; /* a map, or NULL */
    struct tl_request *request;
    struct tl_fault *fault;
};

struct method {
    struct tl_str name;
    enum tl_request_kind kind;
    uint32_t least, most; /* parameters before the options; those left out are nil */
    bool (*read)(struct reading *reading);
    const char *usage;
    const char *options[7];
};

static bool wrong(struct reading *reading, const char *what, const char *wanted) {
    return TL_FAIL(reading->fault, INVALID_ARGUMENT, "%s must be %s; the call is %s(%s)", what,
                   wanted, reading->method->name.data, reading->method->usage);
}

static bool is_nil(const msgpack_object *object) {
    return object == NULL || object->type == MSGPACK_OBJECT_NIL;
}

static const msgpack_object *option(const struct reading *reading, const char *name) {
    return reading->options != NULL ? tl_unpack_field(reading->options, name) : NULL;
}

/* Each of these leaves its result alone for nil. */

static bool read_flag(struct reading *reading, const msgpack_object *object, const char *what,
                      bool *flag) {
    if (is_nil(object)) {
        return true;
    }
    if (object->type != MSGPACK_OBJECT_BOOLEAN) {
        return wrong(reading, what, "true or false");
    }
    *flag = object->via.boolean;
    return true;
}

static bool read_natural(struct reading *reading, const msgpack_object *object, const char *what,
                         int64_t *value) {
    return is_nil(object) || (tl_unpack_int(object, value) && *value >= 0) ||
           wrong(reading, what, "an integer from 0 to 2^63 - 1");
}

static bool read_text(struct reading *reading, const msgpack_object *object, const char *what,
                      struct tl_str *text) {
    return is_nil(object) || tl_unpack_str(object, text) || wrong(reading, what, "a string or nil");
}

static bool read_timestamp(struct reading *reading, const msgpack_object *object, const char *what,
                           struct tl_time_expr *expr) {
    if (is_nil(object)) {
        return true;
    }
    if (!tl_unpack_timestamp(object, &expr->domain_id, &expr->ticks)) {
        return wrong(reading, what,
                     "a timestamp: the pair [domain_id, ticks], with ticks in 64 signed bits, and "
                     "never a bare integer");
    }
    expr->form = TL_TIME_PAIR;
    return true;
}

static bool read_time_into(struct reading *reading, const msgpack_object *object, const char *what,
                           const struct tl_time_expr **time) {
    struct tl_time_expr *expr = tl_arena_alloc(reading->arena, 1, sizeof *expr);
    *time = expr;
    return is_nil(object) ? wrong(reading, what, "a timestamp, [domain_id, ticks]")
                          : read_timestamp(reading, object, what, expr);
}

static bool read_time(struct reading *reading, const msgpack_object *object, const char *what) {
    return read_time_into(reading, object, what, &reading->request->time);
}

static bool check_list(struct reading *reading, const msgpack_object *list, const char *what) {
    if (list->type != MSGPACK_OBJECT_ARRAY) {
        return wrong(reading, what, "an array");
    }
    return list->via.array.size <= reading->list_max ||
           TL_FAIL(reading->fault, LIMIT_EXCEEDED,
                   "one call may name at most %zu collections, not %u; split it, or raise "
                   "--max-collections-per-call",
                   reading->list_max, list->via.array.size);
}

static bool read_nothing(struct reading *reading) {
    (void)reading;
    return true;
}

static bool read_timeline(struct reading *reading) {
    struct tl_str *name = &reading->request->name;
    return read_text(reading, &reading->params[0], "the timeline", name) &&
           (name->size > 0 || is_nil(&reading->params[0]) ||
            wrong(reading, "the timeline", "a name, or nil for the session's"));
}

static bool read_finalize(struct reading *reading) {
    return read_timeline(reading) &&
           read_time(reading, &reading->params[1], "the second parameter");
}

static bool read_number(struct reading *reading) {
    reading->request->number = (int64_t)reading->params[0].via.u64;
    return reading->params[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
           wrong(reading, "the parameter", "an unsigned integer");
}

static bool read_collections(struct reading *reading, const msgpack_object *object,
                             const char *what) {
    if (!check_list(reading, object, what)) {
        return false;
    }
    msgpack_object_array list = object->via.array;
    struct tl_str *names = tl_arena_alloc(reading->arena, list.size, sizeof *names);
    for (uint32_t i = 0; i < list.size; i++) {
        if (!tl_unpack_str(&list.ptr[i], &names[i])) {
            return wrong(reading, "each collection", "a string");
        }
    }
    reading->request->names = (struct tl_names){names, list.size};
    return true;
}

static bool read_names(struct reading *reading) {
    return read_collections(reading, &reading->params[0], "the first parameter");
}

static bool read_token(struct reading *reading) {
    const msgpack_object *number = option(reading, "token");
    struct tl_write_token *token = &reading->request->token;
    if (is_nil(number)) {
        return true;
    }
    if (number->type == MSGPACK_OBJECT_ARRAY && number->via.array.size == 2 &&
        number->via.array.ptr[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER) {
        token->session = number->via.array.ptr[0].via.u64;
        number = &number->via.array.ptr[1];
    }
    token->number = number->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? number->via.u64 : 0;
    return token->number > 0 || wrong(reading, "token", "a number from 1, or [session, number]");
}

static bool read_writing(struct reading *reading) {
    const msgpack_object *writing = option(reading, "writing");
    reading->request->tracked = !is_nil(writing);
    if (is_nil(writing)) {
        return is_nil(option(reading, "token")) ||
               wrong(reading, "token", "given only with writing");
    }
    return read_collections(reading, writing, "writing") && read_token(reading);
}

static bool read_next(struct reading *reading) {
    reading->request->number = 1;
    return read_timeline(reading) &&
           read_natural(reading, &reading->params[1], "n", &reading->request->number) &&
           (reading->options == NULL || read_writing(reading));
}

static bool read_finish(struct reading *reading) {
    if (is_nil(option(reading, "token"))) {
        return read_time(reading, &reading->params[0], "the parameter");
    }
    return (is_nil(&reading->params[0]) || wrong(reading, "the parameter", "nil beside a token")) &&
           read_token(reading);
}

static bool read_bind(struct reading *reading) {
    return read_time(reading, &reading->params[0], "the first parameter") &&
           read_time_into(reading, &reading->params[1], "the second parameter",
                          &reading->request->other);
}

static bool read_reclock(struct reading *reading) {
    struct tl_str *name = &reading->request->name;
    return read_time(reading, &reading->params[0], "the first parameter") &&
           ((tl_unpack_str(&reading->params[1], name) && name->size > 0) ||
            wrong(reading, "the second parameter", "the name of a time domain"));
}

/* `at_least` is a timestamp, or true to soften `as_of`. */
static bool read_selection(struct reading *reading) {
    struct tl_request *request = reading->request;
    const msgpack_object *as_of = option(reading, "as_of");
    const msgpack_object *at_least = option(reading, "at_least");
    bool wait = true;
    if (!read_names(reading) || !read_flag(reading, option(reading, "wait"), "wait", &wait)) {
        return false;
    }
    request->no_wait = !wait;
    bool is_flag = !is_nil(at_least) && at_least->type == MSGPACK_OBJECT_BOOLEAN;
    if (!is_nil(at_least) && !is_flag) {
        request->as_of = TL_AS_OF_AT_LEAST;
        return (is_nil(as_of) ||
                wrong(reading, "as_of", "left out when at_least is a timestamp")) &&
               read_time(reading, at_least, "at_least");
    }
    bool softened = is_flag && at_least->via.boolean;
    if (is_nil(as_of) && !softened) {
        return true;
    }
    request->as_of = softened ? TL_AS_OF_AT_LEAST : TL_AS_OF_EXACTLY;
    return read_time(reading, as_of, "as_of");
}

static bool read_advance(struct reading *reading) {
    bool through = false;
    if (!check_list(reading, &reading->params[0], "the first parameter") ||
        !read_flag(reading, option(reading, "through"), "through", &through)) {
        return false;
    }
    msgpack_object_array list = reading->params[0].via.array;
    struct tl_report *reports = tl_arena_alloc(reading->arena, list.size, sizeof *reports);
    for (uint32_t i = 0; i < list.size; i++) {
        const msgpack_object *pair = &list.ptr[i];
        if (pair->type != MSGPACK_OBJECT_ARRAY || pair->via.array.size != 2 ||
            !tl_unpack_str(&pair->via.array.ptr[0], &reports[i].collection)) {
            return wrong(reading, "each report", "[collection, timestamp or nil]");
        }
        reports[i].through = through;
        if (!read_timestamp(reading, &pair->via.array.ptr[1], "each upper", &reports[i].upper)) {
            return false;
        }
    }
    reading->request->reports = reports;
    reading->request->report_count = list.size;
    return true;
}

static bool read_state(struct reading *reading, const msgpack_object *state,
                       struct tl_hello *hello) {
    if (is_nil(state) || state->type != MSGPACK_OBJECT_MAP) {
        return wrong(reading, "resume.state", "a map");
    }
    struct tl_piece *pieces = tl_arena_alloc(reading->arena, state->via.map.size, sizeof *pieces);
    for (uint32_t i = 0; i < state->via.map.size; i++) {
        const msgpack_object_kv *entry = &state->via.map.ptr[i];
        if (entry->key.type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
            !tl_unpack_str(&entry->val, &pieces[i].bytes)) {
            return wrong(reading, "resume.state", "a map from unsigned integers to bytes");
        }
        pieces[i].key = entry->key.via.u64;
    }
    hello->pieces = pieces;
    hello->piece_count = state->via.map.size;
    return true;
}

static bool read_resume(struct reading *reading, const msgpack_object *resume,
                        struct tl_hello *hello) {
    int64_t session = 0;
    int64_t attempt = 0;
    if (!read_natural(reading, tl_unpack_field(resume, "session"), "resume.session", &session) ||
        !read_natural(reading, tl_unpack_field(resume, "attempt"), "resume.attempt", &attempt)) {
        return false;
    }
    hello->session = (uint64_t)session;
    hello->attempt = (uint64_t)attempt;
    return (session > 0 || wrong(reading, "resume", "a map with session, attempt and state")) &&
           read_flag(reading, tl_unpack_field(resume, "abandon_holds"), "resume.abandon_holds",
                     &hello->abandon_holds) &&
           read_state(reading, tl_unpack_field(resume, "state"), hello);
}

static bool read_hello(struct reading *reading) {
    struct tl_hello *hello = tl_arena_alloc(reading->arena, 1, sizeof *hello);
    const msgpack_object *resume = option(reading, "resume");
    int64_t version = TL_PROTOCOL_VERSION;
    reading->request->hello = hello;
    if (!read_natural(reading, option(reading, "version"), "version", &version)) {
        return false;
    }
    if (version != TL_PROTOCOL_VERSION) {
        return TL_FAIL(reading->fault, INVALID_ARGUMENT,
                       "this server speaks version %d of the protocol, not %lld",
                       TL_PROTOCOL_VERSION, (long long)version);
    }
    return read_text(reading, option(reading, "user"), "user", &hello->user) &&
           read_text(reading, option(reading, "password"), "password", &hello->password) &&
           read_text(reading, option(reading, "application"), "application", &hello->application) &&
           read_natural(reading, option(reading, "lease_ms"), "lease_ms", &hello->lease_ms) &&
           (is_nil(resume) || read_resume(reading, resume, hello));
}

static bool read_statement(struct reading *reading) {
    struct tl_str text;
    if (!tl_unpack_str(&reading->params[0], &text)) {
        return wrong(reading, "the statement", "a string");
    }
    bool parsed =
        tl_sql_parse(text, reading->list_max, reading->arena, reading->request, reading->fault);
    reading->request->ticket.statement = true;
    return parsed;
}

#define NAME(literal) \
    { literal, sizeof(literal) - 1 }
#define SELECTION                                 \
    "[collection...], {as_of, at_least, wait}", { \
        "as_of", "at_least", "wait"               \
    }

/* The busiest come first. */
static const struct method methods[] = {
    {NAME("next"),
     TL_REQUEST_NEXT,
     0,
     2,
     read_next,
     "timeline or nil, n, {writing, token}",
     {"writing", "token"}},
    {NAME("ts"), TL_REQUEST_TS, 0, 1, read_timeline, "timeline or nil", {NULL}},
    {NAME("read"), TL_REQUEST_READ, 1, 1, read_selection, SELECTION},
    {NAME("acquire"), TL_REQUEST_ACQUIRE, 1, 1, read_selection, SELECTION},
    {NAME("release"), TL_REQUEST_RELEASE, 1, 1, read_number, "hold", {NULL}},
    {NAME("advance"),
     TL_REQUEST_ADVANCE,
     1,
     1,
     read_advance,
     "[[collection, timestamp or nil]...], {through}",
     {"through"}},
    {NAME("finalize"),
     TL_REQUEST_FINALIZE,
     2,
     2,
     read_finalize,
     "timeline or nil, timestamp",
     {NULL}},
    {NAME("finish"), TL_REQUEST_FINISH, 1, 1, read_finish, "timestamp or nil, {token}", {"token"}},
    {NAME("bind"), TL_REQUEST_BIND, 2, 2, read_bind, "timestamp, timestamp", {NULL}},
    {NAME("reclock"), TL_REQUEST_RECLOCK, 2, 2, read_reclock, "timestamp, time domain", {NULL}},
    {NAME("sql"), TL_REQUEST_PING, 1, 1, read_statement, "statement", {NULL}},
    {NAME("ping"), TL_REQUEST_PING, 0, 0, read_nothing, "", {NULL}},
    {NAME("frontiers"), TL_REQUEST_FRONTIERS, 1, 1, read_names, "[collection...]", {NULL}},
    {NAME("watch"), TL_REQUEST_WATCH, 1, 1, read_names, "[collection...]", {NULL}},
    {NAME("cancel"), TL_REQUEST_CANCEL, 1, 1, read_number, "id", {NULL}},
    {NAME("status"), TL_REQUEST_STATUS, 0, 0, read_nothing, "", {NULL}},
    {NAME("hello"),
     TL_REQUEST_HELLO,
     0,
     0,
     read_hello,
     "{version, application, user, password, lease_ms, resume}",
     {"version", "application", "user", "password", "lease_ms", "resume"}},
    {NAME("bye"), TL_REQUEST_BYE, 0, 0, read_nothing, "", {NULL}},
};

static bool find_method(struct reading *reading, const msgpack_object *object) {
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

static bool takes_option(const struct method *method, struct tl_str name) {
    for (size_t i = 0; method->options[i] != NULL; i++) {
        if (tl_str_is(name, method->options[i])) {
            return true;
        }
    }
    return tl_str_is(name, "timeout_ms") || tl_str_is(name, "progress");
}

static bool read_common_options(struct reading *reading) {
    msgpack_object_map map = reading->options->via.map;
    for (uint32_t i = 0; i < map.size; i++) {
        struct tl_str name = {0};
        if (!tl_unpack_str(&map.ptr[i].key, &name) || !takes_option(reading->method, name)) {
            return TL_FAIL(reading->fault, INVALID_ARGUMENT,
                           "%s has no option \"%.*s\"; the call is %s(%s), and any call takes "
                           "timeout_ms and progress",
                           reading->method->name.data, TL_SHOWN(name), reading->method->name.data,
                           reading->method->usage);
        }
    }
    int64_t timeout_ms = 0;
    bool read =
        read_natural(reading, option(reading, "timeout_ms"), "timeout_ms", &timeout_ms) &&
        read_flag(reading, option(reading, "progress"), "progress", &reading->request->progress);
    reading->request->timeout_ns = tl_mul_clamped(timeout_ms, TL_MILLISECOND_NS);
    return read;
}

static bool read_params(struct reading *reading, const msgpack_object *array) {
    const struct method *method = reading->method;
    if (array->type != MSGPACK_OBJECT_ARRAY) {
        return wrong(reading, "params", "an array");
    }
    uint32_t count = array->via.array.size;
    const msgpack_object *given = array->via.array.ptr;
    if (count > 0 && given[count - 1].type == MSGPACK_OBJECT_MAP) {
        reading->options = &given[--count];
    } else if (count == method->most + 1 && given[count - 1].type == MSGPACK_OBJECT_NIL) {
        count--;
    }
    if (count < method->least || count > method->most) {
        return TL_FAIL(reading->fault, INVALID_ARGUMENT,
                       "%u is the wrong number of parameters; the call is %s(%s)", count,
                       method->name.data, method->usage);
    }
    msgpack_object params[2] = {{.type = MSGPACK_OBJECT_NIL}, {.type = MSGPACK_OBJECT_NIL}};
    for (uint32_t i = 0; i < count; i++) {
        params[i] = given[i];
    }
    reading->params = params;
    reading->request->ticket.kind = method->kind;
    bool read = (reading->options == NULL || read_common_options(reading)) && method->read(reading);
    reading->params = NULL;
    return read;
}

bool tl_rpc_read_call(const msgpack_object *method, const msgpack_object *params, size_t list_max,
                      struct tl_arena *arena, struct tl_request *request, struct tl_fault *fault) {
    struct reading reading = {
        .arena = arena, .list_max = list_max, .request = request, .fault = fault};
    return find_method(&reading, method) && read_params(&reading, params);
}

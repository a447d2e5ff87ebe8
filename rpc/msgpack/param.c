#include "rpc/msgpack/param.h"

#include "base/number.h"
#include "oracle/time/token.h"

bool tl_param_flag(struct tl_reading *reading, const msgpack_object *object, const char *what,
                   bool *flag) {
    if (tl_param_is_nil(object)) {
        return true;
    }
    if (object->type != MSGPACK_OBJECT_BOOLEAN) {
        return tl_param_wrong(reading, what, "true or false");
    }
    *flag = object->via.boolean;
    return true;
}

bool tl_param_natural(struct tl_reading *reading, const msgpack_object *object, const char *what,
                      int64_t *value) {
    return tl_param_is_nil(object) || (tl_unpack_int(object, value) && *value >= 0) ||
           tl_param_wrong(reading, what, "an integer from 0 to 2^63 - 1");
}

bool tl_param_text(struct tl_reading *reading, const msgpack_object *object, const char *what,
                   struct tl_str *text) {
    return tl_param_is_nil(object) || tl_unpack_str(object, text) ||
           tl_param_wrong(reading, what, "a string or nil");
}

bool tl_param_timestamp(struct tl_reading *reading, const msgpack_object *object, const char *what,
                        struct tl_time_expr *expr) {
    if (tl_param_is_nil(object)) {
        return true;
    }
    struct tl_str token;
    if (tl_unpack_str(object, &token)
            ? !tl_time_token_parse(token, &expr->domain_id, &expr->ticks)
            : !tl_unpack_timestamp(object, &expr->domain_id, &expr->ticks)) {
        return tl_param_wrong(reading, what,
                              "a timestamp: the pair [domain_id, ticks], with ticks in 64 signed "
                              "bits or a whole float below 2^53, or a token, and "
                              "never a bare integer");
    }
    expr->form = TL_TIME_PAIR;
    return true;
}

static bool read_guard(struct tl_reading *reading, const msgpack_object *object, const char *what,
                       struct tl_guard *guard) {
    if (tl_param_is_nil(object)) {
        return true;
    }
    int64_t id;
    if (object->type != MSGPACK_OBJECT_ARRAY || object->via.array.size != 2 ||
        !tl_unpack_str(&object->via.array.ptr[0], &guard->name) ||
        !tl_unpack_int(&object->via.array.ptr[1], &id) || id < 1 || id > UINT32_MAX) {
        return tl_param_wrong(reading, what, "a time domain's [name, id]");
    }
    guard->id = (uint32_t)id;
    return true;
}

/* The collections must have been read. */
static bool read_guards(struct tl_reading *reading) {
    struct tl_request *request = reading->request;
    const msgpack_object *list = tl_param_option(reading, "domains");
    if (!read_guard(reading, tl_param_option(reading, "domain"), "domain", &request->guard)) {
        return false;
    }
    if (tl_param_is_nil(list)) {
        return true;
    }
    size_t count = tl_request_list_size(request);
    if (request->guard.id != 0 || list->type != MSGPACK_OBJECT_ARRAY ||
        list->via.array.size != count) {
        return tl_param_wrong(reading, "domains",
                              "an array as long as the first parameter, in place of domain");
    }
    struct tl_guard *guards = tl_arena_alloc(reading->arena, count, sizeof *guards);
    request->guards = guards;
    for (size_t i = 0; i < count; i++) {
        if (!read_guard(reading, &list->via.array.ptr[i], "each of domains", &guards[i])) {
            return false;
        }
    }
    return true;
}

static bool takes_option(const struct tl_method *method, struct tl_str name) {
    for (size_t i = 0; method->options[i] != NULL; i++) {
        if (tl_str_is(name, method->options[i])) {
            return true;
        }
    }
    return tl_str_is(name, "timeout_ms") || tl_str_is(name, "progress");
}

static bool read_common_options(struct tl_reading *reading) {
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
    bool read = tl_param_natural(reading, tl_param_option(reading, "timeout_ms"), "timeout_ms",
                                 &timeout_ms) &&
                tl_param_flag(reading, tl_param_option(reading, "progress"), "progress",
                              &reading->request->progress);
    reading->request->timeout_ns = tl_mul_clamped(timeout_ms, TL_MILLISECOND_NS);
    return read;
}

bool tl_param_read_all(struct tl_reading *reading, const msgpack_object *array) {
    const struct tl_method *method = reading->method;
    if (array->type != MSGPACK_OBJECT_ARRAY) {
        return tl_param_wrong(reading, "params", "an array");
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
    bool read = reading->options == NULL
                    ? method->read(reading)
                    : read_common_options(reading) && method->read(reading) && read_guards(reading);
    reading->params = NULL;
    return read;
}

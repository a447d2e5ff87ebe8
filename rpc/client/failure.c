#include "rpc/client/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "rpc/pack.h"

static const struct {
    enum tl_code code;
    const char *name;
} codes[] = {
    {TL_OK, "ok"},
    {TL_ERR_UNAVAILABLE, "unavailable"},
    {TL_ERR_TIMEOUT, "timeout"},
    {TL_ERR_CANCELLED, "cancelled"},
    {TL_ERR_SYNTAX_ERROR, "syntax_error"},
    {TL_ERR_INVALID_ARGUMENT, "invalid_argument"},
    {TL_ERR_UNKNOWN_OBJECT, "unknown_object"},
    {TL_ERR_DUPLICATE_OBJECT, "duplicate_object"},
    {TL_ERR_IN_USE, "in_use"},
    {TL_ERR_DOMAIN_MISMATCH, "domain_mismatch"},
    {TL_ERR_COMPACTED, "compacted"},
    {TL_ERR_TOO_FAR_AHEAD, "too_far_ahead"},
    {TL_ERR_OUT_OF_RANGE, "out_of_range"},
    {TL_ERR_OUTSIDE_READ_SET, "outside_read_set"},
    {TL_ERR_HOLD_LOST, "hold_lost"},
    {TL_ERR_LIMIT_EXCEEDED, "limit_exceeded"},
    {TL_ERR_PERMISSION_DENIED, "permission_denied"},
    {TL_ERR_WRONG_CLUSTER, "wrong_cluster"},
    {TL_ERR_FENCED, "fenced"},
    {TL_ERR_UPPER_MISMATCH, "upper_mismatch"},
    {TL_ERR_OTHER, "other"},
    {TL_ERR_UNREACHABLE, "unreachable"},
    {TL_ERR_PROTOCOL, "protocol"},
    {TL_ERR_WENT_BACK, "went_back"},
    {TL_ERR_SESSION_LOST, "session_lost"},
    {TL_ERR_CLOSED, "closed"},
    {TL_ERR_SYSTEM, "system"},
};

const char *tl_code_name(enum tl_code code) {
    for (size_t i = 0; i < TL_COUNT(codes); i++) {
        if (codes[i].code == code) {
            return codes[i].name;
        }
    }
    return "unknown";
}

static enum tl_code server_code(struct tl_str name) {
    for (size_t i = 0; i < TL_COUNT(codes); i++) {
        enum tl_code code = codes[i].code;
        bool sent_by_servers = (code > TL_OK && code < TL_ERR_OTHER) || code == TL_ERR_WENT_BACK;
        if (sent_by_servers && tl_str_is(name, codes[i].name)) {
            return code;
        }
    }
    return TL_ERR_OTHER;
}

struct tl_failure *tl_failure_last(void) {
    static _Thread_local struct tl_failure last = {.error = {.name = "ok", .message = ""}};
    return &last;
}

const struct tl_error *tl_last_error(void) {
    return &tl_failure_last()->error;
}

enum tl_code tl_failure_set(struct tl_failure *failure, enum tl_code code, const char *format,
                            ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->error =
        (struct tl_error){.code = code, .name = tl_code_name(code), .message = failure->message};
    return code;
}

/* Copies as much of `text` as there is room for. */
static const char *store(char *room, size_t room_size, struct tl_str text) {
    size_t size = text.size < room_size ? text.size : room_size - 1;
    memcpy(room, text.data, size);
    room[size] = '\0';
    return room;
}

enum tl_code tl_failure_copy(struct tl_failure *failure, const struct tl_error *error) {
    failure->error = *error;
    failure->error.name = store(failure->name, sizeof failure->name, tl_str_of(error->name));
    failure->error.message =
        store(failure->message, sizeof failure->message, tl_str_of(error->message));
    if (error->collection != NULL) {
        failure->error.collection =
            store(failure->collection, sizeof failure->collection, tl_str_of(error->collection));
    }
    return error->code;
}

static void unpack_details(struct tl_failure *failure, const msgpack_object *details) {
    struct tl_error *error = &failure->error;
    const msgpack_object *position = tl_unpack_field(details, "position");
    if (position != NULL && position->type == MSGPACK_OBJECT_POSITIVE_INTEGER) {
        error->position = position->via.u64;
    }
    struct tl_str collection;
    if (tl_unpack_str_field(details, "collection", &collection)) {
        error->collection = store(failure->collection, sizeof failure->collection, collection);
    }
    const msgpack_object *earliest = tl_unpack_field(details, "earliest");
    struct tl_timestamp ts;
    if (earliest != NULL && tl_unpack_timestamp(earliest, &ts.domain_id, &ts.ticks)) {
        error->earliest = ts;
    }
    const msgpack_object *upper = tl_unpack_field(details, "upper");
    if (upper != NULL && tl_unpack_timestamp(upper, &ts.domain_id, &ts.ticks)) {
        error->upper = ts;
    }
}

enum tl_code tl_failure_unpack(struct tl_failure *failure, const msgpack_object *error) {
    struct tl_str name;
    struct tl_str message;
    if (!tl_unpack_str_field(error, "code", &name) ||
        !tl_unpack_str_field(error, "message", &message)) {
        return tl_failure_set(failure, TL_ERR_PROTOCOL,
                              "the server's error has no code or no message: check that the "
                              "address is a Tideline node's");
    }
    failure->error = (struct tl_error){
        .code = server_code(name),
        .name = store(failure->name, sizeof failure->name, name),
        .message = store(failure->message, sizeof failure->message, message),
    };
    const msgpack_object *details = tl_unpack_field(error, "details");
    if (details != NULL) {
        unpack_details(failure, details);
    }
    return failure->error.code;
}

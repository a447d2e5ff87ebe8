#include "rpc/msgpack/repeat.h"

#include <endian.h>

#include "rpc/frame.h"

enum {
    SMALL_UINT_MAX = 0x7F,
    ARRAY_OF_TWO = 0x92,
    ARRAY_OF_THREE = 0x93,
    UINT_8 = 0xCC, /* the unsigned formats, and then the signed ones, have 1, 2, 4 and 8 bytes */
    INT_8 = 0xD0,
    INT_64 = 0xD3,
    ID_AT = 2,
};

/* Reads an integer that is not negative, in any of its formats. Returns where it ends; or NULL if
 * something else is there, or it does not end by `end`. */
static inline const char *read_natural(const char *at, const char *end, uint64_t *value) {
    if (at >= end) {
        return NULL;
    }
    unsigned format = (unsigned char)*at++;
    if (format <= SMALL_UINT_MAX) {
        *value = format;
        return at;
    }
    size_t width = (size_t)1 << (format % 4);
    size_t available = (size_t)(end - at);
    if (format < UINT_8 || format > INT_64 || available < width ||
        (format >= INT_8 && (signed char)*at < 0)) {
        return NULL;
    }
    uint64_t number = 0;
    if (available >= sizeof number) {
        memcpy(&number, at, sizeof number); /* one load */
    } else {
        memcpy(&number, at, width);
    }
    *value = be64toh(number) >> 8 * (sizeof number - width);
    return at + width;
}

static inline const char *read_head(struct tl_str input, uint64_t *id) {
    bool is_request = input.size > ID_AT && (unsigned char)input.data[0] == TL_ARRAY_OF_FOUR &&
                      input.data[1] == TL_MESSAGE_REQUEST;
    return is_request ? read_natural(input.data + ID_AT, input.data + input.size, id) : NULL;
}

size_t tl_rpc_read_head(struct tl_str input, uint64_t *id) {
    const char *end = read_head(input, id);
    return end != NULL ? (size_t)(end - input.data) : 0;
}

/* These borrow nothing but names, and those from the message itself. */
static bool is_worth_keeping(const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    return (kind == TL_REQUEST_TS || kind == TL_REQUEST_NEXT || kind == TL_REQUEST_READ ||
            kind == TL_REQUEST_ACQUIRE) &&
           !request->ticket.statement && !request->tracked && request->time == NULL &&
           request->names.count <= TL_REPEAT_NAMES_MAX;
}

static struct tl_str moved(struct tl_str name, const char *from, const char *to) {
    return name.size > 0 ? (struct tl_str){to + (name.data - from), name.size} : TL_STR("");
}

/* What follows the value that `values` starts with, which is whole. */
static struct tl_str skip_value(struct tl_str values) {
    const struct tl_frame_limits limits = {values.size, values.size};
    struct tl_fault fault;
    size_t size;
    enum tl_frame_status status =
        tl_frame_scan(&(struct tl_frame_scan){0}, values, &limits, &size, &fault);
    TL_ASSERT(status == TL_FRAME_WHOLE);
    return tl_str_after(values, size);
}

/* Leaves a gap for the `n` of `"next", [timeline, n` if that is an integer. */
static void leave_out_count(struct tl_rpc_repeat *repeat) {
    const char *end = repeat->before.data + repeat->before.size;
    struct tl_str params = skip_value(repeat->before);
    unsigned format = (unsigned char)params.data[0];
    if (format != ARRAY_OF_TWO && format != ARRAY_OF_THREE) {
        return;
    }
    const char *start = skip_value(tl_str_after(params, 1)).data;
    uint64_t count;
    const char *after = read_natural(start, end, &count);
    if (after != NULL) {
        repeat->before.size = (size_t)(start - repeat->before.data);
        repeat->after = (struct tl_str){after, (size_t)(end - after)};
        repeat->has_count = true;
    }
}

void tl_rpc_repeat_keep(struct tl_rpc_repeat *repeat, struct tl_str message,
                        const struct tl_request *request) {
    uint64_t id;
    size_t head = is_worth_keeping(request) ? tl_rpc_read_head(message, &id) : 0;
    if (head == 0 || message.size - head > sizeof repeat->rest) {
        return;
    }
    const char *rest = message.data + head;
    memcpy(repeat->rest, rest, message.size - head);
    repeat->before = (struct tl_str){repeat->rest, message.size - head};
    repeat->has_count = false;
    if (request->ticket.kind == TL_REQUEST_NEXT) {
        leave_out_count(repeat);
    }
    repeat->request = *request;
    repeat->request.name = moved(request->name, rest, repeat->rest);
    repeat->request.guard.name = moved(request->guard.name, rest, repeat->rest);
    repeat->request.names.items = repeat->names;
    for (size_t i = 0; i < request->names.count; i++) {
        repeat->names[i] = moved(request->names.items[i], rest, repeat->rest);
    }
}

/* Returns where `expected` ends, if it stands at `at`; or else NULL, also for that. */
static inline const char *skip_equal(const char *at, const char *end, struct tl_str expected) {
    bool equal = at != NULL && (size_t)(end - at) >= expected.size &&
                 tl_str_equal((struct tl_str){at, expected.size}, expected);
    return equal ? at + expected.size : NULL;
}

size_t tl_rpc_repeat_match(const struct tl_rpc_repeat *repeat, struct tl_str input,
                           struct tl_rpc_variant *variant) {
    if (repeat->before.size == 0) {
        return 0;
    }
    const char *end = input.data + input.size;
    const char *at = skip_equal(read_head(input, &variant->id), end, repeat->before);
    uint64_t count = (uint64_t)repeat->request.count;
    if (at != NULL && repeat->has_count) {
        at = skip_equal(read_natural(at, end, &count), end, repeat->after);
    }
    variant->count = (int64_t)count;
    return at != NULL && count <= INT64_MAX ? (size_t)(at - input.data) : 0;
}

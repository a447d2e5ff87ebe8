#include "rpc/msgpack/repeat.h"

#include <endian.h>

#include "rpc/frame.h"

enum { SMALL_UINT_MAX = 0x7F, UINT_8 = 0xCC, UINT_64 = 0xCF, ID_AT = 2 };

size_t tl_rpc_read_head(struct tl_str input, uint64_t *id) {
    const unsigned char *bytes = (const unsigned char *)input.data;
    if (input.size <= ID_AT || bytes[0] != TL_ARRAY_OF_FOUR || bytes[1] != TL_MESSAGE_REQUEST) {
        return 0;
    }
    unsigned format = bytes[ID_AT];
    if (format <= SMALL_UINT_MAX) {
        *id = format;
        return ID_AT + 1;
    }
    if (format < UINT_8 || format > UINT_64) {
        return 0;
    }
    size_t width = (size_t)1 << (format - UINT_8);
    size_t available = input.size - (ID_AT + 1);
    if (available < width) {
        return 0;
    }
    uint64_t number = 0;
    if (available >= sizeof number) {
        memcpy(&number, bytes + ID_AT + 1, sizeof number); /* one load */
    } else {
        memcpy(&number, bytes + ID_AT + 1, width);
    }
    *id = be64toh(number) >> 8 * (sizeof number - width);
    return ID_AT + 1 + width;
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

void tl_rpc_repeat_keep(struct tl_rpc_repeat *repeat, struct tl_str message,
                        const struct tl_request *request) {
    uint64_t id;
    size_t head = is_worth_keeping(request) ? tl_rpc_read_head(message, &id) : 0;
    if (head == 0 || message.size - head > sizeof repeat->rest) {
        return;
    }
    const char *rest = message.data + head;
    repeat->size = message.size - head;
    memcpy(repeat->rest, rest, repeat->size);
    repeat->request = *request;
    repeat->request.name = moved(request->name, rest, repeat->rest);
    repeat->request.guard.name = moved(request->guard.name, rest, repeat->rest);
    repeat->request.names.items = repeat->names;
    for (size_t i = 0; i < request->names.count; i++) {
        repeat->names[i] = moved(request->names.items[i], rest, repeat->rest);
    }
}

size_t tl_rpc_repeat_match(const struct tl_rpc_repeat *repeat, struct tl_str input, uint64_t *id) {
    size_t head = tl_rpc_read_head(input, id);
    bool matches = head > 0 && repeat->size > 0 && input.size - head >= repeat->size &&
                   memcmp(input.data + head, repeat->rest, repeat->size) == 0;
    return matches ? head + repeat->size : 0;
}

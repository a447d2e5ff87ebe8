#include "rpc/server/repeat.h"

#include "rpc/frame.h"

enum { ARRAY_OF_FOUR = 0x94, SMALL_UINT_MAX = 0x7F, UINT_8 = 0xCC, UINT_64 = 0xCF, ID_AT = 2 };

size_t tl_rpc_read_head(struct tl_str input, uint64_t *id) {
    const unsigned char *bytes = (const unsigned char *)input.data;
    if (input.size <= ID_AT || bytes[0] != ARRAY_OF_FOUR || bytes[1] != TL_MESSAGE_REQUEST) {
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
    size_t end = ID_AT + 1 + ((size_t)1 << (format - UINT_8));
    if (input.size < end) {
        return 0;
    }
    *id = 0;
    for (size_t i = ID_AT + 1; i < end; i++) {
        *id = *id << 8 | bytes[i];
    }
    return end;
}

/* These two borrow nothing but a name, and that from the message itself. */
static bool is_worth_keeping(const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    return (kind == TL_REQUEST_TS || kind == TL_REQUEST_NEXT) && !request->ticket.statement &&
           !request->tracked;
}

void tl_rpc_repeat_keep(struct tl_rpc_repeat *repeat, struct tl_str message,
                        const struct tl_request *request) {
    uint64_t id;
    size_t head = is_worth_keeping(request) ? tl_rpc_read_head(message, &id) : 0;
    if (head == 0 || message.size - head > sizeof repeat->rest) {
        return;
    }
    repeat->size = message.size - head;
    memcpy(repeat->rest, message.data + head, repeat->size);
    repeat->request = *request;
    if (request->name.size > 0) {
        repeat->request.name.data = repeat->rest + (request->name.data - (message.data + head));
    }
}

size_t tl_rpc_repeat_match(struct tl_rpc_repeat *repeat, struct tl_str input) {
    uint64_t id;
    size_t head = tl_rpc_read_head(input, &id);
    if (head == 0 || repeat->size == 0 || input.size - head < repeat->size ||
        memcmp(input.data + head, repeat->rest, repeat->size) != 0) {
        return 0;
    }
    repeat->request.ticket.id = id;
    return head + repeat->size;
}

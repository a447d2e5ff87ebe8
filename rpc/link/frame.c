#include "rpc/link/frame.h"

#include <endian.h>

enum { FRAME_HEAD_MAX = 30 };

void tl_link_put_pair(struct tl_buf *out, enum tl_link_frame_kind kind, uint64_t number,
                      uint64_t value) {
    tl_put_uint(out, kind);
    tl_put_uint(out, number);
    size_t size_at = out->size;
    tl_put_uint(out, 0);
    tl_put_uint(out, value);
    out->data[size_at] = (char)(out->size - size_at - 1);
}

size_t tl_link_put_data(struct tl_buf *out, uint64_t stream, struct tl_str bytes, size_t *credit) {
    size_t total = bytes.size < *credit ? bytes.size : *credit;
    for (size_t done = 0; done < total; done += TL_LINK_PAYLOAD_MAX) {
        size_t size = total - done < TL_LINK_PAYLOAD_MAX ? total - done : TL_LINK_PAYLOAD_MAX;
        tl_link_put(out, TL_LINK_DATA, stream, (struct tl_str){bytes.data + done, size});
    }
    *credit -= total;
    return total;
}

enum tl_link_reading tl_link_read(struct tl_str input, struct tl_link_frame *frame, size_t *size) {
    struct tl_reader in = {.rest = input};
    frame->kind = tl_get_uint(&in);
    frame->number = tl_get_uint(&in);
    uint64_t payload_size = tl_get_uint(&in);
    if (payload_size > TL_LINK_PAYLOAD_MAX || (in.failed && input.size >= FRAME_HEAD_MAX)) {
        return TL_LINK_BROKEN;
    }
    if (in.failed || payload_size > in.rest.size) {
        return TL_LINK_PARTIAL;
    }
    frame->payload = (struct tl_str){in.rest.data, payload_size};
    *size = input.size - in.rest.size + payload_size;
    return TL_LINK_WHOLE;
}

size_t tl_stream_message_begin(struct tl_buf *out) {
    tl_buf_append(out, &(uint32_t){0}, sizeof(uint32_t));
    return out->size;
}

void tl_stream_message_end(struct tl_buf *out, size_t start) {
    TL_ASSERT(out->size - start <= UINT32_MAX);
    uint32_t size = htole32((uint32_t)(out->size - start));
    memcpy(out->data + start - sizeof size, &size, sizeof size);
}

size_t tl_stream_message_size(struct tl_str input) {
    uint32_t size;
    if (input.size < sizeof size) {
        return 0;
    }
    memcpy(&size, input.data, sizeof size);
    return sizeof size + le32toh(size);
}

struct tl_reader tl_stream_message_body(struct tl_str input) {
    input.size = tl_stream_message_size(input);
    return (struct tl_reader){.rest = tl_str_after(input, sizeof(uint32_t))};
}

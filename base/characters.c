#include "base/characters.h"

int32_t tl_text_take(struct tl_str *text) {
    size_t size = tl_utf8_char_size(*text);
    int32_t point = size == 0 ? -1 : (uint8_t)text->data[0];
    if (size > 1) {
        point &= 0x7F >> size;
    }
    for (size_t i = 1; i < size; i++) {
        point = point << 6 | (text->data[i] & 0x3F);
    }
    size += size == 0; /* a bad byte is taken alone */
    *text = (struct tl_str){text->data + size, text->size - size};
    return point;
}

bool tl_text_is_control(int32_t point) {
    return point < ' ' || (point >= 0x7F && point <= 0x9F) ||
           (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

void tl_text_quote_json(struct tl_buf *out, struct tl_str text) {
    tl_buf_append(out, "\"", 1);
    while (text.size > 0) {
        const char *start = text.data;
        int32_t point = tl_text_take(&text);
        if (tl_text_is_control(point)) {
            tl_buf_printf(out, "\\u%04X", point < 0 ? 0xFFFDU : (unsigned)point);
        } else {
            tl_buf_append(out, "\\", point == '"' || point == '\\');
            tl_buf_append(out, start, (size_t)(text.data - start));
        }
    }
    tl_buf_append(out, "\"", 1);
}

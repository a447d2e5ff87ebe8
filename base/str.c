#include "base/str.h"

#include <strings.h>

enum { SHOWN_SIZE_MAX = 255 };

bool tl_str_is_word(struct tl_str text, const char *word) {
    return text.size == strlen(word) &&
           (text.size == 0 || strncasecmp(text.data, word, text.size) == 0);
}

static bool continues(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

size_t tl_utf8_char_size(struct tl_str text) {
    static const unsigned lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.size == 0) {
        return 0;
    }
    unsigned lead = (unsigned char)text.data[0];
    if (lead < 0x80) {
        return 1;
    }
    size_t size = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    if (lead < 0xC0 || lead > 0xF4 || size > text.size) {
        return 0;
    }
    unsigned point = lead & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!continues(text.data[i])) {
            return 0;
        }
        point = point << 6 | ((unsigned char)text.data[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < lowest[size] || point > 0x10FFFF || surrogate ? 0 : size;
}

bool tl_utf8_valid(struct tl_str text) {
    while (text.size > 0) {
        size_t size = tl_utf8_char_size(text);
        if (size == 0) {
            return false;
        }
        text = (struct tl_str){text.data + size, text.size - size};
    }
    return true;
}

size_t tl_utf8_prefix_size(struct tl_str text, size_t size_max) {
    if (text.size <= size_max) {
        return text.size;
    }
    size_t size = size_max;
    while (size > 0 && continues(text.data[size])) {
        size--;
    }
    return size;
}

int tl_str_shown_size(struct tl_str text) {
    return (int)tl_utf8_prefix_size(text, SHOWN_SIZE_MAX);
}

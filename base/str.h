/* A borrowed run of bytes. It is not NUL-terminated, and may be text or binary. */
#ifndef TL_BASE_STR_H
#define TL_BASE_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct tl_str {
    const char *data;
    size_t size;
};

#define TL_STR(literal) ((struct tl_str){"" literal, sizeof(literal) - 1})

/* The two arguments of "%.*s". A long text is cut between characters, to fit in a message. */
#define TL_SHOWN(text) tl_str_shown_size(text), ((text).size > 0 ? (text).data : "")

static inline struct tl_str tl_str_of(const char *text) {
    return (struct tl_str){text, strlen(text)};
}

/* What is left after the first `size` bytes. */
static inline struct tl_str tl_str_after(struct tl_str text, size_t size) {
    return size < text.size ? (struct tl_str){text.data + size, text.size - size} : TL_STR("");
}

static inline bool tl_str_equal(struct tl_str a, struct tl_str b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool tl_str_is(struct tl_str a, const char *b) {
    return tl_str_equal(a, tl_str_of(b));
}

/* Equal but for the case of ASCII letters. */
bool tl_str_is_word(struct tl_str text, const char *word);

/* The size of the well-formed UTF-8 character that `text` starts with, or 0. */
size_t tl_utf8_char_size(struct tl_str text);

bool tl_utf8_valid(struct tl_str text);

/* The size of its longest start that has at most `size_max` bytes and ends between characters. */
size_t tl_utf8_prefix_size(struct tl_str text, size_t size_max);

/* For TL_SHOWN. */
int tl_str_shown_size(struct tl_str text);

#endif

#include "node/monitor/exposition.h"

#include "base/number.h"

const char *tl_mended_text(struct tl_arena *arena, const char *text) {
    struct tl_str rest = tl_str_of(text);
    if (tl_utf8_valid(rest)) {
        return text;
    }
    const struct tl_str replacement = TL_STR("\xEF\xBF\xBD");
    char *mended = tl_arena_alloc(arena, rest.size + 1, replacement.size);
    for (char *end = mended; rest.size > 0;) {
        size_t size = tl_utf8_char_size(rest);
        struct tl_str item = size > 0 ? (struct tl_str){rest.data, size} : replacement;
        end = mempcpy(end, item.data, item.size);
        rest = tl_str_after(rest, size > 0 ? size : 1);
    }
    return mended;
}

void tl_family(struct tl_exposition *page, const char *name, const char *help) {
    const char *last_word = strrchr(name, '_');
    bool counts = last_word != NULL && strcmp(last_word, "_total") == 0;
    page->name = name;
    tl_buf_printf(page->out, "# HELP tideline_%s %s\n# TYPE tideline_%s %s\n", name, help, name,
                  counts ? "counter" : "gauge");
}

static void write_escaped(struct tl_buf *out, const char *text) {
    while (*text != '\0') {
        size_t plain = strcspn(text, "\\\"\n");
        tl_buf_append(out, text, plain);
        text += plain;
        if (*text != '\0') {
            tl_buf_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
            text++;
        }
    }
}

static void begin_sample(struct tl_exposition *page, struct tl_labels labels) {
    tl_buf_printf(page->out, "tideline_%s", page->name);
    for (size_t i = 0; i < TL_COUNT(labels.items); i += 2) {
        if (labels.items[i + 1] != NULL) {
            tl_buf_printf(page->out, "%c%s=\"", i == 0 ? '{' : ',', labels.items[i]);
            write_escaped(page->out, tl_mended_text(page->arena, labels.items[i + 1]));
            tl_buf_append(page->out, "\"", 1);
        }
    }
    tl_buf_append(page->out, "}", labels.items[0] != NULL);
}

void tl_sample(struct tl_exposition *page, struct tl_labels labels, int64_t value) {
    begin_sample(page, labels);
    tl_buf_printf(page->out, " %lld\n", (long long)value);
}

void tl_sample_seconds(struct tl_exposition *page, struct tl_labels labels, int64_t amount,
                       int64_t unit_ns) {
    if (unit_ns != 0) {
        int64_t ms = tl_mul_clamped(tl_max(amount, 0), unit_ns) / TL_MILLISECOND_NS;
        begin_sample(page, labels);
        tl_buf_printf(page->out, " %lld.%03d\n", (long long)(ms / 1000), (int)(ms % 1000));
    }
}

void tl_single(struct tl_exposition *page, const char *name, uint64_t value, const char *help) {
    tl_family(page, name, help);
    tl_sample(page, TL_LABELS(NULL), (int64_t)value);
}

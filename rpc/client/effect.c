#include "rpc/client/effect.h"

#include "base/check.h"
#include "base/str.h"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Block comments nest. */
static const char *skip_block_comment(const char *text) {
    size_t depth = 0;
    do {
        if (starts_with(text, "/*")) {
            depth++;
            text += 2;
        } else if (starts_with(text, "*/")) {
            depth--;
            text += 2;
        } else {
            text++;
        }
    } while (depth > 0 && *text != '\0');
    return text;
}

static const char *skip_blanks(const char *text) {
    for (;;) {
        text += strspn(text, " \t\r\n\f\v");
        if (starts_with(text, "--")) {
            text += strcspn(text, "\r\n");
        } else if (starts_with(text, "/*")) {
            text = skip_block_comment(text);
        } else if (starts_with(text, "\xEF\xBB\xBF")) {
            text += 3;
        } else {
            return text;
        }
    }
}

static struct tl_str take_word(const char **text) {
    const char *start = skip_blanks(*text);
    size_t size = strspn(start, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    *text = start + size;
    return (struct tl_str){start, size};
}

/* Whether a SELECT is next_ts() FOR. The word in a name or a comment only costs it a repeat. */
static bool opens_write(const char *rest) {
    if (!tl_str_is_word(take_word(&rest), "next_ts")) {
        return false;
    }
    for (; strnlen(rest, 3) == 3; rest++) {
        if (tl_str_is_word((struct tl_str){rest, 3}, "for")) {
            return true;
        }
    }
    return false;
}

enum tl_core_effect tl_core_effect_of(const char *statement) {
    static const struct {
        const char *keyword;
        enum tl_core_effect effect;
    } keywords[] = {
        {"select", TL_EFFECT_READS_OR_RISES},
        {"show", TL_EFFECT_READS_OR_RISES},
        {"explain", TL_EFFECT_READS_OR_RISES},
        {"advance", TL_EFFECT_READS_OR_RISES},
        {"close", TL_EFFECT_READS_OR_RISES},
        {"finish", TL_EFFECT_READS_OR_RISES},
        {"subscribe", TL_EFFECT_SUBSCRIBES},
        {"set", TL_EFFECT_SETS},
        {"reset", TL_EFFECT_SETS},
        {"begin", TL_EFFECT_BEGINS},
        {"start", TL_EFFECT_BEGINS},
        {"commit", TL_EFFECT_ENDS},
        {"end", TL_EFFECT_ENDS},
        {"rollback", TL_EFFECT_ENDS},
    };
    struct tl_str first = take_word(&statement);
    if (tl_str_is_word(first, "select") && opens_write(statement)) {
        return TL_EFFECT_ANY;
    }
    for (size_t i = 0; i < TL_COUNT(keywords); i++) {
        if (tl_str_is_word(first, keywords[i].keyword)) {
            return keywords[i].effect;
        }
    }
    struct tl_str second = take_word(&statement);
    bool temporary = tl_str_is_word(second, "temp") || tl_str_is_word(second, "temporary");
    return temporary && tl_str_is_word(first, "create") ? TL_EFFECT_CREATES_TEMPORARY
                                                        : TL_EFFECT_ANY;
}

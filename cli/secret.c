#include "cli/secret.h"

#include "cli/small_file.h"
#include "sql/lex.h"

bool tl_secret_read(const char *path, struct tl_arena *arena, const char **secret,
                    struct tl_fault *fault) {
    char *text;
    if (!tl_text_file_read(path, "password file", TL_SMALL_KIB_MAX, arena, &text, fault)) {
        return false;
    }
    /* Nobody sees the blanks around a line, so they are no part of the password. */
    text += strspn(text, " \t\n");
    size_t size = strcspn(text, "\n");
    while (size > 0 && (text[size - 1] == ' ' || text[size - 1] == '\t')) {
        size--;
    }
    if (size == 0 || text[size + strspn(text + size, " \t\n")] != '\0') {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "the password file %s must have one line, which is the password", path);
    }
    text[size] = '\0';
    *secret = text;
    return true;
}

static void mask(char *text, size_t start, size_t end) {
    for (size_t at = start; at < end; at++) {
        if (strchr("'\r\n", text[at]) == NULL) {
            text[at] = '*';
        }
    }
}

char *tl_secret_mask(struct tl_str statements) {
    char *copy = tl_copy(statements);
    bool after_verb = false;
    bool of_role = false;
    bool after_keyword = false; /* PASSWORD */
    struct tl_token token = tl_lex(statements, 0, true);
    for (; token.kind != TL_TOKEN_END; token = tl_lex(statements, token.end, true)) {
        struct tl_str word = {statements.data + token.start, token.end - token.start};
        if (of_role && token.kind == TL_TOKEN_BAD) {
            mask(copy, token.start, statements.size);
        }
        if (token.kind == TL_TOKEN_BAD && (of_role || word.size == 0)) {
            break;
        }
        if (tl_str_is(word, ";")) {
            of_role = after_keyword = false;
        } else if (after_keyword || (of_role && token.kind == TL_TOKEN_STRING)) {
            mask(copy, token.start, token.end);
        }
        bool noun = tl_str_is_word(word, "role") || tl_str_is_word(word, "user");
        bool keyword = tl_str_is_word(word, "password");
        after_keyword = after_keyword || (of_role && keyword);
        of_role = of_role || keyword || (after_verb && noun);
        after_verb = tl_str_is_word(word, "create") || tl_str_is_word(word, "alter");
    }
    return copy;
}

const char *tl_secret_conceal(char *argument, bool is_password) {
    static struct tl_arena values;
    struct tl_str value = tl_arena_copy(&values, tl_str_of(argument));
    if (is_password) {
        memset(argument, '*', value.size);
    } else if (strchr(argument, '\'') != NULL) { /* a path or an address has no literal */
        char *masked = tl_secret_mask(value);
        memcpy(argument, masked, value.size);
        free(masked);
    }
    return value.data;
}

bool tl_secret_suspected(const char *statements) {
    char *masked = tl_secret_mask(tl_str_of(statements));
    bool suspected = strcmp(masked, statements) != 0 || strcasestr(statements, "password") != NULL;
    free(masked);
    return suspected;
}

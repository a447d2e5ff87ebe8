#include "cli/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/small_file.h"
#include "cli/text.h"
#include "cli/words.h"

#define PREFIX "TIDELINE_"

enum {
    LINE_SIZE_MAX = 8192,
    TWO_EDITS_SIZE_MIN = 6, /* a shorter name may be two edits from a flag's by chance */
    FIRST_CURLY_QUOTE = 0x2018,
    LAST_CURLY_QUOTE = 0x201F,
};

static bool may_come_from(const struct tl_flag *flag, enum tl_flag_origin origin) {
    return strcmp(flag->name, "check") != 0 &&
           (origin != TL_FLAG_ORIGIN_FILE || strcmp(flag->name, "config") != 0);
}

/* The flag that a key or the end of a variable's name stands for, in any case and with _ for -.
 * Returns the number of flags if there is none, and then `guess` may have one that is close. */
static size_t find_flag(const struct tl_usage *usage, struct tl_str key, enum tl_flag_origin origin,
                        struct tl_arena *arena, struct tl_guess *guess) {
    char *name = tl_arena_alloc(arena, key.size + 1, 1);
    for (size_t i = 0; i < key.size; i++) {
        name[i] = (char)(key.data[i] == '_' ? '-' : tolower((uint8_t)key.data[i]));
    }
    *guess = (struct tl_guess){.typed = name};
    for (size_t i = 0; i < usage->flag_count; i++) {
        if (may_come_from(&usage->flags[i], origin)) {
            tl_guess_consider(guess, usage->flags[i].name);
            if (strcmp(name, usage->flags[i].name) == 0) {
                return i;
            }
        }
    }
    return usage->flag_count;
}

/* ---- Variables ---- */

static const char *variable_of(const char *flag, struct tl_arena *arena) {
    char *name = (char *)tl_arena_format(arena, PREFIX "%s", flag);
    for (char *at = name; *at != '\0'; at++) {
        *at = (char)(*at == '-' ? '_' : toupper((uint8_t)*at));
    }
    return name;
}

void tl_settings_read_variables(struct tl_parse *parse) {
    struct tl_arena arena = {0};
    for (size_t i = 0; i < parse->usage->flag_count; i++) {
        const char *name = variable_of(parse->usage->flags[i].name, &arena);
        const char *value = getenv(name);
        if (value != NULL && value[0] != '\0' &&
            may_come_from(&parse->usage->flags[i], TL_FLAG_ORIGIN_VARIABLE)) {
            tl_parse_store(parse, i, TL_FLAG_ORIGIN_VARIABLE, name, value);
        }
    }
    tl_arena_free(&arena);
}

static void check_variable(struct tl_parse *parse, struct tl_str name, struct tl_arena *arena) {
    static const char *const of_clients[] = {"CONNECT", "USER", "PASSWORD", "HISTORY", NULL};
    struct tl_str key = tl_str_after(name, strlen(PREFIX));
    struct tl_guess guess;
    unsigned unused;
    find_flag(parse->usage, key, TL_FLAG_ORIGIN_VARIABLE, arena, &guess);
    const char *meant = guess.best != NULL ? variable_of(guess.best, arena) : "";
    if (tl_str_is(name, meant) || tl_choose(of_clients, key, &unused)) {
        return;
    }
    if (guess.best == NULL) {
        tl_log(TL_LOG_INFO, "ignoring %.*s, which is no flag's variable", TL_SHOWN(name));
    } else if (guess.edits <= 1 || (guess.edits == 2 && key.size >= TWO_EDITS_SIZE_MIN)) {
        tl_parse_refuse(parse, "unknown variable %.*s; did you mean %s?", TL_SHOWN(name), meant);
    } else {
        tl_log(TL_LOG_WARNING, "ignoring %.*s; did you mean %s?", TL_SHOWN(name), meant);
    }
}

void tl_settings_check_variables(struct tl_parse *parse) {
    struct tl_arena arena = {0};
    for (char **entry = environ; *entry != NULL; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) == 0) {
            check_variable(parse, (struct tl_str){*entry, strcspn(*entry, "=")}, &arena);
        }
    }
    tl_arena_free(&arena);
}

/* ---- The file ---- */

/* No message shows a line, or a value that is text, since either may hold a password. */
struct file {
    struct tl_parse *parse;
    struct tl_arena *arena;
    const char *path;
    struct tl_str section;
    int line;
    int lines_of_flags[TL_FLAGS_MAX]; /* where each was set; or 0 */
};

static void refuse_line(struct file *file, const char *problem) {
    tl_parse_refuse(file->parse, "%s:%d: %s", file->path, file->line, problem);
}

/* Takes the quotes and the comment off `value`. Returns what is wrong with it, or NULL. */
static const char *unwrap(const struct tl_flag *flag, struct tl_str *value) {
    if (value->size > 0 && strchr("\"'", value->data[0]) != NULL) {
        const char *end = memchr(value->data + 1, value->data[0], value->size - 1);
        if (end == NULL ||
            tl_comment_start(tl_text_trim(tl_str_after(*value, (size_t)(end + 1 - value->data))),
                             0) > 0) {
            return "must end at its closing quote";
        }
        *value = (struct tl_str){value->data + 1, (size_t)(end - value->data - 1)};
    } else {
        size_t size = tl_comment_start(*value, 0);
        if (flag->secret && size < value->size) {
            return "has a # or a ; that may start a comment: put the value in quotes";
        }
        *value = tl_text_trim((struct tl_str){value->data, size});
        struct tl_str rest = *value;
        int32_t first = rest.size > 0 ? tl_text_take(&rest) : 0;
        if (first >= FIRST_CURLY_QUOTE && first <= LAST_CURLY_QUOTE) {
            return "starts with a curly quote: use a straight one";
        }
    }
    if (!tl_utf8_valid(*value)) {
        return "is not UTF-8: save the file as UTF-8";
    }
    return value->size == 0 ? "is empty: give one, or remove the line" : NULL;
}

static void store_value(struct file *file, size_t index, struct tl_str value) {
    const struct tl_flag *flag = &file->parse->usage->flags[index];
    const char *label =
        tl_arena_format(file->arena, "%s:%d: %s", file->path, file->line, flag->name);
    const char *problem = unwrap(flag, &value);
    bool path = flag->value != NULL &&
                (strcmp(flag->value, "FILE") == 0 || strcmp(flag->value, "DIR") == 0);
    if (problem == NULL && path && strchr("~$", value.data[0]) != NULL) {
        problem = "starts with ~ or $, which only a shell expands: write the path out";
    }
    if (problem != NULL) {
        tl_parse_refuse(file->parse, "%s's value %s", label, problem);
        return;
    }
    const char *slash = strrchr(file->path, '/');
    int folder_size =
        path && value.data[0] != '/' && slash != NULL ? (int)(slash + 1 - file->path) : 0;
    value = tl_arena_printf(file->arena, "%.*s%.*s", folder_size, file->path, (int)value.size,
                            value.data);
    tl_parse_store(file->parse, index, TL_FLAG_ORIGIN_FILE, label, value.data);
}

static const char *unknown_key(struct file *file, struct tl_str key, const char *meant) {
    /* With the = left out, the key runs into the value. */
    size_t size = strcspn(key.data, " \t");
    if (size < key.size) {
        return "expected KEY = VALUE, with one word as the key";
    }
    return tl_arena_format(file->arena,
                           meant != NULL ? "unknown key \"%.*s\"; did you mean \"%s\"?"
                                         : "unknown key \"%.*s\"%s",
                           TL_SHOWN(key), meant != NULL ? meant : "");
}

static void take_setting(struct file *file, struct tl_str key, struct tl_str value) {
    const struct tl_usage *usage = file->parse->usage;
    struct tl_guess guess;
    size_t index = find_flag(usage, key, TL_FLAG_ORIGIN_FILE, file->arena, &guess);
    if (file->section.size > 0 && !tl_str_is_word(file->section, usage->command)) {
        refuse_line(file, tl_arena_format(file->arena,
                                          "a key stands in [%s] or in no section, not in [%.*s]",
                                          usage->command, TL_SHOWN(file->section)));
    } else if (index == usage->flag_count) {
        refuse_line(file, unknown_key(file, key, guess.best));
    } else if (file->lines_of_flags[index] != 0) {
        refuse_line(file, tl_arena_format(file->arena, "%s is already set, in line %d",
                                          usage->flags[index].name, file->lines_of_flags[index]));
    } else {
        file->lines_of_flags[index] = file->line;
        store_value(file, index, value);
    }
}

/* `line` is trimmed, and is part of a text that a NUL ends. */
static void take_line(struct file *file, struct tl_str line) {
    if (tl_comment_start(line, 0) == 0) {
        return;
    }
    bool is_section = line.data[0] == '[';
    size_t end = strcspn(line.data, is_section ? "]\n" : "=:\n");
    if (line.size >= LINE_SIZE_MAX) {
        refuse_line(file, "the line is too long");
    } else if (end >= line.size) {
        refuse_line(file, "expected KEY = VALUE, or a comment that starts with # or ;");
    } else if (is_section) {
        file->section = tl_text_trim((struct tl_str){line.data + 1, end - 1});
    } else {
        take_setting(file, tl_text_trim((struct tl_str){line.data, end}),
                     tl_text_trim(tl_str_after(line, end + 1)));
    }
}

void tl_settings_read_file(struct tl_parse *parse, const char *path, struct tl_arena *arena) {
    struct tl_fault fault;
    char *text;
    if (!tl_text_file_read(path, "configuration file", TL_SMALL_KIB_MAX, arena, &text, &fault)) {
        tl_parse_refuse(parse, "%s", fault.message);
        return;
    }
    struct file file = {.parse = parse, .arena = arena, .path = path};
    while (*text != '\0') {
        size_t size = strcspn(text, "\n");
        file.line++;
        take_line(&file, tl_text_trim((struct tl_str){text, size}));
        text += size + (text[size] == '\n');
    }
}

void tl_settings_print(const struct tl_parse *parse) {
    static const char *const origins[] = {"default", "file", "variable", "command line"};
    for (size_t i = 0; i < parse->usage->flag_count; i++) {
        const struct tl_flag *flag = &parse->usage->flags[i];
        struct tl_buf value = {0};
        struct tl_buf line = {0};
        tl_flag_append_value(&value, flag);
        if (flag->secret && *flag->text != NULL) {
            tl_buf_printf(&value, "(hidden)");
        }
        if (value.size > 0 && may_come_from(flag, TL_FLAG_ORIGIN_VARIABLE)) {
            tl_text_escape(&line, tl_buf_str(&value));
            printf("%s = %.*s  # %s\n", flag->name, (int)line.size, line.data,
                   origins[parse->origins[i]]);
        }
        tl_buf_free(&value);
        tl_buf_free(&line);
    }
}

#include "cli/flags.h"

#include <getopt.h>
#include <inttypes.h>

#include "cli/help.h"
#include "cli/login.h"
#include "cli/secret.h"
#include "cli/words.h"

/* getopt_long() returns FIRST_CODE + i for the long form of flag i, and ARGUMENT_CODE for a word
 * that follows no flag. */
enum { ARGUMENT_CODE = 1, FIRST_CODE = 256 };

void tl_parse_refuse(struct tl_parse *parse, const char *format, ...) {
    if (parse->failed) {
        return;
    }
    struct tl_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    tl_fault_set(&parse->fault, TL_FAULT_INVALID_ARGUMENT, "%s",
                 tl_arena_vprintf(&arena, format, arguments).data);
    va_end(arguments);
    parse->failed = true;
    tl_arena_free(&arena);
}

/* ---- Values ---- */

void tl_flag_append_form(struct tl_buf *out, const struct tl_flag *flag) {
    if (flag->choice != NULL) {
        for (size_t i = 0; flag->choices[i] != NULL; i++) {
            tl_buf_printf(out, "%s%s", i > 0 ? "|" : "", flag->choices[i]);
        }
    } else if (flag->on == NULL) {
        tl_buf_printf(out, "%s", flag->value != NULL ? flag->value : "N");
    }
}

void tl_flag_append_value(struct tl_buf *out, const struct tl_flag *flag) {
    if (flag->choice != NULL) {
        tl_buf_printf(out, "%s", flag->choices[*flag->choice]);
    } else if (flag->text != NULL && *flag->text != NULL && !flag->secret) {
        tl_buf_printf(out, "%s", *flag->text);
    } else if (flag->number != NULL && *flag->number != 0) {
        tl_buf_printf(out, "%" PRIu32, *flag->number);
    } else if (flag->on != NULL && *flag->on) {
        tl_buf_printf(out, "true");
    }
}

/* Reads a number, a choice or a switch. */
static bool read_scalar(const struct tl_flag *flag, const char *value, unsigned *scalar) {
    /* Those at odd places turn it on. */
    static const char *const switches[] = {"false", "true", "no", "yes", "off",
                                           "on",    "0",    "1",  NULL};
    if (flag->number == NULL) {
        return tl_choose(flag->on != NULL ? switches : flag->choices, tl_str_of(value), scalar);
    }
    /* Too many digits give the largest value, which is out of range too. */
    unsigned long long number = strtoull(value, NULL, 10);
    bool digits = value[0] != '\0' && value[strspn(value, "0123456789")] == '\0';
    *scalar = (unsigned)number;
    return digits && number >= flag->least && number <= flag->most;
}

static void refuse_scalar(struct tl_parse *parse, const struct tl_flag *flag, const char *label,
                          const char *value) {
    struct tl_buf form = {0};
    if (flag->number != NULL) {
        tl_buf_printf(&form, "a whole number from %" PRIu32 " to %" PRIu32, flag->least,
                      flag->most);
    } else if (flag->on != NULL) {
        tl_buf_printf(&form, "true or false");
    } else {
        tl_flag_append_form(&form, flag);
    }
    tl_parse_refuse(parse, "%s takes %s, not \"%s\"", label, form.data, value);
    tl_buf_free(&form);
}

void tl_parse_store(struct tl_parse *parse, size_t index, enum tl_flag_origin origin,
                    const char *label, const char *value) {
    const struct tl_flag *flag = &parse->usage->flags[index];
    unsigned scalar = 0;
    if (flag->text == NULL && flag->list == NULL && !read_scalar(flag, value, &scalar)) {
        refuse_scalar(parse, flag, label, value);
        return;
    }
    if (origin < parse->origins[index]) {
        return;
    }
    parse->origins[index] = origin;
    if (flag->text != NULL) {
        *flag->text = value;
    } else if (flag->number != NULL) {
        *flag->number = scalar;
    } else if (flag->choice != NULL) {
        *flag->choice = scalar;
    } else if (flag->on != NULL) {
        *flag->on = scalar % 2 == 1;
    } else if (flag->list != NULL && flag->list->count < TL_FLAG_LIST_MAX) {
        flag->list->items[flag->list->count++] = value;
    } else {
        tl_parse_refuse(parse, "%s is given more than %d times", label, TL_FLAG_LIST_MAX);
    }
}

/* ---- The command line ---- */

/* The table in the two forms that getopt_long() takes. */
struct getopt_tables {
    struct option words[TL_FLAGS_MAX + 2];
    char letters[2 * TL_FLAGS_MAX + 4];
};

static struct getopt_tables tables_of(const struct tl_usage *usage) {
    TL_ASSERT(usage->flag_count <= TL_FLAGS_MAX);
    struct getopt_tables tables = {.words = {{"help", no_argument, NULL, 'h'}}, .letters = "-:h"};
    char *letter = tables.letters + strlen(tables.letters);
    for (size_t i = 0; i < usage->flag_count; i++) {
        const struct tl_flag *flag = &usage->flags[i];
        int takes = flag->on == NULL ? required_argument : no_argument;
        tables.words[i + 1] = (struct option){flag->name, takes, NULL, FIRST_CODE + (int)i};
        if (flag->letter != '\0') {
            *letter++ = flag->letter;
            if (takes == required_argument) {
                *letter++ = ':';
            }
        }
    }
    return tables;
}

/* The index of the flag that getopt_long() calls `code`; or the number of flags. */
static size_t index_of(const struct tl_usage *usage, int code) {
    size_t i = 0;
    while (i < usage->flag_count && code != FIRST_CODE + (int)i && code != usage->flags[i].letter) {
        i++;
    }
    return i;
}

static bool asks_for_help(const struct getopt_tables *tables, int argc, char **argv) {
    optind = 0;
    int code;
    do {
        code = getopt_long(argc, argv, tables->letters, tables->words, NULL);
    } while (code != -1 && code != 'h');
    return code == 'h';
}

/* A flag as it was typed, without the value, which may be a secret. */
static const char *name_in(const char *word, struct tl_arena *arena) {
    return tl_arena_copy(arena, (struct tl_str){word, strcspn(word, "= ")}).data;
}

static void refuse_flag(struct tl_parse *parse, const char *name) {
    struct tl_guess guess = {.typed = name + strspn(name, "-")};
    for (size_t i = 0; i < parse->usage->flag_count; i++) {
        tl_guess_consider(&guess, parse->usage->flags[i].name);
    }
    if (guess.best == NULL) {
        tl_parse_refuse(parse, "unknown flag %s", name);
    } else if (guess.typed == name + 2 && strcmp(guess.typed, guess.best) == 0) {
        tl_parse_refuse(parse, "%s takes no value: give it alone, or leave it out", name);
    } else {
        tl_parse_refuse(parse, "unknown flag %s; did you mean --%s?", name, guess.best);
    }
}

/* Returns whether the flag is a secret. */
static bool take_flag(struct tl_parse *parse, int code, const char *word) {
    struct tl_arena arena = {0};
    const char *name = name_in(word, &arena);
    size_t index = index_of(parse->usage, code);
    bool known = index < parse->usage->flag_count;
    const struct tl_flag *flag = &parse->usage->flags[index];
    if (code == ':') {
        tl_parse_refuse(parse, "%s needs a value", name);
    } else if (!known || (flag->unabridged && strcmp(name + 2, flag->name) != 0)) {
        refuse_flag(parse, name);
    } else if (parse->origins[index] == TL_FLAG_ORIGIN_COMMAND_LINE && flag->list == NULL) {
        tl_parse_refuse(parse, "--%s is given twice", flag->name);
    } else {
        tl_parse_store(parse, index, TL_FLAG_ORIGIN_COMMAND_LINE,
                       tl_arena_format(&arena, "--%s", flag->name),
                       flag->on != NULL ? "true" : tl_secret_conceal(optarg, flag->secret));
    }
    tl_arena_free(&arena);
    return known && flag->secret;
}

static void take_argument(struct tl_parse *parse, size_t index, const char *word,
                          bool after_secret) {
    if (index < parse->usage->argument_count) {
        *parse->usage->arguments[index].text = word;
    } else if (after_secret) {
        tl_parse_refuse(parse, "unexpected argument after the password: quote one that has spaces");
    } else {
        tl_parse_refuse(parse, "unexpected argument \"%s\"%s", word,
                        index == 0 ? ": every value follows a flag" : "");
    }
}

bool tl_parse_command_line(struct tl_parse *parse, int argc, char **argv) {
    const struct tl_usage *usage = parse->usage;
    struct getopt_tables tables = tables_of(usage);
    /* First, while the flags still hold their defaults. */
    if (asks_for_help(&tables, argc, argv)) {
        tl_help_describe(usage);
        return false;
    }
    size_t taken = 0;
    bool after_secret = false;
    optind = 0;
    int code;
    for (int at = 1; (code = getopt_long(argc, argv, tables.letters, tables.words, NULL)) != -1;
         at = optind) {
        if (code == ARGUMENT_CODE) {
            take_argument(parse, taken++, optarg, after_secret);
        } else {
            after_secret = take_flag(parse, code, argv[at]);
        }
    }
    /* What follows "--". */
    for (int at = optind; at < argc; at++) {
        take_argument(parse, taken++, argv[at], after_secret);
    }
    if (taken < usage->argument_count && !usage->arguments[taken].optional) {
        tl_parse_refuse(parse, "%s is missing: %s", usage->arguments[taken].name,
                        usage->arguments[taken].help);
    }
    return true;
}

bool tl_flags_parse(const struct tl_usage *usage, int argc, char **argv, int *status) {
    struct tl_login_flags login = {0};
    struct tl_flag *flags = tl_alloc(TL_FLAGS_MAX, sizeof *flags);
    struct tl_usage whole = *usage;
    whole.flags = flags;
    whole.flag_count = 0;
    TL_ASSERT(usage->flag_count + TL_LOGIN_FLAGS <= TL_FLAGS_MAX);
    for (size_t i = 0; i < usage->flag_count; i++) {
        flags[whole.flag_count++] = usage->flags[i];
        if (usage->flags[i].logs_in) {
            tl_login_flags(&login, &flags[whole.flag_count]);
            whole.flag_count += TL_LOGIN_FLAGS;
        }
    }
    struct tl_parse parse = {.usage = &whole};
    *status = TL_EXIT_DONE;
    bool runs = tl_parse_command_line(&parse, argc, argv);
    if (runs && (parse.failed || !tl_login_export(&login, &parse.fault))) {
        *status = tl_cli_fail(usage->command, TL_EXIT_USAGE, "%s", parse.fault.message);
    }
    free(flags);
    return runs && *status == TL_EXIT_DONE;
}

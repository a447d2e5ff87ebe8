#include "cli/flags.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/host.h"
#include "cli/text.h"

/* getopt_long() returns FIRST_CODE + i for the long form of flag i, and ARGUMENT_CODE for a word
 * that follows no flag. */
enum { FLAGS_MAX = 32, ARGUMENT_CODE = 1, FIRST_CODE = 256, HELP_COLUMN = 28 };

int tl_cli_fail(const char *command, int status, const char *format, ...) {
    struct tl_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    struct tl_str message = tl_arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    const char *program =
        command == NULL ? "tideline" : tl_arena_printf(&arena, "tideline %s", command).data;
    tl_tell("%s: %s", program, message.data);
    if (status == TL_EXIT_USAGE) {
        tl_tell("Try '%s --help'.", program);
    }
    tl_arena_free(&arena);
    return status;
}

static void append_choices(struct tl_buf *out, const struct tl_flag *flag) {
    for (size_t i = 0; flag->choices[i] != NULL; i++) {
        tl_buf_printf(out, "%s%s", i > 0 ? "|" : "", flag->choices[i]);
    }
}

static void print_flag(const struct tl_flag *flag) {
    struct tl_buf left = {0};
    if (flag->letter != '\0') {
        tl_buf_printf(&left, "  -%c, --%s ", flag->letter, flag->name);
    } else {
        tl_buf_printf(&left, "      --%s ", flag->name);
    }
    if (flag->choice != NULL) {
        append_choices(&left, flag);
    } else if (flag->on == NULL) {
        tl_buf_printf(&left, "%s", flag->value != NULL ? flag->value : "N");
    }
    if (left.size < HELP_COLUMN) {
        printf("%-*s%s", HELP_COLUMN, left.data, flag->help);
    } else {
        printf("%s\n%*s%s", left.data, HELP_COLUMN, "", flag->help);
    }
    if (flag->choice != NULL) {
        printf(" (default %s)", flag->choices[*flag->choice]);
    } else if (flag->list != NULL) {
        printf(" (may be repeated)");
    } else if (flag->text != NULL && *flag->text != NULL) {
        printf(" (default %s)", *flag->text);
    } else if (flag->number != NULL && *flag->number != 0) {
        printf(" (default %" PRIu32 ")", *flag->number);
    }
    putchar('\n');
    tl_buf_free(&left);
}

static void print_help(const struct tl_usage *usage) {
    printf("Usage: tideline %s", usage->command);
    for (size_t i = 0; i < usage->argument_count; i++) {
        printf(usage->arguments[i].optional ? " [%s]" : " %s", usage->arguments[i].name);
    }
    printf(" [FLAG]...\n\n%s\n\n", usage->description);
    for (size_t i = 0; i < usage->argument_count; i++) {
        printf("  %-*s %s\n", HELP_COLUMN - 3, usage->arguments[i].name, usage->arguments[i].help);
    }
    for (size_t i = 0; i < usage->flag_count; i++) {
        print_flag(&usage->flags[i]);
    }
    bool unused;
    print_flag(&(struct tl_flag){"help", 'h', .help = "show this help", .on = &unused});
}

static int store_number(const char *command, const struct tl_flag *flag, const char *value) {
    /* Too many digits give the largest value, which is out of range too. */
    unsigned long long number = strtoull(value, NULL, 10);
    bool digits = value[0] != '\0' && value[strspn(value, "0123456789")] == '\0';
    if (!digits || number < flag->least || number > flag->most) {
        return tl_cli_fail(command, TL_EXIT_USAGE,
                           "--%s takes a whole number from %" PRIu32 " to %" PRIu32 ", not \"%s\"",
                           flag->name, flag->least, flag->most, value);
    }
    *flag->number = (uint32_t)number;
    return TL_EXIT_DONE;
}

static int store_choice(const char *command, const struct tl_flag *flag, const char *value) {
    if (tl_choose(flag->choices, tl_str_of(value), flag->choice)) {
        return TL_EXIT_DONE;
    }
    struct tl_buf choices = {0};
    append_choices(&choices, flag);
    tl_cli_fail(command, TL_EXIT_USAGE, "--%s takes %s, not \"%s\"", flag->name, choices.data,
                value);
    tl_buf_free(&choices);
    return TL_EXIT_USAGE;
}

static int store(const char *command, const struct tl_flag *flag, const char *value) {
    if (flag->number != NULL) {
        return store_number(command, flag, value);
    }
    if (flag->choice != NULL) {
        return store_choice(command, flag, value);
    }
    if (flag->list != NULL) {
        if (flag->list->count == TL_FLAG_LIST_MAX) {
            return tl_cli_fail(command, TL_EXIT_USAGE, "--%s is given more than %d times",
                               flag->name, TL_FLAG_LIST_MAX);
        }
        flag->list->items[flag->list->count++] = value;
    } else if (flag->text != NULL) {
        *flag->text = value;
    } else {
        *flag->on = true;
    }
    return TL_EXIT_DONE;
}

/* The table in the two forms that getopt_long() takes. */
struct getopt_tables {
    struct option words[FLAGS_MAX + 2];
    char letters[2 * FLAGS_MAX + 4];
};

static struct getopt_tables tables_of(const struct tl_usage *usage) {
    TL_ASSERT(usage->flag_count <= FLAGS_MAX);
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

static int refuse_flag(const struct tl_usage *usage, const char *argument) {
    struct tl_guess guess = {.typed = argument + strspn(argument, "-")};
    for (size_t i = 0; i < usage->flag_count; i++) {
        tl_guess_consider(&guess, usage->flags[i].name);
    }
    if (guess.best == NULL) {
        return tl_cli_fail(usage->command, TL_EXIT_USAGE, "unknown flag %s", argument);
    }
    return tl_cli_fail(usage->command, TL_EXIT_USAGE, "unknown flag %s; did you mean --%s?",
                       argument, guess.best);
}

static bool asks_for_help(const struct getopt_tables *tables, int argc, char **argv) {
    optind = 0;
    int code;
    do {
        code = getopt_long(argc, argv, tables->letters, tables->words, NULL);
    } while (code != -1 && code != 'h');
    return code == 'h';
}

static int store_argument(const struct tl_usage *usage, size_t index, const char *word) {
    if (index >= usage->argument_count) {
        return tl_cli_fail(usage->command, TL_EXIT_USAGE, "unexpected argument \"%s\"%s", word,
                           index == 0 ? ": every value follows a flag" : "");
    }
    *usage->arguments[index].text = word;
    return TL_EXIT_DONE;
}

/* Takes the words after "--", once `taken` arguments are stored, and checks that none is missing.
 */
static int store_rest(const struct tl_usage *usage, size_t taken, char **words) {
    for (; *words != NULL; words++) {
        if (store_argument(usage, taken++, *words) != TL_EXIT_DONE) {
            return TL_EXIT_USAGE;
        }
    }
    if (taken < usage->argument_count && !usage->arguments[taken].optional) {
        return tl_cli_fail(usage->command, TL_EXIT_USAGE, "%s is missing: %s",
                           usage->arguments[taken].name, usage->arguments[taken].help);
    }
    return TL_EXIT_DONE;
}

static int store_all(const struct tl_usage *usage, const struct getopt_tables *tables, int argc,
                     char **argv) {
    bool given[FLAGS_MAX] = {false};
    size_t taken = 0;
    optind = 0;
    int code;
    for (int at = 1; (code = getopt_long(argc, argv, tables->letters, tables->words, NULL)) != -1;
         at = optind) {
        if (code == ':') {
            return tl_cli_fail(usage->command, TL_EXIT_USAGE, "%s needs a value", argv[at]);
        }
        if (code == ARGUMENT_CODE) {
            if (store_argument(usage, taken++, optarg) != TL_EXIT_DONE) {
                return TL_EXIT_USAGE;
            }
            continue;
        }
        size_t i = index_of(usage, code);
        if (i == usage->flag_count) {
            return refuse_flag(usage, argv[at]);
        }
        if (given[i] && usage->flags[i].list == NULL) {
            return tl_cli_fail(usage->command, TL_EXIT_USAGE, "--%s is given twice",
                               usage->flags[i].name);
        }
        given[i] = true;
        if (store(usage->command, &usage->flags[i], optarg) != TL_EXIT_DONE) {
            return TL_EXIT_USAGE;
        }
    }
    return store_rest(usage, taken, argv + optind);
}

bool tl_flags_parse(const struct tl_usage *usage, int argc, char **argv, int *status) {
    struct getopt_tables tables = tables_of(usage);
    /* First, while the flags still hold their defaults. */
    if (asks_for_help(&tables, argc, argv)) {
        print_help(usage);
        *status = TL_EXIT_DONE;
        return false;
    }
    *status = store_all(usage, &tables, argc, argv);
    return *status == TL_EXIT_DONE;
}

struct tl_flag tl_flag_connect(const char **addresses) {
    const char *variable = getenv("TIDELINE_CONNECT");
    *addresses = variable != NULL && variable[0] != '\0' ? variable : TL_DEFAULT_ADDRESS;
    return (struct tl_flag){"connect", .value = "A,B,C", .text = addresses,
                            .help = "one or more nodes; also TIDELINE_CONNECT"};
}

struct tl_addresses tl_addresses_split(const char *list, struct tl_arena *arena) {
    static const char separators[] = ", \t\r\n";
    struct tl_addresses all = {0};
    for (list += strspn(list, separators); *list != '\0'; list += strspn(list, separators)) {
        struct tl_str item = {list, strcspn(list, separators)};
        all.items = tl_arena_grow(arena, all.items, all.count, sizeof *all.items);
        all.items[all.count++] = tl_arena_copy(arena, item).data;
        list += item.size;
    }
    return all;
}

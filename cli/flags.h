/* A command's flags, declared once as a table from which parsing, checks and --help follow. */
#ifndef TL_CLI_FLAGS_H
#define TL_CLI_FLAGS_H

#include <stdint.h>

#include "base/mem.h"
#include "cli/commands.h"

enum { TL_FLAG_LIST_MAX = 256 };

/* The values of a flag that may be repeated, in the order given. */
struct tl_flag_list {
    const char *items[TL_FLAG_LIST_MAX];
    size_t count;
};

/* Exactly one of `on`, `text`, `list`, `number` and `choice` says where the value goes. What is
 * there beforehand is the default, which --help shows unless it is NULL or 0. */
struct tl_flag {
    const char *name;  /* without the dashes */
    char letter;       /* of its short form; or 0 */
    const char *value; /* what --help calls the value, such as "DIR"; not for `on` or `choice` */
    const char *help;
    bool *on;
    const char **text;
    struct tl_flag_list *list;
    uint32_t *number; /* from `least` to `most` */
    uint32_t least;
    uint32_t most;
    unsigned *choice;           /* an index into `choices` */
    const char *const *choices; /* ends with NULL */
};

/* A word that follows no flag. Flags may stand before, between and after such words. */
struct tl_argument {
    const char *name; /* what --help calls it, such as "FILE" */
    const char *help;
    const char **text; /* left alone if the argument is omitted */
    bool optional;     /* as are all that follow it */
};

struct tl_usage {
    const char *command;
    const char *description; /* for --help, with no final newline */
    const struct tl_flag *flags;
    size_t flag_count;
    const struct tl_argument *arguments; /* in their order */
    size_t argument_count;
};

/* Returns true if the command should run. Otherwise it has printed the help or what is wrong, and
 * `*status` is the exit status. */
bool tl_flags_parse(const struct tl_usage *usage, int argc, char **argv, int *status);

/* The --connect flag. Sets `*addresses` to its default: TIDELINE_CONNECT, or the usual address. */
struct tl_flag tl_flag_connect(const char **addresses);

struct tl_addresses {
    const char **items;
    size_t count;
};

/* Splits "A,B,C", dropping blanks and empty items. */
struct tl_addresses tl_addresses_split(const char *list, struct tl_arena *arena);

/* Prints "tideline COMMAND: message" on standard error and returns `status`. For TL_EXIT_USAGE it
 * also points to --help. `command` is NULL for the program itself. */
int tl_cli_fail(const char *command, int status, const char *format, ...) TL_PRINTF(3, 4);

#endif

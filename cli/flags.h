/* A command's flags, declared once as a table from which parsing, checks and --help follow. */
#ifndef TL_CLI_FLAGS_H
#define TL_CLI_FLAGS_H

#include <stdint.h>

#include "base/mem.h"
#include "cli/commands.h"

/* Exactly one of `on`, `text`, `number` and `choice` says where the value goes. What is there
 * beforehand is the default, which --help shows unless it is NULL or 0. */
struct tl_flag {
    const char *name;  /* without the dashes */
    char letter;       /* of its short form; or 0 */
    const char *value; /* what --help calls the value, such as "DIR"; for `text` and `number` */
    const char *help;
    bool *on;
    const char **text;
    uint32_t *number; /* from `least` to `most` */
    uint32_t least;
    uint32_t most;
    unsigned *choice;           /* an index into `choices` */
    const char *const *choices; /* ends with NULL */
};

struct tl_usage {
    const char *command;
    const char *description; /* for --help, with no final newline */
    const struct tl_flag *flags;
    size_t flag_count;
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

/* The commands of the `tideline` program. Each takes its own name as argv[0], and returns an
 * exit status. SIGPIPE is ignored while it runs. */
#ifndef TL_CLI_COMMANDS_H
#define TL_CLI_COMMANDS_H

#include "base/check.h"

enum tl_exit_status {
    TL_EXIT_DONE = 0,
    TL_EXIT_FAILED = 1, /* or refused */
    TL_EXIT_USAGE = 2,
    TL_EXIT_UNREACHED = 3, /* no cluster answered */
};

int tl_cli_serve(int argc, char **argv);
int tl_cli_proxy(int argc, char **argv);
int tl_cli_dev(int argc, char **argv);
int tl_cli_sql(int argc, char **argv);
int tl_cli_status(int argc, char **argv);
int tl_cli_member(int argc, char **argv);
int tl_cli_transfer_leader(int argc, char **argv);
int tl_cli_backup(int argc, char **argv);
int tl_cli_restore(int argc, char **argv);
int tl_cli_recover(int argc, char **argv);
int tl_cli_adopt(int argc, char **argv);
int tl_cli_bench(int argc, char **argv);

/* Prints "tideline COMMAND: message" on standard error and returns `status`. For TL_EXIT_USAGE it
 * also points to --help. `command` is NULL for the program itself. */
int tl_cli_fail(const char *command, int status, const char *format, ...) TL_PRINTF(3, 4);

#endif

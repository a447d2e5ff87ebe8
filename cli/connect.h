/* How a command finds its cluster, and ends if the library fails it. */
#ifndef TL_CLI_CONNECT_H
#define TL_CLI_CONNECT_H

#include <tideline.h>

#include "cli/flags.h"

/* The --connect flag, with which come the flags of login.h. Sets `*addresses` to
 * its default: TIDELINE_CONNECT, or the usual address. */
struct tl_flag tl_flag_connect(const char **addresses);

struct tl_addresses {
    const char **items;
    size_t count;
};

/* Splits "A,B,C", dropping blanks and empty items. */
struct tl_addresses tl_addresses_split(const char *list, struct tl_arena *arena);

/* As tl_client_open(), but it prints a failure, and returns an exit status. */
int tl_cli_open(const char *command, const char *addresses, const struct tl_client_options *options,
                struct tl_client **client);

/* Prints tl_last_error(), and returns its exit status. */
int tl_cli_fail_call(const char *command);

#endif

/* What the program says of a command. --help, the manual page and a shell's completions all come
 * from the command's own table of flags. */
#ifndef TL_CLI_HELP_H
#define TL_CLI_HELP_H

#include "cli/flags.h"

/* Prints the answer to --help, or what one of the two below has asked for in its place. */
void tl_help_describe(const struct tl_usage *usage);

/* The command's section of the manual page, in roff. */
void tl_help_want_manual(void);

/* The words that may follow `previous` and start with `start`, one on a line. */
void tl_help_want_completions(const char *previous, const char *start);

#endif

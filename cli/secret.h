/* Passwords: reading one, and keeping it out of what is shown or kept. */
#ifndef TL_CLI_SECRET_H
#define TL_CLI_SECRET_H

#include "base/error.h"
#include "base/mem.h"

/* The one line of a file, without its end. */
bool tl_secret_read(const char *path, struct tl_arena *arena, const char **secret,
                    struct tl_fault *fault);

/* A copy of the statements, of the same size and lines, with stars for whatever may be a password,
 * even in a statement that is misspelled. Release it with free(). */
char *tl_secret_mask(struct tl_str statements);

/* Takes a flag's value out of what ps shows: all of a password, or the passwords among statements.
 * Returns the value, which lasts as long as the process. */
const char *tl_secret_conceal(char *argument, bool is_password);

/* Whether the statements may hold a password, if only in a comment. */
bool tl_secret_suspected(const char *statements);

#endif

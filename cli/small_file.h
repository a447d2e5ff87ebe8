/* A file of settings, or of one secret, which is read whole. */
#ifndef TL_CLI_SMALL_FILE_H
#define TL_CLI_SMALL_FILE_H

#include "base/error.h"
#include "base/mem.h"

/* Gives its text, with a NUL after it, no byte-order mark, and every line ended by a line feed
 * alone. `what` is what a message calls the file; none shows its contents. */
bool tl_small_file_read(const char *path, const char *what, struct tl_arena *arena, char **text,
                        struct tl_fault *fault);

#endif

/* A text file that a user wrote, which is read whole. */
#ifndef TL_CLI_SMALL_FILE_H
#define TL_CLI_SMALL_FILE_H

#include "base/error.h"
#include "base/mem.h"

/* Gives its text, with a NUL after it, no byte-order mark, and every line ended by a line feed
 * alone. `what` is what a message calls the file; none shows its contents. */
bool tl_text_file_read(const char *path, const char *what, size_t size_kib_max,
                       struct tl_arena *arena, char **text, struct tl_fault *fault);

/* The same for a file of settings, or of one secret. */
bool tl_small_file_read(const char *path, const char *what, struct tl_arena *arena, char **text,
                        struct tl_fault *fault);

#endif

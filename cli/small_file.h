/* A text file that a user wrote, which is read whole. */
#ifndef TL_CLI_SMALL_FILE_H
#define TL_CLI_SMALL_FILE_H

#include "base/error.h"
#include "base/mem.h"

enum { TL_SMALL_KIB_MAX = 256 }; /* for a file of settings, or of one secret */

/* Gives its text, with a NUL after it, no byte-order mark, and every line ended by a line feed
 * alone. `what` is what a message calls the file; none shows its contents. */
bool tl_text_file_read(const char *path, const char *what, size_t size_kib_max,
                       struct tl_arena *arena, char **text, struct tl_fault *fault);

/* Without the spaces around it, which may be Unicode's, as text pasted from a page has. */
struct tl_str tl_text_trim(struct tl_str text);

/* The first # or ; from `at` on that starts the line or follows a space; or the line's size. */
size_t tl_comment_start(struct tl_str line, size_t at);

#endif

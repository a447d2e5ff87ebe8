/* Showing statements back to the person who wrote them. Lines end with LF, CRLF or CR. */
#ifndef TL_CLI_SHELL_EXCERPT_H
#define TL_CLI_SHELL_EXCERPT_H

#include <stdio.h>

#include "base/str.h"

size_t tl_count_line_ends(struct tl_str text);

/* Prints all of the statement. */
void tl_excerpt_whole(FILE *out, struct tl_str statement);

/* Prints on standard error the line that holds `position` (in bytes from 1) with a caret under
 * it; or the first line alone if `position` is 0. The statement starts on `line` of `file`. If
 * `file` is NULL, lines are numbered within the statement. */
void tl_excerpt_place(struct tl_str statement, size_t position, const char *file, size_t line);

#endif

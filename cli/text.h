/* Text on its way to a terminal. */
#ifndef TL_CLI_TEXT_H
#define TL_CLI_TEXT_H

#include <stdint.h>

#include "base/characters.h"

/* Appends `text` with control characters and stray bytes written as \n, \x1B or \u202E. Returns
 * the columns that it takes on a terminal. */
size_t tl_text_escape(struct tl_buf *out, struct tl_str text);

/* Writes a line on standard error, escaped, after whatever standard output has buffered. */
void tl_tell(const char *format, ...) TL_PRINTF(1, 2);

#endif

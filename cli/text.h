/* Text on its way to a terminal, and words that a person typed. */
#ifndef TL_CLI_TEXT_H
#define TL_CLI_TEXT_H

#include <stdint.h>

#include "base/characters.h"

/* Appends `text` with control characters and stray bytes written as \n, \x1B or \u202E. Returns
 * the columns that it takes on a terminal. */
size_t tl_text_escape(struct tl_buf *out, struct tl_str text);

/* Writes a line on standard error, escaped, after whatever standard output has buffered. */
void tl_tell(const char *format, ...) TL_PRINTF(1, 2);

/* Finds `word`, in any case, among `choices`, which end with NULL. */
bool tl_choose(const char *const *choices, struct tl_str word, unsigned *index);

/* The candidate that a mistyped word most likely meant: one that is up to two edits away, or
 * that differs by a last part, as "timeout" does from "timeout-ms". */
struct tl_guess {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t edits;
};

void tl_guess_consider(struct tl_guess *guess, const char *candidate);

#endif

/* Words that a person typed, perhaps wrongly. */
#ifndef TL_CLI_WORDS_H
#define TL_CLI_WORDS_H

#include "base/str.h"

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

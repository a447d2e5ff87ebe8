#include "cli/words.h"

#include <ctype.h>
#include <strings.h>

#include "base/check.h"
#include "base/number.h"

enum { GUESS_SIZE_MAX = 40, GUESS_EDITS_MAX = 2 };

bool tl_choose(const char *const *choices, struct tl_str word, unsigned *index) {
    for (unsigned i = 0; choices[i] != NULL; i++) {
        if (tl_str_is_word(word, choices[i])) {
            *index = i;
            return true;
        }
    }
    return false;
}

/* Levenshtein's distance, ignoring case, to a `b` of at most GUESS_SIZE_MAX bytes. */
static size_t edits_between(struct tl_str a, struct tl_str b) {
    int64_t row[GUESS_SIZE_MAX + 1];
    TL_ASSERT(b.size <= GUESS_SIZE_MAX);
    for (size_t j = 0; j <= b.size; j++) {
        row[j] = (int64_t)j;
    }
    for (size_t i = 0; i < a.size; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            bool differ = tolower((uint8_t)a.data[i]) != tolower((uint8_t)b.data[j]);
            int64_t best = tl_min(diagonal + differ, tl_min(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return (size_t)row[b.size];
}

/* Whether `longer` is `shorter`, a dash and more. */
static bool extends(const char *longer, const char *shorter) {
    size_t size = strlen(shorter);
    return size > 0 && strncasecmp(longer, shorter, size) == 0 && longer[size] == '-';
}

void tl_guess_consider(struct tl_guess *guess, const char *candidate) {
    size_t edits = edits_between(tl_str_of(guess->typed), tl_str_of(candidate));
    bool close = edits <= GUESS_EDITS_MAX && edits < strlen(guess->typed);
    close = close || extends(guess->typed, candidate) || extends(candidate, guess->typed);
    if (close && (guess->best == NULL || edits < guess->edits)) {
        guess->best = candidate;
        guess->edits = edits;
    }
}

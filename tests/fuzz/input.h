/* What a fuzz target is given, and the seeds that it starts from.
 *
 * A binary input is a list of steps. A mark stands between them, and not a size, so that a step
 * can grow or shrink without spoiling those after it. */
#ifndef TL_TESTS_FUZZ_INPUT_H
#define TL_TESTS_FUZZ_INPUT_H

#include <stdint.h>

#include "base/buf.h"

/* Each target defines these. The second runs if the command line has --seeds=FOLDER. */
void fuzz(struct tl_str input);
void make_seeds(void);

struct step {
    uint8_t control;     /* its meaning is the target's */
    struct tl_str bytes; /* in a block of just that size, so that ASan sees a read past the end */
};

/* Takes the next step from `input`, in place of the one in `step`, which starts zeroed. It must be
 * called until it returns false. */
bool next_step(struct tl_str *input, struct step *step);

void put_step(struct tl_buf *seed, uint8_t control, struct tl_str bytes);

/* Writes it to the folder, and empties it. */
void save_seed(struct tl_buf *seed);
void save_text_seed(const char *text);

/* In a block of just its size. Release it with free(). */
char *exact_copy(struct tl_str bytes);

#endif

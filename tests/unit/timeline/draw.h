/* Random operations that the rig's clients are in a position to make. */
#ifndef TL_TESTS_TIMELINE_DRAW_H
#define TL_TESTS_TIMELINE_DRAW_H

#include "rig.h"

/* A number below `bound`. Any value is a good first `state`. */
int draw_below(uint64_t *state, int bound);

struct op draw_op(uint64_t *state, const struct rig *rig);

#endif

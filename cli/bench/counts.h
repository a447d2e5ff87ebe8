/* How many timestamps a benchmark's calls ask for: each takes the next of a list, in a circle. */
#ifndef TL_CLI_BENCH_COUNTS_H
#define TL_CLI_BENCH_COUNTS_H

#include <stdint.h>

#include "base/error.h"

enum { TL_BENCH_COUNTS_MAX = 64 };

struct tl_bench_counts {
    int64_t items[TL_BENCH_COUNTS_MAX];
    size_t size;
};

/* From a text such as "1,2,3". The fault's message continues the name of what was given. */
bool tl_bench_counts_parse(const char *text, struct tl_bench_counts *counts,
                           struct tl_fault *fault);

/* Returns the index that `*turn` has, which starts at 0, and moves that on. */
static inline size_t tl_bench_counts_take(const struct tl_bench_counts *counts, size_t *turn) {
    size_t index = *turn;
    *turn = index + 1 < counts->size ? index + 1 : 0;
    return index;
}

#endif

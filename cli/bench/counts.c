#include "cli/bench/counts.h"

#include <stdlib.h>

enum { COUNT_MAX = 1000000000 };

bool tl_bench_counts_parse(const char *text, struct tl_bench_counts *counts,
                           struct tl_fault *fault) {
    counts->size = 0;
    for (char *end;; text = end + 1) {
        long long count = strtoll(text, &end, 10);
        if (count < 1 || count > COUNT_MAX || (*end != ',' && *end != '\0') ||
            counts->size == TL_BENCH_COUNTS_MAX) {
            return TL_FAIL(fault, INVALID_ARGUMENT,
                           "takes up to %d numbers from 1 to %d, with commas between them",
                           TL_BENCH_COUNTS_MAX, COUNT_MAX);
        }
        counts->items[counts->size++] = count;
        if (*end == '\0') {
            return true;
        }
    }
}

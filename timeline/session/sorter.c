#include "timeline/session/sorter.h"

#include "timeline/catalog/job.h"

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Returns whether the two runs in hand are one. */
static bool merge(struct tl_engine *engine, struct tl_sorter *sorter) {
    size_t width = sorter->width + 1;
    size_t left_count = least(width, sorter->count - sorter->done);
    size_t right_count = least(width, sorter->count - sorter->done - left_count);
    void *const *left = (sorter->in_spare ? sorter->spare : sorter->items) + sorter->done;
    void *const *right = left + left_count;
    void **to = (sorter->in_spare ? sorter->items : sorter->spare) + sorter->done;
    for (size_t at = sorter->left + sorter->right; at < left_count + right_count; at++) {
        if (tl_slice_is_over(engine)) {
            return false;
        }
        bool from_left =
            sorter->right == right_count ||
            (sorter->left < left_count &&
             sorter->compare(left[sorter->left], right[sorter->right], sorter->context) <= 0);
        to[at] = from_left ? left[sorter->left++] : right[sorter->right++];
        tl_spend(engine, 1);
    }
    sorter->done += left_count + right_count;
    sorter->left = sorter->right = 0;
    return true;
}

/* A last pass over a single run brings it back from the spare room, if that is where it is. */
bool tl_sorter_run(struct tl_engine *engine, struct tl_sorter *sorter) {
    while (sorter->width + 1 < sorter->count || sorter->in_spare) {
        if (sorter->spare == NULL) {
            sorter->spare = tl_resize(NULL, sorter->count, sizeof *sorter->spare);
        }
        if (!merge(engine, sorter)) {
            return false;
        }
        if (sorter->done == sorter->count) {
            sorter->done = 0;
            sorter->width = 2 * sorter->width + 1;
            sorter->in_spare = !sorter->in_spare;
        }
    }
    return true;
}

void tl_sorter_free(struct tl_sorter *sorter) {
    free(sorter->spare);
    *sorter = (struct tl_sorter){0};
}

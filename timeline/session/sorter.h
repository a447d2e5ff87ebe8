/* A merge sort of pointers that can stop at the end of a slice, and go on in the next. */
#ifndef TL_TIMELINE_SESSION_SORTER_H
#define TL_TIMELINE_SESSION_SORTER_H

#include "timeline/catalog/state.h"

/* Set the first four fields, and zero the rest. */
struct tl_sorter {
    void **items;
    size_t count;
    int (*compare)(const void *a, const void *b, size_t context);
    size_t context;

    void **spare;
    bool in_spare;      /* the runs are there, and are merged into `items` */
    size_t width;       /* of a run, less one */
    size_t left, right; /* taken from each of the two runs in hand */
    size_t done;        /* where those begin */
};

/* Returns whether they are in order. */
bool tl_sorter_run(struct tl_engine *engine, struct tl_sorter *sorter);

void tl_sorter_free(struct tl_sorter *sorter);

#endif

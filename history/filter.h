/* Finds a query's rows in one pack, and reads no leaf that it can do without. */
#ifndef TL_HISTORY_FILTER_H
#define TL_HISTORY_FILTER_H

#include "history/search.h"

/* A pack that is in memory, or else in the file. */
struct tl_pack_source {
    const struct tl_pack *pack;
    struct tl_file *file;
    uint64_t id; /* those in memory follow the file's */
};

/* Adds to the search's top-N and tally. Damage is noted in the file. Returns whether it read more
 * than the head. */
bool tl_filter_pack(struct tl_search *search, struct tl_pack_source source, struct tl_str head);

#endif

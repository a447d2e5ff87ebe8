/* Who is using the engine's memory, by estimates that do not depend on the allocator.
 *
 *     a session -> its role -> all sessions          a time domain -> the catalog
 *
 * A part of a budget is refused more once it has four times what is still free. So a part that is
 * alone can have four fifths, and however much the large ones take, a small one is served. */
#ifndef TL_TIMELINE_CATALOG_BUDGET_H
#define TL_TIMELINE_CATALOG_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

/* What each costs, with its share of the tables and heaps that it is in, but without its name. */
enum {
    TL_SESSION_BYTES = 4096,
    TL_OBJECT_BYTES =
        400,              /* an asset, a wait, or a row of the catalog with its copy in the image */
    TL_LISTED_BYTES = 64, /* a collection in the list of one of those */
};

enum { TL_MEBIBYTE_BITS = 20 };

struct tl_tally {
    size_t bytes;
    size_t listed;          /* collections, each as often as it is in a list */
    size_t limit;           /* of `bytes`, for the sum of its parts; or 0 for none */
    struct tl_tally *whole; /* that it is a part of; or NULL */
};

static inline void tl_tally_add(struct tl_tally *tally, size_t bytes) {
    for (; tally != NULL; tally = tally->whole) {
        tally->bytes += bytes;
    }
}

static inline void tl_tally_remove(struct tl_tally *tally, size_t bytes) {
    tl_tally_add(tally, -bytes);
}

/* Makes it a part of another whole, or for NULL of none. */
static inline void tl_tally_move(struct tl_tally *tally, struct tl_tally *whole) {
    tl_tally_remove(tally->whole, tally->bytes);
    tally->whole = whole;
    tl_tally_add(whole, tally->bytes);
}

/* What a part must leave of each whole that it is in. */
enum tl_claim_on_budget {
    TL_LEAVES_A_SHARE,
    TL_LEAVES_NOTHING,
    TL_USES_RESERVE, /* a further quarter of the limit, which only small sessions get */
};

/* The whole in which it may not grow; or NULL. */
static inline const struct tl_tally *tl_tally_full(const struct tl_tally *part,
                                                   enum tl_claim_on_budget claim) {
    for (const struct tl_tally *whole; (whole = part->whole) != NULL; part = whole) {
        size_t wanted = whole->bytes + (claim == TL_LEAVES_A_SHARE ? part->bytes / 4 : 0);
        if (whole->limit > 0 &&
            wanted >= whole->limit + (claim == TL_USES_RESERVE ? whole->limit / 4 : 0)) {
            return whole;
        }
    }
    return NULL;
}

#endif

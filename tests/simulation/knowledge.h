/* What the clients together know about one time domain, and the promises checked against it.
 *
 * A floor is a value that some finished call has shown, so every call that starts later must
 * respect it. A bound is the highest value that any call has tried to set, whatever came of it. */
#ifndef TL_TESTS_KNOWLEDGE_H
#define TL_TESTS_KNOWLEDGE_H

#include "world.h"

enum domain_kind {
    BUILT_IN, /* lightly used, so it must stay near the wall clocks */
    NANOSECONDS,
    COUNTER,
    STILL_COUNTER, /* no `next`, so only finalize on the global timeline may move it */
    LSN,
    DOMAIN_KINDS
};

enum { GLOBAL, FRESH, FAST, SHARED_TIMELINES, PRIVATE = SHARED_TIMELINES, TIMELINES };
enum { TABLE, OTHER_TABLE, VIEW, COLLECTIONS }; /* VIEW has TABLE as its input */
enum { NAME_SIZE = 24 };

struct floors {
    int64_t timelines[SHARED_TIMELINES];
    int64_t since[COLLECTIONS];
    int64_t latest[COLLECTIONS]; /* upper - 1 */
};

struct domain {
    enum domain_kind kind;
    uint32_t id;
    char name[NAME_SIZE];
    char timelines[TIMELINES][NAME_SIZE];
    char collections[COLLECTIONS][NAME_SIZE];
    int64_t step; /* a fair distance between two timestamps */
    int64_t retain;
    int64_t staleness; /* FRESH's MAX STALENESS; or INT64_MAX */
    bool has_keeper;   /* an idle timeline holds both tables at the lower of their uppers */
    int64_t origin;    /* the collections' first since */

    struct floors floors;
    int64_t latest_bound[COLLECTIONS];
    int64_t oracle_bound; /* of a STILL_COUNTER or an LSN domain */
    struct tl_buf writes; /* ranges that `next` gave */
};

struct hold {
    bool standing;        /* it was granted, and no one has asked to end it */
    unsigned collections; /* a bit for each */
    int64_t ts;
    uint64_t number;
    uint64_t epochs;       /* of the world when it was granted */
    int64_t sure_until_ns; /* in true time, of a named hold or one whose client has crashed */
    bool taken;            /* the record is in use */
    bool expires;          /* it is a named hold whose TTL ends within the run */
};

enum transaction { OUTSIDE, IN_DOUBT, BEGUN, FIXED };

static inline void raise_to(int64_t *floor, int64_t value) {
    *floor = tl_max(*floor, value);
}

#define EXPECT(world, condition, ...)          \
    do {                                       \
        if (!(condition)) {                    \
            world_violate(world, __VA_ARGS__); \
        }                                      \
    } while (0)

/* G is at least `ticks`. */
void know_oracle(struct world *world, struct domain *domain, int64_t ticks);
void know_write(struct world *world, struct domain *domain, int64_t first, int64_t count);
void know_since(struct world *world, struct domain *domain, int collection, int64_t since);
void know_latest(struct world *world, struct domain *domain, int collection, int64_t latest);

void check_writes_unique(struct world *world, struct domain *domain);

#endif

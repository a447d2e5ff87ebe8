/* What the clients together know about an LSN domain that is restarted again and again. */
#ifndef TL_TESTS_BRANCHES_H
#define TL_TESTS_BRANCHES_H

#include "knowledge.h"

/* Few enough that the domain forgets no id. */
enum { BRANCHES_MAX = 16 };

/* A history of the domain. The first has no fork. */
struct branch {
    int64_t fork;
    uint32_t id;
    int64_t known_ns; /* when its restart was first acknowledged; or TL_NEVER */
    /* The highest LSN that has been reported with its id. */
    int64_t sent, acknowledged;
};

struct branches {
    struct branch items[BRANCHES_MAX];
    int count; /* of which only the last may not be known */
};

#endif

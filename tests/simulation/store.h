/* What the writers together know about a store: a time domain whose collections have UPPER AUTO,
 * and the bindings into it from a source. */
#ifndef TL_TESTS_STORE_H
#define TL_TESTS_STORE_H

#include "knowledge.h"

enum { WRITES_MAX = 1024, BINDINGS_MAX = 512 };

/* One that was granted. */
struct write {
    int64_t first;
    unsigned collections; /* a bit for each */
    unsigned finisher;    /* the life of the last client to try; 0 until its finish has begun */
    int64_t granted_ns;
    int64_t finished_ns; /* when that was first acknowledged; or TL_NEVER */
};

/* One that was asked for. Each is above the one before on both sides. */
struct binding {
    int64_t from, to;
    int64_t known_ns; /* when it was first acknowledged, or given as an answer; or TL_NEVER */
    bool refused;
};

struct store {
    struct domain domain;
    uint32_t source_id;
    struct write writes[WRITES_MAX];
    size_t write_count;
    size_t opening_count; /* calls under way that may add a write */
    struct binding bindings[BINDINGS_MAX];
    size_t binding_count;
    bool draining; /* no more writes are opened */
    bool drained;  /* and none was listed but those that died with their clients */
};

#endif

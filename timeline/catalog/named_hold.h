/* The holds made by CREATE HOLD, which are in the log and outlive their session. */
#ifndef TL_TIMELINE_CATALOG_NAMED_HOLD_H
#define TL_TIMELINE_CATALOG_NAMED_HOLD_H

#include "timeline/catalog/claim.h"
#include "timeline/catalog/hold.h"
#include "timeline/catalog/names.h"

/* So many lost holds are remembered, the latest. */
enum { TL_LOST_HOLDS_MAX = 16384 };

struct tl_named_hold {
    char *name;
    char *creator;
    char *owner;                        /* its role; or NULL */
    char *role, *application, *address; /* of its creator, where this leader saw that; or NULL */
    struct tl_row row;
    struct tl_read_hold *hold;
    uint64_t id;
    struct tl_claim claim;
    int64_t expires_ns; /* by served time, so that a new leader does not start it again */
    int64_t ttl_ns;     /* as it was last set; 0 if it has none, or its row does not say */
    /* Its CREATE HOLD still waits, and no other statement has succeeded on it. It is not in the log
     * yet, and ends with that wait. */
    bool pending;
    bool broken; /* a session that had not used it has dropped one of its collections */
    /* Once it is lost it has no pins, and stays only to tell its holder. `expires_ns` is then when
     * that happened, and it is in the engine's `lost_holds` and not its `expiries`. */
    enum tl_hold_loss loss;
    struct tl_heap_node in_expiries;
    UT_hash_handle hh;
};

/* Neither this nor tl_named_hold_free() touches the journal. */
struct tl_named_hold *tl_named_hold_add(struct tl_engine *engine, struct tl_str name,
                                        struct tl_str creator, struct tl_domain *domain,
                                        struct tl_targets targets, int64_t ts, int64_t expires_ns);
void tl_named_hold_free(struct tl_engine *engine, struct tl_named_hold *named);

void tl_named_hold_set_expiry(struct tl_engine *engine, struct tl_named_hold *named,
                              int64_t expires_ns);
void tl_named_hold_changed(struct tl_engine *engine, struct tl_named_hold *named);
void tl_named_hold_drop(struct tl_engine *engine, struct tl_named_hold *named);

/* Returns NULL if there is none. */
struct tl_named_hold *tl_named_hold_find(struct tl_engine *engine, struct tl_str name);

/* Fails if there is none. */
struct tl_named_hold *tl_named_hold_get(struct tl_call *call, struct tl_str name);

/* A statement has succeeded on it, so it is no longer pending. Accepts NULL. */
void tl_named_hold_make_durable(struct tl_engine *engine, struct tl_named_hold *named);

/* Ends it for this cause, and logs that. A pending one has no holder to tell, and is freed. */
void tl_named_hold_lose(struct tl_engine *engine, struct tl_named_hold *named,
                        enum tl_hold_loss loss);

/* The part of that which loading its row repeats. */
void tl_named_hold_mark_lost(struct tl_engine *engine, struct tl_named_hold *named,
                             enum tl_hold_loss loss);

/* As the history and SHOW LOST HOLDS name it. */
const char *tl_hold_loss_name(enum tl_hold_loss loss);

static inline bool tl_named_hold_is_lost(const struct tl_named_hold *named) {
    return named->loss != TL_HOLD_STANDS;
}

/* Without the lost ones. */
size_t tl_named_hold_count(const struct tl_engine *engine);

/* Loses those whose TTL has run out, until the slice ends. */
void tl_named_holds_expire(struct tl_engine *engine);

struct tl_referent tl_named_hold_referent(const struct tl_engine *engine,
                                          const struct tl_named_hold *named);

/* Fails with `hold_lost` if it is broken or lost. */
bool tl_named_hold_check_whole(struct tl_call *call, const struct tl_named_hold *named,
                               const char *advice);

#endif

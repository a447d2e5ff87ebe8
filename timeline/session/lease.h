/* Leases: the log's record that a session exists and may have holds.
 *
 * The holds themselves are only in the leader's memory and the client's. So a new leader moves no
 * `since` in its domains while a lease is absent: neither resumed, nor waited for long enough to
 * lapse. */
#ifndef TL_TIMELINE_SESSION_LEASE_H
#define TL_TIMELINE_SESSION_LEASE_H

#include "timeline/session/session.h"

enum { TL_LEASE_MS_MIN = 100, TL_LEASE_MS_MAX = 60000, TL_LEASE_DOMAINS_MAX = 16 };

/* Of the absent lease that stands for every session of the cluster that was restored from. It
 * outlasts their leases, and the default grace of those without one. */
enum { TL_LEASE_MS_AFTER_RESTORE = 120000 };

/* What is stored of a lease. */
struct tl_lease_record {
    uint64_t id; /* the session's */
    int64_t lease_ms;
    /* Of the latest resume. A delayed earlier one would put back a state that lacks later holds. */
    uint64_t attempt;
    /* Holds that the server ended. A client whose state has a lower count missed one of them, and
     * would put it back after `since` had passed it. */
    uint64_t losses;
    /* By all leaders since it was last seen, so that leader changes cannot keep it alive. Of a
tombstone, its place in their order. */
    int64_t waited_ns;
    /* The ids of the domains in which it may hold something, unless it may `everywhere`. */
    uint32_t domains[TL_LEASE_DOMAINS_MAX];
    size_t domain_count;
    bool everywhere;
};

/* As its `losses`: DROP SESSION has ended it, and it waits only for its client to know. */
#define TL_LEASE_DROPPED (UINT64_C(1) << 62)

struct tl_lease {
    struct tl_row row;
    struct tl_lease_record record;
    char *owner;                /* the role that may resume it; or NULL */
    struct tl_session *session; /* NULL while it is absent */
    int64_t counted_ns;         /* monotonic; `waited_ns` runs up to here */
    bool held_lately;           /* since its timer last rang */
    /* Of the resumes that have begun since it was last taken: the highest attempt, and the
     * monotonic time after which their slices no longer renew it, or 0. */
    uint64_t begun_attempt;
    int64_t resumes_renew_until_ns;
    struct tl_timer timer;
    struct tl_heap_node in_tombstones;
    UT_hash_handle hh;
};

/* As absent. Neither this nor tl_lease_free() touches the journal. */
struct tl_lease *tl_lease_add(struct tl_engine *engine, struct tl_lease_record record);
void tl_lease_free(struct tl_engine *engine, struct tl_lease *lease);

struct tl_lease *tl_lease_find(struct tl_engine *engine, uint64_t id);

/* Or NULL. */
static inline struct tl_lease *tl_lease_or_draft(const struct tl_session *session) {
    bool drafts = session->resuming != NULL && session->resuming->record.lease_ms > 0;
    return drafts && session->lease == NULL ? session->resuming : session->lease;
}

/* Whether it only records that DROP SESSION has ended a session without a lease, so that the
 * session's gateway cannot resume it. */
static inline bool tl_lease_is_tombstone(const struct tl_lease *lease) {
    return lease->record.attempt == UINT64_MAX;
}

/* The latest are kept, however old, since a gateway may be frozen for any time. */
void tl_lease_add_tombstone(struct tl_engine *engine, uint64_t id);

/* Starts its time anew, whether or not it is absent. */
void tl_lease_renew(struct tl_engine *engine, struct tl_lease *lease);

/* Gives the lease to `session`, which may be NULL, and returns the session that had it. */
struct tl_session *tl_lease_hand_over(struct tl_engine *engine, struct tl_lease *lease,
                                      struct tl_session *session);

/* Deletes it, and ends its session. */
void tl_lease_end(struct tl_engine *engine, struct tl_lease *lease);

/* Call for a hold that the session's client is about to be told of. If it has a lease, its first in
 * a domain is logged. */
void tl_lease_cover(struct tl_session *session, const struct tl_domain *domain);

bool tl_lease_covers(const struct tl_lease *lease, const struct tl_domain *domain);

/* How long after a request its client may still trust a hold. */
int64_t tl_lease_lapses_after_ns(const struct tl_lease *lease);

/* The server has ended the session's hold under `key`. */
void tl_lease_note_loss(struct tl_session *session, uint64_t key);

/* Whether no session, leased or not, has this id any longer. */
bool tl_session_has_ended(struct tl_engine *engine, uint64_t id);

#endif

/* Timelines other than the global ones, and the set of them that a call acts on. */
#ifndef TL_TIMELINE_SESSION_TIMELINE_H
#define TL_TIMELINE_SESSION_TIMELINE_H

#include "timeline/catalog/domain.h"
#include "timeline/session/session.h"

#define TL_PRIVATE_TIMELINE "mz_temp"

enum { TL_SESSION_TIMELINES_MAX = 64 };

/* Distances are in ticks. */
struct tl_timeline_options {
    enum tl_policy policy;
    bool read_holds;
    int64_t max_staleness;
    int64_t max_hold_lag;
    int64_t ttl_ns; /* it is dropped once unused for this long; or 0 */
};

struct tl_timeline {
    char *name;
    uint64_t id; /* of a named one */
    struct tl_domain *domain;
    struct tl_timeline_options options;
    int64_t last;
    struct tl_read_hold *hold; /* its targets are the timeline's collections */
    uint64_t hold_moved;       /* the engine's serial when that was last brought up to date */
    /* A temporary one's hold must have reached `overdue_at`, a G of the past, by `overdue_ns` of
     * served time. */
    int64_t overdue_at, overdue_ns;
    /* With a TTL, in served time. The row has the second, which is a little later, so that few uses
     * have to be logged. */
    int64_t expires_ns, logged_expires_ns;

    struct tl_session *session; /* of a temporary one, which has an asset and no row */
    struct tl_asset asset;
    struct tl_row row;

    TAILQ_ENTRY(tl_timeline) in_sweep;
    LIST_ENTRY(tl_timeline) in_private;
    UT_hash_handle hh;
};

/* With a count of 0 it is the domain's global timeline. */
struct tl_timelines {
    struct tl_domain *domain;
    size_t count;
    struct tl_timeline *items[TL_SESSION_TIMELINES_MAX];
};

struct tl_timeline_options tl_timeline_default_options(const struct tl_domain *domain);

const char *tl_policy_name(enum tl_policy policy);

/* `session` is NULL for a named one. A temporary one becomes its asset under `key`, or under a new
 * key for 0. Neither this nor tl_timeline_free() touches the journal. */
struct tl_timeline *tl_timeline_add(struct tl_engine *engine, struct tl_session *session,
                                    uint64_t key, struct tl_str name, struct tl_domain *domain,
                                    struct tl_timeline_options options, struct tl_targets scope);
void tl_timeline_free(struct tl_engine *engine, struct tl_timeline *timeline);

/* Has its new state logged, or sent to the client that keeps it. */
void tl_timeline_changed(struct tl_engine *engine, struct tl_timeline *timeline);

/* Starts its TTL anew, if it has one. */
void tl_timeline_note_use(struct tl_engine *engine, struct tl_timeline *timeline);

/* A temporary one of `session`, or else a named one; or NULL. */
struct tl_timeline *tl_timeline_find(struct tl_engine *engine, struct tl_session *session,
                                     struct tl_str name);

/* By a timeline of any kind that `session` can see. */
bool tl_timeline_name_is_taken(struct tl_engine *engine, struct tl_session *session,
                               struct tl_str name);

/* Whether it is a session's mz_temp. */
bool tl_timeline_is_private(const struct tl_timeline *timeline);

/* The session's mz_temp in a domain, or NULL if it has not been used yet. */
struct tl_timeline *tl_timeline_find_private(struct tl_session *session,
                                             const struct tl_domain *domain);

/* What it asks of a read whose lowest open upper - 1 is `latest`; INT64_MIN if nothing. With
 * TL_NO_BOUND it goes by its own collections, as ts() does. */
int64_t tl_timeline_wish(struct tl_engine *engine, struct tl_timeline *timeline, int64_t latest);

/* Brings its hold up to date. */
void tl_timeline_move_hold(struct tl_engine *engine, struct tl_timeline *timeline);

void tl_sweep_add_timeline(struct tl_engine *engine, struct tl_timeline *timeline);

void tl_sweep_remove_timeline(struct tl_engine *engine, struct tl_timeline *timeline);

/* The rest is in timelines.c. */

/* For SET: from now on the session means these timelines by their names. They must be of one
 * domain, and a global one must stand alone. Only the set's domain and count are filled in. */
bool tl_timelines_choose(struct tl_call *call, struct tl_names names, struct tl_timelines *set);

/* The call's session has made it, and so knows that it is new. */
void tl_timeline_created(struct tl_call *call, const struct tl_timeline *timeline);

/* The session has dropped what had this name. If it is on that timeline, it must still SET another.
 */
void tl_timelines_forget(struct tl_session *session, struct tl_str name);

/* Before SET LOCAL ends: forgets the timelines with a TTL that the session is on only until then.
 */
void tl_timelines_leave_local(struct tl_session *session);

/* The timeline called `name`, or for an empty name the session's. `domain` is the call's, or NULL
 * if it has none. It only chooses among global and private timelines: the caller checks it. */
bool tl_timelines_of_call(struct tl_call *call, struct tl_str name, struct tl_domain *domain,
                          struct tl_timelines *set);

struct tl_referent tl_timeline_referent(const struct tl_timeline *timeline);

/* Of the first. */
const char *tl_timelines_name(const struct tl_timelines *set);

/* The highest `last` of a set that is not global. */
int64_t tl_timelines_last(const struct tl_timelines *set);

/* What ts() would return. */
int64_t tl_timelines_peek(struct tl_engine *engine, const struct tl_timelines *set);

/* Whether it is one timeline with POLICY applied. Only finalize() moves that, and G with it. */
bool tl_timelines_are_applied(const struct tl_timelines *set);

/* Refuses an AFTER that an applied timeline has not reached. */
bool tl_timelines_check_applied(struct tl_call *call, const struct tl_timelines *set,
                                int64_t after);

/* Raises each to at least `ticks`. The caller has checked that it is not too far ahead. */
void tl_timelines_finalize(struct tl_engine *engine, const struct tl_timelines *set, int64_t ticks);

/* ts(): it peeks, and finalizes there. */
int64_t tl_timelines_ts(struct tl_engine *engine, const struct tl_timelines *set);

#endif

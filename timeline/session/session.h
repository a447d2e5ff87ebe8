/* A session: its settings, its transaction, and the assets that end with it. */
#ifndef TL_TIMELINE_SESSION_SESSION_H
#define TL_TIMELINE_SESSION_SESSION_H

#include "timeline/catalog/account.h"
#include "timeline/catalog/state.h"
#include "timeline/session/references.h"

/* Keys of the items of a session's resume state. Assets have the ones after these. */
enum { TL_KEY_SETTINGS, TL_KEY_TRANSACTION, TL_KEY_FIRST_ASSET };

/* The pages of its references have these, which assets pass over. */
#define TL_KEY_REFERENCES_END (UINT64_C(1) << 32)
#define TL_KEY_FIRST_REFERENCES (TL_KEY_REFERENCES_END - TL_REFERENCES_MAX / TL_REFERENCES_PER_PAGE)

static inline bool tl_key_is_of_references(uint64_t key) {
    return key >= TL_KEY_FIRST_REFERENCES && key < TL_KEY_REFERENCES_END;
}

/* Part of each thing that a session owns. These numbers are in the state that a client keeps. */
struct tl_asset {
    enum tl_asset_kind {
        TL_ASSET_HOLD = 0,
        TL_ASSET_TIMELINE = 1,
        TL_ASSET_WATCH = 2,
        TL_ASSET_READS = 3,
        TL_ASSET_CLAIM = 4,
    } kind;
    uint64_t key;
    UT_hash_handle hh;
};

enum { TL_UNSET = -1 };

struct tl_settings {
    enum tl_isolation isolation;
    struct tl_names timelines; /* session_timeline, in one allocation; none is mz_temp */
    uint32_t domain_id;        /* of the global timeline that SET timeline last named */
    int64_t timeout_ns;        /* 0 for none */
    int64_t idle_ns;           /* idle_in_transaction_session_timeout: 0 for none, or TL_UNSET */
    char *application;
};

struct tl_transaction {
    /* These numbers are in the state that a client keeps. */
    enum tl_transaction_phase {
        TL_NO_TRANSACTION = 0,
        TL_TRANSACTION_OPEN = 1,  /* no read yet; its hold, if any, is provisional */
        TL_TRANSACTION_FIXED = 2, /* every read is at its hold */
        TL_TRANSACTION_LOST = 3,
    } phase;
    struct tl_read_hold *hold;
    bool acquired;                   /* its read set was named, and checked against `since` */
    bool awaits_present;             /* its reads are ready only once G has reached them */
    bool had_effects;                /* which ROLLBACK will not undo */
    bool broken;                     /* another session dropped a collection that it relies on */
    LIST_HEAD(, tl_reads) reads;     /* what it has read, unless `acquired` */
    LIST_HEAD(, tl_owned) claims;    /* that end with it */
    struct tl_references read_names; /* the same, to look up */
    int64_t used_ns;                 /* monotonic */
    int64_t expires_ns;              /* monotonic; when its hold is too old */
    int64_t began_ns;                /* by served time */
    struct tl_timer timer;
};

struct tl_session {
    struct tl_engine *engine;
    uint64_t id;
    uint64_t first_id; /* `id`, unless it has resumed a leased session */
    UT_hash_handle by_id;
    void *owner; /* NULL without a connection */
    char *address;
    struct tl_account *account; /* NULL for one that may do everything */
    uint64_t needs;             /* the batch behind everything that it has been told or has kept */
    uint64_t told_batch;
    uint64_t carry;   /* of the gateway's resume that made it; or 0 */
    uint32_t process; /* as in its `hello` */
    bool logged_in;
    bool keeps_position; /* its client asked to be told of `needs` */
    bool carried;        /* a gateway keeps its resume state */
    bool told_of_clock;  /* that its writes outrun one */

    struct tl_settings settings;
    struct tl_settings *outer_settings; /* after SET LOCAL, those to go back to; otherwise NULL */
    struct tl_transaction transaction;
    struct tl_references references;

    struct tl_asset *assets;
    uint64_t next_key;
    struct tl_tally tally;
    size_t acquired_count; /* of its assets, the holds that still stand */
    struct tl_timeline *temporary_timelines;
    struct tl_owned *claimed_collections, *claimed_holds; /* by name */
    LIST_HEAD(, tl_timeline) private_timelines;           /* its mz_temp in each domain */
    struct tl_watch *watches;                             /* by request id */
    TAILQ_HEAD(, tl_watch) ready_watches;                 /* those with something to report */

    struct tl_wait *waits;       /* by request id */
    size_t report_count;         /* under way */
    struct tl_wait_queue paused; /* those whose client has yet to take their last part */
    bool blocked;

    struct tl_lease *lease; /* or NULL */
    /* While a resume builds its state: a draft, in no table or log, that gathers the domains and
     * losses for the lease that it will get. Otherwise NULL. */
    struct tl_lease *resuming;
    int64_t heard_ns;        /* monotonic */
    struct tl_buf changed;   /* keys that its client has not been told of, as uint64_t */
    struct tl_buf abandoned; /* the same, of holds that a resume gave up; they need no look-up */

    bool ended;
    bool gone;       /* its connection is */
    bool lingering;  /* its connection is gone, and only its holds are left */
    bool superseded; /* its holds go on in another session, so the history does not record their end
                        here */
    bool expelled;   /* its role was dropped, and it may do nothing more */
    bool flagged;
    int64_t grace_ends_ns; /* monotonic */
    struct tl_timer linger_timer;
    struct tl_timer release_job;
    TAILQ_ENTRY(tl_session) in_engine, in_flagged;
};

/* As tl_engine_join(). No other session that has not ended has this id. */
struct tl_session *tl_session_add(struct tl_engine *engine, uint64_t id, void *owner,
                                  const char *address);

/* A key of 0 takes the next. */
void tl_session_add_asset(struct tl_session *session, struct tl_asset *asset,
                          enum tl_asset_kind kind, uint64_t key);
void tl_session_remove_asset(struct tl_session *session, struct tl_asset *asset);
struct tl_asset *tl_session_find_asset(const struct tl_session *session, uint64_t key);

/* Fails if the session may own, or wait for, nothing more. */
bool tl_session_check_room(struct tl_call *call);

/* Its two halves: the number of those objects, and of the collections that they list. The second
 * is needed because a few bytes, such as `prod.*`, can list very many. */
bool tl_session_check_objects(struct tl_call *call);
bool tl_session_check_listed(struct tl_call *call);

/* Fails if it has its share of its role's budget, or of that of all sessions. */
bool tl_budget_check_session(struct tl_call *call);

/* Notes that the item under `key` must be sent to whoever keeps the session's resume state. */
void tl_session_changed(struct tl_session *session, uint64_t key);

/* Queues an event that tells the connection that the session has a notification, or has ended. */
void tl_session_flag(struct tl_engine *engine, struct tl_session *session);
void tl_session_unflag(struct tl_engine *engine, struct tl_session *session);

/* Frees all that it owns, and resets its settings. Returns false if the slice ends first. */
bool tl_session_clear(struct tl_engine *engine, struct tl_session *session);

/* It must have no lease. What it owns goes in slices, and then the session itself, once it has no
 * connection. */
void tl_session_end(struct tl_engine *engine, struct tl_session *session);

/* For an engine that is closing: frees one thing of the session's, or the session. */
void tl_session_dismantle(struct tl_engine *engine, struct tl_session *session);

/* The one without a lease that has this id and has not ended; or NULL. */
struct tl_session *tl_session_find(struct tl_engine *engine, uint64_t id);

/* Whether it has a hold that its client may rely on. */
static inline bool tl_session_is_holding(const struct tl_session *session) {
    return session->acquired_count > 0 || session->transaction.phase == TL_TRANSACTION_FIXED;
}

static inline bool tl_session_has_timelines(const struct tl_session *session) {
    return session->temporary_timelines != NULL || !LIST_EMPTY(&session->private_timelines);
}

/* Whether a `ts` or a `next` on a named or a global timeline leaves no trace in it. */
static inline bool tl_session_shares(const struct tl_session *session) {
    return session->lease == NULL && session->transaction.phase == TL_NO_TRANSACTION &&
           session->changed.size == 0 && !session->blocked;
}

/* Gives it an id that no other session without a lease has. */
void tl_session_set_id(struct tl_session *session, uint64_t id);

/* `account` may be NULL. */
void tl_session_set_account(struct tl_session *session, struct tl_account *account);

/* "session 7 (application)", in the engine's arena. */
const char *tl_session_label(struct tl_engine *engine, const struct tl_session *session);

/* By the clock; or TL_NEVER unless it lingers. `session` may be NULL. */
int64_t tl_session_grace_ends_ns(const struct tl_session *session);

/* As tl_engine_leave(), tl_engine_detach() and tl_engine_discard(). */
void tl_session_detach(struct tl_engine *engine, struct tl_session *session);
void tl_session_leave(struct tl_engine *engine, struct tl_session *session);
struct tl_session *tl_session_discard(struct tl_engine *engine, struct tl_session *session);

/* The name of its role, for what it will own; or NULL if it may do everything. To be freed. */
static inline char *tl_session_owner(const struct tl_session *session) {
    return session->account != NULL ? tl_copy(tl_str_of(session->account->name)) : NULL;
}

/* Whether it may do everything, or is of the role `owner`, which may be NULL. */
static inline bool tl_session_owns(const struct tl_session *session, const char *owner) {
    return session->account == NULL ||
           (owner != NULL && strcmp(owner, session->account->name) == 0);
}

/* As a person knows it; NULL if it has not logged in, or its role is gone. */
static inline const char *tl_session_role(const struct tl_session *session) {
    if (session->account != NULL) {
        return session->account->name;
    }
    return session->logged_in && !session->expelled ? TL_ADMIN_ROLE : NULL;
}

#endif

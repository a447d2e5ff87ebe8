/* libtideline: the C client of Tideline. This header is its manual.
 *
 * CAVEATS
 *
 * - A client is one session. Its threads share its settings, temporary timelines, transaction
 *   and holds. Open another client for work that must not share them.
 * - After TL_ERR_UNAVAILABLE, TL_ERR_TIMEOUT, TL_ERR_CANCELLED, TL_ERR_CLOSED,
 *   TL_ERR_SESSION_LOST, TL_ERR_PROTOCOL, TL_ERR_WRONG_CLUSTER or TL_ERR_WENT_BACK, a call may or
 *   may not have taken effect. After any other refusal by the server, and after
 *   TL_ERR_UNREACHABLE, it has not.
 * - A call that is safe to repeat is repeated after a leader change, until its deadline. So `next`
 *   may skip timestamps, and `advance` may find its own report stale. A statement that creates,
 *   alters, claims or drops something lasting, opens a write, binds or advances FROM an upper is
 *   never repeated once it may have taken effect.
 * - A hold is only as good as the lease. Ask tl_trusted_ms() after the read that it protects.
 * - No timestamp is cached, since that would break real-time order: every call reaches the leader.
 * - A host name is looked up with getaddrinfo() on a thread of its own, which may outlive the
 *   client. Neither a loop nor a deadline waits for it. Numeric addresses need no thread.
 * - A client does not survive fork(). It installs no signal handler and raises no SIGPIPE.
 * - Running out of memory stops the process. Every queue in the library has a bound.
 *
 * OWNERSHIP AND LIFETIMES
 *
 * - Arguments are borrowed only until the function returns, in the asynchronous API too.
 * - A result that a blocking call hands out is yours, until tl_result_free().
 * - What a callback is given is valid only until it returns.
 * - tl_last_error() belongs to the calling thread, and is valid until that thread's next call.
 *
 * COMPATIBILITY
 *
 * Error numbers never change, and new ones may appear. Structs that the library hands out by
 * pointer may grow at the end, so do not allocate or copy them. Option structs may grow too: they
 * start with their size, which the TL_..._OPTIONS macros fill in, and zero is every default. */
#ifndef TIDELINE_H
#define TIDELINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TL_API __attribute__((visibility("default")))

/* The library's version, such as "0.2.0". */
TL_API const char *tl_library_version(void);

/* ---- Errors ---- */

enum tl_code {
    TL_OK = 0,

    /* The server's; docs/protocol.md says what each means. `not_leader` never reaches a caller. */
    TL_ERR_UNAVAILABLE = 1,
    TL_ERR_TIMEOUT = 2,
    TL_ERR_CANCELLED = 3,
    TL_ERR_SYNTAX_ERROR = 4,
    TL_ERR_INVALID_ARGUMENT = 5,
    TL_ERR_UNKNOWN_OBJECT = 6,
    TL_ERR_DUPLICATE_OBJECT = 7,
    TL_ERR_IN_USE = 8,
    TL_ERR_DOMAIN_MISMATCH = 9,
    TL_ERR_COMPACTED = 10,
    TL_ERR_TOO_FAR_AHEAD = 11,
    TL_ERR_OUT_OF_RANGE = 12,
    TL_ERR_OUTSIDE_READ_SET = 13,
    TL_ERR_HOLD_LOST = 14,
    TL_ERR_LIMIT_EXCEEDED = 15,
    TL_ERR_PERMISSION_DENIED = 16,
    TL_ERR_WRONG_CLUSTER = 17, /* only nodes of other clusters than the client's answer */
    TL_ERR_FENCED = 18,        /* another has claimed it: stop, and do not try again */
    TL_ERR_UPPER_MISMATCH = 19,

    /* The library's own. */
    TL_ERR_OTHER = 100,        /* a newer server's code; the error's `name` has it */
    TL_ERR_UNREACHABLE = 101,  /* no node answered. With nodes but no leader it is UNAVAILABLE */
    TL_ERR_PROTOCOL = 102,     /* the reply made no sense */
    TL_ERR_WENT_BACK = 103,    /* the log or a timeline is behind what this client has seen */
    TL_ERR_SESSION_LOST = 104, /* the session's state is gone for good: open a new client */
    TL_ERR_CLOSED = 105,       /* the client was closed with the call under way */
    TL_ERR_SYSTEM = 106,       /* no descriptor or thread was to be had */
};

/* A point in one time domain. The domain 0 does not exist: a zeroed timestamp is an absent one. */
struct tl_timestamp {
    uint32_t domain_id;
    int64_t ticks;
};

struct tl_error {
    enum tl_code code;
    const char *name;    /* such as "domain_mismatch" */
    const char *message; /* for a person. It may quote control characters: escape them */
    size_t position;     /* the place in the statement, in bytes from 1; or 0 */

    /* Of TL_ERR_COMPACTED: the collection (otherwise NULL), and its lowest valid timestamp. */
    const char *collection;
    struct tl_timestamp earliest;

    /* Of TL_ERR_UPPER_MISMATCH, beside `collection`: its upper, which is absent if it is closed. */
    struct tl_timestamp upper;
};

/* Why this thread's latest failed call failed. Never NULL. */
TL_API const struct tl_error *tl_last_error(void);

/* Such as "ok" or "timeout". Never NULL. */
TL_API const char *tl_code_name(enum tl_code code);

/* ---- Timestamps ---- */

/* Sets `*order` to -1, 0 or 1 as `a` is before, at or after `b`. Timestamps of two domains have no
 * order: that is TL_ERR_DOMAIN_MISMATCH. */
TL_API enum tl_code tl_compare(struct tl_timestamp a, struct tl_timestamp b, int *order);

/* TL_ERR_DOMAIN_MISMATCH unless `ts` is of that domain. */
TL_API enum tl_code tl_check_domain(struct tl_timestamp ts, uint32_t domain_id);

/* The functions below read, print and convert timestamps as the server does. They need no client,
 * and any thread may call them. One that fails leaves its result as it was. A timestamp that is not
 * of the domain given with it is TL_ERR_DOMAIN_MISMATCH.
 *
 * A named zone is read from this machine's $TZDIR or /usr/share/zoneinfo at its first use, and kept
 * until the process ends. One that is not there is TL_ERR_INVALID_ARGUMENT. TZ has no effect. */

/* The columns `id` and `type` of SHOW TIME DOMAINS. The built-in domain is {1, "TIMESTAMP(3)"}. */
struct tl_time_domain {
    uint32_t id;
    const char *type; /* such as "DateTime64(9, 'Asia/Tokyo')", "PG_LSN" or "COUNTER" */
};

/* Room for any timestamp or duration as text, with its NUL. */
enum { TL_TIME_TEXT_SIZE = 64 };

/* Reads "2026-12-25 17:00:00.123+09", "16/B374D848" and the like; digits alone are ticks. Nothing
 * is rounded or guessed: a local time that is skipped or repeated, or a digit finer than a tick, is
 * TL_ERR_INVALID_ARGUMENT. The spelling of another type is TL_ERR_DOMAIN_MISMATCH. */
TL_API enum tl_code tl_timestamp_parse(struct tl_time_domain domain, const char *text,
                                       struct tl_timestamp *ts);

/* Writes what tl_timestamp_parse() reads back. Too small a `size` is TL_ERR_INVALID_ARGUMENT. */
TL_API enum tl_code tl_timestamp_print(struct tl_time_domain domain, struct tl_timestamp ts,
                                       char *text, size_t size);

/* A token is a timestamp with its domain, as `::text` gives it: 25 letters and digits. */
enum { TL_TOKEN_SIZE = 26 };
TL_API void tl_timestamp_to_token(struct tl_timestamp ts, char token[TL_TOKEN_SIZE]);
TL_API enum tl_code tl_timestamp_from_token(const char *token, struct tl_timestamp *ts);

/* Between clock domains: exact toward higher precision, rounded toward minus infinity toward lower,
 * and TL_ERR_OUT_OF_RANGE if it does not fit. Two other domains are TL_ERR_DOMAIN_MISMATCH. */
TL_API enum tl_code tl_timestamp_cast(struct tl_time_domain from, struct tl_timestamp ts,
                                      struct tl_time_domain to, struct tl_timestamp *cast);

/* As tl_compare(), but two clock domains compare too: the lower precision is padded with zeros. */
TL_API enum tl_code tl_timestamp_compare(struct tl_time_domain a_domain, struct tl_timestamp a,
                                         struct tl_time_domain b_domain, struct tl_timestamp b,
                                         int *order);

/* Moves a clock's timestamp by a duration, which must be a whole number of its ticks. */
TL_API enum tl_code tl_timestamp_add(struct tl_time_domain domain, struct tl_timestamp ts,
                                     int64_t duration_ns, struct tl_timestamp *sum);

/* Reads "500ms", "1h30m", "1 hour", "01:30:00", "PT1H30M" or "-5s". */
TL_API enum tl_code tl_duration_from_text(const char *text, int64_t *duration_ns);

/* Writes "1h30m" or "-1.5s". INT64_MIN is TL_ERR_OUT_OF_RANGE. */
TL_API enum tl_code tl_duration_to_text(int64_t duration_ns, char *text, size_t size);

/* ---- Results ---- */

enum tl_datum_type {
    TL_DATUM_NIL = 0,
    TL_DATUM_BOOL = 1,
    TL_DATUM_INT = 2,
    TL_DATUM_TEXT = 3,
    TL_DATUM_JSON = 4, /* a list or a record of the history, in `text` */
};

/* One value of a statement's result. */
struct tl_datum {
    enum tl_datum_type type;
    int64_t integer;  /* of an INT; 0 or 1 for a BOOL */
    const char *text; /* of a TEXT or a JSON, with a NUL after it; otherwise NULL */
    size_t text_size;
};

struct tl_rowset {
    const char *tag; /* such as "SELECT 1" or "CREATE TIMELINE" */
    size_t column_count;
    const char *const *columns;
    size_t row_count;
    const struct tl_datum *values; /* values[row * column_count + column] */
    size_t notice_count;
    const char *const *notices;
    const char *const *types; /* of the columns, as ClickHouse writes them */
};

enum { TL_FRONTIER_CLOSED = 1, TL_FRONTIER_CONSTANT = 2, TL_FRONTIER_DROPPED = 4 };

/* A collection can be read at t when since <= t < upper. */
struct tl_frontier_pair {
    const char *collection;
    struct tl_timestamp since; /* absent for a constant collection */
    struct tl_timestamp upper; /* absent for a constant or a closed one */
    uint32_t flags;            /* TL_FRONTIER_... */
};

/* Room for a cluster's id, which is 16 hexadecimal digits, with its NUL. */
enum { TL_CLUSTER_ID_SIZE = 17 };

/* What one node says of itself. */
struct tl_member_status {
    const char *address;
    const char *role;   /* "leader", "follower", "candidate" or "proxy" */
    const char *leader; /* its address, or NULL */
    int64_t term;
    size_t member_count;
    const char *const *members;
    const char *waiting; /* why the node takes no part yet, or NULL */
    int64_t applied_index;
    int64_t snapshot_index;
    bool has_clock_lead; /* only the leader has */
    int64_t clock_lead_ms;
    const char *cluster; /* its id; NULL while the node does not know it */
    size_t ancestor_count;
    const char *const *ancestors; /* the clusters that it was restored or recovered from */
    int64_t clock_step_ms;        /* a step of its wall clock that it does not believe yet, or 0 */
    const char *version;          /* its release, such as "0.2.0"; NULL from 0.1.0 */
    bool serves;                  /* it leads, or has a live link to the leader */
    size_t displaced_count;
    const char *const *displaced; /* members whose address another has taken, as ADDRESS/ID */
};

/* What has become of the write that a token names. */
enum tl_write_state {
    TL_WRITE_OPEN = 1,     /* write at its timestamp, and then call tl_finish() */
    TL_WRITE_FINISHED = 2, /* an earlier attempt has done that */
    TL_WRITE_LOST = 3,     /* it was ended unfinished, and readers may have passed it */
};

/* Beside each field, the calls that fill it. The other fields are zero. */
struct tl_result {
    struct tl_timestamp ts; /* ts, next, next_for, next_once, reclock, read, acquire, hold */
    bool ready;             /* hold; and read, acquire: false only with `no_wait` */
    uint64_t hold;          /* acquire */
    size_t frontier_count;  /* advance, frontiers, watch */
    const struct tl_frontier_pair *frontiers;
    const struct tl_rowset *rows;          /* sql */
    const struct tl_member_status *status; /* status */
    uint64_t epoch;                        /* claim */
    enum tl_write_state write_state;       /* next_once */
    bool heartbeat; /* watch: nothing has moved, and there are no `frontiers` */
};

/* Does nothing for NULL. */
TL_API void tl_result_free(struct tl_result *result);

/* ---- Options ---- */

#define TL_NO_LEASE (-1)

struct tl_client_options {
    size_t size;
    const char *application; /* shown by SHOW SESSIONS */

    /* The deadline of a call that sets none. The default is 30 s. */
    int64_t timeout_ms;

    /* How long the session outlives silence, from 100 ms to 60 s. The default is 10 s. A longer
     * lease rides out longer outages, and holds compaction back for longer after a crash.
     *
     * With TL_NO_LEASE the session ends with its connection. If it had settings, temporary
     * timelines, a transaction or holds, every call from then on is TL_ERR_SESSION_LOST, and the
     * holds stand for the server's grace period. Otherwise the client goes on in a new session,
     * which does not know if a collection that the last one advanced has been replaced. */
    int64_t lease_ms;

    /* Sends each `ts` and `next` as a request of its own. */
    bool no_merging;

    /* More unfinished calls than this are TL_ERR_LIMIT_EXCEEDED. The default is 1,048,576. */
    size_t calls_max;

    /* The role to log in as. The defaults are the variables TIDELINE_USER and TIDELINE_PASSWORD. */
    const char *user;
    const char *password;

    /* A PEM file of the authorities to trust, or "system" for the system's. With it the client
     * speaks TLS, and checks that a node's certificate names the address dialled. The default is
     * the variable TIDELINE_TLS_CA. */
    const char *tls_ca;

    /* The id of the cluster to keep to. The default is the variable TIDELINE_CLUSTER, or else the
     * first cluster that the client meets. It passes over the nodes of any other, except that it
     * moves on for good to a cluster that was restored or recovered from its own. */
    const char *cluster;
};

#define TL_CLIENT_OPTIONS(...) \
    (&(struct tl_client_options){.size = sizeof(struct tl_client_options), __VA_ARGS__})

/* As a call's `timeout_ms`: wait for as long as the session's statement_timeout allows. While no
 * leader can be reached, the client's `timeout_ms` still applies. */
#define TL_TIMEOUT_SESSION (-1)

struct tl_canceller;

/* Every call takes these, or NULL. A call ignores the fields that are not for it. */
struct tl_call_options {
    size_t size;

    /* The default is the client's. It takes the place of the session's statement_timeout. */
    int64_t timeout_ms;

    struct tl_timestamp as_of;    /* read, acquire: exactly this timestamp */
    struct tl_timestamp at_least; /* read, acquire: this one, or the earliest valid after it */
    bool no_wait;                 /* read, acquire: return at once, and say whether it is ready */
    bool through;                 /* advance: each upper is one more than its timestamp */

    /* Called when the server has waited for a second, with what it waits for. */
    void (*on_waiting)(void *context, const char *message);

    /* Required by watch and by a SUBSCRIBE statement. It is given the present `frontiers` or
     * `rows`, and then each change; after a leader change, all of them again. The deadline covers
     * only the first. A spell without a leader is waited out, or with TL_TIMEOUT_SESSION is bound
     * by the client's `timeout_ms`. Return false to end the call with TL_OK. */
    bool (*on_update)(void *context, const struct tl_result *update);

    void *context; /* of the two callbacks above */

    struct tl_canceller *canceller; /* the blocking API only */

    struct tl_timestamp after; /* ts, read, acquire: the session's own choice, and at least this */
    const char *timeline;      /* read, acquire: on this timeline, whatever the session's is */

    /* advance, next_for, next_once, finish, bind, hold: act under this claim, in place of the
     * session's own. */
    uint64_t epoch;

    /* advance: one for each upper. Unless it is absent, the upper must be that beforehand, or the
     * call is TL_ERR_UPPER_MISMATCH. Such a call is never repeated. */
    const struct tl_timestamp *from;

    /* hold: its TTL, and its MAX HOLD LAG in ticks. 0 leaves one as it is, and INT64_MAX lifts it.
     */
    int64_t ttl_ms;
    int64_t max_hold_lag;

    /* watch: once nothing has moved for so long, `on_update` gets a `heartbeat`, which a majority
     * has confirmed. At least 10; or 0 for none. */
    int64_t progress_ms;
};

#define TL_CALL_OPTIONS(...) \
    (&(struct tl_call_options){.size = sizeof(struct tl_call_options), __VA_ARGS__})

/* One collection's progress, for `advance`. */
struct tl_upper {
    const char *collection;
    struct tl_timestamp ts;
    bool close; /* the collection is complete for all time, and `ts` is ignored */
};

/* ---- The blocking API ----
 *
 * Any number of threads may call at once, and their `ts` and `next` calls merge. The client has a
 * thread of its own, with all signals blocked, which keeps the lease while you are idle. Callbacks
 * run on the thread that made the call, and may make other calls.
 *
 * A function that fails leaves its outputs zeroed. An output that you do not need may be NULL. A
 * NULL `timeline` is the session's. */

struct tl_client;

/* `addresses` is "HOST:PORT,HOST:PORT,...": nodes, proxies or a balancer. The client stays with the
 * nearest that serves, and turns to the other members only if none does. NULL means the variable
 * TIDELINE_CONNECT, or else 127.0.0.1:6880. It connects at the first call, so use tl_ping() to
 * learn whether a cluster is there. */
TL_API enum tl_code tl_client_open(const char *addresses, const struct tl_client_options *options,
                                   struct tl_client **client);

/* Ends the session, which frees its holds at once, and waits at most a second for the leader to
 * hear of it. No call may be under way. Does nothing for NULL. */
TL_API void tl_client_close(struct tl_client *client);

/* Writes the id of the cluster that the client keeps to. False, with "", while it has been given
 * none and has met none. It makes no request. */
TL_API bool tl_cluster_id(struct tl_client *client, char id[TL_CLUSTER_ID_SIZE]);

/* Returns once a leader has confirmed that it leads. */
TL_API enum tl_code tl_ping(struct tl_client *client, const struct tl_call_options *options);

/* A timestamp that is at least every one that the timeline returned before. */
TL_API enum tl_code tl_ts(struct tl_client *client, const char *timeline,
                          const struct tl_call_options *options, struct tl_timestamp *ts);

/* Reserves `count` consecutive write timestamps, unique in their domain. */
TL_API enum tl_code tl_next(struct tl_client *client, const char *timeline, int64_t count,
                            const struct tl_call_options *options, struct tl_timestamp *first);

/* As tl_next(), and opens a write on collections with UPPER AUTO: no read of them at or above
 * `first` is ready until tl_finish(). A leader change opens no second write. If the call fails, the
 * library finishes whatever it may have opened, unless the client is closed or lost before a leader
 * is reached, or has no lease and the request outlives its connection. SHOW WRITES then lists the
 * write as orphaned. */
TL_API enum tl_code tl_next_for(struct tl_client *client, const char *timeline, int64_t count,
                                const char *const *collections, size_t collection_count,
                                const struct tl_call_options *options, struct tl_timestamp *first);

/* As tl_next_for(), under a token of 1 to 255 bytes. Any client of the same role may repeat the
 * call until ten minutes after the write has ended. It gets the same `first`, opens nothing, and
 * learns the write's `state`. If the call fails, the library finishes nothing: repeat it. */
TL_API enum tl_code tl_next_once(struct tl_client *client, const char *timeline, int64_t count,
                                 const char *const *collections, size_t collection_count,
                                 const char *token, const struct tl_call_options *options,
                                 struct tl_timestamp *first, enum tl_write_state *state);

/* Ends the open write that begins at `first`, whoever opened it. Call it once the store has all of
 * the write, or will never take more of it. It succeeds if the write has already ended. If no
 * leader answers in time, the library goes on trying for as long as the client is open. */
TL_API enum tl_code tl_finish(struct tl_client *client, struct tl_timestamp first,
                              const struct tl_call_options *options);

/* Records that everything before `from` in one domain is visible by `to` in another. Both must be
 * above those of the latest binding between the two, unless this repeats a binding. */
TL_API enum tl_code tl_bind(struct tl_client *client, struct tl_timestamp from,
                            struct tl_timestamp to, const struct tl_call_options *options);

/* The timestamp in the domain of this name by which `from` is visible. It waits for a binding. */
TL_API enum tl_code tl_reclock(struct tl_client *client, struct tl_timestamp from,
                               const char *domain, const struct tl_call_options *options,
                               struct tl_timestamp *to);

/* Makes every later timestamp of the timeline at least `ts`. */
TL_API enum tl_code tl_finalize(struct tl_client *client, const char *timeline,
                                struct tl_timestamp ts, const struct tl_call_options *options);

/* Selects the timestamp at which to read the collections, and waits until it is ready. In any list
 * of collections, "schema.*" stands for all of that schema. */
TL_API enum tl_code tl_read(struct tl_client *client, const char *const *collections, size_t count,
                            const struct tl_call_options *options, struct tl_timestamp *ts,
                            bool *ready);

/* As tl_read(), and keeps the collections readable at `ts` until tl_release(). If the call fails,
 * no hold stays behind. */
TL_API enum tl_code tl_acquire(struct tl_client *client, const char *const *collections,
                               size_t count, const struct tl_call_options *options,
                               struct tl_timestamp *ts, bool *ready, uint64_t *hold);

/* TL_ERR_HOLD_LOST says that the hold had ended early, so what was read under it is suspect.
 * TL_ERR_UNAVAILABLE says that no leader could tell. Whatever it returns, the hold is given up: if
 * no leader is reached in time, the library ends the hold once one is. */
TL_API enum tl_code tl_release(struct tl_client *client, uint64_t hold,
                               const struct tl_call_options *options);

/* For how much longer the hold is sure to stand if nothing more is heard from the cluster. It is 0
 * for a hold that is released, lost or in doubt, and for any hold of a session without a lease.
 * Doubt passes if the session is resumed in time. Time for which the machine was suspended counts.
 * It makes no request. */
TL_API int64_t tl_trusted_ms(struct tl_client *client, uint64_t hold);

/* CREATE OR ADVANCE HOLD: makes the named hold at `ts` or moves it there, and starts its TTL again.
 * It outlives the session. TL_ERR_HOLD_LOST says that it has passed its TTL or its MAX HOLD LAG,
 * and stays so until DROP HOLD. */
TL_API enum tl_code tl_hold(struct tl_client *client, const char *name,
                            const char *const *collections, size_t count, struct tl_timestamp ts,
                            const struct tl_call_options *options);

/* Makes this session the owner of the collections and the named holds. They then change only under
 * `epoch`, which the session supplies unasked, and any other call on them is TL_ERR_FENCED. Epochs
 * rise in the cluster, so a store can fence with them too. It is never repeated. With TL_NO_LEASE
 * the session forgets its claims when its connection breaks, so give the option `epoch`. */
TL_API enum tl_code tl_claim(struct tl_client *client, const char *const *collections, size_t count,
                             const char *const *holds, size_t hold_count,
                             const struct tl_call_options *options, uint64_t *epoch);

/* Reports progress, all or nothing. `stale` gets the frontiers of the collections that were
 * further on already. */
TL_API enum tl_code tl_advance(struct tl_client *client, const struct tl_upper *uppers,
                               size_t count, const struct tl_call_options *options,
                               struct tl_result **stale);

TL_API enum tl_code tl_frontiers(struct tl_client *client, const char *const *collections,
                                 size_t count, const struct tl_call_options *options,
                                 struct tl_result **result);

/* Gives `on_update` the collections' frontiers as they move, until it returns false or the call is
 * cancelled. A callback that falls 64 MiB behind ends the call with TL_ERR_LIMIT_EXCEEDED. */
TL_API enum tl_code tl_watch(struct tl_client *client, const char *const *collections, size_t count,
                             const struct tl_call_options *options);

/* Runs one statement. SUBSCRIBE behaves as tl_watch() does: all of its rows go to `on_update`, and
 * `*result` stays NULL. Other statements never call `on_update`. */
TL_API enum tl_code tl_sql(struct tl_client *client, const char *statement,
                           const struct tl_call_options *options, struct tl_result **result);

/* The id of the time domain of this name. */
TL_API enum tl_code tl_find_domain(struct tl_client *client, const char *name,
                                   const struct tl_call_options *options, uint32_t *domain_id);

/* Asks the one node at `address` about itself. It needs no client and no leader, and tries once:
 * a node that is down or silent is TL_ERR_UNREACHABLE. It takes a node of any cluster. The one
 * option it uses is `timeout_ms`. */
TL_API enum tl_code tl_status(const char *address, const struct tl_call_options *options,
                              struct tl_result **result);

/* A canceller ends a blocking call from outside. It serves one call at a time. */
TL_API struct tl_canceller *tl_canceller_new(void);
TL_API void tl_canceller_free(struct tl_canceller *canceller);

/* Ends the call that has this canceller with TL_ERR_CANCELLED, and every later one until
 * tl_canceller_reset(). It is safe in any thread and in a signal handler. */
TL_API void tl_cancel(struct tl_canceller *canceller);
TL_API void tl_canceller_reset(struct tl_canceller *canceller);

/* ---- The asynchronous API ----
 *
 * The same calls on your libevent loop. Use a client only from the thread that runs the loop, and
 * keep the loop turning, or the lease lapses. Calls take effect in the order made. Those made in
 * one pass of the loop go out in one write, where neighbouring `ts` or `next` calls on the same
 * timeline can become one request.
 *
 * Each function returns the call's id, and `done` is then called exactly once, never before the
 * function returns. Or it returns 0, tl_last_error() says why, and `done` is not called. A callback
 * may make calls, cancel them, and close the client. */

struct event_base;
struct tl_async;

/* Exactly one of `error` and `result` is NULL. */
typedef void tl_done_fn(void *context, const struct tl_error *error,
                        const struct tl_result *result);

TL_API enum tl_code tl_async_open(struct event_base *base, const char *addresses,
                                  const struct tl_client_options *options, struct tl_async **async);

/* Ends unfinished calls with TL_ERR_CLOSED, and sends the leader word that the session is over
 * without waiting for an answer. From a callback, this happens once the callback has returned.
 * Close the client before freeing its loop. Does nothing for NULL. */
TL_API void tl_async_close(struct tl_async *async);

/* Ends the call with TL_ERR_CANCELLED in a later callback, unless its reply comes first. Does
 * nothing if it has ended. */
TL_API void tl_async_cancel(struct tl_async *async, uint64_t call);

TL_API bool tl_async_cluster_id(struct tl_async *async, char id[TL_CLUSTER_ID_SIZE]);
TL_API int64_t tl_async_trusted_ms(struct tl_async *async, uint64_t hold);

TL_API uint64_t tl_async_ping(struct tl_async *async, const struct tl_call_options *options,
                              tl_done_fn *done, void *context);
TL_API uint64_t tl_async_ts(struct tl_async *async, const char *timeline,
                            const struct tl_call_options *options, tl_done_fn *done, void *context);
TL_API uint64_t tl_async_next(struct tl_async *async, const char *timeline, int64_t count,
                              const struct tl_call_options *options, tl_done_fn *done,
                              void *context);
TL_API uint64_t tl_async_next_for(struct tl_async *async, const char *timeline, int64_t count,
                                  const char *const *collections, size_t collection_count,
                                  const struct tl_call_options *options, tl_done_fn *done,
                                  void *context);
TL_API uint64_t tl_async_next_once(struct tl_async *async, const char *timeline, int64_t count,
                                   const char *const *collections, size_t collection_count,
                                   const char *token, const struct tl_call_options *options,
                                   tl_done_fn *done, void *context);
TL_API uint64_t tl_async_finish(struct tl_async *async, struct tl_timestamp first,
                                const struct tl_call_options *options, tl_done_fn *done,
                                void *context);
TL_API uint64_t tl_async_bind(struct tl_async *async, struct tl_timestamp from,
                              struct tl_timestamp to, const struct tl_call_options *options,
                              tl_done_fn *done, void *context);
TL_API uint64_t tl_async_reclock(struct tl_async *async, struct tl_timestamp from,
                                 const char *domain, const struct tl_call_options *options,
                                 tl_done_fn *done, void *context);
TL_API uint64_t tl_async_finalize(struct tl_async *async, const char *timeline,
                                  struct tl_timestamp ts, const struct tl_call_options *options,
                                  tl_done_fn *done, void *context);
TL_API uint64_t tl_async_read(struct tl_async *async, const char *const *collections, size_t count,
                              const struct tl_call_options *options, tl_done_fn *done,
                              void *context);
TL_API uint64_t tl_async_acquire(struct tl_async *async, const char *const *collections,
                                 size_t count, const struct tl_call_options *options,
                                 tl_done_fn *done, void *context);
TL_API uint64_t tl_async_release(struct tl_async *async, uint64_t hold,
                                 const struct tl_call_options *options, tl_done_fn *done,
                                 void *context);
TL_API uint64_t tl_async_hold(struct tl_async *async, const char *name,
                              const char *const *collections, size_t count, struct tl_timestamp ts,
                              const struct tl_call_options *options, tl_done_fn *done,
                              void *context);
TL_API uint64_t tl_async_claim(struct tl_async *async, const char *const *collections, size_t count,
                               const char *const *holds, size_t hold_count,
                               const struct tl_call_options *options, tl_done_fn *done,
                               void *context);
TL_API uint64_t tl_async_advance(struct tl_async *async, const struct tl_upper *uppers,
                                 size_t count, const struct tl_call_options *options,
                                 tl_done_fn *done, void *context);
TL_API uint64_t tl_async_frontiers(struct tl_async *async, const char *const *collections,
                                   size_t count, const struct tl_call_options *options,
                                   tl_done_fn *done, void *context);
TL_API uint64_t tl_async_watch(struct tl_async *async, const char *const *collections, size_t count,
                               const struct tl_call_options *options, tl_done_fn *done,
                               void *context);
TL_API uint64_t tl_async_sql(struct tl_async *async, const char *statement,
                             const struct tl_call_options *options, tl_done_fn *done,
                             void *context);
TL_API uint64_t tl_async_status(struct tl_async *async, const char *address,
                                const struct tl_call_options *options, tl_done_fn *done,
                                void *context);

/* ---- A C type per time domain ----
 *
 *     TL_DOMAIN_TYPE(lsn)
 *     TL_DOMAIN_TYPE(millis)
 *
 * declares the types `struct lsn` and `struct millis`, and passing one for the other does not
 * compile. Values go in and out by value, since C only warns about a pointer of the wrong type.
 * Which domain a type stands for is settled at run time by lsn_find(), and checked in each call.
 *
 *     lsn_find(client, "pg", options, &code)                  the domain: a struct lsn_domain
 *     lsn_at(domain, ticks)                                   a value of your own
 *     lsn_from(domain, timestamp, &code)                      a plain timestamp, checked
 *     lsn_compare(a, b, &order)
 *     lsn_ts(client, domain, timeline, options, &code)
 *     lsn_next(client, domain, timeline, count, options, &code)
 *     lsn_read(client, domain, collections, count, options, &code)
 *     lsn_finalize(client, timeline, value, options)
 *     lsn_advance(client, collection, value, options)
 *
 * Those that take `&code` return an absent value on failure. For any other call, `value.ts` is the
 * plain timestamp. */
#define TL_TYPED_ static inline __attribute__((unused))

#define TL_DOMAIN_TYPE(type)                                                                       \
    struct type {                                                                                  \
        struct tl_timestamp ts;                                                                    \
    };                                                                                             \
    struct type##_domain {                                                                         \
        uint32_t id;                                                                               \
    };                                                                                             \
    TL_TYPED_ struct type##_domain type##_find(struct tl_client *client, const char *name,         \
                                               const struct tl_call_options *options,              \
                                               enum tl_code *code) {                               \
        struct type##_domain domain;                                                               \
        *code = tl_find_domain(client, name, options, &domain.id);                                 \
        return domain;                                                                             \
    }                                                                                              \
    TL_TYPED_ struct type type##_at(struct type##_domain domain, int64_t ticks) {                  \
        struct type value = {{domain.id, ticks}};                                                  \
        return value;                                                                              \
    }                                                                                              \
    TL_TYPED_ struct type type##_from(struct type##_domain domain, struct tl_timestamp ts,         \
                                      enum tl_code *code) {                                        \
        struct type absent = {{0, 0}};                                                             \
        *code = tl_check_domain(ts, domain.id);                                                    \
        return *code == TL_OK ? type##_at(domain, ts.ticks) : absent;                              \
    }                                                                                              \
    TL_TYPED_ struct type type##_reply_(struct type##_domain domain, struct tl_timestamp ts,       \
                                        enum tl_code *code) {                                      \
        struct type absent = {{0, 0}};                                                             \
        return *code == TL_OK ? type##_from(domain, ts, code) : absent;                            \
    }                                                                                              \
    TL_TYPED_ enum tl_code type##_compare(struct type a, struct type b, int *order) {              \
        return tl_compare(a.ts, b.ts, order);                                                      \
    }                                                                                              \
    TL_TYPED_ struct type type##_ts(struct tl_client *client, struct type##_domain domain,         \
                                    const char *timeline, const struct tl_call_options *options,   \
                                    enum tl_code *code) {                                          \
        struct tl_timestamp ts;                                                                    \
        *code = tl_ts(client, timeline, options, &ts);                                             \
        return type##_reply_(domain, ts, code);                                                    \
    }                                                                                              \
    TL_TYPED_ struct type type##_next(struct tl_client *client, struct type##_domain domain,       \
                                      const char *timeline, int64_t count,                         \
                                      const struct tl_call_options *options, enum tl_code *code) { \
        struct tl_timestamp ts;                                                                    \
        *code = tl_next(client, timeline, count, options, &ts);                                    \
        return type##_reply_(domain, ts, code);                                                    \
    }                                                                                              \
    TL_TYPED_ struct type type##_read(struct tl_client *client, struct type##_domain domain,       \
                                      const char *const *collections, size_t count,                \
                                      const struct tl_call_options *options, enum tl_code *code) { \
        struct tl_timestamp ts;                                                                    \
        *code = tl_read(client, collections, count, options, &ts, NULL);                           \
        return type##_reply_(domain, ts, code);                                                    \
    }                                                                                              \
    TL_TYPED_ enum tl_code type##_finalize(struct tl_client *client, const char *timeline,         \
                                           struct type value,                                      \
                                           const struct tl_call_options *options) {                \
        return tl_finalize(client, timeline, value.ts, options);                                   \
    }                                                                                              \
    TL_TYPED_ enum tl_code type##_advance(struct tl_client *client, const char *collection,        \
                                          struct type value,                                       \
                                          const struct tl_call_options *options) {                 \
        struct tl_upper upper = {collection, value.ts, false};                                     \
        return tl_advance(client, &upper, 1, options, NULL);                                       \
    }

#ifdef __cplusplus
}
#endif

#endif

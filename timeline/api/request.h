/* The one typed request that every front end produces, so that each rule is written once.
 *
 * A request borrows its strings and arrays for the length of the call. Zeroed fields are
 * absent ones. Names are exact: folding their case is the statement parser's business. */
#ifndef TL_TIMELINE_API_REQUEST_H
#define TL_TIMELINE_API_REQUEST_H

#include "oracle/time/type.h"
#include "timeline/api/request_kinds.h"

enum { TL_NAME_SIZE_MAX = 255 };

/* In a list of collections, "schema.*" stands for all of that schema. */
struct tl_names {
    const struct tl_str *items;
    size_t count;
};

/* A distance in time. Which forms make sense depends on the domain where it is used. */
struct tl_amount {
    enum tl_amount_form {
        TL_AMOUNT_ABSENT,
        TL_AMOUNT_TICKS,
        TL_AMOUNT_DURATION, /* in nanoseconds */
        TL_AMOUNT_FOREVER,  /* FOREVER, NONE or OFF: no bound */
    } form;
    int64_t value;
};

/* A timestamp as it was written. It takes the domain of the place where it stands. */
struct tl_time_expr {
    enum tl_time_form {
        TL_TIME_ABSENT,
        TL_TIME_PAIR,    /* domain_id and ticks, from RPC or a token */
        TL_TIME_INTEGER, /* ticks */
        TL_TIME_TEXT,    /* text, without its quotes */
        TL_TIME_TS,      /* ts(), or ts('timeline') with the name in text */
        TL_TIME_NOW,     /* now() */
        TL_TIME_NESTED,  /* inner, which has a cast or an offset of its own */
    } form;
    uint32_t domain_id;
    bool from_driver; /* a parameter, or an integer with a type: how a `ts` column comes back */
    int64_t ticks;
    struct tl_str text;
    const struct tl_time_expr *inner;
    struct tl_str cast;      /* the name after :: */
    struct tl_amount offset; /* added to it; negative after a minus sign */
};

enum tl_switch { TL_SWITCH_ABSENT, TL_SWITCH_ON, TL_SWITCH_OFF };
enum tl_policy { TL_POLICY_ABSENT, TL_POLICY_FRESH, TL_POLICY_FAST, TL_POLICY_APPLIED };

/* The list in parentheses of a CREATE or an ALTER. The parser lets through only those that the
 * statement takes. */
struct tl_options {
    struct tl_time_type type; /* CREATE TIME DOMAIN, where it is required */
    struct tl_amount max_drift;
    struct tl_amount max_jump;

    struct tl_str domain; /* CREATE TIMELINE and CREATE COLLECTION */

    enum tl_policy policy; /* a timeline's */
    struct tl_amount max_staleness;
    bool has_collections; /* with an empty list, from COLLECTIONS ALL: the whole domain */
    struct tl_names collections;
    enum tl_switch read_holds;
    struct tl_amount max_hold_lag; /* also a collection's and a hold's */

    struct tl_time_expr since; /* a collection's */
    struct tl_time_expr upper; /* CREATE only */
    bool upper_auto;           /* in its place */
    struct tl_amount write_timeout;
    struct tl_amount retain_history;
    bool has_inputs; /* the list may be empty */
    struct tl_names inputs;

    struct tl_amount ttl; /* a hold's, or a timeline's */
};

/* One collection's progress. */
struct tl_report {
    struct tl_str collection;
    struct tl_time_expr upper;       /* absent: the collection is closed */
    bool through;                    /* the upper is one more than this */
    const struct tl_time_expr *from; /* what the upper must be beforehand; or NULL */
};

/* Names a `next` that opens a write, so that a client which lost the reply can ask again, or have
 * the write finished. */
struct tl_write_token {
    uint64_t session; /* the one that first sent it; or 0 for this one */
    uint64_t number;  /* 0: there is no token */
};

/* An item of a leased session's state, as the client keeps it. With NULL data it is gone. */
struct tl_resume_item {
    uint64_t key;
    struct tl_str bytes;
};

/* Who the node has found a client to be. */
struct tl_login {
    struct tl_str role;     /* empty if it has not logged in */
    struct tl_str verifier; /* the one that its password matched */
};

#define TL_ADMIN_ROLE "admin"

/* These numbers are stored. docs/roles.md says what each allows. */
enum tl_privilege {
    TL_MAY_WRITE = 1,
    TL_MAY_ADVANCE = 2,
    TL_MAY_USE = 4,
    TL_MAY_HOLD = 8,
    TL_MAY_MANAGE = 16,
    TL_MAY_ADMINISTER = 32,
    TL_MAY_ALL = 63,
};

enum tl_grant_scope {
    TL_ON_CLUSTER = 0,
    TL_ON_DOMAIN = 1,
    TL_ON_COLLECTION = 2,
    TL_ON_TIMELINE = 3
};

/* A batch in a cluster's log, and the leader that wrote it (timeline/catalog/epoch.h). */
struct tl_log_position {
    uint64_t index, epoch;
};

struct tl_hello {
    struct tl_str user, password; /* as the client gave them; the node makes `login` of them */
    struct tl_login login;
    struct tl_str application;
    int64_t lease_ms;

    uint64_t cluster; /* that the client keeps to; or 0 */
    bool has_seen;    /* the client keeps a position in the log, and is to be told of later ones */
    struct tl_log_position seen;
    uint64_t session; /* to resume; or 0 */
    uint64_t attempt;
    bool abandon_holds;
    const struct tl_resume_item *resume_items;
    size_t resume_item_count;

    uint32_t process; /* what pg_backend_pid() gives the client; or 0 */

    /* These are set when a gateway resumes a session behind its client's back. `attempt` then is
     * the client's latest, and `lease_ms` is 0 unless the client took a lease. */
    uint64_t carry;    /* rises with each such resume by that gateway */
    uint64_t next_key; /* as the latest reply had it */
    /* A COMMIT, ROLLBACK or `release` may have run unanswered, and every such one comes next. */
    bool ends_again;
};

enum tl_as_of {
    TL_AS_OF_ABSENT,
    TL_AS_OF_EXACTLY,  /* `time`; also CREATE HOLD's AT */
    TL_AS_OF_AT_LEAST, /* `time` */
    TL_AS_OF_HOLD,     /* the hold in `name` */
    TL_AS_OF_EARLIEST, /* CREATE HOLD's AT EARLIEST */
    TL_AS_OF_AFTER,    /* the session's own choice, and at least `time` */
};

enum tl_setting {
    TL_SETTING_ALL, /* RESET ALL and SHOW ALL */
    TL_SETTING_TIMELINE,
    TL_SETTING_SESSION_TIMELINE,
    TL_SETTING_TRANSACTION_ISOLATION,
    TL_SETTING_STATEMENT_TIMEOUT,
    TL_SETTING_APPLICATION_NAME,
    TL_SETTING_IDLE_TIMEOUT,
};

#define TL_SETTINGS (TL_SETTING_IDLE_TIMEOUT + 1)

/* These numbers are in the state that a client keeps. */
enum tl_isolation { TL_STRICT_SERIALIZABLE = 0, TL_SERIALIZABLE = 1, TL_STRONG_SESSION = 2 };

enum tl_listing {
    TL_LIST_DOMAINS,
    TL_LIST_TIMELINES,
    TL_LIST_COLLECTIONS,
    TL_LIST_HOLDS,
    TL_LIST_WRITES,
    TL_LIST_SESSIONS,
    TL_LIST_MEMBERS,
    TL_LIST_ROLES,
    TL_LIST_LOST_HOLDS,
};

/* The outcomes that make a comparison true: `<=` is TL_LESS | TL_EQUAL. */
enum { TL_LESS = 1, TL_EQUAL = 2, TL_GREATER = 4 };

/* Which request a reply answers, and in what shape. It outlives a request that waits. */
struct tl_ticket {
    uint64_t id;
    uint32_t serial; /* its gateway's, which tells apart requests that a client gave one id */
    enum tl_request_kind kind : 8;
    bool statement;   /* it came as text, and its reply is a table */
    bool streamed;    /* its client takes a long table in parts */
    bool suspendable; /* and may leave it unread while it runs other requests */
    bool as_token;    /* ::text: its timestamp is shown as a token, and nothing else is */
    bool extended;    /* its rows have one more column: the `state` of a TOKEN, or `heartbeat` */
};

/* The time domain that a caller expects: its name, and any id that it has had. */
struct tl_guard {
    struct tl_str name;
    uint32_t id; /* 0 if any domain will do */
};

struct tl_request {
    struct tl_ticket ticket;
    struct tl_str name;
    union {
        int64_t count;         /* of timestamps */
        uint64_t hold_id;      /* to release */
        uint64_t cancelled_id; /* the request to cancel */
        uint64_t session_id;   /* to drop */
        int64_t offset;        /* in a backup */
        int64_t duration_ns;   /* a timeout's new setting; or 0 for none */
        int64_t integer;       /* to echo */
        int64_t branch;        /* of a restart; or 0 */
        int64_t heartbeat_ns;  /* the PROGRESS of a watch; or 0 */
        int64_t privileges;    /* a set of enum tl_privilege */
        int64_t comparison;    /* a set of TL_LESS, TL_EQUAL and TL_GREATER */
    };
    int64_t timeout_ns; /* how long it may wait; or 0 for the session's statement_timeout */
    int64_t waited_ns;  /* how much of that went by before a gateway repeated it */
    uint32_t process;   /* of the session to drop, in place of its id; or 0 */
    bool progress;      /* after a second's wait, say what for */
    /* Of a statement in a pipeline, for the node to enforce: nothing behind it runs until it has
     * been answered, and it is skipped unless the one with the id `after`, if any, succeeded. */
    bool pipelined;
    uint64_t after;
    bool no_wait;
    bool lenient;    /* IF EXISTS, or IF NOT EXISTS */
    bool implied;    /* a SET that the client did not send, so it chooses nothing anew */
    bool or_advance; /* CREATE OR ADVANCE HOLD */
    bool cascade;
    bool temporary;
    bool local; /* SET LOCAL */
    bool constant;
    bool tracked; /* it opens a write on `names` */
    bool merged;  /* its client made this `next` of several calls */
    enum tl_as_of as_of;
    enum tl_setting setting;
    enum tl_isolation isolation;
    enum tl_listing listing;
    enum tl_grant_scope scope;
    struct tl_str password;
    struct tl_names names;
    struct tl_names holds; /* to claim */
    uint64_t epoch;        /* of a claim; or 0 for the session's own */
    struct tl_write_token token;
    struct tl_str token_text;        /* in its place: one that outlasts the session and the write */
    const struct tl_time_expr *time; /* or NULL */
    const struct tl_time_expr *other; /* or NULL */
    const struct tl_report *reports;
    size_t report_count;
    struct tl_guard guard;         /* of all that it acts on */
    const struct tl_guard *guards; /* in its place, one for each report or name; or NULL */
    const struct tl_options *options;
    const struct tl_hello *hello;
    const struct tl_history_query *query;
};

enum tl_effect tl_request_effect(const struct tl_request *request);

/* Whether it could still be seen to have run if its answer were lost with its leader. A change to
 * the session could not, and nor could timestamps that no one got. */
bool tl_request_leaves_trace(const struct tl_request *request);

/* Whether it may wait for what only another client can bring about. */
static inline bool tl_request_awaits_others(enum tl_request_kind kind) {
    return kind == TL_REQUEST_READ || kind == TL_REQUEST_ACQUIRE ||
           kind == TL_REQUEST_CREATE_HOLD || kind == TL_REQUEST_RECLOCK;
}

/* How many collections and schemas it lists. */
static inline size_t tl_request_list_size(const struct tl_request *request) {
    return request->report_count > 0 ? request->report_count : request->names.count;
}

/* Whether a repeat of it would open a second write. */
static inline bool tl_request_lacks_token(const struct tl_request *request) {
    return request->tracked && request->token.number == 0 && request->token_text.data == NULL;
}

/* Whether it is a `ts` or a plain `next`, of which many can be answered as one. */
static inline bool tl_request_is_mergeable(const struct tl_request *request) {
    return !request->tracked && request->as_of == TL_AS_OF_ABSENT &&
           (request->ticket.kind == TL_REQUEST_TS || request->ticket.kind == TL_REQUEST_NEXT);
}

#endif

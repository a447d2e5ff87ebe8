/* A small world of numbered objects, the operations on it, and what they can come to. */
#ifndef TL_TESTS_TIMELINE_OP_H
#define TL_TESTS_TIMELINE_OP_H

#include "base/buf.h"
#include "base/error.h"
#include "base/number.h"
#include "timeline/api/request.h"

enum { CLOCK, LSN, COUNTER, DOMAINS };

/* Each domain has one timeline of each of these sorts, four collections, of which the first two
 * are in its schema, and one named hold. */
enum { GLOBAL, NAMED_A, NAMED_B, TEMPORARY, MZ_TEMP, SORTS };
enum { PER_DOMAIN = 4, COLLECTIONS = DOMAINS * PER_DOMAIN, TIMELINES = DOMAINS * SORTS };

/* What can be claimed: the collections, and then the named holds. */
enum { CLAIMABLES = COLLECTIONS + DOMAINS };

/* A session makes each read in one of its slots, which is busy while the read waits or holds. */
enum { SESSIONS = 4, SLOTS = 3 };

#define IS_LEASED(session) ((session) < 2)

/* Requests come at even ticks and sweeps at odd ones, so their order is never in doubt. */
enum { TICK_MS = 25, LEASE_MS = 3000, IDLE_TRANSACTION_MS = 4000, SESSION_HOLD_MS = 8000 };

#define START_MS INT64_C(1893456000000)
#define ABSENT INT64_MIN
#define FOREVER INT64_MAX

/* Sets are bit masks. */
#define BIT(i) (1U << (unsigned)(i))
#define HAS(set, i) (((set) & BIT(i)) != 0)
#define SCHEMA_OF(domain) (3U << (unsigned)((domain) * PER_DOMAIN))
#define ALL_OF(domain) (15U << (unsigned)((domain) * PER_DOMAIN))

/* With how often each is drawn. */
/* clang-format off */
#define OP_KINDS(X) \
    X(CREATE_COLLECTION, 10) X(ALTER_COLLECTION, 3) X(DROP_COLLECTION, 2) X(ADVANCE, 22) \
    X(CLOSE, 1) X(CREATE_TIMELINE, 7) X(ALTER_TIMELINE, 3) X(DROP_TIMELINE, 2) \
    X(CREATE_HOLD, 6) X(ALTER_HOLD, 1) X(ADVANCE_HOLD, 2) X(DROP_HOLD, 2) X(TS, 7) X(NEXT, 8) \
    X(FINALIZE, 6) X(READ, 20) X(ACQUIRE, 6) X(RELEASE, 5) X(CANCEL, 2) X(BEGIN, 5) \
    X(COMMIT, 5) X(SET_TIMELINE, 4) X(SET_SESSION_TIMELINE, 2) X(SET_ISOLATION, 4) \
    X(WATCH, 1) X(UNWATCH, 0) X(CONNECT, 0) X(RESUME, 0) X(DISCONNECT, 1) X(SLEEP, 14) \
    X(FAIL_OVER, 1) X(CLAIM, 2) X(UNCLAIM, 1) X(RESTART, 1) X(REBUILT, 3)
/* clang-format on */

enum op_kind {
#define OP_CONSTANT(name, weight) OP_##name,
    OP_KINDS(OP_CONSTANT)
#undef OP_CONSTANT
        OP_KIND_COUNT
};

/* A list of collections as it is written. */
struct list {
    bool given; /* and otherwise empty: the whole domain, or no inputs */
    bool schema;
    unsigned named;
};

struct op {
    enum op_kind kind;
    int serial, session, slot;
    int64_t sent_ms;
    int domain; /* of every timestamp below, of the schema, and of the named hold */
    int collection;
    int timeline; /* or -1 for the session's */
    unsigned timelines;
    struct list list;
    int64_t time, upper, retain, staleness, lag; /* each may be ABSENT; `upper` is also FROM */
    int64_t count, ttl_ms;
    uint64_t epoch;       /* or 0 */
    unsigned claimed;     /* by a CLAIM or an UNCLAIM */
    uint32_t forks_known; /* by its session, of the LSN domain */
    int64_t duration_ms;  /* a timeout or a sleep */
    enum tl_policy policy;
    enum tl_switch read_holds;
    enum tl_as_of as_of;
    enum tl_isolation isolation;
    bool no_wait, cascade, constant, through, abandon_holds;
    bool or_advance; /* of CREATE HOLD */
    bool observed;   /* it is made in a new session */
};

struct outcome {
    enum outcome_kind { NO_OUTCOME, DONE, WAITS, STAMP, READY, NOT_READY, REFUSED } kind;
    unsigned faults; /* the model names every reason, of which the engine must give one */
    int domain;
    int64_t ticks;
};

#define FAULT(code) BIT(TL_FAULT_##code)

extern const char *const domain_names[DOMAINS];
extern const char *const collection_names[COLLECTIONS];
extern const char *const timeline_names[TIMELINES];
extern const char *const op_names[OP_KIND_COUNT];

/* The claimable object that the operation changes; or -1. */
int op_subject(const struct op *op);

/* Appends the statement for `op`. Returns false if it is not one. */
bool op_spell(const struct op *op, struct tl_buf *text);

#endif

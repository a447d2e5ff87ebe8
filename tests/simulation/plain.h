/* Clients like a PostgreSQL driver: one connection to one gateway, no lease and no retry. Whatever
 * lasts through a change of leader does so by the gateway's doing. */
#ifndef TL_TESTS_PLAIN_H
#define TL_TESTS_PLAIN_H

#include "knowledge.h"
#include "line.h"

/* Those of one host mostly share a gateway, which can then merge their calls. */
enum { PLAIN_HOSTS = 2, PLAINS_PER_HOST = 3, PLAINS = PLAIN_HOSTS * PLAINS_PER_HOST };
enum { PLAIN_CALLS_MAX = 4 };

enum { OF_TRANSACTION, OF_ACQUIRE, PLAIN_HOLDS };
enum { OPENED_WRITES, MADE_COLLECTIONS, EFFECT_KINDS };

struct plain_call {
    const struct plain_operation *operation; /* NULL while the record is free */
    struct plain *plain;
    uint64_t id;
    int64_t started_ns;
    struct floors floors; /* when it started */
    bool too_late;        /* its session had been dropped by then */
    uint64_t repeats;     /* by its gateway, until then */
    bool waits, streams, cancelled, audits, ends_hold;
    char request[128]; /* its statement, for messages */
    int choice;
    int64_t number;
    int64_t ticks;        /* its first value, unless it takes its rows itself */
    uint64_t due, listed; /* effects, a bit for each */
};

/* One connection. */
struct plain {
    struct run *run;
    struct line line;
    const struct server *gateway;
    struct domain *domain;
    unsigned life;
    struct plain_call calls[PLAIN_CALLS_MAX];
    bool session_busy;
    bool cancelled; /* it has sent a CancelRequest, which may reach any statement */
    unsigned successes;
    bool in_session; /* a leader has answered it */

    int64_t session;      /* its id; or 0 if that is not known yet */
    bool doomed, dropped; /* a DROP SESSION has begun, and has succeeded */
    unsigned names;       /* that it has tried to set as application_name */
    unsigned name;        /* the number of the one in force; or 0 if that is not known */
    bool has_timeline, timeline_in_doubt;
    int64_t timeline_floor;
    enum transaction transaction;
    struct hold holds[PLAIN_HOLDS];

    bool subscribed, watching, watch_cancelled;
    uint64_t watch_id;
    int64_t watched_since, watched_latest;
};

struct plain_host {
    struct run *run;
    struct tl_sim_host *host;
    struct server *gateway;
    struct plain *plains;
    int64_t next_ns;
};

/* Requests that must take effect at most once, a bit for each. */
struct effects {
    unsigned begun, ended;
    uint64_t taken, refused;
    bool audited; /* they have been listed since the last one ended */
};

struct plains {
    struct plain all[PLAINS];
    struct plain_host hosts[PLAIN_HOSTS];
    unsigned lives;
    struct left_hold {
        struct hold hold;
        const struct domain *domain;
    } left[PLAINS][PLAIN_HOLDS]; /* by the last connection of each to have one */
    struct effects effects[EFFECT_KINDS];

    /* In the later phases no effect, drop or watch begins. */
    enum { PLAINS_ROAM, PLAINS_KEEP_WATCHES, PLAINS_DRAIN, PLAINS_CALM } phase;
    int64_t healed_ns;
    int64_t healed_latest[PLAINS]; /* of each one's watched collection, as known then */
};

enum ending { SUCCEEDED, REFUSED, UNKNOWN };

struct plain_operation {
    unsigned weight;
    bool uses_session;
    /* Adds the request, or returns false if it does not apply just now. */
    bool (*start)(struct plain_call *call);
    /* The rest may be NULL. */
    void (*finish)(struct plain_call *call, const struct line_reply *reply);
    void (*fail)(struct plain_call *call, enum ending ending);
    void (*take_row)(struct plain_call *call, struct tl_str row);
    const char *refusal; /* an error that it may get, beyond those that any call may */
};

static inline bool speaks_pg(const struct plain *plain) {
    return plain->line.pipe->speaks_pg;
}

/* plain.c */

/* On the hosts from `hosts` on. */
void plains_start(struct run *run, struct tl_sim_host *hosts);
void plains_stop(struct run *run);

/* It says no goodbye, and connects again later. */
void plain_hang_up(struct plain *plain);

/* Call the first when the faults have ended. The others must then come to be true, in turn. */
void plains_note_healing(struct run *run);
bool plain_watches_have_caught_up(struct run *run);
bool plains_are_served(struct run *run);

/* Returns true. */
bool plain_sql(struct plain_call *call, const char *format, ...) TL_PRINTF(2, 3);

/* A weight of 0 ends each list. The first two of the first are `ts` and `next`. */
extern const struct plain_operation plain_call_operations[], plain_session_operations[],
    plain_effect_operations[];

/* plain_calls.c */
void plain_take_update(struct plain *plain, struct tl_str row);
void plain_cancel_pg(struct plain *plain);

/* plain_sessions.c */
void plain_leave_holds(struct plain *plain);
void check_plain_holds(struct run *run);

/* plain_effects.c */
void effects_set_up(struct run *run);

#endif

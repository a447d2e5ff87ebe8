/* One seeded run: a cluster, its proxies, their clients, and faults. */
#ifndef TL_TESTS_RUN_H
#define TL_TESTS_RUN_H

#include "branches.h"
#include "driver.h"
#include "knowledge.h"
#include "plain.h"
#include "store.h"

enum { DOMAINS = 2, CALLS_MAX = 3, HOLDS_MAX = 2, NAMED_HOLDS_MAX = 16 };

/* The last of the clients are the writers, which use only the store. Before them come the
 * remakers, which use only the objects that they drop and make again. */
enum { CLIENTS = 8, REMAKERS = 2, WRITERS = 2 };

#define LEASE_MAX_MS 2000

/* What a run has seen happen. A sum over many runs shows that each check had something to check. */
/* clang-format off */
#define TALLIES(X) \
    X(owned_reports) X(fenced_reports) \
    X(calls) X(unknown_outcomes) X(epochs) X(snapshots) X(writes) X(ready_reads) \
    X(compacted_reads) X(holds_across_epochs) X(lost_holds) X(transactions) X(named_holds) \
    X(moved_feeds) X(lost_feeds) X(lagged_feeds) \
    X(catalog_checks) X(updates) X(tracked_writes) X(failed_opens) X(failed_finishes) \
    X(ready_store_reads) X(early_store_reads) X(bindings) X(exact_reclocks) X(folded_reclocks) \
    X(removals) X(lost_directories) X(merged_runs) X(strangers) X(claimed_addresses) X(copies) \
    X(rollbacks) X(glitches) X(sound_references) X(stale_references) X(graced_holds) \
    X(restarts) X(forked_lsns) X(moves) \
    X(plain_calls) X(pg_calls) X(proxied_calls) X(plain_doubts) X(plain_refusals) \
    X(carried_holds) X(left_holds) X(session_checks) X(dropped_sessions) X(cancels) \
    X(plain_updates) X(answers_in_parts) X(refused_effects) X(calm_transfers) \
    X(merged_calls) X(resumed_sessions) X(repeated_requests) X(doubted_requests)
/* clang-format on */

struct tallies {
#define TALLY_FIELD(name) uint64_t name;
    TALLIES(TALLY_FIELD)
#undef TALLY_FIELD
};

enum { FEEDS_MAX = 16 };

struct feed {
    struct hold hold; /* as far as it has been acknowledged */
    int64_t asked;    /* the highest time that any call has sent */
    int64_t ttl_ms;   /* 0 until it is first used */
    int64_t max_lag;
    bool lost; /* a client has been told so */
};

struct call {
    struct client *client; /* NULL while the record is free */
    const struct operation *operation;
    struct floors floors; /* when it started */
    int64_t private_floor;
    int64_t started_ns;
    int choice;           /* a timeline, a collection or a mode */
    unsigned collections; /* a bit for each */
    int64_t ticks;
    struct hold *hold;
    bool must_be_lost; /* of a feed */
};

/* The first two have no timelines. The rest are sets of timelines, a bit for each. */
enum { MODE_UNKNOWN = -1, MODE_STRICT = 0, MODE_SERIALIZABLE = 1 << GLOBAL };

enum { FOLLOWED, HELD, ADVANCED, REMADE_OBJECTS };

struct remade {
    struct domain domain;
    int64_t dropped_ns[REMADE_OBJECTS]; /* when the latest acknowledged DROP of each began */
    unsigned drops_begun[REMADE_OBJECTS], drops_answered[REMADE_OBJECTS];
};

/* A session's, to one of those objects. */
struct reference {
    bool made;
    bool stale; /* when its latest use began */
    int64_t made_ns;
    unsigned drops_answered; /* before it was made */
    uint64_t hold;
};

/* The collection that the remakers claim. */
struct owned {
    int64_t epoch; /* the highest acknowledged */
    int64_t upper; /* rises with each report that is sent */
    unsigned claims_begun, claims_answered;
};

/* What a client knows of its latest claim. */
struct tenure {
    int64_t epoch, upper;     /* each is 0 if it is unknown */
    unsigned claims_answered; /* before it began, and itself */
};

struct client {
    struct driver driver;
    struct run *run;
    struct domain *domain;
    unsigned life; /* from 1, and new at each restart */
    char name[NAME_SIZE];
    int64_t lease_ms;
    int64_t next_call_ns; /* by its own clock */
    uint64_t successes;
    int64_t served_ns; /* in true time, when the latest call to succeed began */
    struct call calls[CALLS_MAX];
    bool session_busy; /* a call that uses or changes the session's state is under way */
    bool session_lost;

    bool has_private;
    int64_t private_floor;
    int mode;
    struct hold holds[HOLDS_MAX];

    enum transaction transaction;
    struct hold transaction_hold;
    bool read_set_named; /* so it was selected at BEGIN, for every collection */
    struct call begun;

    bool watching;
    int64_t watched_since[COLLECTIONS];

    enum { SCRATCH_NONE, SCRATCH_MADE, SCRATCH_SEEN, SCRATCH_DROPPED } scratch;
    unsigned scratch_number;

    struct reference references[REMADE_OBJECTS];
    struct tenure tenure;
};

enum { PROBES_MAX = 32 };

struct probe {
    struct line line;
    uint64_t answered;
    int64_t floors[PROBES_MAX]; /* when each was asked */
    bool writes[PROBES_MAX];    /* it is a `next` */
};

struct prober {
    struct tl_sim_host *host;
    int64_t next_ns;
    struct probe probes[NODES_MAX + PROXIES_MAX];
};

struct run {
    struct world *world;
    struct prober prober;
    struct plains plains;
    struct domain domains[DOMAINS];
    struct store store;
    struct remade remade;
    struct owned owned;
    struct branches branches;
    char cluster[TL_CLUSTER_ID_SIZE];
    struct client clients[CLIENTS];
    unsigned lives;
    struct driver janitor; /* sets up and tidies up, and suffers no fault */
    int64_t think_ns;      /* the longest pause between a client's calls */

    struct hold named_holds[DOMAINS][NAMED_HOLDS_MAX];
    size_t named_hold_count[DOMAINS];
    struct feed feeds[DOMAINS][FEEDS_MAX];
    struct hold left_holds[CLIENTS][HOLDS_MAX]; /* by each, when it last crashed with no lease */
    unsigned scratch_count;
    struct tl_buf domain_ids; /* every one seen, as uint32_t */

    size_t wrong_clocks;                /* the first this many nodes' clocks may step */
    int64_t highest_wall_ns[NODES_MAX]; /* each node's, less true time */
    int64_t glitch_ns[NODES_MAX];       /* by which each wall clock is ahead just now */

    struct server *outgoing;  /* which the operator is replacing; or NULL */
    struct server *displaced; /* at whose address a stranger runs; or NULL */
    struct server *copied;    /* which was given a copy, and does not vote again yet; or NULL */
    int64_t moved_ns;         /* when members moved that the leader may not have found; or 0 */
    struct tl_sim_disk stranger_disk, displaced_disk, copies[NODES_MAX];

    uint64_t index_to_reach; /* by every node, once the faults have ended */

    struct tallies tallies;
    uint64_t digest; /* of every call's end */
};

static inline int64_t up_to(const struct run *run, int64_t most) {
    return tl_sim_between(run->world->sim, (struct tl_sim_range){0, most});
}

static inline bool chance(const struct run *run, unsigned percent) {
    return tl_sim_chance(run->world->sim, percent);
}

static inline struct server *any_gateway(const struct run *run) {
    return world_gateway(run->world,
                         (size_t)up_to(run, (int64_t)world_gateway_count(run->world) - 1));
}

/* client.c */

struct operation {
    unsigned weight;
    bool uses_session;
    /* Submits the call, or returns false if it does not apply just now. */
    bool (*start)(struct call *call);
    /* `error` is NULL, or a refusal. Returns false for a refusal that cannot be right. */
    bool (*finish)(struct call *call, const struct tl_error *error, const struct tl_result *result);
    /* For a call that may or may not have taken effect; or NULL. */
    void (*doubt)(struct call *call);
};

void client_start(struct client *client);
void client_restart(struct client *client, bool bye);

/* These return true. */
bool submit(struct call *call, struct tl_core_order order);
bool submit_sql(struct call *call, const char *format, ...) TL_PRINTF(2, 3);

/* The files *_calls.c. A weight of 0 ends each list. */
extern const struct operation oracle_operations[], read_operations[], hold_operations[],
    catalog_operations[], object_operations[], write_operations[], reclock_operations[],
    claim_operations[], capped_operations[], fork_operations[];

int64_t *timeline_floor(struct client *client, int timeline);
int64_t floor_at_start(const struct call *call, int timeline);
int64_t stalest_allowed(const struct call *call, int timeline);

/* Sets the call's `collections` to at least one, and returns how many it named. */
size_t pick_collections(struct call *call, const char *names[COLLECTIONS]);

/* Asks for the frontiers of every collection, which must not be below the call's floors. */
bool start_frontiers(struct call *call);
void check_frontiers_rose(const struct call *call, const struct tl_result *result);

/* Starts a read or an acquire of some collections, and checks what it selected. */
bool submit_read(struct call *call, enum tl_core_method method);
bool finish_read(struct call *call, const struct tl_error *error, const struct tl_result *result);

/* Whether any known `since` in `floors` has passed the hold. */
bool hold_is_passed(const struct hold *hold, const struct floors *floors);

/* The least true time that a span takes on clocks that drift. */
static inline int64_t surely_ns(int64_t span_ms) {
    return span_ms * MS / 100 * 98;
}

/* No known `since` may have passed a hold that its owner is entitled to trust. */
void check_holds(struct run *run);

/* The client is about to stop without `bye`. */
void leave_holds(struct client *client);

void remade_set_up(struct run *run);
void owned_set_up(struct run *run);
void store_set_up(struct run *run);
void branches_set_up(struct run *run);

/* No known frontier may have passed a write whose finish has not begun. */
void check_open_writes(struct run *run);

/* Asks a healthy cluster for each known binding that is not folded. */
void check_bindings_kept(struct run *run);

/* prober.c */
void prober_start(struct run *run, struct tl_sim_host *host);
void prober_stop(struct run *run);

/* strangers.c */

/* Founds the stranger's cluster. Call it before any server is started. */
void stranger_set_up(struct run *run);

/* Unless the members are changing. An `empty` one tries to found a cluster then and there. */
void stranger_arrive(struct run *run, struct server *server, bool empty);

/* The member gets its disk back, and is left stopped. */
void stranger_leave(struct run *run);

/* Empties a node of a healthy cluster, and starts it alone. It ends the run. */
void check_address_is_claimed(struct run *run);

/* Restarts two members at each other's addresses, unless the members are changing. */
void operator_swap(struct run *run, struct server *one, struct server *other);

/* copies.c. The first two do nothing while the members are changing. */
void copy_take(struct run *run);
bool copy_put_back(struct run *run, struct server *server);

/* Rolls a healthy cluster back. It ends the run. */
void check_rollback_is_noticed(struct run *run);

/* faults.c */
void faults_begin(struct run *run);
void faults_inject(struct run *run);
void faults_heal(struct run *run);

/* Begins a planned transfer, if this server leads. */
void hand_over_from(struct server *server);

/* The highest time that a majority's wall clocks can have shown so far. */
int64_t highest_majority_ns(struct run *run);

/* run.c */

/* Requires success, and returns the ticks. */
int64_t must(struct run *run, struct outcome outcome);

struct verdict {
    char violation[sizeof((struct world *)0)->violation]; /* or empty */
    uint64_t digest;
    struct tallies tallies;
};

struct verdict run_seed(uint64_t seed);

/* operator.c */

/* Begins to replace this server, unless that would take more than the cluster can spare. */
void operator_replace(struct run *run, struct server *server, bool loses_data);

/* Takes the next step of a replacement, if there is one. */
void operator_act(struct run *run);

/* Whether every server votes, on its own disk, and none is being replaced. */
bool members_are_settled(struct run *run);

bool operator_is_done(struct run *run);

#endif

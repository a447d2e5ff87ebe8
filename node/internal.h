/* The inside of a node, which its links share. */
#ifndef TL_NODE_INTERNAL_H
#define TL_NODE_INTERNAL_H

#include <sys/queue.h>

#include "base/number.h"
#include "node/handover.h"
#include "node/places.h"
#include "node/turns.h"
#include "rpc/server/decode.h"
#include "timeline/engine.h"

/* The longest that requests wait for an elected node to take office. */
#define TL_TAKING_OFFICE_MAX_NS TL_SECOND_NS

/* The lists that a link can be on. */
enum tl_link_list {
    TL_LINKS_ALL,
    TL_LINKS_HOLDING,   /* it has replies held back */
    TL_LINKS_RUNNABLE,  /* it may be able to go on with its input or its news */
    TL_LINKS_PARKED,    /* it waits for this node to take office */
    TL_LINKS_GATHERING, /* a large message is arriving; the longest stalled is first */
    TL_LINKS_CLOGGED,   /* its client has output to read; the longest stalled is first */
    TL_LINKS_STIRRED,   /* its owner should look at it */
    TL_LINK_LISTS
};

struct tl_link_entry {
    TAILQ_ENTRY(tl_link_entry) next;
    struct tl_link *link; /* NULL while it is not on the list */
};

/* Since the process started. */
struct tl_node_tally {
    uint64_t requests[TL_REQUEST_KINDS];
    uint64_t faults[TL_FAULT_CODES];
    uint64_t reigns;
    uint64_t rollbacks; /* clients that were refused for having seen more of the log */
    uint64_t batches;   /* proposed */
};

struct tl_node {
    struct tl_env *env;
    struct tl_config config; /* its numbers only */
    struct tl_replica *replica;
    int64_t replica_deadline_ns;
    struct tl_image image;
    struct tl_logins *logins;
    TAILQ_HEAD(, tl_mismatch) mismatches; /* oldest first */
    int64_t next_login_warning_ns, next_rollback_warning_ns;
    struct tl_buf failure; /* empty unless it has stopped */
    struct tl_node_tally tally;
    bool leaving;
    struct tl_handover handover;

    /* Of the present reign. */
    uint64_t reign;
    struct tl_engine *engine;        /* NULL while it does not serve */
    struct tl_engine *coming_engine; /* while it is loaded */
    uint64_t proposed;               /* batches */
    int64_t majority_offset_ns;
    uint64_t released_round, released_batch;

    struct tl_engine *past_engine; /* until it is taken apart */
    int64_t elected_ns;            /* since when it leads without a reign, or TL_NEVER */

    TAILQ_HEAD(, tl_link_entry) lists[TL_LINK_LISTS];
    size_t link_count;
    struct tl_places places;
    struct tl_turns turns;
    size_t buffered_bytes; /* of all links' input */
    size_t unread_bytes;   /* of the clogged links' output */

    struct tl_rpc_decoder decoder;
    struct tl_pg_link *pg_links; /* by process id */
    size_t pg_pooled_bytes;      /* as in rpc/pg/pg.h */

    LIST_HEAD(, tl_scan_waiter) scan_waiters;
    struct tl_reply query_reply;
    struct tl_fault query_fault;

    struct tl_arena scratch;
    struct tl_replica_status status;
    struct tl_cluster_state cluster;
};

int64_t tl_node_time_ns(const struct tl_node *node);

/* Valid until the next call. */
const struct tl_cluster_state *tl_node_cluster(struct tl_node *node);

/* reign.c */

/* Catches up with the replica's reign and with the clocks. Returns the monotonic time. */
int64_t tl_node_refresh(struct tl_node *node);

/* It has been elected and will serve in a moment, so requests should wait and not be refused. */
bool tl_node_is_taking_office(const struct tl_node *node);

/* Takes a step in loading the coming engine, or in dismantling the past one. Refresh first. */
void tl_reign_work(struct tl_node *node);

static inline bool tl_reign_has_work(const struct tl_node *node) {
    return node->coming_engine != NULL || node->past_engine != NULL;
}

void tl_reign_close(struct tl_node *node);

#endif

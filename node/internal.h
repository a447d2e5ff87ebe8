/* The inside of a node. */
#ifndef TL_NODE_INTERNAL_H
#define TL_NODE_INTERNAL_H

#include <sys/queue.h>

#include "base/number.h"
#include "node/handover.h"
#include "node/node.h"
#include "node/priority.h"
#include "timeline/engine.h"

/* The longest that a link waits for an elected node to activate. */
#define TL_ACTIVATION_MAX_NS TL_SECOND_NS

/* Since the process started. */
struct tl_node_tally {
    uint64_t requests[TL_REQUEST_KINDS];
    uint64_t leader_epochs; /* leader epochs that this node has activated */
    uint64_t batches;       /* proposed */
};

struct tl_node {
    struct tl_env *env;
    struct tl_config config; /* its numbers only */
    struct tl_replica *replica;
    int64_t replica_deadline_ns;
    struct tl_image image;
    struct tl_logins *logins;
    struct tl_verifier_text verifier;     /* that the latest `hello` matched */
    TAILQ_HEAD(, tl_mismatch) mismatches; /* oldest first */
    struct tl_buf failure;                /* empty unless it has stopped */
    struct tl_node_tally tally;
    bool leaving;
    struct tl_handover handover;
    struct tl_priority priority;

    /* Of the present leader epoch. */
    uint64_t leader_epoch;           /* 0 if there is none */
    struct tl_engine *engine;        /* NULL while it does not serve */
    struct tl_engine *coming_engine; /* while it is loaded */
    int64_t majority_offset_ns;

    struct tl_engine *past_engine; /* until it is taken apart */
    int64_t elected_ns;            /* since when it leads without serving, or TL_NEVER */

    struct tl_frontend frontend;
    struct tl_gateway *gateway;
    LIST_HEAD(, tl_channel) channels;
    TAILQ_HEAD(, tl_channel) catching_up; /* oldest first */

    LIST_HEAD(, tl_scan_waiter) scan_waiters;
    struct tl_reply query_reply;
    struct tl_fault query_fault;

    struct tl_replica_status status;
    struct tl_cluster_state cluster;
};

int64_t tl_node_time_ns(const struct tl_node *node);

static inline int64_t tl_node_election_timeout_ns(const struct tl_node *node) {
    return node->config.election_timeout_ms * TL_MILLISECOND_NS;
}

/* Valid until the next call. */
const struct tl_cluster_state *tl_node_cluster(struct tl_node *node);

/* Whether any reply of its engine waits for a read index or a commit. */
bool tl_node_is_holding(const struct tl_node *node);

/* leadership.c */

/* Catches up with the replica's leader epoch and with the clocks. Returns the monotonic time. */
int64_t tl_node_refresh(struct tl_node *node);

/* Whether the node has been elected and will serve in a moment. */
bool tl_node_is_activating(const struct tl_node *node);

/* Takes a step in loading the coming engine, or in dismantling the past one. Refresh first. */
void tl_leadership_work(struct tl_node *node);

static inline bool tl_leadership_has_work(const struct tl_node *node) {
    return node->coming_engine != NULL || node->past_engine != NULL;
}

void tl_leadership_close(struct tl_node *node);

#endif

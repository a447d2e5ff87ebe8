/* A planned change of leader, and a node's leaving.
 *
 * The leader stops running requests, gives up its lease, lowers its ceilings, and lets the replies
 * that it has made go out. Then it asks a voter that has its whole log to take over. The requests
 * that came meanwhile have had no effect, and their gateways take them to the successor. If any of
 * that takes too long, the leader goes on as before. */
#ifndef TL_NODE_HANDOVER_H
#define TL_NODE_HANDOVER_H

#include "node/node.h"

enum tl_handover_phase { TL_HANDOVER_NONE, TL_HANDOVER_DRAINING, TL_HANDOVER_ASKED };

/* Zeroed is none. */
struct tl_handover {
    enum tl_handover_phase phase;
    char successor[TL_ADDRESS_SIZE]; /* empty for any */
    uint64_t leader_epoch;
    uint64_t read_index; /* that the successor must have acknowledged */
    uint64_t batch;      /* that lowers the ceilings */
    int64_t until_ns;    /* the end of the draining */

    /* Once the node is leaving. */
    int64_t leave_ns; /* at the latest */
    bool left;
};

/* Only during a leader epoch. `address` may be NULL. It does nothing if that handover is under way.
 */
bool tl_handover_begin(struct tl_node *node, const char *address, struct tl_fault *fault);

/* Whether the leader has replies to send, or a batch to commit, before it can hand over. */
bool tl_handover_is_unsettled(const struct tl_node *node);

/* Call at the end of each run of the node. */
void tl_handover_run(struct tl_node *node);

int64_t tl_handover_deadline_ns(const struct tl_node *node);

#endif

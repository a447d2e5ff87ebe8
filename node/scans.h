/* Queries of the history, which any node answers from its own copy while the loop goes on. */
#ifndef TL_NODE_SCANS_H
#define TL_NODE_SCANS_H

#include "history/history.h"
#include "node/backend.h"

/* Part of whatever waits for a scan. */
struct tl_scan_waiter {
    /* Must call tl_scan_waiter_end(), which the outcome does not outlast. */
    void (*finished)(struct tl_scan_waiter *waiter, struct tl_scan_outcome outcome);

    struct tl_scan *scan;
    int64_t timeout_ns, deadline_ns;
    bool cancelled;
    LIST_ENTRY(tl_scan_waiter) in_node;
};

/* Starts a scan for the waiter, whose `finished` is set. */
bool tl_node_scan(struct tl_node *node, const struct tl_history_query *query, int64_t timeout_ns,
                  struct tl_scan_waiter *waiter, struct tl_fault *fault);

/* Frees the scan, finished or not. */
void tl_scan_waiter_end(struct tl_scan_waiter *waiter);

/* The history's thread may hang on its disk, so the loop ends the scans that are cancelled or out
 * of time. */
void tl_node_end_overdue_scans(struct tl_node *node);
int64_t tl_node_scans_deadline_ns(const struct tl_node *node);

/* Starts a client's query. Returns NULL, and its connection gets the reply later; or a refusal. */
const struct tl_reply *tl_channel_query(struct tl_channel *channel,
                                        const struct tl_request *request);

/* Has the channel's query with this id end soon. Returns whether there is one. */
bool tl_channel_cancel_query(struct tl_channel *channel, uint64_t id);

/* Ends them all, unanswered. */
void tl_channel_drop_queries(struct tl_channel *channel);

#endif

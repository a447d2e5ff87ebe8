/* /lag.json: one collection's lag over time, from this node's history. */
#ifndef TL_NODE_MONITOR_LAG_H
#define TL_NODE_MONITOR_LAG_H

#include <sys/queue.h>

#include "node/node.h"
#include "rpc/http/http.h"

/* The requests that wait for their scans. Zeroed, it is empty. */
LIST_HEAD(tl_lag_requests, tl_lag_request);

/* Has it answered, now or soon. */
void tl_lag_serve(struct tl_lag_requests *requests, struct tl_node *node,
                  struct tl_http_request *request);

/* Answers them all with this line, as unavailable. */
void tl_lag_refuse_all(struct tl_lag_requests *requests, const char *line);

#endif

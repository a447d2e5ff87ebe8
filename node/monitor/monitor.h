/* A node's HTTP port: metrics, health checks and the status page. */
#ifndef TL_NODE_MONITOR_MONITOR_H
#define TL_NODE_MONITOR_MONITOR_H

#include "node/node.h"
#include "rpc/http/http.h"

struct tl_monitor;

/* It fills in the handler of `setup`. Returns NULL with `fault` if it cannot listen. */
struct tl_monitor *tl_monitor_open(struct tl_node *node, struct tl_http_setup setup,
                                   struct tl_fault *fault);
void tl_monitor_close(struct tl_monitor *monitor);

#endif

/* The HTTP port: metrics, health checks and the status page. */
#ifndef TL_NODE_MONITOR_MONITOR_H
#define TL_NODE_MONITOR_MONITOR_H

#include <event2/event.h>

#include "node/node.h"

struct ssl_st;
struct tl_monitor;

struct tl_monitor_setup {
    struct event_base *loop;
    struct tl_node *node;
    const char *address;
    /* Makes the server's end of a TLS connection, with the current certificate; or is NULL. */
    struct ssl_st *(*new_ssl)(void *context);
    void *context;
};

/* Returns NULL with `fault` if it cannot listen. */
struct tl_monitor *tl_monitor_open(struct tl_monitor_setup setup, struct tl_fault *fault);
void tl_monitor_close(struct tl_monitor *monitor);

#endif

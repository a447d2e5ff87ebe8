/* The inside of a server: what it does for a node and for a proxy alike, and what it asks of each.
 */
#ifndef TL_NODE_SERVER_SERVER_STATE_H
#define TL_NODE_SERVER_SERVER_STATE_H

#include "node/server/polling.h"
#include "node/server/server.h"
#include "node/server/sockets.h"
#include "node/server/uplinks.h"
#include "node/trust.h"
#include "rpc/http/http.h"

/* What a server runs. */
struct tl_service {
    /* The ports are bound, and `config->listen` is the address that others use. Sets the server's
     * `running` even if it fails; and otherwise `frontend`, `gateway` and perhaps `system`. */
    bool (*open)(struct tl_server *server, struct tl_config *config, struct tl_fault *fault);
    bool (*open_http)(void *running, struct tl_http_setup setup, struct tl_fault *fault);
    void (*close_http)(void *running); /* if it is open */
    void (*close)(void *running);      /* once the sockets are closed */

    /* As in node/node.h. The first returns why it has stopped for good, or NULL. */
    const char *(*run)(void *running);
    int64_t (*deadline_ns)(const void *running);
    void (*begin_leaving)(void *running);
    bool (*has_left)(const void *running);
};

extern const struct tl_service tl_node_service, tl_proxy_service;

struct tl_server {
    const struct tl_service *service;
    void *running; /* the service's */
    struct tl_frontend *frontend;
    struct tl_gateway *gateway;
    struct tl_system *system; /* which takes the peers' connections; or NULL */

    struct event_base *loop;
    struct tl_listener *listener;
    struct tl_listener *pg_listener; /* or NULL */
    struct tl_sockets *sockets;
    struct tl_uplinks *uplinks;

    struct event *alarm;
    int64_t alarm_ns; /* when it rings, or TL_NEVER */
    bool may_poll;
    struct tl_polling polling;

    int stop_descriptor;
    struct event *stop_signal;
    int reload_descriptor;
    struct event *reload_signal;

    struct tl_trust trust;
    const char *ca;           /* the file of the nodes' authority; or NULL */
    struct event *trust_tick; /* or NULL */
};

#endif

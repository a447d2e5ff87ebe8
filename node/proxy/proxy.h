/* A proxy without its sockets: client connections and a gateway, in a process that is no member.
 * It is run as a node is, so a simulator can run it. */
#ifndef TL_NODE_PROXY_PROXY_H
#define TL_NODE_PROXY_PROXY_H

#include "node/config.h"
#include "raft/core/env.h"
#include "rpc/gateway/gateway.h"

struct tl_proxy;

/* Of `env` it calls only monotonic_ns() and random(). Of `config` it reads `listen`, `upstream` and
 * the limits on connections, and what those point to must outlive it. Returns NULL with `fault` if
 * it cannot start. */
struct tl_proxy *tl_proxy_open(struct tl_env *env, struct tl_config config, struct tl_fault *fault);

/* Every connection must have been closed, and every uplink's transport freed. */
void tl_proxy_close(struct tl_proxy *proxy);

/* Call after every pass of the loop. */
void tl_proxy_run(struct tl_proxy *proxy);

/* The monotonic time by which to run it again. Ask after serving the connections that are ready. */
int64_t tl_proxy_deadline_ns(const struct tl_proxy *proxy);

/* The process is about to stop, so it answers only the requests under way. Keep running it until it
 * has left, which takes a bounded time. */
void tl_proxy_begin_leaving(struct tl_proxy *proxy);
bool tl_proxy_has_left(const struct tl_proxy *proxy);

/* What `status` says. Valid until it next runs. */
const struct tl_cluster_state *tl_proxy_cluster(struct tl_proxy *proxy);

/* Whether these are its role and password, or it has none. A refusal is logged. */
bool tl_proxy_admits(struct tl_proxy *proxy, const char *address, struct tl_str user,
                     struct tl_str password);

struct tl_frontend *tl_proxy_frontend(struct tl_proxy *proxy);
struct tl_gateway *tl_proxy_gateway(struct tl_proxy *proxy);

#endif

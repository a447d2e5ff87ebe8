/* The inside of a proxy. */
#ifndef TL_NODE_PROXY_STATE_H
#define TL_NODE_PROXY_STATE_H

#include "node/login.h"
#include "node/proxy/proxy.h"

struct tl_proxy {
    struct tl_env *env;
    const char *address;
    struct tl_frontend frontend;
    struct tl_gateway *gateway;
    struct tl_cluster_state cluster;

    struct tl_image no_roles;
    struct tl_logins *logins;
    struct tl_verifier_text verifier;       /* that the latest `hello` matched */
    LIST_HEAD(, tl_proxy_login) mismatches; /* whose clients have yet to be told */

    bool leaving, left;
    int64_t leaving_ns; /* since when */
};

static inline int64_t tl_proxy_time_ns(const struct tl_proxy *proxy) {
    return proxy->env->monotonic_ns(proxy->env);
}

/* host.c */

/* Its context is the proxy. */
extern const struct tl_host tl_proxy_as_host;

void tl_proxy_refuse_mismatches(struct tl_proxy *proxy);

#endif

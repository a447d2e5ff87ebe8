#include "base/number.h"
#include "base/zoneinfo.h"
#include "node/proxy/state.h"
#include "rpc/frontend/connection.h"

/* For clients to hear that they must go elsewhere; and at most, for their answers. */
#define LINGER_NS (100 * TL_MILLISECOND_NS)
#define LEAVING_MAX_NS (2 * TL_SECOND_NS)

struct tl_proxy *tl_proxy_open(struct tl_env *env, struct tl_config config,
                               struct tl_fault *fault) {
    config = tl_config_with_defaults(config);
    const struct tl_upstream *upstream = &config.upstream;
    struct tl_proxy *proxy = TL_NEW(struct tl_proxy);
    proxy->logins = tl_logins_open(&proxy->no_roles, upstream->user, upstream->password, fault);
    if (proxy->logins == NULL) {
        free(proxy);
        return NULL;
    }
    proxy->env = env;
    proxy->address = config.listen;
    tl_frontend_init(&proxy->frontend, &tl_proxy_as_host, proxy,
                     tl_config_frontend_limits(&config));
    proxy->gateway = tl_gateway_open(
        (struct tl_gateway_setup){.frontend = &proxy->frontend,
                                  .bytes_max = (size_t)config.max_sessions_megabytes << 20,
                                  .read_zone = tl_zoneinfo_read,
                                  .seed = env->random(env),
                                  .addresses = upstream->addresses,
                                  .address_count = upstream->address_count,
                                  .user = upstream->user,
                                  .password = upstream->password,
                                  .cluster = upstream->cluster});
    return proxy;
}

void tl_proxy_close(struct tl_proxy *proxy) {
    tl_gateway_close(proxy->gateway);
    tl_logins_close(proxy->logins);
    tl_frontend_free(&proxy->frontend);
    free(proxy);
}

struct tl_frontend *tl_proxy_frontend(struct tl_proxy *proxy) {
    return &proxy->frontend;
}

struct tl_gateway *tl_proxy_gateway(struct tl_proxy *proxy) {
    return proxy->gateway;
}

/* It names no members, or a client that looks for the nearest node would leave it. */
const struct tl_cluster_state *tl_proxy_cluster(struct tl_proxy *proxy) {
    const struct tl_gateway_view *view = tl_gateway_view(proxy->gateway);
    const char *waiting = view->linked            ? NULL
                          : proxy->leaving        ? "this proxy is stopping"
                          : view->trouble != NULL ? view->trouble
                                                  : "this proxy is looking for the leader";
    proxy->cluster = (struct tl_cluster_state){.address = proxy->address,
                                               .role = "proxy",
                                               .leader = view->linked ? view->leader : NULL,
                                               .waiting = waiting,
                                               .term = view->term,
                                               .identity = view->identity,
                                               .serves = view->linked};
    return &proxy->cluster;
}

static bool owes_answers(const struct tl_frontend *frontend) {
    const struct tl_connection_entry *entry;
    TAILQ_FOREACH (entry, &frontend->lists[TL_CONNECTIONS_ALL], next) {
        if (tl_connection_is_queued(entry->conn)) {
            return true;
        }
    }
    return tl_frontend_has(frontend, TL_CONNECTIONS_READY);
}

void tl_proxy_run(struct tl_proxy *proxy) {
    int64_t now_ns = tl_proxy_time_ns(proxy);
    tl_frontend_run(&proxy->frontend, now_ns);
    tl_gateway_run(proxy->gateway, now_ns);
    tl_proxy_refuse_mismatches(proxy);
    int64_t spent_ns = now_ns - proxy->leaving_ns;
    proxy->left |=
        proxy->leaving && (proxy->frontend.connection_count == 0 || spent_ns >= LEAVING_MAX_NS ||
                           (spent_ns >= LINGER_NS && !owes_answers(&proxy->frontend)));
}

int64_t tl_proxy_deadline_ns(const struct tl_proxy *proxy) {
    if (proxy->left || tl_frontend_has(&proxy->frontend, TL_CONNECTIONS_RUNNABLE) ||
        !LIST_EMPTY(&proxy->mismatches)) {
        return 0;
    }
    return tl_min(tl_gateway_deadline_ns(proxy->gateway),
                  proxy->leaving ? tl_proxy_time_ns(proxy) + LINGER_NS : TL_NEVER);
}

void tl_proxy_begin_leaving(struct tl_proxy *proxy) {
    if (!proxy->leaving) {
        proxy->leaving = true;
        proxy->leaving_ns = tl_proxy_time_ns(proxy);
        tl_gateway_leave(proxy->gateway);
    }
}

bool tl_proxy_has_left(const struct tl_proxy *proxy) {
    return proxy->left;
}

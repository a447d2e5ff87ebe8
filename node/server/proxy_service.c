/* A proxy, as a server runs it. */
#include "base/auth/verifier.h"
#include "base/log.h"
#include "node/monitor/proxy_monitor.h"
#include "node/server/server_state.h"

struct running {
    struct tl_env env;
    struct tl_proxy *proxy;
    const struct tl_tls *tls;         /* or NULL */
    struct tl_proxy_monitor *monitor; /* or NULL */
};

static struct tl_proxy *proxy_of(const void *running) {
    return ((const struct running *)running)->proxy;
}

static int64_t monotonic_ns(struct tl_env *env) {
    (void)env;
    return tl_monotonic_ns();
}

static uint64_t draw(struct tl_env *env) {
    (void)env;
    uint64_t number;
    memcpy(&number, tl_random_digest().bytes, sizeof number);
    return number;
}

static bool open_proxy(struct tl_server *server, struct tl_config *config, struct tl_fault *fault) {
    struct running *running = server->running = TL_NEW(struct running);
    running->env = (struct tl_env){.monotonic_ns = monotonic_ns, .random = draw};
    running->tls = config->tls;
    running->proxy = tl_proxy_open(&running->env, *config, fault);
    if (running->proxy == NULL) {
        return false;
    }
    server->frontend = tl_proxy_frontend(running->proxy);
    server->gateway = tl_proxy_gateway(running->proxy);
    tl_log(TL_LOG_INFO, "listening as a proxy on %s", config->listen);
    return true;
}

static bool open_http(void *context, struct tl_http_setup setup, struct tl_fault *fault) {
    struct running *running = context;
    running->monitor = tl_proxy_monitor_open(running->proxy, running->tls, setup, fault);
    return running->monitor != NULL;
}

static void close_http(void *context) {
    struct running *running = context;
    if (running->monitor != NULL) {
        tl_proxy_monitor_close(running->monitor);
    }
}

static void close_proxy(void *running) {
    if (proxy_of(running) != NULL) {
        tl_proxy_close(proxy_of(running));
    }
    free(running);
}

static const char *run(void *running) {
    tl_proxy_run(proxy_of(running));
    return NULL;
}

static int64_t deadline_ns(const void *running) {
    return tl_proxy_deadline_ns(proxy_of(running));
}

static void begin_leaving(void *running) {
    tl_proxy_begin_leaving(proxy_of(running));
}

static bool has_left(const void *running) {
    return tl_proxy_has_left(proxy_of(running));
}

const struct tl_service tl_proxy_service = {open_proxy, open_http,   close_http,    close_proxy,
                                            run,        deadline_ns, begin_leaving, has_left};

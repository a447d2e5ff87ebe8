#include "node/monitor/proxy_monitor.h"

#include "base/host.h"
#include "node/monitor/exposition.h"
#include "node/monitor/pacing.h"
#include "rpc/http/basic.h"

struct tl_proxy_monitor {
    struct tl_proxy *proxy;
    const struct tl_tls *tls;
    struct tl_http *http;
    struct tl_pacing slow; /* whatever may need a password checked */
    int64_t started_ns;
};

struct visitor {
    struct tl_proxy *proxy;
    const struct tl_http_request *request;
};

static bool admits(void *context, struct tl_str user, struct tl_str password) {
    const struct visitor *visitor = context;
    return tl_proxy_admits(visitor->proxy, tl_http_caller(visitor->request), user, password);
}

static void show_metrics(const struct tl_proxy_monitor *monitor, struct tl_http_request *request) {
    struct tl_arena arena = {0};
    struct tl_buf body = {0};
    tl_metrics_write_process(&(struct tl_exposition){.arena = &arena, .out = &body},
                             tl_proxy_gateway(monitor->proxy), tl_proxy_frontend(monitor->proxy),
                             monitor->tls, tl_monotonic_ns() - monitor->started_ns);
    tl_http_answer(request, TL_HTTP_OK, TL_METRICS_TYPE, tl_buf_str(&body));
    tl_buf_free(&body);
    tl_arena_free(&arena);
}

static void serve(void *context, struct tl_http_request *request) {
    const struct tl_proxy_monitor *monitor = context;
    struct visitor visitor = {monitor->proxy, request};
    if (tl_frontend_needs_login(tl_proxy_frontend(monitor->proxy)) &&
        !tl_basic_admits(tl_http_header(request, "Authorization"), admits, &visitor)) {
        tl_http_say(request, TL_HTTP_UNAUTHORIZED,
                    "give the name and password of this proxy's role");
    } else if (strcmp(tl_http_path(request), "/metrics") == 0) {
        show_metrics(monitor, request);
    } else {
        tl_http_say(request, TL_HTTP_NOT_FOUND,
                    "there is no such page; try /metrics, /live or /health");
    }
}

static void handle(void *context, struct tl_http_request *request) {
    struct tl_proxy_monitor *monitor = context;
    bool asks_life = strcmp(tl_http_path(request), "/live") == 0;
    if (!asks_life && strcmp(tl_http_path(request), "/health") != 0) {
        tl_pacing_add(&monitor->slow, request);
    } else if (asks_life || tl_proxy_cluster(monitor->proxy)->serves) {
        tl_http_say(request, TL_HTTP_OK, "ok");
    } else {
        tl_http_say(request, TL_HTTP_UNAVAILABLE, "this proxy has no link to the leader");
    }
}

struct tl_proxy_monitor *tl_proxy_monitor_open(struct tl_proxy *proxy, const struct tl_tls *tls,
                                               struct tl_http_setup setup, struct tl_fault *fault) {
    struct tl_proxy_monitor *monitor = TL_NEW(struct tl_proxy_monitor);
    setup.handle = handle;
    setup.context = monitor;
    *monitor = (struct tl_proxy_monitor){proxy, tls, tl_http_open(setup, fault),
                                         .started_ns = tl_monotonic_ns()};
    if (monitor->http == NULL) {
        free(monitor);
        return NULL;
    }
    tl_pacing_init(&monitor->slow, setup.loop, serve, monitor);
    return monitor;
}

void tl_proxy_monitor_close(struct tl_proxy_monitor *monitor) {
    tl_pacing_free(&monitor->slow, "this proxy is stopping");
    tl_http_close(monitor->http);
    free(monitor);
}

/* A node, as a server runs it: with its disk, its peers and its history. */
#include "history/history.h"
#include "node/monitor/monitor.h"
#include "node/server/server_state.h"

struct running {
    struct tl_system *system;
    struct tl_history *history;
    struct event *scans_finished;
    struct tl_node *node;
    struct tl_monitor *monitor; /* or NULL */
};

static struct tl_node *node_of(const void *running) {
    return ((const struct running *)running)->node;
}

static void on_scans_finished(evutil_socket_t descriptor, short events, void *running) {
    (void)descriptor;
    (void)events;
    tl_node_collect_scans(node_of(running));
}

/* Only once the data directory is locked. */
static void open_history(struct running *running, struct event_base *loop,
                         const struct tl_config *config) {
    struct tl_buf directory = {0};
    tl_buf_printf(&directory, "%s/history", config->data_directory);
    running->history = tl_history_open(
        directory.data,
        (struct tl_history_limits){.age_ms = config->history_hours * INT64_C(3600000),
                                   .size_bytes = (uint64_t)config->history_megabytes << 20});
    running->scans_finished = event_new(loop, tl_history_descriptor(running->history),
                                        EV_READ | EV_PERSIST, on_scans_finished, running);
    TL_ASSERT(running->scans_finished != NULL);
    event_add(running->scans_finished, NULL);
    tl_buf_free(&directory);
}

static bool open_node(struct tl_server *server, struct tl_config *config, struct tl_fault *fault) {
    struct running *running = server->running = TL_NEW(struct running);
    struct tl_trust *trust = &server->trust;
    server->system = running->system = tl_system_open(server->loop, config->data_directory, fault);
    if (running->system == NULL) {
        return false;
    }
    tl_system_limit(running->system, tl_config_peer_bytes_max(config));
    if (trust->tls != NULL) {
        tl_trust_secure_peers(trust, config, running->system);
    }
    open_history(running, server->loop, config);
    config->history = running->history;
    running->node = trust->node = tl_node_open(tl_system_env(running->system), *config, fault);
    if (running->node == NULL) {
        return false;
    }
    server->frontend = tl_node_frontend(running->node);
    server->gateway = tl_node_gateway(running->node);
    return trust->tls == NULL || tl_trust_reload(trust, fault);
}

static bool open_http(void *context, struct tl_http_setup setup, struct tl_fault *fault) {
    struct running *running = context;
    running->monitor = tl_monitor_open(running->node, setup, fault);
    return running->monitor != NULL;
}

static void close_http(void *context) {
    struct running *running = context;
    if (running->monitor != NULL) {
        tl_monitor_close(running->monitor);
    }
}

static void close_node(void *context) {
    struct running *running = context;
    if (running->node != NULL) {
        tl_node_close(running->node);
    }
    if (running->history != NULL) {
        event_free(running->scans_finished);
        tl_history_close(running->history);
    }
    if (running->system != NULL) {
        tl_system_close(running->system);
    }
    free(running);
}

static const char *run(void *running) {
    tl_node_run(node_of(running));
    return tl_node_failure(node_of(running));
}

static int64_t deadline_ns(const void *running) {
    return tl_node_deadline_ns(node_of(running));
}

static void begin_leaving(void *running) {
    tl_node_begin_leaving(node_of(running));
}

static bool has_left(const void *running) {
    return tl_node_has_left(node_of(running));
}

const struct tl_service tl_node_service = {open_node, open_http,   close_http,    close_node,
                                           run,       deadline_ns, begin_leaving, has_left};

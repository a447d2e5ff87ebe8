#include "node/server/server.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/net/tls.h"
#include "base/number.h"
#include "history/history.h"
#include "node/monitor/monitor.h"
#include "node/server/polling.h"
#include "node/server/sockets.h"
#include "node/server/uplinks.h"
#include "node/trust.h"
#include "rpc/msgpack/listener.h"

struct tl_server {
    struct event_base *loop;
    struct tl_listener *listener;
    struct tl_listener *pg_listener; /* or NULL */
    struct tl_system *system;
    struct tl_node *node;
    struct tl_sockets *sockets;
    struct tl_uplinks *uplinks;
    struct tl_monitor *monitor; /* or NULL */

    struct tl_history *history;
    struct event *scans_finished;

    struct event *alarm;
    int64_t alarm_ns; /* when it rings, or TL_NEVER */
    bool may_poll;
    struct tl_polling polling;

    int stop_descriptor;
    struct event *stop_signal;
    int reload_descriptor;
    struct event *reload_signal;

    struct tl_trust trust;
    const char *ca;           /* its file; or NULL */
    struct event *trust_tick; /* or NULL */
};

static void on_accept(void *context, int descriptor, const char *address) {
    tl_sockets_add(((struct tl_server *)context)->sockets, descriptor, address, TL_PORT_MAIN);
}

static void on_accept_pg(void *context, int descriptor, const char *address) {
    tl_sockets_add(((struct tl_server *)context)->sockets, descriptor, address, TL_PORT_PG);
}

static void on_alarm(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    ((struct tl_server *)context)->alarm_ns = TL_NEVER;
}

static void on_stop(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    tl_node_begin_leaving(((struct tl_server *)context)->node);
}

static void on_reload(evutil_socket_t descriptor, short events, void *context) {
    (void)events;
    struct tl_server *server = context;
    eventfd_t requests;
    eventfd_read(descriptor, &requests);
    if (server->trust.tls == NULL) {
        tl_log(TL_LOG_INFO, "nothing to reload: this node has no TLS files");
    } else {
        tl_trust_renew(&server->trust);
    }
}

static void on_trust_tick(evutil_socket_t descriptor, short events, void *trust) {
    (void)descriptor;
    (void)events;
    tl_trust_tick(trust);
}

static void trust_uplinks(struct tl_trust *trust) {
    struct tl_server *server = TL_OWNER(trust, struct tl_server, trust);
    struct tl_fault fault;
    if (!tl_uplinks_trust(server->uplinks, server->ca, &fault)) {
        tl_log(TL_LOG_ERROR, "kept the old authority for links to the leader: %s", fault.message);
    }
}

static bool open_loop(struct tl_server *server, struct tl_fault *fault) {
    /* The default timer reads a clock that moves in steps of 4 ms. */
    struct event_config *settings = event_config_new();
    TL_ASSERT(settings != NULL);
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK);
    server->loop = event_base_new_with_config(settings);
    event_config_free(settings);
    server->stop_descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    server->reload_descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (server->loop == NULL || server->stop_descriptor < 0 || server->reload_descriptor < 0) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot make an event loop: %s", strerror(errno));
    }
    server->alarm = evtimer_new(server->loop, on_alarm, server);
    server->alarm_ns = TL_NEVER;
    server->stop_signal =
        event_new(server->loop, server->stop_descriptor, EV_READ, on_stop, server);
    server->reload_signal =
        event_new(server->loop, server->reload_descriptor, EV_READ | EV_PERSIST, on_reload, server);
    TL_ASSERT(server->alarm != NULL && server->stop_signal != NULL &&
              server->reload_signal != NULL);
    event_add(server->reload_signal, NULL);
    event_add(server->stop_signal, NULL);
    return true;
}

static struct ssl_st *new_ssl(void *tls) {
    return tl_tls_accept_http(tls);
}

static void on_scans_finished(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    tl_node_collect_scans(((struct tl_server *)context)->node);
}

/* Only once the data directory is locked. */
static void open_history(struct tl_server *server, const struct tl_config *config) {
    struct tl_buf directory = {0};
    tl_buf_printf(&directory, "%s/history", config->data_directory);
    server->history = tl_history_open(
        directory.data,
        (struct tl_history_limits){.age_ms = config->history_hours * INT64_C(3600000),
                                   .size_bytes = (uint64_t)config->history_megabytes << 20});
    server->scans_finished = event_new(server->loop, tl_history_descriptor(server->history),
                                       EV_READ | EV_PERSIST, on_scans_finished, server);
    TL_ASSERT(server->scans_finished != NULL);
    event_add(server->scans_finished, NULL);
    tl_buf_free(&directory);
}

static bool open_parts(struct tl_server *server, struct tl_config config, struct tl_fault *fault) {
    if (!open_loop(server, fault) || !tl_config_open_tls(&config, &server->trust.tls, fault)) {
        return false;
    }
    server->listener =
        tl_listener_open(server->loop, "--listen", config.listen, on_accept, server, fault);
    if (server->listener == NULL) {
        return false;
    }
    if (config.pg != NULL) {
        server->pg_listener =
            tl_listener_open(server->loop, "--pg", config.pg, on_accept_pg, server, fault);
        if (server->pg_listener == NULL) {
            return false;
        }
        tl_log(TL_LOG_INFO, "listening for PostgreSQL's clients on %s",
               tl_listener_address(server->pg_listener));
    }
    server->system = tl_system_open(server->loop, config.data_directory, fault);
    if (server->system == NULL) {
        return false;
    }
    tl_system_limit(server->system, tl_config_peer_bytes_max(&config));
    /* No cluster knows a port that the system has just picked. */
    if (config.advertise == NULL &&
        strcmp(config.listen, tl_listener_address(server->listener)) != 0) {
        config.claim_wait_ms = 0;
    }
    config.listen =
        config.advertise != NULL ? config.advertise : tl_listener_address(server->listener);
    if (server->trust.tls != NULL) {
        tl_trust_secure_peers(&server->trust, &config, server->system);
        server->trust_tick = event_new(server->loop, -1, EV_PERSIST, on_trust_tick, &server->trust);
        TL_ASSERT(server->trust_tick != NULL);
        event_add(server->trust_tick, &(struct timeval){.tv_sec = 1});
    }
    if (config.max_connections > tl_sockets_clients_max()) {
        config.max_connections = tl_sockets_clients_max();
        tl_log(TL_LOG_INFO, "the limit on open files allows %u connections",
               config.max_connections);
    }
    open_history(server, &config);
    config.history = server->history;
    config.tls = server->trust.tls;
    server->node = server->trust.node = tl_node_open(tl_system_env(server->system), config, fault);
    if (server->node == NULL ||
        (server->trust.tls != NULL && !tl_trust_reload(&server->trust, fault))) {
        return false;
    }
    server->uplinks = tl_uplinks_open(server->loop, tl_node_gateway(server->node));
    server->trust.renewed = trust_uplinks;
    server->ca = config.tls_ca;
    if (config.tls_ca != NULL && !tl_uplinks_trust(server->uplinks, config.tls_ca, fault)) {
        return false;
    }
    server->may_poll = !config.no_polling;
    server->sockets = tl_sockets_open(server->loop, server->node, server->system,
                                      config.max_connections, config.pg != NULL, server->trust.tls);
    if (config.http != NULL) {
        server->monitor = tl_monitor_open(
            (struct tl_monitor_setup){.loop = server->loop,
                                      .node = server->node,
                                      .address = config.http,
                                      .new_ssl = server->trust.tls != NULL ? new_ssl : NULL,
                                      .context = server->trust.tls},
            fault);
    }
    return config.http == NULL || server->monitor != NULL;
}

struct tl_server *tl_server_open(const struct tl_config *config, struct tl_fault *fault) {
    /* glibc would keep blocks of up to 32 MiB in its heap, and copy one to grow it, which holds up
     * the loop. It remaps those above the threshold. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    struct tl_server *server = TL_NEW(struct tl_server);
    if (!open_parts(server, tl_config_with_defaults(*config), fault)) {
        tl_server_close(server);
        return NULL;
    }
    return server;
}

/* Handles the events that are there, or else sleeps until the first, but not past the deadline. */
static void await_events(struct tl_server *server, int64_t deadline_ns) {
    int flags = EVLOOP_ONCE;
    if (deadline_ns < server->alarm_ns) {
        int64_t delay_us =
            (deadline_ns - tl_monotonic_ns() + TL_MICROSECOND_NS - 1) / TL_MICROSECOND_NS;
        if (delay_us > 0) {
            server->alarm_ns = deadline_ns;
            struct timeval delay = {delay_us / 1000000, delay_us % 1000000};
            evtimer_add(server->alarm, &delay);
        } else {
            flags |= EVLOOP_NONBLOCK;
        }
    }
    int status = event_base_loop(server->loop, flags);
    TL_ASSERT(status == 0);
}

bool tl_server_run(struct tl_server *server, struct tl_fault *fault) {
    while (!tl_node_has_left(server->node)) {
        tl_node_run(server->node);
        const char *failure = tl_node_failure(server->node);
        if (failure != NULL) {
            return TL_FAIL(fault, UNAVAILABLE, "%s", failure);
        }
        tl_uplinks_flush(server->uplinks);
        bool heard = tl_sockets_flush(server->sockets);
        tl_uplinks_flush(server->uplinks); /* for the connections that have just closed */
        int64_t deadline_ns = tl_node_deadline_ns(server->node);
        if (server->may_poll && tl_polling_goes_on(&server->polling, heard, tl_monotonic_ns()) &&
            deadline_ns > 0) {
            sched_yield(); /* to a follower or a client that shares this CPU */
            deadline_ns = 0;
        }
        await_events(server, deadline_ns);
    }
    return true;
}

static void ring(int descriptor) {
    int saved = errno;
    eventfd_write(descriptor, 1);
    errno = saved;
}

void tl_server_stop(struct tl_server *server) {
    ring(server->stop_descriptor);
}

void tl_server_reload(struct tl_server *server) {
    ring(server->reload_descriptor);
}

void tl_server_close(struct tl_server *server) {
    if (server->monitor != NULL) {
        tl_monitor_close(server->monitor);
    }
    if (server->sockets != NULL) {
        tl_sockets_close(server->sockets);
    }
    if (server->uplinks != NULL) {
        tl_uplinks_close(server->uplinks);
    }
    if (server->node != NULL) {
        tl_node_close(server->node);
    }
    if (server->history != NULL) {
        event_free(server->scans_finished);
        tl_history_close(server->history);
    }
    if (server->system != NULL) {
        tl_system_close(server->system);
    }
    if (server->listener != NULL) {
        tl_listener_close(server->listener);
    }
    if (server->pg_listener != NULL) {
        tl_listener_close(server->pg_listener);
    }
    if (server->alarm != NULL) {
        event_free(server->alarm);
        event_free(server->stop_signal);
        event_free(server->reload_signal);
    }
    if (server->stop_descriptor >= 0) {
        close(server->stop_descriptor);
    }
    if (server->reload_descriptor >= 0) {
        close(server->reload_descriptor);
    }
    if (server->trust_tick != NULL) {
        event_free(server->trust_tick);
    }
    tl_tls_close(server->trust.tls);
    tl_buf_free(&server->trust.named_peers);
    if (server->loop != NULL) {
        event_base_free(server->loop);
    }
    free(server);
}

/* The loop, the ports and the signals of a node or a proxy. */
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
#include "node/server/server_state.h"
#include "rpc/msgpack/listener.h"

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
    struct tl_server *server = context;
    server->service->begin_leaving(server->running);
}

static void trust_uplinks(struct tl_trust *trust) {
    struct tl_server *server = TL_OWNER(trust, struct tl_server, trust);
    struct tl_fault fault;
    if (server->ca == NULL) {
        return;
    }
    if (!tl_uplinks_trust(server->uplinks, server->ca, &fault)) {
        tl_log(TL_LOG_ERROR, "kept the old authority for links to the leader: %s", fault.message);
    } else if (server->system == NULL) {
        tl_log(TL_LOG_INFO, "reloaded the nodes' authority");
    }
}

static void on_reload(evutil_socket_t descriptor, short events, void *context) {
    (void)events;
    struct tl_server *server = context;
    eventfd_t requests;
    eventfd_read(descriptor, &requests);
    if (server->trust.tls != NULL) {
        tl_trust_renew(&server->trust);
    } else if (server->ca != NULL) {
        trust_uplinks(&server->trust);
    } else {
        tl_log(TL_LOG_INFO, "nothing to reload: this %s has no TLS files",
               server->system != NULL ? "node" : "proxy");
    }
}

static void on_trust_tick(evutil_socket_t descriptor, short events, void *trust) {
    (void)descriptor;
    (void)events;
    tl_trust_tick(trust);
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

static bool open_ports(struct tl_server *server, const struct tl_config *config,
                       struct tl_fault *fault) {
    server->listener =
        tl_listener_open(server->loop, "--listen", config->listen, on_accept, server, fault);
    if (server->listener == NULL || config->pg == NULL) {
        return server->listener != NULL;
    }
    server->pg_listener =
        tl_listener_open(server->loop, "--pg", config->pg, on_accept_pg, server, fault);
    if (server->pg_listener == NULL) {
        return false;
    }
    tl_log(TL_LOG_INFO, "listening for PostgreSQL's clients on %s",
           tl_listener_address(server->pg_listener));
    return true;
}

static bool open_parts(struct tl_server *server, struct tl_config config, struct tl_fault *fault) {
    if (!open_loop(server, fault) || !tl_config_open_tls(&config, &server->trust.tls, fault) ||
        !open_ports(server, &config, fault)) {
        return false;
    }
    struct tl_tls *tls = server->trust.tls;
    /* No cluster knows a port that the system has just picked. */
    if (config.advertise == NULL &&
        strcmp(config.listen, tl_listener_address(server->listener)) != 0) {
        config.claim_wait_ms = 0;
    }
    config.listen =
        config.advertise != NULL ? config.advertise : tl_listener_address(server->listener);
    if (tls != NULL) {
        server->trust_tick = event_new(server->loop, -1, EV_PERSIST, on_trust_tick, &server->trust);
        TL_ASSERT(server->trust_tick != NULL);
        event_add(server->trust_tick, &(struct timeval){.tv_sec = 1});
    }
    if (config.max_connections > tl_sockets_clients_max()) {
        config.max_connections = tl_sockets_clients_max();
        tl_log(TL_LOG_INFO, "the limit on open files allows %u connections",
               config.max_connections);
    }
    config.tls = tls;
    if (!server->service->open(server, &config, fault)) {
        return false;
    }
    server->uplinks = tl_uplinks_open(server->loop, server->gateway);
    server->trust.renewed = trust_uplinks;
    server->ca = config.tls_ca;
    if (config.tls_ca != NULL && !tl_uplinks_trust(server->uplinks, config.tls_ca, fault)) {
        return false;
    }
    server->may_poll = !config.no_polling;
    server->sockets = tl_sockets_open(server->loop, server->frontend, server->system,
                                      config.max_connections, config.pg != NULL, tls);
    struct tl_http_setup http = {.loop = server->loop,
                                 .address = config.http,
                                 .new_ssl = tls != NULL ? new_ssl : NULL,
                                 .ssl_context = tls};
    return config.http == NULL || server->service->open_http(server->running, http, fault);
}

struct tl_server *tl_server_open(const struct tl_config *config, struct tl_fault *fault) {
    /* glibc would keep blocks of up to 32 MiB in its heap, and copy one to grow it, which holds up
     * the loop. It remaps those above the threshold. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    struct tl_server *server = TL_NEW(struct tl_server);
    server->service = tl_config_is_proxy(config) ? &tl_proxy_service : &tl_node_service;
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
    while (!server->service->has_left(server->running)) {
        const char *failure = server->service->run(server->running);
        if (failure != NULL) {
            return TL_FAIL(fault, UNAVAILABLE, "%s", failure);
        }
        tl_uplinks_flush(server->uplinks);
        bool heard = tl_sockets_flush(server->sockets);
        tl_uplinks_flush(server->uplinks); /* for the connections that have just closed */
        int64_t deadline_ns = server->service->deadline_ns(server->running);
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
    if (server->running != NULL) {
        server->service->close_http(server->running);
    }
    if (server->sockets != NULL) {
        tl_sockets_close(server->sockets);
    }
    if (server->uplinks != NULL) {
        tl_uplinks_close(server->uplinks);
    }
    if (server->running != NULL) {
        server->service->close(server->running);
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

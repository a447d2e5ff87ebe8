#include "rpc/http/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <sys/queue.h>

#include "base/buf.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/net/port.h"

enum {
    BACKLOG = 128,
    HEADERS_SIZE_MAX = 16384,
    BODY_SIZE_MAX = 1024,
    UNPARSED_SIZE_MAX = 2 * HEADERS_SIZE_MAX,
    PATIENCE_S = 15, /* to take an answer and send all of the next request */
    PAUSE_US = 50000,
};

/* A connection, which has one request at a time. */
struct tl_http_request {
    struct tl_http *http;
    struct bufferevent *stream;
    struct evhttp_connection *connection; /* NULL before it is adopted, and once it is closed */
    struct evhttp_request *unanswered;    /* or NULL */
    struct event *timer;
    char address[TL_ADDRESS_SIZE]; /* once it is adopted */
    TAILQ_ENTRY(tl_http_request) in_http;
};

struct tl_http {
    struct tl_http_setup setup;
    struct evhttp *server;
    struct tl_bound_port port;             /* whose sockets `server` frees */
    TAILQ_HEAD(, tl_http_request) callers; /* the longest quiet is first */
    size_t caller_count;
};

static void forget(struct tl_http_request *caller) {
    TAILQ_REMOVE(&caller->http->callers, caller, in_http);
    caller->http->caller_count--;
    event_free(caller->timer);
    free(caller);
}

static void on_close(struct evhttp_connection *connection, void *context) {
    (void)connection;
    struct tl_http_request *caller = context;
    SSL *ssl = bufferevent_openssl_get_ssl(caller->stream);
    if (ssl != NULL && SSL_is_init_finished(ssl)) {
        SSL_shutdown(ssl);
    }
    ERR_clear_error(); /* the thread's other TLS connections share the queue */
    caller->connection = NULL;
    if (caller->unanswered == NULL) {
        forget(caller);
    }
}

static void await_request(struct tl_http_request *caller) {
    TAILQ_REMOVE(&caller->http->callers, caller, in_http);
    TAILQ_INSERT_TAIL(&caller->http->callers, caller, in_http);
    evtimer_add(caller->timer, &(struct timeval){.tv_sec = PATIENCE_S});
}

static void make_room(struct tl_http *http) {
    struct tl_http_request *caller;
    TAILQ_FOREACH (caller, &http->callers, in_http) {
        if (caller->connection != NULL && caller->unanswered == NULL) {
            evhttp_connection_free(caller->connection);
            return;
        }
    }
}

/* evhttp tells of no connection before its first whole request. But it has by now made it the
 * argument of the stream's callbacks, or has given up on it and cleared them. */
static void adopt(struct tl_http_request *caller) {
    struct tl_http *http = caller->http;
    void *connection;
    bufferevent_getcb(caller->stream, NULL, NULL, NULL, &connection);
    bufferevent_decref(caller->stream);
    tl_port_accept(&http->port, true);
    if (connection == NULL) {
        forget(caller);
        return;
    }
    caller->connection = connection;
    struct tl_endpoint peer = {.size = sizeof peer.address};
    getpeername(bufferevent_getfd(caller->stream), (struct sockaddr *)&peer.address, &peer.size);
    tl_port_name_caller((struct sockaddr *)&peer.address, peer.size, caller->address);
    evhttp_connection_set_closecb(connection, on_close, caller);
    tl_socket_no_delay(bufferevent_getfd(caller->stream));
    await_request(caller);
    if (http->caller_count > TL_HTTP_CONNECTIONS_MAX) {
        make_room(http);
    }
}

static void on_timer(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_http_request *caller = context;
    if (caller->connection == NULL) {
        adopt(caller);
    } else {
        evhttp_connection_free(caller->connection);
    }
}

/* No more are accepted until this one is adopted, which is before the loop next reads. */
static struct bufferevent *on_accept(struct event_base *loop, void *context) {
    struct tl_http *http = context;
    struct tl_http_request *caller = TL_NEW(struct tl_http_request);
    caller->http = http;
    if (http->setup.new_ssl == NULL) {
        caller->stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    } else {
        SSL *ssl = http->setup.new_ssl(http->setup.ssl_context);
        TL_ASSERT(ssl != NULL);
        caller->stream = bufferevent_openssl_socket_new(loop, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                        BEV_OPT_CLOSE_ON_FREE);
    }
    caller->timer = evtimer_new(loop, on_timer, caller);
    TL_ASSERT(caller->stream != NULL && caller->timer != NULL);
    bufferevent_setwatermark(caller->stream, EV_READ, 0, UNPARSED_SIZE_MAX);
    bufferevent_incref(caller->stream);
    TAILQ_INSERT_TAIL(&http->callers, caller, in_http);
    http->caller_count++;
    tl_port_accept(&http->port, false);
    event_active(caller->timer, EV_TIMEOUT, 0);
    return caller->stream;
}

static void on_request(struct evhttp_request *request, void *context) {
    struct tl_http *http = context;
    struct tl_http_request *caller = TAILQ_FIRST(&http->callers);
    while (caller != NULL && caller->connection != evhttp_request_get_connection(request)) {
        caller = TAILQ_NEXT(caller, in_http);
    }
    TL_ASSERT(caller != NULL && caller->unanswered == NULL);
    caller->unanswered = request;
    evtimer_del(caller->timer);
    /* Some load balancers check with OPTIONS, and go by the status. */
    if (evhttp_request_get_command(request) &
        (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_OPTIONS)) {
        http->setup.handle(http->setup.context, caller);
    } else {
        tl_http_say(caller, TL_HTTP_METHOD_NOT_ALLOWED, "this port is read-only: use GET");
    }
}

static void on_pause_over(evutil_socket_t descriptor, short events, void *socket) {
    (void)descriptor;
    (void)events;
    evconnlistener_enable(socket);
}

/* Out of descriptors, the listener would spin. */
static void on_accept_error(struct evconnlistener *socket, void *server) {
    (void)server;
    evconnlistener_disable(socket);
    event_base_once(evconnlistener_get_base(socket), -1, EV_TIMEOUT, on_pause_over, socket,
                    &(struct timeval){.tv_usec = PAUSE_US});
}

struct tl_http *tl_http_open(struct tl_http_setup setup, struct tl_fault *fault) {
    struct tl_http *http = TL_NEW(struct tl_http);
    if (!tl_port_bind(&http->port, setup.loop, "--http", setup.address, BACKLOG, fault)) {
        free(http);
        return NULL;
    }
    http->setup = setup;
    http->server = evhttp_new(setup.loop);
    TAILQ_INIT(&http->callers);
    TL_ASSERT(http->server != NULL);
    evhttp_set_max_headers_size(http->server, HEADERS_SIZE_MAX);
    evhttp_set_max_body_size(http->server, BODY_SIZE_MAX);
    evhttp_set_allowed_methods(http->server, UINT16_MAX);
    evhttp_set_bevcb(http->server, on_accept, http);
    evhttp_set_gencb(http->server, on_request, http);
    for (size_t i = 0; i < http->port.count; i++) {
        struct evhttp_bound_socket *bound =
            evhttp_bind_listener(http->server, http->port.sockets[i]);
        TL_ASSERT(bound != NULL);
        evconnlistener_set_error_cb(http->port.sockets[i], on_accept_error);
    }
    tl_log(TL_LOG_INFO, "%s at %s://%s/%s",
           setup.has_page ? "the status page is" : "the metrics are",
           setup.new_ssl != NULL ? "https" : "http", http->port.address,
           setup.has_page ? "" : "metrics");
    return http;
}

void tl_http_close(struct tl_http *http) {
    evhttp_free(http->server);
    for (struct tl_http_request *caller = TAILQ_FIRST(&http->callers), *next; caller != NULL;
         caller = next) {
        next = TAILQ_NEXT(caller, in_http);
        bufferevent_decref(caller->stream); /* it was not yet adopted */
        forget(caller);
    }
    free(http);
}

const char *tl_http_path(const struct tl_http_request *request) {
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request->unanswered);
    const char *path = uri != NULL ? evhttp_uri_get_path(uri) : NULL;
    return path != NULL && path[0] != '\0' ? path : "/";
}

const char *tl_http_caller(const struct tl_http_request *request) {
    return request->address;
}

const char *tl_http_parameter(const struct tl_http_request *request, const char *name,
                              struct tl_arena *arena) {
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request->unanswered);
    const char *query = uri != NULL ? evhttp_uri_get_query(uri) : NULL;
    size_t size = strlen(name);
    /* evhttp's own parser takes the values for headers, and refuses one with a line feed. */
    for (const char *pair = query; pair != NULL; pair = strchr(pair, '&')) {
        pair += *pair == '&';
        if (strncmp(pair, name, size) == 0 && pair[size] == '=') {
            struct tl_str encoded = {pair + size + 1, strcspn(pair + size + 1, "&")};
            char *value = evhttp_uridecode(tl_arena_copy(arena, encoded).data, true, &size);
            TL_ASSERT(value != NULL);
            const char *copy =
                strlen(value) == size ? tl_arena_copy(arena, tl_str_of(value)).data : NULL;
            free(value);
            return copy;
        }
    }
    return NULL;
}

const char *tl_http_header(const struct tl_http_request *request, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(request->unanswered), name);
}

static void add_headers(struct evkeyvalq *headers, enum tl_http_status status, const char *type,
                        size_t size) {
    char length[24];
    snprintf(length, sizeof length, "%zu", size);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_add_header(headers, "Content-Security-Policy",
                      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                      "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                      "frame-ancestors 'none'; require-trusted-types-for 'script'");
    if (status == TL_HTTP_UNAUTHORIZED) {
        evhttp_add_header(headers, "WWW-Authenticate",
                          "Basic realm=\"Tideline\", charset=\"UTF-8\"");
    } else if (status == TL_HTTP_METHOD_NOT_ALLOWED) {
        evhttp_add_header(headers, "Allow", "GET, HEAD, OPTIONS");
    }
}

void tl_http_answer(struct tl_http_request *request, enum tl_http_status status, const char *type,
                    struct tl_str body) {
    struct evhttp_request *asked = request->unanswered;
    add_headers(evhttp_request_get_output_headers(asked), status, type, body.size);
    if (evhttp_request_get_command(asked) != EVHTTP_REQ_HEAD) {
        evbuffer_add(evhttp_request_get_output_buffer(asked), body.data, body.size);
    }
    request->unanswered = NULL;
    if (request->connection != NULL) {
        await_request(request);
    } else {
        forget(request);
    }
    /* This also frees a request whose connection has gone. */
    evhttp_send_reply(asked, (int)status, NULL, NULL);
}

void tl_http_say(struct tl_http_request *request, enum tl_http_status status, const char *line) {
    struct tl_buf text = {0};
    tl_buf_printf(&text, "%s\n", line);
    tl_http_answer(request, status, "text/plain; charset=utf-8", tl_buf_str(&text));
    tl_buf_free(&text);
}

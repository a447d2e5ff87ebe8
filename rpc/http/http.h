/* A read-only HTTP or HTTPS server: evhttp, with the limits that it lacks on the size of a request,
 * on its time and on the number of connections. */
#ifndef TL_RPC_HTTP_HTTP_H
#define TL_RPC_HTTP_HTTP_H

#include <event2/event.h>

#include "base/error.h"
#include "base/mem.h"

/* One more closes the one that has been quiet for longest. */
enum { TL_HTTP_CONNECTIONS_MAX = 32 };

enum tl_http_status {
    TL_HTTP_OK = 200,
    TL_HTTP_BAD_REQUEST = 400,
    TL_HTTP_UNAUTHORIZED = 401,
    TL_HTTP_NOT_FOUND = 404,
    TL_HTTP_METHOD_NOT_ALLOWED = 405,
    TL_HTTP_UNAVAILABLE = 503,
};

struct ssl_st;
struct tl_http;
struct tl_http_request; /* lasts until it is answered, or the server closes */

struct tl_http_setup {
    bool has_page; /* it serves the status page, as a node does and a proxy does not */
    struct event_base *loop;
    const char *address;
    struct ssl_st *(*new_ssl)(void *ssl_context); /* NULL for plain HTTP */
    void *ssl_context;
    /* Must have it answered, now or soon. At most TL_HTTP_CONNECTIONS_MAX are unanswered. */
    void (*handle)(void *context, struct tl_http_request *request);
    void *context;
};

/* Returns NULL with `fault` if it cannot listen. */
struct tl_http *tl_http_open(struct tl_http_setup setup, struct tl_fault *fault);

/* Every request must have been answered, and the loop must not run again. */
void tl_http_close(struct tl_http *http);

/* Without the query. */
const char *tl_http_path(const struct tl_http_request *request);

/* As HOST:PORT. */
const char *tl_http_caller(const struct tl_http_request *request);

/* From the query, decoded; or NULL. */
const char *tl_http_parameter(const struct tl_http_request *request, const char *name,
                              struct tl_arena *arena);

/* Or NULL. */
const char *tl_http_header(const struct tl_http_request *request, const char *name);

/* Copies `body`. */
void tl_http_answer(struct tl_http_request *request, enum tl_http_status status, const char *type,
                    struct tl_str body);

/* With a line of plain text. */
void tl_http_say(struct tl_http_request *request, enum tl_http_status status, const char *line);

#endif

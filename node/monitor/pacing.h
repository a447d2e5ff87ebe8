/* HTTP requests that may be slow to answer. They are served one at a time, with a rest after each,
 * so that a crowd of them leaves the loop to its clients. */
#ifndef TL_NODE_MONITOR_PACING_H
#define TL_NODE_MONITOR_PACING_H

#include "base/buf.h"
#include "rpc/http/http.h"

struct tl_pacing {
    struct tl_buf requests; /* pointers to them, oldest first */
    struct event *timer;
    int64_t rested_ns; /* when the next may be served */
    void (*serve)(void *context, struct tl_http_request *request);
    void *context;
};

/* `pacing` must be zeroed, and must not move afterwards. */
void tl_pacing_init(struct tl_pacing *pacing, struct event_base *loop,
                    void (*serve)(void *context, struct tl_http_request *request), void *context);

/* Refuses the requests that are left, with `why`. */
void tl_pacing_free(struct tl_pacing *pacing, const char *why);

void tl_pacing_add(struct tl_pacing *pacing, struct tl_http_request *request);

#endif

#include "node/monitor/pacing.h"

#include "base/host.h"
#include "base/number.h"

/* After slow work, the loop is left to its clients for this many times as long. */
enum { REST_RATIO = 4 };

static void wake_when_rested(struct tl_pacing *pacing) {
    if (pacing->requests.size > 0 && !evtimer_pending(pacing->timer, NULL)) {
        int64_t delay_us = tl_max(pacing->rested_ns - tl_monotonic_ns(), 0) / TL_MICROSECOND_NS;
        struct timeval delay = {delay_us / 1000000, delay_us % 1000000};
        evtimer_add(pacing->timer, &delay);
    }
}

static struct tl_http_request *take(struct tl_pacing *pacing) {
    void *request;
    memcpy(&request, pacing->requests.data, sizeof request);
    tl_buf_consume(&pacing->requests, sizeof request);
    return request;
}

static void on_rested(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_pacing *pacing = context;
    int64_t began_ns = tl_monotonic_ns();
    pacing->serve(pacing->context, take(pacing));
    /* The process may have been paused meanwhile, and that needs no rest. */
    int64_t ended_ns = tl_monotonic_ns();
    pacing->rested_ns = ended_ns + tl_min(REST_RATIO * (ended_ns - began_ns), TL_SECOND_NS / 4);
    wake_when_rested(pacing);
}

void tl_pacing_init(struct tl_pacing *pacing, struct event_base *loop,
                    void (*serve)(void *context, struct tl_http_request *request), void *context) {
    pacing->timer = evtimer_new(loop, on_rested, pacing);
    TL_ASSERT(pacing->timer != NULL);
    pacing->serve = serve;
    pacing->context = context;
}

void tl_pacing_free(struct tl_pacing *pacing, const char *why) {
    while (pacing->requests.size > 0) {
        tl_http_say(take(pacing), TL_HTTP_UNAVAILABLE, why);
    }
    tl_buf_free(&pacing->requests);
    event_free(pacing->timer);
}

void tl_pacing_add(struct tl_pacing *pacing, struct tl_http_request *request) {
    void *kept = request;
    tl_buf_append(&pacing->requests, &kept, sizeof kept);
    wake_when_rested(pacing);
}

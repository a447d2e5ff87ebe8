/* Prometheus's text format, and the metrics that a node and a proxy both have. */
#ifndef TL_NODE_MONITOR_EXPOSITION_H
#define TL_NODE_MONITOR_EXPOSITION_H

#include "base/net/tls.h"
#include "rpc/gateway/gateway.h"

#define TL_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct tl_exposition {
    struct tl_arena *arena;
    struct tl_buf *out;
    const char *name; /* of the family in hand */
};

/* Names and values in turn. A label whose value is NULL is left out. */
struct tl_labels {
    const char *items[8];
};

#define TL_LABELS(...) ((struct tl_labels){{__VA_ARGS__}})

/* One whose name ends in _total is a counter, and any other a gauge. */
void tl_family(struct tl_exposition *page, const char *name, const char *help);

void tl_sample(struct tl_exposition *page, struct tl_labels labels, int64_t value);

/* Writes nothing for a unit of 0, which is the tick of a domain that is no clock. */
void tl_sample_seconds(struct tl_exposition *page, struct tl_labels labels, int64_t amount,
                       int64_t unit_ns);

/* A family of one sample, without labels. */
void tl_single(struct tl_exposition *page, const char *name, uint64_t value, const char *help);

/* The text, or a copy with U+FFFD for each byte that is not UTF-8. */
const char *tl_mended_text(struct tl_arena *arena, const char *text);

/* process_metrics.c */

/* Related kinds of request are counted together. */
struct tl_request_counts {
    struct {
        const char *name;
        uint64_t count;
    } items[TL_REQUEST_KINDS];
    size_t count;
};

struct tl_request_counts tl_request_counts_of(const uint64_t requests[TL_REQUEST_KINDS]);

void tl_sample_requests(struct tl_exposition *page, const uint64_t requests[TL_REQUEST_KINDS]);

/* `tls` may be NULL. */
void tl_metrics_write_process(struct tl_exposition *page, struct tl_gateway *gateway,
                              const struct tl_frontend *frontend, const struct tl_tls *tls,
                              int64_t uptime_ns);

#endif

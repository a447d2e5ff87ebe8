/* What the HTTP port shows of a node at one moment, and the forms in which it shows it. */
#ifndef TL_NODE_MONITOR_VIEW_H
#define TL_NODE_MONITOR_VIEW_H

#include "node/internal.h"
#include "node/monitor/exposition.h"
#include "timeline/observe/stats.h"

struct tl_view {
    struct tl_node *node;
    struct tl_arena arena;
    const struct tl_cluster_state *cluster;
    const struct tl_stats *stats;  /* NULL unless it leads */
    struct tl_member_list members; /* empty unless it leads */
    int64_t uptime_ns;
};

/* Valid until the node next runs. Release it with tl_arena_free(). */
struct tl_view tl_view_of(struct tl_node *node, int64_t started_ns);

/* metrics.c: Prometheus's text format. */
void tl_view_write_metrics(struct tl_view *view, struct tl_buf *out);

/* json.c: what the status page draws. */
void tl_view_write_json(struct tl_view *view, struct tl_buf *out);

#endif

#include "node/monitor/view.h"

struct tl_view tl_view_of(struct tl_node *node, int64_t started_ns) {
    struct tl_view view = {.node = node, .uptime_ns = tl_node_refresh(node) - started_ns};
    view.cluster = tl_node_cluster(node);
    if (node->engine != NULL) {
        view.stats = tl_engine_stats(node->engine, &view.arena);
        tl_replica_members(node->replica, &view.members);
    }
    return view;
}

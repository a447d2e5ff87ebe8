#include "node/monitor/view.h"

struct tl_view tl_view_of(struct tl_node *node, int64_t started_ns) {
    struct tl_view view = {.node = node, .uptime_ns = tl_node_refresh(node) - started_ns};
    view.cluster = tl_node_cluster(node);
    if (node->engine != NULL) {
        view.stats = tl_engine_stats(node->engine, &view.arena);
        tl_replica_members(node->replica, &view.members);
    }
    for (size_t kind = 0; kind < TL_REQUEST_KINDS; kind++) {
        const char *name = tl_request_rules[kind].label;
        size_t at = 0;
        while (at < view.request_kinds && strcmp(view.requests[at].name, name) != 0) {
            at++;
        }
        view.request_kinds += at == view.request_kinds;
        view.requests[at].name = name;
        view.requests[at].count += node->tally.requests[kind];
    }
    return view;
}

const char *tl_view_text(struct tl_view *view, const char *text) {
    struct tl_str rest = tl_str_of(text);
    if (tl_utf8_valid(rest)) {
        return text;
    }
    const struct tl_str replacement = TL_STR("\xEF\xBF\xBD");
    char *mended = tl_arena_alloc(&view->arena, rest.size + 1, replacement.size);
    for (char *end = mended; rest.size > 0;) {
        size_t size = tl_utf8_char_size(rest);
        struct tl_str item = size > 0 ? (struct tl_str){rest.data, size} : replacement;
        end = mempcpy(end, item.data, item.size);
        rest = tl_str_after(rest, size > 0 ? size : 1);
    }
    return mended;
}

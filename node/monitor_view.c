#include "node/monitor_view.h"

static const char *name_of_kind(size_t kind) {
    static const char *const names[TL_REQUEST_KINDS] = {
        [TL_REQUEST_PING] = "ping",
        [TL_REQUEST_STATUS] = "status",
        [TL_REQUEST_HELLO] = "session",
        [TL_REQUEST_BYE] = "session",
        [TL_REQUEST_DISCARD] = "session",
        [TL_REQUEST_DROP_SESSION] = "session",
        [TL_REQUEST_SET] = "session",
        [TL_REQUEST_RESET] = "session",
        [TL_REQUEST_CANCEL] = "cancel",
        [TL_REQUEST_TS] = "ts",
        [TL_REQUEST_NEXT] = "next",
        [TL_REQUEST_FINALIZE] = "finalize",
        [TL_REQUEST_FINISH] = "finish",
        [TL_REQUEST_BIND] = "bind",
        [TL_REQUEST_RECLOCK] = "reclock",
        [TL_REQUEST_READ] = "read",
        [TL_REQUEST_ACQUIRE] = "acquire",
        [TL_REQUEST_RELEASE] = "release",
        [TL_REQUEST_ADVANCE] = "advance",
        [TL_REQUEST_CLOSE] = "advance",
        [TL_REQUEST_FRONTIERS] = "frontiers",
        [TL_REQUEST_WATCH] = "watch",
        [TL_REQUEST_EXPLAIN_TIMESTAMP] = "show",
        [TL_REQUEST_EXPLAIN_COMPACTION] = "show",
        [TL_REQUEST_SHOW_SETTING] = "show",
        [TL_REQUEST_SHOW] = "show",
        [TL_REQUEST_BEGIN] = "transaction",
        [TL_REQUEST_COMMIT] = "transaction",
        [TL_REQUEST_ROLLBACK] = "transaction",
        [TL_REQUEST_HISTORY] = "history",
    };
    bool defines = kind >= TL_REQUEST_CREATE_DOMAIN && kind <= TL_REQUEST_ADVANCE_HOLD;
    return names[kind] != NULL ? names[kind] : defines ? "catalog" : "other";
}

struct tl_view tl_view_of(struct tl_node *node, int64_t started_ns) {
    struct tl_view view = {.node = node, .uptime_ns = tl_node_refresh(node) - started_ns};
    view.cluster = tl_node_cluster(node);
    if (node->engine != NULL) {
        view.survey = tl_engine_survey(node->engine, &view.arena);
        tl_replica_members(node->replica, &view.members);
    }
    for (size_t kind = 0; kind < TL_REQUEST_KINDS; kind++) {
        const char *name = name_of_kind(kind);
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
        struct tl_str piece = size > 0 ? (struct tl_str){rest.data, size} : replacement;
        end = mempcpy(end, piece.data, piece.size);
        rest = tl_str_after(rest, size > 0 ? size : 1);
    }
    return mended;
}

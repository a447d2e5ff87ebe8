/* What the leader sends unasked, and the subscriptions that receive it. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

static void update(struct tl_core *core, struct tl_core_call *call,
                   const struct tl_result *result) {
    const struct tl_call_options *options = &call->detail->options;
    if (!call->cancelled && !options->on_update(options->context, result)) {
        tl_core_abandon(core, call, NULL);
    }
}

/* `id` is that of the request which began the subscription. */
static void update_by_id(struct tl_core *core, uint64_t id, const struct tl_result *result) {
    struct tl_core_call *call;
    TAILQ_FOREACH (call, &core->subscriptions, entry) {
        if (call->detail->number == id) {
            update(core, call, result);
            break;
        }
    }
}

void tl_core_subscribe(struct tl_core *core, struct tl_core_call *call,
                       const struct tl_result *first) {
    tl_core_move(call, &core->subscriptions);
    call->deadline_ns = TL_NEVER;
    update(core, call, first);
}

static int compare_name(const void *name, const void *pattern) {
    return strcmp(name, *(const char *const *)pattern);
}

static bool has_pattern(const struct tl_core_detail *detail, const char *pattern) {
    return bsearch(pattern, detail->patterns, detail->pattern_count, sizeof *detail->patterns,
                   compare_name) != NULL;
}

static bool watches(const struct tl_core_detail *detail, const char *name, struct tl_arena *arena) {
    bool found = has_pattern(detail, name);
    for (const char *dot = strchr(name, '.'); !found && dot != NULL; dot = strchr(dot + 1, '.')) {
        found = has_pattern(detail, tl_arena_format(arena, "%.*s.*", (int)(dot - name), name));
    }
    return found;
}

/* The notification names no watch, so each one picks out its own collections. */
static bool update_watch(struct tl_core *core, struct tl_core_call *call,
                         const msgpack_object *params) {
    struct tl_owned_result *owned = tl_core_blank_result(core);
    if (!tl_result_unpack_frontiers(owned, params)) {
        return false;
    }
    struct tl_result *result = &owned->result;
    struct tl_frontier_pair *own =
        tl_arena_alloc(&owned->arena, result->frontier_count, sizeof *own);
    size_t count = 0;
    for (size_t i = 0; i < result->frontier_count; i++) {
        if (watches(call->detail, result->frontiers[i].collection, &owned->arena)) {
            own[count++] = result->frontiers[i];
        }
    }
    result->frontiers = own;
    result->frontier_count = count;
    if (count > 0) {
        update(core, call, result);
    }
    return true;
}

static bool on_frontiers(struct tl_core *core, const msgpack_object *params) {
    struct tl_core_call *next;
    for (struct tl_core_call *call = TAILQ_FIRST(&core->subscriptions); call != NULL; call = next) {
        next = TAILQ_NEXT(call, entry);
        if (call->method == TL_CORE_WATCH && !update_watch(core, call, params)) {
            return false;
        }
    }
    return true;
}

static bool keep_rows(struct tl_core_request *request, const msgpack_object *rows) {
    if (TAILQ_EMPTY(&request->calls)) {
        return true;
    }
    if (request->streamed == NULL) {
        request->streamed = TL_NEW(struct tl_owned_result);
    }
    return request->method == TL_CORE_SQL && tl_result_unpack_rows(request->streamed, rows);
}

/* Before a request's reply they are a part of its answer, and after it a subscription's
 * notification. */
static bool on_rows(struct tl_core *core, uint64_t id, const msgpack_object *rows) {
    struct tl_core_request *request = tl_core_request_find(core, id);
    if (request != NULL) {
        return keep_rows(request, rows);
    }
    struct tl_owned_result *owned = tl_core_blank_result(core);
    if (!tl_result_unpack_rows(owned, rows)) {
        return false;
    }
    update_by_id(core, id, &owned->result);
    return true;
}

static bool on_heartbeat(struct tl_core *core, const msgpack_object_array *params) {
    if (params->size < 1 || params->ptr[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
        return false;
    }
    struct tl_result *result = &tl_core_blank_result(core)->result;
    result->heartbeat = true;
    update_by_id(core, params->ptr[0].via.u64, result);
    return true;
}

static bool on_waiting(struct tl_core *core, uint64_t id, const msgpack_object *message) {
    struct tl_str text;
    if (!tl_unpack_str(message, &text)) {
        return false;
    }
    const struct tl_core_request *request = tl_core_request_find(core, id);
    const struct tl_core_call *call = request != NULL ? TAILQ_FIRST(&request->calls) : NULL;
    if (call != NULL && call->detail != NULL && call->detail->options.on_waiting != NULL) {
        const struct tl_call_options *options = &call->detail->options;
        options->on_waiting(options->context,
                            tl_arena_copy(&tl_core_blank_result(core)->arena, text).data);
    }
    return true;
}

bool tl_core_on_notification(struct tl_core *core, struct tl_str method,
                             const msgpack_object *params) {
    if (params->type != MSGPACK_OBJECT_ARRAY) {
        return false;
    }
    const msgpack_object_array *list = &params->via.array;
    /* A change counts only with the reply behind it. If that is lost, the call is repeated on the
     * state from before, and so takes effect once. */
    if (tl_str_is(method, "session")) {
        return list->size == 1 && tl_resume_state_stage(&core->session.resume_state, &list->ptr[0]);
    }
    if (tl_str_is(method, "seen")) {
        /* Until `hello` is answered, the node may be of another cluster than the mark is. */
        return core->phase == TL_CORE_GREETING || tl_core_note_seen(core, params);
    }
    tl_resume_state_commit(&core->session.resume_state);

    bool addressed = list->size == 2 && list->ptr[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    if (tl_str_is(method, "frontiers")) {
        return on_frontiers(core, params);
    }
    if (tl_str_is(method, "heartbeat")) {
        return on_heartbeat(core, list);
    }
    if (tl_str_is(method, "rows")) {
        return addressed && on_rows(core, list->ptr[0].via.u64, &list->ptr[1]);
    }
    if (tl_str_is(method, "waiting")) {
        return addressed && on_waiting(core, list->ptr[0].via.u64, &list->ptr[1]);
    }
    return true; /* a newer server's */
}

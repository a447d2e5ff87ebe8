/* Calls of `ts` or `next` from many sessions, sent to the leader as one.
 *
 * The leader says with each such answer which timeline it was of. Sessions of one role that are on
 * the same timeline would get the same `ts`, and each `next` the following share of what one call
 * for them all gets. A call joins only a request that has not been sent, so real-time order holds.
 *
 * The leader runs the request only if it needs no wait. Otherwise, or if it fails, each call is
 * sent by itself and has the outcome that it would have had alone. */
#include "rpc/gateway/state.h"

/* After a split: the next would be split too, and cost its callers another round trip. */
#define UNMERGED_NS (100 * TL_MILLISECOND_NS)

enum { CALLS_MAX = 4096 };

struct tl_merge {
    uint64_t number;
    enum tl_request_kind kind;
    uint64_t timeline;
    size_t calls;
    int64_t count;
    struct tl_buf sessions; /* pointers; NULL for one that has ended */
    TAILQ_ENTRY(tl_merge) next;
};

static struct tl_gateway_session **sessions_of(const struct tl_merge *merge, size_t *count) {
    *count = merge->sessions.size / sizeof(void *);
    return (struct tl_gateway_session **)(void *)merge->sessions.data;
}

static bool suits(const struct tl_merge *merge, const struct tl_gateway_session *session,
                  enum tl_request_kind kind) {
    size_t count;
    const char *role = sessions_of(merge, &count)[0]->state.role;
    const char *own = session->state.role;
    return merge->kind == kind && merge->timeline == session->stream.shared_timeline &&
           merge->calls < CALLS_MAX &&
           (role == NULL || own == NULL ? role == own : strcmp(role, own) == 0);
}

/* Of the session's next unsent request. `joined` is the id of the one before, if that has. */
static bool may_join(const struct tl_gateway_session *session, enum tl_request_kind kind,
                     uint64_t joined) {
    if (tl_unsent_bytes(session) == 0) {
        return false;
    }
    const struct tl_pending *pending = tl_pending_at(&session->pending, session->sent);
    return pending->mergeable && pending->ticket.kind == kind &&
           pending->name == session->stream.shared_name &&
           (!tl_pending_depends(session, pending) || pending->after == joined);
}

bool tl_merge_join(struct tl_open_merges *open, struct tl_gateway_session *session) {
    struct tl_stream_side *stream = &session->stream;
    if (stream->shared_timeline == 0 || session->sent > 0 || session->pending.size == 0 ||
        session->waiting != NULL || stream->unmerged_until_ns > session->gateway->now_ns) {
        return false;
    }
    enum tl_request_kind kind = tl_pending_at(&session->pending, 0)->ticket.kind;
    size_t at = 0;
    while (at < open->count && !suits(open->items[at], session, kind)) {
        at++;
    }
    if (at == TL_OPEN_MERGES_MAX || !may_join(session, kind, 0)) {
        return false;
    }
    if (at == open->count) {
        open->items[open->count++] = TL_NEW(struct tl_merge);
        *open->items[at] = (struct tl_merge){.kind = kind, .timeline = stream->shared_timeline};
    }
    struct tl_merge *merge = stream->merge = open->items[at];
    stream->place = merge->sessions.size / sizeof session;
    tl_buf_append(&merge->sessions, &session, sizeof session);
    for (uint64_t joined = 0; merge->calls < CALLS_MAX && may_join(session, kind, joined);) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, session->sent);
        joined = pending->ticket.id;
        merge->calls++;
        merge->count += pending->count;
        session->sent += pending->size;
    }
    return true;
}

static void free_merge(struct tl_merge *merge) {
    tl_buf_free(&merge->sessions);
    free(merge);
}

static void send_merge(struct tl_gateway *gateway, struct tl_merge *merge) {
    size_t count;
    struct tl_gateway_session *first = sessions_of(merge, &count)[0];
    if (merge->calls == 1) {
        first->stream.merge = NULL;
        first->sent = 0;
        tl_stream_send_requests(first);
        tl_session_unblock(first);
        free_merge(merge);
        return;
    }
    struct tl_str source = tl_pending_source(tl_pending_at(&first->pending, 0));
    struct tl_buf *payload = &gateway->scratch;
    tl_buf_consume(payload, payload->size);
    tl_put_uint(payload, first->number);
    tl_put_uint(payload, merge->calls);
    tl_put_uint(payload, (uint64_t)merge->count);
    tl_buf_append(payload, source.data, source.size);
    merge->number = ++gateway->last_merge;
    tl_link_put(&gateway->link->uplink.out, TL_LINK_MERGED, merge->number, tl_buf_str(payload));
    TAILQ_INSERT_TAIL(&gateway->merges, merge, next);
    gateway->view.tally.merges++;
    gateway->view.tally.merged += merge->calls;
}

void tl_merges_send(struct tl_gateway *gateway, struct tl_open_merges *open) {
    for (size_t i = 0; i < open->count; i++) {
        send_merge(gateway, open->items[i]);
    }
}

/* Moves `*ticks` past the session's shares. */
static void hand_out(struct tl_gateway_session *session, const struct tl_reply *all,
                     int64_t *ticks) {
    while (session->sent > 0) {
        struct tl_reply share = *all;
        share.ticks = *ticks;
        *ticks = tl_add_clamped(*ticks, tl_pending_at(&session->pending, 0)->count);
        tl_take_answer(session, &(struct tl_answer){true, &share, session->status}, &share, false);
    }
}

bool tl_merge_take_shares(struct tl_gateway *gateway, const struct tl_link_frame *frame) {
    struct tl_merge *merge = TAILQ_FIRST(&gateway->merges);
    while (merge != NULL && merge->number != frame->number) {
        merge = TAILQ_NEXT(merge, next);
    }
    struct tl_reader in = {.rest = frame->payload};
    struct tl_answer answer;
    const struct tl_reply *all =
        in.rest.size > 0 ? tl_answer_get(&gateway->reader, &in, &answer) : NULL;
    if (merge == NULL || in.failed) {
        return false;
    }
    bool granted = all != NULL && all->shape == TL_SHAPE_TIMESTAMP && !all->interim &&
                   !all->partial && all->rows_before == 0 &&
                   all->shared_timeline == merge->timeline;
    int64_t ticks = granted ? all->ticks : 0;
    size_t count;
    struct tl_gateway_session **sessions = sessions_of(merge, &count);
    for (size_t i = 0; i < count; i++) {
        struct tl_gateway_session *session = sessions[i];
        if (session == NULL) {
            continue;
        }
        session->stream.merge = NULL;
        if (granted) {
            hand_out(session, all, &ticks);
        } else {
            session->sent = 0;
            session->stream.unmerged_until_ns = gateway->now_ns + UNMERGED_NS;
        }
        if (tl_unsent_bytes(session) > 0) {
            tl_session_enlist(session, TL_SESSIONS_DUE);
        }
    }
    TAILQ_REMOVE(&gateway->merges, merge, next);
    free_merge(merge);
    return true;
}

void tl_merge_leave(struct tl_gateway_session *session) {
    size_t count;
    if (session->stream.merge != NULL) {
        sessions_of(session->stream.merge, &count)[session->stream.place] = NULL;
        session->stream.merge = NULL;
    }
}

void tl_merges_free(struct tl_gateway *gateway) {
    for (struct tl_merge *merge = TAILQ_FIRST(&gateway->merges), *next; merge != NULL;
         merge = next) {
        next = TAILQ_NEXT(merge, next);
        free_merge(merge);
    }
    TAILQ_INIT(&gateway->merges);
}

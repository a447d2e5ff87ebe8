#include "rpc/gateway/state.h"

/* A client's own tokens count up from 1. */
#define FIRST_TOKEN (UINT64_C(1) << 62)

/* A larger `n` is never merged, so that no sum overflows. */
enum { MERGED_COUNT_MAX = INT32_MAX };

void tl_session_enlist(struct tl_gateway_session *session, enum tl_session_list list) {
    struct tl_session_entry *entry = &session->entries[list];
    if (entry->session == NULL) {
        entry->session = session;
        TAILQ_INSERT_TAIL(&session->gateway->lists[list], entry, next);
    }
}

void tl_session_delist(struct tl_gateway_session *session, enum tl_session_list list) {
    struct tl_session_entry *entry = &session->entries[list];
    if (entry->session != NULL) {
        entry->session = NULL;
        TAILQ_REMOVE(&session->gateway->lists[list], entry, next);
    }
}

struct tl_gateway_session *tl_gateway_pop(struct tl_gateway *gateway, enum tl_session_list list) {
    const struct tl_session_entry *entry = TAILQ_FIRST(&gateway->lists[list]);
    struct tl_gateway_session *session = entry != NULL ? entry->session : NULL;
    if (session != NULL) {
        tl_session_delist(session, list);
    }
    return session;
}

struct tl_pending *tl_pending_add(struct tl_buf *queue, struct tl_pending pending,
                                  struct tl_str source, struct tl_str refusal) {
    enum { ALIGNMENT = _Alignof(struct tl_pending) };
    TL_ASSERT(source.size <= UINT32_MAX);
    pending.source_size = (uint32_t)source.size;
    pending.refusal_size = (uint32_t)refusal.size;
    pending.size =
        (sizeof pending + source.size + refusal.size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    pending.mergeable &= source.size <= TL_LINK_MERGED_SOURCE_MAX;
    struct tl_pending *added = (struct tl_pending *)(void *)tl_buf_reserve(queue, pending.size);
    *added = pending;
    char *end = mempcpy(added + 1, source.data, source.size);
    if (refusal.size > 0) {
        memcpy(end, refusal.data, refusal.size);
    }
    queue->size += pending.size;
    return added;
}

static uint64_t hash_onto(uint64_t hash, struct tl_str text) {
    return text.size > 0 ? tl_hash64(text.data, text.size, hash) : hash;
}

struct tl_pending tl_pending_of(struct tl_gateway *gateway, const struct tl_request *request) {
    struct tl_pending pending = {.ticket = request->ticket,
                                 .arrived_ns = gateway->frontend->now_ns,
                                 .calls = 1,
                                 .effect = tl_request_effect(request),
                                 .tracked = request->tracked,
                                 .after = request->after,
                                 .pipelined = request->pipelined,
                                 .leaves_trace =
                                     request->pipelined && tl_request_leaves_trace(request)};
    if (tl_request_is_mergeable(request)) {
        bool counts = request->ticket.kind == TL_REQUEST_NEXT;
        pending.count = counts ? request->count : 0;
        pending.mergeable = !counts || (request->count >= 1 && request->count <= MERGED_COUNT_MAX);
        pending.name = hash_onto(hash_onto(request->guard.id, request->guard.name), request->name);
    } else if (tl_request_lacks_token(request)) {
        /* So that a repeat opens no second write. A leased session may have had other gateways. */
        pending.token = FIRST_TOKEN + gateway->last_token++ % FIRST_TOKEN;
        pending.effect = TL_EFFECT_READS_OR_RISES;
    } else if (request->ticket.kind == TL_REQUEST_CANCEL) {
        pending.cancelled_id = request->cancelled_id;
    }
    /* `ts` and `next` are spared a copy: a session has at most one of them waiting. */
    pending.ticket.serial = tl_request_is_mergeable(request) ? 0 : ++gateway->last_serial;
    return pending;
}

/* A leader does not know what succeeded under another, or among merged calls. */
struct tl_envelope tl_pending_envelope(const struct tl_gateway_session *session,
                                       const struct tl_pending *pending) {
    int64_t now_ns = session->gateway->now_ns;
    return (struct tl_envelope){.waited_ns =
                                    pending->in_doubt ? tl_max(now_ns - pending->arrived_ns, 0) : 0,
                                .token = pending->tracked ? pending->token : 0,
                                .serial = pending->ticket.serial,
                                .pipelined = pending->pipelined,
                                .after = tl_pending_depends(session, pending) ? pending->after : 0};
}

void tl_pending_count(struct tl_gateway_session *session) {
    session->gateway->kept_bytes += session->pending.size - session->counted_bytes;
    session->counted_bytes = session->pending.size;
}

static bool changes_reads(const struct tl_pending *pending) {
    return pending->effect == TL_EFFECT_SETS || pending->effect == TL_EFFECT_BEGINS ||
           pending->effect == TL_EFFECT_ENDS || pending->effect == TL_EFFECT_CREATES_TEMPORARY ||
           pending->ticket.kind == TL_REQUEST_DISCARD;
}

void tl_pending_pop(struct tl_gateway_session *session) {
    const struct tl_pending *pending = tl_pending_at(&session->pending, 0);
    size_t size = pending->size;
    session->changes += changes_reads(pending);
    session->sent -= size;
    tl_buf_consume(&session->pending, size);
    if (session->pending.size == 0) {
        tl_frontend_trim(session->gateway->frontend, &session->pending);
    }
    tl_pending_count(session);
}

void tl_waiting_count(struct tl_gateway *gateway, struct tl_waiting *waiting) {
    size_t bytes = waiting->pending.size + waiting->kept_parts.size;
    gateway->kept_bytes += bytes - waiting->counted_bytes;
    waiting->counted_bytes = bytes;
}

struct tl_waiting *tl_pending_wait(struct tl_gateway_session *session) {
    const struct tl_pending *pending = tl_pending_at(&session->pending, 0);
    struct tl_waiting *waiting = tl_alloc(1, offsetof(struct tl_waiting, pending) + pending->size);
    memcpy((char *)waiting + offsetof(struct tl_waiting, pending), pending, pending->size);
    HASH_ADD(hh, session->waiting, pending.ticket, TL_TICKET_KEY_SIZE, waiting);
    session->working += !tl_request_awaits_others(pending->ticket.kind);
    tl_waiting_count(session->gateway, waiting);
    tl_pending_pop(session);
    waiting->changes = session->changes;
    return waiting;
}

void tl_waiting_remove(struct tl_gateway_session *session, struct tl_waiting *waiting) {
    HASH_DEL(session->waiting, waiting);
    session->working -= !tl_request_awaits_others(waiting->pending.ticket.kind);
    if (waiting->paused) {
        LIST_REMOVE(waiting, in_paused);
    }
    session->gateway->kept_bytes -= waiting->counted_bytes;
}

void tl_waiting_free(struct tl_waiting *waiting) {
    tl_buf_free(&waiting->kept_parts);
    free(waiting);
}

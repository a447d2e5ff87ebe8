/* Sessions on this node's own engine.
 *
 * A request runs at once, and its answer is held here until it is safe. Only then does it change
 * the gateway's copy of the session, so a step-down loses both or neither. A client that holds
 * replies gets the reply straight away too, and its outbox lets that out at the same moment. */
#include "base/sabotage.h"
#include "rpc/gateway/state.h"

struct held {
    uint64_t read_index, needs;
    size_t size; /* with what follows it, rounded up */
    enum {
        HELD_ANSWER, /* it follows, encoded */
        HELD_PLAIN,  /* `count` replies in turn that the client has, and that change nothing */
        HELD_CHANGE, /* one such reply that does change the session; a `struct change` follows */
        HELD_END,    /* of the session */
    } kind;
    uint32_t count;
};

/* Its items follow, and then their bytes. */
struct change {
    struct tl_session_status status;
    uint64_t next_key;
    size_t item_count;
};

static const struct tl_backend *backend_of(const struct tl_gateway_session *session) {
    return session->gateway->frontend->host->backend;
}

static struct held *held_at(const struct tl_gateway_session *session, size_t offset) {
    return (struct held *)(void *)(session->local.held.data + offset);
}

/* Returns what end_held() takes, once all that follows it has been appended. */
static size_t begin_held(struct tl_gateway_session *session, struct held held) {
    size_t start = session->local.held.size;
    tl_buf_append(&session->local.held, &held, sizeof held);
    tl_session_enlist(session, TL_SESSIONS_HOLDING);
    session->gateway->urgent = true;
    session->gateway->has_ripe |= held.read_index <= session->gateway->confirmed;
    return start;
}

static void end_held(struct tl_gateway_session *session, size_t start) {
    struct tl_buf *bytes = &session->local.held;
    size_t padding = -bytes->size % _Alignof(struct held);
    tl_buf_reserve(bytes, padding);
    bytes->size += padding;
    held_at(session, start)->size = session->local.last_held = bytes->size - start;
}

/* `answer` may be NULL. */
static void add_held(struct tl_gateway_session *session, struct held held,
                     const struct tl_answer *answer) {
    size_t start = begin_held(session, held);
    if (answer != NULL) {
        tl_answer_put(&session->local.held, answer);
    }
    end_held(session, start);
}

static void add_change(struct tl_gateway_session *session, struct held held,
                       const struct tl_answer *answer) {
    const struct tl_reply *reply = answer->reply;
    struct tl_buf *bytes = &session->local.held;
    held.kind = HELD_CHANGE;
    held.count = 1;
    size_t start = begin_held(session, held);
    tl_buf_append(bytes,
                  &(struct change){answer->status, reply->next_key, reply->resume_item_count},
                  sizeof(struct change));
    tl_buf_append(bytes, reply->resume_items,
                  reply->resume_item_count * sizeof *reply->resume_items);
    for (size_t i = 0; i < reply->resume_item_count; i++) {
        tl_buf_append(bytes, reply->resume_items[i].bytes.data, reply->resume_items[i].bytes.size);
    }
    end_held(session, start);
}

static void take_change(struct tl_gateway_session *session, struct change *change) {
    struct tl_resume_item *items = (struct tl_resume_item *)(change + 1);
    const char *bytes = (const char *)(items + change->item_count);
    for (size_t i = 0; i < change->item_count; bytes += items[i++].bytes.size) {
        items[i].bytes.data = items[i].bytes.data != NULL ? bytes : NULL;
    }
    session->status = change->status;
    tl_state_take_items(&session->state, items, change->item_count, change->next_key);
}

static void add_plain(struct tl_gateway_session *session, struct held held) {
    size_t size = session->local.held.size;
    struct held *last = size > 0 ? held_at(session, size - session->local.last_held) : NULL;
    if (last != NULL && last->kind == HELD_PLAIN && last->read_index == held.read_index &&
        last->needs == held.needs) {
        last->count++;
    } else {
        held.kind = HELD_PLAIN;
        held.count = 1;
        add_held(session, held, NULL);
    }
}

/* Whether the gateway needs no more of it than its items. */
static bool is_simple(const struct tl_reply *reply) {
    return !reply->interim && reply->ticket.kind != TL_REQUEST_HELLO &&
           reply->ticket.kind != TL_REQUEST_DISCARD;
}

struct tl_response tl_local_hold(struct tl_gateway_session *session,
                                 const struct tl_pending *pending, struct tl_response response) {
    static const struct tl_pending resume = {.resumes = true};
    const struct tl_reply *reply = response.reply;
    struct held held = {response.read_index, reply != NULL ? reply->needs : 0, .kind = HELD_ANSWER};
    struct tl_answer answer = {.in_turn = pending != NULL, .reply = reply};
    if (reply != NULL && session->local.resuming &&
        (answer.in_turn || reply->ticket.kind == TL_REQUEST_HELLO)) {
        pending = &resume;
        session->local.resuming = false;
        session->ended = reply->shape == TL_SHAPE_FAULT;
    }
    if (reply == NULL || !session->client.holds_replies) {
        answer.status = backend_of(session)->status(session->local.channel);
        add_held(session, held, &answer);
        return (struct tl_response){0};
    }
    bool simple = answer.in_turn && !pending->resumes && is_simple(reply);
    if (simple && reply->resume_item_count == 0 && session->status.id != 0) {
        add_plain(session, held);
    } else if (simple) {
        answer.status = backend_of(session)->status(session->local.channel);
        add_change(session, held, &answer);
    } else if (answer.in_turn || !reply->interim || reply->partial) {
        struct tl_reply stub = *reply;
        stub.shape = reply->shape == TL_SHAPE_FAULT ? TL_SHAPE_FAULT : TL_SHAPE_NOTHING;
        answer.reply = &stub;
        answer.status = backend_of(session)->status(session->local.channel);
        add_held(session, held, &answer);
    }
    response.reply = tl_present(session, pending, reply, answer.status.leased);
    return response;
}

static void deliver_early(struct tl_gateway_session *session, struct tl_response response) {
    if (response.reply != NULL) {
        session->client.caller->reply(session->client.owner, response);
    }
}

static void on_reply(void *owner, struct tl_response response) {
    struct tl_gateway_session *session = owner;
    deliver_early(session, tl_local_hold(session, NULL, response));
    if (tl_unsent_bytes(session) > 0) {
        tl_wake_client(session);
    }
    tl_session_unblock(session);
}

static void on_wake(void *session) {
    tl_wake_client(session);
}

static void on_terminate(void *session, const struct tl_fault *why) {
    (void)why;
    add_held(session, (struct held){.kind = HELD_END}, NULL);
}

/* A client that gets a part only once it is safe may not want another after it. */
static bool wants_part(void *owner, uint64_t id) {
    const struct tl_gateway_session *session = owner;
    return (session->client.holds_replies || session->local.held.size == 0) &&
           session->client.caller->wants_part(session->client.owner, id);
}

bool tl_local_may_run(const struct tl_gateway_session *session) {
    return session->local.channel != NULL && !session->ended &&
           !backend_of(session)->is_blocked(session->local.channel);
}

/* `decoded` is of the session's next unsent request. */
static struct tl_response run(struct tl_gateway_session *session, struct tl_decoded decoded) {
    const struct tl_pending *pending = tl_pending_at(&session->pending, session->sent);
    const struct tl_backend *backend = backend_of(session);
    struct tl_request room;
    session->sent += pending->size;
    session->local.resuming = pending->resumes;
    struct tl_response response =
        decoded.status == TL_DECODED
            ? backend->submit(
                  session->local.channel,
                  tl_envelope_apply(tl_pending_envelope(session, pending), decoded.request, &room),
                  tl_pending_source(pending))
            : backend->refuse(session->local.channel, pending->ticket.id, decoded.fault);
    return tl_local_hold(session, pending, response);
}

struct tl_response tl_local_run(struct tl_gateway_session *session,
                                const struct tl_request *request) {
    return run(session, (struct tl_decoded){TL_DECODED, .request = request});
}

void tl_local_catch_up(struct tl_gateway_session *session, size_t most) {
    for (; most > 0 && tl_unsent_bytes(session) > 0 && tl_local_may_run(session); most--) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, session->sent);
        deliver_early(session, run(session, tl_source_decode(&session->gateway->decoder,
                                                             tl_pending_source(pending))));
    }
    if (tl_unsent_bytes(session) > 0 && tl_local_may_run(session)) {
        tl_wake_client(session);
    }
    tl_session_unblock(session);
}

void tl_local_attach(struct tl_gateway_session *session) {
    static const struct tl_caller caller = {on_reply, on_wake, on_terminate, wants_part, NULL};
    const struct tl_backend *backend = backend_of(session);
    session->attached = true;
    session->local.channel =
        backend->open(session->gateway->frontend->context,
                      (struct tl_channel_setup){&caller, session, session->client.address,
                                                .use = TL_CHANNEL_FOR_OWN_GATEWAY});
    for (size_t at = 0; at < session->pending.size;
         at += tl_pending_at(&session->pending, at)->size) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, at);
        if (pending->ticket.kind == TL_REQUEST_CANCEL) {
            backend->cancel(session->local.channel, pending->cancelled_id);
        }
    }
    if (session->status.id != 0) {
        tl_session_queue_resume(session);
    }
    tl_local_catch_up(session, session->status.id != 0);
}

static void settle_first(struct tl_gateway_session *session) {
    struct tl_buf *bytes = &session->local.held;
    struct held held = *held_at(session, 0);
    struct tl_answer answer;
    struct tl_reply *reply = NULL;
    if (held.kind == HELD_ANSWER) {
        struct tl_reader in = {.rest = {bytes->data + sizeof held, held.size - sizeof held}};
        reply = tl_answer_get(&session->gateway->reader, &in, &answer);
        TL_ASSERT(!in.failed);
    } else if (held.kind == HELD_CHANGE) {
        take_change(session, (struct change *)(held_at(session, 0) + 1));
    }
    tl_buf_consume(bytes, held.size);
    if (held.kind == HELD_ANSWER) {
        bool expected = tl_take_answer(session, &answer, reply, session->client.holds_replies);
        TL_ASSERT(expected);
    } else if (held.kind == HELD_END) {
        tl_session_terminate(session, NULL);
    }
    while (held.count-- > 0) {
        tl_pending_pop(session);
    }
}

static void settle(struct tl_gateway_session *session, uint64_t confirmed, uint64_t committed) {
    while (session->local.held.size > 0 && held_at(session, 0)->read_index <= confirmed &&
           held_at(session, 0)->needs <= committed) {
        settle_first(session);
    }
    if (session->local.held.size == 0) {
        tl_session_delist(session, TL_SESSIONS_HOLDING);
        tl_frontend_trim(session->gateway->frontend, &session->local.held);
    }
    tl_session_unblock(session);
}

static void settle_all(struct tl_gateway *gateway, uint64_t confirmed, uint64_t committed) {
    struct tl_session_entry *entry = TAILQ_FIRST(&gateway->lists[TL_SESSIONS_HOLDING]), *next;
    for (; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, next);
        settle(entry->session, confirmed, committed);
    }
}

void tl_gateway_release(struct tl_gateway *gateway, uint64_t confirmed, uint64_t committed) {
    gateway->urgent = false;
    if (gateway->has_ripe || confirmed != gateway->confirmed || committed != gateway->committed) {
        gateway->has_ripe = false;
        gateway->confirmed = confirmed;
        gateway->committed = committed;
        settle_all(gateway, confirmed, committed);
    }
}

bool tl_gateway_is_holding(const struct tl_gateway *gateway) {
    return !TAILQ_EMPTY(&gateway->lists[TL_SESSIONS_HOLDING]);
}

/* Under a leader lease an outbox lets a reply out as it is made, ahead of the next release here.
 * Its request must not be repeated. */
static void settle_sent(struct tl_gateway *gateway) {
    struct tl_session_entry *entry = TAILQ_FIRST(&gateway->lists[TL_SESSIONS_HOLDING]), *next;
    for (; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, next);
        if (entry->session->client.holds_replies) {
            settle(entry->session, gateway->confirmed, gateway->committed);
        }
    }
}

void tl_gateway_step_down(struct tl_gateway *gateway, int64_t confirmed_ns) {
    if (gateway->is_local) {
        settle_sent(gateway);
        if (TL_SABOTAGED("gateway_held")) {
            settle_all(gateway, UINT64_MAX, UINT64_MAX);
        }
        gateway->confirmed_ns = confirmed_ns;
        gateway->lost_ns = gateway->awake_ns;
        tl_gateway_lose_leader(gateway, false);
    }
    gateway->confirmed = gateway->committed = 0;
    gateway->urgent = false;
}

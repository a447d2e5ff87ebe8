/* The gateway as a backend: what a client's connection asks of it. */
#include "rpc/gateway/state.h"

enum {
    /* Of requests that were put off while there was no leader: how many run at a time. */
    CAUGHT_UP_AT_ONCE = 16,
    /* A session that keeps less than this is served even when the others have used up the budget.
     */
    SMALL_BYTES = 16 * 1024,
};

static struct tl_gateway_session *session_of(const struct tl_channel *channel) {
    return (struct tl_gateway_session *)channel;
}

static const struct tl_backend *local_backend(const struct tl_gateway_session *session) {
    return session->gateway->frontend->host->backend;
}

static struct tl_channel *open_channel(void *context, struct tl_channel_setup setup) {
    struct tl_gateway *gateway = context;
    struct tl_gateway_session *session = TL_NEW(struct tl_gateway_session);
    session->gateway = gateway;
    session->client = setup;
    session->number = ++gateway->last_number;
    session->lapses_ns = TL_NEVER;
    HASH_ADD(hh, gateway->sessions, number, sizeof session->number, session);
    return (struct tl_channel *)session;
}

static void end_session(struct tl_channel *channel, bool may_resume) {
    struct tl_gateway_session *session = session_of(channel);
    (void)may_resume;
    if (session->gateway->link != NULL) {
        tl_stream_send_last(session);
    }
    while (session->waiting != NULL) {
        struct tl_waiting *waiting = session->waiting;
        tl_waiting_remove(session, waiting);
        tl_waiting_free(waiting);
    }
    tl_session_release_sides(session);
    tl_state_free(&session->state);
    tl_buf_free(&session->pending);
    tl_pending_count(session);
    session->status = (struct tl_session_status){0};
    session->sent = session->hellos = 0;
    session->awaits_idle = false;
    session->ended = session->closed = true;
}

static void waive_grace(struct tl_channel *channel) {
    struct tl_gateway_session *session = session_of(channel);
    session->waives_grace = true;
    if (session->local.channel != NULL) {
        local_backend(session)->waive_grace(session->local.channel);
    }
}

static void close_channel(struct tl_channel *channel) {
    struct tl_gateway_session *session = session_of(channel);
    HASH_DEL(session->gateway->sessions, session);
    free(session);
}

static struct tl_response answer_with(struct tl_gateway *gateway, struct tl_ticket ticket,
                                      const struct tl_fault *fault) {
    gateway->reply = (struct tl_reply){.ticket = ticket, .shape = TL_SHAPE_FAULT, .fault = fault};
    return (struct tl_response){.reply = &gateway->reply};
}

static bool takes_requests(const struct tl_gateway_session *session) {
    const struct tl_gateway *gateway = session->gateway;
    return gateway->frontend->gateway.serves && !session->closed &&
           !(gateway->leaving && (session->ended || !gateway->is_local));
}

/* `request` is what the source decodes to. */
static struct tl_response enqueue(struct tl_gateway_session *session,
                                  const struct tl_request *request, struct tl_str source,
                                  struct tl_str refusal) {
    struct tl_gateway *gateway = session->gateway;
    if (gateway->is_local && !session->attached && session->status.id == 0 &&
        session->pending.size == 0) {
        tl_local_attach(session);
    }
    bool runs_now = tl_unsent_bytes(session) == 0 && tl_local_may_run(session);
    tl_pending_add(&session->pending, tl_pending_of(gateway, request), source, refusal);
    tl_pending_count(session);
    session->hellos += request->ticket.kind == TL_REQUEST_HELLO;
    if (runs_now) {
        return tl_local_run(session, request);
    }
    tl_session_enlist(session, TL_SESSIONS_DUE);
    return (struct tl_response){0};
}

/* A client with a lease takes an answer for a renewal, and any client expects its answers before
 * its connection closes. So a ping goes in the request's place, and the fault in that of its reply.
 */
static struct tl_response refuse(struct tl_channel *channel, uint64_t id,
                                 const struct tl_fault *fault) {
    struct tl_gateway_session *session = session_of(channel);
    struct tl_request ping = {.ticket = {.id = id, .kind = TL_REQUEST_PING}};
    if (session->closed || (!session->status.leased && !tl_session_is_busy(session))) {
        return answer_with(session->gateway, ping.ticket, fault);
    }
    if (!takes_requests(session)) {
        return (struct tl_response){.reply = tl_reply_without_leader(session, ping.ticket, false)};
    }
    struct tl_buf source = {0};
    struct tl_buf refusal = {0};
    tl_source_of_request(&source, &ping);
    tl_fault_put(&refusal, fault);
    struct tl_response response =
        enqueue(session, &ping, tl_buf_str(&source), tl_buf_str(&refusal));
    tl_buf_free(&source);
    tl_buf_free(&refusal);
    return response;
}

static bool cancel(struct tl_channel *channel, uint64_t id) {
    struct tl_gateway_session *session = session_of(channel);
    if (session->local.channel != NULL) {
        return local_backend(session)->cancel(session->local.channel, id);
    }
    tl_stream_tell(session, TL_LINK_CANCEL, id);
    return false;
}

/* The leader would refuse the first too, but a proxy's clients must not get by on its own login. */
static bool admit(struct tl_gateway_session *session, const struct tl_request *request, size_t size,
                  struct tl_fault *fault) {
    struct tl_gateway *gateway = session->gateway;
    session->introduced |= request->hello != NULL && request->hello->login.role.size > 0;
    if (!session->introduced && tl_frontend_needs_login(gateway->frontend)) {
        return TL_FAIL(fault, PERMISSION_DENIED,
                       "this cluster needs a login: give a user and a password, in hello or as "
                       "TIDELINE_USER and TIDELINE_PASSWORD");
    }
    enum tl_request_kind kind = request->ticket.kind;
    return gateway->kept_bytes + size <= gateway->setup.bytes_max || kind == TL_REQUEST_CANCEL ||
           kind == TL_REQUEST_BYE ||
           (session->pending.size + size <= SMALL_BYTES && session->waiting == NULL) ||
           TL_FAIL(fault, LIMIT_EXCEEDED,
                   "the requests under way here take %zu MiB; send this one again later, or raise "
                   "--max-sessions-megabytes",
                   gateway->kept_bytes >> 20);
}

static struct tl_response submit(struct tl_channel *channel, const struct tl_request *request,
                                 struct tl_str source) {
    struct tl_gateway_session *session = session_of(channel);
    struct tl_gateway *gateway = session->gateway;
    struct tl_fault *fault = &gateway->fault;
    session->heard_ns = gateway->frontend->now_ns;
    gateway->view.tally.requests[request->ticket.kind]++;
    if (!admit(session, request, source.size, fault)) {
        return session->status.leased ? refuse(channel, request->ticket.id, fault)
                                      : answer_with(gateway, request->ticket, fault);
    }
    if (!takes_requests(session)) {
        return (struct tl_response){.reply =
                                        tl_reply_without_leader(session, request->ticket, false)};
    }
    if (request->ticket.kind == TL_REQUEST_CANCEL) {
        cancel(channel, request->cancelled_id);
    }
    return enqueue(session, request, source, TL_STR(""));
}

static struct tl_response submit_merged(struct tl_channel *channel,
                                        const struct tl_request *request, size_t count,
                                        struct tl_str sources) {
    struct tl_gateway_session *session = session_of(channel);
    struct tl_gateway *gateway = session->gateway;
    if (tl_unsent_bytes(session) > 0 || !tl_local_may_run(session)) {
        return (struct tl_response){0};
    }
    struct tl_response response =
        local_backend(session)->submit_merged(session->local.channel, request, count, sources);
    if (response.reply == NULL) {
        return response;
    }
    struct tl_pending calls = {request->ticket, .arrived_ns = gateway->frontend->now_ns,
                               .calls = (uint16_t)count};
    const struct tl_pending *pending =
        tl_pending_add(&session->pending, calls, sources, TL_STR(""));
    session->sent += pending->size;
    tl_pending_count(session);
    session->heard_ns = calls.arrived_ns;
    gateway->view.tally.requests[request->ticket.kind] += count;
    return tl_local_hold(session, pending, response);
}

static bool is_blocked(const struct tl_channel *channel) {
    struct tl_gateway_session *session = session_of(channel);
    bool blocked = tl_session_is_blocked(session);
    session->was_blocked |= blocked;
    return blocked;
}

static struct tl_session_status status(const struct tl_channel *channel) {
    const struct tl_gateway_session *session = session_of(channel);
    struct tl_session_status status = session->status;
    const struct tl_channel *local = session->local.channel;
    status.busy = tl_session_is_busy(session);
    status.paused =
        local != NULL ? local_backend(session)->status(local).paused || tl_unsent_bytes(session) > 0
                      : !LIST_EMPTY(&session->stream.paused) ||
                            session->stream.received >= TL_LINK_CREDIT_MIN;
    return status;
}

static void await_idle(struct tl_channel *channel) {
    session_of(channel)->awaits_idle = true;
}

static void renew_lease(struct tl_channel *channel) {
    struct tl_gateway_session *session = session_of(channel);
    session->heard_ns = session->gateway->frontend->now_ns;
    if (session->local.channel != NULL) {
        local_backend(session)->renew_lease(session->local.channel);
    } else if (session->attached && session->status.leased) {
        session->stream.renews = true;
        tl_session_enlist(session, TL_SESSIONS_DUE);
    }
}

static void resume(struct tl_channel *channel) {
    struct tl_gateway_session *session = session_of(channel);
    struct tl_stream_side *stream = &session->stream;
    if (session->local.channel != NULL) {
        local_backend(session)->resume(session->local.channel);
        tl_local_catch_up(session, CAUGHT_UP_AT_ONCE);
        return;
    }
    if (stream->received >= TL_LINK_CREDIT_MIN) {
        tl_stream_tell(session, TL_LINK_CREDIT, stream->received);
        stream->received = 0;
    }
    for (struct tl_waiting *waiting = LIST_FIRST(&stream->paused), *next; waiting != NULL;
         waiting = next) {
        next = LIST_NEXT(waiting, in_paused);
        if (session->client.caller->wants_part(session->client.owner, waiting->pending.ticket.id)) {
            LIST_REMOVE(waiting, in_paused);
            waiting->paused = false;
            tl_stream_tell(session, TL_LINK_MORE, waiting->pending.ticket.id);
        }
    }
}

/* Unless it has one at once, the client is woken to ask again. */
static struct tl_response next_notification(struct tl_channel *channel) {
    struct tl_gateway_session *session = session_of(channel);
    struct tl_response response = {0};
    if (session->local.channel == NULL) {
        if (session->attached && session->status.watching && !session->stream.polled) {
            session->stream.polled = true;
            tl_stream_tell(session, TL_LINK_POLL, 0);
        }
    } else if (session->client.holds_replies || session->local.held.size == 0) {
        response = local_backend(session)->next_notification(session->local.channel);
    }
    return response.reply != NULL ? tl_local_hold(session, NULL, response) : response;
}

const struct tl_backend tl_gateway_backend = {.open = open_channel,
                                              .end_session = end_session,
                                              .waive_grace = waive_grace,
                                              .close = close_channel,
                                              .submit = submit,
                                              .submit_merged = submit_merged,
                                              .refuse = refuse,
                                              .cancel = cancel,
                                              .is_blocked = is_blocked,
                                              .status = status,
                                              .await_idle = await_idle,
                                              .renew_lease = renew_lease,
                                              .resume = resume,
                                              .next_notification = next_notification};

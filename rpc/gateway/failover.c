/* A session's way from one leader to the next. */
#include "base/sabotage.h"
#include "rpc/gateway/state.h"

void tl_session_release_sides(struct tl_gateway_session *session) {
    const struct tl_backend *backend = session->gateway->frontend->host->backend;
    if (session->local.channel != NULL) {
        backend->end_session(session->local.channel, false);
        backend->close(session->local.channel);
    }
    tl_merge_leave(session);
    tl_buf_free(&session->local.held);
    tl_buf_free(&session->stream.in);
    tl_buf_free(&session->stream.out);
    session->local = (struct tl_local_side){0};
    session->stream = (struct tl_stream_side){0};
    session->attached = false;
    tl_session_delist(session, TL_SESSIONS_DUE);
    tl_session_delist(session, TL_SESSIONS_HOLDING);
}

/* Where a session's unanswered requests go when its leader is lost. */
struct sorting {
    struct tl_gateway_session *session;
    struct tl_buf again, failed;
    uint64_t last_trace; /* the id of the last in a pipeline that may have left one; or 0 */
};

/* A write's token names its session, so that must be the one that is resumed. */
static bool may_repeat(const struct tl_gateway_session *session, const struct tl_pending *pending) {
    return pending->effect != TL_EFFECT_UNREPEATABLE &&
           (!pending->tracked || session->status.id != 0);
}

/* Calls that ran as one are parted. */
static void add_each(struct tl_gateway *gateway, struct tl_buf *queue, struct tl_pending pending,
                     struct tl_str source) {
    if (pending.calls == 1) {
        tl_pending_add(queue, pending, source,
                       (struct tl_str){source.data + source.size, pending.refusal_size});
        return;
    }
    while (source.size > 0) {
        struct tl_decoded decoded = tl_source_decode(&gateway->decoder, source);
        struct tl_pending call = tl_pending_of(gateway, decoded.request);
        call.in_doubt = pending.in_doubt;
        tl_pending_add(queue, call, (struct tl_str){source.data, decoded.size}, TL_STR(""));
        source = tl_str_after(source, decoded.size);
    }
}

/* With `too_late` it cannot start again, whatever its kind. */
static void sort(struct sorting *sorting, const struct tl_pending *kept, bool ran, bool too_late) {
    struct tl_gateway *gateway = sorting->session->gateway;
    struct tl_pending pending = *kept;
    pending.in_doubt |= ran;
    pending.hides_later |= pending.pipelined && pending.ticket.id < sorting->last_trace;
    if (pending.resumes) {
        return;
    }
    bool fails = too_late || (ran && !may_repeat(sorting->session, &pending));
    pending.cut_short = too_late;
    gateway->view.tally.doubted += fails ? pending.calls : 0;
    gateway->view.tally.repeated += ran && !fails ? pending.calls : 0;
    add_each(gateway, fails ? &sorting->failed : &sorting->again, pending, tl_pending_source(kept));
}

/* A resume puts the session back as it was, but not the catalog. */
static bool uses_catalog(const struct tl_pending *pending) {
    enum tl_request_kind kind = pending->ticket.kind;
    return pending->effect == TL_EFFECT_READS_OR_RISES && kind != TL_REQUEST_HELLO &&
           kind != TL_REQUEST_PING && kind != TL_REQUEST_BYE && kind != TL_REQUEST_DISCARD &&
           kind != TL_REQUEST_CANCEL && kind != TL_REQUEST_RELEASE;
}

/* It chooses no timestamp, so it may run again in any state of its session. */
static bool only_reports(const struct tl_pending *pending) {
    enum tl_request_kind kind = pending->ticket.kind;
    return kind == TL_REQUEST_SHOW || kind == TL_REQUEST_FRONTIERS || kind == TL_REQUEST_WATCH ||
           kind == TL_REQUEST_EXPLAIN_COMPACTION;
}

/* Where the last sent request that cannot be repeated ends; or 0. A repeat of one ahead of it would
 * take effect after it: on a collection that it has created under an old name, say. */
static size_t end_of_unrepeatable(const struct tl_gateway_session *session) {
    size_t end = 0;
    for (size_t at = 0; at < session->sent;) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, at);
        at += pending->size;
        end = pending->effect == TL_EFFECT_UNREPEATABLE ? at : end;
    }
    return end;
}

static uint64_t last_trace(const struct tl_gateway_session *session) {
    uint64_t id = 0;
    for (size_t at = 0; at < session->sent;) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, at);
        at += pending->size;
        id = pending->leaves_trace ? pending->ticket.id : id;
    }
    return id;
}

/* Leaves the session with only unsent requests, and returns those that cannot be among them. */
static struct tl_buf take_back(struct tl_gateway_session *session, bool sent_have_run) {
    struct sorting sorting = {.session = session,
                              .last_trace = sent_have_run ? last_trace(session) : 0};
    size_t overtaken = sent_have_run ? end_of_unrepeatable(session) : 0;
    while (session->waiting != NULL) {
        struct tl_waiting *waiting = session->waiting;
        tl_waiting_remove(session, waiting);
        /* A read that waits lets later requests pass anyway. But it must not run again under the
         * settings, or in the transaction, that one of those has made. */
        bool keeps_order = waiting->pending.ticket.kind == TL_REQUEST_NEXT;
        bool outdated = waiting->changes != session->changes && !only_reports(&waiting->pending);
        sort(&sorting, &waiting->pending, true,
             waiting->parts_sent || outdated || (overtaken > 0 && keeps_order));
        tl_waiting_free(waiting);
    }
    for (size_t at = 0; at < session->pending.size;
         at += tl_pending_at(&session->pending, at)->size) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, at);
        sort(&sorting, pending, at < session->sent && sent_have_run,
             at < overtaken && uses_catalog(pending));
    }
    tl_buf_free(&session->pending);
    session->pending = sorting.again;
    session->sent = 0;
    tl_pending_count(session);
    return sorting.failed;
}

/* A pool may close a connection for a statement in doubt, so a mere read is not called one. Over
 * MessagePack-RPC the other error would also promise something of the requests behind it. */
static bool is_doubtful(const struct tl_gateway_session *session,
                        const struct tl_pending *pending) {
    bool only_reads = pending->effect == TL_EFFECT_READS_OR_RISES &&
                      tl_request_rules[pending->ticket.kind].lifetime == TL_LIFETIME_PASSING;
    return pending->in_doubt && (!only_reads || pending->cut_short || pending->hides_later ||
                                 session->client.holds_replies);
}

/* Frees `queue`. */
static void fail(struct tl_gateway_session *session, struct tl_buf queue) {
    bool said_bye = false;
    for (size_t at = 0; at < queue.size && !session->closed;
         at += tl_pending_at(&queue, at)->size) {
        const struct tl_pending *pending = tl_pending_at(&queue, at);
        session->hellos -= pending->ticket.kind == TL_REQUEST_HELLO;
        said_bye |= pending->ticket.kind == TL_REQUEST_BYE;
        session->lost_an_end |= tl_pending_may_have_ended_hold(pending);
        const struct tl_reply *reply =
            tl_reply_without_leader(session, pending->ticket, is_doubtful(session, pending));
        session->client.caller->reply(session->client.owner, (struct tl_response){.reply = reply});
    }
    tl_buf_free(&queue);
    if (said_bye) {
        tl_session_terminate(session, NULL);
    }
    tl_session_unblock(session);
}

static void detach(struct tl_gateway_session *session, bool certain) {
    struct tl_gateway *gateway = session->gateway;
    /* Merged calls have no stream to be in doubt. They only take timestamps. */
    struct tl_buf failed =
        take_back(session, !certain || session->stream.in_doubt || session->stream.merge != NULL);
    tl_session_release_sides(session);
    session->ended = session->ended && gateway->leaving;
    /* Only a resume ends the count, and a session that has had no answer gets none. */
    if (session->status.id != 0) {
        session->lapses_ns =
            tl_min(session->lapses_ns, gateway->confirmed_ns + gateway->times.lease_ns);
        gateway->audit_ns = tl_min(gateway->audit_ns, session->lapses_ns);
    }
    fail(session, failed);
}

void tl_gateway_lose_leader(struct tl_gateway *gateway, bool certain) {
    gateway->is_local = false;
    gateway->link = NULL;
    for (struct tl_gateway_session *session = gateway->sessions; session != NULL;
         session = session->hh.next) {
        if (session->attached) {
            detach(session, certain);
        }
    }
    tl_merges_free(gateway);
    gateway->next_round_ns = gateway->round_pause_ns = 0;
}

/* Resuming renews a lease, so changes of leader would keep a frozen client's alive. */
static bool has_lapsed(const struct tl_gateway_session *session) {
    return session->status.leased && session->pending.size == 0 &&
           session->gateway->now_ns - session->heard_ns >
               session->state.lease_ms * TL_MILLISECOND_NS;
}

void tl_gateway_gain_leader(struct tl_gateway *gateway) {
    gateway->carry++;
    gateway->frontend->gateway.serves = true;
    tl_buf_consume(&gateway->trouble, gateway->trouble.size);
    for (struct tl_gateway_session *session = gateway->sessions; session != NULL;
         session = session->hh.next) {
        if (has_lapsed(session)) {
            tl_session_terminate(session, NULL);
        } else if (!session->ended && (session->status.id != 0 || session->pending.size > 0)) {
            tl_session_enlist(session, TL_SESSIONS_DUE);
        }
    }
}

/* A session that was told `not_leader` stays over, even if its node is admitted again. */
void tl_gateway_set_retired(struct tl_gateway *gateway, bool retired) {
    for (struct tl_gateway_session *session = gateway->sessions;
         gateway->retired && !retired && session != NULL; session = session->hh.next) {
        if (session->ended && !session->closed) {
            tl_session_terminate(session, NULL);
        }
    }
    gateway->retired = retired;
}

void tl_session_give_up(struct tl_gateway_session *session) {
    struct tl_gateway *gateway = session->gateway;
    struct tl_buf failed = take_back(session, false);
    tl_buf_append(&failed, session->pending.data, session->pending.size);
    tl_buf_free(&session->pending);
    tl_pending_count(session);
    if (session->attached) {
        tl_stream_send_last(session);
        tl_session_release_sides(session);
    }
    fail(session, failed);
    /* A client that only listens would never learn that it hears nothing. A PostgreSQL driver looks
     * for another server only when it connects. The grace of a session's holds must not begin while
     * its connection is open. */
    bool is_held = session->status.holding && !session->status.leased;
    bool for_good = gateway->leaving || (gateway->retired && session->status.id != 0);
    bool is_stranded =
        session->status.watching || (for_good && (is_held || !session->client.holds_replies));
    if (is_stranded && !session->closed) {
        struct tl_fault why =
            *tl_reply_without_leader(session, (struct tl_ticket){0}, false)->fault;
        tl_session_terminate(session, &why);
    }
}

/* A client with a lease of its own counts that itself. */
void tl_gateway_audit(struct tl_gateway *gateway) {
    enum { AUDITS_PER_LEASE = 64 };
    int64_t soon_ns = gateway->now_ns + gateway->times.lease_ns / AUDITS_PER_LEASE;
    gateway->audit_ns = TL_NEVER;
    for (struct tl_gateway_session *session = gateway->sessions; session != NULL;
         session = session->hh.next) {
        if (!session->status.holding || session->status.leased || TL_SABOTAGED("gateway_lease")) {
            continue;
        }
        if (session->lapses_ns > soon_ns) {
            gateway->audit_ns = tl_min(gateway->audit_ns, session->lapses_ns);
            continue;
        }
        struct tl_fault why;
        tl_fault_set(&why, TL_FAULT_HOLD_LOST,
                     "no leader has been reached for %lld seconds, so this session's holds cannot "
                     "be kept; connect again",
                     (long long)(gateway->times.lease_ns / TL_SECOND_NS));
        tl_session_terminate(session, &why);
    }
}

/* The leader's answers: what each means for the session, and what the client gets of it. */
#include "rpc/gateway/state.h"

enum {
    /* What a session keeps before it takes no more: unsent requests, and all with their answers. */
    UNSENT_MAX = 32 * 1024,
    PENDING_MAX = 1024 * 1024,
};

bool tl_session_is_blocked(const struct tl_gateway_session *session) {
    const struct tl_gateway *gateway = session->gateway;
    if (gateway->is_local) {
        const struct tl_channel *channel = session->local.channel;
        return tl_unsent_bytes(session) > 0 ||
               session->pending.size + session->local.held.size >= PENDING_MAX ||
               (channel != NULL && gateway->frontend->host->backend->is_blocked(channel));
    }
    /* Nothing may run behind a `hello` that fails for its cluster, or be told `not_leader` ahead of
     * a request that may yet succeed. */
    return tl_unsent_bytes(session) >= UNSENT_MAX || session->pending.size >= PENDING_MAX ||
           session->hellos > 0 || (gateway->leaving && session->pending.size > 0);
}

void tl_session_unblock(struct tl_gateway_session *session) {
    if (session->was_blocked && !tl_session_is_blocked(session)) {
        session->was_blocked = false;
        tl_wake_client(session);
    }
    if (session->awaits_idle && !tl_session_is_busy(session)) {
        session->awaits_idle = false;
        tl_wake_client(session);
    }
}

void tl_session_terminate(struct tl_gateway_session *session, const struct tl_fault *why) {
    session->ended = true;
    session->client.caller->terminate(session->client.owner, why);
}

/* Over MessagePack-RPC, `not_leader` in a session promises that no later request has an effect. */
const struct tl_reply *tl_reply_without_leader(struct tl_gateway_session *session,
                                               struct tl_ticket ticket, bool in_doubt) {
    struct tl_gateway *gateway = session->gateway;
    struct tl_fault *fault = &gateway->fault;
    tl_frontend_explain_no_leader(gateway->frontend, fault);
    const char *leader = fault->leader;
    if (in_doubt) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "the leader was lost with this request under way, so it may or may not have "
                     "taken effect");
    } else if (gateway->leaving) {
        session->ended = true;
        tl_fault_set(fault, TL_FAULT_NOT_LEADER, "this server is stopping; connect to another");
    } else if (gateway->retired) {
        session->ended = session->status.id != 0;
    } else if (session->client.holds_replies && session->status.id != 0) {
        fault->code = TL_FAULT_UNAVAILABLE;
    }
    fault->leader = leader;
    gateway->reply = (struct tl_reply){.ticket = ticket, .shape = TL_SHAPE_FAULT, .fault = fault};
    return &gateway->reply;
}

/* An error says that a request took no effect, which its repeat cannot know of the first try. */
static bool hides_an_effect(const struct tl_pending *pending, const struct tl_fault *fault) {
    enum tl_request_kind kind = pending->ticket.kind;
    bool of_session = pending->effect != TL_EFFECT_READS_OR_RISES || kind == TL_REQUEST_ACQUIRE ||
                      kind == TL_REQUEST_RELEASE;
    return pending->in_doubt && !of_session &&
           tl_request_rules[kind].lifetime == TL_LIFETIME_LASTING &&
           fault->code != TL_FAULT_TIMEOUT && fault->code != TL_FAULT_CANCELLED &&
           fault->code != TL_FAULT_HOLD_LOST && fault->code != TL_FAULT_UNAVAILABLE;
}

/* Or NULL to leave the reply as it is. */
__attribute__((nonnull)) static const struct tl_fault *
fault_instead(struct tl_gateway *gateway, const struct tl_pending *pending,
              const struct tl_reply *reply) {
    const struct tl_fault *fault = reply->shape == TL_SHAPE_FAULT ? reply->fault : NULL;
    if (pending->refusal_size > 0 && (fault == NULL || fault->code != TL_FAULT_UNAVAILABLE)) {
        struct tl_str source = tl_pending_source(pending);
        tl_arena_reset(&gateway->arena);
        return tl_fault_get(&gateway->arena, &(struct tl_reader){.rest = {source.data + source.size,
                                                                          pending->refusal_size}});
    }
    if (fault != NULL && pending->hides_later) {
        tl_fault_set(
            &gateway->fault, TL_FAULT_UNAVAILABLE,
            "the leader was lost with this statement and later ones under way, so they may "
            "have taken effect; the next leader says: %s",
            fault->message);
        return &gateway->fault;
    }
    if (fault != NULL && hides_an_effect(pending, fault)) {
        tl_fault_set(&gateway->fault, TL_FAULT_UNAVAILABLE,
                     "the leader was lost with this request under way, so it may have taken "
                     "effect; the next leader says: %s",
                     fault->message);
        return &gateway->fault;
    }
    return NULL;
}

const struct tl_reply *tl_present(struct tl_gateway_session *session,
                                  const struct tl_pending *pending, const struct tl_reply *reply,
                                  bool leased) {
    struct tl_gateway *gateway = session->gateway;
    struct tl_reply *copy = &gateway->reply;
    size_t item_count = leased ? reply->resume_item_count : 0;
    if (pending != NULL && pending->resumes) {
        *copy = (struct tl_reply){.interim = true,
                                  .needs = reply->needs,
                                  .seen = reply->seen,
                                  .resume_items = reply->resume_items,
                                  .resume_item_count = item_count};
        return reply->shape != TL_SHAPE_FAULT && (item_count > 0 || reply->seen.index != 0) ? copy
                                                                                            : NULL;
    }
    const struct tl_fault *fault = pending != NULL ? fault_instead(gateway, pending, reply) : NULL;
    if (fault == NULL && item_count == reply->resume_item_count) {
        return reply;
    }
    *copy = *reply;
    copy->resume_item_count = item_count;
    if (fault != NULL) {
        copy->shape = TL_SHAPE_FAULT;
        copy->fault = fault;
    }
    return copy;
}

/* For a request's last reply. */
static void note_outcome(struct tl_gateway_session *session, const struct tl_pending *pending,
                         const struct tl_reply *reply) {
    struct tl_gateway *gateway = session->gateway;
    enum tl_request_kind kind = pending->ticket.kind;
    bool succeeded = reply->shape != TL_SHAPE_FAULT;
    if (pending->resumes) {
        session->lapses_ns = succeeded ? TL_NEVER : session->lapses_ns;
        gateway->view.tally.resumed += succeeded;
        session->lost_an_end &= !succeeded;
    } else if (kind == TL_REQUEST_HELLO) {
        session->hellos--;
        if (succeeded) {
            tl_state_take_hello(
                &session->state,
                tl_source_decode(&gateway->decoder, tl_pending_source(pending)).request->hello);
        }
    } else if (kind == TL_REQUEST_DISCARD && succeeded) {
        tl_state_clear_items(&session->state);
    }
    if (pending->pipelined && succeeded) {
        session->succeeded = pending->ticket.id;
    }
    tl_state_take_items(&session->state, reply->resume_items, reply->resume_item_count,
                        reply->next_key);
    if (pending->mergeable) {
        session->stream.shared_timeline = reply->shared_timeline;
        session->stream.shared_name = pending->name;
    } else if (pending->effect != TL_EFFECT_READS_OR_RISES || kind == TL_REQUEST_HELLO ||
               kind == TL_REQUEST_DISCARD) {
        session->stream.shared_timeline = 0;
    }
}

/* Over a link, one place in the log stands for all sessions, since they share answers. */
static void note_position(struct tl_gateway_session *session, struct tl_reply *reply) {
    struct tl_gateway *gateway = session->gateway;
    if (gateway->is_local) {
        return;
    }
    if (reply->seen.index > gateway->seen.index) {
        gateway->seen = reply->seen;
    }
    bool tells = session->state.keeps_position &&
                 (gateway->seen.index > session->told_index || reply->shape == TL_SHAPE_WELCOME);
    reply->seen = tells ? gateway->seen : (struct tl_log_position){0};
    session->told_index = tells ? gateway->seen.index : session->told_index;
}

static void deliver(struct tl_gateway_session *session, const struct tl_reply *reply) {
    if (reply != NULL) {
        session->client.caller->reply(session->client.owner, (struct tl_response){.reply = reply});
    }
}

static void take_interim(struct tl_gateway_session *session, struct tl_waiting *waiting,
                         struct tl_reply *reply, bool delivered) {
    struct tl_gateway *gateway = session->gateway;
    reply->ticket = waiting->pending.ticket;
    reply->kept_parts = &waiting->kept_parts;
    waiting->parts_sent |= reply->partial && reply->ticket.streamed;
    if (reply->partial) {
        waiting->rows +=
            reply->shape == TL_SHAPE_TABLE ? tl_table_rows(reply->table) : reply->frontier_count;
    }
    if (reply->partial && !gateway->is_local && !waiting->paused) {
        tl_waiting_count(gateway, waiting);
        waiting->overflowed = reply->rows_before > 0 && !reply->ticket.streamed &&
                              gateway->kept_bytes > gateway->setup.bytes_max;
        waiting->paused = !waiting->overflowed;
        if (waiting->paused) {
            LIST_INSERT_HEAD(&session->stream.paused, waiting, in_paused);
        } else {
            tl_stream_tell(session, TL_LINK_CANCEL, reply->ticket.id);
        }
    }
    if (!delivered) {
        note_position(session, reply);
        deliver(session, reply);
    }
}

/* `waiting` is NULL for the oldest request in the queue. Delivering comes last, since the client
 * may submit more or end its session from there. */
static void take_last(struct tl_gateway_session *session, struct tl_waiting *waiting,
                      struct tl_reply *reply, bool delivered) {
    struct tl_gateway *gateway = session->gateway;
    const struct tl_pending *pending =
        waiting != NULL ? &waiting->pending : tl_pending_at(&session->pending, 0);
    bool failed_to_resume = pending->resumes && reply->shape == TL_SHAPE_FAULT;
    reply->ticket = pending->ticket;
    reply->kept_parts = waiting != NULL ? &waiting->kept_parts : NULL;
    /* Its client learns all that it needs from the failure of the one before. */
    bool skipped = tl_pending_depends(session, pending);
    note_outcome(session, pending, reply);
    note_position(session, reply);
    if (waiting != NULL && waiting->overflowed) {
        tl_fault_set(&gateway->fault, TL_FAULT_LIMIT_EXCEEDED,
                     "the long answers that are being put together here take too much memory; ask "
                     "with `stream`, or for less");
        reply->shape = TL_SHAPE_FAULT;
        reply->fault = &gateway->fault;
    }
    const struct tl_reply *presented =
        delivered || skipped ? NULL : tl_present(session, pending, reply, session->status.leased);
    if (waiting != NULL) {
        tl_waiting_remove(session, waiting);
    } else {
        tl_pending_pop(session);
    }
    deliver(session, presented);
    if (waiting != NULL) {
        tl_waiting_free(waiting);
    }
    if (failed_to_resume) {
        tl_session_terminate(session, reply->fault);
    }
}

/* The shape of a long answer's parts. */
static enum tl_shape shape_of_parts(struct tl_ticket ticket) {
    return ticket.statement && ticket.kind != TL_REQUEST_WATCH ? TL_SHAPE_TABLE
                                                               : TL_SHAPE_FRONTIERS;
}

/* A statement's timestamp is shown in the columns of its kind. */
static bool has_columns_for(struct tl_ticket ticket, enum tl_shape shape) {
    if (!ticket.statement || (shape != TL_SHAPE_TIMESTAMP && shape != TL_SHAPE_SELECTION)) {
        return true;
    }
    struct tl_columns own = tl_request_rules[ticket.kind].columns;
    struct tl_columns needed =
        tl_request_rules[shape == TL_SHAPE_TIMESTAMP ? TL_REQUEST_TS : TL_REQUEST_READ].columns;
    bool same = own.count == needed.count;
    for (size_t i = 0; same && i < own.count; i++) {
        same = own.items[i].type == needed.items[i].type;
    }
    return same;
}

bool tl_answer_fits(const struct tl_gateway_session *session, const struct tl_answer *answer) {
    const struct tl_reply *reply = answer->reply;
    if (reply == NULL) {
        return true;
    }
    if (reply->interim && !reply->partial) {
        return reply->shape == TL_SHAPE_NOTHING || reply->shape == TL_SHAPE_PROGRESS ||
               (reply->shape == TL_SHAPE_FRONTIERS && reply->rows_before == 0 && !answer->in_turn);
    }
    const struct tl_waiting *waiting = NULL;
    if (!answer->in_turn) {
        HASH_FIND(hh, session->waiting, &reply->ticket, TL_TICKET_KEY_SIZE, waiting);
    }
    if (reply->partial != reply->interim ||
        (answer->in_turn ? session->sent == 0 : waiting == NULL)) {
        return false;
    }
    struct tl_ticket ticket =
        (waiting != NULL ? &waiting->pending : tl_pending_at(&session->pending, 0))->ticket;
    size_t rows = waiting != NULL ? waiting->rows : 0;
    return (reply->shape == TL_SHAPE_FAULT && !reply->partial) ||
           (reply->rows_before == rows && has_columns_for(ticket, reply->shape) &&
            ((rows == 0 && !reply->partial) || reply->shape == shape_of_parts(ticket)));
}

bool tl_take_answer(struct tl_gateway_session *session, const struct tl_answer *answer,
                    struct tl_reply *reply, bool delivered) {
    if (reply != NULL && !answer->in_turn && tl_reply_is_notification(reply)) {
        reply->ticket.kind = TL_REQUEST_WATCH;
        session->stream.polled = false;
        note_position(session, reply);
        deliver(session, reply);
        tl_wake_client(session);
        return true;
    }
    struct tl_waiting *waiting = NULL;
    bool goes_on = reply == NULL || reply->interim;
    if (!answer->in_turn && reply != NULL) {
        HASH_FIND(hh, session->waiting, &reply->ticket, TL_TICKET_KEY_SIZE, waiting);
    }
    if (answer->in_turn ? session->sent == 0 : waiting == NULL) {
        return false;
    }
    if (answer->in_turn && goes_on) {
        waiting = tl_pending_wait(session);
    }
    if (!goes_on) {
        session->status = answer->status;
        take_last(session, waiting, reply, delivered);
    } else if (reply != NULL) {
        take_interim(session, waiting, reply, delivered);
    }
    if (session->status.watching && !session->stream.polled) {
        tl_wake_client(session);
    }
    tl_session_unblock(session);
    return true;
}

/* Sessions on another node: their streams in the link. */
#include "rpc/gateway/state.h"

/* Unsent output of the link at which sessions wait their turn. */
enum { LINK_BACKLOG_MAX = 1024 * 1024 };

static struct tl_buf *out_of(const struct tl_gateway_session *session) {
    return &session->gateway->link->uplink.out;
}

void tl_stream_tell(struct tl_gateway_session *session, enum tl_link_frame_kind kind,
                    uint64_t value) {
    if (session->attached) {
        tl_link_put_pair(out_of(session), kind, session->number, value);
    }
}

static void attach(struct tl_gateway_session *session) {
    session->attached = true;
    session->stream.credit = TL_LINK_WINDOW;
    tl_link_put(out_of(session), TL_LINK_OPEN, session->number, tl_str_of(session->client.address));
    for (size_t at = 0; at < session->pending.size;
         at += tl_pending_at(&session->pending, at)->size) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, at);
        if (pending->ticket.kind == TL_REQUEST_CANCEL) {
            tl_stream_tell(session, TL_LINK_CANCEL, pending->cancelled_id);
        }
    }
    if (session->status.id != 0) {
        tl_session_queue_resume(session);
    }
}

void tl_stream_send_requests(struct tl_gateway_session *session) {
    struct tl_stream_side *stream = &session->stream;
    while (tl_unsent_bytes(session) > 0 && stream->out.size < stream->credit) {
        const struct tl_pending *pending = tl_pending_at(&session->pending, session->sent);
        struct tl_str source = tl_pending_source(pending);
        size_t start = tl_stream_message_begin(&stream->out);
        tl_envelope_put(&stream->out, tl_pending_envelope(session, pending));
        tl_buf_append(&stream->out, source.data, source.size);
        tl_stream_message_end(&stream->out, start);
        session->sent += pending->size;
        session->gateway->view.tally.forwarded++;
    }
    size_t size = tl_link_put_data(out_of(session), session->number, tl_buf_str(&stream->out),
                                   &stream->credit);
    tl_buf_consume(&stream->out, size);
    tl_frontend_trim(session->gateway->frontend, &stream->out);
    if (size == 0 && stream->renews) {
        tl_link_put(out_of(session), TL_LINK_DATA, session->number, TL_STR(""));
    }
    stream->renews = false;
}

bool tl_streams_have_room(const struct tl_gateway *gateway) {
    return gateway->link != NULL && gateway->may_send &&
           gateway->link->uplink.out.size < LINK_BACKLOG_MAX;
}

void tl_streams_send(struct tl_gateway *gateway) {
    enum { ATTACHED_PER_PASS = 1024 };
    struct tl_open_merges open = {0};
    struct tl_gateway_session *session;
    for (size_t attached = 0; attached < ATTACHED_PER_PASS && tl_streams_have_room(gateway) &&
                              (session = tl_gateway_pop(gateway, TL_SESSIONS_DUE)) != NULL;) {
        if (!session->attached) {
            attach(session);
            attached++;
        }
        /* Merged calls may come back to be split, so nothing passes them. */
        if (session->stream.merge == NULL && !tl_merge_join(&open, session)) {
            tl_stream_send_requests(session);
        }
        tl_session_unblock(session);
    }
    tl_merges_send(gateway, &open);
}

/* A `bye` must get through, so that the session's holds end with it. No answer to these is wanted.
 */
void tl_stream_send_last(struct tl_gateway_session *session) {
    if (!session->attached && session->status.id != 0 && session->pending.size > 0) {
        attach(session);
    }
    if (session->attached) {
        tl_stream_send_requests(session);
        tl_stream_tell(session, TL_LINK_CLOSE, session->waives_grace);
    }
}

static bool take_data(struct tl_gateway_session *session, struct tl_str bytes) {
    struct tl_stream_side *stream = &session->stream;
    tl_buf_append(&stream->in, bytes.data, bytes.size);
    stream->received += bytes.size;
    for (size_t size;
         (size = tl_stream_message_size(tl_buf_str(&stream->in))) > 0 && size <= stream->in.size;) {
        struct tl_reader in = tl_stream_message_body(tl_buf_str(&stream->in));
        struct tl_answer answer;
        struct tl_reply *reply = tl_answer_get(&session->gateway->reader, &in, &answer);
        tl_buf_consume(&stream->in, size);
        if (in.failed || !tl_answer_fits(session, &answer) ||
            !tl_take_answer(session, &answer, reply, false)) {
            return false;
        }
    }
    tl_frontend_trim(session->gateway->frontend, &stream->in);
    if (stream->received >= TL_LINK_CREDIT_MIN) {
        tl_wake_client(session);
    }
    return true;
}

bool tl_streams_take(struct tl_gateway *gateway, const struct tl_link_frame *frame) {
    struct tl_reader in = {.rest = frame->payload};
    struct tl_gateway_session *session;
    HASH_FIND(hh, gateway->sessions, &frame->number, sizeof frame->number, session);
    if (session == NULL || !session->attached) {
        return true;
    }
    switch (frame->kind) {
    case TL_LINK_DATA:
        return take_data(session, frame->payload);
    case TL_LINK_CREDIT:
        session->stream.credit += tl_get_bounded(&in, TL_LINK_WINDOW);
        tl_session_enlist(session, TL_SESSIONS_DUE);
        break;
    case TL_LINK_DOUBT:
        session->stream.in_doubt = true;
        break;
    case TL_LINK_CLOSE:
        tl_arena_reset(&gateway->reader.arena);
        tl_session_terminate(session,
                             in.rest.size > 0 ? tl_fault_get(&gateway->reader.arena, &in) : NULL);
        break;
    default:
        break;
    }
    return !in.failed;
}

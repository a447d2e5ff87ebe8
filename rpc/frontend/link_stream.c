/* A stream of a link: the requests of one forwarded session, and their answers. */
#include "base/host.h"
#include "base/number.h"
#include "rpc/frontend/link.h"

/* A resume's state, and a statement with its parameters, may be larger than any client's message.
 */
enum { SOURCES_PER_MESSAGE = 4, MESSAGE_BYTES_MIN = 1024 * 1024 };

/* The most calls that one merged request may stand for. */
enum { MERGED_MAX = 1 << 20 };

static void post_answer(struct tl_connection *conn, struct tl_response response, bool in_turn) {
    const struct tl_reply *reply = response.reply;
    struct tl_buf *bytes = &conn->outbox.bytes;
    size_t before = bytes->size;
    size_t start = tl_stream_message_begin(bytes);
    tl_answer_put(bytes, &(struct tl_answer){in_turn, reply, conn->backend->status(conn->channel)});
    tl_stream_message_end(bytes, start);
    bool notifies = reply != NULL && tl_reply_is_notification(reply);
    conn->stream->notified |= notifies;
    tl_connection_hold_reply(conn, (struct tl_held_reply){response.read_index,
                                                          reply != NULL ? reply->needs : 0,
                                                          bytes->size - before, !notifies});
}

static void post(struct tl_connection *conn, struct tl_response response) {
    post_answer(conn, response, false);
    /* Nothing may run in a session whose resume has failed. */
    if (response.reply->shape == TL_SHAPE_FAULT &&
        response.reply->ticket.kind == TL_REQUEST_HELLO && conn->stream->resuming) {
        tl_connection_begin_closing(conn);
    }
}

static void refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    conn->stream->farewell.size = 0;
    tl_fault_put(&conn->stream->farewell, fault);
}

static void run_hello(struct tl_connection *conn, struct tl_request request) {
    const struct tl_link *link = conn->stream->link;
    struct tl_hello hello = *request.hello;
    request.hello = &hello;
    /* A member has checked its client's password. A proxy speaks for its own role only. */
    if (link->member.id == 0) {
        hello.login = (struct tl_login){tl_str_of(link->role), tl_str_of(link->verifier)};
    }
    struct tl_response response = conn->backend->submit(conn->channel, &request, TL_STR(""));
    const struct tl_reply *reply = response.reply;
    bool failed = reply != NULL && reply->shape == TL_SHAPE_FAULT;
    bool last = failed && (hello.carry != 0 || tl_reply_ends_connection(reply));
    conn->saw_lost_log = failed && reply->fault->code == TL_FAULT_WENT_BACK;
    conn->stream->resuming = hello.carry != 0;
    post_answer(conn, response, true);
    if (last) {
        tl_connection_begin_closing(conn);
    }
}

static struct tl_protocol_step step(struct tl_connection *conn, struct tl_str input) {
    size_t size = tl_stream_message_size(input);
    size_t size_max =
        MESSAGE_BYTES_MIN + SOURCES_PER_MESSAGE * (size_t)conn->frontend->limits.max_message_bytes;
    if (size > size_max) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_LIMIT_EXCEEDED,
                     "a forwarded request, or a session's state, may have at most %zu bytes; raise "
                     "the leader's --max-message-bytes",
                     size_max);
        tl_connection_refuse(conn, &fault);
    }
    if (size == 0 || size > input.size || size > size_max) {
        return (struct tl_protocol_step){.outcome = TL_STEP_PARTIAL};
    }
    struct tl_reader in = tl_stream_message_body(input);
    struct tl_envelope envelope = tl_envelope_get(&in);
    struct tl_decoded decoded = tl_source_decode(&conn->frontend->decoder, in.rest);
    struct tl_request room;
    if (decoded.status != TL_DECODED) {
        post_answer(conn, conn->backend->refuse(conn->channel, decoded.id, decoded.fault), true);
        if (decoded.request != NULL && decoded.request->ticket.kind == TL_REQUEST_HELLO) {
            tl_connection_begin_closing(conn); /* it may have been a resume */
        }
    } else if (decoded.request->ticket.kind == TL_REQUEST_HELLO) {
        run_hello(conn, *tl_envelope_apply(envelope, decoded.request, &room));
    } else {
        const struct tl_request *request = tl_envelope_apply(envelope, decoded.request, &room);
        post_answer(conn, conn->backend->submit(conn->channel, request, in.rest), true);
    }
    return (struct tl_protocol_step){size, decoded.repeated ? TL_STEP_RAN_LIGHT : TL_STEP_RAN};
}

static bool is_blocked(const struct tl_connection *conn) {
    return conn->backend->is_blocked(conn->channel);
}

static void end_run(struct tl_connection *conn, size_t done) {
    (void)done;
    if (conn->input_ended && is_blocked(conn)) {
        tl_connection_begin_closing(conn); /* its client is gone */
    }
}

static bool wants_notifications(const struct tl_connection *conn) {
    return conn->stream->polled;
}

static bool wants_part(const struct tl_connection *conn, uint64_t id) {
    return conn->stream->wants_part && conn->stream->wanted_part == id;
}

static void flush(struct tl_connection *conn) {
    struct tl_link_stream *stream = conn->stream;
    struct tl_link *link = stream->link;
    struct tl_buf *out = tl_link_out(link);
    size_t before = out->size;
    struct tl_str output = tl_connection_output(conn);
    stream->polled &= !stream->notified;
    stream->notified = false;
    if (link->conn->state != TL_CONNECTION_OPEN) {
        return; /* it ends with the link */
    }
    size_t size = conn->input_ended ? output.size : 0;
    if (!conn->input_ended && !tl_connection_is_backed_up(link->conn)) {
        size = tl_link_put_data(out, stream->number, output, &stream->credit);
    } else if (!conn->input_ended && !stream->clogged && output.size > 0) {
        stream->clogged = true;
        TAILQ_INSERT_TAIL(&link->clogged, stream, in_clogged);
    }
    if (stream->received >= TL_LINK_CREDIT_MIN && tl_connection_wants_input(conn)) {
        tl_link_put_pair(out, TL_LINK_CREDIT, stream->number, stream->received);
        stream->received = 0;
    }
    if (out->size > before) {
        tl_link_send(link);
    }
    if (output.size > 0) {
        tl_connection_sent(conn, size);
    }
    if (tl_connection_is_finished(conn) && link->conn->state == TL_CONNECTION_OPEN) {
        tl_link_put(out, TL_LINK_CLOSE, stream->number, tl_buf_str(&stream->farewell));
        tl_link_send(link);
        tl_connection_close(conn);
    }
}

static void close_stream(struct tl_connection *conn) {
    struct tl_link_stream *stream = conn->stream;
    if (stream->clogged) {
        TAILQ_REMOVE(&stream->link->clogged, stream, in_clogged);
    }
    HASH_DEL(stream->link->streams, stream);
    tl_buf_free(&stream->farewell);
    free(stream);
}

const struct tl_protocol tl_protocol_stream = {.step = step,
                                               .end_run = end_run,
                                               .is_blocked = is_blocked,
                                               .wants_notifications = wants_notifications,
                                               .wants_part = wants_part,
                                               .post = post,
                                               .refuse = refuse,
                                               .flush = flush,
                                               .close = close_stream};

void tl_link_stream_open(struct tl_link *link, uint64_t number, struct tl_str address) {
    struct tl_frontend *frontend = link->conn->frontend;
    bool of_member = link->member.id != 0;
    /* What a proxy says of its client is not checked, and would be shown to operators. */
    struct tl_connection *conn = tl_connection_new(
        frontend, NULL,
        of_member && address.size < TL_ADDRESS_SIZE ? address : tl_str_of(link->conn->address),
        &tl_protocol_stream);
    struct tl_link_stream *stream = conn->stream = TL_NEW(struct tl_link_stream);
    *stream = (struct tl_link_stream){
        .number = number, .link = link, .conn = conn, .credit = TL_LINK_WINDOW};
    HASH_ADD(hh, link->streams, number, sizeof number, stream);
    conn->backend = frontend->host->backend;
    conn->channel = conn->backend->open(
        frontend->context, (struct tl_channel_setup){&tl_connection_caller, conn, conn->address,
                                                     .use = TL_CHANNEL_FOR_LINK,
                                                     .member = of_member ? &link->member : NULL});
    struct tl_fault fault;
    if (of_member) {
        tl_connection_waive_slot(conn);
    } else if (!tl_connection_take_slot(conn, tl_str_of(link->role), &fault)) {
        tl_connection_refuse(conn, &fault);
    }
}

bool tl_link_stream_take(struct tl_link_stream *stream, const struct tl_link_frame *frame) {
    struct tl_connection *conn = stream->conn;
    uint64_t value = tl_get_uint(&(struct tl_reader){.rest = frame->payload});
    switch (frame->kind) {
    case TL_LINK_DATA:
        stream->received += frame->payload.size;
        if (conn->state == TL_CONNECTION_OPEN && !conn->input_ended) {
            tl_connection_receive(conn, frame->payload);
        }
        return stream->received <= TL_LINK_WINDOW;
    case TL_LINK_CREDIT:
        stream->credit += value;
        tl_connection_enlist(conn, TL_CONNECTIONS_READY);
        return value <= TL_LINK_WINDOW && stream->credit <= TL_LINK_WINDOW;
    case TL_LINK_CLOSE:
        if (value != 0) {
            conn->backend->waive_grace(conn->channel);
        }
        tl_connection_end_input(conn);
        return true;
    case TL_LINK_CANCEL:
        conn->backend->cancel(conn->channel, value);
        return true;
    case TL_LINK_MORE:
        stream->wants_part = true;
        stream->wanted_part = value;
        conn->backend->resume(conn->channel);
        stream->wants_part = false;
        return true;
    case TL_LINK_POLL:
        stream->polled = true;
        stream->notified = false;
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
        return true;
    default:
        return true;
    }
}

/* The calls run as one of the session that the frame names. The gateway checks that the answer is
 * of the timeline that the others are on. */
bool tl_link_run_merged(struct tl_link *link, const struct tl_link_frame *frame) {
    struct tl_frontend *frontend = link->conn->frontend;
    struct tl_reader in = {.rest = frame->payload};
    uint64_t number = tl_get_uint(&in);
    size_t calls = tl_get_bounded(&in, MERGED_MAX);
    int64_t count = (int64_t)tl_get_bounded(&in, INT64_MAX);
    if (in.failed || in.rest.size > TL_LINK_MERGED_SOURCE_MAX) {
        return false;
    }
    struct tl_decoded decoded = tl_source_decode(&frontend->decoder, in.rest);
    struct tl_link_stream *stream;
    HASH_FIND(hh, link->streams, &number, sizeof number, stream);
    const struct tl_connection *conn = stream != NULL ? stream->conn : NULL;
    struct tl_response response = {0};
    if (decoded.status == TL_DECODED && tl_request_is_mergeable(decoded.request) && conn != NULL &&
        conn->input.size == 0 && !frontend->scheduler.suspended &&
        conn->backend->status(conn->channel).shares) {
        struct tl_request all = *decoded.request;
        all.count = count;
        response = conn->backend->submit_merged(conn->channel, &all, calls, in.rest);
    }
    tl_buf_consume(&frontend->source, frontend->source.size);
    if (response.reply != NULL && response.reply->resume_item_count == 0) {
        tl_answer_put(&frontend->source, &(struct tl_answer){.reply = response.reply});
    }
    tl_link_hold(
        link, response,
        (struct tl_link_frame){TL_LINK_SHARES, frame->number, tl_buf_str(&frontend->source)});
    return true;
}

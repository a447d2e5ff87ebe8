/* A link's frames, and its end. */
#include "rpc/frontend/link.h"

#include "base/log.h"

/* Far more pings and merged calls than a gateway has under way. */
enum { HELD_MAX = 65536 };

void tl_link_adopt(struct tl_connection *conn) {
    struct tl_link *link = conn->link = TL_NEW(struct tl_link);
    conn->protocol = &tl_protocol_link;
    link->conn = conn;
    link->opened_ns = link->heard_ns = tl_frontend_now_ns(conn->frontend);
    TAILQ_INIT(&link->clogged);
    TAILQ_INIT(&link->held);
    LIST_INSERT_HEAD(&conn->frontend->links, link, in_frontend);
}

bool tl_connection_is_link(const struct tl_connection *conn) {
    return conn->protocol == &tl_protocol_link;
}

/* It goes to the back of the list, so that all its streams' output leaves in one write. */
void tl_link_send(struct tl_link *link) {
    link->conn->outbox.released = link->conn->outbox.bytes.size;
    tl_connection_delist(link->conn, TL_CONNECTIONS_READY);
    tl_connection_enlist(link->conn, TL_CONNECTIONS_READY);
}

static bool is_safe(const struct tl_frontend *frontend, uint64_t read_index, uint64_t needs) {
    return read_index <= frontend->confirmed && needs <= frontend->committed;
}

struct tl_held_frame *tl_link_hold(struct tl_link *link, struct tl_response response,
                                   struct tl_link_frame frame) {
    uint64_t needs = response.reply != NULL ? response.reply->needs : 0;
    if (is_safe(link->conn->frontend, response.read_index, needs)) {
        tl_link_put(tl_link_out(link), frame.kind, frame.number, frame.payload);
        tl_link_send(link);
        return NULL;
    }
    struct tl_held_frame *held = TL_NEW(struct tl_held_frame);
    held->read_index = response.read_index;
    held->needs = needs;
    tl_link_put(&held->bytes, frame.kind, frame.number, frame.payload);
    TAILQ_INSERT_TAIL(&link->held, held, next);
    link->held_count++;
    return held;
}

static void free_held(struct tl_link *link, struct tl_held_frame *held) {
    TAILQ_REMOVE(&link->held, held, next);
    link->held_count--;
    tl_buf_free(&held->bytes);
    free(held);
}

static void drop_held(struct tl_link *link) {
    for (struct tl_held_frame *held = TAILQ_FIRST(&link->held), *next; held != NULL; held = next) {
        next = TAILQ_NEXT(held, next);
        free_held(link, held);
    }
}

static void release(struct tl_link *link) {
    struct tl_connection *conn = link->conn;
    for (struct tl_held_frame *held = TAILQ_FIRST(&link->held), *next;
         held != NULL && conn->state == TL_CONNECTION_OPEN; held = next) {
        next = TAILQ_NEXT(held, next);
        if (!is_safe(conn->frontend, held->read_index, held->needs)) {
            continue;
        }
        tl_buf_append(tl_link_out(link), held->bytes.data, held->bytes.size);
        tl_link_send(link);
        if (held->lost_log) {
            tl_frontend_note_lost_log(conn->frontend, conn->address);
        }
        if (held->last) {
            tl_connection_begin_closing(conn);
        }
        free_held(link, held);
    }
}

void tl_links_release(struct tl_frontend *frontend) {
    struct tl_link *link;
    LIST_FOREACH (link, &frontend->links, in_frontend) {
        release(link);
    }
}

bool tl_links_are_holding(const struct tl_frontend *frontend) {
    const struct tl_link *link = LIST_FIRST(&frontend->links);
    while (link != NULL && (link->held_count == 0 || link->conn->state != TL_CONNECTION_OPEN)) {
        link = LIST_NEXT(link, in_frontend);
    }
    return link != NULL;
}

/* What was released has taken effect, so it goes out whatever the stream's credit. */
static void resign(struct tl_link *link, const char *successor) {
    struct tl_buf *out = tl_link_out(link);
    bool is_open = link->conn->state == TL_CONNECTION_OPEN;
    for (struct tl_link_stream *stream = link->streams; stream != NULL; stream = stream->hh.next) {
        struct tl_connection *conn = stream->conn;
        if (is_open) {
            tl_link_put_data(out, stream->number, tl_connection_output(conn), &(size_t){SIZE_MAX});
        }
        if (is_open && tl_outbox_is_holding(&conn->outbox)) {
            tl_link_put(out, TL_LINK_DOUBT, stream->number, TL_STR(""));
        } else if (is_open && conn->state == TL_CONNECTION_CLOSING) {
            tl_link_put(out, TL_LINK_CLOSE, stream->number, TL_STR(""));
        }
        /* If this leader goes on, the holds must outlast the client's connection. */
        conn->backend->end_session(conn->channel, !conn->input_ended);
        tl_connection_abandon(conn);
    }
    drop_held(link);
    if (is_open) {
        tl_link_put(out, TL_LINK_RESIGNED, 0, tl_str_of(successor != NULL ? successor : ""));
        tl_link_send(link);
        tl_connection_begin_closing(link->conn);
    }
}

void tl_links_resign(struct tl_frontend *frontend) {
    const char *successor = frontend->host->cluster(frontend->context)->leader;
    struct tl_link *link;
    LIST_FOREACH (link, &frontend->links, in_frontend) {
        resign(link, successor);
    }
}

static bool owes_answers(const struct tl_link *link) {
    const struct tl_link_stream *stream = link->streams;
    while (stream != NULL && !tl_outbox_is_holding(&stream->conn->outbox)) {
        stream = stream->hh.next;
    }
    return stream != NULL;
}

void tl_links_end_due(struct tl_frontend *frontend, int64_t now_ns) {
    struct tl_link *link;
    LIST_FOREACH (link, &frontend->links, in_frontend) {
        if (link->phase == TL_LINK_DISMISSED && link->conn->state == TL_CONNECTION_OPEN &&
            !owes_answers(link)) {
            resign(link, NULL);
        } else if (now_ns - link->heard_ns > frontend->limits.times.lease_ns &&
                   !tl_connection_is_finished(link->conn)) {
            tl_log(TL_LOG_WARNING, "closed the link of the gateway at %s: it is silent",
                   link->conn->address);
            tl_connection_abandon(link->conn);
        }
    }
}

void tl_frontend_spread_cancel(struct tl_frontend *frontend, uint32_t process, uint32_t secret) {
    struct tl_link *link;
    LIST_FOREACH (link, &frontend->links, in_frontend) {
        if (link->phase == TL_LINK_OPENED && link->member.id != 0 &&
            link->conn->state == TL_CONNECTION_OPEN && !tl_connection_is_backed_up(link->conn)) {
            tl_link_put_pair(tl_link_out(link), TL_LINK_CANCEL_KEY, process, secret);
            tl_link_send(link);
        }
    }
}

static void answer_ping(struct tl_link *link, uint64_t number) {
    struct tl_frontend *frontend = link->conn->frontend;
    const struct tl_cluster_state *cluster = tl_connection_cluster(link->conn);
    struct tl_buf members = {0};
    tl_put_texts(&members, cluster->members, cluster->member_count);
    uint64_t read_index = frontend->host->request_read_index(frontend->context, &link->member);
    tl_link_hold(link, (struct tl_response){.read_index = read_index},
                 (struct tl_link_frame){TL_LINK_PONG, number, tl_buf_str(&members)});
    tl_buf_free(&members);
}

/* Returns false if the frame breaks the rules. */
static bool take_frame(struct tl_link *link, const struct tl_link_frame *frame) {
    struct tl_frontend *frontend = link->conn->frontend;
    struct tl_reader in = {.rest = frame->payload};
    struct tl_link_stream *stream;
    switch (frame->kind) {
    case TL_LINK_TERM:
        link->member.term = frame->number;
        if (link->member.id != 0 &&
            !frontend->host->knows_member(frontend->context, &link->member)) {
            link->phase = TL_LINK_DISMISSED;
        }
        return true;
    case TL_LINK_PING:
        answer_ping(link, frame->number);
        return true;
    case TL_LINK_MERGED:
        return tl_link_run_merged(link, frame);
    case TL_LINK_CANCEL_KEY: {
        uint32_t secret = (uint32_t)tl_get_uint(&in);
        if (!tl_frontend_cancel(frontend, (uint32_t)frame->number, secret)) {
            tl_frontend_spread_cancel(frontend, (uint32_t)frame->number, secret);
        }
        return true;
    }
    default:
        HASH_FIND(hh, link->streams, &frame->number, sizeof frame->number, stream);
        if (frame->kind != TL_LINK_OPEN) {
            return stream == NULL || tl_link_stream_take(stream, frame);
        }
        if (stream == NULL) {
            tl_link_stream_open(link, frame->number, frame->payload);
        }
        return stream == NULL;
    }
}

static struct tl_protocol_step break_off(struct tl_link *link) {
    tl_log(TL_LOG_WARNING, "closed the link of the gateway at %s: it breaks the protocol",
           link->conn->address);
    tl_connection_abandon(link->conn);
    return (struct tl_protocol_step){.outcome = TL_STEP_STALLED};
}

static struct tl_protocol_step step(struct tl_connection *conn, struct tl_str input) {
    struct tl_link *link = conn->link;
    if (link->phase == TL_LINK_DISMISSED) {
        return (struct tl_protocol_step){.size = input.size};
    }
    if (link->phase == TL_LINK_NEW) {
        if (input.size < TL_LINK_PREFACE_SIZE) {
            return (struct tl_protocol_step){.outcome = TL_STEP_PARTIAL};
        }
        link->phase = TL_LINK_GREETING;
        return memcmp(input.data, TL_LINK_PREFACE, TL_LINK_PREFACE_SIZE) == 0
                   ? (struct tl_protocol_step){.size = TL_LINK_PREFACE_SIZE}
                   : break_off(link);
    }
    struct tl_link_frame frame;
    size_t size = 0;
    enum tl_link_reading reading = tl_link_read(input, &frame, &size);
    if (reading == TL_LINK_PARTIAL) {
        return (struct tl_protocol_step){.outcome = TL_STEP_PARTIAL};
    }
    bool greets = link->phase == TL_LINK_GREETING;
    if (reading == TL_LINK_BROKEN || greets != (frame.kind == TL_LINK_HELLO) ||
        link->held_count > HELD_MAX || (!greets && !take_frame(link, &frame))) {
        return break_off(link);
    }
    if (greets && !tl_link_greet(link, frame.payload)) {
        return (struct tl_protocol_step){.outcome = TL_STEP_STALLED};
    }
    return (struct tl_protocol_step){.size = size};
}

static void end_run(struct tl_connection *conn, size_t done) {
    if (done > 0) {
        conn->link->heard_ns = tl_frontend_now_ns(conn->frontend);
    }
}

static bool is_blocked(const struct tl_connection *conn) {
    return conn->link->phase == TL_LINK_REFUSING;
}

static void refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    tl_link_refuse(conn->link, fault);
}

static void refuse_login(struct tl_connection *conn, const char *doubt) {
    struct tl_fault fault;
    tl_connection_explain_mismatch(conn, doubt, &fault);
    tl_link_refuse(conn->link, &fault);
}

static void unclog(struct tl_connection *conn) {
    struct tl_link_stream *stream;
    while (!tl_connection_is_backed_up(conn) &&
           (stream = TAILQ_FIRST(&conn->link->clogged)) != NULL) {
        TAILQ_REMOVE(&conn->link->clogged, stream, in_clogged);
        stream->clogged = false;
        tl_connection_enlist(stream->conn, TL_CONNECTIONS_READY);
    }
}

static void close_link(struct tl_connection *conn) {
    struct tl_link *link = conn->link;
    struct tl_link_stream *stream, *next;
    HASH_ITER (hh, link->streams, stream, next) {
        stream->conn->backend->end_session(stream->conn->channel, !stream->conn->input_ended);
        tl_connection_close(stream->conn);
    }
    drop_held(link);
    LIST_REMOVE(link, in_frontend);
    free(link->role);
    free(link->verifier);
    free(link);
}

const struct tl_protocol tl_protocol_link = {.step = step,
                                             .end_run = end_run,
                                             .is_blocked = is_blocked,
                                             .refuse = refuse,
                                             .refuse_login = refuse_login,
                                             .sent = unclog,
                                             .close = close_link};

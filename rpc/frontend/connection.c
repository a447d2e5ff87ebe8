/* A connection's beginning and end, its unread output, and the frontend's lists of connections. */
#include "rpc/frontend/connection.h"

#include "base/log.h"
#include "base/number.h"
#include "base/slack.h"

/* Output that clients have left unread, all together. */
enum { UNREAD_MAX = 128 * 1024 * 1024 };

/* The room that a buffer keeps for its next use is its connection's share of KEPT_AMONG_ALL. So
 * connections that were busy once and are idle now keep little, however many they are. */
enum { KEPT_AMONG_ALL = 2 * 1024 * 1024, KEPT_MIN = 4096, KEPT_MAX = 256 * 1024 };

/* A call is one message, and each collection in it takes at most this many values. */
enum { VALUES_PER_COLLECTION = 6, VALUES_BESIDES = 1024 };

void tl_frontend_init(struct tl_frontend *frontend, const struct tl_host *host, void *context,
                      struct tl_frontend_limits limits) {
    *frontend = (struct tl_frontend){.host = host, .context = context, .limits = limits};
    for (size_t i = 0; i < TL_CONNECTION_LISTS; i++) {
        TAILQ_INIT(&frontend->lists[i]);
    }
    struct tl_frame_limits frame = {
        .size_max = limits.max_message_bytes,
        .values_max = VALUES_PER_COLLECTION * (size_t)limits.max_collections_per_call +
                      2 * (size_t)limits.max_session_objects + VALUES_BESIDES};
    tl_rpc_decoder_init(&frontend->decoder, frame, limits.max_collections_per_call);
}

void tl_frontend_free(struct tl_frontend *frontend) {
    TL_ASSERT(frontend->connection_count == 0);
    tl_rpc_decoder_free(&frontend->decoder);
    tl_arena_free(&frontend->scratch);
    tl_buf_free(&frontend->source);
}

void tl_connection_delist(struct tl_connection *conn, enum tl_connection_list list) {
    struct tl_connection_entry *entry = &conn->entries[list];
    if (entry->conn != NULL) {
        entry->conn = NULL;
        TAILQ_REMOVE(&conn->frontend->lists[list], entry, next);
    }
}

struct tl_connection *tl_frontend_pop(struct tl_frontend *frontend, enum tl_connection_list list) {
    const struct tl_connection_entry *entry = TAILQ_FIRST(&frontend->lists[list]);
    struct tl_connection *conn = entry != NULL ? entry->conn : NULL;
    if (conn != NULL) {
        tl_connection_delist(conn, list);
    }
    return conn;
}

void tl_frontend_trim(const struct tl_frontend *frontend, struct tl_buf *buf) {
    int64_t share = KEPT_AMONG_ALL / tl_max((int64_t)frontend->connection_count, 1);
    tl_buf_trim(buf, (size_t)tl_max(KEPT_MIN, tl_min(share, KEPT_MAX)));
}

void *tl_frontend_next_ready(struct tl_frontend *frontend) {
    struct tl_connection *conn;
    while ((conn = tl_frontend_pop(frontend, TL_CONNECTIONS_READY)) != NULL) {
        tl_frontend_trim(conn->frontend, &conn->input);
        tl_frontend_trim(conn->frontend, &conn->outbox.held);
        if (conn->protocol->flush == NULL) {
            return conn->owner;
        }
        conn->protocol->flush(conn);
    }
    return NULL;
}

void tl_connection_begin_closing(struct tl_connection *conn) {
    conn->backend->end_session(conn->channel, false);
    if (conn->local != NULL) {
        conn->frontend->host->backend->end_session(conn->local, false);
    }
    conn->state = TL_CONNECTION_CLOSING;
    tl_connection_enlist(conn, TL_CONNECTIONS_READY);
}

void tl_connection_refuse(struct tl_connection *conn, const struct tl_fault *fault) {
    conn->protocol->refuse(conn, fault);
    if (conn->state != TL_CONNECTION_DRAINING) {
        tl_connection_begin_closing(conn);
    }
}

static bool has_work(const struct tl_connection *conn) {
    return conn->state != TL_CONNECTION_CLOSING &&
           (!tl_connection_needs_input(conn) || conn->has_notifications ||
            conn->backend->status(conn->channel).paused);
}

static void wake(struct tl_connection *conn) {
    if (has_work(conn) || conn->input_ended || conn->state == TL_CONNECTION_DRAINING) {
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    }
}

static void on_reply(void *owner, struct tl_response response) {
    struct tl_connection *conn = owner;
    conn->protocol->post(conn, response);
    wake(conn);
}

static void on_wake(void *owner) {
    struct tl_connection *conn = owner;
    conn->has_notifications = true;
    wake(conn);
}

static void on_terminate(void *owner, const struct tl_fault *why) {
    struct tl_connection *conn = owner;
    if (conn->protocol->terminate != NULL) {
        conn->protocol->terminate(conn, why);
    }
    tl_connection_begin_closing(conn);
}

static bool wants_part(void *owner, uint64_t id) {
    const struct tl_connection *conn = owner;
    return conn->protocol->wants_part == NULL || conn->protocol->wants_part(conn, id);
}

static void on_login_refused(void *owner, const char *doubt) {
    struct tl_connection *conn = owner;
    if (conn->state != TL_CONNECTION_CLOSING) {
        conn->protocol->refuse_login(conn, doubt);
        tl_connection_begin_closing(conn);
    }
}

const struct tl_caller tl_connection_caller = {on_reply, on_wake, on_terminate, wants_part,
                                               on_login_refused};

bool tl_connection_wants_input(const struct tl_connection *conn) {
    return conn->state == TL_CONNECTION_OPEN && !conn->input_ended &&
           (tl_connection_needs_input(conn) || conn->input.size < TL_BACKLOG_MAX);
}

void tl_connection_probe(struct tl_connection *conn) {
    if (conn->state == TL_CONNECTION_OPEN && conn->outbox.bytes.size == 0 &&
        conn->protocol->probe != NULL) {
        conn->protocol->probe(conn);
    }
}

bool tl_connection_is_busy(const struct tl_connection *conn) {
    const struct tl_host *host = conn->frontend->host;
    return conn->backend->status(conn->channel).busy ||
           (host->keeps_history && conn->local != NULL && host->backend->status(conn->local).busy);
}

struct tl_str tl_connection_output(const struct tl_connection *conn) {
    return (struct tl_str){conn->outbox.bytes.data, conn->outbox.released};
}

static void count_unread(struct tl_connection *conn) {
    size_t unread = conn->outbox.released > 0 ? conn->outbox.bytes.size : 0;
    conn->frontend->unread_bytes += unread - conn->unread_bytes;
    conn->unread_bytes = unread;
    if (unread > 0) {
        tl_connection_enlist(conn, TL_CONNECTIONS_CLOGGED);
    } else {
        tl_connection_delist(conn, TL_CONNECTIONS_CLOGGED);
    }
}

void tl_connection_abandon(struct tl_connection *conn) {
    tl_connection_begin_closing(conn);
    tl_connection_drop_input(conn);
    tl_connection_delist(conn, TL_CONNECTIONS_HOLDING);
    tl_outbox_free(&conn->outbox);
    conn->outbox = (struct tl_outbox){0};
    count_unread(conn);
}

/* Makes room at the cost of the clients that have longest read nothing. The last one stays, so a
 * reply of any size can be read. */
static void limit_unread_output(struct tl_frontend *frontend) {
    while (frontend->unread_bytes > UNREAD_MAX) {
        struct tl_connection *conn = TAILQ_FIRST(&frontend->lists[TL_CONNECTIONS_CLOGGED])->conn;
        if (conn->unread_bytes == frontend->unread_bytes) {
            return;
        }
        tl_log(TL_LOG_WARNING,
               "closed the connection of %s: too many replies are unread, and it has gone longest "
               "without reading its own",
               conn->address);
        tl_connection_abandon(conn);
    }
}

void tl_connection_sent(struct tl_connection *conn, size_t size) {
    tl_outbox_sent(&conn->outbox, size);
    if (tl_connection_is_backed_up(conn)) {
        tl_buf_discard_consumed(&conn->outbox.bytes, size);
    } else {
        tl_frontend_trim(conn->frontend, &conn->outbox.bytes);
    }
    if (size > 0) {
        tl_connection_delist(conn, TL_CONNECTIONS_CLOGGED);
    }
    count_unread(conn);
    limit_unread_output(conn->frontend);
    if (size > 0 && has_work(conn) && !tl_connection_is_backed_up(conn)) {
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    }
    if (size > 0 && conn->protocol->sent != NULL) {
        conn->protocol->sent(conn);
    }
}

bool tl_connection_is_finished(const struct tl_connection *conn) {
    return conn->state == TL_CONNECTION_CLOSING && conn->outbox.bytes.size == 0;
}

struct tl_connection *tl_connection_new(struct tl_frontend *frontend, void *owner,
                                        struct tl_str address, const struct tl_protocol *protocol) {
    struct tl_connection *conn = TL_NEW(struct tl_connection);
    conn->frontend = frontend;
    conn->protocol = protocol;
    conn->owner = owner;
    conn->address = tl_copy(address);
    tl_connection_enlist(conn, TL_CONNECTIONS_ALL);
    frontend->connection_count++;
    frontend->slots.pending++;
    return conn;
}

/* PostgreSQL's protocol has state that a reply changes, so a reply cannot be taken back from it. */
static struct tl_connection *open_connection(struct tl_frontend *frontend, void *owner,
                                             const char *address,
                                             const struct tl_protocol *protocol) {
    struct tl_connection *conn = tl_connection_new(frontend, owner, tl_str_of(address), protocol);
    struct tl_channel_setup setup = {.caller = &tl_connection_caller,
                                     .owner = conn,
                                     .address = conn->address,
                                     .holds_replies = protocol == &tl_protocol_rpc,
                                     .logs_in_first = protocol == &tl_protocol_pg};
    conn->backend = frontend->gateway.backend;
    conn->channel = conn->backend->open(frontend->gateway.context, setup);
    conn->local = frontend->host->backend->open(frontend->context, setup);
    if (protocol->open != NULL) {
        protocol->open(conn);
    }
    return conn;
}

struct tl_connection *tl_connection_open(struct tl_frontend *frontend, void *owner,
                                         const char *address) {
    return open_connection(frontend, owner, address, &tl_protocol_rpc);
}

struct tl_connection *tl_connection_open_pg(struct tl_frontend *frontend, void *owner,
                                            const char *address) {
    return open_connection(frontend, owner, address, &tl_protocol_pg);
}

void tl_connection_close(struct tl_connection *conn) {
    if (conn->state == TL_CONNECTION_OPEN && conn->protocol->note_hang_up != NULL) {
        conn->protocol->note_hang_up(conn);
    }
    tl_connection_abandon(conn);
    if (conn->protocol->close != NULL) {
        conn->protocol->close(conn);
    }
    for (enum tl_connection_list list = 0; list < TL_CONNECTION_LISTS; list++) {
        tl_connection_delist(conn, list);
    }
    conn->backend->close(conn->channel);
    if (conn->local != NULL) {
        conn->frontend->host->backend->close(conn->local);
    }
    tl_connection_free_slot(conn);
    conn->frontend->connection_count--;
    free(conn->address);
    free(conn);
}

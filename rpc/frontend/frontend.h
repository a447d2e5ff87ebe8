/* A server's client connections, without their sockets. A connection's owner moves its bytes, and
 * a backend runs its requests.
 *
 *     bytes -> decode -> backend -> encode -> outbox -> commit and read index -> bytes
 *
 * On a leader, another gateway's link is a connection too, and so is each stream within it.
 */
#ifndef TL_RPC_FRONTEND_FRONTEND_H
#define TL_RPC_FRONTEND_FRONTEND_H

#include <sys/queue.h>

#include "rpc/frontend/host.h"
#include "rpc/frontend/scheduler.h"
#include "rpc/frontend/slots.h"
#include "rpc/msgpack/decode.h"

struct tl_connection;

/* The lists that a connection can be on. */
enum tl_connection_list {
    TL_CONNECTIONS_ALL,
    TL_CONNECTIONS_HOLDING,   /* with replies held back */
    TL_CONNECTIONS_RUNNABLE,  /* perhaps able to go on with their input or notifications */
    TL_CONNECTIONS_PARKED,    /* waiting for the backend to activate */
    TL_CONNECTIONS_GATHERING, /* receiving a large message; the longest stalled is first */
    TL_CONNECTIONS_CLOGGED,   /* with output that is unread; the longest stalled is first */
    TL_CONNECTIONS_READY,     /* for tl_frontend_next_ready() */
    TL_CONNECTION_LISTS
};

struct tl_connection_entry {
    TAILQ_ENTRY(tl_connection_entry) next;
    struct tl_connection *conn; /* NULL while the connection is not on the list */
};

/* Each is the flag of `tideline serve` with that name. */
struct tl_frontend_limits {
    uint32_t max_connections, max_message_bytes, max_collections_per_call, max_session_objects;
    struct tl_gateway_times times; /* no flags: these follow from the others */
};

/* What the clients' connections use. The gateway sets it. */
struct tl_gateway_port {
    const struct tl_backend *backend;
    void *context;
    bool serves; /* it has a leader, or still expects one in a moment */
    /* Passes on a PostgreSQL CancelRequest that is for no connection here. */
    void (*pass_cancel)(void *context, uint32_t process, uint32_t secret);
};

struct tl_frontend {
    const struct tl_host *host;
    void *context; /* the host's */
    struct tl_gateway_port gateway;
    /* The host sets this for its own backend. While that activates, new links wait. */
    enum { TL_BACKEND_STANDBY, TL_BACKEND_ACTIVATING, TL_BACKEND_SERVING } backend_state;
    uint64_t confirmed, committed; /* as last given to tl_frontend_release() */
    struct tl_frontend_limits limits;
    int64_t now_ns; /* when a connection last began to run */

    TAILQ_HEAD(, tl_connection_entry) lists[TL_CONNECTION_LISTS];
    LIST_HEAD(, tl_link) links;
    size_t connection_count; /* with links and their streams */
    struct tl_slots slots;
    struct tl_scheduler scheduler;
    size_t buffered_bytes; /* of all connections' input */
    size_t unread_bytes;   /* of the clogged connections' output */

    struct tl_rpc_decoder decoder;
    struct tl_pg_connection *pg_connections; /* by process id */
    size_t pg_pooled_bytes;                  /* as in rpc/pg/pg.h */
    struct tl_arena scratch;
    struct tl_buf source; /* of the request in hand, if it came as no message of its own */
    struct tl_reply own_reply;

    uint64_t own_requests[TL_REQUEST_KINDS]; /* of clients, that bypassed the gateway */
    uint64_t faults[TL_FAULT_CODES];         /* error replies so far */
    uint64_t rollbacks;                      /* clients refused for having seen more of the log */
    int64_t next_rollback_warning_ns;
};

/* `frontend` must not move afterwards. Close every connection before freeing it. */
void tl_frontend_init(struct tl_frontend *frontend, const struct tl_host *host, void *context,
                      struct tl_frontend_limits limits);
void tl_frontend_free(struct tl_frontend *frontend);

static inline bool tl_frontend_has(const struct tl_frontend *frontend,
                                   enum tl_connection_list list) {
    return !TAILQ_EMPTY(&frontend->lists[list]);
}

static inline bool tl_frontend_needs_login(const struct tl_frontend *frontend) {
    return frontend->host->needs_login(frontend->context);
}

/* Frees what a buffer of one connection no longer needs. */
void tl_frontend_trim(const struct tl_frontend *frontend, struct tl_buf *buf);

/* Runs the queued connections for their share of this pass of the loop. */
void tl_frontend_run(struct tl_frontend *frontend, int64_t now_ns);

/* Lets out the replies that wait for no later read index or batch than these. */
void tl_frontend_release(struct tl_frontend *frontend, uint64_t confirmed, uint64_t committed);

/* Whether any reply waits for a read index or a commit. */
bool tl_frontend_is_holding(const struct tl_frontend *frontend);

/* The leader epoch is over. Every held reply is thrown away, and every link is closed. The gateways
 * repeat those requests or fail them. */
void tl_frontend_step_down(struct tl_frontend *frontend);

/* A `not_leader` that says what the host knows. */
void tl_frontend_explain_no_leader(struct tl_frontend *frontend, struct tl_fault *fault);

/* For a PostgreSQL CancelRequest. The first returns whether it is for a connection here. The second
 * passes it to the followers' gateways. */
bool tl_frontend_cancel(struct tl_frontend *frontend, uint32_t process, uint32_t secret);
void tl_frontend_spread_cancel(struct tl_frontend *frontend, uint32_t process, uint32_t secret);

/* The owner of a connection that has output, or whose wish for input may have changed; or NULL when
 * there are no more. Call it at the end of each pass of the loop. */
void *tl_frontend_next_ready(struct tl_frontend *frontend);

/* For a client of MessagePack-RPC, and for one of PostgreSQL's protocol. */
struct tl_connection *tl_connection_open(struct tl_frontend *frontend, void *owner,
                                         const char *address);
struct tl_connection *tl_connection_open_pg(struct tl_frontend *frontend, void *owner,
                                            const char *address);
void tl_connection_close(struct tl_connection *conn);

/* Whether it has turned out to be another gateway's. */
bool tl_connection_is_link(const struct tl_connection *conn);

/* False while the connection is behind with its input or its client with the output. */
bool tl_connection_wants_input(const struct tl_connection *conn);

/* For a connection that is silent and wants no input. Its client's end may be stuck behind what it
 * has sent, so this sends something harmless, which a closed socket answers with a reset. */
void tl_connection_probe(struct tl_connection *conn);

/* Runs the requests that these bytes complete, or keeps them for later. */
void tl_connection_receive(struct tl_connection *conn, struct tl_str bytes);

/* The client will send no more. What it has sent is still answered, unless it would wait. */
void tl_connection_end_input(struct tl_connection *conn);

/* What may be sent now, and how much of it was. Report 0 too: clients that leave too much unread
 * are cut off, and their connections are then finished. */
struct tl_str tl_connection_output(const struct tl_connection *conn);
void tl_connection_sent(struct tl_connection *conn, size_t size);

/* Whether the connection has sent all that it ever will. */
bool tl_connection_is_finished(const struct tl_connection *conn);

#endif

/* A server's client connections, without their sockets. A connection's owner moves its bytes, and
 * a backend runs its requests.
 *
 *     bytes -> decode -> backend -> encode -> outbox -> commit and read index -> bytes
 */
#ifndef TL_RPC_FRONTEND_FRONTEND_H
#define TL_RPC_FRONTEND_FRONTEND_H

#include <sys/queue.h>

#include "rpc/frontend/backend.h"
#include "rpc/frontend/scheduler.h"
#include "rpc/frontend/slots.h"
#include "rpc/msgpack/decode.h"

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
};

struct tl_frontend {
    const struct tl_backend *backend;
    void *context; /* the backend's */
    /* The backend sets this. While it activates, requests wait and are not refused. */
    enum { TL_BACKEND_STANDBY, TL_BACKEND_ACTIVATING, TL_BACKEND_SERVING } backend_state;
    uint64_t confirmed, committed; /* as last given to tl_frontend_release() */
    struct tl_frontend_limits limits;

    TAILQ_HEAD(, tl_connection_entry) lists[TL_CONNECTION_LISTS];
    size_t connection_count;
    struct tl_slots slots;
    struct tl_scheduler scheduler;
    size_t buffered_bytes; /* of all connections' input */
    size_t unread_bytes;   /* of the clogged connections' output */

    struct tl_rpc_decoder decoder;
    struct tl_pg_connection *pg_connections; /* by process id */
    size_t pg_pooled_bytes;                  /* as in rpc/pg/pg.h */
    struct tl_arena scratch;

    uint64_t faults[TL_FAULT_CODES]; /* error replies so far */
    uint64_t rollbacks;              /* clients refused for having seen more of the log */
    int64_t next_rollback_warning_ns;
};

/* `frontend` must not move afterwards. Close every connection before freeing it. */
void tl_frontend_init(struct tl_frontend *frontend, const struct tl_backend *backend, void *context,
                      struct tl_frontend_limits limits);
void tl_frontend_free(struct tl_frontend *frontend);

static inline bool tl_frontend_has(const struct tl_frontend *frontend,
                                   enum tl_connection_list list) {
    return !TAILQ_EMPTY(&frontend->lists[list]);
}

static inline bool tl_frontend_needs_login(const struct tl_frontend *frontend) {
    return frontend->backend->needs_login(frontend->context);
}

/* Runs the queued connections for their share of this pass of the loop. */
void tl_frontend_run(struct tl_frontend *frontend, int64_t now_ns);

/* Lets out the replies that wait for no later read index or batch than these. */
void tl_frontend_release(struct tl_frontend *frontend, uint64_t confirmed, uint64_t committed);

/* The leader epoch is over, and its sessions with it. Every held reply and waiting request gets an
 * error. Batches up to `proposed` may yet commit. */
void tl_frontend_step_down(struct tl_frontend *frontend, uint64_t proposed);

/* The owner of a connection that has output, or whose wish for input may have changed; or NULL when
 * there are no more. Call it at the end of each pass of the loop. */
void *tl_frontend_next_ready(struct tl_frontend *frontend);

/* For a client of MessagePack-RPC, and for one of PostgreSQL's protocol. */
struct tl_connection *tl_connection_open(struct tl_frontend *frontend, void *owner,
                                         const char *address);
struct tl_connection *tl_connection_open_pg(struct tl_frontend *frontend, void *owner,
                                            const char *address);
void tl_connection_close(struct tl_connection *conn);

/* False while the connection is behind with its input or its client with the output. */
bool tl_connection_wants_input(const struct tl_connection *conn);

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

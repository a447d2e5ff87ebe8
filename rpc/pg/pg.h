/* The server's side of one connection in PostgreSQL's wire protocol, version 3.0, with no socket.
 *
 * Its statements become the same requests as the shell's. It sends plain ones without waiting for
 * their answers (pipeline.c). While any other is under way or streams, it is busy. */
#ifndef TL_RPC_PG_PG_H
#define TL_RPC_PG_PG_H

#include "base/auth/verifier.h"
#include "base/buf.h"
#include "sql/driver.h"
#include "timeline/api/reply.h"

struct tl_pg;

/* As ReadyForQuery reports it. */
enum tl_pg_status {
    TL_PG_OUTSIDE_TRANSACTION = 'I',
    TL_PG_IN_TRANSACTION = 'T',
    TL_PG_IN_FAILED_TRANSACTION = 'E',
};

/* What a CancelRequest must quote. */
struct tl_pg_key {
    uint32_t process, secret;
};

/* What a connection asks of its frontend. Each function is given the connection's `owner`. */
struct tl_pg_host {
    /* Whether there is a leader for requests to go to. */
    bool (*serves)(void *owner);
    /* A `not_leader` that says what is known, for when there is none. */
    void (*explain_no_leader)(void *owner, struct tl_fault *fault);
    /* Why the node takes no part in a cluster; or NULL. */
    const char *(*waiting)(void *owner);
    /* `statement` is NULL for a request of the connection's own. Unless this returns the reply,
     * tl_pg_reply() gets it later. */
    const struct tl_reply *(*execute)(void *owner, const struct tl_request *request,
                                      const struct tl_statement *statement);
    enum tl_pg_status (*transaction)(void *owner);
    /* Calls tl_pg_cancel() on the connection with this key, if there is one. */
    void (*cancel)(void *owner, struct tl_pg_key key);
    /* False while the roles here may be out of date. */
    bool (*may_log_in)(void *owner);
    /* What `user` must prove to know. Returns false if it needs no password. */
    bool (*find_verifier)(void *owner, struct tl_str user, struct tl_verifier *verifier);
    /* `user` has logged in. Fails if the node has no room for one more of its connections. */
    bool (*take_slot)(void *owner, struct tl_str user, struct tl_fault *fault);
    /* The password has not matched. The connection is busy until tl_pg_refuse_login(). */
    void (*note_mismatch)(void *owner);
};

struct tl_pg_setup {
    const struct tl_pg_host *host;
    void *owner;
    struct tl_pg_key key;
    struct tl_buf *out;       /* where its messages go */
    struct tl_arena *scratch; /* it resets this at will, and keeps nothing there between calls */
    size_t *pooled_bytes;     /* what all connections' statements and portals take of their pool */
    size_t message_size_max;  /* also of all its prepared statements and portals together */
    size_t list_max;          /* collections in one statement */
    size_t prepared_max;      /* prepared statements and portals */
};

struct tl_pg *tl_pg_open(struct tl_pg_setup setup);
void tl_pg_close(struct tl_pg *pg);

/* Does the next piece of work in `input`: a message, or one statement of a Query. Returns false if
 * that needs more input. `*consumed` is 0 until the whole message is done with. Not to be called
 * while it is busy or over. */
bool tl_pg_step(struct tl_pg *pg, struct tl_str input, size_t *consumed);

bool tl_pg_is_busy(const struct tl_pg *pg);

/* It has written its last message. */
bool tl_pg_is_over(const struct tl_pg *pg);

/* Whether a subscription's client is ready for more rows. */
bool tl_pg_wants_notifications(const struct tl_pg *pg);

/* Whether a statement has yet to be answered in full. */
bool tl_pg_owes_answer(const struct tl_pg *pg);

/* Whether the first of those is this request. */
bool tl_pg_awaits(const struct tl_pg *pg, uint64_t id);

/* Whether it has had no reply at all. */
bool tl_pg_awaits_first_reply(const struct tl_pg *pg);

/* The reply to a request that waited, a part of it, a report of its progress, or a subscription's
 * notification. */
void tl_pg_reply(struct tl_pg *pg, const struct tl_reply *reply);

/* Ends the statement that waits or streams, if there is one. */
void tl_pg_cancel(struct tl_pg *pg);

/* Sends a message that every client takes at any time, and that tells it nothing new. */
void tl_pg_probe(struct tl_pg *pg);

/* Whether there is a Terminate among these messages, which have yet to be run. */
bool tl_pg_has_terminate(const struct tl_pg *pg, struct tl_str input);

/* Sends the fault as FATAL, after which it is over. */
void tl_pg_end(struct tl_pg *pg, const struct tl_fault *fault);

/* Ends a login whose password has not matched. `doubt` is NULL if that password is wrong, and
 * otherwise says why the node cannot tell. */
void tl_pg_refuse_login(struct tl_pg *pg, const char *doubt);

/* Tells the client that its session has been dropped, after which it is over. */
void tl_pg_terminate(struct tl_pg *pg);

/* Whether it has made no step, because it may not check a login yet. */
bool tl_pg_is_stalled(const struct tl_pg *pg);

/* Turns the client away as one too many, once its start-up message shows that it is no cancel. */
void tl_pg_turn_away(struct tl_pg *pg, const char *message);

#endif

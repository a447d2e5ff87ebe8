/* The gateway's state, and what its files ask of each other. */
#ifndef TL_RPC_GATEWAY_STATE_H
#define TL_RPC_GATEWAY_STATE_H

#include "base/hash.h"
#include "base/number.h"
#include "rpc/gateway/gateway.h"
#include "rpc/link/frame.h"
#include "rpc/link/request.h"

/* A request that has not been answered for good. Its source follows it in memory. */
struct tl_pending {
    struct tl_ticket ticket;
    size_t size; /* of all this, rounded up */
    uint32_t source_size;
    uint32_t refusal_size; /* of the fault that follows the source, and is to replace the reply */
    int64_t arrived_ns;
    union {
        int64_t count;         /* of a plain `next` */
        uint64_t token;        /* that the gateway has given a write; or 0 */
        uint64_t cancelled_id; /* of a `cancel` */
    };
    uint64_t after; /* as in `struct tl_request` */
    uint64_t name;  /* the hash of a mergeable call's timeline and guard */
    uint16_t calls; /* more than 1 if the source is the messages of calls that ran as one */
    enum tl_effect effect : 8;
    bool mergeable : 1;
    bool tracked : 1;
    bool resumes : 1;  /* it is the gateway's own `hello` */
    bool in_doubt : 1; /* it may have run under an earlier leader */
    bool pipelined : 1;
    bool cut_short : 1; /* it had got too far to start again when its leader was lost */
    bool leaves_trace : 1;
    bool
        hides_later : 1; /* a later one of its pipeline may have left a trace under such a leader */
};

static inline bool tl_pending_may_have_ended_hold(const struct tl_pending *pending) {
    return pending->in_doubt &&
           (pending->effect == TL_EFFECT_ENDS || pending->ticket.kind == TL_REQUEST_RELEASE);
}

/* A ticket's id and serial. */
#define TL_TICKET_KEY_SIZE (offsetof(struct tl_ticket, serial) + sizeof(uint32_t))

/* One that the leader has begun, and answers later. */
struct tl_waiting {
    UT_hash_handle hh;
    bool parts_sent; /* its client has some of the answer, so it cannot start again */
    bool paused;     /* the leader waits to be asked for the next part */
    bool overflowed; /* it was cancelled, because its kept parts took too much memory */
    LIST_ENTRY(tl_waiting) in_paused;
    struct tl_buf kept_parts; /* as in `struct tl_reply` */
    size_t rows;              /* in its parts so far */
    size_t counted_bytes;
    uint64_t changes;          /* its session's, when it began to wait */
    struct tl_pending pending; /* last */
};

/* The lists that a session can be on. */
enum tl_session_list {
    TL_SESSIONS_DUE,     /* with something for the leader */
    TL_SESSIONS_HOLDING, /* with answers of this node's engine that are not yet safe */
    TL_SESSION_LISTS
};

/* The gateway's side of one client's connection: its channel. */
struct tl_gateway_session {
    struct tl_gateway *gateway;
    struct tl_channel_setup client;
    uint64_t number; /* of its stream, on every link */
    UT_hash_handle hh;
    struct tl_session_entry {
        TAILQ_ENTRY(tl_session_entry) next;
        struct tl_gateway_session *session; /* NULL while it is not on the list */
    } entries[TL_SESSION_LISTS];

    /* The session as of its last safe answer, which is what a resume puts back. */
    struct tl_session_status status;
    struct tl_kept_state {
        struct tl_state_item *items;
        uint64_t next_key;
        char *role, *verifier; /* or NULL */
        int64_t lease_ms;      /* these two are of the client's own lease */
        uint64_t attempt;
        uint32_t process;
        bool keeps_position;
    } state;
    int64_t heard_ns;    /* when its client last sent anything */
    uint64_t told_index; /* the place in the log that the client was last told of */
    bool introduced;     /* a login has been submitted */
    bool ended;          /* nothing more may run in it */
    bool closed;         /* and its client is told nothing more */
    bool waives_grace;
    /* Since its last resume, a request that may have ended a hold has failed, and so is not
     * repeated. */
    bool lost_an_end;
    /* Until it has been resumed: when its client may no longer rely on holds. Otherwise TL_NEVER.
     */
    int64_t lapses_ns;

    struct tl_buf pending; /* `struct tl_pending`s, in the order submitted, up to the first to be
                              answered in turn */
    size_t sent;           /* of `pending`, from the front */
    struct tl_waiting *waiting; /* by ticket, and in the order begun */
    size_t working;             /* of those, how many wait for no other client */
    size_t counted_bytes;       /* its share of the gateway's */
    uint64_t succeeded;         /* the id of the last pipelined request that has; or 0 */
    uint64_t changes; /* requests that have run, of those that change how the session reads */
    unsigned hellos;  /* of the client's, under way */
    bool was_blocked; /* its caller was told so, and is to be woken */
    bool awaits_idle; /* its caller is to be woken once it is no longer busy */

    bool attached; /* to the present leader, in one of these two ways */
    struct tl_local_side {
        struct tl_channel *channel;
        struct tl_buf held; /* its answers, in order */
        size_t last_held;   /* the size of the last of them */
        bool resuming;      /* the engine has yet to answer the gateway's `hello` */
    } local;
    struct tl_stream_side {
        struct tl_buf in, out;
        size_t credit;   /* for `out` */
        size_t received; /* since it last gave credit */
        bool polled;
        bool renews; /* its client's lease, by an empty frame */
        bool in_doubt;
        LIST_HEAD(, tl_waiting) paused;
        /* The timeline that its calls of this name were last found to be on; or 0. */
        uint64_t shared_timeline, shared_name;
        int64_t unmerged_until_ns;
        struct tl_merge *merge; /* that all its sent requests are part of; or NULL */
        size_t place;           /* among that one's sessions */
    } stream;
};

/* A reply that its client still holds back counts, as a step-down would repeat its request. */
static inline bool tl_session_is_busy(const struct tl_gateway_session *session) {
    return session->pending.size > 0 || session->working > 0;
}

/* An uplink with the gateway's own fields. */
struct tl_link_state {
    struct tl_uplink uplink;
    struct tl_gateway *gateway;
    struct tl_buf in;
    bool hinted;   /* its address came from another's refusal */
    uint64_t term; /* a member's own, when it dialled; then the leader's */
    int64_t dialled_ns;
    /* These are by the gateway's `awake_ns`. */
    int64_t began_ns, heard_ns, pinged_ns;
};

struct tl_gateway {
    struct tl_gateway_setup setup;
    struct tl_frontend *frontend;
    int64_t now_ns; /* at its latest run */
    /* A clock that stands while the process is stopped, so that a pause blames no leader. */
    int64_t awake_ns;
    struct tl_gateway_times times;

    struct tl_gateway_session *sessions; /* by number */
    uint64_t last_number;
    TAILQ_HEAD(, tl_session_entry) lists[TL_SESSION_LISTS];
    size_t kept_bytes;
    uint64_t last_token;
    uint32_t last_serial;
    int64_t audit_ns; /* no session's `lapses_ns` is earlier */

    /* The leader is this node, or is at the end of `link`, or neither. */
    struct tl_link_state *link;
    bool is_local;
    bool may_send; /* on `link` */
    bool leaving;
    bool retired;         /* its node has had a leader, and takes no part in the cluster any more */
    uint64_t carry;       /* how many leaders it has had, counting each link as one */
    int64_t confirmed_ns; /* the leader was the only one at or after this time */
    int64_t lost_ns;      /* by `awake_ns`: since when it has had none */

    /* While it is local. */
    uint64_t confirmed, committed; /* as last released */
    bool has_ripe;                 /* a held answer may wait for neither */
    bool urgent;                   /* one was held after the node's pass had sent its read index */

    /* The search for a link. */
    bool has_lasting_trouble; /* which an operator must mend, so no passing one hides it */
    struct tl_uplink *uplinks;
    int64_t next_round_ns, round_pause_ns; /* by `awake_ns` */
    uint64_t dialled_term;
    struct tl_log_position seen; /* the furthest that any answer has reached */
    char leader[TL_ADDRESS_SIZE];
    struct tl_buf trouble;
    int64_t next_complaint_ns;
    struct tl_arena members;

    TAILQ_HEAD(, tl_merge) merges; /* under way */
    uint64_t last_merge;

    struct tl_gateway_view view;
    struct tl_rpc_decoder decoder;
    struct tl_answer_reader reader;
    struct tl_buf scratch;
    /* The reply in hand, where it is not the leader's as it came. */
    struct tl_reply reply;
    struct tl_fault fault;
    struct tl_arena arena;
};

static inline struct tl_str tl_pending_source(const struct tl_pending *pending) {
    return (struct tl_str){(const char *)(pending + 1), pending->source_size};
}

static inline struct tl_pending *tl_pending_at(const struct tl_buf *queue, size_t offset) {
    return (struct tl_pending *)(void *)(queue->data + offset);
}

static inline size_t tl_unsent_bytes(const struct tl_gateway_session *session) {
    return session->pending.size - session->sent;
}

static inline void tl_wake_client(struct tl_gateway_session *session) {
    session->client.caller->wake(session->client.owner);
}

/* pending.c: a session's requests, and the gateway's lists of sessions. */

void tl_session_enlist(struct tl_gateway_session *session, enum tl_session_list list);
void tl_session_delist(struct tl_gateway_session *session, enum tl_session_list list);
struct tl_gateway_session *tl_gateway_pop(struct tl_gateway *gateway, enum tl_session_list list);

/* Appends to `queue`. `refusal` may be empty. The result is valid until the queue changes. */
struct tl_pending *tl_pending_add(struct tl_buf *queue, struct tl_pending pending,
                                  struct tl_str source, struct tl_str refusal);

/* What is to be kept of a client's request. */
struct tl_pending tl_pending_of(struct tl_gateway *gateway, const struct tl_request *request);

struct tl_envelope tl_pending_envelope(const struct tl_gateway_session *session,
                                       const struct tl_pending *pending);

/* Whether it may run only if another succeeds that has not been seen to. */
static inline bool tl_pending_depends(const struct tl_gateway_session *session,
                                      const struct tl_pending *pending) {
    return pending->after != 0 && pending->after != session->succeeded;
}

/* These take the oldest request out of the session's queue. */
void tl_pending_pop(struct tl_gateway_session *session);
struct tl_waiting *tl_pending_wait(struct tl_gateway_session *session);

/* Takes it out of its session. The caller frees it with the second. */
void tl_waiting_remove(struct tl_gateway_session *session, struct tl_waiting *waiting);
void tl_waiting_free(struct tl_waiting *waiting);

/* Brings the gateway's `kept_bytes` up to date. */
void tl_pending_count(struct tl_gateway_session *session);
void tl_waiting_count(struct tl_gateway *gateway, struct tl_waiting *waiting);

/* resume_state.c */

/* From a `hello` that has succeeded, and from any reply. */
void tl_state_take_hello(struct tl_kept_state *state, const struct tl_hello *hello);
void tl_state_take_items(struct tl_kept_state *state, const struct tl_resume_item *items,
                         size_t count, uint64_t next_key);

void tl_state_clear_items(struct tl_kept_state *state);
void tl_state_free(struct tl_kept_state *state);

/* Puts the `hello` that resumes the session at the front of its queue. */
void tl_session_queue_resume(struct tl_gateway_session *session);

/* answers.c */

/* The reply as the client is to get it; or NULL if it is to get nothing. `pending` is its request,
 * or NULL if that needs nothing done. Valid until the next call. */
const struct tl_reply *tl_present(struct tl_gateway_session *session,
                                  const struct tl_pending *pending, const struct tl_reply *reply,
                                  bool leased);

/* Whether one that came over a link can be that of its request. Encoding it relies on that. */
bool tl_answer_fits(const struct tl_gateway_session *session, const struct tl_answer *answer);

/* Takes an answer that is safe, and gives its `reply` to the client unless it was `delivered`
 * before. Returns false if it answers nothing that was asked. */
bool tl_take_answer(struct tl_gateway_session *session, const struct tl_answer *answer,
                    struct tl_reply *reply, bool delivered);

/* The reply to a request that gets none from a leader. Valid until the next call. */
const struct tl_reply *tl_reply_without_leader(struct tl_gateway_session *session,
                                               struct tl_ticket ticket, bool in_doubt);

/* Ends the client's connection. `why` is as in `struct tl_caller`. */
void tl_session_terminate(struct tl_gateway_session *session, const struct tl_fault *why);

bool tl_session_is_blocked(const struct tl_gateway_session *session);

/* Wakes a client that waits for the session to be unblocked or idle, if it now is. */
void tl_session_unblock(struct tl_gateway_session *session);

/* failover.c: a session's way from one leader to the next. */

/* Forgets the leader, and all that it has yet to say. With `certain` it has said which requests
 * ran. */
void tl_gateway_lose_leader(struct tl_gateway *gateway, bool certain);

/* For the leader that has just been set. */
void tl_gateway_gain_leader(struct tl_gateway *gateway);
void tl_gateway_set_retired(struct tl_gateway *gateway, bool retired);

/* Fails what waits for a leader. The session must have nothing under way but requests that wait. */
void tl_session_give_up(struct tl_gateway_session *session);

/* Closes the connections whose holds can no longer be promised. */
void tl_gateway_audit(struct tl_gateway *gateway);

/* Frees the session's side towards the leader. */
void tl_session_release_sides(struct tl_gateway_session *session);

/* local.c: while this node leads. */

void tl_local_attach(struct tl_gateway_session *session);

/* Whether the session's next unsent request can run now. */
bool tl_local_may_run(const struct tl_gateway_session *session);

/* Runs that request, of which `request` is the decoded form. */
struct tl_response tl_local_run(struct tl_gateway_session *session,
                                const struct tl_request *request);

/* Runs up to `most` of them. */
void tl_local_catch_up(struct tl_gateway_session *session, size_t most);

/* Keeps an answer of the engine until it is safe, and returns what the client gets meanwhile. With
 * `pending` it is that request's answer in turn. */
struct tl_response tl_local_hold(struct tl_gateway_session *session,
                                 const struct tl_pending *pending, struct tl_response response);

/* streams.c: while another node does. */

/* Frames what the due sessions have for the leader. A member has just framed its term. */
void tl_streams_send(struct tl_gateway *gateway);
bool tl_streams_have_room(const struct tl_gateway *gateway);

/* Frames the session's requests, as far as its credit goes. */
void tl_stream_send_requests(struct tl_gateway_session *session);

/* For a session that ends. */
void tl_stream_send_last(struct tl_gateway_session *session);

void tl_stream_tell(struct tl_gateway_session *session, enum tl_link_frame_kind kind,
                    uint64_t value);

/* Takes a frame that is for a stream. Returns false if it breaks the rules. */
bool tl_streams_take(struct tl_gateway *gateway, const struct tl_link_frame *frame);

/* merge.c */

enum { TL_OPEN_MERGES_MAX = 16 };

/* Those that calls may still join. Zeroed is none. */
struct tl_open_merges {
    struct tl_merge *items[TL_OPEN_MERGES_MAX];
    size_t count;
};

/* Returns whether the session's first requests have joined one. */
bool tl_merge_join(struct tl_open_merges *open, struct tl_gateway_session *session);
void tl_merges_send(struct tl_gateway *gateway, struct tl_open_merges *open);
bool tl_merge_take_shares(struct tl_gateway *gateway, const struct tl_link_frame *frame);
void tl_merge_leave(struct tl_gateway_session *session);
void tl_merges_free(struct tl_gateway *gateway);

/* uplinks.c */

/* Keeps a link to the leader, or looks for one. */
void tl_uplinks_run(struct tl_gateway *gateway);
int64_t tl_uplinks_due_ns(const struct tl_gateway *gateway); /* by `awake_ns` */
void tl_uplinks_drop(struct tl_gateway *gateway);
bool tl_link_is_silent(const struct tl_link_state *link);

/* gateway.c */

void tl_gateway_set_time(struct tl_gateway *gateway, int64_t now_ns);

/* channel.c */

extern const struct tl_backend tl_gateway_backend;

#endif

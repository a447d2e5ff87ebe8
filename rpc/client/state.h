/* The core's state, and what its files ask of each other.
 *
 * A call is what the user asked for, and lasts until its callback. A request is one message on the
 * present connection, and lasts until its reply. It carries one call, many merged ones, or none:
 * it is then the core's own, or its callers have given up. */
#ifndef TL_RPC_CLIENT_STATE_H
#define TL_RPC_CLIENT_STATE_H

#include "base/hash.h"
#include "base/host.h"
#include "base/number.h"
#include "rpc/client/core.h"
#include "rpc/client/effect.h"
#include "rpc/client/failure.h"
#include "rpc/client/result.h"
#include "rpc/client/resume_state.h"

enum { TL_CORE_ADDRESSES_MAX = 64, TL_CORE_GIVEN_MAX = TL_CORE_ADDRESSES_MAX / 2 };

/* What a timeline has already given, in one domain, and so may not go below. */
struct tl_core_floor {
    uint32_t domain_id; /* 0: nothing yet */
    uint64_t epoch;     /* of the name's meaning, when `seen` was true */
    int64_t seen;       /* the highest timestamp returned or finalized; or INT64_MIN */
    int64_t written;    /* the highest from `next`, which binds the whole domain; or INT64_MIN */
};

/* A "line" is what is known of one timeline name. */
struct tl_core_line {
    char *name; /* NULL for the session's timeline */
    struct tl_core_floor floor;
    int64_t merge_max; /* the largest merged `n` to ask for */
    bool merge_max_found;
    size_t users; /* calls and requests */
    UT_hash_handle hh;
};

/* The parts of a call that a plain `ts` or `next` does without. */
struct tl_core_detail {
    struct tl_buf params; /* packed, without the options */
    size_t param_count;
    struct tl_call_options options;
    struct tl_buf fields; /* the options that only its method has, packed as keys and values */
    size_t field_count;
    enum tl_effect effect;
    bool leaves_trace;      /* others can see that it ran, even if its answer is lost */
    struct tl_timestamp ts; /* of `finalize` and `finish` */
    bool tracked;           /* it is a `next`, and `params` is its collections */
    struct tl_core_token token;
    uint64_t number;            /* the hold to release; or the id of a subscription's request */
    bool was_hold, was_trusted; /* of that hold, when its release was first sent */
    const char *address;        /* of `status` */
    struct tl_core_link *link;  /* of `status`, once it has one */
    struct tl_arena arena;      /* holds the address and the patterns */
    const char **patterns;      /* of `watch`, sorted */
    size_t pattern_count;
};

TAILQ_HEAD(tl_core_calls, tl_core_call);

struct tl_core_call {
    TAILQ_ENTRY(tl_core_call) entry;
    struct tl_core_calls *list;      /* the one that it is in; NULL while it is spare */
    struct tl_core_request *request; /* while it is in that one's list */
    struct tl_core_line *line;       /* of ts, next and finalize */
    struct tl_core_detail *detail;   /* or NULL */
    tl_done_fn *done;
    void *context;
    uint64_t id; /* its index in the low half, and how often that was used in the high half */
    int64_t count;
    int64_t timeout_ns;
    int64_t deadline_ns;
    enum tl_core_method method;
    bool open_ended; /* the deadline applies only while there is no leader */
    bool alone;      /* it merges with no other */
    bool resent;
    bool in_doubt; /* an earlier attempt may have taken effect */
    bool persistent;
    bool cancelled;
};

struct tl_core_request {
    uint64_t id;
    enum tl_core_method method;
    enum tl_effect effect;
    struct tl_core_calls calls;
    int64_t sent_ns;
    int64_t waits_until_ns; /* how long the server may make it wait; or 0 */
    struct tl_core_line *line;
    struct tl_core_floor floor;       /* the line's, when this was sent */
    int64_t count;                    /* the `n` of `next` */
    uint64_t number;                  /* the parameter of one that was sent aside */
    struct tl_owned_result *streamed; /* the rows that came ahead of the reply; or NULL */
    UT_hash_handle hh;
};

enum tl_core_phase {
    TL_CORE_SEEKING,  /* no connection */
    TL_CORE_GREETING, /* `hello` is sent */
    TL_CORE_READY,
    TL_CORE_CLOSED,
};

/* What the latest probe of an address has found. */
enum tl_core_finding {
    TL_CORE_UNKNOWN,
    TL_CORE_DOWN,
    TL_CORE_STRANGER,   /* a node of another cluster */
    TL_CORE_REFUSES,    /* it answers `status` with an error */
    TL_CORE_LEADERLESS, /* it answers, and does not serve */
    TL_CORE_SERVES,
};

struct tl_core_address {
    char *text;
    bool given;        /* by the user; otherwise a node has named it */
    bool is_member;    /* a node has named it */
    unsigned failures; /* of `hello` after it said that it serves, since a session last opened */
    enum tl_core_finding finding;
    struct tl_result *answer; /* the status behind the finding; or NULL */
    int64_t asked_ns;         /* when the probe behind the finding was sent */
    int64_t found_ns;         /* when it first ended that way */
    int64_t round_trip_ns;    /* the shortest, of a node that serves */
    int64_t awaited_ns;       /* since when probes have had no outcome; or TL_NEVER */
    int64_t failed_ns;        /* when a probe or a session there last failed; or INT64_MIN */
};

struct tl_core_addresses {
    struct tl_core_address all[TL_CORE_ADDRESSES_MAX]; /* those given, and then those learnt */
    size_t given_count;
    size_t count;
};

/* The search for a node that serves. */
struct tl_core_search {
    char trouble[512];   /* why the latest attempt failed */
    char refusal[1024];  /* the latest by TLS, or by another protocol; or empty */
    char obstacle[1536]; /* why a node takes no part; or empty */
    int64_t obstacle_ns; /* when it last said so */
    int64_t began_ns;    /* the first attempt since the leader last answered; or TL_NEVER */
    int64_t reached_ns;  /* when a node that is no stranger last answered; or INT64_MIN */
    size_t full;         /* how many times in a row a node has had no place for the client */
};

/* A place in the cluster's log. */
struct tl_core_mark {
    uint64_t index;
    uint64_t epoch; /* the random number of the leader that wrote it */
};

/* The nodes of other clusters that the search has met since any other node answered. */
struct tl_core_strangers {
    bool met;
    int64_t first_ns, latest_ns;
    char latest[2 * TL_ADDRESS_SIZE]; /* its address and its cluster, as part of a message */
};

struct tl_core_identity {
    char cluster[TL_CLUSTER_ID_SIZE]; /* empty until one is named or met */
    struct tl_core_mark seen;
    struct tl_core_strangers strangers;
};

struct tl_core_lookout {
    int64_t due_ns;     /* when to ask the given addresses that are no member's */
    int64_t all_due_ns; /* from when to ask the members too */
};

/* Whether the connected node is alive, and serves. */
struct tl_core_pulse {
    int64_t sent_ns;         /* the latest request */
    int64_t quiet_ns;        /* since when nothing has been heard, with something expected */
    int64_t listed_ns;       /* when the members were last asked for */
    int64_t round_trip_ns;   /* the shortest to the node; or TL_NEVER */
    uint64_t ping_id;        /* of the latest */
    int64_t health_check_ns; /* when the next is due; or TL_NEVER */
    bool checking;           /* the first has been made */
    bool doubted;            /* it has answered `unavailable`, and the leader nothing since */
    unsigned strikes;        /* checks in a row that the node failed and another passed */
    int64_t unexcused_ns;    /* the silence that nothing explains */
    int64_t term;            /* the highest that a check has found */
};

struct tl_core_session {
    uint64_t id;                       /* to resume; or 0 */
    struct tl_core_token latest_token; /* its `session` is the present one, leased or not */
    uint64_t attempt;
    struct tl_resume_state resume_state;
    struct tl_buf unreleased; /* holds whose release ended before it was sent, as uint64_t */
    int64_t trusted_until_ns;
    bool abandon_holds;
    bool has_settings; /* or temporary timelines */
    bool in_transaction;
    bool lost;
};

struct tl_core {
    char *application;
    char *user, *password; /* or NULL */
    int64_t timeout_ns;
    int64_t lease_ns; /* 0: none */
    bool merging;
    size_t calls_max;

    int64_t now_ns;
    enum tl_core_phase phase;
    struct tl_core_links links;
    struct tl_core_link *link; /* the session's; every other one asks for `status` */
    struct tl_core_addresses addresses;
    struct tl_core_search search;
    struct tl_core_identity identity;
    struct tl_core_lookout lookout;
    struct tl_core_pulse pulse;
    struct tl_core_session session;

    struct tl_core_call **calls; /* by index, spare ones too */
    size_t call_count;
    size_t call_capacity;
    struct tl_core_calls spare;
    struct tl_core_calls fresh; /* submitted since the latest run */
    struct tl_core_calls queue; /* to be sent, in order */
    struct tl_core_calls subscriptions;
    struct tl_core_calls status_calls;
    int64_t expiry_ns; /* no deadline is earlier */

    struct tl_core_request *requests; /* by id, and in the order sent */
    uint64_t request_id;              /* the latest */
    /* A merged `next` may come back to be split, so nothing passes it: that would break order. */
    struct tl_core_request *barrier;

    struct tl_core_line own_line;
    struct tl_core_line *lines;
    struct tl_core_line *recent_line;
    size_t lines_in_use;  /* at the latest sweep */
    uint64_t names_epoch; /* rises when this session may have turned to another timeline */
    bool began;           /* a transaction is open, as far as the statements sent tell */

    msgpack_zone *zone;
    struct tl_owned_result reply;
};

/* A reply, pointing into the message. */
struct tl_core_reply {
    uint64_t id;
    const msgpack_object *error; /* or NULL */
    const msgpack_object *result;
};

/* core.c */
struct tl_core_link *tl_core_dial(struct tl_core *core, const char *address);
struct tl_owned_result *tl_core_blank_result(struct tl_core *core);

/* order.c */
bool tl_core_check_order(const struct tl_core_order *order, const struct tl_call_options *options);
struct tl_core_detail *tl_core_detail_new(const struct tl_core_order *order,
                                          const struct tl_call_options *options);
void tl_core_detail_free(struct tl_core_detail *detail);

/* call.c */
static inline void tl_core_move(struct tl_core_call *call, struct tl_core_calls *list) {
    TAILQ_REMOVE(call->list, call, entry);
    TAILQ_INSERT_TAIL(list, call, entry);
    call->list = list;
    call->request = NULL;
}
void tl_core_set_deadline(struct tl_core *core, struct tl_core_call *call, int64_t deadline_ns);
void tl_core_admit(struct tl_core *core);
void tl_core_expire(struct tl_core *core);
/* For what must be undone however long the outage: a subscription, a hold or an open write. */
void tl_core_follow_up(struct tl_core *core, struct tl_core_order order);
/* Puts `calls` back at the front of the queue. */
void tl_core_requeue(struct tl_core *core, struct tl_core_calls *calls);
void tl_core_finish(struct tl_core *core, struct tl_core_call *call, const struct tl_error *error,
                    const struct tl_result *result);
void tl_core_fail_all(struct tl_core *core, struct tl_core_calls *calls,
                      const struct tl_error *error);
/* Ends a call that the server has not ended, and tells the server to stop working on it. With no
 * error, the call succeeds. */
void tl_core_abandon(struct tl_core *core, struct tl_core_call *call, const struct tl_error *error);

/* send.c */
void tl_core_pack_head(msgpack_packer *packer, uint64_t id, enum tl_core_method method,
                       size_t param_count);
/* Starts a request on the session's link. The caller packs its parameters. */
struct tl_core_request *tl_core_request_new(struct tl_core *core, enum tl_core_method method,
                                            size_t param_count, msgpack_packer *packer);
struct tl_core_request *tl_core_request_find(struct tl_core *core, uint64_t id);
void tl_core_request_free(struct tl_core *core, struct tl_core_request *request);
/* Sends a request of one integer ahead of the queue, and ignores its reply. */
void tl_core_send_aside(struct tl_core *core, enum tl_core_method method, uint64_t number);
bool tl_core_has_room(const struct tl_core *core);
void tl_core_send_queue(struct tl_core *core);

/* reply.c */
void tl_core_on_reply(struct tl_core *core, const struct tl_core_reply *reply);
/* Gives each of the request's calls its share of `first`. */
void tl_core_hand_out(struct tl_core *core, struct tl_core_request *request,
                      struct tl_timestamp first);

/* notification.c */
/* False if it is malformed. */
bool tl_core_on_notification(struct tl_core *core, struct tl_str method,
                             const msgpack_object *params);
/* The call's request has been answered with `first`, and updates will follow. */
void tl_core_subscribe(struct tl_core *core, struct tl_core_call *call,
                       const struct tl_result *first);

/* line.c */
void tl_core_line_init(struct tl_core_line *line);
struct tl_core_line *tl_core_line_of(struct tl_core *core, const char *name);
void tl_core_lines_free(struct tl_core *core);
void tl_core_line_accepted(struct tl_core_line *line, int64_t count, uint32_t domain_id);
void tl_core_line_refused(struct tl_core_line *line, int64_t count, bool merged);

/* floor.c */
struct tl_core_floor tl_core_floor_now(const struct tl_core *core, const struct tl_core_line *line);
void tl_core_floor_raise(struct tl_core *core, const struct tl_core_request *request,
                         struct tl_timestamp ts);
/* Hands out the answer to a `ts` or `next`, unless it went back. */
void tl_core_check_and_hand_out(struct tl_core *core, struct tl_core_request *request,
                                struct tl_timestamp first);

/* addresses.c */
/* From the user's list. */
enum tl_code tl_core_read_addresses(struct tl_core *core, const char *list);
void tl_core_addresses_free(struct tl_core *core);
/* NULL if it is not known. That of the session's link always is. */
struct tl_core_address *tl_core_find_address(struct tl_core *core, const char *text);
/* Both take the result of `hello` or `status`. The second also forgets the learnt addresses that
 * it does not list, so it must come from a node that is up to date. */
void tl_core_add_members(struct tl_core *core, const msgpack_object *answer);
void tl_core_set_members(struct tl_core *core, const msgpack_object *answer);

/* probe.c */
bool tl_core_is_probe(const struct tl_core *core, const struct tl_core_link *link);
struct tl_core_link *tl_core_ask_status(struct tl_core *core, const char *address);
/* Probes it, unless a probe has just been sent. Returns when to call again if no answer comes. */
int64_t tl_core_keep_probing(struct tl_core *core, struct tl_core_address *address);
/* The oldest probe of it that has had no answer, apart from the lookout's; or NULL. */
const struct tl_core_link *tl_core_unanswered_probe(const struct tl_core *core,
                                                    const struct tl_core_address *address);
/* Whether the address's node is a stranger depends on the client's cluster, which may change. */
enum tl_core_finding tl_core_finding_of(const struct tl_core *core,
                                        const struct tl_core_address *address);
void tl_core_set_finding(struct tl_core *core, struct tl_core_address *address,
                         enum tl_core_finding finding);
/* Forgets every finding. Probes that have had no answer go on. */
void tl_core_forget_findings(struct tl_core *core);
/* The same, and ends all probes but the lookout's. */
void tl_core_end_probes(struct tl_core *core);
/* `reply` is NULL if the link broke for the reason `why`. */
void tl_core_on_status(struct tl_core *core, struct tl_core_link *link,
                       const struct tl_core_reply *reply, const char *why);

/* search.c */
int64_t tl_core_seek(struct tl_core *core);

/* Notes that a node is full. Returns false once every other has been tried too. */
bool tl_core_may_find_room(struct tl_core *core);
void tl_core_note_trouble(struct tl_core *core, const char *address, const char *why);

/* session.c */
/* Makes the link the session's, and says `hello` on it. */
void tl_core_greet(struct tl_core *core, struct tl_core_link *link);
/* It frees the request. */
void tl_core_on_hello(struct tl_core *core, struct tl_core_request *request,
                      const struct tl_core_reply *reply, const struct tl_error *error);
/* Whether the session has state that would be lost with its connection. */
bool tl_core_is_bound_to_link(const struct tl_core *core);
/* Hangs up, and sorts out the requests under way. Those from `unseen_id` on took no effect. */
void tl_core_disconnect(struct tl_core *core, const char *why, uint64_t unseen_id);
/* Hangs up on a node that has no leader. */
void tl_core_leave_leaderless(struct tl_core *core, uint64_t unseen_id);
const struct tl_error *tl_core_session_lost(struct tl_failure *failure);

/* identity.c */
/* From the user's option. A blank one names none. */
enum tl_code tl_core_name_cluster(struct tl_core *core, const char *given);
/* The entries that it adds to the options of `hello`. */
size_t tl_core_identity_fields(const struct tl_core *core);
void tl_core_pack_identity(const struct tl_core *core, msgpack_packer *packer);
/* These two are false for a malformed message. */
bool tl_core_learn_identity(struct tl_core *core, const msgpack_object *hello);
bool tl_core_note_seen(struct tl_core *core, const msgpack_object *pair);
bool tl_core_is_stranger(const struct tl_core *core, const struct tl_member_status *status);
/* A node has given its status. If its cluster was restored from the client's, the client sets out
 * for it. */
void tl_core_place_node(struct tl_core *core, const char *address,
                        const struct tl_member_status *status);
/* A client that has no cluster yet takes that of the first address whose node knows a leader. */
void tl_core_meet_cluster(struct tl_core *core);
/* A node that is no stranger has answered. */
void tl_core_reached(struct tl_core *core);
/* The node answered `hello` with `wrong_cluster`. */
void tl_core_on_stranger(struct tl_core *core, const msgpack_object *error);
/* Every address has had its chance, and none serves: turns the calls away if only strangers have
 * answered. Returns whether it did. */
bool tl_core_judge_strangers(struct tl_core *core);
void tl_core_explain_strangers(const struct tl_core *core, struct tl_failure *failure);
/* With no connection: ends the user's calls and the trust in holds. The session and the core's own
 * calls are kept, in case the right cluster comes back. */
void tl_core_turn_away(struct tl_core *core, const struct tl_error *error);

/* lookout.c */
/* Until when a search must wait for the given addresses that have not answered. */
int64_t tl_core_looking_until_ns(const struct tl_core *core);
/* The search is over: the probes of given addresses that it still awaits become the lookout's. */
void tl_core_take_over_look(struct tl_core *core);
int64_t tl_core_keep_lookout(struct tl_core *core);

/* pulse.c */
int64_t tl_core_keep_pulse(struct tl_core *core);
/* An answer that the node should give at once has been asked for. */
void tl_core_expect(struct tl_core *core);
void tl_core_heard(struct tl_core *core);
/* The node has answered `unavailable`. No call is sent until the leader answers through it. */
void tl_core_doubt(struct tl_core *core);
/* The leader has answered the request. */
void tl_core_served(struct tl_core *core, const struct tl_core_request *request);
/* There is no session's link any more. */
void tl_core_stop_pulse(struct tl_core *core);

#endif

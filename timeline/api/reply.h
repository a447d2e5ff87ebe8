/* What the engine answers. Everything here is borrowed until the engine is next called. */
#ifndef TL_TIMELINE_API_REPLY_H
#define TL_TIMELINE_API_REPLY_H

#include "base/buf.h"
#include "timeline/api/columns.h"
#include "timeline/api/identity.h"

struct tl_domain_label {
    uint32_t id; /* 0 for the constant collections, which have no domain */
    struct tl_time_type type;
    char *name;
};

struct tl_frontier_state {
    const char *name;
    const struct tl_domain_label *domain;
    int64_t since;
    int64_t upper;
    bool closed;
    bool dropped;
};

/* Adds the cells that SHOW COLLECTIONS and SUBSCRIBE start with. */
static inline void tl_table_frontier(struct tl_table *table,
                                     const struct tl_frontier_state *state) {
    bool timed = state->domain->id != 0;
    tl_table_text(table, state->name);
    tl_table_text(table, timed ? state->domain->name : NULL);
    tl_table_int_if(table, timed, state->since);
    tl_table_int_if(table, !state->closed, state->upper);
    tl_table_bool(table, state->closed);
    tl_table_time_if(table, timed, state->domain->type, state->since);
    tl_table_time_if(table, !state->closed, state->domain->type, state->upper);
}

/* What a node knows of its cluster. The node fills it in, as the engine knows nothing of it. */
struct tl_cluster_state {
    const char *address;
    const char *role;
    const char *leader;
    const char *waiting;
    const char *const *members;
    size_t member_count;
    const char *const *displaced; /* where those members were whose address another has taken */
    const uint64_t *displaced_ids;
    size_t displaced_count;
    uint64_t term;
    uint64_t applied_index;
    uint64_t snapshot_index;
    struct tl_identity identity;
    int64_t clock_step_ns; /* a step forward of its wall clock that it does not believe yet */
    bool serves;           /* it leads, or has a live link to the leader */
    bool leading;
    int64_t clock_lead_ns; /* if `leading` */
};

struct tl_session_status {
    uint64_t id;
    int64_t timeout_ns; /* its statement_timeout; or 0 for none */
    bool paused;        /* something, such as a reply in parts, waits for its client to have room */
    bool watching, in_transaction, transaction_failed;
    bool leased;
    bool holding; /* its client may rely on a hold of its own, or of a temporary timeline */
    bool busy;    /* it is owed an answer that waits for no other client */
    bool shares;  /* a `ts` or a `next` would leave no trace in it */
};

/* What has become of the write that a token's text names. These numbers are stored. */
enum tl_write_phase { TL_PHASE_UNTOLD, TL_PHASE_OPEN, TL_PHASE_FINISHED, TL_PHASE_LOST };

static inline const char *tl_write_phase_name(uint64_t phase) {
    return phase == TL_PHASE_OPEN ? "open" : phase == TL_PHASE_FINISHED ? "finished" : "lost";
}

enum tl_shape {
    TL_SHAPE_NOTHING,
    TL_SHAPE_FAULT,     /* fault */
    TL_SHAPE_TIMESTAMP, /* domain, ticks; number: an enum tl_write_phase */
    TL_SHAPE_SELECTION, /* domain, ticks, ready; number: the hold of an acquire */
    TL_SHAPE_FRONTIERS, /* frontiers */
    TL_SHAPE_TABLE,     /* table */
    TL_SHAPE_WELCOME,   /* cluster, identity; number: the session */
    TL_SHAPE_CLUSTER,   /* cluster */
    TL_SHAPE_PROGRESS,  /* notice: what the request waits for */
    TL_SHAPE_NUMBER,    /* number */
};

struct tl_reply {
    struct tl_ticket ticket;
    enum tl_shape shape;
    bool interim; /* a notification that belongs to the request, and not its answer */
    /* A long table or list of frontiers comes in parts. All but the last are `partial`, and so
     * `interim`. An error may take the place of any part. */
    bool partial;
    size_t rows_before;        /* in the earlier parts */
    struct tl_buf *kept_parts; /* where whoever sends them as one may keep those; or NULL */
    bool ready;

    uint64_t needs; /* it may be sent only once this batch has committed */

    const struct tl_domain_label *domain;
    int64_t ticks;
    uint64_t number;
    const char *notice; /* or NULL */
    const struct tl_fault *fault;
    const struct tl_frontier_state *frontiers;
    size_t frontier_count;
    const struct tl_table *table;
    const struct tl_cluster_state *cluster;
    const struct tl_identity *identity;

    /* A later position in the log for the client to keep, unless its index is 0. */
    struct tl_log_position seen;

    /* Changes to the session's resume state, to be taken ahead of this reply. */
    const struct tl_resume_item *resume_items;
    size_t resume_item_count;
    uint64_t next_key; /* beside those: the key that its next hold will get */

    /* Of a `ts` or a `next` that did not wait: names its timeline, if another session of the same
     * role that is on it could have had this answer instead. Otherwise 0. */
    uint64_t shared_timeline;
};

/* Whether it is a watch's report of moved frontiers, which belongs to no request under way. */
static inline bool tl_reply_is_notification(const struct tl_reply *reply) {
    return reply->interim && !reply->partial && reply->shape == TL_SHAPE_FRONTIERS;
}

/* A watch's notification that nothing has moved. */
static inline bool tl_reply_is_heartbeat(const struct tl_reply *reply) {
    return tl_reply_is_notification(reply) && reply->frontier_count == 0;
}

#endif

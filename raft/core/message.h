/* What peers say to each other, and its encoding. docs/raft.md has the layout. */
#ifndef TL_RAFT_CORE_MESSAGE_H
#define TL_RAFT_CORE_MESSAGE_H

#include "raft/core/locations.h"
#include "raft/core/payload.h"
#include "raft/core/versions.h"

/* An entry takes far more memory than its least size in a message, so their number is bounded. */
enum { TL_APPEND_ENTRIES_MAX = 65536, TL_FETCH_CHUNKS_MAX = 16 };

enum tl_message_kind {
    /* Raft's own, which wait at the write barrier. */
    TL_MESSAGE_APPEND = 1,
    TL_MESSAGE_APPEND_RESULT,
    TL_MESSAGE_VOTE,
    TL_MESSAGE_VOTE_RESULT,
    TL_MESSAGE_SNAPSHOT,
    TL_MESSAGE_TIMEOUT_NOW,
    /* The read index. */
    TL_MESSAGE_PROBE,
    TL_MESSAGE_ACK,
    /* Bootstrap. */
    TL_MESSAGE_HELLO,
    TL_MESSAGE_BOOTSTRAPPED,
    /* Membership changes, and peer discovery. */
    TL_MESSAGE_JOIN,
    TL_MESSAGE_WELCOME,
    TL_MESSAGE_REFUSAL,
    TL_MESSAGE_INTRODUCTION,
    TL_MESSAGE_REMOVED,
    TL_MESSAGE_LEAVE,
    /* Snapshot transfer. */
    TL_MESSAGE_OFFER,
    TL_MESSAGE_FETCH,
    TL_MESSAGE_CHUNKS,
    TL_MESSAGE_LAST = TL_MESSAGE_CHUNKS,
    TL_MESSAGE_UNKNOWN, /* any kind that a later release has added */
};

/* The longest promise not to vote. A node that starts must assume that it has just made one. */
enum { TL_PROMISE_MAX_NS = 200 * 1000 * 1000 };

/* In an introduction, where it does not matter which question is answered. */
enum { TL_ANY_QUESTION = 1 };

enum tl_refusal {
    TL_REFUSAL_ADDRESS_TAKEN,
    TL_REFUSAL_ID_TAKEN,
    TL_REFUSAL_FULL,
    TL_REFUSAL_NO_MEMBER, /* for a copy to replace */
    TL_REFUSAL_CHALLENGE, /* a copy is to ask again with that */
};

struct tl_message {
    enum tl_message_kind kind;
    uint64_t cluster_id; /* 0 in HELLO, and in a JOIN that no member has passed on */
    uint64_t from;
    uint64_t to; /* 0 if the sender knows only the address */
    uint64_t term;
    union {
        struct {
            uint64_t previous_index;
            uint64_t previous_term;
            uint64_t commit_index;
            uint64_t count;
        } append;
        struct {
            uint64_t rejected; /* the previous index that did not match, or 0 for success */
            uint64_t last_index;
        } result;
        struct { /* VOTE and TIMEOUT_NOW */
            uint64_t last_index;
            uint64_t last_term;
            bool pre_vote;
            bool disrupt_leader;
        } campaign;
        struct {
            bool granted;
            bool pre_vote;
        } ballot;
        struct { /* PROBE and ACK */
            uint64_t incarnation;
            uint64_t round;
            uint64_t
                match_index;   /* of a probe: how much of the log the receiver has acknowledged */
            int64_t wall_ns;   /* of an ack */
            bool stalled;      /* the sender's disk is overdue */
            bool accept_clock; /* of a probe: the receiver is to believe its wall clock */
            uint64_t read_ticket; /* shown or granted, as in raft/adapter/read_index.h; or 0 */
            uint64_t read_index;  /* of a probe */
            uint64_t pass;        /* of a probe: as in raft/core/types.h */
            bool asks_promise;    /* of a probe: as in raft/adapter/leader_lease.h */
            uint64_t promise_ns;  /* of an ack: for how long the sender will not vote */
        } probe;
        struct {             /* WELCOME and REMOVED */
            uint64_t index;  /* at which the receiver is a member, or is none; it is committed */
            uint64_t leader; /* or 0 */
        } membership;
        struct {            /* OFFER, FETCH and CHUNKS */
            uint64_t index; /* the snapshot's */
            uint64_t first;
            uint64_t count;
        } chunks;
        struct {
            uint64_t question; /* if not 0, the sender only asks for an introduction in return */
            uint64_t answer;   /* the question that this answers; or 0 */
            struct tl_str locations; /* of the members, encoded; or empty */
        } introduction;
        struct {           /* JOIN and REFUSAL */
            bool replaces; /* of a JOIN: the node has a copy of a member's directory */
            enum tl_refusal refusal;
            uint64_t challenge; /* as in raft/membership/replacing.h; or 0 */
        };
    };
    /* The rest of the message: APPEND's entries, a snapshot or chunks of one, or a configuration.
     * That is the first members in HELLO, BOOTSTRAPPED and WELCOME, the present ones in REMOVED,
     * and one node in JOIN and INTRODUCTION. */
    struct tl_str payload;
    uint64_t generation; /* the sender's: raft/core/locations.h */
    uint64_t version;    /* in which it is written. To encode, 0 stands for this release's oldest */
    struct tl_release sender;
};

/* More of the payload may be appended to `out` afterwards. */
void tl_message_encode(struct tl_buf *out, const struct tl_message *message);

/* Appends the fields that follow the payload. Without them they read as 0. */
void tl_message_finish(struct tl_buf *out, const struct tl_message *message);

/* Checks everything that does not depend on the receiver, the payload included, which points into
 * `bytes`. Fields that a later release has added at the end are passed over. Returns NULL, or what
 * is wrong as a phrase that follows "it". Even then `sender` and the ids are set if the message's
 * head is sound; otherwise `from` is 0. */
const char *tl_message_decode(struct tl_str bytes, struct tl_message *message);

/* Of a decoded message whose payload is a configuration. */
void tl_message_configuration(const struct tl_message *message, struct tl_configuration *conf);

/* Of a decoded INTRODUCTION. */
void tl_message_locations(const struct tl_message *message, struct tl_locations *locations);

#endif

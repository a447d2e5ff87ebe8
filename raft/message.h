/* What peers say to each other, and its encoding. docs/raft.md has the layout. */
#ifndef TL_RAFT_MESSAGE_H
#define TL_RAFT_MESSAGE_H

#include "raft/payload.h"

enum { TL_PEER_PROTOCOL_VERSION = 1 };

enum tl_message_kind {
    /* Raft's own, which pass through the gate. */
    TL_MESSAGE_APPEND = 1,
    TL_MESSAGE_APPEND_RESULT,
    TL_MESSAGE_VOTE,
    TL_MESSAGE_VOTE_RESULT,
    TL_MESSAGE_SNAPSHOT,
    TL_MESSAGE_TIMEOUT_NOW,
    /* Confirming leadership. */
    TL_MESSAGE_PROBE,
    TL_MESSAGE_ANSWER,
    /* Founding a cluster. */
    TL_MESSAGE_HELLO,
    TL_MESSAGE_FOUNDED,
};

struct tl_message {
    enum tl_message_kind kind;
    uint64_t cluster_id; /* 0 in HELLO */
    uint64_t from;
    uint64_t to; /* 0 in a HELLO that answers nothing */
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
        struct { /* PROBE and ANSWER */
            uint64_t incarnation;
            uint64_t round;
            int64_t wall_ns; /* of an answer */
            bool stalled;    /* the sender's disk is overdue */
        } probe;
    };
    /* The rest of the message: APPEND's entries, a snapshot, or HELLO's and FOUNDED's roster. */
    struct tl_str payload;
};

/* More of the payload may be appended to `out` afterwards. */
void tl_message_encode(struct tl_buf *out, const struct tl_message *message);

/* Checks everything that does not depend on the receiver, the payload included, which points into
 * `bytes`. Returns NULL, or what is wrong as a phrase that follows "it". */
const char *tl_message_decode(struct tl_str bytes, struct tl_message *message);

#endif

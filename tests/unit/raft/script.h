/* A new cluster of three, in which the test reads every message and speaks for members that are
 * down. At first only `a` is up, in term 1, with nothing but the configuration in its log. */
#ifndef TL_TESTS_RAFT_SCRIPT_H
#define TL_TESTS_RAFT_SCRIPT_H

#include "cluster.h"

struct script {
    struct cluster *cluster;
    struct member *a;
    struct member *b;
    struct member *c;
    uint64_t cluster_id;
    uint64_t ids[3];
    /* The latest of each kind to each member, without its payload. Zeroed if there is none. */
    struct tl_message sent[3][TL_MESSAGE_LAST + 1];
};

/* `sabotage` is the mechanism to remove, or NULL. */
struct script *script_open(const char *sabotage);
void script_close(struct script *script);

/* Takes the latest message of this kind to `to`. Its kind is 0 if none has come since. */
struct tl_message script_take(struct script *script, const struct member *to,
                              enum tl_message_kind kind);

/* Delivers `message`, and lets a moment pass that is too short for a write. Ids that are 0 are
 * filled in. */
void script_say(struct script *script, const struct member *from, struct member *to,
                struct tl_message message);

/* Lets pending writes complete. */
void script_settle(struct script *script);

/* An AppendEntries, with `count` commands of the leader's term. */
struct append {
    uint64_t term;
    uint64_t previous_index;
    uint64_t previous_term;
    uint64_t commit_index;
    uint64_t count;
};

void script_append(struct script *script, const struct member *from, struct member *to,
                   struct append append);

/* `b` acknowledges a's log up to `index`, or answers its latest probe. */
void script_acknowledge(struct script *script, uint64_t index);
struct tl_message script_answer(struct script *script);

/* Waits until `a` campaigns, and has `b` vote for it. Returns the new term. */
uint64_t script_elect(struct script *script);

/* Then has `b` do what it takes for a leader epoch to begin. */
uint64_t script_crown(struct script *script);

#endif

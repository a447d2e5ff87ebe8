#include "raft/adapter/guards.h"

#include "base/sabotage.h"

/* 1. Clamp. The library acknowledges its whole log, and commits into it, though a leader has
 * vouched only for the part up to the end of its message (dissertation, section 3.5). */

static void clamp_inbound(struct tl_guards *guards, const struct raft *raft,
                          struct tl_message *message) {
    if (message->kind == TL_MESSAGE_APPEND) {
        guards->bound = message->append.previous_index + message->append.count;
        if (message->append.commit_index > guards->bound && !TL_SABOTAGED("clamp")) {
            message->append.commit_index = guards->bound;
        }
    } else {
        struct tl_reader in = {.rest = message->payload};
        struct tl_snapshot_view snapshot;
        tl_get_snapshot(&in, &snapshot);
        guards->bound = snapshot.index;
    }
    if (message->term < raft->current_term) {
        guards->bound = 0;
    }
}

static void clamp_result(const struct tl_guards *guards, struct tl_message *message) {
    if (message->result.rejected == 0 && message->result.last_index > guards->bound &&
        !TL_SABOTAGED("clamp")) {
        message->result.last_index = guards->bound;
    }
}

/* 2. Barrier entry. The library commits its last stored entry once a majority has it, even if that
 * is of an older term and could still be overwritten. So it must be the leader's own (section
 * 3.6.2). */

static bool has_barrier(const struct tl_guards *guards, const struct raft *raft) {
    return guards->barrier_term == raft->current_term;
}

static void on_barrier(struct raft_barrier *barrier, int status) {
    TL_OWNER(barrier, struct tl_guards, barrier)->barrier_applied = status == 0;
}

void tl_guards_raise_barrier(struct tl_guards *guards, struct raft *raft) {
    if (raft->state != RAFT_LEADER || has_barrier(guards, raft) || TL_SABOTAGED("barrier")) {
        return;
    }
    guards->barrier_applied = false;
    /* It is refused while a transfer from an earlier term is pending. */
    if (raft_barrier(raft, &guards->barrier, on_barrier) == 0) {
        guards->barrier_term = raft->current_term;
    }
}

static bool counts_too_early(const struct tl_guards *guards, const struct raft *raft,
                             const struct tl_message *result) {
    if (raft->state != RAFT_LEADER || result->term != raft->current_term) {
        return false;
    }
    bool stored = has_barrier(guards, raft) && raft->last_stored >= guards->barrier.index;
    return !stored && !TL_SABOTAGED("barrier");
}

bool tl_guards_may_serve(const struct tl_guards *guards, const struct raft *raft) {
    return raft->state == RAFT_LEADER &&
           ((has_barrier(guards, raft) && guards->barrier_applied) || TL_SABOTAGED("barrier"));
}

/* 3. Write barrier. When a write completes, the library answers whoever leads by then, and
 * meanwhile it would campaign on entries that are not on the disk (section 3.8). */

bool tl_guards_write_barrier(bool storage_pending) {
    return storage_pending && !TL_SABOTAGED("gate");
}

/* 4. Vote filter. The library votes for the target of a transfer even if it has voted already. A
 * member has one vote in a term (section 3.4). */

static bool asks_second_vote(const struct raft *raft, const struct tl_message *request) {
    return !request->campaign.pre_vote && request->term == raft->current_term &&
           raft->voted_for != 0 && raft->voted_for != request->from && !TL_SABOTAGED("vote_filter");
}

/* 5. Pre-vote term (section 9.6). The library refuses with the asker's own term, so a node with the
 * best log and an old term never learns why it cannot win. */

static void tell_term(const struct raft *raft, struct tl_message *result) {
    if (!result->ballot.granted && result->term < raft->current_term &&
        !TL_SABOTAGED("pre_vote_term")) {
        result->term = raft->current_term;
    }
}

bool tl_guards_inbound(struct tl_guards *guards, const struct raft *raft,
                       struct tl_message *message) {
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
    case TL_MESSAGE_SNAPSHOT:
        clamp_inbound(guards, raft, message);
        return true;
    case TL_MESSAGE_APPEND_RESULT:
        return !counts_too_early(guards, raft, message);
    case TL_MESSAGE_VOTE:
        return !asks_second_vote(raft, message);
    default:
        return true;
    }
}

void tl_guards_outbound(const struct tl_guards *guards, const struct raft *raft,
                        struct tl_message *message) {
    if (message->kind == TL_MESSAGE_APPEND_RESULT) {
        clamp_result(guards, message);
    } else if (message->kind == TL_MESSAGE_VOTE_RESULT) {
        tell_term(raft, message);
    }
}

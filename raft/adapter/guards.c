#include "base/sabotage.h"
#include "raft/adapter/io_private.h"

/* Write barrier. The library is told of a finished write by its last index alone, so it would take
 * it for the write of the entries that have replaced those (dissertation, section 3.8). */

bool tl_guards_write_barrier(bool storage_pending) {
    return storage_pending && !TL_SABOTAGED("gate");
}

/* Barrier entry. A new leader's state is current only once an entry of its own term is applied
 * (section 6.4), and only then may it change the members. The library appends one only if it has
 * uncommitted entries, and takes proposals at once. */

static bool is_of_this_term(const struct tl_io *io, uint64_t index) {
    return tl_entries_term(&io->entries, index) == io->raft.current_term || TL_SABOTAGED("barrier");
}

void tl_guards_raise_barrier(struct tl_io *io) {
    if (io->raft.state == RAFT_LEADER &&
        !is_of_this_term(io, tl_entries_last_index(&io->entries))) {
        static const uint64_t zero = 0;
        struct tl_str data = {(const char *)&zero, sizeof zero};
        tl_io_submit(io, TL_ENTRY_BARRIER, data, data);
    }
}

bool tl_guards_may_serve(const struct tl_io *io) {
    return io->raft.state == RAFT_LEADER && is_of_this_term(io, io->fsm.applied_index);
}

/* Other leaders. To one of an earlier term the library acknowledges an uninitialised index, which
 * counts if that node leads again by then. Told of another leader in its own term, it writes over
 * its leader's state. */

bool tl_guards_admit_leader(struct tl_io *io, const struct tl_message *message,
                            const char *address) {
    uint64_t term = io->raft.current_term;
    if (message->term < term) {
        tl_self_compose(io->self, (struct tl_message){TL_MESSAGE_APPEND_RESULT, .to = message->from,
                                                      .term = term});
        tl_self_send(io->self, address, TL_LANE_LOG);
        return false;
    }
    return message->term > term || io->raft.state != RAFT_LEADER;
}

/* Compacted entries. The library rejects for ever a message that starts among them, or, if it
 * starts at index 1, appends it at the end. They are committed, so they match any leader's. */

void tl_guards_skip_compacted(const struct tl_io *io, struct tl_message *append) {
    uint64_t compacted = io->entries.snapshot_index;
    if (append->append.previous_index >= compacted || TL_SABOTAGED("skip_compacted")) {
        return;
    }
    struct tl_reader in = {.rest = append->payload};
    for (uint64_t index = append->append.previous_index;
         index < compacted && append->append.count > 0; index++) {
        tl_get_entry(&in);
        append->append.count--;
    }
    append->payload = in.rest;
    append->append.previous_index = compacted;
    append->append.previous_term = io->entries.snapshot_term;
}

/* Commit index. Told of a higher one, the library sets its own to the end of the message, even if
 * that lowers it. */

void tl_guards_keep_commit_index(struct tl_message *append) {
    uint64_t end = append->append.previous_index + append->append.count;
    if (append->append.commit_index > end && !TL_SABOTAGED("commit_floor")) {
        append->append.commit_index = end;
    }
}

/* Stale rejection. One that was overtaken takes the library back before what it knows the follower
 * to have. From there it sends no entry ever again. */

bool tl_guards_admit_result(const struct tl_io *io, struct tl_message *result) {
    if (result->result.rejected == 0 || TL_SABOTAGED("stale_rejection")) {
        return true;
    }
    uint64_t match_index = tl_library_match_index(&io->raft, result->from);
    if (result->result.last_index < match_index) {
        result->result.last_index = match_index;
    }
    return result->result.rejected > match_index;
}

/* Stray ballot. A follower reads a candidate's field, which holds part of a pointer, to decide
 * whether to take the term of a late pre-vote. No node has that term, and it unseats the leader. */

bool tl_guards_admit_ballot(const struct tl_io *io) {
    return io->raft.state == RAFT_CANDIDATE || TL_SABOTAGED("stray_ballot");
}

/* Pre-vote term (section 9.6). The library refuses with the asker's own term, so a node with the
 * best log and an old term never learns why it cannot win. */

void tl_guards_tell_term(const struct tl_io *io, struct tl_message *message) {
    if (message->kind == TL_MESSAGE_VOTE_RESULT && !message->ballot.granted &&
        message->term < io->raft.current_term && !TL_SABOTAGED("pre_vote_term")) {
        message->term = io->raft.current_term;
    }
}

/* Snapshot pace. A follower rejects heartbeats until it has the snapshot, and at each rejection the
 * library sends the snapshot anew. */

bool tl_guards_may_send_snapshot(const struct tl_io *io, const struct tl_follower *follower) {
    return tl_library_match_index(&io->raft, follower->id) >= follower->snapshot_index ||
           tl_self_now_ns(io->self) >= follower->next_snapshot_ns || TL_SABOTAGED("snapshot_pace");
}

/* Contact. The library takes a member that has not answered since the last tick for unreachable,
 * and sends it entries only with heartbeats. It also knows nothing of acks. So each member that was
 * heard within the election timeout answers now, and acknowledges nothing. */

void tl_guards_report_contact(struct tl_io *io, int64_t now_ns) {
    for (size_t i = 0; i < tl_library_members(&io->raft) && !TL_SABOTAGED("contact"); i++) {
        const struct raft_server *member = &io->raft.configuration.servers[i];
        if (member->id != io->raft.id &&
            now_ns - tl_io_follower(io, member->id)->heard_ns < io->self->election_timeout_ns) {
            struct tl_message result = {TL_MESSAGE_APPEND_RESULT, .from = member->id,
                                        .term = io->raft.current_term};
            tl_io_step_message(io, &result, member->address);
        }
    }
}

/* Transfer (section 3.10). The library asks a successor that is behind to campaign as soon as it
 * acknowledges anything. That one refuses, and is not asked again. */

bool tl_guards_may_transfer(const struct tl_io *io, uint64_t id) {
    return tl_library_match_index(&io->raft, id) == tl_entries_last_index(&io->entries) ||
           TL_SABOTAGED("transfer_wait");
}

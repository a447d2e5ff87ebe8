#include "base/number.h"
#include "base/sabotage.h"
#include "raft/adapter/io_private.h"

void tl_configuration_guards_commit(struct tl_io *io, uint64_t index) {
    uint64_t pending = io->raft.configuration_uncommitted_index;
    if (pending == 0 || pending > index) {
        return;
    }
    struct tl_configuration conf;
    tl_library_configuration(&io->raft, &conf);
    tl_io_step(io, (struct raft_event){
                       .type = RAFT_CONFIGURATION,
                       .configuration = {pending, tl_configuration_to_library(&conf)},
                   });
}

/* Index. The library records a configuration at the index of the first new entry of its message, so
 * it misses its truncation. So a configuration always comes first.
 *
 * Rollback. A configuration that is followed by another before it is applied never counts as
 * committed, so the library rolls back past it. So it is told just before the next comes. */

struct tl_message tl_configuration_guards_take_part(struct tl_io *io, struct tl_message *rest) {
    struct tl_message part = *rest;
    bool matches =
        tl_entries_term(&io->entries, part.append.previous_index) == part.append.previous_term;
    struct tl_reader in = {.rest = rest->payload};
    for (part.append.count = 0; rest->append.count > 0; part.append.count++) {
        struct tl_entry_view entry = tl_get_entry(&in);
        if (entry.type == TL_ENTRY_CONFIGURATION) {
            if (part.append.count > 0 && !TL_SABOTAGED("roster_index")) {
                break;
            }
            if (matches && !TL_SABOTAGED("roster_rollback")) {
                tl_configuration_guards_commit(io, part.append.previous_index);
            }
        }
        rest->payload = in.rest;
        rest->append.previous_index++;
        rest->append.previous_term = entry.term;
        rest->append.count--;
    }
    return part;
}

/* Progress. Unless the number of members changes, the library keeps what it knows of each by its
 * position. So a node would be credited with what the member that it replaces had stored. */

struct raft_buffer tl_configuration_guards_show(const struct tl_io *io,
                                                const struct tl_configuration *conf) {
    struct raft_configuration shown = tl_configuration_to_library(conf);
    if (shown.n == io->raft.configuration.n && !TL_SABOTAGED("roster_progress")) {
        tl_library_pad(&shown);
    }
    struct raft_buffer bytes;
    TL_ASSERT(raft_configuration_encode(&shown, &bytes) == 0);
    raft_configuration_close(&shown);
    return bytes;
}

/* Learner's vote. The library refuses to vote until it has heard of its own promotion, which it
 * can hear only from a leader, who may need that vote. A candidate asks only those whom it counts
 * (dissertation, section 4.1). No event lends a vote, so the role is changed for the moment.
 *
 * Learner's timeout. A learner also never forgets its leader, and so refuses for ever for one that
 * has gone. */

void tl_configuration_guards_vote(struct tl_io *io, struct tl_message *request,
                                  const char *address) {
    struct raft_server *own = tl_library_member(&io->raft, io->raft.id);
    bool lent = own != NULL && own->role == RAFT_STANDBY && !TL_SABOTAGED("learner_vote");
    if (lent) {
        own->role = RAFT_VOTER;
    }
    request->campaign.disrupt_leader |= io->leader_forgotten;
    tl_io_step_message(io, request, address);
    if (lent) {
        own->role = RAFT_STANDBY;
    }
}

/* Sole voter's term. The library lets a sole voter lead again in the term that it had. If it lost
 * an entry that a learner has, it then writes another with the same index and term. So the voter
 * first votes for itself in the next term. */

static bool is_sole_voter(const struct tl_io *io, const struct tl_configuration *conf) {
    for (size_t i = 0; i < conf->count; i++) {
        if ((conf->members[i].role == TL_MEMBER_VOTER) != (conf->members[i].id == io->self->id)) {
            return false;
        }
    }
    return conf->count > 0 && !TL_SABOTAGED("sole_term");
}

void tl_configuration_guards_start(struct tl_io *io, struct raft_event *start) {
    struct tl_configuration conf = io->fsm.conf;
    uint64_t index = tl_entries_find_configuration(&io->entries);
    if (index > io->fsm.conf_index) {
        tl_configuration_from_entry(&conf, tl_entries_at(&io->entries, index)->data);
    }
    if (is_sole_voter(io, &conf)) {
        start->start.term++;
        start->start.voted_for = io->self->id;
        tl_storage_write_vote(io->store, start->start.term, io->self->id);
    }
}

/* The request is dated back, because a vote restarts the library's timer. */
static void vote_for_itself(struct tl_io *io) {
    uint64_t last_index = tl_entries_last_index(&io->entries);
    struct tl_message request = {
        TL_MESSAGE_VOTE, .from = io->self->id, .term = io->raft.current_term + 1,
        .campaign = {.last_index = last_index,
                     .last_term = tl_entries_term(&io->entries, last_index),
                     .disrupt_leader = true}};
    struct raft_message translated = tl_translate_inbound(&request, io->self->address);
    int64_t then_ns = tl_self_now_ns(io->self) - io->self->election_timeout_ns;
    tl_io_step(io, (struct raft_event){.time = (raft_time)(then_ns / TL_MILLISECOND_NS),
                                       .type = RAFT_RECEIVE,
                                       .receive.message = &translated});
}

bool tl_configuration_guards_time_out(struct tl_io *io) {
    if (!tl_library_is_voter(&io->raft, io->raft.id)) {
        io->leader_forgotten = !TL_SABOTAGED("learner_timeout");
        return false;
    }
    struct tl_configuration conf;
    tl_library_configuration(&io->raft, &conf);
    if (is_sole_voter(io, &conf)) {
        vote_for_itself(io);
    }
    return true;
}

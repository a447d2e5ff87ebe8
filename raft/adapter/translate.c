#include "raft/adapter/translate.h"

/* The library frees one block, which every entry names as its batch. */
static struct raft_entry *copy_entries(const struct tl_message *message) {
    if (message->append.count == 0) {
        return NULL;
    }
    struct raft_entry *entries = tl_library_alloc(message->append.count, sizeof *entries);
    struct raft_buffer block = tl_library_copy(message->payload);
    struct tl_reader in = {.rest = message->payload};
    for (uint64_t i = 0; i < message->append.count; i++) {
        struct tl_entry_view entry = tl_get_entry(&in);
        TL_ASSERT(!in.failed);
        char *data = (char *)block.base + (entry.data.data - message->payload.data);
        entries[i] =
            (struct raft_entry){entry.term, entry.type, {data, entry.data.size}, block.base};
    }
    return entries;
}

static struct raft_install_snapshot copy_snapshot(const struct tl_message *message) {
    struct tl_reader in = {.rest = message->payload};
    struct tl_snapshot_view snapshot;
    tl_get_snapshot(&in, &snapshot);
    TL_ASSERT(!in.failed);
    return (struct raft_install_snapshot){
        .term = message->term,
        .last_index = snapshot.index,
        .last_term = snapshot.term,
        .conf = tl_configuration_to_library(&snapshot.conf),
        .conf_index = snapshot.conf_index,
        .data = tl_library_copy(snapshot.data),
    };
}

struct raft_message tl_translate_inbound(const struct tl_message *message,
                                         const char *sender_address) {
    struct raft_message out = {.server_id = message->from, .server_address = sender_address};
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        out.type = RAFT_IO_APPEND_ENTRIES;
        out.append_entries = (struct raft_append_entries){
            .term = message->term,
            .prev_log_index = message->append.previous_index,
            .prev_log_term = message->append.previous_term,
            .leader_commit = message->append.commit_index,
            .entries = copy_entries(message),
            .n_entries = (unsigned)message->append.count,
        };
        break;
    case TL_MESSAGE_APPEND_RESULT:
        out.type = RAFT_IO_APPEND_ENTRIES_RESULT;
        out.append_entries_result = (struct raft_append_entries_result){
            message->term, message->result.rejected, message->result.last_index};
        break;
    case TL_MESSAGE_VOTE:
        out.type = RAFT_IO_REQUEST_VOTE;
        out.request_vote = (struct raft_request_vote){
            .term = message->term,
            .candidate_id = message->from,
            .last_log_index = message->campaign.last_index,
            .last_log_term = message->campaign.last_term,
            .disrupt_leader = message->campaign.disrupt_leader,
            .pre_vote = message->campaign.pre_vote,
        };
        break;
    case TL_MESSAGE_VOTE_RESULT:
        out.type = RAFT_IO_REQUEST_VOTE_RESULT;
        out.request_vote_result = (struct raft_request_vote_result){
            message->term, message->ballot.granted, TO_RAFT_TRIBOOL(message->ballot.pre_vote)};
        break;
    case TL_MESSAGE_SNAPSHOT:
        out.type = RAFT_IO_INSTALL_SNAPSHOT;
        out.install_snapshot = copy_snapshot(message);
        break;
    default:
        TL_ASSERT(message->kind == TL_MESSAGE_TIMEOUT_NOW);
        out.type = RAFT_IO_TIMEOUT_NOW;
        out.timeout_now = (struct raft_timeout_now){message->term, message->campaign.last_index,
                                                    message->campaign.last_term};
    }
    return out;
}

struct tl_message tl_translate_outbound(const struct raft_message *message) {
    struct tl_message out = {.to = message->server_id};
    switch (message->type) {
    case RAFT_IO_APPEND_ENTRIES:
        out.kind = TL_MESSAGE_APPEND;
        out.term = message->append_entries.term;
        out.append.previous_index = message->append_entries.prev_log_index;
        out.append.previous_term = message->append_entries.prev_log_term;
        out.append.commit_index = message->append_entries.leader_commit;
        out.append.count = message->append_entries.n_entries;
        break;
    case RAFT_IO_APPEND_ENTRIES_RESULT:
        out.kind = TL_MESSAGE_APPEND_RESULT;
        out.term = message->append_entries_result.term;
        out.result.rejected = message->append_entries_result.rejected;
        out.result.last_index = message->append_entries_result.last_log_index;
        break;
    case RAFT_IO_REQUEST_VOTE:
        out.kind = TL_MESSAGE_VOTE;
        out.term = message->request_vote.term;
        out.campaign.last_index = message->request_vote.last_log_index;
        out.campaign.last_term = message->request_vote.last_log_term;
        out.campaign.pre_vote = message->request_vote.pre_vote;
        out.campaign.disrupt_leader = message->request_vote.disrupt_leader;
        break;
    case RAFT_IO_REQUEST_VOTE_RESULT:
        out.kind = TL_MESSAGE_VOTE_RESULT;
        out.term = message->request_vote_result.term;
        out.ballot.granted = message->request_vote_result.vote_granted;
        out.ballot.pre_vote = message->request_vote_result.pre_vote == raft_tribool_true;
        break;
    case RAFT_IO_INSTALL_SNAPSHOT:
        out.kind = TL_MESSAGE_SNAPSHOT;
        out.term = message->install_snapshot.term;
        break;
    default:
        TL_ASSERT(message->type == RAFT_IO_TIMEOUT_NOW);
        out.kind = TL_MESSAGE_TIMEOUT_NOW;
        out.term = message->timeout_now.term;
        out.campaign.last_index = message->timeout_now.last_log_index;
        out.campaign.last_term = message->timeout_now.last_log_term;
    }
    return out;
}

void tl_translate_payload(struct tl_buf *out, const struct raft_message *message, uint64_t count) {
    if (message->type == RAFT_IO_APPEND_ENTRIES) {
        for (uint64_t i = 0; i < count; i++) {
            tl_put_entry(out, tl_library_view(&message->append_entries.entries[i]));
        }
    } else if (message->type == RAFT_IO_INSTALL_SNAPSHOT) {
        const struct raft_install_snapshot *install = &message->install_snapshot;
        struct tl_snapshot_view snapshot = {.index = install->last_index,
                                            .term = install->last_term,
                                            .conf_index = install->conf_index,
                                            .data = tl_library_str(install->data)};
        tl_configuration_from_library(&snapshot.conf, &install->conf);
        tl_put_snapshot(out, &snapshot);
    }
}

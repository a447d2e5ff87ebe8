#include "raft/adapter/library.h"

_Static_assert(TL_MEMBER_LEARNER == RAFT_STANDBY && TL_MEMBER_VOTER == RAFT_VOTER &&
                   TL_MEMBER_INVITED == RAFT_SPARE && TL_ENTRY_COMMAND == (int)RAFT_COMMAND &&
                   TL_ENTRY_BARRIER == (int)RAFT_BARRIER &&
                   TL_ENTRY_CONFIGURATION == (int)RAFT_CHANGE,
               "the numbers pass untranslated");

void *tl_library_alloc(size_t count, size_t size) {
    void *block = raft_calloc(count > 0 ? count : 1, size);
    TL_ASSERT(block != NULL);
    return block;
}

struct raft_buffer tl_library_copy(struct tl_str bytes) {
    struct raft_buffer copy = {raft_malloc(bytes.size + 1), bytes.size};
    TL_ASSERT(copy.base != NULL);
    if (bytes.size > 0) {
        memcpy(copy.base, bytes.data, bytes.size);
    }
    return copy;
}

void tl_configuration_from_library(struct tl_configuration *conf,
                                   const struct raft_configuration *from) {
    conf->count = 0;
    for (unsigned i = 0; i < from->n; i++) {
        const struct raft_server *server = &from->servers[i];
        TL_ASSERT(tl_configuration_add(conf, server->id, server->role, tl_str_of(server->address)));
    }
}

struct raft_configuration tl_configuration_to_library(const struct tl_configuration *conf) {
    struct raft_configuration configuration;
    raft_configuration_init(&configuration);
    for (size_t i = 0; i < conf->count; i++) {
        const struct tl_member *member = &conf->members[i];
        int status =
            raft_configuration_add(&configuration, member->id, member->address, member->role);
        TL_ASSERT(status == 0);
    }
    return configuration;
}

struct raft_server *tl_library_member(const struct raft *raft, raft_id id) {
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        if (raft->configuration.servers[i].id == id) {
            return &raft->configuration.servers[i];
        }
    }
    return NULL;
}

struct raft_progress *tl_library_progress(const struct raft *raft, raft_id id) {
    const struct raft_server *member = tl_library_member(raft, id);
    if (raft->state != RAFT_LEADER || member == NULL) {
        return NULL;
    }
    return &raft->leader_state.progress[tl_library_place(raft, member)];
}

raft_id tl_library_leader(const struct raft *raft) {
    if (raft->state == RAFT_FOLLOWER) {
        return raft->follower_state.current_leader.id;
    }
    return raft->state == RAFT_LEADER ? raft->id : 0;
}

size_t tl_library_voters(const struct raft *raft) {
    size_t voters = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        voters += raft->configuration.servers[i].role == RAFT_VOTER;
    }
    return voters;
}

const struct raft_entry *tl_library_entry(const struct raft *raft, raft_index index) {
    const struct raft_log *log = &raft->log;
    if (log->size == 0 || index <= log->offset) {
        return NULL;
    }
    size_t count = (log->back + log->size - log->front) % log->size;
    size_t position = index - log->offset - 1;
    return position < count ? &log->entries[(log->front + position) % log->size] : NULL;
}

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
    const struct raft_append_entries *append = &message->append_entries;
    const struct raft_append_entries_result *result = &message->append_entries_result;
    const struct raft_request_vote *vote = &message->request_vote;
    const struct raft_request_vote_result *ballot = &message->request_vote_result;
    const struct raft_timeout_now *timeout = &message->timeout_now;
    switch (message->type) {
    case RAFT_IO_APPEND_ENTRIES:
        return (struct tl_message){TL_MESSAGE_APPEND, .term = append->term,
                                   .append = {append->prev_log_index, append->prev_log_term,
                                              append->leader_commit, append->n_entries}};
    case RAFT_IO_APPEND_ENTRIES_RESULT:
        return (struct tl_message){TL_MESSAGE_APPEND_RESULT, .term = result->term,
                                   .result = {result->rejected, result->last_log_index}};
    case RAFT_IO_REQUEST_VOTE:
        return (struct tl_message){TL_MESSAGE_VOTE, .term = vote->term,
                                   .campaign = {vote->last_log_index, vote->last_log_term,
                                                vote->pre_vote, vote->disrupt_leader}};
    case RAFT_IO_REQUEST_VOTE_RESULT:
        return (struct tl_message){
            TL_MESSAGE_VOTE_RESULT, .term = ballot->term,
            .ballot = {ballot->vote_granted, ballot->pre_vote == raft_tribool_true}};
    case RAFT_IO_INSTALL_SNAPSHOT:
        return (struct tl_message){TL_MESSAGE_SNAPSHOT, .term = message->install_snapshot.term};
    default:
        TL_ASSERT(message->type == RAFT_IO_TIMEOUT_NOW);
        return (struct tl_message){TL_MESSAGE_TIMEOUT_NOW, .term = timeout->term,
                                   .campaign = {.last_index = timeout->last_log_index,
                                                .last_term = timeout->last_log_term}};
    }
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

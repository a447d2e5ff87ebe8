#include "raft/adapter/library.h"

#include "base/mem.h"

_Static_assert(TL_MEMBER_LEARNER == (int)RAFT_STANDBY && TL_MEMBER_VOTER == (int)RAFT_VOTER &&
                   TL_MEMBER_INVITED == (int)RAFT_SPARE && TL_ENTRY_COMMAND == (int)RAFT_COMMAND &&
                   TL_ENTRY_BARRIER == (int)RAFT_BARRIER &&
                   TL_ENTRY_CONFIGURATION == (int)RAFT_CHANGE,
               "the numbers pass untranslated");

/* Below this version the library does not read a ballot's `pre_vote`. */
enum { BALLOT_VERSION = 2 };

void *tl_library_batch(void) {
    void *block = raft_malloc(1);
    TL_ASSERT(block != NULL);
    return block;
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

struct raft_snapshot_metadata tl_library_metadata(const struct tl_snapshot_view *snapshot) {
    return (struct raft_snapshot_metadata){snapshot->index, snapshot->term,
                                           tl_configuration_to_library(&snapshot->conf),
                                           snapshot->conf_index};
}

/* No member has an empty address. */
void tl_library_pad(struct raft_configuration *configuration) {
    int status = RAFT_DUPLICATEID;
    for (raft_id id = 1; status == RAFT_DUPLICATEID; id++) {
        status = raft_configuration_add(configuration, id, "", RAFT_SPARE);
    }
    TL_ASSERT(status == 0);
}

size_t tl_library_members(const struct raft *raft) {
    size_t count = raft->configuration.n;
    return count - (count > 0 && raft->configuration.servers[count - 1].address[0] == '\0');
}

void tl_library_configuration(const struct raft *raft, struct tl_configuration *conf) {
    conf->count = 0;
    for (size_t i = 0; i < tl_library_members(raft); i++) {
        const struct raft_server *server = &raft->configuration.servers[i];
        TL_ASSERT(tl_configuration_add(conf, server->id, server->role, tl_str_of(server->address)));
    }
}

size_t tl_library_voters(const struct raft *raft) {
    size_t voters = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        voters += raft->configuration.servers[i].role == RAFT_VOTER;
    }
    return voters;
}

struct raft_server *tl_library_member(const struct raft *raft, raft_id id) {
    size_t count = tl_library_members(raft);
    for (size_t i = 0; i < count; i++) {
        if (raft->configuration.servers[i].id == id) {
            return &raft->configuration.servers[i];
        }
    }
    return NULL;
}

bool tl_library_is_voter(const struct raft *raft, raft_id id) {
    const struct raft_server *member = tl_library_member(raft, id);
    return member != NULL && member->role == RAFT_VOTER;
}

uint64_t tl_library_configuration_index(const struct raft *raft) {
    return raft->configuration_uncommitted_index != 0 ? raft->configuration_uncommitted_index
                                                      : raft->configuration_committed_index;
}

uint64_t tl_library_match_index(const struct raft *raft, raft_id id) {
    raft_index index;
    return raft_match_index(raft, id, &index) == 0 ? index : 0;
}

static struct raft_entry *list_entries(const struct tl_message *message) {
    if (message->append.count == 0) {
        return NULL;
    }
    struct raft_entry *entries = tl_alloc(message->append.count, sizeof *entries);
    void *batch = tl_library_batch();
    struct tl_reader in = {.rest = message->payload};
    for (uint64_t i = 0; i < message->append.count; i++) {
        entries[i] = tl_library_entry(tl_get_entry(&in), batch);
    }
    TL_ASSERT(!in.failed);
    return entries;
}

static struct raft_install_snapshot describe_snapshot(const struct tl_message *message) {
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
    };
}

struct raft_message tl_translate_inbound(const struct tl_message *message,
                                         const char *sender_address) {
    struct raft_message out = {.server_id = message->from, .server_address = sender_address};
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        out.type = RAFT_APPEND_ENTRIES;
        out.append_entries = (struct raft_append_entries){
            .term = message->term,
            .prev_log_index = message->append.previous_index,
            .prev_log_term = message->append.previous_term,
            .leader_commit = message->append.commit_index,
            .entries = list_entries(message),
            .n_entries = (unsigned)message->append.count,
        };
        break;
    case TL_MESSAGE_APPEND_RESULT:
        out.type = RAFT_APPEND_ENTRIES_RESULT;
        out.append_entries_result = (struct raft_append_entries_result){
            .term = message->term,
            .rejected = message->result.rejected,
            .last_log_index = message->result.last_index,
        };
        break;
    case TL_MESSAGE_VOTE:
        out.type = RAFT_REQUEST_VOTE;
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
        out.type = RAFT_REQUEST_VOTE_RESULT;
        out.request_vote_result = (struct raft_request_vote_result){
            .version = BALLOT_VERSION,
            .term = message->term,
            .vote_granted = message->ballot.granted,
            .pre_vote = message->ballot.pre_vote,
        };
        break;
    case TL_MESSAGE_SNAPSHOT:
        out.type = RAFT_INSTALL_SNAPSHOT;
        out.install_snapshot = describe_snapshot(message);
        break;
    default:
        TL_ASSERT(message->kind == TL_MESSAGE_TIMEOUT_NOW);
        out.type = RAFT_TIMEOUT_NOW;
        out.timeout_now = (struct raft_timeout_now){
            .term = message->term,
            .last_log_index = message->campaign.last_index,
            .last_log_term = message->campaign.last_term,
        };
    }
    return out;
}

struct tl_message tl_translate_outbound(const struct raft_message *message) {
    const struct raft_append_entries *append = &message->append_entries;
    const struct raft_append_entries_result *result = &message->append_entries_result;
    const struct raft_request_vote *vote = &message->request_vote;
    const struct raft_request_vote_result *ballot = &message->request_vote_result;
    const struct raft_timeout_now *timeout = &message->timeout_now;
    raft_id to = message->server_id;
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        return (struct tl_message){TL_MESSAGE_APPEND, .to = to, .term = append->term,
                                   .append = {append->prev_log_index, append->prev_log_term,
                                              append->leader_commit, append->n_entries}};
    case RAFT_APPEND_ENTRIES_RESULT:
        return (struct tl_message){TL_MESSAGE_APPEND_RESULT, .to = to, .term = result->term,
                                   .result = {result->rejected, result->last_log_index}};
    case RAFT_REQUEST_VOTE:
        return (struct tl_message){TL_MESSAGE_VOTE, .to = to, .term = vote->term,
                                   .campaign = {vote->last_log_index, vote->last_log_term,
                                                vote->pre_vote, vote->disrupt_leader}};
    case RAFT_REQUEST_VOTE_RESULT:
        return (struct tl_message){TL_MESSAGE_VOTE_RESULT, .to = to, .term = ballot->term,
                                   .ballot = {ballot->vote_granted, ballot->pre_vote}};
    case RAFT_INSTALL_SNAPSHOT:
        return (struct tl_message){TL_MESSAGE_SNAPSHOT, .to = to,
                                   .term = message->install_snapshot.term};
    default:
        TL_ASSERT(message->type == RAFT_TIMEOUT_NOW);
        return (struct tl_message){TL_MESSAGE_TIMEOUT_NOW, .to = to, .term = timeout->term,
                                   .campaign = {.last_index = timeout->last_log_index,
                                                .last_term = timeout->last_log_term}};
    }
}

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

const struct raft_server *tl_library_member(const struct raft *raft, raft_id id) {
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

const struct raft_server *tl_library_member_at(const struct raft *raft, const char *address) {
    const struct raft_server *found = NULL;
    for (unsigned i = 0; found == NULL && i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        found = strcmp(member->address, address) == 0 ? member : NULL;
    }
    return found;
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

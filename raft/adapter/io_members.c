/* The calls of raft/adapter/io.h that read and change the library's configuration. */
#include "raft/adapter/io_private.h"

struct tl_io_member tl_io_member(const struct tl_io *io, size_t place) {
    const struct raft *raft = &io->raft;
    const struct raft_server *member = &raft->configuration.servers[place];
    uint64_t match =
        raft->state == RAFT_LEADER ? raft->leader_state.progress[place].match_index : 0;
    return (struct tl_io_member){member->id, member->role, member->address, match};
}

struct tl_io_member tl_io_find(const struct tl_io *io, uint64_t id) {
    const struct raft_server *member = tl_library_member(&io->raft, id);
    return member != NULL ? tl_io_member(io, tl_library_place(&io->raft, member))
                          : (struct tl_io_member){0};
}

struct tl_io_member tl_io_find_address(const struct tl_io *io, const char *address) {
    for (size_t i = 0; i < io->raft.configuration.n; i++) {
        if (strcmp(io->raft.configuration.servers[i].address, address) == 0) {
            return tl_io_member(io, i);
        }
    }
    return (struct tl_io_member){0};
}

void tl_io_configuration(const struct tl_io *io, struct tl_configuration *conf) {
    tl_configuration_from_library(conf, &io->raft.configuration);
}

const char *tl_io_address(const struct tl_io *io, uint64_t id) {
    return tl_self_address_of(io->self, id, tl_io_find(io, id).address);
}

static bool invite(struct tl_io *io, const char *address) {
    if (io->raft.configuration.n == TL_MEMBERS_MAX || tl_io_find_address(io, address).id != 0) {
        return false;
    }
    /* A data directory's id is odd. */
    uint64_t id = (io->self->env->random(io->self->env) | 2) & ~UINT64_C(1);
    TL_ASSERT(raft_add(&io->raft, &io->change, id, address, NULL) == 0);
    return true;
}

static bool admit(struct tl_io *io, const struct tl_member *node) {
    struct tl_io_member invitation = tl_io_find_address(io, node->address);
    if (invitation.role != RAFT_SPARE || tl_library_member(&io->raft, node->id)) {
        return false;
    }
    tl_library_member(&io->raft, invitation.id)->id = node->id;
    TL_ASSERT(raft_assign(&io->raft, &io->change, node->id, RAFT_STANDBY, NULL) == 0);
    return true;
}

/* One entry removes the former member and admits the node, so no change of leader comes between.
 * What the former member had stored must not count for the node. */
static bool replace(struct tl_io *io, const struct tl_member *node) {
    struct raft *raft = &io->raft;
    uint64_t former = tl_io_find_address(io, node->address).id;
    tl_library_member(raft, former)->role = RAFT_SPARE;
    *tl_library_progress(raft, former) =
        (struct raft_progress){.state = TL_PROGRESS_PROBE, .next_index = raft_last_index(raft) + 1};
    return admit(io, node);
}

/* Shown a learner that lacks any entry, the library would promote it later, at a time of its own
 * choosing and whoever answers by then. */
static bool promote(struct tl_io *io, uint64_t id) {
    struct raft *raft = &io->raft;
    const struct raft_server *learner = tl_library_member(raft, id);
    if (learner == NULL || learner->role != RAFT_STANDBY) {
        return false;
    }
    struct raft_progress *progress = tl_library_progress(raft, id);
    raft_index match_index = progress->match_index;
    progress->match_index = raft_last_index(raft);
    TL_ASSERT(raft_assign(raft, &io->change, id, RAFT_VOTER, NULL) == 0);
    progress->match_index = match_index;
    return true;
}

static bool expel(struct tl_io *io, uint64_t id) {
    if (tl_library_member(&io->raft, id) == NULL) {
        return false;
    }
    TL_ASSERT(id != io->raft.id && raft_remove(&io->raft, &io->change, id, NULL) == 0);
    return true;
}

bool tl_io_reconfigure(struct tl_io *io, enum tl_step_kind kind, const struct tl_member *member) {
    bool taken = kind == TL_STEP_INVITE    ? invite(io, member->address)
                 : kind == TL_STEP_ADMIT   ? admit(io, member)
                 : kind == TL_STEP_REPLACE ? replace(io, member)
                 : kind == TL_STEP_PROMOTE ? promote(io, member->id)
                                           : expel(io, member->id);
    if (taken) {
        tl_io_settle(io);
    }
    return taken;
}

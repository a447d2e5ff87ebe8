#include "raft/changes.h"

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

enum { TIMEOUTS_PER_STEP = 4, TIMEOUTS_PER_RESIGNATION = 20, RESIGNATIONS_PER_TIMEOUT = 6 };

static struct tl_io *io_of(const struct tl_changes *changes) {
    return changes->rounds->io;
}

static int64_t timeout_ns(const struct tl_changes *changes) {
    return io_of(changes)->self->election_timeout_ns;
}

static void want(struct tl_changes *changes, struct tl_step *step, enum tl_step_kind kind,
                 uint64_t id, const char *address) {
    struct tl_rounds *rounds = changes->rounds;
    rounds->requested = rounds->begun + 1;
    *step = (struct tl_step){.kind = kind,
                             .member.id = id,
                             .round = rounds->requested,
                             .expiry_ns = tl_self_now_ns(rounds->io->self) +
                                          TIMEOUTS_PER_STEP * timeout_ns(changes)};
    snprintf(step->member.address, sizeof step->member.address, "%s", address);
}

/* Whether the member has lately answered `round` or a later one, and can store entries. */
static bool is_able(const struct tl_changes *changes, uint64_t id, uint64_t round) {
    const struct tl_witness *witness = tl_rounds_heard(changes->rounds, id, timeout_ns(changes));
    return id == io_of(changes)->self->id ||
           (witness != NULL && witness->round >= round && !witness->stalled);
}

struct quorum {
    size_t voters, able;
};

/* As it would be if the member with this id did, or did not, vote. */
static struct quorum quorum_if(const struct tl_changes *changes, uint64_t id, bool votes,
                               uint64_t round) {
    const struct raft_configuration *members = &io_of(changes)->raft.configuration;
    struct quorum quorum = {0};
    for (const struct raft_server *member = members->servers;
         member < members->servers + members->n; member++) {
        if (member->id == id ? votes : member->role == RAFT_VOTER) {
            quorum.voters++;
            quorum.able += is_able(changes, member->id, round);
        }
    }
    return quorum;
}

static bool holds(struct quorum quorum) {
    return quorum.able > quorum.voters / 2 || TL_SABOTAGED("quorum_check");
}

/* Taking a step. */

/* A cluster of one may have moved, and the others must find it where it is now. */
static void correct_own_address(struct raft *raft, const char *address) {
    size_t place = tl_library_place(raft, tl_library_member(raft, raft->id));
    struct raft_server *own = &raft->configuration.servers[place];
    raft_free(own->address);
    own->address = tl_library_copy((struct tl_str){address, strlen(address) + 1}).base;
}

static bool invite(struct tl_changes *changes, const char *address) {
    struct tl_io *io = io_of(changes);
    correct_own_address(&io->raft, io->self->address);
    if (io->raft.configuration.n == TL_MEMBERS_MAX || tl_library_member_at(&io->raft, address)) {
        return false;
    }
    /* A data directory's id is odd. */
    uint64_t id = (io->self->env->random(io->self->env) | 2) & ~UINT64_C(1);
    TL_ASSERT(raft_add(&io->raft, &changes->change, id, address, NULL) == 0);
    return true;
}

static bool admit(struct tl_changes *changes, const struct tl_member *node) {
    struct raft *raft = &io_of(changes)->raft;
    const struct raft_server *invitation = tl_library_member_at(raft, node->address);
    if (invitation == NULL || invitation->role != RAFT_SPARE || tl_library_member(raft, node->id)) {
        return false;
    }
    raft->configuration.servers[tl_library_place(raft, invitation)].id = node->id;
    TL_ASSERT(raft_assign(raft, &changes->change, node->id, RAFT_STANDBY, NULL) == 0);
    return true;
}

/* The member that a copy is to replace: the one at its address, if that has fallen silent. */
static const struct raft_server *find_former(const struct tl_changes *changes,
                                             const struct tl_member *node) {
    const struct raft *raft = &io_of(changes)->raft;
    const struct raft_server *former = tl_library_member_at(raft, node->address);
    bool gone = former != NULL && former->id != raft->id &&
                tl_rounds_heard(changes->rounds, former->id, timeout_ns(changes)) == NULL;
    return gone && tl_library_member(raft, node->id) == NULL ? former : NULL;
}

/* One entry removes the former member and admits the node, so no change of leader comes between.
 * What the former member had stored must not count for the node. */
static bool replace(struct tl_changes *changes, const struct tl_member *node) {
    struct raft *raft = &io_of(changes)->raft;
    size_t place = tl_library_place(raft, find_former(changes, node));
    raft->configuration.servers[place].role = RAFT_SPARE;
    raft->leader_state.progress[place] =
        (struct raft_progress){.state = TL_PROGRESS_PROBE, .next_index = raft_last_index(raft) + 1};
    return admit(changes, node);
}

/* Shown a learner that lacks any entry, the library would promote it later, at a time of its own
 * choosing and whoever answers by then. */
static bool promote(struct tl_changes *changes, uint64_t id) {
    struct raft *raft = &io_of(changes)->raft;
    const struct raft_server *learner = tl_library_member(raft, id);
    if (learner == NULL || learner->role != RAFT_STANDBY) {
        return false;
    }
    struct raft_progress *progress = tl_library_progress(raft, id);
    raft_index match_index = progress->match_index;
    progress->match_index = raft_last_index(raft);
    TL_ASSERT(raft_assign(raft, &changes->change, id, RAFT_VOTER, NULL) == 0);
    progress->match_index = match_index;
    return true;
}

static bool expel(struct tl_changes *changes, uint64_t id) {
    struct raft *raft = &io_of(changes)->raft;
    if (tl_library_member(raft, id) == NULL) {
        return false;
    }
    TL_ASSERT(id != raft->id && raft_remove(raft, &changes->change, id, NULL) == 0);
    return true;
}

static bool is_ripe(const struct tl_changes *changes, const struct tl_step *step) {
    const struct raft *raft = &io_of(changes)->raft;
    uint64_t id = step->member.id;
    if (step->kind == TL_STEP_NONE || raft->configuration_uncommitted_index != 0 ||
        raft->transfer != NULL || tl_io_gated(io_of(changes))) {
        return false;
    }
    if (step->kind == TL_STEP_PROMOTE) {
        return is_able(changes, id, step->round) &&
               holds(quorum_if(changes, id, true, step->round));
    }
    if (step->kind == TL_STEP_REPLACE) {
        const struct raft_server *former = find_former(changes, &step->member);
        return former != NULL && holds(quorum_if(changes, former->id, false, step->round));
    }
    return step->kind != TL_STEP_REMOVE || holds(quorum_if(changes, id, false, step->round));
}

static void take(struct tl_changes *changes, struct tl_step *step) {
    static const char *const deeds[] = {
        [TL_STEP_INVITE] = "inviting",
        [TL_STEP_ADMIT] = "admitting, as a learner,",
        [TL_STEP_PROMOTE] = "giving a vote to",
        [TL_STEP_REMOVE] = "removing",
        [TL_STEP_REPLACE] = "admitting a copy, as a learner, in place of the member at"};
    struct tl_io *io = io_of(changes);
    const struct tl_member *member = &step->member;
    tl_roster_from_library(&changes->committed, &io->raft.configuration);
    bool taken = step->kind == TL_STEP_INVITE    ? invite(changes, member->address)
                 : step->kind == TL_STEP_ADMIT   ? admit(changes, member)
                 : step->kind == TL_STEP_REPLACE ? replace(changes, member)
                 : step->kind == TL_STEP_PROMOTE ? promote(changes, member->id)
                                                 : expel(changes, member->id);
    if (taken) {
        tl_log(TL_LOG_INFO, "%s: %s %s", io->self->address, deeds[step->kind], member->address);
        tl_io_settle(io);
    }
    step->kind = TL_STEP_NONE;
}

/* A learner must also have the entry that admitted it, or it could not vote. */
static void look_for_learner(struct tl_changes *changes, int64_t now_ns) {
    const struct raft *raft = &io_of(changes)->raft;
    if (now_ns >= changes->next_mark_ns) {
        changes->next_mark_ns = now_ns + timeout_ns(changes);
        changes->mark = raft->commit_index;
    }
    for (unsigned i = 0; i < raft->configuration.n && changes->earned.kind == TL_STEP_NONE; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        raft_index index = raft->leader_state.progress[i].match_index;
        if (member->role == RAFT_STANDBY && raft->configuration_uncommitted_index == 0 &&
            index >= changes->mark && index >= raft->configuration_index &&
            is_able(changes, member->id, 0)) {
            want(changes, &changes->earned, TL_STEP_PROMOTE, member->id, member->address);
        }
    }
}

static void tell_leader(struct tl_io *io, struct tl_message message) {
    message.to = tl_library_leader(&io->raft);
    const char *address = tl_address_of(&io->addresses, &io->raft, message.to);
    if (address != NULL && !io->leads && !io->retired) {
        tl_self_tell(io->self, address, message, NULL);
    }
}

void tl_changes_run(struct tl_changes *changes, uint64_t reign, int64_t now_ns) {
    struct tl_io *io = io_of(changes);
    if (now_ns < changes->resigning_until_ns && now_ns >= changes->next_resignation_ns) {
        changes->next_resignation_ns = now_ns + timeout_ns(changes) / RESIGNATIONS_PER_TIMEOUT;
        tell_leader(io, (struct tl_message){.kind = TL_MESSAGE_LEAVE});
    }
    if (reign != changes->reign) {
        changes->ordered.kind = changes->requested.kind = changes->earned.kind = TL_STEP_NONE;
        changes->next_mark_ns = 0;
        changes->reign = reign;
    }
    if (reign == 0 || !io->leads) {
        return;
    }
    look_for_learner(changes, now_ns);
    struct tl_step *steps[] = {&changes->ordered, &changes->earned, &changes->requested};
    for (size_t i = 0; i < TL_COUNT(steps); i++) {
        if (now_ns >= steps[i]->expiry_ns) {
            steps[i]->kind = TL_STEP_NONE;
        } else if (is_ripe(changes, steps[i])) {
            take(changes, steps[i]);
        }
    }
}

/* What other nodes ask for. */

static void refuse(struct tl_io *io, const struct tl_member *node, enum tl_refusal refusal) {
    struct tl_message message = {.kind = TL_MESSAGE_REFUSAL, .to = node->id, .refusal = refusal};
    tl_self_tell(io->self, node->address, message, NULL);
}

static void welcome(struct tl_io *io, const struct tl_member *node) {
    struct tl_message message = {.kind = TL_MESSAGE_WELCOME,
                                 .to = node->id,
                                 .standing = {io->raft.last_applied, io->raft.id}};
    tl_self_tell(io->self, node->address, message, io->addresses.founders);
    tl_self_present(io->self, node->address,
                    (struct tl_message){.kind = TL_MESSAGE_INTRODUCTION, .to = node->id});
}

static void consider(struct tl_changes *changes, const struct tl_member *node, bool replaces) {
    struct tl_io *io = io_of(changes);
    const struct raft_server *same = tl_library_member(&io->raft, node->id);
    const struct raft_server *there = tl_library_member_at(&io->raft, node->address);
    if (io->raft.configuration_uncommitted_index != 0) {
        return;
    }
    if (same != NULL && same == there && same->role != RAFT_SPARE) {
        welcome(io, node);
    } else if (same != NULL) {
        refuse(io, node, TL_REFUSAL_ID_TAKEN);
    } else if (there != NULL && there->role == RAFT_SPARE) {
        want(changes, &changes->requested, TL_STEP_ADMIT, node->id, node->address);
    } else if (replaces && (there == NULL || there->id == io->raft.id)) {
        refuse(io, node, TL_REFUSAL_NO_MEMBER);
    } else if (replaces) {
        /* Wanting it anew would wait for a later round, which on a slow link never comes in time.
         */
        if (changes->requested.kind == TL_STEP_NONE && find_former(changes, node) != NULL) {
            want(changes, &changes->requested, TL_STEP_REPLACE, node->id, node->address);
        }
    } else if (there != NULL && there->id != io->raft.id) {
        refuse(io, node, TL_REFUSAL_ADDRESS_TAKEN);
    } else if (io->raft.configuration.n == TL_MEMBERS_MAX) {
        refuse(io, node, TL_REFUSAL_FULL);
    } else {
        want(changes, &changes->requested, TL_STEP_INVITE, 0, node->address);
    }
}

void tl_changes_receive(struct tl_changes *changes, const struct tl_message *message) {
    struct tl_io *io = io_of(changes);
    bool reigns = changes->reign != 0 && io->leads;
    if (message->kind == TL_MESSAGE_LEAVE) {
        const struct raft_server *member = tl_library_member(&io->raft, message->from);
        if (reigns && member != NULL && changes->ordered.kind == TL_STEP_NONE) {
            want(changes, &changes->ordered, TL_STEP_REMOVE, member->id, member->address);
        }
        return;
    }
    struct tl_roster node;
    tl_message_roster(message, &node);
    if (reigns) {
        consider(changes, &node.members[0], message->replaces);
    } else if (message->from == node.members[0].id) { /* so it is passed on only once */
        tell_leader(io, (struct tl_message){.kind = TL_MESSAGE_JOIN,
                                            .replaces = message->replaces,
                                            .payload = message->payload});
    }
}

/* What an operator asks for. */

static bool order(struct tl_changes *changes, enum tl_step_kind kind, uint64_t id,
                  const char *address, struct tl_fault *fault) {
    struct tl_step *step = &changes->ordered;
    if (step->kind == TL_STEP_NONE) {
        want(changes, step, kind, id, address);
    }
    return (step->kind == kind && strcmp(step->member.address, address) == 0) ||
           TL_FAIL(fault, IN_USE,
                   "members change one at a time, and it is the turn of %s: try again in a moment",
                   step->member.address);
}

static const struct raft_server *member_at(const struct tl_io *io, const char *address) {
    if (strcmp(address, io->self->address) == 0) {
        return tl_library_member(&io->raft, io->raft.id);
    }
    const struct raft_server *member = tl_library_member_at(&io->raft, address);
    return member != NULL && member->id != io->raft.id ? member : NULL;
}

bool tl_changes_invite(struct tl_changes *changes, const char *address, struct tl_fault *fault) {
    const struct tl_io *io = io_of(changes);
    if (member_at(io, address) != NULL) {
        return true;
    }
    if (io->raft.configuration.n == TL_MEMBERS_MAX) {
        return TL_FAIL(fault, LIMIT_EXCEEDED, "a cluster has at most %d members: remove one first",
                       TL_MEMBERS_MAX);
    }
    return tl_roster_check_address(tl_str_of(address), fault) &&
           order(changes, TL_STEP_INVITE, 0, address, fault);
}

bool tl_changes_remove(struct tl_changes *changes, const char *address, struct tl_fault *fault) {
    struct tl_io *io = io_of(changes);
    const struct raft_server *member = member_at(io, address);
    if (member == NULL) {
        return true;
    }
    struct quorum quorum = quorum_if(changes, member->id, false, 0);
    if (quorum.voters == 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "%s is the only voter: add another member first",
                       address);
    }
    if (!holds(quorum)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "removing %s would leave no majority: of the %zu other voters, %zu can be "
                       "reached. Start the others, or remove those first",
                       address, quorum.voters, quorum.able);
    }
    if (member->id != io->raft.id) {
        return order(changes, TL_STEP_REMOVE, member->id, address, fault);
    }
    changes->resigning_until_ns =
        tl_self_now_ns(io->self) + TIMEOUTS_PER_RESIGNATION * timeout_ns(changes);
    return true;
}

static void describe(const struct tl_changes *changes, const struct tl_member *member,
                     struct tl_member_state *state) {
    struct tl_io *io = io_of(changes);
    bool own = member->id == io->raft.id;
    const struct raft_progress *progress = tl_library_progress(&io->raft, member->id);
    const struct tl_witness *witness =
        tl_rounds_heard(changes->rounds, member->id, timeout_ns(changes));
    *state = (struct tl_member_state){
        .leads = own,
        .votes = member->role == RAFT_VOTER,
        .invited = member->role == RAFT_SPARE,
        .reachable = own || witness != NULL,
        .able = is_able(changes, member->id, 0),
        .round = witness != NULL ? witness->round : 0,
        .lag = own || progress == NULL ? 0 : raft_last_index(&io->raft) - progress->match_index,
    };
    snprintf(state->address, sizeof state->address, "%s",
             own ? io->self->address : member->address);
}

void tl_changes_list(const struct tl_changes *changes, struct tl_member_list *list) {
    const struct raft *raft = &io_of(changes)->raft;
    struct tl_roster latest;
    tl_roster_from_library(&latest, &raft->configuration);
    const struct tl_roster *roster =
        raft->configuration_uncommitted_index != 0 ? &changes->committed : &latest;
    list->count = roster->count;
    for (size_t i = 0; i < roster->count; i++) {
        describe(changes, &roster->members[i], &list->members[i]);
    }
}

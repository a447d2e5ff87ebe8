#include "raft/membership/changes.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

enum { TIMEOUTS_PER_STEP = 4, TIMEOUTS_PER_RESIGNATION = 20, RESIGNATIONS_PER_TIMEOUT = 6 };

#define WARNING_INTERVAL_NS (60 * TL_SECOND_NS)

static int64_t timeout_ns(const struct tl_changes *changes) {
    return changes->self->election_timeout_ns;
}

static struct tl_io_member member_at(const struct tl_changes *changes, const char *address) {
    return tl_roster_find(changes->roster, address);
}

static void want(struct tl_changes *changes, struct tl_step *step, enum tl_step_kind kind,
                 uint64_t id, const char *address) {
    uint64_t round = changes->read_index->requested = changes->read_index->begun + 1;
    int64_t expiry_ns = tl_self_now_ns(changes->self) + TIMEOUTS_PER_STEP * timeout_ns(changes);
    *step = (struct tl_step){.kind = kind, .member.id = id, .round = round, .expiry_ns = expiry_ns};
    snprintf(step->member.address, sizeof step->member.address, "%s", address);
}

/* Whether the member has lately answered `round` or a later one, and can store entries. */
static bool is_able(const struct tl_changes *changes, uint64_t id, uint64_t round) {
    const struct tl_ack *ack = tl_read_index_heard(changes->read_index, id, timeout_ns(changes));
    return id == changes->self->id || (ack != NULL && ack->round >= round && !ack->stalled);
}

struct quorum {
    size_t voters, able;
};

/* As it would be if the member with this id did, or did not, vote. */
static struct quorum quorum_if(const struct tl_changes *changes, uint64_t id, bool votes,
                               uint64_t round) {
    struct quorum quorum = {0};
    for (size_t i = 0; i < tl_io_state(changes->io).members; i++) {
        struct tl_io_member member = tl_io_member(changes->io, i);
        if (member.id == id ? votes : member.role == TL_MEMBER_VOTER) {
            quorum.voters++;
            quorum.able += is_able(changes, member.id, round);
        }
    }
    return quorum;
}

static bool holds(struct quorum quorum) {
    return quorum.able > quorum.voters / 2 || TL_SABOTAGED("quorum_check");
}

/* Taking a step. */

/* The id that a copy is to replace, or 0: the member at its address, if that has fallen silent. */
static uint64_t find_former(const struct tl_changes *changes, const struct tl_member *node) {
    uint64_t former = member_at(changes, node->address).id;
    bool gone = former != changes->self->id &&
                tl_read_index_heard(changes->read_index, former, timeout_ns(changes)) == NULL;
    return gone && tl_io_find(changes->io, node->id).id == 0 ? former : 0;
}

/* A copy that knows this has run since the member was admitted, and since it was last heard. */
static uint64_t challenge_for(const struct tl_changes *changes, uint64_t former) {
    const struct tl_ack *ack = tl_read_index_ack(changes->read_index, former);
    const uint64_t facts[] = {former, changes->read_index->term, ack != NULL ? ack->round : 0};
    return TL_SABOTAGED("challenge") ? 1 : tl_hash64(facts, sizeof facts, 0);
}

static bool is_ripe(const struct tl_changes *changes, const struct tl_step *step) {
    uint64_t id = step->member.id;
    if (step->kind == TL_STEP_NONE || tl_io_state(changes->io).changing ||
        !tl_io_may_append(changes->io)) {
        return false;
    }
    if (step->kind == TL_STEP_PROMOTE) {
        return is_able(changes, id, step->round) &&
               holds(quorum_if(changes, id, true, step->round));
    }
    if (step->kind == TL_STEP_REPLACE) {
        uint64_t former = find_former(changes, &step->member);
        return former != 0 && step->challenge == challenge_for(changes, former) &&
               holds(quorum_if(changes, former, false, step->round));
    }
    return step->kind != TL_STEP_REMOVE || holds(quorum_if(changes, id, false, step->round));
}

/* Gives a new member its label, and finds the one whose place it takes. Its address is so in the
 * log, where the next leader finds it. Returns false if the step no longer applies. */
static bool label(struct tl_changes *changes, enum tl_step_kind kind, struct tl_member *node,
                  uint64_t *former) {
    if (kind == TL_STEP_PROMOTE || kind == TL_STEP_REMOVE) {
        return true;
    }
    struct tl_io_member there = member_at(changes, node->address);
    *former = there.id;
    if ((there.id == 0) != (kind == TL_STEP_INVITE)) {
        return false;
    }
    if (there.id != 0 && strcmp(tl_label_address(there.address), node->address) == 0) {
        snprintf(node->address, sizeof node->address, "%s", there.address);
        return true;
    }
    return kind != TL_STEP_ADMIT && tl_roster_label(changes->roster, node->address);
}

/* A member that refused this node would never catch up, and with it in the cluster, this node
 * would not start again. */
static bool check_fit_for_peers(const struct tl_changes *changes, const char *address,
                                struct tl_fault *fault) {
    const char *why = changes->self->env->unfit_for_peers;
    return why == NULL || TL_FAIL(fault, INVALID_ARGUMENT, "cannot add %s: %s", address, why);
}

static bool may_take(struct tl_changes *changes, const struct tl_step *step) {
    struct tl_fault fault;
    if (step->kind == TL_STEP_REMOVE ||
        check_fit_for_peers(changes, step->member.address, &fault)) {
        return true;
    }
    int64_t now_ns = tl_self_now_ns(changes->self);
    if (now_ns >= changes->next_warning_ns) {
        changes->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "%s: %s", changes->self->address, fault.message);
    }
    return false;
}

static void take(struct tl_changes *changes, struct tl_step *step) {
    static const char *const deeds[] = {
        [TL_STEP_INVITE] = "inviting",
        [TL_STEP_ADMIT] = "admitting, as a learner,",
        [TL_STEP_PROMOTE] = "giving a vote to",
        [TL_STEP_REMOVE] = "removing",
        [TL_STEP_REPLACE] = "admitting a copy, as a learner, in place of the member at"};
    tl_io_configuration(changes->io, &changes->committed);
    struct tl_member labelled = step->member;
    uint64_t former = 0;
    if (may_take(changes, step) && label(changes, step->kind, &labelled, &former) &&
        tl_io_reconfigure(changes->io, step->kind, &labelled, former)) {
        tl_log(TL_LOG_INFO, "%s: %s %s", changes->self->address, deeds[step->kind],
               step->member.address);
    }
    step->kind = TL_STEP_NONE;
}

/* A learner must also have the entry that admitted it, or it could not vote. */
static void look_for_learner(struct tl_changes *changes, int64_t now_ns) {
    struct tl_io_state raft = tl_io_state(changes->io);
    if (now_ns >= changes->next_target_ns) {
        changes->next_target_ns = now_ns + timeout_ns(changes);
        changes->target_index = raft.commit_index;
    }
    for (size_t i = 0; i < raft.members && changes->earned.kind == TL_STEP_NONE; i++) {
        struct tl_io_member member = tl_io_member(changes->io, i);
        if (member.role == TL_MEMBER_LEARNER && !raft.changing &&
            member.match_index >= changes->target_index &&
            member.match_index >= raft.configuration_index && is_able(changes, member.id, 0)) {
            want(changes, &changes->earned, TL_STEP_PROMOTE, member.id,
                 tl_io_address(changes->io, member.id));
        }
    }
}

static bool leads(const struct tl_changes *changes) {
    return changes->epoch != 0 && tl_io_state(changes->io).role == TL_ROLE_LEADER;
}

static void tell_leader(struct tl_changes *changes, struct tl_message message) {
    message.to = tl_io_state(changes->io).leader;
    const char *address = tl_io_address(changes->io, message.to);
    if (address != NULL && message.to != changes->self->id && !changes->self->retired) {
        tl_self_tell(changes->self, address, message, NULL);
    }
}

void tl_changes_run(struct tl_changes *changes, uint64_t epoch, int64_t now_ns) {
    if (now_ns < changes->resigning_until_ns && now_ns >= changes->next_resignation_ns) {
        changes->next_resignation_ns = now_ns + timeout_ns(changes) / RESIGNATIONS_PER_TIMEOUT;
        tell_leader(changes, (struct tl_message){.kind = TL_MESSAGE_LEAVE});
    }
    if (epoch != changes->epoch) {
        changes->ordered.kind = changes->requested.kind = changes->earned.kind = TL_STEP_NONE;
        changes->next_target_ns = 0;
        changes->epoch = epoch;
    }
    if (!leads(changes)) {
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

static void refuse(struct tl_changes *changes, const struct tl_member *node,
                   enum tl_refusal refusal) {
    struct tl_message message = {.kind = TL_MESSAGE_REFUSAL, .to = node->id, .refusal = refusal};
    tl_self_tell(changes->self, node->address, message, NULL);
}

static void welcome(struct tl_changes *changes, const struct tl_member *node) {
    struct tl_message message = {
        .kind = TL_MESSAGE_WELCOME,
        .to = node->id,
        .membership = {tl_io_state(changes->io).applied_index, changes->self->id}};
    tl_self_tell(changes->self, node->address, message, changes->self->initial);
    tl_roster_introduce(changes->roster, node->address, (struct tl_message){.to = node->id});
}

static void consider_copy(struct tl_changes *changes, const struct tl_member *node,
                          uint64_t shown) {
    uint64_t former = find_former(changes, node);
    if (former == 0) {
        return;
    }
    uint64_t challenge = challenge_for(changes, former);
    if (shown != challenge) {
        tl_self_tell(changes->self, node->address,
                     (struct tl_message){.kind = TL_MESSAGE_REFUSAL,
                                         .to = node->id,
                                         .refusal = TL_REFUSAL_CHALLENGE,
                                         .challenge = challenge},
                     NULL);
    } else if (changes->requested.kind == TL_STEP_NONE) {
        /* Wanting it anew would wait for a later round, which on a slow link never comes in time.
         */
        want(changes, &changes->requested, TL_STEP_REPLACE, node->id, node->address);
        changes->requested.challenge = challenge;
    }
}

static void consider(struct tl_changes *changes, const struct tl_member *node,
                     const struct tl_message *request) {
    struct tl_io_member same = tl_io_find(changes->io, node->id);
    struct tl_io_member there = member_at(changes, node->address);
    if (tl_io_state(changes->io).changing) {
        return;
    }
    /* A learner that has not answered may have moved before it was welcomed. */
    bool awaited = same.role == TL_MEMBER_LEARNER &&
                   tl_locations_generation(&changes->self->locations, same.id) == 0 &&
                   tl_read_index_heard(changes->read_index, same.id, timeout_ns(changes)) == NULL;
    if (same.id != 0 && (same.id == there.id || awaited) && same.role != TL_MEMBER_INVITED) {
        welcome(changes, node);
    } else if (same.id != 0) {
        refuse(changes, node, TL_REFUSAL_ID_TAKEN);
    } else if (there.id != 0 && there.role == TL_MEMBER_INVITED) {
        want(changes, &changes->requested, TL_STEP_ADMIT, node->id, node->address);
    } else if (request->replaces && (there.id == 0 || there.id == changes->self->id)) {
        refuse(changes, node, TL_REFUSAL_NO_MEMBER);
    } else if (request->replaces) {
        consider_copy(changes, node, request->challenge);
    } else if (there.id != 0 && there.id != changes->self->id) {
        refuse(changes, node, TL_REFUSAL_ADDRESS_TAKEN);
    } else if (tl_io_state(changes->io).members == TL_MEMBERS_MAX) {
        refuse(changes, node, TL_REFUSAL_FULL);
    } else {
        want(changes, &changes->requested, TL_STEP_INVITE, 0, node->address);
    }
}

void tl_changes_receive(struct tl_changes *changes, const struct tl_message *message) {
    if (message->kind == TL_MESSAGE_LEAVE) {
        struct tl_io_member member = tl_io_find(changes->io, message->from);
        if (leads(changes) && member.id != 0 && changes->ordered.kind == TL_STEP_NONE) {
            want(changes, &changes->ordered, TL_STEP_REMOVE, member.id,
                 tl_io_address(changes->io, member.id));
        }
        return;
    }
    struct tl_configuration node;
    tl_message_configuration(message, &node);
    if (leads(changes)) {
        consider(changes, &node.members[0], message);
    } else if (message->from == node.members[0].id) { /* so it is passed on only once */
        tell_leader(changes, (struct tl_message){.kind = TL_MESSAGE_JOIN,
                                                 .replaces = message->replaces,
                                                 .challenge = message->challenge,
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
    return (step->kind == kind && step->member.id == id &&
            strcmp(step->member.address, address) == 0) ||
           TL_FAIL(fault, IN_USE,
                   "members change one at a time, and it is the turn of %s: try again in a moment",
                   step->member.address);
}

bool tl_changes_invite(struct tl_changes *changes, const char *address, struct tl_fault *fault) {
    if (member_at(changes, address).id != 0) {
        return true;
    }
    if (tl_io_state(changes->io).members == TL_MEMBERS_MAX) {
        return TL_FAIL(fault, LIMIT_EXCEEDED, "a cluster has at most %d members: remove one first",
                       TL_MEMBERS_MAX);
    }
    return tl_configuration_check_address(tl_str_of(address), fault) &&
           check_fit_for_peers(changes, address, fault) &&
           order(changes, TL_STEP_INVITE, 0, address, fault);
}

bool tl_changes_remove(struct tl_changes *changes, uint64_t id, struct tl_fault *fault) {
    struct tl_io_member member = tl_io_find(changes->io, id);
    if (member.id == 0) {
        return true;
    }
    const char *address = tl_self_address_of(changes->self, id, member.address);
    struct quorum quorum = quorum_if(changes, member.id, false, 0);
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
    if (member.id != changes->self->id) {
        return order(changes, TL_STEP_REMOVE, member.id, address, fault);
    }
    changes->resigning_until_ns =
        tl_self_now_ns(changes->self) + TIMEOUTS_PER_RESIGNATION * timeout_ns(changes);
    return true;
}

/* Or NULL. */
static const struct tl_release *release_of(const struct tl_changes *changes, uint64_t id) {
    return id == changes->self->id ? &tl_this_release
                                   : tl_peer_releases_find(&changes->self->releases, id);
}

static uint64_t lowest_version(const struct tl_changes *changes,
                               const struct tl_configuration *conf) {
    uint64_t lowest = tl_this_release.newest;
    for (size_t i = 0; i < conf->count; i++) {
        const struct tl_release *release = release_of(changes, conf->members[i].id);
        uint64_t newest = release != NULL ? release->newest : 0;
        if (conf->members[i].role != TL_MEMBER_INVITED && newest < lowest) {
            lowest = newest;
        }
    }
    return lowest;
}

static void describe(const struct tl_changes *changes, const struct tl_member *member,
                     struct tl_member_state *state) {
    bool own = member->id == changes->self->id;
    struct tl_io_member latest = tl_io_find(changes->io, member->id);
    struct tl_io_state raft = tl_io_state(changes->io);
    const struct tl_ack *ack =
        tl_read_index_heard(changes->read_index, member->id, timeout_ns(changes));
    *state = (struct tl_member_state){
        .id = member->id,
        .leads = own,
        .votes = member->role == TL_MEMBER_VOTER,
        .invited = member->role == TL_MEMBER_INVITED,
        .reachable = own || ack != NULL,
        .able = is_able(changes, member->id, 0),
        .round = ack != NULL ? ack->round : 0,
        .promised = ack != NULL && ack->promised,
        .lag = own || latest.id == 0 || raft.role != TL_ROLE_LEADER
                   ? 0
                   : raft.last_index - latest.match_index,
    };
    snprintf(state->address, sizeof state->address, "%s", member->address);
    const struct tl_release *release = release_of(changes, member->id);
    if (release != NULL) {
        tl_release_name(release, state->release);
    }
}

void tl_changes_list(const struct tl_changes *changes, struct tl_member_list *list) {
    bool changing = tl_io_state(changes->io).changing;
    struct tl_configuration conf;
    if (changing) {
        conf = changes->committed;
    } else {
        tl_io_configuration(changes->io, &conf);
    }
    tl_roster_name(changes->roster, &conf);
    list->count = conf.count;
    list->protocol_version = changing ? 0 : lowest_version(changes, &conf);
    for (size_t i = 0; i < conf.count; i++) {
        describe(changes, &conf.members[i], &list->members[i]);
    }
}

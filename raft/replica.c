#include "raft/replica.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/number.h"
#include "base/sabotage.h"
#include "raft/membership/changes.h"
#include "raft/membership/discovery.h"
#include "raft/membership/replacing.h"

#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

enum {
    DEFAULT_ELECTION_TIMEOUT_MS = 300,
    TIMEOUTS_PER_HANG = 2,
};

struct tl_replica {
    struct tl_self self;
    struct tl_storage store;
    struct tl_bootstrap bootstrap;
    struct tl_joining joining;
    struct tl_replacing replacing;
    struct tl_io *io;
    struct tl_wall_clock clock;
    bool uses_lease;
    int64_t next_complaint_ns;

    bool started; /* the cluster is bootstrapped, and what follows is in use */
    struct tl_read_index read_index;
    uint64_t last_confirmation; /* that tl_replica_request_confirmation() has returned */
    struct tl_roster roster;
    struct tl_moving moving;
    struct tl_discovery discovery;
    struct tl_changes changes;

    uint64_t epochs; /* how many have begun */
    bool in_epoch;
    uint64_t epoch_lapses; /* `read_index.lapses` when this epoch began */
    bool hung;             /* the disk is so late that the others are electing a successor */

    uint64_t committed_before; /* proposals, when this epoch began */
};

static bool is_claimed(const struct tl_replica *replica) {
    return tl_bootstrap_is_claimed(&replica->bootstrap);
}

/* An epoch begins only with no proposal in flight, so the machine holds all that was proposed. */
static void update_epoch(struct tl_replica *replica) {
    struct tl_io_state raft = tl_io_state(replica->io);
    bool fit =
        replica->read_index.in_touch && !replica->hung && !is_claimed(replica) && raft.may_serve;
    if (replica->in_epoch && (!fit || replica->epoch_lapses != replica->read_index.lapses)) {
        replica->in_epoch = false;
        tl_log(TL_LOG_INFO, "%s: no longer leading", replica->self.address);
    }
    if (!replica->in_epoch && fit && !raft.proposing) {
        replica->in_epoch = true;
        replica->epochs++;
        replica->epoch_lapses = replica->read_index.lapses;
        replica->committed_before = raft.committed;
        tl_log(TL_LOG_INFO, "%s: leading in term %" PRIu64 "%s", replica->self.address, raft.term,
               replica->uses_lease ? ", with --leader-lease" : "");
    }
}

static void complain(struct tl_replica *replica, const char *defect) {
    int64_t now_ns = tl_self_now_ns(&replica->self);
    if (now_ns >= replica->next_complaint_ns) {
        replica->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "%s: ignored a peer's message: it %s", replica->self.address,
               defect);
    }
}

static void complain_of_release(struct tl_replica *replica, const struct tl_message *message) {
    const struct tl_release *other = &message->sender;
    const char *address = replica->started ? tl_io_address(replica->io, message->from) : NULL;
    char name[TL_RELEASE_NAME_SIZE];
    tl_release_name(other, name);
    char defect[3 * TL_ADDRESS_SIZE];
    snprintf(defect, sizeof defect,
             "is from %s, whose release %s speaks versions %" PRIu64 " to %" PRIu64
             " of the peer protocol, while this node's " TL_VERSION " speaks %d to %d; upgrade as "
             "the later release's changelog says",
             address != NULL ? address : "a node", name, other->oldest, other->newest,
             TL_PEER_PROTOCOL_OLDEST, TL_PEER_PROTOCOL_NEWEST);
    complain(replica, defect);
}

/* Returns whether there is a message to act on. */
static bool decode(struct tl_replica *replica, struct tl_str bytes, struct tl_message *message) {
    const char *defect = tl_message_decode(bytes, message);
    if (message->from != 0 && message->cluster_id == replica->self.cluster_id) {
        tl_peer_releases_note(&replica->self.releases, message->from, &message->sender);
    }
    if (defect == NULL) {
        return message->kind != TL_MESSAGE_UNKNOWN;
    }
    if (message->from != 0 && tl_release_common_version(&tl_this_release, &message->sender) == 0) {
        complain_of_release(replica, message);
    } else {
        complain(replica, defect);
    }
    return false;
}

static void route_from_known(struct tl_replica *replica, const struct tl_message *message) {
    const char *sender = tl_io_address(replica->io, message->from);
    if (sender == NULL) {
        if (replica->self.joined_index == 0) {
            complain(replica, "is not from another member");
        }
    } else if (message->kind == TL_MESSAGE_PROBE || message->kind == TL_MESSAGE_ACK) {
        tl_read_index_receive(&replica->read_index, sender, message);
    } else {
        tl_io_receive(replica->io, message);
    }
}

static void route(struct tl_replica *replica, const struct tl_message *message) {
    enum tl_message_kind kind = message->kind;
    bool by_address = kind == TL_MESSAGE_JOIN || kind == TL_MESSAGE_INTRODUCTION;
    bool from_new_node = kind == TL_MESSAGE_JOIN && message->cluster_id == 0;
    if (message->cluster_id != replica->self.cluster_id && !from_new_node) {
        complain(replica, "is from another cluster; check the --peers and --data of each node");
        return;
    }
    if (!tl_moving_receive(&replica->moving, message)) {
        return;
    }
    /* Whoever it is meant for: every member that a removed node knows may have been replaced. */
    if (kind == TL_MESSAGE_VOTE) {
        tl_discovery_dismiss(&replica->discovery, message->from);
    }
    if (message->to != replica->self.id && !by_address) {
        complain(replica, "is meant for another member; check where each address leads");
    } else if (message->from == replica->self.id) {
        complain(replica, "is not from another member");
    } else if (kind == TL_MESSAGE_JOIN || kind == TL_MESSAGE_LEAVE) {
        tl_changes_receive(&replica->changes, message);
    } else if (kind == TL_MESSAGE_INTRODUCTION || kind == TL_MESSAGE_REMOVED) {
        tl_discovery_receive(&replica->discovery, message);
    } else if (kind != TL_MESSAGE_WELCOME && kind != TL_MESSAGE_REFUSAL) {
        route_from_known(replica, message);
    }
}

static void on_received(void *context, struct tl_str bytes) {
    struct tl_replica *replica = context;
    struct tl_message message;
    if (replica->self.stopped || !decode(replica, bytes, &message) ||
        (replica->started && tl_moving_answer(&replica->moving, &message)) ||
        tl_bootstrap_end_claim(&replica->bootstrap, &message)) {
        return;
    }
    if (tl_joining_is_pending(&replica->joining)) {
        tl_joining_receive(&replica->joining, &message);
    } else if (message.kind == TL_MESSAGE_HELLO || message.kind == TL_MESSAGE_BOOTSTRAPPED) {
        tl_bootstrap_receive(&replica->bootstrap, &message);
    } else if (tl_bootstrap_note_claim(&replica->bootstrap, &message)) {
        if (!is_claimed(replica)) {
            complain(replica, "is from another cluster, which has a member at this address; stop "
                              "that cluster, or check the --peers and --data of each node");
        }
    } else if (replica->replacing.pending) {
        tl_replacing_receive(&replica->replacing, &message);
    } else if (replica->started && !is_claimed(replica)) {
        route(replica, &message);
    }
}

static void on_written(void *context, const char *error) {
    struct tl_replica *replica = context;
    tl_io_written(replica->io, error);
}

static void start_if_bootstrapped(struct tl_replica *replica) {
    if (replica->self.cluster_id != 0 && !replica->replacing.pending && !replica->self.stopped) {
        replica->started = true;
        replica->self.initial = &replica->bootstrap.initial;
        replica->roster = (struct tl_roster){&replica->self, replica->io, &replica->read_index};
        tl_moving_load(&replica->moving, &replica->roster, &replica->bootstrap);
        tl_io_start(replica->io);
        tl_read_index_init(&replica->read_index, replica->io, &replica->clock);
        tl_replica_waive_lease(replica, false);
        replica->discovery.self = replica->changes.self = &replica->self;
        replica->discovery.io = replica->changes.io = replica->io;
        replica->discovery.read_index = replica->changes.read_index = &replica->read_index;
        replica->discovery.moving = &replica->moving;
        replica->changes.roster = &replica->roster;
        if (!replica->self.stopped) {
            tl_moving_start(&replica->moving);
        }
    }
}

struct tl_replica *tl_replica_open(struct tl_env *env, const struct tl_replica_config *config,
                                   struct tl_machine machine, struct tl_fault *fault) {
    struct tl_replica *replica = TL_NEW(struct tl_replica);
    replica->self.env = env;
    replica->self.election_timeout_ns =
        (config->election_timeout_ms != 0 ? config->election_timeout_ms
                                          : DEFAULT_ELECTION_TIMEOUT_MS) *
        TL_MILLISECOND_NS;
    replica->store.self = &replica->self;
    replica->uses_lease = config->leader_lease;

    tl_wall_clock_init(&replica->clock, &replica->self);
    replica->io = tl_io_open(&replica->self, &replica->store, machine, config);
    env->listener = (struct tl_env_listener){replica, on_received, on_written};
    if (tl_joining_open(&replica->joining, &replica->bootstrap, config, fault) &&
        tl_bootstrap_open(&replica->bootstrap, &replica->self, &replica->store, config, fault)) {
        tl_replacing_open(&replica->replacing, &replica->joining);
        start_if_bootstrapped(replica);
        if (!replica->self.stopped) {
            return replica;
        }
        *fault = replica->self.failure;
    }
    tl_replica_close(replica);
    return NULL;
}

void tl_replica_close(struct tl_replica *replica) {
    replica->self.env->listener = (struct tl_env_listener){0};
    replica->self.stopped = true;
    tl_io_close(replica->io);
    tl_bootstrap_close(&replica->bootstrap);
    tl_buf_free(&replica->self.outgoing);
    free(replica);
}

int64_t tl_replica_run(struct tl_replica *replica) {
    struct tl_self *self = &replica->self;
    if (!replica->started) {
        tl_wall_clock_read(&replica->clock); /* so that a step settles while the node waits */
        start_if_bootstrapped(replica);
    }
    if (replica->started && is_claimed(replica)) {
        update_epoch(replica);
        return tl_bootstrap_run(&replica->bootstrap, tl_self_now_ns(self));
    }
    int64_t now_ns = tl_self_now_ns(self);
    if (replica->started && !self->stopped) {
        int64_t due_ns = tl_moving_run(&replica->moving, now_ns);
        if (self->arriving) {
            return due_ns;
        }
    }
    if (replica->started && tl_io_run(replica->io, now_ns)) {
        now_ns = tl_self_now_ns(self);
    }
    if (self->stopped) {
        return TL_NEVER;
    }
    if (replica->replacing.pending) {
        return tl_replacing_run(&replica->replacing, now_ns);
    }
    if (!replica->started) {
        return tl_joining_is_pending(&replica->joining)
                   ? tl_joining_run(&replica->joining, now_ns)
                   : tl_bootstrap_run(&replica->bootstrap, now_ns);
    }
    tl_io_run_snapshots(replica->io, now_ns);
    int64_t deadline_ns = tl_discovery_run(&replica->discovery, now_ns);
    tl_changes_run(&replica->changes, tl_replica_leader_epoch(replica), now_ns);
    deadline_ns = tl_min(deadline_ns, tl_read_index_run(&replica->read_index, now_ns));
    replica->hung =
        tl_io_stalled_ns(replica->io, now_ns) > TIMEOUTS_PER_HANG * self->election_timeout_ns &&
        tl_io_state(replica->io).voters > 1;
    update_epoch(replica);
    if (tl_replica_leader_epoch(replica) != replica->changes.epoch) {
        tl_changes_run(&replica->changes, tl_replica_leader_epoch(replica), now_ns);
    }
    return tl_min(deadline_ns, tl_io_deadline_ns(replica->io));
}

const char *tl_replica_failure(const struct tl_replica *replica) {
    return replica->self.stopped ? replica->self.failure.message : NULL;
}

static bool takes_part(const struct tl_replica *replica) {
    const struct tl_self *self = &replica->self;
    return replica->started && !self->retired && !self->stopped && !self->arriving &&
           !is_claimed(replica);
}

static bool can_lead(const struct tl_replica *replica) {
    return !replica->read_index.cut_off && !replica->hung;
}

static void describe_role(const struct tl_replica *replica, struct tl_replica_status *status) {
    struct tl_io_state raft = tl_io_state(replica->io);
    const struct tl_read_index *read_index = &replica->read_index;
    uint64_t leader = 0;
    if (read_index->least_term > raft.term) {
        leader = read_index->successor;
    } else if (raft.role != TL_ROLE_LEADER) {
        leader = raft.leader;
        status->role = raft.role;
    } else if (can_lead(replica)) {
        status->role = TL_ROLE_LEADER;
        status->leader = replica->self.address;
        return;
    }
    if (leader == 0 && status->role == TL_ROLE_FOLLOWER) {
        leader = raft.transferee;
    }
    status->leader = tl_io_address(replica->io, leader);
}

static void list_once(struct tl_replica_status *status, const char *address) {
    for (size_t i = 0; i < status->member_count; i++) {
        if (strcmp(status->members[i], address) == 0) {
            return;
        }
    }
    status->members[status->member_count++] = address;
}

static void list_displaced(const struct tl_replica *replica, struct tl_replica_status *status) {
    for (size_t i = 0; i < tl_io_state(replica->io).members; i++) {
        struct tl_io_member member = tl_io_member(replica->io, i);
        if (member.role != TL_MEMBER_INVITED &&
            tl_roster_is_displaced(&replica->roster, member.id)) {
            status->displaced[status->displaced_count] = tl_io_address(replica->io, member.id);
            status->displaced_ids[status->displaced_count++] = member.id;
        }
    }
}

static void list_configuration(const struct tl_configuration *conf,
                               struct tl_replica_status *status) {
    for (size_t i = 0; i < conf->count; i++) {
        if (conf->members[i].role != TL_MEMBER_INVITED) {
            status->members[status->member_count++] = conf->members[i].address;
        }
    }
}

void tl_replica_status(const struct tl_replica *replica, struct tl_replica_status *status) {
    *status = (struct tl_replica_status){
        .address = replica->self.address,
        .role = TL_ROLE_FOLLOWER,
        .clock_step_ns = tl_wall_clock_doubt_ns(&replica->clock),
        .clock_steps = replica->clock.doubted,
        .waiting = tl_joining_is_pending(&replica->joining)
                       ? replica->joining.waiting.message
                       : tl_bootstrap_waiting(&replica->bootstrap),
    };
    if (replica->replacing.pending) {
        status->waiting = replica->replacing.waiting.message;
    }
    if (!replica->started) {
        list_configuration(&replica->bootstrap.initial, status);
        if (status->member_count == 1) {
            status->members[0] = replica->self.address; /* a cluster of one may have moved */
        }
        return;
    }
    struct tl_io_state raft = tl_io_state(replica->io);
    status->term = raft.term;
    status->moved = replica->bootstrap.moved;
    status->applied_index = raft.applied_index;
    status->snapshot_index = raft.snapshot_index;

    if (replica->self.retired) {
        list_configuration(&replica->discovery.members, status);
        status->leader = replica->discovery.leader;
        status->waiting = tl_discovery_removed;
        return;
    }
    for (size_t i = 0; i < raft.members; i++) {
        struct tl_io_member member = tl_io_member(replica->io, i);
        if (member.role != TL_MEMBER_INVITED) {
            list_once(status, tl_io_address(replica->io, member.id));
        }
    }
    if (status->member_count < raft.members) {
        list_displaced(replica, status);
    }
    if (raft.members == 0) {
        status->waiting = tl_discovery_admitted;
    }
    if (status->waiting == NULL) {
        status->waiting = tl_moving_waiting(&replica->moving);
    }
    if (takes_part(replica)) {
        describe_role(replica, status);
    }
}

bool tl_replica_is_elected(const struct tl_replica *replica) {
    if (!takes_part(replica)) {
        return false;
    }
    struct tl_io_state raft = tl_io_state(replica->io);
    return replica->read_index.least_term <= raft.term &&
           (raft.role == TL_ROLE_LEADER ? can_lead(replica) : raft.succeeding);
}

uint64_t tl_replica_applied_index(const struct tl_replica *replica) {
    return replica->started ? tl_io_state(replica->io).applied_index : 0;
}

uint64_t tl_replica_leader_epoch(const struct tl_replica *replica) {
    /* A later term ends it on arrival, before tl_replica_run() takes note. */
    bool lasts = replica->in_epoch && replica->epoch_lapses == replica->read_index.lapses;
    return lasts && !replica->self.stopped ? replica->epochs : 0;
}

bool tl_replica_can_propose(const struct tl_replica *replica) {
    return tl_replica_leader_epoch(replica) != 0 && !tl_io_state(replica->io).proposing &&
           tl_io_may_append(replica->io);
}

void tl_replica_propose(struct tl_replica *replica, struct tl_str entry) {
    TL_ASSERT(tl_replica_can_propose(replica));
    tl_io_propose(replica->io, entry);
}

uint64_t tl_replica_committed(const struct tl_replica *replica) {
    return tl_io_state(replica->io).committed - replica->committed_before;
}

uint64_t tl_replica_request_read_index(struct tl_replica *replica) {
    replica->read_index.requested = replica->read_index.begun + 1;
    return replica->read_index.requested;
}

/* Whether a reply may do without a round of its own. None may pass an order to accept the clocks.
 */
static bool may_skip_round(const struct tl_replica *replica) {
    return tl_replica_leader_epoch(replica) != 0 &&
           replica->read_index.confirmed >= replica->read_index.accept_clocks_through;
}

uint64_t tl_replica_request_confirmation(struct tl_replica *replica) {
    uint64_t round = tl_read_index_has_lease(&replica->read_index) && may_skip_round(replica)
                         ? replica->read_index.confirmed
                         : tl_replica_request_read_index(replica);
    if (round > replica->last_confirmation) {
        replica->last_confirmation = round;
    }
    return replica->last_confirmation;
}

void tl_replica_waive_lease(struct tl_replica *replica, bool waived) {
    replica->read_index.wants_lease = replica->uses_lease && !waived;
}

uint64_t tl_replica_confirmed_read_index(const struct tl_replica *replica) {
    const struct tl_read_index *read_index = &replica->read_index;
    if (TL_SABOTAGED("confirmation") && read_index->requested > read_index->confirmed) {
        return read_index->requested;
    }
    return read_index->confirmed;
}

int64_t tl_replica_confirmed_ns(const struct tl_replica *replica) {
    return replica->read_index.confirmed_ns;
}

bool tl_replica_knows(const struct tl_replica *replica, const struct tl_credentials *member) {
    return replica->started && tl_read_index_knows(&replica->read_index, member);
}

bool tl_replica_is_confirmed_by(const struct tl_replica *replica,
                                const struct tl_credentials *member) {
    return may_skip_round(replica) && tl_read_index_is_confirmed_by(&replica->read_index, member);
}

const char *tl_replica_credentials(const struct tl_replica *replica, struct tl_credentials *own) {
    const struct tl_read_index *read_index = &replica->read_index;
    *own = (struct tl_credentials){0};
    if (!replica->started || replica->self.stopped || replica->self.retired ||
        is_claimed(replica)) {
        return NULL;
    }
    uint64_t term = tl_io_state(replica->io).term;
    *own = (struct tl_credentials){replica->self.id, read_index->followed.pass,
                                   read_index->least_term > term ? read_index->least_term : term};
    return read_index->followed.term == own->term
               ? tl_io_address(replica->io, read_index->followed.id)
               : NULL;
}

uint64_t tl_replica_request_catch_up(struct tl_replica *replica) {
    return replica->started ? tl_read_index_request_read(&replica->read_index) : 0;
}

bool tl_replica_has_caught_up(const struct tl_replica *replica, uint64_t ticket) {
    return ticket != 0 && tl_read_tickets_is_served(&replica->read_index.tickets, ticket,
                                                    tl_io_state(replica->io).applied_index);
}

void tl_replica_accept_clocks(struct tl_replica *replica) {
    tl_read_index_accept_clocks(&replica->read_index);
}

void tl_replica_wall_clocks(struct tl_replica *replica, struct tl_wall_clocks *clocks) {
    if (replica->started) {
        tl_read_index_wall_clocks(&replica->read_index, clocks);
    } else {
        *clocks = (struct tl_wall_clocks){.voters = replica->bootstrap.initial.count};
    }
}

/* The voter at `address`, or for NULL the one that has the most of the log and is answering. */
static uint64_t choose_successor(const struct tl_replica *replica, const char *address) {
    struct tl_io_member best = {0};
    for (size_t i = 0; i < tl_io_state(replica->io).members; i++) {
        struct tl_io_member member = tl_io_member(replica->io, i);
        bool suits = address != NULL
                         ? member.id == tl_roster_find(&replica->roster, address).id
                         : tl_read_index_heard(&replica->read_index, member.id,
                                               replica->self.election_timeout_ns) != NULL;
        if (suits && member.role == TL_MEMBER_VOTER && member.id != replica->self.id &&
            member.match_index >= best.match_index) {
            best = member;
        }
    }
    return best.id;
}

bool tl_replica_transfer(struct tl_replica *replica, const char *address, struct tl_fault *fault) {
    if (tl_replica_leader_epoch(replica) == 0) {
        return TL_FAIL(fault, NOT_LEADER, "%s is not the leader: ask the leader to hand over",
                       replica->self.address);
    }
    if (tl_io_state(replica->io).transferee != 0) {
        return TL_FAIL(fault, UNAVAILABLE, "leadership is being handed over already: try again");
    }
    uint64_t successor = choose_successor(replica, address);
    if (successor == 0 && address == NULL) {
        return TL_FAIL(fault, UNAVAILABLE, "no other voter is answering, so none can take over");
    }
    if (successor == 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "\"%.*s\" is not another voter: give an address as the status shows it",
                       TL_SHOWN(tl_str_of(address)));
    }
    tl_io_transfer(replica->io, successor);
    return true;
}

bool tl_replica_is_transferring(const struct tl_replica *replica) {
    return replica->started && tl_io_state(replica->io).transferee != 0;
}

void tl_replica_part(struct tl_replica *replica) {
    if (replica->started) {
        tl_read_index_part(&replica->read_index);
    }
}

void tl_replica_members(const struct tl_replica *replica, struct tl_member_list *list) {
    tl_changes_list(&replica->changes, list);
}

const struct tl_member_state *tl_member_list_find(const struct tl_member_list *list,
                                                  struct tl_str address) {
    for (size_t i = 0; i < list->count; i++) {
        if (tl_str_is(address, list->members[i].address)) {
            return &list->members[i];
        }
    }
    return NULL;
}

bool tl_replica_invite(struct tl_replica *replica, const char *address, struct tl_fault *fault) {
    return tl_changes_invite(&replica->changes, address, fault);
}

bool tl_replica_remove(struct tl_replica *replica, const char *address, struct tl_fault *fault) {
    return tl_replica_remove_id(replica, tl_roster_find(&replica->roster, address).id, fault);
}

bool tl_replica_remove_id(struct tl_replica *replica, uint64_t id, struct tl_fault *fault) {
    return tl_changes_remove(&replica->changes, id, fault);
}

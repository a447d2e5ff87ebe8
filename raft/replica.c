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
    struct tl_store store;
    struct tl_founding founding;
    struct tl_joining joining;
    struct tl_replacing replacing;
    struct tl_io *io;
    struct tl_wall_clock clock;
    int64_t next_complaint_ns;

    bool started; /* the cluster is founded, and what follows is in use */
    struct tl_rounds rounds;
    struct tl_standing standing;
    struct tl_changes changes;

    uint64_t reigns; /* how many have begun */
    bool reigning;
    uint64_t reign_lapses; /* the rounds' count when this one began */
    bool hung;             /* the disk is so late that the others are electing a successor */

    uint64_t committed_before; /* proposals, when this epoch began */
};

/* A reign begins only when no proposal is in flight, so the machine holds all that was proposed. */
static void update_reign(struct tl_replica *replica) {
    struct tl_io_state raft = tl_io_state(replica->io);
    bool fit = replica->rounds.in_touch && !replica->hung && replica->founding.claimant == 0 &&
               raft.may_serve;
    if (replica->reigning && (!fit || replica->reign_lapses != replica->rounds.lapses)) {
        replica->reigning = false;
        tl_log(TL_LOG_INFO, "%s: no longer leading", replica->self.address);
    }
    if (!replica->reigning && fit && !raft.proposing) {
        replica->reigning = true;
        replica->reigns++;
        replica->reign_lapses = replica->rounds.lapses;
        replica->committed_before = raft.committed;
        tl_log(TL_LOG_INFO, "%s: leading in term %" PRIu64, replica->self.address, raft.term);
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

static void route_from_known(struct tl_replica *replica, const struct tl_message *message) {
    const char *sender = tl_io_address(replica->io, message->from);
    if (sender == NULL) {
        if (replica->self.joined_index == 0) {
            complain(replica, "is not from another member");
        }
    } else if (message->kind == TL_MESSAGE_PROBE || message->kind == TL_MESSAGE_ANSWER) {
        tl_rounds_receive(&replica->rounds, sender, message);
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
    /* Whoever it is meant for: every member that a removed node knows may have been replaced. */
    if (kind == TL_MESSAGE_VOTE) {
        tl_standing_dismiss(&replica->standing, message->from);
    }
    if (message->to != replica->self.id && !by_address) {
        complain(replica, "is meant for another member; check where each address leads");
    } else if (message->from == replica->self.id) {
        complain(replica, "is not from another member");
    } else if (kind == TL_MESSAGE_JOIN || kind == TL_MESSAGE_LEAVE) {
        tl_changes_receive(&replica->changes, message);
    } else if (kind == TL_MESSAGE_INTRODUCTION || kind == TL_MESSAGE_REMOVED) {
        tl_standing_receive(&replica->standing, message);
    } else if (kind != TL_MESSAGE_WELCOME && kind != TL_MESSAGE_REFUSAL) {
        route_from_known(replica, message);
    }
}

static void on_received(void *context, struct tl_str bytes) {
    struct tl_replica *replica = context;
    if (replica->self.stopped) {
        return;
    }
    struct tl_message message;
    const char *defect = tl_message_decode(bytes, &message);
    if (defect != NULL) {
        complain(replica, defect);
    } else if (tl_joining_is_pending(&replica->joining)) {
        tl_joining_receive(&replica->joining, &message);
    } else if (message.kind == TL_MESSAGE_HELLO || message.kind == TL_MESSAGE_FOUNDED) {
        tl_founding_receive(&replica->founding, &message);
    } else if (tl_founding_note_claim(&replica->founding, &message)) {
        if (replica->founding.claimant == 0) {
            complain(replica, "is from another cluster, which has a member at this address; stop "
                              "that cluster, or check the --peers and --data of each node");
        }
    } else if (replica->replacing.pending) {
        tl_replacing_receive(&replica->replacing, &message);
    } else if (replica->started && replica->founding.claimant == 0) {
        route(replica, &message);
    }
}

static void on_written(void *context, const char *error) {
    struct tl_replica *replica = context;
    tl_io_written(replica->io, error);
}

/* Only a node that nobody else needs to find may move. */
static void check_address(struct tl_replica *replica) {
    struct tl_self *self = &replica->self;
    const char *own = tl_io_find(replica->io, self->id).address;
    if (own != NULL && tl_io_state(replica->io).members > 1 && strcmp(own, self->address) != 0) {
        tl_self_stop(self, TL_MOVED_FORMAT, self->env->store_name, own, self->address);
    }
}

static void start_if_founded(struct tl_replica *replica) {
    if (replica->self.cluster_id != 0 && !replica->replacing.pending && !replica->self.stopped) {
        replica->started = true;
        replica->self.founders = &replica->founding.founders;
        tl_io_start(replica->io);
        tl_rounds_init(&replica->rounds, replica->io, &replica->clock);
        replica->standing.self = replica->changes.self = &replica->self;
        replica->standing.io = replica->changes.io = replica->io;
        replica->standing.rounds = replica->changes.rounds = &replica->rounds;
        replica->standing.seeds = &replica->joining.seeds;
        check_address(replica);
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

    tl_wall_clock_init(&replica->clock, &replica->self);
    replica->io = tl_io_open(&replica->self, &replica->store, machine, config);
    env->listener = (struct tl_env_listener){replica, on_received, on_written};
    if (tl_joining_open(&replica->joining, &replica->founding, config, fault) &&
        tl_founding_open(&replica->founding, &replica->self, &replica->store, config, fault)) {
        tl_replacing_open(&replica->replacing, &replica->joining);
        start_if_founded(replica);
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
    tl_founding_close(&replica->founding);
    tl_buf_free(&replica->self.outgoing);
    free(replica);
}

int64_t tl_replica_run(struct tl_replica *replica) {
    struct tl_self *self = &replica->self;
    if (!replica->started) {
        tl_wall_clock_read(&replica->clock); /* so that a step settles while the node waits */
        start_if_founded(replica);
    }
    if (replica->started && replica->founding.claimant != 0) {
        update_reign(replica);
        return TL_NEVER;
    }
    int64_t now_ns = tl_self_now_ns(self);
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
                   : tl_founding_run(&replica->founding, now_ns);
    }
    tl_io_run_snapshots(replica->io, now_ns);
    int64_t deadline_ns = tl_standing_run(&replica->standing, now_ns);
    tl_changes_run(&replica->changes, tl_replica_reign(replica), now_ns);
    deadline_ns = tl_min(deadline_ns, tl_rounds_run(&replica->rounds, now_ns));
    replica->hung =
        tl_io_stalled_ns(replica->io, now_ns) > TIMEOUTS_PER_HANG * self->election_timeout_ns &&
        tl_io_state(replica->io).voters > 1;
    update_reign(replica);
    if (tl_replica_reign(replica) != replica->changes.reign) {
        tl_changes_run(&replica->changes, tl_replica_reign(replica), now_ns);
    }
    return tl_min(deadline_ns, tl_io_deadline_ns(replica->io));
}

const char *tl_replica_failure(const struct tl_replica *replica) {
    return replica->self.stopped ? replica->self.failure.message : NULL;
}

static void describe_role(const struct tl_replica *replica, struct tl_replica_status *status) {
    struct tl_io_state raft = tl_io_state(replica->io);
    const struct tl_rounds *rounds = &replica->rounds;
    uint64_t leader = 0;
    if (rounds->least_term > raft.term) {
        leader = rounds->successor;
    } else if (raft.role != TL_ROLE_LEADER) {
        leader = raft.leader;
        status->role = raft.role;
        status->succeeding = raft.succeeding;
    } else if (!rounds->cut_off && !replica->hung) {
        status->role = TL_ROLE_LEADER;
        status->leader = replica->self.address;
        return;
    }
    if (leader == 0 && status->role == TL_ROLE_FOLLOWER) {
        leader = raft.transferee;
    }
    status->leader = tl_io_address(replica->io, leader);
}

static void list_roster(const struct tl_roster *roster, struct tl_replica_status *status) {
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->members[i].role != TL_MEMBER_INVITED) {
            status->members[status->member_count++] = roster->members[i].address;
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
                       : tl_founding_waiting(&replica->founding),
    };
    if (replica->replacing.pending) {
        status->waiting = replica->replacing.waiting.message;
    }
    if (!replica->started) {
        list_roster(&replica->founding.founders, status);
        if (status->member_count == 1) {
            status->members[0] = replica->self.address; /* a cluster of one may have moved */
        }
        return;
    }
    struct tl_io_state raft = tl_io_state(replica->io);
    status->term = raft.term;
    status->applied_index = raft.applied_index;
    status->snapshot_index = raft.snapshot_index;

    if (replica->self.retired) {
        list_roster(&replica->standing.members, status);
        status->leader = replica->standing.leader;
        status->waiting = tl_standing_removed;
        return;
    }
    for (size_t i = 0; i < raft.members; i++) {
        struct tl_io_member member = tl_io_member(replica->io, i);
        if (member.role != TL_MEMBER_INVITED) {
            /* A cluster of one may have moved. */
            status->members[status->member_count++] =
                member.id == replica->self.id ? replica->self.address : member.address;
        }
    }
    if (raft.members == 0) {
        status->waiting = tl_standing_admitted;
    }
    if (!replica->self.stopped && replica->founding.claimant == 0) {
        describe_role(replica, status);
    }
}

uint64_t tl_replica_reign(const struct tl_replica *replica) {
    /* A later term ends it on arrival, before tl_replica_run() takes note. */
    bool lasts = replica->reigning && replica->reign_lapses == replica->rounds.lapses;
    return lasts && !replica->self.stopped ? replica->reigns : 0;
}

bool tl_replica_can_propose(const struct tl_replica *replica) {
    return tl_replica_reign(replica) != 0 && !tl_io_state(replica->io).proposing &&
           tl_io_may_append(replica->io);
}

void tl_replica_propose(struct tl_replica *replica, struct tl_str entry) {
    TL_ASSERT(tl_replica_can_propose(replica));
    tl_io_propose(replica->io, entry);
}

uint64_t tl_replica_committed(const struct tl_replica *replica) {
    return tl_io_state(replica->io).committed - replica->committed_before;
}

uint64_t tl_replica_request_round(struct tl_replica *replica) {
    replica->rounds.requested = replica->rounds.begun + 1;
    return replica->rounds.requested;
}

uint64_t tl_replica_confirmed_round(const struct tl_replica *replica) {
    const struct tl_rounds *rounds = &replica->rounds;
    if (TL_SABOTAGED("confirmation") && rounds->requested > rounds->confirmed) {
        return rounds->requested;
    }
    return rounds->confirmed;
}

uint64_t tl_replica_request_read(struct tl_replica *replica) {
    return replica->started ? tl_rounds_request_read(&replica->rounds) : 0;
}

bool tl_replica_has_caught_up(const struct tl_replica *replica, uint64_t ticket) {
    return ticket != 0 && tl_read_tickets_is_served(&replica->rounds.tickets, ticket,
                                                    tl_io_state(replica->io).applied_index);
}

void tl_replica_accept_clocks(struct tl_replica *replica) {
    tl_rounds_accept_clocks(&replica->rounds);
}

void tl_replica_wall_clocks(struct tl_replica *replica, struct tl_wall_clocks *clocks) {
    if (replica->started) {
        tl_rounds_wall_clocks(&replica->rounds, clocks);
    } else {
        *clocks = (struct tl_wall_clocks){.voters = replica->founding.founders.count};
    }
}

/* The voter at `address`, or for NULL the one that has the most of the log and is answering. */
static uint64_t choose_successor(const struct tl_replica *replica, const char *address) {
    struct tl_io_member best = {0};
    for (size_t i = 0; i < tl_io_state(replica->io).members; i++) {
        struct tl_io_member member = tl_io_member(replica->io, i);
        bool suits = address != NULL ? strcmp(member.address, address) == 0
                                     : tl_rounds_heard(&replica->rounds, member.id,
                                                       replica->self.election_timeout_ns) != NULL;
        if (suits && member.role == TL_MEMBER_VOTER && member.id != replica->self.id &&
            member.match_index >= best.match_index) {
            best = member;
        }
    }
    return best.id;
}

bool tl_replica_transfer(struct tl_replica *replica, const char *address, struct tl_fault *fault) {
    if (tl_replica_reign(replica) == 0) {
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
        tl_rounds_part(&replica->rounds);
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
    return tl_changes_remove(&replica->changes, address, fault);
}

#include "raft/adapter/read_index.h"

#include "base/number.h"
#include "base/sabotage.h"
#include "raft/adapter/io_private.h"

#define IDLE_INTERVAL_MAX_NS (100 * TL_MILLISECOND_NS)
#define READING_AGE_MAX_NS (2 * TL_SECOND_NS)
#define SPARING_NS (500 * TL_MICROSECOND_NS)

enum { IDLE_ROUNDS_PER_TIMEOUT = 3, REPEATS_PER_TIMEOUT = 10, TIMEOUTS_PER_LAPSE = 2 };

void tl_read_index_init(struct tl_read_index *read_index, struct tl_io *io,
                        struct tl_wall_clock *clock) {
    struct tl_env *env = io->self->env;
    *read_index = (struct tl_read_index){.io = io, .incarnation = env->random(env), .clock = clock};
    /* Tickets start at a random number, so a grant to an earlier process counts for nothing. The
     * grant of the one drawn here lets the leader release this node from that one's promises. */
    uint64_t first = read_index->incarnation / 2;
    read_index->tickets =
        (struct tl_read_tickets){.drawn = first + 1, .granted = first, .served = first};
}

static bool is_own_ticket(const struct tl_read_index *read_index, uint64_t ticket) {
    return ticket > read_index->incarnation / 2 && ticket <= read_index->tickets.drawn;
}

/* One grant is kept until it is served, so later ones cannot keep moving its index away. */
static void note_grant(struct tl_read_tickets *tickets, uint64_t ticket, uint64_t index,
                       uint64_t applied) {
    if (applied < tickets->index) {
        return;
    }
    tickets->served = tickets->granted;
    if (ticket > tickets->granted && ticket <= tickets->drawn) {
        tickets->granted = ticket;
        tickets->index = index;
    }
}

bool tl_read_tickets_is_served(const struct tl_read_tickets *tickets, uint64_t ticket,
                               uint64_t applied) {
    return ticket <= (applied >= tickets->index ? tickets->granted : tickets->served);
}

static void lose_touch(struct tl_read_index *read_index) {
    read_index->lapses += read_index->in_touch;
    read_index->in_touch = false;
    read_index->lease = (struct tl_leader_lease){0};
    read_index->in_flight = false;
}

static void follow_role(struct tl_read_index *read_index) {
    const struct raft *raft = &read_index->io->raft;
    bool leads = raft->state == RAFT_LEADER && raft->current_term >= read_index->least_term;
    uint64_t term = leads ? raft->current_term : 0;
    if (term != read_index->term) {
        lose_touch(read_index);
        read_index->term = term;
        read_index->cut_off = false;
    }
}

const struct tl_ack *tl_read_index_ack(const struct tl_read_index *read_index, uint64_t id) {
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        if (read_index->acks[i].id == id) {
            return &read_index->acks[i];
        }
    }
    return NULL;
}

/* The member's own place, or else one that no member has. */
static struct tl_ack *place_ack(struct tl_read_index *read_index, uint64_t id) {
    const struct tl_ack *own = tl_read_index_ack(read_index, id);
    if (own != NULL) {
        return &read_index->acks[own - read_index->acks];
    }
    struct tl_ack *vacant = read_index->acks;
    while (tl_library_member(&read_index->io->raft, vacant->id) != NULL) {
        vacant++;
    }
    *vacant = (struct tl_ack){0};
    return vacant;
}

static void count_acks(struct tl_read_index *read_index) {
    const struct raft *raft = &read_index->io->raft;
    size_t acks = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        const struct tl_ack *ack = tl_read_index_ack(read_index, member->id);
        bool acked = ack != NULL && ack->round == read_index->begun;
        acks += member->role == RAFT_VOTER && (member->id == raft->id || acked);
    }
    if (acks > tl_library_voters(raft) / 2) {
        for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
            read_index->acks[i].confirmed = read_index->acks[i].round == read_index->begun;
        }
        read_index->confirmed = read_index->begun;
        read_index->confirmed_ns = read_index->begun_ns;
        read_index->in_flight = false;
        read_index->in_touch = true;
        read_index->cut_off = false;
    }
}

/* A new leader's commit index may lag until its barrier entry is applied (section 6.4). */
static bool knows_commits(const struct tl_read_index *read_index) {
    return tl_guards_may_serve(read_index->io);
}

static uint64_t pass_for(struct tl_read_index *read_index, uint64_t id) {
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        if (read_index->passes[i].id == id) {
            return read_index->passes[i].pass;
        }
    }
    struct tl_credentials *vacant = read_index->passes;
    while (tl_library_member(&read_index->io->raft, vacant->id) != NULL) {
        vacant++;
    }
    struct tl_env *env = read_index->io->self->env;
    *vacant = (struct tl_credentials){.id = id, .pass = env->random(env)};
    return vacant->pass;
}

bool tl_read_index_knows(const struct tl_read_index *read_index,
                         const struct tl_credentials *member) {
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        if (read_index->passes[i].id == member->id) {
            return read_index->passes[i].pass == member->pass &&
                   tl_library_member(&read_index->io->raft, member->id) != NULL;
        }
    }
    return false;
}

bool tl_read_index_is_confirmed_by(const struct tl_read_index *read_index,
                                   const struct tl_credentials *member) {
    const struct raft *raft = &read_index->io->raft;
    const struct raft_server *own = tl_library_member(raft, raft->id);
    const struct raft_server *other = tl_library_member(raft, member->id);
    size_t acks = (size_t)(own != NULL && own->role == RAFT_VOTER) +
                  (other != NULL && other != own && other->role == RAFT_VOTER);
    return raft->state == RAFT_LEADER && member->term == raft->current_term &&
           member->term == read_index->term &&
           (acks > tl_library_voters(raft) / 2 || TL_SABOTAGED("gateway_majority"));
}

bool tl_read_index_has_lease(const struct tl_read_index *read_index) {
    const struct tl_io *io = read_index->io;
    return read_index->wants_lease && io->raft.current_term == read_index->term &&
           tl_leader_lease_holds(&read_index->lease, io->self, &io->raft);
}

static void send_probes(struct tl_read_index *read_index, int64_t now_ns) {
    const struct raft *raft = &read_index->io->raft;
    struct tl_message probe = {
        .kind = TL_MESSAGE_PROBE,
        .term = read_index->term,
        .probe = {.incarnation = read_index->incarnation,
                  .round = read_index->begun,
                  .accept_clock = read_index->begun <= read_index->accept_clocks_through,
                  .stalled = tl_io_stalled_ns(read_index->io, now_ns) > 0,
                  .read_index = raft->commit_index,
                  .asks_promise = read_index->lease.asked},
    };
    /* The next round would not tell the others to accept their clocks. */
    read_index->spared = now_ns < read_index->sent_ns + SPARING_NS && !probe.probe.accept_clock;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        const struct tl_ack *ack = tl_read_index_ack(read_index, member->id);
        bool wanted = !read_index->spared || (ack != NULL && ack->confirmed);
        if (wanted && member->role != RAFT_SPARE && member->id != raft->id) {
            probe.to = member->id;
            probe.probe.pass = pass_for(read_index, member->id);
            probe.probe.match_index = tl_library_match_index(raft, member->id);
            probe.probe.read_ticket =
                ack != NULL && knows_commits(read_index) ? ack->read.granted : 0;
            tl_self_tell(read_index->io->self, member->address, probe, NULL);
        }
    }
    read_index->sent_ns = read_index->spared ? read_index->sent_ns : now_ns;
}

static void begin(struct tl_read_index *read_index, int64_t now_ns) {
    read_index->begun++;
    read_index->begun_ns = now_ns;
    read_index->in_flight = true;
    tl_leader_lease_begin_round(&read_index->lease, read_index->io->self, read_index->wants_lease);
    send_probes(read_index, now_ns);
    count_acks(read_index);
}

/* One round confirms a ticket, and the probes of the next carry the grant. */
static void run_grant(struct tl_read_index *read_index, struct tl_read_grant *grant) {
    uint64_t granted = grant->granted;
    if (grant->pending != 0 && read_index->confirmed >= grant->round) {
        grant->granted = grant->pending;
        grant->pending = 0;
    }
    if (grant->pending == 0 && grant->shown != 0 && grant->shown != grant->granted) {
        grant->pending = grant->shown;
        read_index->requested = grant->round = read_index->begun + 1;
    } else if (grant->granted != granted) {
        read_index->requested = read_index->begun + 1;
    }
}

static void grant_reads(struct tl_read_index *read_index) {
    const struct raft *raft = &read_index->io->raft;
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        run_grant(read_index, &read_index->acks[i].read);
    }
    run_grant(read_index, &read_index->own_read);
    if (knows_commits(read_index)) {
        note_grant(&read_index->tickets, read_index->own_read.granted, raft->commit_index,
                   read_index->io->fsm.applied_index);
    }
}

static int64_t due_ns(const struct tl_read_index *read_index, int64_t repeat_ns, int64_t idle_ns) {
    return read_index->sent_ns + (read_index->spared      ? SPARING_NS
                                  : read_index->in_flight ? repeat_ns
                                                          : idle_ns);
}

int64_t tl_read_index_run(struct tl_read_index *read_index, int64_t now_ns) {
    follow_role(read_index);
    if (read_index->term == 0) {
        return TL_NEVER;
    }
    int64_t timeout_ns = read_index->io->self->election_timeout_ns;
    int64_t idle_ns = tl_min(timeout_ns / IDLE_ROUNDS_PER_TIMEOUT, IDLE_INTERVAL_MAX_NS);
    int64_t repeat_ns = tl_min(timeout_ns / REPEATS_PER_TIMEOUT, IDLE_INTERVAL_MAX_NS);
    if (read_index->in_flight && tl_io_is_changing(read_index->io)) {
        count_acks(read_index); /* the voter that it waits for may be gone */
    }
    if (read_index->in_flight && now_ns - read_index->begun_ns >= TIMEOUTS_PER_LAPSE * timeout_ns) {
        lose_touch(read_index);
        read_index->cut_off = true;
    }
    grant_reads(read_index);
    if (!read_index->in_flight &&
        (read_index->requested > read_index->begun || !read_index->in_touch ||
         now_ns - read_index->sent_ns >= idle_ns)) {
        begin(read_index, now_ns);
        grant_reads(read_index); /* a sole voter has confirmed it already */
    } else if (now_ns >= due_ns(read_index, repeat_ns, idle_ns)) {
        send_probes(read_index, now_ns);
    }
    return due_ns(read_index, repeat_ns, idle_ns);
}

static void send_ack(struct tl_read_index *read_index, const char *address, struct tl_message ack,
                     int64_t now_ns) {
    struct tl_self *self = read_index->io->self;
    ack.term = read_index->io->raft.current_term;
    ack.probe.wall_ns = tl_wall_clock_read(read_index->clock);
    ack.probe.read_ticket =
        read_index->tickets.drawn > read_index->tickets.granted ? read_index->tickets.drawn : 0;
    ack.probe.stalled = read_index->parting || tl_io_stalled_ns(read_index->io, now_ns) > 0;
    ack.probe.promise_ns = (uint64_t)tl_promise_left_ns(&read_index->io->promise, self);
    tl_self_tell(self, address, ack, NULL);
}

static void on_probe(struct tl_read_index *read_index, const char *sender,
                     const struct tl_message *probe, int64_t now_ns) {
    const struct raft *raft = &read_index->io->raft;
    if (!tl_losses_check_self(read_index->io, probe)) {
        return;
    }
    struct tl_message ack = {.kind = TL_MESSAGE_ACK, .to = probe->from, .probe = probe->probe};
    ack.probe.pass = 0;
    if (probe->term >= read_index->followed.term) {
        read_index->followed = (struct tl_credentials){probe->from, probe->probe.pass, probe->term};
    }
    note_grant(&read_index->tickets, probe->probe.read_ticket, probe->probe.read_index,
               read_index->io->fsm.applied_index);
    if (probe->probe.accept_clock && probe->term >= raft->current_term) {
        tl_wall_clock_accept(read_index->clock);
    }
    if (probe->term == raft->current_term) {
        /* It promises only where the probe restarts its election timer, so never as a candidate. */
        bool is_heartbeat = tl_io_leader(read_index->io) == probe->from && !probe->probe.stalled;
        tl_promise_follow(&read_index->io->promise, read_index->io->self, probe,
                          is_own_ticket(read_index, probe->probe.read_ticket), is_heartbeat);
        read_index->own_ack = ack;
        if (is_heartbeat) {
            read_index->io->timer_start_ns = now_ns;
        }
    }
    send_ack(read_index, sender, ack, now_ns);
}

/* Repeats the latest ack, so that the leader need not probe to learn of a ticket or a shutdown. */
static void ack_again(struct tl_read_index *read_index) {
    struct tl_io *io = read_index->io;
    const char *leader = tl_io_address(io, read_index->own_ack.to);
    if (leader != NULL && read_index->own_ack.to == tl_io_leader(io)) {
        send_ack(read_index, leader, read_index->own_ack, tl_self_now_ns(io->self));
    }
}

void tl_read_index_part(struct tl_read_index *read_index) {
    read_index->parting = true;
    ack_again(read_index);
}

uint64_t tl_read_index_request_read(struct tl_read_index *read_index) {
    read_index->own_read.shown = ++read_index->tickets.drawn;
    ack_again(read_index);
    return read_index->tickets.drawn;
}

static void on_ack(struct tl_read_index *read_index, const struct tl_message *message,
                   int64_t now_ns) {
    struct tl_follower *follower = tl_io_follower(read_index->io, message->from);
    if (follower == NULL || message->term != read_index->term ||
        message->probe.incarnation != read_index->incarnation ||
        message->probe.round > read_index->begun) {
        return;
    }
    struct tl_ack *ack = place_ack(read_index, message->from);
    if (message->probe.round < ack->round) {
        return;
    }
    /* The clock was read before now, so the offset errs only on the low side. */
    *ack = (struct tl_ack){
        .id = message->from,
        .round = message->probe.round,
        .heard_ns = now_ns,
        .wall_offset_ns = tl_sub_clamped(message->probe.wall_ns, now_ns),
        .stalled = message->probe.stalled,
        .promised = message->probe.promise_ns > 0,
        .confirmed = ack->confirmed,
        .read = ack->read,
    };
    ack->read.shown = message->probe.read_ticket;
    if (ack->round == read_index->begun) {
        tl_leader_lease_count(&read_index->lease, (size_t)(ack - read_index->acks), message);
    }
    if (!message->probe.stalled) {
        follower->heard_ns = now_ns;
    }
    if (read_index->in_flight) {
        count_acks(read_index);
    }
}

/* A probe shows that a majority has reached its term. An ack's term may be that of a lone
 * candidate, which the others never reach, so it rules out the present term and no more. */
static void note_term(struct tl_read_index *read_index, const struct tl_message *message) {
    if (read_index->term != 0 && message->term > read_index->term) {
        tl_io_step_down(read_index->io, message->from, message->term);
        read_index->least_term = read_index->term + 1;
        read_index->successor = 0;
    }
    if (message->kind == TL_MESSAGE_PROBE && message->term >= read_index->least_term) {
        read_index->least_term = message->term;
        read_index->successor = message->from;
    }
    follow_role(read_index);
}

void tl_read_index_receive(struct tl_read_index *read_index, const char *sender,
                           const struct tl_message *message) {
    int64_t now_ns = tl_self_now_ns(read_index->io->self);
    note_term(read_index, message);
    if (message->kind == TL_MESSAGE_PROBE) {
        on_probe(read_index, sender, message, now_ns);
    } else {
        on_ack(read_index, message, now_ns);
    }
}

static const struct tl_ack *heard_since(const struct tl_read_index *read_index, uint64_t id,
                                        int64_t since_ns) {
    const struct tl_ack *ack = tl_read_index_ack(read_index, id);
    return ack != NULL && ack->heard_ns >= since_ns ? ack : NULL;
}

const struct tl_ack *tl_read_index_heard(const struct tl_read_index *read_index, uint64_t id,
                                         int64_t age_ns) {
    return heard_since(read_index, id, tl_self_now_ns(read_index->io->self) - age_ns);
}

void tl_read_index_accept_clocks(struct tl_read_index *read_index) {
    tl_wall_clock_accept(read_index->clock);
    read_index->requested = read_index->accept_clocks_through = read_index->begun + 1;
}

void tl_read_index_wall_clocks(struct tl_read_index *read_index, struct tl_wall_clocks *clocks) {
    const struct raft *raft = &read_index->io->raft;
    struct tl_env *env = read_index->io->self->env;
    /* First, so that a pause between the two understates. */
    int64_t wall_ns = tl_wall_clock_read(read_index->clock);
    int64_t now_ns = env->monotonic_ns(env);
    clocks->count = 0;
    clocks->voters = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        if (member->role != RAFT_VOTER) {
            continue;
        }
        clocks->voters++;
        const struct tl_ack *ack = heard_since(read_index, member->id, now_ns - READING_AGE_MAX_NS);
        if (member->id == raft->id) {
            clocks->offsets_ns[clocks->count++] = tl_sub_clamped(wall_ns, now_ns);
        } else if (ack != NULL) {
            clocks->offsets_ns[clocks->count++] = ack->wall_offset_ns;
        }
    }
}

#include "raft/adapter/read_index.h"

#include "base/number.h"
#include "raft/adapter/io_private.h"
#include "raft/adapter/losses.h"

#define IDLE_INTERVAL_MAX_NS (100 * TL_MILLISECOND_NS)
#define READING_AGE_MAX_NS (2 * TL_SECOND_NS)

enum { IDLE_ROUNDS_PER_TIMEOUT = 3, REPEATS_PER_TIMEOUT = 10, TIMEOUTS_PER_LAPSE = 2 };

void tl_rounds_init(struct tl_rounds *rounds, struct tl_io *io, struct tl_wall_clock *clock) {
    struct tl_env *env = io->self->env;
    *rounds = (struct tl_rounds){.io = io, .incarnation = env->random(env), .clock = clock};
    tl_read_tickets_init(&rounds->tickets, rounds->incarnation);
}

static void lose_touch(struct tl_rounds *rounds) {
    rounds->lapses += rounds->in_touch;
    rounds->in_touch = false;
    rounds->in_flight = false;
}

static void follow_role(struct tl_rounds *rounds) {
    const struct raft *raft = &rounds->io->raft;
    bool leads = raft->state == RAFT_LEADER && raft->current_term >= rounds->least_term;
    uint64_t term = leads ? raft->current_term : 0;
    if (term != rounds->term) {
        lose_touch(rounds);
        rounds->term = term;
        rounds->cut_off = false;
    }
}

static const struct tl_witness *find_witness(const struct tl_rounds *rounds, uint64_t id) {
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        if (rounds->witnesses[i].id == id) {
            return &rounds->witnesses[i];
        }
    }
    return NULL;
}

/* The member's own place, or else one that no member has. */
static struct tl_witness *place_witness(struct tl_rounds *rounds, uint64_t id) {
    const struct tl_witness *own = find_witness(rounds, id);
    if (own != NULL) {
        return &rounds->witnesses[own - rounds->witnesses];
    }
    struct tl_witness *vacant = rounds->witnesses;
    while (tl_library_member(&rounds->io->raft, vacant->id) != NULL) {
        vacant++;
    }
    *vacant = (struct tl_witness){0};
    return vacant;
}

static void count_answers(struct tl_rounds *rounds) {
    const struct raft *raft = &rounds->io->raft;
    size_t answers = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        const struct tl_witness *witness = find_witness(rounds, member->id);
        bool answered = witness != NULL && witness->round == rounds->begun;
        answers += member->role == RAFT_VOTER && (member->id == raft->id || answered);
    }
    if (answers > tl_library_voters(raft) / 2) {
        rounds->confirmed = rounds->begun;
        rounds->in_flight = false;
        rounds->in_touch = true;
        rounds->cut_off = false;
    }
}

/* A new leader's commit index may lag until its barrier is applied. */
static bool knows_commits(const struct tl_rounds *rounds) {
    return tl_guards_may_serve(&rounds->io->guards, &rounds->io->raft);
}

static void send_probes(struct tl_rounds *rounds, int64_t now_ns) {
    const struct raft *raft = &rounds->io->raft;
    struct tl_message probe = {
        .kind = TL_MESSAGE_PROBE,
        .term = rounds->term,
        .probe = {.incarnation = rounds->incarnation,
                  .round = rounds->begun,
                  .accept_clock = rounds->begun <= rounds->accept_clocks_through,
                  .stalled = tl_io_stalled_ns(rounds->io, now_ns) > 0,
                  .read_index = raft->commit_index},
    };
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        if (member->role != RAFT_SPARE && member->id != raft->id) {
            probe.to = member->id;
            probe.probe.match_index = raft->leader_state.progress[i].match_index;
            const struct tl_witness *witness = find_witness(rounds, member->id);
            probe.probe.read_ticket =
                witness != NULL && knows_commits(rounds) ? witness->read.granted : 0;
            tl_self_compose(rounds->io->self, probe);
            tl_self_send(rounds->io->self, member->address, TL_LANE_URGENT);
        }
    }
    rounds->sent_ns = now_ns;
}

static void begin(struct tl_rounds *rounds, int64_t now_ns) {
    rounds->begun++;
    rounds->begun_ns = now_ns;
    rounds->in_flight = true;
    send_probes(rounds, now_ns);
    count_answers(rounds);
}

/* One round confirms a ticket, and the probes of the next carry the grant. */
static void run_grant(struct tl_rounds *rounds, struct tl_read_grant *grant) {
    uint64_t granted = grant->granted;
    if (tl_read_grant_run(grant, rounds->begun, rounds->confirmed) || grant->granted != granted) {
        rounds->requested = rounds->begun + 1;
    }
}

static void grant_reads(struct tl_rounds *rounds) {
    const struct raft *raft = &rounds->io->raft;
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        run_grant(rounds, &rounds->witnesses[i].read);
    }
    run_grant(rounds, &rounds->own_read);
    if (knows_commits(rounds)) {
        tl_read_tickets_note(&rounds->tickets, rounds->own_read.granted, raft->commit_index,
                             raft->last_applied);
    }
}

int64_t tl_rounds_run(struct tl_rounds *rounds, int64_t now_ns) {
    follow_role(rounds);
    if (rounds->term == 0) {
        return TL_NEVER;
    }
    int64_t timeout_ns = rounds->io->self->election_timeout_ns;
    int64_t idle_ns = tl_min(timeout_ns / IDLE_ROUNDS_PER_TIMEOUT, IDLE_INTERVAL_MAX_NS);
    int64_t repeat_ns = tl_min(timeout_ns / REPEATS_PER_TIMEOUT, IDLE_INTERVAL_MAX_NS);
    if (rounds->in_flight && rounds->io->raft.configuration_uncommitted_index != 0) {
        count_answers(rounds); /* the voter that it waits for may be gone */
    }
    if (rounds->in_flight && now_ns - rounds->begun_ns >= TIMEOUTS_PER_LAPSE * timeout_ns) {
        lose_touch(rounds);
        rounds->cut_off = true;
    }
    grant_reads(rounds);
    if (rounds->in_flight) {
        if (now_ns - rounds->sent_ns >= repeat_ns) {
            send_probes(rounds, now_ns);
        }
    } else if (rounds->requested > rounds->begun || !rounds->in_touch ||
               now_ns - rounds->sent_ns >= idle_ns) {
        begin(rounds, now_ns);
        grant_reads(rounds); /* a sole voter has confirmed it already */
    }
    return rounds->sent_ns + (rounds->in_flight ? repeat_ns : idle_ns);
}

static void send_answer(struct tl_rounds *rounds, const char *address, struct tl_message answer,
                        int64_t now_ns) {
    struct tl_self *self = rounds->io->self;
    answer.term = rounds->io->raft.current_term;
    answer.probe.wall_ns = tl_wall_clock_read(rounds->clock);
    answer.probe.read_ticket =
        rounds->tickets.drawn > rounds->tickets.granted ? rounds->tickets.drawn : 0;
    answer.probe.stalled = rounds->parting || tl_io_stalled_ns(rounds->io, now_ns) > 0;
    tl_self_tell(self, address, answer, NULL);
}

static void on_probe(struct tl_rounds *rounds, const char *sender, const struct tl_message *probe,
                     int64_t now_ns) {
    struct raft *raft = &rounds->io->raft;
    if (!tl_losses_check_self(raft, rounds->io->self, probe)) {
        return;
    }
    struct tl_message answer = {
        .kind = TL_MESSAGE_ANSWER, .to = probe->from, .probe = probe->probe};
    tl_read_tickets_note(&rounds->tickets, probe->probe.read_ticket, probe->probe.read_index,
                         raft->last_applied);
    if (probe->probe.accept_clock && probe->term >= raft->current_term) {
        tl_wall_clock_accept(rounds->clock);
    }
    send_answer(rounds, sender, answer, now_ns);
    if (probe->term != raft->current_term) {
        return;
    }
    rounds->answer = answer;
    if (raft->state == RAFT_FOLLOWER && raft->follower_state.current_leader.id == probe->from &&
        !probe->probe.stalled) {
        raft->election_timer_start = (raft_time)(now_ns / TL_MILLISECOND_NS);
    }
}

/* Tells the leader some news without waiting for its next probe. */
static void answer_again(struct tl_rounds *rounds) {
    struct tl_io *io = rounds->io;
    const char *leader = tl_io_address(io, rounds->answer.to);
    if (leader != NULL && rounds->answer.to == tl_library_leader(&io->raft)) {
        send_answer(rounds, leader, rounds->answer, tl_self_now_ns(io->self));
    }
}

void tl_rounds_part(struct tl_rounds *rounds) {
    rounds->parting = true;
    answer_again(rounds);
}

uint64_t tl_rounds_request_read(struct tl_rounds *rounds) {
    rounds->own_read.shown = ++rounds->tickets.drawn;
    answer_again(rounds);
    return rounds->tickets.drawn;
}

static void on_answer(struct tl_rounds *rounds, const struct tl_message *answer, int64_t now_ns) {
    struct raft_progress *progress = tl_library_progress(&rounds->io->raft, answer->from);
    if (progress == NULL || answer->term != rounds->term ||
        answer->probe.incarnation != rounds->incarnation || answer->probe.round > rounds->begun) {
        return;
    }
    struct tl_witness *witness = place_witness(rounds, answer->from);
    if (answer->probe.round < witness->round) {
        return;
    }
    /* The clock was read before now, so the offset errs only on the low side. */
    *witness = (struct tl_witness){
        .id = answer->from,
        .round = answer->probe.round,
        .heard_ns = now_ns,
        .wall_offset_ns = tl_sub_clamped(answer->probe.wall_ns, now_ns),
        .stalled = answer->probe.stalled,
        .read = witness->read,
    };
    witness->read.shown = answer->probe.read_ticket;
    if (!answer->probe.stalled) {
        progress->recent_recv = true;
    }
    if (rounds->in_flight) {
        count_answers(rounds);
    }
}

/* A probe shows that a majority has reached its term. An answer's term may be that of a lone
 * candidate, which the others never reach, so it rules out the present term and no more. */
static void note_term(struct tl_rounds *rounds, const struct tl_message *message) {
    if (rounds->term != 0 && message->term > rounds->term) {
        tl_io_step_down(rounds->io, message->from, message->term);
        rounds->least_term = rounds->term + 1;
        rounds->successor = 0;
    }
    if (message->kind == TL_MESSAGE_PROBE && message->term >= rounds->least_term) {
        rounds->least_term = message->term;
        rounds->successor = message->from;
    }
    follow_role(rounds);
}

void tl_rounds_receive(struct tl_rounds *rounds, const char *sender,
                       const struct tl_message *message) {
    int64_t now_ns = tl_self_now_ns(rounds->io->self);
    note_term(rounds, message);
    if (message->kind == TL_MESSAGE_PROBE) {
        on_probe(rounds, sender, message, now_ns);
    } else {
        on_answer(rounds, message, now_ns);
    }
}

static const struct tl_witness *heard_since(const struct tl_rounds *rounds, uint64_t id,
                                            int64_t since_ns) {
    const struct tl_witness *witness = find_witness(rounds, id);
    return witness != NULL && witness->heard_ns >= since_ns ? witness : NULL;
}

const struct tl_witness *tl_rounds_heard(const struct tl_rounds *rounds, uint64_t id,
                                         int64_t age_ns) {
    return heard_since(rounds, id, tl_self_now_ns(rounds->io->self) - age_ns);
}

void tl_rounds_accept_clocks(struct tl_rounds *rounds) {
    tl_wall_clock_accept(rounds->clock);
    rounds->requested = rounds->accept_clocks_through = rounds->begun + 1;
}

void tl_rounds_wall_clocks(struct tl_rounds *rounds, struct tl_wall_clocks *clocks) {
    const struct raft *raft = &rounds->io->raft;
    struct tl_env *env = rounds->io->self->env;
    /* First, so that a pause between the two understates. */
    int64_t wall_ns = tl_wall_clock_read(rounds->clock);
    int64_t now_ns = env->monotonic_ns(env);
    clocks->count = 0;
    clocks->voters = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        if (member->role != RAFT_VOTER) {
            continue;
        }
        clocks->voters++;
        const struct tl_witness *witness =
            heard_since(rounds, member->id, now_ns - READING_AGE_MAX_NS);
        if (member->id == raft->id) {
            clocks->offsets_ns[clocks->count++] = tl_sub_clamped(wall_ns, now_ns);
        } else if (witness != NULL) {
            clocks->offsets_ns[clocks->count++] = witness->wall_offset_ns;
        }
    }
}

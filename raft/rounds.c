#include "raft/rounds.h"

#include "base/number.h"

#define IDLE_INTERVAL_MAX_NS (100 * TL_MILLISECOND_NS)
#define READING_AGE_MAX_NS (2 * TL_SECOND_NS)

enum { IDLE_ROUNDS_PER_TIMEOUT = 3, REPEATS_PER_TIMEOUT = 10, TIMEOUTS_PER_LAPSE = 2 };

void tl_rounds_init(struct tl_rounds *rounds, struct tl_io *io) {
    struct tl_env *env = io->self->env;
    *rounds = (struct tl_rounds){.io = io, .incarnation = env->random(env)};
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

static void count_answers(struct tl_rounds *rounds) {
    const struct raft *raft = &rounds->io->raft;
    size_t answers = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        const struct tl_witness *witness = &rounds->witnesses[i];
        bool answered = witness->id == member->id && witness->round == rounds->begun;
        answers += member->role == RAFT_VOTER && (member->id == raft->id || answered);
    }
    if (answers > tl_library_voters(raft) / 2) {
        rounds->confirmed = rounds->begun;
        rounds->in_flight = false;
        rounds->in_touch = true;
        rounds->cut_off = false;
    }
}

static void send_probes(struct tl_rounds *rounds, int64_t now_ns) {
    const struct raft *raft = &rounds->io->raft;
    struct tl_message probe = {
        .kind = TL_MESSAGE_PROBE,
        .term = rounds->term,
        .probe = {.incarnation = rounds->incarnation,
                  .round = rounds->begun,
                  .stalled = tl_io_stalled_ns(rounds->io, now_ns) > 0},
    };
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        if (member->role == RAFT_VOTER && member->id != raft->id) {
            probe.to = member->id;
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

int64_t tl_rounds_run(struct tl_rounds *rounds, int64_t now_ns) {
    follow_role(rounds);
    if (rounds->term == 0) {
        return TL_NEVER;
    }
    int64_t timeout_ns = rounds->io->self->election_timeout_ns;
    int64_t idle_ns = tl_min(timeout_ns / IDLE_ROUNDS_PER_TIMEOUT, IDLE_INTERVAL_MAX_NS);
    int64_t repeat_ns = tl_min(timeout_ns / REPEATS_PER_TIMEOUT, IDLE_INTERVAL_MAX_NS);
    if (rounds->in_flight && now_ns - rounds->begun_ns >= TIMEOUTS_PER_LAPSE * timeout_ns) {
        lose_touch(rounds);
        rounds->cut_off = true;
    }
    if (rounds->in_flight) {
        if (now_ns - rounds->sent_ns >= repeat_ns) {
            send_probes(rounds, now_ns);
        }
    } else if (rounds->requested > rounds->begun || !rounds->in_touch ||
               now_ns - rounds->sent_ns >= idle_ns) {
        begin(rounds, now_ns);
    }
    return rounds->sent_ns + (rounds->in_flight ? repeat_ns : idle_ns);
}

static void on_probe(struct tl_rounds *rounds, const struct raft_server *sender,
                     const struct tl_message *probe, int64_t now_ns) {
    struct tl_self *self = rounds->io->self;
    struct raft *raft = &rounds->io->raft;
    struct tl_message answer = *probe;
    answer.kind = TL_MESSAGE_ANSWER;
    answer.to = sender->id;
    answer.term = raft->current_term;
    answer.probe.wall_ns = self->env->wall_ns(self->env);
    answer.probe.stalled = tl_io_stalled_ns(rounds->io, now_ns) > 0;
    tl_self_compose(self, answer);
    tl_self_send(self, sender->address, TL_LANE_URGENT);

    if (raft->state == RAFT_FOLLOWER && probe->term == raft->current_term &&
        raft->follower_state.current_leader.id == sender->id && !probe->probe.stalled) {
        raft->election_timer_start = (raft_time)(now_ns / TL_MILLISECOND_NS);
    }
}

static void on_answer(struct tl_rounds *rounds, const struct raft_server *sender,
                      const struct tl_message *answer, int64_t now_ns) {
    const struct raft *raft = &rounds->io->raft;
    struct tl_witness *witness = &rounds->witnesses[tl_library_place(raft, sender)];
    if (answer->term != rounds->term || answer->probe.incarnation != rounds->incarnation ||
        answer->probe.round > rounds->begun || answer->probe.round < witness->round) {
        return;
    }
    /* The clock was read before now, so the offset errs only on the low side. */
    *witness = (struct tl_witness){
        .id = sender->id,
        .round = answer->probe.round,
        .heard_ns = now_ns,
        .wall_offset_ns = tl_sub_clamped(answer->probe.wall_ns, now_ns),
    };
    if (!answer->probe.stalled) {
        tl_library_progress(raft, sender->id)->recent_recv = true;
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

void tl_rounds_receive(struct tl_rounds *rounds, const struct raft_server *sender,
                       const struct tl_message *message) {
    int64_t now_ns = tl_self_now_ns(rounds->io->self);
    note_term(rounds, message);
    if (message->kind == TL_MESSAGE_PROBE) {
        on_probe(rounds, sender, message, now_ns);
    } else {
        on_answer(rounds, sender, message, now_ns);
    }
}

bool tl_rounds_heard(const struct tl_rounds *rounds, size_t place, int64_t now_ns, int64_t age_ns) {
    const struct tl_witness *witness = &rounds->witnesses[place];
    return witness->id == rounds->io->raft.configuration.servers[place].id &&
           now_ns - witness->heard_ns <= age_ns;
}

void tl_rounds_wall_clocks(const struct tl_rounds *rounds, struct tl_wall_clocks *clocks) {
    const struct raft *raft = &rounds->io->raft;
    struct tl_env *env = rounds->io->self->env;
    int64_t wall_ns = env->wall_ns(env); /* first, so that a pause between the two understates */
    int64_t now_ns = env->monotonic_ns(env);
    clocks->count = 0;
    clocks->voters = 0;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *member = &raft->configuration.servers[i];
        if (member->role != RAFT_VOTER) {
            continue;
        }
        clocks->voters++;
        if (member->id == raft->id) {
            clocks->offsets_ns[clocks->count++] = tl_sub_clamped(wall_ns, now_ns);
        } else if (tl_rounds_heard(rounds, i, now_ns, READING_AGE_MAX_NS)) {
            clocks->offsets_ns[clocks->count++] = rounds->witnesses[i].wall_offset_ns;
        }
    }
}

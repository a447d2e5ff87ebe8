#include "raft/adapter/io_private.h"

#include "base/mem.h"
#include "base/number.h"

enum {
    HEARTBEATS_PER_TIMEOUT = 6,
    TICKS_PER_HEARTBEAT = 3,
    /* A follower refuses votes until its own timer fires, so a failover takes as long as the later
     * of two timers. The library would draw each from up to twice the timeout. */
    TIMEOUT_SPREAD_PERCENT = 40,
};

static int on_init(struct raft_io *methods, raft_id id, const char *address) {
    (void)methods;
    (void)id;
    (void)address;
    return 0;
}

static int on_start(struct raft_io *methods, unsigned heartbeat_ms, raft_io_tick_cb tick,
                    raft_io_recv_cb receive) {
    struct tl_io *io = methods->impl;
    (void)heartbeat_ms;
    io->tick = tick;
    io->receive = receive;
    return 0;
}

static void on_close(struct raft_io *methods, raft_io_close_cb closed) {
    struct tl_io *io = methods->impl;
    tl_inbox_clear(&io->inbox);
    tl_io_disk_close(io);
    tl_io_complete_sends(io);
    closed(methods);
}

static raft_time on_time(struct raft_io *methods) {
    struct tl_io *io = methods->impl;
    return (raft_time)(tl_self_now_ns(io->self) / TL_MILLISECOND_NS);
}

static int on_random(struct raft_io *methods, int least, int most) {
    struct tl_env *env = ((struct tl_io *)methods->impl)->self->env;
    uint64_t spread = (uint64_t)(most - least) * TIMEOUT_SPREAD_PERCENT / 100;
    return least + (int)(env->random(env) % (spread + 1));
}

struct tl_io *tl_io_open(struct tl_self *self, struct tl_storage *store, struct tl_machine machine,
                         const struct tl_replica_config *config) {
    struct tl_io *io = TL_NEW(struct tl_io);
    io->self = self;
    io->store = store;
    io->transfer = (struct tl_snapshot_transfer){.io = io, .bytes_max = config->snapshot_bytes_max};
    tl_fsm_init(&io->fsm, machine, io, config);
    return io;
}

void tl_io_start(struct tl_io *io) {
    struct tl_self *self = io->self;
    io->methods = (struct raft_io){
        .version = 1,
        .impl = io,
        .init = on_init,
        .start = on_start,
        .close = on_close,
        .send = tl_io_send,
        .time = on_time,
        .random = on_random,
    };
    tl_io_disk_init(io);
    TL_ASSERT(raft_init(&io->raft, &io->methods, &io->fsm.methods, self->id, self->address) == 0);

    unsigned timeout_ms = (unsigned)(self->election_timeout_ns / TL_MILLISECOND_NS);
    raft_set_election_timeout(&io->raft, timeout_ms);
    raft_set_heartbeat_timeout(&io->raft, (unsigned)tl_max(timeout_ms / HEARTBEATS_PER_TIMEOUT, 1));
    raft_set_pre_vote(&io->raft, true);
    int status = raft_start(&io->raft);
    if (status != 0) {
        tl_self_stop(self, "cannot start from %s: %s. " TL_STORE_REMEDY, self->env->store_name,
                     raft_strerror(status));
    } else {
        tl_configuration_guards_started(&io->raft);
    }
    tl_io_settle(io);
}

void tl_io_close(struct tl_io *io) {
    if (io->methods.impl != NULL) {
        tl_snapshot_transfer_drop(&io->transfer);
        raft_close(&io->raft, NULL);
    }
    tl_buf_free(&io->sends);
    free(io);
}

void tl_io_settle(struct tl_io *io) {
    tl_io_complete_sends(io);
    if (io->raft.state == RAFT_UNAVAILABLE) {
        tl_self_stop(io->self,
                     "Raft has shut down, because a leader contradicts what is committed in %s or "
                     "memory ran out. " TL_STORE_REMEDY,
                     io->self->env->store_name);
    }
    bool led = io->leads;
    io->leads = io->raft.state == RAFT_LEADER;
    if (io->leads && !led) {
        tl_configuration_guards_elected(&io->raft, io->store);
    }
    if (!io->self->stopped) {
        tl_guards_raise_barrier(&io->guards, &io->raft);
        tl_io_complete_sends(io);
    }
}

/* The library rejects for ever a message that starts in the compacted part of its log, or, if it
 * starts at index 1, appends it at the end. That part is committed, so it matches any leader's. */
static void skip_compacted(const struct raft *raft, struct tl_message *message) {
    uint64_t compacted = raft->log.snapshot.last_index;
    if (message->append.previous_index >= compacted || message->term < raft->current_term) {
        return;
    }
    struct tl_reader in = {.rest = message->payload};
    for (uint64_t index = message->append.previous_index;
         index < compacted && message->append.count > 0; index++) {
        tl_get_entry(&in);
        message->append.count--;
    }
    message->payload = in.rest;
    message->append.previous_index = compacted;
    message->append.previous_term = raft->log.snapshot.last_term;
}

/* Told of another leader in its own term, the library would write over its leader's state. */
static bool claims_our_term(const struct raft *raft, const struct tl_message *message) {
    return (message->kind == TL_MESSAGE_APPEND || message->kind == TL_MESSAGE_SNAPSHOT) &&
           raft->state == RAFT_LEADER && message->term == raft->current_term;
}

/* The library acknowledges a snapshot without installing it if its own stale entry at that index
 * has a later term. So it is shown a still later one, which storing the snapshot puts right. */
static void force_install(struct tl_io *io, struct raft_install_snapshot *install) {
    const struct raft_entry *own = tl_library_entry(&io->raft, install->last_index);
    io->install_term = install->last_term;
    if (own != NULL && own->term > install->last_term) {
        install->last_term = own->term + 1;
    }
}

static void deliver(struct tl_io *io, struct tl_message *message) {
    const char *known = tl_io_address(io, message->from);
    if (known == NULL || claims_our_term(&io->raft, message) ||
        !tl_losses_check_leader(&io->raft, io->store, message)) {
        return;
    }
    /* A copy, because the message may replace the configuration. */
    char address[TL_ADDRESS_SIZE];
    snprintf(address, sizeof address, "%s", known);
    if (message->kind == TL_MESSAGE_APPEND) {
        skip_compacted(&io->raft, message);
        tl_configuration_guards_roll_back(&io->raft, io->store, message);
    }
    if (io->self->stopped || !tl_guards_inbound(&io->guards, &io->raft, message)) {
        return;
    }
    struct raft_message translated = tl_translate_inbound(message, address);
    if (message->kind == TL_MESSAGE_SNAPSHOT) {
        force_install(io, &translated.install_snapshot);
    }
    int *role =
        message->kind == TL_MESSAGE_VOTE ? tl_configuration_guards_enfranchise(&io->raft) : NULL;
    io->receive(&io->methods, &translated);
    if (role != NULL) {
        *role = RAFT_STANDBY;
    }
}

/* Messages come before the tick, so a wait at the write barrier is not taken for silence. */
static bool step(struct tl_io *io, int64_t now_ns) {
    if (tl_io_complete_storage(io)) {
        return true;
    }
    if (tl_io_at_write_barrier(io)) {
        return false;
    }
    if (io->inbox.count > 0) {
        struct tl_queued queued = tl_inbox_take(&io->inbox);
        deliver(io, &queued.message);
        tl_buf_free(&queued.payload);
        return true;
    }
    if (now_ns >= io->next_tick_ns) {
        io->next_tick_ns =
            now_ns + io->raft.heartbeat_timeout * TL_MILLISECOND_NS / TICKS_PER_HEARTBEAT;
        if (!io->self->retired || io->leads) {
            io->tick(&io->methods);
            tl_configuration_guards_ticked(&io->raft, on_time(&io->methods));
        }
        return true;
    }
    return false;
}

bool tl_io_run(struct tl_io *io, int64_t now_ns) {
    bool worked = false;
    /* Nothing arrives meanwhile, so this ends with the inbox. */
    while (!io->self->stopped && step(io, now_ns)) {
        tl_io_settle(io);
        worked = true;
    }
    return worked;
}

int64_t tl_io_deadline_ns(const struct tl_io *io) {
    return tl_io_at_write_barrier(io) ? TL_NEVER : io->next_tick_ns;
}

void tl_io_step_down(struct tl_io *io, uint64_t from, uint64_t term) {
    struct tl_message result = {.kind = TL_MESSAGE_APPEND_RESULT, .from = from, .term = term};
    /* Any other message may be lost. Without this one the library could lead on and never serve. */
    if (tl_inbox_is_full(&io->inbox)) {
        tl_inbox_clear(&io->inbox);
    }
    tl_inbox_put(&io->inbox, &result);
}

void tl_io_run_snapshots(struct tl_io *io, int64_t now_ns) {
    tl_fsm_run(&io->fsm, tl_snapshot_transfer_run(&io->transfer, now_ns));
}

void tl_io_receive(struct tl_io *io, const struct tl_message *message) {
    if (message->kind >= TL_MESSAGE_OFFER) {
        tl_snapshot_transfer_receive(&io->transfer, message);
    } else {
        tl_inbox_put(&io->inbox, message);
    }
}

struct tl_io_state tl_io_state(const struct tl_io *io) {
    const struct raft *raft = &io->raft;
    bool candidate = raft->state == RAFT_CANDIDATE;
    return (struct tl_io_state){
        .role = raft->state == RAFT_LEADER ? TL_ROLE_LEADER
                : candidate                ? TL_ROLE_CANDIDATE
                                           : TL_ROLE_FOLLOWER,
        .term = raft->current_term,
        .commit_index = raft->commit_index,
        .applied_index = raft->last_applied,
        .last_index = raft_last_index((struct raft *)raft),
        .snapshot_index = raft->log.snapshot.last_index,
        .configuration_index = raft->configuration_index,
        .leader = tl_library_leader(raft),
        .transferee = raft->transfer != NULL ? raft->transfer->id : 0,
        .committed = io->committed,
        .timer_start_ns = (int64_t)raft->election_timer_start * TL_MILLISECOND_NS,
        .members = raft->configuration.n,
        .voters = tl_library_voters(raft),
        .changing = raft->configuration_uncommitted_index != 0,
        .succeeding = candidate && raft->candidate_state.disrupt_leader,
        .may_serve = tl_guards_may_serve(&io->guards, raft),
        .proposing = io->proposing,
    };
}

bool tl_io_may_append(const struct tl_io *io) {
    return io->raft.transfer == NULL && !tl_io_at_write_barrier(io);
}

/* It fails only when the library stops leading, which ends the leader epoch. */
static void on_applied(struct raft_apply *proposal, int status, void *result) {
    struct tl_io *io = TL_OWNER(proposal, struct tl_io, proposal);
    (void)result;
    io->proposing = false;
    io->committed += status == 0;
}

void tl_io_propose(struct tl_io *io, struct tl_str entry) {
    struct raft_buffer copy = tl_library_copy(entry);
    io->proposing = true;
    /* Nothing but a lack of memory can make it fail here. */
    TL_ASSERT(raft_apply(&io->raft, &io->proposal, &copy, 1, on_applied) == 0);
    tl_io_settle(io);
}

void tl_io_transfer(struct tl_io *io, uint64_t id) {
    TL_ASSERT(raft_transfer(&io->raft, &io->handover, id, NULL) == 0);
    tl_io_settle(io);
}

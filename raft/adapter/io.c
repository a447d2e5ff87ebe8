#include "raft/adapter/io_private.h"

#include "base/mem.h"
#include "base/number.h"

struct tl_io *tl_io_open(struct tl_self *self, struct tl_storage *store, struct tl_machine machine,
                         const struct tl_replica_config *config) {
    struct tl_io *io = TL_NEW(struct tl_io);
    io->self = self;
    io->store = store;
    io->transfer = (struct tl_snapshot_transfer){.io = io, .bytes_max = config->snapshot_bytes_max};
    tl_fsm_init(&io->fsm, machine, io, config);
    STAILQ_INIT(&io->unwritten);
    STAILQ_INIT(&io->unreported);
    return io;
}

void tl_io_start(struct tl_io *io) {
    TL_ASSERT(raft_init(&io->raft, NULL, NULL, io->self->id, io->self->address) == 0);
    io->started = true;
    io->raft.tracer = NULL; /* or it formats several lines for each event, and prints none */
    raft_set_pre_vote(&io->raft, true);
    raft_set_max_inflight_entries(&io->raft, UINT32_MAX); /* io_send.c counts bytes instead */
    tl_promise_inherit(&io->promise, io->self);
    tl_io_set_timeouts(io);
    tl_io_load(io);
    tl_io_settle(io);
}

void tl_io_close(struct tl_io *io) {
    if (io->started) {
        tl_snapshot_transfer_drop(&io->transfer);
        tl_inbox_clear(&io->inbox);
        tl_io_disk_close(io);
        tl_entries_free(&io->entries);
        raft_close(&io->raft, NULL);
    }
    free(io);
}

static struct raft_update call_library(struct tl_io *io, struct raft_event *event) {
    struct raft_update update = {0};
    if (event->time == 0) {
        event->time = (raft_time)(tl_self_now_ns(io->self) / TL_MILLISECOND_NS);
    }
    int status = raft_step(&io->raft, event, &update);
    if (status != 0) {
        tl_self_stop(io->self,
                     "Raft has shut down, because a leader contradicts what is committed in %s or "
                     "memory ran out: %s. " TL_STORE_REMEDY,
                     io->self->env->store_name, raft_strerror(status));
        update.flags = 0;
    }
    return update;
}

static void change_role(struct tl_io *io) {
    memset(io->followers, 0, sizeof io->followers);
    io->proposal_index = 0;
    if (io->raft.state == RAFT_LEADER) {
        io->handover = (struct tl_handover){0};
        io->promise = (struct tl_promise){0};
    }
    tl_io_draw_timer(io);
}

/* The vote is durable before anything is sent. If its write fails, nothing is sent any more. */
static void carry_out(struct tl_io *io, struct raft_update *update) {
    if (update->flags & (RAFT_UPDATE_CURRENT_TERM | RAFT_UPDATE_VOTED_FOR)) {
        tl_storage_write_vote(io->store, io->raft.current_term, io->raft.voted_for);
    }
    if (update->flags & RAFT_UPDATE_STATE) {
        change_role(io);
    }
    if ((update->flags & RAFT_UPDATE_TIMEOUT) && io->raft.state != RAFT_LEADER) {
        io->timer_start_ns = tl_self_now_ns(io->self);
    }
    if (update->flags & RAFT_UPDATE_ENTRIES) {
        tl_io_stage_entries(io, update->entries.index, update->entries.batch, update->entries.n);
        raft_free(update->entries.batch[0].batch);
    }
    if (update->flags & RAFT_UPDATE_SNAPSHOT) {
        raft_configuration_close(&update->snapshot.metadata.configuration);
    }
    for (unsigned i = 0; (update->flags & RAFT_UPDATE_MESSAGES) && i < update->messages.n; i++) {
        tl_io_send(io, &update->messages.batch[i]);
    }
}

unsigned tl_io_step(struct tl_io *io, struct raft_event event) {
    struct raft_update update = call_library(io, &event);
    carry_out(io, &update);
    return update.flags;
}

void tl_io_step_message(struct tl_io *io, const struct tl_message *message, const char *address) {
    struct raft_message translated = tl_translate_inbound(message, address);
    unsigned flags =
        tl_io_step(io, (struct raft_event){.type = RAFT_RECEIVE, .receive.message = &translated});
    if (message->kind == TL_MESSAGE_APPEND) {
        free(translated.append_entries.entries);
    } else if (flags & RAFT_UPDATE_SNAPSHOT) {
        struct tl_snapshot_view snapshot;
        tl_get_snapshot(&(struct tl_reader){.rest = message->payload}, &snapshot);
        tl_io_write_snapshot(io, &snapshot, 0);
    }
}

void tl_io_submit(struct tl_io *io, unsigned short type, struct tl_str data, struct tl_str shown) {
    uint64_t term = io->raft.current_term;
    struct raft_entry entry =
        tl_library_entry((struct tl_entry_view){term, type, shown}, tl_library_batch());
    struct raft_update update =
        call_library(io, &(struct raft_event){.type = RAFT_SUBMIT, .submit = {&entry, 1}});
    /* Nothing but a lack of memory can make it fail here. */
    TL_ASSERT(update.flags & RAFT_UPDATE_ENTRIES);
    entry = tl_library_entry((struct tl_entry_view){term, type, data}, entry.batch);
    carry_out(io, &update);
}

static void hand_over(struct tl_io *io) {
    struct tl_handover *handover = &io->handover;
    if (tl_io_leader(io) == handover->successor) {
        *handover = (struct tl_handover){0};
    } else if (io->raft.state == RAFT_LEADER && !handover->begun &&
               tl_guards_may_transfer(io, handover->successor)) {
        handover->begun = true;
        tl_io_step(io, (struct raft_event){.type = RAFT_TRANSFER,
                                           .transfer.server_id = handover->successor});
    }
}

void tl_io_settle(struct tl_io *io) {
    if (io->self->stopped) {
        return;
    }
    const struct raft *raft = &io->raft;
    tl_guards_raise_barrier(io);
    tl_io_write_entries(io);
    tl_fsm_apply(&io->fsm,
                 raft->commit_index < raft->last_stored ? raft->commit_index : raft->last_stored);
    tl_configuration_guards_commit(io, io->fsm.applied_index);
    if (io->proposal_index != 0 && io->proposal_index <= io->fsm.applied_index) {
        io->proposal_index = 0;
        io->committed++;
    }
    if (io->handover.successor != 0) {
        hand_over(io);
    }
}

static void deliver_append(struct tl_io *io, struct tl_message *rest, const char *address) {
    tl_guards_skip_compacted(io, rest);
    do {
        struct tl_message part = tl_configuration_guards_take_part(io, rest);
        tl_guards_keep_commit_index(&part);
        tl_io_step_message(io, &part, address);
    } while (rest->append.count > 0 && !io->self->stopped &&
             tl_entries_term(&io->entries, rest->append.previous_index) ==
                 rest->append.previous_term);
}

static void deliver_from_leader(struct tl_io *io, struct tl_message *message, const char *address) {
    if (!tl_guards_admit_leader(io, message, address) || !tl_losses_check_leader(io, message)) {
        return;
    }
    io->leader_forgotten = false;
    if (message->kind == TL_MESSAGE_APPEND) {
        deliver_append(io, message, address);
    } else {
        tl_io_step_message(io, message, address);
    }
}

static void deliver_result(struct tl_io *io, struct tl_message *result, const char *address) {
    if (result->term != io->raft.current_term) {
        tl_io_step_message(io, result, address);
        return;
    }
    struct tl_follower *follower = tl_io_follower(io, result->from);
    if (follower == NULL) {
        return; /* the library might take it for the member that tl_library_pad() adds */
    }
    follower->heard_ns = tl_self_now_ns(io->self);
    if (tl_guards_admit_result(io, result)) {
        follower->unsent = result->result.rejected != 0 ? 0 : follower->unsent;
        tl_io_step_message(io, result, address);
        tl_io_send_rest(io, follower);
    }
}

static void deliver(struct tl_io *io, struct tl_message *message) {
    const char *known = tl_io_address(io, message->from);
    bool is_campaign = message->kind == TL_MESSAGE_VOTE || message->kind == TL_MESSAGE_TIMEOUT_NOW;
    if (known == NULL || (is_campaign && tl_promise_binds(&io->promise, io->self))) {
        return;
    }
    /* A copy, because the message may replace the configuration. */
    char address[TL_ADDRESS_SIZE];
    memccpy(address, known, '\0', sizeof address);
    if (message->kind == TL_MESSAGE_APPEND || message->kind == TL_MESSAGE_SNAPSHOT) {
        deliver_from_leader(io, message, address);
    } else if (message->kind == TL_MESSAGE_APPEND_RESULT) {
        deliver_result(io, message, address);
    } else if (message->kind == TL_MESSAGE_VOTE) {
        tl_configuration_guards_vote(io, message, address);
    } else if (message->kind != TL_MESSAGE_VOTE_RESULT || tl_guards_admit_ballot(io)) {
        tl_io_step_message(io, message, address);
    }
}

/* Messages come before the tick, so a wait at the write barrier is not taken for silence. */
static bool handle_event(struct tl_io *io, int64_t now_ns) {
    if (tl_io_report_write(io) || tl_io_send_snapshot(io)) {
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
        tl_io_tick(io, now_ns);
        return true;
    }
    return false;
}

bool tl_io_run(struct tl_io *io, int64_t now_ns) {
    bool worked = false;
    /* Nothing arrives meanwhile, so this ends with the inbox. */
    while (!io->self->stopped && handle_event(io, now_ns)) {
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

uint64_t tl_io_leader(const struct tl_io *io) {
    const struct raft *raft = &io->raft;
    if (raft->state == RAFT_FOLLOWER) {
        return io->leader_forgotten ? 0 : raft->follower_state.current_leader.id;
    }
    return raft->state == RAFT_LEADER ? raft->id : 0;
}

/* The library's part of a transfer begins later than ours, and so may end later. */
static uint64_t transferee(const struct tl_io *io) {
    return io->handover.successor != 0 ? io->handover.successor : raft_transferee(&io->raft);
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
        .applied_index = io->fsm.applied_index,
        .last_index = tl_entries_last_index(&io->entries),
        .snapshot_index = io->entries.snapshot_index,
        .configuration_index = tl_library_configuration_index(raft),
        .leader = tl_io_leader(io),
        .transferee = transferee(io),
        .committed = io->committed,
        .timer_start_ns = io->timer_start_ns,
        .members = tl_library_members(raft),
        .voters = tl_library_voters(raft),
        .changing = tl_io_is_changing(io),
        .succeeding = candidate && raft->candidate_state.disrupt_leader,
        .may_serve = tl_guards_may_serve(io),
        .proposing = io->proposal_index != 0,
    };
}

bool tl_io_may_append(const struct tl_io *io) {
    return transferee(io) == 0 && !tl_io_at_write_barrier(io);
}

void tl_io_propose(struct tl_io *io, struct tl_str entry) {
    tl_io_submit(io, TL_ENTRY_COMMAND, entry, entry);
    io->proposal_index = tl_entries_last_index(&io->entries);
    tl_io_settle(io);
}

void tl_io_transfer(struct tl_io *io, uint64_t id) {
    io->handover = (struct tl_handover){
        .successor = id, .until_ns = tl_self_now_ns(io->self) + io->self->election_timeout_ns};
    tl_io_settle(io);
}

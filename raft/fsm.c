#include "raft/fsm.h"

static void stop_unreadable(struct tl_fsm *fsm, const char *what, raft_index index) {
    tl_self_stop(fsm->io->self,
                 "cannot apply %s %llu of %s. If another release of Tideline wrote it, run that "
                 "release. " TL_STORE_REMEDY,
                 what, index, fsm->io->self->env->store_name);
}

/* The library compares with the threshold just after it has applied what is committed. */
static void schedule_snapshot(struct tl_fsm *fsm) {
    bool heavy =
        fsm->applied_bytes >= TL_SNAPSHOT_AFTER_BYTES && fsm->applied_bytes >= fsm->snapshot_bytes;
    raft_set_snapshot_threshold(&fsm->io->raft, heavy ? 1 : fsm->snapshot_entries);
}

static void start_afresh(struct tl_fsm *fsm, size_t snapshot_bytes) {
    fsm->snapshot_bytes = snapshot_bytes;
    fsm->applied_bytes = 0;
    schedule_snapshot(fsm);
}

static int on_apply(struct raft_fsm *methods, const struct raft_buffer *entry, void **result) {
    struct tl_fsm *fsm = methods->data;
    *result = NULL;
    if (fsm->io->self->stopped) {
        return RAFT_SHUTDOWN;
    }
    if (!fsm->machine.apply(fsm->machine.context, tl_library_str(*entry))) {
        stop_unreadable(fsm, "log entry", fsm->io->raft.last_applied + 1);
        return RAFT_MALFORMED;
    }
    fsm->applied_bytes += entry->len;
    schedule_snapshot(fsm);
    return 0;
}

/* At least 1, because 0 tells the store that a snapshot came from the leader. */
static unsigned trailing_entries(const struct tl_fsm *fsm) {
    const struct raft *raft = &fsm->io->raft;
    size_t bytes = 0;
    unsigned count = 0;
    for (; count < fsm->snapshot_entries / 2; count++) {
        const struct raft_entry *entry = tl_library_entry(raft, raft->last_applied - count);
        if (entry == NULL || bytes + entry->buf.len > TL_TRAILING_BYTES_MAX) {
            break;
        }
        bytes += entry->buf.len;
    }
    return count > 0 ? count : 1;
}

static int on_snapshot(struct raft_fsm *methods, struct raft_buffer *buffers[], unsigned *count) {
    struct tl_fsm *fsm = methods->data;
    if (fsm->io->self->stopped || !tl_roster_guards_may_snapshot(&fsm->io->raft)) {
        return RAFT_BUSY;
    }
    fsm->machine.snapshot(fsm->machine.context, &fsm->image);
    fsm->lent = (struct raft_buffer){fsm->image.data, fsm->image.size};
    *buffers = &fsm->lent;
    *count = 1;
    raft_set_snapshot_trailing(&fsm->io->raft, trailing_entries(fsm));
    start_afresh(fsm, fsm->image.size);
    return 0;
}

static int on_snapshot_stored(struct raft_fsm *methods, struct raft_buffer *buffers[],
                              unsigned *count) {
    struct tl_fsm *fsm = methods->data;
    tl_buf_free(&fsm->image);
    *buffers = NULL;
    *count = 0;
    return 0;
}

/* A failure stops the replica. The library is spared the error, on which it leaks. */
static int on_restore(struct raft_fsm *methods, struct raft_buffer *snapshot) {
    struct tl_fsm *fsm = methods->data;
    if (!fsm->machine.restore(fsm->machine.context, tl_library_str(*snapshot))) {
        stop_unreadable(fsm, "the snapshot at index", fsm->io->store->snapshot_index);
    }
    start_afresh(fsm, snapshot->len);
    raft_free(snapshot->base);
    return 0;
}

void tl_fsm_init(struct tl_fsm *fsm, struct tl_machine machine, struct tl_io *io,
                 uint32_t snapshot_entries) {
    *fsm = (struct tl_fsm){.machine = machine, .io = io, .snapshot_entries = snapshot_entries};
    fsm->methods = (struct raft_fsm){
        .version = 2,
        .data = fsm,
        .apply = on_apply,
        .snapshot = on_snapshot,
        .snapshot_finalize = on_snapshot_stored,
        .restore = on_restore,
    };
}

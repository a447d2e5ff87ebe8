#include "raft/adapter/fsm.h"
#include "raft/adapter/io_private.h"

#include <limits.h>

enum {
    ENTRY_BYTES = 256, /* what an entry costs besides its own */
    PART_BYTES_PER_BYTE = 3,
    DEFAULT_ENTRIES = 4096,
    DEFAULT_PART_BYTES = 512 * 1024,
    PINNED_LOG_PER_BYTE = 2, /* of a snapshot that is being fetched */
};

static void stop_unreadable(struct tl_fsm *fsm, const char *what, raft_index index) {
    tl_self_stop(fsm->io->self,
                 "cannot apply %s %llu of %s. If another release of Tideline wrote it, run that "
                 "release. " TL_STORE_REMEDY,
                 what, index, fsm->io->self->env->store_name);
}

static size_t unwritten_bytes(const struct tl_fsm *fsm) {
    const struct tl_machine *machine = &fsm->machine;
    return machine->unwritten_bytes != NULL ? machine->unwritten_bytes(machine->context) : 0;
}

/* It outruns the entries, so the parts come to an end. */
static size_t next_part_bytes(const struct tl_fsm *fsm) {
    return fsm->part_bytes + PART_BYTES_PER_BYTE * (fsm->applied_bytes - fsm->drafted_up_to);
}

static size_t log_weight(const struct tl_fsm *fsm) {
    return fsm->applied_bytes + fsm->applied_entries * ENTRY_BYTES;
}

static bool is_pinned(const struct tl_fsm *fsm) {
    return fsm->fetching && log_weight(fsm) / PINNED_LOG_PER_BYTE <
                                (size_t)fsm->io->store->chunks.count * TL_CHUNK_BYTES_MAX;
}

/* The library compares with the threshold just after it has applied what is committed. */
static void schedule_snapshot(struct tl_fsm *fsm) {
    size_t unwritten = unwritten_bytes(fsm);
    bool heavy = fsm->applied_bytes >= TL_SNAPSHOT_AFTER_BYTES;
    unsigned threshold = heavy ? 1 : fsm->snapshot_entries;
    if (is_pinned(fsm)) {
        fsm->drafted_up_to = fsm->applied_bytes; /* or the next part would make up for it all */
        threshold = UINT_MAX;
    } else if (fsm->drafting) {
        threshold = unwritten <= next_part_bytes(fsm) ? 1 : UINT_MAX;
    } else if (unwritten > fsm->part_bytes) {
        /* Writing a large state is worth it only for a log that weighs a third as much. */
        fsm->drafting = fsm->applied_entries >= threshold && log_weight(fsm) >= unwritten / 3;
        fsm->drafted_up_to = fsm->applied_bytes;
        threshold = UINT_MAX;
    }
    raft_set_snapshot_threshold(&fsm->io->raft, threshold);
}

static void start_afresh(struct tl_fsm *fsm) {
    fsm->applied_entries = fsm->applied_bytes = 0;
    fsm->drafting = false;
    schedule_snapshot(fsm);
}

void tl_fsm_run(struct tl_fsm *fsm, bool fetching) {
    fsm->fetching = fetching;
    if (!fsm->drafting || is_pinned(fsm) || tl_io_is_writing_part(fsm->io) ||
        unwritten_bytes(fsm) <= fsm->part_bytes) {
        return;
    }
    struct tl_buf part = {0};
    fsm->machine.snapshot(fsm->machine.context, &part, next_part_bytes(fsm));
    fsm->drafted_up_to = fsm->applied_bytes;
    tl_io_write_part(fsm->io, tl_buf_str(&part));
    tl_buf_free(&part);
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
    fsm->applied_entries++;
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
    if (fsm->io->self->stopped || !tl_configuration_guards_may_snapshot(&fsm->io->raft)) {
        return RAFT_BUSY;
    }
    fsm->machine.snapshot(fsm->machine.context, &fsm->last_part, SIZE_MAX);
    fsm->lent = (struct raft_buffer){fsm->last_part.data, fsm->last_part.size};
    *buffers = &fsm->lent;
    *count = 1;
    raft_set_snapshot_trailing(&fsm->io->raft, trailing_entries(fsm));
    start_afresh(fsm);
    return 0;
}

static int on_snapshot_stored(struct raft_fsm *methods, struct raft_buffer *buffers[],
                              unsigned *count) {
    struct tl_fsm *fsm = methods->data;
    tl_buf_free(&fsm->last_part);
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
    tl_storage_abandon_parts(fsm->io->store);
    start_afresh(fsm);
    raft_free(snapshot->base);
    return 0;
}

void tl_fsm_init(struct tl_fsm *fsm, struct tl_machine machine, struct tl_io *io,
                 const struct tl_replica_config *config) {
    *fsm = (struct tl_fsm){.machine = machine, .io = io};
    fsm->snapshot_entries = config->snapshot_entries ? config->snapshot_entries : DEFAULT_ENTRIES;
    fsm->part_bytes =
        config->snapshot_part_bytes ? config->snapshot_part_bytes : DEFAULT_PART_BYTES;
    fsm->methods = (struct raft_fsm){
        .version = 2,
        .data = fsm,
        .apply = on_apply,
        .snapshot = on_snapshot,
        .snapshot_finalize = on_snapshot_stored,
        .restore = on_restore,
    };
}

#include "raft/adapter/fsm.h"
#include "raft/adapter/io_private.h"

#include <inttypes.h>
#include <limits.h>

enum {
    ENTRY_BYTES = 256, /* what an entry costs besides its own */
    PART_BYTES_PER_BYTE = 6,
    DEFAULT_ENTRIES = 4096,
    DEFAULT_PART_BYTES = 512 * 1024,
    PINNED_LOG_PER_BYTE = 2, /* of a snapshot that is being fetched */
};

static void stop_unreadable(struct tl_fsm *fsm, const char *what, uint64_t index) {
    tl_self_stop(fsm->io->self,
                 "cannot apply %s %" PRIu64
                 " of %s. If another release of Tideline wrote it, run that "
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
        /* Writing a large state is worth it only for a log that weighs a quarter as much. */
        fsm->drafting = fsm->applied_entries >= threshold && log_weight(fsm) >= unwritten / 4;
        fsm->drafted_up_to = fsm->applied_bytes;
        threshold = UINT_MAX;
    }
    fsm->threshold = threshold;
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

/* At least 1, because 0 tells the store that a snapshot came from the leader. */
static unsigned trailing_entries(const struct tl_fsm *fsm) {
    size_t bytes = 0;
    unsigned count = 0;
    for (; count < fsm->snapshot_entries / 2; count++) {
        const struct tl_entry_view *entry =
            tl_entries_at(&fsm->io->entries, fsm->applied_index - count);
        if (entry == NULL || bytes + entry->data.size > TL_TRAILING_BYTES_MAX) {
            break;
        }
        bytes += entry->data.size;
    }
    return count > 0 ? count : 1;
}

static void take_snapshot(struct tl_fsm *fsm) {
    struct tl_buf last_part = {0};
    fsm->machine.snapshot(fsm->machine.context, &last_part, SIZE_MAX);
    struct tl_snapshot_view snapshot = {fsm->applied_index,
                                        tl_entries_term(&fsm->io->entries, fsm->applied_index),
                                        fsm->conf_index, fsm->conf, tl_buf_str(&last_part)};
    tl_io_write_snapshot(fsm->io, &snapshot, trailing_entries(fsm));
    tl_buf_free(&last_part);
    start_afresh(fsm);
}

static bool apply_next(struct tl_fsm *fsm) {
    uint64_t index = fsm->applied_index + 1;
    const struct tl_entry_view *entry = tl_entries_at(&fsm->io->entries, index);
    TL_ASSERT(entry != NULL);
    if (entry->type == TL_ENTRY_CONFIGURATION) {
        tl_configuration_from_entry(&fsm->conf, entry->data);
        fsm->conf_index = index;
    } else if (entry->type == TL_ENTRY_COMMAND) {
        if (!fsm->machine.apply(fsm->machine.context, entry->data)) {
            stop_unreadable(fsm, "log entry", index);
            return false;
        }
        fsm->applied_entries++;
        fsm->applied_bytes += entry->data.size;
        schedule_snapshot(fsm);
    }
    fsm->applied_index = index;
    return true;
}

void tl_fsm_apply(struct tl_fsm *fsm, uint64_t index) {
    if (fsm->applied_index >= index) {
        return;
    }
    while (fsm->applied_index < index) {
        if (!apply_next(fsm)) {
            return;
        }
    }
    if (index - fsm->io->store->snapshot_index >= fsm->threshold && fsm->conf.count > 0) {
        take_snapshot(fsm);
    }
}

void tl_fsm_restore(struct tl_fsm *fsm, const struct tl_snapshot_view *snapshot) {
    if (!fsm->machine.restore(fsm->machine.context, snapshot->data)) {
        stop_unreadable(fsm, "the snapshot at index", snapshot->index);
    }
    fsm->applied_index = snapshot->index;
    fsm->conf = snapshot->conf;
    fsm->conf_index = snapshot->conf_index;
    tl_storage_abandon_parts(fsm->io->store);
    start_afresh(fsm);
}

void tl_fsm_init(struct tl_fsm *fsm, struct tl_machine machine, struct tl_io *io,
                 const struct tl_replica_config *config) {
    *fsm = (struct tl_fsm){.machine = machine, .io = io};
    fsm->snapshot_entries = config->snapshot_entries ? config->snapshot_entries : DEFAULT_ENTRIES;
    fsm->part_bytes =
        config->snapshot_part_bytes ? config->snapshot_part_bytes : DEFAULT_PART_BYTES;
    fsm->threshold = UINT_MAX; /* until a command is applied */
}

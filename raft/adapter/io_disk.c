/* The storage of raft/adapter/io.h. The library is told of no error: the replica stops instead. */
#include "base/mem.h"
#include "base/number.h"
#include "base/sabotage.h"
#include "raft/adapter/io_private.h"

enum kind { PART, ENTRIES, SNAPSHOT };

struct tl_io_write {
    STAILQ_ENTRY(tl_io_write) link;
    struct tl_batch batch;  /* until the disk takes it */
    enum kind kind;         /* nothing waits for a PART */
    uint64_t last_index;    /* of ENTRIES */
    struct tl_buf snapshot; /* encoded; this node's own has no data */
    unsigned trailing;
};

static void start_library(struct tl_io *io, const struct tl_stored *stored) {
    const struct tl_entries *log = &io->entries;
    struct raft_entry *entries = tl_alloc(stored->entry_count + 1, sizeof *entries);
    for (size_t i = 0; i < stored->entry_count; i++) {
        entries[i] = tl_library_entry(*tl_entries_at(log, log->offset + 1 + i), NULL);
    }
    struct raft_event event = {.type = RAFT_START,
                               .start = {.term = io->store->term,
                                         .voted_for = stored->vote,
                                         .start_index = log->offset + 1,
                                         .entries = entries,
                                         .n_entries = (unsigned)stored->entry_count}};
    struct raft_snapshot_metadata metadata;
    if (stored->snapshot.index != 0) {
        metadata = tl_library_metadata(&stored->snapshot);
        event.start.metadata = &metadata;
    }
    tl_configuration_guards_start(io, &event);
    tl_io_step(io, event);
    free(entries);
}

void tl_io_load(struct tl_io *io) {
    struct tl_stored stored;
    if (!tl_storage_load(io->store, &stored)) {
        return;
    }
    io->entries = (struct tl_entries){.offset = io->store->first_index - 1,
                                      .snapshot_index = stored.snapshot.index,
                                      .snapshot_term = stored.snapshot.term};
    struct tl_reader in = {.rest = tl_buf_str(&stored.entries)};
    for (size_t i = 0; i < stored.entry_count; i++) {
        tl_entries_append(&io->entries, tl_get_entry(&in));
    }
    if (stored.snapshot.index != 0) {
        tl_fsm_restore(&io->fsm, &stored.snapshot);
    }
    if (!io->self->stopped) {
        start_library(io, &stored);
    }
    tl_stored_free(&stored);
}

static void start_write(struct tl_io *io) {
    struct tl_io_write *write = STAILQ_FIRST(&io->unwritten);
    if (write == NULL || io->self->stopped) {
        return;
    }
    io->write_due_ns = tl_self_now_ns(io->self) + io->self->election_timeout_ns +
                       tl_io_allowance_ns(tl_batch_bytes(&write->batch));
    io->self->env->write(io->self->env, write->batch);
    write->batch = (struct tl_batch){0};
}

static struct tl_io_write *write_staged(struct tl_io *io) {
    struct tl_io_write *write = TL_NEW(struct tl_io_write);
    if (io->raft.commit_index > io->store->commit_index) {
        io->store->commit_index = io->raft.commit_index;
    }
    write->batch = tl_storage_take(io->store);
    bool idle = STAILQ_EMPTY(&io->unwritten);
    STAILQ_INSERT_TAIL(&io->unwritten, write, link);
    if (idle) {
        start_write(io);
    }
    return write;
}

void tl_io_written(struct tl_io *io, const char *error) {
    if (tl_storage_check_write(io->store, error)) {
        struct tl_io_write *write = STAILQ_FIRST(&io->unwritten);
        STAILQ_REMOVE_HEAD(&io->unwritten, link);
        STAILQ_INSERT_TAIL(&io->unreported, write, link);
        start_write(io);
    }
}

void tl_io_stage_entries(struct tl_io *io, uint64_t index, const struct raft_entry entries[],
                         unsigned count) {
    if (index <= io->store->last_index) {
        tl_storage_truncate(io->store, index);
        tl_entries_truncate(&io->entries, index);
    }
    TL_ASSERT(index == io->store->last_index + 1);
    for (unsigned i = 0; i < count; i++) {
        tl_storage_append(io->store, tl_library_view(&entries[i]));
        tl_entries_append(&io->entries, tl_library_view(&entries[i]));
    }
    TL_ASSERT(tl_entries_last_index(&io->entries) == raft_last_index(&io->raft));
    io->entries_staged = true;
}

void tl_io_write_entries(struct tl_io *io) {
    if (!io->entries_staged) {
        return;
    }
    io->entries_staged = false;
    struct tl_io_write *write = write_staged(io);
    if (TL_SABOTAGED("sync")) {
        write = TL_NEW(struct tl_io_write);
        STAILQ_INSERT_TAIL(&io->unreported, write, link);
    }
    write->kind = ENTRIES;
    write->last_index = io->store->last_index;
}

void tl_io_write_snapshot(struct tl_io *io, const struct tl_snapshot_view *snapshot,
                          unsigned trailing) {
    tl_storage_put_snapshot(io->store, *snapshot, trailing);
    struct tl_io_write *write = write_staged(io);
    write->kind = SNAPSHOT;
    write->trailing = trailing;
    struct tl_snapshot_view kept = *snapshot;
    if (trailing == 0) {
        tl_entries_compact(&io->entries, snapshot, 0); /* as the library has */
    } else {
        kept.data = TL_STR("");
    }
    tl_put_snapshot(&write->snapshot, &kept);
}

void tl_io_write_part(struct tl_io *io, struct tl_str part) {
    tl_storage_put_part(io->store, part);
    write_staged(io);
}

static bool holds(const struct tl_io_writes *writes, bool part) {
    const struct tl_io_write *write = STAILQ_FIRST(writes);
    while (write != NULL && (write->kind == PART) != part) {
        write = STAILQ_NEXT(write, link);
    }
    return write != NULL;
}

/* A read that waits for an idle disk counts too, or it would not get its turn. */
bool tl_io_is_writing_part(const struct tl_io *io) {
    return holds(&io->unwritten, true) || tl_io_owes_snapshot(io);
}

bool tl_io_at_write_barrier(const struct tl_io *io) {
    return tl_guards_write_barrier(holds(&io->unwritten, false) || holds(&io->unreported, false));
}

int64_t tl_io_stalled_ns(const struct tl_io *io, int64_t now_ns) {
    return STAILQ_EMPTY(&io->unwritten) ? 0 : tl_max(now_ns - io->write_due_ns, 0);
}

static void report_snapshot(struct tl_io *io, const struct tl_io_write *write) {
    struct tl_snapshot_view snapshot;
    tl_get_snapshot(&(struct tl_reader){.rest = tl_buf_str(&write->snapshot)}, &snapshot);
    struct raft_snapshot_metadata metadata = tl_library_metadata(&snapshot);
    if (write->trailing == 0) {
        tl_fsm_restore(&io->fsm, &snapshot);
        tl_io_step(io, (struct raft_event){.type = RAFT_PERSISTED_SNAPSHOT,
                                           .persisted_snapshot = {metadata, .last = true}});
        return;
    }
#if RAFT_VERSION_RELEASE == 0 /* which ignores the event's number */
    raft_set_snapshot_trailing(&io->raft, write->trailing);
#endif
    tl_entries_compact(&io->entries, &snapshot, write->trailing);
    tl_io_step(io,
               (struct raft_event){.type = RAFT_SNAPSHOT, .snapshot = {metadata, write->trailing}});
}

static void free_first(struct tl_io_writes *writes) {
    struct tl_io_write *write = STAILQ_FIRST(writes);
    STAILQ_REMOVE_HEAD(writes, link);
    tl_batch_free(&write->batch);
    tl_buf_free(&write->snapshot);
    free(write);
}

bool tl_io_report_write(struct tl_io *io) {
    const struct tl_io_write *write = STAILQ_FIRST(&io->unreported);
    if (write == NULL) {
        return false;
    }
    if (write->kind == ENTRIES) {
        tl_io_step(io, (struct raft_event){.type = RAFT_PERSISTED_ENTRIES,
                                           .persisted_entries.index = write->last_index});
    } else if (write->kind == SNAPSHOT) {
        report_snapshot(io, write);
    }
    free_first(&io->unreported);
    return true;
}

void tl_io_disk_close(struct tl_io *io) {
    STAILQ_CONCAT(&io->unreported, &io->unwritten);
    while (!STAILQ_EMPTY(&io->unreported)) {
        free_first(&io->unreported);
    }
    tl_batch_free(&io->store->staged);
}

/* The storage methods of raft/adapter/io.h. The library mishandles disk errors, so it is told of
 * none that comes late: the replica stops instead. */
#include "base/mem.h"
#include "base/number.h"
#include "base/sabotage.h"
#include "raft/adapter/io_private.h"

struct tl_io_write {
    STAILQ_ENTRY(tl_io_write) link;
    struct tl_batch batch;            /* until the disk takes it */
    struct raft_io_append *append;    /* the request to complete: this, */
    struct raft_io_snapshot_put *put; /* or this, or neither */
    struct raft_buffer *installed;    /* the array of buffers of a snapshot from the leader */
    bool is_part;
};

static struct raft_snapshot *library_snapshot(const struct tl_snapshot_view *view) {
    struct raft_snapshot *snapshot = tl_library_alloc(1, sizeof *snapshot);
    struct raft_buffer *data = tl_library_alloc(1, sizeof *data);
    *data = tl_library_copy(view->data);
    *snapshot = (struct raft_snapshot){
        view->index,      view->term, tl_configuration_to_library(&view->conf),
        view->conf_index, data,       1};
    return snapshot;
}

static int on_load(struct raft_io *methods, raft_term *term, raft_id *vote,
                   struct raft_snapshot **snapshot, raft_index *first_index,
                   struct raft_entry *entries[], size_t *entry_count) {
    struct tl_io *io = methods->impl;
    struct tl_stored stored;
    if (!tl_storage_load(io->store, &stored)) {
        return RAFT_CORRUPT;
    }
    *term = io->store->term;
    *vote = stored.vote;
    *snapshot = stored.snapshot.index != 0 ? library_snapshot(&stored.snapshot) : NULL;
    *first_index = io->store->first_index;
    *entry_count = stored.entry_count;
    *entries = *entry_count > 0 ? tl_library_alloc(*entry_count, sizeof **entries) : NULL;
    struct tl_reader in = {.rest = tl_buf_str(&stored.entries)};
    for (size_t i = 0; i < stored.entry_count; i++) {
        struct tl_entry_view entry = tl_get_entry(&in);
        (*entries)[i] =
            (struct raft_entry){entry.term, entry.type, tl_library_copy(entry.data), NULL};
    }
    tl_stored_free(&stored);
    return 0;
}

/* A failure has stopped the replica, which then sends nothing. The library is spared the error, on
 * which a candidate frees its votes twice. */
static int on_set_term(struct raft_io *methods, raft_term term) {
    struct tl_io *io = methods->impl;
    tl_storage_write_vote(io->store, term, 0);
    return 0;
}

static int on_set_vote(struct raft_io *methods, raft_id vote) {
    struct tl_io *io = methods->impl;
    tl_storage_write_vote(io->store, io->store->term, vote);
    return 0;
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

static int on_append(struct raft_io *methods, struct raft_io_append *request,
                     const struct raft_entry entries[], unsigned count, raft_io_append_cb done) {
    struct tl_io *io = methods->impl;
    for (unsigned i = 0; i < count; i++) {
        struct tl_entry_view entry = tl_library_view(&entries[i]);
        if (entry.type != RAFT_COMMAND) {
            /* The library leaves a barrier and a configuration's padding uninitialised, and sends
             * them only after this call. */
            size_t used =
                entry.type == RAFT_CHANGE
                    ? tl_configuration_from_entry(&(struct tl_configuration){0}, entry.data)
                    : 0;
            TL_ASSERT(used > 0 || entry.type == RAFT_BARRIER);
            memset((char *)entries[i].buf.base + used, 0, entry.data.size - used);
        }
        tl_storage_append(io->store, entry);
    }
    request->cb = done;
    struct tl_io_write *write = write_staged(io);
    if (TL_SABOTAGED("sync")) {
        write = TL_NEW(struct tl_io_write);
        STAILQ_INSERT_TAIL(&io->unreported, write, link);
    }
    write->append = request;
    return 0;
}

/* An append always follows in the same call, and the two are written together. */
static int on_truncate(struct raft_io *methods, raft_index index) {
    struct tl_io *io = methods->impl;
    tl_storage_truncate(io->store, index);
    return 0;
}

static int on_snapshot_put(struct raft_io *methods, unsigned trailing,
                           struct raft_io_snapshot_put *request,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done) {
    struct tl_io *io = methods->impl;
    TL_ASSERT(snapshot->n_bufs == 1);
    struct tl_snapshot_view stored = {.index = snapshot->index,
                                      .term = snapshot->term,
                                      .conf_index = snapshot->configuration_index,
                                      .data = tl_library_str(snapshot->bufs[0])};
    tl_configuration_from_library(&stored.conf, &snapshot->configuration);
    if (trailing == 0) {
        stored.term = io->install_term;
        io->raft.log.snapshot.last_term = io->install_term;
    }
    tl_storage_put_snapshot(io->store, stored, trailing);
    request->cb = done;
    struct tl_io_write *write = write_staged(io);
    write->put = request;
    write->installed = trailing == 0 ? snapshot->bufs : NULL;
    return 0;
}

void tl_io_write_part(struct tl_io *io, struct tl_str part) {
    tl_storage_put_part(io->store, part);
    write_staged(io)->is_part = true;
}

/* A read that waits for an idle disk counts too, or it would not get its turn. */
bool tl_io_is_writing_part(const struct tl_io *io) {
    const struct tl_io_write *write = STAILQ_FIRST(&io->unwritten);
    while (write != NULL && !write->is_part) {
        write = STAILQ_NEXT(write, link);
    }
    return write != NULL || io->reads.size > 0;
}

static int on_snapshot_get(struct raft_io *methods, struct raft_io_snapshot_get *request,
                           raft_io_snapshot_get_cb done) {
    struct tl_io *io = methods->impl;
    request->cb = done;
    tl_buf_append(&io->reads, (void *)&request, sizeof request);
    return 0;
}

void tl_io_disk_init(struct tl_io *io) {
    STAILQ_INIT(&io->unwritten);
    STAILQ_INIT(&io->unreported);
    io->methods.load = on_load;
    io->methods.set_term = on_set_term;
    io->methods.set_vote = on_set_vote;
    io->methods.append = on_append;
    io->methods.truncate = on_truncate;
    io->methods.snapshot_put = on_snapshot_put;
    io->methods.snapshot_get = on_snapshot_get;
}

static bool is_awaited(const struct tl_io_writes *writes) {
    const struct tl_io_write *write = STAILQ_FIRST(writes);
    while (write != NULL && write->append == NULL && write->put == NULL) {
        write = STAILQ_NEXT(write, link);
    }
    return write != NULL;
}

bool tl_io_at_write_barrier(const struct tl_io *io) {
    return tl_guards_write_barrier(is_awaited(&io->unwritten) || is_awaited(&io->unreported));
}

int64_t tl_io_stalled_ns(const struct tl_io *io, int64_t now_ns) {
    return STAILQ_EMPTY(&io->unwritten) ? 0 : tl_max(now_ns - io->write_due_ns, 0);
}

static void report_write(struct tl_io *io) {
    struct tl_io_write *write = STAILQ_FIRST(&io->unreported);
    STAILQ_REMOVE_HEAD(&io->unreported, link);
    if (write->append != NULL) {
        write->append->cb(write->append, 0);
    } else if (write->put != NULL) {
        bool closing = io->raft.state == RAFT_UNAVAILABLE;
        if (write->installed != NULL) {
            tl_configuration_guards_installed(&io->raft);
        }
        write->put->cb(write->put, 0);
        if (closing) {
            raft_free(write->installed); /* which the library forgets when it discards one */
        }
    }
    tl_batch_free(&write->batch);
    free(write);
}

static void report_read(struct tl_io *io, struct raft_snapshot *snapshot) {
    struct raft_io_snapshot_get *request;
    tl_buf_take(&io->reads, (void *)&request, sizeof request);
    request->cb(request, snapshot, snapshot != NULL ? 0 : RAFT_CANCELED);
}

bool tl_io_complete_storage(struct tl_io *io) {
    if (!STAILQ_EMPTY(&io->unreported)) {
        report_write(io);
        return true;
    }
    if (io->reads.size > 0 && tl_io_disk_is_idle(io)) {
        struct tl_stored stored;
        bool read = tl_storage_read_snapshot(io->store, &stored);
        report_read(io, read ? library_snapshot(&stored.snapshot) : NULL);
        tl_stored_free(&stored);
        return true;
    }
    return false;
}

/* The library has already shut down, so on success it only releases what it had lent. */
void tl_io_disk_close(struct tl_io *io) {
    STAILQ_CONCAT(&io->unreported, &io->unwritten);
    while (!STAILQ_EMPTY(&io->unreported)) {
        report_write(io);
    }
    while (io->reads.size > 0) {
        report_read(io, NULL);
    }
    tl_buf_free(&io->reads);
    tl_batch_free(&io->store->staged);
}

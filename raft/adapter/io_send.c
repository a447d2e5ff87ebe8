/* The send method of raft/adapter/io.h. */
#include "base/number.h"
#include "raft/adapter/io_private.h"

enum {
    APPEND_BYTES_MAX = 1024 * 1024, /* a single larger entry goes alone */
    ENTRY_OVERHEAD_BYTES = 16,
    LARGE_APPEND_BYTES = 64 * 1024,
    TIMEOUTS_PER_INSTALL = 4,
};

_Static_assert(APPEND_BYTES_MAX / ENTRY_OVERHEAD_BYTES <= TL_APPEND_ENTRIES_MAX, "a peer takes it");

struct pending {
    struct raft_io_send *request;
    uint64_t to;
    uint64_t first_unsent; /* the index at which an AppendEntries was cut short, or 0 */
};

/* While the library probes a follower, it repeats its entries with every heartbeat. */
static bool may_send_large(struct tl_io *io, uint64_t to) {
    if (tl_library_progress(&io->raft, to)->state != TL_PROGRESS_PROBE) {
        return true;
    }
    size_t place = tl_library_place(&io->raft, tl_library_member(&io->raft, to));
    int64_t now_ns = tl_self_now_ns(io->self);
    if (now_ns < io->next_large_probe_ns[place]) {
        return false;
    }
    io->next_large_probe_ns[place] = now_ns + io->self->election_timeout_ns;
    return true;
}

/* The library offers all that the follower lacks, however much that is. */
static unsigned entries_to_send(struct tl_io *io, const struct raft_message *message) {
    const struct raft_append_entries *append = &message->append_entries;
    size_t bytes = 0;
    unsigned count = 0;
    for (; count < append->n_entries; count++) {
        size_t more = append->entries[count].buf.len + ENTRY_OVERHEAD_BYTES;
        if (count > 0 && bytes + more > APPEND_BYTES_MAX) {
            break;
        }
        bytes += more;
    }
    return bytes < LARGE_APPEND_BYTES || may_send_large(io, message->server_id) ? count : 0;
}

/* The library would wait 30 s before it sends a lost snapshot again. */
static void allow_time_for(struct tl_io *io, const struct raft_install_snapshot *install) {
    int64_t patience_ns =
        TIMEOUTS_PER_INSTALL * io->self->election_timeout_ns +
        2 * tl_io_allowance_ns(install->data.len +
                               (size_t)io->store->chunks.count * TL_CHUNK_BYTES_MAX);
    raft_set_install_snapshot_timeout(&io->raft, (unsigned)(patience_ns / TL_MILLISECOND_NS));
}

/* The library sends a snapshot as soon as it has read it, and has not been given its chunks. */
static void offer_if_large(const struct tl_storage *store, struct tl_message *message) {
    if (store->chunks.count > 0) {
        message->kind = TL_MESSAGE_OFFER;
        message->chunks.index = store->snapshot_index;
        message->chunks.count = store->chunks.count;
    }
}

/* It never fails, even if the message is dropped: on an error the library frees twice. */
int tl_io_send(struct raft_io *methods, struct raft_io_send *request,
               const struct raft_message *original, raft_io_send_cb done) {
    struct tl_io *io = methods->impl;
    struct tl_message message = tl_translate_outbound(original);
    message.to = original->server_id;
    uint64_t count = 0;
    uint64_t first_unsent = 0;
    if (message.kind == TL_MESSAGE_APPEND) {
        count = entries_to_send(io, original);
        first_unsent = count < message.append.count ? message.append.previous_index + count + 1 : 0;
        message.append.count = count;
    } else if (message.kind == TL_MESSAGE_SNAPSHOT) {
        allow_time_for(io, &original->install_snapshot);
        TL_ASSERT(original->install_snapshot.last_index == io->store->snapshot_index);
        offer_if_large(io->store, &message);
    }
    tl_guards_outbound(&io->guards, &io->raft, &message);
    if (original->server_address != NULL) {
        tl_translate_payload(tl_self_compose(io->self, message), original, count);
        tl_self_send(io->self, original->server_address, TL_LANE_LOG);
    }
    if (done != NULL) {
        request->cb = done;
        struct pending send = {request, message.to, first_unsent};
        tl_buf_append(&io->sends, &send, sizeof send);
    }
    return 0;
}

/* The library believes that all was sent, and would find the gap only by a rejection. */
static void resume_at(struct tl_io *io, uint64_t to, uint64_t index) {
    struct raft_progress *progress = tl_library_progress(&io->raft, to);
    if (progress != NULL && progress->state == TL_PROGRESS_PIPELINE &&
        progress->next_index > index) {
        progress->next_index = index;
    }
}

void tl_io_complete_sends(struct tl_io *io) {
    while (io->sends.size > 0) {
        struct pending send;
        tl_buf_take(&io->sends, &send, sizeof send);
        if (send.first_unsent != 0) {
            resume_at(io, send.to, send.first_unsent);
        }
        send.request->cb(send.request, 0);
    }
}

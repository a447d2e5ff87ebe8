/* The sending of raft/adapter/io.h. The library says which entries or snapshot a member lacks, and
 * this adds their bytes, within bounds. */
#include "base/number.h"
#include "raft/adapter/io_private.h"

enum {
    APPEND_BYTES_MAX = 1024 * 1024, /* a single larger entry goes alone */
    ENTRY_OVERHEAD_BYTES = 16,
    LARGE_APPEND_BYTES = 64 * 1024,
    TIMEOUTS_PER_INSTALL = 4,
};

_Static_assert(APPEND_BYTES_MAX / ENTRY_OVERHEAD_BYTES <= TL_APPEND_ENTRIES_MAX, "a peer takes it");

struct tl_follower *tl_io_follower(struct tl_io *io, uint64_t id) {
    if (io->raft.state != RAFT_LEADER || tl_library_member(&io->raft, id) == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        if (io->followers[i].id == id) {
            return &io->followers[i];
        }
    }
    struct tl_follower *vacant = io->followers;
    while (tl_library_member(&io->raft, vacant->id) != NULL) {
        vacant++;
    }
    *vacant = (struct tl_follower){.id = id, .heard_ns = tl_self_now_ns(io->self)};
    return vacant;
}

static void send_composed(struct tl_io *io, const struct tl_follower *follower) {
    tl_self_send(io->self, tl_library_member(&io->raft, follower->id)->address, TL_LANE_LOG);
}

/* How many of the entries from `first` to `last` go in the next message. Until a follower answers,
 * the library repeats its entries with every heartbeat, which a slow link cannot carry. */
static uint64_t count_to_send(struct tl_io *io, struct tl_follower *follower, uint64_t first,
                              uint64_t last) {
    size_t bytes = 0;
    uint64_t count = 0;
    for (; first + count <= last; count++) {
        size_t more = tl_entries_at(&io->entries, first + count)->data.size + ENTRY_OVERHEAD_BYTES;
        if (count > 0 && bytes + more > APPEND_BYTES_MAX) {
            break;
        }
        bytes += more;
    }
    if (bytes >= LARGE_APPEND_BYTES) {
        int64_t now_ns = tl_self_now_ns(io->self);
        if (first == follower->large_index && now_ns < follower->next_large_ns) {
            return 0;
        }
        follower->large_index = first;
        follower->next_large_ns = now_ns + io->self->election_timeout_ns;
    }
    return count;
}

static void send_entries(struct tl_io *io, struct tl_follower *follower, uint64_t first,
                         uint64_t count, uint64_t last) {
    struct tl_message append = {TL_MESSAGE_APPEND, .to = follower->id,
                                .term = io->raft.current_term,
                                .append = {first - 1, tl_entries_term(&io->entries, first - 1),
                                           io->raft.commit_index, count}};
    struct tl_buf *out = tl_self_compose(io->self, append);
    for (uint64_t index = first; index < first + count; index++) {
        tl_put_entry(out, *tl_entries_at(&io->entries, index));
    }
    send_composed(io, follower);
    follower->unsent = first + count <= last ? first + count : 0;
}

/* Otherwise the library finds the gap by a rejection. */
static bool can_resume(const struct tl_io *io, const struct tl_follower *follower) {
    return follower->unsent > 1 && tl_entries_term(&io->entries, follower->unsent - 1) != 0;
}

static void send_append(struct tl_io *io, const struct tl_message *append) {
    struct tl_follower *follower = tl_io_follower(io, append->to);
    uint64_t first = append->append.previous_index + 1;
    uint64_t last = append->append.previous_index + append->append.count;
    if (follower->unsent < first && can_resume(io, follower)) {
        first = follower->unsent;
    }
    send_entries(io, follower, first, count_to_send(io, follower, first, last), last);
}

void tl_io_send_rest(struct tl_io *io, struct tl_follower *follower) {
    if (!can_resume(io, follower)) {
        return;
    }
    uint64_t first = tl_library_match_index(&io->raft, follower->id) + 1;
    uint64_t last = tl_entries_last_index(&io->entries);
    uint64_t count = first >= follower->unsent ? count_to_send(io, follower, first, last) : 0;
    if (count > 0) {
        send_entries(io, follower, first, count, last);
    }
}

void tl_io_send(struct tl_io *io, const struct raft_message *original) {
    struct tl_message message = tl_translate_outbound(original);
    if (message.kind == TL_MESSAGE_APPEND) {
        send_append(io, &message);
    } else if (message.kind == TL_MESSAGE_SNAPSHOT) {
        struct tl_follower *follower = tl_io_follower(io, message.to);
        follower->unsent = 0;
        follower->needs_snapshot = tl_guards_may_send_snapshot(io, follower);
    } else if (message.to != io->self->id) {
        tl_guards_tell_term(io, &message);
        tl_self_compose(io->self, message);
        tl_self_send(io->self, original->server_address, TL_LANE_LOG);
    }
}

/* A large one is only offered: raft/adapter/snapshot_transfer.h. */
static void send_snapshot(struct tl_io *io, struct tl_follower *follower,
                          const struct tl_snapshot_view *snapshot) {
    uint32_t chunks = io->store->chunks.count;
    struct tl_message message = {chunks > 0 ? TL_MESSAGE_OFFER : TL_MESSAGE_SNAPSHOT,
                                 .to = follower->id, .term = io->raft.current_term,
                                 .chunks = {.index = snapshot->index, .count = chunks}};
    tl_put_snapshot(tl_self_compose(io->self, message), snapshot);
    send_composed(io, follower);
    follower->snapshot_index = snapshot->index;
    follower->next_snapshot_ns =
        tl_self_now_ns(io->self) + TIMEOUTS_PER_INSTALL * io->self->election_timeout_ns +
        2 * tl_io_allowance_ns(snapshot->data.size + (size_t)chunks * TL_CHUNK_BYTES_MAX);
}

/* Or TL_MEMBERS_MAX. */
static size_t first_in_need(const struct tl_io *io) {
    size_t place = 0;
    while (place < TL_MEMBERS_MAX && !io->followers[place].needs_snapshot) {
        place++;
    }
    return place;
}

bool tl_io_owes_snapshot(const struct tl_io *io) {
    return first_in_need(io) < TL_MEMBERS_MAX;
}

bool tl_io_send_snapshot(struct tl_io *io) {
    if (!tl_io_disk_is_idle(io) || !tl_io_owes_snapshot(io)) {
        return false;
    }
    struct tl_follower *follower = &io->followers[first_in_need(io)];
    follower->needs_snapshot = false;
    struct tl_stored stored = {0};
    if (tl_library_member(&io->raft, follower->id) != NULL &&
        tl_storage_read_snapshot(io->store, &stored)) {
        send_snapshot(io, follower, &stored.snapshot);
    }
    tl_stored_free(&stored);
    return true;
}

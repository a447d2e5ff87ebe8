#include <inttypes.h>

#include "base/number.h"
#include "base/sabotage.h"
#include "raft/adapter/io_private.h"

/* Only the leader of a later term can shorten a log that has been acknowledged. */
bool tl_losses_check_self(const struct tl_io *io, const struct tl_message *probe) {
    struct tl_self *self = io->self;
    uint64_t last_index = tl_entries_last_index(&io->entries);
    if (probe->term < io->raft.current_term || probe->probe.match_index <= last_index ||
        TL_SABOTAGED("loss_check")) {
        return true;
    }
    const char *error = tl_storage_disown(io->store);
    tl_self_stop(self,
                 "entries are gone: this node stored its log up to index %" PRIu64
                 ", and %s now ends at %" PRIu64 ". Its disk has been rolled back, or loses "
                 "writes. %s%s",
                 probe->probe.match_index, self->env->store_name, last_index,
                 error == NULL ? "The directory now counts as a copy: start the node again, and "
                                 "the leader replaces it"
                               : "Empty the directory and replace the member, since it cannot be "
                                 "marked as a copy: ",
                 error == NULL ? "" : error);
    return false;
}

/* Terms never fall along a log, so of a compacted entry an upper bound is known. */
static bool contradicts(const struct tl_entries *entries, uint64_t index, uint64_t term) {
    uint64_t own = tl_entries_term(entries, index);
    return own != 0 ? term != own : term > entries->snapshot_term;
}

/* The first entry up to `committed` that the message shows to differ at its sender, or 0. */
static uint64_t find_difference(const struct tl_entries *entries, uint64_t committed,
                                const struct tl_message *message) {
    struct tl_reader in = {.rest = message->payload};
    uint64_t index = message->append.previous_index;
    uint64_t term = message->append.previous_term;
    uint64_t left = message->append.count;
    if (message->kind == TL_MESSAGE_SNAPSHOT) {
        struct tl_snapshot_view snapshot;
        tl_get_snapshot(&in, &snapshot);
        index = snapshot.index;
        term = snapshot.term;
        left = 0;
    }
    for (; index <= committed; index++, left--) {
        if (index > 0 && contradicts(entries, index, term)) {
            return index;
        }
        if (left == 0) {
            break;
        }
        term = tl_get_entry(&in).term;
    }
    return 0;
}

bool tl_losses_check_leader(const struct tl_io *io, const struct tl_message *message) {
    if (TL_SABOTAGED("loss_check")) {
        return true;
    }
    const struct tl_storage *store = io->store;
    uint64_t committed =
        (uint64_t)tl_max(tl_max((int64_t)io->raft.commit_index, (int64_t)store->commit_index),
                         (int64_t)io->raft.configuration_committed_index);
    uint64_t index = find_difference(&io->entries, committed, message);
    if (index != 0) {
        tl_self_stop(store->self,
                     "committed entries are gone: %s holds entries up to index %" PRIu64
                     " that were committed, and the leader of term %" PRIu64 " has another at "
                     "index %" PRIu64 ". Other members' disks have been rolled back, so timestamps "
                     "may have been issued twice. Stop every node, keep this directory, and make a "
                     "new cluster with `tideline recover`, with floors above all that was issued",
                     store->self->env->store_name, committed, message->term, index);
    }
    return index == 0;
}

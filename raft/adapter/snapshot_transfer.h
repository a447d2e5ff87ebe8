/* Sends a large snapshot to a follower some chunks at a time (dissertation, section 5.1), so that
 * the leader goes on serving.
 *
 * Where the library would send the snapshot, the leader offers it: all but its chunks. The follower
 * fetches those, puts the snapshot together, and gives it to its library as if it had come whole
 * and late. The leader keeps no track of how far anyone has got. Zeroed is ready, given `io`. */
#ifndef TL_RAFT_ADAPTER_SNAPSHOT_TRANSFER_H
#define TL_RAFT_ADAPTER_SNAPSHOT_TRANSFER_H

#include "raft/adapter/io.h"

struct tl_snapshot_transfer {
    struct tl_io *io;
    size_t bytes_max; /* of a snapshot that it fetches; or 0 for any */

    /* As a follower. */
    struct tl_message offer; /* `from` is 0 without one; `chunks.first` is the next to fetch */
    struct tl_buf offered;   /* its payload */
    struct tl_buf fetched;
    int64_t fetched_at_ns; /* when the latest fetch was sent */
    int64_t patience_ns;   /* until it is sent again */
    unsigned unanswered;
    struct tl_message refused; /* the last offer that was too large, without its payload */

    /* As a leader. */
    struct tl_message fetches[TL_MEMBERS_MAX]; /* that wait for the disk to be idle */
    size_t fetch_count;
    int64_t busy_until_ns;
};

void tl_snapshot_transfer_drop(struct tl_snapshot_transfer *transfer);

/* An OFFER, a FETCH or CHUNKS, from a known node. */
void tl_snapshot_transfer_receive(struct tl_snapshot_transfer *transfer,
                                  const struct tl_message *message);

/* Returns whether a follower has fetched lately, and so needs the snapshot and the log after it. */
bool tl_snapshot_transfer_run(struct tl_snapshot_transfer *transfer, int64_t now_ns);

#endif

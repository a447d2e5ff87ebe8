/* A `struct tl_machine` as the library's state machine, and the choice of when to compact the log
 * (dissertation, section 5.1.2).
 *
 * The library counts entries only, and keeps its whole log in memory. Here a snapshot is also due
 * after TL_SNAPSHOT_AFTER_BYTES of entries, and the entries that are kept behind it for slow
 * followers are bounded in bytes too.
 *
 * The library takes a snapshot in one call, and the write barrier holds while that is stored. So
 * most of a large one is written beforehand, a part at a time between the log's own writes, and the
 * library is left to take the last part. */
#ifndef TL_RAFT_ADAPTER_FSM_H
#define TL_RAFT_ADAPTER_FSM_H

#include "raft/adapter/io.h"
#include "raft/adapter/library.h"

enum { TL_SNAPSHOT_AFTER_BYTES = 8 * 1024 * 1024, TL_TRAILING_BYTES_MAX = 4 * 1024 * 1024 };

struct tl_fsm {
    struct raft_fsm methods;
    struct tl_machine machine;
    struct tl_io *io;
    uint32_t snapshot_entries;
    size_t part_bytes;

    /* Since the latest snapshot. */
    size_t applied_entries, applied_bytes;
    bool drafting; /* the next is being written in parts */
    bool fetching;
    size_t drafted_up_to; /* `applied_bytes` at the latest part */

    struct tl_buf last_part; /* while the library stores it */
    struct raft_buffer lent;
};

/* `io` need not be open yet. */
void tl_fsm_init(struct tl_fsm *fsm, struct tl_machine machine, struct tl_io *io,
                 const struct tl_replica_config *config);

/* Writes the next part of a snapshot, if one is due and the disk is done with the last. While a
 * follower is `fetching` the present one, that waits until the log is twice its size. */
void tl_fsm_run(struct tl_fsm *fsm, bool fetching);

#endif

/* Applies committed entries to a `struct tl_machine`, and chooses when to compact the log
 * (dissertation, section 5.1.2).
 *
 * The whole log is in memory. So a snapshot is due after a count of entries or after
 * TL_SNAPSHOT_AFTER_BYTES of them, and those that are kept behind it for slow followers are bounded
 * in bytes too.
 *
 * The write barrier holds while a snapshot is stored. So most of a large one is written beforehand,
 * a part at a time between the log's own writes. */
#ifndef TL_RAFT_ADAPTER_FSM_H
#define TL_RAFT_ADAPTER_FSM_H

#include "raft/adapter/io.h"

enum { TL_SNAPSHOT_AFTER_BYTES = 8 * 1024 * 1024, TL_TRAILING_BYTES_MAX = 4 * 1024 * 1024 };

struct tl_fsm {
    struct tl_machine machine;
    struct tl_io *io;
    uint32_t snapshot_entries;
    size_t part_bytes;

    uint64_t applied_index;
    struct tl_configuration conf; /* the last that was applied */
    uint64_t conf_index;

    /* Since the latest snapshot. */
    unsigned threshold; /* the next is due after so many entries */
    size_t applied_entries, applied_bytes;
    bool drafting; /* the next is being written in parts */
    bool fetching;
    size_t drafted_up_to; /* `applied_bytes` at the latest part */
};

/* `io` need not be open yet. */
void tl_fsm_init(struct tl_fsm *fsm, struct tl_machine machine, struct tl_io *io,
                 const struct tl_replica_config *config);

/* These stop the replica if the machine cannot read what it is given. */
void tl_fsm_apply(struct tl_fsm *fsm, uint64_t index); /* up to there; it may take a snapshot */
void tl_fsm_restore(struct tl_fsm *fsm, const struct tl_snapshot_view *snapshot);

/* Writes the next part of a snapshot, if one is due and the disk is done with the last. While a
 * follower is `fetching` the present one, that waits until the log is twice its size. */
void tl_fsm_run(struct tl_fsm *fsm, bool fetching);

#endif

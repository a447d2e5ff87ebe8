/* The owner's machine as the library's state machine, and the choice of when to compact the log.
 *
 * The library counts entries only, and keeps its whole log in memory. Here a snapshot is also due
 * once the entries since the last one outweigh both it and TL_SNAPSHOT_AFTER_BYTES, and the
 * entries that are kept behind it for slow followers are bounded in bytes too. */
#ifndef TL_RAFT_FSM_H
#define TL_RAFT_FSM_H

#include "raft/io.h"

enum { TL_SNAPSHOT_AFTER_BYTES = 8 * 1024 * 1024, TL_TRAILING_BYTES_MAX = 4 * 1024 * 1024 };

struct tl_fsm {
    struct raft_fsm methods;
    struct tl_machine machine;
    struct tl_io *io;
    uint32_t snapshot_entries;
    size_t snapshot_bytes; /* of the latest */
    size_t applied_bytes;  /* since then */
    struct tl_buf image;   /* while the library stores it */
    struct raft_buffer lent;
};

/* `io` need not be open yet. */
void tl_fsm_init(struct tl_fsm *fsm, struct tl_machine machine, struct tl_io *io,
                 uint32_t snapshot_entries);

#endif

/* The inside of raft/adapter/io.h: our `struct raft_io`. io.c drives the library, io_disk.c serves
 * its storage requests, io_send.c its messages, and io_members.c changes its configuration. */
#ifndef TL_RAFT_ADAPTER_IO_PRIVATE_H
#define TL_RAFT_ADAPTER_IO_PRIVATE_H

#include <sys/queue.h>

#include "raft/adapter/fsm.h"
#include "raft/adapter/guards.h"
#include "raft/adapter/inbox.h"
#include "raft/adapter/io.h"
#include "raft/adapter/snapshot_transfer.h"

/* In the library's order. The write barrier keeps these queues to a few elements. */
STAILQ_HEAD(tl_io_writes, tl_io_write);

struct tl_io {
    struct raft raft;
    struct raft_io methods;
    struct tl_self *self;
    struct tl_storage *store;
    struct tl_guards guards;
    struct tl_inbox inbox;
    struct tl_fsm fsm;
    struct tl_snapshot_transfer transfer;
    bool leads; /* as of the latest return from the library */

    struct raft_apply proposal;
    struct raft_transfer handover;
    struct raft_change change;
    bool proposing;
    uint64_t committed;

    raft_io_tick_cb tick;
    raft_io_recv_cb receive;
    int64_t next_tick_ns;

    struct tl_io_writes unwritten;  /* the first is with the disk */
    struct tl_io_writes unreported; /* durable */
    int64_t write_due_ns;           /* when the first unwritten one is overdue */
    struct tl_buf reads;            /* a queue of the requests for the snapshot */
    uint64_t install_term;          /* the true term of the snapshot that is being delivered */

    struct tl_buf sends;                         /* a queue of those to complete */
    int64_t next_large_probe_ns[TL_MEMBERS_MAX]; /* by position in the configuration */
};

/* Must follow every call of the library from outside io.c. */
void tl_io_settle(struct tl_io *io);

/* Queues a message with a later term, on which a leader steps down (dissertation, section 3.3). */
void tl_io_step_down(struct tl_io *io, uint64_t from, uint64_t term);

/* The time that a healthy disk or network may need for so many bytes. */
static inline int64_t tl_io_allowance_ns(size_t bytes) {
    enum { BYTE_NS = 60 }; /* 16 MiB a second */
    return (int64_t)bytes * BYTE_NS;
}

/* io_disk.c */

void tl_io_disk_init(struct tl_io *io);
bool tl_io_at_write_barrier(const struct tl_io *io);

/* Otherwise a read would block behind a write. */
static inline bool tl_io_disk_is_idle(const struct tl_io *io) {
    return STAILQ_EMPTY(&io->unwritten);
}

/* Stores a part of the next snapshot, unknown to the library and so without the write barrier. */
void tl_io_write_part(struct tl_io *io, struct tl_str part);
bool tl_io_is_writing_part(const struct tl_io *io);

/* Completes one storage request, if one can be. */
bool tl_io_complete_storage(struct tl_io *io);
void tl_io_disk_close(struct tl_io *io);

/* io_send.c */

int tl_io_send(struct raft_io *methods, struct raft_io_send *request,
               const struct raft_message *original, raft_io_send_cb done);
void tl_io_complete_sends(struct tl_io *io);

#endif

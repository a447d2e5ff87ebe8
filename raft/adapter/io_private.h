/* The inside of raft/adapter/io.h. The library does no I/O: raft_step() takes an event and says
 * what to store and send. io.c gives it the events, io_timer.c keeps its time, io_disk.c stores,
 * io_send.c sends, and io_members.c changes its configuration. */
#ifndef TL_RAFT_ADAPTER_IO_PRIVATE_H
#define TL_RAFT_ADAPTER_IO_PRIVATE_H

#include <sys/queue.h>

#include "raft/adapter/entries.h"
#include "raft/adapter/fsm.h"
#include "raft/adapter/guards.h"
#include "raft/adapter/inbox.h"
#include "raft/adapter/io.h"
#include "raft/adapter/leader_lease.h"
#include "raft/adapter/snapshot_transfer.h"

/* In the order of the disk. The write barrier keeps these queues to a few elements. */
STAILQ_HEAD(tl_io_writes, tl_io_write);

/* What a leader keeps of a member, beside the library's own record. */
struct tl_follower {
    uint64_t id;
    int64_t heard_ns; /* when it last showed that it can store entries */
    uint64_t unsent;  /* the first entry that the library wrongly takes for sent, or 0 */

    uint64_t large_index;  /* where the latest large append began */
    int64_t next_large_ns; /* when that may be repeated */

    bool needs_snapshot;      /* which waits for an idle disk */
    uint64_t snapshot_index;  /* of the latest that it was sent */
    int64_t next_snapshot_ns; /* when that counts as lost */
};

/* A leadership transfer. It outlasts this node's leading, until the successor is heard. */
struct tl_handover {
    uint64_t successor; /* or 0 */
    int64_t until_ns;
    bool begun; /* by the library */
};

struct tl_io {
    struct raft raft;
    bool started;
    struct tl_self *self;
    struct tl_storage *store;
    struct tl_entries entries;
    struct tl_inbox inbox;
    struct tl_fsm fsm;
    struct tl_snapshot_transfer transfer;
    struct tl_handover handover;
    struct tl_promise promise;

    /* While it leads. */
    struct tl_follower followers[TL_MEMBERS_MAX]; /* in no order */
    uint64_t proposal_index;                      /* of the one in flight, or 0 */
    uint64_t committed;

    int64_t next_tick_ns;
    int64_t timer_start_ns, timer_ns; /* the election timer */
    bool leader_forgotten;            /* it ran out on a node that cannot campaign */

    bool entries_staged;
    struct tl_io_writes unwritten;  /* the first is with the disk */
    struct tl_io_writes unreported; /* durable */
    int64_t write_due_ns;           /* when the first unwritten one is overdue */
};

/* io.c */

/* Gives the library an event, at this moment unless it has a time. Then stores the vote, stages the
 * entries and sends the messages that it asks for. Returns its RAFT_UPDATE flags. */
unsigned tl_io_step(struct tl_io *io, struct raft_event event);

/* The same for a message, which meets no guard. */
void tl_io_step_message(struct tl_io *io, const struct tl_message *message, const char *address);

/* Appends an entry of this term. The library is `shown` those bytes in place of its `data`. */
void tl_io_submit(struct tl_io *io, unsigned short type, struct tl_str data, struct tl_str shown);

/* Must follow the steps for each event: writes the staged entries, and applies the committed. */
void tl_io_settle(struct tl_io *io);

/* Queues a message with a later term, on which a leader steps down (dissertation, section 3.3). */
void tl_io_step_down(struct tl_io *io, uint64_t from, uint64_t term);

/* Who leads, as far as this node knows; or 0. */
uint64_t tl_io_leader(const struct tl_io *io);

/* The latest configuration is not applied yet. */
static inline bool tl_io_is_changing(const struct tl_io *io) {
    return tl_library_configuration_index(&io->raft) > io->fsm.applied_index;
}

/* The time that a healthy disk or network may need for so many bytes. */
static inline int64_t tl_io_allowance_ns(size_t bytes) {
    enum { BYTE_NS = 60 }; /* 16 MiB a second */
    return (int64_t)bytes * BYTE_NS;
}

/* io_timer.c */

void tl_io_set_timeouts(struct tl_io *io);
void tl_io_draw_timer(struct tl_io *io);
void tl_io_tick(struct tl_io *io, int64_t now_ns);

/* io_disk.c */

/* Reads the store into the machine and the log, and starts the library. */
void tl_io_load(struct tl_io *io);

bool tl_io_at_write_barrier(const struct tl_io *io);

/* Otherwise a read would block behind a write. */
static inline bool tl_io_disk_is_idle(const struct tl_io *io) {
    return STAILQ_EMPTY(&io->unwritten);
}

/* These take the place of the entries from `index` on. All that are staged cost one sync. */
void tl_io_stage_entries(struct tl_io *io, uint64_t index, const struct raft_entry entries[],
                         unsigned count);
void tl_io_write_entries(struct tl_io *io);

/* As tl_storage_put_snapshot(). One from the leader goes to the machine once it is durable. */
void tl_io_write_snapshot(struct tl_io *io, const struct tl_snapshot_view *snapshot,
                          unsigned trailing);

/* Stores a part of the next snapshot, unknown to the library and so without the write barrier. */
void tl_io_write_part(struct tl_io *io, struct tl_str part);
bool tl_io_is_writing_part(const struct tl_io *io);

/* Tells the library of one durable write, if there is one. */
bool tl_io_report_write(struct tl_io *io);
void tl_io_disk_close(struct tl_io *io);

/* io_send.c */

/* NULL if this is not the leader, or that is no member. */
struct tl_follower *tl_io_follower(struct tl_io *io, uint64_t id);

void tl_io_send(struct tl_io *io, const struct raft_message *original);

/* Call after the library has had an AppendEntries' result. */
void tl_io_send_rest(struct tl_io *io, struct tl_follower *follower);

/* The first sends one that a follower needs, if the disk is idle. */
bool tl_io_send_snapshot(struct tl_io *io);
bool tl_io_owes_snapshot(const struct tl_io *io);

#endif

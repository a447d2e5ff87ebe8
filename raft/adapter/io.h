/* libraft as the layers above see it: a running Raft member, in types of our own.
 *
 * Events are recorded when they come. tl_io_run() gives them to the library one at a time, as the
 * guards allow, so no request is completed inside the call that made it. */
#ifndef TL_RAFT_ADAPTER_IO_H
#define TL_RAFT_ADAPTER_IO_H

#include "raft/storage/storage.h"

struct tl_io;

struct tl_io *tl_io_open(struct tl_self *self, struct tl_storage *store, struct tl_machine machine,
                         const struct tl_replica_config *config);
/* Loads the store into the machine and starts the library. If that fails the replica stops. */
void tl_io_start(struct tl_io *io);
void tl_io_close(struct tl_io *io);

/* Does what is due. Returns whether anything was, which may have taken some time. */
bool tl_io_run(struct tl_io *io, int64_t now_ns);
/* Call after that. It goes on with a snapshot that is being transferred or written. */
void tl_io_run_snapshots(struct tl_io *io, int64_t now_ns);
/* When tl_io_run() is next due, unless an event comes first. */
int64_t tl_io_deadline_ns(const struct tl_io *io);
/* One of Raft's own messages, or one of a snapshot transfer, from a known node. */
void tl_io_receive(struct tl_io *io, const struct tl_message *message);
void tl_io_written(struct tl_io *io, const char *error); /* the environment's event */
/* For how long the write in progress has been overdue, or 0. */
int64_t tl_io_stalled_ns(const struct tl_io *io, int64_t now_ns);

struct tl_io_state {
    enum tl_role role;
    uint64_t term, commit_index, applied_index, last_index, snapshot_index, configuration_index;
    uint64_t leader, transferee; /* ids, or 0 */
    uint64_t committed;          /* how many of its proposals have been applied */
    int64_t timer_start_ns;      /* of the election timer */
    size_t members, voters;
    bool changing;   /* the configuration is not committed yet */
    bool succeeding; /* it campaigns because the leader has asked it to take over */
    bool may_serve;  /* it leads, and has applied every entry of earlier leaders */
    bool proposing;
};

struct tl_io_state tl_io_state(const struct tl_io *io);

/* A member of the latest configuration; or zeroed, for none. */
struct tl_io_member {
    uint64_t id;
    int role;
    const char *address;  /* valid until the configuration changes */
    uint64_t match_index; /* while this node leads */
};

struct tl_io_member tl_io_member(const struct tl_io *io, size_t place);
struct tl_io_member tl_io_find(const struct tl_io *io, uint64_t id);
struct tl_io_member tl_io_find_address(const struct tl_io *io, const char *address);
void tl_io_configuration(const struct tl_io *io, struct tl_configuration *conf);
/* Of any node, or NULL. Valid until the next message is handled. */
const char *tl_io_address(const struct tl_io *io, uint64_t id);

enum tl_step_kind {
    TL_STEP_NONE,
    TL_STEP_INVITE,
    TL_STEP_ADMIT,
    TL_STEP_PROMOTE,
    TL_STEP_REMOVE,
    TL_STEP_REPLACE,
};

/* The rest is for a leader. Neither a leadership transfer nor a write holds up a new entry. */
bool tl_io_may_append(const struct tl_io *io);
void tl_io_propose(struct tl_io *io, struct tl_str entry);
/* Appends the configuration that this step leads to. A node that is admitted takes the place
 * of `former`. Returns false if it no longer applies. */
bool tl_io_reconfigure(struct tl_io *io, enum tl_step_kind kind, const struct tl_member *member,
                       uint64_t former);
/* Leadership transfer (dissertation, section 3.10). */
void tl_io_transfer(struct tl_io *io, uint64_t id);

#endif

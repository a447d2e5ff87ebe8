/* The timers of raft/adapter/io.h.
 *
 * The election timer is ours, since probes restart it too and its spread is narrower than the
 * library's. The library's own is set so short that it has always run out by then. */
#include "base/number.h"
#include "raft/adapter/io_private.h"

enum {
    HEARTBEATS_PER_TIMEOUT = 6,
    TICKS_PER_HEARTBEAT = 3,
    /* A follower refuses votes until its own timer fires, so a failover takes as long as the later
     * of two timers. */
    TIMEOUT_SPREAD_PERCENT = 40,
    LIBRARY_SPREAD = 2, /* it draws from up to twice its timeout */
};

static unsigned part_of_timeout_ms(const struct tl_io *io, int64_t parts) {
    return (unsigned)tl_max(io->self->election_timeout_ns / parts / TL_MILLISECOND_NS, 1);
}

void tl_io_set_timeouts(struct tl_io *io) {
    raft_set_election_timeout(&io->raft, part_of_timeout_ms(io, LIBRARY_SPREAD));
    raft_set_heartbeat_timeout(&io->raft, part_of_timeout_ms(io, HEARTBEATS_PER_TIMEOUT));
    raft_set_install_snapshot_timeout(&io->raft, part_of_timeout_ms(io, 1));
    tl_io_draw_timer(io);
}

void tl_io_draw_timer(struct tl_io *io) {
    struct tl_self *self = io->self;
    uint64_t spread_ns = (uint64_t)self->election_timeout_ns * TIMEOUT_SPREAD_PERCENT / 100;
    io->timer_ns = self->election_timeout_ns + (int64_t)(self->env->random(self->env) % spread_ns);
}

void tl_io_tick(struct tl_io *io, int64_t now_ns) {
    io->next_tick_ns =
        now_ns + io->raft.heartbeat_timeout * TL_MILLISECOND_NS / TICKS_PER_HEARTBEAT;
    if (now_ns >= io->handover.until_ns) {
        io->handover = (struct tl_handover){0};
    }
    if (io->raft.state == RAFT_LEADER) {
        tl_guards_report_contact(io, now_ns);
        tl_io_step(io, (struct raft_event){.type = RAFT_TIMEOUT});
    } else if (!io->self->retired && now_ns >= io->timer_start_ns + io->timer_ns &&
               !tl_promise_binds(&io->promise, io->self) && tl_configuration_guards_time_out(io)) {
        tl_io_draw_timer(io);
        tl_io_step(io, (struct raft_event){.type = RAFT_TIMEOUT});
    }
}

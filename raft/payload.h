/* Log entries and snapshots as bytes, the same on disk and between peers. A reader fails on
 * anything that the library could not safely be given. */
#ifndef TL_RAFT_PAYLOAD_H
#define TL_RAFT_PAYLOAD_H

#include "raft/roster.h"

/* The views point into the reader's input. */

struct tl_entry_view {
    uint64_t term;
    unsigned short type; /* RAFT_COMMAND, RAFT_BARRIER or RAFT_CHANGE */
    struct tl_str data;
};

struct tl_snapshot_view {
    uint64_t index;
    uint64_t term;
    uint64_t roster_index;
    struct tl_roster roster;
    struct tl_str data;
};

void tl_put_entry(struct tl_buf *out, const struct raft_entry *entry);
struct tl_entry_view tl_get_entry(struct tl_reader *in);

/* `snapshot` has exactly one buffer. */
void tl_put_snapshot(struct tl_buf *out, const struct raft_snapshot *snapshot);
void tl_put_snapshot_view(struct tl_buf *out, const struct tl_snapshot_view *snapshot);
void tl_get_snapshot(struct tl_reader *in, struct tl_snapshot_view *snapshot);

#endif

/* Log entries and snapshots as bytes, the same on disk and between peers. A reader fails on
 * anything that the library could not safely be given. */
#ifndef TL_RAFT_CORE_PAYLOAD_H
#define TL_RAFT_CORE_PAYLOAD_H

#include "raft/core/configuration.h"

/* The highest term or index that is accepted, far enough from the end that sums do not wrap. */
#define TL_INDEX_MAX (UINT64_C(1) << 62)

/* The numbers are libraft's, and are stored. */
enum { TL_ENTRY_COMMAND = 1, TL_ENTRY_BARRIER, TL_ENTRY_CONFIGURATION };

/* The views point into the reader's input. */

struct tl_entry_view {
    uint64_t term;
    unsigned short type;
    struct tl_str data;
};

struct tl_snapshot_view {
    uint64_t index;
    uint64_t term;
    uint64_t conf_index;
    struct tl_configuration conf;
    struct tl_str data;
};

void tl_put_entry(struct tl_buf *out, struct tl_entry_view entry);
struct tl_entry_view tl_get_entry(struct tl_reader *in);

void tl_put_snapshot(struct tl_buf *out, const struct tl_snapshot_view *snapshot);
void tl_get_snapshot(struct tl_reader *in, struct tl_snapshot_view *snapshot);

#endif

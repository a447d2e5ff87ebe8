#include "raft/core/payload.h"

void tl_put_entry(struct tl_buf *out, struct tl_entry_view entry) {
    tl_put_uint(out, entry.term);
    tl_put_uint(out, entry.type);
    tl_put_bytes(out, entry.data);
}

struct tl_entry_view tl_get_entry(struct tl_reader *in) {
    struct tl_entry_view entry;
    entry.term = tl_get_bounded(in, TL_INDEX_MAX);
    entry.type = (unsigned short)tl_get_bounded(in, TL_ENTRY_CONFIGURATION);
    entry.data = tl_get_bytes(in);
    if (entry.term == 0 || entry.type < TL_ENTRY_COMMAND ||
        (entry.type == TL_ENTRY_CONFIGURATION && !tl_configuration_entry_valid(entry.data))) {
        *in = (struct tl_reader){.failed = true};
    }
    return entry;
}

void tl_put_snapshot(struct tl_buf *out, const struct tl_snapshot_view *snapshot) {
    tl_put_uint(out, snapshot->index);
    tl_put_uint(out, snapshot->term);
    tl_put_uint(out, snapshot->conf_index);
    tl_put_configuration(out, &snapshot->conf);
    tl_put_bytes(out, snapshot->data);
}

void tl_get_snapshot(struct tl_reader *in, struct tl_snapshot_view *snapshot) {
    snapshot->index = tl_get_bounded(in, TL_INDEX_MAX);
    snapshot->term = tl_get_bounded(in, TL_INDEX_MAX);
    snapshot->conf_index = tl_get_bounded(in, snapshot->index);
    tl_get_configuration(in, &snapshot->conf);
    snapshot->data = tl_get_bytes(in);
    if (snapshot->index == 0 || snapshot->term == 0 ||
        !tl_configuration_complete(&snapshot->conf)) {
        *in = (struct tl_reader){.failed = true};
    }
}

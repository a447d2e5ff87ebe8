#include "rpc/link/greeting.h"

#include "base/number.h"

#define TIME_MAX_NS (86400 * TL_SECOND_NS)

void tl_link_hello_put(struct tl_buf *out, const struct tl_link_hello *hello) {
    tl_put_uint(out, hello->version_min);
    tl_put_uint(out, hello->version_max);
    tl_put_uint(out, hello->member.id);
    tl_put_uint(out, hello->member.pass);
    tl_put_uint(out, hello->member.term);
    tl_put_bytes(out, hello->user);
    tl_put_bytes(out, hello->password);
    tl_put_uint(out, hello->cluster);
    tl_put_uint(out, hello->seen.index);
    tl_put_uint(out, hello->seen.epoch);
    tl_put_uint(out, hello->member.candidacy.priority);
    tl_put_uint(out, hello->member.candidacy.note.ordered);
    tl_put_uint(out, hello->member.candidacy.note.reached);
}

void tl_link_hello_get(struct tl_reader *in, struct tl_link_hello *hello) {
    hello->version_min = tl_get_uint(in);
    hello->version_max = tl_get_uint(in);
    hello->member.id = tl_get_uint(in);
    hello->member.pass = tl_get_uint(in);
    hello->member.term = tl_get_uint(in);
    hello->user = tl_get_bytes(in);
    hello->password = tl_get_bytes(in);
    hello->cluster = tl_get_uint(in);
    hello->seen.index = tl_get_uint(in);
    hello->seen.epoch = tl_get_uint(in);
    hello->member.candidacy.priority = (uint32_t)tl_get_later_uint(in, UINT32_MAX);
    hello->member.candidacy.note.ordered = tl_get_later_uint(in, 1);
    hello->member.candidacy.note.reached = (uint32_t)tl_get_later_uint(in, UINT32_MAX);
}

void tl_link_welcome_put(struct tl_buf *out, const struct tl_link_welcome *welcome) {
    tl_put_uint(out, welcome->version);
    tl_put_uint(out, welcome->term);
    tl_put_text(out, welcome->address);
    tl_put_uint(out, (uint64_t)welcome->times.patience_ns);
    tl_put_uint(out, (uint64_t)welcome->times.lease_ns);
    tl_put_uint(out, welcome->seen.index);
    tl_put_uint(out, welcome->seen.epoch);
    tl_put_uint(out, welcome->identity.id);
    tl_put_uint(out, welcome->identity.ancestor_count);
    for (size_t i = 0; i < welcome->identity.ancestor_count; i++) {
        tl_put_uint(out, welcome->identity.ancestors[i]);
    }
    tl_put_texts(out, welcome->members, welcome->member_count);
}

void tl_link_welcome_get(struct tl_arena *arena, struct tl_reader *in,
                         struct tl_link_welcome *welcome) {
    welcome->version = tl_get_uint(in);
    welcome->term = tl_get_uint(in);
    welcome->address = tl_get_text(arena, in);
    in->failed |= welcome->address == NULL;
    welcome->times.patience_ns = (int64_t)tl_get_bounded(in, TIME_MAX_NS);
    welcome->times.lease_ns = (int64_t)tl_get_bounded(in, TIME_MAX_NS);
    welcome->seen.index = tl_get_uint(in);
    welcome->seen.epoch = tl_get_uint(in);
    welcome->identity.id = tl_get_uint(in);
    welcome->identity.ancestor_count = tl_get_bounded(in, TL_ANCESTORS_MAX);
    for (size_t i = 0; i < welcome->identity.ancestor_count; i++) {
        welcome->identity.ancestors[i] = tl_get_uint(in);
    }
    welcome->members = tl_get_texts(arena, in, &welcome->member_count);
}

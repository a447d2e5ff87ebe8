/* libraft 0.15.0's types: translating them to and from ours, and reading what has no call. */
#ifndef TL_RAFT_ADAPTER_LIBRARY_H
#define TL_RAFT_ADAPTER_LIBRARY_H

#include <raft.h>

#include "raft/core/message.h"

/* The values of raft_progress.state. */
enum { TL_PROGRESS_PROBE, TL_PROGRESS_PIPELINE };

/* Zeroed memory, and a copy, that the library may free. */
void *tl_library_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
struct raft_buffer tl_library_copy(struct tl_str bytes);

static inline struct tl_str tl_library_str(struct raft_buffer buffer) {
    return (struct tl_str){buffer.base, buffer.len};
}

static inline struct tl_entry_view tl_library_view(const struct raft_entry *entry) {
    return (struct tl_entry_view){entry->term, entry->type, tl_library_str(entry->buf)};
}

void tl_configuration_from_library(struct tl_configuration *conf,
                                   const struct raft_configuration *from);
struct raft_configuration tl_configuration_to_library(const struct tl_configuration *conf);

/* The member with this id, or NULL. */
struct raft_server *tl_library_member(const struct raft *raft, raft_id id);

/* A member's position in the configuration, which is below TL_MEMBERS_MAX. */
static inline size_t tl_library_place(const struct raft *raft, const struct raft_server *member) {
    return (size_t)(member - raft->configuration.servers);
}

/* What the leader knows of a member. NULL if this is not the leader, or that is no member. */
struct raft_progress *tl_library_progress(const struct raft *raft, raft_id id);

/* Who leads, as far as this node knows; or 0. */
raft_id tl_library_leader(const struct raft *raft);

size_t tl_library_voters(const struct raft *raft);

/* The entry at `index`, or NULL if it is not in memory. */
const struct raft_entry *tl_library_entry(const struct raft *raft, raft_index index);

/* Of a valid message of Raft's own. The library takes what it points to, but `sender_address`. */
struct raft_message tl_translate_inbound(const struct tl_message *message,
                                         const char *sender_address);

/* All but the receiver and the payload, which tl_translate_payload() writes. */
struct tl_message tl_translate_outbound(const struct raft_message *message);

/* Of an AppendEntries, only the first `count` entries. */
void tl_translate_payload(struct tl_buf *out, const struct raft_message *message, uint64_t count);

#endif

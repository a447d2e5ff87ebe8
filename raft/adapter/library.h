/* libraft 0.22's types: translating them to and from ours, and reading what has no call. */
#ifndef TL_RAFT_ADAPTER_LIBRARY_H
#define TL_RAFT_ADAPTER_LIBRARY_H

#include <raft.h>

#include "raft/core/message.h"

/* It borrows the data. */
static inline struct raft_entry tl_library_entry(struct tl_entry_view entry, void *batch) {
    return (struct raft_entry){
        entry.term, entry.type, {(char *)entry.data.data, entry.data.size}, batch};
}

static inline struct tl_entry_view tl_library_view(const struct raft_entry *entry) {
    return (struct tl_entry_view){
        entry->term, (unsigned short)entry->type, {entry->buf.base, entry->buf.len}};
}

/* Entries must name a block that holds them, which the library frees or else hands back with
 * RAFT_UPDATE_ENTRIES. Ours are borrowed, so this one holds nothing. */
void *tl_library_batch(void) __attribute__((returns_nonnull));

/* The caller closes these configurations, or gives them to the library. */
struct raft_configuration tl_configuration_to_library(const struct tl_configuration *conf);
struct raft_snapshot_metadata tl_library_metadata(const struct tl_snapshot_view *snapshot);

/* Adds a last member that is sent nothing and never counted. The calls below do not show it. */
void tl_library_pad(struct raft_configuration *configuration);

/* The latest configuration. */
void tl_library_configuration(const struct raft *raft, struct tl_configuration *conf);
size_t tl_library_members(const struct raft *raft);
size_t tl_library_voters(const struct raft *raft);
struct raft_server *tl_library_member(const struct raft *raft, raft_id id); /* or NULL */
bool tl_library_is_voter(const struct raft *raft, raft_id id);
uint64_t tl_library_configuration_index(const struct raft *raft);

/* How much of the log the leader knows a member to have. 0 on any other node. */
uint64_t tl_library_match_index(const struct raft *raft, raft_id id);

/* Of a valid message of Raft's own, which it borrows from. The caller frees an AppendEntries' array
 * of entries. A snapshot goes without its data. */
struct raft_message tl_translate_inbound(const struct tl_message *message,
                                         const char *sender_address);

/* All but the payload. */
struct tl_message tl_translate_outbound(const struct raft_message *message);

#endif

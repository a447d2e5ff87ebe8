/* The guards without which libraft 0.15.0 is unsafe, or stuck, once its members change.
 * docs/raft.md says what each prevents.
 *
 * They keep two things true. The library's configuration is the last one in its log, or else its
 * snapshot's (dissertation, section 4.1). And `configuration_uncommitted_index` is that one's index
 * until it is applied, and 0 from then on. */
#ifndef TL_RAFT_ADAPTER_CONFIGURATION_GUARDS_H
#define TL_RAFT_ADAPTER_CONFIGURATION_GUARDS_H

#include "raft/adapter/library.h"
#include "raft/storage/storage.h"

/* Call once the library has started. */
void tl_configuration_guards_started(struct raft *raft);

/* Call just before the library is told that a snapshot from the leader is stored. Until then it has
 * the configuration of its old log, which must not pass for a committed one. */
void tl_configuration_guards_installed(struct raft *raft);

/* Call just before the library is given an AppendEntries, with no write pending. */
void tl_configuration_guards_roll_back(struct raft *raft, struct tl_storage *store,
                                       const struct tl_message *append);

/* Call just before the library is given a RequestVote. Unless it returns NULL, set that role back
 * to RAFT_STANDBY right afterwards. */
int *tl_configuration_guards_enfranchise(struct raft *raft);

/* Call after each tick. */
void tl_configuration_guards_ticked(struct raft *raft, raft_time now_ms);

/* Call when the library has come to lead, before it appends or sends anything. */
void tl_configuration_guards_elected(struct raft *raft, struct tl_storage *store);

/* Whether the library may store its configuration with a snapshot. */
bool tl_configuration_guards_may_snapshot(const struct raft *raft);

#endif

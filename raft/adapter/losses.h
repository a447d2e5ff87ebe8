/* Noticing that a disk has gone back without becoming a copy, as when a machine is reverted to a
 * snapshot. Only a node that knows better can tell, and each check stops the replica. */
#ifndef TL_RAFT_ADAPTER_LOSSES_H
#define TL_RAFT_ADAPTER_LOSSES_H

#include "raft/adapter/library.h"
#include "raft/storage/storage.h"

/* Whether this node has all that the sender of `probe` knows it to have stored. If not, its data
 * directory is a copy from now on. */
bool tl_losses_check_self(const struct raft *raft, struct tl_self *self,
                          const struct tl_message *probe);

/* Whether the sender of an APPEND or a SNAPSHOT may have all that this node knows to be committed.
 * Any other message passes. */
bool tl_losses_check_leader(const struct raft *raft, struct tl_storage *store,
                            const struct tl_message *message);

#endif

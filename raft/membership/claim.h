/* A cluster's claim on this node's address, and how it ends once that cluster's member has moved.
 * raft/membership/bootstrap.h says who yields to one. */
#ifndef TL_RAFT_MEMBERSHIP_CLAIM_H
#define TL_RAFT_MEMBERSHIP_CLAIM_H

#include "raft/storage/storage.h"

/* Whether another cluster has sent this to a member that it believes to be here. */
bool tl_claim_is_made_by(const struct tl_self *self, const struct tl_message *message);

/* Takes in an INTRODUCTION that makes a claim. Returns whether `claim` has changed. */
bool tl_claim_note(struct tl_claim *claim, const struct tl_message *introduction);

/* Asks those who made the claim where their members are. */
void tl_claim_question(const struct tl_claim *claim, struct tl_self *self);

/* Whether the message shows that the member has moved since, and that no other has come here. */
bool tl_claim_is_ended_by(const struct tl_claim *claim, const struct tl_self *self,
                          const struct tl_message *message);

#endif

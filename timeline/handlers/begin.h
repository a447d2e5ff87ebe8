/* BEGIN, COMMIT and ROLLBACK, and what other statements do to a transaction. */
#ifndef TL_TIMELINE_HANDLERS_BEGIN_H
#define TL_TIMELINE_HANDLERS_BEGIN_H

#include "timeline/session/select.h"
#include "timeline/session/transaction.h"

/* Notes a read in the session's transaction, if it has one. The first fixes it at `selection`. */
bool tl_transaction_read(struct tl_call *call, const struct tl_selection *selection);

/* If the transaction is open, puts its provisional hold where the session's settings say. */
void tl_transaction_follow_settings(struct tl_call *call);

#endif

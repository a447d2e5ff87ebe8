/* A session's transaction: one timestamp for all of its reads, and one hold on its read set.
 *
 *     none --BEGIN--> open --first read, or BEGIN ACQUIRE READ HOLDS--> fixed --timeout--> lost
 *
 * COMMIT and ROLLBACK lead back from each. */
#ifndef TL_TIMELINE_SESSION_TRANSACTION_H
#define TL_TIMELINE_SESSION_TRANSACTION_H

#include "timeline/session/session.h"

/* Drivers send BEGIN unasked and may never end it, so its provisional hold is brief. */
#define TL_PROVISIONAL_NS (10 * TL_SECOND_NS)

/* Or NULL if it has not lost its hold. */
const char *tl_transaction_why_lost(struct tl_call *call);

/* Fails with `hold_lost` in a transaction that has lost its hold. */
bool tl_transaction_check_alive(struct tl_call *call);

/* Fails with `outside_read_set` unless `hold` covers every one of the collections. */
bool tl_transaction_check_read_set(struct tl_call *call, const struct tl_read_hold *hold,
                                   struct tl_targets collections);

/* Enters `phase` with `hold`, which may be NULL, in place of any earlier one. */
void tl_transaction_enter(struct tl_engine *engine, struct tl_session *session,
                          enum tl_transaction_phase phase, struct tl_read_hold *hold);

/* Ends its hold: silently before the first read, and otherwise as lost. */
void tl_transaction_lose(struct tl_engine *engine, struct tl_session *session);

void tl_transaction_forget_reads(struct tl_session *session);

/* A collection that it relies on was dropped. It holds the rest until it ends, but cannot commit.
 */
void tl_transaction_break(struct tl_session *session);

/* Call when the session's timeout for an idle transaction has changed. */
void tl_transaction_set_timer(struct tl_engine *engine, struct tl_session *session);

void tl_transaction_end(struct tl_engine *engine, struct tl_session *session);

#endif

/* The collections that a transaction has read under an automatic read set.
 *
 * Its hold is on a whole domain or schema, and so does not notice when one of them is dropped. Each
 * read that names new collections therefore lists them in a hold that keeps nothing back. */
#ifndef TL_TIMELINE_SESSION_READS_H
#define TL_TIMELINE_SESSION_READS_H

#include "timeline/catalog/hold.h"
#include "timeline/session/session.h"

struct tl_reads {
    struct tl_asset asset;
    struct tl_session *session;
    struct tl_read_hold *hold;
    LIST_ENTRY(tl_reads) in_transaction;
};

/* Lists those of the collections that the transaction has not read before. A key of 0 takes the
 * next. Returns NULL if there are none. */
struct tl_reads *tl_reads_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                              struct tl_domain *domain, struct tl_targets collections);

void tl_reads_free(struct tl_reads *reads);

#endif

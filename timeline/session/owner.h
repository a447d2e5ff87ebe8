/* What a session has claimed, and the checks that fence everyone but the owner.
 *
 * A session remembers a claim by name, even once another has taken it over or the object is gone.
 * So it goes on being fenced, whatever becomes of that name, until it claims again. */
#ifndef TL_TIMELINE_SESSION_OWNER_H
#define TL_TIMELINE_SESSION_OWNER_H

#include "timeline/catalog/collection.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/session/session.h"

struct tl_owned {
    struct tl_asset asset;
    uint64_t epoch;
    bool is_hold;
    bool local; /* it ends with the transaction */
    LIST_ENTRY(tl_owned) in_transaction;
    UT_hash_handle hh;
    char name[];
};

/* Returns NULL if the session has no claim of that name. */
struct tl_owned *tl_owned_find(const struct tl_session *session, bool is_hold, struct tl_str name);

/* Takes the place of any other of that name. A key of 0 takes the next. */
void tl_owned_add(struct tl_session *session, uint64_t key, bool is_hold, struct tl_str name,
                  uint64_t epoch, bool local);

/* Accepts NULL. */
void tl_owned_free(struct tl_session *session, struct tl_owned *owned);

/* Forgets its claims of what is in a domain that it drops. */
void tl_owned_free_in(struct tl_session *session, const struct tl_domain *domain);

/* As an item of the resume state. */
void tl_owned_write(const struct tl_owned *owned, struct tl_buf *out);
void tl_owned_read(struct tl_session *session, struct tl_reader *in, uint64_t key);

/* The epoch that the call is under for the object of that name; or 0. */
uint64_t tl_owner_epoch(const struct tl_call *call, bool is_hold, const char *name);

/* These fail with `fenced` unless the call is under the object's epoch, or neither has one. */
bool tl_owner_check_collection(struct tl_call *call, const struct tl_collection *collection);
bool tl_owner_check_hold(struct tl_call *call, const struct tl_named_hold *named);

/* For a call that names no object. It fails with `fenced` if it states an epoch that no collection
 * of `a` or `b` has or that is from before a fork of either, or states none in a session that has
 * lost a collection. For NULL any domain will do. */
bool tl_owner_check_not_replaced(struct tl_call *call, const struct tl_domain *a,
                                 const struct tl_domain *b);

/* After that check: whether the call is under a claim of a collection. */
static inline bool tl_call_is_owners(const struct tl_call *call) {
    return call->request->epoch != 0 || call->session->claimed_collections != NULL;
}

#endif

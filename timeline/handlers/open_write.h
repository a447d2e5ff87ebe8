/* The part of a tracked `next` that opens a write. */
#ifndef TL_TIMELINE_HANDLERS_OPEN_WRITE_H
#define TL_TIMELINE_HANDLERS_OPEN_WRITE_H

#include "timeline/catalog/named_write.h"

/* What a tracked `next` is about to open. */
struct tl_write_plan {
    struct tl_domain *domain;
    struct tl_targets targets; /* at least one */
    /* If its token has been used before: */
    int64_t first;             /* the timestamp that it got, and otherwise 0 */
    struct tl_write *repeated; /* the write, while that is open */
    enum tl_write_phase phase; /* for a token of text */
};

/* Checks the collections and the token of the call's request. */
bool tl_write_plan(struct tl_call *call, struct tl_write_plan *plan);

/* Makes a repeated write that of the call's session, so that it does not pass for an orphan. */
void tl_write_adopt(struct tl_call *call, struct tl_write *write);

/* `first` has just been taken from the oracle. */
void tl_write_open(struct tl_call *call, const struct tl_write_plan *plan, int64_t first);

/* That of the call's request, with its session filled in. */
struct tl_write_token tl_write_token_of(const struct tl_call *call);

/* Or NULL. */
struct tl_write *tl_write_find_by_token(struct tl_call *call);

/* If that is of an earlier session, no request of that one opens a write under it any more. */
void tl_write_inherit_token(struct tl_call *call);

#endif

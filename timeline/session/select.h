/* Choosing the timestamp of a read. docs/timelines.md has the rules as a table. */
#ifndef TL_TIMELINE_SESSION_SELECT_H
#define TL_TIMELINE_SESSION_SELECT_H

#include "timeline/catalog/collection.h"
#include "timeline/catalog/target.h"
#include "timeline/session/timeline.h"

enum tl_rule {
    TL_RULE_AS_OF,
    TL_RULE_AT_LEAST,
    TL_RULE_SERIALIZABLE,
    TL_RULE_STRICT,
    TL_RULE_STRONG_SESSION,
    TL_RULE_CONSTANTS,
    TL_RULE_TRANSACTION,
};

struct tl_selection {
    struct tl_domain *domain;
    struct tl_targets targets; /* the collections and schemas read, without the constant ones */
    int64_t since;             /* S: the highest since, or INT64_MIN */
    int64_t latest;            /* L: the lowest open upper - 1, or TL_NO_BOUND */

    enum tl_rule rule;
    int64_t asked;               /* the time after AS OF */
    struct tl_named_hold *named; /* the hold that it is AS OF, or is for; or NULL */
    int64_t ts;
    bool awaits_present;           /* it is ready only once G has reached it */
    bool early;                    /* AFTER would take the timelines past G */
    struct tl_timelines timelines; /* to be finalized at it */
};

/* What the request has after ON TIMELINE; or empty for the session's. */
struct tl_str tl_read_timeline(const struct tl_request *request);

/* Selects for the collections and the AS OF of the call's request, and moves no timeline. With
 * `in_transaction`, a transaction that has its timestamp decides. */
bool tl_select(struct tl_call *call, bool in_transaction, struct tl_selection *selection);

void tl_selection_finalize(struct tl_engine *engine, const struct tl_selection *selection);

bool tl_selection_is_ready(struct tl_engine *engine, const struct tl_selection *selection);

/* Fails if it is broken, or the session has used another of its name. */
bool tl_named_hold_check_usable(struct tl_call *call, const struct tl_named_hold *named);

#endif

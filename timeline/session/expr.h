/* Turns timestamps and distances, as they were written, into the ticks of a domain. */
#ifndef TL_TIMELINE_SESSION_EXPR_H
#define TL_TIMELINE_SESSION_EXPR_H

#include "timeline/catalog/domain.h"

/* Where a timestamp stands: the domain that it must have, and whose domain that is. */
struct tl_place {
    struct tl_domain *domain;
    const char *kind;
    const char *name;
};

/* That of the domain's global timeline. */
static inline struct tl_place tl_place_in(struct tl_domain *domain) {
    return (struct tl_place){domain, "timeline", tl_domain_global_timeline(domain)};
}

/* The domain that it states, or NULL if it takes that of its place. */
bool tl_expr_domain(struct tl_call *call, const struct tl_time_expr *expr,
                    struct tl_domain **domain);

/* Fails with `domain_mismatch` if it belongs elsewhere. A ts() in it moves its timelines. */
bool tl_expr_resolve(struct tl_call *call, const struct tl_time_expr *expr, struct tl_place place,
                     int64_t *ticks);

/* The place of a timestamp that stands alone: in the domain that it states, or the session's. */
bool tl_expr_place(struct tl_call *call, const struct tl_time_expr *expr, struct tl_place *place);

enum tl_rounding { TL_ROUND_DOWN, TL_ROUND_UP };

/* The value of `option`, or TL_NO_BOUND for FOREVER. An absent one leaves `*ticks` as it is. */
bool tl_amount_resolve(struct tl_call *call, struct tl_amount amount,
                       const struct tl_domain *domain, const char *option,
                       enum tl_rounding rounding, int64_t *ticks);

/* A distance as a person reads it, in the engine's arena; NULL for TL_NO_BOUND. */
const char *tl_amount_printed(struct tl_engine *engine, const struct tl_domain *domain,
                              int64_t ticks);

/* Fails with `too_far_ahead` if `ticks`, which is `what`, is above `limit`. */
bool tl_check_not_ahead(struct tl_call *call, struct tl_domain *domain, const char *what,
                        int64_t ticks, int64_t limit);

static inline void tl_reply_timestamp(struct tl_engine *engine, const struct tl_domain *domain,
                                      int64_t ticks) {
    engine->reply.shape = TL_SHAPE_TIMESTAMP;
    engine->reply.domain = &domain->label;
    engine->reply.ticks = ticks;
}

/* For a call that cannot wait until G reaches its AFTER. Returns false. */
bool tl_refuse_early(struct tl_call *call, struct tl_domain *domain, int64_t after);

/* Gives 0 for FOREVER, and leaves `*ttl_ns` as it is if none is given. */
bool tl_ttl_resolve(struct tl_call *call, struct tl_amount ttl, int64_t *ttl_ns);

#endif

#include "timeline/budget.h"

#include "timeline/account.h"
#include "timeline/domain.h"

enum { PARTS_PER_FREE = 4, MEBIBYTE_BITS = 20 };

/* The whole in which it may not grow; or NULL. */
static const struct tl_tally *full_for(const struct tl_tally *part) {
    for (const struct tl_tally *whole; (whole = part->whole) != NULL; part = whole) {
        if (whole->limit > 0 && whole->bytes + part->bytes / PARTS_PER_FREE >= whole->limit) {
            return whole;
        }
    }
    return NULL;
}

bool tl_budget_check_session(struct tl_call *call) {
    const struct tl_tally *full = full_for(&call->session->tally);
    bool of_all = full == &call->engine->sessions_tally;
    return full == NULL ||
           TL_REFUSE(call, LIMIT_EXCEEDED,
                     "%s use %zu of their %zu MiB, and this one has its share; release some holds, "
                     "watches or temporary timelines, or raise --max-%s-megabytes",
                     of_all ? "all sessions together" : "the sessions of this role",
                     full->bytes >> MEBIBYTE_BITS, full->limit >> MEBIBYTE_BITS,
                     of_all ? "sessions" : "role");
}

bool tl_budget_check_catalog(struct tl_call *call, const struct tl_domain *domain) {
    const struct tl_tally *full = full_for(&domain->tally);
    return full == NULL ||
           TL_REFUSE(
               call, LIMIT_EXCEEDED,
               "the catalog uses %zu of its %zu MiB, and this time domain has its share; drop "
               "what is not needed, or raise --max-catalog-megabytes",
               full->bytes >> MEBIBYTE_BITS, full->limit >> MEBIBYTE_BITS);
}

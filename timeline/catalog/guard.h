/* Keeps a call out of every time domain but the one that its caller expects. */
#ifndef TL_TIMELINE_CATALOG_GUARD_H
#define TL_TIMELINE_CATALOG_GUARD_H

#include "timeline/catalog/domain.h"

/* Fails with `domain_mismatch` unless the guard is absent, or is that of the object's domain. */
bool tl_guard_check(struct tl_call *call, const struct tl_guard *guard,
                    const struct tl_domain *domain, const char *kind, const char *name);

/* Checks the collections and the holds that a request lists, before it runs. Its timelines depend
 * on the session, and are checked as they are looked up. */
bool tl_guard_check_lists(struct tl_call *call);

#endif

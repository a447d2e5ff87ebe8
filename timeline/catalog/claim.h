/* Claims: the epoch under which alone a collection or a named hold may be changed.
 *
 * Each CLAIM takes the cluster's next epoch. These are not the leader's epochs of epoch.h. */
#ifndef TL_TIMELINE_CATALOG_CLAIM_H
#define TL_TIMELINE_CATALOG_CLAIM_H

#include "base/codec.h"
#include "timeline/catalog/domain.h"

/* Part of each object that can be claimed. */
struct tl_claim {
    uint64_t epoch;   /* or 0 if it is not claimed */
    uint64_t session; /* that made it */
    uint64_t batch;   /* of its latest change */
};

uint64_t tl_claim_new_epoch(struct tl_engine *engine);

/* Whether the object is claimed, and its claim has not been ended. */
static inline bool tl_claim_stands(const struct tl_claim *claim, const struct tl_domain *domain) {
    return claim->epoch > domain->claims_ended_through;
}

/* Fences every owner of a collection or a hold in the domain, in constant time, and logs that. What
 * was claimed then changes under no epoch until it is claimed again. */
void tl_claims_end(struct tl_engine *engine, struct tl_domain *domain);

/* Sets the claim of a collection of `domain`, which counts them. Touches no journal. */
void tl_claim_set_counted(struct tl_domain *domain, struct tl_claim *claim, struct tl_claim value);

/* Whether the claim of one of its collections stands under that epoch. */
bool tl_domain_has_epoch(const struct tl_domain *domain, uint64_t epoch);

/* As the last fields of its object's row. */
void tl_claim_write(const struct tl_claim *claim, struct tl_buf *out);
struct tl_claim tl_claim_read(const struct tl_engine *engine, struct tl_reader *in);

#endif

#include "timeline/catalog/claim.h"

struct tl_claim_count {
    uint64_t epoch;
    size_t collections;
    UT_hash_handle hh;
};

uint64_t tl_claim_new_epoch(struct tl_engine *engine) {
    tl_journal_write(&engine->journal, &engine->counters.row);
    return ++engine->counters.last_claim_epoch;
}

void tl_claims_end(struct tl_engine *engine, struct tl_domain *domain) {
    domain->claims_ended_through = engine->counters.last_claim_epoch;
    tl_journal_write(&engine->journal, &domain->row);
}

static struct tl_claim_count *count_of(const struct tl_domain *domain, uint64_t epoch) {
    struct tl_claim_count *count;
    HASH_FIND(hh, domain->claim_counts, &epoch, sizeof epoch, count);
    return count;
}

void tl_claim_set_counted(struct tl_domain *domain, struct tl_claim *claim, struct tl_claim value) {
    struct tl_claim_count *count = count_of(domain, claim->epoch);
    if (count != NULL && --count->collections == 0) {
        HASH_DEL(domain->claim_counts, count);
        free(count);
    }
    *claim = value;
    if (value.epoch == 0) {
        return;
    }
    count = count_of(domain, value.epoch);
    if (count == NULL) {
        count = TL_NEW(struct tl_claim_count);
        count->epoch = value.epoch;
        HASH_ADD(hh, domain->claim_counts, epoch, sizeof count->epoch, count);
    }
    count->collections++;
}

bool tl_domain_has_epoch(const struct tl_domain *domain, uint64_t epoch) {
    return epoch > domain->claims_ended_through && count_of(domain, epoch) != NULL;
}

void tl_claim_write(const struct tl_claim *claim, struct tl_buf *out) {
    tl_put_uint(out, claim->epoch);
    tl_put_uint(out, claim->session);
}

struct tl_claim tl_claim_read(const struct tl_engine *engine, struct tl_reader *in) {
    struct tl_claim claim = {.epoch = tl_get_later_uint(in, engine->counters.last_claim_epoch)};
    claim.session = tl_get_later_uint(in, INT64_MAX);
    return claim;
}

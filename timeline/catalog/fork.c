#include "timeline/catalog/fork.h"

#include "base/sabotage.h"

/* Each step can be undone, so different numbers never give the same result. */
static uint32_t permute(uint32_t number, uint64_t key) {
    for (int round = 0; round < 4; round++) {
        uint16_t low = (uint16_t)number;
        uint16_t high =
            (uint16_t)(number >> 16 ^ tl_hash_number(key + ((uint64_t)round << 16) + low));
        number = (uint32_t)low << 16 | high;
    }
    return number;
}

/* A count, shuffled with the cluster's id. So an id is random to every other cluster, which refuses
 * its timestamps, and is never used again in this one. */
bool tl_domain_draw_id(struct tl_call *call, uint32_t *id) {
    struct tl_counters *counters = &call->engine->counters;
    while (counters->next_domain_id < UINT32_MAX) {
        *id = permute(counters->next_domain_id++, counters->identity.id);
        if (*id >= counters->next_domain_id && tl_domain_find_id(call->engine, *id) == NULL) {
            return true;
        }
    }
    return TL_REFUSE(call, LIMIT_EXCEEDED, "this cluster has used up the ids of time domains");
}

static void forget_oldest(struct tl_engine *engine, struct tl_forks *forks) {
    TL_ASSERT(engine->forks != NULL);
    HASH_DEL(engine->forks, forks->kept[0]);
    free(forks->kept[0]);
    memmove(forks->kept, forks->kept + 1, --forks->kept_count * sizeof(struct tl_fork *));
}

void tl_fork_add(struct tl_engine *engine, struct tl_domain *domain, uint32_t id, int64_t at) {
    if (domain->forks == NULL) {
        domain->forks = TL_NEW(struct tl_forks);
        domain->forks->lowest = at;
    }
    struct tl_forks *forks = domain->forks;
    if (forks->kept_count == TL_FORKS_KEPT) {
        forget_oldest(engine, forks);
    }
    struct tl_fork *fork = forks->kept[forks->kept_count++] = TL_NEW(struct tl_fork);
    *fork = (struct tl_fork){.id = id, .at = at, .domain = domain};
    HASH_ADD(hh, engine->forks, id, sizeof id, fork);
    forks->count++;
    forks->lowest = tl_min(forks->lowest, at);
    domain->label.id = id;
}

void tl_forks_free(struct tl_engine *engine, struct tl_domain *domain) {
    while (domain->forks != NULL && domain->forks->kept_count > 0) {
        forget_oldest(engine, domain->forks);
    }
    free(domain->forks);
}

int64_t tl_fork_bound_after(const struct tl_domain *domain, uint32_t count) {
    const struct tl_forks *forks = domain->forks;
    if (count >= tl_fork_count(domain) || TL_SABOTAGED("fork_ids")) {
        return TL_NO_BOUND;
    }
    size_t later = forks->count - count;
    if (later > forks->kept_count) {
        return forks->lowest;
    }
    int64_t bound = TL_NO_BOUND;
    for (size_t i = forks->kept_count - later; i < forks->kept_count; i++) {
        bound = tl_min(bound, forks->kept[i]->at);
    }
    return bound;
}

int64_t tl_fork_bound_of_id(const struct tl_domain *domain, uint32_t id) {
    const struct tl_forks *forks = domain->forks;
    for (uint32_t later = 0; forks != NULL && later < forks->kept_count; later++) {
        if (forks->kept[forks->kept_count - 1 - later]->id == id) {
            return tl_fork_bound_after(domain, forks->count - later);
        }
    }
    return tl_fork_bound_after(domain, 0);
}

bool tl_fork_check_id(struct tl_call *call, const struct tl_domain *domain, uint32_t id,
                      int64_t ticks) {
    int64_t bound = tl_fork_bound_of_id(domain, id);
    return ticks <= bound ||
           TL_REFUSE(call, DOMAIN_MISMATCH,
                     "%s is from before time domain \"%s\" was restarted at %s, so it is of a "
                     "history that was abandoned; take a new timestamp",
                     TL_PRINTED(domain, ticks), domain->label.name, TL_PRINTED(domain, bound));
}

uint32_t tl_fork_settled_id(const struct tl_domain *domain) {
    if (domain->restart == NULL) {
        return domain->label.id;
    }
    const struct tl_forks *forks = domain->forks;
    return forks->kept_count > 1 ? forks->kept[forks->kept_count - 2]->id : domain->first_id;
}

void tl_forks_write(const struct tl_domain *domain, struct tl_buf *out) {
    const struct tl_forks *forks = domain->forks;
    if (forks == NULL) {
        return;
    }
    tl_put_uint(out, forks->count);
    tl_put_uint(out, (uint64_t)forks->lowest);
    tl_put_uint(out, (uint64_t)forks->branch);
    tl_put_uint(out, domain->restart != NULL);
    tl_put_uint(out, forks->kept_count);
    for (size_t i = 0; i < forks->kept_count; i++) {
        tl_put_uint(out, forks->kept[i]->id);
        tl_put_uint(out, (uint64_t)forks->kept[i]->at);
    }
}

bool tl_forks_read(struct tl_engine *engine, struct tl_domain *domain, struct tl_reader *in) {
    uint32_t count = (uint32_t)tl_get_later_uint(in, UINT32_MAX);
    if (count == 0) {
        return false;
    }
    int64_t lowest = (int64_t)tl_get_bounded(in, INT64_MAX);
    int64_t branch = (int64_t)tl_get_bounded(in, INT64_MAX);
    bool restarting = tl_get_bool(in);
    size_t kept = tl_get_bounded(in, TL_FORKS_KEPT);
    in->failed |= kept == 0 || kept > count || domain->label.type.kind != TL_KIND_LSN;
    for (; kept > 0 && !in->failed; kept--) {
        uint32_t id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
        int64_t at = (int64_t)tl_get_bounded(in, TL_NO_BOUND - 1);
        in->failed |= id <= TL_BUILT_IN_DOMAIN || tl_domain_find_id(engine, id) != NULL;
        if (!in->failed) {
            tl_fork_add(engine, domain, id, at);
        }
    }
    if (in->failed) {
        return false;
    }
    domain->forks->count = count;
    domain->forks->lowest = lowest;
    domain->forks->branch = branch;
    return restarting;
}

bool tl_forks_admit(struct tl_reader *in, uint32_t first_id, uint32_t id, int64_t ticks) {
    if (tl_get_later_uint(in, UINT32_MAX) == 0) {
        return id == first_id;
    }
    int64_t lowest = (int64_t)tl_get_uint(in);
    tl_get_uint(in);
    tl_get_bool(in);
    bool valid = id == first_id && ticks <= lowest;
    for (size_t kept = tl_get_bounded(in, TL_FORKS_KEPT); kept > 0; kept--) {
        bool begins = tl_get_uint(in) == id;
        int64_t at = (int64_t)tl_get_uint(in);
        valid = begins || (valid && ticks <= at);
    }
    return valid;
}

#include "knowledge.h"

#include <stdlib.h>

struct range {
    int64_t first, last;
};

void know_oracle(struct world *world, struct domain *domain, int64_t ticks) {
    raise_to(&domain->floors.timelines[GLOBAL], ticks);
    EXPECT(world,
           (domain->kind != STILL_COUNTER && domain->kind != LSN) || ticks <= domain->oracle_bound,
           "the global oracle of %s is at %lld, though nothing that may move it passed %lld",
           domain->name, (long long)ticks, (long long)domain->oracle_bound);
}

void know_write(struct world *world, struct domain *domain, int64_t first, int64_t count) {
    struct range range = {first, first + count - 1};
    tl_buf_append(&domain->writes, &range, sizeof range);
    know_oracle(world, domain, range.last);
}

void know_since(struct world *world, struct domain *domain, int collection, int64_t since) {
    int64_t limit = domain->latest_bound[collection] - domain->retain;
    if (collection == TABLE) {
        limit = tl_min(limit, domain->latest_bound[VIEW]);
    }
    if (collection != VIEW && domain->has_keeper) {
        limit =
            tl_min(limit, tl_min(domain->latest_bound[TABLE], domain->latest_bound[OTHER_TABLE]));
    }
    EXPECT(world, since <= tl_max(limit, domain->origin),
           "the since of %s is %lld, past its retention, its reader or its timeline at %lld",
           domain->collections[collection], (long long)since, (long long)limit);
    raise_to(&domain->floors.since[collection], since);
    know_oracle(world, domain, since);
}

void know_latest(struct world *world, struct domain *domain, int collection, int64_t latest) {
    EXPECT(world, latest <= domain->latest_bound[collection],
           "%s is readable at %lld, which no one reported", domain->collections[collection],
           (long long)latest);
    raise_to(&domain->floors.latest[collection], latest);
    if (domain->kind == LSN) {
        know_oracle(world, domain, latest);
    }
}

static int compare_ranges(const void *left, const void *right) {
    const struct range *a = left;
    const struct range *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

void check_writes_unique(struct world *world, struct domain *domain) {
    struct range *ranges = (struct range *)(void *)domain->writes.data;
    size_t count = domain->writes.size / sizeof *ranges;
    if (count > 1) {
        qsort(ranges, count, sizeof *ranges, compare_ranges);
    }
    for (size_t i = 1; i < count; i++) {
        EXPECT(world, ranges[i].first > ranges[i - 1].last, "%s issued %lld twice", domain->name,
               (long long)ranges[i].first);
    }
}

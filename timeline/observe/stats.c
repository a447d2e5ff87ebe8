#include "timeline/observe/stats.h"

#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/write.h"
#include "timeline/observe/bound.h"
#include "timeline/session/holder.h"
#include "timeline/session/lease.h"
#include "timeline/session/timeline.h"

enum { NAMES_LISTED_MAX = 3, NAMES_PASSED_MAX = 64 };

/* The least few of the objects that it is offered, the least first. */
struct podium {
    struct place {
        int tier;
        int64_t key;
        const void *object;
    } *places;
    size_t count, capacity;
};

struct collector {
    struct tl_engine *engine;
    struct tl_stats *stats;
    struct podium holds;
};

static struct podium podium_of(struct tl_engine *engine, size_t capacity) {
    return (struct podium){tl_arena_alloc(&engine->arena, capacity, sizeof(struct place)), 0,
                           capacity};
}

/* An object may be offered again, with the same rank. */
static void offer(struct podium *podium, struct place new) {
    size_t at = podium->count;
    for (; at > 0; at--) {
        const struct place *before = &podium->places[at - 1];
        if (before->tier != new.tier ? before->tier < new.tier : before->key <= new.key) {
            break;
        }
    }
    if (at == podium->capacity) {
        return;
    }
    for (size_t i = 0; i < at; i++) {
        if (podium->places[i].object == new.object) {
            return;
        }
    }
    podium->count += podium->count < podium->capacity;
    memmove(&podium->places[at + 1], &podium->places[at], (podium->count - 1 - at) * sizeof new);
    podium->places[at] = new;
}

/* Goes through a heap from its least key upward, and leaves it as it is. */
struct climb {
    const struct tl_heap *heap;
    struct tl_heap next; /* of footholds: the children of the entries passed */
    struct tl_arena *arena;
};

struct foothold {
    struct tl_heap_node node;
    uint32_t index;
};

static void reach(struct climb *climb, uint32_t index) {
    if (index < climb->heap->count) {
        struct foothold *foothold = tl_arena_alloc(climb->arena, 1, sizeof *foothold);
        foothold->index = index;
        tl_heap_set(&climb->next, &foothold->node, climb->heap->entries[index].key);
    }
}

static struct climb climb_of(struct tl_engine *engine, const struct tl_heap *heap) {
    struct climb climb = {.heap = heap, .arena = &engine->arena};
    reach(&climb, 0);
    return climb;
}

/* Returns NULL at the end. */
static struct tl_heap_node *climb_on(struct climb *climb) {
    struct tl_heap_node *least = tl_heap_take(&climb->next, INT64_MAX);
    if (least == NULL) {
        return NULL;
    }
    uint32_t index = TL_OWNER(least, struct foothold, node)->index;
    reach(climb, 2 * index + 1);
    reach(climb, 2 * index + 2);
    return climb->heap->entries[index].node;
}

static int64_t behind(int64_t ahead, int64_t ticks) {
    return tl_max(0, tl_sub_clamped(ahead, ticks));
}

static struct tl_bound_stats describe_hold(struct tl_engine *engine,
                                           const struct tl_read_hold *hold) {
    struct tl_holder_label label = tl_holder_label(engine, hold);
    return (struct tl_bound_stats){label.kind, label.name, label.holder, hold->ts,
                                   behind(engine->now_ns, hold->placed_ns)};
}

static void consider_hold(struct collector *collector, const struct tl_read_hold *hold) {
    if (hold->ts != TL_NO_BOUND) {
        bool derived = hold->holder == TL_HOLDER_TIMELINE || hold->holder == TL_HOLDER_INPUTS;
        offer(&collector->holds, (struct place){derived, hold->placed_ns, hold});
    }
}

/* The n least entries of a heap are in its first n levels. */
static void offer_lowest_pins(struct podium *podium, const struct tl_target *target) {
    for (uint32_t i = 0; i < target->pins.count && i < (1U << podium->capacity) - 1; i++) {
        int64_t ts = target->pins.entries[i].key;
        if (ts != TL_NO_BOUND) {
            offer(podium, (struct place){0, ts, tl_target_pin(target, i)->hold});
        }
    }
}

static void mark_holds(struct collector *collector, const struct tl_collection *collection,
                       struct tl_collection_stats *seen) {
    struct podium lowest = podium_of(collector->engine, TL_STATS_MARKS_MAX);
    offer_lowest_pins(&lowest, &collection->target);
    if (collection->schema != NULL) {
        offer_lowest_pins(&lowest, &collection->schema->target);
    }
    offer_lowest_pins(&lowest, &collection->domain->everything.target);
    for (size_t i = 0; i < lowest.count; i++) {
        seen->holds[seen->hold_count++] = describe_hold(collector->engine, lowest.places[i].object);
        consider_hold(collector, lowest.places[i].object);
    }
}

static void add_collection(struct collector *collector, struct tl_domain_stats *domain,
                           const struct tl_collection *collection) {
    for (size_t i = 0; i < domain->collection_count; i++) {
        if (domain->collections[i].name == collection->target.name) {
            return;
        }
    }
    struct tl_engine *engine = collector->engine;
    bool upper_auto = collection->extras->tracker != NULL;
    int64_t latest = tl_min(collection->latest.value, upper_auto ? domain->present : TL_NO_BOUND);
    struct tl_bound own = tl_own_bound(engine, collection, domain->present);
    struct tl_collection_stats *seen = &domain->collections[domain->collection_count++];
    *seen = (struct tl_collection_stats){
        .name = collection->target.name,
        .since = collection->since,
        .upper = tl_add_clamped(latest, 1),
        .lag = behind(domain->present, latest),
        .closed = tl_collection_is_closed(collection),
        .upper_auto = upper_auto,
        .limit = {own.kind, own.name, own.holder, own.ts,
                  own.held_since_ns == TL_NEVER ? -1 : behind(engine->now_ns, own.held_since_ns)}};
    mark_holds(collector, collection, seen);
    if (tl_sweep_is_suspended(collection->domain)) {
        seen->limit = (struct tl_bound_stats){"absent session", NULL, NULL, seen->since, -1};
    } else if (seen->hold_count > 0 && seen->holds[0].ts < own.ts) {
        seen->limit = seen->holds[0];
    }
    seen->debt = behind(own.ts, tl_max(seen->limit.ts, seen->since));
}

/* Half of the room goes to the lowest sinces. One that is low by its own retention, as when it is
 * kept forever, is no trouble and is passed over. The rest goes to the lowest uppers. */
static void choose_collections(struct collector *collector, const struct tl_domain *domain,
                               struct tl_domain_stats *seen, size_t room, size_t looks) {
    struct tl_engine *engine = collector->engine;
    seen->collections = tl_arena_alloc(&engine->arena, room + 1, sizeof *seen->collections);
    struct climb climb = climb_of(engine, &domain->sinces);
    struct tl_heap_node *node;
    for (; looks > 0 && seen->collection_count < room / 2 && (node = climb_on(&climb)) != NULL;
         looks--) {
        const struct tl_collection *collection = TL_OWNER(node, struct tl_collection, in_sinces);
        int64_t frontier = tl_min(collection->latest.value, seen->present);
        if (tl_collection_lowest_hold(collection) < tl_sweep_retained(collection, frontier)) {
            add_collection(collector, seen, collection);
        }
    }
    tl_heap_free(&climb.next);
    climb = climb_of(engine, &domain->everything.members);
    while (seen->collection_count < room && (node = climb_on(&climb)) != NULL) {
        add_collection(collector, seen, TL_OWNER(node, struct tl_collection, in_domain));
    }
    tl_heap_free(&climb.next);
}

/* The most collections of one domain that may be shown, so that small domains show whole. */
static size_t fair_share(const struct tl_stats *stats) {
    size_t share = TL_STATS_COLLECTIONS_MAX;
    for (;; share--) {
        size_t shown = 0;
        for (size_t i = 0; i < stats->domain_count; i++) {
            size_t total = stats->domains[i].collection_total;
            shown += total < share ? total : share;
        }
        if (shown <= TL_STATS_COLLECTIONS_MAX) {
            return share;
        }
    }
}

static void stats_domains(struct collector *collector) {
    struct tl_engine *engine = collector->engine;
    struct tl_stats *stats = collector->stats;
    for (const struct tl_domain *domain = engine->domains;
         domain != NULL && stats->domain_count < TL_STATS_DOMAINS_MAX; domain = domain->hh.next) {
        struct tl_oracle copy = domain->oracle;
        tl_oracle_observe(&copy, engine->moment);
        stats->domains[stats->domain_count++] = (struct tl_domain_stats){
            .label = &domain->label,
            .present = tl_oracle_peek(&copy),
            .step_ns = tl_oracle_is_clock(&copy) ? tl_step_ns(copy.record.type) : 0,
            .collection_total = domain->everything.members.count};
    }
    size_t share = fair_share(stats);
    size_t looks = TL_STATS_LOOKS_MAX * share / TL_STATS_COLLECTIONS_MAX;
    for (size_t i = 0; i < stats->domain_count; i++) {
        struct tl_domain_stats *seen = &stats->domains[i];
        const struct tl_domain *domain = TL_OWNER(seen->label, struct tl_domain, label);
        size_t room = seen->collection_total < share ? seen->collection_total : share;
        choose_collections(collector, domain, seen, room, looks);
        const struct tl_read_hold *hold = TAILQ_FIRST(&domain->holds);
        for (size_t n = 0; hold != NULL && n < looks; n++, hold = TAILQ_NEXT(hold, in_domain)) {
            consider_hold(collector, hold);
        }
    }
}

/* The first few of a list that may be very long, and may have gaps. */
struct short_list {
    const char *text;
    size_t count;
};

static void list_target(struct tl_engine *engine, struct short_list *list,
                        const struct tl_target *target) {
    if (target != NULL && list->count++ <= NAMES_LISTED_MAX) {
        list->text = tl_arena_listed(&engine->arena, list->text,
                                     list->count > NAMES_LISTED_MAX ? "…" : target->name);
    }
}

static void add_hold(struct collector *collector, const struct tl_read_hold *hold) {
    struct tl_stats *stats = collector->stats;
    struct short_list targets = {"", 0};
    for (size_t i = 0; i < hold->pin_count && i < NAMES_PASSED_MAX; i++) {
        list_target(collector->engine, &targets, hold->pins[i].target);
    }
    for (size_t i = 0; i < stats->domain_count; i++) {
        const struct tl_domain_stats *domain = &stats->domains[i];
        if (domain->label == &hold->domain->label) {
            stats->holds[stats->hold_count++] =
                (struct tl_hold_stats){domain, describe_hold(collector->engine, hold),
                                       behind(domain->present, hold->ts), targets.text};
        }
    }
}

/* Each list of holds has the earliest made at its front. */
static void stats_holds(struct collector *collector) {
    const struct tl_named_hold *named = collector->engine->named_holds;
    for (size_t n = 0; named != NULL && n < TL_STATS_LOOKS_MAX; n++, named = named->hh.next) {
        if (!tl_named_hold_is_lost(named)) {
            consider_hold(collector, named->hold);
        }
    }
    for (size_t i = 0; i < collector->holds.count; i++) {
        add_hold(collector, collector->holds.places[i].object);
    }
}

static struct tl_write_stats describe_write(struct tl_engine *engine, const struct tl_write *write,
                                            bool orphaned) {
    struct short_list collections = {"", 0};
    for (size_t i = 0; i < write->item_count && i < NAMES_PASSED_MAX; i++) {
        const struct tl_collection *collection = write->items[i].collection;
        list_target(engine, &collections, collection != NULL ? &collection->target : NULL);
    }
    const struct tl_write_record *record = &write->record;
    return (struct tl_write_stats){
        .domain = &tl_domain_find_id(engine, (uint32_t)record->domain_id)->label,
        .ts = record->first,
        .age_ns = behind(engine->now_ns, record->opened_ns),
        .holder = record->holder,
        .collections = collections.text,
        .orphaned = orphaned};
}

static void stats_writes(struct tl_engine *engine, struct tl_stats *stats) {
    struct podium oldest = podium_of(engine, TL_STATS_WRITES_MAX);
    const struct tl_write *write = engine->writes;
    for (size_t n = 0; write != NULL && n < TL_STATS_LOOKS_MAX; n++, write = write->hh.next) {
        bool orphaned = tl_session_has_ended(engine, write->record.session);
        stats->orphaned_writes += orphaned;
        offer(&oldest, (struct place){!orphaned, write->record.opened_ns, write});
    }
    for (size_t i = 0; i < oldest.count; i++) {
        stats->writes[stats->write_count++] =
            describe_write(engine, oldest.places[i].object, oldest.places[i].tier == 0);
    }
}

const struct tl_stats *tl_engine_stats(struct tl_engine *engine, struct tl_arena *arena) {
    /* What words a hold puts its text in the engine's arena, which only a request empties. */
    struct tl_arena of_requests = engine->arena;
    engine->arena = *arena;

    struct tl_stats *stats = tl_arena_alloc(&engine->arena, 1, sizeof *stats);
    stats->domain_total = HASH_COUNT(engine->domains);
    stats->collection_total = engine->collections.count;
    stats->timeline_total = HASH_COUNT(engine->timelines);
    stats->named_hold_total = tl_named_hold_count(engine);
    stats->write_total = HASH_COUNT(engine->writes);
    stats->absent_sessions = engine->absent_leases;
    stats->sessions = engine->session_count;
    struct collector collector = {engine, stats, podium_of(engine, TL_STATS_HOLDS_MAX)};
    stats_domains(&collector);
    stats_holds(&collector);
    stats_writes(engine, stats);

    *arena = engine->arena;
    engine->arena = of_requests;
    return stats;
}

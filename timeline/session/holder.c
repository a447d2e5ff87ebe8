#include "timeline/session/holder.h"

#include "timeline/catalog/job.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/session/acquired.h"
#include "timeline/session/grace.h"
#include "timeline/session/reads.h"
#include "timeline/session/timeline.h"
#include "timeline/session/wait.h"

static const char *number(struct tl_engine *engine, uint64_t value) {
    return tl_arena_format(&engine->arena, "%llu", (unsigned long long)value);
}

struct tl_holder_label tl_holder_label(struct tl_engine *engine, const struct tl_read_hold *hold) {
    struct tl_holder_label label = {.expires_ns = TL_NEVER};
    int64_t too_old_ns =
        tl_clock_at_served(engine, tl_add_clamped(hold->served_ns, engine->limits.session_hold_ns));
    const struct tl_wait *wait = hold->owner;
    const struct tl_acquired *acquired = hold->owner;
    const struct tl_timeline *timeline = hold->owner;
    const struct tl_named_hold *named = hold->owner;
    const struct tl_collection *collection = hold->owner;
    const struct tl_reads *reads = hold->owner;
    const struct tl_grace *grace = hold->owner;
    switch (hold->holder) {
    case TL_HOLDER_READ:
        label = (struct tl_holder_label){"read", number(engine, wait->ticket.id), NULL,
                                         wait->session, TL_NEVER};
        break;
    case TL_HOLDER_ACQUIRE:
        label = (struct tl_holder_label){"session", number(engine, acquired->asset.key), NULL,
                                         acquired->session, too_old_ns};
        break;
    case TL_HOLDER_TRANSACTION:
        too_old_ns =
            engine->now_ns -
            tl_elapsed_ns(engine, ((const struct tl_session *)hold->owner)->transaction.expires_ns);
        label =
            (struct tl_holder_label){"transaction", "transaction", NULL, hold->owner, too_old_ns};
        break;
    case TL_HOLDER_TIMELINE:
        label =
            (struct tl_holder_label){"timeline", timeline->name, NULL, timeline->session, TL_NEVER};
        break;
    case TL_HOLDER_NAMED:
        label = (struct tl_holder_label){"named", named->name, named->creator, NULL,
                                         tl_clock_at_served(engine, named->expires_ns)};
        break;
    case TL_HOLDER_INPUTS:
        label = (struct tl_holder_label){"input", collection->target.name, NULL, NULL, TL_NEVER};
        break;
    case TL_HOLDER_READS:
        label =
            (struct tl_holder_label){"transaction", "transaction", NULL, reads->session, TL_NEVER};
        break;
    case TL_HOLDER_GRACE:
        label = (struct tl_holder_label){"grace", number(engine, grace->row.place),
                                         "sessions of an earlier leader", NULL,
                                         tl_clock_at_served(engine, grace->ends_ns)};
        break;
    }
    if (label.session != NULL) {
        label.holder = tl_session_label(engine, label.session);
    }
    return label;
}

const char *tl_holder_phrase(struct tl_engine *engine, const struct tl_read_hold *hold) {
    static const char *const nouns[] = {[TL_HOLDER_READ] = "the waiting read",
                                        [TL_HOLDER_ACQUIRE] = "hold",
                                        [TL_HOLDER_TRANSACTION] = "a transaction",
                                        [TL_HOLDER_TIMELINE] = "timeline",
                                        [TL_HOLDER_NAMED] = "hold",
                                        [TL_HOLDER_INPUTS] = "collection",
                                        [TL_HOLDER_READS] = "a transaction",
                                        [TL_HOLDER_GRACE] =
                                            "the grace for an earlier leader's sessions"};
    struct tl_holder_label label = tl_holder_label(engine, hold);
    const char *phrase = nouns[hold->holder];
    if (hold->holder != TL_HOLDER_TRANSACTION && hold->holder != TL_HOLDER_GRACE) {
        phrase = tl_arena_format(&engine->arena, "%s \"%s\"", phrase, label.name);
    }
    return label.session != NULL ? tl_arena_format(&engine->arena, "%s of %s", phrase, label.holder)
                                 : phrase;
}

/* A walk through a heap of pins from the lowest up, which looks only as far as it is asked. */
struct ascent {
    const struct tl_heap *pins;
    uint32_t *open; /* indexes whose parents have been taken */
    size_t open_count;
};

/* Or NULL. */
static struct tl_read_hold *ascend(struct ascent *ascent) {
    const struct tl_heap_entry *entries = ascent->pins->entries;
    size_t best = 0;
    for (size_t i = 1; i < ascent->open_count; i++) {
        best = entries[ascent->open[i]].key < entries[ascent->open[best]].key ? i : best;
    }
    if (ascent->open_count == 0 || entries[ascent->open[best]].key == TL_NO_BOUND) {
        return NULL;
    }
    uint32_t index = ascent->open[best];
    ascent->open[best] = ascent->open[--ascent->open_count];
    for (uint32_t child = 2 * index + 1; child <= 2 * index + 2 && child < ascent->pins->count;
         child++) {
        ascent->open[ascent->open_count++] = child;
    }
    return TL_OWNER(entries[index].node, struct tl_pin, node)->hold;
}

/* Adds those of the lowest `most` holds on `targets[index]` that are on no target before it. */
static void gather(struct tl_engine *engine, const struct tl_target *const *targets, size_t index,
                   size_t most, struct tl_holds *holds) {
    const struct tl_heap *pins = &targets[index]->pins;
    most = pins->count < most ? pins->count : most;
    struct ascent ascent = {pins, tl_arena_alloc(&engine->arena, most + 1, sizeof(uint32_t)),
                            most > 0};
    for (struct tl_read_hold *hold; most-- > 0 && (hold = ascend(&ascent)) != NULL;) {
        bool wanted = true;
        for (size_t earlier = 0; earlier < index; earlier++) {
            wanted = wanted && !tl_hold_pins(hold, targets[earlier]);
        }
        if (wanted) {
            holds->items = tl_arena_grow(&engine->arena, holds->items, holds->count, sizeof hold);
            holds->items[holds->count++] = hold;
        }
        tl_spend(engine, 2);
    }
}

/* Returns whether the hold has moved. */
static bool refresh(struct tl_engine *engine, const struct tl_read_hold *hold, uint64_t began) {
    struct tl_timeline *timeline = hold->owner;
    int64_t before = hold->ts;
    if (hold->holder == TL_HOLDER_TIMELINE && timeline->hold_moved < began) {
        tl_timeline_move_hold(engine, timeline);
    }
    return hold->ts != before;
}

static int compare_holds(const void *left, const void *right) {
    const struct tl_read_hold *a = *(const struct tl_read_hold *const *)left;
    const struct tl_read_hold *b = *(const struct tl_read_hold *const *)right;
    if (a->ts != b->ts) {
        return a->ts < b->ts ? -1 : 1;
    }
    return (int)b->holder - (int)a->holder;
}

static struct tl_holds lowest_holds(struct tl_engine *engine,
                                    const struct tl_collection *collection, size_t most) {
    const struct tl_target *targets[] = {
        &collection->target, &collection->domain->everything.target,
        collection->schema != NULL ? &collection->schema->target : NULL};
    struct tl_holds holds = {0};
    for (size_t i = 0; i < TL_COUNT(targets) && targets[i] != NULL; i++) {
        gather(engine, targets, i, most, &holds);
    }
    return holds;
}

struct tl_holds tl_holders_of(struct tl_engine *engine, const struct tl_collection *collection,
                              size_t most, uint64_t began) {
    struct tl_holds holds = lowest_holds(engine, collection, most);
    for (size_t i = 0; i < holds.count; i++) {
        refresh(engine, holds.items[i], began);
    }
    if (holds.count > 1) {
        qsort(holds.items, holds.count, sizeof *holds.items, compare_holds);
    }
    return holds;
}

const struct tl_read_hold *tl_holder_lowest(struct tl_engine *engine,
                                            const struct tl_collection *collection) {
    uint64_t began = ++engine->serial;
    for (bool moved = true; moved;) {
        struct tl_holds holds = lowest_holds(engine, collection, 1);
        moved = false;
        for (size_t i = 0; i < holds.count; i++) {
            moved |= refresh(engine, holds.items[i], began);
        }
    }
    struct tl_holds holds = tl_holders_of(engine, collection, 1, began);
    return holds.count > 0 ? holds.items[0] : NULL;
}

#include "timeline/catalog/collection.h"

#include "timeline/catalog/fork.h"
#include "timeline/catalog/names.h"

bool tl_is_pattern(struct tl_str name) {
    return name.size >= 2 && memcmp(name.data + name.size - 2, ".*", 2) == 0;
}

struct tl_str tl_pattern_of(struct tl_str name, char room[TL_NAME_SIZE_MAX + 1]) {
    size_t size = name.size;
    while (size > 0 && name.data[size - 1] != '.') {
        size--;
    }
    if (size == 0 || size > TL_NAME_SIZE_MAX) {
        return TL_STR("");
    }
    memcpy(room, name.data, size);
    room[size] = '*';
    return (struct tl_str){room, size + 1};
}

static struct tl_group *schema_of(struct tl_engine *engine, struct tl_domain *domain,
                                  struct tl_str name) {
    char room[TL_NAME_SIZE_MAX + 1];
    struct tl_str pattern = tl_pattern_of(name, room);
    return pattern.size > 0 ? tl_group_get(engine, domain, pattern) : NULL;
}

void tl_sweep_add_collection(struct tl_engine *engine, struct tl_collection *collection) {
    if (!collection->is_in_sweep) {
        collection->is_in_sweep = true;
        TAILQ_INSERT_TAIL(&engine->sweep.collections, collection, in_sweep);
        engine->sweep.collection_count++;
    }
}

void tl_sweep_remove_collection(struct tl_engine *engine, struct tl_collection *collection) {
    if (collection->is_in_sweep) {
        collection->is_in_sweep = false;
        TAILQ_REMOVE(&engine->sweep.collections, collection, in_sweep);
        engine->sweep.collection_count--;
    }
}

int64_t tl_sweep_retained(const struct tl_collection *collection, int64_t frontier) {
    return collection->retain == TL_NO_BOUND ? INT64_MIN
                                             : tl_sub_clamped(frontier, collection->retain);
}

static void rank_in(struct tl_engine *engine, struct tl_group *group, struct tl_heap_node *node,
                    int64_t latest) {
    if (group != NULL) {
        tl_heap_set(&group->members, node, latest);
        group->batch = engine->journal.open;
    }
}

static void rank(struct tl_engine *engine, struct tl_collection *collection) {
    int64_t latest = collection->latest.value;
    rank_in(engine, &collection->domain->everything, &collection->in_domain, latest);
    rank_in(engine, collection->schema, &collection->in_schema, latest);
    tl_sweep_add_collection(engine, collection);
}

static void leave(struct tl_engine *engine, struct tl_group *group, struct tl_heap_node *node) {
    if (group != NULL) {
        tl_heap_remove(&group->members, node);
        group->batch = engine->journal.open;
        tl_group_free_if_unused(group);
    }
}

/* Its name is in the image too. */
static size_t bytes_of(const struct tl_collection *collection) {
    return TL_OBJECT_BYTES + TL_LISTED_BYTES + 2 * strlen(collection->name);
}

static const struct tl_collection_extras no_extras = {.max_hold_lag = TL_NO_BOUND};

struct tl_collection_extras *tl_collection_own_extras(struct tl_collection *collection) {
    if (collection->extras == &no_extras) {
        collection->extras =
            memcpy(TL_NEW(struct tl_collection_extras), &no_extras, sizeof no_extras);
    }
    return (struct tl_collection_extras *)collection->extras;
}

static void free_extras(struct tl_collection *collection) {
    if (collection->extras != &no_extras) {
        struct tl_collection_extras *extras = tl_collection_own_extras(collection);
        tl_heap_free(&extras->waits);
        free(extras);
        collection->extras = &no_extras;
    }
}

void tl_collection_set_claim(struct tl_collection *collection, struct tl_claim claim) {
    if (memcmp(&claim, &collection->extras->claim, sizeof claim) != 0) {
        tl_claim_set_counted(collection->domain, &tl_collection_own_extras(collection)->claim,
                             claim);
    }
}

void tl_collection_set_max_hold_lag(struct tl_collection *collection, int64_t max_hold_lag) {
    if (max_hold_lag != collection->extras->max_hold_lag) {
        tl_collection_own_extras(collection)->max_hold_lag = max_hold_lag;
    }
    if (collection->extras->inputs != NULL) {
        tl_hold_cap(collection->extras->inputs, max_hold_lag);
    }
}

static void note_since(struct tl_group *schema, int64_t since) {
    if (schema != NULL && schema->highest_count > 0 && since >= schema->highest_since) {
        schema->highest_count = since > schema->highest_since ? 1 : schema->highest_count + 1;
        schema->highest_since = since;
    }
}

static void count_tracked(struct tl_collection *collection, size_t change) {
    collection->domain->everything.tracked_count += change;
    if (collection->schema != NULL) {
        collection->schema->tracked_count += change;
    }
}

struct tl_collection *tl_collection_add(struct tl_engine *engine, struct tl_str name, uint64_t id,
                                        struct tl_domain *domain, int64_t since, int64_t latest,
                                        int64_t retain) {
    size_t size = offsetof(struct tl_collection, name) + name.size + 1;
    struct tl_collection *collection =
        tl_alloc(1, size > sizeof *collection ? size : sizeof *collection);
    memcpy(collection->name, name.data, name.size);
    collection->target =
        (struct tl_target){.name = collection->name, .serial = TL_NEW_TARGET_SERIAL(engine)};
    collection->row.kind = TL_ROW_COLLECTION;
    collection->domain = domain;
    collection->schema = schema_of(engine, domain, name);
    collection->since = since;
    collection->latest = tl_rising_at(latest, engine->journal.open);
    collection->retain = retain;
    collection->extras = &no_extras;
    collection->id = id;
    note_since(collection->schema, since);
    if (collection->schema != NULL && id > collection->schema->newest) {
        collection->schema->newest = id;
    }
    tl_tally_add(&domain->tally, bytes_of(collection));
    tl_heap_set(&domain->sinces, &collection->in_sinces, since);
    tl_collection_index_add(&engine->collections, collection);
    rank(engine, collection);
    return collection;
}

static void stop_tracking(struct tl_collection *collection) {
    if (collection->extras->tracker != NULL) {
        TL_ASSERT(collection->extras->tracker->writes.count == 0);
        tl_heap_free(&collection->extras->tracker->writes);
        free(collection->extras->tracker);
        tl_collection_own_extras(collection)->tracker = NULL;
        count_tracked(collection, (size_t)-1);
    }
}

/* A report under way may still point to it. */
static void bury(struct tl_engine *engine, struct tl_collection *collection) {
    if (TAILQ_EMPTY(&engine->reports)) {
        free(collection);
        return;
    }
    collection->dropped = true;
    collection->target.serial = TL_NEW_TARGET_SERIAL(engine);
    tl_buf_append(&engine->graveyard, &collection, sizeof collection);
}

void tl_collection_free(struct tl_engine *engine, struct tl_collection *collection) {
    TL_ASSERT(collection->target.pins.count == 0 && collection->extras->waits.count == 0);
    TL_ASSERT(LIST_EMPTY(&collection->extras->watchers));
    tl_hold_free(collection->extras->inputs);
    tl_sweep_remove_collection(engine, collection);
    tl_collection_set_claim(collection, (struct tl_claim){0});
    tl_collection_set_unbuilt(collection, false);
    stop_tracking(collection);
    tl_heap_remove(&collection->domain->sinces, &collection->in_sinces);
    leave(engine, &collection->domain->everything, &collection->in_domain);
    struct tl_group *schema = collection->schema;
    if (schema != NULL) {
        schema->highest_count -=
            schema->highest_count > 0 && collection->since == schema->highest_since;
        schema->counted = 0;
    }
    tl_tally_remove(&collection->domain->tally, bytes_of(collection));
    tl_leaving(engine, collection);
    leave(engine, collection->schema, &collection->in_schema);
    if (engine->recorder.next_sample == collection) {
        engine->recorder.next_sample = TAILQ_NEXT(collection, in_index);
    }
    tl_collection_index_remove(&engine->collections, collection);
    tl_heap_free(&collection->target.pins);
    free_extras(collection);
    bury(engine, collection);
}

/* As tl_need_domain(): the reply waits for its creation, and not for its newest upper. */
static void need_collection(struct tl_engine *engine, const struct tl_collection *collection) {
    tl_need(engine, collection->latest.earlier_batch);
}

struct tl_collection *tl_collection_get(struct tl_call *call, struct tl_str name) {
    struct tl_collection *collection = tl_collection_find(call->engine, name);
    if (collection == NULL) {
        tl_name_unknown(call, "collection", "COLLECTION", name);
    } else if (tl_collection_is_dropping(collection)) {
        tl_name_going(call, "collection", name);
        return NULL;
    } else if (!tl_domain_check_settled(call, collection->domain)) {
        return NULL;
    } else {
        need_collection(call->engine, collection);
    }
    return collection;
}

static void append(struct tl_engine *engine, struct tl_collections *list,
                   struct tl_collection *collection) {
    list->items = tl_arena_grow(&engine->arena, list->items, list->count, sizeof collection);
    list->items[list->count++] = collection;
}

static bool refuse_too_many(struct tl_call *call) {
    return TL_REFUSE(call, LIMIT_EXCEEDED,
                     "one call may name at most %zu collections, those of schema.* "
                     "included; split it, or raise --max-collections-per-call",
                     call->engine->limits.collections_per_call);
}

bool tl_names_check_count(struct tl_call *call, size_t count) {
    if (count == 0) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "the list of collections is empty: name one");
    }
    return count <= call->engine->limits.collections_per_call || refuse_too_many(call);
}

struct tl_group *tl_schema_get(struct tl_call *call, struct tl_str pattern) {
    struct tl_group *first = tl_groups_named(call->engine, pattern);
    bool filled = false;
    tl_need_everything(call->engine);
    for (const struct tl_group *group = first; group != NULL; group = LIST_NEXT(group, in_schema)) {
        if (group->members.count > 0 && group->domain->dropping) {
            tl_name_going(call, "time domain", tl_str_of(group->domain->label.name));
            return NULL;
        }
        if (group->members.count > 0 && !tl_domain_check_settled(call, group->domain)) {
            return NULL;
        }
        filled |= group->members.count > 0;
    }
    if (filled) {
        return first;
    }
    tl_fault_set(&call->engine->fault, TL_FAULT_UNKNOWN_OBJECT,
                 "no collection matches %.*s; SHOW COLLECTIONS lists those that exist",
                 TL_SHOWN(pattern));
    return NULL;
}

static bool expand(struct tl_call *call, struct tl_str pattern, struct tl_collections *list) {
    struct tl_engine *engine = call->engine;
    const struct tl_group *group = tl_schema_get(call, pattern);
    size_t first = list->count;
    if (group == NULL) {
        return false;
    }
    for (; group != NULL; group = LIST_NEXT(group, in_schema)) {
        if (list->count + group->members.count > engine->limits.collections_per_call) {
            return refuse_too_many(call);
        }
        for (uint32_t i = 0; i < group->members.count; i++) {
            struct tl_collection *member = tl_group_member(group, i);
            if (member->dropping) {
                tl_name_going(call, "collection", tl_str_of(member->name));
                return false;
            }
            append(engine, list, member);
        }
    }
    list->schemas =
        tl_arena_grow(&engine->arena, list->schemas, list->schema_count, sizeof *list->schemas);
    list->schemas[list->schema_count++] = (struct tl_range){first, list->count};
    return true;
}

bool tl_collections_get(struct tl_call *call, struct tl_names names, struct tl_collections *found) {
    *found = (struct tl_collections){0};
    if (!tl_names_check_count(call, names.count)) {
        return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        tl_collection_index_prefetch(&call->engine->collections, names, i);
        if (tl_is_pattern(names.items[i])) {
            if (!expand(call, names.items[i], found)) {
                return false;
            }
        } else {
            struct tl_collection *collection = tl_collection_get(call, names.items[i]);
            if (collection == NULL) {
                return false;
            }
            append(call->engine, found, collection);
        }
        if (found->count > call->engine->limits.collections_per_call) {
            return refuse_too_many(call);
        }
    }
    return true;
}

bool tl_collections_bounding(struct tl_call *call, struct tl_collections collections,
                             struct tl_targets *targets, struct tl_domain **domain) {
    *targets = (struct tl_targets){0};
    *domain = NULL;
    for (size_t i = 0; i < collections.count; i++) {
        struct tl_collection *collection = collections.items[i];
        if (tl_collection_is_constant(collection)) {
            continue;
        }
        if (targets->count > 0 &&
            !tl_domain_check_same(call, *domain, "collection", targets->items[0]->name,
                                  collection->domain, "collection", collection->target.name)) {
            return false;
        }
        *domain = collection->domain;
        tl_targets_add(call->engine, targets, &collection->target);
    }
    return true;
}

static void move_inputs(struct tl_engine *engine, struct tl_collection *collection) {
    if (collection->extras->inputs != NULL && collection->inputs_loss == TL_HOLD_STANDS) {
        int64_t latest = tl_collection_latest(engine, collection);
        tl_hold_move(engine, collection->extras->inputs,
                     tl_inputs_held_at(collection->since, latest));
    }
}

static void announce(struct tl_engine *engine, struct tl_collection *collection) {
    tl_journal_write(&engine->journal, &collection->row);
    move_inputs(engine, collection);
    engine->tell.frontier_moved(engine, collection);
}

static void wake_readers(struct tl_engine *engine, struct tl_collection *collection,
                         int64_t latest) {
    if (collection->extras->waits.count > 0) {
        engine->tell.reached(engine, &tl_collection_own_extras(collection)->waits, latest);
    }
}

void tl_collection_raise_latest(struct tl_engine *engine, struct tl_collection *collection,
                                int64_t latest) {
    TL_ASSERT(latest > collection->latest.value);
    tl_rising_raise(&collection->latest, latest, engine->journal.open);
    rank(engine, collection);
    announce(engine, collection);
    if (latest != TL_NO_BOUND) {
        tl_domain_report(engine, collection->domain, latest);
    }
    wake_readers(engine, collection, latest);
}

void tl_collection_raise_since(struct tl_engine *engine, struct tl_collection *collection,
                               int64_t since) {
    TL_ASSERT(since > collection->since && since <= tl_collection_lowest_hold(collection));
    tl_domain_report(engine, collection->domain, since);
    int64_t present = tl_domain_present(engine, collection->domain);
    TL_ASSERT(since <= present);
    collection->since = since;
    tl_heap_set(&collection->domain->sinces, &collection->in_sinces, since);
    note_since(collection->schema, since);
    announce(engine, collection);
}

void tl_collection_set_unbuilt(struct tl_collection *collection, bool unbuilt) {
    size_t change = (size_t)unbuilt - collection->unbuilt;
    collection->unbuilt = unbuilt;
    if (collection->schema != NULL) {
        collection->schema->unbuilt_count += change;
    }
}

bool tl_collection_needs_rebuild(const struct tl_collection *collection) {
    return collection->unbuilt ||
           collection->since > tl_fork_cap(collection->domain, collection->since);
}

/* Its `latest` once a restart under way has come to it. G has gone back to the fork if it had
 * passed that, and only a closed collection was above G. Closing it said something of the abandoned
 * history, so it is open again. */
static int64_t forked_latest(const struct tl_collection *collection, int64_t latest) {
    const struct tl_domain *domain = collection->domain;
    return domain->restart == NULL ? latest
                                   : tl_min(latest, tl_oracle_peek(&domain->oracle) -
                                                        tl_collection_needs_rebuild(collection));
}

/* Unlike a rise, this asks no hold. */
static void put_since(struct tl_collection *collection, int64_t since) {
    collection->since = since;
    tl_heap_set(&collection->domain->sinces, &collection->in_sinces, since);
    if (collection->schema != NULL) {
        collection->schema->highest_count = 0;
    }
}

void tl_collection_fork(struct tl_engine *engine, struct tl_collection *collection) {
    tl_collection_set_unbuilt(collection, tl_collection_needs_rebuild(collection));
    tl_rising_cap(&collection->latest, forked_latest(collection, collection->latest.value));
    put_since(collection, tl_fork_cap(collection->domain, collection->since));
    rank(engine, collection);
    announce(engine, collection);
}

bool tl_collection_check_built(struct tl_call *call, const struct tl_collection *collection) {
    return !collection->unbuilt ||
           TL_REFUSE(call, COMPACTED,
                     "collection \"%s\" was compacted past the point where time domain \"%s\" was "
                     "restarted, so none of it is valid; its owner must rebuild it, and run ALTER "
                     "COLLECTION %s REBUILT AT lsn",
                     collection->name, collection->domain->label.name, collection->name);
}

void tl_collection_rebuild(struct tl_engine *engine, struct tl_collection *collection, int64_t ts) {
    tl_collection_set_unbuilt(collection, false);
    put_since(collection, ts);
    tl_collection_raise_latest(engine, collection, ts);
}

void tl_collection_track(struct tl_collection *collection, int64_t timeout_ns) {
    TL_ASSERT(tl_collection_is_closed(collection));
    tl_collection_own_extras(collection)->tracker = TL_NEW(struct tl_tracker);
    collection->extras->tracker->timeout_ns = timeout_ns;
    count_tracked(collection, 1);
}

void tl_collection_follow_oracle(struct tl_engine *engine, struct tl_collection *collection) {
    move_inputs(engine, collection);
    engine->tell.oracle_moved(engine, collection);
}

/* A write opens above every G so far, so the upper never goes back when `latest` does. */
void tl_collection_writes_changed(struct tl_engine *engine, struct tl_collection *collection) {
    const struct tl_heap *writes = &collection->extras->tracker->writes;
    int64_t latest = writes->count > 0 ? tl_heap_least(writes) - 1 : TL_NO_BOUND;
    if (latest < collection->latest.value) {
        tl_rising_cap(&collection->latest, latest);
        rank(engine, collection);
    } else if (latest > collection->latest.value && !tl_collection_is_dropping(collection)) {
        tl_rising_raise(&collection->latest, latest, engine->journal.open);
        rank(engine, collection);
        tl_collection_follow_oracle(engine, collection);
        wake_readers(engine, collection, latest);
    }
}

void tl_collection_close_tracked(struct tl_engine *engine, struct tl_collection *collection) {
    stop_tracking(collection);
    collection->latest = tl_rising_at(TL_NO_BOUND, engine->journal.open);
    rank(engine, collection);
    announce(engine, collection);
    /* Its readers are among those who wait for G. The others go back to waiting. */
    engine->tell.reached(engine, &collection->domain->waits, INT64_MAX);
}

void tl_collection_set_inputs(struct tl_engine *engine, struct tl_collection *collection,
                              struct tl_targets inputs) {
    tl_hold_free(collection->extras->inputs);
    if (collection->extras->inputs != NULL) {
        tl_collection_own_extras(collection)->inputs = NULL;
    }
    collection->inputs_loss = TL_HOLD_STANDS;
    if (inputs.count > 0) {
        int64_t ts = tl_inputs_held_at(collection->since, tl_collection_latest(engine, collection));
        tl_collection_own_extras(collection)->inputs =
            tl_hold_place(engine, TL_HOLDER_INPUTS, collection, collection->domain, inputs, ts);
        tl_hold_charge(collection->extras->inputs, &collection->domain->tally);
        tl_hold_cap(collection->extras->inputs, collection->extras->max_hold_lag);
    }
}

void tl_collection_lose_inputs(struct tl_engine *engine, struct tl_collection *collection,
                               enum tl_hold_loss loss) {
    collection->inputs_loss = loss;
    if (collection->extras->inputs != NULL) {
        tl_hold_move(engine, collection->extras->inputs, TL_NO_BOUND);
    }
}

bool tl_collection_check_inputs_held(struct tl_call *call, const struct tl_collection *collection) {
    return collection->inputs_loss == TL_HOLD_STANDS ||
           TL_REFUSE(call, HOLD_LOST,
                     "collection \"%s\" %s, so its inputs may be compacted past it; rebuild it as "
                     "of a time t that you hold, and run ALTER COLLECTION %s REBUILT AT t",
                     collection->name,
                     collection->inputs_loss == TL_HOLD_LAGGED
                         ? "fell further behind than its MAX HOLD LAG"
                         : "has an input that was rebuilt after a fork",
                     tl_name_quoted(call->engine, tl_str_of(collection->name)));
}

int64_t tl_collection_lowest_hold(const struct tl_collection *collection) {
    int64_t lowest = tl_min(tl_heap_least(&collection->target.pins),
                            tl_heap_least(&collection->domain->everything.target.pins));
    return collection->schema != NULL
               ? tl_min(lowest, tl_heap_least(&collection->schema->target.pins))
               : lowest;
}

bool tl_collection_is_held_by(const struct tl_collection *collection,
                              const struct tl_read_hold *hold) {
    return tl_hold_pins(hold, &collection->domain->everything.target) ||
           tl_hold_pins(hold, &collection->target) ||
           (collection->schema != NULL && tl_hold_pins(hold, &collection->schema->target));
}

struct tl_frontier_state tl_collection_state(struct tl_engine *engine,
                                             const struct tl_collection *collection) {
    tl_need(engine, collection->row.batch);
    tl_need(engine, collection->latest.batch);
    int64_t latest = forked_latest(collection, tl_collection_latest(engine, collection));
    return (struct tl_frontier_state){.name = collection->target.name,
                                      .domain = &collection->domain->label,
                                      .since = tl_fork_cap(collection->domain, collection->since),
                                      .upper = tl_add_clamped(latest, 1),
                                      .closed = latest == TL_NO_BOUND &&
                                                tl_collection_is_closed(collection)};
}

struct tl_frontier_state tl_dropped_state(struct tl_engine *engine, const char *name) {
    tl_need_everything(engine);
    return (struct tl_frontier_state){
        .name = name, .domain = &engine->constants->label, .closed = true, .dropped = true};
}

#include "timeline/session/watch.h"

#include "timeline/catalog/job.h"

static void announce(struct tl_engine *engine, struct tl_watch *watch) {
    TAILQ_INSERT_TAIL(&watch->session->ready_watches, watch, in_ready);
    tl_session_flag(engine, watch->session);
}

static bool has_news(const struct tl_watch *watch) {
    return !STAILQ_EMPTY(&watch->ready) || watch->heartbeat_due;
}

static void beat(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_watch *watch = TL_OWNER(timer, struct tl_watch, timer);
    if (!has_news(watch)) {
        watch->heartbeat_due = true;
        announce(engine, watch);
    }
}

static void await_heartbeat(struct tl_engine *engine, struct tl_watch *watch) {
    watch->heartbeat_due = false;
    if (watch->heartbeat_ns > 0) {
        tl_timer_start(engine, &watch->timer, watch->heartbeat_ns);
    }
}

static void mark_ready(struct tl_engine *engine, struct tl_watched *watched) {
    struct tl_watch *watch = watched->watch;
    if (watched->ready) {
        return;
    }
    if (watch->begun && !has_news(watch)) {
        announce(engine, watch);
    }
    watched->ready = true;
    STAILQ_INSERT_TAIL(&watch->ready, watched, in_ready);
}

struct tl_watch *tl_watch_new(struct tl_session *session, struct tl_ticket ticket,
                              int64_t heartbeat_ns, size_t capacity) {
    struct tl_watch *watch = tl_resize(NULL, sizeof *watch + capacity * sizeof watch->items[0], 1);
    *watch = (struct tl_watch){.session = session,
                               .ticket = ticket,
                               .heartbeat_ns = heartbeat_ns,
                               .timer.fire = beat,
                               .capacity = capacity};
    STAILQ_INIT(&watch->ready);
    session->tally.listed += capacity;
    tl_tally_add(&session->tally, capacity * TL_LISTED_BYTES);
    return watch;
}

/* `collection` is NULL if the one called `name` is gone. */
static struct tl_watched *attach(struct tl_watch *watch, struct tl_collection *collection,
                                 struct tl_str name) {
    struct tl_watched *watched = &watch->items[watch->count++];
    *watched = (struct tl_watched){.watch = watch, .collection = collection};
    if (collection != NULL) {
        LIST_INSERT_HEAD(&tl_collection_own_extras(collection)->watchers, watched, in_collection);
    } else {
        watched->dropped_name = tl_copy(name);
    }
    return watched;
}

void tl_watch_begin(struct tl_engine *engine, struct tl_watch *watch, uint64_t key) {
    struct tl_session *session = watch->session;
    watch->begun = true;
    await_heartbeat(engine, watch);
    tl_session_add_asset(session, &watch->asset, TL_ASSET_WATCH, key);
    HASH_ADD(hh, session->watches, ticket.id, sizeof watch->ticket.id, watch);
    if (!STAILQ_EMPTY(&watch->ready)) {
        announce(engine, watch);
    }
}

struct tl_watch *tl_watch_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                              struct tl_ticket ticket, int64_t heartbeat_ns, struct tl_names names,
                              uint64_t newest) {
    struct tl_watch *watch = tl_watch_new(session, ticket, heartbeat_ns, names.count);
    for (size_t i = 0; i < names.count; i++) {
        struct tl_collection *collection = tl_collection_find(engine, names.items[i]);
        collection =
            collection != NULL && collection->id <= newest && !tl_collection_is_dropping(collection)
                ? collection
                : NULL;
        struct tl_watched *watched = attach(watch, collection, names.items[i]);
        mark_ready(engine, watched);
        watched->out_of_order = true;
    }
    tl_watch_begin(engine, watch, key);
    return watch;
}

void tl_watch_free(struct tl_watch *watch) {
    struct tl_session *session = watch->session;
    for (size_t i = 0; i < watch->count; i++) {
        if (watch->items[i].collection != NULL) {
            LIST_REMOVE(&watch->items[i], in_collection);
        }
        free(watch->items[i].dropped_name);
    }
    if (watch->begun) {
        tl_timer_stop(session->engine, &watch->timer);
        if (has_news(watch)) {
            TAILQ_REMOVE(&session->ready_watches, watch, in_ready);
        }
        HASH_DEL(session->watches, watch);
        tl_session_remove_asset(session, &watch->asset);
    }
    session->tally.listed -= watch->capacity;
    tl_tally_remove(&session->tally, watch->capacity * TL_LISTED_BYTES);
    free(watch);
}

/* Marks as ready those who were last shown an upper below this one. */
static void mark_ready_below(struct tl_engine *engine, struct tl_collection *collection,
                             int64_t upper) {
    for (struct tl_watched *watched = LIST_FIRST(&collection->extras->watchers);
         watched != NULL && (!watched->ready || watched->out_of_order);
         watched = LIST_NEXT(watched, in_collection)) {
        if (watched->upper < upper || upper == TL_NO_BOUND) {
            mark_ready(engine, watched);
        }
    }
}

void tl_watch_moved(struct tl_engine *engine, struct tl_collection *collection) {
    mark_ready_below(engine, collection, TL_NO_BOUND);
}

void tl_watch_catch_up(struct tl_engine *engine, struct tl_collection *collection) {
    if (!LIST_EMPTY(&collection->extras->watchers)) {
        mark_ready_below(engine, collection,
                         tl_add_clamped(tl_collection_latest(engine, collection), 1));
    }
}

bool tl_watch_dropped(struct tl_engine *engine, struct tl_collection *collection) {
    struct tl_watched *watched;
    while ((watched = LIST_FIRST(&collection->extras->watchers)) != NULL &&
           !tl_slice_is_over(engine)) {
        LIST_REMOVE(watched, in_collection);
        watched->collection = NULL;
        watched->dropped_name = tl_copy(tl_str_of(collection->name));
        mark_ready(engine, watched);
        tl_spend(engine, 2);
    }
    return watched == NULL;
}

static void report(struct tl_engine *engine, struct tl_watched *watched) {
    struct tl_collection *collection = watched->collection;
    if (collection == NULL) {
        tl_reply_add_frontier(engine, tl_dropped_state(engine, watched->dropped_name));
        return;
    }
    struct tl_frontier_state state = tl_collection_state(engine, collection);
    tl_reply_add_frontier(engine, state);
    watched->upper = state.upper;
    LIST_REMOVE(watched, in_collection);
    LIST_INSERT_HEAD(&tl_collection_own_extras(collection)->watchers, watched, in_collection);
}

void tl_watch_report(struct tl_engine *engine, struct tl_watch *watch) {
    struct tl_watched *watched;
    for (engine->work = 0;
         (watched = STAILQ_FIRST(&watch->ready)) != NULL && !tl_slice_is_over(engine);
         tl_spend(engine, TL_ROW_WORK)) {
        STAILQ_REMOVE_HEAD(&watch->ready, in_ready);
        watched->ready = watched->out_of_order = false;
        report(engine, watched);
        if (watched->collection == NULL) {
            tl_session_changed(watch->session, watch->asset.key);
        }
    }
    TAILQ_REMOVE(&watch->session->ready_watches, watch, in_ready);
    if (watched != NULL) {
        TAILQ_INSERT_TAIL(&watch->session->ready_watches, watch, in_ready);
    }
    await_heartbeat(engine, watch);
    engine->reply.shape = TL_SHAPE_FRONTIERS;
}

void tl_watch_report_first(struct tl_engine *engine, struct tl_watch *watch,
                           struct tl_collection *collection) {
    report(engine,
           attach(watch, collection->dropped ? NULL : collection, tl_str_of(collection->name)));
}

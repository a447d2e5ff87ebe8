#include "timeline/watch.h"

#include "timeline/job.h"

static void announce(struct tl_engine *engine, struct tl_watch *watch) {
    TAILQ_INSERT_TAIL(&watch->session->stirred_watches, watch, in_stirred);
    tl_session_flag(engine, watch->session);
}

static void stir(struct tl_engine *engine, struct tl_watched *watched) {
    struct tl_watch *watch = watched->watch;
    if (watched->stirred) {
        return;
    }
    if (watch->begun && STAILQ_EMPTY(&watch->stirred)) {
        announce(engine, watch);
    }
    watched->stirred = true;
    STAILQ_INSERT_TAIL(&watch->stirred, watched, in_stirred);
}

struct tl_watch *tl_watch_new(struct tl_session *session, struct tl_ticket ticket,
                              size_t capacity) {
    struct tl_watch *watch = tl_resize(NULL, sizeof *watch + capacity * sizeof watch->items[0], 1);
    *watch = (struct tl_watch){.session = session, .ticket = ticket, .capacity = capacity};
    STAILQ_INIT(&watch->stirred);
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
        LIST_INSERT_HEAD(&collection->watchers, watched, in_collection);
    } else {
        watched->dropped_name = tl_copy(name);
    }
    return watched;
}

void tl_watch_begin(struct tl_engine *engine, struct tl_watch *watch, uint64_t key) {
    struct tl_session *session = watch->session;
    watch->begun = true;
    tl_session_add_asset(session, &watch->asset, TL_ASSET_WATCH, key);
    HASH_ADD(hh, session->watches, ticket.id, sizeof watch->ticket.id, watch);
    if (!STAILQ_EMPTY(&watch->stirred)) {
        announce(engine, watch);
    }
}

struct tl_watch *tl_watch_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                              struct tl_ticket ticket, struct tl_names names, uint64_t newest) {
    struct tl_watch *watch = tl_watch_new(session, ticket, names.count);
    for (size_t i = 0; i < names.count; i++) {
        struct tl_collection *collection = tl_collection_find(engine, names.items[i]);
        collection =
            collection != NULL && collection->id <= newest && !tl_collection_is_dropping(collection)
                ? collection
                : NULL;
        struct tl_watched *watched = attach(watch, collection, names.items[i]);
        stir(engine, watched);
        watched->out_of_turn = true;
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
        if (!STAILQ_EMPTY(&watch->stirred)) {
            TAILQ_REMOVE(&session->stirred_watches, watch, in_stirred);
        }
        HASH_DEL(session->watches, watch);
        tl_session_remove_asset(session, &watch->asset);
    }
    session->tally.listed -= watch->capacity;
    tl_tally_remove(&session->tally, watch->capacity * TL_LISTED_BYTES);
    free(watch);
}

/* Stirs those who were last shown an upper below this one. */
static void stir_below(struct tl_engine *engine, struct tl_collection *collection, int64_t upper) {
    for (struct tl_watched *watched = LIST_FIRST(&collection->watchers);
         watched != NULL && (!watched->stirred || watched->out_of_turn);
         watched = LIST_NEXT(watched, in_collection)) {
        if (watched->upper < upper || upper == TL_NO_BOUND) {
            stir(engine, watched);
        }
    }
}

void tl_watch_moved(struct tl_engine *engine, struct tl_collection *collection) {
    stir_below(engine, collection, TL_NO_BOUND);
}

void tl_watch_catch_up(struct tl_engine *engine, struct tl_collection *collection) {
    if (!LIST_EMPTY(&collection->watchers)) {
        stir_below(engine, collection, tl_add_clamped(tl_collection_latest(engine, collection), 1));
    }
}

bool tl_watch_dropped(struct tl_engine *engine, struct tl_collection *collection) {
    struct tl_watched *watched;
    while ((watched = LIST_FIRST(&collection->watchers)) != NULL && !tl_slice_is_over(engine)) {
        LIST_REMOVE(watched, in_collection);
        watched->collection = NULL;
        watched->dropped_name = tl_copy(tl_str_of(collection->name));
        stir(engine, watched);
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
    LIST_INSERT_HEAD(&collection->watchers, watched, in_collection);
}

void tl_watch_report(struct tl_engine *engine, struct tl_watch *watch) {
    struct tl_watched *watched;
    for (engine->work = 0;
         (watched = STAILQ_FIRST(&watch->stirred)) != NULL && !tl_slice_is_over(engine);
         tl_spend(engine, TL_ROW_WORK)) {
        STAILQ_REMOVE_HEAD(&watch->stirred, in_stirred);
        watched->stirred = watched->out_of_turn = false;
        report(engine, watched);
        if (watched->collection == NULL) {
            tl_session_changed(watch->session, watch->asset.key);
        }
    }
    TAILQ_REMOVE(&watch->session->stirred_watches, watch, in_stirred);
    if (watched != NULL) {
        TAILQ_INSERT_TAIL(&watch->session->stirred_watches, watch, in_stirred);
    }
    engine->reply.shape = TL_SHAPE_FRONTIERS;
}

void tl_watch_report_first(struct tl_engine *engine, struct tl_watch *watch,
                           struct tl_collection *collection) {
    report(engine,
           attach(watch, collection->dropped ? NULL : collection, tl_str_of(collection->name)));
}

#include "timeline/watch.h"

#include "timeline/handlers.h"

static void stir(struct tl_engine *engine, struct tl_watched *watched) {
    struct tl_watch *watch = watched->watch;
    if (watched->stirred) {
        return;
    }
    if (STAILQ_EMPTY(&watch->stirred)) {
        TAILQ_INSERT_TAIL(&watch->session->stirred_watches, watch, in_stirred);
        tl_session_flag(engine, watch->session);
    }
    watched->stirred = true;
    STAILQ_INSERT_TAIL(&watch->stirred, watched, in_stirred);
}

struct tl_watch *tl_watch_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                              struct tl_ticket ticket, struct tl_names names, uint64_t newest) {
    struct tl_watch *watch = tl_alloc(1, sizeof *watch + names.count * sizeof watch->items[0]);
    watch->session = session;
    watch->ticket = ticket;
    watch->count = names.count;
    session->listed += names.count;
    STAILQ_INIT(&watch->stirred);
    tl_session_add_asset(session, &watch->asset, TL_ASSET_WATCH, key);
    HASH_ADD(hh, session->watches, ticket.id, sizeof ticket.id, watch);
    for (size_t i = 0; i < names.count; i++) {
        struct tl_watched *watched = &watch->items[i];
        watched->watch = watch;
        struct tl_collection *collection = tl_collection_find(engine, names.items[i]);
        if (collection != NULL && collection->id <= newest) {
            watched->collection = collection;
            LIST_INSERT_HEAD(&watched->collection->watchers, watched, in_collection);
        } else {
            watched->dropped_name = tl_copy(names.items[i]);
        }
        stir(engine, watched);
    }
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
    if (!STAILQ_EMPTY(&watch->stirred)) {
        TAILQ_REMOVE(&session->stirred_watches, watch, in_stirred);
    }
    HASH_DEL(session->watches, watch);
    session->listed -= watch->count;
    tl_session_remove_asset(session, &watch->asset);
    free(watch);
}

void tl_watch_moved(struct tl_engine *engine, struct tl_collection *collection) {
    struct tl_watched *watched;
    LIST_FOREACH (watched, &collection->watchers, in_collection) {
        stir(engine, watched);
    }
}

void tl_watch_catch_up(struct tl_engine *engine, struct tl_collection *collection) {
    if (LIST_EMPTY(&collection->watchers)) {
        return;
    }
    int64_t latest = tl_collection_latest(engine, collection);
    struct tl_watched *watched;
    LIST_FOREACH (watched, &collection->watchers, in_collection) {
        if (watched->upper < tl_add_clamped(latest, 1)) {
            stir(engine, watched);
        }
    }
}

void tl_watch_dropped(struct tl_engine *engine, struct tl_collection *collection) {
    struct tl_watched *watched;
    LIST_FOREACH (watched, &collection->watchers, in_collection) {
        watched->collection = NULL;
        watched->dropped_name = tl_copy(tl_str_of(collection->target.name));
        stir(engine, watched);
    }
    LIST_INIT(&collection->watchers);
}

void tl_watch_report(struct tl_engine *engine, struct tl_watch *watch) {
    struct tl_frontier_state *states = NULL;
    size_t count = 0;
    struct tl_watched *watched;
    STAILQ_FOREACH (watched, &watch->stirred, in_stirred) {
        watched->stirred = false;
        states = tl_arena_grow(&engine->arena, states, count, sizeof *states);
        if (watched->collection != NULL) {
            states[count] = tl_collection_state(engine, watched->collection);
            watched->upper = states[count++].upper;
            continue;
        }
        states[count++] = (struct tl_frontier_state){.name = watched->dropped_name,
                                                     .domain = &engine->constants->label,
                                                     .closed = true,
                                                     .dropped = true};
        tl_session_changed(watch->session, watch->asset.key);
        tl_need_everything(engine);
    }
    STAILQ_INIT(&watch->stirred);
    TAILQ_REMOVE(&watch->session->stirred_watches, watch, in_stirred);
    engine->reply.shape = TL_SHAPE_FRONTIERS;
    engine->reply.frontiers = states;
    engine->reply.frontier_count = count;
}

bool tl_run_watch(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_collections collections;
    if (!tl_session_check_room(call) ||
        !tl_collections_get(call, call->request->names, &collections)) {
        return false;
    }
    struct tl_str *names = tl_arena_alloc(&engine->arena, collections.count, sizeof *names);
    for (size_t i = 0; i < collections.count; i++) {
        names[i] = tl_str_of(collections.items[i]->target.name);
    }
    tl_watch_report(engine,
                    tl_watch_add(engine, call->session, 0, call->request->ticket,
                                 (struct tl_names){names, collections.count}, TL_OBJECT_ID_MAX));
    return true;
}

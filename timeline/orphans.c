#include "timeline/orphans.h"

#include "timeline/lease.h"

struct tl_session_ids tl_live_sessions(struct tl_engine *engine) {
    struct tl_session_ids ids = {0};
    const struct tl_session *session;
    TAILQ_FOREACH (session, &engine->sessions, in_engine) {
        ids.items = tl_arena_grow(&engine->arena, ids.items, ids.count, sizeof *ids.items);
        ids.items[ids.count++] = session->ended || session->lingering ? 0 : session->id;
    }
    if (ids.count > 0) {
        qsort(ids.items, ids.count, sizeof *ids.items, tl_compare_uint64);
    }
    return ids;
}

bool tl_write_is_orphaned(struct tl_engine *engine, struct tl_session_ids live,
                          const struct tl_write *write) {
    uint64_t id = write->record.session;
    return tl_lease_find(engine, id) == NULL &&
           (live.count == 0 ||
            bsearch(&id, live.items, live.count, sizeof id, tl_compare_uint64) == NULL);
}

/* SHOW WRITES. Its pattern applies to a write's collections. */
#include "timeline/lease.h"
#include "timeline/write.h"

static int compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct ids {
    uint64_t *items;
    size_t count;
};

static struct ids live_sessions(struct tl_engine *engine) {
    struct ids ids = {0};
    const struct tl_session *session;
    TAILQ_FOREACH (session, &engine->sessions, in_engine) {
        ids.items = tl_arena_grow(&engine->arena, ids.items, ids.count, sizeof *ids.items);
        ids.items[ids.count++] = session->ended ? 0 : session->id;
    }
    if (ids.count > 0) {
        qsort(ids.items, ids.count, sizeof *ids.items, compare_ids);
    }
    return ids;
}

static bool is_orphaned(struct tl_engine *engine, struct ids live, const struct tl_write *write) {
    uint64_t id = write->record.session;
    return tl_lease_find(engine, id) == NULL &&
           (live.count == 0 ||
            bsearch(&id, live.items, live.count, sizeof id, compare_ids) == NULL);
}

static void add_write(struct tl_call *call, struct tl_table *table, const struct tl_write *write,
                      bool orphaned) {
    const struct tl_write_record *record = &write->record;
    const struct tl_domain *domain = tl_domain_find_id(call->engine, (uint32_t)record->domain_id);
    struct tl_buf names = {0};
    int64_t timeout_ns = 0;
    bool wanted = false;
    for (size_t i = 0; i < write->item_count; i++) {
        const struct tl_collection *collection = write->items[i].collection;
        if (collection != NULL) {
            tl_buf_printf(&names, "%s%s", names.size > 0 ? ", " : "", collection->target.name);
            timeout_ns = tl_max(timeout_ns, collection->tracker->timeout_ns);
            wanted |= tl_like(collection->target.name, call->request->name);
        }
    }
    if (wanted) {
        tl_table_int(table, record->first);
        tl_table_text(table, domain->label.name);
        tl_table_time_if(table, true, domain->label.type, record->first);
        tl_table_int(table, record->count);
        tl_table_text(table, names.data);
        tl_table_text(table, orphaned ? "orphaned" : "open");
        tl_table_text(table, record->holder);
        tl_table_instant(table, record->opened_ns);
        tl_table_instant(table, timeout_ns == TL_NO_BOUND
                                    ? TL_NEVER
                                    : tl_add_clamped(record->opened_ns, timeout_ns));
    }
    tl_buf_free(&names);
}

void tl_writes_show(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct ids live = live_sessions(engine);
    struct tl_table *table = tl_reply_table(call);
    for (const struct tl_write *write = engine->writes; write != NULL; write = write->hh.next) {
        add_write(call, table, write, is_orphaned(engine, live, write));
    }
}

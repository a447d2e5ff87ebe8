/* EXPLAIN COMPACTION: everything that bounds a collection's `since`, the lowest first. */
#include "timeline/catalog/job.h"
#include "timeline/handlers/handlers.h"
#include "timeline/observe/bound.h"
#include "timeline/session/holder.h"
#include "timeline/session/lease.h"
#include "timeline/session/report.h"

/* A collection can be under any number of holds, and only the lowest matter. */
enum { HOLDS_SHOWN_MAX = 100 };

struct explanation {
    struct tl_table *table;
    const struct tl_collection *collection;
    int64_t lowest;
};

static void add_bound(struct explanation *explanation, struct tl_bound bound) {
    struct tl_table *table = explanation->table;
    tl_table_text(table, explanation->collection->target.name);
    tl_table_text(table, bound.kind);
    tl_table_text(table, bound.name);
    tl_table_text(table, bound.holder);
    tl_table_int(table, bound.ts);
    tl_table_time_if(table, true, explanation->collection->domain->label.type, bound.ts);
    tl_table_instant(table, bound.held_since_ns);
    tl_table_bool(table, bound.ts <= explanation->lowest);
}

static void add_absent_sessions(struct tl_engine *engine, struct explanation *explanation) {
    const struct tl_domain *domain = explanation->collection->domain;
    size_t left = (size_t)tl_min(HOLDS_SHOWN_MAX,
                                 (int64_t)(domain->absent_leases + engine->absent_everywhere));
    for (const struct tl_lease *lease = engine->leases; lease != NULL && left > 0;
         lease = lease->hh.next) {
        tl_spend(engine, 1);
        if (lease->session == NULL && tl_lease_covers(lease, domain)) {
            const char *holder = tl_arena_format(&engine->arena, "session %llu",
                                                 (unsigned long long)lease->record.id);
            add_bound(explanation, (struct tl_bound){"absent session", NULL, holder,
                                                     explanation->collection->since,
                                                     engine->now_ns - lease->record.waited_ns});
            left--;
        }
    }
}

static void explain(struct tl_call *call, struct tl_report_job *report,
                    struct tl_collection *collection) {
    struct tl_engine *engine = call->engine;
    struct tl_table *table = &report->table;
    if (collection->dropped) {
        return;
    }
    if (tl_collection_is_constant(collection)) {
        report->notice = "a constant collection has no since, and is never compacted";
        return;
    }
    struct tl_holds holds = tl_holders_of(engine, collection, HOLDS_SHOWN_MAX + 1, report->began);
    struct tl_bound own =
        tl_own_bound(engine, collection, tl_domain_present(engine, collection->domain));
    int64_t lowest = tl_min(own.ts, tl_collection_lowest_hold(collection));
    bool suspended = tl_sweep_is_suspended(collection->domain);
    struct explanation explanation = {
        table, collection, suspended ? collection->since : tl_max(lowest, collection->since)};
    if (suspended) {
        add_absent_sessions(engine, &explanation);
    }
    bool own_added = false;
    for (size_t i = 0; i < holds.count && i < HOLDS_SHOWN_MAX; i++) {
        const struct tl_read_hold *hold = holds.items[i];
        if (!own_added && own.ts < hold->ts) {
            add_bound(&explanation, own);
            own_added = true;
        }
        struct tl_holder_label label = tl_holder_label(engine, hold);
        add_bound(&explanation, (struct tl_bound){label.kind, label.name, label.holder, hold->ts,
                                                  hold->placed_ns});
    }
    if (!own_added) {
        add_bound(&explanation, own);
    }
    if (holds.count > HOLDS_SHOWN_MAX) {
        report->notice =
            "only the lowest 100 holds of a collection are shown; SHOW HOLDS lists all";
    }
}

bool tl_run_explain_compaction(struct tl_call *call) {
    static const struct tl_report_kind kind = {.add = explain};
    struct tl_collections collections;
    return tl_collections_get(call, call->request->names, &collections) &&
           tl_report_run(call, tl_report_new(call, &kind, &collections));
}

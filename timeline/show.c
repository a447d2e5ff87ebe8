/* The SHOW statements that list objects. */
#include "oracle/duration.h"
#include "timeline/account.h"
#include "timeline/expr.h"
#include "timeline/handlers.h"
#include "timeline/holder.h"
#include "timeline/lease.h"
#include "timeline/settings.h"
#include "timeline/timeline.h"
#include "timeline/wait.h"

static bool is_wanted(const struct tl_call *call, const char *name) {
    return tl_like(name, call->request->name);
}

static void show_domains(struct tl_call *call) {
    struct tl_table *table = tl_reply_table(call);
    for (struct tl_domain *domain = call->engine->domains; domain != NULL;
         domain = domain->hh.next) {
        const struct tl_oracle_record *record = &domain->oracle.record;
        if (!is_wanted(call, domain->label.name)) {
            continue;
        }
        struct tl_text drift = tl_duration_print(record->max_drift_ns);
        tl_table_text(table, domain->label.name);
        tl_table_int(table, domain->label.id);
        tl_table_text(table, tl_type_name(record->type).text);
        tl_table_text(table, tl_domain_global_timeline(domain));
        tl_table_text(table, tl_oracle_is_clock(&domain->oracle) ? drift.text : NULL);
        tl_table_int_if(table, record->max_jump != TL_NO_BOUND, record->max_jump);
    }
}

/* `timeline` is NULL for the domain's global one. */
static void add_timeline(struct tl_call *call, struct tl_table *table, struct tl_domain *domain,
                         const struct tl_timeline *timeline) {
    struct tl_engine *engine = call->engine;
    const char *name = timeline != NULL ? timeline->name : tl_domain_global_timeline(domain);
    if (!is_wanted(call, name)) {
        return;
    }
    int64_t ts = timeline != NULL ? timeline->last : tl_domain_present(engine, domain);
    tl_table_text(table, name);
    tl_table_text(table, domain->label.name);
    tl_table_text(table, timeline == NULL ? "global" : timeline->options.fast ? "fast" : "fresh");
    tl_table_int(table, ts);
    tl_table_time_if(table, true, domain->label.type, ts);
    tl_table_bool(table, timeline != NULL && timeline->session != NULL);
    if (timeline == NULL) {
        tl_table_text(table, "*");
        tl_table_null(table);
        tl_table_bool(table, false);
        tl_table_null(table);
        return;
    }
    tl_table_text(table, tl_hold_target_names(engine, timeline->hold));
    tl_table_text(table, tl_amount_printed(engine, domain, timeline->options.max_staleness));
    tl_table_bool(table, timeline->options.read_holds);
    tl_table_text(table, tl_amount_printed(engine, domain, timeline->options.max_hold_lag));
}

static void show_timelines(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_table *table = tl_reply_table(call);
    const struct tl_timeline *timeline;
    for (struct tl_domain *domain = engine->domains; domain != NULL; domain = domain->hh.next) {
        add_timeline(call, table, domain, NULL);
    }
    for (timeline = engine->timelines; timeline != NULL; timeline = timeline->hh.next) {
        add_timeline(call, table, timeline->domain, timeline);
    }
    for (timeline = call->session->temporary_timelines; timeline != NULL;
         timeline = timeline->hh.next) {
        add_timeline(call, table, timeline->domain, timeline);
    }
    LIST_FOREACH (timeline, &call->session->private_timelines, in_private) {
        add_timeline(call, table, timeline->domain, timeline);
    }
}

static void add_collection(struct tl_engine *engine, struct tl_table *table,
                           const struct tl_collection *collection) {
    struct tl_frontier_state state = tl_collection_state(engine, collection);
    bool timed = !tl_collection_is_constant(collection);
    const char *retain = tl_amount_printed(engine, collection->domain, collection->retain);
    tl_table_frontier(table, &state);
    tl_table_text(table, retain != NULL || !timed ? retain : "forever");
    tl_table_text(table, collection->inputs != NULL
                             ? tl_hold_target_names(engine, collection->inputs)
                             : NULL);
    const struct tl_tracker *tracker = collection->tracker;
    bool timed_out = tracker != NULL && tracker->timeout_ns != TL_NO_BOUND;
    tl_table_bool(table, tracker != NULL);
    tl_table_text(table, timed_out ? tl_duration_print(tracker->timeout_ns).text : NULL);
}

static void show_collections(struct tl_call *call) {
    struct tl_table *table = tl_reply_table(call);
    for (const struct tl_collection *collection = call->engine->collections; collection != NULL;
         collection = collection->hh.next) {
        if (is_wanted(call, collection->target.name)) {
            add_collection(call->engine, table, collection);
        }
    }
}

static void add_hold(struct tl_call *call, struct tl_table *table,
                     const struct tl_read_hold *hold) {
    struct tl_engine *engine = call->engine;
    if (hold->holder == TL_HOLDER_TIMELINE) {
        tl_timeline_move_hold(engine, hold->owner);
    }
    struct tl_holder_label label = tl_holder_label(engine, hold);
    bool idle = hold->ts == TL_NO_BOUND &&
                (hold->holder == TL_HOLDER_TIMELINE || hold->holder == TL_HOLDER_INPUTS ||
                 hold->holder == TL_HOLDER_READS);
    const char *collections = tl_hold_target_names(engine, hold);
    if (idle || (hold->holder == TL_HOLDER_INPUTS && collections[0] == '\0') ||
        !is_wanted(call, label.name)) {
        return;
    }
    tl_table_text(table, label.name);
    tl_table_int(table, hold->ts);
    tl_table_text(table, hold->domain->label.name);
    tl_table_time_if(table, true, hold->domain->label.type, hold->ts);
    tl_table_text(table, label.kind);
    tl_table_text(table, label.holder);
    tl_table_instant(table, label.expires_ns);
    tl_table_text(table, collections);
}

static void show_holds(struct tl_call *call) {
    struct tl_table *table = tl_reply_table(call);
    for (struct tl_domain *domain = call->engine->domains; domain != NULL;
         domain = domain->hh.next) {
        const struct tl_read_hold *hold;
        TAILQ_FOREACH (hold, &domain->holds, in_domain) {
            add_hold(call, table, hold);
        }
    }
}

static void add_session(struct tl_engine *engine, struct tl_table *table,
                        struct tl_session *session) {
    int64_t holds = session->transaction.hold != NULL;
    for (const struct tl_asset *asset = session->assets; asset != NULL; asset = asset->hh.next) {
        holds += asset->kind == TL_ASSET_HOLD;
    }
    tl_table_int(table, (int64_t)session->id);
    tl_table_text(table, session->owner != NULL ? "connected" : "disconnected");
    tl_table_int_if(table, session->lease != NULL,
                    session->lease != NULL ? session->lease->record.lease_ms : 0);
    tl_table_text(table, session->settings.application);
    tl_table_text(table, session->address);
    tl_table_text(table, tl_setting_text(engine, session, TL_SETTING_TRANSACTION_ISOLATION));
    tl_table_text(table, tl_setting_text(engine, session, TL_SETTING_TIMELINE));
    tl_table_bool(table, session->transaction.phase != TL_NO_TRANSACTION);
    tl_table_int(table, holds);
    tl_table_int(table, HASH_COUNT(session->waits));
    tl_table_text(table, tl_session_role(session));
}

/* The pattern applies to the application. */
static void show_sessions(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_table *table = tl_reply_table(call);
    struct tl_session *session;
    TAILQ_FOREACH (session, &engine->sessions, in_engine) {
        if (!session->ended &&
            is_wanted(call, tl_setting_text(engine, session, TL_SETTING_APPLICATION_NAME))) {
            add_session(engine, table, session);
        }
    }
    for (const struct tl_lease *lease = engine->leases; lease != NULL; lease = lease->hh.next) {
        if (lease->session == NULL && is_wanted(call, "")) {
            tl_table_int(table, (int64_t)lease->record.id);
            tl_table_text(table, "absent");
            tl_table_int(table, lease->record.lease_ms);
            while (table->cell_count % table->column_count != 0) {
                tl_table_null(table);
            }
        }
    }
}

bool tl_run_show(struct tl_call *call) {
    static void (*const listings[])(struct tl_call *) = {
        [TL_LIST_DOMAINS] = show_domains,         [TL_LIST_TIMELINES] = show_timelines,
        [TL_LIST_COLLECTIONS] = show_collections, [TL_LIST_HOLDS] = show_holds,
        [TL_LIST_WRITES] = tl_show_writes,        [TL_LIST_ROLES] = tl_show_roles,
        [TL_LIST_SESSIONS] = show_sessions};
    if (call->request->name.size > 2 * (size_t)TL_NAME_SIZE_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "a LIKE pattern may have at most %d bytes",
                         2 * TL_NAME_SIZE_MAX);
    }
    if (call->request->listing == TL_LIST_MEMBERS) {
        return tl_run_errand(call);
    }
    listings[call->request->listing](call);
    tl_table_sort(&call->engine->table);
    tl_need_everything(call->engine);
    return true;
}

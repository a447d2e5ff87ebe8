/* The SHOW statements that list objects. */
#include "oracle/time/duration.h"
#include "timeline/catalog/account.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/write.h"
#include "timeline/handlers/handlers.h"
#include "timeline/observe/setting_text.h"
#include "timeline/session/expr.h"
#include "timeline/session/holder.h"
#include "timeline/session/lease.h"
#include "timeline/session/report.h"
#include "timeline/session/timeline.h"
#include "timeline/session/wait.h"

static bool is_wanted(const struct tl_call *call, const char *name) {
    return tl_like(name, call->request->name);
}

static void add_domain(struct tl_call *call, struct tl_table *table, void *object) {
    const struct tl_domain *domain = object;
    const struct tl_oracle_record *record = &domain->oracle.record;
    if (!is_wanted(call, domain->label.name)) {
        return;
    }
    struct tl_text drift = tl_duration_print(record->max_drift_ns);
    tl_table_text(table, domain->label.name);
    tl_table_int(table, domain->label.id);
    tl_table_text(table, tl_type_name(record->type).text);
    tl_table_text(table, tl_domain_global_timeline(domain));
    tl_table_text(table, tl_oracle_is_clock(&domain->oracle) ? drift.text : NULL);
    tl_table_int_if(table, record->max_jump != TL_NO_BOUND, record->max_jump);
    const struct tl_forks *forks = domain->forks;
    tl_table_time_if(table, forks != NULL, record->type,
                     forks != NULL ? tl_fork_latest(domain) : 0);
    tl_table_int_if(table, forks != NULL && forks->branch != 0, forks != NULL ? forks->branch : 0);
}

/* `timeline` is NULL for the domain's global one. */
static void add_timeline(struct tl_call *call, struct tl_table *table, struct tl_domain *domain,
                         const struct tl_timeline *timeline) {
    struct tl_engine *engine = call->engine;
    const char *name = timeline != NULL ? timeline->name : tl_domain_global_timeline(domain);
    if (!is_wanted(call, name)) {
        return;
    }
    int64_t ts =
        timeline != NULL ? tl_fork_cap(domain, timeline->last) : tl_domain_present(engine, domain);
    tl_table_text(table, name);
    tl_table_text(table, domain->label.name);
    tl_table_text(table, timeline == NULL ? "global" : tl_policy_name(timeline->options.policy));
    tl_table_int(table, ts);
    tl_table_time_if(table, true, domain->label.type, ts);
    tl_table_bool(table, timeline != NULL && timeline->session != NULL);
    if (timeline == NULL) {
        tl_table_text(table, "*");
        tl_table_null(table);
        tl_table_bool(table, false);
        tl_table_null(table);
        tl_table_null(table);
        return;
    }
    tl_table_text(table, tl_hold_target_names(engine, timeline->hold));
    tl_table_text(table, tl_amount_printed(engine, domain, timeline->options.max_staleness));
    tl_table_bool(table, timeline->options.read_holds);
    tl_table_text(table, tl_amount_printed(engine, domain, timeline->options.max_hold_lag));
    int64_t ttl_ns = timeline->options.ttl_ns;
    tl_table_text(table, ttl_ns > 0 ? tl_duration_print(ttl_ns).text : NULL);
}

static void add_global_timeline(struct tl_call *call, struct tl_table *table, void *domain) {
    add_timeline(call, table, domain, NULL);
}

static void add_named_timeline(struct tl_call *call, struct tl_table *table, void *timeline) {
    add_timeline(call, table, ((struct tl_timeline *)timeline)->domain, timeline);
}

static void add_temporary_timeline(struct tl_call *call, struct tl_table *table, void *object) {
    struct tl_asset *asset = object;
    if (asset->kind == TL_ASSET_TIMELINE) {
        add_named_timeline(call, table, TL_OWNER(asset, struct tl_timeline, asset));
    }
}

static void add_claim(struct tl_table *table, const struct tl_claim *claim,
                      const struct tl_domain *domain) {
    tl_table_int_if(table, claim->epoch != 0, (int64_t)claim->epoch);
    tl_table_int_if(table, tl_claim_stands(claim, domain), (int64_t)claim->session);
}

static void add_collection(struct tl_call *call, struct tl_report_job *report,
                           struct tl_collection *collection) {
    struct tl_engine *engine = call->engine;
    struct tl_table *table = &report->table;
    if (collection->dropped) {
        return;
    }
    struct tl_frontier_state state = tl_collection_state(engine, collection);
    bool timed = !tl_collection_is_constant(collection);
    const char *retain = tl_amount_printed(engine, collection->domain, collection->retain);
    tl_table_frontier(table, &state);
    tl_table_text(table, retain != NULL || !timed ? retain : "forever");
    tl_table_text(table, collection->extras->inputs != NULL
                             ? tl_hold_target_names(engine, collection->extras->inputs)
                             : NULL);
    const struct tl_tracker *tracker = collection->extras->tracker;
    bool timed_out = tracker != NULL && tracker->timeout_ns != TL_NO_BOUND;
    tl_table_bool(table, tracker != NULL);
    tl_table_text(table, timed_out ? tl_duration_print(tracker->timeout_ns).text : NULL);
    add_claim(table, &collection->extras->claim, collection->domain);
    tl_table_bool(table, tl_collection_needs_rebuild(collection) ||
                             collection->inputs_loss != TL_HOLD_STANDS);
}

static enum tl_hold_loss loss_of(const struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_NAMED) {
        return ((const struct tl_named_hold *)hold->owner)->loss;
    }
    return hold->holder == TL_HOLDER_INPUTS
               ? ((const struct tl_collection *)hold->owner)->inputs_loss
               : TL_HOLD_STANDS;
}

/* The cells that SHOW HOLDS and SHOW LOST HOLDS start with. */
static void add_holder(struct tl_table *table, struct tl_holder_label label,
                       const struct tl_domain *domain, int64_t ts) {
    tl_table_text(table, label.name);
    tl_table_int(table, ts);
    tl_table_text(table, domain->label.name);
    tl_table_time_if(table, true, domain->label.type, ts);
    tl_table_text(table, label.kind);
    tl_table_text(table, label.holder);
}

static void add_lost_hold(struct tl_call *call, struct tl_table *table, void *object) {
    const struct tl_read_hold *hold = object;
    const struct tl_collection *view = hold->owner;
    struct tl_holder_label label = tl_holder_label(call->engine, hold);
    if (loss_of(hold) != TL_HOLD_STANDS && is_wanted(call, label.name)) {
        add_holder(table, label, hold->domain,
                   hold->holder == TL_HOLDER_NAMED
                       ? hold->ts
                       : tl_inputs_held_at(view->since, view->latest.value));
        tl_table_text(table, tl_hold_loss_name(loss_of(hold)));
    }
}

static void add_hold(struct tl_call *call, struct tl_table *table, void *object) {
    const struct tl_read_hold *hold = object;
    struct tl_engine *engine = call->engine;
    if (hold->holder == TL_HOLDER_TIMELINE) {
        tl_timeline_move_hold(engine, hold->owner);
    }
    struct tl_holder_label label = tl_holder_label(engine, hold);
    bool idle = hold->ts == TL_NO_BOUND &&
                (hold->holder == TL_HOLDER_TIMELINE || hold->holder == TL_HOLDER_INPUTS ||
                 hold->holder == TL_HOLDER_READS);
    const char *collections = tl_hold_target_names(engine, hold);
    if (idle || loss_of(hold) != TL_HOLD_STANDS || tl_fork_abandons(hold) ||
        (hold->holder == TL_HOLDER_INPUTS && collections[0] == '\0') ||
        !is_wanted(call, label.name)) {
        return;
    }
    add_holder(table, label, hold->domain, hold->ts);
    tl_table_instant(table, tl_min(label.expires_ns, tl_session_grace_ends_ns(label.session)));
    tl_table_text(table, collections);
    const struct tl_named_hold *named = hold->holder == TL_HOLDER_NAMED ? hold->owner : NULL;
    add_claim(table, named != NULL ? &named->claim : &(struct tl_claim){0}, hold->domain);
    tl_table_text(table, tl_amount_printed(engine, hold->domain, hold->max_lag));
}

/* The pattern applies to the application. */
static void add_session(struct tl_call *call, struct tl_table *table, void *object) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = object;
    if (session->ended ||
        !is_wanted(call, tl_setting_text(engine, session, TL_SETTING_APPLICATION_NAME))) {
        return;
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
    tl_table_int(table, (int64_t)session->acquired_count + (session->transaction.hold != NULL));
    tl_table_int(table, HASH_COUNT(session->waits));
    tl_table_text(table, tl_session_role(session));
}

static void add_absent_session(struct tl_call *call, struct tl_table *table, void *object) {
    const struct tl_lease *lease = object;
    if (lease->session == NULL && !tl_lease_is_tombstone(lease) && is_wanted(call, "")) {
        tl_table_int(table, (int64_t)lease->record.id);
        tl_table_text(table, "absent");
        tl_table_int(table, lease->record.lease_ms);
        while (table->cell_count % table->column_count != 0) {
            tl_table_null(table);
        }
    }
}

/* How to go through a hash table. */
#define TABLE(name, type, table)                      \
    static void *first_##name(struct tl_call *call) { \
        return call->table;                           \
    }                                                 \
    static void *next_##name(void *object) {          \
        return ((type *)object)->hh.next;             \
    }

TABLE(domain, struct tl_domain, engine->domains)
TABLE(timeline, struct tl_timeline, engine->timelines)
TABLE(asset, struct tl_asset, session->assets)
TABLE(write, struct tl_write, engine->writes)
TABLE(lease, struct tl_lease, engine->leases)
TABLE(account, struct tl_account, engine->accounts)

static void *first_collection(struct tl_call *call) {
    return TAILQ_FIRST(&call->engine->collections.all);
}

static void *next_collection(void *collection) {
    return TAILQ_NEXT((struct tl_collection *)collection, in_index);
}

static void *first_session(struct tl_call *call) {
    return TAILQ_FIRST(&call->engine->sessions);
}

static void *next_session(void *session) {
    return TAILQ_NEXT((struct tl_session *)session, in_engine);
}

static void *first_hold_from(const struct tl_domain *domain) {
    while (domain != NULL && TAILQ_EMPTY(&domain->holds)) {
        domain = domain->hh.next;
    }
    return domain != NULL ? TAILQ_FIRST(&domain->holds) : NULL;
}

static void *first_hold(struct tl_call *call) {
    return first_hold_from(call->engine->domains);
}

static void *next_hold(void *object) {
    const struct tl_read_hold *hold = object;
    return TAILQ_NEXT(hold, in_domain) != NULL ? TAILQ_NEXT(hold, in_domain)
                                               : first_hold_from(hold->domain->hh.next);
}

#define FROM(name, add_rows) {first_##name, next_##name, add_rows}
#define LISTING(...) {(const struct tl_source[]){__VA_ARGS__, {0}}, add_collection, false}

static const struct tl_report_kind listings[] = {
    [TL_LIST_DOMAINS] = LISTING(FROM(domain, add_domain)),
    [TL_LIST_TIMELINES] =
        LISTING(FROM(domain, add_global_timeline), FROM(timeline, add_named_timeline),
                FROM(asset, add_temporary_timeline)),
    [TL_LIST_COLLECTIONS] = LISTING(FROM(collection, NULL)),
    [TL_LIST_HOLDS] = LISTING(FROM(hold, add_hold)),
    [TL_LIST_LOST_HOLDS] = LISTING(FROM(hold, add_lost_hold)),
    [TL_LIST_WRITES] = LISTING(FROM(write, tl_show_write)),
    [TL_LIST_ROLES] = LISTING(FROM(account, tl_show_role)),
    [TL_LIST_SESSIONS] = LISTING(FROM(session, add_session), FROM(lease, add_absent_session)),
};

bool tl_run_show(struct tl_call *call) {
    if (call->request->name.size > 2 * (size_t)TL_NAME_SIZE_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "a LIKE pattern may have at most %d bytes",
                         2 * TL_NAME_SIZE_MAX);
    }
    if (call->request->listing == TL_LIST_MEMBERS) {
        return tl_run_admin_command(call);
    }
    return tl_report_run(call, tl_report_new(call, &listings[call->request->listing], NULL));
}

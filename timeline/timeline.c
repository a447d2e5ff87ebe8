#include "timeline/timeline.h"

#include "timeline/access.h"
#include "timeline/collection.h"
#include "timeline/names.h"
#include "timeline/scope.h"
#include "timeline/sweep.h"

struct tl_timeline_options tl_timeline_default_options(const struct tl_domain *domain) {
    struct tl_timeline_options options = {.read_holds = true, .max_staleness = TL_NO_BOUND};
    if (domain->label.type.kind == TL_KIND_CLOCK) {
        options.max_hold_lag = 60 * TL_SECOND_NS / domain->oracle.tick_ns;
    } else {
        options.max_hold_lag = domain->label.type.kind == TL_KIND_LSN ? 1 << 30 : 1000000;
    }
    return options;
}

static bool is_private(const struct tl_timeline *timeline) {
    return strcmp(timeline->name, TL_PRIVATE_TIMELINE) == 0;
}

struct tl_timeline *tl_timeline_add(struct tl_engine *engine, struct tl_session *session,
                                    uint64_t key, struct tl_str name, struct tl_domain *domain,
                                    struct tl_timeline_options options, struct tl_targets scope) {
    struct tl_timeline *timeline = TL_NEW(struct tl_timeline);
    timeline->name = tl_copy(name);
    timeline->domain = domain;
    timeline->options = options;
    timeline->session = session;
    timeline->row.kind = TL_ROW_TIMELINE;
    timeline->hold =
        tl_hold_place(engine, TL_HOLDER_TIMELINE, timeline, domain, scope, TL_NO_BOUND);
    if (session == NULL) {
        TL_ADD(engine->timelines, timeline->name, timeline);
    } else {
        tl_session_add_asset(session, &timeline->asset, TL_ASSET_TIMELINE, key);
        tl_hold_charge(timeline->hold, &session->listed);
        if (is_private(timeline)) {
            LIST_INSERT_HEAD(&session->private_timelines, timeline, in_private);
        } else {
            TL_ADD(session->temporary_timelines, timeline->name, timeline);
        }
    }
    tl_sweep_add_timeline(engine, timeline);
    tl_timeline_move_hold(engine, timeline);
    return timeline;
}

void tl_timeline_free(struct tl_engine *engine, struct tl_timeline *timeline) {
    struct tl_session *session = timeline->session;
    if (session == NULL) {
        HASH_DEL(engine->timelines, timeline);
    } else {
        tl_session_remove_asset(session, &timeline->asset);
        if (is_private(timeline)) {
            LIST_REMOVE(timeline, in_private);
        } else {
            HASH_DEL(session->temporary_timelines, timeline);
        }
    }
    tl_sweep_remove_timeline(engine, timeline);
    tl_hold_free(timeline->hold);
    free(timeline->name);
    free(timeline);
}

void tl_timeline_changed(struct tl_engine *engine, struct tl_timeline *timeline) {
    if (timeline->session == NULL) {
        tl_journal_write(&engine->journal, &timeline->row);
    } else {
        tl_session_changed(timeline->session, timeline->asset.key);
    }
}

struct tl_timeline *tl_timeline_find(struct tl_engine *engine, struct tl_session *session,
                                     struct tl_str name) {
    struct tl_timeline *timeline = NULL;
    if (session != NULL) {
        TL_FIND(session->temporary_timelines, name, timeline);
    }
    if (timeline == NULL) {
        TL_FIND(engine->timelines, name, timeline);
    }
    return timeline;
}

bool tl_timeline_name_is_taken(struct tl_engine *engine, struct tl_session *session,
                               struct tl_str name) {
    return tl_str_is(name, TL_PRIVATE_TIMELINE) ||
           tl_timeline_find(engine, session, name) != NULL ||
           tl_domain_of_global_timeline(engine, name) != NULL;
}

struct tl_timeline *tl_timeline_find_private(struct tl_session *session,
                                             const struct tl_domain *domain) {
    struct tl_timeline *timeline;
    LIST_FOREACH (timeline, &session->private_timelines, in_private) {
        if (timeline->domain == domain) {
            return timeline;
        }
    }
    return NULL;
}

static struct tl_timeline *private_timeline(struct tl_call *call, struct tl_domain *domain) {
    struct tl_timeline *timeline = tl_timeline_find_private(call->session, domain);
    if (timeline != NULL) {
        return timeline;
    }
    return tl_timeline_add(call->engine, call->session, 0, TL_STR(TL_PRIVATE_TIMELINE), domain,
                           tl_timeline_default_options(domain),
                           tl_scope_everything(call->engine, domain));
}

/* The lowest open upper - 1 of its collections, and the batch that settles it. */
static int64_t lowest_latest(const struct tl_timeline *timeline, uint64_t *batch) {
    int64_t lowest = TL_NO_BOUND;
    *batch = 0;
    for (size_t i = 0; i < timeline->hold->pin_count; i++) {
        struct tl_target *target = timeline->hold->pins[i].target;
        if (target == NULL) {
            continue;
        }
        bool group = target->is_group;
        uint64_t moved =
            group ? tl_group_of(target)->batch : tl_collection_of(target)->latest.batch;
        lowest = tl_min(lowest, group ? tl_heap_least(&tl_group_of(target)->members)
                                      : tl_collection_of(target)->latest.value);
        *batch = moved > *batch ? moved : *batch;
    }
    return lowest;
}

static int64_t behind(int64_t present, int64_t distance) {
    return distance == TL_NO_BOUND ? INT64_MIN : present - distance;
}

int64_t tl_timeline_wish(struct tl_engine *engine, struct tl_timeline *timeline, int64_t latest) {
    const struct tl_timeline_options *options = &timeline->options;
    if (options->fast && options->max_staleness == TL_NO_BOUND) {
        return INT64_MIN;
    }
    int64_t present = tl_domain_present(engine, timeline->domain);
    int64_t stalest = behind(present, options->max_staleness);
    if (options->fast) {
        return stalest;
    }
    if (latest == TL_NO_BOUND) {
        uint64_t batch;
        latest = lowest_latest(timeline, &batch);
        tl_need(engine, batch);
    }
    return tl_max(tl_min(latest, present), stalest);
}

int64_t tl_timeline_target(struct tl_engine *engine, struct tl_timeline *timeline) {
    return tl_timeline_wish(engine, timeline, TL_NO_BOUND);
}

void tl_timeline_move_hold(struct tl_engine *engine, struct tl_timeline *timeline) {
    struct tl_read_hold *hold = timeline->hold;
    if (!timeline->options.read_holds) {
        tl_hold_move(engine, hold, TL_NO_BOUND);
        return;
    }
    uint64_t batch;
    int64_t present = tl_domain_peek(engine, timeline->domain);
    int64_t ts = tl_max(tl_max(timeline->last, tl_min(present, lowest_latest(timeline, &batch))),
                        behind(present, timeline->options.max_hold_lag));
    if (hold->ts == TL_NO_BOUND || ts > hold->ts) {
        tl_hold_move(engine, hold, ts);
    }
}

/* The domain of the global timeline that SET timeline last named. */
static struct tl_domain *session_domain(struct tl_call *call) {
    struct tl_domain *domain = tl_domain_find_id(call->engine, call->session->settings.domain_id);
    if (domain == NULL) {
        tl_fault_set(&call->engine->fault, TL_FAULT_UNKNOWN_OBJECT,
                     "the time domain of this session's timeline was dropped; run SET timeline");
    }
    return domain;
}

static bool add_named(struct tl_call *call, struct tl_str name, bool alone,
                      struct tl_timelines *set) {
    struct tl_timeline *timeline = tl_timeline_find(call->engine, call->session, name);
    if (timeline == NULL) {
        set->domain = tl_domain_of_global_timeline(call->engine, name);
        if (set->domain == NULL) {
            tl_name_unknown(call, "timeline", "TIMELINE", name);
            return false;
        }
        return alone || TL_REFUSE(call, INVALID_ARGUMENT,
                                  "\"%.*s\" is a global timeline, which stands alone: name it by "
                                  "itself, or leave it out",
                                  TL_SHOWN(name));
    }
    if (set->count > 0 && !tl_domain_check_same(call, set->domain, "timeline", set->items[0]->name,
                                                timeline->domain, "timeline", timeline->name)) {
        return false;
    }
    if (timeline->session == NULL &&
        !tl_access_check(call, TL_MAY_USE, TL_ON_TIMELINE, name, timeline->domain)) {
        return false;
    }
    tl_need(call->engine, timeline->row.batch);
    set->domain = timeline->domain;
    set->items[set->count++] = timeline;
    return true;
}

bool tl_timelines_named(struct tl_call *call, struct tl_names names, struct tl_domain *domain,
                        bool items, struct tl_timelines *set) {
    if (names.count > TL_SESSION_TIMELINES_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "a session may be on at most %d timelines",
                         TL_SESSION_TIMELINES_MAX);
    }
    bool with_private = names.count == 0;
    set->domain = domain;
    set->count = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (tl_str_is(names.items[i], TL_PRIVATE_TIMELINE)) {
            with_private = true;
        } else if (!add_named(call, names.items[i], names.count == 1, set)) {
            return false;
        }
    }
    if (set->domain == NULL) {
        set->domain = session_domain(call);
    }
    if (set->domain != NULL && with_private) {
        set->items[set->count++] = items ? private_timeline(call, set->domain) : NULL;
    }
    return set->domain != NULL;
}

bool tl_timelines_of_call(struct tl_call *call, struct tl_str name, struct tl_domain *domain,
                          struct tl_timelines *set) {
    const struct tl_settings *settings = &call->session->settings;
    if (name.size > 0) {
        return tl_timelines_named(call, (struct tl_names){&name, 1}, domain, true, set);
    }
    if (settings->isolation == TL_STRONG_SESSION) {
        if (!tl_timelines_named(call, settings->timelines, domain, true, set)) {
            return false;
        }
        /* A global timeline in session_timeline makes the session strict, in every domain. */
        if (set->count == 0 && domain != NULL) {
            set->domain = domain;
        }
        return true;
    }
    set->domain = domain != NULL ? domain : session_domain(call);
    set->count = 0;
    return set->domain != NULL;
}

const char *tl_timelines_name(const struct tl_timelines *set) {
    return set->count > 0 ? set->items[0]->name : tl_domain_global_timeline(set->domain);
}

int64_t tl_timelines_last(const struct tl_timelines *set) {
    int64_t last = 0;
    for (size_t i = 0; i < set->count; i++) {
        last = tl_max(last, set->items[i]->last);
    }
    return last;
}

int64_t tl_timelines_peek(struct tl_engine *engine, const struct tl_timelines *set) {
    if (set->count == 0) {
        return tl_domain_present(engine, set->domain);
    }
    int64_t ts = tl_timelines_last(set);
    for (size_t i = 0; i < set->count; i++) {
        ts = tl_max(ts, tl_timeline_target(engine, set->items[i]));
    }
    return ts;
}

void tl_timelines_finalize(struct tl_engine *engine, const struct tl_timelines *set,
                           int64_t ticks) {
    if (set->count == 0) {
        tl_oracle_finalize(&set->domain->oracle, ticks);
        tl_domain_settle(engine, set->domain);
    }
    for (size_t i = 0; i < set->count; i++) {
        if (ticks > set->items[i]->last) {
            set->items[i]->last = ticks;
            tl_timeline_changed(engine, set->items[i]);
        }
    }
}

int64_t tl_timelines_ts(struct tl_engine *engine, const struct tl_timelines *set) {
    int64_t ts = tl_timelines_peek(engine, set);
    if (set->count > 0) {
        tl_timelines_finalize(engine, set, ts);
    }
    return ts;
}

#include "timeline/session/timeline.h"

#include "timeline/catalog/collection.h"
#include "timeline/catalog/job.h"
#include "timeline/session/grace.h"
#include "timeline/session/lease.h"

struct tl_timeline_options tl_timeline_default_options(const struct tl_domain *domain) {
    struct tl_timeline_options options = {
        .policy = TL_POLICY_FRESH, .read_holds = true, .max_staleness = TL_NO_BOUND};
    if (domain->label.type.kind == TL_KIND_CLOCK) {
        options.max_hold_lag = tl_oracle_ticks_in(&domain->oracle, 60 * TL_SECOND_NS);
    } else {
        options.max_hold_lag = domain->label.type.kind == TL_KIND_LSN ? 1 << 30 : 1000000;
    }
    return options;
}

const char *tl_policy_name(enum tl_policy policy) {
    return policy == TL_POLICY_FRESH ? "fresh" : policy == TL_POLICY_FAST ? "fast" : "applied";
}

void tl_sweep_add_timeline(struct tl_engine *engine, struct tl_timeline *timeline) {
    TAILQ_INSERT_TAIL(&engine->sweep.timelines, timeline, in_sweep);
    engine->sweep.timeline_count++;
}

void tl_sweep_remove_timeline(struct tl_engine *engine, struct tl_timeline *timeline) {
    TAILQ_REMOVE(&engine->sweep.timelines, timeline, in_sweep);
    engine->sweep.timeline_count--;
}

bool tl_timeline_is_private(const struct tl_timeline *timeline) {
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
        tl_lease_cover(session, domain);
        if (tl_timeline_is_private(timeline)) {
            LIST_INSERT_HEAD(&session->private_timelines, timeline, in_private);
        } else {
            TL_ADD(session->temporary_timelines, timeline->name, timeline);
        }
    }
    struct tl_tally *tally = session != NULL ? &session->tally : &domain->tally;
    tl_hold_charge(timeline->hold, tally);
    tl_tally_add(tally, TL_OBJECT_BYTES + name.size);
    timeline->overdue_at = INT64_MIN;
    tl_sweep_add_timeline(engine, timeline);
    tl_timeline_move_hold(engine, timeline);
    return timeline;
}

void tl_timeline_free(struct tl_engine *engine, struct tl_timeline *timeline) {
    struct tl_session *session = timeline->session;
    if (session == NULL) {
        tl_leaving(engine, timeline);
        HASH_DEL(engine->timelines, timeline);
    } else {
        tl_session_remove_asset(session, &timeline->asset);
        if (tl_timeline_is_private(timeline)) {
            LIST_REMOVE(timeline, in_private);
        } else {
            HASH_DEL(session->temporary_timelines, timeline);
        }
    }
    tl_sweep_remove_timeline(engine, timeline);
    tl_tally_remove(timeline->hold->tally, TL_OBJECT_BYTES + strlen(timeline->name));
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

void tl_timeline_note_use(struct tl_engine *engine, struct tl_timeline *timeline) {
    int64_t ttl_ns = timeline->options.ttl_ns;
    if (ttl_ns == 0) {
        return;
    }
    timeline->expires_ns = tl_add_clamped(engine->served_ns, ttl_ns);
    if (timeline->expires_ns > timeline->logged_expires_ns) {
        timeline->logged_expires_ns = tl_add_clamped(timeline->expires_ns, ttl_ns / 8);
        tl_timeline_changed(engine, timeline);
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
    if (options->policy != TL_POLICY_FRESH && options->max_staleness == TL_NO_BOUND) {
        return INT64_MIN;
    }
    int64_t present = tl_domain_present(engine, timeline->domain);
    int64_t stalest = behind(present, options->max_staleness);
    if (options->policy != TL_POLICY_FRESH) {
        return stalest;
    }
    if (latest == TL_NO_BOUND) {
        uint64_t batch;
        latest = lowest_latest(timeline, &batch);
        tl_need(engine, batch);
    }
    return tl_max(tl_min(latest, present), stalest);
}

/* Like any hold of a session, a temporary timeline's keeps nothing back for longer than the limit.
 */
static int64_t limit_age(struct tl_engine *engine, struct tl_timeline *timeline, int64_t ts,
                         int64_t present) {
    if (ts < timeline->overdue_at && engine->served_ns < timeline->overdue_ns) {
        return ts;
    }
    ts = tl_max(ts, timeline->overdue_at);
    timeline->overdue_at = present;
    timeline->overdue_ns = tl_add_clamped(engine->served_ns, engine->limits.session_hold_ns);
    return ts;
}

void tl_timeline_move_hold(struct tl_engine *engine, struct tl_timeline *timeline) {
    struct tl_read_hold *hold = timeline->hold;
    timeline->hold_moved = ++engine->serial;
    tl_spend(engine, hold->pin_count);
    if (!timeline->options.read_holds) {
        tl_hold_move(engine, hold, TL_NO_BOUND);
        tl_heap_remove(&hold->domain->unleased, &hold->in_unleased);
        return;
    }
    uint64_t batch;
    int64_t present = tl_domain_peek(engine, timeline->domain);
    int64_t ts = tl_max(timeline->last, behind(present, timeline->options.max_hold_lag));
    if (timeline->options.policy != TL_POLICY_APPLIED) {
        ts = tl_max(ts, tl_min(present, lowest_latest(timeline, &batch)));
    }
    if (timeline->session != NULL) {
        ts = limit_age(engine, timeline, hold->ts != TL_NO_BOUND ? tl_max(ts, hold->ts) : ts,
                       present);
    }
    if (hold->ts == TL_NO_BOUND || ts > hold->ts) {
        tl_hold_move(engine, hold, ts);
        if (timeline->session != NULL && timeline->session->carried) {
            tl_grace_cover(engine, timeline->session, hold);
        }
    }
}

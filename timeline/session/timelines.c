/* The set of timelines that a call acts on. */
#include "timeline/catalog/guard.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/scope.h"
#include "timeline/session/access.h"
#include "timeline/session/timeline.h"

static bool check_guard(struct tl_call *call, const struct tl_domain *domain, const char *name) {
    return tl_guard_check(call, &call->request->guard, domain, "timeline", name);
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

/* The domain of the global timeline that SET timeline last named. */
static struct tl_domain *session_domain(struct tl_call *call) {
    struct tl_domain *domain = tl_domain_find_id(call->engine, call->session->settings.domain_id);
    if (domain == NULL || domain->dropping) {
        tl_fault_set(&call->engine->fault, TL_FAULT_UNKNOWN_OBJECT,
                     "the time domain of this session's timeline was dropped; run SET timeline");
        return NULL;
    }
    return domain;
}

struct tl_referent tl_timeline_referent(const struct tl_timeline *timeline) {
    uint64_t id = timeline->session != NULL ? 1 : 2 * timeline->id; /* see tl_domain_referent() */
    return (struct tl_referent){TL_TIMELINE_NAMES, timeline->name, id, timeline->row.batch};
}

static bool lists(const struct tl_settings *settings, struct tl_str name) {
    for (size_t i = 0; settings != NULL && i < settings->timelines.count; i++) {
        if (tl_str_equal(settings->timelines.items[i], name)) {
            return true;
        }
    }
    return false;
}

/* Whether SET has named it. */
static bool is_chosen(const struct tl_session *session, struct tl_str name) {
    return lists(&session->settings, name) || lists(session->outer_settings, name);
}

/* With `used`, the call acts on it. */
static bool add_named(struct tl_call *call, struct tl_str name, bool alone, bool used,
                      struct tl_timelines *set) {
    struct tl_timeline *timeline = tl_timeline_find(call->engine, call->session, name);
    if (timeline == NULL) {
        set->domain = tl_domain_of_global_timeline(call->engine, name);
        if (set->domain == NULL) {
            tl_name_unknown(call, "timeline", "TIMELINE", name);
            return false;
        }
        if (alone) {
            return !used || tl_refer_to_domain(call, set->domain);
        }
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "\"%.*s\" is a global timeline, which stands alone: name it by "
                         "itself, or leave it out",
                         TL_SHOWN(name));
    }
    if (!alone && timeline->options.policy == TL_POLICY_APPLIED) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "\"%.*s\" is an applied timeline, which stands alone: name it by itself, "
                         "or leave it out",
                         TL_SHOWN(name));
    }
    /* One with a TTL is meant to come and go, and a pooled connection meets any number of them. */
    bool remembered = timeline->options.ttl_ns == 0 || is_chosen(call->session, name);
    if (used && remembered && !tl_refer(call, tl_timeline_referent(timeline))) {
        return false;
    }
    if (set->count > 0 && !tl_domain_check_same(call, set->domain, "timeline", set->items[0]->name,
                                                timeline->domain, "timeline", timeline->name)) {
        return false;
    }
    if (timeline->session == NULL &&
        !tl_access_check(call, TL_MAY_USE, TL_ON_TIMELINE, name, timeline->domain)) {
        return false;
    }
    if (!check_guard(call, timeline->domain, timeline->name)) {
        return false;
    }
    tl_timeline_note_use(call->engine, timeline);
    tl_need(call->engine, timeline->row.batch);
    set->domain = timeline->domain;
    set->items[set->count++] = timeline;
    return true;
}

/* mz_temp alone is taken in `domain`, or for NULL in the session's own. Unless the timelines are to
 * be `used`, mz_temp is not made, and its item is NULL. */
static bool look_up(struct tl_call *call, struct tl_names names, struct tl_domain *domain,
                    bool used, struct tl_timelines *set) {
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
        } else if (!add_named(call, names.items[i], names.count == 1, used, set)) {
            return false;
        }
    }
    if (set->domain == NULL) {
        set->domain = session_domain(call);
    }
    if (set->domain != NULL && !tl_refer_to_forks(call, set->domain)) {
        return false;
    }
    if (set->domain != NULL && with_private) {
        if (!check_guard(call, set->domain, TL_PRIVATE_TIMELINE)) {
            return false;
        }
        set->items[set->count++] = used ? private_timeline(call, set->domain) : NULL;
    }
    return set->domain != NULL;
}

bool tl_timelines_choose(struct tl_call *call, struct tl_names names, struct tl_timelines *set) {
    if (!look_up(call, names, call->engine->built_in, false, set)) {
        return false;
    }
    for (size_t i = 0; i < names.count && !call->request->implied; i++) {
        tl_forget_name(call->session, TL_TIMELINE_NAMES, names.items[i]);
    }
    bool referred = set->count > 0 || tl_refer_to_domain(call, set->domain);
    for (size_t i = 0; referred && i < set->count; i++) {
        referred = set->items[i] == NULL || tl_refer(call, tl_timeline_referent(set->items[i]));
    }
    if (referred && set->count == 0 && !call->request->implied && set->domain->forks != NULL) {
        tl_session_accept_forks(call->session, set->domain);
    }
    return referred;
}

void tl_timeline_created(struct tl_call *call, const struct tl_timeline *timeline) {
    struct tl_str name = tl_str_of(timeline->name);
    tl_forget_name(call->session, TL_TIMELINE_NAMES, name);
    if (is_chosen(call->session, name)) {
        tl_refer(call, tl_timeline_referent(timeline)); /* it has the place of the one before */
    }
}

void tl_timelines_forget(struct tl_session *session, struct tl_str name) {
    if (!is_chosen(session, name)) {
        tl_forget_name(session, TL_TIMELINE_NAMES, name);
    }
}

void tl_timelines_leave_local(struct tl_session *session) {
    struct tl_names names = session->settings.timelines;
    for (size_t i = 0; session->outer_settings != NULL && i < names.count; i++) {
        const struct tl_timeline *timeline =
            tl_timeline_find(session->engine, session, names.items[i]);
        if (timeline != NULL && timeline->options.ttl_ns > 0 &&
            !lists(session->outer_settings, names.items[i])) {
            tl_forget_name(session, TL_TIMELINE_NAMES, names.items[i]);
        }
    }
}

static bool find_of_call(struct tl_call *call, struct tl_str name, struct tl_domain *domain,
                         struct tl_timelines *set) {
    const struct tl_settings *settings = &call->session->settings;
    if (name.size > 0) {
        return look_up(call, (struct tl_names){&name, 1}, domain, true, set);
    }
    if (settings->isolation == TL_STRONG_SESSION) {
        if (!look_up(call, settings->timelines, domain, true, set)) {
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
    return set->domain != NULL && tl_refer_to_forks(call, set->domain);
}

bool tl_timelines_of_call(struct tl_call *call, struct tl_str name, struct tl_domain *domain,
                          struct tl_timelines *set) {
    return find_of_call(call, name, domain, set) &&
           (call->request->guard.id == 0 || check_guard(call, set->domain, tl_timelines_name(set)));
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

bool tl_timelines_are_applied(const struct tl_timelines *set) {
    return set->count == 1 && set->items[0]->options.policy == TL_POLICY_APPLIED;
}

bool tl_timelines_check_applied(struct tl_call *call, const struct tl_timelines *set,
                                int64_t after) {
    return !tl_timelines_are_applied(set) || after <= set->items[0]->last ||
           TL_REFUSE(call, TOO_FAR_AHEAD,
                     "AFTER %s is ahead of applied timeline \"%s\", which is at %s; finalize it "
                     "there once that write is applied",
                     TL_PRINTED(set->domain, after), set->items[0]->name,
                     TL_PRINTED(set->domain, set->items[0]->last));
}

int64_t tl_timelines_peek(struct tl_engine *engine, const struct tl_timelines *set) {
    if (set->count == 0) {
        return tl_domain_present(engine, set->domain);
    }
    int64_t ts = tl_timelines_last(set);
    for (size_t i = 0; i < set->count; i++) {
        ts = tl_max(ts, tl_timeline_wish(engine, set->items[i], TL_NO_BOUND));
    }
    return ts;
}

void tl_timelines_finalize(struct tl_engine *engine, const struct tl_timelines *set,
                           int64_t ticks) {
    if (set->count == 0 || (tl_timelines_are_applied(set) && ticks > set->items[0]->last)) {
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

/* The three calls of an oracle: ts, next and finalize. */
#include "oracle/time/duration.h"
#include "timeline/catalog/names.h"
#include "timeline/handlers/handlers.h"
#include "timeline/handlers/open_write.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/timeline.h"
#include "timeline/session/wait.h"

static void note_shared(const struct tl_call *call, const struct tl_timelines *set) {
    if (!tl_session_shares(call->session) || call->request->tracked) {
        return;
    }
    if (set->count == 0) {
        call->engine->reply.shared_timeline = 2 * (uint64_t)set->domain->label.id + 1;
    } else if (set->count == 1 && set->items[0]->session == NULL) {
        call->engine->reply.shared_timeline = 2 * set->items[0]->id;
    }
}

static bool run_ts_after(struct tl_call *call) {
    const struct tl_request *request = call->request;
    struct tl_domain *stated;
    struct tl_timelines set;
    int64_t after;
    if (!tl_expr_domain(call, request->time, &stated) ||
        !tl_timelines_of_call(call, request->name, stated, &set) ||
        !tl_expr_resolve(call, request->time,
                         (struct tl_place){set.domain, "timeline", tl_timelines_name(&set)},
                         &after) ||
        !tl_timelines_check_applied(call, &set, after)) {
        return false;
    }
    int64_t ticks = tl_timelines_peek(call->engine, &set);
    if (after > ticks && after > tl_domain_present(call->engine, set.domain)) {
        return tl_refuse_early(call, set.domain, after);
    }
    ticks = tl_max(ticks, after);
    tl_timelines_finalize(call->engine, &set, ticks);
    tl_reply_timestamp(call->engine, set.domain, ticks);
    return true;
}

bool tl_run_ts(struct tl_call *call) {
    if (call->request->as_of == TL_AS_OF_AFTER) {
        return run_ts_after(call);
    }
    struct tl_timelines set;
    if (!tl_timelines_of_call(call, call->request->name, NULL, &set)) {
        return false;
    }
    tl_reply_timestamp(call->engine, set.domain, tl_timelines_ts(call->engine, &set));
    note_shared(call, &set);
    return true;
}

bool tl_run_finalize(struct tl_call *call) {
    const struct tl_request *request = call->request;
    struct tl_domain *stated;
    struct tl_timelines set;
    int64_t ticks;
    if (!tl_expr_domain(call, request->time, &stated) ||
        !tl_timelines_of_call(call, request->name, stated, &set) ||
        ((set.count == 0 || tl_timelines_are_applied(&set)) &&
         !tl_access_check_domain(call, TL_MAY_WRITE, set.domain)) ||
        !tl_expr_resolve(call, request->time,
                         (struct tl_place){set.domain, "timeline", tl_timelines_name(&set)},
                         &ticks)) {
        return false;
    }
    tl_oracle_observe(&set.domain->oracle, call->engine->moment);
    /* What a timeline has already reached is never too far, whatever the clock has done since. */
    int64_t limit = tl_max(tl_oracle_finalize_limit(&set.domain->oracle), tl_timelines_last(&set));
    if (!tl_check_not_ahead(call, set.domain, "the timestamp", ticks, limit)) {
        return false;
    }
    tl_timelines_finalize(call->engine, &set, ticks);
    tl_reply_timestamp(call->engine, set.domain, ticks);
    return true;
}

/* Calls must not put G further ahead together than they could one by one. */
static bool check_merged_count(struct tl_call *call, const struct tl_domain *domain,
                               int64_t count) {
    const struct tl_oracle *oracle = &domain->oracle;
    return !(call->tentative || call->request->merged) || !tl_oracle_is_clock(oracle) ||
           count <= oracle->burst ||
           TL_REFUSE(call, TOO_FAR_AHEAD,
                     "merged calls may take at most %lld timestamps of time domain \"%s\" at once: "
                     "send them in smaller requests",
                     (long long)oracle->burst, domain->label.name);
}

static bool check_count(struct tl_call *call, const struct tl_domain *domain, int64_t count) {
    const struct tl_domain_label *label = &domain->label;
    long long limit = tl_oracle_count_limit(&domain->oracle);
    if (label->type.kind == TL_KIND_LSN) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "time domain \"%s\" holds LSNs, which only its PostgreSQL server assigns; "
                         "report them with ADVANCE COLLECTION or finalize()",
                         label->name);
    }
    if (count < 1) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "ask for at least 1 timestamp, not %lld",
                         (long long)count);
    }
    if (count <= limit) {
        return check_merged_count(call, domain, count);
    }
    if (label->type.kind == TL_KIND_COUNTER) {
        return TL_REFUSE(call, TOO_FAR_AHEAD,
                         "%lld timestamps pass the MAX JUMP of time domain \"%s\": ask for at "
                         "most %lld",
                         (long long)count, label->name, limit);
    }
    return TL_REFUSE(call, TOO_FAR_AHEAD,
                     "%lld timestamps can never fit in the MAX DRIFT (%s) of time domain \"%s\", "
                     "which yields %lld a second: ask for at most %lld, or use a finer type such "
                     "as TIMESTAMP(9), which yields a billion",
                     (long long)count, tl_duration_print(domain->oracle.record.max_drift_ns).text,
                     label->name, (long long)tl_oracle_ticks_in(&domain->oracle, TL_SECOND_NS),
                     limit);
}

static bool retry_next(struct tl_call *call, struct tl_wait *wait);

static const char *describe_clock(struct tl_engine *engine, const struct tl_domain *domain) {
    enum { AMPLE_RATE = 100000000 };
    long long rate = tl_oracle_ticks_in(&domain->oracle, TL_SECOND_NS);
    return tl_arena_format(
        &engine->arena,
        "the clock of time domain \"%s\", which yields %lld write timestamps a second%s",
        domain->label.name, rate,
        rate < AMPLE_RATE ? "; a domain of type HYBRID or TIMESTAMP(9) yields far more" : "");
}

static const char *describe_next(struct tl_engine *engine, struct tl_wait *wait) {
    const struct tl_domain *domain = wait->domain;
    if (wait->heap != NULL) {
        return tl_arena_format(&engine->arena,
                               "the clock of time domain \"%s\" to reach the timeline, which was "
                               "finalized ahead of it",
                               domain->label.name);
    }
    return describe_clock(engine, domain);
}

/* Once in a session, so that a busy writer's log does not fill with it. A method's reply has no
 * room for a notice, so the leader logs that, for at most one session of a domain in a minute. */
static void explain_wait(struct tl_call *call, const struct tl_wait *wait,
                         struct tl_domain *domain) {
    struct tl_engine *engine = call->engine;
    if (wait == NULL || !wait->lined_up || call->session->told_of_clock) {
        return;
    }
    if (call->request->ticket.statement) {
        call->session->told_of_clock = true;
        engine->reply.notice =
            tl_arena_format(&engine->arena, "to keep strict reads prompt, this write waited for %s",
                            describe_clock(engine, domain));
    } else if (engine->limits.warn != NULL &&
               engine->moment.monotonic_ns >= domain->next_warning_ns) {
        domain->next_warning_ns = engine->moment.monotonic_ns + 60 * TL_SECOND_NS;
        engine->limits.warn(tl_arena_format(
            &engine->arena, "to keep strict reads prompt, a write of %s waited for %s",
            tl_session_label(engine, call->session), describe_clock(engine, domain)));
    }
}

/* Returns the call's wait, made now if this is its first try; or NULL if it may not wait. */
static struct tl_wait *postpone(struct tl_call *call, struct tl_wait *wait,
                                struct tl_domain *domain) {
    static const struct tl_wait_kind kind = {retry_next, describe_next, NULL};
    if (wait == NULL) {
        if (call->tentative || !tl_session_check_room(call)) {
            return NULL;
        }
        wait = tl_wait_begin(call, &kind, domain);
        wait->kept = tl_request_copy(call->request);
    }
    wait->domain = domain;
    call->waits = true;
    return wait;
}

/* Writing above such a timeline would move G, which only the global timeline may do. */
static bool await_timeline(struct tl_call *call, struct tl_wait *wait,
                           const struct tl_timelines *set) {
    struct tl_domain *domain = set->domain;
    int64_t last = tl_timelines_last(set);
    if (!tl_oracle_is_clock(&domain->oracle)) {
        return TL_REFUSE(call, TOO_FAR_AHEAD,
                         "timeline \"%s\" is at %lld, ahead of its global timeline \"%s\" at %lld; "
                         "finalize that one first",
                         tl_timelines_name(set), (long long)last, tl_domain_global_timeline(domain),
                         (long long)domain->oracle.last);
    }
    wait = postpone(call, wait, domain);
    if (wait != NULL) {
        /* If it was first in line, the line must not wait for it. */
        tl_wait_wake_first_writer(call->engine, domain);
        tl_wait_park(wait, &domain->waits, last);
        tl_domain_set_timer(call->engine, domain);
    }
    return wait != NULL;
}

static bool await_clock(struct tl_call *call, struct tl_wait *wait, struct tl_domain *domain,
                        bool at_front) {
    wait = postpone(call, wait, domain);
    if (wait != NULL) {
        tl_wait_line_up(wait, at_front);
        tl_domain_set_timer(call->engine, domain);
    }
    return wait != NULL;
}

static void hand_out(struct tl_engine *engine, const struct tl_timelines *set, int64_t first,
                     int64_t count) {
    if (set->count > 0) {
        tl_timelines_finalize(engine, set, first + (count - 1));
    }
    tl_reply_timestamp(engine, set->domain, first);
}

/* Finds the timelines of a `next`, and for a tracked one the write that it is to open. */
static bool plan_next(struct tl_call *call, struct tl_timelines *set, struct tl_write_plan *plan) {
    const struct tl_request *request = call->request;
    if (!request->tracked) {
        return tl_timelines_of_call(call, request->name, NULL, set);
    }
    return tl_write_plan(call, plan) &&
           tl_timelines_of_call(call, request->name, plan->domain, set) &&
           tl_domain_check_same(call, plan->domain, "collection", plan->targets.items[0]->name,
                                set->domain, "timeline", tl_timelines_name(set));
}

static bool check_writable(struct tl_call *call, const struct tl_timelines *set) {
    return !tl_timelines_are_applied(set) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "only finalize() moves applied timeline \"%s\"; take write timestamps from "
                     "the global timeline \"%s\"",
                     tl_timelines_name(set), tl_domain_global_timeline(set->domain));
}

static bool try_next(struct tl_call *call, struct tl_wait *wait) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    int64_t count = request->count;
    struct tl_write_plan plan = {0};
    struct tl_timelines set;
    if (!plan_next(call, &set, &plan) || !tl_access_check_domain(call, TL_MAY_WRITE, set.domain) ||
        !check_count(call, set.domain, count) || !check_writable(call, &set)) {
        return false;
    }
    if (plan.repeated != NULL) {
        tl_write_adopt(call, plan.repeated);
    }
    if (plan.first != 0) {
        hand_out(engine, &set, plan.first, count);
        engine->reply.number = plan.phase;
        return true;
    }
    struct tl_domain *domain = set.domain;
    int64_t floor = tl_timelines_last(&set);
    if (floor > tl_domain_peek(engine, domain)) {
        return await_timeline(call, wait, &set);
    }
    /* First come, first served: small calls must not starve a large one. */
    if (wait == NULL && !TAILQ_EMPTY(&domain->writers)) {
        return await_clock(call, wait, domain, false);
    }
    int64_t ticks;
    switch (tl_oracle_next(&domain->oracle, count, floor, &ticks)) {
    case TL_GRANT_OVERFLOW:
        return TL_REFUSE(call, OUT_OF_RANGE,
                         "%lld more timestamps would pass the largest tick of time domain \"%s\"",
                         (long long)count, domain->label.name);
    case TL_GRANT_LATER:
        domain->writers_resume_at = ticks;
        return await_clock(call, wait, domain, true);
    case TL_GRANTED:
        break;
    }
    tl_domain_settle(engine, domain);
    if (request->tracked) {
        tl_write_open(call, &plan, ticks);
    }
    hand_out(engine, &set, ticks, count);
    engine->reply.number = plan.phase;
    note_shared(call, &set);
    explain_wait(call, wait, domain);
    return true;
}

static bool retry_next(struct tl_call *call, struct tl_wait *wait) {
    call->request = wait->kept;
    return try_next(call, wait);
}

bool tl_run_next(struct tl_call *call) {
    return try_next(call, NULL);
}

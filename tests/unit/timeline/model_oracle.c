/* The model's oracles: ts, next and finalize. */
#include "model.h"

enum { MAX_DRIFT_MS = 1000, BURST_MS = 50 };

struct timeline *model_timeline(struct model *model, int session, int index) {
    return index % SORTS >= TEMPORARY ? &model->sessions[session].own[index]
                                      : &model->timelines[index];
}

struct timeline model_new_timeline(int domain) {
    static const int64_t lags[] = {[CLOCK] = 60000, [LSN] = 1 << 30, [COUNTER] = 1000000};
    return (struct timeline){
        .exists = true, .holds = true, .staleness = FOREVER, .lag = lags[domain]};
}

static int64_t model_now(const struct model *model, int domain) {
    return domain == CLOCK ? model->now_ms : domain == LSN ? model->reported : 0;
}

int64_t model_peek(const struct model *model, int domain) {
    int global = domain * SORTS;
    return tl_max(model->timelines[global].last, model_now(model, domain));
}

int64_t model_record(struct model *model, int domain) {
    int global = domain * SORTS;
    return model->timelines[global].last = model_peek(model, domain);
}

int64_t model_wish(struct model *model, const struct timeline *timeline, int domain,
                   int64_t readable) {
    if (readable == FOREVER) {
        readable = model_lowest_readable(model, model_covered(model, timeline->scope, domain));
    }
    int64_t fresh = timeline->fast ? ABSENT : tl_min(readable, model_record(model, domain));
    return timeline->staleness == FOREVER
               ? fresh
               : tl_max(fresh, model_record(model, domain) - timeline->staleness);
}

unsigned model_use_timelines(struct model *model, int session, int domain) {
    const struct session *settings = &model->sessions[session];
    bool strong = settings->isolation == TL_STRONG_SESSION;
    if (strong && settings->timelines != 0 && (domain < 0 || !is_global(settings->timelines))) {
        return settings->timelines;
    }
    domain = domain < 0 ? settings->home : domain;
    if (!strong || settings->timelines != 0) {
        return BIT(domain * SORTS);
    }
    struct timeline *private = model_timeline(model, session, domain * SORTS + MZ_TEMP);
    if (!private->exists) {
        *private = model_new_timeline(domain);
        model_raise_hold(model, private, domain);
    }
    return BIT(domain * SORTS + MZ_TEMP);
}

unsigned model_check_timelines(struct model *model, int session, unsigned used) {
    unsigned faults = 0;
    for (int i = 0; i < TIMELINES; i++) {
        if (HAS(used, i)) {
            const struct timeline *timeline = model_timeline(model, session, i);
            int known = model->sessions[session].known_timelines[i];
            faults |= FAULT_IF(!timeline->exists || (known != 0 && known != timeline->id),
                               UNKNOWN_OBJECT) |
                      FAULT_IF(i / SORTS != domain_of_timelines(used), DOMAIN_MISMATCH) |
                      FAULT_IF(i % SORTS == GLOBAL && used != BIT(i), INVALID_ARGUMENT);
        }
    }
    return faults;
}

int64_t model_peek_timelines(struct model *model, int session, unsigned used) {
    int domain = domain_of_timelines(used);
    if (is_global(used)) {
        return model_record(model, domain);
    }
    int64_t ticks = 0;
    for (int i = 0; i < TIMELINES; i++) {
        const struct timeline *timeline = model_timeline(model, session, i);
        if (HAS(used, i)) {
            ticks =
                tl_max(ticks, tl_max(timeline->last, model_wish(model, timeline, domain, FOREVER)));
        }
    }
    return ticks;
}

void model_finalize(struct model *model, int session, unsigned used, int64_t ticks) {
    for (int i = 0; i < TIMELINES; i++) {
        struct timeline *timeline = model_timeline(model, session, i);
        if (i == CLOCK * SORTS && HAS(used, i) && ticks > timeline->last) {
            model->clock_raised = ticks;
            model->raised_ms = model->now_ms;
        }
        timeline->last = HAS(used, i) ? tl_max(timeline->last, ticks) : timeline->last;
    }
}

static bool outruns_clock(struct model *model, int64_t end, int64_t count) {
    int global = CLOCK * SORTS;
    if (model->timelines[global].last <= model->now_ms) {
        model->clock_raised = 0;
    }
    int64_t slowed =
        model->clock_raised > 0 ? model->clock_raised + (model->now_ms - model->raised_ms) / 2 : 0;
    return end > tl_max(model->now_ms, slowed) + tl_max(BURST_MS, count);
}

struct outcome model_stamp(struct model *model, const struct op *op) {
    int stated = op->kind == OP_FINALIZE ? op->domain : -1;
    unsigned used =
        op->timeline >= 0 ? BIT(op->timeline) : model_use_timelines(model, op->session, stated);
    int domain = domain_of_timelines(used);
    int global = domain * SORTS;
    int64_t last = 0;
    for (int i = 0; i < TIMELINES; i++) {
        last = HAS(used, i) ? tl_max(last, model_timeline(model, op->session, i)->last) : last;
    }
    int64_t g = model_peek(model, domain);
    int64_t limit = domain == CLOCK ? model->now_ms + MAX_DRIFT_MS : FOREVER;
    unsigned faults = model_check_timelines(model, op->session, used);
    if (faults == 0 && op->timeline >= 0) {
        refer(&model->sessions[op->session].known_timelines[op->timeline],
              model_timeline(model, op->session, op->timeline)->id);
    }
    if (op->kind == OP_NEXT) {
        faults |= FAULT_IF(domain == LSN, INVALID_ARGUMENT) |
                  FAULT_IF(domain == COUNTER && last > g, TOO_FAR_AHEAD);
    } else if (op->kind == OP_FINALIZE) {
        faults |= FAULT_IF(domain != stated, DOMAIN_MISMATCH) |
                  FAULT_IF(op->time > tl_max(g, limit), TOO_FAR_AHEAD);
    }
    if (faults != 0) {
        return done_unless(faults);
    }

    struct outcome outcome = {.kind = STAMP, .domain = domain, .ticks = op->time};
    if (op->kind == OP_NEXT) {
        outcome.ticks =
            tl_max(tl_max(model->timelines[global].last, last) + 1, model_now(model, domain));
        int64_t end = outcome.ticks + op->count - 1;
        if (last > g || end > limit || (domain == CLOCK && outruns_clock(model, end, op->count))) {
            return (struct outcome){.kind = WAITS};
        }
        model->timelines[global].last = end;
        model_finalize(model, op->session, used, end);
    } else if (op->kind == OP_TS) {
        outcome.ticks = model_peek_timelines(model, op->session, used);
    }
    model_finalize(model, op->session, used, outcome.ticks);
    return outcome;
}

#include "oracle/oracle.h"

#include "base/sabotage.h"

/* Every strict read waits for its sources to pass `last`, so writers may not run far ahead. */
#define BURST_NS (50 * TL_MILLISECOND_NS)

/* How far ahead of the clock the ceiling is put. It is renewed when half is left, which is the
 * time that a commit has before calls wait for it. What is left after a failover delays strict
 * reads. Within MAX DRIFT, a successor can inherit the ceiling without moving its clock. The lower
 * bound keeps a small drift from filling the log. */
static int64_t window_ns(const struct tl_oracle *oracle) {
    return tl_max(200 * TL_MILLISECOND_NS,
                  tl_min(oracle->record.max_drift_ns, oracle->window_max_ns));
}

/* A MAX DRIFT above the default widens the burst in proportion. */
static void follow_max_drift(struct tl_oracle *oracle) {
    int64_t drift_ns = oracle->record.max_drift_ns;
    int64_t widened_ns = drift_ns / (TL_DEFAULT_MAX_DRIFT_NS / BURST_NS);
    oracle->drift = tl_oracle_ticks_in(oracle, drift_ns);
    oracle->burst = tl_oracle_ticks_in(oracle, tl_max(tl_min(drift_ns, BURST_NS), widened_ns));
    oracle->renew_at_ns = INT64_MIN;
}

static int64_t ticks_after(const struct tl_oracle *oracle, int64_t duration_ns) {
    return tl_oracle_ticks_in(oracle, tl_add_clamped(oracle->now_ns, duration_ns));
}

void tl_oracle_start(struct tl_oracle *oracle, struct tl_oracle_record record,
                     struct tl_moment moment, int64_t window_max_ns) {
    *oracle = (struct tl_oracle){.record = record, .last = record.ceiling, .now = record.reported};
    if (!tl_oracle_is_clock(oracle)) {
        return;
    }
    if (TL_SABOTAGED("ceiling")) {
        oracle->last = 0;
    }
    oracle->inherited = oracle->last;
    oracle->window_max_ns = tl_max(TL_USUAL_WINDOW_NS, tl_min(window_max_ns, TL_WIDEST_WINDOW_NS));
    follow_max_drift(oracle);

    /* A clock that far behind its ceiling would stop `next`. It goes to where it must have been to
     * reserve that ceiling. At the ceiling itself, every failover would add a window of lead. */
    int64_t inherited_ns = tl_ticks_ns(oracle->record.type, oracle->inherited);
    int64_t start_ns = moment.majority_ns;
    if (inherited_ns > tl_add_clamped(start_ns, record.max_drift_ns)) {
        start_ns = inherited_ns - tl_min(window_ns(oracle), record.max_drift_ns);
    }
    oracle->clock = (struct tl_clock){start_ns, moment.monotonic_ns};
    oracle->now_ns = oracle->clock.time_ns;
    oracle->now = oracle->raised_at = ticks_after(oracle, 0);
    /* No more than a burst is what writers have left at a planned transfer. */
    oracle->raised = oracle->last > tl_add_clamped(oracle->now, oracle->burst) ? oracle->last : 0;
}

void tl_oracle_set_limits(struct tl_oracle *oracle, int64_t max_drift_ns, int64_t max_jump) {
    oracle->record.max_drift_ns = max_drift_ns;
    oracle->record.max_jump = max_jump;
    if (tl_oracle_is_clock(oracle)) {
        follow_max_drift(oracle);
    }
}

void tl_oracle_observe(struct tl_oracle *oracle, struct tl_moment moment) {
    if (!tl_oracle_is_clock(oracle)) {
        return;
    }
    int64_t now_ns = tl_clock_read(&oracle->clock, moment);
    TL_ASSERT(now_ns >= oracle->now_ns);
    if (now_ns > oracle->now_ns) {
        oracle->now_ns = now_ns;
        oracle->now = ticks_after(oracle, 0);
    }
}

bool tl_oracle_report(struct tl_oracle *oracle, int64_t ticks) {
    if (oracle->record.type.kind != TL_KIND_LSN || ticks <= oracle->now) {
        return false;
    }
    oracle->now = oracle->record.reported = ticks;
    tl_oracle_finalize(oracle, ticks);
    return true;
}

void tl_oracle_rewind(struct tl_oracle *oracle, int64_t ticks) {
    TL_ASSERT(oracle->record.type.kind == TL_KIND_LSN);
    oracle->now = oracle->record.reported = tl_min(oracle->now, ticks);
    oracle->last = oracle->record.ceiling = tl_min(oracle->last, ticks);
}

bool tl_oracle_reserve(struct tl_oracle *oracle) {
    int64_t before = oracle->record.ceiling;
    if (!tl_oracle_is_clock(oracle) || oracle->parting) {
        oracle->record.ceiling = oracle->last;
    } else if (oracle->now_ns >= oracle->renew_at_ns || oracle->last > oracle->renew_above) {
        /* `last` may run ahead of the clock, and then needs room of its own. A leader earns that
         * room by what it has used, so that a string of short leader epochs piles up no lead. */
        int64_t window = window_ns(oracle);
        int64_t room =
            tl_min(tl_oracle_ticks_in(oracle, window) / 4, oracle->last - oracle->inherited);
        int64_t wanted = tl_max(ticks_after(oracle, window), tl_add_clamped(oracle->last, room));
        int64_t ceiling = oracle->record.ceiling = tl_max(before, wanted);
        oracle->renew_above = ceiling - room / 2;
        oracle->renew_at_ns =
            tl_ticks_ns(oracle->record.type, tl_add_clamped(ceiling, 1)) - window / 2;
    }
    TL_ASSERT(oracle->last <= oracle->record.ceiling);
    return oracle->record.ceiling != before;
}

void tl_oracle_set_parting(struct tl_oracle *oracle, bool parting) {
    oracle->parting = parting;
    oracle->renew_at_ns = INT64_MIN;
}

int64_t tl_oracle_finalize_limit(const struct tl_oracle *oracle) {
    if (tl_oracle_is_clock(oracle)) {
        return tl_max(oracle->last, tl_add_clamped(oracle->now, oracle->drift));
    }
    return tl_add_clamped(oracle->last, oracle->record.max_jump);
}

int64_t tl_oracle_upper_limit(const struct tl_oracle *oracle) {
    int64_t jump = tl_oracle_is_clock(oracle) ? tl_oracle_ticks_in(oracle, TL_YEAR_NS)
                                              : oracle->record.max_jump;
    return tl_add_clamped(tl_oracle_peek(oracle), jump);
}

int64_t tl_oracle_count_limit(const struct tl_oracle *oracle) {
    if (oracle->record.type.kind == TL_KIND_LSN) {
        return 0;
    }
    return tl_oracle_is_clock(oracle) ? oracle->drift : oracle->record.max_jump;
}

/* The now() from which a clock's writer may have `count` ticks through `end`. On top of a lead that
 * they did not make, writers go at half the clock's rate: none is stopped, and the lead drains. */
static int64_t fits_at(const struct tl_oracle *oracle, int64_t end, int64_t count) {
    int64_t base = end - tl_max(oracle->burst, count);
    int64_t beyond = tl_max(0, base - oracle->raised);
    int64_t slowed = tl_add_clamped(oracle->raised_at, tl_add_clamped(beyond, beyond));
    return tl_max(end - oracle->drift, oracle->raised > 0 ? tl_min(base, slowed) : base);
}

enum tl_grant tl_oracle_next(struct tl_oracle *oracle, int64_t count, int64_t floor,
                             int64_t *ticks) {
    TL_ASSERT(count > 0 && floor <= tl_oracle_peek(oracle));
    int64_t before = tl_max(tl_max(oracle->last, floor), oracle->now - 1);
    int64_t end;
    if (__builtin_add_overflow(before, count, &end)) {
        return TL_GRANT_OVERFLOW;
    }
    if (tl_oracle_is_clock(oracle)) {
        oracle->raised = oracle->last > oracle->now ? oracle->raised : 0;
        *ticks = fits_at(oracle, end, count);
        if (*ticks > oracle->now) {
            return TL_GRANT_LATER;
        }
    }
    oracle->last = end;
    *ticks = before + 1;
    return TL_GRANTED;
}

int64_t tl_oracle_reaches_in_ns(const struct tl_oracle *oracle, int64_t ticks) {
    return tl_sub_clamped(tl_ticks_ns(oracle->record.type, ticks), oracle->now_ns);
}

int64_t tl_oracle_renewal_in_ns(const struct tl_oracle *oracle) {
    return oracle->parting ? TL_NEVER : tl_sub_clamped(oracle->renew_at_ns, oracle->now_ns);
}

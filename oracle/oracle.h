/* The global oracle of one time domain: the arithmetic of `last`, now() and the ceiling.
 *
 * G is max(last, now()). A clock oracle survives through its ceiling, a value reserved ahead in
 * the log; any other through `last` itself. Getting either into the log before a reply shows it
 * is the caller's job. */
#ifndef TL_ORACLE_ORACLE_H
#define TL_ORACLE_ORACLE_H

#include "base/number.h"
#include "oracle/clock.h"
#include "oracle/time/type.h"

#define TL_DEFAULT_MAX_DRIFT_NS TL_SECOND_NS
#define TL_YEAR_NS (TL_SECOND_NS * 86400 * 365)

/* The range of the bound on a clock's window: how far ahead of it the ceiling is put. */
#define TL_USUAL_WINDOW_NS (400 * TL_MILLISECOND_NS)
#define TL_WIDEST_WINDOW_NS TL_SECOND_NS

/* What is stored of an oracle. */
struct tl_oracle_record {
    struct tl_time_type type;
    int64_t max_drift_ns; /* of a clock; at least one tick */
    int64_t max_jump;     /* of the others; INT64_MAX for none */
    int64_t ceiling;      /* nothing above it has been issued; outside a clock it equals `last` */
    int64_t reported;     /* an LSN domain's now() */
};

struct tl_oracle {
    struct tl_oracle_record record;
    int64_t last;
    int64_t now; /* as of tl_oracle_observe(); 0 in a counter */

    /* The rest is a clock's. */
    struct tl_clock clock;
    int64_t now_ns;
    int64_t drift; /* MAX DRIFT in ticks */
    int64_t burst; /* how many ticks writers may put `last` ahead of now() */
    /* Where anything but a write has put `last`, and now() at that time; or 0 once the clock has
     * caught up. */
    int64_t raised, raised_at;
    int64_t window_max_ns;
    bool parting;        /* its ceiling is `last` itself, as in any other oracle */
    int64_t inherited;   /* the ceiling that this leader started from */
    int64_t renew_at_ns; /* the ceiling is renewed once the clock reaches this, */
    int64_t renew_above; /* or `last` passes this */
};

/* Starts from a record, new or inherited. Call tl_oracle_reserve() before serving.
 * `window_max_ns` is brought into its range. */
void tl_oracle_start(struct tl_oracle *oracle, struct tl_oracle_record record,
                     struct tl_moment moment, int64_t window_max_ns);

static inline bool tl_oracle_is_clock(const struct tl_oracle *oracle) {
    return oracle->record.type.kind == TL_KIND_CLOCK;
}

/* Of a clock: the ticks of the whole steps in a duration. */
static inline int64_t tl_oracle_ticks_in(const struct tl_oracle *oracle, int64_t duration_ns) {
    return tl_ticks_in(oracle->record.type, duration_ns);
}

/* MAX DRIFT and MAX JUMP. What has been issued or reserved stays so. */
void tl_oracle_set_limits(struct tl_oracle *oracle, int64_t max_drift_ns, int64_t max_jump);

/* Brings now() up to `moment`. */
void tl_oracle_observe(struct tl_oracle *oracle, struct tl_moment moment);

/* G. It must be recorded, by tl_oracle_finalize(), before it decides anything. */
static inline int64_t tl_oracle_peek(const struct tl_oracle *oracle) {
    return tl_max(oracle->last, oracle->now);
}

static inline void tl_oracle_finalize(struct tl_oracle *oracle, int64_t ticks) {
    if (ticks > oracle->last) {
        oracle->last = oracle->raised = ticks;
        oracle->raised_at = oracle->now;
    }
}

/* Tells an LSN oracle of a readable position. Returns whether the record changed. */
bool tl_oracle_report(struct tl_oracle *oracle, int64_t ticks);

/* Takes an LSN oracle back to `ticks`, if it has passed that. */
void tl_oracle_rewind(struct tl_oracle *oracle, int64_t ticks);

/* Keeps the ceiling ahead. Call it after every move, and by tl_oracle_renewal_in_ns(). Returns
 * whether the record changed. */
bool tl_oracle_reserve(struct tl_oracle *oracle);

/* Has a clock give back what it has reserved above `last`, and reserve nothing ahead, so that a
 * successor starts where this one ends. Or undoes that. Call tl_oracle_reserve() afterwards. */
void tl_oracle_set_parting(struct tl_oracle *oracle, bool parting);

/* The highest timestamp that may be finalized, on any timeline of the domain. */
int64_t tl_oracle_finalize_limit(const struct tl_oracle *oracle);

/* The highest upper that may be reported. */
int64_t tl_oracle_upper_limit(const struct tl_oracle *oracle);

/* The most write timestamps that one call may take; 0 where there are none to take. */
int64_t tl_oracle_count_limit(const struct tl_oracle *oracle);

enum tl_grant { TL_GRANTED, TL_GRANT_LATER, TL_GRANT_OVERFLOW };

/* Takes `count` write timestamps above both `last` and `floor`, which is at most G.
 *   GRANTED  `*ticks` is the first.
 *   LATER    they would run too far ahead of the clock. `*ticks` is the now() at which they fit. */
enum tl_grant tl_oracle_next(struct tl_oracle *oracle, int64_t count, int64_t floor,
                             int64_t *ticks);

/* Of a clock: how long until now() reaches `ticks`, and until the ceiling is due. The clock may
 * run slow, so look again when that time is up. */
int64_t tl_oracle_reaches_in_ns(const struct tl_oracle *oracle, int64_t ticks);
int64_t tl_oracle_renewal_in_ns(const struct tl_oracle *oracle);

#endif

/* What a tick means, and how a timestamp of each type is written. */
#ifndef TL_ORACLE_TIME_TYPE_H
#define TL_ORACLE_TIME_TYPE_H

#include "oracle/time/zones.h"

/* These numbers are stored. */
enum tl_time_kind { TL_KIND_CLOCK = 0, TL_KIND_LSN = 1, TL_KIND_COUNTER = 2 };
enum tl_clock_style {
    TL_STYLE_TIMESTAMP = 0,
    TL_STYLE_WITH_ZONE = 1,
    TL_STYLE_DATETIME64 = 2,
    TL_STYLE_HYBRID = 4, /* PD's: milliseconds, and a counter in the low bits */
};

enum { TL_MILLISECOND_PRECISION = 3, TL_POSTGRESQL_PRECISION = 6, TL_PRECISION_MAX = 9 };

struct tl_time_type {
    enum tl_time_kind kind;
    enum tl_clock_style style;  /* of a clock */
    unsigned precision;         /* of a clock: a step is 10^-precision seconds */
    const struct tl_zone *zone; /* of a DateTime64; borrowed; NULL is UTC */
};

/* Returned by value, so that it can stand among the arguments of a printf. */
struct tl_text {
    char text[TL_ZONE_NAME_SIZE_MAX + 32];
};

#define TL_HYBRID_TYPE \
    ((struct tl_time_type){TL_KIND_CLOCK, TL_STYLE_HYBRID, TL_MILLISECOND_PRECISION, NULL})

/* A clock moves in steps. A step is one tick, except in a hybrid type, where the ticks after a
 * step's first are a counter that takes no time. */
int64_t tl_step_ns(struct tl_time_type type);

static inline int64_t tl_step_ticks(struct tl_time_type type) {
    enum { HYBRID_COUNTER_BITS = 18 };
    return type.style == TL_STYLE_HYBRID ? 1 << HYBRID_COUNTER_BITS : 1;
}

/* The ticks of the whole steps in a time or a duration, rounded toward minus infinity. */
int64_t tl_ticks_in(struct tl_time_type type, int64_t time_ns);

/* The least time or duration that has this many ticks; clamped. */
int64_t tl_ticks_ns(struct tl_time_type type, int64_t ticks);

/* As CREATE TIME DOMAIN takes it: "TIMESTAMP(3)", "PG_LSN", "COUNTER". */
struct tl_text tl_type_name(struct tl_time_type type);

/* As a person reads it: "2026-12-25 08:00:00.123" (in its zone), "16/B374D848", "42", or with a
 * hybrid counter "2026-12-25 08:00:00.123#7". Any ticks. A zone that lacks data prints UTC, with
 * "+00". */
struct tl_text tl_time_print(struct tl_time_type type, int64_t ticks);

/* Tells from its shape which kind of timestamp `text` spells. Digits alone are a counter's.
 * Returns false if it looks like none. */
bool tl_time_spelling(struct tl_str text, enum tl_time_kind *kind);

/* Reads a timestamp spelled as `type` spells them, and finds the zone that it names in `zones`.
 * Fails with `invalid_argument` or `out_of_range`. */
bool tl_time_parse_in(struct tl_zones *zones, struct tl_time_type type, struct tl_str text,
                      int64_t *ticks, struct tl_fault *fault);

/* For text that names no zone. */
static inline bool tl_time_parse(struct tl_time_type type, struct tl_str text, int64_t *ticks,
                                 struct tl_fault *fault) {
    return tl_time_parse_in(NULL, type, text, ticks, fault);
}

/* From one clock type to another: exact toward higher precision, and rounded toward minus infinity
 * toward lower, where a hybrid counter is dropped. Fails with `out_of_range`. */
bool tl_time_cast(struct tl_time_type from, struct tl_time_type to, int64_t *ticks,
                  struct tl_fault *fault);

/* -1, 0 or 1, for two clock types or for one type of any kind. It is exact for any ticks. */
int tl_time_order(struct tl_time_type a_type, int64_t a, struct tl_time_type b_type, int64_t b);

#endif

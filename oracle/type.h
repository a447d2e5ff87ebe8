/* What a tick means, and how a timestamp of each type is written. */
#ifndef TL_ORACLE_TYPE_H
#define TL_ORACLE_TYPE_H

#include "base/error.h"

/* These numbers are stored. */
enum tl_time_kind { TL_KIND_CLOCK = 0, TL_KIND_LSN = 1, TL_KIND_COUNTER = 2 };
enum tl_clock_style { TL_STYLE_TIMESTAMP = 0, TL_STYLE_WITH_ZONE = 1, TL_STYLE_DATETIME64 = 2 };

enum { TL_PRECISION_MAX = 9 };

struct tl_time_type {
    enum tl_time_kind kind;
    enum tl_clock_style style; /* of a clock */
    unsigned precision;        /* of a clock: a tick is 10^-precision seconds */
};

/* Returned by value, so that it can stand among the arguments of a printf. */
struct tl_text {
    char text[64];
};

/* The length of a clock type's tick. */
int64_t tl_tick_ns(struct tl_time_type type);

/* As CREATE TIME DOMAIN takes it: "TIMESTAMP(3)", "PG_LSN", "COUNTER". */
struct tl_text tl_type_name(struct tl_time_type type);

/* As a person reads it: "2026-12-25 08:00:00.123" (in UTC), "16/B374D848", "42". Any ticks. */
struct tl_text tl_time_print(struct tl_time_type type, int64_t ticks);

/* Tells from its shape which kind of timestamp `text` spells. Digits alone are a counter's.
 * Returns false if it looks like none. */
bool tl_time_spelling(struct tl_str text, enum tl_time_kind *kind);

/* Reads a timestamp spelled as `type` spells them. Fails with `invalid_argument` or
 * `out_of_range`. */
bool tl_time_parse(struct tl_time_type type, struct tl_str text, int64_t *ticks,
                   struct tl_fault *fault);

#endif

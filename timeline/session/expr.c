#include "timeline/session/expr.h"

#include "oracle/time/date.h"
#include "oracle/time/duration.h"
#include "oracle/time/spelling.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/names.h"
#include "timeline/session/timeline.h"

bool tl_expr_domain(struct tl_call *call, const struct tl_time_expr *expr,
                    struct tl_domain **domain) {
    *domain = NULL;
    while (expr->form == TL_TIME_NESTED && expr->cast.size == 0) {
        expr = expr->inner;
    }
    if (expr->form == TL_TIME_PAIR) {
        *domain = tl_domain_find_id(call->engine, expr->domain_id);
        return *domain != NULL ||
               TL_REFUSE(call, DOMAIN_MISMATCH,
                         "no time domain has the id %u, so this timestamp is of another cluster, "
                         "or of a time domain that was dropped; SHOW TIME DOMAINS lists the ids",
                         expr->domain_id);
    }
    if (expr->cast.size > 0) {
        *domain = tl_domain_get(call, expr->cast);
        return *domain != NULL && tl_refer_to_domain(call, *domain);
    }
    if (expr->form == TL_TIME_TS && expr->text.size > 0 &&
        !tl_str_is(expr->text, TL_PRIVATE_TIMELINE)) {
        struct tl_timelines set;
        if (!tl_timelines_of_call(call, expr->text, NULL, &set)) {
            return false;
        }
        *domain = set.domain;
    }
    return true;
}

static bool misspelled(struct tl_call *call, struct tl_place place, struct tl_str text,
                       const char *spelling) {
    const struct tl_domain_label *label = &place.domain->label;
    return TL_REFUSE(call, DOMAIN_MISMATCH,
                     "%.*s is %s, but %s \"%s\" is in time domain \"%s\" (%s), whose timestamps "
                     "look like '%s'; write it so, or state its time domain with ::name",
                     TL_SHOWN(text), spelling, place.kind, place.name, label->name,
                     tl_type_name(label->type).text,
                     TL_PRINTED(place.domain, tl_domain_peek(call->engine, place.domain)));
}

/* An integer that is within a few years of the present at another precision is decades from it at
 * this one. */
static bool check_precision(struct tl_call *call, struct tl_place place, int64_t ticks) {
    const struct tl_domain_label *label = &place.domain->label;
    int64_t now_ns = call->engine->now_ns;
    for (unsigned i = 0; i <= TL_PRECISION_MAX + 1; i++) {
        struct tl_time_type other =
            i <= TL_PRECISION_MAX ? (struct tl_time_type){.kind = TL_KIND_CLOCK, .precision = i}
                                  : TL_HYBRID_TYPE;
        int64_t time_ns = tl_ticks_ns(other, ticks);
        if (time_ns != tl_ticks_ns(label->type, ticks) && time_ns > now_ns - now_ns / 16 &&
            time_ns < tl_add_clamped(now_ns, now_ns / 16)) {
            return TL_REFUSE(
                call, DOMAIN_MISMATCH,
                "%lld is %s as a %s, but %s \"%s\" is in time domain \"%s\" (%s), where it is %s; "
                "cast it from the time domain that it came from, or write %lld::%s if you mean "
                "that",
                (long long)ticks, tl_time_print(other, ticks).text, tl_type_name(other).text,
                place.kind, place.name, label->name, tl_type_name(label->type).text,
                TL_PRINTED(place.domain, ticks), (long long)ticks,
                tl_name_quoted(call->engine, tl_str_of(label->name)));
        }
    }
    return true;
}

static bool admit_integer(struct tl_call *call, const struct tl_time_expr *expr,
                          struct tl_place place, int64_t ticks) {
    enum tl_time_kind kind = place.domain->label.type.kind;
    if (kind == TL_KIND_COUNTER || expr->cast.size > 0) {
        return true;
    }
    if (kind == TL_KIND_CLOCK) {
        return check_precision(call, place, ticks);
    }
    struct tl_str text = tl_arena_printf(&call->engine->arena, "%lld", (long long)ticks);
    return expr->from_driver || misspelled(call, place, text, "a bare integer");
}

/* In quotes, PostgreSQL reads YYYYMMDD and YYYYMMDDHHMMSS as dates. */
static bool check_not_a_date(struct tl_call *call, struct tl_place place, int64_t ticks) {
    enum { CLOCK_DIGITS = 1000000, FIRST_YEAR = 1900, LAST_YEAR = 2199 };
    bool has_time = ticks > INT64_C(100) * CLOCK_DIGITS;
    int64_t digits = has_time ? ticks / CLOCK_DIGITS : ticks;
    int time = has_time ? (int)(ticks % CLOCK_DIGITS) : 0;
    struct tl_date date = {digits / 10000, (int)(digits / 100 % 100), (int)(digits % 100)};
    if (!tl_oracle_is_clock(&place.domain->oracle) || date.year < FIRST_YEAR ||
        date.year > LAST_YEAR || date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > tl_days_in_month(date.year, date.month) || time / 10000 > 23 ||
        time / 100 % 100 > 59 || time % 100 > 59) {
        return true;
    }
    return TL_REFUSE(
        call, INVALID_ARGUMENT,
        "'%lld' could be a date, or a number of ticks, which in time domain \"%s\" is %s; write "
        "'%lld-%02d-%02d %02d:%02d:%02d' for the first, or %lld without quotes for the second",
        (long long)ticks, place.domain->label.name, TL_PRINTED(place.domain, ticks),
        (long long)date.year, date.month, date.day, time / 10000, time / 100 % 100, time % 100,
        (long long)ticks);
}

static bool resolve_text(struct tl_call *call, const struct tl_time_expr *expr,
                         struct tl_place place, int64_t *ticks) {
    struct tl_time_type type = place.domain->label.type;
    struct tl_fault *fault = &call->engine->fault;
    enum tl_time_kind spelling;
    if (expr->text.size > 1 && tl_is_one_of(expr->text.data[0], "tT") &&
        tl_is_one_of(expr->text.data[1], TL_DIGITS "abcdefABCDEF")) {
        return TL_REFUSE(
            call, INVALID_ARGUMENT,
            "'%.*s' is not a whole token, which is t and 24 hexadecimal digits in lower case",
            TL_SHOWN(expr->text));
    }
    if (!tl_time_spelling(expr->text, &spelling) || spelling == type.kind) {
        return tl_time_parse_in(&call->engine->zones, type, expr->text, ticks, fault);
    }
    if (spelling == TL_KIND_COUNTER) {
        return tl_time_parse((struct tl_time_type){.kind = spelling}, expr->text, ticks, fault) &&
               check_not_a_date(call, place, *ticks) && admit_integer(call, expr, place, *ticks);
    }
    return misspelled(call, place, expr->text, spelling == TL_KIND_LSN ? "an LSN" : "a date");
}

static bool check_cast(struct tl_call *call, const struct tl_domain *from,
                       const struct tl_domain *to) {
    tl_need_domain(call->engine, from);
    return from == to || tl_domains_are_clocks(from, to) ||
           TL_REFUSE(call, DOMAIN_MISMATCH,
                     "cannot cast from time domain \"%s\" (%s) to time domain \"%s\" (%s): only "
                     "clocks convert to each other; bridge other domains with BIND and reclock()",
                     from->label.name, tl_type_name(from->label.type).text, to->label.name,
                     tl_type_name(to->label.type).text);
}

static bool cast(struct tl_call *call, const struct tl_domain *from, const struct tl_domain *to,
                 int64_t *ticks) {
    return from == to ||
           tl_time_cast(from->label.type, to->label.type, ticks, &call->engine->fault);
}

static bool resolve_ts(struct tl_call *call, const struct tl_time_expr *expr, struct tl_place place,
                       int64_t *ticks) {
    struct tl_timelines set;
    if (!tl_timelines_of_call(call, expr->text, place.domain, &set)) {
        return false;
    }
    if (expr->cast.size > 0
            ? !check_cast(call, set.domain, place.domain)
            : !tl_domain_check_same(call, set.domain, "timeline", tl_timelines_name(&set),
                                    place.domain, place.kind, place.name)) {
        return false;
    }
    *ticks = tl_timelines_ts(call->engine, &set);
    return cast(call, set.domain, place.domain, ticks);
}

static bool resolve_now(struct tl_call *call, struct tl_domain *domain, int64_t *ticks) {
    if (domain->label.type.kind == TL_KIND_COUNTER) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "time domain \"%s\" is a counter, which has no now(); use ts()",
                         domain->label.name);
    }
    tl_domain_present(call->engine, domain);
    *ticks = domain->oracle.now;
    return true;
}

static bool needs_clock(struct tl_call *call, const struct tl_domain *domain, const char *what) {
    return tl_oracle_is_clock(&domain->oracle) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "%s is a duration, but time domain \"%s\" (%s) is not a clock; give a number "
                     "of ticks",
                     what, domain->label.name, tl_type_name(domain->label.type).text);
}

static bool add_offset(struct tl_call *call, struct tl_amount offset,
                       const struct tl_domain *domain, int64_t *ticks) {
    int64_t distance = offset.value;
    if (offset.form == TL_AMOUNT_DURATION) {
        if (!needs_clock(call, domain, "the offset")) {
            return false;
        }
        if (distance % tl_step_ns(domain->label.type) != 0) {
            return TL_REFUSE(call, INVALID_ARGUMENT,
                             "the offset is not a whole number of the ticks of time domain \"%s\", "
                             "which are %s long",
                             domain->label.name,
                             tl_duration_print(tl_step_ns(domain->label.type)).text);
        }
        distance = tl_oracle_ticks_in(&domain->oracle, distance);
    }
    return !__builtin_add_overflow(*ticks, distance, ticks) ||
           TL_REFUSE(call, OUT_OF_RANGE, "with its offset the timestamp does not fit in 64 bits");
}

/* The one check of a timestamp against its domain's forks. One without an id counts as having the
 * id that its session knows. RESTART AT names a point of the abandoned history, whatever its id. */
static bool check_forks(struct tl_call *call, const struct tl_time_expr *expr,
                        const struct tl_domain *domain, int64_t ticks) {
    if (domain->forks == NULL || call->request->ticket.kind == TL_REQUEST_RESTART_DOMAIN) {
        return true;
    }
    while (expr->form == TL_TIME_NESTED) {
        expr = expr->inner;
    }
    if (expr->form == TL_TIME_PAIR) {
        return tl_fork_check_id(call, domain, expr->domain_id, ticks);
    }
    int64_t bound = tl_fork_bound_after(domain, tl_session_forks_known(call->session, domain));
    return ticks <= bound || expr->form == TL_TIME_TS || expr->form == TL_TIME_NOW ||
           TL_REFUSE(call, DOMAIN_MISMATCH,
                     "time domain \"%s\" was restarted at %s after this session first used it, so "
                     "%s may be of the history that was abandoned; if it is of the new one, run "
                     "SET timeline = %s, or open a new session",
                     domain->label.name, TL_PRINTED(domain, bound), TL_PRINTED(domain, ticks),
                     tl_name_quoted(call->engine, tl_str_of(domain->label.name)));
}

/* The parser bounds the depth. NOLINTBEGIN(misc-no-recursion) */
static bool resolve_nested(struct tl_call *call, const struct tl_time_expr *expr,
                           struct tl_place place, int64_t *ticks) {
    struct tl_time_expr inner = *expr->inner;
    struct tl_domain *from;
    if (!tl_expr_domain(call, &inner, &from)) {
        return false;
    }
    if (from == NULL) {
        inner.cast = expr->cast; /* which then only states its domain */
    }
    if (from == NULL || from == place.domain) {
        return tl_expr_resolve(call, &inner, place, ticks);
    }
    return check_cast(call, from, place.domain) &&
           tl_expr_resolve(call, &inner, tl_place_in(from), ticks) &&
           cast(call, from, place.domain, ticks);
}

static bool resolve_base(struct tl_call *call, const struct tl_time_expr *expr,
                         struct tl_place place, int64_t *ticks) {
    *ticks = expr->ticks;
    switch (expr->form) {
    case TL_TIME_INTEGER:
        return admit_integer(call, expr, place, *ticks);
    case TL_TIME_TEXT:
        return resolve_text(call, expr, place, ticks);
    case TL_TIME_TS:
        return resolve_ts(call, expr, place, ticks);
    case TL_TIME_NESTED:
        return resolve_nested(call, expr, place, ticks);
    case TL_TIME_NOW:
        return resolve_now(call, place.domain, ticks);
    default:
        TL_ASSERT(expr->form == TL_TIME_PAIR);
        return true;
    }
}

bool tl_expr_resolve(struct tl_call *call, const struct tl_time_expr *expr, struct tl_place place,
                     int64_t *ticks) {
    struct tl_domain *stated;
    if (!tl_expr_domain(call, expr, &stated)) {
        return false;
    }
    if (stated != NULL && stated != place.domain) {
        while (expr->form == TL_TIME_NESTED) {
            expr = expr->inner;
        }
        const char *text =
            expr->form == TL_TIME_TS    ? "ts()"
            : expr->form == TL_TIME_NOW ? "now()"
            : expr->form == TL_TIME_TEXT
                ? tl_arena_format(&call->engine->arena, "%.*s", TL_SHOWN(expr->text))
                : tl_arena_format(&call->engine->arena, "%lld", (long long)expr->ticks);
        tl_domain_check_same(call, stated, "the timestamp", text, place.domain, place.kind,
                             place.name);
        return false;
    }
    return tl_refer_to_forks(call, place.domain) && resolve_base(call, expr, place, ticks) &&
           add_offset(call, expr->offset, place.domain, ticks) &&
           check_forks(call, expr, place.domain, *ticks);
}
/* NOLINTEND(misc-no-recursion) */

bool tl_amount_resolve(struct tl_call *call, struct tl_amount amount,
                       const struct tl_domain *domain, const char *option,
                       enum tl_rounding rounding, int64_t *ticks) {
    if (amount.value < 0) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "%s must not be negative", option);
    }
    if (amount.form == TL_AMOUNT_DURATION) {
        if (!needs_clock(call, domain, option)) {
            return false;
        }
        struct tl_time_type type = domain->label.type;
        bool rounds_up = rounding == TL_ROUND_UP && amount.value % tl_step_ns(type) != 0;
        *ticks = tl_ticks_in(type, amount.value) + (rounds_up ? tl_step_ticks(type) : 0);
    } else if (amount.form != TL_AMOUNT_ABSENT) {
        *ticks = amount.form == TL_AMOUNT_FOREVER ? TL_NO_BOUND : amount.value;
    }
    return true;
}

bool tl_ttl_resolve(struct tl_call *call, struct tl_amount ttl, int64_t *ttl_ns) {
    if (ttl.form == TL_AMOUNT_TICKS || (ttl.form == TL_AMOUNT_DURATION && ttl.value <= 0)) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "a TTL is a duration above zero, such as '24h', or FOREVER");
    }
    if (ttl.form != TL_AMOUNT_ABSENT) {
        *ttl_ns = ttl.form == TL_AMOUNT_DURATION ? ttl.value : 0;
    }
    return true;
}

const char *tl_amount_printed(struct tl_engine *engine, const struct tl_domain *domain,
                              int64_t ticks) {
    if (ticks == TL_NO_BOUND) {
        return NULL;
    }
    int64_t duration_ns = tl_ticks_ns(domain->label.type, ticks);
    if (tl_oracle_is_clock(&domain->oracle) &&
        tl_oracle_ticks_in(&domain->oracle, duration_ns) == ticks) {
        return tl_arena_format(&engine->arena, "%s", tl_duration_print(duration_ns).text);
    }
    return tl_arena_format(&engine->arena, "%lld", (long long)ticks);
}

bool tl_check_not_ahead(struct tl_call *call, struct tl_domain *domain, const char *what,
                        int64_t ticks, int64_t limit) {
    if (ticks <= limit) {
        return true;
    }
    return TL_REFUSE(
        call, TOO_FAR_AHEAD,
        "%s %s is too far ahead: time domain \"%s\" (%s) is at %s and accepts at "
        "most %s; check the value's unit and %s",
        what, tl_domain_printed_fully(call->engine, domain, ticks), domain->label.name,
        tl_type_name(domain->label.type).text, TL_PRINTED(domain, tl_oracle_peek(&domain->oracle)),
        tl_domain_printed_fully(call->engine, domain, limit),
        tl_oracle_is_clock(&domain->oracle) ? "the clock that made it" : "the domain's MAX JUMP");
}

bool tl_refuse_early(struct tl_call *call, struct tl_domain *domain, int64_t after) {
    return TL_REFUSE(call, TOO_FAR_AHEAD,
                     "AFTER %s is ahead of the global timeline \"%s\", which is at %s; a read FROM "
                     "a collection, without NOWAIT, waits for it",
                     TL_PRINTED(domain, after), tl_domain_global_timeline(domain),
                     TL_PRINTED(domain, tl_domain_present(call->engine, domain)));
}

bool tl_expr_place(struct tl_call *call, const struct tl_time_expr *expr, struct tl_place *place) {
    struct tl_domain *stated;
    if (!tl_expr_domain(call, expr, &stated)) {
        return false;
    }
    if (stated != NULL) {
        *place = tl_place_in(stated);
        return true;
    }
    struct tl_timelines set;
    if (!tl_timelines_of_call(call, TL_STR(""), NULL, &set)) {
        return false;
    }
    *place = (struct tl_place){set.domain, "the session's timeline", tl_timelines_name(&set)};
    return true;
}

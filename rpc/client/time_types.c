/* The public functions that read, print and convert timestamps, on the server's own code. */
#include <pthread.h>
#include <stdio.h>

#include "oracle/time/duration.h"
#include "oracle/time/token.h"
#include "oracle/time/type_name.h"
#include "rpc/client/failure.h"

/* The lock guards the table. A zone that has been found never changes. */
static pthread_mutex_t zones_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tl_zones zones = {.read = tl_zoneinfo_read};

static enum tl_code refuse(const struct tl_fault *fault) {
    return fault->code == TL_FAULT_OUT_OF_RANGE ? TL_REFUSE(OUT_OF_RANGE, "%s", fault->message)
                                                : TL_REFUSE(INVALID_ARGUMENT, "%s", fault->message);
}

/* Also checks that `ts` is of the domain. */
static enum tl_code type_of(struct tl_time_domain domain, struct tl_timestamp ts,
                            struct tl_time_type *type) {
    if (domain.type == NULL) {
        return TL_REFUSE(INVALID_ARGUMENT, "the time domain's type is NULL");
    }
    struct tl_fault fault;
    pthread_mutex_lock(&zones_lock);
    bool known = tl_type_from_name(&zones, tl_str_of(domain.type), type, &fault);
    pthread_mutex_unlock(&zones_lock);
    return known ? tl_check_domain(ts, domain.id) : refuse(&fault);
}

/* The types of two timestamps that can meet: both are clocks, or they are of one domain. */
static enum tl_code types_of(struct tl_time_domain a_domain, struct tl_timestamp a,
                             struct tl_time_domain b_domain, struct tl_timestamp b,
                             struct tl_time_type types[2]) {
    enum tl_code code = type_of(a_domain, a, &types[0]);
    code = code == TL_OK ? type_of(b_domain, b, &types[1]) : code;
    if (code == TL_OK && (types[0].kind != types[1].kind ||
                          (types[0].kind != TL_KIND_CLOCK && a_domain.id != b_domain.id))) {
        return TL_REFUSE(DOMAIN_MISMATCH,
                         "time domains %u (%s) and %u (%s) never mix: only clocks convert to each "
                         "other",
                         a_domain.id, tl_type_name(types[0]).text, b_domain.id,
                         tl_type_name(types[1]).text);
    }
    return code;
}

static enum tl_code hand_out(const char *sign, const char *printed, char *text, size_t size) {
    size_t needed = strlen(sign) + strlen(printed) + 1;
    if (text == NULL || size < needed) {
        return TL_REFUSE(INVALID_ARGUMENT, "the text needs %zu bytes: give it TL_TIME_TEXT_SIZE",
                         needed);
    }
    snprintf(text, size, "%s%s", sign, printed);
    return TL_OK;
}

enum tl_code tl_timestamp_parse(struct tl_time_domain domain, const char *text,
                                struct tl_timestamp *ts) {
    struct tl_timestamp parsed = {.domain_id = domain.id};
    struct tl_time_type type;
    enum tl_code code = type_of(domain, parsed, &type);
    if (code != TL_OK) {
        return code;
    }
    struct tl_str written = tl_str_of(text != NULL ? text : "");
    enum tl_time_kind spelling;
    if (tl_time_spelling(written, &spelling) && spelling != type.kind) {
        if (spelling != TL_KIND_COUNTER) {
            return TL_REFUSE(DOMAIN_MISMATCH, "%.*s is %s, but time domain %u is of type %s",
                             TL_SHOWN(written), spelling == TL_KIND_LSN ? "an LSN" : "a date",
                             domain.id, tl_type_name(type).text);
        }
        type = (struct tl_time_type){.kind = spelling};
    }
    struct tl_fault fault;
    pthread_mutex_lock(&zones_lock);
    bool valid = tl_time_parse_in(&zones, type, written, &parsed.ticks, &fault);
    pthread_mutex_unlock(&zones_lock);
    if (!valid) {
        return refuse(&fault);
    }
    *ts = parsed;
    return TL_OK;
}

enum tl_code tl_timestamp_print(struct tl_time_domain domain, struct tl_timestamp ts, char *text,
                                size_t size) {
    struct tl_time_type type;
    enum tl_code code = type_of(domain, ts, &type);
    return code == TL_OK ? hand_out("", tl_time_print(type, ts.ticks).text, text, size) : code;
}

void tl_timestamp_to_token(struct tl_timestamp ts, char token[TL_TOKEN_SIZE]) {
    memcpy(token, tl_time_token_print(ts.domain_id, ts.ticks).text, TL_TOKEN_SIZE);
}

enum tl_code tl_timestamp_from_token(const char *token, struct tl_timestamp *ts) {
    struct tl_str text = tl_str_of(token != NULL ? token : "");
    return tl_time_token_parse(text, &ts->domain_id, &ts->ticks)
               ? TL_OK
               : TL_REFUSE(INVALID_ARGUMENT,
                           "\"%.*s\" is not a token, which is t and 24 hexadecimal digits",
                           TL_SHOWN(text));
}

enum tl_code tl_timestamp_cast(struct tl_time_domain from, struct tl_timestamp ts,
                               struct tl_time_domain to, struct tl_timestamp *cast) {
    struct tl_timestamp result = {to.id, ts.ticks};
    struct tl_time_type types[2];
    struct tl_fault fault;
    enum tl_code code = types_of(from, ts, to, result, types);
    if (code != TL_OK) {
        return code;
    }
    if (types[0].kind == TL_KIND_CLOCK &&
        !tl_time_cast(types[0], types[1], &result.ticks, &fault)) {
        return refuse(&fault);
    }
    *cast = result;
    return TL_OK;
}

enum tl_code tl_timestamp_compare(struct tl_time_domain a_domain, struct tl_timestamp a,
                                  struct tl_time_domain b_domain, struct tl_timestamp b,
                                  int *order) {
    struct tl_time_type types[2];
    enum tl_code code = types_of(a_domain, a, b_domain, b, types);
    if (code == TL_OK) {
        *order = tl_time_order(types[0], a.ticks, types[1], b.ticks);
    }
    return code;
}

enum tl_code tl_timestamp_add(struct tl_time_domain domain, struct tl_timestamp ts,
                              int64_t duration_ns, struct tl_timestamp *sum) {
    struct tl_time_type type;
    enum tl_code code = type_of(domain, ts, &type);
    if (code != TL_OK) {
        return code;
    }
    if (type.kind != TL_KIND_CLOCK) {
        return TL_REFUSE(INVALID_ARGUMENT, "%s is not a clock, so it takes no duration",
                         tl_type_name(type).text);
    }
    if (duration_ns % tl_step_ns(type) != 0) {
        return TL_REFUSE(INVALID_ARGUMENT, "the duration is not a whole number of ticks of %s",
                         tl_duration_print(tl_step_ns(type)).text);
    }
    if (__builtin_add_overflow(ts.ticks, tl_ticks_in(type, duration_ns), &ts.ticks)) {
        return TL_REFUSE(OUT_OF_RANGE, "the sum does not fit in 64 bits");
    }
    *sum = ts;
    return TL_OK;
}

enum tl_code tl_duration_from_text(const char *text, int64_t *duration_ns) {
    struct tl_fault fault;
    return tl_duration_parse_signed(tl_str_of(text != NULL ? text : ""), duration_ns, &fault)
               ? TL_OK
               : refuse(&fault);
}

enum tl_code tl_duration_to_text(int64_t duration_ns, char *text, size_t size) {
    if (duration_ns == INT64_MIN) {
        return TL_REFUSE(OUT_OF_RANGE, "that is over the longest duration, 292 years");
    }
    bool negative = duration_ns < 0;
    return hand_out(negative ? "-" : "",
                    tl_duration_print(negative ? -duration_ns : duration_ns).text, text, size);
}

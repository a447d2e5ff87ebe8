/* A parameter's value, in text or in the binary form of its type, as the text of a literal. */
#include <inttypes.h>

#include "base/number.h"
#include "rpc/pg/state.h"

#define DAY_US INT64_C(86400000000)

enum { NUMERIC_NEGATIVE = 0x4000, NUMERIC_BASE = 10000 };

static bool put_time(int64_t time_us, uint32_t type, struct tl_buf *text, struct tl_fault *fault) {
    struct tl_time_type micros = {.kind = TL_KIND_CLOCK, .precision = TL_POSTGRESQL_PRECISION};
    if (time_us == INT64_MIN || time_us >= INT64_MAX - TL_PG_EPOCH_US) {
        return TL_FAIL(fault, OUT_OF_RANGE, "is infinite, or beyond every timestamp");
    }
    struct tl_text printed = tl_time_print(micros, time_us + TL_PG_EPOCH_US);
    tl_buf_printf(text, "%.*s%s", (int)strcspn(printed.text, type == TL_PG_DATE ? " " : ""),
                  printed.text, type == TL_PG_TIMESTAMPTZ ? "+00" : "");
    return true;
}

static bool put_interval(struct tl_reader *in, struct tl_buf *text, struct tl_fault *fault) {
    int64_t time_us = (int64_t)tl_pg_get_uint(in, 8);
    int64_t days_us;
    bool overflows = __builtin_mul_overflow((int64_t)(int32_t)tl_pg_get_32(in), DAY_US, &days_us) ||
                     __builtin_add_overflow(time_us, days_us, &time_us);
    if (tl_pg_get_32(in) != 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "has months, which have no fixed length; give days");
    }
    tl_buf_printf(text, "%" PRId64 "us", time_us);
    return !overflows || TL_FAIL(fault, OUT_OF_RANGE, "is longer than any duration");
}

/* Digits of base 10,000, the first of which has the place `weight`. */
static bool put_numeric(struct tl_reader *in, struct tl_buf *text, struct tl_fault *fault) {
    int count = tl_pg_get_16(in);
    int weight = (int16_t)tl_pg_get_16(in);
    uint16_t sign = tl_pg_get_16(in);
    tl_pg_get_16(in);
    int64_t value = 0;
    bool whole = sign == 0 || sign == NUMERIC_NEGATIVE;
    for (int place = 0; whole && !in->failed && (place < count || (place <= weight && value != 0));
         place++) {
        int digit = place < count ? tl_pg_get_16(in) : 0;
        whole = place > weight
                    ? digit == 0
                    : digit < NUMERIC_BASE &&
                          !__builtin_mul_overflow(value, NUMERIC_BASE, &value) &&
                          !__builtin_add_overflow(value, sign == 0 ? digit : -digit, &value);
    }
    tl_buf_printf(text, "%" PRId64, value);
    return whole ||
           TL_FAIL(fault, INVALID_ARGUMENT, "is a numeric that is not a whole number of 64 bits");
}

static bool put_binary(struct tl_reader *in, uint32_t type, struct tl_buf *text,
                       struct tl_fault *fault) {
    switch (type) {
    case TL_PG_BOOL:
        tl_buf_printf(text, "%s", tl_pg_get_uint(in, 1) != 0 ? "true" : "false");
        return true;
    case TL_PG_INT2:
        tl_buf_printf(text, "%d", (int16_t)tl_pg_get_16(in));
        return true;
    case TL_PG_INT4:
        tl_buf_printf(text, "%" PRId32, (int32_t)tl_pg_get_32(in));
        return true;
    case TL_PG_INT8:
        tl_buf_printf(text, "%" PRId64, (int64_t)tl_pg_get_uint(in, 8));
        return true;
    case TL_PG_LSN:
        tl_buf_printf(text, "%" PRIX32, tl_pg_get_32(in));
        tl_buf_printf(text, "/%" PRIX32, tl_pg_get_32(in));
        return true;
    case TL_PG_DATE:
        return put_time(tl_mul_clamped((int32_t)tl_pg_get_32(in), DAY_US), type, text, fault);
    case TL_PG_TIMESTAMP:
    case TL_PG_TIMESTAMPTZ:
        return put_time((int64_t)tl_pg_get_uint(in, 8), type, text, fault);
    case TL_PG_INTERVAL:
        return put_interval(in, text, fault);
    case TL_PG_NUMERIC:
        return put_numeric(in, text, fault);
    default:
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "is in the binary form of the type with OID %u; send an integer, a time, an "
                       "interval, an LSN or text",
                       type);
    }
}

bool tl_pg_read_parameter(struct tl_str value, uint32_t type, bool binary, struct tl_buf *text,
                          struct tl_fault *fault) {
    if (value.data == NULL) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "is null, which no statement takes");
    }
    /* Drivers spell a bool as PostgreSQL prints it. */
    if (!binary && type == TL_PG_BOOL && (tl_str_is(value, "t") || tl_str_is(value, "f"))) {
        value = tl_str_is(value, "t") ? TL_STR("true") : TL_STR("false");
    }
    if (!binary || type == TL_PG_TEXT || type == TL_PG_VARCHAR || type == TL_PG_BPCHAR ||
        type == TL_PG_NAME) {
        tl_buf_append(text, value.data, value.size);
        return (tl_utf8_valid(value) && memchr(value.data, '\0', value.size) == NULL) ||
               TL_FAIL(fault, INVALID_ARGUMENT, "is not UTF-8 text, or has a NUL byte");
    }
    struct tl_reader in = {.rest = value};
    return put_binary(&in, type, text, fault) &&
           (tl_reader_done(&in) ||
            TL_FAIL(fault, INVALID_ARGUMENT,
                    "has %zu bytes, which is wrong for the type with OID %u", value.size, type));
}

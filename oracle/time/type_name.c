#include "oracle/time/type_name.h"

/* Consumes the word if it comes next. */
static bool take_word(struct tl_str *rest, const char *word) {
    struct tl_str after = tl_trim(*rest);
    bool found = tl_str_is_word(tl_take_run(&after, TL_LETTERS TL_DIGITS "_"), word);
    if (found) {
        *rest = after;
    }
    return found;
}

static char take_symbol(struct tl_str *rest, const char *set) {
    tl_take_run(rest, TL_BLANKS);
    return tl_take_one(rest, set);
}

static bool take_precision(struct tl_str *rest, struct tl_time_type *type) {
    char digit = take_symbol(rest, TL_DIGITS);
    type->precision = (unsigned)(digit - '0');
    return digit != '\0';
}

static bool take_timestamp(struct tl_str *rest, struct tl_time_type *type) {
    type->precision = TL_POSTGRESQL_PRECISION;
    if (take_symbol(rest, "(") && !(take_precision(rest, type) && take_symbol(rest, ")"))) {
        return false;
    }
    if (type->style == TL_STYLE_WITH_ZONE) {
        return true;
    }
    if (take_word(rest, "WITH")) {
        type->style = TL_STYLE_WITH_ZONE;
    } else if (!take_word(rest, "WITHOUT")) {
        return true;
    }
    return take_word(rest, "TIME") && take_word(rest, "ZONE");
}

static bool take_datetime(struct tl_str *rest, struct tl_time_type *type, struct tl_str *zone) {
    type->style = TL_STYLE_DATETIME64;
    if (!take_symbol(rest, "(") || !take_precision(rest, type)) {
        return false;
    }
    if (take_symbol(rest, ",")) {
        const char *end = take_symbol(rest, "'") ? memchr(rest->data, '\'', rest->size) : NULL;
        if (end == NULL) {
            return false;
        }
        *zone = tl_take(rest, (size_t)(end - rest->data));
        tl_take(rest, 1);
    }
    return take_symbol(rest, ")");
}

static bool take_type(struct tl_str *rest, struct tl_time_type *type, struct tl_str *zone) {
    *type = (struct tl_time_type){.kind = TL_KIND_CLOCK};
    if (take_word(rest, "TIMESTAMP")) {
        return take_timestamp(rest, type);
    }
    if (take_word(rest, "TIMESTAMPTZ")) {
        type->style = TL_STYLE_WITH_ZONE;
        return take_timestamp(rest, type);
    }
    if (take_word(rest, "DateTime64")) {
        return take_datetime(rest, type, zone);
    }
    if (take_word(rest, "EpochMillis")) {
        type->precision = TL_MILLISECOND_PRECISION;
        return true;
    }
    if (take_word(rest, "HYBRID")) {
        *type = TL_HYBRID_TYPE;
        return true;
    }
    if (take_word(rest, "PG_LSN") || take_word(rest, "PostgresLsn")) {
        type->kind = TL_KIND_LSN;
        return true;
    }
    type->kind = TL_KIND_COUNTER;
    return take_word(rest, "COUNTER") || take_word(rest, "BIGINT");
}

bool tl_type_from_name(struct tl_zones *zones, struct tl_str name, struct tl_time_type *type,
                       struct tl_fault *fault) {
    struct tl_str rest = name;
    struct tl_str zone = TL_STR("UTC");
    if (!take_type(&rest, type, &zone) || tl_trim(rest).size > 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "\"%.*s\" is not a time type: write TIMESTAMP(p) [WITH TIME ZONE] or "
                       "DateTime64(p[, 'zone']) with p from 0 to 9, HYBRID, PG_LSN, or COUNTER",
                       TL_SHOWN(name));
    }
    if (tl_zone_is_utc(zone)) {
        return true;
    }
    type->zone = tl_zones_find(zones, zone, fault);
    return type->zone != NULL;
}

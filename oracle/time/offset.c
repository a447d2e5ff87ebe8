#include "oracle/time/offset.h"

#include <stdio.h>
#include <stdlib.h>

struct tl_text tl_offset_print(int offset_s) {
    struct tl_text out;
    int size_s = abs(offset_s);
    snprintf(out.text, sizeof out.text, "%c%02d:%02d:%02d", offset_s < 0 ? '-' : '+', size_s / 3600,
             size_s / 60 % 60, size_s % 60);
    if (size_s % 60 == 0) {
        out.text[size_s % 3600 == 0 ? strlen("+09") : strlen("+05:30")] = '\0';
    }
    return out;
}

/* Two digits after a colon; 0 if there is no colon; or else -1. */
static int take_sixtieths(struct tl_str *rest) {
    if (!tl_take_one(rest, ":")) {
        return 0;
    }
    struct tl_str digits = tl_take_run(rest, TL_DIGITS);
    return digits.size == 2 ? (int)tl_decimal(digits) : -1;
}

/* +9, +09, +0530, +05:30 or -00:44:30. */
static bool take_offset(struct tl_str *rest, int *offset_s) {
    char sign = tl_take_one(rest, "+-");
    struct tl_str digits = tl_take_run(rest, TL_DIGITS);
    bool compact = digits.size == 4;
    if (sign == '\0' || (digits.size != 1 && digits.size != 2 && !compact)) {
        return false;
    }
    int hours = (int)tl_decimal(digits) / (compact ? 100 : 1);
    int minutes = compact ? (int)tl_decimal(digits) % 100 : take_sixtieths(rest);
    int seconds = compact ? 0 : take_sixtieths(rest);
    *offset_s = (sign == '-' ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    return minutes >= 0 && minutes < 60 && seconds >= 0 && seconds < 60 &&
           abs(*offset_s) <= TL_OFFSET_MAX_S;
}

static bool refuse_suffix(const struct tl_local_time *time, struct tl_fault *fault) {
    return TL_FAIL(fault, INVALID_ARGUMENT,
                   "'%.*s' ends in \"%.*s\", which is not a supported time zone: write a 24-hour "
                   "time with Z, an offset such as +09 or +05:30, or a name such as Asia/Tokyo",
                   TL_SHOWN(time->text), TL_SHOWN(time->suffix));
}

static bool resolve_in(const struct tl_zone *zone, const struct tl_local_time *time, int *offset_s,
                       struct tl_fault *fault) {
    struct tl_zone_readings readings = tl_zone_readings(zone->data, time->local_s);
    if (readings.count == 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' does not exist in %s, whose clocks skip that local time: write "
                       "another time, or give an offset",
                       TL_SHOWN(time->text), zone->name);
    }
    if (readings.count > 1) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is ambiguous in %s, whose clocks show that local time twice: give "
                       "the offset %s for the first, or %s for the second",
                       TL_SHOWN(time->text), zone->name, tl_offset_print(readings.first_s).text,
                       tl_offset_print(readings.last_s).text);
    }
    *offset_s = readings.first_s;
    return true;
}

static bool resolve_at_home(struct tl_zones *zones, const struct tl_zone *home,
                            const struct tl_local_time *time, int *offset_s,
                            struct tl_fault *fault) {
    const struct tl_zone *zone =
        home->data != NULL ? home : tl_zones_find(zones, tl_str_of(home->name), fault);
    if (zone == NULL) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is a local time in %s, and the leader has no usable data for that "
                       "zone: give an offset such as +09, or install tzdata there",
                       TL_SHOWN(time->text), home->name);
    }
    return resolve_in(zone, time, offset_s, fault);
}

/* tzdata has zones of these names that keep summer time. To PostgreSQL they are fixed offsets. */
static bool has_two_meanings(struct tl_str name) {
    return tl_str_is(name, "CET") || tl_str_is(name, "EET") || tl_str_is(name, "MET") ||
           tl_str_is(name, "WET");
}

static struct tl_str without_brackets(struct tl_str name) {
    bool has_them = name.size > 2 && name.data[0] == '[' && name.data[name.size - 1] == ']';
    return has_them ? (struct tl_str){name.data + 1, name.size - 2} : name;
}

static bool resolve_name(struct tl_zones *zones, const struct tl_local_time *time, int *offset_s,
                         struct tl_fault *fault) {
    struct tl_str name = without_brackets(time->suffix);
    if (tl_zone_is_utc(name)) {
        return true;
    }
    if (!tl_zone_name_is_valid(name) || has_two_meanings(name) || tl_str_is_word(name, "AM") ||
        tl_str_is_word(name, "PM")) {
        return refuse_suffix(time, fault);
    }
    const struct tl_zone *zone = tl_zones_find(zones, name, fault);
    return zone != NULL && resolve_in(zone, time, offset_s, fault);
}

/* Go writes "+0900 JST" or "+0545 +0545", where the second part says nothing more. */
static bool is_abbreviation(struct tl_str text, int offset_s) {
    int again_s;
    struct tl_str rest = text;
    if (take_offset(&rest, &again_s)) {
        return rest.size == 0 && again_s == offset_s;
    }
    return text.size >= 3 && text.size <= 5 && text.data[text.size - 1] <= 'Z' &&
           tl_take_run(&text, TL_LETTERS).size > 0 && text.size == 0;
}

/* `rest` follows an offset, as in Java's "+09:00[Asia/Tokyo]", and must agree with it. */
static bool check_after_offset(struct tl_zones *zones, const struct tl_local_time *time,
                               struct tl_str rest, int offset_s, struct tl_fault *fault) {
    struct tl_str name = without_brackets(rest);
    int expected_s = 0;
    if (!tl_zone_is_utc(name)) {
        if (rest.size == 0 || is_abbreviation(rest, offset_s)) {
            return true;
        }
        if (!tl_zone_name_is_valid(name)) {
            return refuse_suffix(time, fault);
        }
        const struct tl_zone *zone = tl_zones_find(zones, name, fault);
        if (zone == NULL) {
            return false;
        }
        expected_s = tl_zone_offset_s(zone->data, time->local_s - offset_s);
    }
    return expected_s == offset_s ||
           TL_FAIL(fault, INVALID_ARGUMENT,
                   "'%.*s' contradicts itself: %.*s is at %s then; give the offset or the zone",
                   TL_SHOWN(time->text), TL_SHOWN(name), tl_offset_print(expected_s).text);
}

bool tl_offset_resolve(struct tl_zones *zones, const struct tl_zone *home,
                       const struct tl_local_time *time, int *offset_s, struct tl_fault *fault) {
    struct tl_str rest = time->suffix;
    *offset_s = 0;
    if (rest.size == 0) {
        return home == NULL || resolve_at_home(zones, home, time, offset_s, fault);
    }
    bool is_zulu = rest.size > 1 && rest.data[1] == '[' && tl_take_one(&rest, "Zz");
    if (is_zulu) {
        /* "Z[Europe/London]" gives an instant, and only says where it is to be shown. */
        struct tl_str name = without_brackets(rest);
        return tl_zone_name_is_valid(name) || refuse_suffix(time, fault);
    }
    if (!tl_is_one_of(rest.data[0], "+-")) {
        return resolve_name(zones, time, offset_s, fault);
    }
    return take_offset(&rest, offset_s)
               ? check_after_offset(zones, time, tl_trim(rest), *offset_s, fault)
               : refuse_suffix(time, fault);
}

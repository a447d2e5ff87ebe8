#include "oracle/time/token.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "oracle/time/spelling.h"

enum { DOMAIN_DIGITS = 8, TICKS_DIGITS = 16 };

struct tl_text tl_time_token_print(uint32_t domain_id, int64_t ticks) {
    struct tl_text out;
    snprintf(out.text, sizeof out.text, "t%08" PRIx32 "%016" PRIx64, domain_id, (uint64_t)ticks);
    return out;
}

static uint64_t take_hex(struct tl_str *digits, size_t count) {
    char terminated[TICKS_DIGITS + 1] = {0};
    memcpy(terminated, tl_take(digits, count).data, count);
    return strtoull(terminated, NULL, 16);
}

bool tl_time_token_parse(struct tl_str text, uint32_t *domain_id, int64_t *ticks) {
    text = tl_trim(text);
    if (!tl_take_one(&text, "t")) {
        return false;
    }
    struct tl_str digits = tl_take_run(&text, TL_DIGITS "abcdef");
    if (digits.size != DOMAIN_DIGITS + TICKS_DIGITS || text.size > 0) {
        return false;
    }
    *domain_id = (uint32_t)take_hex(&digits, DOMAIN_DIGITS);
    *ticks = (int64_t)take_hex(&digits, TICKS_DIGITS);
    return true;
}

/* The bytes of a zone's file. In a zone that is accepted, any instant prints and reads back. */
#include <stdlib.h>

#include "input.h"
#include "oracle/time/type.h"

static void check_instant(const struct tl_zone *zone, int64_t utc_s) {
    struct tl_time_type type = {TL_KIND_CLOCK, TL_STYLE_DATETIME64, 0, zone};
    struct tl_fault fault;
    int64_t parsed_s;
    TL_ASSERT(tl_time_parse(type, tl_str_of(tl_time_print(type, utc_s).text), &parsed_s, &fault));
    TL_ASSERT(parsed_s == utc_s);
}

void fuzz(struct tl_str input) {
    struct tl_zone zone = {.name = "Fuzz"};
    if (tl_zone_decode(input, &zone.data) != NULL) {
        return;
    }
    check_instant(&zone, INT64_MIN);
    check_instant(&zone, INT64_MAX);
    /* Every eight bytes of the file, so that each of its transitions is among the instants. */
    uint64_t bits = 0;
    for (size_t i = 0; i < input.size; i++) {
        bits = bits << 8 | (uint8_t)input.data[i];
        check_instant(&zone, (int64_t)bits);
    }
    free(zone.data);
}

void make_seeds(void) {
    static const char *const names[] = {"Etc/UTC", "Asia/Tokyo", "Australia/Lord_Howe",
                                        "America/Nuuk", "Antarctica/Troll"};
    for (size_t i = 0; i < TL_COUNT(names); i++) {
        struct tl_buf seed = {0};
        TL_ASSERT(tl_zoneinfo_read(names[i], &seed) == NULL);
        save_seed(&seed);
        tl_buf_free(&seed);
    }
}

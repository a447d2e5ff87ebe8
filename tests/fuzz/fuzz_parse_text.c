/* One text through every parser of a single value. What is accepted prints and reads back. */
#include "base/auth/verifier.h"
#include "base/host.h"
#include "base/mem.h"
#include "input.h"
#include "oracle/time/duration.h"
#include "oracle/time/type_name.h"
#include "rpc/http/basic.h"

/* So that no input names a file to open. */
static const char *read_zone(const char *name, struct tl_buf *out) {
    static struct tl_buf zone;
    if (zone.size == 0) {
        TL_ASSERT(tl_zoneinfo_read("Australia/Lord_Howe", &zone) == NULL);
    }
    if (strcmp(name, "A/B") != 0) {
        return "is not known";
    }
    tl_buf_append(out, zone.data, zone.size);
    return NULL;
}

static struct tl_zones zones = {.read = read_zone};

static void try_time(struct tl_time_type type, struct tl_str text) {
    struct tl_fault fault;
    int64_t ticks;
    int64_t again;
    if (tl_time_parse_in(&zones, type, text, &ticks, &fault)) {
        TL_ASSERT(tl_time_parse(type, tl_str_of(tl_time_print(type, ticks).text), &again, &fault));
        TL_ASSERT(again == ticks);
    }
}

static void try_times(struct tl_str text) {
    struct tl_fault fault;
    const struct tl_zone *zone = tl_zones_find(&zones, TL_STR("A/B"), &fault);
    TL_ASSERT(zone != NULL);
    const struct tl_time_type types[] = {
        {.kind = TL_KIND_LSN},
        {.kind = TL_KIND_COUNTER},
        TL_HYBRID_TYPE,
        {TL_KIND_CLOCK, TL_STYLE_TIMESTAMP, 0, NULL},
        {TL_KIND_CLOCK, TL_STYLE_WITH_ZONE, TL_PRECISION_MAX, NULL},
        {TL_KIND_CLOCK, TL_STYLE_DATETIME64, TL_MILLISECOND_PRECISION, zone}};
    tl_time_spelling(text, &(enum tl_time_kind){0});
    for (size_t i = 0; i < TL_COUNT(types); i++) {
        try_time(types[i], text);
    }
}

static void try_duration(struct tl_str text) {
    struct tl_fault fault;
    int64_t duration_ns;
    int64_t again_ns;
    if (tl_duration_parse(text, &duration_ns, &fault)) {
        TL_ASSERT(
            tl_duration_parse(tl_str_of(tl_duration_print(duration_ns).text), &again_ns, &fault));
        TL_ASSERT(again_ns == duration_ns);
        TL_ASSERT(tl_duration_parse_signed(text, &again_ns, &fault) && again_ns == duration_ns);
    } else {
        tl_duration_parse_signed(text, &again_ns, &fault);
    }
}

static void try_type(struct tl_str text) {
    struct tl_fault fault;
    struct tl_time_type type;
    if (tl_type_from_name(&zones, text, &type, &fault)) {
        struct tl_text name = tl_type_name(type);
        TL_ASSERT(tl_type_from_name(&zones, tl_str_of(name.text), &type, &fault));
        TL_ASSERT(strcmp(tl_type_name(type).text, name.text) == 0);
    }
}

static void try_verifier(struct tl_str text) {
    struct tl_verifier verifier;
    if (tl_verifier_parse(text, &verifier)) {
        struct tl_verifier_text printed = tl_verifier_print(&verifier);
        TL_ASSERT(tl_verifier_parse(tl_str_of(printed.text), &verifier));
        TL_ASSERT(strcmp(tl_verifier_print(&verifier).text, printed.text) == 0);
    }
}

static bool check_credentials(void *header, struct tl_str user, struct tl_str password) {
    TL_ASSERT(user.size + password.size < strlen(header) &&
              memchr(user.data, ':', user.size) == NULL);
    return true;
}

void fuzz(struct tl_str input) {
    try_times(input);
    try_duration(input);
    try_type(input);
    try_verifier(input);
    char *text = tl_copy(input);
    struct tl_address_parts parts;
    struct tl_fault fault;
    if (tl_address_parse(text, &parts, &fault)) {
        TL_ASSERT(strstr(text, parts.host) != NULL && parts.port[0] != '\0');
    }
    tl_basic_admits(text, check_credentials, text);
    free(text);
}

void make_seeds(void) {
    static const char *const texts[] = {"2026-12-25 08:00:00.123#7",
                                        "2026-04-05T01:45:00 A/B",
                                        "2026-12-25 08:00:00+05:30",
                                        "16/B374D848",
                                        "-9223372036854775807",
                                        "1h30m",
                                        "PT1H30M",
                                        "@ 1.5 days 01:02:03 ago",
                                        "DateTime64(3, 'A/B')",
                                        "TIMESTAMP(6) WITH TIME ZONE",
                                        "[::1]:6880",
                                        "Basic YWRtaW46c2VjcmV0"};
    for (size_t i = 0; i < TL_COUNT(texts); i++) {
        save_text_seed(texts[i]);
    }
    struct tl_verifier verifier = tl_verifier_mock(&(struct tl_digest){0}, TL_STR("admin"));
    save_text_seed(tl_verifier_print(&verifier).text);
}

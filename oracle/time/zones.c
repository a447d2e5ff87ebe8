#include "oracle/time/zones.h"

#include "base/hash.h"
#include "base/mem.h"

/* The data has 600 names, and some systems have each a second time under posix/. */
enum { ZONES_MAX = 2048 };

struct tl_cached_zone {
    struct tl_zone zone;
    char name[TL_ZONE_NAME_SIZE_MAX + 1];
    UT_hash_handle hh;
};

bool tl_zone_is_utc(struct tl_str name) {
    return tl_str_is_word(name, "Z") || tl_str_is_word(name, "UTC") || tl_str_is_word(name, "GMT");
}

static struct tl_cached_zone *find_or_add(struct tl_zones *zones, struct tl_str name, bool *added) {
    struct tl_cached_zone *entry;
    HASH_FIND(hh, zones->cached, name.data, (unsigned)name.size, entry);
    *added = entry == NULL;
    if (*added) {
        TL_ASSERT(tl_zone_name_is_valid(name));
        entry = TL_NEW(struct tl_cached_zone);
        memcpy(entry->name, name.data, name.size);
        entry->zone.name = entry->name;
        HASH_ADD_KEYPTR(hh, zones->cached, entry->name, (unsigned)name.size, entry);
    }
    return entry;
}

/* Returns NULL, or the cause as a phrase. */
static const char *load(const struct tl_zones *zones, struct tl_zone *zone) {
    if (zone->data != NULL) {
        return NULL;
    }
    struct tl_buf bytes = {0};
    const char *cause =
        zones->read == NULL ? "there is no time zone data" : zones->read(zone->name, &bytes);
    if (cause == NULL) {
        cause = tl_zone_decode(tl_buf_str(&bytes), &zone->data);
    }
    tl_buf_free(&bytes);
    return cause;
}

const struct tl_zone *tl_zones_find(struct tl_zones *zones, struct tl_str name,
                                    struct tl_fault *fault) {
    const char *cause = "that is not the name of a zone";
    if (zones != NULL && tl_zone_name_is_valid(name)) {
        bool added;
        struct tl_cached_zone *entry = find_or_add(zones, name, &added);
        cause = added && HASH_COUNT(zones->cached) > ZONES_MAX ? "too many zones are in use"
                                                               : load(zones, &entry->zone);
        if (cause == NULL) {
            return &entry->zone;
        }
        if (added) {
            HASH_DEL(zones->cached, entry);
            free(entry);
        }
    }
    tl_fault_set(fault, TL_FAULT_INVALID_ARGUMENT,
                 "\"%.*s\" is not a supported time zone: %s; use UTC, or a name from tzdata in its "
                 "exact case, such as Asia/Tokyo",
                 TL_SHOWN(name), cause);
    return NULL;
}

const struct tl_zone *tl_zones_keep(struct tl_zones *zones, struct tl_str name) {
    bool added;
    struct tl_zone *zone = &find_or_add(zones, name, &added)->zone;
    load(zones, zone);
    return zone;
}

void tl_zones_free(struct tl_zones *zones) {
    struct tl_cached_zone *entry = zones->cached;
    HASH_CLEAR(hh, zones->cached);
    while (entry != NULL) {
        struct tl_cached_zone *next = entry->hh.next;
        free(entry->zone.data);
        free(entry);
        entry = next;
    }
}

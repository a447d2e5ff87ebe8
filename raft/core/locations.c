#include "raft/core/locations.h"

struct tl_location tl_location_of(uint64_t id, uint64_t generation, const char *address) {
    struct tl_location location = {.id = id, .generation = generation};
    snprintf(location.address, sizeof location.address, "%s", address);
    return location;
}

const struct tl_location *tl_locations_find(const struct tl_locations *locations, uint64_t id) {
    for (size_t i = 0; i < locations->count; i++) {
        if (locations->nodes[i].id == id) {
            return &locations->nodes[i];
        }
    }
    return NULL;
}

uint64_t tl_locations_generation(const struct tl_locations *locations, uint64_t id) {
    const struct tl_location *location = tl_locations_find(locations, id);
    return location != NULL ? location->generation : 0;
}

void tl_locations_forget(struct tl_locations *locations, uint64_t id) {
    size_t kept = 0;
    for (size_t i = 0; i < locations->count; i++) {
        if (locations->nodes[i].id != id) {
            memmove(&locations->nodes[kept++], &locations->nodes[i], sizeof locations->nodes[i]);
        }
    }
    locations->count = kept;
}

void tl_locations_put(struct tl_locations *locations, struct tl_location location) {
    tl_locations_forget(locations, location.id);
    TL_ASSERT(locations->count < TL_LOCATIONS_MAX);
    locations->nodes[locations->count++] = location;
}

void tl_put_locations(struct tl_buf *out, const struct tl_locations *locations) {
    tl_put_uint(out, locations->count);
    for (size_t i = 0; i < locations->count; i++) {
        tl_put_uint(out, locations->nodes[i].id);
        tl_put_uint(out, locations->nodes[i].generation);
        tl_put_bytes(out, tl_str_of(locations->nodes[i].address));
    }
}

void tl_get_locations(struct tl_reader *in, struct tl_locations *locations) {
    locations->count = 0;
    for (uint64_t left = tl_get_later_uint(in, TL_LOCATIONS_MAX); left > 0; left--) {
        struct tl_location location = {.id = tl_get_uint(in)};
        location.generation = tl_get_uint(in);
        struct tl_str address = tl_get_bytes(in);
        if (location.id == 0 || (address.size > 0 && !tl_configuration_is_address(address))) {
            *in = (struct tl_reader){.failed = true};
            return;
        }
        if (address.size > 0) {
            memcpy(location.address, address.data, address.size);
        }
        tl_locations_put(locations, location);
    }
}

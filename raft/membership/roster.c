#include "raft/membership/roster.h"

#include <inttypes.h>

#include "base/number.h"

static const char *address_of(const struct tl_roster *roster, const struct tl_member *member) {
    return tl_self_address_of(roster->self, member->id, member->address);
}

static int64_t heard_ns(const struct tl_roster *roster, const struct tl_member *member) {
    if (member->id == roster->self->id) {
        return TL_NEVER;
    }
    const struct tl_ack *ack =
        tl_read_index_heard(roster->read_index, member->id, tl_self_now_ns(roster->self));
    return ack != NULL ? ack->heard_ns : -1;
}

static bool outranks(const struct tl_roster *roster, const struct tl_member *a,
                     const struct tl_member *b) {
    int64_t a_ns = heard_ns(roster, a);
    int64_t b_ns = heard_ns(roster, b);
    if (a_ns != b_ns) {
        return a_ns > b_ns;
    }
    uint32_t a_moves =
        tl_generation_moves(tl_locations_generation(&roster->self->locations, a->id));
    uint32_t b_moves =
        tl_generation_moves(tl_locations_generation(&roster->self->locations, b->id));
    return a_moves != b_moves ? a_moves > b_moves : a->id > b->id;
}

static bool is_displaced(const struct tl_roster *roster, const struct tl_configuration *conf,
                         const struct tl_member *member) {
    for (const struct tl_member *other = conf->members; other < conf->members + conf->count;
         other++) {
        if (other != member && strcmp(address_of(roster, other), address_of(roster, member)) == 0 &&
            outranks(roster, other, member)) {
            return true;
        }
    }
    return false;
}

bool tl_roster_is_displaced(const struct tl_roster *roster, uint64_t id) {
    struct tl_configuration conf;
    tl_io_configuration(roster->io, &conf);
    size_t place = tl_configuration_find_id(&conf, id);
    return place < conf.count && is_displaced(roster, &conf, &conf.members[place]);
}

void tl_roster_name(const struct tl_roster *roster, struct tl_configuration *conf) {
    enum { SHOWN_SIZE_MAX = TL_ADDRESS_SIZE - sizeof "/0123456789abcdef" };
    const struct tl_configuration labelled = *conf;
    for (size_t i = 0; i < conf->count; i++) {
        const struct tl_member *member = &labelled.members[i];
        char *name = conf->members[i].address;
        if (is_displaced(roster, &labelled, member)) {
            snprintf(name, TL_ADDRESS_SIZE, "%.*s/%016" PRIx64, SHOWN_SIZE_MAX,
                     address_of(roster, member), member->id);
        } else {
            snprintf(name, TL_ADDRESS_SIZE, "%s", address_of(roster, member));
        }
    }
}

struct tl_io_member tl_roster_find(const struct tl_roster *roster, const char *name) {
    struct tl_configuration conf;
    tl_io_configuration(roster->io, &conf);
    tl_roster_name(roster, &conf);
    size_t place = tl_configuration_find_address(&conf, tl_str_of(name));
    return place < conf.count ? tl_io_find(roster->io, conf.members[place].id)
                              : (struct tl_io_member){0};
}

void tl_roster_holders(const struct tl_roster *roster, struct tl_configuration *conf) {
    struct tl_configuration labelled;
    tl_io_configuration(roster->io, &labelled);
    conf->count = 0;
    for (size_t i = 0; i < labelled.count; i++) {
        const struct tl_member *member = &labelled.members[i];
        if (!is_displaced(roster, &labelled, member)) {
            tl_configuration_add(conf, member->id, member->role,
                                 tl_str_of(address_of(roster, member)));
        }
    }
}

void tl_roster_locations(const struct tl_roster *roster, struct tl_locations *locations) {
    locations->count = 0;
    for (size_t i = 0; i < tl_io_state(roster->io).members; i++) {
        struct tl_io_member member = tl_io_member(roster->io, i);
        if (member.role != TL_MEMBER_INVITED) {
            locations->nodes[locations->count++] = tl_location_of(
                member.id, tl_locations_generation(&roster->self->locations, member.id),
                tl_io_address(roster->io, member.id));
        }
    }
}

bool tl_roster_has_locations(const struct tl_roster *roster) {
    const struct tl_locations *locations = &roster->self->locations;
    for (size_t i = 0; i < locations->count; i++) {
        if (tl_io_find(roster->io, locations->nodes[i].id).id != 0) {
            return true;
        }
    }
    return false;
}

bool tl_roster_label(const struct tl_roster *roster, char address[TL_ADDRESS_SIZE]) {
    while (tl_io_find_address(roster->io, address).id != 0) {
        size_t size = strlen(address) + 1;
        if (size == TL_ADDRESS_SIZE) {
            return false;
        }
        memmove(address + 1, address, size);
        address[0] = TL_LABEL_PREFIX;
    }
    return true;
}

bool tl_roster_store(const struct tl_roster *roster, struct tl_storage *store,
                     struct tl_location location) {
    struct tl_locations *locations = &roster->self->locations;
    tl_locations_forget(locations, location.id);
    /* The earliest that is no member makes room. */
    for (size_t i = 0; locations->count == TL_LOCATIONS_MAX; i++) {
        uint64_t id = locations->nodes[i].id;
        if (id != roster->self->id && tl_io_find(roster->io, id).id == 0) {
            tl_locations_forget(locations, id);
        }
    }
    tl_locations_put(locations, location);
    return tl_storage_write_locations(store, locations);
}

void tl_roster_introduce(const struct tl_roster *roster, const char *address,
                         struct tl_message message) {
    struct tl_locations locations;
    struct tl_buf encoded = {0};
    tl_roster_locations(roster, &locations);
    tl_put_locations(&encoded, &locations);
    message.kind = TL_MESSAGE_INTRODUCTION;
    message.introduction.locations = tl_buf_str(&encoded);
    tl_self_present(roster->self, address, message);
    tl_buf_free(&encoded);
}

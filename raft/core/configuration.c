#include "raft/core/configuration.h"

#include <endian.h>
#include <xxhash.h>

/* The library's encoding: a format byte and a 64-bit count; then for each member a 64-bit id, an
 * address with its NUL, and a role byte; then padding to 8 bytes. */
enum { ENTRY_FORMAT = 1, WORD_SIZE = 8, ENTRY_HEAD_SIZE = 1 + WORD_SIZE };

bool tl_configuration_is_address(struct tl_str address) {
    for (size_t i = 0; i < address.size; i++) {
        if (address.data[i] <= ' ' || address.data[i] > '~') {
            return false;
        }
    }
    return address.size > 0 && address.size < TL_ADDRESS_SIZE;
}

bool tl_configuration_check_address(struct tl_str address, struct tl_fault *fault) {
    size_t start = address.size;
    while (start > 0 && address.data[start - 1] >= '0' && address.data[start - 1] <= '9') {
        start--;
    }
    unsigned port = 0;
    for (size_t i = start; i < address.size && port <= UINT16_MAX; i++) {
        port = 10 * port + (unsigned)(address.data[i] - '0');
    }
    return (tl_configuration_is_address(address) && start > 1 && address.data[start - 1] == ':' &&
            port > 0 && port <= UINT16_MAX && memchr(address.data, ',', address.size) == NULL) ||
           TL_FAIL(fault, INVALID_ARGUMENT,
                   "\"%.*s\" is not a member's address: write HOST:PORT, without spaces",
                   TL_SHOWN(address));
}

bool tl_configuration_add(struct tl_configuration *conf, uint64_t id, int role,
                          struct tl_str address) {
    if (conf->count == TL_MEMBERS_MAX || role < TL_MEMBER_LEARNER || role > TL_MEMBER_INVITED ||
        !tl_configuration_is_address(address) ||
        tl_configuration_find_address(conf, address) < conf->count ||
        (id != 0 && tl_configuration_find_id(conf, id) < conf->count)) {
        return false;
    }
    struct tl_member *member = &conf->members[conf->count++];
    *member = (struct tl_member){.id = id, .role = role};
    memcpy(member->address, address.data, address.size);
    return true;
}

size_t tl_configuration_find_id(const struct tl_configuration *conf, uint64_t id) {
    size_t place = 0;
    while (place < conf->count && conf->members[place].id != id) {
        place++;
    }
    return place;
}

size_t tl_configuration_find_address(const struct tl_configuration *conf, struct tl_str address) {
    size_t place = 0;
    while (place < conf->count && !tl_str_is(address, conf->members[place].address)) {
        place++;
    }
    return place;
}

bool tl_configuration_complete(const struct tl_configuration *conf) {
    return tl_configuration_find_id(conf, 0) == conf->count;
}

static bool has_voter(const struct tl_configuration *conf) {
    for (size_t i = 0; i < conf->count; i++) {
        if (conf->members[i].role == TL_MEMBER_VOTER) {
            return true;
        }
    }
    return false;
}

bool tl_configuration_same_addresses(const struct tl_configuration *a,
                                     const struct tl_configuration *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        same = strcmp(a->members[i].address, b->members[i].address) == 0;
    }
    return same;
}

uint64_t tl_configuration_digest(const struct tl_configuration *conf) {
    uint64_t ids[TL_MEMBERS_MAX] = {0};
    for (size_t i = 0; i < conf->count; i++) {
        ids[i] = htole64(conf->members[i].id);
    }
    return XXH3_64bits(ids, conf->count * sizeof ids[0]) | 1;
}

const char *tl_configuration_show(const struct tl_configuration *conf,
                                  struct tl_configuration_text *out) {
    size_t size = 0;
    out->text[0] = '\0';
    for (size_t i = 0; i < conf->count; i++) {
        size += (size_t)snprintf(out->text + size, sizeof out->text - size, "%s%s",
                                 i > 0 ? "," : "", conf->members[i].address);
    }
    return out->text;
}

void tl_put_configuration(struct tl_buf *out, const struct tl_configuration *conf) {
    tl_put_uint(out, conf->count);
    for (size_t i = 0; i < conf->count; i++) {
        tl_put_uint(out, conf->members[i].id);
        tl_put_uint(out, (uint64_t)conf->members[i].role);
        tl_put_bytes(out, tl_str_of(conf->members[i].address));
    }
}

void tl_get_configuration(struct tl_reader *in, struct tl_configuration *conf) {
    conf->count = 0;
    uint64_t count = tl_get_bounded(in, TL_MEMBERS_MAX);
    bool valid = true;
    for (uint64_t i = 0; valid && i < count; i++) {
        uint64_t id = tl_get_uint(in);
        int role = (int)tl_get_bounded(in, TL_MEMBER_INVITED);
        valid = tl_configuration_add(conf, id, role, tl_get_bytes(in));
    }
    if (!valid || !has_voter(conf)) {
        *in = (struct tl_reader){.failed = true};
    }
}

static void put_word(struct tl_buf *out, uint64_t word) {
    tl_buf_append(out, &(uint64_t){htole64(word)}, WORD_SIZE);
}

void tl_configuration_to_entry(struct tl_buf *out, const struct tl_configuration *conf) {
    tl_buf_append(out, &(char){ENTRY_FORMAT}, 1);
    put_word(out, conf->count);
    for (size_t i = 0; i < conf->count; i++) {
        const struct tl_member *member = &conf->members[i];
        put_word(out, member->id);
        tl_buf_append(out, member->address, strlen(member->address) + 1);
        tl_buf_append(out, &(char){(char)member->role}, 1);
    }
    tl_buf_append(out, &(uint64_t){0}, -out->size % WORD_SIZE);
}

static uint64_t word_at(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

size_t tl_configuration_from_entry(struct tl_configuration *conf, struct tl_str payload) {
    conf->count = 0;
    if (payload.size < ENTRY_HEAD_SIZE || payload.data[0] != ENTRY_FORMAT) {
        return 0;
    }
    size_t at = ENTRY_HEAD_SIZE;
    for (uint64_t left = word_at(payload.data + 1); left > 0; left--) {
        if (payload.size - at < WORD_SIZE) {
            return 0;
        }
        uint64_t id = word_at(payload.data + at);
        at += WORD_SIZE;
        struct tl_str address = {payload.data + at, strnlen(payload.data + at, payload.size - at)};
        at += address.size + 2;
        if (at > payload.size || !tl_configuration_add(conf, id, payload.data[at - 1], address)) {
            return 0;
        }
    }
    bool valid =
        payload.size - at < WORD_SIZE && has_voter(conf) && tl_configuration_complete(conf);
    return valid ? at : 0;
}

bool tl_configuration_entry_valid(struct tl_str payload) {
    struct tl_configuration conf;
    return tl_configuration_from_entry(&conf, payload) > 0;
}

/* The addresses that the client knows: those that the user gave, and the members that nodes name.
 *
 * A member's address is how its peers reach it, and may mean nothing where the client runs. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

static void append(struct tl_core_addresses *addresses, struct tl_str text, bool given) {
    addresses->all[addresses->count++] = (struct tl_core_address){
        .text = tl_copy(text),
        .given = given,
        .is_member = !given,
        .awaited_ns = TL_NEVER,
        .failed_ns = INT64_MIN,
    };
    addresses->given_count += given;
}

static struct tl_core_address *find(struct tl_core_addresses *addresses, struct tl_str text) {
    for (size_t i = 0; i < addresses->count; i++) {
        if (tl_str_is(text, addresses->all[i].text)) {
            return &addresses->all[i];
        }
    }
    return NULL;
}

struct tl_core_address *tl_core_find_address(struct tl_core *core, const char *text) {
    return find(&core->addresses, tl_str_of(text));
}

const char *tl_core_address(const struct tl_core *core, size_t index) {
    return index < core->addresses.count ? core->addresses.all[index].text : NULL;
}

enum tl_code tl_core_read_addresses(struct tl_core *core, const char *list) {
    for (const char *rest = list;; rest++) {
        rest += strspn(rest, " ");
        struct tl_str address = {rest, strcspn(rest, ",")};
        rest += address.size;
        while (address.size > 0 && address.data[address.size - 1] == ' ') {
            address.size--;
        }
        if (address.size == 0 || core->addresses.count == TL_CORE_GIVEN_MAX) {
            return TL_REFUSE(INVALID_ARGUMENT,
                             "\"%.*s\" is not a list of addresses: write 1 to %d of HOST:PORT, "
                             "separated by commas",
                             TL_SHOWN(tl_str_of(list)), TL_CORE_GIVEN_MAX);
        }
        if (find(&core->addresses, address) == NULL) {
            append(&core->addresses, address, true);
        }
        if (*rest == '\0') {
            return TL_OK;
        }
    }
}

static void release(struct tl_core_address *address) {
    free(address->text);
    tl_result_free(address->answer);
}

void tl_core_addresses_free(struct tl_core *core) {
    for (size_t i = 0; i < core->addresses.count; i++) {
        release(&core->addresses.all[i]);
    }
}

static const msgpack_object_array *members_in(const msgpack_object *answer) {
    const msgpack_object *members = tl_unpack_field(answer, "members");
    return members != NULL && members->type == MSGPACK_OBJECT_ARRAY ? &members->via.array : NULL;
}

static bool read_member(const msgpack_object *member, struct tl_str *text) {
    return tl_unpack_str(member, text) && text->size > 0 && text->size < TL_ADDRESS_SIZE &&
           memchr(text->data, 0, text->size) == NULL;
}

void tl_core_add_members(struct tl_core *core, const msgpack_object *answer) {
    const msgpack_object_array *members = members_in(answer);
    for (size_t i = 0; members != NULL && i < members->size; i++) {
        struct tl_str text;
        if (!read_member(&members->ptr[i], &text)) {
            continue;
        }
        struct tl_core_address *known = find(&core->addresses, text);
        if (known != NULL) {
            known->is_member = true;
        } else if (core->addresses.count < TL_CORE_ADDRESSES_MAX) {
            append(&core->addresses, text, false);
        }
    }
}

static bool lists(const msgpack_object_array *members, const char *address) {
    struct tl_str text;
    for (size_t i = 0; i < members->size; i++) {
        if (read_member(&members->ptr[i], &text) && tl_str_is(text, address)) {
            return true;
        }
    }
    return false;
}

void tl_core_set_members(struct tl_core *core, const msgpack_object *answer) {
    const msgpack_object_array *members = members_in(answer);
    if (members == NULL) {
        return;
    }
    struct tl_core_addresses *addresses = &core->addresses;
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        struct tl_core_address *address = &addresses->all[i];
        address->is_member = lists(members, address->text);
        if (address->given || address->is_member ||
            strcmp(address->text, core->link->address) == 0) {
            addresses->all[kept++] = *address;
        } else {
            release(address);
        }
    }
    addresses->count = kept;
    tl_core_add_members(core, answer);
}

/* Looks out for a cluster that was restored from the client's own while that one still runs.
 *
 * The old cluster knows nothing of it, so the other addresses that the user gave are asked for
 * their `status`. A new client sends no call until they have answered, or have had a short time
 * to. A member's address most likely has that member, so it is given less time and asked less
 * often than an outsider's. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

#define OUTSIDER_PATIENCE_NS TL_SECOND_NS
#define MEMBER_PATIENCE_NS (250 * TL_MILLISECOND_NS)
#define OUTSIDERS_EVERY_NS (10 * TL_SECOND_NS)
#define ALL_EVERY_NS (60 * TL_SECOND_NS)

static bool lists(const msgpack_object *members, const char *address) {
    struct tl_str member;
    for (size_t i = 0; i < members->via.array.size; i++) {
        if (tl_unpack_str(&members->via.array.ptr[i], &member) && tl_str_is(member, address)) {
            return true;
        }
    }
    return false;
}

void tl_core_sort_addresses(struct tl_core *core, const msgpack_object *members) {
    for (size_t i = 0; i < core->search.given_count; i++) {
        core->lookout.is_member[i] = lists(members, core->search.members[i]);
    }
}

void tl_core_end_look(struct tl_core *core) {
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        link->dropped |= link->looks_out;
    }
}

static void look(struct tl_core *core, bool calls_wait) {
    struct tl_core_lookout *lookout = &core->lookout;
    bool all = core->now_ns >= lookout->all_due_ns;
    tl_core_end_look(core);
    for (size_t i = 0; i < core->search.given_count; i++) {
        const char *address = core->search.members[i];
        if ((all || !lookout->is_member[i]) && strcmp(address, core->link->address) != 0) {
            struct tl_core_link *link = tl_core_ask_status(core, address);
            int64_t patience_ns = lookout->is_member[i] ? MEMBER_PATIENCE_NS : OUTSIDER_PATIENCE_NS;
            link->looks_out = true;
            link->awaited_until_ns = calls_wait ? core->now_ns + patience_ns : INT64_MIN;
        }
    }
    lookout->due_ns = core->now_ns + OUTSIDERS_EVERY_NS;
    if (all) {
        lookout->all_due_ns = core->now_ns + ALL_EVERY_NS;
    }
}

void tl_core_look_first(struct tl_core *core) {
    if (tl_core_cluster(core) != NULL && core->now_ns >= core->lookout.all_due_ns) {
        look(core, true);
    }
}

int64_t tl_core_looking_until_ns(const struct tl_core *core) {
    int64_t until_ns = INT64_MIN;
    const struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        if (link->looks_out && !link->dropped) {
            until_ns = tl_max(until_ns, link->awaited_until_ns);
        }
    }
    return until_ns;
}

int64_t tl_core_keep_lookout(struct tl_core *core) {
    if (core->phase != TL_CORE_READY || tl_core_cluster(core) == NULL) {
        return TL_NEVER;
    }
    if (core->now_ns >= core->lookout.due_ns) {
        look(core, false);
    }
    int64_t until_ns = tl_core_looking_until_ns(core);
    return until_ns > core->now_ns ? until_ns : core->lookout.due_ns;
}

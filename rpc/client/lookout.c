/* Looks out for a cluster that was restored from the client's own while that one still runs.
 *
 * The old cluster knows nothing of it, so the addresses that the user gave are probed now and then.
 * A new client opens no session until they have answered, or have had a short time to. A member's
 * address most likely has that member, so it is given less time and asked less often than an
 * outsider's. */
#include "rpc/client/state.h"

#define OUTSIDER_PATIENCE_NS TL_SECOND_NS
#define MEMBER_PATIENCE_NS (250 * TL_MILLISECOND_NS)
#define OUTSIDERS_EVERY_NS (10 * TL_SECOND_NS)
#define ALL_EVERY_NS (60 * TL_SECOND_NS)

int64_t tl_core_looking_until_ns(const struct tl_core *core) {
    int64_t until_ns = INT64_MIN;
    for (size_t i = 0; core->now_ns >= core->lookout.all_due_ns && i < core->addresses.given_count;
         i++) {
        const struct tl_core_address *address = &core->addresses.all[i];
        if (address->finding == TL_CORE_UNKNOWN) {
            int64_t patience_ns = address->is_member ? MEMBER_PATIENCE_NS : OUTSIDER_PATIENCE_NS;
            until_ns = tl_max(until_ns, tl_min(address->awaited_ns, core->now_ns) + patience_ns);
        }
    }
    return until_ns;
}

static void note_look(struct tl_core *core) {
    core->lookout.due_ns = core->now_ns + OUTSIDERS_EVERY_NS;
    if (core->now_ns >= core->lookout.all_due_ns) {
        core->lookout.all_due_ns = core->now_ns + ALL_EVERY_NS;
    }
}

static void end_look(struct tl_core *core) {
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        link->dropped |= link->looks_out;
    }
}

void tl_core_take_over_look(struct tl_core *core) {
    if (core->now_ns < core->lookout.all_due_ns) {
        return;
    }
    end_look(core);
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        const struct tl_core_address *address = tl_core_find_address(core, link->address);
        link->looks_out =
            tl_core_is_probe(core, link) && link->answers == 0 && address != NULL && address->given;
    }
    note_look(core);
}

static void look(struct tl_core *core) {
    bool all = core->now_ns >= core->lookout.all_due_ns;
    end_look(core);
    for (size_t i = 0; i < core->addresses.given_count; i++) {
        const struct tl_core_address *address = &core->addresses.all[i];
        if ((all || !address->is_member) && strcmp(address->text, core->link->address) != 0) {
            tl_core_ask_status(core, address->text)->looks_out = true;
        }
    }
    note_look(core);
}

int64_t tl_core_keep_lookout(struct tl_core *core) {
    if (core->phase != TL_CORE_READY || tl_core_cluster(core) == NULL) {
        return TL_NEVER;
    }
    if (core->now_ns >= core->lookout.due_ns) {
        look(core);
    }
    return core->lookout.due_ns;
}

/* Renews the lease, and notices a node that has frozen with its sockets open.
 *
 * Silence alone proves nothing, since a ping queues behind a `next` that waits for the clock. So a
 * late answer starts a health check: every member is asked for its `status` on a connection of its
 * own. The node is left as soon as one names another leader, or once it has stayed silent through
 * several health checks with nothing to excuse it. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

#define PING_AFTER_NS (400 * TL_MILLISECOND_NS)
#define HEALTH_CHECK_AFTER_NS (400 * TL_MILLISECOND_NS)
#define HEALTH_CHECK_EVERY_NS (200 * TL_MILLISECOND_NS)
#define LIST_EVERY_NS (10 * TL_SECOND_NS)

enum { HEALTH_CHECKS_MAX = 15, PINGS_PER_LEASE = 4 };

static bool is_health_check(const struct tl_core *core, const struct tl_core_link *link) {
    return link != core->link && link->call == NULL && !link->looks_out && !link->dropped;
}

void tl_core_expect(struct tl_core *core) {
    core->pulse.health_check_ns =
        tl_min(core->pulse.health_check_ns, core->now_ns + HEALTH_CHECK_AFTER_NS);
}

void tl_core_heard(struct tl_core *core) {
    core->pulse.quiet_ns = core->now_ns;
    core->pulse.health_check_ns = TL_NEVER;
    core->pulse.health_checks = 0;
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        link->dropped |= is_health_check(core, link);
    }
}

struct tl_core_link *tl_core_ask_status(struct tl_core *core, const char *address) {
    struct tl_core_link *link = tl_core_dial(core, address);
    msgpack_packer packer = tl_packer(&link->out);
    tl_core_pack_head(&packer, ++core->request_id, TL_CORE_STATUS, 0);
    return link;
}

static void ask_once(struct tl_core *core, const char *address) {
    const struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        if (is_health_check(core, link) && strcmp(link->address, address) == 0) {
            return;
        }
    }
    tl_core_ask_status(core, address);
}

/* Patience is counted in health checks and not in time, so a pause of this process blames no node.
 */
static void health_check(struct tl_core *core) {
    if (++core->pulse.health_checks > HEALTH_CHECKS_MAX) {
        tl_core_disconnect(core, "it is silent", UINT64_MAX);
        return;
    }
    core->pulse.health_check_ns = core->now_ns + HEALTH_CHECK_EVERY_NS;
    ask_once(core, core->link->address);
    for (size_t i = 0; i < core->search.member_count; i++) {
        ask_once(core, core->search.members[i]);
    }
}

static int64_t ping_due_ns(const struct tl_core *core) {
    const struct tl_core_pulse *pulse = &core->pulse;
    int64_t due_ns = TL_NEVER;
    if (core->lease_ns > 0) {
        due_ns = pulse->sent_ns + core->lease_ns / PINGS_PER_LEASE;
    }
    bool listening = core->requests != NULL || !TAILQ_EMPTY(&core->subscriptions);
    if (listening && pulse->health_check_ns == TL_NEVER) {
        due_ns = tl_min(due_ns, pulse->quiet_ns + PING_AFTER_NS);
    }
    return due_ns;
}

/* Every member that `hello` named may be replaced while the connection lasts. A `status` does not
 * renew the lease, so it must not put off the next ping. */
static void ask_for_members(struct tl_core *core) {
    int64_t sent_ns = core->pulse.sent_ns;
    if (tl_core_has_room(core)) {
        msgpack_packer packer;
        tl_core_request_new(core, TL_CORE_STATUS, 0, &packer);
    }
    core->pulse.sent_ns = sent_ns;
    core->pulse.listed_ns = core->now_ns;
}

int64_t tl_core_keep_pulse(struct tl_core *core) {
    if (core->now_ns >= core->pulse.health_check_ns) {
        health_check(core);
    }
    if (core->phase != TL_CORE_READY) {
        return TL_NEVER;
    }
    if (core->now_ns >= ping_due_ns(core)) {
        if (tl_core_has_room(core)) {
            msgpack_packer packer;
            tl_core_request_new(core, TL_CORE_PING, 0, &packer);
        }
        core->pulse.sent_ns = core->now_ns;
        tl_core_expect(core);
    }
    if (core->now_ns >= core->pulse.listed_ns + LIST_EVERY_NS) {
        ask_for_members(core);
    }
    return tl_min(ping_due_ns(core), core->pulse.listed_ns + LIST_EVERY_NS);
}

/* A request that may be waiting for the clock, or a long resume, holds up all that are behind it.
 */
static bool is_held_up(const struct tl_core *core) {
    for (const struct tl_core_request *request = core->requests; request != NULL;
         request = request->hh.next) {
        if ((request->method == TL_CORE_NEXT || request->method == TL_CORE_SQL ||
             request->method == TL_CORE_HELLO) &&
            request->waits_until_ns > core->now_ns) {
            return true;
        }
    }
    return false;
}

static void weigh(struct tl_core *core, const char *asked, const struct tl_member_status *status) {
    const char *ours = core->search.leader;
    if (status->leader != NULL && strcmp(status->leader, ours) != 0) {
        tl_core_set_hint(core, tl_str_of(status->leader));
        tl_core_disconnect(core, "it is silent, and another node leads", UINT64_MAX);
    } else if (strcmp(asked, core->link->address) == 0 && strcmp(status->role, "leader") == 0 &&
               is_held_up(core)) {
        core->pulse.health_checks = 0;
    }
}

void tl_core_on_status(struct tl_core *core, struct tl_core_link *link,
                       const struct tl_core_reply *reply, const char *why) {
    link->dropped = true;
    struct tl_owned_result *owned = tl_core_blank_result(core);
    struct tl_failure failure;
    enum tl_code code = TL_OK;
    if (reply == NULL) {
        code = tl_failure_set(&failure, TL_ERR_UNREACHABLE, "%s: %s", link->address, why);
    } else if (reply->error != NULL) {
        code = tl_failure_unpack(&failure, reply->error);
    } else if (!tl_result_unpack_status(owned, reply->result)) {
        code = tl_failure_set(&failure, TL_ERR_PROTOCOL, "%s sent a status of the wrong shape",
                              link->address);
    }
    if (link->call != NULL) {
        tl_core_finish(core, link->call, code != TL_OK ? &failure.error : NULL,
                       code == TL_OK ? &owned->result : NULL);
    } else if (code == TL_OK && tl_core_place_node(core, link->address, owned->result.status) &&
               !link->looks_out) {
        weigh(core, link->address, owned->result.status);
    }
}

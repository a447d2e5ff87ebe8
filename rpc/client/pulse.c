/* Renews the lease, and notices a node that has frozen with its sockets open or lost its leader.
 *
 * Silence alone proves nothing: a ping queues behind a `next` that waits for the clock, and every
 * call waits during an election. So a late answer starts health checks, which probe the node. It is
 * left if it fails them while another node serves, or if its silence goes on with no excuse. */
#include "rpc/client/state.h"

#define PING_AFTER_NS (400 * TL_MILLISECOND_NS)
#define HEALTH_CHECK_MIN_NS (150 * TL_MILLISECOND_NS)
#define HEALTH_CHECK_MAX_NS TL_SECOND_NS
#define UNEXCUSED_MAX_NS (3300 * TL_MILLISECOND_NS)
#define LIST_EVERY_NS (10 * TL_SECOND_NS)

enum {
    PINGS_PER_LEASE = 4,
    ROUND_TRIPS_PER_PROBE = 4, /* with TCP's and TLS's, and one to spare */
    /* One is not enough: a new leader serves a moment before its followers do. */
    STRIKES_MAX = 2,
    /* How many times as patient the client is if leaving would lose the session. */
    BOUND_PATIENCE = 10,
};

static int64_t check_period_ns(const struct tl_core_pulse *pulse) {
    int64_t probe_ns =
        pulse->round_trip_ns != TL_NEVER ? ROUND_TRIPS_PER_PROBE * pulse->round_trip_ns : 0;
    return tl_min(tl_max(probe_ns, HEALTH_CHECK_MIN_NS), HEALTH_CHECK_MAX_NS);
}

void tl_core_expect(struct tl_core *core) {
    struct tl_core_pulse *pulse = &core->pulse;
    pulse->health_check_ns = tl_min(pulse->health_check_ns, core->now_ns + check_period_ns(pulse));
}

void tl_core_stop_pulse(struct tl_core *core) {
    core->pulse.health_check_ns = TL_NEVER;
    core->pulse.checking = false;
    core->pulse.doubted = false;
}

void tl_core_heard(struct tl_core *core) {
    core->pulse.quiet_ns = core->now_ns;
    core->pulse.unexcused_ns = 0;
    if (core->pulse.doubted) {
        return;
    }
    if (core->pulse.checking) {
        tl_core_end_probes(core);
    }
    tl_core_stop_pulse(core);
}

void tl_core_doubt(struct tl_core *core) {
    if (!core->pulse.doubted) {
        core->pulse.doubted = true;
        core->pulse.health_check_ns = core->now_ns;
    }
}

void tl_core_served(struct tl_core *core, const struct tl_core_request *request) {
    core->pulse.round_trip_ns = tl_min(core->pulse.round_trip_ns, core->now_ns - request->sent_ns);
    core->pulse.doubted = false;
    tl_core_heard(core);
}

static void ping(struct tl_core *core) {
    if (tl_core_has_room(core)) {
        msgpack_packer packer;
        core->pulse.ping_id = tl_core_request_new(core, TL_CORE_PING, 0, &packer)->id;
    }
    core->pulse.sent_ns = core->now_ns;
}

/* A request that may be waiting for the clock, or a long resume, holds up all behind it. */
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

/* Whether the node's latest status explains its silence. */
static bool take_excuse(struct tl_core *core, const struct tl_core_address *own) {
    enum tl_core_finding finding = tl_core_finding_of(core, own);
    if (finding != TL_CORE_SERVES) {
        return finding == TL_CORE_LEADERLESS;
    }
    const struct tl_member_status *status = own->answer->status;
    bool electing = status->term > core->pulse.term || status->leader == NULL;
    core->pulse.term = tl_max(core->pulse.term, status->term);
    return electing || is_held_up(core);
}

/* Behind a balancer the other node has the same address: a later probe has passed the `stuck`. */
static bool another_serves(const struct tl_core *core, const struct tl_core_address *own,
                           const struct tl_core_link *stuck) {
    for (size_t i = 0; i < core->addresses.count; i++) {
        const struct tl_core_address *address = &core->addresses.all[i];
        if (tl_core_finding_of(core, address) == TL_CORE_SERVES &&
            (address != own || (stuck != NULL && own->asked_ns > stuck->asked_ns))) {
            return true;
        }
    }
    return false;
}

/* Patience is counted in checks and not in time, so a pause of this process blames no node. */
static void health_check(struct tl_core *core) {
    struct tl_core_pulse *pulse = &core->pulse;
    if (!pulse->checking) {
        pulse->checking = true;
        pulse->unexcused_ns = 0;
        tl_core_end_probes(core);
    }
    struct tl_core_address *own = tl_core_find_address(core, core->link->address);
    const struct tl_core_link *stuck = tl_core_unanswered_probe(core, own);
    enum tl_core_finding finding = tl_core_finding_of(core, own);
    bool fails = stuck != NULL || finding == TL_CORE_DOWN || finding == TL_CORE_STRANGER ||
                 finding == TL_CORE_LEADERLESS;
    pulse->strikes = fails && another_serves(core, own, stuck) ? pulse->strikes + 1 : 0;
    pulse->unexcused_ns =
        stuck == NULL && take_excuse(core, own) ? 0 : pulse->unexcused_ns + check_period_ns(pulse);

    unsigned patience = tl_core_is_bound_to_link(core) ? BOUND_PATIENCE : 1;
    if (pulse->strikes >= patience * STRIKES_MAX) {
        tl_core_disconnect(core, "it does not serve, and another node does", UINT64_MAX);
        return;
    }
    if (pulse->unexcused_ns > patience * UNEXCUSED_MAX_NS) {
        tl_core_disconnect(core, "it is silent", UINT64_MAX);
        return;
    }
    pulse->health_check_ns = core->now_ns + check_period_ns(pulse);
    for (size_t i = 0; i < core->addresses.count; i++) {
        if (fails || &core->addresses.all[i] == own) {
            tl_core_keep_probing(core, &core->addresses.all[i]);
        }
    }
    if (pulse->doubted && tl_core_request_find(core, pulse->ping_id) == NULL) {
        ping(core);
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
        ping(core);
        tl_core_expect(core);
    }
    if (core->now_ns >= core->pulse.listed_ns + LIST_EVERY_NS) {
        ask_for_members(core);
    }
    return tl_min(ping_due_ns(core), core->pulse.listed_ns + LIST_EVERY_NS);
}

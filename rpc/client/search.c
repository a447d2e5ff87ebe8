/* Chooses the node to open the session on.
 *
 * The addresses are probed side by side, and the nearest node that serves is taken. The leader
 * saves a hop, so it is taken if it is about as near. An address that the user gave comes before
 * any that was learnt, since it may be a proxy's or a balancer's, or the only way in. */
#include <stdio.h>

#include "rpc/client/state.h"

/* The pause before an address is tried again. It grows with the length of the search, and grows
 * longest with no call waiting. */
#define PAUSE_MIN_NS (10 * TL_MILLISECOND_NS)
#define PAUSE_BUSY_MAX_NS (50 * TL_MILLISECOND_NS)
#define PAUSE_IDLE_MAX_NS (500 * TL_MILLISECOND_NS)

/* How long an address is waited for while one of a worse rank could be used. */
#define HEAD_START_NS (250 * TL_MILLISECOND_NS)
/* How long an address must be silent before calls fail because of what the others say. */
#define VERDICT_AFTER_NS TL_SECOND_NS

/* How long the leader has to prove near once another node serves, and what is near: a quarter more
 * than the nearest node's round trip, and this. */
#define LEADER_WAIT_NS (20 * TL_MILLISECOND_NS)
#define LEADER_MARGIN_NS (TL_MILLISECOND_NS / 2)

enum { RANK_OF_LEARNT = 2, RANK_OF_REFUSING = 1 << 20 };

void tl_core_note_trouble(struct tl_core *core, const char *address, const char *why) {
    snprintf(core->search.trouble, sizeof core->search.trouble, "%.200s: %.300s", address, why);
}

/* Lower is better. Failures count so that a node that serves only in name is not chosen forever.
 * One that refuses `status` is the last resort, since its answer to `hello` will say why. */
static int64_t rank_of(const struct tl_core_address *address) {
    return (int64_t)address->failures + (address->given ? 0 : RANK_OF_LEARNT) +
           (address->finding == TL_CORE_REFUSES ? RANK_OF_REFUSING : 0);
}

/* Each refusal lowers a node's rank, so after this many the learnt addresses have had a turn. */
bool tl_core_may_find_room(struct tl_core *core) {
    const struct tl_core_addresses *addresses = &core->addresses;
    size_t turns = addresses->count + (RANK_OF_LEARNT + 1) * addresses->given_count;
    core->search.full = (core->search.full + 1) % turns;
    return core->search.full != 0;
}

static bool is_usable(const struct tl_core *core, const struct tl_core_address *address) {
    enum tl_core_finding finding = tl_core_finding_of(core, address);
    return finding == TL_CORE_SERVES || finding == TL_CORE_REFUSES;
}

/* Until when an address that has yet to answer is expected to; otherwise INT64_MIN. */
static int64_t expected_until_ns(const struct tl_core *core, const struct tl_core_address *address,
                                 int64_t patience_ns) {
    return address->finding == TL_CORE_UNKNOWN
               ? tl_min(address->awaited_ns, core->now_ns) + patience_ns
               : INT64_MIN;
}

static int64_t all_expected_until_ns(const struct tl_core *core, size_t count,
                                     int64_t patience_ns) {
    int64_t until_ns = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        until_ns = tl_max(until_ns, expected_until_ns(core, &core->addresses.all[i], patience_ns));
    }
    return until_ns;
}

static int64_t rested_ns(const struct tl_core *core, const struct tl_core_address *address) {
    int64_t longest_ns = TAILQ_EMPTY(&core->queue) ? tl_min(core->lease_ns / 4, PAUSE_IDLE_MAX_NS)
                                                   : PAUSE_BUSY_MAX_NS;
    int64_t searched_ns = tl_sub_clamped(address->failed_ns, core->search.began_ns);
    return address->failed_ns + tl_max(PAUSE_MIN_NS, tl_min(searched_ns, longest_ns));
}

/* Returns when the next is due. */
static int64_t send_probes(struct tl_core *core, size_t from, size_t to) {
    int64_t due_ns = TL_NEVER;
    for (size_t i = from; i < to; i++) {
        struct tl_core_address *address = &core->addresses.all[i];
        if (tl_core_finding_of(core, address) != TL_CORE_SERVES) {
            int64_t next_ns = rested_ns(core, address);
            due_ns = tl_min(due_ns,
                            core->now_ns < next_ns ? next_ns : tl_core_keep_probing(core, address));
        }
    }
    return due_ns;
}

static struct tl_core_address *nearest_of_best_rank(struct tl_core *core) {
    struct tl_core_address *best = NULL;
    for (size_t i = 0; i < core->addresses.count; i++) {
        struct tl_core_address *address = &core->addresses.all[i];
        if (is_usable(core, address) &&
            (best == NULL || rank_of(address) < rank_of(best) ||
             (rank_of(address) == rank_of(best) && address->round_trip_ns < best->round_trip_ns))) {
            best = address;
        }
    }
    return best;
}

/* Until when `address` may yet turn out to be of a better rank than `best`, and to serve. */
static int64_t head_start_ns(const struct tl_core *core, const struct tl_core_address *address,
                             const struct tl_core_address *best) {
    if (rank_of(address) >= rank_of(best)) {
        return INT64_MIN;
    }
    int64_t until_ns = best->found_ns + HEAD_START_NS;
    return tl_core_finding_of(core, address) == TL_CORE_LEADERLESS
               ? until_ns
               : tl_min(until_ns, expected_until_ns(core, address, HEAD_START_NS));
}

static bool leads(const struct tl_core *core, const struct tl_core_address *address) {
    return tl_core_finding_of(core, address) == TL_CORE_SERVES &&
           strcmp(address->answer->status->role, "leader") == 0;
}

/* Returns the address to take once `*due_ns` has come, if no better one has answered by then. */
static struct tl_core_address *choose(struct tl_core *core, int64_t *due_ns) {
    struct tl_core_address *best = nearest_of_best_rank(core);
    if (best == NULL) {
        return NULL;
    }
    struct tl_core_address *near_leader = NULL;
    bool leader_possible = false;
    *due_ns = INT64_MIN;
    for (size_t i = 0; i < core->addresses.count; i++) {
        struct tl_core_address *address = &core->addresses.all[i];
        *due_ns = tl_max(*due_ns, head_start_ns(core, address, best));
        if (rank_of(address) != rank_of(best)) {
            continue;
        }
        leader_possible |=
            leads(core, address) || expected_until_ns(core, address, HEAD_START_NS) > core->now_ns;
        if (near_leader == NULL && leads(core, address) &&
            address->round_trip_ns - best->round_trip_ns <=
                best->round_trip_ns / 4 + LEADER_MARGIN_NS) {
            near_leader = address;
        }
    }
    if (near_leader == NULL && leader_possible) {
        *due_ns = tl_max(*due_ns, best->found_ns + LEADER_WAIT_NS);
    }
    return near_leader != NULL ? near_leader : best;
}

static void settle_on(struct tl_core *core, struct tl_core_address *address) {
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        if (tl_core_is_probe(core, link) && link->answers > 0 &&
            strcmp(link->address, address->text) == 0) {
            break;
        }
    }
    bool said_it_serves = address->finding == TL_CORE_SERVES;
    core->pulse.round_trip_ns = said_it_serves ? address->round_trip_ns : TL_NEVER;
    address->failures += address->finding != TL_CORE_UNKNOWN; /* until `hello` succeeds */
    tl_core_greet(core, link != NULL ? link : tl_core_dial(core, address->text));
    tl_core_take_over_look(core);
    tl_core_end_probes(core);
}

/* A client that has never reached a node is most likely set up wrongly if TLS refused one, or
 * a port speaks another protocol. Later, such a refusal is a node's mishap, and is waited out. */
static bool judge_refusal(struct tl_core *core) {
    struct tl_core_search *search = &core->search;
    if (search->refusal[0] == '\0' || search->reached_ns != INT64_MIN) {
        return false;
    }
    struct tl_failure failure;
    tl_failure_set(&failure, TL_ERR_UNREACHABLE, "%s", search->refusal);
    search->refusal[0] = '\0';
    tl_core_fail_all(core, &core->queue, &failure.error);
    return true;
}

/* No address is usable. Fails the calls if waiting is of no use, and returns when to ask again. */
static int64_t judge(struct tl_core *core) {
    int64_t due_ns = all_expected_until_ns(core, core->addresses.count, VERDICT_AFTER_NS);
    if (core->now_ns < due_ns) {
        return due_ns;
    }
    if (tl_core_judge_strangers(core) || judge_refusal(core)) {
        tl_core_forget_findings(core);
        return core->now_ns;
    }
    return TL_NEVER;
}

static int64_t search_all(struct tl_core *core) {
    const struct tl_core_addresses *addresses = &core->addresses;
    int64_t due_ns = send_probes(core, 0, addresses->given_count);
    int64_t looking_until_ns = tl_core_looking_until_ns(core);
    if (core->now_ns < looking_until_ns) {
        return tl_min(due_ns, looking_until_ns);
    }
    tl_core_meet_cluster(core);
    int64_t chosen_ns = TL_NEVER;
    struct tl_core_address *chosen = choose(core, &chosen_ns);
    if (core->now_ns >= chosen_ns) {
        settle_on(core, chosen);
        return TL_NEVER;
    }
    if (chosen == NULL || rank_of(chosen) >= RANK_OF_LEARNT) {
        int64_t learnt_ns = all_expected_until_ns(core, addresses->given_count, HEAD_START_NS);
        due_ns = tl_min(due_ns, core->now_ns < learnt_ns
                                    ? learnt_ns
                                    : send_probes(core, addresses->given_count, addresses->count));
    }
    return tl_min(due_ns, chosen != NULL ? chosen_ns : judge(core));
}

int64_t tl_core_seek(struct tl_core *core) {
    if (core->session.lost) {
        struct tl_failure failure;
        tl_core_fail_all(core, &core->queue, tl_core_session_lost(&failure));
        tl_core_fail_all(core, &core->subscriptions, &failure.error);
    }
    if (core->phase != TL_CORE_SEEKING) {
        return TL_NEVER;
    }
    /* A new leader holds back compaction until a leased session returns, even an idle one. */
    if (TAILQ_EMPTY(&core->queue) && core->session.id == 0) {
        tl_core_end_probes(core);
        return TL_NEVER;
    }
    core->search.began_ns = tl_min(core->search.began_ns, core->now_ns);
    struct tl_core_address *only = &core->addresses.all[0];
    if (core->addresses.count > 1 || only->finding != TL_CORE_UNKNOWN ||
        only->awaited_ns != TL_NEVER) {
        return search_all(core);
    }
    /* With nothing to choose from, a probe would only cost a round trip. */
    if (core->now_ns < rested_ns(core, only)) {
        return rested_ns(core, only);
    }
    settle_on(core, only);
    return TL_NEVER;
}

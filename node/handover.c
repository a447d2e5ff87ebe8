#include "base/log.h"
#include "node/internal.h"

#define LEAVING_MAX_NS (2 * TL_SECOND_NS)

/* For clients to get their answers, and to hear that they must go elsewhere. */
#define LINGER_NS (100 * TL_MILLISECOND_NS)

/* A voter that is further behind would keep requests waiting while it catches up. */
enum { LAG_MAX = 256 };

static bool may_succeed(const struct tl_member_state *member) {
    return member->votes && member->able && !member->leads && member->lag <= LAG_MAX;
}

static bool is_wanted(const struct tl_member_state *member, const char *address) {
    return address[0] == '\0' || strcmp(member->address, address) == 0;
}

static bool check_successor(const struct tl_node *node, const char *address,
                            struct tl_fault *fault) {
    struct tl_member_list list;
    tl_replica_members(node->replica, &list);
    const struct tl_member_state *found = NULL;
    for (size_t i = 0; i < list.count; i++) {
        if (is_wanted(&list.members[i], address)) {
            found = &list.members[i];
            if (may_succeed(found)) {
                return true;
            }
        }
    }
    if (found == NULL || address[0] == '\0') {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "no other voter is reachable and up to date, so none can take over");
    }
    return TL_FAIL(fault, INVALID_ARGUMENT, "%s cannot take over, because it %s", address,
                   !found->votes       ? "does not vote yet"
                   : !found->reachable ? "is not reachable"
                   : !found->able      ? "is stopping, or its disk is stalled"
                                       : "is still catching up");
}

bool tl_handover_begin(struct tl_node *node, const char *address, struct tl_fault *fault) {
    struct tl_handover *handover = &node->handover;
    address = address != NULL ? address : "";
    if (handover->phase != TL_HANDOVER_NONE) {
        return address[0] == '\0' || strcmp(address, handover->successor) == 0 ||
               TL_FAIL(fault, IN_USE, "leadership is being handed over already: try again");
    }
    if (!check_successor(node, address, fault)) {
        return false;
    }
    handover->phase = TL_HANDOVER_DRAINING;
    snprintf(handover->successor, sizeof handover->successor, "%s", address);
    handover->leader_epoch = node->leader_epoch;
    handover->batch = 0;
    tl_replica_waive_lease(node->replica, true);
    handover->read_index = tl_replica_request_read_index(node->replica);
    handover->until_ns = tl_node_time_ns(node) + tl_node_election_timeout_ns(node);
    node->frontend.scheduler.suspended = true;
    return true;
}

/* If any successor will do, the one with the highest priority has the first half of the time to
 * itself. That saves a second handover. */
static const char *choose_successor(struct tl_node *node, const struct tl_member_list *list,
                                    int64_t now_ns) {
    const struct tl_handover *handover = &node->handover;
    bool may_choose = handover->successor[0] == '\0' &&
                      handover->until_ns - now_ns > tl_node_election_timeout_ns(node) / 2;
    const struct tl_member_state *favourite = may_choose ? tl_priority_favourite(node, list) : NULL;
    return favourite != NULL ? favourite->address : handover->successor;
}

bool tl_handover_is_unsettled(const struct tl_node *node) {
    return tl_node_is_holding(node) || tl_replica_committed(node->replica) < node->handover.batch;
}

static void ask_if_drained(struct tl_node *node, int64_t now_ns) {
    struct tl_handover *handover = &node->handover;
    /* Not in tl_handover_begin(), which a request of the engine's may call. */
    if (handover->batch == 0) {
        handover->batch = tl_engine_set_parting(node->engine, true);
    }
    if (tl_handover_is_unsettled(node) || !tl_replica_can_propose(node->replica)) {
        return;
    }
    struct tl_member_list list;
    tl_replica_members(node->replica, &list);
    const char *successor = choose_successor(node, &list, now_ns);
    for (size_t i = 0; i < list.count; i++) {
        const struct tl_member_state *member = &list.members[i];
        struct tl_fault fault;
        if (is_wanted(member, successor) && may_succeed(member) && member->lag == 0 &&
            member->round >= handover->read_index && !member->promised &&
            tl_replica_transfer(node->replica, member->address, &fault)) {
            tl_log(TL_LOG_INFO, "handing leadership over to %s", member->address);
            handover->phase = TL_HANDOVER_ASKED;
            return;
        }
    }
}

static void end(struct tl_node *node) {
    node->handover.phase = TL_HANDOVER_NONE;
    tl_replica_waive_lease(node->replica, false);
}

static void advance(struct tl_node *node, int64_t now_ns) {
    struct tl_handover *handover = &node->handover;
    if (node->leader_epoch != handover->leader_epoch) {
        end(node);
    } else if (handover->phase == TL_HANDOVER_ASKED ? !tl_replica_is_transferring(node->replica)
                                                    : now_ns >= handover->until_ns) {
        tl_log(TL_LOG_WARNING, "no other member took over in time, so this one goes on leading");
        tl_engine_set_parting(node->engine, false);
        end(node);
    } else if (handover->phase == TL_HANDOVER_DRAINING) {
        ask_if_drained(node, now_ns);
    }
}

/* Otherwise a successor could not serve either. */
static bool others_are_majority(const struct tl_node *node) {
    struct tl_member_list list;
    tl_replica_members(node->replica, &list);
    size_t voters = 0;
    size_t able = 0;
    for (const struct tl_member_state *member = list.members; member < list.members + list.count;
         member++) {
        voters += member->votes;
        able += member->votes && member->able && !member->leads;
    }
    return able > voters / 2;
}

/* Returns whether the node may stop now. */
static bool prepare_to_leave(struct tl_node *node, int64_t now_ns) {
    struct tl_handover *handover = &node->handover;
    struct tl_fault fault;
    if (node->engine != NULL) {
        return !others_are_majority(node) || !tl_handover_begin(node, NULL, &fault);
    }
    if (tl_node_is_activating(node)) {
        return false;
    }
    /* A successor may need this node's vote. */
    handover->leave_ns = tl_min(handover->leave_ns, now_ns + LINGER_NS);
    return node->frontend.connection_count == 0 && !tl_replica_is_transferring(node->replica);
}

void tl_handover_run(struct tl_node *node) {
    struct tl_handover *handover = &node->handover;
    if (handover->phase == TL_HANDOVER_NONE && !node->leaving) {
        return;
    }
    int64_t now_ns = tl_node_time_ns(node);
    if (handover->phase != TL_HANDOVER_NONE) {
        advance(node, now_ns);
    }
    if (node->leaving && !handover->left &&
        (now_ns >= handover->leave_ns || prepare_to_leave(node, now_ns))) {
        handover->left = true;
    }
    node->frontend.scheduler.suspended = handover->phase != TL_HANDOVER_NONE;
}

int64_t tl_handover_deadline_ns(const struct tl_node *node) {
    const struct tl_handover *handover = &node->handover;
    if (handover->left || (handover->phase == TL_HANDOVER_DRAINING && handover->batch == 0)) {
        return 0;
    }
    return tl_min(node->leaving ? handover->leave_ns : TL_NEVER,
                  handover->phase == TL_HANDOVER_DRAINING ? handover->until_ns : TL_NEVER);
}

void tl_node_begin_leaving(struct tl_node *node) {
    if (!node->leaving) {
        node->leaving = true;
        node->handover.leave_ns = tl_node_time_ns(node) + LEAVING_MAX_NS;
        tl_replica_part(node->replica);
        tl_gateway_leave(node->gateway);
    }
}

bool tl_node_has_left(const struct tl_node *node) {
    return node->handover.left;
}

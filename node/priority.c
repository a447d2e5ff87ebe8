#include <stdio.h>

#include "base/log.h"
#include "node/backend.h"
#include "rpc/frontend/link.h"

#define PROBATION_MIN_NS (10 * TL_SECOND_NS)
/* A member that has led for so long starts afresh. */
#define PROVEN_NS (600 * TL_SECOND_NS)
/* How long an operator's choice of leader stands against priorities. */
#define ORDER_NS (600 * TL_SECOND_NS)
/* How long a handover is put off for work that it would fail. */
#define PUT_OFF_MAX_NS (60 * TL_SECOND_NS)

enum {
    LOOKS_PER_TIMEOUT = 2,
    TIMEOUTS_PER_PROBATION = 10,
    SILENCES_PER_PATIENCE = 3,
    DOUBLINGS_MAX = 6,
    /* A new leader has heard every voter by the first. Both are within the gateways' patience. */
    TRIAL_FROM_TIMEOUTS = 3,
    TRIAL_UNTIL_TIMEOUTS = 6,
};

static int64_t first_probation_ns(const struct tl_node *node) {
    return tl_max(PROBATION_MIN_NS, TIMEOUTS_PER_PROBATION * tl_node_election_timeout_ns(node));
}

/* A member that is new takes the place of the one that has been out of sight longest. */
static struct tl_standing *standing_of(struct tl_node *node, const char *address) {
    struct tl_standing *all = node->priority.standings;
    struct tl_standing *found = all;
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        if (strcmp(all[i].address, address) == 0) {
            found = &all[i];
            break;
        }
        found = all[i].noted_ns < found->noted_ns ? &all[i] : found;
    }
    if (strcmp(found->address, address) != 0) {
        *found = (struct tl_standing){0};
        snprintf(found->address, sizeof found->address, "%s", address);
    }
    found->noted_ns = tl_node_time_ns(node);
    return found;
}

static void note_incumbent(struct tl_node *node, const char *address, int64_t now_ns) {
    struct tl_priority *priority = &node->priority;
    if (strcmp(priority->incumbent, address) == 0) {
        return;
    }
    if (priority->incumbent[0] != '\0') {
        struct tl_standing *former = standing_of(node, priority->incumbent);
        former->doublings = now_ns - priority->incumbent_ns >= PROVEN_NS
                                ? 0
                                : (unsigned)tl_min(former->doublings + 1, DOUBLINGS_MAX);
    }
    snprintf(priority->incumbent, sizeof priority->incumbent, "%s", address);
    priority->incumbent_ns = now_ns;
}

/* Or NULL. That of a host that has died lingers, so this takes the newest, and none that is silent.
 */
static const struct tl_link *link_of(const struct tl_node *node,
                                     const struct tl_member_state *member) {
    int64_t since_ns =
        tl_node_time_ns(node) - node->frontend.limits.times.patience_ns / SILENCES_PER_PATIENCE;
    const struct tl_link *link;
    LIST_FOREACH (link, &node->frontend.links, in_frontend) {
        if (!member->invited && link->member.id == member->id && link->phase == TL_LINK_OPENED &&
            link->conn->state == TL_CONNECTION_OPEN && link->heard_ns >= since_ns) {
            break;
        }
    }
    return link;
}

bool tl_priority_of(const struct tl_node *node, const struct tl_member_state *member,
                    uint32_t *priority) {
    const struct tl_link *link = link_of(node, member);
    *priority = member->leads  ? node->config.leader_priority
                : link != NULL ? link->member.candidacy.priority
                               : 0;
    return member->leads || link != NULL;
}

/* A healthy voter has stored all that was committed at the last look. One more entry may be in
 * flight. */
static void note_health(struct tl_node *node, const struct tl_member_list *list, int64_t now_ns) {
    uint64_t lag_max = node->status.applied_index - node->priority.looked_index + 1;
    for (const struct tl_member_state *member = list->members; member < list->members + list->count;
         member++) {
        if (!member->votes || !member->able || member->lag > lag_max ||
            link_of(node, member) == NULL) {
            standing_of(node, member->address)->ailing_ns = now_ns;
        }
    }
}

/* A link lasts no longer than its member's process, or this leader epoch. */
static bool has_served_probation(struct tl_node *node, const struct tl_member_state *member) {
    const struct tl_link *link = link_of(node, member);
    if (link == NULL || !member->votes || !member->able) {
        return false;
    }
    const struct tl_standing *standing = standing_of(node, member->address);
    return tl_node_time_ns(node) - tl_max(standing->ailing_ns, link->opened_ns) >=
           first_probation_ns(node) << standing->doublings;
}

const struct tl_member_state *tl_priority_favourite(struct tl_node *node,
                                                    const struct tl_member_list *list) {
    const struct tl_member_state *favourite = NULL;
    uint32_t highest = 0;
    for (const struct tl_member_state *member = list->members; member < list->members + list->count;
         member++) {
        uint32_t priority;
        if (tl_priority_of(node, member, &priority) && priority > highest &&
            has_served_probation(node, member)) {
            favourite = member;
            highest = priority;
        }
    }
    return favourite;
}

static uint32_t count_reached(const struct tl_member_list *list) {
    uint32_t reached = 0;
    for (size_t i = 0; i < list->count; i++) {
        reached += list->members[i].votes && list->members[i].reachable;
    }
    return reached;
}

static void leave_note(struct tl_node *node, struct tl_handover_note note) {
    node->priority.handed_term = tl_node_cluster(node)->term;
    node->priority.note = note;
}

void tl_priority_note_order(struct tl_node *node) {
    leave_note(node, (struct tl_handover_note){.ordered = true});
}

struct tl_candidacy tl_priority_candidacy(const struct tl_node *node, uint64_t term) {
    const struct tl_priority *priority = &node->priority;
    return (struct tl_candidacy){node->config.leader_priority, term == priority->handed_term + 1
                                                                   ? priority->note
                                                                   : (struct tl_handover_note){0}};
}

void tl_priority_greet(struct tl_node *node, const struct tl_member_proof *member) {
    if (member->candidacy.note.ordered) {
        node->priority.ordered_term = member->term;
    }
}

/* This leader's predecessor could not see whether it is cut off from some third voter, whose
 * clients would then have no leader. */
static void hand_back_if_worse(struct tl_node *node, const struct tl_member_list *list) {
    for (const struct tl_member_state *member = list->members; member < list->members + list->count;
         member++) {
        const struct tl_link *link = link_of(node, member);
        struct tl_fault fault;
        if (link != NULL && count_reached(list) < link->member.candidacy.note.reached &&
            tl_handover_begin(node, member->address, &fault)) {
            tl_log(TL_LOG_WARNING, "this node reaches fewer voters than %s did, so it hands back",
                   member->address);
        }
    }
}

static void draw(struct tl_node *node, const struct tl_member_list *list, int64_t now_ns) {
    const struct tl_member_state *favourite = tl_priority_favourite(node, list);
    bool is_ordered = node->priority.ordered_term == node->status.term &&
                      now_ns - node->priority.incumbent_ns < ORDER_NS;
    uint32_t priority;
    if (is_ordered || favourite == NULL || !tl_priority_of(node, favourite, &priority) ||
        priority <= node->config.leader_priority) {
        node->priority.undue_ns = now_ns;
        return;
    }
    if (now_ns - node->priority.undue_ns < PUT_OFF_MAX_NS && tl_node_has_long_work(node)) {
        return;
    }
    struct tl_fault fault;
    if (tl_handover_begin(node, favourite->address, &fault)) {
        tl_log(TL_LOG_INFO, "%s is healthy, and its leader priority of %u is above this node's %u",
               favourite->address, priority, node->config.leader_priority);
        leave_note(node, (struct tl_handover_note){.reached = count_reached(list)});
        note_incumbent(node, favourite->address, now_ns);
    }
}

static void look_as_leader(struct tl_node *node, int64_t now_ns) {
    struct tl_priority *priority = &node->priority;
    struct tl_member_list list;
    tl_replica_members(node->replica, &list);
    note_incumbent(node, node->status.address, now_ns);
    note_health(node, &list, now_ns);
    priority->note = (struct tl_handover_note){0}; /* of a handover that has failed */
    int64_t led_timeouts = (now_ns - priority->incumbent_ns) / tl_node_election_timeout_ns(node);
    if (led_timeouts >= TRIAL_FROM_TIMEOUTS && led_timeouts < TRIAL_UNTIL_TIMEOUTS) {
        hand_back_if_worse(node, &list);
    } else {
        draw(node, &list, now_ns);
    }
}

/* It needs no deadline, since the replica's ticks run the node far more often than it looks. */
void tl_priority_run(struct tl_node *node, int64_t now_ns) {
    struct tl_priority *priority = &node->priority;
    if (now_ns < priority->next_look_ns || node->handover.phase != TL_HANDOVER_NONE ||
        node->leaving) {
        return;
    }
    priority->next_look_ns = now_ns + tl_node_election_timeout_ns(node) / LOOKS_PER_TIMEOUT;
    const struct tl_cluster_state *cluster = tl_node_cluster(node);
    if (cluster->leading) {
        look_as_leader(node, now_ns);
    } else if (cluster->serves && cluster->leader != NULL) {
        note_incumbent(node, cluster->leader, now_ns);
    }
    priority->looked_index = node->status.applied_index;
}

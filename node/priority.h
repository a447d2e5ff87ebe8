/* Draws the leadership to the healthy voter with the highest `--leader-priority`.
 *
 * A member states its priority when it opens its link. The leader watches each linked voter, and
 * hands over to one that outranks it and has been healthy for its whole probation. Every node
 * doubles the probation of a member that it sees fail to take the leadership, or to keep it. So
 * whoever leads next is as wary, and a member that keeps failing is tried ever more rarely.
 *
 * This chooses only when to begin a handover, and to whom. Safety does not depend on it. */
#ifndef TL_NODE_PRIORITY_H
#define TL_NODE_PRIORITY_H

#include "node/node.h"

/* What this node has seen of another member. */
struct tl_standing {
    char address[TL_ADDRESS_SIZE];
    int64_t noted_ns;   /* when it was last looked at */
    int64_t ailing_ns;  /* when this node, as leader, last found it unhealthy */
    unsigned doublings; /* of its probation */
};

/* Zeroed is a node that has just started. */
struct tl_priority {
    struct tl_standing standings[TL_MEMBERS_MAX];
    int64_t next_look_ns;
    uint64_t looked_index; /* what was applied at the last look */

    /* The member that leads or has been asked to, this node included, and since when. */
    char incumbent[TL_ADDRESS_SIZE];
    int64_t incumbent_ns;

    int64_t undue_ns;      /* when this node, as leader, last had nobody to hand over to */
    uint64_t ordered_term; /* in which this node leads by an operator's order */

    /* For the leader of the term after `handed_term`, to whom this node hands over. */
    uint64_t handed_term;
    struct tl_handover_note note;
};

/* Call in each run of the node, before tl_handover_run(). */
void tl_priority_run(struct tl_node *node, int64_t now_ns);

/* The handover that has just begun is an operator's, so its outcome is to stand for a while. */
void tl_priority_note_order(struct tl_node *node);

/* What this node tells the leader of `term`. */
struct tl_candidacy tl_priority_candidacy(const struct tl_node *node, uint64_t term);

/* The rest is only for a leader epoch. */

/* The member has opened its link. */
void tl_priority_greet(struct tl_node *node, const struct tl_member_proof *member);

/* Returns false if the member has no link, on which it would have said. */
bool tl_priority_of(const struct tl_node *node, const struct tl_member_state *member,
                    uint32_t *priority);

/* The other voter with the highest priority above 0 that has served its probation; or NULL. */
const struct tl_member_state *tl_priority_favourite(struct tl_node *node,
                                                    const struct tl_member_list *list);

#endif

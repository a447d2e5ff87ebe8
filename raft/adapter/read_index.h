/* The read index (dissertation, section 6.4): a leader confirms that it still leads, in rounds of
 * probes that the voters ack from memory.
 *
 * A round is confirmed when a majority, the leader included, has acked its number with the leader's
 * term. No later leader can have been elected before that round began. One round is in flight at a
 * time, and it allocates nothing.
 *
 * The voters are those of the leader's latest configuration, committed or not. It differs by at
 * most one member from the committed one, so its majorities meet those that could elect another
 * leader (section 4.1). Learners are probed too, and never counted.
 *
 * While rounds follow each other closely, most go only to the majority that confirmed the last. The
 * others get the latest at short intervals, and so take the place of one that stalls.
 *
 * Probes and acks bypass the write barrier. They also count as Raft's heartbeats while the sender's
 * disk is not overdue, so a long write causes no election and a hung one does. */
#ifndef TL_RAFT_ADAPTER_READ_INDEX_H
#define TL_RAFT_ADAPTER_READ_INDEX_H

#include "raft/adapter/io.h"
#include "raft/adapter/leader_lease.h"
#include "raft/core/wall_clock.h"

/* Any member can learn that it has applied all that was committed when it asked. It draws a ticket,
 * and shows its latest in every ack. The leader grants a ticket once a round that began after it
 * saw the ticket is confirmed. Its probes then return the ticket with its commit index, and the
 * member waits until it has applied that much. A leader does the same without messages. */

/* What a leader keeps for one member. Zeroed is empty. */
struct tl_read_grant {
    uint64_t shown;   /* the latest ticket */
    uint64_t pending; /* the one that waits for `round`, or 0 */
    uint64_t round;
    uint64_t granted;
};

/* What a member keeps. Its tickets rise, so each stands for the earlier ones too. */
struct tl_read_tickets {
    uint64_t drawn;
    uint64_t granted, index;
    uint64_t served; /* its index has been applied */
};

bool tl_read_tickets_is_served(const struct tl_read_tickets *tickets, uint64_t ticket,
                               uint64_t applied);

/* A member's latest ack. */
struct tl_ack {
    uint64_t id;
    uint64_t round;
    int64_t heard_ns;
    int64_t wall_offset_ns;
    bool stalled; /* or it is about to stop */
    bool promised;
    bool confirmed; /* it was of the majority that confirmed the last round */
    struct tl_read_grant read;
};

struct tl_read_index {
    struct tl_io *io;
    uint64_t incarnation; /* tells this process's round numbers from those before a restart */

    uint64_t term;   /* in which this node leads, or 0 */
    bool in_touch;   /* a round was confirmed in that term, and none has timed out since */
    uint64_t lapses; /* how often `in_touch` has been lost */
    bool cut_off;    /* it was lost in this term, and not regained */
    bool wants_lease;

    uint64_t least_term; /* leaders of earlier terms are known to be replaced */
    uint64_t successor;  /* who probed in that term, or 0 */

    uint64_t requested;
    uint64_t begun;
    uint64_t confirmed;
    bool in_flight;
    bool spared; /* some have not been sent the latest round */
    int64_t begun_ns;
    int64_t confirmed_ns;                         /* when the last round that was confirmed began */
    int64_t sent_ns;                              /* when every member was last probed */
    struct tl_ack acks[TL_MEMBERS_MAX];           /* in no order */
    struct tl_credentials passes[TL_MEMBERS_MAX]; /* that it has given out, without terms */
    struct tl_credentials
        followed; /* the latest leader that probed this node, with the pass it gave */

    struct tl_read_tickets tickets;
    struct tl_read_grant own_read; /* while it leads */
    struct tl_leader_lease lease;

    struct tl_wall_clock *clock;
    uint64_t accept_clocks_through; /* the probes of rounds up to this one say to accept it */

    bool parting;              /* this process is about to stop */
    struct tl_message own_ack; /* its latest to a leader of its term; zeroed if there is none */
};

void tl_read_index_init(struct tl_read_index *read_index, struct tl_io *io,
                        struct tl_wall_clock *clock);

/* Follows the library's role, and begins, repeats or gives up a round. Returns when it is due. */
int64_t tl_read_index_run(struct tl_read_index *read_index, int64_t now_ns);

/* A PROBE or an ACK. */
void tl_read_index_receive(struct tl_read_index *read_index, const char *sender,
                           const struct tl_message *message);

/* The member's latest ack, or NULL. */
const struct tl_ack *tl_read_index_ack(const struct tl_read_index *read_index, uint64_t id);

/* The same, if it came within `age_ns`. */
const struct tl_ack *tl_read_index_heard(const struct tl_read_index *read_index, uint64_t id,
                                         int64_t age_ns);

/* As tl_replica_knows() and tl_replica_is_confirmed_by(). */
bool tl_read_index_knows(const struct tl_read_index *read_index,
                         const struct tl_credentials *member);
bool tl_read_index_is_confirmed_by(const struct tl_read_index *read_index,
                                   const struct tl_credentials *member);

/* Whether no other leader can have been elected by now, as far as the clocks' rates hold. */
bool tl_read_index_has_lease(const struct tl_read_index *read_index);

/* Tells the leader, now and in every ack, not to count on this node. */
void tl_read_index_part(struct tl_read_index *read_index);

/* Draws a ticket, and shows it to the leader. */
uint64_t tl_read_index_request_read(struct tl_read_index *read_index);

/* Makes this node, and every member that the next round reaches, believe its own wall clock. */
void tl_read_index_accept_clocks(struct tl_read_index *read_index);

void tl_read_index_wall_clocks(struct tl_read_index *read_index, struct tl_wall_clocks *clocks);

#endif

/* The read index on followers (dissertation, section 6.4), by which any member learns that it has
 * applied all that was committed when it asked.
 *
 * The member draws a ticket, and shows its latest in every ack to a probe. The leader grants a
 * ticket once a round that began after it saw the ticket is confirmed. Its probes then return the
 * ticket with its commit index, and the member waits until it has applied that much. A leader does
 * the same for itself, without messages. */
#ifndef TL_RAFT_ADAPTER_READ_TICKETS_H
#define TL_RAFT_ADAPTER_READ_TICKETS_H

#include <stdbool.h>
#include <stdint.h>

/* What a leader keeps for one member. Zeroed is empty. */
struct tl_read_grant {
    uint64_t shown;   /* the latest ticket */
    uint64_t pending; /* the one that waits for `round`, or 0 */
    uint64_t round;
    uint64_t granted;
};

/* Takes the latest rounds that have begun and been confirmed. Returns whether a ticket has started
 * to wait for the next one. */
bool tl_read_grant_run(struct tl_read_grant *grant, uint64_t begun, uint64_t confirmed);

/* What a member keeps. Its tickets rise, so each stands for the earlier ones too. */
struct tl_read_tickets {
    uint64_t drawn;
    uint64_t granted, index;
    uint64_t served; /* its index has been applied */
};

/* They start at a random number, so that a grant to an earlier process counts for nothing. */
void tl_read_tickets_init(struct tl_read_tickets *tickets, uint64_t random);

/* Takes a leader's grant, which may be of any age, and how much this member has applied. */
void tl_read_tickets_note(struct tl_read_tickets *tickets, uint64_t ticket, uint64_t index,
                          uint64_t applied);

bool tl_read_tickets_is_served(const struct tl_read_tickets *tickets, uint64_t ticket,
                               uint64_t applied);

#endif

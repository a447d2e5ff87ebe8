#include "raft/adapter/read_tickets.h"

bool tl_read_grant_run(struct tl_read_grant *grant, uint64_t begun, uint64_t confirmed) {
    if (grant->pending != 0 && confirmed >= grant->round) {
        grant->granted = grant->pending;
        grant->pending = 0;
    }
    if (grant->pending != 0 || grant->shown == 0 || grant->shown == grant->granted) {
        return false;
    }
    grant->pending = grant->shown;
    grant->round = begun + 1;
    return true;
}

void tl_read_tickets_init(struct tl_read_tickets *tickets, uint64_t random) {
    uint64_t first = random / 2;
    *tickets = (struct tl_read_tickets){.drawn = first, .granted = first, .served = first};
}

/* One grant is kept until it is served, so later ones cannot keep moving its index away. */
void tl_read_tickets_note(struct tl_read_tickets *tickets, uint64_t ticket, uint64_t index,
                          uint64_t applied) {
    if (applied < tickets->index) {
        return;
    }
    tickets->served = tickets->granted;
    if (ticket > tickets->granted && ticket <= tickets->drawn) {
        tickets->granted = ticket;
        tickets->index = index;
    }
}

bool tl_read_tickets_is_served(const struct tl_read_tickets *tickets, uint64_t ticket,
                               uint64_t applied) {
    return ticket <= (applied >= tickets->index ? tickets->granted : tickets->served);
}

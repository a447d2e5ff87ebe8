/* The gateway: the backend of every client's connection, on a node or in a proxy.
 *
 *     client -- gateway == leader
 *
 * It takes each request to whichever node leads: to this node's own engine, or over a link. It
 * keeps each session's resume state and unanswered requests, so when the leader changes it resumes
 * the session there, and repeats what is safe to repeat. docs/gateways.md says why that is sound.
 *
 * It makes no system call. Its owner moves the bytes of its uplinks, as of connections. */
#ifndef TL_RPC_GATEWAY_GATEWAY_H
#define TL_RPC_GATEWAY_GATEWAY_H

#include "base/host.h"
#include "rpc/frontend/frontend.h"

struct tl_gateway;

/* What it points to must outlive the gateway. */
struct tl_gateway_setup {
    struct tl_frontend *frontend;
    size_t bytes_max; /* of the requests, and parts of answers, that it keeps for all sessions */
    tl_zone_reader *read_zone;
    uint64_t seed; /* a random number */

    /* A proxy's: where to look for the leader, and as whom. A node's gateway asks its host. */
    const char *const *addresses;
    size_t address_count;
    const char *user, *password; /* or NULL */
    uint64_t cluster;            /* to keep to; or 0 for the first that it meets */
};

/* Becomes the frontend's gateway. Close every connection before closing it, and free every uplink's
 * transport. */
struct tl_gateway *tl_gateway_open(struct tl_gateway_setup setup);
void tl_gateway_close(struct tl_gateway *gateway);

/* Call at the end of each pass of the loop, once the frontend has run. */
void tl_gateway_run(struct tl_gateway *gateway, int64_t now_ns);

/* The monotonic time by which to run it again. */
int64_t tl_gateway_deadline_ns(const struct tl_gateway *gateway);

/* On a node. Call the first two right after the frontend's functions of the same names. */
void tl_gateway_release(struct tl_gateway *gateway, uint64_t confirmed, uint64_t committed);
/* At `confirmed_ns`, or later, it was still the only leader. */
void tl_gateway_step_down(struct tl_gateway *gateway, int64_t confirmed_ns);
bool tl_gateway_is_holding(const struct tl_gateway *gateway);

/* The process is about to stop. Unless it leads, the requests under way are answered, and later
 * ones are sent elsewhere with `not_leader`. It has left once it has no connection. */
void tl_gateway_leave(struct tl_gateway *gateway);

/* What it knows. The texts are valid until it is next called. */
struct tl_gateway_view {
    bool linked;         /* to a leader, this node included, that has been heard lately */
    const char *trouble; /* why its latest attempt at a link failed; or NULL */

    /* As its latest link told it. */
    const char *leader; /* NULL unless it has that link still */
    uint64_t term;
    struct tl_identity identity;
    const char *const *members;
    size_t member_count;

    /* Since it was opened. */
    struct tl_gateway_tally {
        uint64_t requests[TL_REQUEST_KINDS]; /* of its clients */
        uint64_t links;                      /* that a leader has taken */
        uint64_t forwarded;                  /* requests sent over a link, each by itself */
        uint64_t merged, merges;    /* calls sent as part of a merged request, and those requests */
        uint64_t resumed;           /* sessions */
        uint64_t repeated, doubted; /* requests cut short by a change of leader, by their fate */
    } tally;
};

const struct tl_gateway_view *tl_gateway_view(struct tl_gateway *gateway);

/* A link that the gateway has made or wants made. After each run its owner goes through them all:
 * it dials those without a transport, sends their output, and frees those that are dropped. */
struct tl_uplink {
    char address[TL_ADDRESS_SIZE];
    struct tl_buf out; /* the owner consumes what it sends */
    bool dropped;
    void *transport; /* the owner's */
    struct tl_uplink *next;
};

struct tl_uplink *tl_gateway_uplinks(struct tl_gateway *gateway); /* the first, or NULL */
void tl_uplink_receive(struct tl_uplink *uplink, struct tl_str bytes);
void tl_uplink_fail(struct tl_uplink *uplink, const char *why); /* it is then dropped */
void tl_uplink_free(struct tl_uplink *uplink);                  /* once it is dropped */

#endif

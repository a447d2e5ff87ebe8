/* Connections from peers, read into whole messages. Memory grows only with what has arrived. */
#ifndef TL_RAFT_TRANSPORT_RECEIVER_H
#define TL_RAFT_TRANSPORT_RECEIVER_H

#include "base/net/stream.h"
#include "raft/core/env.h"

/* Beyond this, the connection that has been silent longest makes room. */
enum { TL_RECEIVER_CONNECTIONS_MAX = 64 };

struct event_base;
struct tl_receiver;
struct tl_tls;

/* How a member proves itself, and whom it believes. All of it must outlive the system. */
struct tl_peer_trust {
    struct tl_tls *tls;
    const char *address; /* this member's */
    /* Whether this node knows of a member at that address. */
    bool (*is_member)(void *context, const char *address);
    void *context;
};

/* Messages go to whoever is in `*listener` when they arrive. */
struct tl_receiver *tl_receiver_open(struct event_base *loop,
                                     const struct tl_env_listener *listener);
void tl_receiver_close(struct tl_receiver *receiver);

/* As tl_system_limit(). */
void tl_receiver_limit(struct tl_receiver *receiver, size_t message_bytes_max);

/* From now on, a connection must be under TLS and show whose it is before it is heard. */
void tl_receiver_secure(struct tl_receiver *receiver, struct tl_peer_trust trust);

void tl_receiver_adopt(struct tl_receiver *receiver, struct tl_stream stream);

/* Call every TL_WIRE_SWEEP_MS. */
void tl_receiver_sweep(struct tl_receiver *receiver);

#endif

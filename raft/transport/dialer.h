/* Connections to peers: one for each address and lane, dialled when there is something to send. A
 * message is dropped if the peer cannot be reached or too much is waiting for it. */
#ifndef TL_RAFT_TRANSPORT_DIALER_H
#define TL_RAFT_TRANSPORT_DIALER_H

#include "raft/core/env.h"

struct event_base;
struct tl_dialer;
struct tl_tls;

struct tl_dialer *tl_dialer_open(struct event_base *loop);
void tl_dialer_close(struct tl_dialer *dialer);

/* From now on it dials under TLS, as the member at `address`. Both must outlive it. */
void tl_dialer_secure(struct tl_dialer *dialer, struct tl_tls *tls, const char *address);

/* On a connection that keeps up, this is one system call and allocates nothing. */
void tl_dialer_send(struct tl_dialer *dialer, const char *address, enum tl_lane lane,
                    struct tl_str message);

/* Call every TL_WIRE_SWEEP_MS. */
void tl_dialer_sweep(struct tl_dialer *dialer);

#endif

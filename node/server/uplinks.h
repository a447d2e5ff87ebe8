/* The sockets of a gateway's uplinks. */
#ifndef TL_NODE_SERVER_UPLINKS_H
#define TL_NODE_SERVER_UPLINKS_H

#include <event2/event.h>

#include "base/net/tls.h"
#include "rpc/gateway/gateway.h"

struct tl_uplinks;

struct tl_uplinks *tl_uplinks_open(struct event_base *loop, struct tl_gateway *gateway);
void tl_uplinks_close(struct tl_uplinks *uplinks);

/* Later links are under TLS, as a client of this authority. A failure changes nothing. */
bool tl_uplinks_trust(struct tl_uplinks *uplinks, const char *ca, struct tl_fault *fault);

/* Dials, writes and hangs up as the gateway wants. Call it in every pass of the loop. */
void tl_uplinks_flush(struct tl_uplinks *uplinks);

#endif

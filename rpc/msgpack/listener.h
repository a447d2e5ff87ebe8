/* A listening TCP socket on a libevent loop, which survives running out of descriptors. */
#ifndef TL_RPC_MSGPACK_LISTENER_H
#define TL_RPC_MSGPACK_LISTENER_H

#include <event2/event.h>

#include "base/error.h"

struct tl_listener;

/* Takes over a non-blocking socket that has TCP_NODELAY. `address` is its peer's. */
typedef void tl_accepted(void *context, int descriptor, const char *address);

/* Returns NULL with `fault` if tl_port_bind() fails. */
struct tl_listener *tl_listener_open(struct event_base *loop, const char *flag, const char *address,
                                     tl_accepted *accepted, void *context, struct tl_fault *fault);

/* As it was given, but with the port that the system picked in place of 0. */
const char *tl_listener_address(const struct tl_listener *listener);

void tl_listener_close(struct tl_listener *listener);

#endif

/* Makes a connection without blocking: looks the host up, tries each of its addresses, and shakes
 * hands. It has no deadline of its own; the caller cancels it. */
#ifndef TL_BASE_NET_DIAL_H
#define TL_BASE_NET_DIAL_H

#include "base/net/resolver.h"
#include "base/net/stream.h"
#include "base/net/tls.h"

struct tl_dial;

/* What dials share. It must outlive them. */
struct tl_network {
    struct event_base *loop;
    struct tl_resolver *resolver;
    struct tl_tls *tls; /* or NULL */
};

struct tl_dial_outcome {
    struct tl_stream stream; /* the callee's, unless it failed */
    const char *failure;     /* or NULL; borrowed */
    int error;               /* the errno of the last address that could not be reached; or 0 */
    bool refused;            /* by TLS, which trying again will not mend */
    bool unresolved;         /* no address of the host is known */
};

/* Called once, from the loop. The dial is gone by then. */
typedef void tl_dialled(void *context, struct tl_dial_outcome outcome);

struct tl_dial *tl_dial_start(const struct tl_network *network, const char *address,
                              tl_dialled *dialled, void *context);

bool tl_dial_is_looking_up(const struct tl_dial *dial);

void tl_dial_cancel(struct tl_dial *dial);

#endif

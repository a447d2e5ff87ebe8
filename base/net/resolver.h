/* Looks host names up without blocking a loop.
 *
 * Each look-up is a getaddrinfo() on a thread of its own, so it follows the system's configuration.
 * Those who ask for one address share it, and nobody waits for it to end. An answer serves for a
 * second, and remains as a fall-back for when the name service is slow or down. */
#ifndef TL_BASE_NET_RESOLVER_H
#define TL_BASE_NET_RESOLVER_H

#include <sys/queue.h>

#include "base/host.h"

struct event_base;
struct tl_resolver;

struct tl_lookup {
    /* Called from the loop, if tl_resolver_ask() returned false. It may stop any look-up. */
    void (*answered)(struct tl_lookup *lookup);
    struct tl_endpoints endpoints;
    const char *failure; /* why there are none; it lasts for ever */

    bool waiting;
    LIST_ENTRY(tl_lookup) entry;
};

struct tl_resolver *tl_resolver_open(struct event_base *loop);

/* No look-up may be waiting. Not from `answered`. */
void tl_resolver_close(struct tl_resolver *resolver);

/* Returns true if `lookup` has its answer. Otherwise it has the last that was known, if any. */
bool tl_resolver_ask(struct tl_resolver *resolver, const struct tl_address_parts *parts,
                     struct tl_lookup *lookup);

/* It waits no longer, if it did. */
void tl_lookup_stop(struct tl_lookup *lookup);

#endif

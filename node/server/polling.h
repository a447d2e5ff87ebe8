/* Whether the loop should look for events again rather than sleep.
 *
 * Waking a CPU that has gone idle can take longer than the rest of a call, and a call wakes the
 * leader twice: with the request, and with the confirmation. So while requests come close together
 * it stays awake between them. That pays only while it has a CPU to itself. Zeroed is ready. */
#ifndef TL_NODE_SERVER_POLLING_H
#define TL_NODE_SERVER_POLLING_H

#include <stdbool.h>
#include <stdint.h>

struct tl_polling {
    int64_t heard_ns;  /* the latest request */
    int64_t until_ns;  /* it polls until then */
    int64_t polled_ns; /* the start of the last pass, if that one polled; or 0 */

    /* After it has had to wait for the CPU. */
    int64_t rest_ns, resting_until_ns;
};

/* Call once in each pass. `heard` says that the pass brought a request. */
bool tl_polling_goes_on(struct tl_polling *polling, bool heard, int64_t now_ns);

#endif

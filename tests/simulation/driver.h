/* libtideline's protocol core on a simulated host. */
#ifndef TL_TESTS_DRIVER_H
#define TL_TESTS_DRIVER_H

#include "rpc/client/core.h"
#include "world.h"

struct driver {
    struct world *world;
    struct tl_sim_host *host;
    struct tl_core *core;         /* NULL while it is stopped */
    const struct server *gateway; /* where every address leads it, as behind a balancer; or NULL */

    /* If set, called on each turn to submit calls. Returns when it next wants one. */
    int64_t (*act)(struct driver *driver);
};

void driver_start(struct driver *driver, const struct tl_client_options *options);

/* Ends its calls. Unless it says `bye`, the cluster only sees its connections close. */
void driver_stop(struct driver *driver, bool bye);

struct outcome {
    bool done;
    enum tl_code code;
    char message[256];
    struct tl_timestamp ts; /* of a statement: its first value, with no domain */
    int64_t since;          /* of the first frontier */
};

/* Runs the world until the call ends, which its deadline makes sure of. */
struct outcome driver_call(struct driver *driver, struct tl_core_order order);

struct outcome driver_frontiers(struct driver *driver, const char *collection);
struct outcome driver_sql(struct driver *driver, const char *format, ...) TL_PRINTF(2, 3);

#endif

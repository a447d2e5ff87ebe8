/* How a blocking call reaches the client's thread, and waits for it. */
#ifndef TL_RPC_CLIENT_JOB_H
#define TL_RPC_CLIENT_JOB_H

#include "rpc/client/core.h"

/* Makes the call, and runs its callbacks on this thread. `plain` gets the fields of the result that
 * are not pointers, and `whole` all of it; either may be NULL. A failure is in tl_last_error(). */
enum tl_code tl_client_perform(struct tl_client *client, const struct tl_core_order *order,
                               struct tl_result *plain, struct tl_result **whole);

#endif

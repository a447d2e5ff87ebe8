/* What the blocking API needs of the asynchronous one, beyond the public functions. */
#ifndef TL_RPC_CLIENT_ASYNC_H
#define TL_RPC_CLIENT_ASYNC_H

#include "rpc/client/core.h"

uint64_t tl_async_submit(struct tl_async *async, const struct tl_core_order *order,
                         tl_done_fn *done, void *context);

/* As tl_async_close(), but it turns the loop until the leader has answered or `patience_ns` has
 * passed. Not from a callback. */
void tl_async_close_and_wait(struct tl_async *async, int64_t patience_ns);

int64_t tl_async_trusted_until_ns(const struct tl_async *async, uint64_t hold);

/* The whole milliseconds from now until then; 0 if it has passed. */
int64_t tl_async_ms_until(int64_t until_ns);

#endif

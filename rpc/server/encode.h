/* A reply to MessagePack-RPC messages. */
#ifndef TL_RPC_SERVER_ENCODE_H
#define TL_RPC_SERVER_ENCODE_H

#include "base/buf.h"
#include "timeline/reply.h"

/* Appends the reply or notification, after a `session` notification if it has pieces. `arena` is
 * scratch space. */
void tl_rpc_encode(const struct tl_reply *reply, struct tl_arena *arena, struct tl_buf *out);

#endif

/* A reply to MessagePack-RPC messages. */
#ifndef TL_RPC_MSGPACK_ENCODE_H
#define TL_RPC_MSGPACK_ENCODE_H

#include "base/buf.h"
#include "timeline/api/reply.h"

/* Appends the reply or notification, after a `session` notification if its resume state has
 * changed. `arena` is scratch space. For a part that its client takes only with the last, it may
 * append nothing. */
void tl_rpc_encode(const struct tl_reply *reply, struct tl_arena *arena, struct tl_buf *out);

/* The whole answer to a `ts` or a `next`. */
void tl_rpc_encode_timestamp(uint64_t id, uint32_t domain_id, int64_t ticks, struct tl_buf *out);

#endif

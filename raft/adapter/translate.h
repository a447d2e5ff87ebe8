/* Between our messages and the library's. */
#ifndef TL_RAFT_ADAPTER_TRANSLATE_H
#define TL_RAFT_ADAPTER_TRANSLATE_H

#include "raft/adapter/library.h"
#include "raft/core/message.h"

/* `message` is a valid one of Raft's own. The library takes what the result points to, except
 * `sender_address`. */
struct raft_message tl_translate_inbound(const struct tl_message *message,
                                         const char *sender_address);

/* All but the payload, which tl_translate_payload() writes. */
struct tl_message tl_translate_outbound(const struct raft_message *message);

/* Of an AppendEntries, only the first `count` entries. */
void tl_translate_payload(struct tl_buf *out, const struct raft_message *message, uint64_t count);

#endif

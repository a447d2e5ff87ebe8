/* The methods of docs/protocol.md: a name and its parameters to a typed request. */
#ifndef TL_RPC_MSGPACK_METHODS_H
#define TL_RPC_MSGPACK_METHODS_H

#include <msgpack.h>

#include "base/mem.h"
#include "timeline/api/request.h"

/* `request` is zeroed but for its id, and comes to borrow from `params` and `arena`. A list may
 * name `list_max` collections. */
bool tl_rpc_read_call(const msgpack_object *method, const msgpack_object *params, size_t list_max,
                      struct tl_arena *arena, struct tl_request *request, struct tl_fault *fault);

#endif

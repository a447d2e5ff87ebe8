/* Decodes the results of replies into the public structs. */
#ifndef TL_RPC_CLIENT_RESULT_H
#define TL_RPC_CLIENT_RESULT_H

#include <msgpack.h>

#include "base/buf.h"
#include "base/mem.h"
#include "rpc/client/tideline.h"

/* A result with the memory that it points into. Zeroed is empty. */
struct tl_owned_result {
    struct tl_result result;
    struct tl_arena arena;
    struct tl_buf values; /* of its rows */
};

void tl_result_release(struct tl_owned_result *owned);

/* Each returns false for an object of the wrong shape. Unknown fields are ignored. */
bool tl_result_unpack_ts(struct tl_owned_result *owned, const msgpack_object *object);
bool tl_result_unpack_read(struct tl_owned_result *owned, const msgpack_object *object);
bool tl_result_unpack_hold(struct tl_owned_result *owned, const msgpack_object *object);
bool tl_result_unpack_write(struct tl_owned_result *owned, const msgpack_object *object);
bool tl_result_unpack_frontiers(struct tl_owned_result *owned, const msgpack_object *object);
bool tl_result_unpack_status(struct tl_owned_result *owned, const msgpack_object *object);

/* The same. The rows follow those that it has already, which must have as many columns. */
bool tl_result_unpack_rows(struct tl_owned_result *owned, const msgpack_object *object);

/* Makes a result that the core gave to a callback outlive it, by taking its memory. Release it with
 * tl_result_free(). */
struct tl_result *tl_result_keep(const struct tl_result *result);

/* About how many bytes it takes. */
size_t tl_result_weight(const struct tl_result *result);

#endif

/* Spares the decoding of a request that differs from an earlier one only in its id and, if it is
 * a `next`, in its `n`.
 *
 * A busy oracle gets the same call over and over, and scanning and unpacking one takes about as
 * long as everything else that is done for it. */
#ifndef TL_RPC_MSGPACK_REPEAT_H
#define TL_RPC_MSGPACK_REPEAT_H

#include "timeline/api/request.h"

enum { TL_REPEAT_NAMES_MAX = 16 };

/* Zeroed, it matches nothing. It points into itself, so it must not be moved. */
struct tl_rpc_repeat {
    struct tl_request request;
    struct tl_str names[TL_REPEAT_NAMES_MAX];
    char rest[512]; /* of the message, after its id */
    /* What a repeat has of `rest`, before and after its `n`. Without one, `before` is all. */
    struct tl_str before, after;
    bool has_count;
};

/* What a repeat has of its own. */
struct tl_rpc_variant {
    uint64_t id;
    int64_t count; /* as in `struct tl_request` */
};

/* The size of the `[0, id` that a request starts with; 0 if `input` does not start so. */
size_t tl_rpc_read_head(struct tl_str input, uint64_t *id);

/* Keeps `request`, which `message` decoded to, if it is of a kind worth keeping. */
void tl_rpc_repeat_keep(struct tl_rpc_repeat *repeat, struct tl_str message,
                        const struct tl_request *request);

/* If `input` starts with a repeat of the kept request, fills `variant` and returns its size. */
size_t tl_rpc_repeat_match(const struct tl_rpc_repeat *repeat, struct tl_str input,
                           struct tl_rpc_variant *variant);

#endif

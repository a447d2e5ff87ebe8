/* Pipelined repeats of one `ts` or `next`, merged as libtideline merges its callers' calls.
 *
 * They would run at one moment with nothing between them. So each `ts` would get the same answer,
 * and each `next` the following share of what one call for them all gets. */
#include "rpc/frontend/connection.h"
#include "rpc/msgpack/encode.h"

enum { MERGED_MAX = 128 };

/* The first reply is the backend's own, which may carry changes to the resume state. */
static void post_shares(struct tl_connection *conn, struct tl_response response,
                        const uint64_t *ids, size_t count, int64_t share) {
    const struct tl_reply *first = response.reply;
    struct tl_buf *bytes = &conn->outbox.bytes;
    size_t start = bytes->size;
    tl_rpc_encode(first, &conn->frontend->scratch, bytes);
    for (size_t i = 1; i < count; i++) {
        tl_rpc_encode_timestamp(ids[i], first->domain->id, first->ticks + (int64_t)i * share,
                                bytes);
    }
    tl_connection_hold_reply(
        conn, (struct tl_held_reply){response.read_index, first->needs, bytes->size - start, true});
}

size_t tl_connection_merge(struct tl_connection *conn, struct tl_str input) {
    const struct tl_rpc_repeat *repeat = &conn->frontend->decoder.repeat;
    uint64_t ids[MERGED_MAX];
    size_t count = 0;
    size_t done = 0;
    /* Away from the leader, the gateway merges them with other connections' calls. */
    bool is_local = tl_frontend_is_serving(conn->frontend);
    for (size_t size;
         is_local && count < MERGED_MAX &&
         (size = tl_rpc_repeat_match(repeat, tl_str_after(input, done), &ids[count])) > 0;
         count++) {
        done += size;
    }
    if (count < 2) {
        return 0;
    }
    struct tl_request all = repeat->request;
    int64_t share = all.ticket.kind == TL_REQUEST_NEXT ? all.count : 0;
    if (__builtin_mul_overflow(share, count, &all.count)) {
        return 0;
    }
    struct tl_response response =
        conn->backend->submit_merged(conn->channel, &all, count, (struct tl_str){input.data, done});
    if (response.reply == NULL) {
        return 0;
    }
    post_shares(conn, response, ids, count, share);
    return done;
}

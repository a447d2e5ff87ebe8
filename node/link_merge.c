/* Pipelined repeats of one `ts` or `next`, merged as libtideline merges its callers' calls.
 *
 * They would run at one moment with nothing between them. So each `ts` would get the same answer,
 * and each `next` the following share of what one call for them all gets. */
#include "node/link.h"
#include "rpc/server/encode.h"

enum { MERGED_MAX = 128 };

/* The first reply is the engine's own, which may bring news of the session. */
static void post_shares(struct tl_link *link, const struct tl_reply *first, const uint64_t *ids,
                        size_t count, int64_t share) {
    struct tl_buf *bytes = &link->outbox.bytes;
    struct tl_held_reply held = {.round = tl_replica_request_round(link->node->replica),
                                 .needs = first->needs,
                                 .wrote = first->wrote,
                                 .id = ids[0],
                                 .answers = true};
    size_t start = bytes->size;
    tl_rpc_encode(first, &link->node->scratch, bytes);
    for (size_t i = 1; i < count; i++) {
        held.size = bytes->size - start;
        tl_outbox_hold(&link->outbox, held);
        start = bytes->size;
        held.id = ids[i];
        tl_rpc_encode_timestamp(ids[i], first->domain->id, first->ticks + (int64_t)i * share,
                                bytes);
    }
    held.size = bytes->size - start;
    tl_link_hold(link, held, true);
}

size_t tl_link_merge(struct tl_link *link, struct tl_str input) {
    struct tl_node *node = link->node;
    const struct tl_rpc_repeat *repeat = &node->decoder.repeat;
    uint64_t ids[MERGED_MAX];
    size_t count = 0;
    size_t done = 0;
    for (size_t size;
         count < MERGED_MAX &&
         (size = tl_rpc_repeat_match(repeat, tl_str_after(input, done), &ids[count])) > 0;
         count++) {
        done += size;
    }
    if (count < 2 || link->session == NULL) {
        return 0;
    }
    struct tl_request all = repeat->request;
    int64_t share = all.ticket.kind == TL_REQUEST_NEXT ? all.count : 0;
    const struct tl_reply *reply = __builtin_mul_overflow(share, count, &all.count)
                                       ? NULL
                                       : tl_engine_attempt(node->engine, link->session, &all);
    if (reply == NULL) {
        return 0;
    }
    node->tally.requests[all.ticket.kind] += count;
    post_shares(link, reply, ids, count, share);
    return done;
}

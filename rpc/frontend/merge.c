/* Pipelined repeats of one `ts`, or of one `next` with any `n`, merged as libtideline merges its
 * callers' calls.
 *
 * They would run at one moment with nothing between them. So each `ts` would get the same answer,
 * and each `next` the following share of what one call for them all gets. */
#include "rpc/frontend/connection.h"
#include "rpc/msgpack/encode.h"

enum { HALVINGS_MAX = 6, MERGED_MAX = 2 << HALVINGS_MAX };

struct run {
    struct tl_rpc_variant calls[MERGED_MAX];
    size_t call_count;
    size_t size;   /* of their messages */
    int64_t count; /* the sum of theirs, which is 0 for `ts` */
};

/* It ends before a call that must be refused for asking nothing, or that the sum has no room for.
 */
static void find_run(const struct tl_rpc_repeat *repeat, struct tl_str input, size_t most,
                     struct run *run) {
    int64_t least = repeat->request.ticket.kind == TL_REQUEST_NEXT;
    size_t found = 0;
    size_t done = 0;
    int64_t sum = 0;
    for (; found < most; found++) {
        struct tl_rpc_variant *call = &run->calls[found];
        size_t size = tl_rpc_repeat_match(
            repeat, (struct tl_str){input.data + done, input.size - done}, call);
        if (size == 0 || call->count < least || call->count > INT64_MAX - sum) {
            break;
        }
        done += size;
        sum += call->count;
    }
    run->call_count = found;
    run->size = done;
    run->count = sum;
}

/* The first reply is the backend's own, which may carry changes to the resume state. */
static void post_shares(struct tl_connection *conn, struct tl_response response,
                        const struct run *run) {
    const struct tl_reply *first = response.reply;
    struct tl_buf *bytes = &conn->outbox.bytes;
    size_t start = bytes->size;
    tl_rpc_encode(first, &conn->frontend->scratch, bytes);
    int64_t ticks = first->ticks;
    for (size_t i = 1; i < run->call_count; i++) {
        ticks += run->calls[i - 1].count;
        tl_rpc_encode_timestamp(run->calls[i].id, first->domain->id, ticks, bytes);
    }
    tl_connection_hold_reply(
        conn, (struct tl_held_reply){response.read_index, first->needs, bytes->size - start, true});
}

size_t tl_connection_merge(struct tl_connection *conn, struct tl_str input) {
    /* Away from the leader, the gateway merges them with other connections' calls. */
    if (!tl_frontend_is_serving(conn->frontend)) {
        return 0;
    }
    const struct tl_rpc_repeat *repeat = &conn->frontend->decoder.repeat;
    struct run run;
    find_run(repeat, input, MERGED_MAX >> conn->rpc.halvings, &run);
    if (run.call_count < 2) {
        return 0;
    }
    struct tl_request all = repeat->request;
    all.count = run.count;
    struct tl_response response = conn->backend->submit_merged(
        conn->channel, &all, run.call_count, (struct tl_str){input.data, run.size});
    /* After a refusal only the first call runs, so the next try would read the same ones again. */
    if (response.reply == NULL) {
        if (conn->rpc.halvings < HALVINGS_MAX) {
            conn->rpc.halvings++;
        }
        return 0;
    }
    if (conn->rpc.halvings > 0) {
        conn->rpc.halvings--;
    }
    post_shares(conn, response, &run);
    return run.size;
}

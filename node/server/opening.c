#include "node/server/opening.h"

#include "rpc/msgpack/decode.h"
#include "rpc/msgpack/encode.h"
#include "rpc/pg/wire.h"

enum { REQUEST_SIZE = 8, CANCEL_SIZE = 16 };

static enum tl_opening refuse_pg(struct tl_buf *answer, const char *sqlstate, const char *message) {
    size_t start = tl_pg_begin(answer, 'E');
    tl_buf_printf(answer, "SFATAL%cVFATAL%cC%s%cM%s%c%c", 0, 0, sqlstate, 0, message, 0, 0);
    tl_pg_finish(answer, start);
    return TL_OPENING_REFUSED;
}

enum tl_opening tl_opening_judge_pg(struct tl_str input, struct tl_buf *answer) {
    struct tl_reader in = {.rest = input};
    uint32_t size = tl_pg_get_32(&in);
    uint32_t code = tl_pg_get_32(&in);
    bool cancels = code == TL_PG_CANCEL_REQUEST && size == CANCEL_SIZE;
    bool asks = (code == TL_PG_SSL_REQUEST || code == TL_PG_GSS_REQUEST) && size == REQUEST_SIZE;
    if (in.failed || (cancels && input.size < size)) {
        return TL_OPENING_PARTIAL;
    }
    if (!cancels && !asks) {
        return refuse_pg(answer, "28000",
                         "this server speaks only TLS: connect with sslmode=verify-full, and "
                         "name its authority in sslrootcert");
    }
    /* Anyone on the way could have added it, and it would pass for the client's. */
    if (input.size > size) {
        return refuse_pg(answer, "08P01", "plain text follows the request: wait for its answer");
    }
    if (cancels) {
        return TL_OPENING_CANCEL;
    }
    tl_buf_append(answer, code == TL_PG_SSL_REQUEST ? "S" : "N", 1);
    return code == TL_PG_SSL_REQUEST ? TL_OPENING_TLS : TL_OPENING_DECLINED;
}

enum tl_opening tl_opening_judge_rpc(struct tl_str input, struct tl_buf *answer) {
    struct tl_fault fault;
    tl_fault_set(&fault, TL_FAULT_PERMISSION_DENIED,
                 "this node speaks only TLS: name its authority's PEM file in TIDELINE_TLS_CA, or "
                 "in the client's tls_ca");
    struct tl_reply reply = {
        .ticket.id = tl_rpc_peek_id(input), .shape = TL_SHAPE_FAULT, .fault = &fault};
    struct tl_arena arena = {0};
    tl_rpc_encode(&reply, &arena, answer);
    tl_arena_free(&arena);
    return TL_OPENING_REFUSED;
}

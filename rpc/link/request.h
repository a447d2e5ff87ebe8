/* A request as a gateway keeps and forwards it: its source, which the leader decodes anew.
 *
 * So the leader trusts no gateway's parser, and a new kind of request needs no new encoding. The
 * source of a MessagePack-RPC request is that message. These functions make the others. */
#ifndef TL_RPC_LINK_REQUEST_H
#define TL_RPC_LINK_REQUEST_H

#include "base/codec.h"
#include "rpc/msgpack/decode.h"
#include "sql/driver.h"

/* Of a statement on the PostgreSQL port. */
void tl_source_of_statement(struct tl_buf *out, const struct tl_request *request,
                            const struct tl_statement *statement);

/* Of a `hello`, which has its login in place of its password; or of a PING, BYE, DISCARD, CANCEL,
 * or DROP_SESSION by process. */
void tl_source_of_request(struct tl_buf *out, const struct tl_request *request);

/* The status is TL_DECODED or TL_DECODE_REFUSED. Only a source that is a MessagePack-RPC request
 * may have more behind it. */
struct tl_decoded tl_source_decode(struct tl_rpc_decoder *decoder, struct tl_str source);

/* What a gateway adds to a request. A message to the leader is this, and then the source. */
struct tl_envelope {
    int64_t waited_ns;
    uint64_t token; /* for a write that its client gave none; or 0 */
    bool pipelined; /* these two as in `struct tl_request` */
    uint64_t after;
    uint32_t serial; /* as in `struct tl_ticket` */
};

void tl_envelope_put(struct tl_buf *out, struct tl_envelope envelope);
struct tl_envelope tl_envelope_get(struct tl_reader *in);

/* Returns `request`, or a copy in `room` with the envelope's additions. */
const struct tl_request *tl_envelope_apply(struct tl_envelope envelope,
                                           const struct tl_request *request,
                                           struct tl_request *room);

#endif

/* What a node under TLS answers to a client that opens in plain text. */
#ifndef TL_NODE_SERVER_OPENING_H
#define TL_NODE_SERVER_OPENING_H

#include "base/buf.h"

/* Enough to judge any opening, and to see whether more follows it. */
enum { TL_OPENING_SIZE = 32 };

enum tl_opening {
    TL_OPENING_PARTIAL,
    TL_OPENING_TLS,      /* send the answer, and shake hands */
    TL_OPENING_DECLINED, /* send the answer, and await another opening */
    TL_OPENING_CANCEL,   /* it is one whole CancelRequest, which libpq sends in plain text */
    TL_OPENING_REFUSED,  /* send the answer, and close */
};

/* `input` is all that has come. Both append to `answer`. */
enum tl_opening tl_opening_judge_pg(struct tl_str input, struct tl_buf *answer);
enum tl_opening tl_opening_judge_rpc(struct tl_str input, struct tl_buf *answer);

#endif

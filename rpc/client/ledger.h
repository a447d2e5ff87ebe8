/* The client's copy of its session: the opaque pieces that resume it, and which of them are holds
 * from `acquire`. Zeroed is empty. */
#ifndef TL_RPC_CLIENT_LEDGER_H
#define TL_RPC_CLIENT_LEDGER_H

#include <msgpack.h>

#include "base/buf.h"

struct tl_ledger {
    struct tl_ledger_piece *pieces;
    struct tl_buf staged; /* changes that count only once the message behind them has arrived */
    size_t size;          /* of all pieces, in bytes */
    size_t hold_count;
};

/* Takes the map of a `session` notification. False if it is malformed, or the ledger is full. */
bool tl_ledger_stage(struct tl_ledger *ledger, const msgpack_object *changes);
void tl_ledger_commit(struct tl_ledger *ledger);
void tl_ledger_discard(struct tl_ledger *ledger);

/* The `state` of a `resume`. */
void tl_ledger_pack(const struct tl_ledger *ledger, msgpack_packer *packer);

enum tl_ledger_hold {
    TL_LEDGER_NO_HOLD,
    TL_LEDGER_HELD,
    TL_LEDGER_LOST,
    TL_LEDGER_RELEASING,
};

void tl_ledger_add_hold(struct tl_ledger *ledger, uint64_t hold);

/* The server tells of a hold that it has ended by emptying its piece. */
enum tl_ledger_hold tl_ledger_find_hold(const struct tl_ledger *ledger, uint64_t hold);

/* Does nothing for a key that is not a hold's. */
void tl_ledger_remove_hold(struct tl_ledger *ledger, uint64_t hold);
/* A hold that stands is kept until its release is answered. Any other is removed. */
void tl_ledger_begin_release(struct tl_ledger *ledger, uint64_t hold);
/* Returns whether there were any. */
bool tl_ledger_remove_releasing(struct tl_ledger *ledger);
void tl_ledger_lose_holds(struct tl_ledger *ledger);

void tl_ledger_free(struct tl_ledger *ledger);

#endif

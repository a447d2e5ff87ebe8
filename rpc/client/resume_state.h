/* The client's copy of its session: the opaque items that resume it, and which of them are holds
 * from `acquire`. Zeroed is empty. */
#ifndef TL_RPC_CLIENT_RESUME_STATE_H
#define TL_RPC_CLIENT_RESUME_STATE_H

#include <msgpack.h>

#include "base/buf.h"

struct tl_resume_state {
    struct tl_kept_item *resume_items;
    struct tl_buf staged; /* changes that count only once the message behind them has arrived */
    size_t size;          /* of all items, in bytes */
    size_t hold_count;
};

/* Takes the map of a `session` notification. False if it is malformed, or the resume state is full.
 */
bool tl_resume_state_stage(struct tl_resume_state *resume_state, const msgpack_object *changes);
void tl_resume_state_commit(struct tl_resume_state *resume_state);
void tl_resume_state_discard(struct tl_resume_state *resume_state);

/* The `state` of a `resume`. */
void tl_resume_state_pack(const struct tl_resume_state *resume_state, msgpack_packer *packer);

enum tl_resume_state_hold {
    TL_RESUME_STATE_NO_HOLD,
    TL_RESUME_STATE_HELD,
    TL_RESUME_STATE_LOST,
    TL_RESUME_STATE_RELEASING,
};

void tl_resume_state_add_hold(struct tl_resume_state *resume_state, uint64_t hold);

/* The server tells of a hold that it has ended by emptying its item. */
enum tl_resume_state_hold tl_resume_state_find_hold(const struct tl_resume_state *resume_state,
                                                    uint64_t hold);

/* Does nothing for a key that is not a hold's. */
void tl_resume_state_remove_hold(struct tl_resume_state *resume_state, uint64_t hold);
/* A hold that stands is kept until its release is answered. Any other is removed. */
void tl_resume_state_begin_release(struct tl_resume_state *resume_state, uint64_t hold);
/* Returns whether there were any. */
bool tl_resume_state_remove_releasing(struct tl_resume_state *resume_state);
void tl_resume_state_lose_holds(struct tl_resume_state *resume_state);

void tl_resume_state_free(struct tl_resume_state *resume_state);

#endif

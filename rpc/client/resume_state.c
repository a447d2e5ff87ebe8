#include "rpc/client/resume_state.h"

#include "base/codec.h"
#include "base/hash.h"
#include "base/mem.h"
#include "rpc/pack.h"

enum { SIZE_LIMIT = 1 << 30 };

struct tl_kept_item {
    uint64_t key;
    char *bytes; /* NULL for a hold that the server has sent no item for */
    size_t size;
    enum tl_resume_state_hold hold;
    UT_hash_handle hh;
};

static struct tl_kept_item *find(const struct tl_resume_state *resume_state, uint64_t key) {
    struct tl_kept_item *item;
    HASH_FIND(hh, resume_state->resume_items, &key, sizeof key, item);
    return item;
}

static struct tl_kept_item *find_or_add(struct tl_resume_state *resume_state, uint64_t key) {
    struct tl_kept_item *item = find(resume_state, key);
    if (item == NULL) {
        item = TL_NEW(struct tl_kept_item);
        item->key = key;
        HASH_ADD(hh, resume_state->resume_items, key, sizeof item->key, item);
        resume_state->size += sizeof *item;
    }
    return item;
}

static void remove_item(struct tl_resume_state *resume_state, struct tl_kept_item *item) {
    TL_ASSERT(resume_state->resume_items != NULL);
    resume_state->size -= sizeof *item + item->size;
    resume_state->hold_count -= item->hold != TL_RESUME_STATE_NO_HOLD;
    HASH_DEL(resume_state->resume_items, item);
    free(item->bytes);
    free(item);
}

static void note_loss(struct tl_kept_item *item, struct tl_str bytes) {
    if (item != NULL && item->hold == TL_RESUME_STATE_HELD && bytes.size == 0) {
        item->hold = TL_RESUME_STATE_LOST;
    }
}

static void put(struct tl_resume_state *resume_state, uint64_t key, struct tl_str bytes) {
    struct tl_kept_item *item = find_or_add(resume_state, key);
    note_loss(item, bytes);
    resume_state->size = resume_state->size - item->size + bytes.size;
    free(item->bytes);
    item->bytes = tl_copy(bytes);
    item->size = bytes.size;
}

bool tl_resume_state_stage(struct tl_resume_state *resume_state, const msgpack_object *changes) {
    if (changes->type != MSGPACK_OBJECT_MAP) {
        return false;
    }
    for (size_t i = 0; i < changes->via.map.size; i++) {
        const msgpack_object_kv *change = &changes->via.map.ptr[i];
        struct tl_str bytes = {0};
        bool present = tl_unpack_str(&change->val, &bytes);
        if (change->key.type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
            (!present && change->val.type != MSGPACK_OBJECT_NIL)) {
            return false;
        }
        /* A hold may end with no reply behind the notification, as when its collection is dropped.
         */
        if (present) {
            note_loss(find(resume_state, change->key.via.u64), bytes);
        }
        tl_put_uint(&resume_state->staged, change->key.via.u64);
        tl_put_uint(&resume_state->staged, present);
        tl_put_bytes(&resume_state->staged, bytes);
    }
    return resume_state->size + resume_state->staged.size <= SIZE_LIMIT;
}

void tl_resume_state_commit(struct tl_resume_state *resume_state) {
    struct tl_reader in = {.rest = tl_buf_str(&resume_state->staged)};
    while (in.rest.size > 0) {
        uint64_t key = tl_get_uint(&in);
        bool present = tl_get_bool(&in);
        struct tl_str bytes = tl_get_bytes(&in);
        TL_ASSERT(!in.failed);
        if (present) {
            put(resume_state, key, bytes);
            continue;
        }
        struct tl_kept_item *item = find(resume_state, key);
        if (item != NULL) {
            remove_item(resume_state, item);
        }
    }
    tl_resume_state_discard(resume_state);
}

void tl_resume_state_discard(struct tl_resume_state *resume_state) {
    tl_buf_consume(&resume_state->staged, resume_state->staged.size);
}

void tl_resume_state_pack(const struct tl_resume_state *resume_state, msgpack_packer *packer) {
    size_t count = 0;
    for (struct tl_kept_item *item = resume_state->resume_items; item != NULL;
         item = item->hh.next) {
        count += item->bytes != NULL;
    }
    msgpack_pack_map(packer, count);
    for (struct tl_kept_item *item = resume_state->resume_items; item != NULL;
         item = item->hh.next) {
        if (item->bytes != NULL) {
            msgpack_pack_uint64(packer, item->key);
            tl_pack_bin(packer, item->bytes, item->size);
        }
    }
}

void tl_resume_state_add_hold(struct tl_resume_state *resume_state, uint64_t hold) {
    struct tl_kept_item *item = find_or_add(resume_state, hold);
    resume_state->hold_count += item->hold == TL_RESUME_STATE_NO_HOLD;
    item->hold = TL_RESUME_STATE_HELD;
}

enum tl_resume_state_hold tl_resume_state_find_hold(const struct tl_resume_state *resume_state,
                                                    uint64_t hold) {
    const struct tl_kept_item *item = find(resume_state, hold);
    return item != NULL ? item->hold : TL_RESUME_STATE_NO_HOLD;
}

void tl_resume_state_remove_hold(struct tl_resume_state *resume_state, uint64_t hold) {
    struct tl_kept_item *item = find(resume_state, hold);
    if (item != NULL && item->hold != TL_RESUME_STATE_NO_HOLD) {
        remove_item(resume_state, item);
    }
}

void tl_resume_state_begin_release(struct tl_resume_state *resume_state, uint64_t hold) {
    struct tl_kept_item *item = find(resume_state, hold);
    if (item != NULL && item->hold == TL_RESUME_STATE_HELD) {
        item->hold = TL_RESUME_STATE_RELEASING;
    } else if (item != NULL && item->hold == TL_RESUME_STATE_LOST) {
        remove_item(resume_state, item);
    }
}

bool tl_resume_state_remove_releasing(struct tl_resume_state *resume_state) {
    struct tl_buf holds = {0};
    for (struct tl_kept_item *item = resume_state->resume_items; item != NULL;
         item = item->hh.next) {
        if (item->hold == TL_RESUME_STATE_RELEASING) {
            tl_buf_append(&holds, &item->key, sizeof item->key);
        }
    }
    bool any = holds.size > 0;
    for (uint64_t hold; holds.size > 0;) {
        tl_buf_take(&holds, &hold, sizeof hold);
        tl_resume_state_remove_hold(resume_state, hold);
    }
    tl_buf_free(&holds);
    return any;
}

void tl_resume_state_lose_holds(struct tl_resume_state *resume_state) {
    for (struct tl_kept_item *item = resume_state->resume_items; item != NULL;
         item = item->hh.next) {
        if (item->hold == TL_RESUME_STATE_HELD) {
            item->hold = TL_RESUME_STATE_LOST;
        }
    }
}

void tl_resume_state_free(struct tl_resume_state *resume_state) {
    struct tl_kept_item *item = resume_state->resume_items;
    HASH_CLEAR(hh, resume_state->resume_items);
    while (item != NULL) {
        struct tl_kept_item *next = item->hh.next;
        free(item->bytes);
        free(item);
        item = next;
    }
    tl_buf_free(&resume_state->staged);
    *resume_state = (struct tl_resume_state){0};
}

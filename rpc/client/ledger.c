#include "rpc/client/ledger.h"

#include "base/codec.h"
#include "base/hash.h"
#include "base/mem.h"
#include "rpc/pack.h"

enum { SIZE_LIMIT = 1 << 30 };

struct tl_ledger_piece {
    uint64_t key;
    char *bytes; /* NULL for a hold that the server has sent no piece for */
    size_t size;
    enum tl_ledger_hold hold;
    UT_hash_handle hh;
};

static struct tl_ledger_piece *find(const struct tl_ledger *ledger, uint64_t key) {
    struct tl_ledger_piece *piece;
    HASH_FIND(hh, ledger->pieces, &key, sizeof key, piece);
    return piece;
}

static struct tl_ledger_piece *find_or_add(struct tl_ledger *ledger, uint64_t key) {
    struct tl_ledger_piece *piece = find(ledger, key);
    if (piece == NULL) {
        piece = TL_NEW(struct tl_ledger_piece);
        piece->key = key;
        HASH_ADD(hh, ledger->pieces, key, sizeof piece->key, piece);
        ledger->size += sizeof *piece;
    }
    return piece;
}

static void remove_piece(struct tl_ledger *ledger, struct tl_ledger_piece *piece) {
    TL_ASSERT(ledger->pieces != NULL);
    ledger->size -= sizeof *piece + piece->size;
    ledger->hold_count -= piece->hold != TL_LEDGER_NO_HOLD;
    HASH_DEL(ledger->pieces, piece);
    free(piece->bytes);
    free(piece);
}

static void note_loss(struct tl_ledger_piece *piece, struct tl_str bytes) {
    if (piece != NULL && piece->hold == TL_LEDGER_HELD && bytes.size == 0) {
        piece->hold = TL_LEDGER_LOST;
    }
}

static void put(struct tl_ledger *ledger, uint64_t key, struct tl_str bytes) {
    struct tl_ledger_piece *piece = find_or_add(ledger, key);
    note_loss(piece, bytes);
    ledger->size = ledger->size - piece->size + bytes.size;
    free(piece->bytes);
    piece->bytes = tl_copy(bytes);
    piece->size = bytes.size;
}

bool tl_ledger_stage(struct tl_ledger *ledger, const msgpack_object *changes) {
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
        /* A hold may end with no reply behind the news, as when its collection is dropped. */
        if (present) {
            note_loss(find(ledger, change->key.via.u64), bytes);
        }
        tl_put_uint(&ledger->staged, change->key.via.u64);
        tl_put_uint(&ledger->staged, present);
        tl_put_bytes(&ledger->staged, bytes);
    }
    return ledger->size + ledger->staged.size <= SIZE_LIMIT;
}

void tl_ledger_commit(struct tl_ledger *ledger) {
    struct tl_reader in = {.rest = tl_buf_str(&ledger->staged)};
    while (in.rest.size > 0) {
        uint64_t key = tl_get_uint(&in);
        bool present = tl_get_bool(&in);
        struct tl_str bytes = tl_get_bytes(&in);
        TL_ASSERT(!in.failed);
        if (present) {
            put(ledger, key, bytes);
            continue;
        }
        struct tl_ledger_piece *piece = find(ledger, key);
        if (piece != NULL) {
            remove_piece(ledger, piece);
        }
    }
    tl_ledger_discard(ledger);
}

void tl_ledger_discard(struct tl_ledger *ledger) {
    tl_buf_consume(&ledger->staged, ledger->staged.size);
}

void tl_ledger_pack(const struct tl_ledger *ledger, msgpack_packer *packer) {
    size_t count = 0;
    for (struct tl_ledger_piece *piece = ledger->pieces; piece != NULL; piece = piece->hh.next) {
        count += piece->bytes != NULL;
    }
    msgpack_pack_map(packer, count);
    for (struct tl_ledger_piece *piece = ledger->pieces; piece != NULL; piece = piece->hh.next) {
        if (piece->bytes != NULL) {
            msgpack_pack_uint64(packer, piece->key);
            msgpack_pack_bin_with_body(packer, piece->bytes, piece->size);
        }
    }
}

void tl_ledger_add_hold(struct tl_ledger *ledger, uint64_t hold) {
    struct tl_ledger_piece *piece = find_or_add(ledger, hold);
    ledger->hold_count += piece->hold == TL_LEDGER_NO_HOLD;
    piece->hold = TL_LEDGER_HELD;
}

enum tl_ledger_hold tl_ledger_find_hold(const struct tl_ledger *ledger, uint64_t hold) {
    const struct tl_ledger_piece *piece = find(ledger, hold);
    return piece != NULL ? piece->hold : TL_LEDGER_NO_HOLD;
}

void tl_ledger_remove_hold(struct tl_ledger *ledger, uint64_t hold) {
    struct tl_ledger_piece *piece = find(ledger, hold);
    if (piece != NULL && piece->hold != TL_LEDGER_NO_HOLD) {
        remove_piece(ledger, piece);
    }
}

void tl_ledger_begin_release(struct tl_ledger *ledger, uint64_t hold) {
    struct tl_ledger_piece *piece = find(ledger, hold);
    if (piece != NULL && piece->hold == TL_LEDGER_HELD) {
        piece->hold = TL_LEDGER_RELEASING;
    } else if (piece != NULL && piece->hold == TL_LEDGER_LOST) {
        remove_piece(ledger, piece);
    }
}

bool tl_ledger_remove_releasing(struct tl_ledger *ledger) {
    struct tl_buf holds = {0};
    for (struct tl_ledger_piece *piece = ledger->pieces; piece != NULL; piece = piece->hh.next) {
        if (piece->hold == TL_LEDGER_RELEASING) {
            tl_buf_append(&holds, &piece->key, sizeof piece->key);
        }
    }
    bool any = holds.size > 0;
    for (uint64_t hold; holds.size > 0;) {
        tl_buf_take(&holds, &hold, sizeof hold);
        tl_ledger_remove_hold(ledger, hold);
    }
    tl_buf_free(&holds);
    return any;
}

void tl_ledger_lose_holds(struct tl_ledger *ledger) {
    for (struct tl_ledger_piece *piece = ledger->pieces; piece != NULL; piece = piece->hh.next) {
        if (piece->hold == TL_LEDGER_HELD) {
            piece->hold = TL_LEDGER_LOST;
        }
    }
}

void tl_ledger_free(struct tl_ledger *ledger) {
    struct tl_ledger_piece *piece = ledger->pieces;
    HASH_CLEAR(hh, ledger->pieces);
    while (piece != NULL) {
        struct tl_ledger_piece *next = piece->hh.next;
        free(piece->bytes);
        free(piece);
        piece = next;
    }
    tl_buf_free(&ledger->staged);
    *ledger = (struct tl_ledger){0};
}

/* msgpack-c's packer and objects, in terms of our buffers and strings. */
#ifndef TL_RPC_PACK_H
#define TL_RPC_PACK_H

#include <msgpack.h>

#include "base/buf.h"

static inline int tl_pack_write(void *buf, const char *bytes, size_t size) {
    tl_buf_append(buf, bytes, size);
    return 0;
}

/* A packer that appends to `out`, and never fails. */
static inline msgpack_packer tl_packer(struct tl_buf *out) {
    return (msgpack_packer){out, tl_pack_write};
}

/* Fedora's msgpack-c, 3.1, has no calls that pack a header and its body together. */
static inline void tl_pack_str(msgpack_packer *packer, struct tl_str text) {
    msgpack_pack_str(packer, text.size);
    msgpack_pack_str_body(packer, text.data, text.size);
}

static inline void tl_pack_bin(msgpack_packer *packer, const void *bytes, size_t size) {
    msgpack_pack_bin(packer, size);
    msgpack_pack_bin_body(packer, bytes, size);
}

/* NULL is nil. */
static inline void tl_pack_text(msgpack_packer *packer, const char *text) {
    if (text == NULL) {
        msgpack_pack_nil(packer);
    } else {
        tl_pack_str(packer, tl_str_of(text));
    }
}

static inline void tl_pack_bool(msgpack_packer *packer, bool value) {
    if (value) {
        msgpack_pack_true(packer);
    } else {
        msgpack_pack_false(packer);
    }
}

static inline void tl_pack_timestamp(msgpack_packer *packer, uint32_t domain_id, int64_t ticks) {
    msgpack_pack_array(packer, 2);
    msgpack_pack_uint32(packer, domain_id);
    msgpack_pack_int64(packer, ticks);
}

/* These two add an entry to a map. */

static inline void tl_pack_text_field(msgpack_packer *packer, const char *key, const char *text) {
    tl_pack_text(packer, key);
    tl_pack_text(packer, text);
}

static inline void tl_pack_uint_field(msgpack_packer *packer, const char *key, uint64_t number) {
    tl_pack_text(packer, key);
    msgpack_pack_uint64(packer, number);
}

/* Each of these returns false for an object of another type or outside the range. */

/* Accepts str and bin, as older libraries do not tell them apart. */
static inline bool tl_unpack_str(const msgpack_object *object, struct tl_str *text) {
    if (object->type == MSGPACK_OBJECT_STR) {
        *text = (struct tl_str){object->via.str.ptr, object->via.str.size};
        return true;
    }
    if (object->type == MSGPACK_OBJECT_BIN) {
        *text = (struct tl_str){object->via.bin.ptr, object->via.bin.size};
        return true;
    }
    return false;
}

static inline bool tl_unpack_int(const msgpack_object *object, int64_t *value) {
    if (object->type != MSGPACK_OBJECT_NEGATIVE_INTEGER &&
        (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER || object->via.u64 > INT64_MAX)) {
        return false;
    }
    *value = object->via.i64;
    return true;
}

static inline bool tl_unpack_timestamp(const msgpack_object *object, uint32_t *domain_id,
                                       int64_t *ticks) {
    int64_t id;
    if (object->type != MSGPACK_OBJECT_ARRAY || object->via.array.size != 2 ||
        !tl_unpack_int(&object->via.array.ptr[0], &id) || id < 0 || id > UINT32_MAX) {
        return false;
    }
    *domain_id = (uint32_t)id;
    return tl_unpack_int(&object->via.array.ptr[1], ticks);
}

/* The value under `key`, or NULL if there is none or `map` is not a map. */
static inline const msgpack_object *tl_unpack_field(const msgpack_object *map, const char *key) {
    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        struct tl_str name;
        if (tl_unpack_str(&map->via.map.ptr[i].key, &name) && tl_str_is(name, key)) {
            return &map->via.map.ptr[i].val;
        }
    }
    return NULL;
}

/* False, with `text` left alone, if there is no string under `key`. */
static inline bool tl_unpack_str_field(const msgpack_object *map, const char *key,
                                       struct tl_str *text) {
    const msgpack_object *field = tl_unpack_field(map, key);
    return field != NULL && tl_unpack_str(field, text);
}

#endif

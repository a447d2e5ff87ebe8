#include "timeline/image.h"

#include "base/codec.h"
#include "base/mem.h"
#include "timeline/journal.h"

struct tl_image_row {
    size_t size;
    char bytes[];
};

static bool is_role(struct tl_str row) {
    return row.size > 0 && row.data[0] == TL_ROW_ROLE;
}

static void list_role(struct tl_buf *roles, uint32_t slot, bool listed) {
    if (listed) {
        tl_buf_append(roles, &slot, sizeof slot);
        return;
    }
    size_t at = 0;
    while (memcmp(roles->data + at, &slot, sizeof slot) != 0) {
        at += sizeof slot;
    }
    roles->size -= sizeof slot;
    memmove(roles->data + at, roles->data + roles->size, sizeof slot);
}

static void put(struct tl_image *image, uint32_t slot, struct tl_str bytes) {
    if (slot == image->count) {
        if (image->count == image->capacity) {
            TL_ASSERT(image->capacity < UINT32_MAX / 2);
            image->capacity = image->capacity > 0 ? 2 * image->capacity : 16;
            image->slots = tl_resize(image->slots, image->capacity, sizeof *image->slots);
        }
        image->slots[image->count++] = NULL;
    }
    if (is_role(bytes) != is_role(tl_image_row(image, slot))) {
        list_role(&image->roles, slot, is_role(bytes));
    }
    if (bytes.size == 0) {
        free(image->slots[slot]);
        image->slots[slot] = NULL;
        return;
    }
    struct tl_image_row *row = tl_resize(image->slots[slot], sizeof *row + bytes.size, 1);
    row->size = bytes.size;
    memcpy(row->bytes, bytes.data, bytes.size);
    image->slots[slot] = row;
}

bool tl_image_apply_noting(struct tl_image *image, struct tl_str entry, struct tl_str *batch) {
    struct tl_reader in = {.rest = entry};
    *batch = TL_STR("");
    if (tl_get_uint(&in) != TL_IMAGE_FORMAT) {
        return false;
    }
    while (in.rest.size > 0) {
        uint32_t slot = (uint32_t)tl_get_bounded(&in, image->count);
        struct tl_str bytes = tl_get_bytes(&in);
        if (in.failed) {
            return false;
        }
        if (bytes.size > 0 && bytes.data[0] == TL_ROW_HISTORY) {
            *batch = tl_str_after(bytes, 1);
            bytes.size = 0;
        }
        put(image, slot, bytes);
    }
    return true;
}

bool tl_image_apply(struct tl_image *image, struct tl_str entry) {
    struct tl_str batch;
    return tl_image_apply_noting(image, entry, &batch);
}

struct tl_str tl_image_row(const struct tl_image *image, uint32_t slot) {
    const struct tl_image_row *row = image->slots[slot];
    return row != NULL ? (struct tl_str){row->bytes, row->size} : TL_STR("");
}

void tl_image_write(const struct tl_image *image, struct tl_buf *snapshot) {
    tl_put_uint(snapshot, TL_IMAGE_FORMAT);
    for (uint32_t slot = 0; slot < image->count; slot++) {
        tl_put_uint(snapshot, slot);
        tl_put_bytes(snapshot, tl_image_row(image, slot));
    }
}

void tl_image_free(struct tl_image *image) {
    for (uint32_t slot = 0; slot < image->count; slot++) {
        free(image->slots[slot]);
    }
    free(image->slots);
    tl_buf_free(&image->roles);
    *image = (struct tl_image){0};
}

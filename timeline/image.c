#include "timeline/image.h"

#include "base/codec.h"
#include "base/mem.h"

struct tl_image_row {
    size_t size;
    char bytes[];
};

static void put(struct tl_image *image, uint32_t slot, struct tl_str bytes) {
    if (slot == image->count) {
        if (image->count == image->capacity) {
            TL_ASSERT(image->capacity < UINT32_MAX / 2);
            image->capacity = image->capacity > 0 ? 2 * image->capacity : 16;
            image->slots = tl_resize(image->slots, image->capacity, sizeof *image->slots);
        }
        image->slots[image->count++] = NULL;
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

bool tl_image_apply(struct tl_image *image, struct tl_str entry) {
    struct tl_reader in = {.rest = entry};
    if (tl_get_uint(&in) != TL_IMAGE_FORMAT) {
        return false;
    }
    while (in.rest.size > 0) {
        uint32_t slot = (uint32_t)tl_get_bounded(&in, image->count);
        struct tl_str bytes = tl_get_bytes(&in);
        if (in.failed) {
            return false;
        }
        put(image, slot, bytes);
    }
    return true;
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
    *image = (struct tl_image){0};
}

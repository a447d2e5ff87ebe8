#include "timeline/catalog/image.h"

#include "base/codec.h"
#include "base/mem.h"
#include "timeline/catalog/journal.h"

struct tl_image_row {
    uint32_t size;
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

static void note_change(struct tl_image_draft *draft, uint32_t slot, size_t old_size) {
    if (slot < draft->end && !draft->marks.data[slot]) {
        draft->row_bytes -= old_size;
        draft->marks.data[slot] = true;
        tl_buf_append(&draft->stale, &slot, sizeof slot);
    }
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
    struct tl_str old = tl_image_row(image, slot);
    if (is_role(bytes) != is_role(old)) {
        list_role(&image->roles, slot, is_role(bytes));
    }
    if (bytes.size > 0 && bytes.data[0] == TL_ROW_COUNTERS) {
        image->counters_place = slot + 1;
    }
    struct tl_image_draft *draft;
    LIST_FOREACH (draft, &image->drafts, in_image) {
        note_change(draft, slot, old.size);
    }
    image->row_bytes += bytes.size - old.size;
    if (bytes.size == 0) {
        free(image->slots[slot]);
        image->slots[slot] = NULL;
        return;
    }
    if (bytes.size != old.size) {
        TL_ASSERT(bytes.size <= UINT32_MAX);
        image->slots[slot] = tl_resize(image->slots[slot], sizeof **image->slots + bytes.size, 1);
        image->slots[slot]->size = (uint32_t)bytes.size;
    }
    memcpy(image->slots[slot]->bytes, bytes.data, bytes.size);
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

static void write_slot(const struct tl_image *image, uint32_t slot, struct tl_buf *out) {
    tl_put_uint(out, slot);
    tl_put_bytes(out, tl_image_row(image, slot));
}

void tl_image_write(const struct tl_image *image, struct tl_buf *snapshot) {
    tl_put_uint(snapshot, TL_IMAGE_FORMAT);
    for (uint32_t slot = 0; slot < image->count; slot++) {
        write_slot(image, slot, snapshot);
    }
}

void tl_image_draft_end(struct tl_image_draft *draft) {
    if (draft->in_image.le_prev != NULL) {
        LIST_REMOVE(draft, in_image);
    }
    tl_buf_free(&draft->stale);
    tl_buf_free(&draft->marks);
    *draft = (struct tl_image_draft){0};
}

static void draft_slot(const struct tl_image *image, struct tl_image_draft *draft, uint32_t slot,
                       struct tl_buf *part) {
    draft->row_bytes += tl_image_row(image, slot).size;
    write_slot(image, slot, part);
}

void tl_image_write_part(struct tl_image *image, struct tl_image_draft *draft, struct tl_buf *part,
                         size_t size) {
    size_t start = part->size;
    TL_ASSERT(size == SIZE_MAX || image->count > 0);
    if (draft->end == 0) {
        LIST_INSERT_HEAD(&image->drafts, draft, in_image);
        tl_put_uint(part, TL_IMAGE_FORMAT);
    }
    while (draft->end < image->count && (part->size - start < size || draft->end == 0)) {
        draft_slot(image, draft, draft->end++, part);
        tl_buf_append(&draft->marks, &(char){false}, 1);
    }
    while (draft->stale.size > 0 && part->size - start < size) {
        uint32_t slot;
        tl_buf_take(&draft->stale, &slot, sizeof slot);
        draft->marks.data[slot] = false;
        draft_slot(image, draft, slot, part);
    }
    if (size == SIZE_MAX) {
        tl_image_draft_end(draft);
    }
}

size_t tl_image_unwritten_bytes(const struct tl_image *image, const struct tl_image_draft *draft) {
    enum { SLOT_BYTES = 4 }; /* its number, and its row's size */
    size_t slots = image->count - draft->end + draft->stale.size / sizeof(uint32_t);
    return image->row_bytes - draft->row_bytes + slots * SLOT_BYTES;
}

void tl_image_free(struct tl_image *image) {
    for (uint32_t slot = 0; slot < image->count; slot++) {
        free(image->slots[slot]);
    }
    free(image->slots);
    tl_buf_free(&image->roles);
    while (!LIST_EMPTY(&image->drafts)) {
        tl_image_draft_end(LIST_FIRST(&image->drafts));
    }
    *image = (struct tl_image){0};
}

/* The committed state, which every node keeps: a table of numbered slots that hold rows.
 *
 * The leader alone decides. A log entry carries its results, as rows to put and slots to empty,
 * so applying one involves no rule and replicas cannot come to disagree. A snapshot has the form
 * of an entry that fills every slot. docs/storage.md has the format. */
#ifndef TL_TIMELINE_IMAGE_H
#define TL_TIMELINE_IMAGE_H

#include <stdint.h>

#include "base/buf.h"

enum { TL_IMAGE_FORMAT = 1 };

/* Zeroed is empty. */
struct tl_image {
    struct tl_image_row **slots;
    uint32_t count;
    uint32_t capacity;
    struct tl_buf roles; /* the slots that hold one, as uint32_t */
};

/* Returns false, with the image half changed, for bytes that are not an entry of this format. */
bool tl_image_apply(struct tl_image *image, struct tl_str entry);

/* The same, and gives the batch for the history that the entry carries, if any. */
bool tl_image_apply_noting(struct tl_image *image, struct tl_str entry, struct tl_str *batch);

void tl_image_write(const struct tl_image *image, struct tl_buf *snapshot);

/* Empty for an empty slot. */
struct tl_str tl_image_row(const struct tl_image *image, uint32_t slot);

void tl_image_free(struct tl_image *image);

#endif

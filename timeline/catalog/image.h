/* The committed state, which every node keeps: a table of numbered slots that hold rows.
 *
 * The leader alone decides. A log entry carries its results, as rows to put and slots to empty,
 * so applying one involves no rule and replicas cannot come to disagree. A snapshot has the form
 * of an entry that fills every slot, some perhaps twice or more. See docs/storage.md. */
#ifndef TL_TIMELINE_CATALOG_IMAGE_H
#define TL_TIMELINE_CATALOG_IMAGE_H

#include <stdint.h>
#include <sys/queue.h>

#include "base/buf.h"

enum { TL_IMAGE_FORMAT = 1 };

/* A snapshot that is being written in parts. Zeroed, it has not begun. */
struct tl_image_draft {
    uint32_t end;        /* the slots before this one have been written */
    struct tl_buf stale; /* those that have changed since, as uint32_t */
    struct tl_buf marks; /* a byte for each written slot: whether it is among those */
    size_t row_bytes;    /* of the written rows that have not changed since */
    LIST_ENTRY(tl_image_draft) in_image;
};

/* Zeroed is empty. */
struct tl_image {
    struct tl_image_row **slots;
    uint32_t count;
    uint32_t capacity;
    size_t row_bytes;
    struct tl_buf roles;     /* the slots that hold one, as uint32_t */
    uint32_t counters_place; /* the slot of that row + 1, or 0 */

    struct tl_image_draft draft;        /* the log's own */
    LIST_HEAD(, tl_image_draft) drafts; /* all that are under way */
};

/* Returns false, with the image half changed, for bytes that are not an entry of this format. */
bool tl_image_apply(struct tl_image *image, struct tl_str entry);

/* The same, and gives the batch for the history that the entry carries, if any. */
bool tl_image_apply_noting(struct tl_image *image, struct tl_str entry, struct tl_str *batch);

void tl_image_write(const struct tl_image *image, struct tl_buf *snapshot);

/* The same in parts, with entries applied between them. A slot that changes after it was written is
 * written again, so the parts together are a snapshot of the image as it is at the last. Each call
 * appends about `size` bytes. With SIZE_MAX it is the last, and the next begins anew. */
void tl_image_write_part(struct tl_image *image, struct tl_image_draft *draft, struct tl_buf *part,
                         size_t size);

/* Abandons it, as freeing the image does. */
void tl_image_draft_end(struct tl_image_draft *draft);

/* About how large the last part would be now. */
size_t tl_image_unwritten_bytes(const struct tl_image *image, const struct tl_image_draft *draft);

/* Empty for an empty slot. */
struct tl_str tl_image_row(const struct tl_image *image, uint32_t slot);

void tl_image_free(struct tl_image *image);

/* Of building an engine from an image. */
enum tl_loading { TL_LOADING, TL_LOADED, TL_UNREADABLE };

#endif

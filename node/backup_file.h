/* The bytes of a backup: the image, when it was taken, and a checksum. docs/backup.md has the
 * format. */
#ifndef TL_NODE_BACKUP_FILE_H
#define TL_NODE_BACKUP_FILE_H

#include <openssl/evp.h>

#include "timeline/catalog/image.h"

#define TL_BACKUP_MAGIC "TLBACKUP"

/* A larger state could not be sent to a peer either. */
#define TL_BACKUP_SIZE_MAX ((size_t)INT32_MAX)

/* A backup that is written in slices, while the image goes on changing. It is of the image as it is
 * at the last. */
struct tl_backup_draft {
    struct tl_buf bytes;
    bool complete;
    struct tl_image_draft rows;
    EVP_MD_CTX *sum;
    size_t slice_bytes;
};

void tl_backup_begin(struct tl_backup_draft *draft, int64_t taken_ns);
void tl_backup_write_slice(struct tl_backup_draft *draft, struct tl_image *image);
void tl_backup_draft_free(struct tl_backup_draft *draft);

/* Fills an empty image, which the caller frees in any case. Returns NULL, or what is wrong as a
 * phrase that follows the file's name. */
const char *tl_backup_decode(struct tl_str bytes, struct tl_image *image, int64_t *taken_ns);

#endif

/* The bytes of a backup: the image, when it was taken, and a checksum. docs/backup.md has the
 * format. */
#ifndef TL_NODE_BACKUP_FILE_H
#define TL_NODE_BACKUP_FILE_H

#include "timeline/image.h"

#define TL_BACKUP_MAGIC "TLBACKUP"

/* A larger state could not be sent to a peer either. */
#define TL_BACKUP_SIZE_MAX ((size_t)INT32_MAX)

/* `out` is empty. */
void tl_backup_encode(const struct tl_image *image, int64_t taken_ns, struct tl_buf *out);

/* Fills an empty image, which the caller frees in any case. Returns NULL, or what is wrong as a
 * phrase that follows the file's name. */
const char *tl_backup_decode(struct tl_str bytes, struct tl_image *image, int64_t *taken_ns);

#endif

/* A backup as a file on this machine. A failure is `fault`, whose message names the file. */
#ifndef TL_CLI_BACKUP_ARCHIVE_H
#define TL_CLI_BACKUP_ARCHIVE_H

#include "timeline/restore.h"

/* Zeroed is empty. */
struct tl_archive {
    struct tl_image image;
    int64_t taken_ns;
    struct tl_inventory inventory;
};

/* Reads the file and checks its checksum and every row. Free the image in any case. */
bool tl_archive_read(const char *path, struct tl_archive *archive, struct tl_fault *fault);

/* Fails if something other than a backup or an empty file has that name. */
bool tl_archive_check_target(const char *path, struct tl_fault *fault);

/* Writes a private file beside `path`, reads it back into `archive`, and only then renames it. */
bool tl_archive_write(const char *path, struct tl_str bytes, struct tl_archive *archive,
                      struct tl_fault *fault);

/* Prints, on standard output, when it was taken and what it holds. */
void tl_archive_describe(const struct tl_archive *archive);

#endif

#include "cli/backup/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread.h"
#include "node/backup_file.h"
#include "oracle/time/type.h"
#include "raft/storage/directory.h"

enum { READ_BYTES = 256 * 1024, MAGIC_SIZE = sizeof TL_BACKUP_MAGIC - 1 };

static bool starts_as_backup(const struct tl_buf *bytes) {
    return bytes->size >= MAGIC_SIZE && memcmp(bytes->data, TL_BACKUP_MAGIC, MAGIC_SIZE) == 0;
}

/* Stops once it has more than `size_max` bytes, or enough to see that they are no backup. */
static bool read_file(const char *path, size_t size_max, struct tl_buf *bytes,
                      struct tl_fault *fault) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : 1;
    while (size > 0 && bytes->size <= size_max &&
           (bytes->size < MAGIC_SIZE || starts_as_backup(bytes))) {
        size = read(descriptor, tl_buf_reserve(bytes, READ_BYTES), READ_BYTES);
        bytes->size += size > 0 ? (size_t)size : 0;
    }
    bool done =
        size >= 0 || TL_FAIL(fault, UNAVAILABLE, "cannot read %s: %s", path, strerror(errno));
    if (descriptor >= 0) {
        close(descriptor);
    }
    return done;
}

bool tl_archive_read(const char *path, struct tl_archive *archive, struct tl_fault *fault) {
    struct tl_buf bytes = {0};
    bool sound = read_file(path, TL_BACKUP_SIZE_MAX, &bytes, fault);
    if (sound) {
        const char *defect =
            tl_backup_decode(tl_buf_str(&bytes), &archive->image, &archive->taken_ns);
        if (defect == NULL && !tl_inventory_take(&archive->image, &archive->inventory)) {
            defect = "holds a row that this version cannot read: run the version of Tideline that "
                     "the cluster runs, or a newer one";
        }
        sound = defect == NULL || TL_FAIL(fault, INVALID_ARGUMENT, "%s %s", path, defect);
    }
    tl_buf_free(&bytes);
    return sound;
}

static bool fail_to_write(const char *path, struct tl_fault *fault) {
    return TL_FAIL(fault, UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
}

bool tl_archive_check_target(const char *path, struct tl_fault *fault) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        return errno == ENOENT || fail_to_write(path, fault);
    }
    struct tl_buf bytes = {0};
    bool regular = S_ISREG(status.st_mode);
    bool vacant =
        (!regular || read_file(path, MAGIC_SIZE, &bytes, fault)) &&
        ((regular && (bytes.size == 0 || starts_as_backup(&bytes))) ||
         TL_FAIL(fault, IN_USE, "%s exists and is not a backup: give another name", path));
    tl_buf_free(&bytes);
    return vacant;
}

/* Closes the descriptor. Returns false with errno. */
static bool write_durably(int descriptor, struct tl_str bytes) {
    ssize_t size = 0;
    while (bytes.size > 0 && (size = write(descriptor, bytes.data, bytes.size)) > 0) {
        bytes = tl_str_after(bytes, (size_t)size);
    }
    int cause = bytes.size == 0 && fsync(descriptor) == 0 ? 0 : size == 0 ? ENOSPC : errno;
    /* So that it is read back from the disk. */
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
    errno = cause;
    return cause == 0;
}

bool tl_archive_write(const char *path, struct tl_str bytes, struct tl_archive *archive,
                      struct tl_fault *fault) {
    /* A signal waits until the temporary file is gone. */
    sigset_t before = tl_block_signals();
    signal(SIGXFSZ, SIG_IGN);

    struct tl_buf name = {0};
    tl_buf_printf(&name, "%s.partial-XXXXXX", path);
    int descriptor = mkstemp(name.data);
    bool done =
        ((descriptor >= 0 && write_durably(descriptor, bytes)) || fail_to_write(path, fault)) &&
        tl_archive_read(name.data, archive, fault) &&
        (rename(name.data, path) == 0 || fail_to_write(path, fault));
    if (done) {
        done = tl_directory_sync(dirname(name.data)) || fail_to_write(path, fault);
    } else if (descriptor >= 0) {
        unlink(name.data);
    }
    tl_buf_free(&name);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}

void tl_archive_describe(const struct tl_archive *archive) {
    const struct tl_inventory *inventory = &archive->inventory;
    struct tl_time_type seconds = {.kind = TL_KIND_CLOCK};
    printf("Taken at %s UTC. Time domains: %zu, timelines: %zu, collections: %zu, named holds: "
           "%zu, open writes: %zu, bindings: %zu.\n",
           tl_time_print(seconds, archive->taken_ns / TL_SECOND_NS).text, inventory->domains,
           inventory->timelines, inventory->collections, inventory->named_holds,
           inventory->open_writes, inventory->bindings);
}

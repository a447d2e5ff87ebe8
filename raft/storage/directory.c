#include "raft/storage/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"

static int open_directory(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool tl_directory_sync(const char *path) {
    int descriptor = open_directory(path);
    if (descriptor < 0) {
        return false;
    }
    int cause = fsync(descriptor) == 0 ? 0 : errno;
    close(descriptor);
    errno = cause;
    return cause == 0;
}

bool tl_directory_give(int directory, const char *name) {
    struct stat status;
    return geteuid() != 0 ||
           (fstat(directory, &status) == 0 &&
            fchownat(directory, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) == 0);
}

/* Returns 0, or the cause of the failure. */
static int make_all(const char *path) {
    size_t size = strlen(path);
    int cause = 0;
    for (size_t end = 1; cause == 0 && end <= size; end++) {
        if (end == size || path[end] == '/') {
            struct tl_buf name = {0};
            tl_buf_printf(&name, "%.*s", (int)end, path);
            if (mkdir(name.data, 0700) == 0) {
                tl_buf_printf(&name, "/..");
                cause = tl_directory_sync(name.data) ? 0 : errno;
            } else if (errno != EEXIST) {
                cause = errno;
            }
            tl_buf_free(&name);
        }
    }
    return cause;
}

int tl_directory_lock(const char *path, struct tl_fault *fault) {
    int cause = make_all(path);
    int descriptor = cause == 0 ? open_directory(path) : -1;
    if (descriptor < 0) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "cannot use \"%s\" as the data directory: %s. Give --data a directory that "
                     "this user may write to",
                     path, strerror(cause != 0 ? cause : errno));
        return -1;
    }
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
        return descriptor;
    }
    if (errno == EWOULDBLOCK) {
        tl_fault_set(fault, TL_FAULT_IN_USE,
                     "the data directory %s is in use by another node: stop that one, or give "
                     "each node its own --data",
                     path);
    } else {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "cannot lock the data directory %s: %s. Put it on a local file system", path,
                     strerror(errno));
    }
    close(descriptor);
    return -1;
}

void tl_directory_unlock(int descriptor) {
    flock(descriptor, LOCK_UN); /* a child process may share the descriptor */
    close(descriptor);
}

/* A library to preload into a node, which makes its disk slow, hung or full.
 *
 * Before each write and sync it reads the file that TIDELINE_DISK_FAULT names. Replace that file
 * by renaming another over it. Missing or empty, it means a sound disk. Otherwise it holds:
 *
 *     slow MS    each sync takes this much longer
 *     hung       a sync does not return while the file says so
 *     full N     writes fail with ENOSPC once N more have succeeded
 *
 * If TIDELINE_DISK_FAULT_IN is set, only files whose path contains it suffer.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static atomic_long writes_while_full;

/* Whether the file names `fault`, and the number after it. */
static bool has_fault(const char *fault, long *number) {
    const char *path = getenv("TIDELINE_DISK_FAULT");
    char text[32] = "";
    int file = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return false;
    }
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    *number = strtol(text + strlen(fault), NULL, 10);
    return size > 0 && strncmp(text, fault, strlen(fault)) == 0;
}

static bool is_spared(int descriptor) {
    const char *part = getenv("TIDELINE_DISK_FAULT_IN");
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return part != NULL &&
           (readlink(link, path, sizeof path - 1) < 0 || strstr(path, part) == NULL);
}

/* The log on standard error may be a file too, and is spared. */
static bool is_refused(int descriptor) {
    struct stat status;
    long allowed;
    if (descriptor <= STDERR_FILENO || fstat(descriptor, &status) != 0 ||
        !S_ISREG(status.st_mode) || is_spared(descriptor)) {
        return false;
    }
    if (!has_fault("full", &allowed)) {
        writes_while_full = 0;
        return false;
    }
    errno = ENOSPC;
    return writes_while_full++ >= allowed;
}

/* ISO C has no cast from an object pointer to a function pointer. */
#define NEXT(function)          \
    __typeof__(function) *next; \
    *(void **)&next = dlsym(RTLD_NEXT, #function)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED int fdatasync(int descriptor) {
    NEXT(fdatasync);
    long delay_ms;
    if (is_spared(descriptor)) {
        return next(descriptor);
    }
    while (has_fault("hung", &delay_ms)) {
        usleep(10000);
    }
    if (has_fault("slow", &delay_ms)) {
        usleep((useconds_t)delay_ms * 1000);
    }
    return next(descriptor);
}

EXPORTED ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    NEXT(pwrite);
    return is_refused(descriptor) ? -1 : next(descriptor, bytes, size, offset);
}

EXPORTED ssize_t writev(int descriptor, const struct iovec *parts, int count) {
    NEXT(writev);
    return is_refused(descriptor) ? -1 : next(descriptor, parts, count);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

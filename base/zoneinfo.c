#include "base/zoneinfo.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_SUCH_ZONE "the time zone data has no such name"

/* The largest real one has 4 KiB. */
enum { FILE_SIZE_MAX = 64 * 1024 };

static bool is_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

bool tl_zone_name_is_valid(struct tl_str name) {
    bool starts_part = true;
    for (size_t i = 0; i < name.size; i++) {
        char byte = name.data[i];
        if (!is_letter(byte) &&
            (starts_part || byte == '\0' || strchr("0123456789_+-/", byte) == NULL)) {
            return false;
        }
        starts_part = byte == '/';
    }
    /* These two are links to a machine's own settings, so nodes would disagree about them. */
    return !starts_part && name.size <= TL_ZONE_NAME_SIZE_MAX &&
           !tl_str_is_word(name, "localtime") && !tl_str_is_word(name, "posixrules");
}

static const char *read_file(int descriptor, struct tl_buf *bytes) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        return NO_SUCH_ZONE;
    }
    if (status.st_size > FILE_SIZE_MAX) {
        return "its file is too large";
    }
    size_t size = (size_t)status.st_size;
    if (read(descriptor, tl_buf_reserve(bytes, size + 1), size) != (ssize_t)size) {
        return "its file cannot be read";
    }
    bytes->size += size;
    return NULL;
}

const char *tl_zoneinfo_read(const char *name, struct tl_buf *bytes) {
    const char *directory = secure_getenv("TZDIR");
    if (directory == NULL || directory[0] == '\0') {
        directory = "/usr/share/zoneinfo";
    }
    char path[PATH_MAX];
    if (!tl_zone_name_is_valid(tl_str_of(name)) ||
        (size_t)snprintf(path, sizeof path, "%s/%s", directory, name) >= sizeof path) {
        return NO_SUCH_ZONE;
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        return errno == ENOENT || errno == ENOTDIR ? NO_SUCH_ZONE : "its file cannot be opened";
    }
    const char *cause = read_file(descriptor, bytes);
    close(descriptor);
    return cause;
}

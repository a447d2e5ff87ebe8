#include "raft/storage/commit_marker.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

enum { MARK_VERSION = 1 };

struct tl_mark tl_mark_of(uint64_t commits) {
    struct tl_mark mark = {.version = htole64(MARK_VERSION), .commits = htole64(commits)};
    mark.checksum = htole64(XXH3_64bits(&mark, sizeof mark));
    return mark;
}

bool tl_mark_decode(struct tl_str bytes, uint64_t *commits) {
    struct tl_mark found;
    if (bytes.size != sizeof found) {
        return false;
    }
    memcpy(&found, bytes.data, sizeof found);
    *commits = le64toh(found.commits);
    struct tl_mark sound = tl_mark_of(*commits);
    return found.version == sound.version && found.checksum == sound.checksum;
}

uint64_t tl_mark_read(int descriptor) {
    char bytes[sizeof(struct tl_mark)];
    uint64_t commits = 0;
    bool sound = pread(descriptor, bytes, sizeof bytes, 0) == sizeof bytes &&
                 tl_mark_decode((struct tl_str){bytes, sizeof bytes}, &commits);
    return sound ? commits : 0;
}

int tl_mark_write(int descriptor, uint64_t commits) {
    struct tl_mark mark = tl_mark_of(commits);
    ssize_t size = pwrite(descriptor, &mark, sizeof mark, 0);
    if (size < 0) {
        return errno;
    }
    return size == sizeof mark ? 0 : ENOSPC;
}

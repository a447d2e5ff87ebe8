#include "raft/storage/commit_marker.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

enum { VERSION = 1 };

struct tl_commit_marker tl_commit_marker_of(uint64_t commits) {
    struct tl_commit_marker marker = {.version = htole64(VERSION), .commits = htole64(commits)};
    marker.checksum = htole64(XXH3_64bits(&marker, sizeof marker));
    return marker;
}

bool tl_commit_marker_decode(struct tl_str bytes, uint64_t *commits) {
    struct tl_commit_marker found;
    if (bytes.size != sizeof found) {
        return false;
    }
    memcpy(&found, bytes.data, sizeof found);
    *commits = le64toh(found.commits);
    struct tl_commit_marker sound = tl_commit_marker_of(*commits);
    return found.version == sound.version && found.checksum == sound.checksum;
}

uint64_t tl_commit_marker_read(int descriptor) {
    char bytes[sizeof(struct tl_commit_marker)];
    uint64_t commits = 0;
    bool sound = pread(descriptor, bytes, sizeof bytes, 0) == sizeof bytes &&
                 tl_commit_marker_decode((struct tl_str){bytes, sizeof bytes}, &commits);
    return sound ? commits : 0;
}

int tl_commit_marker_write(int descriptor, uint64_t commits) {
    struct tl_commit_marker marker = tl_commit_marker_of(commits);
    ssize_t size = pwrite(descriptor, &marker, sizeof marker, 0);
    return size < 0 ? errno : size == sizeof marker ? 0 : ENOSPC;
}

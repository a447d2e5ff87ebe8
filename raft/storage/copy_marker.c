#include "raft/storage/copy_marker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "raft/storage/directory.h"

#define DRAFT "new"

struct name {
    char text[40];
};

static struct name name_of(uint64_t identity, uint64_t commits) {
    struct name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 ".%" PRIu64, identity, commits);
    return name;
}

/* Returns false for a name that no marker has. */
static bool parse(const char *text, uint64_t *identity, uint64_t *commits) {
    char *rest;
    *identity = strtoull(text, &rest, 16);
    *commits = *rest == '.' ? strtoull(rest + 1, NULL, 10) : 0;
    return strcmp(text, name_of(*identity, *commits).text) == 0;
}

/* The birth time tells the file from a later one that is given the same inode number. */
static int identify(int folder, const char *name, uint64_t *identity) {
    struct statx file = {0};
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &file) != 0) {
        return errno;
    }
    uint64_t traits[] = {file.stx_ino, (uint64_t)file.stx_btime.tv_sec, file.stx_btime.tv_nsec};
    *identity = XXH3_64bits(traits, sizeof traits) | 1;
    return 0;
}

static int open_folder(int directory) {
    return openat(directory, TL_COPY_MARKER_FOLDER,
                  O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Returns -1 with errno. */
static int make_folder(int directory) {
    bool there = mkdirat(directory, TL_COPY_MARKER_FOLDER, 0700) == 0 || errno == EEXIST;
    return there && tl_directory_give(directory, TL_COPY_MARKER_FOLDER) && fsync(directory) == 0
               ? open_folder(directory)
               : -1;
}

/* Calls `visit` with each name in the folder, until it returns an errno. */
static int list(int folder, int (*visit)(int folder, const char *name, void *context),
                void *context) {
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    if (count < 0) {
        return errno;
    }
    int cause = 0;
    for (int i = 0; i < count; i++) {
        if (cause == 0 && entries[i]->d_name[0] != '.') {
            cause = visit(folder, entries[i]->d_name, context);
        }
        free(entries[i]);
    }
    free((void *)entries);
    return cause;
}

struct search {
    struct tl_copy_marker *marker;
    bool found;
    bool forged; /* another file has a name that the marker once had */
};

/* To a database without a marker, any marker with more commits shows that it has gone back. */
static int examine(int folder, const char *name, void *context) {
    struct search *search = context;
    struct tl_copy_marker *marker = search->marker;
    uint64_t named;
    uint64_t commits;
    if (!parse(name, &named, &commits) || (marker->identity != 0 && named != marker->identity)) {
        return 0;
    }
    uint64_t identity = 0;
    int cause = identify(folder, name, &identity);
    search->found |= identity == named;
    search->forged |= identity != named;
    if (commits > marker->commits) {
        marker->commits = commits;
    }
    return cause;
}

int tl_copy_marker_find(struct tl_copy_marker *marker, int directory, uint64_t commits,
                        enum tl_provenance *provenance) {
    struct search search = {.marker = marker};
    marker->commits = 0;
    marker->folder = open_folder(directory);
    int cause = marker->folder >= 0 ? list(marker->folder, examine, &search)
                : errno == ENOENT   ? 0
                                    : errno;
    if (marker->identity != 0 && (!search.found || search.forged)) {
        *provenance = TL_PROVENANCE_COPY;
    } else if (marker->commits > commits) {
        *provenance = TL_PROVENANCE_BEHIND;
    } else {
        *provenance = marker->identity != 0 ? TL_PROVENANCE_ORIGINAL : TL_PROVENANCE_UNMARKED;
    }
    return cause;
}

void tl_copy_marker_close(struct tl_copy_marker *marker) {
    if (marker->folder >= 0) {
        close(marker->folder);
        marker->folder = -1;
    }
}

static int make_draft(int folder) {
    unlinkat(folder, DRAFT, 0);
    int file = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) {
        return errno;
    }
    int cause = tl_directory_give(folder, DRAFT) && fsync(file) == 0 ? 0 : errno;
    close(file);
    return cause;
}

int tl_copy_marker_make(struct tl_copy_marker *marker, int directory, uint64_t commits) {
    tl_copy_marker_close(marker);
    int folder = marker->folder = make_folder(directory);
    int cause = folder >= 0 ? make_draft(folder) : errno;
    if (cause == 0) {
        cause = identify(folder, DRAFT, &marker->identity);
    }
    if (cause != 0) {
        return cause;
    }
    marker->commits = commits;
    struct name name = name_of(marker->identity, commits);
    return renameat(folder, DRAFT, folder, name.text) == 0 && fsync(folder) == 0 ? 0 : errno;
}

int tl_copy_marker_advance(struct tl_copy_marker *marker, uint64_t commits) {
    struct name from = name_of(marker->identity, marker->commits);
    struct name to = name_of(marker->identity, commits);
    if (renameat(marker->folder, from.text, marker->folder, to.text) != 0) {
        return errno;
    }
    marker->commits = commits;
    return 0;
}

static int remove_unless(int folder, const char *name, void *spared) {
    if (strcmp(name, spared) != 0) {
        unlinkat(folder, name, 0);
    }
    return 0;
}

void tl_copy_marker_sweep(const struct tl_copy_marker *marker) {
    struct name own = name_of(marker->identity, marker->commits);
    list(marker->folder, remove_unless, own.text);
}

int tl_copy_marker_remove(const struct tl_copy_marker *marker) {
    struct name own = name_of(marker->identity, marker->commits);
    return unlinkat(marker->folder, own.text, 0) == 0 && fsync(marker->folder) == 0 ? 0 : errno;
}

static int move_to(int folder, const char *name, void *context) {
    int to = *(int *)context;
    return renameat(folder, name, to, name) == 0 && tl_directory_give(to, name) && fsync(to) == 0
               ? 0
               : errno;
}

int tl_copy_marker_move(int from, int to) {
    struct tl_copy_marker source = {.folder = open_folder(from)};
    struct tl_copy_marker target = {.folder = source.folder >= 0 ? make_folder(to) : -1};
    int cause = target.folder >= 0 ? list(source.folder, move_to, &target.folder) : errno;
    tl_copy_marker_close(&source);
    tl_copy_marker_close(&target);
    return cause;
}

void tl_copy_marker_discard(int directory) {
    struct tl_copy_marker marker = {.folder = open_folder(directory)};
    if (marker.folder >= 0) {
        tl_copy_marker_sweep(&marker);
        tl_copy_marker_close(&marker);
        unlinkat(directory, TL_COPY_MARKER_FOLDER, AT_REMOVEDIR);
    }
}

/* The files of raft/offline.h. Their records are in offline_store.c. */
#include "raft/offline.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "raft/offline_store.h"
#include "raft/storage/copy_marker.h"
#include "raft/storage/directory.h"

#define DATABASE "raft.mdb"
#define COMMIT_MARKER "raft.mark"
#define STAGE "unfinished" /* the folder in which the new database is built */

enum { KEPT_FOLDERS_MAX = 1000 };

static bool open_any(struct tl_offline *offline, const char *path, struct tl_fault *fault) {
    *offline = (struct tl_offline){.path = path, .made = access(path, F_OK) != 0};
    offline->lock = tl_directory_lock(path, fault);
    return offline->lock >= 0;
}

void tl_offline_close(struct tl_offline *offline) {
    if (offline->made) {
        rmdir(offline->path);
    }
    tl_directory_unlock(offline->lock);
}

static bool is_data(const char *name) {
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, "lost+found") != 0 &&
           strcmp(name, STAGE) != 0 && strcmp(name, TL_COPY_MARKER_FOLDER) != 0;
}

static bool check_empty(const char *path, struct tl_fault *fault) {
    DIR *listing = opendir(path);
    if (listing == NULL) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot list %s: %s", path, strerror(errno));
    }
    const struct dirent *entry = readdir(listing);
    while (entry != NULL && !is_data(entry->d_name)) {
        entry = readdir(listing);
    }
    bool empty =
        entry == NULL ||
        TL_FAIL(fault, IN_USE, "%s is not empty, it holds %s: give --data a new or empty directory",
                path, entry->d_name);
    closedir(listing);
    return empty;
}

bool tl_offline_open_empty(struct tl_offline *offline, const char *path, struct tl_fault *fault) {
    if (!open_any(offline, path, fault)) {
        return false;
    }
    if (!check_empty(path, fault)) {
        tl_offline_close(offline);
        return false;
    }
    return true;
}

bool tl_offline_open_used(struct tl_offline *offline, const char *path, struct tl_fault *fault) {
    struct tl_buf name = {0};
    tl_buf_printf(&name, "%s/" DATABASE, path);
    bool used = access(name.data, F_OK) == 0 ||
                TL_FAIL(fault, UNKNOWN_OBJECT,
                        "cannot find %s: %s. Give --data a directory that a node has used",
                        name.data, strerror(errno));
    tl_buf_free(&name);
    return used && open_any(offline, path, fault);
}

static int open_stage(int directory) {
    return openat(directory, STAGE, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void clear_stage(int directory) {
    int stage = open_stage(directory);
    if (stage < 0) {
        return;
    }
    tl_copy_marker_discard(stage);
    DIR *listing = fdopendir(stage);
    TL_ASSERT(listing != NULL);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, "raft.", strlen("raft.")) == 0) {
            unlinkat(stage, entry->d_name, 0);
        }
    }
    closedir(listing);
    unlinkat(directory, STAGE, AT_REMOVEDIR);
}

/* These return false with errno. */

static bool make_kept_folder(struct tl_offline *offline) {
    for (int number = 1; number <= KEPT_FOLDERS_MAX; number++) {
        snprintf(offline->kept, sizeof offline->kept, "before-recovery-%d", number);
        bool made = mkdirat(offline->lock, offline->kept, 0700) == 0;
        if (made || errno != EEXIST) {
            return made;
        }
    }
    return false;
}

/* The database stays in its place too, until the new one takes it. Its commit marker must go first,
 * as the new database would be behind it. A database without a commit marker is sound. */
static bool keep_old_files(struct tl_offline *offline) {
    int directory = offline->lock;
    if (faccessat(directory, DATABASE, F_OK, 0) != 0) {
        return errno == ENOENT;
    }
    int kept = make_kept_folder(offline)
                   ? openat(directory, offline->kept, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                   : -1;
    if (kept < 0) {
        return false;
    }
    bool done = linkat(directory, DATABASE, kept, DATABASE, 0) == 0 &&
                (renameat(directory, COMMIT_MARKER, kept, COMMIT_MARKER) == 0 || errno == ENOENT) &&
                fsync(kept) == 0 && fsync(directory) == 0;
    int cause = errno;
    close(kept);
    errno = cause;
    return done;
}

/* The old copy marker stays beside the new one, so neither database is ever without its own. */
static bool add_copy_marker(int directory) {
    int stage = open_stage(directory);
    if (stage < 0) {
        return false;
    }
    int cause = tl_copy_marker_move(stage, directory);
    close(stage);
    errno = cause;
    return cause == 0;
}

static bool install(struct tl_offline *offline) {
    int directory = offline->lock;
    return tl_directory_give(directory, STAGE "/" DATABASE) && add_copy_marker(directory) &&
           keep_old_files(offline) &&
           renameat(directory, STAGE "/" DATABASE, directory, DATABASE) == 0 &&
           fsync(directory) == 0;
}

static bool fail_to_write(const struct tl_offline *offline, struct tl_fault *fault) {
    return TL_FAIL(fault, UNAVAILABLE, "cannot write to %s: %s", offline->path, strerror(errno));
}

/* Opening the database makes a commit marker if there is none. */
bool tl_offline_adopt(const struct tl_offline *offline, struct tl_adoption *adoption,
                      struct tl_fault *fault) {
    return tl_offline_store_adopt(offline->path, adoption, fault) &&
           (tl_directory_give(offline->lock, COMMIT_MARKER) || fail_to_write(offline, fault));
}

bool tl_offline_bootstrap(struct tl_offline *offline, struct tl_str state, struct tl_fault *fault) {
    struct tl_buf stage = {0};
    tl_buf_printf(&stage, "%s/" STAGE, offline->path);
    clear_stage(offline->lock);
    bool done = (mkdirat(offline->lock, STAGE, 0700) == 0 || fail_to_write(offline, fault)) &&
                tl_offline_store_create(stage.data, state, fault) &&
                (install(offline) || fail_to_write(offline, fault));
    clear_stage(offline->lock);
    tl_buf_free(&stage);
    return done;
}

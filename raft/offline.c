#include "raft/offline.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "raft/storage/copy_marker.h"
#include "raft/storage/database.h"
#include "raft/storage/directory.h"
#include "raft/storage/storage.h"

#define DATABASE "raft.mdb"
#define COMMIT_MARKER "raft.mark"
#define STAGE "unfinished" /* the folder in which the new database is built */

enum { KEPT_FOLDERS_MAX = 1000 };

static bool open_any(struct tl_offline *offline, const char *path, struct tl_fault *fault) {
    *offline = (struct tl_offline){.path = path, .made = access(path, F_OK) != 0};
    offline->lock = tl_directory_lock(path, fault);
    if (offline->lock < 0 && fault->code == TL_FAULT_IN_USE) {
        tl_fault_set(fault, TL_FAULT_IN_USE,
                     "the data directory %s is in use by a running node: stop it first", path);
    }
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

/* An environment that has a disk and nothing else. */
struct disk {
    struct tl_env env;
    struct tl_database *database;
    struct tl_self self;
    struct tl_storage store;
};

static const char *write_now(struct tl_env *env, struct tl_batch batch) {
    const char *error = tl_database_write(TL_OWNER(env, struct disk, env)->database, &batch);
    tl_batch_free(&batch);
    return error;
}

static const char *scan(struct tl_env *env, uint64_t key, uint64_t last_key, tl_visitor *visit,
                        void *context) {
    return tl_database_scan(TL_OWNER(env, struct disk, env)->database, key, last_key, visit,
                            context);
}

static bool open_disk(struct disk *disk, const char *directory, enum tl_database_mode mode,
                      struct tl_fault *fault) {
    *disk = (struct disk){.env = {.write_now = write_now, .scan = scan},
                          .database = tl_database_open(directory, mode, fault),
                          .self.env = &disk->env,
                          .store.self = &disk->self};
    if (disk->database != NULL) {
        disk->env.store_name = tl_database_path(disk->database);
    }
    return disk->database != NULL;
}

/* Returns whether all went well. */
static bool close_disk(struct disk *disk, struct tl_fault *fault) {
    tl_database_close(disk->database);
    if (disk->self.stopped) {
        *fault = disk->self.failure;
    }
    return !disk->self.stopped;
}

/* Frees what it is given. Returns whether the machine could read it all. */
static bool replay(const struct tl_storage *store, struct tl_stored *stored,
                   struct tl_machine machine, struct tl_log_end *end) {
    *end = (struct tl_log_end){stored->snapshot.term, store->last_index};
    bool read =
        stored->snapshot.index == 0 || machine.restore(machine.context, stored->snapshot.data);
    struct tl_reader in = {.rest = tl_buf_str(&stored->entries)};
    for (size_t i = 0; read && i < stored->entry_count; i++) {
        struct tl_entry_view entry = tl_get_entry(&in);
        if (store->first_index + i > store->snapshot_index) {
            end->term = entry.term;
            read = entry.type != TL_ENTRY_COMMAND || machine.apply(machine.context, entry.data);
        }
    }
    tl_stored_free(stored);
    return read;
}

bool tl_offline_replay(const struct tl_offline *offline, struct tl_machine machine,
                       struct tl_log_end *end, struct tl_fault *fault) {
    struct disk disk;
    if (!open_disk(&disk, offline->path, TL_DATABASE_SALVAGE, fault)) {
        return false;
    }
    struct tl_identity identity;
    struct tl_stored stored;
    if (tl_storage_read_identity(&disk.store, &identity) && identity.initial.count == 0) {
        tl_self_stop(&disk.self, "%s never became part of a cluster, and holds no state",
                     offline->path);
    }
    if (!disk.self.stopped && tl_storage_load(&disk.store, &stored) &&
        !replay(&disk.store, &stored, machine, end)) {
        tl_self_stop(&disk.self,
                     "%s holds an entry that this version cannot read: run the version of Tideline "
                     "that wrote it, or a newer one",
                     disk.env.store_name);
    }
    return close_disk(&disk, fault);
}

bool tl_offline_adopt(const struct tl_offline *offline, struct tl_adoption *adoption,
                      struct tl_fault *fault) {
    struct disk disk;
    if (!open_disk(&disk, offline->path, TL_DATABASE_USE, fault)) {
        return false;
    }
    struct tl_identity identity;
    struct tl_stored stored;
    struct tl_claim claim = {0};
    bool outdated;
    if (tl_storage_read_outdated(&disk.store, &outdated) && outdated) {
        tl_self_stop(
            &disk.self,
            "%s was found to be out of date, and cannot be adopted: its member has gone on "
            "without it, so timestamps could repeat. Keep the directory that the member "
            "ran with last. If that is lost and no majority is left, use `tideline recover`",
            offline->path);
        return close_disk(&disk, fault);
    }
    if (tl_storage_read_identity(&disk.store, &identity) &&
        tl_storage_read_claim(&disk.store, &claim) && identity.initial.count > 0 &&
        tl_storage_load(&disk.store, &stored)) {
        tl_stored_free(&stored);
    }
    *adoption = (struct tl_adoption){tl_database_is_copy(disk.database), claim.cluster_id != 0};
    if (adoption->was_copy && !disk.self.stopped && identity.initial.count > 0) {
        uint16_t random;
        TL_ASSERT(getentropy(&random, sizeof random) == 0);
        tl_storage_adopt(&disk.store, identity.id, random);
    }
    bool adopted =
        !adoption->was_copy || disk.self.stopped || tl_database_adopt(disk.database, fault);
    if (adopted && adoption->was_claimed && !disk.self.stopped) {
        tl_storage_write_claim(&disk.store, NULL);
    }
    /* Opening the database makes a commit marker if there is none. */
    return close_disk(&disk, fault) && adopted &&
           (tl_directory_give(offline->lock, COMMIT_MARKER) || fail_to_write(offline, fault));
}

/* Fills an empty directory with a cluster of one whose first entry is `state`. */
static bool create_store(const char *directory, struct tl_str state, struct tl_fault *fault) {
    struct disk disk;
    if (!open_disk(&disk, directory, TL_DATABASE_USE, fault)) {
        return false;
    }
    struct tl_identity identity = {0};
    TL_ASSERT(getentropy(&identity.id, sizeof identity.id) == 0);
    identity.id |= 1;
    TL_ASSERT(tl_configuration_add(&identity.initial, identity.id, TL_MEMBER_VOTER,
                                   TL_STR(TL_RESTORED_ADDRESS)));
    if (tl_storage_write_identity(&disk.store, &identity)) {
        tl_storage_append(&disk.store, (struct tl_entry_view){1, TL_ENTRY_COMMAND, state});
        const char *error = write_now(&disk.env, tl_storage_take(&disk.store));
        if (error != NULL) {
            tl_self_stop(&disk.self, "cannot write to %s: %s", disk.env.store_name, error);
        }
    }
    return close_disk(&disk, fault);
}

bool tl_offline_bootstrap(struct tl_offline *offline, struct tl_str state, struct tl_fault *fault) {
    struct tl_buf stage = {0};
    tl_buf_printf(&stage, "%s/" STAGE, offline->path);
    clear_stage(offline->lock);
    bool done = (mkdirat(offline->lock, STAGE, 0700) == 0 || fail_to_write(offline, fault)) &&
                create_store(stage.data, state, fault) &&
                (install(offline) || fail_to_write(offline, fault));
    clear_stage(offline->lock);
    tl_buf_free(&stage);
    return done;
}

#include "raft/storage/database.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk/trial.h"
#include "base/mem.h"
#include "raft/storage/commit_marker.h"
#include "raft/storage/copy_marker.h"
#include "raft/storage/directory.h"
#include "raft/storage/record.h"

/* The copy marker's identity and the count of commits, both in the form of a commit marker. They
 * come last, so they share a page with the end of the log. */
#define COPY_MARKER_KEY (UINT64_MAX - 1)
#define COUNT_KEY UINT64_MAX

enum {
    FIRST_MAP_BYTES = 256 * 1024,
    REMAP_AFTER_BYTES = 1024 * 1024,
    COMMIT_BYTES = 16 * 1024, /* of the map, which even the smallest commit makes resident */
};

/* The file is always as long as its map, with a hole at the end, so a shorter one was cut. */
struct tl_database {
    struct tl_buf path;
    MDB_env *env;
    uint64_t commits;
    size_t touched_bytes; /* written or erased since it was mapped */
    int directory, commit_marker;
    struct tl_copy_marker copy_marker;
    enum tl_provenance provenance;
    bool salvaged; /* it is only read, and may have gone back */
};

static size_t map_bytes(MDB_env *env) {
    MDB_envinfo info;
    mdb_env_info(env, &info);
    return info.me_mapsize;
}

static int descriptor_of(MDB_env *env) {
    int descriptor = -1;
    mdb_env_get_fd(env, &descriptor);
    return descriptor;
}

static int resize(MDB_env *env, size_t bytes) {
    if (ftruncate(descriptor_of(env), (off_t)bytes) != 0) {
        return errno;
    }
    return mdb_env_set_mapsize(env, bytes);
}

/* With `bytes` 0 the map is as large as the file last recorded. Close `env` even on failure. */
static int open_file(MDB_env **env, const char *path, size_t bytes) {
    TL_ASSERT(mdb_env_create(env) == 0);
    int status = bytes > 0 ? mdb_env_set_mapsize(*env, bytes) : 0;
    return status != 0 ? status : mdb_env_open(*env, path, MDB_NOSUBDIR | MDB_NOLOCK, 0600);
}

static int begin(MDB_env *env, unsigned flags, MDB_txn **transaction, MDB_cursor **cursor) {
    int status = mdb_txn_begin(env, NULL, flags, transaction);
    if (status != 0) {
        return status;
    }
    MDB_dbi table;
    status = mdb_dbi_open(*transaction, NULL, 0, &table);
    if (status == 0) {
        status = mdb_cursor_open(*transaction, table, cursor);
    }
    if (status != 0) {
        mdb_txn_abort(*transaction);
    }
    return status;
}

/* Moves to the first record from `*key` on, or to the next. MDB_NOTFOUND is the end. */
static int move(MDB_cursor *cursor, MDB_cursor_op how, uint64_t *key, MDB_val *value) {
    uint64_t stored = htobe64(*key);
    MDB_val found = {sizeof stored, &stored};
    int status = mdb_cursor_get(cursor, &found, value, how);
    if (status != 0) {
        return status;
    }
    if (found.mv_size != sizeof stored) {
        return MDB_CORRUPTED;
    }
    memmove(&stored, found.mv_data, sizeof stored);
    *key = be64toh(stored);
    return 0;
}

static int erase(MDB_cursor *cursor, const struct tl_change *change, size_t *erased_bytes) {
    int status = 0;
    while (status == 0) {
        uint64_t key = change->key;
        MDB_val value;
        status = move(cursor, MDB_SET_RANGE, &key, &value);
        if (status == 0 && key > change->last_key) {
            break;
        }
        if (status == 0) {
            *erased_bytes += value.mv_size;
            status = mdb_cursor_del(cursor, 0);
        }
    }
    return status == MDB_NOTFOUND ? 0 : status;
}

static int put(MDB_cursor *cursor, uint64_t key, MDB_val value) {
    uint64_t stored = htobe64(key);
    return mdb_cursor_put(cursor, &(MDB_val){sizeof stored, &stored}, &value, 0);
}

static int put_number(MDB_cursor *cursor, uint64_t key, uint64_t number) {
    struct tl_commit_marker stored = tl_commit_marker_of(number);
    return put(cursor, key, (MDB_val){sizeof stored, &stored});
}

static int commit(struct tl_database *database, const struct tl_batch *batch) {
    MDB_txn *transaction;
    MDB_cursor *cursor;
    int status = begin(database->env, 0, &transaction, &cursor);
    if (status != 0) {
        return status;
    }
    for (size_t i = 0; status == 0 && i < batch->count; i++) {
        const struct tl_change *change = &batch->changes[i];
        status = change->erase
                     ? erase(cursor, change, &database->touched_bytes)
                     : put(cursor, change->key, (MDB_val){change->value.size, change->value.data});
    }
    if (status == 0) {
        status = put_number(cursor, COPY_MARKER_KEY, database->copy_marker.identity);
    }
    if (status == 0) {
        status = put_number(cursor, COUNT_KEY, database->commits + 1);
    }
    if (status != 0) {
        mdb_txn_abort(transaction);
        return status;
    }
    return mdb_txn_commit(transaction);
}

/* Keeps the pages that have been read, or erased, from staying resident. */
static int map_anew(struct tl_database *database) {
    database->touched_bytes = 0;
    return mdb_env_set_mapsize(database->env, map_bytes(database->env));
}

/* The commit marker that came with a copy may be ahead of it, which would then pass for damage. */
static int make_copy_marker(struct tl_database *database) {
    int status = 0;
    if (database->provenance == TL_PROVENANCE_COPY) {
        status = tl_commit_marker_write(database->commit_marker, database->commits);
        status = status == 0 && fsync(database->commit_marker) != 0 ? errno : status;
    }
    return status != 0 ? status
                       : tl_copy_marker_make(&database->copy_marker, database->directory,
                                             database->commits);
}

const char *tl_database_write(struct tl_database *database, const struct tl_batch *batch) {
    bool adopts = database->provenance != TL_PROVENANCE_ORIGINAL;
    int status = adopts ? make_copy_marker(database) : 0;
    if (status == 0) {
        status = commit(database, batch);
    }
    /* This ends at the latest when the disk or the address space does. */
    while (status == MDB_MAP_FULL) {
        status = resize(database->env, 2 * map_bytes(database->env));
        if (status == 0) {
            status = commit(database, batch);
        }
    }
    if (status == 0) {
        status = tl_commit_marker_write(database->commit_marker, ++database->commits);
    }
    if (status == 0) {
        status = tl_copy_marker_advance(&database->copy_marker, database->commits);
    }
    if (status == 0 && adopts) {
        database->provenance = TL_PROVENANCE_ORIGINAL;
        tl_copy_marker_sweep(&database->copy_marker);
    }
    database->touched_bytes += COMMIT_BYTES + tl_batch_bytes(batch);
    if (status == 0 && database->touched_bytes >= REMAP_AFTER_BYTES) {
        status = map_anew(database);
    }
    return status == 0 ? NULL : mdb_strerror(status);
}

bool tl_database_is_copy(const struct tl_database *database) {
    return database->provenance == TL_PROVENANCE_COPY ||
           database->provenance == TL_PROVENANCE_BEHIND;
}

static bool fail_to_write(const struct tl_database *database, const char *error,
                          struct tl_fault *fault) {
    return TL_FAIL(fault, UNAVAILABLE, "cannot write to %s: %s. " TL_WRITE_REMEDY,
                   database->path.data, error);
}

bool tl_database_adopt(struct tl_database *database, struct tl_fault *fault) {
    const char *error = database->provenance != TL_PROVENANCE_ORIGINAL
                            ? tl_database_write(database, &(struct tl_batch){0})
                            : NULL;
    return error == NULL || fail_to_write(database, error, fault);
}

const char *tl_database_disown(struct tl_database *database) {
    int cause = tl_copy_marker_remove(&database->copy_marker);
    return cause == 0 ? NULL : strerror(cause);
}

const char *tl_database_scan(struct tl_database *database, uint64_t key, uint64_t last_key,
                             tl_visitor *visit, void *context) {
    MDB_txn *transaction;
    MDB_cursor *cursor;
    int status = begin(database->env, MDB_RDONLY, &transaction, &cursor);
    if (status != 0) {
        return mdb_strerror(status);
    }
    MDB_val value;
    status = move(cursor, MDB_SET_RANGE, &key, &value);
    while (status == 0 && key <= last_key && key < COPY_MARKER_KEY &&
           visit(context, key, (struct tl_str){value.mv_data, value.mv_size})) {
        status = move(cursor, MDB_NEXT, &key, &value);
    }
    mdb_cursor_close(cursor);
    mdb_txn_abort(transaction);
    if (status == 0 || status == MDB_NOTFOUND) {
        status = map_anew(database);
    }
    return status == 0 ? NULL : mdb_strerror(status);
}

/* It gets its name only when it is whole, so an empty file is damage and never a new start. */
static bool create(const char *directory, const char *path, struct tl_fault *fault) {
    struct tl_buf draft = {0};
    tl_buf_printf(&draft, "%s.new", path);
    unlink(draft.data);
    MDB_env *env;
    int status = open_file(&env, draft.data, FIRST_MAP_BYTES);
    if (status == 0) {
        status = resize(env, FIRST_MAP_BYTES);
    }
    if (status == 0 && (fsync(descriptor_of(env)) != 0 || rename(draft.data, path) != 0 ||
                        !tl_directory_sync(directory))) {
        status = errno;
    }
    mdb_env_close(env);
    tl_buf_free(&draft);
    return status == 0 ||
           TL_FAIL(fault, UNAVAILABLE,
                   "cannot create %s: %s. Free some space, or choose another --data directory",
                   path, mdb_strerror(status));
}

static bool cut_short(const char *path, struct tl_fault *fault) {
    return TL_FAIL(fault, UNAVAILABLE, "%s is damaged: it has been cut short. " TL_STORE_REMEDY,
                   path);
}

static bool open_existing(struct tl_database *database, struct tl_fault *fault) {
    const char *path = database->path.data;
    struct stat file;
    if (stat(path, &file) != 0) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot open %s: %s", path, strerror(errno));
    }
    if (file.st_size < FIRST_MAP_BYTES) {
        return cut_short(path, fault);
    }
    if (!tl_trial_pass(path, TL_STORE_REMEDY, fault)) {
        return false;
    }
    int status = open_file(&database->env, path, 0);
    if (status > 0) {
        return TL_FAIL(fault, UNAVAILABLE,
                       "cannot open %s: %s. Unless this machine is the cause, the file is "
                       "damaged. " TL_STORE_REMEDY,
                       path, strerror(status));
    }
    if (status < 0) {
        return TL_FAIL(fault, UNAVAILABLE, "%s is damaged: %s. " TL_STORE_REMEDY, path,
                       mdb_strerror(status));
    }
    return (size_t)file.st_size >= map_bytes(database->env) || cut_short(path, fault);
}

/* A file that has had no commit has neither number. */
static bool read_number(struct tl_database *database, uint64_t key, uint64_t *number,
                        struct tl_fault *fault) {
    MDB_txn *transaction;
    MDB_cursor *cursor;
    int status = begin(database->env, MDB_RDONLY, &transaction, &cursor);
    if (status == 0) {
        MDB_val value;
        status = move(cursor, MDB_SET_KEY, &(uint64_t){key}, &value);
        if (status == 0 &&
            !tl_commit_marker_decode((struct tl_str){value.mv_data, value.mv_size}, number)) {
            status = MDB_CORRUPTED;
        }
        mdb_cursor_close(cursor);
        mdb_txn_abort(transaction);
    }
    return status == 0 || status == MDB_NOTFOUND ||
           TL_FAIL(fault, UNAVAILABLE, "%s is damaged: its %s cannot be read. " TL_STORE_REMEDY,
                   database->path.data,
                   key == COUNT_KEY ? "count of commits" : "marker's identity");
}

/* A file that was born after it was last written is a copy that has kept its original's times. */
static bool was_born_late(const struct tl_database *database) {
    struct statx file = {0};
    statx(descriptor_of(database->env), "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &file);
    struct statx_timestamp born = file.stx_btime;
    struct statx_timestamp written = file.stx_mtime;
    return (file.stx_mask & STATX_BTIME) != 0 &&
           (born.tv_sec != written.tv_sec ? born.tv_sec > written.tv_sec
                                          : born.tv_nsec > written.tv_nsec);
}

static bool find_copy_marker(struct tl_database *database, const char *directory,
                             struct tl_fault *fault) {
    database->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int cause = database->directory < 0
                    ? errno
                    : tl_copy_marker_find(&database->copy_marker, database->directory,
                                          database->commits, &database->provenance);
    if (cause == 0 && database->provenance == TL_PROVENANCE_UNMARKED && database->commits > 0 &&
        was_born_late(database)) {
        database->provenance = TL_PROVENANCE_COPY;
    }
    return cause == 0 || TL_FAIL(fault, UNAVAILABLE,
                                 "cannot read %s/" TL_COPY_MARKER_FOLDER
                                 ": %s. This user must own all of the directory",
                                 directory, strerror(cause));
}

static bool open_commit_marker(struct tl_database *database, const char *directory,
                               struct tl_fault *fault) {
    struct tl_buf path = {0};
    tl_buf_printf(&path, "%s/raft.mark", directory);
    database->commit_marker = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database->commit_marker < 0) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "cannot open %s: %s. Free some space, or choose another --data directory",
                     path.data, strerror(errno));
    }
    tl_buf_free(&path);
    return database->commit_marker >= 0;
}

/* A crash may have kept a commit out of the commit marker, and the node will now vouch for it. */
static bool check_commit_marker(struct tl_database *database, uint64_t marked,
                                struct tl_fault *fault) {
    const char *path = database->path.data;
    if (database->provenance == TL_PROVENANCE_COPY) {
        return true; /* its files may be of different moments */
    }
    if (database->commits < marked) {
        return database->salvaged ||
               TL_FAIL(fault, UNAVAILABLE,
                       "%s is damaged: it has gone back from commit %" PRIu64 " to commit %" PRIu64
                       ". If no majority is left, as in a cluster of one, run `tideline recover` "
                       "on this directory, with floors. Otherwise: " TL_MEMBER_REMEDY,
                       path, marked, database->commits);
    }
    int status = 0;
    if (database->commits > marked) {
        status = fsync(descriptor_of(database->env)) != 0
                     ? errno
                     : tl_commit_marker_write(database->commit_marker, database->commits);
    }
    if (status == 0 && database->provenance == TL_PROVENANCE_ORIGINAL) {
        status = tl_copy_marker_advance(&database->copy_marker, database->commits);
        tl_copy_marker_sweep(&database->copy_marker);
    }
    return status == 0 || fail_to_write(database, strerror(status), fault);
}

static bool open_files(struct tl_database *database, const char *directory,
                       struct tl_fault *fault) {
    const char *path = database->path.data;
    if (!open_commit_marker(database, directory, fault)) {
        return false;
    }
    uint64_t marked = tl_commit_marker_read(database->commit_marker);
    bool missing = access(path, F_OK) != 0 && errno == ENOENT;
    if (missing && marked > 0) {
        return TL_FAIL(fault, UNAVAILABLE,
                       "%s is missing, though its directory has been used. " TL_STORE_REMEDY, path);
    }
    return (!missing || create(directory, path, fault)) && open_existing(database, fault) &&
           read_number(database, COUNT_KEY, &database->commits, fault) &&
           read_number(database, COPY_MARKER_KEY, &database->copy_marker.identity, fault) &&
           find_copy_marker(database, directory, fault) &&
           check_commit_marker(database, marked, fault);
}

struct tl_database *tl_database_open(const char *directory, enum tl_database_mode mode,
                                     struct tl_fault *fault) {
    struct tl_database *database = TL_NEW(struct tl_database);
    database->salvaged = mode == TL_DATABASE_SALVAGE;
    database->directory = database->copy_marker.folder = -1;
    tl_buf_printf(&database->path, "%s/raft.mdb", directory);
    if (!open_files(database, directory, fault)) {
        tl_database_close(database);
        return NULL;
    }
    return database;
}

void tl_database_close(struct tl_database *database) {
    mdb_env_close(database->env);
    if (database->commit_marker >= 0) {
        close(database->commit_marker);
    }
    if (database->directory >= 0) {
        close(database->directory);
    }
    tl_copy_marker_close(&database->copy_marker);
    tl_buf_free(&database->path);
    free(database);
}

const char *tl_database_path(const struct tl_database *database) {
    return database->path.data;
}

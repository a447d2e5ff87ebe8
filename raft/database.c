#include "raft/database.h"

#include <endian.h>
#include <errno.h>
#include <lmdb.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/mem.h"
#include "raft/directory.h"
#include "raft/record.h"

enum {
    FIRST_MAP_BYTES = 256 * 1024,
    FREE_PAGES_TABLE = 0, /* LMDB's own */
    TRIAL_SECONDS_MAX = 300,
};

/* The file is always as long as its map, with a hole at the end, so a shorter one was cut. */
struct tl_database {
    struct tl_buf path;
    MDB_env *env;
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

static int erase(MDB_cursor *cursor, const struct tl_change *change) {
    int status = 0;
    while (status == 0) {
        uint64_t key = change->key;
        MDB_val value;
        status = move(cursor, MDB_SET_RANGE, &key, &value);
        if (status == 0) {
            status = key <= change->last_key ? mdb_cursor_del(cursor, 0) : MDB_NOTFOUND;
        }
    }
    return status == MDB_NOTFOUND ? 0 : status;
}

static int put(MDB_cursor *cursor, const struct tl_change *change) {
    uint64_t stored = htobe64(change->key);
    MDB_val key = {sizeof stored, &stored};
    MDB_val value = {change->value.size, change->value.data};
    return mdb_cursor_put(cursor, &key, &value, 0);
}

static int commit(MDB_env *env, const struct tl_batch *batch) {
    MDB_txn *transaction;
    MDB_cursor *cursor;
    int status = begin(env, 0, &transaction, &cursor);
    if (status != 0) {
        return status;
    }
    for (size_t i = 0; status == 0 && i < batch->count; i++) {
        const struct tl_change *change = &batch->changes[i];
        status = change->erase ? erase(cursor, change) : put(cursor, change);
    }
    if (status != 0) {
        mdb_txn_abort(transaction);
        return status;
    }
    return mdb_txn_commit(transaction);
}

const char *tl_database_write(struct tl_database *database, const struct tl_batch *batch) {
    int status = commit(database->env, batch);
    /* This ends at the latest when the disk or the address space does. */
    while (status == MDB_MAP_FULL) {
        status = resize(database->env, 2 * map_bytes(database->env));
        if (status == 0) {
            status = commit(database->env, batch);
        }
    }
    return status == 0 ? NULL : mdb_strerror(status);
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
    while (status == 0 && key <= last_key &&
           visit(context, key, (struct tl_str){value.mv_data, value.mv_size})) {
        status = move(cursor, MDB_NEXT, &key, &value);
    }
    mdb_cursor_close(cursor);
    mdb_txn_abort(transaction);
    if (status == 0 || status == MDB_NOTFOUND) {
        /* Mapping it anew keeps the pages just read from staying resident. */
        status = mdb_env_set_mapsize(database->env, map_bytes(database->env));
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

/* Reads every byte of a table, and compares the number of records with the one that it states. */
static bool touch_all(MDB_cursor *cursor) {
    MDB_stat table;
    int status = mdb_stat(mdb_cursor_txn(cursor), mdb_cursor_dbi(cursor), &table);
    MDB_val key;
    MDB_val value;
    size_t count = 0;
    while (status == 0 && count <= table.ms_entries &&
           (status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
        volatile uint64_t digest =
            XXH3_64bits(key.mv_data, key.mv_size) ^ XXH3_64bits(value.mv_data, value.mv_size);
        (void)digest;
        count++;
    }
    return status == MDB_NOTFOUND && count == table.ms_entries;
}

static void end_trial(int signal_number) {
    (void)signal_number;
    _exit(EXIT_FAILURE);
}

/* A file that merely cannot be opened passes, and the parent then learns why. */
static _Noreturn void run_trial(const char *path) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < TL_COUNT(fatal); i++) {
        sigaction(fatal[i], &(struct sigaction){.sa_handler = end_trial}, NULL);
    }
    alarm(TRIAL_SECONDS_MAX);
    close(STDERR_FILENO);

    MDB_env *env;
    if (open_file(&env, path, 0) != 0) {
        _exit(EXIT_SUCCESS);
    }
    MDB_txn *transaction;
    MDB_cursor *cursor;
    bool sound = begin(env, MDB_RDONLY, &transaction, &cursor) == 0 && touch_all(cursor) &&
                 mdb_cursor_open(transaction, FREE_PAGES_TABLE, &cursor) == 0 && touch_all(cursor);
    _exit(sound ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* LMDB trusts its pages, and crashes on garbage. So a child process reads them all first. */
static bool check_pages(const char *path, struct tl_fault *fault) {
    pid_t child = fork();
    if (child == 0) {
        run_trial(path);
    }
    if (child < 0) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot start a process to check %s: %s", path,
                       strerror(errno));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0 ||
           TL_FAIL(fault, UNAVAILABLE, "%s is damaged: its pages cannot be read. " TL_STORE_REMEDY,
                   path);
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
    if (!check_pages(path, fault)) {
        return false;
    }
    int status = open_file(&database->env, path, 0);
    if (status > 0) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot open %s: %s", path, strerror(status));
    }
    if (status < 0) {
        return TL_FAIL(fault, UNAVAILABLE, "%s is damaged: %s. " TL_STORE_REMEDY, path,
                       mdb_strerror(status));
    }
    return (size_t)file.st_size >= map_bytes(database->env) || cut_short(path, fault);
}

struct tl_database *tl_database_open(const char *directory, struct tl_fault *fault) {
    struct tl_database *database = TL_NEW(struct tl_database);
    tl_buf_printf(&database->path, "%s/raft.mdb", directory);
    bool missing = access(database->path.data, F_OK) != 0 && errno == ENOENT;
    if ((missing && !create(directory, database->path.data, fault)) ||
        !open_existing(database, fault)) {
        tl_database_close(database);
        return NULL;
    }
    return database;
}

void tl_database_close(struct tl_database *database) {
    if (database->env != NULL) {
        mdb_env_close(database->env);
    }
    tl_buf_free(&database->path);
    free(database);
}

const char *tl_database_path(const struct tl_database *database) {
    return database->path.data;
}

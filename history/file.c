#include "history/file.h"

#include <endian.h>
#include <errno.h>
#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/buf.h"
#include "base/mem.h"
#include "disk/trial.h"

#define PATH_FORMAT "%s/history.mdb"

enum { CHECKSUM_SIZE = 8 };

struct tl_file {
    struct tl_buf path;
    MDB_env *env;
    MDB_txn *transaction; /* or NULL */
    MDB_dbi table;
    bool writing;
    struct stat left; /* after the latest write */
    int status;       /* of the first failure */
};

static bool check(struct tl_file *file, int status) {
    file->status = file->status != 0 ? file->status : status;
    return file->status == 0;
}

static void note_state(struct tl_file *file) {
    check(file, stat(file->path.data, &file->left) == 0 ? 0 : errno);
}

struct tl_file *tl_file_open(const char *directory, uint64_t size_max) {
    struct tl_file *file = TL_NEW(struct tl_file);
    struct tl_fault fault;
    tl_buf_printf(&file->path, PATH_FORMAT, directory);
    if (check(file, mkdir(directory, 0700) == 0 || errno == EEXIST ? 0 : errno) &&
        check(file, access(file->path.data, F_OK) != 0 || tl_trial_pass(file->path.data, "", &fault)
                        ? 0
                        : MDB_CORRUPTED) &&
        check(file, mdb_env_create(&file->env)) &&
        check(file, mdb_env_set_mapsize(file->env, size_max)) &&
        check(file, mdb_env_open(file->env, file->path.data, MDB_NOSUBDIR | MDB_NOLOCK, 0600))) {
        note_state(file);
    }
    return file;
}

void tl_file_close(struct tl_file *file) {
    TL_ASSERT(file->transaction == NULL);
    mdb_env_close(file->env);
    tl_buf_free(&file->path);
    free(file);
}

void tl_file_remove(const char *directory) {
    struct tl_buf path = {0};
    tl_buf_printf(&path, PATH_FORMAT, directory);
    unlink(path.data);
    tl_buf_free(&path);
}

bool tl_file_is_untouched(const struct tl_file *file) {
    struct stat now;
    const struct stat *left = &file->left;
    return stat(file->path.data, &now) == 0 && now.st_ino == left->st_ino &&
           now.st_size == left->st_size && now.st_mtim.tv_sec == left->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == left->st_mtim.tv_nsec;
}

enum tl_file_trouble tl_file_trouble(const struct tl_file *file) {
    if (file->status == 0 || file->status == MDB_MAP_FULL) {
        return file->status == 0 ? TL_FILE_SOUND : TL_FILE_FULL;
    }
    return file->status < 0 ? TL_FILE_DAMAGED : TL_FILE_FAILED; /* LMDB's own codes are negative */
}

const char *tl_file_explain(const struct tl_file *file) {
    return tl_file_trouble(file) == TL_FILE_DAMAGED ? "it is damaged, or of another version"
                                                    : mdb_strerror(file->status);
}

void tl_file_note_damage(struct tl_file *file) {
    check(file, MDB_CORRUPTED);
}

void tl_file_begin(struct tl_file *file, bool writing) {
    file->writing = writing;
    if (file->status == 0 &&
        check(file, mdb_txn_begin(file->env, NULL, writing ? 0 : MDB_RDONLY, &file->transaction))) {
        check(file, mdb_dbi_open(file->transaction, NULL, 0, &file->table));
    }
}

bool tl_file_end(struct tl_file *file) {
    if (file->status == 0 && file->writing) {
        check(file, mdb_txn_commit(file->transaction));
        note_state(file);
    } else if (file->transaction != NULL) {
        mdb_txn_abort(file->transaction);
    }
    file->transaction = NULL;
    return file->status == 0;
}

static bool find(struct tl_file *file, uint64_t *key, uint64_t last, MDB_val *value) {
    MDB_cursor *cursor;
    if (file->status != 0 ||
        !check(file, mdb_cursor_open(file->transaction, file->table, &cursor))) {
        return false;
    }
    uint64_t stored = htobe64(*key);
    MDB_val found = {sizeof stored, &stored};
    int status = mdb_cursor_get(cursor, &found, value, MDB_SET_RANGE);
    mdb_cursor_close(cursor);
    if (status == MDB_NOTFOUND || !check(file, status) ||
        !check(file, found.mv_size == sizeof stored && value->mv_size >= CHECKSUM_SIZE
                         ? 0
                         : MDB_CORRUPTED)) {
        return false;
    }
    memmove(&stored, found.mv_data, sizeof stored);
    *key = be64toh(stored);
    return *key <= last;
}

static uint64_t checksum(uint64_t key, struct tl_str value) {
    return htole64(XXH3_64bits_withSeed(value.data, value.size, key));
}

bool tl_file_seek(struct tl_file *file, uint64_t *key, uint64_t last, struct tl_str *value) {
    MDB_val found;
    if (!find(file, key, last, &found)) {
        return false;
    }
    *value =
        (struct tl_str){(const char *)found.mv_data + CHECKSUM_SIZE, found.mv_size - CHECKSUM_SIZE};
    uint64_t sum = checksum(*key, *value);
    return check(file, memcmp(found.mv_data, &sum, sizeof sum) == 0 ? 0 : MDB_CORRUPTED);
}

void tl_file_put(struct tl_file *file, uint64_t key, struct tl_str value) {
    uint64_t stored = htobe64(key);
    uint64_t sum = checksum(key, value);
    MDB_val room = {CHECKSUM_SIZE + value.size, NULL};
    if (file->status == 0 &&
        check(file, mdb_put(file->transaction, file->table, &(MDB_val){sizeof stored, &stored},
                            &room, MDB_RESERVE))) {
        memcpy(room.mv_data, &sum, sizeof sum);
        memcpy((char *)room.mv_data + CHECKSUM_SIZE, value.data, value.size);
    }
}

void tl_file_delete(struct tl_file *file, uint64_t first, uint64_t last) {
    MDB_val value;
    for (uint64_t key = first; find(file, &key, last, &value);) {
        uint64_t stored = htobe64(key);
        check(file,
              mdb_del(file->transaction, file->table, &(MDB_val){sizeof stored, &stored}, NULL));
    }
}

uint64_t tl_file_used_bytes(struct tl_file *file) {
    MDB_stat table;
    if (file->status != 0 || !check(file, mdb_stat(file->transaction, file->table, &table))) {
        return 0;
    }
    return (table.ms_branch_pages + table.ms_leaf_pages + table.ms_overflow_pages) * table.ms_psize;
}

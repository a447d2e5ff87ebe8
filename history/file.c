#include "history/file.h"

#include <endian.h>
#include <errno.h>
#include <lmdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/buf.h"
#include "base/disk/trial.h"
#include "base/mem.h"

#define PATH_FORMAT "%s/history.mdb"

enum { CHECKSUM_SIZE = 8 };

struct tl_file {
    struct tl_buf path;
    uint64_t size_max;
    MDB_env *env;
    MDB_txn *transaction; /* or NULL */
    MDB_dbi table;
    bool writing;
    struct tl_arena copies; /* of the values read, which a write would move */
    struct stat left;       /* after the latest write */
    int status;             /* of the first failure */
    char *unchecked;        /* why the check of its pages gave no verdict; or NULL */
};

static bool check(struct tl_file *file, int status) {
    file->status = file->status != 0 ? file->status : status;
    return file->status == 0;
}

static void note_state(struct tl_file *file) {
    check(file, stat(file->path.data, &file->left) == 0 ? 0 : errno);
}

static int try_pages(struct tl_file *file) {
    struct tl_fault fault;
    if (access(file->path.data, F_OK) != 0 || tl_trial_pass(file->path.data, "", &fault)) {
        return 0;
    }
    if (fault.code == TL_FAULT_UNAVAILABLE) {
        return MDB_CORRUPTED;
    }
    file->unchecked = tl_copy(tl_str_of(fault.message));
    return EAGAIN;
}

struct tl_file *tl_file_open(const char *directory, uint64_t size_max, bool trusted) {
    struct tl_file *file = TL_NEW(struct tl_file);
    tl_buf_printf(&file->path, PATH_FORMAT, directory);
    /* The limit may have been lowered, and even deleting needs some new pages. */
    struct stat found;
    uint64_t size = stat(file->path.data, &found) == 0 ? (uint64_t)found.st_size : 0;
    file->size_max = size > size_max ? size + size / 16 : size_max;
    if (check(file, mkdir(directory, 0700) == 0 || errno == EEXIST ? 0 : errno) &&
        check(file, trusted ? 0 : try_pages(file)) && check(file, mdb_env_create(&file->env)) &&
        check(file, mdb_env_set_mapsize(file->env, file->size_max)) &&
        check(file, mdb_env_open(file->env, file->path.data, MDB_NOSUBDIR | MDB_NOLOCK, 0600))) {
        note_state(file);
    }
    return file;
}

void tl_file_close(struct tl_file *file) {
    TL_ASSERT(file->transaction == NULL);
    mdb_env_close(file->env);
    tl_arena_free(&file->copies);
    tl_buf_free(&file->path);
    free(file->unchecked);
    free(file);
}

void tl_file_remove(const char *directory) {
    struct tl_buf path = {0};
    tl_buf_printf(&path, PATH_FORMAT, directory);
    unlink(path.data);
    tl_buf_free(&path);
}

bool tl_file_set_aside(const char *directory) {
    struct tl_arena arena = {0};
    bool done = rename(tl_arena_format(&arena, PATH_FORMAT, directory),
                       tl_arena_format(&arena, "%s/" TL_FILE_SET_ASIDE, directory)) == 0;
    int cause = errno;
    tl_arena_free(&arena);
    errno = cause;
    return done;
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
    if (file->unchecked != NULL) {
        return file->unchecked;
    }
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

/* LMDB never writes a page that one transaction takes and frees. If that is the last one, the file
 * would look cut short when it is next opened. */
static void cover_last_page(struct tl_file *file) {
    MDB_envinfo info;
    MDB_stat pages;
    int descriptor;
    if (check(file, mdb_env_info(file->env, &info)) &&
        check(file, mdb_env_stat(file->env, &pages)) &&
        check(file, mdb_env_get_fd(file->env, &descriptor))) {
        off_t size = (off_t)((info.me_last_pgno + 1) * pages.ms_psize);
        if (size > file->left.st_size) {
            check(file, ftruncate(descriptor, size) == 0 && fdatasync(descriptor) == 0 ? 0 : errno);
            note_state(file);
        }
    }
}

static void commit(struct tl_file *file) {
    bool untouched = tl_file_is_untouched(file);
    check(file, mdb_txn_commit(file->transaction));
    file->transaction = NULL;
    if (untouched) {
        note_state(file);
        cover_last_page(file);
    }
}

bool tl_file_end(struct tl_file *file) {
    if (file->writing && file->status == 0) {
        commit(file);
    }
    mdb_txn_abort(file->transaction);
    file->transaction = NULL;
    tl_arena_reset(&file->copies);
    return file->status == 0;
}

/* Moves `*key` to the first one from there to `last`. The value, with its checksum, is in the map.
 */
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
    if (status == MDB_NOTFOUND || !check(file, status)) {
        return false;
    }
    if (found.mv_size != sizeof stored || value->mv_size < CHECKSUM_SIZE ||
        value->mv_size > file->size_max) {
        tl_file_note_damage(file);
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
    uint64_t found = *key;
    MDB_val stored;
    if (!find(file, &found, last, &stored)) {
        return false;
    }
    struct tl_str bytes =
        tl_str_after((struct tl_str){stored.mv_data, stored.mv_size}, CHECKSUM_SIZE);
    uint64_t sum = checksum(found, bytes);
    if (!check(file, memcmp(stored.mv_data, &sum, sizeof sum) == 0 ? 0 : MDB_CORRUPTED)) {
        return false;
    }
    *key = found;
    *value = tl_arena_copy(&file->copies, bytes);
    return true;
}

void tl_file_put(struct tl_file *file, uint64_t key, struct tl_str value) {
    MDB_val stored = {sizeof key, &(uint64_t){htobe64(key)}};
    MDB_val room = {CHECKSUM_SIZE + value.size, NULL};
    if (file->status == 0 &&
        check(file, mdb_put(file->transaction, file->table, &stored, &room, MDB_RESERVE))) {
        uint64_t sum = checksum(key, value);
        memcpy(room.mv_data, &sum, sizeof sum);
        memcpy((char *)room.mv_data + CHECKSUM_SIZE, value.data, value.size);
    }
}

void tl_file_delete(struct tl_file *file, uint64_t first, uint64_t last) {
    for (uint64_t key = first; find(file, &key, last, &(MDB_val){0}); key = first) {
        MDB_val stored = {sizeof key, &(uint64_t){htobe64(key)}};
        check(file, mdb_del(file->transaction, file->table, &stored, NULL));
    }
}

uint64_t tl_file_used_bytes(struct tl_file *file) {
    MDB_stat table;
    if (file->status != 0 || !check(file, mdb_stat(file->transaction, file->table, &table))) {
        return 0;
    }
    return (table.ms_branch_pages + table.ms_leaf_pages + table.ms_overflow_pages) * table.ms_psize;
}

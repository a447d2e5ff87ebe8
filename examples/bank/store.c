#include "store.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_MAX_BYTES = 64 << 20 };

/* Big-endian, and with the timestamp inverted, so that LMDB's order is the one we need. */
struct place {
    uint64_t key, inverted_ts;
};

struct version {
    uint64_t key;
    int64_t ts, value;
};

static MDB_val fence_key = {sizeof "fence", "fence"};

/* False for MDB_NOTFOUND. */
static bool check(int status) {
    if (status != MDB_SUCCESS && status != MDB_NOTFOUND) {
        fprintf(stderr, "bank: the store: %s\n", mdb_strerror(status));
        exit(1);
    }
    return status == MDB_SUCCESS;
}

static MDB_txn *begin(struct store *store, unsigned flags) {
    MDB_txn *txn;
    check(mdb_txn_begin(store->env, NULL, flags, &txn));
    return txn;
}

static struct place place_of(uint64_t key, int64_t ts) {
    return (struct place){htobe64(key), htobe64(~(uint64_t)ts)};
}

/* Moves the cursor. MDB_SET_RANGE starts from `*version`. */
static bool step(MDB_cursor *cursor, MDB_cursor_op how, struct version *version) {
    struct place place = place_of(version->key, version->ts);
    MDB_val key = {sizeof place, &place}, value;
    if (!check(mdb_cursor_get(cursor, &key, &value, how))) {
        return false;
    }
    memcpy(&place, key.mv_data, sizeof place);
    *version = (struct version){be64toh(place.key), (int64_t)~be64toh(place.inverted_ts), 0};
    memcpy(&version->value, value.mv_data, sizeof version->value);
    return true;
}

/* The key's newest version at or below `ts`, or zeros. */
static struct version find(struct store *store, MDB_txn *txn, uint64_t key, int64_t ts) {
    MDB_cursor *cursor;
    check(mdb_cursor_open(txn, store->versions, &cursor));
    struct version version = {key, ts, 0};
    bool found = step(cursor, MDB_SET_RANGE, &version) && version.key == key;
    mdb_cursor_close(cursor);
    return found ? version : (struct version){0};
}

static void put(struct store *store, MDB_txn *txn, struct row row, int64_t ts) {
    struct place place = place_of(row.key, ts);
    MDB_val key = {sizeof place, &place}, value = {sizeof row.value, &row.value};
    check(mdb_put(txn, store->versions, &key, &value, 0));
}

static size_t version_count(struct store *store, MDB_txn *txn) {
    MDB_stat stat;
    check(mdb_stat(txn, store->versions, &stat));
    return stat.ms_entries;
}

static int64_t fence_of(struct store *store, MDB_txn *txn) {
    int64_t ts = 0;
    MDB_val value;
    if (check(mdb_get(txn, store->fence, &fence_key, &value))) {
        memcpy(&ts, value.mv_data, sizeof ts);
    }
    return ts;
}

void store_open(struct store *store, const char *folder, uint64_t count, int64_t value) {
    check(mdb_env_create(&store->env));
    check(mdb_env_set_maxdbs(store->env, 2));
    check(mdb_env_set_mapsize(store->env, FILE_MAX_BYTES));
    check(mdb_env_open(store->env, folder, 0, 0600));
    MDB_txn *txn = begin(store, 0);
    check(mdb_dbi_open(txn, "versions-v1", MDB_CREATE, &store->versions));
    check(mdb_dbi_open(txn, "fence-v1", MDB_CREATE, &store->fence));
    if (version_count(store, txn) == 0) {
        for (uint64_t key = 0; key < count; key++) {
            put(store, txn, (struct row){key, value}, 0);
        }
    }
    check(mdb_txn_commit(txn));
}

void store_close(struct store *store) {
    mdb_env_close(store->env);
}

int64_t store_get(struct store *store, uint64_t key, int64_t ts) {
    MDB_txn *txn = begin(store, MDB_RDONLY);
    int64_t value = find(store, txn, key, ts).value;
    mdb_txn_abort(txn);
    return value;
}

static enum store_outcome prepare(struct store *store, MDB_txn *txn, int64_t ts, struct row *rows,
                                  size_t count) {
    if (ts <= fence_of(store, txn)) {
        return STORE_FENCED;
    }
    for (size_t i = 0; i < count; i++) {
        struct version latest = find(store, txn, rows[i].key, INT64_MAX);
        if (latest.ts >= ts) {
            return STORE_CONFLICT;
        }
        rows[i].value = latest.value;
    }
    return version_count(store, txn) + count > STORE_VERSIONS_MAX ? STORE_FULL : STORE_WRITTEN;
}

enum store_outcome store_update(struct store *store, int64_t ts, struct row *rows, size_t count,
                                void (*change)(struct row *rows, void *context), void *context) {
    MDB_txn *txn = begin(store, 0);
    enum store_outcome outcome = prepare(store, txn, ts, rows, count);
    if (outcome == STORE_WRITTEN) {
        change(rows, context);
        for (size_t i = 0; i < count; i++) {
            put(store, txn, rows[i], ts);
        }
    }
    check(mdb_txn_commit(txn));
    return outcome;
}

void store_fence(struct store *store, int64_t ts) {
    MDB_txn *txn = begin(store, 0);
    if (ts > fence_of(store, txn)) {
        check(mdb_put(txn, store->fence, &fence_key, &(MDB_val){sizeof ts, &ts}, 0));
    }
    check(mdb_txn_commit(txn));
}

size_t store_collect(struct store *store, int64_t since) {
    /* A reader that died in a transaction would keep LMDB from reusing pages. */
    check(mdb_reader_check(store->env, NULL));
    MDB_txn *txn = begin(store, 0);
    MDB_cursor *cursor;
    check(mdb_cursor_open(txn, store->versions, &cursor));
    struct version version = {0}, newer = {.ts = INT64_MAX};
    while (step(cursor, MDB_NEXT, &version)) {
        if (newer.key == version.key && newer.ts <= since) {
            check(mdb_cursor_del(cursor, 0));
        }
        newer = version;
    }
    size_t remaining = version_count(store, txn);
    check(mdb_txn_commit(txn));
    return remaining;
}

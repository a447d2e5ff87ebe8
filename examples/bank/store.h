/* A multi-version key-value store on LMDB, shared by any number of processes. It knows nothing of
 * Tideline: its callers bring the timestamps, which are never negative.
 *
 * An error of LMDB ends the process. */
#ifndef STORE_H
#define STORE_H

#include <lmdb.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STORE_VERSIONS_MAX = 1000 };

struct store {
    MDB_env *env;
    MDB_dbi versions; /* (key, timestamp) to value, with each key's newest version first */
    MDB_dbi fence;    /* one timestamp */
};

struct row {
    uint64_t key;
    int64_t value;
};

enum store_outcome {
    STORE_WRITTEN,
    STORE_CONFLICT, /* a key has a later version, which was computed without this write */
    STORE_FENCED,   /* readers no longer wait for this write */
    STORE_FULL,     /* the collector is behind */
};

/* The folder must exist. A new store gets the keys below `count`, with `value` at timestamp 0. */
void store_open(struct store *store, const char *folder, uint64_t count, int64_t value);
void store_close(struct store *store);

/* The key's value at `ts`, or 0 if it has no version that old. Each call is an LMDB transaction of
 * its own, as if each key were on another server, so LMDB does not make two calls agree. */
int64_t store_get(struct store *store, uint64_t key, int64_t ts);

/* Fills in the rows' latest values, lets `change` alter them, and writes all or none at `ts`. */
enum store_outcome store_update(struct store *store, int64_t ts, struct row *rows, size_t count,
                                void (*change)(struct row *rows, void *context), void *context);

/* From now on, refuses every write at or below `ts`. */
void store_fence(struct store *store, int64_t ts);

/* Deletes the versions that no read at or above `since` can see. Returns how many remain. */
size_t store_collect(struct store *store, int64_t since);

#endif

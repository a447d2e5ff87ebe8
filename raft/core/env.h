/* All that a replica needs from the world: a disk, a network, clocks and randomness.
 *
 * raft/system.h is the real one, and the tests simulate another. Formats, checksums, identities and
 * retries all lie above it, so a simulation runs them too. Every call, in both directions, is on
 * the replica's thread, and the listener is never called from inside one of the methods. */
#ifndef TL_RAFT_CORE_ENV_H
#define TL_RAFT_CORE_ENV_H

#include <stdint.h>

#include "base/buf.h"

/* Sets `key` to `value`, or erases every key from `key` to `last_key`. */
struct tl_change {
    bool erase;
    uint64_t key;
    uint64_t last_key;
    struct tl_buf value;
};

/* Changes that take effect in order, and all or not at all. Zeroed is empty. */
struct tl_batch {
    struct tl_change *changes;
    size_t count;
    size_t capacity;
};

/* Returns the value to fill, which is valid until the batch grows again. */
struct tl_buf *tl_batch_put(struct tl_batch *batch, uint64_t key);
void tl_batch_erase(struct tl_batch *batch, uint64_t key, uint64_t last_key);
size_t tl_batch_bytes(const struct tl_batch *batch);
void tl_batch_free(struct tl_batch *batch);

/* A message never waits behind one of the other lane. */
enum tl_lane { TL_LANE_LOG, TL_LANE_URGENT, TL_LANE_COUNT };

/* `value` is borrowed for the call. Returning false ends the scan. */
typedef bool tl_visitor(void *context, uint64_t key, struct tl_str value);

struct tl_env_listener {
    void *context;
    void (*received)(void *context, struct tl_str message); /* whole, and borrowed for the call */
    void (*written)(void *context, const char *error);      /* NULL: the batch is durable */
};

/* An error is the cause as a phrase, such as "No space left on device"; NULL is success. */
struct tl_env {
    const char *store_name;          /* the file, for messages */
    struct tl_env_listener listener; /* set by the replica; zeroed when there is none */

    /* Why every peer would refuse this node, with the remedy; or NULL. A node that is alone may
     * run so, and takes no new member meanwhile. */
    const char *unfit_for_peers;

    /* Takes the batch and returns at once. The next may start once `written` has been called. */
    void (*write)(struct tl_env *env, struct tl_batch batch);

    /* Takes the batch and blocks until it is durable. */
    const char *(*write_now)(struct tl_env *env, struct tl_batch batch);

    /* Whether the records were copied here, or put back, so that later ones may have existed. Any
     * write ends that, in the same step. */
    bool (*is_copy)(struct tl_env *env);

    /* Durably makes them count as a copy. Nothing may be written afterwards. */
    const char *(*disown)(struct tl_env *env);

    /* Visits the durable records from `key` to `last_key`, in order. */
    const char *(*scan)(struct tl_env *env, uint64_t key, uint64_t last_key, tl_visitor *visit,
                        void *context);

    /* Never blocks. The message may be lost, delayed, repeated or overtaken. */
    void (*send)(struct tl_env *env, const char *address, enum tl_lane lane, struct tl_str message);

    int64_t (*monotonic_ns)(struct tl_env *env); /* not negative */
    int64_t (*boot_ns)(struct tl_env *env);      /* the same, with the time spent suspended */
    int64_t (*wall_ns)(struct tl_env *env);
    uint64_t (*random)(struct tl_env *env);
};

#endif

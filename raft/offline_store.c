#include "raft/offline_store.h"

#include <sys/random.h>

#include "base/mem.h"
#include "raft/storage/database.h"
#include "raft/storage/storage.h"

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

/* `database` is NULL if it could not be opened. */
static bool open_disk(struct disk *disk, struct tl_database *database) {
    *disk = (struct disk){.env = {.write_now = write_now, .scan = scan},
                          .database = database,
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
    if (!open_disk(&disk, tl_database_salvage(offline->path, fault))) {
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

bool tl_offline_store_adopt(const char *directory, struct tl_adoption *adoption,
                            struct tl_fault *fault) {
    struct disk disk;
    if (!open_disk(&disk, tl_database_open(directory, fault))) {
        return false;
    }
    struct tl_identity identity;
    struct tl_stored stored;
    uint64_t claimant = 0;
    if (tl_storage_read_identity(&disk.store, &identity) &&
        tl_storage_read_claim(&disk.store, &claimant) && identity.initial.count > 0 &&
        tl_storage_load(&disk.store, &stored)) {
        tl_stored_free(&stored);
    }
    *adoption = (struct tl_adoption){tl_database_is_copy(disk.database), claimant != 0};
    bool adopted =
        !adoption->was_copy || disk.self.stopped || tl_database_adopt(disk.database, fault);
    if (adopted && adoption->was_claimed && !disk.self.stopped) {
        tl_storage_write_claim(&disk.store, 0);
    }
    return close_disk(&disk, fault) && adopted;
}

bool tl_offline_store_create(const char *directory, struct tl_str state, struct tl_fault *fault) {
    struct disk disk;
    if (!open_disk(&disk, tl_database_open(directory, fault))) {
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

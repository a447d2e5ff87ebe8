#include "raft/storage/storage.h"

bool tl_storage_check_write(struct tl_storage *store, const char *error) {
    if (error != NULL) {
        tl_self_stop(store->self, "cannot write to %s: %s. " TL_WRITE_REMEDY,
                     store->self->env->store_name, error);
    }
    return error == NULL;
}

static bool write_now(struct tl_storage *store, struct tl_batch batch) {
    if (store->self->stopped) {
        tl_batch_free(&batch);
        return false;
    }
    return tl_storage_check_write(store, store->self->env->write_now(store->self->env, batch));
}

static void put_vote(struct tl_batch *batch, uint64_t term, uint64_t vote) {
    struct tl_buf *out = tl_record_begin(batch, TL_KEY_VOTE);
    tl_put_uint(out, term);
    tl_put_uint(out, vote);
    tl_record_seal(batch);
}

bool tl_storage_write_vote(struct tl_storage *store, uint64_t term, uint64_t vote) {
    struct tl_batch batch = {0};
    put_vote(&batch, term, vote);
    store->term = term;
    return write_now(store, batch);
}

bool tl_storage_write_claim(struct tl_storage *store, const struct tl_claim *claim) {
    struct tl_batch batch = {0};
    if (claim == NULL) {
        tl_batch_erase(&batch, TL_KEY_CLAIM, TL_KEY_CLAIM);
    } else {
        struct tl_buf *out = tl_record_begin(&batch, TL_KEY_CLAIM);
        tl_put_uint(out, claim->cluster_id);
        tl_put_uint(out, claim->member);
        tl_put_uint(out, claim->generation);
        tl_put_configuration(out, &claim->witnesses);
        tl_record_seal(&batch);
    }
    return write_now(store, batch);
}

bool tl_storage_write_locations(struct tl_storage *store, const struct tl_locations *locations) {
    struct tl_batch batch = {0};
    tl_put_locations(tl_record_begin(&batch, TL_KEY_LOCATIONS), locations);
    tl_record_seal(&batch);
    return write_now(store, batch);
}

const char *tl_storage_disown(struct tl_storage *store) {
    struct tl_batch batch = {0};
    tl_record_begin(&batch, TL_KEY_OUTDATED);
    tl_record_seal(&batch);
    write_now(store, batch);
    return store->self->env->disown(store->self->env);
}

bool tl_storage_adopt(struct tl_storage *store, uint64_t id, uint16_t random) {
    struct tl_locations locations;
    if (!tl_storage_read_locations(store, &locations)) {
        return false;
    }
    const struct tl_location *stored = tl_locations_find(&locations, id);
    struct tl_location own = stored != NULL ? *stored : (struct tl_location){.id = id};
    own.generation = tl_generation_adopted(own.generation, random);
    if (stored == NULL && locations.count == TL_LOCATIONS_MAX) {
        tl_locations_forget(&locations, locations.nodes[0].id); /* the others will tell it again */
    }
    tl_locations_put(&locations, own);
    return tl_storage_write_locations(store, &locations);
}

/* A node that joins starts with no entry: the leader's log may lack the first configuration. */
static struct tl_batch first_batch(struct tl_storage *store, const struct tl_identity *identity) {
    store->first_index = 1;
    put_vote(&store->staged, 1, 0);
    if (identity->joined_index == 0) {
        struct tl_buf data = {0};
        tl_configuration_to_entry(&data, &identity->initial);
        tl_storage_append(store,
                          (struct tl_entry_view){1, TL_ENTRY_CONFIGURATION, tl_buf_str(&data)});
        tl_buf_free(&data);
    }
    return tl_storage_take(store);
}

bool tl_storage_write_identity(struct tl_storage *store, const struct tl_identity *identity) {
    bool bootstrapped = identity->initial.count > 0;
    bool joined = identity->joined_index != 0;
    bool replaced = joined && identity->initial_id != 0;
    struct tl_batch batch = {0};
    if (bootstrapped) {
        tl_batch_erase(&store->staged, 0, TL_KEY_LAST_OF_BANK(1));
        batch = first_batch(store, identity);
    }
    struct tl_buf *out = tl_record_begin(&batch, TL_KEY_IDENTITY);
    tl_put_uint(out, identity->id);
    tl_put_uint(out, replaced       ? TL_IDENTITY_REPLACED
                     : joined       ? TL_IDENTITY_JOINED
                     : bootstrapped ? TL_IDENTITY_BOOTSTRAPPED
                                    : TL_IDENTITY_NONE);
    if (bootstrapped) {
        tl_put_configuration(out, &identity->initial);
    }
    if (joined) {
        tl_put_uint(out, identity->joined_index);
    }
    if (replaced) {
        tl_put_uint(out, identity->initial_id);
    }
    tl_record_seal(&batch);
    return write_now(store, batch);
}

void tl_storage_append(struct tl_storage *store, struct tl_entry_view entry) {
    store->last_index++;
    store->appended++;
    store->appended_bytes += entry.data.size;
    tl_put_entry(tl_record_begin(&store->staged, TL_KEY_LOG + store->last_index), entry);
    tl_record_seal(&store->staged);
}

void tl_storage_truncate(struct tl_storage *store, uint64_t index) {
    TL_ASSERT(index > store->snapshot_index && index <= store->last_index);
    tl_batch_erase(&store->staged, TL_KEY_LOG + index, TL_KEY_LAST_OF_LOG);
    store->last_index = index - 1;
}

void tl_storage_put_part(struct tl_storage *store, struct tl_str part) {
    struct tl_chunks *draft = &store->draft;
    while (part.size > 0) {
        size_t size = part.size < TL_CHUNK_BYTES_MAX ? part.size : TL_CHUNK_BYTES_MAX;
        TL_ASSERT(draft->count < UINT32_MAX);
        tl_buf_append(tl_record_begin(&store->staged, TL_KEY_BANK(draft->bank) + draft->count++),
                      part.data, size);
        tl_record_seal(&store->staged);
        part = tl_str_after(part, size);
    }
}

void tl_storage_abandon_parts(struct tl_storage *store) {
    store->draft.count = 0;
}

/* The bank of the last snapshot is left for the next draft to write over. Erasing so much at once
 * would lengthen LMDB's list of free pages, which each commit writes. */
static void claim_draft(struct tl_storage *store, struct tl_buf *record) {
    struct tl_chunks *draft = &store->draft;
    if (draft->count == 0) {
        return;
    }
    tl_put_uint(record, draft->bank);
    tl_put_uint(record, draft->count);
    store->chunks = *draft;
    *draft = (struct tl_chunks){.bank = 1 - draft->bank};
}

/* So that this node can pass it on in chunks. Returns what is left for the snapshot's record. */
static struct tl_str cut_up_if_large(struct tl_storage *store, struct tl_str whole) {
    enum { LARGE_BYTES = 512 * 1024 };
    size_t size =
        whole.size > LARGE_BYTES ? whole.size - 1 - (whole.size - 1) % TL_CHUNK_BYTES_MAX : 0;
    tl_storage_abandon_parts(store);
    tl_storage_put_part(store, (struct tl_str){whole.data, size});
    return tl_str_after(whole, size);
}

static void erase_before(struct tl_storage *store, uint64_t index) {
    if (index > store->first_index) {
        store->first_index = index;
        tl_batch_erase(&store->staged, TL_KEY_LOG, TL_KEY_LOG + index - 1);
    }
}

static void begin_erasing(struct tl_storage *store, uint64_t kept_index) {
    enum { STEP_BYTES = 512 * 1024 };
    erase_before(store, store->kept_index); /* what the last snapshot has left */
    store->kept_index = kept_index;
    store->erasing_step = 1 + STEP_BYTES / (1 + store->appended_bytes / (1 + store->appended));
    store->appended = store->appended_bytes = 0;
}

void tl_storage_put_snapshot(struct tl_storage *store, struct tl_snapshot_view snapshot,
                             unsigned trailing) {
    if (trailing == 0) {
        snapshot.data = cut_up_if_large(store, snapshot.data);
    } else if (store->draft.count == 0) {
        tl_batch_erase(&store->staged, TL_KEY_BANK(0), TL_KEY_LAST_OF_BANK(1));
    }
    struct tl_buf *record = tl_record_begin(&store->staged, TL_KEY_SNAPSHOT);
    tl_put_snapshot(record, &snapshot);
    store->chunks.count = 0;
    claim_draft(store, record);
    tl_record_seal(&store->staged);
    store->snapshot_index = snapshot.index;
    if (trailing == 0) {
        tl_batch_erase(&store->staged, TL_KEY_LOG, TL_KEY_LAST_OF_LOG);
        store->first_index = snapshot.index + 1;
        store->last_index = snapshot.index;
    } else if (snapshot.index >= store->first_index + trailing) {
        begin_erasing(store, snapshot.index - trailing + 1);
    }
}

/* Every batch says what the store should hold, so that a lost record is noticed. */
struct tl_batch tl_storage_take(struct tl_storage *store) {
    uint64_t reached = store->first_index + store->erasing_step;
    erase_before(store, reached < store->kept_index ? reached : store->kept_index);
    struct tl_buf *out = tl_record_begin(&store->staged, TL_KEY_EXTENT);
    tl_put_uint(out, store->first_index);
    tl_put_uint(out, store->last_index);
    tl_put_uint(out, store->snapshot_index);
    tl_put_uint(out,
                store->commit_index < store->last_index ? store->commit_index : store->last_index);
    tl_record_seal(&store->staged);
    struct tl_batch batch = store->staged;
    store->staged = (struct tl_batch){0};
    return batch;
}

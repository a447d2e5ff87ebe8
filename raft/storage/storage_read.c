/* The reading half of raft/storage/storage.h. */
#include "raft/storage/storage.h"

static bool read_identity(void *context, uint64_t key, struct tl_reader *in) {
    struct tl_identity *identity = context;
    (void)key;
    identity->id = tl_get_uint(in);
    uint64_t origin = tl_get_bounded(in, TL_IDENTITY_REPLACED);
    if (origin == TL_IDENTITY_NONE) {
        return identity->id != 0;
    }
    tl_get_configuration(in, &identity->initial);
    if (origin == TL_IDENTITY_BOOTSTRAPPED) {
        identity->initial_id = identity->id;
    } else {
        identity->joined_index = tl_get_bounded(in, TL_INDEX_MAX);
        in->failed |= identity->joined_index == 0;
        identity->initial_id = origin == TL_IDENTITY_REPLACED ? tl_get_uint(in) : 0;
    }
    const struct tl_configuration *initial = &identity->initial;
    return identity->id != 0 && tl_configuration_complete(initial) &&
           (origin == TL_IDENTITY_JOINED ||
            tl_configuration_find_id(initial, identity->initial_id) < initial->count);
}

/* Before the bootstrap there is nothing but the identity, and perhaps a claim. */
static bool read_unbootstrapped(void *context, uint64_t key, struct tl_reader *in) {
    in->rest.size = 0;
    return key == TL_KEY_IDENTITY || key == TL_KEY_CLAIM ||
           tl_record_damaged(context, TL_KEY_IDENTITY, "is missing");
}

bool tl_storage_read_identity(struct tl_storage *store, struct tl_identity *identity) {
    *identity = (struct tl_identity){0};
    if (!tl_record_scan(store->self, TL_KEY_IDENTITY, TL_KEY_IDENTITY, read_identity, identity)) {
        return false;
    }
    store->self->joined_index = identity->joined_index;
    return identity->initial.count > 0 ||
           tl_record_scan(store->self, 0, UINT64_MAX, read_unbootstrapped, store->self);
}

static bool read_claim(void *context, uint64_t key, struct tl_reader *in) {
    struct tl_claim *claim = context;
    (void)key;
    claim->cluster_id = tl_get_uint(in);
    if (in->rest.size > 0) {
        claim->member = tl_get_uint(in);
        claim->generation = tl_get_uint(in);
        tl_get_configuration(in, &claim->witnesses);
    }
    return claim->cluster_id != 0;
}

bool tl_storage_read_claim(struct tl_storage *store, struct tl_claim *claim) {
    *claim = (struct tl_claim){0};
    return tl_record_scan(store->self, TL_KEY_CLAIM, TL_KEY_CLAIM, read_claim, claim);
}

static bool read_locations(void *context, uint64_t key, struct tl_reader *in) {
    (void)key;
    tl_get_locations(in, context);
    return true;
}

bool tl_storage_read_locations(struct tl_storage *store, struct tl_locations *locations) {
    locations->count = 0;
    return tl_record_scan(store->self, TL_KEY_LOCATIONS, TL_KEY_LOCATIONS, read_locations,
                          locations);
}

static bool read_outdated(void *context, uint64_t key, struct tl_reader *in) {
    (void)key;
    *(bool *)context = true;
    return tl_reader_done(in);
}

bool tl_storage_read_outdated(struct tl_storage *store, bool *outdated) {
    *outdated = false;
    return tl_record_scan(store->self, TL_KEY_OUTDATED, TL_KEY_OUTDATED, read_outdated, outdated);
}

static bool read_snapshot(void *context, uint64_t key, struct tl_reader *in) {
    struct tl_stored *stored = context;
    (void)key;
    struct tl_snapshot_view view;
    struct tl_chunks chunks = {0};
    tl_get_snapshot(in, &view);
    if (in->rest.size > 0) {
        chunks.bank = (unsigned)tl_get_bounded(in, 1);
        chunks.count = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    }
    if (!tl_reader_done(in) || view.index != stored->store->snapshot_index) {
        return false;
    }
    tl_buf_append(&stored->snapshot_data, view.data.data, view.data.size);
    view.data = tl_buf_str(&stored->snapshot_data);
    stored->snapshot = view;
    stored->store->chunks = chunks;
    return true;
}

bool tl_storage_read_snapshot(struct tl_storage *store, struct tl_stored *stored) {
    *stored = (struct tl_stored){.store = store};
    tl_record_scan(store->self, TL_KEY_SNAPSHOT, TL_KEY_SNAPSHOT, read_snapshot, stored);
    return stored->snapshot.index != 0 ||
           tl_record_damaged(store->self, TL_KEY_SNAPSHOT, "is missing");
}

struct gathering {
    uint64_t next_key;
    struct tl_buf *out;
};

/* After a gap it passes over the rest. */
static bool read_chunk(void *context, uint64_t key, struct tl_reader *in) {
    struct gathering *gathering = context;
    if (key == gathering->next_key) {
        gathering->next_key++;
        tl_buf_append(gathering->out, in->rest.data, in->rest.size);
    }
    in->rest.size = 0;
    return true;
}

bool tl_storage_read_chunks(struct tl_storage *store, uint64_t first, uint64_t count,
                            struct tl_buf *out) {
    struct gathering gathering = {TL_KEY_BANK(store->chunks.bank) + first, out};
    uint64_t end = gathering.next_key + count;
    return first + count <= store->chunks.count &&
           tl_record_scan(store->self, gathering.next_key, end - 1, read_chunk, &gathering) &&
           (gathering.next_key == end ||
            tl_record_damaged(store->self, gathering.next_key, "is missing"));
}

/* Puts the chunks in front of the snapshot's own bytes. */
static bool complete(struct tl_storage *store, struct tl_stored *stored) {
    if (store->chunks.count == 0) {
        return true;
    }
    struct tl_buf bytes = {0};
    bool whole = tl_storage_read_chunks(store, 0, store->chunks.count, &bytes);
    tl_buf_append(&bytes, stored->snapshot_data.data, stored->snapshot_data.size);
    tl_buf_free(&stored->snapshot_data);
    stored->snapshot_data = bytes;
    stored->snapshot.data = tl_buf_str(&bytes);
    return whole;
}

static bool read_extent(struct tl_storage *store, struct tl_reader *in) {
    store->first_index = tl_get_bounded(in, TL_INDEX_MAX);
    store->last_index = tl_get_bounded(in, TL_INDEX_MAX);
    store->snapshot_index = tl_get_bounded(in, store->last_index);
    store->commit_index = in->rest.size > 0 ? tl_get_bounded(in, store->last_index) : 0;
    return store->first_index > 0 && store->first_index <= store->snapshot_index + 1 &&
           (store->last_index > 0 || store->self->joined_index != 0);
}

/* Names the first record that should have come before `key` and did not. */
static bool none_missing_before(const struct tl_stored *stored, uint64_t key) {
    const struct tl_storage *store = stored->store;
    uint64_t next_index = store->first_index + stored->entry_count;
    uint64_t expected = TL_KEY_LOG + next_index;
    if (store->term == 0) {
        expected = TL_KEY_VOTE;
    } else if (store->first_index == 0) {
        expected = TL_KEY_EXTENT;
    } else if (store->snapshot_index > 0 && stored->snapshot.index == 0) {
        expected = TL_KEY_SNAPSHOT;
    } else if (next_index > store->last_index) {
        return true;
    }
    return key <= expected || tl_record_damaged(store->self, expected, "is missing");
}

static bool read_entry(struct tl_stored *stored, uint64_t key, struct tl_reader *in) {
    const struct tl_storage *store = stored->store;
    uint64_t index = store->first_index + stored->entry_count;
    struct tl_entry_view entry = tl_get_entry(in);
    if (key != TL_KEY_LOG + index || index > store->last_index || entry.term > store->term) {
        return false;
    }
    tl_put_entry(&stored->entries, entry);
    stored->entry_count++;
    return true;
}

static bool read_any(void *context, uint64_t key, struct tl_reader *in) {
    struct tl_stored *stored = context;
    struct tl_storage *store = stored->store;
    if (!none_missing_before(stored, key)) {
        return false;
    }
    switch (key) {
    case TL_KEY_VOTE:
        store->term = tl_get_bounded(in, TL_INDEX_MAX);
        stored->vote = tl_get_uint(in);
        return store->term > 0;
    case TL_KEY_EXTENT:
        return read_extent(store, in);
    case TL_KEY_SNAPSHOT:
        return read_snapshot(stored, key, in);
    case TL_KEY_CLAIM:
        return read_claim(&(struct tl_claim){0}, key, in);
    case TL_KEY_LOCATIONS:
        return read_locations(&(struct tl_locations){0}, key, in);
    case TL_KEY_OUTDATED:
        return read_outdated(&(bool){false}, key, in);
    default:
        return read_entry(stored, key, in);
    }
}

void tl_stored_free(struct tl_stored *stored) {
    tl_buf_free(&stored->snapshot_data);
    tl_buf_free(&stored->entries);
}

bool tl_storage_load(struct tl_storage *store, struct tl_stored *stored) {
    *store = (struct tl_storage){.self = store->self};
    *stored = (struct tl_stored){.store = store};
    if (tl_record_scan(store->self, TL_KEY_VOTE, TL_KEY_LAST_OF_LOG, read_any, stored) &&
        none_missing_before(stored, UINT64_MAX) && complete(store, stored)) {
        store->draft.bank = 1 - store->chunks.bank;
        return true;
    }
    tl_stored_free(stored);
    return false;
}

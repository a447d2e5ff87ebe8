#include "raft/storage/record.h"

#include <endian.h>
#include <inttypes.h>
#include <xxhash.h>

enum { CHECKSUM_SIZE = 8 };

struct scan {
    struct tl_self *self;
    tl_record_reader *read;
    void *context;
};

static uint64_t checksum_of(uint64_t key, struct tl_str value) {
    return htole64(
        XXH3_64bits_withSeed(value.data + CHECKSUM_SIZE, value.size - CHECKSUM_SIZE, key));
}

struct tl_buf *tl_record_begin(struct tl_batch *batch, uint64_t key) {
    static const char room[CHECKSUM_SIZE];
    struct tl_buf *value = tl_batch_put(batch, key);
    tl_buf_append(value, room, sizeof room);
    tl_put_uint(value, TL_STORE_VERSION);
    return value;
}

void tl_record_seal(struct tl_batch *batch) {
    struct tl_change *change = &batch->changes[batch->count - 1];
    uint64_t checksum = checksum_of(change->key, tl_buf_str(&change->value));
    memcpy(change->value.data, &checksum, sizeof checksum);
}

bool tl_record_damaged(struct tl_self *self, uint64_t key, const char *defect) {
    static const char *const names[] = {
        [TL_KEY_IDENTITY] = "the identity record",
        [TL_KEY_VOTE] = "the vote record",
        [TL_KEY_EXTENT] = "the record of the log's extent",
        [TL_KEY_SNAPSHOT] = "the snapshot",
        [TL_KEY_CLAIM] = "the record of a claim on its address",
        [TL_KEY_LOCATIONS] = "the record of where members are",
    };
    char name[64];
    if (key > TL_KEY_LAST_OF_LOG) {
        snprintf(name, sizeof name, "chunk %" PRIu32 " of the snapshot", (uint32_t)key);
    } else if (key > TL_KEY_LOG) {
        snprintf(name, sizeof name, "log entry %" PRIu64, key - TL_KEY_LOG);
    } else {
        snprintf(name, sizeof name, "%s",
                 key > 0 && key < TL_COUNT(names) ? names[key] : "a record");
    }
    tl_self_stop(self, "%s is damaged: %s %s. " TL_STORE_REMEDY, self->env->store_name, name,
                 defect);
    return false;
}

static bool is_intact(uint64_t key, struct tl_str value) {
    if (value.size <= CHECKSUM_SIZE) {
        return false;
    }
    uint64_t checksum = checksum_of(key, value);
    return memcmp(value.data, &checksum, sizeof checksum) == 0;
}

static bool visit(void *context, uint64_t key, struct tl_str value) {
    struct scan *scan = context;
    if (!is_intact(key, value)) {
        return tl_record_damaged(scan->self, key, "fails its checksum");
    }
    struct tl_reader in = {.rest = {value.data + CHECKSUM_SIZE, value.size - CHECKSUM_SIZE}};
    uint64_t version = tl_get_uint(&in);
    if (version == 0 || version > TL_STORE_VERSION) {
        tl_self_stop(scan->self,
                     "%s is in format version %" PRIu64
                     ", and this program reads up to version %d. "
                     "Run the release of Tideline that wrote it",
                     scan->self->env->store_name, version, TL_STORE_VERSION);
        return false;
    }
    if (!scan->read(scan->context, key, &in) || !tl_reader_done(&in)) {
        return tl_record_damaged(scan->self, key, "does not fit the other records");
    }
    return true;
}

bool tl_record_scan(struct tl_self *self, uint64_t key, uint64_t last_key, tl_record_reader *read,
                    void *context) {
    struct scan scan = {self, read, context};
    const char *error = self->env->scan(self->env, key, last_key, visit, &scan);
    if (error != NULL) {
        tl_self_stop(self, "cannot read %s: %s. " TL_STORE_REMEDY, self->env->store_name, error);
    }
    return !self->stopped;
}

/* A host's disk. A batch is atomic, and is durable only once its sync has ended. */
#include "base/mem.h"
#include "tests/fake_hosts/parts.h"

/* The position of the first record from `key` on. */
static size_t seek(const struct tl_sim_disk *disk, uint64_t key) {
    size_t low = 0;
    size_t high = disk->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (disk->records[middle].key < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct tl_buf *tl_sim_disk_find(struct tl_sim_disk *disk, uint64_t key) {
    size_t at = seek(disk, key);
    return at < disk->count && disk->records[at].key == key ? &disk->records[at].value : NULL;
}

void tl_sim_disk_erase(struct tl_sim_disk *disk, uint64_t key, uint64_t last_key) {
    size_t first = seek(disk, key);
    size_t end = first;
    for (; end < disk->count && disk->records[end].key <= last_key; end++) {
        tl_buf_free(&disk->records[end].value);
    }
    if (end > first) {
        memmove(&disk->records[first], &disk->records[end],
                (disk->count - end) * sizeof *disk->records);
        disk->count -= end - first;
    }
}

size_t tl_sim_disk_bytes(const struct tl_sim_disk *disk) {
    size_t bytes = 0;
    for (size_t i = 0; i < disk->count; i++) {
        bytes += disk->records[i].value.size;
    }
    return bytes;
}

static void insert(struct tl_sim_disk *disk, struct tl_sim_record record) {
    size_t at = seek(disk, record.key);
    disk->records = tl_resize(disk->records, disk->count + 1, sizeof record);
    memmove(&disk->records[at + 1], &disk->records[at], (disk->count - at) * sizeof record);
    disk->records[at] = record;
    disk->count++;
}

void tl_sim_disk_free(struct tl_sim_disk *disk) {
    tl_sim_disk_erase(disk, 0, UINT64_MAX);
    free(disk->records);
    disk->records = NULL;
}

void tl_sim_disk_copy(struct tl_sim_disk *to, const struct tl_sim_disk *from) {
    tl_sim_disk_erase(to, 0, UINT64_MAX);
    for (size_t i = 0; i < from->count; i++) {
        struct tl_sim_record record = {.key = from->records[i].key};
        tl_buf_append(&record.value, from->records[i].value.data, from->records[i].value.size);
        insert(to, record);
    }
    to->copied = true;
}

/* Consumes the batch. */
static const char *commit(struct tl_sim_disk *disk, struct tl_batch *batch) {
    disk->writes++;
    bool full = disk->full_at != 0 && disk->writes >= disk->full_at;
    for (size_t i = 0; !full && i < batch->count; i++) {
        struct tl_change *change = &batch->changes[i];
        tl_sim_disk_erase(disk, change->key, change->last_key);
        if (!change->erase) {
            insert(disk, (struct tl_sim_record){change->key, change->value});
            change->value = (struct tl_buf){0};
        }
    }
    disk->copied = disk->copied && full;
    tl_batch_free(batch);
    return full ? "No space left on device" : NULL;
}

static int64_t sync_end_ns(struct tl_sim_host *host, const struct tl_batch *batch) {
    return tl_sim_host_now_ns(host) + tl_sim_between(host->sim, host->disk.sync) +
           (int64_t)tl_batch_bytes(batch) * host->disk.byte_ns;
}

static void write_later(struct tl_env *env, struct tl_batch batch) {
    struct tl_sim_host *host = tl_sim_host_of(env);
    TL_ASSERT(!host->writing);
    host->writing = true;
    host->batch = batch;
    host->written_ns = sync_end_ns(host, &batch);
}

/* It cannot really block. The host's time jumps instead, and on a hung disk the host is silent
 * and does not run again until the disk recovers. */
static const char *write_now(struct tl_env *env, struct tl_batch batch) {
    struct tl_sim_host *host = tl_sim_host_of(env);
    host->busy_until_ns = sync_end_ns(host, &batch);
    host->blocked = host->disk.hung;
    return commit(&host->disk, &batch);
}

static bool is_copy(struct tl_env *env) {
    return tl_sim_host_of(env)->disk.copied;
}

/* The write in progress must not come afterwards, and nobody awaits it any more. */
static const char *disown(struct tl_env *env) {
    struct tl_sim_host *host = tl_sim_host_of(env);
    tl_sim_disk_crash(host);
    host->disk.copied = true;
    return NULL;
}

static const char *scan(struct tl_env *env, uint64_t key, uint64_t last_key, tl_visitor *visit,
                        void *context) {
    const struct tl_sim_disk *disk = &tl_sim_host_of(env)->disk;
    for (size_t i = seek(disk, key); i < disk->count && disk->records[i].key <= last_key; i++) {
        if (!visit(context, disk->records[i].key, tl_buf_str(&disk->records[i].value))) {
            break;
        }
    }
    return NULL;
}

void tl_sim_disk_init(struct tl_sim_host *host) {
    host->disk.sync = (struct tl_sim_range){200 * TL_MICROSECOND_NS, TL_MILLISECOND_NS};
    host->env.write = write_later;
    host->env.write_now = write_now;
    host->env.is_copy = is_copy;
    host->env.disown = disown;
    host->env.scan = scan;
}

int64_t tl_sim_disk_due_ns(const struct tl_sim_host *host) {
    return host->writing && !host->disk.hung ? host->written_ns : TL_NEVER;
}

void tl_sim_disk_complete(struct tl_sim_host *host) {
    const char *error = commit(&host->disk, &host->batch);
    host->writing = false;
    if (host->env.listener.written != NULL) {
        host->env.listener.written(host->env.listener.context, error);
    }
}

void tl_sim_disk_crash(struct tl_sim_host *host) {
    if (host->writing && !host->disk.hung && tl_sim_chance(host->sim, 50)) {
        commit(&host->disk, &host->batch);
    }
    tl_batch_free(&host->batch);
    host->writing = false;
}

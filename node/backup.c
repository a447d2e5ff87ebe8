/* Hands out a copy of the committed image, a chunk at a time.
 *
 * A reply is acknowledged only once its batch is in the image. The copy is taken before leadership
 * is confirmed, but no chunk leaves until it is, and none leaves in a later leader epoch. So the
 * copy holds all that any leader had acknowledged when it was asked for. */
#include <openssl/evp.h>

#include "node/backend.h"
#include "node/backup_file.h"

enum { COPIES_MAX = 2, CHUNK_BYTES = 96 * 1024, CHUNK_TEXT_BYTES = CHUNK_BYTES / 3 * 4 + 1 };

/* A copy that has not been read for this long gives way to a new one. */
#define IDLE_MAX_NS (5 * TL_SECOND_NS)

struct tl_backup {
    struct tl_backup_draft draft;
    uint64_t leader_epoch;
    int64_t read_ns;
};

void tl_backup_forget(struct tl_channel *channel) {
    if (channel->backup != NULL) {
        tl_backup_draft_free(&channel->backup->draft);
        free(channel->backup);
        channel->backup = NULL;
    }
}

static bool make_room(struct tl_node *node, struct tl_fault *fault) {
    size_t copies = 0;
    struct tl_channel *idlest = NULL;
    struct tl_channel *channel;
    LIST_FOREACH (channel, &node->channels, in_node) {
        const struct tl_backup *backup = channel->backup;
        if (backup != NULL) {
            copies++;
            if (idlest == NULL || backup->read_ns < idlest->backup->read_ns) {
                idlest = channel;
            }
        }
    }
    if (copies < COPIES_MAX) {
        return true;
    }
    if (tl_node_time_ns(node) - idlest->backup->read_ns < IDLE_MAX_NS) {
        return TL_FAIL(fault, LIMIT_EXCEEDED,
                       "%d backups are under way; try again when one has finished", COPIES_MAX);
    }
    tl_backup_forget(idlest);
    return true;
}

static bool begin(struct tl_channel *channel, struct tl_fault *fault) {
    struct tl_node *node = channel->node;
    tl_backup_forget(channel);
    if (!make_room(node, fault)) {
        return false;
    }
    channel->backup = TL_NEW(struct tl_backup);
    channel->backup->leader_epoch = node->leader_epoch;
    tl_backup_begin(&channel->backup->draft,
                    tl_add_clamped(tl_node_time_ns(node), node->majority_offset_ns));
    return true;
}

bool tl_backup_run(struct tl_channel *channel, struct tl_admin_command *admin_command) {
    int64_t offset = admin_command->request->offset;
    if (offset == 0 && !admin_command->resumed && !begin(channel, admin_command->fault)) {
        return false;
    }
    struct tl_backup *backup = channel->backup;
    if (backup == NULL || backup->leader_epoch != channel->node->leader_epoch ||
        (offset != 0 && !backup->draft.complete)) {
        tl_backup_forget(channel);
        return TL_FAIL(admin_command->fault, UNKNOWN_OBJECT,
                       "no backup is under way on this connection; start again with BACKUP");
    }
    backup->read_ns = tl_node_time_ns(channel->node);
    if (!backup->draft.complete) {
        tl_backup_write_slice(&backup->draft, &channel->node->image);
        admin_command->unfinished = !backup->draft.complete;
    }
    if (admin_command->unfinished) {
        return true;
    }
    int64_t size = (int64_t)backup->draft.bytes.size;
    if (offset < 0 || offset >= size) {
        return TL_FAIL(admin_command->fault, OUT_OF_RANGE,
                       "this backup has %lld bytes, so it has none at offset %lld", (long long)size,
                       (long long)offset);
    }
    int64_t chunk_size = tl_min(size - offset, CHUNK_BYTES);
    char *text = tl_alloc(CHUNK_TEXT_BYTES, 1);
    EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)backup->draft.bytes.data + offset,
                    (int)chunk_size);
    tl_table_int(admin_command->table, size);
    tl_table_int(admin_command->table, offset);
    tl_table_text(admin_command->table, text);
    free(text);
    if (offset + chunk_size == size) {
        tl_backup_forget(channel);
    }
    return true;
}

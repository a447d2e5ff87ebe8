#include "node/backup_file.h"

#include <openssl/sha.h>

#include "base/codec.h"

enum { BACKUP_VERSION = 1, MAGIC_SIZE = sizeof TL_BACKUP_MAGIC - 1 };

struct checksum {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

static struct checksum checksum_of(const char *bytes, size_t size) {
    struct checksum checksum;
    TL_ASSERT(SHA256((const unsigned char *)bytes, size, checksum.bytes) != NULL);
    return checksum;
}

void tl_backup_encode(const struct tl_image *image, int64_t taken_ns, struct tl_buf *out) {
    tl_buf_append(out, TL_BACKUP_MAGIC, MAGIC_SIZE);
    tl_put_uint(out, BACKUP_VERSION);
    tl_put_int(out, taken_ns);
    tl_image_write(image, out);
    struct checksum checksum = checksum_of(out->data, out->size);
    tl_buf_append(out, &checksum, sizeof checksum);
}

const char *tl_backup_decode(struct tl_str bytes, struct tl_image *image, int64_t *taken_ns) {
    static const char damaged[] = "is damaged or cut short: its checksum does not match";
    static const char foreign[] = "is in a format that this version cannot read: run the version "
                                  "of Tideline that wrote it, or a newer one";
    if (bytes.size < MAGIC_SIZE || memcmp(bytes.data, TL_BACKUP_MAGIC, MAGIC_SIZE) != 0) {
        return "is not a Tideline backup";
    }
    if (bytes.size < MAGIC_SIZE + sizeof(struct checksum)) {
        return damaged;
    }
    bytes.size -= sizeof(struct checksum);
    struct checksum checksum = checksum_of(bytes.data, bytes.size);
    if (memcmp(checksum.bytes, bytes.data + bytes.size, sizeof checksum.bytes) != 0) {
        return damaged;
    }
    struct tl_reader in = {.rest = tl_str_after(bytes, MAGIC_SIZE)};
    bool known = tl_get_uint(&in) == BACKUP_VERSION;
    *taken_ns = tl_get_int(&in);
    return known && !in.failed && tl_image_apply(image, in.rest) ? NULL : foreign;
}

#include "node/backup_file.h"

#include <openssl/sha.h>

#include "base/codec.h"

enum { BACKUP_VERSION = 1, MAGIC_SIZE = sizeof TL_BACKUP_MAGIC - 1, SLICE_BYTES = 256 * 1024 };

struct checksum {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

static struct checksum checksum_of(const char *bytes, size_t size) {
    struct checksum checksum;
    TL_ASSERT(SHA256((const unsigned char *)bytes, size, checksum.bytes) != NULL);
    return checksum;
}

static void sum_from(struct tl_backup_draft *draft, size_t start) {
    TL_ASSERT(EVP_DigestUpdate(draft->sum, draft->bytes.data + start, draft->bytes.size - start));
}

void tl_backup_begin(struct tl_backup_draft *draft, int64_t taken_ns) {
    *draft = (struct tl_backup_draft){.sum = EVP_MD_CTX_new(), .slice_bytes = SLICE_BYTES};
    TL_ASSERT(draft->sum != NULL && EVP_DigestInit(draft->sum, EVP_sha256()));
    tl_buf_append(&draft->bytes, TL_BACKUP_MAGIC, MAGIC_SIZE);
    tl_put_uint(&draft->bytes, BACKUP_VERSION);
    tl_put_int(&draft->bytes, taken_ns);
    sum_from(draft, 0);
}

void tl_backup_write_slice(struct tl_backup_draft *draft, struct tl_image *image) {
    size_t start = draft->bytes.size;
    size_t unwritten = tl_image_unwritten_bytes(image, &draft->rows);
    bool last = unwritten <= draft->slice_bytes;
    /* Room for it all, since to grow later may be to copy what has been written. */
    if (draft->rows.end == 0) {
        tl_buf_reserve(&draft->bytes, unwritten + unwritten / 4);
    }
    tl_image_write_part(image, &draft->rows, &draft->bytes, last ? SIZE_MAX : draft->slice_bytes);
    sum_from(draft, start);
    /* It must outrun those who change the rows that it has written. */
    if (draft->rows.end == image->count) {
        draft->slice_bytes += draft->slice_bytes / 16;
    }
    if (last) {
        struct checksum checksum;
        TL_ASSERT(EVP_DigestFinal(draft->sum, checksum.bytes, NULL));
        tl_buf_append(&draft->bytes, &checksum, sizeof checksum);
        draft->complete = true;
    }
}

void tl_backup_draft_free(struct tl_backup_draft *draft) {
    tl_image_draft_end(&draft->rows);
    EVP_MD_CTX_free(draft->sum);
    tl_buf_free(&draft->bytes);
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

/* Which cluster this is, and which clusters it was restored from. */
#ifndef TL_TIMELINE_API_IDENTITY_H
#define TL_TIMELINE_API_IDENTITY_H

#include "base/codec.h"
#include "base/error.h"

enum { TL_ANCESTORS_MAX = 64 };

struct tl_identity {
    uint64_t id;                          /* 0 while it is not known */
    uint64_t ancestors[TL_ANCESTORS_MAX]; /* the nearest first */
    size_t ancestor_count;
};

/* An id as clients see it: 16 hexadecimal digits. */
struct tl_cluster_name {
    char text[17];
};

struct tl_cluster_name tl_cluster_name_of(uint64_t id);

/* Fails with `invalid_argument`. */
bool tl_cluster_name_parse(struct tl_str text, uint64_t *id, struct tl_fault *fault);

/* Fails with `wrong_cluster` unless `wanted` is this cluster or an ancestor. With either id 0 there
 * is nothing to compare. */
bool tl_identity_check(const struct tl_identity *identity, uint64_t wanted, struct tl_fault *fault);

/* Takes the new id, and makes the present one the nearest ancestor. */
void tl_identity_descend(struct tl_identity *identity, uint64_t id);

void tl_identity_write(const struct tl_identity *identity, struct tl_buf *out);

/* At the end of the input, the id follows from when the cluster was founded. So a backup that
 * stores no id still names the cluster that it was taken from. */
void tl_identity_read(struct tl_identity *identity, int64_t founded_ns, struct tl_reader *in);

#endif

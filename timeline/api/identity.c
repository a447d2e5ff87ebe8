#include "timeline/api/identity.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/sabotage.h"

struct tl_cluster_name tl_cluster_name_of(uint64_t id) {
    struct tl_cluster_name name;
    snprintf(name.text, sizeof name.text, "%016llx", (unsigned long long)id);
    return name;
}

bool tl_cluster_name_parse(struct tl_str text, uint64_t *id, struct tl_fault *fault) {
    struct tl_cluster_name name = {""};
    if (text.size == sizeof name.text - 1) {
        memcpy(name.text, text.data, text.size);
    }
    *id = strtoull(name.text, NULL, 16);
    return (*id != 0 && strspn(name.text, "0123456789abcdefABCDEF") == text.size) ||
           TL_FAIL(fault, INVALID_ARGUMENT,
                   "\"%.*s\" is not a cluster's id, which is the 16 hexadecimal digits that "
                   "`tideline status` shows",
                   TL_SHOWN(text));
}

bool tl_identity_check(const struct tl_identity *identity, uint64_t wanted,
                       struct tl_fault *fault) {
    bool fits = wanted == 0 || identity->id == 0 || wanted == identity->id;
    for (size_t i = 0; i < identity->ancestor_count; i++) {
        fits |= wanted == identity->ancestors[i];
    }
    if (fits || TL_SABOTAGED("cluster_check")) {
        return true;
    }
    tl_fault_set(fault, TL_FAULT_WRONG_CLUSTER,
                 "this node is of cluster %s, not of cluster %s, and the timestamps of the two are "
                 "unrelated; check the address, and the node's data directory",
                 tl_cluster_name_of(identity->id).text, tl_cluster_name_of(wanted).text);
    fault->cluster = identity->id;
    return false;
}

void tl_identity_descend(struct tl_identity *identity, uint64_t id) {
    identity->ancestor_count += identity->ancestor_count < TL_ANCESTORS_MAX;
    memmove(identity->ancestors + 1, identity->ancestors,
            (identity->ancestor_count - 1) * sizeof identity->ancestors[0]);
    identity->ancestors[0] = identity->id;
    identity->id = id;
}

void tl_identity_write(const struct tl_identity *identity, struct tl_buf *out) {
    tl_put_uint(out, identity->id);
    tl_put_uint(out, identity->ancestor_count);
    for (size_t i = 0; i < identity->ancestor_count; i++) {
        tl_put_uint(out, identity->ancestors[i]);
    }
}

void tl_identity_read(struct tl_identity *identity, int64_t founded_ns, struct tl_reader *in) {
    if (in->rest.size == 0) {
        identity->id = tl_hash_number((uint64_t)founded_ns) | 1;
        identity->ancestor_count = 0;
        return;
    }
    identity->id = tl_get_uint(in);
    identity->ancestor_count = tl_get_bounded(in, TL_ANCESTORS_MAX);
    for (size_t i = 0; i < identity->ancestor_count; i++) {
        identity->ancestors[i] = tl_get_uint(in);
    }
    in->failed |= identity->id == 0;
}

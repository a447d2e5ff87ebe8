/* The first frame each way on a link. */
#ifndef TL_RPC_LINK_GREETING_H
#define TL_RPC_LINK_GREETING_H

#include "rpc/link/answer.h"

/* The versions of the link that this release speaks. A link uses the highest that both ends do. */
enum { TL_LINK_VERSION_MIN = 1, TL_LINK_VERSION_MAX = 1 };

/* From the member that has handed over, to its successor. Any other leaves it zeroed. */
struct tl_handover_note {
    bool ordered;     /* by an operator */
    uint32_t reached; /* if for the successor's priority: the voters that the member reached */
};

/* What a member says for node/priority.h. */
struct tl_candidacy {
    uint32_t priority;
    struct tl_handover_note note;
};

struct tl_member_proof {
    uint64_t id, pass, term; /* as in raft/core/types.h. The id is 0 for a proxy */
    struct tl_candidacy candidacy;
};

struct tl_link_hello {
    uint64_t version_min, version_max;
    struct tl_member_proof member;
    /* A proxy's. */
    struct tl_str user, password;
    uint64_t cluster; /* that it keeps to; or 0 */
    struct tl_log_position seen;
};

/* How long a gateway may be without a leader. */
struct tl_gateway_times {
    int64_t patience_ns; /* before it fails its calls */
    int64_t lease_ns;    /* before it closes the connections that rely on holds */
};

struct tl_link_welcome {
    uint64_t version;
    uint64_t term;
    const char *address; /* the leader's, as a member */
    struct tl_gateway_times times;
    struct tl_log_position seen;
    struct tl_identity identity;
    const char *const *members;
    size_t member_count;
};

void tl_link_hello_put(struct tl_buf *out, const struct tl_link_hello *hello);
void tl_link_hello_get(struct tl_reader *in, struct tl_link_hello *hello);

void tl_link_welcome_put(struct tl_buf *out, const struct tl_link_welcome *welcome);
void tl_link_welcome_get(struct tl_arena *arena, struct tl_reader *in,
                         struct tl_link_welcome *welcome);

#endif

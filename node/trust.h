/* A server's TLS: whom it takes for a peer, and which certificates of its own it accepts. */
#ifndef TL_NODE_TRUST_H
#define TL_NODE_TRUST_H

#include "base/host.h"
#include "node/node.h"
#include "raft/system.h"

/* Its owner sets the first two, and frees `tls` and `named_peers`. It must not be moved. */
struct tl_trust {
    struct tl_tls *tls;            /* NULL without TLS, and then nothing here may be called */
    struct tl_node *node;          /* NULL in a proxy */
    struct tl_env *env;            /* the node's */
    struct tl_fault unfitness;     /* why peers would refuse the certificate of a lone node */
    char address[TL_ADDRESS_SIZE]; /* as a member */
    struct tl_buf named_peers;     /* those of --peers and --join, each followed by a comma */
    bool names_peers;              /* other than itself */
    bool awaits_validity;          /* of the files that it was last asked to read */
    int64_t next_warning_ns;       /* of an expiry */
    void (*renewed)(
        struct tl_trust *trust); /* called when the files have been read again; or NULL */
};

/* Call before the node opens, with its address in `config->listen`. */
void tl_trust_secure_peers(struct tl_trust *trust, const struct tl_config *config,
                           struct tl_system *system);

/* Reads the files again. It fails, and keeps the old ones, if its peers would refuse the new. */
bool tl_trust_reload(struct tl_trust *trust, struct tl_fault *fault);

/* The same at the operator's request. It logs the outcome, and waits for files that are not valid
 * yet. */
void tl_trust_renew(struct tl_trust *trust);

/* Call every second. It goes on with that wait, and warns of certificates that expire soon. */
void tl_trust_tick(struct tl_trust *trust);

#endif

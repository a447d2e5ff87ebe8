#include "node/trust.h"

#include <stdio.h>

#include "net/tls.h"

/* What the operator named counts only until the node knows its cluster's members. */
static bool is_member(void *context, const char *address) {
    const struct tl_trust *trust = context;
    struct tl_replica_status status;
    tl_replica_status(tl_node_replica(trust->node), &status);
    for (size_t i = 0; i < status.member_count; i++) {
        if (strcmp(status.members[i], address) == 0) {
            return true;
        }
    }
    const char *named = status.applied_index == 0 ? trust->named_peers.data : "";
    while (*(named += strspn(named, ", ")) != '\0') {
        struct tl_str peer = {named, strcspn(named, ", ")};
        if (tl_str_is(peer, address)) {
            return true;
        }
        named += peer.size;
    }
    return false;
}

void tl_trust_secure_peers(struct tl_trust *trust, const struct tl_config *config,
                           struct tl_system *system) {
    tl_buf_printf(&trust->named_peers, "%s,", config->join != NULL ? config->join : "");
    for (size_t i = 0; i < config->peer_count; i++) {
        tl_buf_printf(&trust->named_peers, "%s,", config->peers[i]);
    }
    trust->names_peers = tl_config_has_peers(config);
    snprintf(trust->address, sizeof trust->address, "%s", config->listen);
    tl_system_secure(system, (struct tl_peer_trust){trust->tls, trust->address, is_member, trust});
}

/* The cluster may have members that no flag names. */
bool tl_trust_reload(struct tl_trust *trust, struct tl_fault *fault) {
    struct tl_replica_status status;
    tl_replica_status(tl_node_replica(trust->node), &status);
    bool has_peers = trust->names_peers || status.member_count > 1;
    return tl_tls_reload(trust->tls, has_peers ? trust->address : NULL, fault);
}

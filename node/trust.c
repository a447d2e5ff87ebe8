#include "node/trust.h"

#include <stdio.h>

#include "base/log.h"
#include "base/net/tls.h"
#include "base/number.h"

#define WARNING_INTERVAL_NS (3600 * TL_SECOND_NS)

/* A certificate expires soon in its last 30 days, or in the last quarter of a life that is short.
 * packaging/monitoring/alerts.yml has the same rule. */
enum { SOON_S = 30 * 86400, SOON_PARTS_OF_LIFE = 4 };

/* What the operator named counts until the node knows its cluster's members, and on a node that has
 * moved, since the others may have moved with it. */
static bool is_member(void *context, const char *address) {
    const struct tl_trust *trust = context;
    struct tl_replica_status status;
    tl_replica_status(tl_node_replica(trust->node), &status);
    for (size_t i = 0; i < status.member_count; i++) {
        if (strcmp(status.members[i], address) == 0) {
            return true;
        }
    }
    const char *named = status.applied_index == 0 || status.moved ? trust->named_peers.data : "";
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
    trust->env = tl_system_env(system);
    trust->names_peers = tl_config_has_peers(config);
    snprintf(trust->address, sizeof trust->address, "%s", config->listen);
    tl_system_secure(system, (struct tl_peer_trust){trust->tls, trust->address, is_member, trust});
}

/* The cluster may have members that no flag names. A node that has none may use a certificate that
 * is good only for clients, and then stays alone. */
bool tl_trust_reload(struct tl_trust *trust, struct tl_fault *fault) {
    if (trust->node == NULL) {
        return tl_tls_reload(trust->tls, NULL, fault);
    }
    struct tl_replica_status status;
    tl_replica_status(tl_node_replica(trust->node), &status);
    bool has_peers = trust->names_peers || status.member_count > 1;
    if (!tl_tls_reload(trust->tls, has_peers ? trust->address : NULL, fault)) {
        return false;
    }
    bool fit = tl_config_warn_unless_fit(trust->tls, trust->address, &trust->unfitness);
    trust->env->unfit_for_peers = fit ? NULL : trust->unfitness.message;
    return true;
}

void tl_trust_renew(struct tl_trust *trust) {
    struct tl_fault fault;
    bool reloaded = tl_trust_reload(trust, &fault);
    trust->awaits_validity = !reloaded && fault.code == TL_FAULT_TOO_FAR_AHEAD;
    if (reloaded) {
        trust->next_warning_ns = 0;
        tl_log(TL_LOG_INFO, "reloaded the TLS files");
        if (trust->renewed != NULL) {
            trust->renewed(trust);
        }
    } else if (trust->awaits_validity) {
        tl_log(TL_LOG_WARNING, "%s: keeping the old TLS files until then", fault.message);
    } else {
        tl_log(TL_LOG_ERROR, "kept the old TLS files: %s", fault.message);
    }
}

/* Returns whether it had to. */
static bool warn_of_expiry(struct tl_validity validity) {
    int64_t left_s = validity.until_s - tl_wall_ns() / TL_SECOND_NS;
    if (left_s >= tl_min(SOON_S, (validity.until_s - validity.from_s) / SOON_PARTS_OF_LIFE)) {
        return false;
    }
    tl_log(left_s > 0 ? TL_LOG_WARNING : TL_LOG_ERROR,
           "the certificate \"%s\" %s at %s, after which no client or peer can connect: replace "
           "it, and send SIGHUP",
           validity.path, left_s > 0 ? "expires" : "expired", tl_tls_date(validity.until_s).text);
    return true;
}

void tl_trust_tick(struct tl_trust *trust) {
    struct tl_fault fault;
    if (trust->awaits_validity &&
        (tl_trust_reload(trust, &fault) || fault.code != TL_FAULT_TOO_FAR_AHEAD)) {
        tl_trust_renew(trust);
    }
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns < trust->next_warning_ns) {
        return;
    }
    for (enum tl_tls_file file = 0; file < tl_tls_file_count(trust->tls); file++) {
        if (warn_of_expiry(tl_tls_validity(trust->tls, file))) {
            trust->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
        }
    }
}

/* What an operator chooses about a node or a proxy. Zero in a number means its default. */
#ifndef TL_NODE_CONFIG_H
#define TL_NODE_CONFIG_H

#include "base/error.h"
#include "rpc/frontend/frontend.h"

/* Each is a flag of `tideline serve`: X(field, flag, default, least, most, help). */
#define TL_CONFIG_NUMBERS(X)                                                                      \
    X(election_timeout_ms, "election-timeout-ms", 300, 20, 60000,                                 \
      "silence before a follower campaigns; keep it above a few disk syncs")                      \
    X(leader_priority, "leader-priority", 0, 0, 1000,                                             \
      "the leader is drawn to the healthy member with the highest")                               \
    X(snapshot_entries, "snapshot-entries", 4096, 4, 1000000000, "log entries between snapshots") \
    X(max_message_bytes, "max-message-bytes", 16777216, 1024, 1073741824,                         \
      "largest message or statement")                                                             \
    X(max_collections_per_call, "max-collections-per-call", 100000, 1, 10000000,                  \
      "most collections that one call may name")                                                  \
    X(max_connections, "max-connections", 20000, 1, 1000000, "most client connections")           \
    X(max_catalog_megabytes, "max-catalog-megabytes", 2048, 1, 1000000,                           \
      "most memory that the catalog takes")                                                       \
    X(max_session_objects, "max-session-objects", 200000, 1, 100000000,                           \
      "most holds, waiting reads, watches and temporary timelines of a session")                  \
    X(max_sessions_megabytes, "max-sessions-megabytes", 1024, 1, 1000000,                         \
      "most memory that all sessions together take")                                              \
    X(max_role_megabytes, "max-role-megabytes", 256, 1, 1000000,                                  \
      "most memory that the sessions of one role take")                                           \
    X(idle_transaction_timeout_ms, "idle-transaction-timeout-ms", 0, 0, 4000000000,               \
      "how long a transaction may be idle before its hold is ended; 0 for any time")              \
    X(hold_grace_ms, "hold-grace-ms", 120000, 1, 4000000000,                                      \
      "how long the holds of a session without a lease outlast a lost connection")                \
    X(session_hold_timeout_ms, "session-hold-timeout-ms", 3600000, 1, 4000000000,                 \
      "how long a session's hold may last")                                                       \
    X(history_hours, "history-hours", 168, 1, 1000000, "how long the history keeps a row")        \
    X(history_megabytes, "history-megabytes", 1024, 4, 100000000,                                 \
      "the most disk space that the history takes")                                               \
    X(history_sample_seconds, "history-sample-seconds", 10, 1, 86400,                             \
      "time between the history's samples of the frontiers")

struct tl_tls;

/* What a proxy forwards to, and as whom. */
struct tl_upstream {
    const char *const *addresses; /* of nodes; a node itself has none */
    size_t address_count;
    const char *user, *password; /* both, or neither; its clients must give the same */
    uint64_t cluster;            /* to keep to; or 0 for the first that it meets */
};

struct tl_config {
    const char *data_directory;
    const char *listen;    /* HOST:PORT */
    const char *advertise; /* where others reach it, if not at `listen`; or NULL */
    const char *pg;        /* where it listens for PostgreSQL's clients; or NULL */
    const char *http;      /* where it serves metrics and the status page; or NULL */
    const char *join; /* members of the cluster that a new node is to join, with commas; or NULL */

    /* PEM files: all three, or none. With them every port speaks TLS. A proxy takes the first two
     * for its ports, and the third, apart from those, for its links. */
    const char *tls_cert, *tls_key, *tls_ca;
    /* Of the built-in role `admin`. With it, every session must log in. Or NULL. */
    const char *admin_password;
    bool insecure; /* it may listen beyond loopback without both of the above */

    bool no_polling;   /* it sleeps whenever it has nothing to do */
    bool leader_lease; /* as in raft/core/types.h */

    const char *const *peers; /* all members, this one included; none for a cluster of one */
    size_t peer_count;
    struct tl_upstream upstream;
    struct tl_history *history; /* no flag: the server opens it for its node; or NULL */
    const struct tl_tls *tls;   /* the same */
    uint32_t claim_wait_ms;     /* no flag: as in raft/replica.h */
    /* No flags: simulations lower these, so that a small catalog is handled as a large one is. */
    uint32_t snapshot_part_bytes, objects_per_step;
#define TL_CONFIG_FIELD(field, flag, preset, least, most, help) uint32_t field;
    TL_CONFIG_NUMBERS(TL_CONFIG_FIELD)
#undef TL_CONFIG_FIELD
};

struct tl_config tl_config_with_defaults(struct tl_config config);

static inline bool tl_config_is_proxy(const struct tl_config *config) {
    return config->upstream.address_count > 0;
}

/* A node's admin password, or that of a proxy's role; or NULL. */
static inline const char *tl_config_password(const struct tl_config *config) {
    return tl_config_is_proxy(config) ? config->upstream.password : config->admin_password;
}

/* Whether the flags name other members. */
bool tl_config_has_peers(const struct tl_config *config);

/* The largest snapshot or log entry that it takes from a peer. */
size_t tl_config_peer_bytes_max(const struct tl_config *config);

/* How long a gateway may be without a leader. */
struct tl_gateway_times tl_config_gateway_times(const struct tl_config *config);

struct tl_frontend_limits tl_config_frontend_limits(const struct tl_config *config);

/* Checks the addresses and the TLS files. The caller closes `*tls`, which is NULL without them. */
bool tl_config_open_tls(const struct tl_config *config, struct tl_tls **tls,
                        struct tl_fault *fault);

/* Checks those and the password as a start would, but opens no port and no data. */
bool tl_config_check(const struct tl_config *config, struct tl_fault *fault);

/* Whether peers would accept the node's certificate from `address`. If not, it logs `why`. */
bool tl_config_warn_unless_fit(const struct tl_tls *tls, const char *address, struct tl_fault *why);

#endif

#include "node/config.h"

#include "base/log.h"
#include "base/net/tls.h"
#include "base/number.h"
#include "node/exposure.h"

struct tl_config tl_config_with_defaults(struct tl_config config) {
#define DEFAULT(field, flag, preset, least, most, help) \
    if (config.field == 0) {                            \
        config.field = preset;                          \
    }
    TL_CONFIG_NUMBERS(DEFAULT)
#undef DEFAULT
    return config;
}

bool tl_config_has_peers(const struct tl_config *config) {
    return config->peer_count > 1 || config->join != NULL;
}

/* A snapshot repeats the rows that changed while it was written, and an entry also has history. */
size_t tl_config_peer_bytes_max(const struct tl_config *config) {
    return (2 * (size_t)config->max_catalog_megabytes + 128) << 20;
}

/* The patience outlasts a split vote or two. The lease lengthens the grace, so it is short where
 * that is. */
struct tl_gateway_times tl_config_gateway_times(const struct tl_config *config) {
    enum { TIMEOUTS_PER_PATIENCE = 10, PATIENCE_MIN_MS = 1000, LEASE_MS = 10000 };
    int64_t patience_ms =
        tl_max(TIMEOUTS_PER_PATIENCE * (int64_t)config->election_timeout_ms, PATIENCE_MIN_MS);
    int64_t lease_ms =
        tl_max(patience_ms + patience_ms / 2, tl_min(LEASE_MS, config->hold_grace_ms));
    return (struct tl_gateway_times){patience_ms * TL_MILLISECOND_NS, lease_ms * TL_MILLISECOND_NS};
}

struct tl_frontend_limits tl_config_frontend_limits(const struct tl_config *config) {
    return (struct tl_frontend_limits){.max_connections = config->max_connections,
                                       .max_message_bytes = config->max_message_bytes,
                                       .max_collections_per_call = config->max_collections_per_call,
                                       .max_session_objects = config->max_session_objects,
                                       .times = tl_config_gateway_times(config)};
}

static const char *member_address(const struct tl_config *config) {
    return config->advertise != NULL ? config->advertise : config->listen;
}

bool tl_config_warn_unless_fit(const struct tl_tls *tls, const char *address,
                               struct tl_fault *why) {
    bool fit = tl_tls_check_member(tls, address, why);
    if (!fit) {
        tl_log(TL_LOG_WARNING, "only a cluster of one can use these TLS files: %s", why->message);
    }
    return fit;
}

bool tl_config_open_tls(const struct tl_config *config, struct tl_tls **tls,
                        struct tl_fault *fault) {
    *tls = NULL;
    if (!tl_exposure_check(config, fault)) {
        return false;
    }
    bool is_proxy = tl_config_is_proxy(config);
    if (is_proxy && config->tls_ca != NULL) {
        struct tl_tls *trial = tl_tls_open_client(config->tls_ca, fault);
        if (trial == NULL) {
            return false;
        }
        tl_tls_close(trial);
    }
    if (config->tls_cert == NULL) {
        return true;
    }
    struct tl_tls_files files = {config->tls_cert, config->tls_key,
                                 is_proxy ? NULL : config->tls_ca};
    *tls =
        tl_tls_open_node(files, tl_config_has_peers(config) ? member_address(config) : NULL, fault);
    return *tls != NULL;
}

bool tl_config_check(const struct tl_config *config, struct tl_fault *fault) {
    struct tl_tls *tls;
    struct tl_verifier verifier;
    const char *password = tl_config_password(config);
    if (password != NULL && !tl_verifier_make(tl_str_of(password), &verifier, fault)) {
        return false;
    }
    bool sound = tl_config_open_tls(config, &tls, fault);
    if (tls != NULL && !tl_config_is_proxy(config)) {
        /* The data may hold members that no flag names. */
        tl_config_warn_unless_fit(tls, member_address(config), &(struct tl_fault){0});
    }
    tl_tls_close(tls);
    return sound;
}

#include "node/config.h"

#include "base/net/tls.h"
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

bool tl_config_open_tls(const struct tl_config *config, struct tl_tls **tls,
                        struct tl_fault *fault) {
    *tls = NULL;
    if (!tl_exposure_check(config, fault)) {
        return false;
    }
    if (config->tls_cert == NULL) {
        return true;
    }
    const char *address = config->advertise != NULL ? config->advertise : config->listen;
    struct tl_tls_files files = {config->tls_cert, config->tls_key, config->tls_ca};
    *tls = tl_tls_open_node(files, tl_config_has_peers(config) ? address : NULL, fault);
    return *tls != NULL;
}

bool tl_config_check(const struct tl_config *config, struct tl_fault *fault) {
    struct tl_tls *tls;
    bool sound = tl_config_open_tls(config, &tls, fault);
    tl_tls_close(tls);
    return sound;
}

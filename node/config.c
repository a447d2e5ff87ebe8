#include "node/config.h"

#include "base/host.h"
#include "net/tls.h"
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

bool tl_config_check(const struct tl_config *config, struct tl_fault *fault) {
    const char *const ports[] = {config->listen, config->pg, config->http};
    for (size_t i = 0; i < TL_COUNT(ports); i++) {
        struct tl_address_parts parts;
        if (ports[i] != NULL && !tl_address_parse(ports[i], &parts, fault)) {
            return false;
        }
    }
    if (!tl_exposure_check(config, fault)) {
        return false;
    }
    if (config->tls_cert == NULL) {
        return true;
    }
    const char *address = config->advertise != NULL ? config->advertise : config->listen;
    struct tl_tls *tls =
        tl_tls_open_node((struct tl_tls_files){config->tls_cert, config->tls_key, config->tls_ca},
                         config->peer_count > 1 || config->join != NULL ? address : NULL, fault);
    bool sound = tls != NULL;
    tl_tls_close(tls);
    return sound;
}

#include "node/exposure.h"

#include "base/host.h"
#include "base/log.h"

static bool check_form(const char *address, struct tl_fault *fault) {
    struct tl_address_parts parts;
    return address == NULL || tl_address_parse(address, &parts, fault);
}

static bool check_tls_files(const struct tl_config *config, struct tl_fault *fault) {
    const char *missing = config->tls_cert == NULL  ? "--tls-cert"
                          : config->tls_key == NULL ? "--tls-key"
                          : config->tls_ca == NULL  ? "--tls-ca"
                                                    : NULL;
    bool none = config->tls_cert == NULL && config->tls_key == NULL && config->tls_ca == NULL;
    return none || missing == NULL ||
           TL_FAIL(fault, INVALID_ARGUMENT,
                   "%s is missing: TLS needs all of --tls-cert, --tls-key and --tls-ca", missing);
}

/* NULL if nothing is. */
static const char *missing_protection(const struct tl_config *config) {
    bool has_password = config->admin_password != NULL && config->admin_password[0] != '\0';
    if (config->tls_cert != NULL) {
        return has_password ? NULL : "--admin-password-file";
    }
    return has_password ? "TLS (--tls-cert, --tls-key and --tls-ca)"
                        : "TLS (--tls-cert, --tls-key and --tls-ca) and --admin-password-file";
}

static bool check_port(const struct tl_config *config, const char *flag, const char *address,
                       struct tl_fault *fault) {
    const char *missing = missing_protection(config);
    if (address == NULL || missing == NULL) {
        return check_form(address, fault);
    }
    struct tl_endpoints endpoints;
    if (!tl_endpoints_resolve(address, &endpoints, fault)) {
        return false;
    }
    bool loopback = true;
    for (size_t i = 0; i < endpoints.count; i++) {
        loopback &= tl_endpoint_is_loopback(&endpoints.items[i]);
    }
    if (!loopback && config->insecure) {
        tl_log(TL_LOG_WARNING, "%s %s is open beyond loopback without %s", flag, address, missing);
    }
    return loopback || config->insecure ||
           TL_FAIL(fault, INVALID_ARGUMENT,
                   "%s %s is beyond loopback, which needs %s; on a network that you trust, give "
                   "--insecure instead",
                   flag, address, missing);
}

bool tl_exposure_check(const struct tl_config *config, struct tl_fault *fault) {
    for (size_t i = 0; i < config->peer_count; i++) {
        if (!check_form(config->peers[i], fault)) {
            return false;
        }
    }
    return check_form(config->advertise, fault) && check_tls_files(config, fault) &&
           check_port(config, "--listen", config->listen, fault) &&
           check_port(config, "--pg", config->pg, fault) &&
           check_port(config, "--http", config->http, fault);
}

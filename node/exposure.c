#include "node/exposure.h"

#include <stdio.h>

#include "base/host.h"
#include "base/log.h"

static bool check_form(const char *address, struct tl_fault *fault) {
    struct tl_address_parts parts;
    return address == NULL || tl_address_parse(address, &parts, fault);
}

/* What the ports need beyond loopback. */
struct protection {
    const char *tls_flags, *password_flags;
};

static struct protection protection_of(const struct tl_config *config) {
    return tl_config_is_proxy(config)
               ? (struct protection){"--tls-cert and --tls-key",
                                     "a login (--user and --password-file)"}
               : (struct protection){"--tls-cert, --tls-key and --tls-ca", "--admin-password-file"};
}

static bool check_tls_files(const struct tl_config *config, struct tl_fault *fault) {
    bool is_proxy = tl_config_is_proxy(config);
    const char *missing = config->tls_cert == NULL              ? "--tls-cert"
                          : config->tls_key == NULL             ? "--tls-key"
                          : config->tls_ca == NULL && !is_proxy ? "--tls-ca"
                                                                : NULL;
    bool none =
        config->tls_cert == NULL && config->tls_key == NULL && (config->tls_ca == NULL || is_proxy);
    return none || missing == NULL ||
           TL_FAIL(fault, INVALID_ARGUMENT, "%s is missing: TLS needs %s %s", missing,
                   is_proxy ? "both" : "all of", protection_of(config).tls_flags);
}

/* Empty if nothing is. */
struct missing {
    char text[128];
};

static struct missing missing_protection(const struct tl_config *config) {
    struct protection needed = protection_of(config);
    const char *own = tl_config_password(config);
    bool has_password = own != NULL && own[0] != '\0';
    const char *password = has_password ? "" : needed.password_flags;
    struct missing missing;
    if (config->tls_cert != NULL) {
        snprintf(missing.text, sizeof missing.text, "%s", password);
    } else {
        snprintf(missing.text, sizeof missing.text, "TLS (%s)%s%s", needed.tls_flags,
                 has_password ? "" : " and ", password);
    }
    return missing;
}

static bool check_port(const struct tl_config *config, const char *flag, const char *address,
                       struct tl_fault *fault) {
    struct missing missing = missing_protection(config);
    if (address == NULL || missing.text[0] == '\0') {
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
        tl_log(TL_LOG_WARNING, "%s %s is open beyond loopback without %s", flag, address,
               missing.text);
    }
    return loopback || config->insecure ||
           TL_FAIL(fault, INVALID_ARGUMENT,
                   "%s %s is beyond loopback, which needs %s; on a network that you trust, give "
                   "--insecure instead",
                   flag, address, missing.text);
}

bool tl_exposure_check(const struct tl_config *config, struct tl_fault *fault) {
    for (size_t i = 0; i < config->peer_count; i++) {
        if (!check_form(config->peers[i], fault)) {
            return false;
        }
    }
    for (size_t i = 0; i < config->upstream.address_count; i++) {
        if (!check_form(config->upstream.addresses[i], fault)) {
            return false;
        }
    }
    return check_form(config->advertise, fault) && check_tls_files(config, fault) &&
           check_port(config, "--listen", config->listen, fault) &&
           check_port(config, "--pg", config->pg, fault) &&
           check_port(config, "--http", config->http, fault);
}

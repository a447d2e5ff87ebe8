/* OpenSSL looks for the system's certificate authorities where the system that built it keeps them.
 * The standalone program runs on others too, so the linker has OpenSSL ask here. */
#include <unistd.h>

const char *__wrap_X509_get_default_cert_file(void);

const char *__wrap_X509_get_default_cert_file(void) {
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, Red Hat */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    for (size_t i = 0; i < sizeof bundles / sizeof *bundles; i++) {
        if (access(bundles[i], R_OK) == 0) {
            return bundles[i];
        }
    }
    return bundles[0];
}

#include "base/net/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "base/mem.h"
#include "base/number.h"

/* Names for ALPN, each after its length. libpq needs its own to skip SSLRequest. */
#define PEER_PROTOCOL "\x0dtideline-peer"
static const unsigned char protocols[] = PEER_PROTOCOL "\x0apostgresql";
enum { PEER_PROTOCOL_SIZE = sizeof PEER_PROTOCOL - 1 };

/* A web server's wildcard must not make it a member. */
enum {
    CLIENT_NAMING = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS,
    PEER_NAMING = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_WILDCARDS,
};

struct tl_tls {
    SSL_CTX *context;
    char *cert, *key, *ca; /* NULL in a client's; the last also in a proxy's */
    struct dates {
        struct tl_validity of[TL_TLS_FILES];
        struct tl_validity latest; /* of the certificate that is the last to become valid */
    } dates;
};

/* A host as a certificate spells it: without an IPv6 zone, or a name's last dot. */
struct subject {
    char text[TL_ADDRESS_SIZE];
    bool numeric;
};

static struct subject subject_of(const char *host) {
    struct subject subject;
    size_t size = strcspn(host, "%");
    size -= size > 1 && host[size - 1] == '.';
    snprintf(subject.text, sizeof subject.text, "%.*s", (int)size, host);
    struct in6_addr room;
    subject.numeric = inet_pton(AF_INET, subject.text, &room) == 1 ||
                      inet_pton(AF_INET6, subject.text, &room) == 1;
    return subject;
}

static bool names_address(X509 *certificate, const char *address) {
    struct tl_address_parts parts;
    struct tl_fault ignored;
    if (!tl_address_parse(address, &parts, &ignored)) {
        return false;
    }
    struct subject subject = subject_of(parts.host);
    /* To OpenSSL, a dot at the start stands for any name below. */
    return subject.numeric ? X509_check_ip_asc(certificate, subject.text, 0) == 1
                           : subject.text[0] != '.' && X509_check_host(certificate, subject.text, 0,
                                                                       PEER_NAMING, NULL) == 1;
}

const char *tl_tls_take_reason(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason != NULL ? reason : "no reason is given";
}

static bool is_peer_protocol(const unsigned char *name, unsigned size) {
    return size == PEER_PROTOCOL_SIZE - 1 && memcmp(name, protocols + 1, size) == 0;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *unused) {
    (void)unused;
    if (SSL_select_next_proto((unsigned char **)chosen, chosen_size, protocols,
                              sizeof protocols - 1, offered,
                              offered_size) != OPENSSL_NPN_NEGOTIATED) {
        return SSL_TLSEXT_ERR_NOACK;
    }
    if (is_peer_protocol(*chosen, *chosen_size)) {
        SSL_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    return SSL_TLSEXT_ERR_OK;
}

/* No session is resumed, so every connection is judged by the files of the moment. Messages carry
 * their own sizes, so a connection may end without TLS's notice. */
static SSL_CTX *new_context(struct tl_fault *fault) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (context == NULL) {
        tl_fault_set(fault, TL_FAULT_INVALID_ARGUMENT,
                     "OpenSSL cannot be used: %s; check its configuration, and OPENSSL_CONF",
                     tl_tls_take_reason());
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    }
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_NO_COMPRESSION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* Without a pass phrase to try, OpenSSL would ask at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
    return context;
}

static bool load(SSL_CTX *context, int (*use)(SSL_CTX *, const char *), const char *path,
                 const char *what, struct tl_fault *fault) {
    struct stat status;
    char room[128];
    const char *why;
    ERR_clear_error();
    if (stat(path, &status) != 0 || eaccess(path, R_OK) != 0) {
        why = strerror_r(errno, room, sizeof room);
    } else if (!S_ISREG(status.st_mode)) {
        why = "it is not a regular file";
    } else if (use(context, path) != 1) {
        why = tl_tls_take_reason();
    } else {
        return true;
    }
    return TL_FAIL(fault, INVALID_ARGUMENT, "cannot use \"%s\" as %s: %s", path, what, why);
}

static bool load_ca(SSL_CTX *context, const char *path, struct tl_fault *fault) {
    return load(context, SSL_CTX_load_verify_file, path, "the TLS authority (a PEM file)", fault);
}

static int use_key(SSL_CTX *context, const char *path) {
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1 &&
           SSL_CTX_check_private_key(context) == 1;
}

static int64_t seconds_of(const ASN1_TIME *time) {
    struct tm parts = {0};
    ASN1_TIME_to_tm(time, &parts);
    return timegm(&parts);
}

/* The chain ends with the authority, which may be all of it. */
static struct dates dates_of(const struct tl_tls *tls, STACK_OF(X509) * chain) {
    struct dates dates = {0};
    for (int i = 0, last = sk_X509_num(chain) - 1; i <= last; i++) {
        const X509 *certificate = sk_X509_value(chain, i);
        bool is_authority = i == last && tls->ca != NULL;
        struct tl_validity own = {is_authority ? tls->ca : tls->cert,
                                  seconds_of(X509_get0_notBefore(certificate)),
                                  seconds_of(X509_get0_notAfter(certificate))};
        if (i == 0 || (!is_authority && own.until_s < dates.of[TL_TLS_CERT].until_s)) {
            dates.of[TL_TLS_CERT] = own;
        }
        if (own.from_s > dates.latest.from_s) {
            dates.latest = own;
        }
        dates.of[TL_TLS_CA] = own;
    }
    return dates;
}

unsigned tl_tls_file_count(const struct tl_tls *tls) {
    return tls->ca != NULL ? TL_TLS_FILES : TL_TLS_CA;
}

struct tl_validity tl_tls_validity(const struct tl_tls *tls, enum tl_tls_file file) {
    return tls->dates.of[file];
}

struct tl_tls_date tl_tls_date(int64_t time_s) {
    struct tl_tls_date date;
    struct tm parts = {0};
    gmtime_r(&(time_t){time_s}, &parts);
    strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S UTC", &parts);
    return date;
}

static bool check_begun(struct tl_validity validity, struct tl_fault *fault) {
    return validity.from_s <= tl_wall_ns() / TL_SECOND_NS ||
           TL_FAIL(fault, TOO_FAR_AHEAD, "the certificate \"%s\" is not valid until %s",
                   validity.path, tl_tls_date(validity.from_s).text);
}

/* That is checked last, since it is the one flaw that waiting mends. */
static int excuse_earliness(int valid, X509_STORE_CTX *check) {
    return valid || X509_STORE_CTX_get_error(check) == X509_V_ERR_CERT_NOT_YET_VALID;
}

static bool check_purpose(const struct tl_tls *tls, SSL_CTX *context, int purpose,
                          struct dates *dates, struct tl_fault *fault) {
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(context, &chain);
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    TL_ASSERT(check != NULL && X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(context),
                                                   SSL_CTX_get0_certificate(context), chain) == 1);
    X509_STORE_CTX_set_purpose(check, purpose);
    X509_STORE_CTX_set_verify_cb(check, excuse_earliness);
    bool valid = X509_verify_cert(check) == 1;
    *dates = dates_of(tls, X509_STORE_CTX_get0_chain(check));
    int error = X509_STORE_CTX_get_error(check);
    X509_STORE_CTX_free(check);
    ERR_clear_error();
    const char *why = X509_verify_cert_error_string(error);
    if (tls->ca == NULL) {
        return valid ||
               TL_FAIL(fault, INVALID_ARGUMENT,
                       "the certificate \"%s\" is not valid for a server: %s", tls->cert, why);
    }
    return valid || TL_FAIL(fault, INVALID_ARGUMENT,
                            "the certificate \"%s\" is not valid under the authority \"%s\": %s%s",
                            tls->cert, tls->ca, why,
                            error == X509_V_ERR_INVALID_PURPOSE
                                ? "; give it extendedKeyUsage=serverAuth,clientAuth"
                                : "");
}

static bool check_member(const struct tl_tls *tls, SSL_CTX *context, const char *member,
                         struct tl_fault *fault) {
    return check_purpose(tls, context, X509_PURPOSE_SSL_CLIENT, &(struct dates){0}, fault) &&
           (names_address(SSL_CTX_get0_certificate(context), member) ||
            TL_FAIL(fault, INVALID_ARGUMENT,
                    "the certificate \"%s\" does not name the host of %s, so peers would refuse "
                    "it: add that to its subjectAltName, without a wildcard",
                    tls->cert, member));
}

bool tl_tls_reload(struct tl_tls *tls, const char *member, struct tl_fault *fault) {
    SSL_CTX *context = new_context(fault);
    if (context == NULL) {
        return false;
    }
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    struct dates dates;
    const char *as_cert = "the TLS certificate (a PEM file)";
    bool loaded =
        (tls->ca != NULL ? load_ca(context, tls->ca, fault)
                         : load(context, SSL_CTX_load_verify_file, tls->cert, as_cert, fault)) &&
        load(context, SSL_CTX_use_certificate_chain_file, tls->cert, as_cert, fault) &&
        load(context, use_key, tls->key, "the certificate's key (a PEM file with no pass phrase)",
             fault) &&
        check_purpose(tls, context, X509_PURPOSE_SSL_SERVER, &dates, fault) &&
        (member == NULL || check_member(tls, context, member, fault)) &&
        check_begun(dates.latest, fault);
    SSL_CTX_free(loaded ? tls->context : context);
    if (loaded) {
        tls->context = context;
        tls->dates = dates;
    }
    return loaded;
}

bool tl_tls_check_member(const struct tl_tls *tls, const char *member, struct tl_fault *fault) {
    return check_member(tls, tls->context, member, fault);
}

static struct tl_tls *keep_if(bool usable, struct tl_tls *tls) {
    if (!usable) {
        tl_tls_close(tls);
        return NULL;
    }
    return tls;
}

struct tl_tls *tl_tls_open_node(struct tl_tls_files files, const char *member,
                                struct tl_fault *fault) {
    struct tl_tls *tls = TL_NEW(struct tl_tls);
    tls->cert = tl_copy(tl_str_of(files.cert));
    tls->key = tl_copy(tl_str_of(files.key));
    tls->ca = files.ca != NULL ? tl_copy(tl_str_of(files.ca)) : NULL;
    return keep_if(tl_tls_reload(tls, member, fault), tls);
}

struct tl_tls *tl_tls_open_client(const char *ca, struct tl_fault *fault) {
    struct tl_tls *tls = TL_NEW(struct tl_tls);
    tls->context = new_context(fault);
    if (tls->context == NULL) {
        return keep_if(false, tls);
    }
    if (strcmp(ca, "system") != 0) {
        return keep_if(load_ca(tls->context, ca, fault), tls);
    }
    TL_ASSERT(SSL_CTX_set_default_verify_paths(tls->context) == 1);
    return tls;
}

void tl_tls_close(struct tl_tls *tls) {
    if (tls != NULL) {
        SSL_CTX_free(tls->context);
        free(tls->cert);
        free(tls->key);
        free(tls->ca);
        free(tls);
    }
}

SSL *tl_tls_accept(struct tl_tls *tls) {
    SSL *ssl = SSL_new(tls->context);
    TL_ASSERT(ssl != NULL);
    SSL_set_accept_state(ssl);
    return ssl;
}

/* The request is read first, since closing with input unread can destroy the answer. */
static void answer_plain_http(const SSL *ssl, int where, int result) {
    static const char answer[] = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"
                                 "This port speaks only TLS: use https://\n";
    if (where == SSL_CB_ACCEPT_EXIT && result <= 0 &&
        ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST) {
        char request[16 * 1024];
        recv(SSL_get_fd(ssl), request, sizeof request, MSG_DONTWAIT);
        send(SSL_get_fd(ssl), answer, sizeof answer - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

SSL *tl_tls_accept_http(struct tl_tls *tls) {
    SSL *ssl = tl_tls_accept(tls);
    SSL_set_info_callback(ssl, answer_plain_http);
    return ssl;
}

SSL *tl_tls_connect(struct tl_tls *tls, const char *host) {
    bool as_peer = tls->cert != NULL;
    struct subject subject = subject_of(host);
    SSL *ssl = SSL_new(tls->context);
    TL_ASSERT(ssl != NULL);
    SSL_set_connect_state(ssl);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    SSL_set_hostflags(ssl, as_peer ? PEER_NAMING : CLIENT_NAMING);
    X509_VERIFY_PARAM *wanted = SSL_get0_param(ssl);
    if (subject.numeric) {
        TL_ASSERT(X509_VERIFY_PARAM_set1_ip_asc(wanted, subject.text) == 1);
    } else {
        /* An empty name would turn the check off. */
        const char *name = subject.text[0] != '\0' ? subject.text : host;
        TL_ASSERT(X509_VERIFY_PARAM_set1_host(wanted, name, 0) == 1);
        SSL_set_tlsext_host_name(ssl, name);
    }
    if (as_peer) {
        TL_ASSERT(SSL_set_alpn_protos(ssl, protocols, PEER_PROTOCOL_SIZE) == 0);
    }
    return ssl;
}

bool tl_tls_is_peer(const SSL *ssl) {
    const unsigned char *protocol;
    unsigned size;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    return is_peer_protocol(protocol, size) && SSL_get0_peer_certificate(ssl) != NULL &&
           SSL_get_verify_result(ssl) == X509_V_OK;
}

bool tl_tls_peer_is_at(const SSL *ssl, const char *address) {
    return names_address(SSL_get0_peer_certificate(ssl), address);
}

/* The last OU of the subject, which is the narrowest; or nothing. */
static struct tl_str unit_of(const X509 *certificate) {
    const X509_NAME *subject = X509_get_subject_name(certificate);
    struct tl_str unit = {0};
    for (int at = -1;
         (at = X509_NAME_get_index_by_NID(subject, NID_organizationalUnitName, at)) >= 0;) {
        const ASN1_STRING *text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at));
        unit = (struct tl_str){(const char *)ASN1_STRING_get0_data(text),
                               (size_t)ASN1_STRING_length(text)};
    }
    return unit;
}

bool tl_tls_peer_shares_unit(const SSL *ssl) {
    struct tl_str ours = unit_of(SSL_get_certificate(ssl));
    struct tl_str theirs = unit_of(SSL_get0_peer_certificate(ssl));
    return ours.size > 0 && tl_str_equal(ours, theirs);
}

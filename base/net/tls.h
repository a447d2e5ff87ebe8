/* Certificates, and whom they let us trust. docs/tls.md has the rules. */
#ifndef TL_BASE_NET_TLS_H
#define TL_BASE_NET_TLS_H

#include "base/error.h"

/* The first byte of every TLS connection. */
enum { TL_TLS_FIRST_BYTE = 0x16 };

struct ssl_st;
struct tl_tls;

struct tl_tls_files {
    const char *cert, *key, *ca;
};

/* These return NULL with `fault`, as `invalid_argument`, if a file is of no use. */

/* `ca` is a PEM file, or "system". */
struct tl_tls *tl_tls_open_client(const char *ca, struct tl_fault *fault);

/* The certificate must be valid now, and signed by the authority. Unless `member` is NULL, it must
 * also be one that peers would accept from that address. If its only flaw is that it or its
 * authority is not valid yet, the fault is `too_far_ahead`. Without `files.ca` the certificate
 * is taken on its own word, as for a proxy, which has no peers. */
struct tl_tls *tl_tls_open_node(struct tl_tls_files files, const char *member,
                                struct tl_fault *fault);

/* Reads a node's files again, for later connections, with the same checks. A failure changes
 * nothing. */
bool tl_tls_reload(struct tl_tls *tls, const char *member, struct tl_fault *fault);

/* Whether peers would accept a node's present certificate from the address `member`. */
bool tl_tls_check_member(const struct tl_tls *tls, const char *member, struct tl_fault *fault);

/* In seconds since 1970. */
struct tl_validity {
    const char *path;
    int64_t from_s, until_s;
};

enum tl_tls_file { TL_TLS_CERT, TL_TLS_CA, TL_TLS_FILES };

/* How many of those it has: the authority may be missing. */
unsigned tl_tls_file_count(const struct tl_tls *tls);

/* Of a node's certificate, or of an intermediate one after it that expires sooner; or of the
 * authority that signed them. */
struct tl_validity tl_tls_validity(const struct tl_tls *tls, enum tl_tls_file file);

/* In UTC, for messages. */
struct tl_tls_date {
    char text[32];
};

struct tl_tls_date tl_tls_date(int64_t time_s);

/* Connections may outlive it. It may be NULL. */
void tl_tls_close(struct tl_tls *tls);

/* The accepting end of a connection. It asks only a peer for a certificate. */
struct ssl_st *tl_tls_accept(struct tl_tls *tls);

/* The same for a caller that gives it a socket. It answers plain HTTP with status 400. */
struct ssl_st *tl_tls_accept_http(struct tl_tls *tls);

/* The dialling end, which requires a certificate for `host`. A node's dials as a peer. */
struct ssl_st *tl_tls_connect(struct tl_tls *tls, const char *host);

/* After the handshake: the other end came as a peer, with a certificate from the authority. */
bool tl_tls_is_peer(const struct ssl_st *ssl);

/* Of a peer: its certificate names the host of `address`. */
bool tl_tls_peer_is_at(const struct ssl_st *ssl, const char *address);

/* Of a peer: its certificate's subject has an OU, and the same as ours. */
bool tl_tls_peer_shares_unit(const struct ssl_st *ssl);

/* Takes the reason for OpenSSL's latest failure on this thread. It lasts for ever. */
const char *tl_tls_take_reason(void);

#endif

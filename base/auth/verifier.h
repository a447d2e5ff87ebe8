/* Salted password verifiers for SCRAM-SHA-256 (RFC 5802 and 7677), in the text form that PostgreSQL
 * stores: SCRAM-SHA-256$iterations:salt$stored key:server key, with the last three in base64. */
#ifndef TL_BASE_AUTH_VERIFIER_H
#define TL_BASE_AUTH_VERIFIER_H

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

enum {
    TL_DIGEST_SIZE = 32,
    TL_SALT_SIZE_MAX = 32,
    TL_VERIFIER_TEXT_SIZE = 192,
    TL_PASSWORD_SIZE_MAX = 1024
};

struct tl_digest {
    unsigned char bytes[TL_DIGEST_SIZE];
};

struct tl_verifier {
    uint32_t iterations;
    size_t salt_size;
    unsigned char salt[TL_SALT_SIZE_MAX];
    struct tl_digest stored_key, server_key;
};

struct tl_verifier_text {
    char text[TL_VERIFIER_TEXT_SIZE];
};

/* With a fresh salt, after SASLprep. A password that is itself a verifier's text is taken as that.
 */
bool tl_verifier_make(struct tl_str password, struct tl_verifier *verifier, struct tl_fault *fault);

/* One that no password matches, and that stays the same for a name while `secret` does. It lets a
 * login as an unknown role look like any other. */
struct tl_verifier tl_verifier_mock(const struct tl_digest *secret, struct tl_str name);

/* Parsing fails too for one whose iterations would hold up the loop. */
bool tl_verifier_parse(struct tl_str text, struct tl_verifier *verifier);
struct tl_verifier_text tl_verifier_print(const struct tl_verifier *verifier);

/* It takes a millisecond or two. */
bool tl_verifier_matches(const struct tl_verifier *verifier, struct tl_str password);

/* Whether `proof` is the client's for this exchange. */
bool tl_verifier_accepts_proof(const struct tl_verifier *verifier, struct tl_str exchange,
                               struct tl_digest proof);

/* HMAC-SHA-256. */
struct tl_digest tl_hmac(const struct tl_digest *key, struct tl_str message);

/* In a time that does not depend on where they differ. */
bool tl_digest_equal(const struct tl_digest *a, const struct tl_digest *b);

struct tl_digest tl_random_digest(void);

void tl_base64_append(struct tl_buf *out, const unsigned char *bytes, size_t size);

/* Returns how many bytes it holds, or 0 if it is not base64 or holds more than TL_DIGEST_SIZE. */
size_t tl_base64_decode_short(struct tl_str text, unsigned char bytes[TL_DIGEST_SIZE]);

#endif

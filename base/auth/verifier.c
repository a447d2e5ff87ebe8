#include "base/auth/verifier.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "base/auth/saslprep.h"

/* A check runs on the loop, so a verifier from elsewhere may not ask for much more than ours. */
enum { ITERATIONS = 4096, ITERATIONS_MAX = 16384, SALT_SIZE = 16 };

#define PREFIX "SCRAM-SHA-256$"

struct tl_digest tl_hmac(const struct tl_digest *key, struct tl_str message) {
    struct tl_digest digest;
    const unsigned char *made =
        HMAC(EVP_sha256(), key->bytes, sizeof key->bytes, (const unsigned char *)message.data,
             message.size, digest.bytes, NULL);
    TL_ASSERT(made != NULL);
    return digest;
}

static struct tl_digest hash(struct tl_digest key) {
    struct tl_digest digest;
    SHA256(key.bytes, sizeof key.bytes, digest.bytes);
    return digest;
}

bool tl_digest_equal(const struct tl_digest *a, const struct tl_digest *b) {
    return CRYPTO_memcmp(a->bytes, b->bytes, TL_DIGEST_SIZE) == 0;
}

struct tl_digest tl_random_digest(void) {
    struct tl_digest digest;
    int drawn = RAND_bytes(digest.bytes, sizeof digest.bytes);
    TL_ASSERT(drawn == 1);
    return digest;
}

void tl_base64_append(struct tl_buf *out, const unsigned char *bytes, size_t size) {
    unsigned char *room = (unsigned char *)tl_buf_reserve(out, (size + 2) / 3 * 4 + 1);
    out->size += (size_t)EVP_EncodeBlock(room, bytes, (int)size);
}

size_t tl_base64_decode_short(struct tl_str text, unsigned char bytes[TL_DIGEST_SIZE]) {
    unsigned char padded[(TL_DIGEST_SIZE + 2) / 3 * 3];
    if (text.size == 0 || text.size % 4 != 0 || text.size / 4 * 3 > sizeof padded ||
        EVP_DecodeBlock(padded, (const unsigned char *)text.data, (int)text.size) !=
            (int)(text.size / 4 * 3)) {
        return 0;
    }
    size_t size =
        text.size / 4 * 3 - (text.data[text.size - 1] == '=') - (text.data[text.size - 2] == '=');
    if (size > TL_DIGEST_SIZE) {
        return 0;
    }
    memcpy(bytes, padded, size);
    return size;
}

/* The keys that `password` gives with the verifier's salt. */
static struct tl_verifier derive(struct tl_verifier verifier, struct tl_str password) {
    struct tl_digest salted;
    int derived = PKCS5_PBKDF2_HMAC(password.data, (int)password.size, verifier.salt,
                                    (int)verifier.salt_size, (int)verifier.iterations, EVP_sha256(),
                                    sizeof salted.bytes, salted.bytes);
    TL_ASSERT(derived == 1);
    verifier.stored_key = hash(tl_hmac(&salted, TL_STR("Client Key")));
    verifier.server_key = tl_hmac(&salted, TL_STR("Server Key"));
    return verifier;
}

static struct tl_verifier salted_with(struct tl_digest salt) {
    struct tl_verifier verifier = {.iterations = ITERATIONS, .salt_size = SALT_SIZE};
    memcpy(verifier.salt, salt.bytes, SALT_SIZE);
    return verifier;
}

static bool has_prefix(struct tl_str text) {
    return text.size >= strlen(PREFIX) && memcmp(text.data, PREFIX, strlen(PREFIX)) == 0;
}

bool tl_verifier_make(struct tl_str password, struct tl_verifier *verifier,
                      struct tl_fault *fault) {
    if (password.size == 0 || password.size > TL_PASSWORD_SIZE_MAX) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "a password has 1 to %d bytes",
                       TL_PASSWORD_SIZE_MAX);
    }
    if (has_prefix(password)) {
        return tl_verifier_parse(password, verifier) ||
               TL_FAIL(fault, INVALID_ARGUMENT,
                       "the password begins as a SCRAM-SHA-256 verifier does, but is not one of at "
                       "most %d iterations",
                       ITERATIONS_MAX);
    }
    struct tl_arena arena = {0};
    *verifier = derive(salted_with(tl_random_digest()), tl_saslprep(&arena, password));
    tl_arena_free(&arena);
    return true;
}

struct tl_verifier tl_verifier_mock(const struct tl_digest *secret, struct tl_str name) {
    return salted_with(tl_hmac(secret, name));
}

/* Up to the next `mark`, or else to the end. */
static struct tl_str take_until(struct tl_str *text, char mark) {
    const char *end = memchr(text->data, mark, text->size);
    struct tl_str part = {text->data, end != NULL ? (size_t)(end - text->data) : text->size};
    *text = tl_str_after(*text, part.size + 1);
    return part;
}

bool tl_verifier_parse(struct tl_str text, struct tl_verifier *verifier) {
    *verifier = (struct tl_verifier){0};
    if (!has_prefix(text)) {
        return false;
    }
    text = tl_str_after(text, strlen(PREFIX));
    struct tl_str digits = take_until(&text, ':');
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.data[i] < '0' || digits.data[i] > '9' || verifier->iterations > ITERATIONS_MAX) {
            return false;
        }
        verifier->iterations = verifier->iterations * 10 + (uint32_t)(digits.data[i] - '0');
    }
    verifier->salt_size = tl_base64_decode_short(take_until(&text, '$'), verifier->salt);
    return verifier->iterations > 0 && verifier->iterations <= ITERATIONS_MAX &&
           verifier->salt_size > 0 &&
           tl_base64_decode_short(take_until(&text, ':'), verifier->stored_key.bytes) ==
               TL_DIGEST_SIZE &&
           tl_base64_decode_short(text, verifier->server_key.bytes) == TL_DIGEST_SIZE;
}

struct tl_verifier_text tl_verifier_print(const struct tl_verifier *verifier) {
    struct tl_buf out = {0};
    tl_buf_printf(&out, PREFIX "%u:", verifier->iterations);
    tl_base64_append(&out, verifier->salt, verifier->salt_size);
    tl_buf_printf(&out, "$");
    tl_base64_append(&out, verifier->stored_key.bytes, TL_DIGEST_SIZE);
    tl_buf_printf(&out, ":");
    tl_base64_append(&out, verifier->server_key.bytes, TL_DIGEST_SIZE);
    struct tl_verifier_text printed;
    snprintf(printed.text, sizeof printed.text, "%.*s", (int)out.size, out.data);
    tl_buf_free(&out);
    return printed;
}

static bool is_derived_from(const struct tl_verifier *verifier, struct tl_str password) {
    struct tl_verifier derived = derive(*verifier, password);
    return tl_digest_equal(&derived.stored_key, &verifier->stored_key);
}

bool tl_verifier_matches(const struct tl_verifier *verifier, struct tl_str password) {
    if (password.size == 0 || password.size > TL_PASSWORD_SIZE_MAX) {
        return false;
    }
    struct tl_arena arena = {0};
    struct tl_str prepared = tl_saslprep(&arena, password);
    /* A verifier that 0.1.0 stored, or that a client made, may be of the password as it is. */
    bool matches = is_derived_from(verifier, prepared) ||
                   (!tl_str_equal(prepared, password) && is_derived_from(verifier, password));
    tl_arena_free(&arena);
    return matches;
}

bool tl_verifier_accepts_proof(const struct tl_verifier *verifier, struct tl_str exchange,
                               struct tl_digest proof) {
    struct tl_digest signature = tl_hmac(&verifier->stored_key, exchange);
    for (size_t i = 0; i < TL_DIGEST_SIZE; i++) {
        proof.bytes[i] ^= signature.bytes[i];
    }
    struct tl_digest stored_key = hash(proof);
    return tl_digest_equal(&stored_key, &verifier->stored_key);
}

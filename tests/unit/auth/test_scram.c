/* The salt, the nonces, the proof and the signature are the example of RFC 7677, section 3. */
#include "base/auth/verifier.h"
#include "unit.h"

#define SALT "W22ZaJ0SNY7soEsUEjb6gQ=="
#define CLIENT_NONCE "rOprNGfwEbeRWgbNEkqO"
#define NONCE CLIENT_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define EXCHANGE "n=user,r=" CLIENT_NONCE ",r=" NONCE ",s=" SALT ",i=4096,c=biws,r=" NONCE
#define PROOF "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
#define SIGNATURE "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="

#define STORED_KEY "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY="
#define KEYS "$" STORED_KEY ":wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
#define PENCIL "SCRAM-SHA-256$4096:" SALT KEYS

static struct tl_verifier pencil(void) {
    struct tl_verifier verifier;
    assert_true(tl_verifier_parse(TL_STR(PENCIL), &verifier));
    return verifier;
}

static struct tl_digest digest_of(const char *text) {
    struct tl_digest digest;
    assert_int_equal(tl_base64_decode_short(tl_str_of(text), digest.bytes), TL_DIGEST_SIZE);
    return digest;
}

TEST(the_examples_password_proof_and_signature_agree) {
    struct tl_verifier verifier = pencil();
    assert_true(tl_verifier_matches(&verifier, TL_STR("pencil")));
    assert_true(tl_verifier_accepts_proof(&verifier, TL_STR(EXCHANGE), digest_of(PROOF)));
    assert_memory_equal(tl_hmac(&verifier.server_key, TL_STR(EXCHANGE)).bytes,
                        digest_of(SIGNATURE).bytes, TL_DIGEST_SIZE);
    assert_string_equal(tl_verifier_print(&verifier).text, PENCIL);
}

TEST(nothing_else_passes) {
    struct tl_verifier verifier = pencil();
    assert_false(tl_verifier_matches(&verifier, TL_STR("Pencil")));
    assert_false(tl_verifier_matches(&verifier, TL_STR(PENCIL)));
    assert_false(tl_verifier_accepts_proof(&verifier, TL_STR(EXCHANGE "x"), digest_of(PROOF)));
    for (size_t i = 0; i < TL_DIGEST_SIZE; i++) {
        struct tl_digest proof = digest_of(PROOF);
        proof.bytes[i] ^= 1;
        assert_false(tl_verifier_accepts_proof(&verifier, TL_STR(EXCHANGE), proof));
    }
}

TEST(a_malformed_verifier_is_refused) {
    static const char *const texts[] = {
        "SCRAM-SHA-256$",
        "SCRAM-SHA-256$0:" SALT KEYS,
        "SCRAM-SHA-256$16385:" SALT KEYS,
        "SCRAM-SHA-256$4294971392:" SALT KEYS, /* 4096 in 32 bits */
        "SCRAM-SHA-256$4096:" KEYS,
        "SCRAM-SHA-256$4096:" SALT "$" STORED_KEY,
        "SCRAM-SHA-256$4096:" SALT "$" STORED_KEY ":" SALT,
        PENCIL "AAAA",
    };
    for (size_t i = 0; i < TL_COUNT(texts); i++) {
        struct tl_verifier verifier;
        struct tl_fault fault;
        assert_false(tl_verifier_make(tl_str_of(texts[i]), &verifier, &fault));
        assert_contains(fault.message, "but is not one");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_password_proof_and_signature_agree),
        cmocka_unit_test(nothing_else_passes),
        cmocka_unit_test(a_malformed_verifier_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

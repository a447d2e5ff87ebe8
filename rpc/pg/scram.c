/* The server's side of a SCRAM-SHA-256 exchange, without channel binding. */
#include "rpc/pg/state.h"

#define MECHANISM "SCRAM-SHA-256"

enum { SASL_BEGIN = 10, SASL_CONTINUE = 11, SASL_FINAL = 12, NONCE_SIZE = 18 };

static void put_authentication(struct tl_buf *out, uint32_t code, struct tl_str data) {
    size_t start = tl_pg_begin(out, TL_PG_AUTHENTICATION);
    tl_pg_put_uint(out, code, 4);
    tl_buf_append(out, data.data, data.size);
    tl_pg_finish(out, start);
}

void tl_pg_ask_password(struct tl_pg *pg) {
    pg->phase = TL_PG_PROVING;
    put_authentication(pg->out, SASL_BEGIN, TL_STR(MECHANISM "\0\0"));
}

/* Reads "name=value" and the comma after it, if any. */
static struct tl_str take_attribute(struct tl_reader *in, char name) {
    struct tl_str head = tl_pg_get_bytes(in, 2);
    in->failed = in->failed || head.data[0] != name || head.data[1] != '=';
    const char *comma = in->rest.size > 0 ? memchr(in->rest.data, ',', in->rest.size) : NULL;
    struct tl_str value =
        tl_pg_get_bytes(in, comma != NULL ? (size_t)(comma - in->rest.data) : in->rest.size);
    tl_pg_get_bytes(in, comma != NULL);
    return value;
}

static bool malformed(struct tl_pg *pg) {
    return tl_pg_abort(pg, TL_PG_PROTOCOL_VIOLATION,
                       "that is no step of " MECHANISM " without channel binding");
}

/* The user is the start-up message's, so the name in the exchange is passed over. */
static bool on_first(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_pg_login *login = &pg->login;
    struct tl_buf *exchange = &login->exchange;
    bool chosen = tl_str_is(tl_pg_get_text(in), MECHANISM);
    uint32_t size = tl_pg_get_32(in);
    chosen = chosen && size == in->rest.size;
    struct tl_str header = tl_pg_get_bytes(in, strlen("n,,"));
    struct tl_str first = in->rest;
    take_attribute(in, 'n');
    struct tl_str nonce = take_attribute(in, 'r');
    if (!chosen || in->failed || nonce.size == 0 ||
        (!tl_str_is(header, "n,,") && !tl_str_is(header, "y,,"))) {
        return malformed(pg);
    }
    login->binding = header.data[0];
    tl_buf_append(exchange, first.data, first.size);
    tl_buf_printf(exchange, ",r=");
    login->nonce_at = exchange->size;
    tl_buf_append(exchange, nonce.data, nonce.size);
    tl_base64_append(exchange, tl_random_digest().bytes, NONCE_SIZE);
    login->nonce_size = exchange->size - login->nonce_at;
    tl_buf_printf(exchange, ",s=");
    tl_base64_append(exchange, login->verifier.salt, login->verifier.salt_size);
    tl_buf_printf(exchange, ",i=%u", login->verifier.iterations);
    put_authentication(pg->out, SASL_CONTINUE, tl_str_after(tl_buf_str(exchange), first.size + 1));
    return true;
}

static bool on_final(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_pg_login *login = &pg->login;
    struct tl_buf *exchange = &login->exchange;
    struct tl_str message = in->rest;
    struct tl_str header = take_attribute(in, 'c');
    struct tl_str nonce = take_attribute(in, 'r');
    size_t signed_size = message.size - in->rest.size - 1;
    /* "n,," or "y,,", in base64. */
    const char *first_header = login->binding == 'n' ? "biws" : "eSws";
    struct tl_digest proof;
    if (tl_base64_decode_short(take_attribute(in, 'p'), proof.bytes) != TL_DIGEST_SIZE ||
        !tl_reader_done(in) || !tl_str_is(header, first_header) ||
        !tl_str_equal(nonce,
                      (struct tl_str){exchange->data + login->nonce_at, login->nonce_size})) {
        return malformed(pg);
    }
    tl_buf_printf(exchange, ",");
    tl_buf_append(exchange, message.data, signed_size);
    if (!tl_verifier_accepts_proof(&login->verifier, tl_buf_str(exchange), proof)) {
        login->mismatched = true;
        pg->setup.host->note_mismatch(pg->setup.owner);
        return false;
    }
    struct tl_str user = tl_str_of(tl_pg_setting(pg, TL_DRIVER_SESSION_AUTHORIZATION));
    struct tl_fault fault;
    if (!pg->setup.host->take_slot(pg->setup.owner, user, &fault)) {
        return tl_pg_abort(pg, TL_PG_TOO_MANY_CONNECTIONS, "%s", fault.message);
    }
    struct tl_digest signature = tl_hmac(&login->verifier.server_key, tl_buf_str(exchange));
    exchange->size = 0;
    tl_buf_printf(exchange, "v=");
    tl_base64_append(exchange, signature.bytes, sizeof signature.bytes);
    put_authentication(pg->out, SASL_FINAL, tl_buf_str(exchange));
    return true;
}

void tl_pg_refuse_login(struct tl_pg *pg, const char *doubt) {
    const char *user = tl_pg_setting(pg, TL_DRIVER_SESSION_AUTHORIZATION);
    if (doubt != NULL) {
        tl_pg_abort(pg, TL_PG_CANNOT_CONNECT_NOW, "cannot check the login of user \"%s\" now: %s",
                    user, doubt);
    } else {
        tl_pg_abort(pg, TL_PG_WRONG_PASSWORD, "password authentication failed for user \"%s\"",
                    user);
    }
    tl_arena_reset(pg->setup.scratch);
}

void tl_pg_on_password(struct tl_pg *pg, struct tl_reader *in) {
    if (pg->login.exchange.size == 0) {
        on_first(pg, in);
    } else if (on_final(pg, in)) {
        tl_buf_free(&pg->login.exchange);
        tl_pg_welcome(pg);
    }
}

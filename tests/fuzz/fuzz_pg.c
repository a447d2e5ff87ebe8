/* Bytes from two clients of the PostgreSQL port into a furnished cluster of one. It must answer
 * only in that protocol, serve afterwards, and be able to start from what it has stored. */
#include "input.h"
#include "rpc/pg/wire.h"
#include "stand.h"

/* The high bits of a step's control byte. */
enum {
    PROOF = 0x20,  /* its bytes end SCRAM's last message, after the server's nonce */
    FRAMED = 0x40, /* its bytes are a message's type and body, without the length */
    CANCEL = 0x80, /* a third connection then cancels the client's statement */
};

enum { VERSION_3_0 = 0x00030000, CANCEL_REQUEST = 80877102, KEY_SIZE = 8, SASL_CONTINUE = 11 };

struct message {
    char type;
    struct tl_reader body;
};

/* Passes over the refusals of encryption, which are single bytes. */
static struct tl_reader messages_in(struct tl_str heard) {
    for (int i = 0; i < 2 && heard.size > 0 && heard.data[0] == 'N'; i++) {
        heard = tl_str_after(heard, 1);
    }
    return (struct tl_reader){.rest = heard};
}

static struct message next_message(struct tl_reader *in) {
    struct message message = {.type = (char)tl_pg_get_uint(in, 1)};
    message.body.rest = tl_pg_get_bytes(in, (size_t)tl_pg_get_32(in) - 4);
    TL_ASSERT(!in->failed && message.type != '\0');
    return message;
}

/* Returns whether it is FATAL. */
static bool check_report(struct tl_reader *body) {
    bool fatal = false;
    size_t sqlstate_size = 0;
    for (uint64_t code; (code = tl_pg_get_uint(body, 1)) != 0;) {
        struct tl_str text = tl_pg_get_text(body);
        TL_ASSERT(tl_utf8_valid(text));
        fatal |= code == 'S' && tl_str_is(text, "FATAL");
        sqlstate_size += code == 'C' ? text.size : 0;
    }
    TL_ASSERT(sqlstate_size == 5 && tl_reader_done(body));
    return fatal;
}

static void check_row(struct tl_reader *body) {
    for (size_t count = tl_pg_get_16(body); count > 0; count--) {
        uint32_t size = tl_pg_get_32(body);
        tl_pg_get_bytes(body, size == UINT32_MAX ? 0 : size);
    }
    TL_ASSERT(tl_reader_done(body));
}

static void check_heard(struct tl_str heard) {
    for (struct tl_reader in = messages_in(heard); in.rest.size > 0;) {
        struct message message = next_message(&in);
        if (message.type == 'E' || message.type == 'N') {
            bool fatal = check_report(&message.body);
            TL_ASSERT(!fatal || in.rest.size == 0);
        } else if (message.type == 'D') {
            check_row(&message.body);
        } else if (strchr("CSZd", message.type) != NULL) {
            TL_ASSERT(message.body.rest.size > 0 && tl_utf8_valid(message.body.rest));
        } else {
            TL_ASSERT(strchr("123HIKRTnstv", message.type) != NULL);
        }
    }
}

static void put_startup(struct tl_buf *out, uint32_t code, struct tl_str rest) {
    tl_pg_put_uint(out, 8 + rest.size, 4);
    tl_pg_put_uint(out, code, 4);
    tl_buf_append(out, rest.data, rest.size);
}

/* Consumes the bytes. */
static void send_exactly(struct stand *stand, struct client *client, struct tl_buf *bytes) {
    char *copy = exact_copy(tl_buf_str(bytes));
    stand_send(stand, client, (struct tl_str){copy, bytes->size});
    free(copy);
    tl_buf_free(bytes);
}

/* A client that has no connection starts one first. */
static void send_framed(struct stand *stand, struct client *client, struct tl_str message) {
    struct tl_buf bytes = {0};
    if (client->conn == NULL) {
        put_startup(&bytes, VERSION_3_0, TL_STR("user\0u\0\0"));
    }
    size_t start = tl_pg_begin(&bytes, message.data[0]);
    tl_buf_append(&bytes, message.data + 1, message.size - 1);
    tl_pg_finish(&bytes, start);
    send_exactly(stand, client, &bytes);
}

/* The nonce is random, so no input could hold it. */
static void send_proof(struct stand *stand, struct client *client, struct tl_str rest) {
    struct tl_str nonce = TL_STR("");
    for (struct tl_reader in = messages_in(tl_buf_str(&client->heard)); in.rest.size > 0;) {
        struct message message = next_message(&in);
        if (message.type == 'R' && tl_pg_get_32(&message.body) == SASL_CONTINUE) {
            nonce = message.body.rest;
            nonce.size = (size_t)((const char *)memchr(nonce.data, ',', nonce.size) - nonce.data);
        }
    }
    struct tl_buf message = {0};
    tl_buf_printf(&message, "pc=biws,");
    tl_buf_append(&message, nonce.data, nonce.size);
    tl_buf_append(&message, rest.data, rest.size);
    send_framed(stand, client, tl_buf_str(&message));
    tl_buf_free(&message);
}

static void cancel(struct stand *stand, const struct client *target) {
    struct tl_buf bytes = {0};
    for (struct tl_reader in = messages_in(tl_buf_str(&target->heard)); in.rest.size > 0;) {
        struct message message = next_message(&in);
        if (message.type == 'K') {
            TL_ASSERT(message.body.rest.size == KEY_SIZE);
            put_startup(&bytes, CANCEL_REQUEST, message.body.rest);
        }
    }
    struct client third = {.check_pg = check_heard};
    send_exactly(stand, &third, &bytes);
    TL_ASSERT(tl_connection_output(third.conn).size == 0);
    stand_hang_up(stand, &third);
}

void fuzz(struct tl_str input) {
    struct stand *stand = stand_open_furnished();
    tl_sim_run(stand->sim, MOMENT_NS);
    for (size_t i = 0; i < STAND_CLIENTS; i++) {
        stand_hang_up(stand, &stand->clients[i]);
        stand->clients[i].check_pg = check_heard;
    }
    for (struct step step = {0}; next_step(&input, &step);) {
        struct client *client = &stand->clients[step.control % STAND_CLIENTS];
        bool framed = step.control & FRAMED && step.bytes.size > 0;
        if (step.control & PROOF) {
            send_proof(stand, client, step.bytes);
        } else {
            (framed ? send_framed : stand_send)(stand, client, step.bytes);
        }
        stand_act(stand, step.control);
        if (step.control & CANCEL) {
            cancel(stand, client);
        }
    }
    tl_sim_run(stand->sim, MOMENT_NS);
    stand_close_serving(stand);
}

/* Seeds. */

static void put_message(struct tl_buf *seed, struct tl_str message) {
    put_step(seed, FRAMED | control_of(0, GO_ON), message);
}

static void put_query(struct tl_buf *seed, uint8_t control, const char *text) {
    struct tl_buf message = {0};
    tl_buf_printf(&message, "Q%s%c", text, '\0');
    put_step(seed, FRAMED | control, tl_buf_str(&message));
    tl_buf_free(&message);
}

static void make_query_seeds(void) {
    static const char *const queries[][2] = {
        {"SELECT ts(); SELECT next_ts(2) FOR w; SHOW WRITES", "-- ping"},
        {"SELECT ts() FROM a AS OF 5", "ADVANCE COLLECTION a TO 3"},
        {"SUBSCRIBE TO a, v; SELECT 1", "ADVANCE COLLECTION a TO 9; DROP COLLECTION v"},
        {"COPY (SUBSCRIBE TO s.*) TO STDOUT", "CLOSE COLLECTION s.b"},
        {"BEGIN READ ONLY; SAVEPOINT p; ROLLBACK TO p; RELEASE p; COMMIT", "DISCARD ALL"},
        {"SET TIME ZONE 'UTC'; SHOW DateStyle; RESET ALL", "SELECT current_setting('TimeZone')"},
        {"SELECT pg_catalog.version(); CLOSE ALL; UNLISTEN *", "SELECT * FROM pg_class"},
    };
    for (size_t i = 0; i < TL_COUNT(queries); i++) {
        struct tl_buf seed = {0};
        put_query(&seed, control_of(0, WAIT), queries[i][0]);
        put_query(&seed, control_of(1, SETTLE), queries[i][1]);
        put_step(&seed, CANCEL | control_of(0, SETTLE), TL_STR(""));
        save_seed(&seed);
    }
}

static void make_parameter_seed(const char *text, enum tl_pg_type type, struct tl_str value) {
    struct tl_buf seed = {0};
    struct tl_buf message = {0};
    tl_buf_printf(&message, "Ps%c%s%c", '\0', text, '\0');
    tl_pg_put_uint(&message, 1, 2);
    tl_pg_put_uint(&message, type, 4);
    put_message(&seed, tl_buf_str(&message));
    put_message(&seed, TL_STR("DSs\0"));

    message.size = 0;
    tl_buf_append(&message, "Bp\0s\0\0\1\0\1\0\1", 11);
    tl_pg_put_uint(&message, value.size, 4);
    tl_buf_append(&message, value.data, value.size);
    tl_buf_append(&message, "\0\1\0\1", 4);
    put_message(&seed, tl_buf_str(&message));
    tl_buf_free(&message);

    put_message(&seed, TL_STR("DPp\0"));
    put_message(&seed, TL_STR("Ep\0\0\0\0\1"));
    put_message(&seed, TL_STR("Ep\0\0\0\0\1"));
    put_query(&seed, control_of(1, SETTLE), "ADVANCE COLLECTION a TO 9");
    put_message(&seed, TL_STR("CPp\0"));
    put_message(&seed, TL_STR("S"));
    put_query(&seed, control_of(0, SETTLE), "DEALLOCATE s");
    save_seed(&seed);
}

static void make_startup_seed(uint32_t code, struct tl_str rest) {
    struct tl_buf seed = {0};
    struct tl_buf bytes = {0};
    put_startup(&bytes, CANCEL_REQUEST + 1, TL_STR(""));
    put_startup(&bytes, code, rest);
    put_step(&seed, control_of(0, SETTLE), tl_buf_str(&bytes));
    tl_buf_free(&bytes);
    put_query(&seed, control_of(0, SETTLE), "RESET timeline; DISCARD ALL; SUBSCRIBE TO a");
    save_seed(&seed);
}

/* Once the role exists, the second client is asked for its password. */
static void make_login_seed(void) {
    struct tl_buf seed = {0};
    put_query(&seed, control_of(0, SETTLE), "CREATE ROLE u PASSWORD 'x'");
    put_step(&seed, FRAMED | control_of(1, SETTLE),
             TL_STR("pSCRAM-SHA-256\0\0\0\0\015n,,n=,r=nonce"));
    put_step(&seed, PROOF | control_of(1, SETTLE),
             TL_STR(",p=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="));
    save_seed(&seed);
}

void make_seeds(void) {
    const struct tl_str five = TL_STR("\0\0\0\0\0\0\0\5");
    make_query_seeds();
    make_login_seed();
    make_parameter_seed("SELECT next_ts($1)", TL_PG_INT2, TL_STR("\0\2"));
    make_parameter_seed("SELECT ts() FROM a AS OF $1", TL_PG_UNSPECIFIED, five);
    make_parameter_seed("SELECT $1::wal", TL_PG_LSN, five);
    make_parameter_seed("SELECT $1 < now()", TL_PG_TIMESTAMPTZ, five);
    make_parameter_seed("SELECT $1", TL_PG_DATE, TL_STR("\0\0\0\5"));
    make_parameter_seed("SELECT $1::n", TL_PG_NUMERIC, TL_STR("\0\1\0\1\0\0\0\0\0\7"));
    make_parameter_seed("SELECT now() - $1", TL_PG_INTERVAL,
                        TL_STR("\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0"));
    make_parameter_seed("ALTER TIMELINE t SET (READ HOLDS $1)", TL_PG_BOOL, TL_STR("\1"));
    make_parameter_seed("SUBSCRIBE TO $1", TL_PG_TEXT, TL_STR("a, v"));
    make_parameter_seed("SHOW COLLECTIONS LIKE $1", TL_PG_VARCHAR, TL_STR("%"));
    make_parameter_seed("SET application_name = $1", TL_PG_TEXT, TL_STR("x"));
    make_parameter_seed("CREATE TIME DOMAIN d (TYPE $1)", TL_PG_TEXT, TL_STR("DateTime64(3)"));
    make_startup_seed(VERSION_3_0, TL_STR("application_name\0psql\0options\0-c timeline=t\0\0"));
    make_startup_seed(VERSION_3_0 + 2, TL_STR("_pq_.x\0y\0statement_timeout\0001s\0\0"));
}

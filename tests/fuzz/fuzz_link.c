/* Both ends of a link: a cluster of one, and a proxy with a client of each protocol. What either
 * end sends is thrown away, and the other gets the input's bytes in its place. The seeds are
 * recordings of the two talking to each other.
 *
 * The proxy must answer its first client only in MessagePack-RPC, and the node must serve
 * afterwards. */
#include "input.h"
#include "node/proxy/proxy.h"
#include "rpc/link/answer.h"
#include "rpc/link/frame.h"
#include "rpc/pack.h"
#include "stand.h"

/* A step's control byte says where its bytes go, or what happens in their place. */
enum move {
    TO_RPC_PORT,
    TO_PG_PORT,
    TO_LEADER,
    TO_GATEWAY,
    LINK_BREAKS,
    TIME_PASSES,
    CLIENTS_LEAVE,
    MOVES
};

struct ends {
    struct stand *stand;
    struct client *link; /* at the node */
    const char *address;
    struct tl_proxy *proxy;
    struct client clients[2]; /* the proxy's, by their move */
    struct tl_buf sent;       /* by the proxy, on the link */
};

static void open_ends(struct ends *ends) {
    struct stand *stand = stand_open_furnished();
    struct tl_sim_host *host = &stand->sim->hosts[0];
    tl_sim_run(stand->sim, MOMENT_NS);
    *ends = (struct ends){stand, &stand->clients[1], .address = host->address};
    struct tl_config config = {.listen = "proxy:1",
                               .upstream = {.addresses = &ends->address, .address_count = 1},
                               .max_message_bytes = 2048};
    ends->proxy = tl_proxy_open(&host->env, config, &stand->refusal);
    TL_ASSERT(ends->proxy != NULL);
}

static void hang_up(struct client *client) {
    if (client->conn != NULL) {
        tl_connection_close(client->conn);
        client->conn = NULL;
    }
}

static void break_link(struct ends *ends) {
    for (struct tl_uplink *uplink = tl_gateway_uplinks(tl_proxy_gateway(ends->proxy));
         uplink != NULL; uplink = uplink->next) {
        tl_uplink_fail(uplink, "it is broken");
    }
    tl_buf_free(&ends->link->heard);
    stand_hang_up(ends->stand, ends->link);
}

static void close_ends(struct ends *ends) {
    break_link(ends);
    client_read(&ends->clients[TO_RPC_PORT], NULL, NULL);
    for (size_t i = 0; i < TL_COUNT(ends->clients); i++) {
        hang_up(&ends->clients[i]);
        tl_buf_free(&ends->clients[i].heard);
    }
    tl_proxy_close(ends->proxy);
    tl_buf_free(&ends->sent);
    stand_close_serving(ends->stand);
}

static void run_proxy(struct ends *ends) {
    tl_proxy_run(ends->proxy);
    struct client *client;
    while ((client = tl_frontend_next_ready(tl_proxy_frontend(ends->proxy))) != NULL) {
        struct tl_str output = tl_connection_output(client->conn);
        tl_buf_append(&client->heard, output.data, output.size);
        if (output.size > 0) {
            tl_connection_sent(client->conn, output.size);
        }
        if (tl_connection_is_finished(client->conn)) {
            hang_up(client);
        }
    }
    for (struct tl_uplink *uplink = tl_gateway_uplinks(tl_proxy_gateway(ends->proxy)), *next;
         uplink != NULL; uplink = next) {
        next = uplink->next;
        if (uplink->dropped) {
            tl_uplink_free(uplink);
        } else {
            tl_buf_append(&ends->sent, uplink->out.data, uplink->out.size);
            tl_buf_consume(&uplink->out, uplink->out.size);
        }
    }
}

static void settle(struct ends *ends) {
    enum { PASSES = 3 };
    tl_sim_run(ends->stand->sim, MOMENT_NS);
    for (int i = 0; i < PASSES; i++) {
        run_proxy(ends);
    }
}

static void send_to_port(struct ends *ends, enum move move, struct tl_str bytes) {
    struct client *client = &ends->clients[move];
    if (client->conn == NULL) {
        client->conn = (move == TO_PG_PORT ? tl_connection_open_pg : tl_connection_open)(
            tl_proxy_frontend(ends->proxy), client, "client:1");
    }
    if (bytes.size > 0 && tl_connection_wants_input(client->conn)) {
        tl_connection_receive(client->conn, bytes);
    }
}

static void play(struct ends *ends, enum move move, struct tl_str bytes) {
    struct tl_uplink *uplink = tl_gateway_uplinks(tl_proxy_gateway(ends->proxy));
    switch (move) {
    case TO_LEADER:
        stand_send(ends->stand, ends->link, bytes);
        break;
    case TO_GATEWAY:
        if (uplink != NULL) {
            tl_uplink_receive(uplink, bytes);
        }
        break;
    case LINK_BREAKS:
        break_link(ends);
        break;
    case TIME_PASSES:
        stand_skip(ends->stand, 200 * TL_MILLISECOND_NS);
        break;
    case CLIENTS_LEAVE:
        hang_up(&ends->clients[TO_RPC_PORT]);
        hang_up(&ends->clients[TO_PG_PORT]);
        break;
    default:
        send_to_port(ends, move, bytes);
    }
    settle(ends);
}

void fuzz(struct tl_str input) {
    struct ends ends;
    open_ends(&ends);
    settle(&ends);
    for (struct step step = {0}; next_step(&input, &step);) {
        play(&ends, step.control % MOVES, step.bytes);
    }
    close_ends(&ends);
}

/* Seeds. */

enum { FIRST_ID = 3 }; /* of a PostgreSQL client's requests, after those of the start-up */

struct recording {
    struct ends ends;
    struct tl_buf seed;
};

/* Empties `bytes`. */
static void record(struct recording *recording, enum move move, struct tl_buf *bytes) {
    struct tl_buf taken = *bytes;
    *bytes = (struct tl_buf){0};
    put_step(&recording->seed, (uint8_t)move, tl_buf_str(&taken));
    play(&recording->ends, move, tl_buf_str(&taken));
    tl_buf_free(&taken);
}

static void relay(struct recording *recording) {
    struct ends *ends = &recording->ends;
    while (ends->sent.size > 0 || ends->link->heard.size > 0) {
        if (ends->sent.size > 0) {
            record(recording, TO_LEADER, &ends->sent);
        } else {
            record(recording, TO_GATEWAY, &ends->link->heard);
        }
    }
}

static void put_pg(struct tl_buf *out, const char *type, struct tl_str body) {
    size_t size = 4 + body.size;
    tl_buf_append(out, type, strlen(type));
    tl_buf_append(out, (unsigned char[]){0, 0, (unsigned char)(size >> 8), (unsigned char)size}, 4);
    tl_buf_append(out, body.data, body.size);
}

/* Statements that are sent together have a bar between them. */
static void send_statements(struct recording *recording, enum move port, const char *statements) {
    struct tl_buf bytes = {0};
    while (*statements != '\0') {
        struct tl_str statement = {statements, strcspn(statements, "|")};
        char *text = tl_copy(statement);
        if (port == TO_PG_PORT) {
            put_pg(&bytes, "Q", (struct tl_str){text, statement.size + 1});
        } else {
            put_sql(&bytes, statement);
        }
        free(text);
        statements += statement.size + (statements[statement.size] == '|');
    }
    record(recording, port, &bytes);
}

static void ask(struct recording *recording, enum move port, const char *statements) {
    send_statements(recording, port, statements);
    relay(recording);
}

static void open_session(struct recording *recording, enum move port) {
    struct tl_buf bytes = {0};
    open_ends(&recording->ends);
    settle(&recording->ends);
    relay(recording);
    if (port == TO_PG_PORT) {
        put_pg(&bytes, "", TL_STR("\0\3\0\0user\0u\0\0"));
    } else {
        msgpack_packer packer = begin_request(&bytes, "hello", 1);
        msgpack_pack_map(&packer, 0);
    }
    record(recording, port, &bytes);
    relay(recording);
}

/* The link breaks before the last statements, so that the session is resumed. */
static void make_seed(enum move port, const char *const script[3]) {
    struct recording recording = {0};
    struct ends *ends = &recording.ends;
    struct tl_buf bytes = {0};
    open_session(&recording, port);
    ask(&recording, port, script[0]);
    ask(&recording, port, script[1]);
    record(&recording, LINK_BREAKS, &bytes);
    record(&recording, TIME_PASSES, &bytes);
    relay(&recording);
    ask(&recording, port, script[2]);
    record(&recording, TIME_PASSES, &bytes);
    record(&recording, CLIENTS_LEAVE, &bytes);
    relay(&recording);
    TL_ASSERT(tl_gateway_view(tl_proxy_gateway(ends->proxy))->tally.resumed == 1);
    close_ends(ends);
    save_seed(&recording.seed);
}

static void forge(struct recording *recording, struct tl_answer answer) {
    enum { ONLY_STREAM = 1 };
    struct tl_buf message = {0};
    struct tl_buf frame = {0};
    size_t start = tl_stream_message_begin(&message);
    tl_answer_put(&message, &answer);
    tl_stream_message_end(&message, start);
    tl_link_put(&frame, TL_LINK_DATA, ONLY_STREAM, tl_buf_str(&message));
    tl_buf_free(&message);
    record(recording, TO_GATEWAY, &frame);
}

/* Of two pipelined statements the first waits, and then comes an answer that no sound leader
 * gives. It must end that client's connection, and not the proxy. */
static void make_out_of_turn_seed(struct tl_answer answer) {
    struct recording recording = {0};
    struct client *client = &recording.ends.clients[TO_PG_PORT];
    struct tl_str complaint = TL_STR("out of turn");
    open_session(&recording, TO_PG_PORT);
    send_statements(&recording, TO_PG_PORT, "SELECT ts() FROM a|SELECT ts() FROM a");
    forge(&recording, (struct tl_answer){.in_turn = true});
    forge(&recording, answer);
    TL_ASSERT(client->conn == NULL);
    TL_ASSERT(memmem(client->heard.data, client->heard.size, complaint.data, complaint.size));
    close_ends(&recording.ends);
    save_seed(&recording.seed);
}

/* A SUBSCRIBE that fails leaves nothing behind, even if a notification came ahead of its answer. */
static void make_failed_subscription_seed(void) {
    struct recording recording = {0};
    struct tl_buf *heard = &recording.ends.clients[TO_PG_PORT].heard;
    struct tl_fault fault;
    tl_fault_set(&fault, TL_FAULT_UNAVAILABLE, "forged");
    struct tl_reply early = {.ticket.id = FIRST_ID, .shape = TL_SHAPE_FRONTIERS, .interim = true};
    struct tl_reply failure = {.shape = TL_SHAPE_FAULT, .fault = &fault};
    struct tl_str refusal = TL_STR("one SUBSCRIBE at a time");
    open_session(&recording, TO_PG_PORT);
    send_statements(&recording, TO_PG_PORT, "SUBSCRIBE TO a");
    forge(&recording, (struct tl_answer){.reply = &early});
    forge(&recording, (struct tl_answer){.in_turn = true, .reply = &failure});
    TL_ASSERT(memmem(heard->data, heard->size, fault.message, strlen(fault.message)));
    send_statements(&recording, TO_PG_PORT, "SUBSCRIBE TO a");
    TL_ASSERT(!memmem(heard->data, heard->size, refusal.data, refusal.size));
    close_ends(&recording.ends);
    save_seed(&recording.seed);
}

static void make_out_of_turn_seeds(void) {
    struct tl_reply reply = {.shape = TL_SHAPE_NOTHING};
    make_out_of_turn_seed((struct tl_answer){.in_turn = true, .reply = &reply});
    for (uint64_t id = FIRST_ID; id <= FIRST_ID + 1; id++) {
        reply = (struct tl_reply){.ticket.id = id, .shape = TL_SHAPE_FRONTIERS, .interim = true};
        make_out_of_turn_seed((struct tl_answer){.reply = &reply});
    }
}

void make_seeds(void) {
    static const char *const scripts[][3] = {
        {"SELECT ts('n')|SELECT ts('n')", "SELECT ts('n')|SELECT ts('n')",
         "SELECT next_ts() FOR w"},
        {"BEGIN", "SELECT ts() FROM a", "COMMIT|nonsense"},
        {"CREATE TEMP TIMELINE p (TIME DOMAIN n)", "SET timeline = p",
         "SHOW COLLECTIONS|SHOW HOLDS"},
        {"SELECT ts() FROM a AS OF 9 NOWAIT", "SUBSCRIBE TO a", "ADVANCE COLLECTION a TO 5"},
        {"SELECT finalize(9, 'n')", "SELECT ts() FROM a", "DROP HOLD none|SHOW TIME DOMAINS"},
    };
    for (size_t i = 0; i < TL_COUNT(scripts); i++) {
        make_seed(TO_RPC_PORT, scripts[i]);
        make_seed(TO_PG_PORT, scripts[i]);
    }
    make_out_of_turn_seeds();
    make_failed_subscription_seed();
}

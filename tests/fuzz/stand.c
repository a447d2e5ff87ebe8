#include "stand.h"

#include "base/mem.h"
#include "input.h"
#include "rpc/pack.h"

enum { SIM_SEED = 1, REQUEST_ID = 1 };

static void close_link(struct client *client) {
    if (client->conn != NULL) {
        tl_connection_close(client->conn);
        client->conn = NULL;
    }
    if (client->check_pg != NULL) {
        client->check_pg(tl_buf_str(&client->heard));
        tl_buf_free(&client->heard);
    }
}

static void flush(struct client *client) {
    struct tl_str output = tl_connection_output(client->conn);
    if (output.size > 0 && !client->deaf) {
        tl_buf_append(&client->heard, output.data, output.size);
        tl_connection_sent(client->conn, output.size);
    }
    if (tl_connection_is_finished(client->conn)) {
        close_link(client);
    }
}

static int64_t run_node(void *context) {
    struct tl_node *node = context;
    if (tl_node_failure(node) == NULL) {
        tl_node_run(node);
    }
    if (tl_node_failure(node) != NULL) {
        return TL_NEVER;
    }
    struct client *client;
    while ((client = tl_frontend_next_ready(tl_node_frontend(node))) != NULL) {
        flush(client);
    }
    return tl_node_deadline_ns(node);
}

struct stand *stand_open(size_t size) {
    TL_ASSERT(size <= STAND_NODES_MAX);
    struct stand *stand = TL_NEW(struct stand);
    stand->sim = tl_sim_open(SIM_SEED, size);
    return stand;
}

static void crash(struct stand *stand, size_t number) {
    for (size_t i = 0; number == 0 && i < STAND_CLIENTS; i++) {
        stand_hang_up(stand, &stand->clients[i]);
    }
    tl_sim_crash(&stand->sim->hosts[number]);
    if (stand->nodes[number] != NULL) {
        tl_node_close(stand->nodes[number]);
        stand->nodes[number] = NULL;
    }
}

void stand_close(struct stand *stand) {
    for (size_t i = 0; i < stand->sim->host_count; i++) {
        crash(stand, i);
    }
    tl_sim_close(stand->sim);
    free(stand);
}

bool stand_restart(struct stand *stand, size_t number) {
    crash(stand, number);
    struct tl_sim_host *host = &stand->sim->hosts[number];
    /* Wait out the sync of the last start, or those of starts in a row outlast MOMENT_NS. */
    tl_sim_run(stand->sim, tl_max(host->busy_until_ns - stand->sim->now_ns, 0));
    const char *peers[STAND_NODES_MAX];
    for (size_t i = 0; i < stand->sim->host_count; i++) {
        peers[i] = stand->sim->hosts[i].address;
    }
    size_t founders = (size_t)tl_min((int64_t)stand->sim->host_count, STAND_FOUNDERS_MAX);
    bool joins = number >= founders;
    struct tl_config config = {.listen = host->address,
                               .peers = peers,
                               .peer_count = joins ? 0 : founders,
                               .join = joins ? stand->sim->hosts[0].address : NULL,
                               .election_timeout_ms = 60,
                               .snapshot_entries = 4,
                               /* So that the snapshots of one member are large. */
                               .snapshot_part_bytes = number == 0 ? 16 : 0,
                               .max_message_bytes = 2048,
                               .max_collections_per_call = 8,
                               .max_session_objects = 8};
    struct tl_node *node = tl_node_open(&host->env, config, &stand->refusal);
    stand->nodes[number] = node;
    if (node != NULL) {
        tl_sim_boot(host, (struct tl_sim_process){node, run_node});
    }
    return node != NULL;
}

static void restart_serving(struct stand *stand) {
    TL_ASSERT(stand_restart(stand, 0));
    tl_sim_run(stand->sim, MOMENT_NS);
}

struct stand *stand_open_serving(void) {
    struct stand *stand = stand_open(1);
    restart_serving(stand);
    return stand;
}

struct stand *stand_open_furnished(void) {
    struct stand *stand = stand_open_serving();
    struct tl_buf furniture = {0};
    put_furniture(&furniture);
    stand_send(stand, &stand->clients[0], tl_buf_str(&furniture));
    tl_buf_free(&furniture);
    return stand;
}

static void count_success(void *count, const msgpack_object *parts) {
    *(size_t *)count += parts[0].via.u64 == TL_MESSAGE_REPLY && parts[2].type == MSGPACK_OBJECT_NIL;
}

static void check_serving(struct stand *stand) {
    struct client *client = &stand->clients[0];
    size_t successes = 0;
    stand_hang_up(stand, client);
    client->check_pg = NULL;
    stand_sql(stand, client, TL_STR("SHOW COLLECTIONS"));
    tl_sim_run(stand->sim, MOMENT_NS);
    client_read(client, count_success, &successes);
    TL_ASSERT(successes == 1);
}

void stand_close_serving(struct stand *stand) {
    check_serving(stand);
    restart_serving(stand);
    check_serving(stand);
    stand_close(stand);
}

void stand_skip(struct stand *stand, int64_t duration_ns) {
    tl_sim_run(stand->sim, MOMENT_NS);
    tl_sim_pause(&stand->sim->hosts[0], duration_ns);
    tl_sim_run(stand->sim, duration_ns + MOMENT_NS);
}

void stand_send(struct stand *stand, struct client *client, struct tl_str bytes) {
    if (stand->nodes[0] == NULL || tl_node_failure(stand->nodes[0]) != NULL) {
        return;
    }
    if (client->conn == NULL) {
        client->conn = (client->check_pg != NULL ? tl_connection_open_pg : tl_connection_open)(
            tl_node_frontend(stand->nodes[0]), client, "client:1");
    }
    if (bytes.size > 0 && tl_connection_wants_input(client->conn)) {
        tl_connection_receive(client->conn, bytes);
    }
    tl_sim_wake(&stand->sim->hosts[0]);
}

void stand_sql(struct stand *stand, struct client *client, struct tl_str statement) {
    struct tl_buf request = {0};
    put_sql(&request, statement);
    char *copy = exact_copy(tl_buf_str(&request));
    stand_send(stand, client, (struct tl_str){copy, request.size});
    free(copy);
    tl_buf_free(&request);
}

void stand_hang_up(struct stand *stand, struct client *client) {
    close_link(client);
    client_read(client, NULL, NULL);
    tl_buf_free(&client->heard);
    client->deaf = false;
    tl_sim_wake(&stand->sim->hosts[0]);
}

void stand_act(struct stand *stand, uint8_t control) {
    struct client *client = &stand->clients[control % STAND_CLIENTS];
    switch (control / STAND_CLIENTS % ACTIONS) {
    case SETTLE:
        tl_sim_run(stand->sim, MOMENT_NS);
        break;
    case WAIT:
        stand_skip(stand, 2 * TL_SECOND_NS);
        break;
    case WAIT_LONG:
        stand_skip(stand, 4000 * TL_SECOND_NS);
        break;
    case END_INPUT:
        if (tl_connection_wants_input(client->conn)) {
            tl_connection_end_input(client->conn);
        }
        break;
    case HANG_UP:
        stand_hang_up(stand, client);
        break;
    case STOP_READING:
        client->deaf = true;
        break;
    case RESTART:
        TL_ASSERT(stand_restart(stand, 0));
        break;
    default:
        break;
    }
}

void client_read(struct client *client, void (*visit)(void *context, const msgpack_object *parts),
                 void *context) {
    msgpack_unpacked message;
    msgpack_unpacked_init(&message);
    size_t offset = 0;
    while (offset < client->heard.size) {
        TL_ASSERT(msgpack_unpack_next(&message, client->heard.data, client->heard.size, &offset) ==
                  MSGPACK_UNPACK_SUCCESS);
        const msgpack_object_array *array = &message.data.via.array;
        TL_ASSERT(message.data.type == MSGPACK_OBJECT_ARRAY && array->size >= 3);
        uint64_t type = array->ptr[0].via.u64;
        TL_ASSERT(type == (array->size == 4 ? TL_MESSAGE_REPLY : TL_MESSAGE_NOTIFICATION));
        if (visit != NULL) {
            visit(context, array->ptr);
        }
    }
    msgpack_unpacked_destroy(&message);
    tl_buf_free(&client->heard);
}

msgpack_packer begin_request(struct tl_buf *out, const char *method, size_t count) {
    msgpack_packer packer = tl_packer(out);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, TL_MESSAGE_REQUEST);
    msgpack_pack_int(&packer, REQUEST_ID);
    tl_pack_text(&packer, method);
    msgpack_pack_array(&packer, count);
    return packer;
}

void put_sql(struct tl_buf *out, struct tl_str statement) {
    msgpack_packer packer = begin_request(out, "sql", 1);
    tl_pack_str(&packer, statement);
}

void put_furniture(struct tl_buf *out) {
    static const char *const statements[] = {
        "CREATE TIME DOMAIN n (TYPE COUNTER)",
        "CREATE TIME DOMAIN wal (TYPE pg_lsn)",
        "CREATE COLLECTION a (TIME DOMAIN n, UPPER 1)",
        "CREATE COLLECTION s.b",
        "CREATE COLLECTION v (TIME DOMAIN n, INPUTS (a))",
        "CREATE CONSTANT COLLECTION k",
        "CREATE TIMELINE t (POLICY fast, COLLECTIONS (s.*), READ HOLDS on)",
        "CREATE HOLD h ON (a) AT EARLIEST (TTL '1min') NOWAIT",
        "CREATE COLLECTION w (UPPER AUTO, WRITE TIMEOUT '1min')",
        "SELECT next_ts() FOR w",
        "BIND '0/10'::wal TO 1::n",
    };
    msgpack_packer packer = begin_request(out, "hello", 1);
    msgpack_pack_map(&packer, 1);
    tl_pack_text(&packer, "lease_ms");
    msgpack_pack_int(&packer, 5000);
    for (size_t i = 0; i < TL_COUNT(statements); i++) {
        put_sql(out, tl_str_of(statements[i]));
    }
}

#include "world.h"

#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "node/internal.h"

void world_violate(struct world *world, const char *format, ...) {
    if (world->violation[0] == '\0') {
        va_list arguments;
        va_start(arguments, format);
        int size = snprintf(world->violation, sizeof world->violation,
                            "at %lld ms: ", (long long)(world->sim->now_ns / MS));
        vsnprintf(world->violation + size, sizeof world->violation - (size_t)size, format,
                  arguments);
        va_end(arguments);
    }
}

/* Every node that reaches a log index must have the same state there. */
static void check_image(struct server *server) {
    struct world *world = server->world;
    uint64_t index = tl_replica_applied_index(server->node->replica);
    if (index == server->checked_index) {
        return;
    }
    server->checked_index = index;
    uint64_t hash = 1;
    for (uint32_t slot = 0; slot < server->node->image.count; slot++) {
        struct tl_str row = tl_image_row(&server->node->image, slot);
        hash = hash * 1000003 + (row.size > 0 ? XXH3_64bits(row.data, row.size) : 0);
    }
    hash |= 1;
    while (world->images.size <= index * sizeof hash) {
        tl_buf_append(&world->images, &(uint64_t){0}, sizeof hash);
    }
    uint64_t *known = (uint64_t *)(void *)world->images.data + index;
    if (*known != 0 && *known != hash) {
        world_violate(world, "the nodes' states differ at index %llu", (unsigned long long)index);
    }
    *known = hash;
}

struct tl_frontend *server_frontend(const struct server *server) {
    return server->node != NULL    ? tl_node_frontend(server->node)
           : server->proxy != NULL ? tl_proxy_frontend(server->proxy)
                                   : NULL;
}

struct tl_gateway *server_gateway(const struct server *server) {
    return server->node != NULL    ? tl_node_gateway(server->node)
           : server->proxy != NULL ? tl_proxy_gateway(server->proxy)
                                   : NULL;
}

static void disconnect(struct server *server, bool silently) {
    pipes_drop(server, silently);
    uplinks_drop(server_gateway(server), silently);
}

static void deliver(struct server *server) {
    pipes_deliver(server);
    uplinks_deliver(server_gateway(server));
}

/* Returns when the next bytes arrive. */
static int64_t flush(struct server *server) {
    int64_t arrival_ns = pipes_flush(server);
    return tl_min(arrival_ns, uplinks_flush(server->world, server->host, server_gateway(server)));
}

static int64_t run_proxy(void *context) {
    struct server *server = context;
    if (tl_proxy_has_left(server->proxy)) {
        disconnect(server, false);
        return TL_NEVER;
    }
    deliver(server);
    tl_proxy_run(server->proxy);
    int64_t arrival_ns = flush(server);
    return tl_min(arrival_ns, tl_proxy_deadline_ns(server->proxy));
}

static int64_t run_node(void *context) {
    struct server *server = context;
    if (tl_node_has_left(server->node)) {
        disconnect(server, false);
        server->host->env.listener.received = NULL;
        return TL_NEVER;
    }
    if (tl_node_failure(server->node) == NULL) {
        deliver(server);
        tl_node_run(server->node);
    }
    const char *failure = tl_node_failure(server->node);
    if (failure != NULL) {
        if (strstr(failure, "No space left") == NULL) {
            world_violate(server->world, "a node stopped: %s", failure);
        }
        disconnect(server, false);
        return TL_NEVER;
    }
    if (!server->strays) {
        check_image(server);
        server->world->epochs +=
            server->node->leader_epoch != 0 && server->node->leader_epoch != server->leader_epoch;
        server->leader_epoch = server->node->leader_epoch;
    }
    int64_t arrival_ns = flush(server);
    return tl_min(arrival_ns, tl_node_deadline_ns(server->node));
}

static void add_tally(struct tl_gateway_tally *sum, const struct tl_gateway_tally *more) {
    sum->merged += more->merged;
    sum->resumed += more->resumed;
    sum->repeated += more->repeated;
    sum->doubted += more->doubted;
}

void server_crash(struct server *server, bool power_cut) {
    if (server_gateway(server) == NULL) {
        return;
    }
    add_tally(&server->world->past_gateways, &tl_gateway_view(server_gateway(server))->tally);
    disconnect(server, power_cut);
    tl_sim_crash(server->host);
    if (server->is_proxy) {
        tl_proxy_close(server->proxy);
    } else {
        tl_node_close(server->node);
    }
    server->node = NULL;
    server->proxy = NULL;
}

void server_begin_leaving(struct server *server) {
    if (server->node != NULL) {
        tl_node_begin_leaving(server->node);
    } else if (server->proxy != NULL) {
        tl_proxy_begin_leaving(server->proxy);
    }
    tl_sim_wake(server->host);
}

static bool is_running(const struct server *server) {
    return server->is_proxy ? server->proxy != NULL && !tl_proxy_has_left(server->proxy)
                            : server->node != NULL && tl_node_failure(server->node) == NULL &&
                                  !tl_node_has_left(server->node);
}

static void start_proxy(struct server *server) {
    struct world *world = server->world;
    struct tl_config config = world->config;
    config.listen = server->host->address;
    config.upstream = (struct tl_upstream){
        .addresses = world->upstream, .address_count = world->founders, .cluster = world->cluster};
    struct tl_fault fault;
    server->proxy = tl_proxy_open(&server->host->env, config, &fault);
    TL_ASSERT(server->proxy != NULL);
    tl_sim_boot(server->host, (struct tl_sim_process){server, run_proxy});
}

static void start_node(struct server *server) {
    struct world *world = server->world;
    server->host->disk.full_at = 0;
    server->checked_index = 0;
    server->leader_epoch = 0;

    struct tl_config config = world->config;
    config.listen = server->host->address;
    config.leader_priority = server->leader_priority;
    config.peers = world->upstream;
    if (server->strays) {
        config.peer_count = 0;
    } else if (server->joins || server->host->number >= world->founders) {
        config.join = world->addresses;
    } else {
        config.peer_count = world->founders;
    }
    struct tl_fault fault;
    server->node = tl_node_open(&server->host->env, config, &fault);
    if (server->node == NULL) {
        world_violate(world, "a node did not start: %s", fault.message);
        return;
    }
    tl_sim_boot(server->host, (struct tl_sim_process){server, run_node});
}

void server_start(struct server *server) {
    if (!is_running(server)) {
        server_crash(server, false);
        pipes_drop(server, false);
        (server->is_proxy ? start_proxy : start_node)(server);
    }
}

bool server_leads(const struct server *server) {
    return server->node != NULL && !server->strays && !tl_node_has_left(server->node) &&
           tl_replica_leader_epoch(server->node->replica) != 0;
}

struct server *world_leader(struct world *world) {
    struct server *server = world->servers;
    while (!server_leads(server)) {
        server++;
        TL_ASSERT(server < world->servers + world->size);
    }
    return server;
}

uint64_t world_merged_runs;

/* The linker sends here the call that node/backend.c makes. */
__typeof__(tl_engine_attempt) __real_tl_engine_attempt, __wrap_tl_engine_attempt;

const struct tl_reply *__wrap_tl_engine_attempt(struct tl_engine *engine,
                                                struct tl_session *session,
                                                const struct tl_request *request) {
    const struct tl_reply *reply = __real_tl_engine_attempt(engine, session, request);
    world_merged_runs += reply != NULL;
    return reply;
}

static uint64_t digests_drawn;

/* And here those for PostgreSQL's cancel keys, so that a seed replays exactly. */
__typeof__(tl_random_digest) __wrap_tl_random_digest;

struct tl_digest __wrap_tl_random_digest(void) {
    struct tl_digest digest;
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        digest.bytes[i] = (unsigned char)XXH3_64bits_withSeed(&i, sizeof i, digests_drawn);
    }
    digests_drawn++;
    return digest;
}

void world_heal(struct world *world) {
    tl_sim_heal(world->sim);
    for (size_t i = 0; i < world_gateway_count(world); i++) {
        struct pipe *pipe;
        TAILQ_FOREACH (pipe, &world_gateway(world, i)->pipes, entry) {
            pipe->up.stalled = pipe->down.stalled = false;
        }
    }
    for (size_t i = 0; i < world->sim->host_count; i++) {
        tl_sim_wake(&world->sim->hosts[i]);
    }
}

struct world *world_open(uint64_t seed, size_t size, size_t client_hosts) {
    TL_ASSERT(size <= NODES_MAX);
    struct world *world = TL_NEW(struct world);
    world->sim = tl_sim_open(seed, size + client_hosts);
    world->size = world->founders = size;
    digests_drawn = 0;
    for (size_t i = 0; i < size; i++) {
        struct server *server = &world->servers[i];
        size_t used = strlen(world->addresses);
        server->world = world;
        server->host = &world->sim->hosts[i];
        world->upstream[i] = server->host->address;
        TAILQ_INIT(&server->pipes);
        snprintf(world->addresses + used, sizeof world->addresses - used, "%s%s", i > 0 ? "," : "",
                 server->host->address);
    }
    return world;
}

struct server *world_add_proxy(struct world *world, struct tl_sim_host *host) {
    TL_ASSERT(world->proxy_count < PROXIES_MAX);
    struct server *server = &world->proxies[world->proxy_count++];
    *server = (struct server){.world = world, .host = host, .is_proxy = true};
    TAILQ_INIT(&server->pipes);
    return server;
}

void world_close(struct world *world) {
    for (size_t i = 0; i < world_gateway_count(world); i++) {
        server_crash(world_gateway(world, i), true);
    }
    for (size_t i = 0; i < world_gateway_count(world); i++) {
        struct server *server = world_gateway(world, i);
        struct pipe *pipe;
        TAILQ_FOREACH (pipe, &server->pipes, entry) {
            pipe->client_gone = true;
        }
        pipes_drop(server, true);
    }
    tl_sim_close(world->sim);
    tl_buf_free(&world->images);
    free(world);
}

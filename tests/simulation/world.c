#include "world.h"

#include <stdio.h>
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
    struct tl_replica_status status;
    tl_replica_status(server->node->replica, &status);
    if (status.applied_index == server->checked_index) {
        return;
    }
    server->checked_index = status.applied_index;
    uint64_t hash = 1;
    for (uint32_t slot = 0; slot < server->node->image.count; slot++) {
        struct tl_str row = tl_image_row(&server->node->image, slot);
        hash = XXH3_64bits_withSeed(row.data, row.size, hash) | 1;
    }
    while (world->images.size <= status.applied_index * sizeof hash) {
        tl_buf_append(&world->images, &(uint64_t){0}, sizeof hash);
    }
    uint64_t *known = (uint64_t *)(void *)world->images.data + status.applied_index;
    if (*known != 0 && *known != hash) {
        world_violate(world, "the nodes' states differ at index %llu",
                      (unsigned long long)status.applied_index);
    }
    *known = hash;
}

static int64_t run_server(void *context) {
    struct server *server = context;
    if (tl_node_has_left(server->node)) {
        pipes_drop(server, false);
        uplinks_drop(server->node->gateway, false);
        server->host->env.listener.received = NULL;
        return TL_NEVER;
    }
    if (tl_node_failure(server->node) == NULL) {
        pipes_deliver(server);
        uplinks_deliver(server->node->gateway);
        tl_node_run(server->node);
    }
    const char *failure = tl_node_failure(server->node);
    if (failure != NULL) {
        if (strstr(failure, "No space left") == NULL) {
            world_violate(server->world, "a node stopped: %s", failure);
        }
        pipes_drop(server, false);
        uplinks_drop(server->node->gateway, false);
        return TL_NEVER;
    }
    if (!server->strays) {
        check_image(server);
        server->world->epochs +=
            server->node->leader_epoch != 0 && server->node->leader_epoch != server->leader_epoch;
        server->leader_epoch = server->node->leader_epoch;
    }
    int64_t arrival_ns = pipes_flush(server);
    arrival_ns =
        tl_min(arrival_ns, uplinks_flush(server->world, server->host, server->node->gateway));
    return tl_min(arrival_ns, tl_node_deadline_ns(server->node));
}

void server_crash(struct server *server, bool power_cut) {
    if (server->node != NULL) {
        pipes_drop(server, power_cut);
        uplinks_drop(server->node->gateway, power_cut);
        tl_sim_crash(server->host);
        tl_node_close(server->node);
        server->node = NULL;
    }
}

void server_start(struct server *server) {
    struct world *world = server->world;
    if (server->node != NULL && tl_node_failure(server->node) == NULL &&
        !tl_node_has_left(server->node)) {
        return;
    }
    server_crash(server, false);
    pipes_drop(server, false);
    server->host->disk.full_at = 0;
    server->checked_index = 0;
    server->leader_epoch = 0;

    const char *peers[NODES_MAX];
    for (size_t i = 0; i < world->size; i++) {
        peers[i] = world->servers[i].host->address;
    }
    struct tl_config config = world->config;
    config.listen = server->host->address;
    config.peers = peers;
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
    tl_sim_boot(server->host, (struct tl_sim_process){server, run_server});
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

void world_heal(struct world *world) {
    tl_sim_heal(world->sim);
    for (size_t i = 0; i < world->sim->host_count; i++) {
        tl_sim_wake(&world->sim->hosts[i]);
    }
}

struct world *world_open(uint64_t seed, size_t size, size_t client_hosts) {
    TL_ASSERT(size <= NODES_MAX);
    struct world *world = TL_NEW(struct world);
    world->sim = tl_sim_open(seed, size + client_hosts);
    world->size = world->founders = size;
    for (size_t i = 0; i < size; i++) {
        struct server *server = &world->servers[i];
        size_t used = strlen(world->addresses);
        server->world = world;
        server->host = &world->sim->hosts[i];
        TAILQ_INIT(&server->pipes);
        snprintf(world->addresses + used, sizeof world->addresses - used, "%s%s", i > 0 ? "," : "",
                 server->host->address);
    }
    return world;
}

void world_close(struct world *world) {
    for (size_t i = 0; i < world->size; i++) {
        server_crash(&world->servers[i], true);
    }
    for (size_t i = 0; i < world->size; i++) {
        struct pipe *pipe;
        TAILQ_FOREACH (pipe, &world->servers[i].pipes, entry) {
            pipe->client_gone = true;
        }
        pipes_drop(&world->servers[i], true);
    }
    tl_sim_close(world->sim);
    tl_buf_free(&world->images);
    free(world);
}

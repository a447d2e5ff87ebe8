/* Whole nodes and proxies on the simulated hosts of tests/fake_hosts, and TCP connections to them
 * from other hosts. */
#ifndef TL_TESTS_WORLD_H
#define TL_TESTS_WORLD_H

#include "node/node.h"
#include "node/proxy/proxy.h"
#include "tests/fake_hosts/sim.h"

#define MS TL_MILLISECOND_NS
#define SECOND TL_SECOND_NS

enum { NODES_MAX = 6, PROXIES_MAX = 2 };

/* One direction of a connection. It loses and reorders nothing: a cut only holds it up. */
struct stream {
    struct tl_sim_host *from, *to;
    struct tl_buf bytes;
    struct tl_buf chunks; /* when each part of `bytes` arrives */
    int64_t ends_ns;      /* when the end of the stream does, or TL_NEVER */
    bool stalled;         /* it is held up as by a cut, though its hosts are not cut off */
};

struct pipe {
    struct stream up, down;
    struct tl_connection *conn;
    bool speaks_pg; /* set it before sending */
    bool is_link;   /* its client is a gateway */
    bool client_gone, server_gone;
    bool clogged;      /* the server has more to send than `down` takes */
    int64_t tended_ns; /* in true time, when the server last ran and left it open */
    TAILQ_ENTRY(pipe) entry;
};

/* A node, or a proxy. */
struct server {
    struct world *world;
    struct tl_sim_host *host;
    bool is_proxy;
    struct tl_node *node; /* these are NULL while it is down */
    struct tl_proxy *proxy;
    TAILQ_HEAD(, pipe) pipes;
    uint64_t checked_index;
    bool joins;         /* it is started with --join, though it is among the founders */
    bool may_be_ousted; /* by the operator's removal of its address, if that is late */
    bool strays; /* it is started alone, as a cluster of its own, and never counts as leader */
    uint32_t leader_priority; /* from its next start */
    uint64_t leader_epoch;
};

struct world {
    struct tl_sim *sim;
    struct tl_config config; /* its numbers; set them before starting a server */
    struct server servers[NODES_MAX];
    size_t size;
    size_t founders; /* the first so many; lower it before the start, and the rest join */
    char addresses[NODES_MAX * TL_SIM_NAME_SIZE]; /* with commas between */
    struct server proxies[PROXIES_MAX];
    size_t proxy_count;
    const char *upstream[NODES_MAX];       /* every node's address */
    uint64_t cluster;                      /* that a proxy keeps to; or 0 */
    struct tl_gateway_tally past_gateways; /* the sum over those that have stopped */

    struct tl_buf images; /* a hash of the state at each log index, or 0 */
    uint64_t epochs;
    char violation[512]; /* the first, or empty */
};

/* Hosts from `size` on are for clients. No server is started yet. */
struct world *world_open(uint64_t seed, size_t size, size_t client_hosts);
void world_close(struct world *world);

/* On one of the clients' hosts. It is not started yet. */
struct server *world_add_proxy(struct world *world, struct tl_sim_host *host);

/* The nodes, and then the proxies. */
static inline size_t world_gateway_count(const struct world *world) {
    return world->size + world->proxy_count;
}

static inline struct server *world_gateway(struct world *world, size_t number) {
    return number < world->size ? &world->servers[number] : &world->proxies[number - world->size];
}

void world_violate(struct world *world, const char *format, ...) TL_PRINTF(2, 3);

/* A server that has left, or has stopped on a full disk, is restarted, and one that runs is left
 * alone. */
void server_start(struct server *server);

/* With `power_cut` its clients hear nothing until it starts again; otherwise they see it close. */
void server_crash(struct server *server, bool power_cut);

bool server_leads(const struct server *server);

/* These are NULL while it is down. */
struct tl_frontend *server_frontend(const struct server *server);
struct tl_gateway *server_gateway(const struct server *server);

/* As by SIGTERM. */
void server_begin_leaving(struct server *server);

/* The first that leads. One must. */
struct server *world_leader(struct world *world);

/* How many runs of repeats the nodes of this process have served as one call. */
extern uint64_t world_merged_runs;

/* Ends every cut and stall, and lets what was held up flow. */
void world_heal(struct world *world);

/* The client's end. Its host is woken when there is something to receive. */

struct pipe *pipe_dial(struct world *world, struct tl_sim_host *client, const char *address);
void pipe_send(struct pipe *pipe, struct tl_str bytes);

/* Appends what has arrived. Returns false once the server's end has closed and all has. */
bool pipe_receive(struct pipe *pipe, struct tl_buf *in);

/* By the client host's monotonic clock; TL_NEVER if nothing is on its way. */
int64_t pipe_due_ns(const struct pipe *pipe);

/* The client sends no more, and goes on receiving. */
void pipe_half_close(struct pipe *pipe);

/* The client must not use it again. What it has sent still arrives. */
void pipe_hang_up(struct pipe *pipe);

/* Both ends see it close, and what is on its way is lost. */
void pipe_reset(struct pipe *pipe);

static inline int64_t host_time_ns(struct tl_sim_host *host) {
    return host->env.monotonic_ns(&host->env);
}

/* For world.c. */
void pipes_deliver(struct server *server);
int64_t pipes_flush(struct server *server); /* returns when the next bytes arrive */
void pipes_drop(struct server *server, bool silently);

void uplinks_deliver(struct tl_gateway *gateway);
int64_t uplinks_flush(struct world *world, struct tl_sim_host *host,
                      struct tl_gateway *gateway); /* as pipes_flush() */
void uplinks_drop(struct tl_gateway *gateway, bool silently);

#endif

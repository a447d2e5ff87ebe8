/* What goes wrong in a run. */
#include "base/sabotage.h"
#include "node/internal.h"
#include "oracle/clock.h"
#include "run.h"

/* Leases allow for clocks whose rates differ by 1/32. */
enum { DRIFT_PPM_MAX = 10000 };

/* What --leader-lease allows for, and a rate that is far outside it. */
enum { LEADER_LEASE_PPM_MAX = 50000, CRAWLING_PPM = -900000 };

#define YEAR (INT64_C(365) * 86400 * SECOND)

static struct server *any_server(struct run *run) {
    return &run->world->servers[up_to(run, (int64_t)run->world->size - 1)];
}

/* A leader more often than not, because that is where faults matter. */
static struct server *victim(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        if (server_leads(&run->world->servers[i]) && chance(run, 60)) {
            return &run->world->servers[i];
        }
    }
    return any_server(run);
}

/* Now and then a proxy, for the faults that one can have. */
static struct server *victim_or_proxy(struct run *run) {
    return chance(run, 20) ? &run->world->proxies[up_to(run, (int64_t)run->world->proxy_count - 1)]
                           : victim(run);
}

static struct client *any_client(struct run *run) {
    return &run->clients[up_to(run, CLIENTS - 1)];
}

static void note_wall_clocks(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        struct tl_env *env = &run->world->servers[i].host->env;
        raise_to(&run->highest_wall_ns[i],
                 env->wall_ns(env) - run->glitch_ns[i] - run->world->sim->now_ns);
    }
}

int64_t highest_majority_ns(struct run *run) {
    int64_t offsets_ns[NODES_MAX];
    int64_t reached_ns;
    note_wall_clocks(run);
    memcpy(offsets_ns, run->highest_wall_ns, sizeof offsets_ns);
    bool known =
        tl_majority_reached(offsets_ns, run->world->size, run->world->founders, &reached_ns);
    TL_ASSERT(known);
    return run->world->sim->now_ns + reached_ns;
}

static void restore_all(struct run *run) {
    for (size_t i = 0; i < world_gateway_count(run->world); i++) {
        world_gateway(run->world, i)->host->disk.hung = false;
        server_start(world_gateway(run->world, i));
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        if (run->clients[i].session_lost) {
            client_restart(&run->clients[i], true);
        }
    }
}

static void mend_all(struct run *run) {
    world_heal(run->world);
    stranger_leave(run);
    restore_all(run);
}

static void crash(struct run *run) {
    struct server *server = victim_or_proxy(run);
    server_crash(server, chance(run, 50));
}

static void restart(struct run *run) {
    struct server *server = victim_or_proxy(run);
    server_crash(server, chance(run, 50));
    server->host->disk.hung = false;
    server_start(server);
}

static void restart_all(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        server_crash(&run->world->servers[i], true);
    }
    restore_all(run);
}

/* Its clients can still reach it. */
static void isolate(struct run *run) {
    size_t alone = victim_or_proxy(run)->host->number;
    world_heal(run->world);
    for (size_t i = 0; i < world_gateway_count(run->world); i++) {
        size_t other = world_gateway(run->world, i)->host->number;
        run->world->sim->network.cut[alone][other] = run->world->sim->network.cut[other][alone] =
            other != alone;
    }
    /* It then wakes to its clients' requests with no word from its peers. */
    if (chance(run, 40)) {
        tl_sim_pause(&run->world->sim->hosts[alone], up_to(run, 800 * MS));
    }
}

/* Raft's messages are lost, but the gateways' links still reach it. Of five, one may side with it.
 */
static void shun(struct run *run) {
    struct tl_sim_host *host = victim(run)->host;
    world_heal(run->world);
    run->world->sim->network.shunned[host->number] = true;
    if (run->world->founders > 3) {
        run->world->sim->network.shunned[any_server(run)->host->number] = true;
    }
    if (chance(run, 70)) {
        tl_sim_pause(host, up_to(run, 600 * MS));
    }
}

/* The reverse: Raft's messages pass, and links stand still in one direction. */
static void stall_links(struct run *run) {
    struct pipe *pipe;
    struct server *server = victim(run);
    TAILQ_FOREACH (pipe, &server->pipes, entry) {
        if (pipe->is_link && chance(run, 50)) {
            (chance(run, 30) ? &pipe->up : &pipe->down)->stalled = true;
        }
    }
}

static void cut_one_way(struct run *run) {
    size_t ends[2] = {victim_or_proxy(run)->host->number};
    ends[1] =
        chance(run, 60) ? any_gateway(run)->host->number : any_client(run)->driver.host->number;
    int from = (int)up_to(run, 1);
    run->world->sim->network.cut[ends[from]][ends[1 - from]] = ends[0] != ends[1];
}

static void pause_server(struct run *run) {
    struct server *server = victim_or_proxy(run);
    tl_sim_pause(server->host, up_to(run, 1500 * MS));
}

static void hang_disk(struct run *run) {
    victim(run)->host->disk.hung = true;
}

static void fill_disk(struct run *run) {
    struct tl_sim_disk *disk = &victim(run)->host->disk;
    disk->full_at = disk->writes + 1 + (uint64_t)up_to(run, 4);
}

static void slow_disk(struct run *run) {
    struct tl_sim_disk *disk = &victim(run)->host->disk;
    disk->sync.most_ns = 2 * MS + up_to(run, 100 * MS);
}

static void transfer(struct run *run) {
    struct server *from = victim(run);
    struct server *to = any_server(run);
    struct tl_fault fault;
    if (server_leads(from)) {
        tl_replica_transfer(tl_node_replica(from->node), from == to ? NULL : to->host->address,
                            &fault);
        tl_sim_wake(from->host);
    }
}

void hand_over_from(struct server *server) {
    struct tl_fault fault;
    if (server_leads(server) && server->node->engine != NULL) {
        tl_handover_begin(server->node, NULL, &fault);
        tl_sim_wake(server->host);
    }
}

static void hand_over(struct run *run) {
    hand_over_from(victim(run));
}

static void terminate(struct run *run) {
    server_begin_leaving(victim_or_proxy(run));
}

static void replace_member(struct run *run) {
    struct server *server = victim(run);
    operator_replace(run, server, chance(run, 30));
}

static void swap_addresses(struct run *run) {
    struct server *server = victim(run);
    operator_swap(run, server, any_server(run));
}

static void admit_stranger(struct run *run) {
    struct server *server = victim(run);
    stranger_arrive(run, server, chance(run, 30));
}

/* Now and then the leader dies too, and leaves the copy to help elect its successor. */
static void put_copy_back(struct run *run) {
    if (copy_put_back(run, victim(run)) && chance(run, 40)) {
        restart(run);
    }
}

static void set_glitch(struct run *run, int64_t glitch_ns) {
    for (size_t i = 0; i < run->world->size; i++) {
        run->world->servers[i].host->wall_offset_ns += glitch_ns - run->glitch_ns[i];
        run->glitch_ns[i] = glitch_ns;
    }
}

static void glitch_clocks(struct run *run) {
    set_glitch(run, YEAR);
    if (chance(run, 40)) {
        transfer(run);
    }
    tl_sim_run(run->world->sim, up_to(run, SECOND));
    set_glitch(run, 0);
    run->tallies.glitches++;
}

static void step_clock(struct run *run) {
    static const int64_t distances_ns[] = {5 * MS, 2 * SECOND, 86400 * SECOND};
    if (run->wrong_clocks == 0) {
        return;
    }
    struct tl_sim_host *host = run->world->servers[up_to(run, (int64_t)run->wrong_clocks - 1)].host;
    int64_t distance_ns = distances_ns[up_to(run, TL_COUNT(distances_ns) - 1)];
    note_wall_clocks(run);
    host->wall_offset_ns += up_to(run, 2 * distance_ns) - distance_ns;
    note_wall_clocks(run);
}

static void drift_clock(struct run *run) {
    struct tl_sim_host *host =
        chance(run, 50) ? any_gateway(run)->host : any_client(run)->driver.host;
    note_wall_clocks(run);
    tl_sim_drift(host, up_to(run, 2 * (int64_t)DRIFT_PPM_MAX) - DRIFT_PPM_MAX);
}

static void reset_connections(struct run *run) {
    struct server *server = victim_or_proxy(run);
    struct pipe *pipe;
    TAILQ_FOREACH (pipe, &server->pipes, entry) {
        if (pipe->up.from != run->janitor.host && chance(run, 50)) {
            pipe_reset(pipe);
        }
    }
}

static void pause_client(struct run *run) {
    struct client *client = any_client(run);
    tl_sim_pause(client->driver.host, up_to(run, LEASE_MAX_MS * MS));
}

static void restart_client(struct run *run) {
    struct client *client = any_client(run);
    client_restart(client, chance(run, 50));
}

static void hang_up_plain(struct run *run) {
    plain_hang_up(&run->plains.all[up_to(run, PLAINS - 1)]);
}

/* To show that a run notices. */
static void break_clock_rates(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        struct server *server = &run->world->servers[i];
        tl_sim_drift_boot(server->host, server_leads(server) ? CRAWLING_PPM : 0);
    }
}

void faults_inject(struct run *run) {
    static const struct {
        void (*inject)(struct run *run);
        int weight;
    } faults[] = {
        {mend_all, 8},       {restore_all, 3},    {crash, 2},
        {restart, 3},        {restart_all, 1},    {isolate, 4},
        {cut_one_way, 3},    {pause_server, 2},   {hang_disk, 1},
        {fill_disk, 1},      {slow_disk, 1},      {transfer, 4},
        {step_clock, 3},     {drift_clock, 1},    {reset_connections, 2},
        {pause_client, 1},   {restart_client, 1}, {hand_over, 2},
        {terminate, 1},      {replace_member, 8}, {admit_stranger, 4},
        {copy_take, 2},      {put_copy_back, 5},  {glitch_clocks, 1},
        {shun, 3},           {stall_links, 2},    {hang_up_plain, 1},
        {swap_addresses, 2},
    };
    int64_t total = 0;
    for (size_t i = 0; i < TL_COUNT(faults); i++) {
        total += faults[i].weight;
    }
    size_t chosen = 0;
    for (int64_t left = up_to(run, total - 1); left >= faults[chosen].weight; chosen++) {
        left -= faults[chosen].weight;
    }
    if (run->world->config.leader_lease && TL_SABOTAGED("clock_rates")) {
        break_clock_rates(run);
    }
    operator_act(run);
    faults[chosen].inject(run);
}

/* Each runs at one end of what is allowed. */
static void set_boot_clocks(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        tl_sim_drift_boot(run->world->servers[i].host,
                          chance(run, 50) ? -LEADER_LEASE_PPM_MAX : LEADER_LEASE_PPM_MAX);
    }
}

void faults_begin(struct run *run) {
    struct tl_sim_network *network = &run->world->sim->network;
    const size_t wrong_clocks[] = {0, run->world->founders / 2, run->world->size};
    run->wrong_clocks = wrong_clocks[up_to(run, 2)];
    if (run->world->config.leader_lease) {
        set_boot_clocks(run);
    }
    copy_take(run);
    if (chance(run, 70)) {
        network->delay.most_ns = MS + up_to(run, 10 * MS);
        network->loss_percent = (unsigned)up_to(run, 5);
        network->repeat_percent = (unsigned)up_to(run, 4);
        network->straggle_percent = (unsigned)up_to(run, 6);
        network->straggle_ns = SECOND;
    }
}

void faults_heal(struct run *run) {
    struct tl_sim_network *network = &run->world->sim->network;
    network->loss_percent = 0;
    network->straggle_percent = 0;
    for (size_t i = 0; i < run->world->size; i++) {
        run->world->servers[i].host->disk.sync.most_ns = 5 * MS;
        run->world->servers[i].host->disk.full_at = 0;
    }
    mend_all(run);
}

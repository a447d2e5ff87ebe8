/* The network. Each lane between two hosts keeps its order, but for stragglers. */
#include "base/mem.h"
#include "tests/fake_hosts/parts.h"

struct tl_sim_packet {
    struct tl_heap_node in_transit;
    STAILQ_ENTRY(tl_sim_packet) in_mailbox;
    char address[TL_SIM_NAME_SIZE]; /* which another host may have by the time that it arrives */
    size_t size;
    char bytes[];
};

/* Or `host_count`. */
static size_t host_at(const struct tl_sim *sim, const char *address) {
    size_t number = 0;
    while (number < sim->host_count && strcmp(sim->hosts[number].address, address) != 0) {
        number++;
    }
    return number;
}

static void launch(struct tl_sim_host *to, struct tl_str message, int64_t arrival_ns) {
    struct tl_sim_packet *packet = tl_alloc(1, sizeof *packet + message.size);
    memcpy(packet->address, to->address, sizeof packet->address);
    packet->size = message.size;
    memcpy(packet->bytes, message.data, message.size);
    tl_heap_set(&to->sim->network.packets, &packet->in_transit, arrival_ns);
}

static int64_t plan_arrival_ns(struct tl_sim_host *from, size_t to, enum tl_lane lane,
                               size_t size) {
    struct tl_sim *sim = from->sim;
    struct tl_sim_network *network = &sim->network;
    int64_t *free_ns = &network->lane_free_ns[from->number][to][lane];
    int64_t start_ns = tl_sim_host_now_ns(from) + tl_sim_between(sim, network->delay);
    *free_ns = tl_max(start_ns, *free_ns + 1) + (int64_t)size * network->byte_ns;
    if (tl_sim_chance(sim, network->straggle_percent)) {
        return *free_ns + tl_sim_between(sim, (struct tl_sim_range){0, network->straggle_ns});
    }
    return *free_ns;
}

static void send_message(struct tl_env *env, const char *address, enum tl_lane lane,
                         struct tl_str message) {
    struct tl_sim_host *from = tl_sim_host_of(env);
    struct tl_sim *sim = from->sim;
    struct tl_sim_network *network = &sim->network;
    size_t to = host_at(sim, address);
    if (to == sim->host_count || from->blocked ||
        (network->tap != NULL && !network->tap(network->tap_context, from->number, to, message)) ||
        network->cut[from->number][to] || network->shunned[from->number] != network->shunned[to] ||
        tl_sim_chance(sim, network->loss_percent)) {
        return;
    }
    int copies = tl_sim_chance(sim, network->repeat_percent) ? 2 : 1;
    for (int i = 0; i < copies; i++) {
        launch(&sim->hosts[to], message, plan_arrival_ns(from, to, lane, message.size));
    }
}

void tl_sim_network_init(struct tl_sim_host *host) {
    STAILQ_INIT(&host->mailbox);
    host->env.send = send_message;
}

void tl_sim_network_arrive(struct tl_sim *sim, int64_t until_ns) {
    struct tl_heap_node *node;
    while ((node = tl_heap_take(&sim->network.packets, until_ns)) != NULL) {
        struct tl_sim_packet *packet = TL_OWNER(node, struct tl_sim_packet, in_transit);
        size_t to = host_at(sim, packet->address);
        if (to < sim->host_count && sim->hosts[to].process.run != NULL) {
            STAILQ_INSERT_TAIL(&sim->hosts[to].mailbox, packet, in_mailbox);
        } else {
            free(packet);
        }
    }
}

void tl_sim_network_deliver(struct tl_sim_host *host) {
    const struct tl_env_listener *listener = &host->env.listener;
    while (!STAILQ_EMPTY(&host->mailbox)) {
        struct tl_sim_packet *packet = STAILQ_FIRST(&host->mailbox);
        STAILQ_REMOVE_HEAD(&host->mailbox, in_mailbox);
        if (listener->received != NULL) {
            listener->received(listener->context, (struct tl_str){packet->bytes, packet->size});
        }
        free(packet);
    }
}

void tl_sim_inject(struct tl_sim_host *host, struct tl_str message) {
    launch(host, message, host->sim->now_ns);
    tl_sim_network_arrive(host->sim, host->sim->now_ns);
}

void tl_sim_isolate(struct tl_sim_host *host) {
    for (size_t other = 0; other < host->sim->host_count; other++) {
        host->sim->network.cut[host->number][other] = true;
        host->sim->network.cut[other][host->number] = true;
    }
}

void tl_sim_heal(struct tl_sim *sim) {
    memset(sim->network.cut, 0, sizeof sim->network.cut);
    memset(sim->network.shunned, 0, sizeof sim->network.shunned);
}

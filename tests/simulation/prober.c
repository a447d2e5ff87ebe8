/* A client that asks every node for a timestamp all the time, whoever leads.
 *
 * libtideline's clients keep to one leader and move together. This one is what puts a question to
 * a replaced leader after its successor has answered another. */
#include "run.h"

static void receive(struct run *run, struct probe *probe) {
    struct domain *domain = &run->domains[0];
    struct line_reply reply;
    bool deposed = false;
    while (line_take(&probe->line, &reply)) {
        int64_t floor = probe->floors[reply.id % PROBES_MAX];
        probe->answered++;
        if (reply.code[0] != '\0') {
            deposed = probe->served;
            continue;
        }
        probe->served = true;
        EXPECT(run->world, reply.ticks >= floor, "ts on %s went back from %lld to %lld",
               domain->timelines[GLOBAL], (long long)floor, (long long)reply.ticks);
        know_oracle(run->world, domain, reply.ticks);
    }
    if (deposed || probe->line.ended) {
        line_close(&probe->line);
    }
}

static void ask(struct run *run, struct probe *probe, struct server *server) {
    const struct domain *domain = &run->domains[0];
    if (probe->line.pipe == NULL || probe->line.asked - probe->answered == PROBES_MAX) {
        line_close(&probe->line);
        *probe = (struct probe){0};
        line_open(&probe->line, run->prober.host, server);
    }
    probe->floors[probe->line.asked % PROBES_MAX] = domain->floors.timelines[GLOBAL];
    line_ask(&probe->line, "ts", domain->timelines[GLOBAL]);
}

static int64_t turn(void *context) {
    struct run *run = context;
    struct prober *prober = &run->prober;
    int64_t now_ns = host_time_ns(prober->host);
    bool asking = now_ns >= prober->next_ns;
    if (asking) {
        prober->next_ns = now_ns + up_to(run, 120 * MS);
    }
    int64_t due_ns = prober->next_ns;
    for (size_t i = 0; i < run->world->size; i++) {
        struct probe *probe = &prober->probes[i];
        if (probe->line.pipe != NULL) {
            receive(run, probe);
        }
        if (asking) {
            ask(run, probe, &run->world->servers[i]);
        }
        if (probe->line.pipe != NULL) {
            due_ns = tl_min(due_ns, pipe_due_ns(probe->line.pipe));
        }
    }
    return due_ns;
}

void prober_start(struct run *run, struct tl_sim_host *host) {
    run->prober = (struct prober){.host = host};
    tl_sim_boot(host, (struct tl_sim_process){run, turn});
}

void prober_stop(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        line_close(&run->prober.probes[i].line);
    }
    tl_sim_crash(run->prober.host);
}

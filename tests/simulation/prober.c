/* A client that asks every node and proxy for a timestamp all the time, whoever leads.
 *
 * It is what puts a question to a replaced leader, or to a gateway that still follows one, after
 * the successor has answered another. Now and then it sends a run of `ts` or `next`, which is
 * merged. */
#include "run.h"

static void receive(struct run *run, struct probe *probe) {
    struct domain *domain = &run->domains[0];
    struct line_reply reply;

    while (line_take(&probe->line, &reply)) {
        int64_t floor = probe->floors[reply.id % PROBES_MAX];
        probe->answered++;
        if (reply.code[0] != '\0') {

            continue;
        }

        bool wrote = probe->writes[reply.id % PROBES_MAX];
        EXPECT(run->world, reply.ticks >= floor + wrote, "%s on %s went back from %lld to %lld",
               wrote ? "next" : "ts", domain->timelines[GLOBAL], (long long)floor,
               (long long)reply.ticks);
        if (wrote) {
            know_write(run->world, domain, reply.ticks, 1);
        } else {
            know_oracle(run->world, domain, reply.ticks);
        }
    }
    if (probe->line.ended) {
        line_close(&probe->line);
    }
}

static void ask(struct run *run, struct probe *probe, struct server *server) {
    const struct domain *domain = &run->domains[0];
    size_t times = chance(run, 20) ? 3 + (size_t)up_to(run, 3) : 1;
    bool writes =
        times > 1 && domain->kind != STILL_COUNTER && domain->kind != LSN && chance(run, 50);
    if (probe->line.pipe == NULL || probe->line.asked + times - probe->answered > PROBES_MAX) {
        line_close(&probe->line);
        *probe = (struct probe){0};
        line_open(&probe->line, run->prober.host, server);
    }
    for (uint64_t id = probe->line.asked; id < probe->line.asked + times; id++) {
        probe->floors[id % PROBES_MAX] = domain->floors.timelines[GLOBAL];
        probe->writes[id % PROBES_MAX] = writes;
    }
    line_ask_often(&probe->line, writes ? "next" : "ts", domain->timelines[GLOBAL], times);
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
    for (size_t i = 0; i < world_gateway_count(run->world); i++) {
        struct probe *probe = &prober->probes[i];
        if (probe->line.pipe != NULL) {
            receive(run, probe);
        }
        if (asking && !world_gateway(run->world, i)->strays) {
            ask(run, probe, world_gateway(run->world, i));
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
    for (size_t i = 0; i < world_gateway_count(run->world); i++) {
        line_close(&run->prober.probes[i].line);
    }
    tl_sim_crash(run->prober.host);
}

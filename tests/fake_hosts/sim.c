#include "tests/fake_hosts/sim.h"

#include <stdio.h>

#include "base/mem.h"
#include "tests/fake_hosts/parts.h"

#define MILLION INT64_C(1000000)
#define FIRST_WALL_NS (INT64_C(1800000000) * TL_SECOND_NS)

/* SplitMix64. */
static uint64_t next_random(struct tl_sim *sim) {
    sim->random_state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t mixed = sim->random_state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ (mixed >> 31);
}

uint64_t tl_sim_random(struct tl_sim *sim, uint64_t bound) {
    TL_ASSERT(bound > 0);
    return next_random(sim) % bound;
}

bool tl_sim_chance(struct tl_sim *sim, unsigned percent) {
    return tl_sim_random(sim, 100) < percent;
}

int64_t tl_sim_between(struct tl_sim *sim, struct tl_sim_range range) {
    return range.least_ns +
           (int64_t)tl_sim_random(sim, (uint64_t)(range.most_ns - range.least_ns) + 1);
}

static int64_t read_clock(const struct tl_sim_host *host, const struct tl_sim_clock *clock) {
    int64_t elapsed_ns = tl_sim_host_now_ns(host) - clock->set_ns;
    int64_t gained_ns =
        elapsed_ns / MILLION * clock->drift_ppm + elapsed_ns % MILLION * clock->drift_ppm / MILLION;
    return clock->shown_ns + elapsed_ns + gained_ns;
}

static int64_t monotonic_ns(struct tl_env *env) {
    return read_clock(tl_sim_host_of(env), &tl_sim_host_of(env)->monotonic);
}

static int64_t boot_ns(struct tl_env *env) {
    return read_clock(tl_sim_host_of(env), &tl_sim_host_of(env)->boot);
}

static int64_t wall_ns(struct tl_env *env) {
    return tl_add_clamped(monotonic_ns(env), tl_sim_host_of(env)->wall_offset_ns);
}

static uint64_t random_number(struct tl_env *env) {
    return next_random(tl_sim_host_of(env)->sim);
}

static void set_drift(struct tl_sim_host *host, struct tl_sim_clock *clock, int64_t ppm) {
    TL_ASSERT(ppm > -MILLION && ppm < MILLION);
    *clock = (struct tl_sim_clock){ppm, tl_sim_host_now_ns(host), read_clock(host, clock)};
    tl_sim_wake(host);
}

void tl_sim_drift(struct tl_sim_host *host, int64_t ppm) {
    set_drift(host, &host->monotonic, ppm);
    set_drift(host, &host->boot, ppm);
}

void tl_sim_drift_boot(struct tl_sim_host *host, int64_t ppm) {
    set_drift(host, &host->boot, ppm);
}

struct tl_sim *tl_sim_open(uint64_t seed, size_t host_count) {
    TL_ASSERT(host_count <= TL_SIM_HOSTS_MAX);
    struct tl_sim *sim = TL_NEW(struct tl_sim);
    sim->random_state = seed;
    sim->host_count = host_count;
    sim->network.delay = (struct tl_sim_range){50 * TL_MICROSECOND_NS, 200 * TL_MICROSECOND_NS};
    for (size_t i = 0; i < host_count; i++) {
        struct tl_sim_host *host = &sim->hosts[i];
        host->sim = sim;
        host->number = i;
        snprintf(host->address, sizeof host->address, "host%zu:6880", i);
        snprintf(host->store_name, sizeof host->store_name, "host%zu/raft.mdb", i);
        host->monotonic.shown_ns = (int64_t)tl_sim_random(sim, 1000 * TL_SECOND_NS);
        host->boot = host->monotonic;
        host->wall_offset_ns = FIRST_WALL_NS - host->monotonic.shown_ns;
        host->env = (struct tl_env){
            .store_name = host->store_name,
            .monotonic_ns = monotonic_ns,
            .boot_ns = boot_ns,
            .wall_ns = wall_ns,
            .random = random_number,
        };
        tl_sim_disk_init(host);
        tl_sim_network_init(host);
    }
    return sim;
}

void tl_sim_close(struct tl_sim *sim) {
    tl_sim_network_arrive(sim, TL_NEVER);
    tl_heap_free(&sim->network.packets);
    for (size_t i = 0; i < sim->host_count; i++) {
        tl_sim_crash(&sim->hosts[i]);
        tl_sim_disk_free(&sim->hosts[i].disk);
    }
    free(sim);
}

void tl_sim_boot(struct tl_sim_host *host, struct tl_sim_process process) {
    host->process = process;
    tl_sim_wake(host);
}

void tl_sim_wake(struct tl_sim_host *host) {
    host->due_ns = host->sim->now_ns;
}

void tl_sim_wake_at(struct tl_sim_host *host, int64_t true_ns) {
    host->due_ns = tl_min(host->due_ns, true_ns);
}

void tl_sim_crash(struct tl_sim_host *host) {
    host->process = (struct tl_sim_process){0};
    host->env.listener = (struct tl_env_listener){0};
    host->blocked = false;
    tl_sim_network_deliver(host);
    tl_sim_disk_crash(host);
}

void tl_sim_pause(struct tl_sim_host *host, int64_t duration_ns) {
    host->busy_until_ns = tl_max(host->busy_until_ns, host->sim->now_ns + duration_ns);
}

static int64_t host_due_ns(const struct tl_sim_host *host) {
    if (host->process.run == NULL || (host->blocked && host->disk.hung)) {
        return TL_NEVER;
    }
    int64_t due_ns = STAILQ_EMPTY(&host->mailbox) ? host->due_ns : 0;
    return tl_max(tl_min(due_ns, tl_sim_disk_due_ns(host)), tl_sim_host_now_ns(host));
}

static void run_host(struct tl_sim_host *host) {
    host->blocked = false;
    if (tl_sim_disk_due_ns(host) <= host->sim->now_ns) {
        tl_sim_disk_complete(host);
    }
    tl_sim_network_deliver(host);
    int64_t deadline_ns = host->process.run(host->process.context);
    /* A far deadline is approached in steps, so that scaling it cannot overflow. */
    int64_t wait_ns = tl_sub_clamped(deadline_ns, monotonic_ns(&host->env));
    wait_ns = tl_min(tl_max(wait_ns, 0), 1000 * TL_SECOND_NS);
    host->due_ns =
        tl_sim_host_now_ns(host) + wait_ns * MILLION / (MILLION + host->monotonic.drift_ppm) + 1;
}

bool tl_sim_step(struct tl_sim *sim, int64_t until_ns) {
    int64_t next_ns = tl_heap_least(&sim->network.packets);
    struct tl_sim_host *next = NULL;
    for (size_t i = 0; i < sim->host_count; i++) {
        const struct tl_sim_host *host = &sim->hosts[i];
        if (host->due_ns >= next_ns && !host->writing && STAILQ_EMPTY(&host->mailbox)) {
            continue;
        }
        int64_t due_ns = host_due_ns(host);
        if (due_ns < next_ns) {
            next_ns = due_ns;
            next = &sim->hosts[i];
        }
    }
    sim->now_ns = tl_max(sim->now_ns, tl_min(next_ns, until_ns));
    if (next_ns > until_ns) {
        return false;
    }
    if (next != NULL) {
        run_host(next);
    } else {
        tl_sim_network_arrive(sim, sim->now_ns);
    }
    return true;
}

void tl_sim_run(struct tl_sim *sim, int64_t duration_ns) {
    int64_t until_ns = sim->now_ns + duration_ns;
    while (tl_sim_step(sim, until_ns)) {
    }
}

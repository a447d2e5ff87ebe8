/* What the simulator's files need of each other. */
#ifndef TL_TESTS_FAKE_HOSTS_PARTS_H
#define TL_TESTS_FAKE_HOSTS_PARTS_H

#include "tests/fake_hosts/sim.h"

static inline struct tl_sim_host *tl_sim_host_of(struct tl_env *env) {
    return TL_OWNER(env, struct tl_sim_host, env);
}

/* True time as the host lives it: a blocking write puts it ahead of the others. */
static inline int64_t tl_sim_host_now_ns(const struct tl_sim_host *host) {
    return tl_max(host->sim->now_ns, host->busy_until_ns);
}

void tl_sim_disk_init(struct tl_sim_host *host);

/* When the write in progress completes, or TL_NEVER. */
int64_t tl_sim_disk_due_ns(const struct tl_sim_host *host);
void tl_sim_disk_complete(struct tl_sim_host *host);
void tl_sim_disk_crash(struct tl_sim_host *host);

void tl_sim_network_init(struct tl_sim_host *host);

/* Moves what has arrived by `until_ns` into the mailboxes. */
void tl_sim_network_arrive(struct tl_sim *sim, int64_t until_ns);

/* Gives the mailbox to the host's listener, if it has one, and empties it. */
void tl_sim_network_deliver(struct tl_sim_host *host);

#endif

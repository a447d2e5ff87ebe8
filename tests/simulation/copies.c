/* Data directories that are copied and put back: one that knows it is a copy, and all at once in a
 * way that no node can see. */
#include "run.h"

void copy_take(struct run *run) {
    if (!members_are_settled(run)) {
        return;
    }
    for (size_t i = 0; i < run->world->size; i++) {
        tl_sim_disk_copy(&run->copies[i], &run->world->servers[i].host->disk);
    }
}

bool copy_put_back(struct run *run, struct server *server) {
    const struct tl_sim_disk *copy = &run->copies[server->host->number];
    if (copy->count == 0 || !members_are_settled(run)) {
        return false;
    }
    server_crash(server, chance(run, 50));
    tl_sim_disk_copy(&server->host->disk, copy);
    server->host->disk.hung = false;
    server_start(server);
    run->copied = server;
    run->tallies.copies++;
    return true;
}

static void roll_back_every_disk(struct run *run) {
    struct world *world = run->world;
    for (size_t i = 0; i < world->size; i++) {
        server_crash(&world->servers[i], chance(run, 50));
        tl_sim_disk_copy(&world->servers[i].host->disk, &run->copies[i]);
        world->servers[i].host->disk.copied = false;
    }
    /* No message of the lost history is left on its way. */
    tl_sim_run(world->sim, 2 * SECOND);
    tl_buf_free(&world->images);
    for (size_t i = 0; i < world->size; i++) {
        server_start(&world->servers[i]);
    }
}

void check_rollback_is_noticed(struct run *run) {
    struct world *world = run->world;
    struct driver *absent = &run->clients[0].driver;
    driver_stop(absent, true);
    absent->gateway = NULL;
    driver_start(absent, TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    must(run, driver_sql(absent, "CREATE TIME DOMAIN rewound (TYPE COUNTER)"));
    for (size_t i = 0; i < world->size; i++) {
        tl_sim_disk_copy(&run->copies[i], &world->servers[i].host->disk);
    }
    int64_t issued = must(run, driver_sql(&run->janitor, "SELECT next_ts(1, 'rewound')"));
    roll_back_every_disk(run);

    /* A client that saw none of what was lost is served, and may make the log as long again. */
    for (int64_t i = up_to(run, 10); i >= 0; i--) {
        must(run, driver_sql(absent, "SELECT next_ts(1, 'mz_system')"));
    }
    struct outcome again = driver_sql(&run->janitor, "SELECT next_ts(1, 'rewound')");
    EXPECT(world, again.code == TL_ERR_WENT_BACK,
           "a cluster that was rolled back gave %lld after %lld (%s)", (long long)again.ts.ticks,
           (long long)issued, tl_code_name(again.code));
    run->tallies.rollbacks++;
}

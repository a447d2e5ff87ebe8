/* A second cluster at a member's address. The member's disk is set aside meanwhile. */
#include "run.h"

static void move_disk(struct tl_sim_disk *to, const struct tl_sim_disk *from) {
    tl_sim_disk_copy(to, from);
    to->copied = false;
}

void stranger_set_up(struct run *run) {
    struct server *server = &run->world->servers[0];
    server->strays = true;
    server_start(server);
    tl_sim_run(run->world->sim, SECOND);
    EXPECT(run->world, tl_replica_leader_epoch(tl_node_replica(server->node)) != 0,
           "a lone node did not found its cluster");
    server_crash(server, false);
    server->strays = false;
    move_disk(&run->stranger_disk, &server->host->disk);
    tl_sim_disk_erase(&server->host->disk, 0, UINT64_MAX);
}

/* A client that was not told its cluster would rightly keep to the stranger, if it met that first.
 */
static bool every_client_knows_its_cluster(const struct run *run) {
    for (size_t i = 0; i < CLIENTS; i++) {
        if (run->clients[i].life <= CLIENTS && run->clients[i].successes == 0) {
            return false;
        }
    }
    return true;
}

static void displace(struct run *run, struct server *server, const struct tl_sim_disk *disk) {
    server_crash(server, chance(run, 50));
    move_disk(&run->displaced_disk, &server->host->disk);
    move_disk(&server->host->disk, disk);
    server->host->disk.hung = false;
    server->strays = true;
    server_start(server);
    run->displaced = server;
    run->tallies.strangers++;
}

void stranger_arrive(struct run *run, struct server *server, bool empty) {
    if (members_are_settled(run) && every_client_knows_its_cluster(run)) {
        displace(run, server, empty ? &(struct tl_sim_disk){0} : &run->stranger_disk);
    }
}

void stranger_leave(struct run *run) {
    struct server *server = run->displaced;
    if (server != NULL) {
        server_crash(server, false);
        move_disk(&server->host->disk, &run->displaced_disk);
        server->strays = false;
        run->displaced = NULL;
    }
}

void check_address_is_claimed(struct run *run) {
    struct server *server = &run->world->servers[up_to(run, (int64_t)run->world->size - 1)];
    displace(run, server, &(struct tl_sim_disk){0});
    tl_sim_run(run->world->sim, 3 * SECOND);

    struct line line;
    struct line_reply reply;
    line_open(&line, run->prober.host, server);
    line_ask(&line, "ts", NULL);
    tl_sim_run(run->world->sim, 100 * MS);
    EXPECT(run->world, line_take(&line, &reply) && strcmp(reply.code, "not_leader") == 0,
           "an emptied node serves a second cluster at a member's address");
    line_close(&line);
    run->tallies.claimed_addresses++;
}

/* An operator who replaces members, one at a time: remove it, empty its disk, and let it join.
 * It also moves them. */
#include "node/internal.h"
#include "run.h"

/* A leader that has applied all that anyone has, so that its list is the present one. */
static struct server *find_leader(struct world *world, struct tl_member_list *list) {
    for (struct server *server = world->servers; server < world->servers + world->size; server++) {
        if (server_leads(server) && server->node->engine != NULL &&
            (server->checked_index + 1) * sizeof(uint64_t) == world->images.size) {
            tl_replica_members(server->node->replica, list);
            return server;
        }
    }
    return NULL;
}

static size_t count_voters(const struct tl_member_list *list) {
    size_t voters = 0;
    for (size_t i = 0; i < list->count; i++) {
        voters += list->members[i].votes;
    }
    return voters;
}

static void start_afresh(struct server *server) {
    server_crash(server, false);
    tl_sim_disk_erase(&server->host->disk, 0, UINT64_MAX);
    server->host->disk.hung = server->host->disk.copied = false;
    server->joins = true;
    server_start(server);
}

static bool says(const struct server *server, const char *words) {
    const char *waiting = server->node != NULL ? tl_node_cluster(server->node)->waiting : NULL;
    return !server->strays && waiting != NULL && strstr(waiting, words) != NULL;
}

static bool is_refused(const struct server *server) {
    return says(server, "has lost its data");
}

/* It has stored nothing but its id. */
static bool is_asking(const struct server *server) {
    return server->host->disk.count <= 1;
}

static bool any_member_is_asking(const struct world *world, const struct tl_member_list *list) {
    bool any = false;
    for (const struct server *server = world->servers; server < world->servers + world->size;
         server++) {
        any = any || (is_asking(server) &&
                      tl_member_list_find(list, tl_str_of(server->host->address)) != NULL);
    }
    return any;
}

/* The size of a majority never falls below the founders', on which the check of clocks relies. */
void operator_replace(struct run *run, struct server *server, bool loses_data) {
    struct world *world = run->world;
    struct tl_member_list list;
    if (world->size == world->founders || run->outgoing != NULL || run->displaced != NULL ||
        run->copied != NULL || run->moved_ns != 0 || find_leader(world, &list) == NULL ||
        count_voters(&list) < world->founders || any_member_is_asking(world, &list)) {
        return;
    }
    run->outgoing = server;
    server->may_be_ousted = true;
    if (loses_data) {
        run->tallies.lost_directories++;
        start_afresh(server);
    }
    operator_act(run);
}

/* The lists keep their addresses, so a founder swaps only with another. */
void operator_swap(struct run *run, struct server *one, struct server *other) {
    size_t founders = run->world->founders;
    if (one == other || (one->host->number < founders) != (other->host->number < founders) ||
        !members_are_settled(run)) {
        return;
    }
    server_crash(one, false);
    server_crash(other, false);
    char address[TL_SIM_NAME_SIZE];
    memcpy(address, one->host->address, sizeof address);
    memcpy(one->host->address, other->host->address, sizeof address);
    memcpy(other->host->address, address, sizeof address);
    one->host->disk.hung = other->host->disk.hung = false;
    server_start(one);
    server_start(other);
    run->moved_ns = run->world->sim->now_ns;
    run->tallies.moves++;
}

/* By then nothing that they sent before is on its way. */
static bool has_found_all(const struct run *run, const struct tl_member_list *list) {
    bool all = run->world->sim->now_ns > run->moved_ns + 2 * SECOND;
    for (size_t i = 0; i < list->count; i++) {
        all = all && (list->members[i].reachable || list->members[i].invited);
    }
    return all;
}

/* A copy stops being one when the leader has retired the member that it was. */
static bool has_rejoined(const struct server *server, const struct tl_member_list *list) {
    const struct tl_member_state *member =
        tl_member_list_find(list, tl_str_of(server->host->address));
    return !server->host->disk.copied && member != NULL && member->votes;
}

void operator_act(struct run *run) {
    struct world *world = run->world;
    struct tl_member_list list;
    struct server *leader = find_leader(world, &list);
    if (leader != NULL && run->copied != NULL && has_rejoined(run->copied, &list)) {
        run->copied = NULL;
    }
    if (leader != NULL && has_found_all(run, &list)) {
        run->moved_ns = 0;
    }
    /* The directory before may have taken its address, by a request that arrived late. */
    for (size_t i = 0; i < world->size && run->outgoing == NULL; i++) {
        struct server *server = &world->servers[i];
        bool is_ousted = server->may_be_ousted && says(server, "has been removed from its cluster");
        run->outgoing = is_refused(server) || is_ousted ? server : NULL;
        server->may_be_ousted |= run->outgoing == server;
    }
    if (leader == NULL || run->outgoing == NULL) {
        return;
    }
    const char *address = run->outgoing->host->address;
    struct tl_fault fault;
    const struct tl_member_state *member = tl_member_list_find(&list, tl_str_of(address));
    if (member != NULL && !member->votes && is_asking(run->outgoing) &&
        !is_refused(run->outgoing)) {
        run->outgoing = NULL; /* it is on its way in already */
    } else if (member == NULL) {
        run->tallies.removals++;
        start_afresh(run->outgoing);
        run->outgoing = NULL;
    } else if (tl_replica_remove(leader->node->replica, address, &fault) &&
               leader == run->outgoing) {
        tl_handover_begin(leader->node, NULL, &fault);
    }
    tl_sim_wake(leader->host);
}

bool members_are_settled(struct run *run) {
    struct tl_member_list list;
    return run->outgoing == NULL && run->displaced == NULL && run->copied == NULL &&
           run->moved_ns == 0 && find_leader(run->world, &list) != NULL &&
           count_voters(&list) == run->world->size;
}

bool operator_is_done(struct run *run) {
    operator_act(run);
    return members_are_settled(run);
}

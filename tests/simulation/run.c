/* The course of a run: set up, suffer faults, heal, and require progress. */
#include "run.h"

#include <stdio.h>

#include "base/mem.h"
#include "node/internal.h"

enum { FAULTS_PER_RUN = 30 };

int64_t must(struct run *run, struct outcome outcome) {
    EXPECT(run->world, outcome.code == TL_OK, "a call to a healthy cluster failed: %s",
           outcome.message);
    return outcome.ts.ticks;
}

static void name_things(struct domain *domain, size_t number) {
    static const char *const timelines[] = {[FRESH] = "fresh", [FAST] = "fast", [PRIVATE] = "own"};
    bool built_in = domain->kind == BUILT_IN;
    snprintf(domain->name, NAME_SIZE, built_in ? "mz_epoch_ms" : "d%zu", number);
    snprintf(domain->timelines[GLOBAL], NAME_SIZE, built_in ? "mz_system" : "d%zu", number);
    for (int i = FRESH; i < TIMELINES; i++) {
        snprintf(domain->timelines[i], NAME_SIZE, "%s%d", timelines[i], (int)number);
    }
    for (int i = 0; i < COLLECTIONS; i++) {
        snprintf(domain->collections[i], NAME_SIZE, "s%d.c%d", (int)number, i);
    }
}

static void set_up_domain(struct run *run, size_t number, enum domain_kind kind) {
    static const char *const types[] = {[NANOSECONDS] = "TIMESTAMP(9)",
                                        [COUNTER] = "COUNTER",
                                        [STILL_COUNTER] = "COUNTER",
                                        [LSN] = "PG_LSN"};
    struct driver *janitor = &run->janitor;
    struct domain *domain = &run->domains[number];
    *domain = (struct domain){.kind = kind,
                              .step = kind == BUILT_IN      ? 40
                                      : kind == NANOSECONDS ? 40 * MS
                                                            : 5};
    domain->retain = up_to(run, 1) * domain->step;
    domain->staleness = chance(run, 50) ? 3 * domain->step : INT64_MAX;
    domain->has_keeper = chance(run, 50);
    name_things(domain, number);
    if (kind != BUILT_IN) {
        must(run,
             driver_sql(janitor, "CREATE TIME DOMAIN %s (TYPE %s)", domain->name, types[kind]));
    }
    struct outcome first = driver_call(
        janitor, (struct tl_core_order){.method = TL_CORE_TS, .text = domain->timelines[GLOBAL]});
    domain->id = first.ts.domain_id;
    domain->origin = domain->oracle_bound = domain->floors.timelines[GLOBAL] = must(run, first);
    for (int i = 0; i < COLLECTIONS; i++) {
        domain->floors.since[i] = domain->origin;
        domain->floors.latest[i] = domain->latest_bound[i] = domain->origin - 1;
        must(run, driver_sql(janitor,
                             "CREATE COLLECTION %s (TIME DOMAIN %s, SINCE %lld::%s, RETAIN HISTORY "
                             "%lld, INPUTS (%s))",
                             domain->collections[i], domain->name, (long long)domain->origin,
                             domain->name, (long long)domain->retain,
                             i == VIEW ? domain->collections[TABLE] : ""));
    }
    must(run, driver_sql(janitor,
                         "CREATE TIMELINE %s (TIME DOMAIN %s, READ HOLDS off, MAX STALENESS %lld)",
                         domain->timelines[FRESH], domain->name, (long long)domain->staleness));
    if (domain->has_keeper) {
        must(run, driver_sql(janitor,
                             "CREATE TIMELINE keeper%zu (TIME DOMAIN %s, COLLECTIONS (%s, %s), MAX "
                             "HOLD LAG none)",
                             number, domain->name, domain->collections[TABLE],
                             domain->collections[OTHER_TABLE]));
    }
    must(run, driver_sql(janitor,
                         "CREATE TIMELINE %s (TIME DOMAIN %s, POLICY fast, COLLECTIONS (s%zu.*), "
                         "MAX HOLD LAG %lld)",
                         domain->timelines[FAST], domain->name, number, (long long)domain->step));
}

static struct domain *domain_of_client(struct run *run, size_t number) {
    if (number >= CLIENTS - WRITERS) {
        return &run->store.domain;
    }
    return number >= CLIENTS - WRITERS - REMAKERS ? &run->remade.domain : &run->domains[number > 2];
}

static void set_up(struct run *run) {
    struct world *world = run->world;
    world->config.hold_grace_ms = 500 + (uint32_t)up_to(run, 2000);
    world->config.election_timeout_ms = chance(run, 50) ? 150 : 300;
    world->config.snapshot_entries = 4U << up_to(run, 6);
    if (chance(run, 50)) {
        world->config.snapshot_part_bytes = 16U << up_to(run, 5);
        world->config.objects_per_step = 1U << up_to(run, 5);
    }
    world->config.claim_wait_ms = TL_CLAIM_WAIT_MS;
    stranger_set_up(run);
    run->think_ns = (20 + up_to(run, 100)) * MS;
    for (size_t i = 0; i < world->founders; i++) {
        server_start(&world->servers[i]);
    }
    run->janitor =
        (struct driver){.world = world, .host = &world->sim->hosts[world->size + CLIENTS]};
    driver_start(&run->janitor, TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE, .timeout_ms = 10000));
    int64_t kind = up_to(run, DOMAIN_KINDS - 1);
    set_up_domain(run, 0, (enum domain_kind)kind);
    set_up_domain(run, 1,
                  (enum domain_kind)((kind + 1 + up_to(run, DOMAIN_KINDS - 2)) % DOMAIN_KINDS));
    store_set_up(run);
    remade_set_up(run);
    branches_set_up(run);
    effects_set_up(run);
    struct tl_identity identity = tl_image_identity(&world_leader(world)->node->image);
    memcpy(run->cluster, tl_cluster_name_of(identity.id).text, sizeof run->cluster);
    world->cluster = identity.id;
    for (size_t i = 0; i < world->proxy_count; i++) {
        server_start(&world->proxies[i]);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        run->clients[i] = (struct client){.driver.host = &world->sim->hosts[world->size + i],
                                          .run = run,
                                          .domain = domain_of_client(run, i)};
        client_start(&run->clients[i]);
    }
}

static bool is_sound(const struct run *run) {
    return run->world->violation[0] == '\0';
}

/* Runs until `reached`, which must come about within a few seconds. */
static void require(struct run *run, bool (*reached)(struct run *run), const char *what) {
    int64_t until_ns = run->world->sim->now_ns + 10 * SECOND;
    while (is_sound(run) && !reached(run)) {
        EXPECT(run->world, run->world->sim->now_ns < until_ns, "after the faults ended, %s", what);
        faults_heal(run); /* a node may yet stop on a write that had failed */
        tl_sim_run(run->world->sim, 100 * MS);
    }
}

static bool every_client_is_served(struct run *run) {
    for (size_t i = 0; i < CLIENTS; i++) {
        if (run->clients[i].successes < 2) {
            return false;
        }
    }
    return true;
}

/* The clients stop, and some leave their leases to lapse. TTLs must run out by themselves. */
static void let_everything_go(struct run *run) {
    for (size_t i = 0; i < CLIENTS; i++) {
        client_restart(&run->clients[i], chance(run, 70));
        run->clients[i].driver.act = NULL;
    }
    /* What the clients had sent has arrived by then. */
    tl_sim_run(run->world->sim, 250 * MS);
    for (size_t d = 0; d < DOMAINS; d++) {
        struct domain *domain = &run->domains[d];
        for (size_t i = 0; i < run->named_hold_count[d]; i++) {
            if (!run->named_holds[d][i].expires) {
                run->named_holds[d][i].standing = false;
                driver_sql(&run->janitor, "DROP HOLD IF EXISTS %s_%zu", domain->name, i);
            }
        }
        /* Calls that were never answered may have moved G, and a read there keeps its session. */
        struct outcome present =
            driver_sql(&run->janitor, "SELECT ts('%s')", domain->timelines[GLOBAL]);
        must(run, present);
        long long end =
            tl_max(present.ts.ticks, domain->floors.timelines[GLOBAL]) + 10 * domain->step;
        for (int i = 0; i < COLLECTIONS; i++) {
            raise_to(&domain->latest_bound[i], end);
        }
        must(run, driver_sql(&run->janitor, "ADVANCE COLLECTION s%zu.* THROUGH %lld::%s", d, end,
                             domain->name));
        if (domain->kind == COUNTER || domain->kind == STILL_COUNTER) {
            must(run, driver_sql(&run->janitor, "SELECT finalize(%lld, '%s')", end, domain->name));
        }
    }
}

static bool everything_is_compacted(struct run *run) {
    for (struct domain *domain = run->domains; domain < run->domains + DOMAINS; domain++) {
        for (int i = 0; i < COLLECTIONS; i++) {
            struct outcome outcome = driver_frontiers(&run->janitor, domain->collections[i]);
            if (outcome.code != TL_OK ||
                outcome.since != domain->latest_bound[i] - domain->retain) {
                return false;
            }
        }
    }
    return true;
}

static bool every_node_has_caught_up(struct run *run) {
    struct tl_replica_status status = {0};

    for (size_t i = 0; i < run->world->size; i++) {
        tl_replica_status(tl_node_replica(run->world->servers[i].node), &status);
        if (status.applied_index < run->index_to_reach) {
            return false;
        }
    }
    run->tallies.snapshots += status.snapshot_index > 0;
    return true;
}

static bool store_is_drained(struct run *run) {
    return run->store.drained;
}

/* The gateways hide it from clients that never retry. */
static void transfer_calmly(struct run *run) {
    uint64_t epochs = run->world->epochs;
    run->plains.phase = PLAINS_CALM;
    for (size_t i = 0; i < run->world->size; i++) {
        hand_over_from(&run->world->servers[i]);
    }
    tl_sim_run(run->world->sim, 200 * MS);
    run->tallies.calm_transfers += run->world->epochs > epochs;
}

static void recover(struct run *run) {
    faults_heal(run);
    require(run, operator_is_done, "a node did not come to vote");
    for (size_t i = 0; i < CLIENTS; i++) {
        run->clients[i].successes = 0;
    }
    plains_note_healing(run);
    require(run, every_client_is_served, "a client was not served");
    require(run, plain_watches_have_caught_up, "a watch did not catch up");
    require(run, plains_are_served, "a connection was not served");
    run->store.draining = true;
    require(run, store_is_drained, "a write of a live client was left open");
    run->index_to_reach = run->world->images.size / sizeof(uint64_t) - 1;
    require(run, every_node_has_caught_up, "a node did not catch up");
    if (is_sound(run)) {
        transfer_calmly(run);
        plains_stop(run);
        let_everything_go(run);
        check_bindings_kept(run);
    }
    require(run, everything_is_compacted, "compaction did not go on");
}

/* Stops them all. */
static void tally_gateways(struct run *run) {
    const struct tl_gateway_tally *tally = &run->world->past_gateways;
    for (size_t i = 0; i < world_gateway_count(run->world); i++) {
        server_crash(world_gateway(run->world, i), true);
    }
    run->tallies.merged_calls = tally->merged;
    run->tallies.resumed_sessions = tally->resumed;
    run->tallies.repeated_requests = tally->repeated;
    run->tallies.doubted_requests = tally->doubted;
}

struct verdict run_seed(uint64_t seed) {
    struct run *run = TL_NEW(struct run);
    uint64_t merged_before = world_merged_runs;
    size_t founders = seed % 4 == 3 ? 5 : 3;
    bool changing = seed % 3 != 0;
    run->world = world_open(seed, founders + changing, CLIENTS + 2 + PLAIN_HOSTS + PROXIES_MAX);
    run->world->founders = founders;
    run->world->config.leader_lease = seed % 7 < 2;
    struct tl_sim_host *spare_hosts = &run->world->sim->hosts[run->world->size + CLIENTS + 1];
    for (size_t i = 0; i <= (seed % 5 == 0); i++) {
        world_add_proxy(run->world, &spare_hosts[1 + PLAIN_HOSTS + i]);
    }
    set_up(run);
    prober_start(run, spare_hosts);
    plains_start(run, spare_hosts + 1);
    faults_begin(run);
    for (int i = 0; i < FAULTS_PER_RUN && is_sound(run); i++) {
        tl_sim_run(run->world->sim, up_to(run, chance(run, 30) ? 20 * MS : 700 * MS));
        faults_inject(run);
    }
    prober_stop(run);
    if (is_sound(run)) {
        recover(run);
    }
    plains_stop(run);
    for (size_t i = 0; i < run->world->proxy_count; i++) {
        server_crash(&run->world->proxies[i], false);
    }
    if (is_sound(run)) {
        (chance(run, 50) ? check_rollback_is_noticed : check_address_is_claimed)(run);
    }
    for (size_t i = 0; i < DOMAINS; i++) {
        check_writes_unique(run->world, &run->domains[i]);
        tl_buf_free(&run->domains[i].writes);
    }
    run->tallies.merged_runs = world_merged_runs - merged_before;
    run->tallies.epochs = run->world->epochs;
    tally_gateways(run);
    check_writes_unique(run->world, &run->store.domain);
    tl_buf_free(&run->store.domain.writes);
    struct verdict verdict = {.digest = run->digest, .tallies = run->tallies};
    memcpy(verdict.violation, run->world->violation, sizeof verdict.violation);

    memset(run->named_hold_count, 0, sizeof run->named_hold_count);
    for (size_t i = 0; i < CLIENTS; i++) {
        memset(run->clients[i].holds, 0, sizeof run->clients[i].holds);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        driver_stop(&run->clients[i].driver, false);
    }
    driver_stop(&run->janitor, false);
    world_close(run->world);
    tl_sim_disk_free(&run->stranger_disk);
    tl_sim_disk_free(&run->displaced_disk);
    for (size_t i = 0; i < NODES_MAX; i++) {
        tl_sim_disk_free(&run->copies[i]);
    }
    tl_buf_free(&run->domain_ids);
    free(run);
    return verdict;
}

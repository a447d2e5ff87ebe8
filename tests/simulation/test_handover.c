/* Planned changes of a cluster, as its clients see them. */
#include "base/log.h"
#include <stdio.h>

#include "driver.h"
#include "node/internal.h"
#include "unit.h"

/* Six servers, of which the first three run; and a client that is given only those. */
static struct world *open_world(struct driver *client, int64_t lease_ms) {
    tl_log_set_level(TL_LOG_NOTHING);
    struct world *world = world_open(1, 6, 1);
    world->founders = 3;
    for (size_t i = 0; i < world->founders; i++) {
        server_start(&world->servers[i]);
    }
    /* The client is given the leader's address alone, since the tests crash the other nodes. */
    tl_sim_run(world->sim, 2 * SECOND);
    snprintf(world->addresses, sizeof world->addresses, "%s", world_leader(world)->host->address);
    *client = (struct driver){.world = world, .host = &world->sim->hosts[world->size]};
    driver_start(client, TL_CLIENT_OPTIONS(.lease_ms = lease_ms));
    assert_int_equal(driver_sql(client, "CREATE TIMELINE kept").code, TL_OK);
    return world;
}

static void close_world(struct driver *client) {
    assert_string_equal(client->world->violation, "");
    driver_stop(client, true);
    world_close(client->world);
}

/* Simulated time, so it does not depend on the machine. */
TEST(a_handover_fails_no_statement_and_takes_far_less_than_an_election) {
    struct driver client;
    struct world *world = open_world(&client, 0);
    for (int i = 0; i < 20; i++) {
        struct server *old = world_leader(world);
        assert_int_equal(driver_sql(&client, "ALTER CLUSTER TRANSFER LEADER").code, TL_OK);
        int64_t start_ns = world->sim->now_ns;
        assert_int_equal(driver_sql(&client, "CREATE TIMELINE t%d", i).code, TL_OK);
        assert_in_range(world->sim->now_ns - start_ns, 0, 30 * MS);
        assert_ptr_not_equal(world_leader(world), old);
    }
    close_world(&client);
}

TEST(a_leader_goes_on_if_its_successor_dies) {
    struct driver client;
    struct world *world = open_world(&client, 0);
    struct server *old = world_leader(world);
    struct server *heir = &world->servers[(old->host->number + 1) % 3];
    server_crash(heir, true);
    assert_int_equal(
        driver_sql(&client, "ALTER CLUSTER TRANSFER LEADER TO '%s'", heir->host->address).code,
        TL_OK);
    assert_int_equal(driver_sql(&client, "CREATE TIMELINE later").code, TL_OK);
    assert_int_equal(world->epochs, 1);
    close_world(&client);
}

TEST(a_cluster_that_is_stopped_all_at_once_waits_for_nothing) {
    struct driver client;
    struct world *world = open_world(&client, 0);
    for (size_t i = 0; i < world->founders; i++) {
        tl_node_begin_leaving(world->servers[i].node);
        tl_sim_wake(world->servers[i].host);
    }
    tl_sim_run(world->sim, 10 * MS);
    for (size_t i = 0; i < world->founders; i++) {
        assert_true(tl_node_has_left(world->servers[i].node));
    }
    close_world(&client);
}

TEST(an_idle_client_finds_members_that_joined_after_it_connected) {
    struct driver client;
    struct world *world = open_world(&client, TL_NO_LEASE);
    for (size_t i = world->founders; i < world->size; i++) {
        server_start(&world->servers[i]);
    }
    tl_sim_run(world->sim, SECOND);
    struct server *old = world_leader(world);
    for (size_t i = 1; i < world->founders; i++) {
        struct server *gone = &world->servers[(old->host->number + i) % 3];
        assert_int_equal(
            driver_sql(&client, "ALTER CLUSTER DROP MEMBER '%s'", gone->host->address).code, TL_OK);
        tl_sim_run(world->sim, 100 * MS);
        server_crash(gone, false);
    }
    tl_sim_run(world->sim, 11 * SECOND);
    server_crash(old, false);
    tl_sim_run(world->sim, 100 * MS);
    assert_int_equal(driver_sql(&client, "DROP TIMELINE kept").code, TL_OK);
    close_world(&client);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handover_fails_no_statement_and_takes_far_less_than_an_election),
        cmocka_unit_test(a_leader_goes_on_if_its_successor_dies),
        cmocka_unit_test(a_cluster_that_is_stopped_all_at_once_waits_for_nothing),
        cmocka_unit_test(an_idle_client_finds_members_that_joined_after_it_connected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

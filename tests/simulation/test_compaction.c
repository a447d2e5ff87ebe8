/* A node's log stays short, whatever its catalog is like. */
#include "base/log.h"
#include "driver.h"
#include "raft/replica.h"
#include "unit.h"

#define LONG_NAME "a_name_that_makes_a_row_far_larger_than_the_ones_that_move_%d"

TEST(snapshots_end_though_small_rows_keep_moving_among_large_ones) {
    struct world *world = world_open(1, 1, 1);
    world->config.snapshot_entries = 16;
    world->config.snapshot_part_bytes = 16;
    server_start(&world->servers[0]);
    struct driver client = {.world = world, .host = &world->sim->hosts[1]};
    driver_start(&client, TL_CLIENT_OPTIONS(.lease_ms = TL_NO_LEASE));
    assert_int_equal(driver_sql(&client, "CREATE TIME DOMAIN n (TYPE COUNTER)").code, TL_OK);
    struct tl_buf inputs = {0};
    for (int i = 0; i < 50; i++) {
        assert_int_equal(driver_sql(&client, "CREATE COLLECTION " LONG_NAME, i).code, TL_OK);
        tl_buf_printf(&inputs, "%s" LONG_NAME, i > 0 ? "," : "", i);
    }
    for (int i = 0; i < 20; i++) {
        struct tl_buf text = {0};
        tl_buf_printf(&text, "CREATE COLLECTION view%d (INPUTS (%s))", i, inputs.data);
        struct tl_core_order create = {.method = TL_CORE_SQL, .text = text.data};
        assert_int_equal(driver_call(&client, create).code, TL_OK);
        tl_buf_free(&text);
    }
    tl_buf_free(&inputs);
    for (int i = 0; i < 3000; i++) {
        struct tl_core_order next = {.method = TL_CORE_NEXT, .text = "n", .count = 1};
        assert_int_equal(driver_call(&client, next).code, TL_OK);
    }
    struct tl_replica_status status;
    tl_replica_status(tl_node_replica(world->servers[0].node), &status);
    assert_in_range(status.applied_index - status.snapshot_index, 0, 1000);
    driver_stop(&client, true);
    world_close(world);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(snapshots_end_though_small_rows_keep_moving_among_large_ones)};
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

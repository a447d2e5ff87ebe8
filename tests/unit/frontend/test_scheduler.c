/* The sharing of the loop's time, on made-up times. */
#include "base/number.h"
#include "rpc/frontend/scheduler.h"
#include "unit.h"

#define US TL_MICROSECOND_NS
#define MS TL_MILLISECOND_NS
#define NOW TL_SECOND_NS

enum { LITTLE = 511, BULK = 512 };

static void hear_little(struct tl_scheduler *scheduler, int64_t now_ns) {
    assert_true(tl_scheduler_admit(scheduler, &(struct tl_traffic){0}, LITTLE, now_ns));
}

TEST(a_flood_by_itself_runs_at_once_for_a_long_quantum) {
    struct tl_scheduler scheduler = {0};
    struct tl_traffic flood = {0};
    assert_true(tl_scheduler_admit(&scheduler, &flood, BULK, NOW));
    assert_true(tl_scheduler_admit(&scheduler, &flood, LITTLE, NOW + MS)); /* its tail */
    assert_int_equal(tl_scheduler_quantum_ns(&scheduler, &flood, NOW + MS), MS);
    assert_int_equal(tl_scheduler_open_queue(&scheduler, NOW + MS), 2 * MS);
}

TEST(a_flood_queues_for_a_short_quantum_until_the_single_calls_end) {
    struct tl_scheduler scheduler = {0};
    struct tl_traffic flood = {0};
    hear_little(&scheduler, NOW);
    int64_t end_ns = NOW + 20 * MS;
    assert_false(tl_scheduler_admit(&scheduler, &flood, BULK, end_ns - 1));
    assert_int_equal(tl_scheduler_quantum_ns(&scheduler, &flood, end_ns - 1), 15 * US);
    assert_int_equal(tl_scheduler_quantum_ns(&scheduler, &(struct tl_traffic){0}, end_ns - 1), MS);
    assert_true(tl_scheduler_admit(&scheduler, &flood, BULK, end_ns));
    assert_int_equal(tl_scheduler_quantum_ns(&scheduler, &flood, end_ns), MS);
}

TEST(a_connection_goes_ahead_again_a_while_after_its_last_bulk) {
    struct tl_scheduler scheduler = {0};
    struct tl_traffic traffic = {0};
    assert_true(tl_scheduler_admit(&scheduler, &traffic, BULK, NOW));
    hear_little(&scheduler, NOW + 99 * MS);
    assert_false(tl_scheduler_admit(&scheduler, &traffic, LITTLE, NOW + 100 * MS - 1));
    assert_true(tl_scheduler_admit(&scheduler, &traffic, LITTLE, NOW + 100 * MS));
}

static int64_t share_after(struct tl_scheduler *scheduler, int calls) {
    for (int i = 0; i < calls; i++) {
        hear_little(scheduler, NOW);
    }
    return tl_scheduler_open_queue(scheduler, NOW);
}

TEST(the_queue_gets_a_share_for_each_call_that_went_ahead_and_never_nothing) {
    struct tl_scheduler scheduler = {0};
    assert_int_equal(share_after(&scheduler, 1), 15 * US);
    assert_int_equal(share_after(&scheduler, 100), 500 * US);
    assert_int_equal(share_after(&scheduler, 10000), 2 * MS);
    assert_int_equal(share_after(&scheduler, 0), 15 * US);
}

TEST(nothing_runs_at_once_in_a_full_pass_or_while_suspended) {
    struct tl_scheduler scheduler = {.busy_ns = 2 * MS};
    struct tl_traffic traffic = {0};
    assert_false(tl_scheduler_admit(&scheduler, &traffic, LITTLE, NOW));
    tl_scheduler_open_queue(&scheduler, NOW);
    assert_true(tl_scheduler_admit(&scheduler, &traffic, LITTLE, NOW));
    scheduler.suspended = true;
    tl_scheduler_open_queue(&scheduler, NOW);
    assert_false(tl_scheduler_admit(&scheduler, &traffic, LITTLE, NOW));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_by_itself_runs_at_once_for_a_long_quantum),
        cmocka_unit_test(a_flood_queues_for_a_short_quantum_until_the_single_calls_end),
        cmocka_unit_test(a_connection_goes_ahead_again_a_while_after_its_last_bulk),
        cmocka_unit_test(the_queue_gets_a_share_for_each_call_that_went_ahead_and_never_nothing),
        cmocka_unit_test(nothing_runs_at_once_in_a_full_pass_or_while_suspended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

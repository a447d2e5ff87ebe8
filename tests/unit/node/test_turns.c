/* The sharing of the loop's time, on made-up times. */
#include "base/number.h"
#include "node/turns.h"
#include "unit.h"

#define US TL_MICROSECOND_NS
#define MS TL_MILLISECOND_NS
#define NOW TL_SECOND_NS

enum { LITTLE = 511, BULK = 512 };

static void hear_little(struct tl_turns *turns, int64_t now_ns) {
    assert_true(tl_turns_admit(turns, &(struct tl_habit){0}, LITTLE, now_ns));
}

TEST(a_flood_by_itself_runs_at_once_in_long_turns) {
    struct tl_turns turns = {0};
    struct tl_habit flood = {0};
    assert_true(tl_turns_admit(&turns, &flood, BULK, NOW));
    assert_true(tl_turns_admit(&turns, &flood, LITTLE, NOW + MS)); /* its tail */
    assert_int_equal(tl_turn_ns(&turns, &flood, NOW + MS), MS);
    assert_int_equal(tl_turns_open_queue(&turns, NOW + MS), 2 * MS);
}

TEST(a_flood_queues_for_short_turns_until_the_single_calls_end) {
    struct tl_turns turns = {0};
    struct tl_habit flood = {0};
    hear_little(&turns, NOW);
    int64_t end_ns = NOW + 20 * MS;
    assert_false(tl_turns_admit(&turns, &flood, BULK, end_ns - 1));
    assert_int_equal(tl_turn_ns(&turns, &flood, end_ns - 1), 15 * US);
    assert_int_equal(tl_turn_ns(&turns, &(struct tl_habit){0}, end_ns - 1), MS);
    assert_true(tl_turns_admit(&turns, &flood, BULK, end_ns));
    assert_int_equal(tl_turn_ns(&turns, &flood, end_ns), MS);
}

TEST(a_link_goes_ahead_again_a_while_after_its_last_bulk) {
    struct tl_turns turns = {0};
    struct tl_habit habit = {0};
    assert_true(tl_turns_admit(&turns, &habit, BULK, NOW));
    hear_little(&turns, NOW + 99 * MS);
    assert_false(tl_turns_admit(&turns, &habit, LITTLE, NOW + 100 * MS - 1));
    assert_true(tl_turns_admit(&turns, &habit, LITTLE, NOW + 100 * MS));
}

static int64_t share_after(struct tl_turns *turns, int calls) {
    for (int i = 0; i < calls; i++) {
        hear_little(turns, NOW);
    }
    return tl_turns_open_queue(turns, NOW);
}

TEST(the_queue_gets_a_share_for_each_call_that_went_ahead_and_never_nothing) {
    struct tl_turns turns = {0};
    assert_int_equal(share_after(&turns, 1), 15 * US);
    assert_int_equal(share_after(&turns, 100), 500 * US);
    assert_int_equal(share_after(&turns, 10000), 2 * MS);
    assert_int_equal(share_after(&turns, 0), 15 * US);
}

TEST(nothing_runs_at_once_in_a_full_pass_or_while_suspended) {
    struct tl_turns turns = {.busy_ns = 2 * MS};
    struct tl_habit habit = {0};
    assert_false(tl_turns_admit(&turns, &habit, LITTLE, NOW));
    tl_turns_open_queue(&turns, NOW);
    assert_true(tl_turns_admit(&turns, &habit, LITTLE, NOW));
    turns.suspended = true;
    tl_turns_open_queue(&turns, NOW);
    assert_false(tl_turns_admit(&turns, &habit, LITTLE, NOW));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_by_itself_runs_at_once_in_long_turns),
        cmocka_unit_test(a_flood_queues_for_short_turns_until_the_single_calls_end),
        cmocka_unit_test(a_link_goes_ahead_again_a_while_after_its_last_bulk),
        cmocka_unit_test(the_queue_gets_a_share_for_each_call_that_went_ahead_and_never_nothing),
        cmocka_unit_test(nothing_runs_at_once_in_a_full_pass_or_while_suspended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

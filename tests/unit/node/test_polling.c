/* When the loop stays awake, on made-up times. */
#include "base/number.h"
#include "node/server/polling.h"
#include "unit.h"

#define US TL_MICROSECOND_NS
#define MS TL_MILLISECOND_NS

struct loop {
    struct tl_polling polling;
    int64_t now_ns;
};

static bool pass(struct loop *loop, int64_t after_ns, bool heard) {
    loop->now_ns += after_ns;
    return tl_polling_goes_on(&loop->polling, heard, loop->now_ns);
}

static struct loop awake_loop(void) {
    struct loop loop = {0};
    assert_false(pass(&loop, 100 * TL_SECOND_NS, true));
    assert_true(pass(&loop, 249 * US, true));
    return loop;
}

/* It loses the CPU amid close calls. Returns how long it then does not poll. */
static int64_t displace(struct loop *loop) {
    assert_false(pass(loop, MS, true));
    int64_t start_ns = loop->now_ns;
    while (!pass(loop, 100 * US, true)) {
        assert_true(loop->now_ns - start_ns < 2 * TL_SECOND_NS);
    }
    return loop->now_ns - start_ns;
}

TEST(calls_far_apart_and_passes_without_one_let_it_sleep) {
    struct loop loop = {.now_ns = TL_SECOND_NS};
    for (int i = 0; i < 10; i++) {
        assert_false(pass(&loop, 240 * US, true));
        assert_false(pass(&loop, 10 * US, false));
    }
}

TEST(it_stops_polling_soon_after_the_last_call) {
    struct loop loop = awake_loop();
    assert_true(pass(&loop, 250 * US - 1, false));
    assert_false(pass(&loop, 1, false));
}

TEST(a_sleep_is_not_taken_for_a_loss_of_the_cpu) {
    struct loop loop = awake_loop();
    assert_false(pass(&loop, 300 * US, false));
    assert_false(pass(&loop, 50 * MS, true));
    assert_true(pass(&loop, 100 * US, true));
}

TEST(its_rests_double_on_a_busy_cpu_and_are_short_again_on_a_free_one) {
    struct loop loop = awake_loop();
    for (int i = 0; i < 12; i++) {
        assert_int_equal(displace(&loop), tl_min(2 * MS << i, TL_SECOND_NS));
    }
    for (int i = 0; i < 100; i++) {
        assert_true(pass(&loop, 100 * US, true));
    }
    assert_int_equal(displace(&loop), 2 * MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_far_apart_and_passes_without_one_let_it_sleep),
        cmocka_unit_test(it_stops_polling_soon_after_the_last_call),
        cmocka_unit_test(a_sleep_is_not_taken_for_a_loss_of_the_cpu),
        cmocka_unit_test(its_rests_double_on_a_busy_cpu_and_are_short_again_on_a_free_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "timeline/session/sorter.h"
#include "unit.h"

enum { COUNT_MAX = 130, KEYS = 11, STRIDE = 37 };

static int compare_keys(const void *a, const void *b, size_t keys) {
    return *(const int *)a % (int)keys - *(const int *)b % (int)keys;
}

/* Sorts that many in slices of that size, and returns how many it took. */
static size_t check_sort(size_t count, size_t slice_work) {
    int values[COUNT_MAX];
    void *items[COUNT_MAX];
    for (size_t i = 0; i < count; i++) {
        values[i] = (int)((i * i + count) * STRIDE);
        items[i] = &values[i];
    }
    struct tl_engine engine = {.limits.slice_work = slice_work};
    struct tl_sorter sorter = {
        .items = items, .count = count, .compare = compare_keys, .context = KEYS};
    size_t slices = 0;
    for (bool done = false; !done; slices++) {
        engine.work = 0;
        done = tl_sorter_run(&engine, &sorter);
        assert_in_range(engine.work, done ? 0 : slice_work, slice_work);
    }
    tl_sorter_free(&sorter);

    /* Equal keys keep their order. So no item is there twice, and none is missing. */
    for (size_t i = 1; i < count; i++) {
        int order = compare_keys(items[i - 1], items[i], KEYS);
        assert_true(order < 0 || (order == 0 && items[i - 1] < items[i]));
    }
    return slices;
}

TEST(it_is_a_stable_sort_wherever_the_slices_end) {
    static const size_t slice_sizes[] = {1, 2, 3, 7, 64, 100000};
    for (size_t count = 0; count <= COUNT_MAX; count++) {
        for (size_t i = 0; i < TL_COUNT(slice_sizes); i++) {
            check_sort(count, slice_sizes[i]);
        }
    }
}

TEST(it_moves_each_item_once_for_each_halving) {
    assert_int_equal(check_sort(64, 1), 64 * 6);
    assert_int_equal(check_sort(64, 64), 6);
    assert_int_equal(check_sort(128, 128), 7 + 1); /* the last brings them back */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_a_stable_sort_wherever_the_slices_end),
        cmocka_unit_test(it_moves_each_item_once_for_each_halving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

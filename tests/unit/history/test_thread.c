/* The history's thread, as the loop uses it. */
#include "unit.h"

#include <poll.h>

#include "shelf.h"

enum { SCANS_MAX = 16, PATIENCE_MS = 60000 };

struct desk {
    struct shelf *shelf; /* for its folder and its batches; its own store is never used */
    struct tl_history *history;
    struct tl_search *count;
    struct tl_fault fault;
};

static int set_up(void **state) {
    struct desk *desk = *state = TL_NEW(struct desk);
    desk->shelf = shelf_open(ROOMY);
    desk->history = tl_history_open(desk->shelf->directory.data, ROOMY);
    desk->count =
        shelf_search(desk->shelf, TL_STR("SELECT count(*) FROM history.frontiers WHERE lag <> 1"));
    return 0;
}

static int tear_down(void **state) {
    struct desk *desk = *state;
    tl_history_close(desk->history);
    tl_search_free(desk->count);
    shelf_close(desk->shelf);
    free(desk);
    return 0;
}

static void append(struct desk *desk, int rows) {
    for (int i = 0; i < rows; i++) {
        shelf_add_frontier(desk->shelf, "c", i);
    }
    struct tl_buf batch = shelf_take_batch(desk->shelf);
    tl_history_append(desk->history, tl_buf_str(&batch));
    tl_buf_free(&batch);
}

static struct tl_scan *start(struct desk *desk) {
    return tl_history_scan(desk->history, &desk->count->query, 0, desk, &desk->fault);
}

/* The count of the next scan to finish. */
static int64_t await(struct desk *desk) {
    struct pollfd finished = {tl_history_descriptor(desk->history), POLLIN, 0};
    struct tl_scan *scan;
    while ((scan = tl_history_finished(desk->history)) == NULL) {
        assert_int_equal(poll(&finished, 1, PATIENCE_MS), 1);
    }
    struct tl_scan_outcome outcome = tl_scan_outcome(scan);
    assert_ptr_equal(outcome.owner, desk);
    assert_null(outcome.fault);
    int64_t count = outcome.table->cells[0].number;
    tl_scan_free(scan);
    return count;
}

static void a_scan_sees_every_batch_before_it(void **state) {
    for (int64_t round = 1; round <= 10; round++) {
        append(*state, 1001);
        append(*state, 1001);
        start(*state);
        assert_int_equal(await(*state), round * 2000);
    }
}

static void a_dropped_scan_is_never_handed_out(void **state) {
    struct desk *desk = *state;
    append(desk, 20001);
    for (int round = 0; round < 20; round++) {
        struct tl_scan *dropped = start(desk);
        start(desk);
        tl_scan_free(dropped);
        assert_int_equal(await(desk), 20000);
        assert_null(tl_history_finished(desk->history));
    }
}

static void scans_have_a_limit(void **state) {
    struct desk *desk = *state;
    for (int i = 0; i < SCANS_MAX; i++) {
        assert_non_null(start(desk));
    }
    assert_null(start(desk));
    assert_int_equal(desk->fault.code, TL_FAULT_LIMIT_EXCEEDED);
    for (int i = 0; i < SCANS_MAX; i++) {
        assert_int_equal(await(desk), 0);
    }
}

static void a_batch_beyond_the_queue_is_dropped_and_counted(void **state) {
    struct desk *desk = *state;
    struct tl_str huge = {tl_alloc(33, 1 << 20), 33 << 20};
    tl_history_append(desk->history, huge);
    free((char *)huge.data);
    assert_false(tl_history_status(desk->history).healthy);
    append(desk, 1);
    start(desk);
    assert_int_equal(await(desk), 1);
    struct tl_history_status status = tl_history_status(desk->history);
    assert_true(status.healthy && status.dropped_batches == 1 && status.size_bytes > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_scan_sees_every_batch_before_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_dropped_scan_is_never_handed_out, set_up, tear_down),
        cmocka_unit_test_setup_teardown(scans_have_a_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_batch_beyond_the_queue_is_dropped_and_counted, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What the store makes of batches, and how it keeps within its limits. */
#include "unit.h"

#include <sys/stat.h>

#include "shelf.h"

#define HOLDS "SELECT name, holder.address, acquired_at, released_at, outcome FROM history.holds"
#define LAGS "SELECT lag FROM history.frontiers"
#define COUNT "SELECT count(*) FROM history.frontiers"

static void write_lag(struct shelf *shelf, int64_t at_ms, int64_t lag) {
    shelf->head.at_ms = at_ms;
    shelf_add_frontier(shelf, "c", lag);
    assert_true(shelf_write(shelf));
}

TEST(packs_tails_and_open_holds_outlast_a_restart) {
    struct shelf *shelf = shelf_open(ROOMY);
    shelf_add_hold(shelf, "h", "here", NULL);
    for (int i = 0; i < 2 * TL_PACK_ROWS - 2; i++) {
        shelf_add_frontier(shelf, "c", i);
    }
    write_lag(shelf, 5, -1);
    shelf_reopen(shelf, ROOMY);
    assert_string_equal(shelf_ask(shelf, COUNT), "16383;");
    assert_string_equal(shelf_ask(shelf, HOLDS), "h here 0 - -;");
    write_lag(shelf, 6, -2);
    write_lag(shelf, 7, -3);
    shelf_reopen(shelf, ROOMY);
    assert_string_equal(shelf_ask(shelf, LAGS " WHERE lag < 1"), "0;-1;-2;-3;");
    assert_int_equal(shelf->tally.packs_read, 3);
    shelf_close(shelf);
}

TEST(a_replayed_batch_is_passed_over) {
    struct shelf *shelf = shelf_open(ROOMY);
    write_lag(shelf, 0, 1);
    write_lag(shelf, 0, 2);
    shelf_reopen(shelf, ROOMY);
    shelf->head.number = 0;
    for (int lag = 1; lag <= 3; lag++) {
        write_lag(shelf, 0, lag);
    }
    shelf->head = (struct tl_batch_head){.leader_epoch = 2};
    write_lag(shelf, 0, 4);
    shelf->head = (struct tl_batch_head){.leader_epoch = 1, .number = 9};
    write_lag(shelf, 0, 5);
    assert_string_equal(shelf_ask(shelf, LAGS), "1;2;3;4;");
    shelf_close(shelf);
}

TEST(a_hold_keeps_how_it_began) {
    struct shelf *shelf = shelf_open(ROOMY);
    shelf_add_hold(shelf, "h", "here", NULL);
    shelf->head.at_ms = 5;
    shelf_add_hold(shelf, "h", NULL, NULL);
    shelf->head.at_ms = 9;
    shelf_add_hold(shelf, "h", NULL, "dropped");
    shelf_add_hold(shelf, "h", "there", NULL);
    assert_true(shelf_write(shelf));
    shelf_reopen(shelf, ROOMY);
    assert_string_equal(shelf_ask(shelf, HOLDS), "h here 0 9 dropped;h there 9 - -;");
    shelf_close(shelf);
}

TEST(a_hold_that_changes_is_stored_once_and_displaces_no_other) {
    struct shelf *shelf = shelf_open(ROOMY);
    shelf_add_hold(shelf, "a", "here", NULL);
    shelf_add_hold(shelf, "b", "here", NULL);
    shelf_add_hold(shelf, "a", "somewhere else", NULL);
    shelf_add_hold(shelf, "c", "here", NULL);
    assert_true(shelf_write(shelf));
    shelf_reopen(shelf, ROOMY);
    shelf_add_hold(shelf, "b", "there", NULL);
    shelf_add_hold(shelf, "d", "here", NULL);
    assert_true(shelf_write(shelf));
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_string_equal(shelf_ask(shelf, HOLDS " ORDER BY name"),
                            "a somewhere else 0 - -;b there 0 - -;c here 0 - -;d here 0 - -;");
        shelf_reopen(shelf, ROOMY);
    }
    shelf_close(shelf);
}

TEST(only_a_whole_resync_ends_the_holds_that_it_omits) {
    enum { WHOLE, NEW_LEADER_EPOCH, MISSED_BATCH, UNREADABLE_RECORD, RESTART, CASES };
    for (int mishap = WHOLE; mishap < CASES; mishap++) {
        struct shelf *shelf = shelf_open(ROOMY);
        shelf_add_hold(shelf, "gone", NULL, NULL);
        shelf_add_hold(shelf, "kept", NULL, NULL);
        shelf_add_step(shelf, TL_HISTORY_RESYNC_BEGINS);
        tl_buf_append(&shelf->records, "\x7f", mishap == UNREADABLE_RECORD);
        assert_true(shelf_write(shelf));
        shelf->head.leader_epoch += mishap == NEW_LEADER_EPOCH;
        shelf->head.number += mishap == MISSED_BATCH;
        if (mishap == RESTART) {
            shelf_reopen(shelf, ROOMY);
        }
        shelf->head.at_ms = 7;
        shelf_add_hold(shelf, "kept", NULL, NULL);
        shelf_add_step(shelf, TL_HISTORY_RESYNC_ENDS);
        assert_true(shelf_write(shelf));
        assert_string_equal(shelf_ask(shelf, HOLDS), mishap == WHOLE
                                                         ? "gone - 0 7 unknown;kept - 0 - -;"
                                                         : "gone - 0 - -;kept - 0 - -;");
        shelf_close(shelf);
    }
}

TEST(rows_age_and_open_holds_do_not) {
    static const int64_t first_times_ms[] = {0, TL_NO_EXPIRY_MS}; /* a wrong clock's */
    for (size_t i = 0; i < TL_COUNT(first_times_ms); i++) {
        struct shelf *shelf = shelf_open((struct tl_history_limits){800, ROOMY.size_bytes});
        shelf_add_hold(shelf, "open", NULL, NULL);
        shelf_add_hold(shelf, "ended", NULL, "dropped");
        write_lag(shelf, first_times_ms[i], -1);
        for (int lag = 0; lag <= 10; lag++) {
            write_lag(shelf, lag * INT64_C(200), lag);
        }
        assert_string_equal(shelf_ask(shelf, LAGS " WHERE lag <> 5"), "6;7;8;9;10;");
        assert_string_equal(shelf_ask(shelf, "SELECT name FROM history.holds"), "open;");
        shelf_close(shelf);
    }
}

/* Rows that do not compress, with `lag` counting them. */
static void write_noise(struct shelf *shelf, int rows, int64_t *count) {
    for (int i = 0; i < rows; i++) {
        struct tl_buf name = {0};
        tl_buf_printf(&name, "%0250lld", (long long)*count);
        shelf_add_frontier(shelf, name.data, (*count)++);
        tl_buf_free(&name);
    }
    shelf->head.at_ms++;
    assert_true(shelf_write(shelf));
}

/* Those that are left are the latest, with no gap. */
static int64_t rows_left(struct shelf *shelf, int64_t written) {
    int64_t left = strtoll(shelf_ask(shelf, COUNT), NULL, 10);
    assert_int_equal(strtoll(shelf_ask(shelf, LAGS " LIMIT 1"), NULL, 10), written - left);
    return left;
}

TEST(the_oldest_rows_make_way_at_the_size_limit) {
    const struct tl_history_limits limits = {INT64_MAX, 4 << 20};
    struct shelf *shelf = shelf_open(limits);
    int64_t written = 0;
    shelf_add_hold(shelf, "open", NULL, NULL);
    for (int i = 1; i <= 90; i++) {
        write_noise(shelf, i % 30 == 0 ? 5000 : i * 37 % 700, &written);
        if (i % 3 == 0) {
            shelf_reopen(shelf, limits);
        }
        assert_true(rows_left(shelf, written) >= (written < 4000 ? written : 4000));
    }
    struct stat file;
    assert_int_equal(stat(shelf->file.data, &file), 0);
    assert_in_range(file.st_size, 3 << 20, limits.size_bytes);
    assert_true(rows_left(shelf, written) < written / 3);
    assert_string_equal(shelf_ask(shelf, "SELECT name FROM history.holds"), "open;");
    shelf_close(shelf);
}

TEST(a_lowered_limit_keeps_the_newest_rows) {
    struct shelf *shelf = shelf_open(ROOMY);
    int64_t written = 0;
    shelf->store->pack_rows = 1000;
    write_noise(shelf, 30000, &written);
    shelf_reopen(shelf, (struct tl_history_limits){INT64_MAX, 4 << 20});
    write_noise(shelf, 1, &written);
    assert_in_range(rows_left(shelf, written), 8000, 13000);
    shelf_close(shelf);
}

/* LMDB never writes a page that is freed by the transaction that took it. */
TEST(a_pack_that_is_deleted_at_once_leaves_a_file_that_opens) {
    for (int rows = 100; rows < 400; rows += 60) {
        const struct tl_history_limits limits = {800, ROOMY.size_bytes};
        struct shelf *shelf = shelf_open(limits);
        int64_t written = 0;
        shelf_add_hold(shelf, "open", NULL, NULL);
        for (int i = 0; i < 4; i++) {
            write_noise(shelf, 20, &written);
        }
        write_lag(shelf, 5000, 0);
        shelf->head.at_ms = 0;
        for (int i = 0; i < rows * 10; i++) {
            shelf_add_frontier(shelf, "c", (int64_t)i * i * i);
        }
        shelf->head.at_ms = 9000;
        shelf->store->pack_rows = (size_t)rows * 10;
        assert_true(shelf_write(shelf));
        shelf_reopen(shelf, limits);
        assert_string_equal(shelf_ask(shelf, "SELECT name FROM history.holds"), "open;");
        shelf_close(shelf);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packs_tails_and_open_holds_outlast_a_restart),
        cmocka_unit_test(a_replayed_batch_is_passed_over),
        cmocka_unit_test(a_hold_keeps_how_it_began),
        cmocka_unit_test(a_hold_that_changes_is_stored_once_and_displaces_no_other),
        cmocka_unit_test(only_a_whole_resync_ends_the_holds_that_it_omits),
        cmocka_unit_test(rows_age_and_open_holds_do_not),
        cmocka_unit_test(the_oldest_rows_make_way_at_the_size_limit),
        cmocka_unit_test(a_lowered_limit_keeps_the_newest_rows),
        cmocka_unit_test(a_pack_that_is_deleted_at_once_leaves_a_file_that_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

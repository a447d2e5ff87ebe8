/* What a query reads, what it sees of later writes, and how large its result may be. */
#include "unit.h"

#include "shelf.h"

/* Frontiers at 0 to 104, in packs of ten, with `lag` the same. */
static struct shelf *timed_shelf(void) {
    struct shelf *shelf = shelf_open(ROOMY);
    shelf->store->pack_rows = 10;
    for (; shelf->head.at_ms < 105; shelf->head.at_ms++) {
        shelf_add_frontier(shelf, "c", shelf->head.at_ms);
    }
    assert_true(shelf_write(shelf));
    return shelf;
}

TEST(the_first_or_last_rows_cost_only_their_packs) {
    struct shelf *shelf = timed_shelf();
    assert_string_equal(
        shelf_ask(shelf, "SELECT lag FROM history.frontiers ORDER BY at DESC LIMIT 7"),
        "104;103;102;101;100;99;98;");
    assert_int_equal(shelf->tally.packs_read, 2);
    assert_string_equal(shelf_ask(shelf, "SELECT lag FROM history.frontiers ORDER BY at LIMIT 2"),
                        "0;1;");
    assert_int_equal(shelf->tally.packs_read, 1);
    shelf_close(shelf);
}

TEST(explain_analyze_reports_the_index_and_the_leaves) {
    static const char query[] = "EXPLAIN ANALYZE SELECT blocker.name FROM history.frontiers "
                                "WHERE at BETWEEN 3 AND 4";
    struct shelf *shelf = shelf_open(ROOMY);
    shelf->store->pack_rows = 3;
    for (int i = 0; i < 9; i++) {
        shelf->head.at_ms = i == 2 ? TL_NO_EXPIRY_MS : i;
        shelf_add_frontier(shelf, "c", i);
    }
    assert_true(shelf_write(shelf));
    assert_string_equal(shelf_ask(shelf, query),
                        "packs read 1 -;packs skipped 2 -;trim index 1 packs judged by it;"
                        "min-max index 2 packs judged by it;rows scanned 3 -;rows matched 2 -;"
                        "rows returned 2 -;leaves read 2 at, blocker.name;bytes read 8 -;");
    shelf->switches = (struct tl_search_switches){.no_trim = true, .no_pushdown = true};
    assert_contains(shelf_ask(shelf, query), "packs read 2 -;packs skipped 1 -;trim index 0");
    assert_contains(shelf->answer.data, "leaves read 3 at, blocker.kind, blocker.name;");
    shelf_close(shelf);
}

TEST(a_query_sees_its_rows_once_though_their_tail_is_packed_meanwhile) {
    static const char *const orders[] = {"lag", "lag DESC"};
    static const char *const answers[] = {"0;99;104;", "104;99;0;"};
    for (size_t i = 0; i < TL_COUNT(orders); i++) {
        struct shelf *shelf = timed_shelf();
        struct tl_buf sql = {0};
        tl_buf_printf(&sql,
                      "SELECT lag FROM history.frontiers WHERE lag IN (0, 99, 104) ORDER BY %s",
                      orders[i]);
        struct tl_search *search = shelf_search(shelf, tl_buf_str(&sql));
        assert_true(tl_search_step(search, shelf->store));
        for (int row = 0; row < 20; row++) {
            shelf_add_frontier(shelf, "c", 0);
        }
        assert_true(shelf_write(shelf));
        assert_string_equal(shelf_finish(shelf, search), answers[i]);
        tl_buf_free(&sql);
        shelf_close(shelf);
    }
}

TEST(a_result_has_at_most_100000_rows) {
    struct shelf *shelf = shelf_open(ROOMY);
    for (int i = 0; i <= TL_RESULT_ROWS_MAX; i++) {
        shelf_add_frontier(shelf, "c", i);
    }
    assert_true(shelf_write(shelf));
    assert_contains(shelf_ask(shelf, "SELECT lag FROM history.frontiers"),
                    "limit_exceeded: a result may have at most 100000 rows");
    assert_contains(shelf_ask(shelf, "SELECT lag FROM history.frontiers LIMIT 100000"), ";99999;");
    shelf_close(shelf);
}

TEST(a_result_is_measured_by_what_it_would_send) {
    struct shelf *shelf = shelf_open(ROOMY);
    struct tl_buf name = {0};
    tl_buf_printf(&name, "%0*d", 1 << 20, 0);
    for (int i = 0; i < 20; i++) {
        shelf_add_frontier(shelf, name.data, -i);
    }
    assert_true(shelf_write(shelf));
#define FOURFOLD "SELECT lag, collection, collection, collection, collection FROM history.frontiers"
    assert_contains(shelf_ask(shelf, FOURFOLD), "limit_exceeded");
    assert_memory_equal(shelf_ask(shelf, FOURFOLD " ORDER BY lag LIMIT 1"), "-19 000", 7);
    tl_buf_free(&name);
    shelf_close(shelf);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_or_last_rows_cost_only_their_packs),
        cmocka_unit_test(explain_analyze_reports_the_index_and_the_leaves),
        cmocka_unit_test(a_query_sees_its_rows_once_though_their_tail_is_packed_meanwhile),
        cmocka_unit_test(a_result_has_at_most_100000_rows),
        cmocka_unit_test(a_result_is_measured_by_what_it_would_send),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

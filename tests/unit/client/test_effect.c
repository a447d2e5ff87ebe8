/* Which statements the client may repeat, and what they do to the session. */
#include "unit.h"

#include "rpc/client/effect.h"

#define CHECK(effect, statement) assert_int_equal(tl_core_effect_of(statement), TL_EFFECT_##effect)

TEST(what_reads_or_raises_is_repeated) {
    CHECK(READS_OR_RISES, "SELECT next_ts(3)");
    CHECK(READS_OR_RISES, "SELECT finalize(5)");
    CHECK(READS_OR_RISES, "SELECT * FROM history.holds WHERE ts > 5");
    CHECK(READS_OR_RISES, "SHOW MEMBERS");
    CHECK(READS_OR_RISES, "EXPLAIN COMPACTION FOR a");
    CHECK(READS_OR_RISES, "ADVANCE COLLECTION a TO 5, b THROUGH 6");
    CHECK(READS_OR_RISES, "ADVANCE HOLD h TO 5");
    CHECK(READS_OR_RISES, "CLOSE COLLECTION a");
    CHECK(READS_OR_RISES, "FINISH WRITE 5");
    CHECK(SUBSCRIBES, "SUBSCRIBE TO a");
}

TEST(other_changes_are_not_repeated) {
    CHECK(UNREPEATABLE, "CREATE TIME DOMAIN d (TYPE DateTime64(3, 'Asia/Tokyo'))");
    CHECK(UNREPEATABLE, "ALTER HOLD h SET (TTL 5s)");
    CHECK(UNREPEATABLE, "ALTER CLUSTER TRANSFER LEADER");
    CHECK(UNREPEATABLE, "DROP SESSION 5");
    CHECK(UNREPEATABLE, "BIND 1 TO 2");
    CHECK(UNREPEATABLE, "CLAIM COLLECTION a, HOLD h");
    CHECK(UNREPEATABLE, "ADVANCE COLLECTION a TO 5, b FROM 5 TO 6 EPOCH 1");
    CHECK(UNREPEATABLE, "GRANT ALL ON CLUSTER TO r");
    CHECK(READS_OR_RISES, "BACKUP");
}

TEST(only_the_keyword_for_opens_a_write) {
    CHECK(UNREPEATABLE, "SELECT next_ts() FOR a");
    CHECK(READS_OR_RISES, "SELECT next_ts(1, 'forecast') -- for the report");
}

TEST(synonyms_change_the_session_alike) {
    CHECK(BEGINS, "BEGIN ACQUIRE READ HOLDS (a)");
    CHECK(BEGINS, "START TRANSACTION");
    CHECK(ENDS, "COMMIT");
    CHECK(ENDS, "END");
    CHECK(ENDS, "ROLLBACK");
    CHECK(ENDS, "ABORT");
    CHECK(SETS, "RESET ALL");
    CHECK(SETS, "; SET timeline = t");
    CHECK(SETS, "SET LOCAL idle_in_transaction_session_timeout = 5");
    CHECK(CREATES_TEMPORARY, "CREATE TEMP TIMELINE t");
}

TEST(a_newer_servers_statement_counts_as_far_as_it_is_understood) {
    CHECK(SETS, "SET novelty = on");
    CHECK(BEGINS, "BEGIN NOVELTY");
    CHECK(SUBSCRIBES, "SUBSCRIBE TO a WITH (NOVELTY)");
    CHECK(READS_OR_RISES, "SHOW NOVELTIES");
    CHECK(CREATES_TEMPORARY, "CREATE TEMPORARY NOVELTY n");
    CHECK(UNREPEATABLE, "SELECT next_ts(1, 't', novelty) FOR a");
    CHECK(UNREPEATABLE, "NOVELTY");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_reads_or_raises_is_repeated),
        cmocka_unit_test(other_changes_are_not_repeated),
        cmocka_unit_test(only_the_keyword_for_opens_a_write),
        cmocka_unit_test(synonyms_change_the_session_alike),
        cmocka_unit_test(a_newer_servers_statement_counts_as_far_as_it_is_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

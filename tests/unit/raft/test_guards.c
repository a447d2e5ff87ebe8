/* A guard's scenario runs twice: with the guard, and without it, when libraft's fault must show.
 * The other scenarios are faults of other versions of libraft, or have no defined outcome
 * unguarded. */
#include "raft/storage/record.h"
#include "script.h"
#include "unit.h"

/* `a` stores entry 2 from a leader that never commits it. */
static struct script *open_with_stale_entry(const char *sabotage) {
    struct script *script = script_open(sabotage);
    script_append(script, script->b, script->a,
                  (struct append){.term = 2, .previous_index = 1, .previous_term = 1, .count = 1});
    script_settle(script);
    return script;
}

/* The disk of `a` hangs on entry 2. */
static struct script *open_with_unwritten_entry(const char *sabotage) {
    struct script *script = script_open(sabotage);
    struct append append = {.term = 2, .previous_index = 1, .previous_term = 1};
    script_append(script, script->b, script->a, append);
    script->a->host->disk.hung = true;
    append.count = 1;
    script_append(script, script->b, script->a, append);
    return script;
}

/* The next leader has committed another entry 2, and its heartbeat vouches only for entry 1. */
TEST(a_stale_tail_is_neither_acknowledged_nor_applied) {
    struct script *script = open_with_stale_entry(NULL);
    script_append(
        script, script->c, script->a,
        (struct append){.term = 3, .previous_index = 1, .previous_term = 1, .commit_index = 2});
    struct tl_message result = script_take(script, script->c, TL_MESSAGE_APPEND_RESULT);
    assert_int_equal(result.result.rejected, 0);
    assert_int_equal(result.result.last_index, 1);
    assert_int_equal(script->a->applied, 0);
    script_close(script);
}

/* Figure 8 of the Raft paper: `a` leads term 4 and copies its entry of term 2 to `b`. Then `c`,
 * which holds an entry of term 3 there, wins with b's vote and overwrites it. */
TEST(an_entry_of_an_older_term_is_not_committed_by_counting) {
    struct script *script = open_with_stale_entry(NULL);
    script_append(script, script->c, script->a,
                  (struct append){.term = 3, .previous_index = 2, .previous_term = 3});
    assert_int_equal(script_elect(script), 4);
    script_settle(script);
    script_acknowledge(script, 2);
    assert_int_equal(script->a->applied, 0);
    script_append(script, script->c, script->a,
                  (struct append){.term = 5, .previous_index = 1, .previous_term = 1, .count = 1});
    script_settle(script);
    assert_null(tl_replica_failure(script->a->replica));
    script_close(script);
}

/* The library appends a barrier entry itself only after an uncommitted one. */
static bool serves_before_its_first_commit(const char *sabotage, bool uncommitted) {
    struct script *script = uncommitted ? open_with_stale_entry(sabotage) : script_open(sabotage);
    script_elect(script);
    script_settle(script);
    script_say(script, script->b, script->a, script_answer(script));
    bool serves = member_epoch(script->a) != 0;
    script_acknowledge(script, 2 + uncommitted);
    assert_int_not_equal(member_epoch(script->a), 0);
    assert_int_equal(script->a->applied, uncommitted);
    script_close(script);
    return serves;
}

TEST(barrier_lets_no_leader_epoch_begin_before_an_entry_of_its_term_is_applied) {
    for (int uncommitted = 0; uncommitted < 2; uncommitted++) {
        assert_false(serves_before_its_first_commit(NULL, uncommitted));
        assert_true(serves_before_its_first_commit("barrier", uncommitted));
    }
}

/* While `a` writes b's entry 2, `c` sends another entry 2, whose write never ends. */
static bool acknowledges_by_another_entrys_write(const char *sabotage) {
    struct script *script = script_open(sabotage);
    struct tl_sim_disk *disk = &script->a->host->disk;
    struct append append = {.term = 2, .previous_index = 1, .previous_term = 1};
    script_append(script, script->b, script->a, append);
    disk->sync = (struct tl_sim_range){50 * MS, 50 * MS};
    append.count = 1;
    script_append(script, script->b, script->a, append);
    disk->sync = (struct tl_sim_range){MS, MS};
    append.term = 3;
    script_append(script, script->c, script->a, append);
    while (tl_sim_disk_find(disk, TL_KEY_LOG + 2) == NULL) {
        assert_true(tl_sim_step(script->cluster->sim, script->cluster->sim->now_ns + SECOND));
    }
    disk->hung = true;
    script_settle(script);
    uint64_t index = script_take(script, script->c, TL_MESSAGE_APPEND_RESULT).result.last_index;
    script_close(script);
    return index == 2;
}

TEST(write_barrier_holds_messages_during_a_write) {
    assert_false(acknowledges_by_another_entrys_write(NULL));
    assert_true(acknowledges_by_another_entrys_write("gate"));
}

/* While `a` writes b's entry 2, it hears from `c`, whose entry 2 is another. */
TEST(a_write_is_not_acknowledged_to_the_next_leader) {
    struct script *script = script_open(NULL);
    script_append(script, script->c, script->a,
                  (struct append){.term = 2, .previous_index = 1, .previous_term = 1});
    script->a->host->disk.sync = (struct tl_sim_range){5 * MS, 5 * MS};
    script_append(script, script->b, script->a,
                  (struct append){.term = 3, .previous_index = 1, .previous_term = 1, .count = 1});
    script_append(script, script->c, script->a,
                  (struct append){.term = 4, .previous_index = 2, .previous_term = 4});
    cluster_run(script->cluster, 50 * MS);
    struct tl_message result = script_take(script, script->c, TL_MESSAGE_APPEND_RESULT);
    assert_int_equal(result.term, 4);
    assert_int_equal(result.result.rejected, 2);
    script_close(script);
}

TEST(no_campaign_rests_on_an_unwritten_entry) {
    struct script *script = open_with_unwritten_entry(NULL);
    cluster_run(script->cluster, SECOND);
    assert_int_equal(script_take(script, script->b, TL_MESSAGE_VOTE).kind, 0);
    script_close(script);
}

/* `a` hands over to `b`, and `c` asks for its vote first. */
TEST(a_transfer_brings_no_second_vote_in_a_term) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    struct tl_fault fault;
    assert_true(tl_replica_transfer(script->a->replica, script->b->host->address, &fault));
    struct tl_message request = {
        .kind = TL_MESSAGE_VOTE,
        .term = term + 1,
        .campaign = {.last_index = 2, .last_term = term, .disrupt_leader = true},
    };
    script_say(script, script->c, script->a, request);
    script_say(script, script->b, script->a, request);
    assert_true(script_take(script, script->c, TL_MESSAGE_VOTE_RESULT).ballot.granted);
    assert_false(script_take(script, script->b, TL_MESSAGE_VOTE_RESULT).ballot.granted);
    script_close(script);
}

/* `b` may lead term 3 by the time that the answer reaches it. */
TEST(a_message_of_an_earlier_term_is_answered_with_the_term_alone) {
    struct script *script = open_with_stale_entry(NULL);
    script_append(script, script->b, script->a,
                  (struct append){.term = 3, .previous_index = 2, .previous_term = 2});
    script_append(script, script->b, script->a, (struct append){.term = 2});
    struct tl_message result = script_take(script, script->b, TL_MESSAGE_APPEND_RESULT);
    assert_int_equal(result.term, 3);
    assert_int_equal(result.result.rejected, 0);
    assert_int_equal(result.result.last_index, 0);
    script_close(script);
}

TEST(a_leader_ignores_another_of_its_own_term) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    script_append(script, script->c, script->a, (struct append){term, 2, term, .count = 1});
    script_settle(script);
    assert_int_equal(script_take(script, script->c, TL_MESSAGE_APPEND_RESULT).kind, 0);
    assert_null(tl_sim_disk_find(&script->a->host->disk, TL_KEY_LOG + 3));
    assert_int_not_equal(member_epoch(script->a), 0);
    script_close(script);
}

/* As `a` tells it when it comes to lead. */
static uint64_t commit_index_after_short_append(const char *sabotage) {
    struct script *script = script_open(sabotage);
    script_append(script, script->b, script->a, (struct append){2, 1, 1, 3, .count = 2});
    script_settle(script);
    script_append(script, script->b, script->a, (struct append){2, 1, 1, .commit_index = 5});
    script_elect(script);
    uint64_t index = script_take(script, script->b, TL_MESSAGE_APPEND).append.commit_index;
    script_close(script);
    return index;
}

TEST(commit_floor_keeps_the_commit_index_from_falling) {
    assert_int_equal(commit_index_after_short_append(NULL), 3);
    assert_int_equal(commit_index_after_short_append("commit_floor"), 1);
}

static void reject(struct script *script, uint64_t index) {
    script_say(script, script->b, script->a,
               (struct tl_message){TL_MESSAGE_APPEND_RESULT, .term = member_status(script->a).term,
                                   .result = {index, index - 1}});
}

/* `b` has entry 2 and lacks entry 3. Then comes a rejection from when it lacked entry 2. */
static bool sends_entries_after_stale_rejection(const char *sabotage) {
    struct script *script = script_open(sabotage);
    script_crown(script);
    tl_replica_propose(script->a->replica, TL_STR("third"));
    script_settle(script);
    reject(script, 3);
    reject(script, 2);
    script_acknowledge(script,
                       script_take(script, script->b, TL_MESSAGE_APPEND).append.previous_index);
    cluster_run(script->cluster, 200 * MS);
    struct tl_message append = script_take(script, script->b, TL_MESSAGE_APPEND);
    assert_int_equal(append.kind, TL_MESSAGE_APPEND);
    script_close(script);
    return append.append.count > 0;
}

TEST(stale_rejection_keeps_a_follower_supplied) {
    assert_true(sends_entries_after_stale_rejection(NULL));
    assert_false(sends_entries_after_stale_rejection("stale_rejection"));
}

static uint64_t term_after_late_pre_vote(const char *sabotage) {
    struct script *script = script_open(sabotage);
    script_say(script, script->b, script->a,
               (struct tl_message){TL_MESSAGE_VOTE_RESULT, .term = 2, .ballot = {true, true}});
    uint64_t term = member_status(script->a).term;
    script_close(script);
    return term;
}

TEST(stray_ballot_leaves_a_followers_term_alone) {
    assert_int_equal(term_after_late_pre_vote(NULL), 1);
    assert_int_equal(term_after_late_pre_vote("stray_ballot"), 2);
}

/* `c` has acknowledged nothing when `a` hands over to it. */
static bool asks_successor_once_it_has_caught_up(const char *sabotage) {
    struct script *script = script_open(sabotage);
    struct tl_message result = {TL_MESSAGE_APPEND_RESULT, .term = script_crown(script)};
    struct tl_fault fault;
    assert_true(tl_replica_transfer(script->a->replica, script->c->host->address, &fault));
    bool asked = false;
    while (result.result.last_index++ < 2) {
        script_say(script, script->c, script->a, result);
        asked = script_take(script, script->c, TL_MESSAGE_TIMEOUT_NOW).kind != 0;
    }
    script_close(script);
    return asked;
}

TEST(transfer_wait_hands_over_to_a_successor_that_was_behind) {
    assert_true(asks_successor_once_it_has_caught_up(NULL));
    assert_false(asks_successor_once_it_has_caught_up("transfer_wait"));
}

static int64_t slowest_commit_after_a_pause_ns(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 3);
    tl_sabotage(sabotage);
    struct member *leader = cluster_start(cluster);
    int64_t slowest_ns = 0;
    for (int i = 0; i < 10; i++) {
        cluster_run(cluster, 207 * MS);
        int64_t start_ns = cluster->sim->now_ns;
        tl_sim_wake(leader->host);
        cluster_commit(cluster, 1);
        slowest_ns = tl_max(slowest_ns, cluster->sim->now_ns - start_ns);
    }
    cluster_free(cluster);
    return slowest_ns;
}

TEST(contact_keeps_an_entry_from_waiting_for_a_heartbeat) {
    assert_true(slowest_commit_after_a_pause_ns(NULL) < 3 * MS);
    assert_true(slowest_commit_after_a_pause_ns("contact") > 20 * MS);
}

static int snapshots_sent_in_a_second(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 3);
    tl_sabotage(sabotage);
    cluster->snapshot_entries = 4;
    struct member *laggard = member_after(cluster_start(cluster), 1);
    member_crash(laggard);
    cluster_commit(cluster, 20);
    cluster_drop(cluster, TL_MESSAGE_SNAPSHOT);
    assert_true(member_start(laggard));
    cluster_run(cluster, SECOND);
    int count = cluster->dropped;
    cluster_free(cluster);
    return count;
}

TEST(snapshot_pace_gives_a_snapshot_time_to_arrive) {
    assert_int_equal(snapshots_sent_in_a_second(NULL), 1);
    assert_true(snapshots_sent_in_a_second("snapshot_pace") > 10);
}

/* The leader has missed acknowledgements, and repeats what `a` has since compacted. */
static bool takes_an_append_into_the_compacted_part(const char *sabotage) {
    struct script *script = script_open(sabotage);
    script->cluster->snapshot_entries = 4;
    member_crash(script->a);
    assert_true(member_start(script->a));
    script_append(script, script->b, script->a, (struct append){2, 1, 1, 21, .count = 20});
    script_settle(script);
    assert_int_equal(member_status(script->a).snapshot_index, 21);

    script_append(script, script->b, script->a, (struct append){2, 1, 1, 23, .count = 22});
    script_settle(script);
    struct tl_message result = script_take(script, script->b, TL_MESSAGE_APPEND_RESULT);
    bool taken = result.result.rejected == 0;
    assert_int_equal(result.result.last_index, taken ? 23 : 0);
    assert_int_equal(script->a->applied, taken ? 22 : 20);
    script_close(script);
    return taken;
}

TEST(skip_compacted_lets_a_repeated_append_through) {
    assert_true(takes_an_append_into_the_compacted_part(NULL));
    assert_false(takes_an_append_into_the_compacted_part("skip_compacted"));
}

/* `a` has the longer log and `b` the later term, and `c` is gone. */
static bool two_of_three_elect(const char *sabotage) {
    struct script *script = open_with_stale_entry(sabotage);
    assert_true(member_start(script->b));
    cluster_run(script->cluster, TL_PROMISE_MAX_NS);
    struct tl_message request = {
        .kind = TL_MESSAGE_VOTE, .term = 9, .campaign = {.last_index = 1, .last_term = 1}};
    script_say(script, script->c, script->b, request);
    cluster_run(script->cluster, 30 * SECOND);
    bool elected = script->cluster->epochs > 0;
    script_close(script);
    return elected;
}

TEST(pre_vote_term_lets_a_majority_elect) {
    assert_true(two_of_three_elect(NULL));
    assert_false(two_of_three_elect("pre_vote_term"));
}

static bool acknowledges_before_the_sync(const char *sabotage) {
    struct script *script = open_with_unwritten_entry(sabotage);
    script_settle(script);
    uint64_t index = script_take(script, script->b, TL_MESSAGE_APPEND_RESULT).result.last_index;
    script_close(script);
    return index == 2;
}

TEST(an_entry_is_acknowledged_only_once_durable) {
    assert_false(acknowledges_before_the_sync(NULL));
    assert_true(acknowledges_before_the_sync("sync"));
}

/* The last append says that entry 3 is of term 2, and the one before it brings one of term 3. */
TEST(appends_that_wait_together_cannot_make_terms_fall_along_the_log) {
    struct script *script = open_with_unwritten_entry(NULL);
    script_append(script, script->c, script->a, (struct append){3, 2, 2, .count = 1});
    struct tl_buf entry = {0};
    tl_put_entry(&entry, (struct tl_entry_view){2, TL_ENTRY_COMMAND, TL_STR("command")});
    script_say(script, script->c, script->a,
               (struct tl_message){TL_MESSAGE_APPEND, .term = 3, .append = {3, 2, 0, 1},
                                   .payload = tl_buf_str(&entry)});
    tl_buf_free(&entry);
    script->a->host->disk.hung = false;
    script_settle(script);
    assert_non_null(tl_sim_disk_find(&script->a->host->disk, TL_KEY_LOG + 3));
    assert_null(tl_sim_disk_find(&script->a->host->disk, TL_KEY_LOG + 4));
    script_close(script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stale_tail_is_neither_acknowledged_nor_applied),
        cmocka_unit_test(an_entry_of_an_older_term_is_not_committed_by_counting),
        cmocka_unit_test(barrier_lets_no_leader_epoch_begin_before_an_entry_of_its_term_is_applied),
        cmocka_unit_test(write_barrier_holds_messages_during_a_write),
        cmocka_unit_test(a_write_is_not_acknowledged_to_the_next_leader),
        cmocka_unit_test(no_campaign_rests_on_an_unwritten_entry),
        cmocka_unit_test(a_transfer_brings_no_second_vote_in_a_term),
        cmocka_unit_test(a_message_of_an_earlier_term_is_answered_with_the_term_alone),
        cmocka_unit_test(a_leader_ignores_another_of_its_own_term),
        cmocka_unit_test(commit_floor_keeps_the_commit_index_from_falling),
        cmocka_unit_test(stale_rejection_keeps_a_follower_supplied),
        cmocka_unit_test(stray_ballot_leaves_a_followers_term_alone),
        cmocka_unit_test(transfer_wait_hands_over_to_a_successor_that_was_behind),
        cmocka_unit_test(contact_keeps_an_entry_from_waiting_for_a_heartbeat),
        cmocka_unit_test(snapshot_pace_gives_a_snapshot_time_to_arrive),
        cmocka_unit_test(skip_compacted_lets_a_repeated_append_through),
        cmocka_unit_test(pre_vote_term_lets_a_majority_elect),
        cmocka_unit_test(an_entry_is_acknowledged_only_once_durable),
        cmocka_unit_test(appends_that_wait_together_cannot_make_terms_fall_along_the_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

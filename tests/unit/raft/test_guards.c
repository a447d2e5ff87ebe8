/* Each scenario runs twice: with its guard, and without it, when libraft's fault must show. */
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

struct clamp_outcome {
    uint64_t acknowledged;
    uint64_t applied;
};

/* The next leader has committed another entry 2, and its heartbeat vouches only for entry 1. */
static struct clamp_outcome heartbeat_before_stale_entry(const char *sabotage) {
    struct script *script = open_with_stale_entry(sabotage);
    script_append(
        script, script->c, script->a,
        (struct append){.term = 3, .previous_index = 1, .previous_term = 1, .commit_index = 2});
    struct tl_message result = script_take(script, script->c, TL_MESSAGE_APPEND_RESULT);
    assert_int_equal(result.result.rejected, 0);
    struct clamp_outcome outcome = {result.result.last_index, script->a->applied};
    script_close(script);
    return outcome;
}

TEST(clamp_keeps_a_stale_tail_from_being_acknowledged_or_applied) {
    struct clamp_outcome guarded = heartbeat_before_stale_entry(NULL);
    assert_int_equal(guarded.acknowledged, 1);
    assert_int_equal(guarded.applied, 0);
    struct clamp_outcome bare = heartbeat_before_stale_entry("clamp");
    assert_int_equal(bare.acknowledged, 2);
    assert_int_equal(bare.applied, 1);
}

/* Figure 8 of the Raft paper: `a` leads term 4 and copies its entry of term 2 to `b`. Then `c`,
 * which holds an entry of term 3 there, wins with b's vote and overwrites it. */
static bool applies_an_entry_that_is_overwritten(const char *sabotage) {
    struct script *script = open_with_stale_entry(sabotage);
    script_append(script, script->c, script->a,
                  (struct append){.term = 3, .previous_index = 2, .previous_term = 3});
    assert_int_equal(script_elect(script), 4);
    script_settle(script);
    script_acknowledge(script, 2);
    bool applied = script->a->applied == 1;
    script_append(script, script->c, script->a,
                  (struct append){.term = 5, .previous_index = 1, .previous_term = 1, .count = 1});
    script_settle(script);
    assert_int_equal(tl_replica_failure(script->a->replica) != NULL, applied);
    script_close(script);
    return applied;
}

TEST(barrier_keeps_an_older_term_from_being_committed_by_counting) {
    assert_false(applies_an_entry_that_is_overwritten(NULL));
    assert_true(applies_an_entry_that_is_overwritten("barrier"));
}

TEST(no_leader_epoch_begins_before_the_barrier_is_applied) {
    struct script *script = open_with_stale_entry(NULL);
    script_elect(script);
    script_settle(script);
    script_say(script, script->b, script->a, script_answer(script));
    assert_int_equal(member_epoch(script->a), 0);
    script_acknowledge(script, 3);
    assert_int_not_equal(member_epoch(script->a), 0);
    assert_int_equal(script->a->applied, 1);
    script_close(script);
}

/* While `a` writes b's entry 2, it hears from `c`, whose entry 2 is another. */
static bool acknowledges_to_the_wrong_leader(const char *sabotage) {
    struct script *script = script_open(sabotage);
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
    script_close(script);
    return result.result.rejected == 0 && result.result.last_index == 2;
}

static bool campaigns_on_an_unwritten_entry(const char *sabotage) {
    struct script *script = open_with_unwritten_entry(sabotage);
    cluster_run(script->cluster, SECOND);
    bool campaigned = script_take(script, script->b, TL_MESSAGE_VOTE).campaign.last_index == 2;
    script_close(script);
    return campaigned;
}

TEST(write_barrier_holds_messages_and_ticks_during_a_write) {
    assert_false(acknowledges_to_the_wrong_leader(NULL));
    assert_true(acknowledges_to_the_wrong_leader("gate"));
    assert_false(campaigns_on_an_unwritten_entry(NULL));
    assert_true(campaigns_on_an_unwritten_entry("gate"));
}

/* `a` hands over to `b`, and `c` asks for its vote first. */
static int votes_in_one_term(const char *sabotage) {
    struct script *script = script_open(sabotage);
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
    int votes = script_take(script, script->b, TL_MESSAGE_VOTE_RESULT).ballot.granted +
                script_take(script, script->c, TL_MESSAGE_VOTE_RESULT).ballot.granted;
    script_close(script);
    return votes;
}

TEST(vote_filter_allows_one_vote_in_a_term) {
    assert_int_equal(votes_in_one_term(NULL), 1);
    assert_int_equal(votes_in_one_term("vote_filter"), 2);
}

/* `a` has the longer log and `b` the later term, and `c` is gone. */
static bool two_of_three_elect(const char *sabotage) {
    struct script *script = open_with_stale_entry(sabotage);
    assert_true(member_start(script->b));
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clamp_keeps_a_stale_tail_from_being_acknowledged_or_applied),
        cmocka_unit_test(barrier_keeps_an_older_term_from_being_committed_by_counting),
        cmocka_unit_test(no_leader_epoch_begins_before_the_barrier_is_applied),
        cmocka_unit_test(write_barrier_holds_messages_and_ticks_during_a_write),
        cmocka_unit_test(vote_filter_allows_one_vote_in_a_term),
        cmocka_unit_test(pre_vote_term_lets_a_majority_elect),
        cmocka_unit_test(an_entry_is_acknowledged_only_once_durable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

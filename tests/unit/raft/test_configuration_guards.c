/* A guard's scenario runs twice: with the guard, and without it, when libraft's fault must show.
 * The other scenarios are faults of other versions of libraft, or have no defined outcome
 * unguarded. */
#include "script.h"
#include "unit.h"

/* The three first members, and `learners` more. */
static struct tl_configuration configuration_with(const struct script *script, size_t learners) {
    static const char *const addresses[] = {"d:1", "e:1"};
    struct tl_configuration conf = {0};
    for (size_t i = 0; i < TL_COUNT(script->ids); i++) {
        tl_configuration_add(&conf, script->ids[i], TL_MEMBER_VOTER,
                             tl_str_of(script->cluster->addresses[i]));
    }
    for (size_t i = 0; i < learners; i++) {
        tl_configuration_add(&conf, 100 + i, TL_MEMBER_LEARNER, tl_str_of(addresses[i]));
    }
    return conf;
}

static uint64_t term_before(uint64_t index) {
    return index == 2 ? 1 : 2;
}

/* `b` leads term 2, and has `a` store `commands` from `index` on, and then this configuration. */
static void store_with_change(struct script *script, uint64_t index, uint64_t commands,
                              struct tl_configuration conf) {
    struct tl_buf bytes = {0};
    struct tl_buf data = {0};
    for (uint64_t i = 0; i < commands; i++) {
        tl_put_entry(&bytes, (struct tl_entry_view){2, TL_ENTRY_COMMAND, TL_STR("command")});
    }
    tl_configuration_to_entry(&data, &conf);
    tl_put_entry(&bytes, (struct tl_entry_view){2, TL_ENTRY_CONFIGURATION, tl_buf_str(&data)});
    script_say(script, script->b, script->a,
               (struct tl_message){.kind = TL_MESSAGE_APPEND,
                                   .term = 2,
                                   .append = {index - 1, term_before(index), 0, commands + 1},
                                   .payload = tl_buf_str(&bytes)});
    script_settle(script);
    assert_int_equal(member_status(script->a).member_count, conf.count);
    tl_buf_free(&data);
    tl_buf_free(&bytes);
}

static void store_change(struct script *script, uint64_t index, struct tl_configuration conf) {
    store_with_change(script, index, 0, conf);
}

static void store(struct script *script, struct append append) {
    script_append(script, append.term == 2 ? script->b : script->c, script->a, append);
    script_settle(script);
}

/* `c` leads term 3, and has a command at `index`. Ends the script. */
static size_t members_after_overwriting(struct script *script, uint64_t index) {
    store(script, (struct append){3, index - 1, term_before(index), .count = 1});
    assert_int_equal(script_take(script, script->c, TL_MESSAGE_APPEND_RESULT).result.last_index,
                     index);
    size_t count = member_status(script->a).member_count;
    script_close(script);
    return count;
}

static void restart(struct script *script) {
    script->cluster->snapshot_entries = 4;
    member_crash(script->a);
    assert_true(member_start(script->a));
}

TEST(a_configuration_that_was_loaded_can_be_rolled_back) {
    struct script *script = script_open(NULL);
    store_change(script, 2, configuration_with(script, 1));
    restart(script);
    assert_int_equal(members_after_overwriting(script, 2), 3);
}

static size_t overwrite_after_command(const char *sabotage) {
    struct script *script = script_open(sabotage);
    store_with_change(script, 2, 1, configuration_with(script, 1));
    return members_after_overwriting(script, 3);
}

TEST(configuration_index_lets_one_from_the_end_of_an_append_be_rolled_back) {
    assert_int_equal(overwrite_after_command(NULL), 3);
    assert_int_equal(overwrite_after_command("roster_index"), 4);
}

static size_t overwrite_second_of_two(const char *sabotage) {
    struct script *script = script_open(sabotage);
    store_change(script, 2, configuration_with(script, 1));
    store_change(script, 3, configuration_with(script, 2));
    return members_after_overwriting(script, 3);
}

TEST(configuration_rollback_keeps_the_configuration_that_remains_in_the_log) {
    assert_int_equal(overwrite_second_of_two(NULL), 4);
    assert_int_equal(overwrite_second_of_two("roster_rollback"), 3);
}

/* The second shows that the first was committed. */
TEST(a_leader_that_lacks_the_first_of_two_configurations_stops_the_node) {
    struct script *script = script_open(NULL);
    store_change(script, 2, configuration_with(script, 1));
    store_change(script, 3, configuration_with(script, 2));
    store(script, (struct append){3, 1, 1, .count = 1});
    const char *failure = tl_replica_failure(script->a->replica);
    assert_true(failure != NULL && strstr(failure, "committed entries are gone") != NULL);
    script_close(script);
}

TEST(configuration_rollback_reaches_a_configuration_that_was_compacted) {
    struct script *script = script_open(NULL);
    restart(script);
    store(script, (struct append){2, 1, 1, .commit_index = 9, .count = 8});
    assert_int_equal(member_status(script->a).snapshot_index, 9);
    store_change(script, 10, configuration_with(script, 1));
    assert_int_equal(members_after_overwriting(script, 10), 3);
}

TEST(a_snapshot_holds_no_uncommitted_configuration) {
    struct script *script = script_open(NULL);
    restart(script);
    store(script, (struct append){2, 1, 1, .count = 8});
    store_change(script, 10, configuration_with(script, 1));
    store(script, (struct append){2, 10, 2, .commit_index = 9});
    assert_int_equal(member_status(script->a).snapshot_index, 9);
    restart(script);
    assert_int_equal(members_after_overwriting(script, 10), 3);
}

/* `leader` leads term 3, and its snapshot has the three first members. It is not yet stored. */
static void begin_install(struct script *script, const struct member *leader) {
    struct tl_snapshot_view snapshot = {10, 3, 1, configuration_with(script, 0), TL_STR("\0\0\0")};
    struct tl_buf bytes = {0};
    tl_put_snapshot(&bytes, &snapshot);
    script_say(script, leader, script->a,
               (struct tl_message){TL_MESSAGE_SNAPSHOT, .term = 3, .payload = tl_buf_str(&bytes)});
    tl_buf_free(&bytes);
}

TEST(a_configuration_that_a_snapshot_replaced_is_forgotten) {
    struct script *script = script_open(NULL);
    restart(script);
    store_change(script, 2, configuration_with(script, 1));
    begin_install(script, script->c);
    script_settle(script);
    store(script, (struct append){3, 10, 3, .commit_index = 18, .count = 8});
    assert_int_equal(member_status(script->a).snapshot_index, 18);
    assert_int_equal(member_status(script->a).member_count, 3);
    script_close(script);
}

TEST(a_removal_that_a_snapshot_is_replacing_is_not_announced) {
    struct script *script = script_open(NULL);
    struct tl_configuration without_c = configuration_with(script, 0);
    without_c.count--;
    store_change(script, 2, without_c);
    begin_install(script, script->b);
    script_say(script, script->c, script->a,
               (struct tl_message){TL_MESSAGE_VOTE, .term = 4, .campaign = {1, 1, false, false}});
    assert_int_equal(script->a->restores, 0);
    script_settle(script);
    assert_int_equal(script->a->restores, 1);
    assert_int_equal(script_take(script, script->c, TL_MESSAGE_REMOVED).kind, 0);
    script_close(script);
}

/* `c` has entry 3, which promotes `a`. */
static bool learner_grants_vote(const char *sabotage) {
    struct script *script = script_open(sabotage);
    struct tl_configuration conf = configuration_with(script, 0);
    conf.members[0].role = TL_MEMBER_LEARNER;
    store_change(script, 2, conf);
    cluster_run(script->cluster, SECOND);
    script_say(script, script->c, script->a,
               (struct tl_message){TL_MESSAGE_VOTE, .term = 3, .campaign = {3, 2, false, false}});
    script_settle(script);
    bool granted = script_take(script, script->c, TL_MESSAGE_VOTE_RESULT).ballot.granted;
    cluster_run(script->cluster, 2 * SECOND);
    assert_int_equal(script_take(script, script->c, TL_MESSAGE_VOTE).kind, 0);
    script_close(script);
    return granted;
}

TEST(learner_vote_elects_a_leader_who_knows_of_the_promotion) {
    assert_true(learner_grants_vote(NULL));
    assert_false(learner_grants_vote("learner_vote"));
    assert_false(learner_grants_vote("learner_timeout"));
}

/* So a learner is never promoted. It also checks the padding of every configuration. */
static bool drop_answers(void *context, size_t from, size_t to, struct tl_str bytes) {
    (void)context;
    (void)from;
    (void)to;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    struct tl_reader in = {.rest = message.payload};
    while (message.kind == TL_MESSAGE_APPEND && in.rest.size > 0) {
        struct tl_entry_view entry = tl_get_entry(&in);
        struct tl_configuration conf;
        size_t at = entry.type == TL_ENTRY_CONFIGURATION
                        ? tl_configuration_from_entry(&conf, entry.data)
                        : SIZE_MAX;
        for (; at < entry.data.size; at++) {
            assert_int_equal(entry.data.data[at], 0);
        }
    }
    return message.kind != TL_MESSAGE_ACK;
}

static bool diverges_when_sole_voter_loses_an_entry(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 2);
    tl_sabotage(sabotage);
    cluster->initial_size = 1;
    cluster->sim->network.tap = drop_answers;
    struct member *sole = cluster_start(cluster);
    cluster_run(cluster, SECOND);
    sole->host->disk.hung = true;
    cluster->proposing = true;
    cluster_run(cluster, 10 * MS);
    cluster->proposing = false;
    member_crash(sole);
    sole->host->disk.hung = false;
    cluster_start(cluster);
    cluster_run(cluster, SECOND);
    cluster_commit(cluster, 1);
    cluster_run(cluster, SECOND);
    bool diverged = sole->digest != cluster->members[1].digest;
    assert_int_equal(cluster->violation != NULL, diverged);
    cluster->violation = NULL;
    cluster_free(cluster);
    return diverged;
}

TEST(sole_term_keeps_a_learner_from_applying_a_lost_entry) {
    assert_false(diverges_when_sole_voter_loses_an_entry(NULL));
    assert_true(diverges_when_sole_voter_loses_an_entry("sole_term"));
}

/* `a` is the sole voter, and a follower in term 2. */
static uint64_t term_of_sole_voter_after_its_timeout(const char *sabotage) {
    struct script *script = script_open(sabotage);
    struct tl_configuration conf = configuration_with(script, 0);
    conf.members[1].role = conf.members[2].role = TL_MEMBER_LEARNER;
    store_change(script, 2, conf);
    cluster_run(script->cluster, 450 * MS);
    assert_int_not_equal(member_epoch(script->a), 0);
    uint64_t term = member_status(script->a).term;
    script_close(script);
    return term;
}

TEST(sole_term_holds_for_a_voter_that_has_stepped_down) {
    assert_int_equal(term_of_sole_voter_after_its_timeout(NULL), 3);
    assert_int_equal(term_of_sole_voter_after_its_timeout("sole_term"), 2);
}

static bool drop_appends(void *context, size_t from, size_t to, struct tl_str bytes) {
    const struct member *member = context;
    (void)from;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    return to != member->host->number || message.kind != TL_MESSAGE_APPEND;
}

/* No append reaches the node that replaces a member. */
static bool credits_a_copy_with_the_former_log(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct member *copy = member_after(leader, 1);
    cluster_commit(cluster, 10);
    member_keep_copy(copy);
    member_put_back(copy);
    tl_sabotage(sabotage);
    cluster->sim->network.tap = drop_appends;
    cluster->sim->network.tap_context = copy;
    assert_true(member_start(copy));
    cluster_run(cluster, 2 * SECOND);
    struct tl_member_state state = member_as_listed(leader, copy);
    assert_false(state.votes);
    cluster_free(cluster);
    return state.lag < 10;
}

TEST(configuration_progress_credits_a_new_member_with_nothing) {
    assert_false(credits_a_copy_with_the_former_log(NULL));
    assert_true(credits_a_copy_with_the_former_log("roster_progress"));
}

static void present(struct script *script, enum tl_message_kind kind, uint64_t id) {
    struct tl_configuration node = {0};
    struct tl_buf bytes = {0};
    tl_configuration_add(&node, id, TL_MEMBER_VOTER, TL_STR("d:1"));
    tl_put_configuration(&bytes, &node);
    script_say(script, script->b, script->a,
               (struct tl_message){kind, .from = id, .payload = tl_buf_str(&bytes)});
    tl_buf_free(&bytes);
    script_settle(script);
}

/* An admission keeps the number of members, so the library is shown another, whose id is 1. */
TEST(a_stranger_cannot_answer_for_the_idle_member) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    present(script, TL_MESSAGE_JOIN, 101);
    script_say(script, script->b, script->a, script_answer(script));
    script_acknowledge(script, 3);
    present(script, TL_MESSAGE_JOIN, 101);
    assert_int_equal(member_status(script->a).member_count, 4);

    present(script, TL_MESSAGE_INTRODUCTION, 1);
    script_say(script, script->b, script->a,
               (struct tl_message){TL_MESSAGE_APPEND_RESULT, .from = 1, .term = term,
                                   .result.last_index = 1});
    assert_int_not_equal(member_epoch(script->a), 0);
    script_close(script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_configuration_that_was_loaded_can_be_rolled_back),
        cmocka_unit_test(configuration_index_lets_one_from_the_end_of_an_append_be_rolled_back),
        cmocka_unit_test(configuration_rollback_keeps_the_configuration_that_remains_in_the_log),
        cmocka_unit_test(a_leader_that_lacks_the_first_of_two_configurations_stops_the_node),
        cmocka_unit_test(configuration_rollback_reaches_a_configuration_that_was_compacted),
        cmocka_unit_test(a_snapshot_holds_no_uncommitted_configuration),
        cmocka_unit_test(a_configuration_that_a_snapshot_replaced_is_forgotten),
        cmocka_unit_test(a_removal_that_a_snapshot_is_replacing_is_not_announced),
        cmocka_unit_test(learner_vote_elects_a_leader_who_knows_of_the_promotion),
        cmocka_unit_test(sole_term_keeps_a_learner_from_applying_a_lost_entry),
        cmocka_unit_test(sole_term_holds_for_a_voter_that_has_stepped_down),
        cmocka_unit_test(configuration_progress_credits_a_new_member_with_nothing),
        cmocka_unit_test(a_stranger_cannot_answer_for_the_idle_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Each scenario runs twice: with its guard, and without it, when libraft's fault must show. */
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

/* `b` leads term 2, and has `a` store this configuration. */
static void store_change(struct script *script, uint64_t index, struct tl_configuration conf) {
    struct tl_buf bytes = {0};
    struct tl_buf data = {0};
    tl_configuration_to_entry(&data, &conf);
    tl_put_entry(&bytes, (struct tl_entry_view){2, TL_ENTRY_CONFIGURATION, tl_buf_str(&data)});
    script_say(script, script->b, script->a,
               (struct tl_message){.kind = TL_MESSAGE_APPEND,
                                   .term = 2,
                                   .append = {index - 1, term_before(index), 0, 1},
                                   .payload = tl_buf_str(&bytes)});
    script_settle(script);
    assert_int_equal(member_status(script->a).member_count, conf.count);
    tl_buf_free(&data);
    tl_buf_free(&bytes);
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

static size_t overwrite_after_restart(const char *sabotage) {
    struct script *script = script_open(sabotage);
    store_change(script, 2, configuration_with(script, 1));
    restart(script);
    return members_after_overwriting(script, 2);
}

TEST(configuration_restart_lets_a_loaded_configuration_be_rolled_back) {
    assert_int_equal(overwrite_after_restart(NULL), 3);
    assert_int_equal(overwrite_after_restart("roster_restart"), 4);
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

/* Without the guard the library follows a null pointer here. */
TEST(configuration_rollback_reaches_a_configuration_that_was_compacted) {
    struct script *script = script_open(NULL);
    restart(script);
    store(script, (struct append){2, 1, 1, .commit_index = 9, .count = 8});
    assert_int_equal(member_status(script->a).snapshot_index, 9);
    store_change(script, 10, configuration_with(script, 1));
    assert_int_equal(members_after_overwriting(script, 10), 3);
}

static size_t overwrite_after_snapshot_is_due(const char *sabotage) {
    struct script *script = script_open(sabotage);
    restart(script);
    store(script, (struct append){2, 1, 1, .count = 8});
    store_change(script, 10, configuration_with(script, 1));
    store(script, (struct append){2, 10, 2, .commit_index = 9});
    return members_after_overwriting(script, 10);
}

TEST(configuration_snapshot_keeps_an_uncommitted_configuration_out) {
    assert_int_equal(overwrite_after_snapshot_is_due(NULL), 3);
    assert_int_equal(overwrite_after_snapshot_is_due("roster_snapshot"), 4);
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

static uint64_t snapshot_index_after_install(const char *sabotage) {
    struct script *script = script_open(sabotage);
    restart(script);
    store_change(script, 2, configuration_with(script, 1));
    begin_install(script, script->c);
    script_settle(script);
    store(script, (struct append){3, 10, 3, .commit_index = 18, .count = 8});
    uint64_t index = member_status(script->a).snapshot_index;
    script_close(script);
    return index;
}

TEST(configuration_install_forgets_a_configuration_that_a_snapshot_replaced) {
    assert_int_equal(snapshot_index_after_install(NULL), 18);
    assert_int_equal(snapshot_index_after_install("roster_install"), 10);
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
    bool diverged = sole->digest != cluster->members[1].digest;
    cluster_free(cluster);
    return diverged;
}

TEST(sole_term_keeps_a_learner_from_applying_a_lost_entry) {
    assert_false(diverges_when_sole_voter_loses_an_entry(NULL));
    assert_true(diverges_when_sole_voter_loses_an_entry("sole_term"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(configuration_restart_lets_a_loaded_configuration_be_rolled_back),
        cmocka_unit_test(configuration_rollback_keeps_the_configuration_that_remains_in_the_log),
        cmocka_unit_test(configuration_rollback_reaches_a_configuration_that_was_compacted),
        cmocka_unit_test(configuration_snapshot_keeps_an_uncommitted_configuration_out),
        cmocka_unit_test(configuration_install_forgets_a_configuration_that_a_snapshot_replaced),
        cmocka_unit_test(a_removal_that_a_snapshot_is_replacing_is_not_announced),
        cmocka_unit_test(learner_vote_elects_a_leader_who_knows_of_the_promotion),
        cmocka_unit_test(sole_term_keeps_a_learner_from_applying_a_lost_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Joining, promotion and removal, on simulated replicas. */
#include "cluster.h"
#include "unit.h"

/* Three first members run, and the other members are down. */
static struct member *start_first_members(struct cluster *cluster) {
    cluster->initial_size = 3;
    for (size_t i = 0; i < cluster->initial_size; i++) {
        assert_true(member_start(&cluster->members[i]));
    }
    struct member *leader = cluster_await_leader(cluster, NULL);
    cluster_commit(cluster, 1);
    return leader;
}

static struct member *first_member_after(const struct member *member, size_t distance) {
    return &member->cluster->members[(member->host->number + distance) % 3];
}

static struct tl_wall_clocks clocks_of(const struct member *leader) {
    struct tl_wall_clocks clocks;
    tl_replica_wall_clocks(leader->replica, &clocks);
    return clocks;
}

static bool withhold_snapshot(void *context, size_t from, size_t to, struct tl_str bytes) {
    (void)context;
    (void)from;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    return to != 3 || message.kind != TL_MESSAGE_SNAPSHOT;
}

TEST(a_learner_counts_for_nothing_until_it_has_caught_up) {
    struct cluster *cluster = cluster_new(1, 4);
    cluster->snapshot_entries = 4;
    struct member *leader = start_first_members(cluster);
    struct member *learner = &cluster->members[3];
    cluster_commit(cluster, 20);
    cluster->sim->network.tap = withhold_snapshot;
    assert_true(member_start(learner));
    cluster_run(cluster, 2 * SECOND);
    assert_true(member_as_listed(leader, learner).reachable);
    assert_false(member_as_listed(leader, learner).votes);
    assert_int_equal(clocks_of(leader).count, 3);

    member_crash(first_member_after(leader, 1));
    member_crash(first_member_after(leader, 2));
    uint64_t round = tl_replica_request_read_index(leader->replica);
    cluster_run(cluster, 100 * MS);
    assert_true(member_as_listed(leader, learner).round >= round);
    assert_true(tl_replica_confirmed_read_index(leader->replica) < round);

    member_crash(learner); /* with nothing in its log */
    cluster->sim->network.tap = NULL;
    cluster_start(cluster);
    cluster_run(cluster, 3 * SECOND);
    assert_int_equal(clocks_of(cluster_await_leader(cluster, NULL)).count, 4);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

TEST(a_removed_voter_confirms_nothing_and_is_listed_until_that_is_committed) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = start_first_members(cluster);
    struct member *gone = first_member_after(leader, 1);
    struct member *kept = first_member_after(leader, 2);
    cluster_run(cluster, 100 * MS);
    kept->host->disk.hung = true;
    assert_true(member_remove(leader, gone));
    cluster_run(cluster, 20 * MS);
    assert_true(member_as_listed(leader, gone).votes);
    assert_int_equal(clocks_of(leader).voters, 2);
    assert_int_equal(clocks_of(leader).count, 2);
    tl_sim_isolate(kept->host);
    uint64_t round = tl_replica_request_read_index(leader->replica);
    cluster_run(cluster, 100 * MS);
    assert_true(tl_replica_confirmed_read_index(leader->replica) < round);

    kept->host->disk.hung = false;
    tl_sim_heal(cluster->sim);
    uint64_t term = member_status(leader).term;
    cluster_run(cluster, 5 * SECOND);
    assert_contains(member_status(gone).waiting, "has been removed");
    assert_string_equal(member_status(gone).leader, leader->host->address);
    assert_int_equal(member_status(leader).term, term);
    assert_int_equal(cluster->epochs, 1);
    cluster_free(cluster);
}

/* The leader has yet to notice the crash. */
static bool serves_after_removal_beside_a_crash(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 3);
    tl_sabotage(sabotage);
    struct member *leader = start_first_members(cluster);
    cluster_run(cluster, 100 * MS);
    member_crash(first_member_after(leader, 1));
    assert_true(member_remove(leader, first_member_after(leader, 2)));
    cluster_run(cluster, 5 * SECOND);
    bool serves = member_epoch(leader) != 0;
    cluster_free(cluster);
    return serves;
}

TEST(a_removal_waits_for_a_fresh_answer_from_the_new_majority) {
    assert_true(serves_after_removal_beside_a_crash(NULL));
    assert_false(serves_after_removal_beside_a_crash("quorum_check"));
}

static bool absentee_follows_a_leader_that_joined_meanwhile(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 4);
    struct member *leader = start_first_members(cluster);
    struct member *absentee = first_member_after(leader, 1);
    struct member *newcomer = &cluster->members[3];
    member_crash(absentee);
    assert_true(member_start(newcomer));
    cluster_run(cluster, SECOND);
    assert_true(tl_replica_transfer(leader->replica, newcomer->host->address, &leader->fault));
    assert_ptr_equal(cluster_await_leader(cluster, leader), newcomer);
    cluster_commit(cluster, 1);
    tl_sabotage(sabotage);
    cluster_run(cluster, 10 * MS); /* for what was on its way to be lost */
    assert_true(member_start(absentee));
    cluster_run(cluster, 2 * SECOND);
    bool follows = cluster_in_step(cluster);
    cluster_free(cluster);
    return follows;
}

TEST(a_leader_introduces_itself_to_a_member_that_does_not_know_it) {
    assert_true(absentee_follows_a_leader_that_joined_meanwhile(NULL));
    assert_false(absentee_follows_a_leader_that_joined_meanwhile("introduction"));
}

TEST(a_tenth_member_is_refused) {
    struct cluster *cluster = cluster_new(1, 4);
    struct member *leader = start_first_members(cluster);
    static const char *const addresses[] = {"a:1", "b:1", "c:1", "d:1", "e:1", "f:1"};
    for (size_t i = 0; i < TL_COUNT(addresses); i++) {
        assert_true(tl_replica_invite(leader->replica, addresses[i], &leader->fault));
        assert_false(tl_replica_invite(leader->replica, "z:1", &leader->fault));
        assert_int_equal(leader->fault.code, TL_FAULT_IN_USE);
        cluster_run(cluster, 50 * MS);
    }
    assert_false(tl_replica_invite(leader->replica, "z:1", &leader->fault));
    assert_int_equal(leader->fault.code, TL_FAULT_LIMIT_EXCEEDED);
    assert_true(member_start(&cluster->members[3]));
    cluster_run(cluster, SECOND);
    assert_contains(member_status(&cluster->members[3]).waiting, "at most 9 members");
    cluster_free(cluster);
}

static void assert_refused(struct member *member, struct tl_replica_config config,
                           const char *cause) {
    config.address = config.address != NULL ? config.address : member->host->address;
    assert_false(member_start_with(member, config));
    assert_contains(member->fault.message, cause);
}

TEST(a_joined_directory_needs_a_sound_join) {
    struct cluster *cluster = cluster_new(1, 4);
    struct member *member = &cluster->members[3];
    start_first_members(cluster);
    cluster_start(cluster);
    cluster_run(cluster, SECOND);
    member_crash(member);
    assert_refused(member, (struct tl_replica_config){.join = "host3:6880,"}, "no other node");
    assert_refused(member, (struct tl_replica_config){.join = "a:1,b"}, "\"b\" is not");
    assert_refused(
        member,
        (struct tl_replica_config){.join = "a:1", .peers = cluster->addresses, .peer_count = 4},
        "give one");
    cluster_free(cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_learner_counts_for_nothing_until_it_has_caught_up),
        cmocka_unit_test(a_removed_voter_confirms_nothing_and_is_listed_until_that_is_committed),
        cmocka_unit_test(a_removal_waits_for_a_fresh_answer_from_the_new_majority),
        cmocka_unit_test(a_leader_introduces_itself_to_a_member_that_does_not_know_it),
        cmocka_unit_test(a_tenth_member_is_refused),
        cmocka_unit_test(a_joined_directory_needs_a_sound_join),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

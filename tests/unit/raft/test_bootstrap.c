/* Identities, and the bootstrap of a cluster. */
#include "cluster.h"
#include "raft/storage/record.h"
#include "unit.h"

static bool start_as(struct member *member, const char *address, const char *const *peers,
                     size_t peer_count) {
    struct tl_replica_config config = {
        .address = address, .peers = peers, .peer_count = peer_count};
    return member_start_with(member, config);
}

static void assert_invalid(const struct member *member, const char *cause) {
    assert_null(member->replica);
    assert_int_equal(member->fault.code, TL_FAULT_INVALID_ARGUMENT);
    assert_contains(member->fault.message, cause);
}

TEST(a_majority_waits_for_the_last_first_member) {
    struct cluster *cluster = cluster_new(1, 3);
    assert_true(member_start(&cluster->members[0]));
    assert_contains(member_status(&cluster->members[0]).waiting, "for host1:6880,host2:6880:");
    assert_true(member_start(&cluster->members[1]));
    cluster_run(cluster, 5 * SECOND);
    assert_int_equal(cluster->epochs, 0);
    assert_contains(member_status(&cluster->members[0]).waiting, "waiting for host2:6880:");
    assert_int_equal(member_status(&cluster->members[0]).member_count, 3);
    assert_null(member_status(cluster_start(cluster)).waiting);
    cluster_free(cluster);
}

TEST(bootstrap_survives_crashes_at_any_point) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct cluster *cluster = cluster_new(seed, 3);
        cluster->sim->network.loss_percent = 20;
        for (size_t i = 0; i < cluster->size; i++) {
            assert_true(member_start(&cluster->members[i]));
        }
        for (int crash = 0; crash < 4; crash++) {
            for (uint64_t steps = tl_sim_random(cluster->sim, 20); steps > 0; steps--) {
                tl_sim_step(cluster->sim, TL_NEVER);
            }
            struct member *victim = &cluster->members[tl_sim_random(cluster->sim, cluster->size)];
            member_crash(victim);
            assert_true(member_start(victim));
        }
        cluster->sim->network.loss_percent = 0;
        cluster_run(cluster, 2 * SECOND);
        cluster_commit(cluster, 1);
        cluster_run(cluster, SECOND);
        assert_true(cluster_in_step(cluster));
        cluster_free(cluster);
    }
}

TEST(emptied_members_take_no_part_even_as_a_majority) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *survivor = cluster_start(cluster);
    cluster_commit(cluster, 3);
    member_crash(survivor);
    for (size_t i = 1; i <= 2; i++) {
        member_wipe(member_after(survivor, i));
        assert_true(member_start(member_after(survivor, i)));
    }
    cluster_run(cluster, 2 * SECOND);
    assert_true(member_start(survivor));
    cluster_run(cluster, 5 * SECOND);
    assert_int_equal(cluster->epochs, 1);
    for (size_t i = 1; i <= 2; i++) {
        assert_contains(member_status(member_after(survivor, i)).waiting, "has lost its data");
        assert_null(tl_sim_disk_find(&member_after(survivor, i)->host->disk, TL_KEY_VOTE));
    }
    cluster_free(cluster);
}

static bool keep_last_unbootstrapped(void *context, size_t from, size_t to, struct tl_str bytes) {
    (void)context;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    struct tl_reader in = {.rest = message.payload};
    struct tl_configuration conf;
    tl_get_configuration(&in, &conf);
    return from != 0 || to != 2 ||
           (message.kind == TL_MESSAGE_HELLO && !tl_configuration_complete(&conf));
}

/* Member 2 has met everyone but never learnt of the bootstrap. Then member 1 is emptied. */
TEST(an_emptied_member_bootstraps_nothing_with_one_that_missed_the_bootstrap) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *members = cluster->members;
    cluster->sim->network.tap = keep_last_unbootstrapped;
    assert_true(member_start(&members[0]) && member_start(&members[2]));
    cluster_run(cluster, 10 * MS);
    assert_true(member_start(&members[1]));
    cluster_run(cluster, 10 * MS);
    cluster->sim->network.cut[1][2] = true;
    cluster_await_leader(cluster, NULL);
    assert_non_null(member_status(&members[2]).waiting);

    member_crash(&members[0]);
    member_wipe(&members[1]);
    assert_true(member_start(&members[1]));
    tl_sim_heal(cluster->sim);
    cluster_run(cluster, 5 * SECOND);
    assert_non_null(member_status(&members[1]).waiting);
    assert_non_null(member_status(&members[2]).waiting);
    cluster_free(cluster);
}

TEST(different_lists_are_reported_on_both_sides_until_one_is_corrected) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *members = cluster->members;
    assert_true(member_start(&members[0]));
    assert_true(start_as(&members[1], cluster->addresses[1], cluster->addresses + 1, 2));
    cluster_run(cluster, SECOND);
    assert_contains(member_status(&members[0]).waiting,
                    "host1:6880 was started with --peers host1:6880,host2:6880,");
    assert_contains(member_status(&members[1]).waiting,
                    "host0:6880 was started with --peers host0:6880,host1:6880,host2:6880,");
    member_crash(&members[1]);
    const char *reordered[] = {"host2:6880", "host0:6880", "host1:6880"};
    assert_true(start_as(&members[1], cluster->addresses[1], reordered, 3));
    cluster_start(cluster);
    cluster_free(cluster);
}

TEST(a_wrong_list_is_refused) {
    struct cluster *cluster = cluster_new(1, 1);
    struct member *only = &cluster->members[0];
    const char *many[] = {"a:1", "b:1", "c:1", "d:1", "e:1", "f:1", "g:1", "h:1", "i:1", "j:1"};
    start_as(only, "a:1", many, TL_COUNT(many));
    assert_invalid(only, "at most 9");
    start_as(only, "z:1", many, 3);
    assert_invalid(only, "does not list this node's own address, z:1");
    start_as(only, "a:1", (const char *[]){"a:1", "b:1", "a:1"}, 3);
    assert_invalid(only, "lists a:1 twice");
    start_as(only, "a:1", (const char *[]){"a:1", " b:1"}, 2);
    assert_invalid(only, "is not a member's address");
    assert_int_equal(only->host->disk.count, 0);
    cluster_free(cluster);
}

TEST(a_cluster_of_one_may_move_but_not_grow_by_peers) {
    struct cluster *cluster = cluster_new(1, 1);
    struct member *only = cluster_start(cluster);
    cluster_commit(cluster, 2);
    member_crash(only);
    start_as(only, "a:1", (const char *[]){"a:1", "b:1"}, 2);
    assert_invalid(only, "start it without --peers");
    assert_true(start_as(only, "elsewhere:1", NULL, 0));
    cluster_await_leader(cluster, NULL);
    assert_int_equal(only->applied, 2);
    assert_string_equal(member_status(only).leader, "elsewhere:1");
    assert_string_equal(member_status(only).members[0], "elsewhere:1");
    cluster_free(cluster);
}

/* Host 0 has bootstrapped a cluster alone, and the others have joined it. */
static struct cluster *grown_cluster(uint64_t seed, size_t initial_size, size_t size) {
    struct cluster *cluster = cluster_new(seed, size);
    cluster->initial_size = initial_size;
    cluster->claim_wait_ms = TL_CLAIM_WAIT_MS;
    cluster_start(cluster);
    cluster_run(cluster, 5 * SECOND);
    cluster_commit(cluster, 3);
    return cluster;
}

static bool has_bootstrapped(struct member *member) {
    return tl_sim_disk_find(&member->host->disk, TL_KEY_VOTE) != NULL;
}

/* The first member leads, so the others have no leader when it comes back. */
TEST(an_emptied_first_member_does_not_bootstrap_a_second_cluster) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct cluster *cluster = grown_cluster(seed, 1, 3);
        struct member *first_member = &cluster->members[0];
        bool sabotaged = seed == 0;
        tl_sabotage(sabotaged ? "address_claim" : NULL);
        cluster_run(cluster, (int64_t)seed * 5 * MS);
        if (seed % 2 == 1) {
            member_crash(&cluster->members[1]); /* and they can elect none */
        }
        member_wipe(first_member);
        assert_true(member_start(first_member));
        cluster_run(cluster, 5 * SECOND);
        assert_int_equal(has_bootstrapped(first_member), sabotaged);
        assert_int_equal(member_epoch(first_member) != 0, sabotaged);
        assert_int_equal(member_says(first_member, "member remove host0:6880"), !sabotaged);
        cluster_free(cluster);
    }
}

TEST(a_claim_does_not_wait_for_an_election_timeout) {
    struct cluster *cluster = grown_cluster(1, 1, 2);
    struct member *first_member = &cluster->members[0];
    struct member *other = &cluster->members[1];
    member_crash(other);
    assert_true(member_start_with(other, (struct tl_replica_config){.address = "host1:6880",
                                                                    .join = "host0:6880",
                                                                    .election_timeout_ms = 60000}));
    cluster_run(cluster, 10 * SECOND);
    assert_string_equal(member_status(other).leader, "host0:6880");
    member_wipe(first_member);
    assert_true(member_start(first_member));
    cluster_run(cluster, 5 * SECOND);
    assert_false(has_bootstrapped(first_member));
    cluster_free(cluster);
}

TEST(a_claimed_node_bootstraps_nothing_once_it_is_removed_and_then_joins) {
    struct cluster *cluster = grown_cluster(1, 1, 3);
    struct member *first_member = &cluster->members[0];
    member_wipe(first_member);
    assert_true(member_start(first_member));
    struct member *leader = cluster_await_leader(cluster, NULL);
    cluster_run(cluster, SECOND);
    assert_true(member_remove(leader, first_member));
    cluster_run(cluster, 100 * SECOND);
    assert_false(has_bootstrapped(first_member));
    member_crash(first_member);
    first_member->joins = true;
    assert_true(member_start(first_member));
    cluster_run(cluster, 3 * SECOND);
    assert_true(member_as_listed(leader, first_member).votes);
    cluster_free(cluster);
}

/* Only one of them is still a member, and that is enough to stop all three. */
TEST(emptied_first_members_do_not_bootstrap_a_second_cluster_together) {
    struct cluster *cluster = grown_cluster(1, 3, 5);
    for (size_t i = 1; i < 3; i++) {
        member_wipe(&cluster->members[i]);
        struct member *leader = cluster_await_leader(cluster, NULL);
        cluster_run(cluster, SECOND);
        assert_true(member_remove(leader, &cluster->members[i]));
        cluster_run(cluster, SECOND);
    }
    member_wipe(&cluster->members[0]);
    for (size_t i = 0; i < 3; i++) {
        assert_true(member_start(&cluster->members[i]));
    }
    cluster_run(cluster, 5 * SECOND);
    for (size_t i = 0; i < 3; i++) {
        assert_false(has_bootstrapped(&cluster->members[i]));
    }
    assert_true(member_says(&cluster->members[0], "has lost its data"));
    cluster_free(cluster);
}

TEST(first_members_that_are_emptied_one_by_one_found_a_new_cluster) {
    struct cluster *cluster = grown_cluster(1, 3, 3);
    for (size_t i = 0; i < 3; i++) {
        member_wipe(&cluster->members[i]);
        assert_true(member_start(&cluster->members[i]));
        cluster_run(cluster, SECOND);
    }
    assert_int_equal(cluster_await_leader(cluster, NULL)->applied, 0);
    cluster_free(cluster);
}

TEST(a_claim_that_comes_late_ends_the_second_cluster_for_good) {
    for (int64_t delay_s = 10; delay_s < 100; delay_s += 60) {
        struct cluster *cluster = grown_cluster(1, 1, 3);
        struct member *first_member = &cluster->members[0];
        member_wipe(first_member);
        tl_sim_isolate(first_member->host);
        cluster_run(cluster, SECOND); /* for what was on its way to be lost */
        assert_true(member_start(first_member));
        cluster_run(cluster, delay_s * SECOND);
        assert_int_not_equal(member_epoch(first_member), 0);
        tl_sim_heal(cluster->sim);
        for (int starts = 0; starts < 2; starts++) {
            cluster_run(cluster, SECOND);
            assert_int_equal(member_epoch(first_member), 0);
            assert_true(member_says(first_member, "had bootstrapped a second cluster"));
            member_crash(first_member);
            tl_sim_isolate(first_member->host);
            assert_true(member_start(first_member));
        }
        cluster_free(cluster);
    }
}

TEST(an_empty_node_remembers_a_claim_through_a_restart) {
    struct cluster *cluster = grown_cluster(1, 1, 3);
    struct member *first_member = &cluster->members[0];
    member_wipe(first_member);
    assert_true(member_start(first_member));
    cluster_run(cluster, SECOND);
    member_crash(first_member);
    tl_sim_isolate(first_member->host);
    assert_true(member_start(first_member));
    cluster_run(cluster, 5 * SECOND);
    assert_false(has_bootstrapped(first_member));
    assert_true(member_says(first_member, "has lost its data"));
    cluster_free(cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_majority_waits_for_the_last_first_member),
        cmocka_unit_test(bootstrap_survives_crashes_at_any_point),
        cmocka_unit_test(emptied_members_take_no_part_even_as_a_majority),
        cmocka_unit_test(an_emptied_member_bootstraps_nothing_with_one_that_missed_the_bootstrap),
        cmocka_unit_test(different_lists_are_reported_on_both_sides_until_one_is_corrected),
        cmocka_unit_test(a_wrong_list_is_refused),
        cmocka_unit_test(a_cluster_of_one_may_move_but_not_grow_by_peers),
        cmocka_unit_test(an_emptied_first_member_does_not_bootstrap_a_second_cluster),
        cmocka_unit_test(a_claim_does_not_wait_for_an_election_timeout),
        cmocka_unit_test(a_claimed_node_bootstraps_nothing_once_it_is_removed_and_then_joins),
        cmocka_unit_test(emptied_first_members_do_not_bootstrap_a_second_cluster_together),
        cmocka_unit_test(first_members_that_are_emptied_one_by_one_found_a_new_cluster),
        cmocka_unit_test(a_claim_that_comes_late_ends_the_second_cluster_for_good),
        cmocka_unit_test(an_empty_node_remembers_a_claim_through_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Elections happen when they should and not otherwise. All times here are simulated. */
#include "cluster.h"
#include "unit.h"

static void set_syncs(struct cluster *cluster, int64_t sync_ns, int64_t byte_ns) {
    for (size_t i = 0; i < cluster->size; i++) {
        cluster->members[i].host->disk.sync = (struct tl_sim_range){sync_ns, sync_ns};
        cluster->members[i].host->disk.byte_ns = byte_ns;
    }
}

TEST(slow_syncs_cause_no_election_and_do_not_slow_rounds) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster->snapshot_entries = 8;
    set_syncs(cluster, 50 * MS, 0);
    struct member *leader = cluster_start(cluster);
    uint64_t term = member_status(leader).term;
    cluster->proposing = true;
    cluster->reading = true;
    cluster_run(cluster, 20 * SECOND);
    assert_int_equal(cluster->epochs, 1);
    assert_int_equal(member_status(leader).term, term);
    assert_true(cluster->history_size > 250);
    assert_true(cluster->reads > 20000);
    cluster_free(cluster);
}

/* Each write and each transfer takes longer than the election timeout. */
TEST(large_entries_and_snapshots_cause_no_election) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster->entry_bytes = 10 * MIB;
    cluster->snapshot_bytes = 10 * MIB;
    cluster->sim->network.byte_ns = 50;
    set_syncs(cluster, 50 * MS, 40);
    struct member *leader = cluster_start(cluster);
    cluster_commit(cluster, 2);
    member_crash(member_after(leader, 1));
    cluster_commit(cluster, 3);
    assert_true(member_start(member_after(leader, 1)));
    cluster_run(cluster, 10 * SECOND);
    assert_int_equal(cluster->epochs, 1);
    assert_int_equal(member_epoch(leader), 1);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

TEST(one_slow_follower_keeps_up) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    member_after(leader, 1)->host->disk.sync = (struct tl_sim_range){50 * MS, 50 * MS};
    cluster_commit(cluster, 3000);
    cluster_run(cluster, 250 * MS);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

/* Returns how long it took. */
static int64_t replace_hung_leader(uint64_t seed) {
    struct cluster *cluster = cluster_new(seed, 3);
    struct member *old = cluster_start(cluster);
    old->host->disk.hung = true;
    tl_replica_propose(old->replica, TL_STR("stuck"));
    int64_t start_ns = cluster->sim->now_ns;
    struct member *heir = cluster_await_leader(cluster, old);
    int64_t taken_ns = cluster->sim->now_ns - start_ns;
    cluster_commit(cluster, 5);
    assert_int_equal(member_epoch(old), 0);
    assert_string_equal(member_status(old).leader, heir->host->address);
    old->host->disk.hung = false;
    cluster_run(cluster, SECOND);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
    return taken_ns;
}

/* A split vote costs another timeout. */
TEST(a_leader_whose_sync_hangs_is_replaced) {
    enum { RUNS = 50 };
    int quick = 0;
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        int64_t taken_ns = replace_hung_leader(seed);
        assert_true(taken_ns < 2 * SECOND);
        quick += taken_ns < SECOND;
    }
    assert_true(quick >= RUNS * 3 / 4);
}

TEST(a_leader_epoch_ends_when_hung_disks_leave_no_majority) {
    for (size_t first_hung = 0; first_hung < 2; first_hung++) {
        struct cluster *cluster = cluster_new(1, 3);
        struct member *leader = cluster_start(cluster);
        member_after(leader, first_hung)->host->disk.hung = true;
        member_after(leader, 2)->host->disk.hung = true;
        cluster->proposing = true;
        cluster_run(cluster, 1500 * MS);
        assert_int_equal(member_epoch(leader), 0);
        cluster_free(cluster);
    }
}

TEST(a_failover_takes_little_more_than_the_election_timeout) {
    enum { RUNS = 50 };
    int quick = 0;
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        struct cluster *cluster = cluster_new(seed, 3);
        struct member *old = cluster_start(cluster);
        cluster_run(cluster, tl_sim_between(cluster->sim, (struct tl_sim_range){MS, SECOND}));
        member_crash(old);
        int64_t start_ns = cluster->sim->now_ns;
        cluster_await_leader(cluster, old);
        quick += cluster->sim->now_ns - start_ns < 450 * MS;
        cluster_free(cluster);
    }
    assert_true(quick >= RUNS * 9 / 10);
}

TEST(a_follower_that_was_cut_off_disturbs_nobody) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    tl_sim_isolate(member_after(leader, 1)->host);
    cluster_run(cluster, 5 * SECOND);
    tl_sim_heal(cluster->sim);
    cluster_run(cluster, SECOND);
    assert_int_equal(member_epoch(leader), 1);
    assert_int_equal(cluster->epochs, 1);
    cluster_free(cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_syncs_cause_no_election_and_do_not_slow_rounds),
        cmocka_unit_test(large_entries_and_snapshots_cause_no_election),
        cmocka_unit_test(one_slow_follower_keeps_up),
        cmocka_unit_test(a_leader_whose_sync_hangs_is_replaced),
        cmocka_unit_test(a_leader_epoch_ends_when_hung_disks_leave_no_majority),
        cmocka_unit_test(a_failover_takes_little_more_than_the_election_timeout),
        cmocka_unit_test(a_follower_that_was_cut_off_disturbs_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

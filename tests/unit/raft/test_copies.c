/* Disks that go back: copies, which know it, and whole disks, of which only other nodes can tell.
 */
#include "cluster.h"
#include "unit.h"

static void put_back_and_start(struct member *member) {
    member_put_back(member);
    assert_true(member_start(member));
}

static void roll_back_and_start(struct member *member) {
    member_put_back(member);
    member->host->disk.copied = false;
    assert_true(member_start(member));
}

static void assert_all_vote(struct cluster *cluster) {
    cluster_run(cluster, 5 * SECOND);
    cluster_commit(cluster, 1);
    cluster_run(cluster, SECOND);
    const struct member *leader = cluster_await_leader(cluster, NULL);
    for (size_t i = 0; i < cluster->size; i++) {
        assert_null(member_status(&cluster->members[i]).waiting);
        assert_true(member_as_listed(leader, &cluster->members[i]).votes);
    }
    assert_true(cluster_in_step(cluster));
}

/* Leaves the leader down, with entries that one other member had, and whose kept copy lacks. */
static struct member *commit_with_one_follower(struct cluster *cluster) {
    struct member *leader = cluster_start(cluster);
    cluster_commit(cluster, 2);
    cluster_run(cluster, SECOND);
    member_keep_copy(member_after(leader, 1));
    member_crash(member_after(leader, 2));
    cluster_commit(cluster, 20);
    member_crash(leader);
    assert_true(member_start(member_after(leader, 2)));
    return leader;
}

TEST(a_copy_makes_no_majority_and_rejoins_when_there_is_one) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = commit_with_one_follower(cluster);
    struct member *copy = member_after(leader, 1);
    put_back_and_start(copy);
    uint64_t writes = copy->host->disk.writes;
    cluster_run(cluster, 10 * SECOND);
    assert_int_equal(cluster->epochs, 1);
    assert_true(member_says(copy, "is a copy"));
    assert_int_equal(copy->host->disk.writes, writes);

    assert_true(member_start(leader));
    assert_all_vote(cluster);
    member_crash(copy);
    assert_true(member_start(copy)); /* with --peers still */
    member_crash(leader);
    cluster_commit(cluster, 1);
    cluster_free(cluster);
}

TEST(without_the_check_a_copy_loses_entries) {
    struct cluster *cluster = cluster_new(1, 3);
    tl_sabotage("copy_check");
    put_back_and_start(member_after(commit_with_one_follower(cluster), 1));
    assert_int_equal(cluster_await_leader(cluster, NULL)->applied, 2);
    cluster_free(cluster);
}

TEST(a_copy_confirms_no_leader) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    member_keep_copy(member_after(leader, 1));
    member_crash(member_after(leader, 2));
    put_back_and_start(member_after(leader, 1));
    cluster->reading = cluster->proposing = true;
    cluster_run(cluster, 10 * SECOND);
    assert_int_equal(cluster->reads + cluster->history_size, 0);
    assert_true(member_says(member_after(leader, 1), "is a copy"));
    cluster_free(cluster);
}

TEST(a_lone_copy_waits_until_it_is_adopted) {
    struct cluster *cluster = cluster_new(1, 1);
    struct member *only = cluster_start(cluster);
    cluster_commit(cluster, 2);
    member_keep_copy(only);
    put_back_and_start(only);
    cluster_run(cluster, 10 * SECOND);
    assert_int_equal(member_epoch(only), 0);
    assert_true(member_says(only, "tideline adopt"));
    member_crash(only);
    only->host->disk.copied = false;
    assert_int_equal(cluster_start(cluster)->applied, 2);
    cluster_free(cluster);
}

/* The copy and then the leader crash at a moment that the seed picks. The same copy comes back
 * three times, so its former self is long gone. Some seeds begin with one member, or two. */
TEST(a_copy_rejoins_whatever_is_interrupted) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct cluster *cluster = cluster_new(seed, 3);
        cluster->initial_size = 1 + seed % 3;
        cluster->snapshot_entries = 8;
        cluster_start(cluster);
        struct member *copy = &cluster->members[seed / 3 % 3];
        assert_all_vote(cluster);
        member_keep_copy(copy);
        for (int turn = 0; turn < 3; turn++) {
            cluster_commit(cluster, 20);
            put_back_and_start(copy);
            for (size_t victim = 0; victim < 2; victim++) {
                cluster_run(cluster, (int64_t)tl_sim_random(cluster->sim, 400 * MS));
                struct member *member = victim == 0 ? copy : cluster_await_leader(cluster, NULL);
                member_crash(member);
                assert_true(member_start(member));
            }
            assert_all_vote(cluster);
        }
        cluster_free(cluster);
    }
}

TEST(a_copy_finds_a_leader_that_it_never_knew) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *first_member = &cluster->members[0];
    cluster->initial_size = 1;
    assert_true(member_start(first_member));
    member_keep_copy(first_member);
    cluster_start(cluster);
    assert_all_vote(cluster);
    put_back_and_start(first_member);
    assert_all_vote(cluster);
    cluster_free(cluster);
}

TEST(a_copy_from_before_the_bootstrap_is_as_an_empty_directory) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *copy = &cluster->members[0];
    assert_true(member_start(copy));
    member_keep_copy(copy);
    cluster_start(cluster);
    cluster_commit(cluster, 2);
    put_back_and_start(copy);
    cluster_run(cluster, 2 * SECOND);
    assert_true(member_says(copy, "has lost its data"));
    cluster_free(cluster);
}

TEST(a_copy_beside_its_original_replaces_nobody) {
    struct cluster *cluster = cluster_new(1, 4);
    struct member *original = &cluster->members[2];
    struct member *copy = &cluster->members[3];
    cluster->initial_size = 2;
    cluster->size = 3;
    cluster_start(cluster);
    assert_all_vote(cluster);
    cluster->size = 4;
    tl_sim_disk_copy(&copy->host->disk, &original->host->disk);
    assert_true(member_start(copy));
    cluster_run(cluster, 5 * SECOND);
    assert_true(member_says(copy, "no member at this address"));
    member_crash(copy);
    cluster->size = 3;
    assert_all_vote(cluster);
    cluster_free(cluster);
}

TEST(a_copy_does_not_bring_back_a_removed_member) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct member *gone = member_after(leader, 1);
    member_keep_copy(gone);
    cluster_run(cluster, SECOND);
    assert_true(member_remove(leader, gone));
    cluster_run(cluster, SECOND);
    put_back_and_start(gone);
    cluster_run(cluster, 5 * SECOND);
    assert_true(member_says(gone, "no member at this address"));
    assert_string_equal(member_as_listed(leader, gone).address, "");
    cluster_free(cluster);
}

/* It knows only first members, and they pass its request on. */
TEST(a_copy_of_a_removed_first_member_is_told_so_by_a_later_leader) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *gone = &cluster->members[0];
    struct member *later = &cluster->members[2];
    cluster->initial_size = 2;
    struct member *leader = cluster_start(cluster);
    assert_all_vote(cluster);
    member_keep_copy(gone);
    assert_true(tl_replica_transfer(leader->replica, later->host->address, &leader->fault));
    cluster_run(cluster, SECOND);
    assert_true(member_remove(later, gone));
    cluster_run(cluster, SECOND);
    put_back_and_start(gone);
    cluster_run(cluster, SECOND);
    assert_true(member_says(gone, "no member at this address"));
    cluster_free(cluster);
}

TEST(a_leader_shows_a_follower_that_its_disk_was_rolled_back) {
    for (int sabotaged = 0; sabotaged < 2; sabotaged++) {
        struct cluster *cluster = cluster_new(1, 3);
        tl_sabotage(sabotaged ? "loss_check" : NULL);
        struct member *follower = member_after(cluster_start(cluster), 1);
        member_keep_copy(follower);
        cluster_commit(cluster, 5);
        cluster_run(cluster, SECOND);
        roll_back_and_start(follower);
        cluster_run(cluster, SECOND);
        if (sabotaged) {
            assert_null(tl_replica_failure(follower->replica));
        } else {
            assert_contains(tl_replica_failure(follower->replica), "entries are gone");
            member_crash(follower);
            assert_true(member_start(follower));
            assert_true(member_says(follower, "is a copy"));
            assert_all_vote(cluster);
        }
        cluster_free(cluster);
    }
}

/* Whether it holds the entries in its log or in a snapshot, and whether the others have written
 * fewer entries since, or more. */
TEST(a_node_that_returns_says_that_committed_entries_are_gone) {
    for (uint64_t variant = 0; variant < 4; variant++) {
        struct cluster *cluster = cluster_new(1, 3);
        cluster->snapshot_entries = variant % 2 == 1 ? 16 : 0;
        struct member *survivor = commit_with_one_follower(cluster);
        roll_back_and_start(member_after(survivor, 1));
        cluster_await_leader(cluster, NULL);
        cluster->proposing = variant / 2 == 1;
        while (cluster->proposing && member_after(survivor, 1)->applied < 25) {
            tl_sim_step(cluster->sim, TL_NEVER);
        }
        cluster->proposing = false;
        assert_true(member_start(survivor));
        cluster_run(cluster, 2 * SECOND);
        assert_contains(tl_replica_failure(survivor->replica), "committed entries are gone");
        cluster->violation = NULL;
        cluster_free(cluster);
    }
}

static bool withhold_answered_requests(void *kept, size_t from, size_t to, struct tl_str bytes) {
    (void)from;
    (void)to;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    if (message.kind != TL_MESSAGE_JOIN || message.challenge == 0) {
        return true;
    }
    ((struct tl_buf *)kept)->size = 0;
    tl_buf_append(kept, bytes.data, bytes.size);
    return false;
}

/* The next leader has heard nothing of a member that is down. */
static struct member *restart_leader(struct member *leader) {
    struct cluster *cluster = leader->cluster;
    for (size_t i = 0; i < cluster->size; i++) {
        if (cluster->members[i].replica != NULL) {
            member_crash(&cluster->members[i]);
            assert_true(member_start(&cluster->members[i]));
        }
    }
    return cluster_await_leader(cluster, NULL);
}

/* Meanwhile the copy has rejoined under another id, or has made way for its original. */
static bool is_ousted_by_a_late_request(bool original_returns, bool leader_changes) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct member *member = member_after(leader, 1);
    member_crash(member);
    member_keep_copy(member);
    leader = leader_changes ? restart_leader(leader) : leader;
    struct tl_buf request = {0};
    cluster->sim->network.tap = withhold_answered_requests;
    cluster->sim->network.tap_context = &request;
    put_back_and_start(member);
    cluster_run(cluster, 2 * SECOND);
    cluster->sim->network.tap = NULL;
    (original_returns ? roll_back_and_start : put_back_and_start)(member);
    assert_all_vote(cluster);

    uint64_t id = member_as_listed(leader, member).id;
    member_crash(member);
    leader = leader_changes ? restart_leader(leader) : leader;
    cluster_run(cluster, SECOND);
    tl_sim_inject(leader->host, tl_buf_str(&request));
    cluster_run(cluster, SECOND);
    bool ousted = member_as_listed(leader, member).id != id;
    tl_buf_free(&request);
    cluster_free(cluster);
    return ousted;
}

TEST(a_late_request_ousts_no_member_that_is_silent_just_then) {
    for (int i = 0; i < 4; i++) {
        assert_false(is_ousted_by_a_late_request(i % 2, i / 2));
        tl_sabotage("challenge");
        assert_true(is_ousted_by_a_late_request(i % 2, i / 2));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_makes_no_majority_and_rejoins_when_there_is_one),
        cmocka_unit_test(without_the_check_a_copy_loses_entries),
        cmocka_unit_test(a_copy_confirms_no_leader),
        cmocka_unit_test(a_lone_copy_waits_until_it_is_adopted),
        cmocka_unit_test(a_copy_rejoins_whatever_is_interrupted),
        cmocka_unit_test(a_late_request_ousts_no_member_that_is_silent_just_then),
        cmocka_unit_test(a_copy_finds_a_leader_that_it_never_knew),
        cmocka_unit_test(a_copy_from_before_the_bootstrap_is_as_an_empty_directory),
        cmocka_unit_test(a_copy_beside_its_original_replaces_nobody),
        cmocka_unit_test(a_copy_does_not_bring_back_a_removed_member),
        cmocka_unit_test(a_copy_of_a_removed_first_member_is_told_so_by_a_later_leader),
        cmocka_unit_test(a_leader_shows_a_follower_that_its_disk_was_rolled_back),
        cmocka_unit_test(a_node_that_returns_says_that_committed_entries_are_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

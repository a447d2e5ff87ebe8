/* Members that come back at other addresses. */
#include "cluster.h"
#include "unit.h"

static const char *const first_list[] = {"host0:6880", "host1:6880", "host2:6880"};
static const char *const new_list[] = {"new0:6880", "new1:6880", "new2:6880"};

/* A cluster of three, with `spare` more hosts that are not part of it. */
static struct cluster *running_cluster(uint64_t seed, size_t initial_size, size_t spare) {
    struct cluster *cluster = cluster_new(seed, 3 + spare);
    cluster->size = 3;
    cluster->initial_size = initial_size;
    cluster->claim_wait_ms = TL_CLAIM_WAIT_MS;
    cluster_start(cluster);
    cluster_run(cluster, 3 * SECOND);
    cluster_commit(cluster, 3);
    return cluster;
}

static void start_with_peers(struct member *member, const char *const *peers, size_t count) {
    struct tl_replica_config config = {.address = member->host->address,
                                       .peers = peers,
                                       .peer_count = count,
                                       .claim_wait_ms = TL_CLAIM_WAIT_MS};
    assert_true(member_start_with(member, config));
}

/* With the list of where the three are now. */
static void start(struct member *member) {
    start_with_peers(member, member->cluster->addresses, 3);
}

static void free_with_spares(struct cluster *cluster) {
    cluster->size = cluster->sim->host_count;
    cluster_free(cluster);
}

/* Each member votes, has every entry, and lists every member where it is now. */
static void assert_whole(struct cluster *cluster) {
    cluster_run(cluster, 3 * SECOND);
    cluster_commit(cluster, 1);
    cluster_run(cluster, SECOND);
    assert_true(cluster_in_step(cluster));
    const struct member *leader = cluster_await_leader(cluster, NULL);
    for (size_t i = 0; i < cluster->size; i++) {
        struct tl_member_state state = member_as_listed(leader, &cluster->members[i]);
        assert_true(state.votes && state.reachable);
        struct tl_replica_status status = member_status(&cluster->members[i]);
        assert_null(status.waiting);
        assert_string_equal(status.leader, leader->host->address);
        assert_int_equal(status.member_count, cluster->size);
        size_t found = 0;
        for (size_t k = 0; k < cluster->size * cluster->size; k++) {
            found += strcmp(status.members[k / cluster->size],
                            cluster->addresses[k % cluster->size]) == 0;
        }
        assert_int_equal(found, cluster->size);
    }
}

static void move_all(struct cluster *cluster, const char *const *addresses) {
    for (size_t i = 0; i < 3; i++) {
        member_move(&cluster->members[i], addresses[i]);
    }
}

TEST(all_move_at_once_and_crash_half_way) {
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct cluster *cluster = running_cluster(seed, 1 + seed % 3, 0);
        move_all(cluster, new_list);
        for (size_t i = 0; i < 3; i++) {
            start(&cluster->members[i]);
        }
        for (int crashes = 0; crashes < 3; crashes++) {
            cluster_run(cluster, (int64_t)tl_sim_random(cluster->sim, 500 * MS));
            struct member *victim = &cluster->members[tl_sim_random(cluster->sim, 3)];
            member_crash(victim);
            start(victim);
        }
        assert_whole(cluster);
        cluster_free(cluster);
    }
}

TEST(a_majority_that_moves_needs_no_other) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    move_all(cluster, new_list);
    for (size_t i = 0; i < 2; i++) {
        member_keep_copy(&cluster->members[i]);
        member_put_back(&cluster->members[i]);
        member_adopt(&cluster->members[i]);
        start(&cluster->members[i]);
    }
    cluster_commit(cluster, 1);
    start(&cluster->members[2]);
    assert_whole(cluster);
    cluster_free(cluster);
}

/* Much of what was sent before arrives after, at whoever has the address by then. */
TEST(members_trade_addresses_while_old_messages_are_on_their_way) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct cluster *cluster = running_cluster(seed, 3, 0);
        cluster->sim->network.straggle_ns = 3 * SECOND;
        cluster->sim->network.straggle_percent = 30;
        for (size_t turn = 1; turn <= 3; turn++) {
            cluster_run(cluster, SECOND);
            for (size_t i = 0; i < 3; i++) {
                member_move(&cluster->members[i], first_list[(i + turn + seed) % 3]);
            }
            for (size_t i = 0; i < 3; i++) {
                start_with_peers(&cluster->members[i], first_list, 3);
            }
        }
        cluster->sim->network.straggle_percent = 0;
        cluster_run(cluster, 2 * SECOND);
        assert_whole(cluster);
        cluster_free(cluster);
    }
}

TEST(followers_move_in_turn_and_the_leader_serves_throughout) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *leader = cluster_await_leader(cluster, NULL);
    uint64_t epoch = member_epoch(leader);
    for (size_t i = 1; i < 3; i++) {
        member_move(member_after(leader, i), new_list[i]);
        start(member_after(leader, i));
        cluster_commit(cluster, 5);
        assert_whole(cluster);
    }
    assert_int_equal(member_epoch(leader), epoch);
    assert_true(tl_replica_transfer(leader->replica, new_list[1], &leader->fault));
    assert_ptr_equal(cluster_await_leader(cluster, leader), member_after(leader, 1));
    cluster_free(cluster);
}

TEST(the_others_restart_with_the_old_list_the_new_one_or_none) {
    for (int list = 0; list < 3; list++) {
        struct cluster *cluster = running_cluster(1, 3, 0);
        struct member *members = cluster->members;
        member_move(&members[0], new_list[0]);
        start_with_peers(&members[0], NULL, 0);
        assert_whole(cluster);
        member_crash(&members[1]);
        member_crash(&members[2]);
        /* So it cannot tell them again where it is. */
        cluster->sim->network.cut[0][1] = true;
        start_with_peers(&members[1], list == 0 ? first_list : cluster->addresses,
                         list < 2 ? 3 : 0);
        assert_string_equal(member_status(&members[1]).members[0], new_list[0]);
        tl_sim_heal(cluster->sim);
        cluster_commit(cluster, 1);
        start(&members[2]);
        assert_whole(cluster);
        cluster_free(cluster);
    }
}

TEST(a_node_whose_list_leads_nowhere_says_so) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *lost = &cluster->members[0];
    move_all(cluster, new_list);
    start_with_peers(lost, (const char *[]){"new0:6880", "typo:6880"}, 2);
    cluster_run(cluster, SECOND);
    assert_true(member_says(lost, "has heard no other member"));
    assert_true(member_says(lost, "host1:6880,host2:6880, and was told of typo:6880"));
    start(&cluster->members[1]); /* one list that is right is enough */
    start_with_peers(&cluster->members[2], new_list + 1, 2);
    assert_whole(cluster);
    cluster_free(cluster);
}

TEST(a_plain_restart_is_not_called_a_move) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *mover = &cluster->members[0];
    member_move(mover, new_list[0]);
    start(mover);
    assert_whole(cluster);
    cluster_run(cluster, 5 * SECOND);
    assert_whole(cluster);
    tl_sim_isolate(mover->host);
    member_crash(mover);
    start(mover);
    cluster_run(cluster, SECOND);
    assert_true(member_says(mover, "this node has heard no other member"));
    cluster_free(cluster);
}

TEST(a_member_whose_address_was_taken_is_removed_by_its_id) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *leader = cluster_await_leader(cluster, NULL);
    struct member *gone = member_after(leader, 1);
    struct member *taker = member_after(leader, 2);
    member_move(taker, gone->host->address);
    member_move(gone, new_list[0]);
    start(taker);
    cluster_run(cluster, 3 * SECOND);
    leader = cluster_await_leader(cluster, NULL);
    assert_true(member_as_listed(leader, taker).reachable);
    assert_int_equal(member_status(leader).member_count, 2);
    struct tl_member_list list;
    tl_replica_members(leader->replica, &list);
    const char *name = list.members[gone->host->number].address;
    assert_contains(name, taker->host->address);
    assert_contains(name, ":6880/");
    assert_true(tl_replica_remove(leader->replica, name, &leader->fault));
    cluster_run(cluster, SECOND);
    tl_replica_members(leader->replica, &list);
    assert_int_equal(list.count, 2);
    assert_true(member_as_listed(leader, taker).votes);
    start(gone);
    cluster_run(cluster, 2 * SECOND);
    assert_true(member_says(gone, "has been removed"));
    cluster_free(cluster);
}

TEST(a_node_joins_at_an_address_that_a_member_has_left) {
    struct cluster *cluster = running_cluster(1, 3, 1);
    struct member *mover = cluster_await_leader(cluster, NULL);
    struct member *joiner = &cluster->members[3];
    member_move(joiner, mover->host->address);
    member_move(mover, new_list[0]);
    start(mover);
    assert_whole(cluster);
    struct member *leader = cluster_await_leader(cluster, NULL);
    assert_true(leader == mover ||
                tl_replica_transfer(leader->replica, new_list[0], &leader->fault));
    cluster_run(cluster, SECOND);
    cluster->size = 4;
    assert_true(member_start(joiner));
    assert_whole(cluster);
    assert_true(member_remove(cluster_await_leader(cluster, NULL), joiner));
    cluster_run(cluster, SECOND);
    member_crash(joiner);
    cluster->size = 3;
    assert_whole(cluster);
    free_with_spares(cluster);
}

TEST(a_member_that_has_moved_is_replaced_there_by_its_copy_and_not_by_an_empty_node) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *mover = &cluster->members[0];
    member_keep_copy(mover);
    member_move(mover, new_list[0]);
    start(mover);
    assert_whole(cluster);
    member_put_back(mover);
    start(mover);
    assert_whole(cluster);
    member_move(mover, first_list[0]);
    start(mover);
    assert_whole(cluster);
    member_move(mover, new_list[1]);
    start(mover);
    assert_whole(cluster);
    member_wipe(mover);
    start(mover);
    cluster_run(cluster, 2 * SECOND);
    assert_true(member_says(mover, "member remove new1:6880"));
    cluster_free(cluster);
}

/* It was admitted under one id, and asks another leader under the next. */
TEST(a_moved_copy_that_restarts_unwelcomed_rejoins_under_the_next_leader) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *mover = &cluster->members[0];
    member_keep_copy(mover);
    member_move(mover, new_list[0]);
    start(mover);
    assert_whole(cluster);
    cluster_drop(cluster, TL_MESSAGE_WELCOME);
    member_put_back(mover);
    start(mover);
    cluster_run(cluster, 3 * SECOND);
    assert_true(cluster->dropped > 0);
    member_crash(mover);
    struct member *old = cluster_await_leader(cluster, NULL);
    struct tl_fault fault;
    assert_true(tl_replica_transfer(old->replica, NULL, &fault));
    cluster_await_leader(cluster, old);
    cluster->sim->network.tap = NULL;
    start(mover);
    assert_whole(cluster);
    cluster_free(cluster);
}

/* The stranger is empty, or has bootstrapped a cluster while the others were away. It may be down
 * at the time that the member turns up. */
TEST(a_claim_ends_when_its_member_turns_up_elsewhere) {
    for (uint64_t variant = 0; variant < 4; variant++) {
        struct cluster *cluster = running_cluster(variant, 3, 1);
        struct member *mover = &cluster->members[0];
        struct member *stranger = &cluster->members[3];
        member_move(mover, new_list[0]);
        member_move(stranger, first_list[0]);
        if (variant % 2 == 1) {
            tl_sim_isolate(stranger->host);
        }
        start_with_peers(stranger, NULL, 0);
        cluster_run(cluster, 2 * SECOND);
        tl_sim_heal(cluster->sim);
        cluster_run(cluster, 2 * SECOND);
        assert_int_equal(member_epoch(stranger), 0);
        assert_true(member_says(stranger, variant % 2 == 1 ? "second cluster" : "lost its data"));
        if (variant >= 2) {
            member_crash(stranger);
        }
        start(mover);
        cluster_run(cluster, 2 * SECOND);
        if (variant >= 2) {
            start_with_peers(stranger, NULL, 0);
            cluster_run(cluster, 2 * SECOND);
        }
        assert_int_not_equal(member_epoch(stranger), 0);
        free_with_spares(cluster);
    }
}

TEST(a_newcomer_is_not_fenced_whenever_it_comes) {
    for (int64_t delay_ms = 0; delay_ms < 600; delay_ms += 25) {
        struct cluster *cluster = running_cluster((uint64_t)delay_ms, 3, 1);
        struct member *stranger = &cluster->members[3];
        member_move(&cluster->members[0], new_list[0]);
        member_move(stranger, first_list[0]);
        start(&cluster->members[0]);
        cluster_run(cluster, delay_ms * MS);
        start_with_peers(stranger, NULL, 0);
        cluster_run(cluster, 2 * SECOND);
        assert_int_not_equal(member_epoch(stranger), 0);
        free_with_spares(cluster);
    }
}

TEST(a_member_that_moves_to_a_claimed_address_is_not_fenced) {
    struct cluster *cluster = running_cluster(1, 3, 2);
    struct member *others = &cluster->members[3];
    for (size_t i = 0; i < 2; i++) {
        start_with_peers(&others[i], cluster->addresses + 3, 2);
    }
    cluster_run(cluster, 2 * SECOND);
    member_move(&cluster->members[0], others[0].host->address);
    member_move(&others[0], new_list[0]);
    start(&cluster->members[0]);
    assert_whole(cluster);
    free_with_spares(cluster);
}

static bool keep_question(void *context, size_t from, size_t to, struct tl_str bytes) {
    (void)from;
    (void)to;
    struct tl_buf *question = context;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    if (message.kind == TL_MESSAGE_INTRODUCTION && message.introduction.question != 0 &&
        question->size == 0) {
        tl_buf_append(question, bytes.data, bytes.size);
    }
    return true;
}

/* As when its former address is another name for its new one. */
TEST(a_node_does_not_take_its_own_answer_for_an_original) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct tl_buf question = {0};
    cluster->sim->network.tap = keep_question;
    cluster->sim->network.tap_context = &question;
    member_move(&cluster->members[0], new_list[0]);
    start(&cluster->members[0]);
    cluster_run(cluster, SECOND);
    assert_true(question.size > 0);
    tl_sim_inject(cluster->members[0].host, tl_buf_str(&question));
    assert_whole(cluster);
    tl_buf_free(&question);
    cluster_free(cluster);
}

TEST(members_meet_at_addresses_that_are_kept_for_new_nodes) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *leader = cluster_await_leader(cluster, NULL);
    for (size_t i = 0; i < 3; i++) {
        assert_true(tl_replica_invite(leader->replica, new_list[i], &leader->fault));
        cluster_run(cluster, SECOND);
    }
    move_all(cluster, new_list);
    for (size_t i = 0; i < 3; i++) {
        start(&cluster->members[i]);
    }
    assert_whole(cluster);
    cluster_free(cluster);
}

TEST(a_removed_node_is_told_so_by_members_that_have_moved) {
    struct cluster *cluster = running_cluster(1, 3, 0);
    struct member *leader = cluster_await_leader(cluster, NULL);
    struct member *gone = member_after(leader, 1);
    member_crash(gone);
    assert_true(member_remove(leader, gone));
    cluster_run(cluster, SECOND);
    move_all(cluster, new_list);
    start(leader);
    start(member_after(leader, 2));
    cluster_commit(cluster, 1);
    start(gone);
    cluster_run(cluster, 2 * SECOND);
    assert_true(member_says(gone, "has been removed"));
    cluster_free(cluster);
}

static struct member *adopt_copy_of(struct member *original, size_t host) {
    struct member *copy = &original->cluster->members[host];
    tl_sim_disk_copy(&copy->host->disk, &original->host->disk);
    member_adopt(copy);
    return copy;
}

static void assert_yields(struct member *member) {
    cluster_run(member->cluster, 3 * SECOND);
    assert_non_null(tl_replica_failure(member->replica));
    assert_contains(tl_replica_failure(member->replica), "another copy of its data directory");
    member_crash(member);
    start_with_peers(member, NULL, 0);
    assert_true(member_says(member, "is a copy"));
    member_crash(member);
}

/* The original is at its address, or has itself moved since. */
TEST(an_adopted_copy_yields_to_an_original_that_still_runs) {
    for (int moves = 0; moves < 2; moves++) {
        struct cluster *cluster = running_cluster(1, 3, 1);
        struct member *original = &cluster->members[0];
        struct member *copy = adopt_copy_of(original, 3);
        if (moves) {
            member_move(original, new_list[0]);
            start(original);
            assert_whole(cluster);
        }
        start_with_peers(copy, NULL, 0);
        assert_yields(copy);
        assert_whole(cluster);
        free_with_spares(cluster);
    }
}

TEST(an_original_that_returns_yields_to_its_adopted_copy) {
    for (int moves = 0; moves < 2; moves++) {
        struct cluster *cluster = running_cluster(1, 3, 1);
        struct member *original = &cluster->members[0];
        member_crash(original);
        struct member *copy = adopt_copy_of(original, 3);
        start_with_peers(copy, NULL, 0);
        cluster_run(cluster, 3 * SECOND);
        if (moves) {
            member_move(original, new_list[0]);
        }
        start(original);
        assert_yields(original);
        assert_true(member_as_listed(cluster_await_leader(cluster, NULL), copy).reachable);
        free_with_spares(cluster);
    }
}

/* The original wakes as the leader that it was, and has not been told of its copy. */
TEST(an_original_is_not_heard_by_a_member_that_knows_of_its_copy) {
    for (int sabotaged = 0; sabotaged < 2; sabotaged++) {
        struct cluster *cluster = running_cluster(1, 3, 1);
        tl_sabotage(sabotaged ? "generation" : NULL);
        struct member *original = cluster_await_leader(cluster, NULL);
        struct member *follower = member_after(original, 1);
        cluster_run(cluster, SECOND);
        member_crash(member_after(original, 2));
        member_crash(follower);
        assert_true(member_start_with(follower,
                                      (struct tl_replica_config){.address = follower->host->address,
                                                                 .election_timeout_ms = 60000}));
        cluster_run(cluster, 100 * MS);
        tl_sim_pause(original->host, SECOND);
        cluster->sim->network.cut[3][original->host->number] = true;
        struct member *copy = adopt_copy_of(original, 3);
        start_with_peers(copy, NULL, 0);
        cluster_run(cluster, 550 * MS);
        member_crash(copy);
        cluster_drop(cluster, TL_MESSAGE_INTRODUCTION);
        uint64_t writes = follower->host->disk.writes;
        cluster_run(cluster, 449 * MS);
        assert_true(tl_replica_can_propose(original->replica));
        tl_replica_propose(original->replica, TL_STR("late"));
        cluster_run(cluster, SECOND);
        assert_int_equal(follower->host->disk.writes > writes, sabotaged);
        free_with_spares(cluster);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_move_at_once_and_crash_half_way),
        cmocka_unit_test(a_majority_that_moves_needs_no_other),
        cmocka_unit_test(members_trade_addresses_while_old_messages_are_on_their_way),
        cmocka_unit_test(followers_move_in_turn_and_the_leader_serves_throughout),
        cmocka_unit_test(the_others_restart_with_the_old_list_the_new_one_or_none),
        cmocka_unit_test(a_node_whose_list_leads_nowhere_says_so),
        cmocka_unit_test(a_plain_restart_is_not_called_a_move),
        cmocka_unit_test(a_member_whose_address_was_taken_is_removed_by_its_id),
        cmocka_unit_test(a_node_joins_at_an_address_that_a_member_has_left),
        cmocka_unit_test(
            a_member_that_has_moved_is_replaced_there_by_its_copy_and_not_by_an_empty_node),
        cmocka_unit_test(a_moved_copy_that_restarts_unwelcomed_rejoins_under_the_next_leader),
        cmocka_unit_test(a_claim_ends_when_its_member_turns_up_elsewhere),
        cmocka_unit_test(a_newcomer_is_not_fenced_whenever_it_comes),
        cmocka_unit_test(a_member_that_moves_to_a_claimed_address_is_not_fenced),
        cmocka_unit_test(a_node_does_not_take_its_own_answer_for_an_original),
        cmocka_unit_test(members_meet_at_addresses_that_are_kept_for_new_nodes),
        cmocka_unit_test(a_removed_node_is_told_so_by_members_that_have_moved),
        cmocka_unit_test(an_adopted_copy_yields_to_an_original_that_still_runs),
        cmocka_unit_test(an_original_that_returns_yields_to_its_adopted_copy),
        cmocka_unit_test(an_original_is_not_heard_by_a_member_that_knows_of_its_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

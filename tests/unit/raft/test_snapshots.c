/* Compaction, and catching up. */
#include "raft/storage/record.h"
#include "script.h"
#include "unit.h"

TEST(the_log_is_compacted_by_count_and_a_restart_restores_it) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster->snapshot_entries = 16;
    struct member *leader = cluster_start(cluster);
    cluster_commit(cluster, 200);
    assert_int_equal(tl_replica_committed(leader->replica), 200);
    assert_true(member_status(leader).snapshot_index > 180);
    for (size_t i = 0; i < cluster->size; i++) {
        assert_in_range(cluster->members[i].host->disk.count, 4, 32);
        member_crash(&cluster->members[i]);
    }
    leader = cluster_start(cluster);
    assert_int_equal(leader->restores, 1);
    assert_int_equal(leader->applied, 200);
    cluster_free(cluster);
}

TEST(the_log_is_compacted_by_bytes) {
    struct cluster *cluster = cluster_new(1, 1);
    cluster->entry_bytes = 3 * MIB;
    struct member *only = cluster_start(cluster);
    for (int i = 0; i < 20; i++) {
        cluster_commit(cluster, 1);
        assert_true(tl_sim_disk_bytes(&only->host->disk) < 16 * MIB);
    }
    cluster_free(cluster);
}

TEST(a_follower_far_behind_catches_up_by_snapshot) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster->snapshot_entries = 16;
    struct member *laggard = member_after(cluster_start(cluster), 1);
    member_crash(laggard);
    cluster_commit(cluster, 100);
    assert_true(member_start(laggard));
    cluster_run(cluster, SECOND);
    assert_int_equal(laggard->restores, 1);
    assert_int_equal(laggard->applied, 100);

    member_crash(laggard);
    assert_true(member_start(laggard));
    assert_true(laggard->applied > 80);
    cluster_free(cluster);
}

static struct cluster *with_large_state(size_t size) {
    struct cluster *cluster = cluster_new(1, size);
    cluster->snapshot_entries = 16;
    cluster->entry_bytes = 4 * KIB;
    cluster->snapshot_bytes = MIB;
    cluster->snapshot_part_bytes = 70 * KIB;
    return cluster;
}

TEST(entries_commit_while_a_large_snapshot_is_written) {
    struct cluster *cluster = with_large_state(3);
    struct member *leader = cluster_start(cluster);
    cluster_commit(cluster, 50);
    assert_int_equal(leader->drafted_bytes, 0); /* the log is not yet worth it */
    int committed_meanwhile = 0;
    for (int i = 0; i < 100 && member_status(leader).snapshot_index == 0; i++) {
        cluster_commit(cluster, 1);
        committed_meanwhile += leader->drafted_bytes > 0;
    }
    assert_true(member_status(leader).snapshot_index > 0);
    assert_true(committed_meanwhile >= 3);
    cluster_free(cluster);
}

TEST(a_crash_in_the_middle_of_a_large_snapshot_leaves_the_last_one_whole) {
    struct cluster *cluster = with_large_state(1);
    struct member *only = cluster_start(cluster);
    for (int round = 0; round < 4; round++) {
        uint64_t last = member_status(only).snapshot_index;
        while (member_status(only).snapshot_index == last || only->drafted_bytes < MIB / 2) {
            cluster_commit(cluster, 1);
        }
        cluster->snapshot_bytes += 100 * KIB; /* so that no chunk of one fits another */
        uint64_t applied = only->applied;
        member_crash(only);
        assert_int_equal(cluster_start(cluster)->applied, applied);
        assert_int_equal(only->restores, 1);
        assert_true(tl_sim_disk_bytes(&only->host->disk) < 3 * cluster->snapshot_bytes);
    }
    cluster_free(cluster);
}

TEST(a_follower_drops_its_own_draft_for_a_large_snapshot_from_the_leader) {
    struct cluster *cluster = with_large_state(3);
    struct member *laggard = member_after(cluster_start(cluster), 1);
    while (laggard->drafted_bytes == 0) {
        cluster_commit(cluster, 1);
    }
    tl_sim_isolate(laggard->host);
    cluster_commit(cluster, 300);
    tl_sim_heal(cluster->sim);
    cluster_run(cluster, 3 * SECOND);
    assert_int_equal(laggard->restores, 1);

    uint64_t installed = member_status(laggard).snapshot_index;
    cluster_commit(cluster, 200);
    assert_true(member_status(laggard).snapshot_index > installed);
    member_crash(laggard);
    assert_true(member_start(laggard));
    cluster_run(cluster, SECOND);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

static bool note_largest(void *context, size_t from, size_t to, struct tl_str message) {
    size_t *largest = context;
    (void)from;
    (void)to;
    *largest = message.size > *largest ? message.size : *largest;
    return true;
}

TEST(a_large_snapshot_travels_in_bounded_messages_over_a_lossy_network) {
    struct cluster *cluster = with_large_state(3);
    size_t largest = 0;
    cluster->snapshot_bytes = 5 * MIB;
    cluster->entry_bytes = 32 * KIB;
    struct member *laggard = member_after(cluster_start(cluster), 1);
    member_crash(laggard);
    cluster_commit(cluster, 150);
    cluster->sim->network.tap = note_largest;
    cluster->sim->network.tap_context = &largest;
    cluster->sim->network.loss_percent = 20;
    assert_true(member_start(laggard));
    cluster_run(cluster, 20 * SECOND);
    assert_int_equal(laggard->restores, 1);
    assert_true(cluster_in_step(cluster));
    assert_in_range(largest, MIB / 2, MIB + KIB);
    cluster_free(cluster);
}

/* The member after the leader is down, and needs a snapshot of `bytes`. */
static struct member *laggard_behind(size_t bytes) {
    struct cluster *cluster = with_large_state(3);
    cluster->snapshot_bytes = bytes;
    cluster->entry_bytes = 32 * KIB;
    struct member *leader = cluster_start(cluster);
    member_crash(member_after(leader, 1));
    while (member_status(leader).snapshot_index == 0) {
        cluster_commit(cluster, 1);
    }
    return member_after(leader, 1);
}

TEST(a_snapshot_over_the_bound_is_not_fetched_to_its_end) {
    struct member *laggard = laggard_behind(5 * MIB);
    struct cluster *cluster = laggard->cluster;
    struct tl_replica_config config = {.address = laggard->host->address,
                                       .peers = cluster->addresses,
                                       .peer_count = cluster->size,
                                       .snapshot_bytes_max = 4 * MIB};
    assert_true(member_start_with(laggard, config));
    cluster_run(cluster, 10 * SECOND);
    assert_int_equal(laggard->restores, 0);

    member_crash(laggard);
    config.snapshot_bytes_max = 6 * MIB;
    assert_true(member_start_with(laggard, config));
    cluster_run(cluster, 10 * SECOND);
    assert_int_equal(laggard->restores, 1);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

TEST(a_large_snapshot_crosses_a_link_on_which_each_fetch_outlasts_the_timeout) {
    struct member *laggard = laggard_behind(8 * MIB);
    struct cluster *cluster = laggard->cluster;
    cluster_run(cluster, SECOND);
    cluster->sim->network.byte_ns = SECOND / MIB;
    assert_true(member_start(laggard));
    cluster_run(cluster, 20 * SECOND);
    assert_int_equal(laggard->restores, 1);
    cluster_free(cluster);
}

/* The follower seems to fetch for ever, since no chunk reaches it. */
TEST(a_snapshot_is_not_replaced_while_it_is_fetched) {
    struct member *laggard = laggard_behind(8 * MIB);
    struct cluster *cluster = laggard->cluster;
    struct member *leader = member_after(laggard, 2);
    uint64_t offered = member_status(leader).snapshot_index;
    cluster_drop(cluster, TL_MESSAGE_CHUNKS);
    assert_true(member_start(laggard));
    cluster_run(cluster, 200 * MS);
    cluster_commit(cluster, 12 * MIB / cluster->entry_bytes);
    assert_int_equal(member_status(leader).snapshot_index, offered);
    cluster->sim->network.tap = NULL;
    cluster_run(cluster, 3 * SECOND);
    assert_int_equal(laggard->restores, 1);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

TEST(a_fetch_without_end_does_not_let_the_log_grow_without_end) {
    struct member *laggard = laggard_behind(MIB);
    struct cluster *cluster = laggard->cluster;
    cluster_drop(cluster, TL_MESSAGE_CHUNKS);
    assert_true(member_start(laggard));
    cluster_run(cluster, 200 * MS);
    for (int i = 0; i < 500; i++) {
        cluster_commit(cluster, 1);
        assert_true(tl_sim_disk_bytes(&member_after(laggard, 2)->host->disk) < 10 * MIB);
    }
    cluster->sim->network.tap = NULL;
    cluster_run(cluster, 3 * SECOND);
    assert_true(cluster_in_step(cluster));
    cluster_free(cluster);
}

TEST(an_installed_snapshot_is_passed_on_in_bounded_messages) {
    struct member *laggard = laggard_behind(5 * MIB);
    struct cluster *cluster = laggard->cluster;
    struct member *leader = member_after(laggard, 2);
    struct member *newcomer = member_after(laggard, 1);
    assert_true(member_start(laggard));
    cluster_run(cluster, 2 * SECOND);
    assert_int_equal(laggard->restores, 1);

    assert_true(member_remove(leader, newcomer));
    cluster_run(cluster, SECOND);
    member_wipe(newcomer);
    assert_true(member_remove(leader, leader));
    assert_ptr_equal(cluster_await_leader(cluster, leader), laggard);
    size_t largest = 0;
    cluster->sim->network.tap = note_largest;
    cluster->sim->network.tap_context = &largest;
    cluster_run(cluster, SECOND);
    newcomer->joins = true;
    assert_true(member_start(newcomer));
    cluster_run(cluster, 5 * SECOND);
    assert_int_equal(newcomer->restores, 1);
    assert_true(cluster_in_step(cluster));
    assert_in_range(largest, MIB / 2, MIB + KIB);

    member_crash(laggard);
    assert_true(member_start(laggard));
    assert_int_equal(laggard->restores, 1);
    cluster_free(cluster);
}

TEST(a_follower_catches_up_from_the_log_in_bounded_messages) {
    struct cluster *cluster = cluster_new(1, 3);
    size_t largest = 0;
    cluster->entry_bytes = 100 * KIB;
    cluster->sim->network.tap = note_largest;
    cluster->sim->network.tap_context = &largest;
    struct member *laggard = member_after(cluster_start(cluster), 1);
    member_crash(laggard);
    cluster_commit(cluster, 70);
    assert_true(member_start(laggard));
    cluster_run(cluster, 200 * MS);
    assert_int_equal(laggard->restores, 0);
    assert_int_equal(laggard->applied, 70);
    assert_in_range(largest, MIB / 2, MIB + KIB);
    cluster_free(cluster);
}

static void say_snapshot(struct script *script, uint64_t term, uint64_t index, uint64_t last_term) {
    struct tl_configuration conf = {0};
    for (size_t i = 0; i < TL_COUNT(script->ids); i++) {
        tl_configuration_add(&conf, script->ids[i], TL_MEMBER_VOTER,
                             tl_str_of(script->cluster->addresses[i]));
    }
    char empty_machine[3] = {0};
    struct tl_str data = {empty_machine, sizeof empty_machine};
    struct tl_snapshot_view snapshot = {index, last_term, 1, conf, data};
    struct tl_buf payload = {0};
    tl_put_snapshot(&payload, &snapshot);
    struct tl_message message = {
        .kind = TL_MESSAGE_SNAPSHOT, .term = term, .payload = tl_buf_str(&payload)};
    script_say(script, script->c, script->a, message);
    tl_buf_free(&payload);
}

TEST(a_snapshot_replaces_a_stale_entry_of_a_later_term) {
    struct script *script = script_open(NULL);
    script_append(script, script->b, script->a,
                  (struct append){.term = 3, .previous_index = 1, .previous_term = 1, .count = 2});
    script_settle(script);
    say_snapshot(script, 4, 3, 2);
    script_settle(script);
    assert_int_equal(script->a->restores, 1);
    for (int life = 0; life < 2; life++) {
        script_take(script, script->c, TL_MESSAGE_APPEND_RESULT);
        script_append(script, script->c, script->a,
                      (struct append){.term = 4, .previous_index = 3, .previous_term = 2});
        struct tl_message result = script_take(script, script->c, TL_MESSAGE_APPEND_RESULT);
        assert_int_equal(result.result.rejected, 0);
        assert_int_equal(result.result.last_index, 3);
        member_crash(script->a);
        assert_true(member_start(script->a));
    }
    script_close(script);
}

TEST(a_barrier_holds_only_zeroes) {
    struct cluster *cluster = cluster_new(1, 1);
    struct member *only = cluster_start(cluster);
    const struct tl_buf *barrier = tl_sim_disk_find(&only->host->disk, TL_KEY_LOG + 2);
    static const char tail[] = {TL_ENTRY_BARRIER, 8, 0, 0, 0, 0, 0, 0, 0, 0};
    assert_memory_equal(barrier->data + barrier->size - sizeof tail, tail, sizeof tail);
    cluster_free(cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_log_is_compacted_by_count_and_a_restart_restores_it),
        cmocka_unit_test(the_log_is_compacted_by_bytes),
        cmocka_unit_test(a_follower_far_behind_catches_up_by_snapshot),
        cmocka_unit_test(entries_commit_while_a_large_snapshot_is_written),
        cmocka_unit_test(a_crash_in_the_middle_of_a_large_snapshot_leaves_the_last_one_whole),
        cmocka_unit_test(a_follower_drops_its_own_draft_for_a_large_snapshot_from_the_leader),
        cmocka_unit_test(a_large_snapshot_travels_in_bounded_messages_over_a_lossy_network),
        cmocka_unit_test(a_snapshot_over_the_bound_is_not_fetched_to_its_end),
        cmocka_unit_test(a_large_snapshot_crosses_a_link_on_which_each_fetch_outlasts_the_timeout),
        cmocka_unit_test(a_snapshot_is_not_replaced_while_it_is_fetched),
        cmocka_unit_test(a_fetch_without_end_does_not_let_the_log_grow_without_end),
        cmocka_unit_test(an_installed_snapshot_is_passed_on_in_bounded_messages),
        cmocka_unit_test(a_follower_catches_up_from_the_log_in_bounded_messages),
        cmocka_unit_test(a_snapshot_replaces_a_stale_entry_of_a_later_term),
        cmocka_unit_test(a_barrier_holds_only_zeroes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

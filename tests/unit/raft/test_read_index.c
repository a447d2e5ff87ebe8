/* Confirming leadership, leader epochs, and the wall clocks that answers carry. */
#include "raft/adapter/inbox.h"
#include "script.h"
#include "unit.h"

static uint64_t begin_round(struct script *script) {
    uint64_t round = tl_replica_request_read_index(script->a->replica);
    cluster_run(script->cluster, MS);
    return round;
}

static bool is_confirmed(const struct script *script, uint64_t round) {
    return tl_replica_confirmed_read_index(script->a->replica) >= round;
}

TEST(only_an_ack_to_this_round_term_and_incarnation_confirms) {
    struct script *script = script_open(NULL);
    script_crown(script);
    begin_round(script);
    struct tl_message held_back = script_answer(script);
    /* Asked for while that round is in flight, so it needs one of its own. */
    uint64_t round = tl_replica_request_read_index(script->a->replica);
    script_say(script, script->b, script->a, held_back);
    assert_true(is_confirmed(script, round - 1));
    script_say(script, script->c, script->a, held_back);
    assert_false(is_confirmed(script, round));

    struct tl_message right = script_answer(script);
    struct tl_message wrong[] = {right, right, right, right, right, right};
    wrong[0].term--;
    wrong[1].probe.incarnation++;
    wrong[2].probe.round++;
    wrong[3].cluster_id = 7;
    wrong[4].from = 7;
    wrong[5].to = script->ids[2];
    for (size_t i = 0; i < TL_COUNT(wrong); i++) {
        script_say(script, script->b, script->a, wrong[i]);
        assert_false(is_confirmed(script, round));
    }
    script_say(script, script->b, script->a, right);
    assert_true(is_confirmed(script, round));
    script_close(script);
}

#define SHORT_DELAY ((struct tl_sim_range){20 * TL_MICROSECOND_NS, 20 * TL_MICROSECOND_NS})

static bool count_probes(void *counts, size_t from, size_t to, struct tl_str bytes) {
    (void)from;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    ((size_t *)counts)[to] += message.kind == TL_MESSAGE_PROBE;
    return true;
}

static void read_for(struct member *leader, int64_t duration_ns) {
    enum { STEP_NS = 10 * 1000 };
    for (int64_t elapsed_ns = 0; elapsed_ns < duration_ns; elapsed_ns += STEP_NS) {
        tl_replica_request_read_index(leader->replica);
        tl_sim_wake(leader->host);
        cluster_run(leader->cluster, STEP_NS);
    }
}

TEST(close_rounds_spare_a_follower_which_soon_stands_in_for_one_that_stalls) {
    for (size_t stalled = 1; stalled <= 2; stalled++) {
        struct cluster *cluster = cluster_new(1, 3);
        struct member *leader = cluster_start(cluster);
        cluster_run(cluster, SECOND);
        size_t probes[3] = {0};
        cluster->sim->network.delay = SHORT_DELAY;
        cluster->sim->network.tap = count_probes;
        cluster->sim->network.tap_context = probes;
        uint64_t first = tl_replica_confirmed_read_index(leader->replica);
        read_for(leader, 10 * MS);
        uint64_t rounds = tl_replica_confirmed_read_index(leader->replica) - first;
        assert_in_range(probes[0] + probes[1] + probes[2], rounds, rounds * 3 / 2);
        assert_true(probes[member_after(leader, stalled)->host->number] >= 15);

        member_crash(member_after(leader, stalled));
        uint64_t round = tl_replica_request_read_index(leader->replica);
        read_for(leader, MS);
        assert_true(tl_replica_confirmed_read_index(leader->replica) > round);
        cluster_free(cluster);
    }
}

TEST(an_ack_from_before_a_restart_begins_no_leader_epoch) {
    struct script *script = script_open(NULL);
    script_elect(script);
    struct tl_message old = script_answer(script);
    member_crash(script->a);
    assert_true(member_start(script->a));
    old.term = script_elect(script);
    script_settle(script);
    script_acknowledge(script, TL_INDEX_MAX);
    struct tl_message fresh = script_answer(script);
    assert_int_equal(old.probe.round, fresh.probe.round);
    script_say(script, script->b, script->a, old);
    assert_int_equal(member_epoch(script->a), 0);
    script_say(script, script->b, script->a, fresh);
    assert_int_not_equal(member_epoch(script->a), 0);
    script_close(script);
}

TEST(a_lost_probe_is_sent_again) {
    struct script *script = script_open(NULL);
    script_crown(script);
    uint64_t round = begin_round(script);
    script_answer(script);
    cluster_run(script->cluster, 50 * MS);
    script_say(script, script->b, script->a, script_answer(script));
    assert_true(is_confirmed(script, round));
    script_close(script);
}

TEST(a_later_term_ends_the_leader_epoch_even_at_the_write_barrier) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    script->a->host->disk.hung = true;
    tl_replica_propose(script->a->replica, TL_STR("stuck"));
    uint64_t round = begin_round(script);
    script_say(script, script->b, script->a, script_answer(script));
    assert_true(is_confirmed(script, round));

    begin_round(script);
    struct tl_message answer = script_answer(script);
    answer.term++;
    script_say(script, script->b, script->a, answer);
    assert_int_equal(member_epoch(script->a), 0);
    assert_int_equal(member_status(script->a).role, TL_ROLE_FOLLOWER);
    assert_int_equal(member_status(script->a).term, term);
    script_say(script, script->c, script->a,
               (struct tl_message){.kind = TL_MESSAGE_PROBE, .term = term + 1});
    assert_string_equal(member_status(script->a).leader, script->c->host->address);

    script->a->host->disk.hung = false;
    script_settle(script);
    assert_int_equal(member_status(script->a).term, term + 1);
    script_close(script);
}

/* Raft's own messages get through, so the library goes on leading. */
TEST(after_a_lapse_a_leader_epoch_begins_only_once_the_proposal_is_applied) {
    struct script *script = script_open(NULL);
    script_crown(script);
    uint64_t first = member_epoch(script->a);
    tl_replica_propose(script->a->replica, TL_STR("slow"));
    for (int i = 0; i < 8; i++) {
        cluster_run(script->cluster, 100 * MS);
        script_acknowledge(script, 2);
    }
    assert_int_equal(member_epoch(script->a), 0);
    assert_int_equal(member_status(script->a).role, TL_ROLE_FOLLOWER);
    script_say(script, script->b, script->a, script_answer(script));
    assert_int_equal(member_epoch(script->a), 0);
    script_acknowledge(script, 3);
    assert_true(member_epoch(script->a) > first);
    assert_int_equal(script->a->applied, 1);
    assert_int_equal(tl_replica_committed(script->a->replica), 0);
    script_close(script);
}

/* The old leader wakes, cut off, and reads before its timers tell it anything. */
static bool replaced_leader_confirms(const char *sabotage) {
    struct cluster *cluster = cluster_new(1, 3);
    tl_sabotage(sabotage);
    struct member *old = cluster_start(cluster);
    tl_sim_isolate(old->host);
    tl_sim_pause(old->host, 2 * SECOND);
    cluster_await_leader(cluster, old);
    cluster_commit(cluster, 1);
    assert_int_not_equal(member_epoch(old), 0);
    uint64_t round = tl_replica_request_read_index(old->replica);
    cluster_run(cluster, 3 * SECOND);
    assert_int_equal(member_epoch(old), 0);
    bool confirmed = tl_replica_confirmed_read_index(old->replica) >= round;
    cluster_free(cluster);
    return confirmed;
}

TEST(a_replaced_leader_confirms_nothing) {
    assert_false(replaced_leader_confirms(NULL));
    assert_true(replaced_leader_confirms("confirmation"));
}

TEST(a_cluster_of_one_confirms_within_the_call) {
    struct cluster *cluster = cluster_new(1, 1);
    struct member *only = cluster_start(cluster);
    for (int i = 0; i < 3; i++) {
        uint64_t round = tl_replica_request_read_index(only->replica);
        assert_true(tl_replica_confirmed_read_index(only->replica) < round);
        tl_replica_run(only->replica);
        assert_int_equal(tl_replica_confirmed_read_index(only->replica), round);
    }
    cluster_free(cluster);
}

/* How far the reading at `position` is behind the member's true wall clock. */
static int64_t reading_error_ns(const struct member *leader, size_t position) {
    struct tl_wall_clocks clocks;
    tl_replica_wall_clocks(leader->replica, &clocks);
    assert_int_equal(clocks.count, 3);
    struct tl_env *own = &leader->host->env;
    struct tl_env *other = &leader->cluster->members[position].host->env;
    return other->wall_ns(other) - (own->monotonic_ns(own) + clocks.offsets_ns[position]);
}

TEST(wall_clocks_stay_fresh_when_idle_and_are_never_overstated) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster->sim->network.delay = (struct tl_sim_range){MS, 5 * MS};
    struct member *leader = cluster_start(cluster);
    member_after(leader, 1)->host->wall_offset_ns += 59 * SECOND;
    member_after(leader, 2)->host->wall_offset_ns -= 3600 * SECOND;
    cluster_run(cluster, 150 * MS);
    for (size_t i = 0; i < cluster->size; i++) {
        assert_in_range(reading_error_ns(leader, i), 0, 6 * MS);
    }
    member_crash(member_after(leader, 1));
    cluster_run(cluster, 2100 * MS);
    struct tl_wall_clocks clocks;
    tl_replica_wall_clocks(leader->replica, &clocks);
    assert_int_equal(clocks.count, 2);
    assert_int_equal(clocks.voters, 3);
    cluster_free(cluster);
}

#define YEAR (SECOND * 86400 * 365)

static void step_all(struct cluster *cluster, int64_t step_ns) {
    for (size_t i = 0; i < cluster->size; i++) {
        cluster->sim->hosts[i].wall_offset_ns += step_ns;
    }
    cluster_run(cluster, 150 * MS);
}

static void assert_all_behind(struct member *leader, int64_t behind_ns) {
    for (size_t i = 0; i < 3; i++) {
        assert_in_range(reading_error_ns(leader, i), behind_ns, behind_ns + 6 * MS);
    }
}

TEST(a_node_that_starts_before_a_step_doubts_it_once_it_is_a_member) {
    struct cluster *cluster = cluster_new(1, 3);
    assert_true(member_start(&cluster->members[0]));
    assert_true(member_start(&cluster->members[1]));
    step_all(cluster, YEAR);
    assert_true(member_start(&cluster->members[2]));
    cluster_await_leader(cluster, NULL);
    cluster_run(cluster, SECOND);
    assert_int_equal(member_status(&cluster->members[0]).clock_step_ns, YEAR);
    assert_int_equal(member_status(&cluster->members[2]).clock_step_ns, 0);
    cluster_free(cluster);
}

TEST(a_member_has_caught_up_only_on_the_word_of_a_confirmed_leader) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    for (size_t i = 0; i < 2; i++) {
        struct member *member = i == 0 ? member_after(leader, 1) : leader;
        tl_sim_isolate(member->host);
        uint64_t ticket = tl_replica_request_catch_up(member->replica);
        cluster_run(cluster, 3 * SECOND);
        struct member *other = cluster_await_leader(cluster, member);
        assert_false(tl_replica_has_caught_up(member->replica, ticket));
        uint64_t earlier = member_status(other).applied_index;
        tl_sim_heal(cluster->sim);
        for (int ms = 0; !tl_replica_has_caught_up(member->replica, ticket); ms++) {
            assert_true(ms < 3000);
            cluster_run(cluster, MS);
        }
        assert_true(member_status(member).applied_index >= earlier);
    }
    cluster_free(cluster);
}

TEST(a_step_forward_is_believed_once_it_has_lasted_ten_minutes) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    step_all(cluster, YEAR);
    assert_all_behind(leader, YEAR);
    cluster_run(cluster, 300 * SECOND);
    step_all(cluster, YEAR); /* which starts the ten minutes again */
    assert_all_behind(leader, 2 * YEAR);
    cluster_run(cluster, 599 * SECOND);
    assert_all_behind(leader, 2 * YEAR);
    struct tl_replica_status status;
    tl_replica_status(member_after(leader, 1)->replica, &status);
    assert_int_equal(status.clock_step_ns, 2 * YEAR);
    assert_int_equal(status.clock_steps, 2);
    cluster_run(cluster, 2 * SECOND);
    assert_all_behind(leader, 0);
    cluster_free(cluster);
}

TEST(a_step_forward_is_believed_when_it_is_accepted_and_the_next_is_not) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    step_all(cluster, YEAR);
    tl_replica_accept_clocks(leader->replica);
    cluster_run(cluster, 250 * MS);
    assert_all_behind(leader, 0);
    step_all(cluster, YEAR);
    assert_all_behind(leader, YEAR);
    cluster_free(cluster);
}

TEST(a_follower_that_close_rounds_spare_accepts_its_clock_too) {
    for (int64_t phase_ns = 0; phase_ns < 500 * TL_MICROSECOND_NS;
         phase_ns += 100 * TL_MICROSECOND_NS) {
        struct cluster *cluster = cluster_new(1, 3);
        struct member *leader = cluster_start(cluster);
        step_all(cluster, YEAR);
        cluster->sim->network.delay = SHORT_DELAY;
        read_for(leader, MS + phase_ns);
        tl_replica_accept_clocks(leader->replica);
        read_for(leader, 2 * MS);
        assert_all_behind(leader, 0);
        cluster_free(cluster);
    }
}

TEST(a_clock_that_returns_from_a_step_back_has_not_stepped_forward) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    step_all(cluster, -50 * YEAR);
    assert_all_behind(leader, 0);
    step_all(cluster, 50 * YEAR);
    assert_all_behind(leader, 0);
    step_all(cluster, -50 * YEAR);
    step_all(cluster, 51 * YEAR);
    assert_all_behind(leader, YEAR);
    cluster_free(cluster);
}

TEST(a_clock_that_was_never_set_is_believed_when_it_is) {
    struct cluster *cluster = cluster_new(1, 3);
    for (size_t i = 0; i < cluster->size; i++) {
        cluster->sim->hosts[i].wall_offset_ns = 0;
    }
    struct member *leader = cluster_start(cluster);
    step_all(cluster, 57 * YEAR);
    assert_all_behind(leader, 0);
    cluster_free(cluster);
}

TEST(a_transfer_stops_proposals_and_then_moves_the_leader_epoch) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct member *heir = member_after(leader, 1);
    struct tl_fault fault;
    assert_false(tl_replica_transfer(heir->replica, NULL, &fault));
    assert_int_equal(fault.code, TL_FAULT_NOT_LEADER);
    assert_false(tl_replica_transfer(leader->replica, "nowhere:1", &fault));
    assert_contains(fault.message, "nowhere:1");

    member_crash(member_after(leader, 2));
    cluster_run(cluster, SECOND);
    assert_true(
        tl_replica_transfer(leader->replica, member_after(leader, 2)->host->address, &fault));
    cluster_run(cluster, 100 * MS);
    assert_int_equal(member_epoch(leader), 1);
    assert_false(tl_replica_can_propose(leader->replica));
    cluster_run(cluster, 300 * MS);
    assert_true(tl_replica_can_propose(leader->replica));

    assert_true(tl_replica_transfer(leader->replica, NULL, &fault));
    cluster_run(cluster, 20 * MS);
    assert_int_equal(member_epoch(leader), 0);
    assert_int_not_equal(member_epoch(heir), 0);
    cluster_free(cluster);
}

/* `c` campaigned alone for a while, answers one probe, and is not heard again. */
static void hear_of_term(struct script *script, uint64_t term) {
    script_say(script, script->c, script->a,
               (struct tl_message){.kind = TL_MESSAGE_ACK, .term = term});
}

static void close_gate(struct script *script) {
    script->a->host->disk.sync = (struct tl_sim_range){5 * MS, 5 * MS};
    tl_replica_propose(script->a->replica, TL_STR("slow"));
}

TEST(a_late_ack_of_a_far_term_prevents_no_later_leader_epoch) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    cluster_run(script->cluster, 2 * SECOND);
    assert_int_equal(member_status(script->a).role, TL_ROLE_CANDIDATE);
    hear_of_term(script, term + 8);
    assert_int_equal(script_crown(script), term + 1);
    script_close(script);
}

TEST(a_far_term_that_a_nearer_one_overtakes_prevents_no_later_leader_epoch) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    close_gate(script);
    script_say(script, script->b, script->a,
               (struct tl_message){.kind = TL_MESSAGE_APPEND_RESULT, .term = term + 1});
    hear_of_term(script, term + 8);
    script_settle(script);
    assert_int_equal(script_crown(script), term + 2);
    script_close(script);
}

TEST(a_leader_with_a_full_inbox_steps_down_for_a_later_term) {
    struct script *script = script_open(NULL);
    uint64_t term = script_crown(script);
    close_gate(script);
    for (size_t i = 0; i < TL_INBOX_MESSAGES_MAX; i++) {
        script_acknowledge(script, 2);
    }
    hear_of_term(script, term + 8);
    script_settle(script);
    assert_int_equal(member_status(script->a).term, term + 8);
    script_close(script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_ack_to_this_round_term_and_incarnation_confirms),
        cmocka_unit_test(an_ack_from_before_a_restart_begins_no_leader_epoch),
        cmocka_unit_test(a_lost_probe_is_sent_again),
        cmocka_unit_test(a_follower_that_close_rounds_spare_accepts_its_clock_too),
        cmocka_unit_test(close_rounds_spare_a_follower_which_soon_stands_in_for_one_that_stalls),
        cmocka_unit_test(a_later_term_ends_the_leader_epoch_even_at_the_write_barrier),
        cmocka_unit_test(after_a_lapse_a_leader_epoch_begins_only_once_the_proposal_is_applied),
        cmocka_unit_test(a_replaced_leader_confirms_nothing),
        cmocka_unit_test(a_cluster_of_one_confirms_within_the_call),
        cmocka_unit_test(wall_clocks_stay_fresh_when_idle_and_are_never_overstated),
        cmocka_unit_test(a_transfer_stops_proposals_and_then_moves_the_leader_epoch),
        cmocka_unit_test(a_late_ack_of_a_far_term_prevents_no_later_leader_epoch),
        cmocka_unit_test(a_far_term_that_a_nearer_one_overtakes_prevents_no_later_leader_epoch),
        cmocka_unit_test(a_leader_with_a_full_inbox_steps_down_for_a_later_term),
        cmocka_unit_test(a_step_forward_is_believed_once_it_has_lasted_ten_minutes),
        cmocka_unit_test(a_step_forward_is_believed_when_it_is_accepted_and_the_next_is_not),
        cmocka_unit_test(a_clock_that_returns_from_a_step_back_has_not_stepped_forward),
        cmocka_unit_test(a_clock_that_was_never_set_is_believed_when_it_is),
        cmocka_unit_test(a_node_that_starts_before_a_step_doubts_it_once_it_is_a_member),
        cmocka_unit_test(a_member_has_caught_up_only_on_the_word_of_a_confirmed_leader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Seeded runs of 3 and 5 replicas under every fault, then under none, when they must recover.
 * In every other run the members change too, down to one voter and back. In every other run of
 * both kinds, disks are copied and later put back. In every other run of those, members move.
 *
 *     test_raft_faults [FIRST_SEED COUNT]
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "cluster.h"
#include "raft/storage/record.h"
#include "unit.h"

enum { FAULTS_PER_RUN = 60 };

static uint64_t first_seed = 0;
static uint64_t seed_count = 200;

static int64_t up_to(struct tl_sim *sim, int64_t most_ns) {
    return tl_sim_between(sim, (struct tl_sim_range){0, most_ns});
}

static struct member *any_member(struct cluster *cluster) {
    return &cluster->members[tl_sim_random(cluster->sim, cluster->size)];
}

/* A leader as often as not, because that is where faults matter. */
static struct member *pick_victim(struct cluster *cluster) {
    for (size_t i = 0; i < cluster->size; i++) {
        struct member *member = &cluster->members[i];
        if (member->replica != NULL && member_status(member).role == TL_ROLE_LEADER &&
            tl_sim_chance(cluster->sim, 50)) {
            return member;
        }
    }
    return any_member(cluster);
}

/* Only a full disk is a reason to stop. */
static void revive(struct member *member) {
    const char *failure = member->replica != NULL ? tl_replica_failure(member->replica) : NULL;
    if (failure != NULL) {
        if (strstr(failure, "No space left") == NULL) {
            member->cluster->violation = "a replica stopped";
        }
        member_crash(member);
    }
    member->host->disk.hung = false;
    member->host->disk.full_at = 0;
    if (member->replica == NULL && !member_start(member)) {
        member->cluster->violation = "a replica did not start";
    }
}

static void revive_all(struct cluster *cluster) {
    for (size_t i = 0; i < cluster->size; i++) {
        revive(&cluster->members[i]);
    }
}

static void transfer(struct member *from, const struct member *to) {
    struct tl_fault fault;
    if (from->replica != NULL) {
        tl_replica_transfer(from->replica, from == to ? NULL : to->host->address, &fault);
    }
}

static void inject_fault(struct cluster *cluster) {
    struct tl_sim *sim = cluster->sim;
    struct member *victim = pick_victim(cluster);
    struct tl_sim_host *host = victim->host;
    switch (tl_sim_random(sim, 16)) {
    case 0:
        member_crash(victim);
        break;
    case 1:
        member_crash(victim);
        revive(victim);
        break;
    case 2:
    case 3:
        tl_sim_heal(sim);
        tl_sim_isolate(host);
        break;
    case 4:
        sim->network.cut[host->number][any_member(cluster)->host->number] = true;
        break;
    case 5:
        sim->network.cut[any_member(cluster)->host->number][host->number] = true;
        break;
    case 6:
        tl_sim_pause(host, up_to(sim, SECOND));
        break;
    case 7:
        host->disk.hung = true;
        break;
    case 8:
        host->disk.full_at = host->disk.writes + 1 + tl_sim_random(sim, 5);
        break;
    case 9:
        host->disk.sync.most_ns = 2 * MS + up_to(sim, 150 * MS);
        tl_sim_drift(host, (int64_t)tl_sim_random(sim, 200000) - 100000);
        break;
    case 10:
    case 11:
        transfer(victim, any_member(cluster));
        break;
    case 12:
        cluster->proposing = tl_sim_chance(sim, 70);
        break;
    case 13:
        tl_sim_heal(sim);
        revive_all(cluster);
        break;
    default:
        revive_all(cluster);
    }
}

/* Or NULL. */
static struct member *find_leader(struct cluster *cluster) {
    struct member *leader = any_member(cluster);
    for (size_t i = 0; i < cluster->size && member_epoch(leader) == 0; i++) {
        leader = &cluster->members[i];
    }
    return member_epoch(leader) != 0 ? leader : NULL;
}

/* Does what the nodes tell an operator to do, and perhaps removes one more. */
static void operate(struct cluster *cluster, unsigned removal_percent) {
    struct member *leader = find_leader(cluster);
    if (leader == NULL) {
        return;
    }
    for (struct member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        struct tl_member_state state = member_as_listed(leader, member);
        bool listed = state.address[0] != '\0' && !state.invited;
        bool refused = member_says(member, "has lost its data");
        bool outside = member_says(member, "has been removed") ||
                       member_says(member, "no member at this address");
        /* A sole first member that was removed may know nobody who could tell it so. */
        outside |= removal_percent == 0 && !listed && cluster->initial_size == 1 &&
                   (member_says(member, "is a copy") || member_says(member, "has been admitted"));
        /* An original that comes back may find a copy in its place. */
        if (listed && (refused || (outside && !state.reachable))) {
            member_remove(leader, member);
        } else if (!listed && (refused || outside) && tl_sim_chance(cluster->sim, 50)) {
            member_wipe(member);
            member->joins = true;
            revive(member);
        }
    }
    if (tl_sim_chance(cluster->sim, removal_percent)) {
        member_remove(leader, any_member(cluster));
    }
}

/* Copies a disk, or puts a copy back. However many are put back, nothing may be lost, but a cluster
 * with too many stays down. So the disk that a copy displaces is set aside for recover(). */
static void meddle_with_disk(struct cluster *cluster, struct tl_sim_disk originals[]) {
    struct member *member = pick_victim(cluster);
    if (tl_sim_disk_find(&member->host->disk, TL_KEY_VOTE) == NULL) {
        return; /* a copy of that is as an empty directory, which takes an operator */
    }
    if (member->kept.count == 0 || tl_sim_chance(cluster->sim, 40)) {
        member_keep_copy(member);
        return;
    }
    member_crash(member);
    if (!member->host->disk.copied) {
        tl_sim_disk_copy(&originals[member->host->number], &member->host->disk);
    }
    member_put_back(member);
    revive(member);
}

/* For copies that have no leader to replace them. */
static void bring_back(struct cluster *cluster, const struct tl_sim_disk originals[]) {
    for (size_t i = 0; i < cluster->size; i++) {
        struct member *member = &cluster->members[i];
        if (member->host->disk.copied) {
            member_crash(member);
            tl_sim_disk_copy(&member->host->disk, &originals[i]);
            member->host->disk.copied = false;
        }
    }
}

static void move_away(struct member *member) {
    char address[TL_SIM_NAME_SIZE];
    snprintf(address, sizeof address, "moved%" PRId64 "-%zu:6880", member->cluster->sim->now_ns,
             member->host->number);
    member_move(member, address);
}

/* One member moves, or two swap, or one takes another's old address, or all move. Those that stay
 * keep their old --peers until they are restarted. Each may be left down for a while. */
static void move_members(struct cluster *cluster) {
    struct tl_sim *sim = cluster->sim;
    if (cluster->history_size == 0) {
        return; /* the first members have yet to meet */
    }
    struct member *one = pick_victim(cluster);
    struct member *other = member_after(one, 1 + tl_sim_random(sim, cluster->size - 1));
    char vacated[TL_SIM_NAME_SIZE];
    snprintf(vacated, sizeof vacated, "%s", one->host->address);
    uint64_t way = tl_sim_random(sim, 4);
    if (way == 1) {
        member_move(one, other->host->address);
    } else {
        move_away(one);
    }
    if (way == 1 || way == 2) {
        member_move(other, vacated);
    }
    for (size_t i = 0; i < cluster->size; i++) {
        if (way == 3) {
            move_away(&cluster->members[i]);
        }
    }
    for (size_t i = 0; i < cluster->size; i++) {
        if (cluster->members[i].replica == NULL && tl_sim_chance(sim, 70)) {
            revive(&cluster->members[i]);
        }
    }
}

/* Restarts those whose list may name nobody any more, and who need it to be found or welcomed. */
static void update_lists(struct cluster *cluster) {
    const struct member *leader = find_leader(cluster);
    for (struct member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        bool lost = leader != NULL ? member_as_listed(leader, member).address[0] == '\0'
                                   : member_says(member, "has heard no other member");
        if (lost || member_says(member, "waiting to be admitted")) {
            member_crash(member);
            member->joins = true; /* which names them all */
        }
    }
}

static bool all_vote(struct cluster *cluster) {
    const struct member *leader = find_leader(cluster);
    bool all = leader != NULL;
    for (size_t i = 0; all && i < cluster->size; i++) {
        struct tl_member_state state = member_as_listed(leader, &cluster->members[i]);
        all = state.votes && state.reachable;
    }
    return all;
}

static void spoil_network(struct tl_sim *sim) {
    sim->network.delay.most_ns = 2 * MS + up_to(sim, 20 * MS);
    sim->network.loss_percent = (unsigned)tl_sim_random(sim, 15);
    sim->network.repeat_percent = (unsigned)tl_sim_random(sim, 5);
    sim->network.straggle_percent = (unsigned)tl_sim_random(sim, 10);
    sim->network.straggle_ns = SECOND;
}

static void recover(struct cluster *cluster, const struct tl_sim_disk originals[]) {
    struct tl_sim *sim = cluster->sim;
    tl_sim_heal(sim);
    revive_all(cluster);
    sim->network.loss_percent = 0;
    sim->network.straggle_percent = 0;
    for (size_t i = 0; i < cluster->size; i++) {
        cluster->members[i].host->disk.sync.most_ns = 20 * MS;
    }
    cluster->proposing = false;
    cluster_run(cluster, 4 * SECOND);
    for (int turns = 0; !all_vote(cluster); turns++) {
        if (turns == 40) {
            cluster->violation = "a node did not come to vote";
            return;
        }
        if (find_leader(cluster) == NULL) {
            bring_back(cluster, originals);
        }
        if (turns % 10 == 9) {
            update_lists(cluster);
        }
        revive_all(cluster);
        operate(cluster, 0);
        cluster_run(cluster, SECOND);
    }
    uint64_t entries = cluster->history_size;
    uint64_t reads = cluster->reads;
    cluster->proposing = true;
    cluster_run(cluster, 500 * MS);
    cluster->proposing = false;
    cluster_run(cluster, 3 * SECOND);
    if (cluster->violation == NULL && (cluster->history_size == entries ||
                                       cluster->reads == reads || !cluster_in_step(cluster))) {
        cluster->violation = "the cluster did not recover";
    }
}

struct outcome {
    const char *violation;
    uint64_t digest; /* of the whole history */
    unsigned epochs;
};

static struct outcome run_seed(uint64_t seed, const char *sabotage) {
    struct cluster *cluster = cluster_new(seed, seed % 4 == 3 ? 5 : 3);
    struct tl_sim *sim = cluster->sim;
    tl_sabotage(sabotage);
    tl_log_set_level(seed_count == 1 && seed == first_seed ? TL_LOG_INFO : TL_LOG_NOTHING);
    cluster->snapshot_entries = 4U << tl_sim_random(sim, 6);
    if (seed % 3 == 2) {
        cluster->snapshot_bytes = 1000;
        cluster->snapshot_part_bytes = 100;
    }
    cluster->proposing = true;
    cluster->reading = true;
    bool changing = seed / 4 % 2 == 1;
    bool copying = seed / 8 % 2 == 1;
    bool moving = seed / 16 % 2 == 1;
    struct tl_sim_disk originals[TL_MEMBERS_MAX] = {0};
    cluster->initial_size -= changing ? tl_sim_random(sim, cluster->size) : 0;
    spoil_network(sim);
    revive_all(cluster);
    for (int i = 0; i < FAULTS_PER_RUN && cluster->violation == NULL; i++) {
        cluster_run(cluster, up_to(sim, tl_sim_chance(sim, 30) ? 30 * MS : 700 * MS));
        if (changing) {
            operate(cluster, 50);
            cluster_run(cluster, up_to(sim, 30 * MS));
        }
        if (copying && tl_sim_chance(sim, 15)) {
            meddle_with_disk(cluster, originals);
        } else if (copying && tl_sim_chance(sim, 5)) {
            bring_back(cluster, originals);
        }
        if (moving && tl_sim_chance(sim, 10)) {
            move_members(cluster);
        }
        inject_fault(cluster);
    }
    if (cluster->violation == NULL) {
        recover(cluster, originals);
    }
    for (size_t i = 0; i < cluster->size; i++) {
        tl_sim_disk_free(&originals[i]);
    }
    struct outcome outcome = {cluster->violation, cluster->members[0].digest, cluster->epochs};
    cluster->violation = NULL;
    cluster_free(cluster);
    return outcome;
}

TEST(replicas_never_diverge_and_always_recover) {
    uint64_t failures = 0;
    uint64_t epochs = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        struct outcome outcome = run_seed(seed, getenv("TIDELINE_SABOTAGE"));
        epochs += outcome.epochs;
        if (outcome.violation != NULL) {
            print_error("seed %" PRIu64 ": %s\n", seed, outcome.violation);
            failures++;
        }
    }
    print_message("%" PRIu64 " runs, %" PRIu64 " leader epochs\n", seed_count, epochs);
    assert_int_equal(failures, 0);
}

TEST(a_seed_replays_its_run) {
    assert_int_equal(run_seed(1, NULL).digest, run_seed(1, NULL).digest);
    assert_int_not_equal(run_seed(1, NULL).digest, run_seed(2, NULL).digest);
}

TEST(the_runs_notice_a_missing_mechanism) {
    enum { SEEDS_MAX = 500 };
    static const char *const mechanisms[] = {"confirmation", "sync", "copy_check"};
    for (size_t i = 0; i < TL_COUNT(mechanisms); i++) {
        uint64_t seed = 0;
        while (seed < SEEDS_MAX && run_seed(seed, mechanisms[i]).violation == NULL) {
            seed++;
        }
        print_message("without %s: seed %" PRIu64 " fails\n", mechanisms[i], seed);
        assert_true(seed < SEEDS_MAX);
    }
}

int main(int count, char **arguments) {
    if (count == 3) {
        first_seed = strtoull(arguments[1], NULL, 10);
        seed_count = strtoull(arguments[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replicas_never_diverge_and_always_recover),
        cmocka_unit_test(a_seed_replays_its_run),
        cmocka_unit_test(the_runs_notice_a_missing_mechanism),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* This release beside a later one. A real member stands in for that: its messages are rewritten on
 * their way, as the later release would have written them. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "cluster.h"
#include "unit.h"

enum { NEWEST = TL_PEER_PROTOCOL_NEWEST, HEAD_NUMBERS_BEFORE_KIND = 6, LATER_KIND = 1000 };

static const struct tl_release compatible = {NEWEST, NEWEST + 1, 7, 300, 1};
static const struct tl_release incompatible = {NEWEST + 1, NEWEST + 2, 8, 0, 0};

struct stand_in {
    struct member *member;
    struct tl_release release;
    uint64_t version; /* in which it writes */
    unsigned heard;   /* messages to it */
};

static void deliver(const struct stand_in *later, size_t to, uint64_t kind, struct tl_str rest) {
    const struct tl_release *release = &later->release;
    uint64_t head[] = {later->version,
                       release->oldest,
                       release->newest,
                       release->major,
                       release->minor,
                       release->patch,
                       kind};
    struct tl_buf bytes = {0};
    for (size_t i = 0; i < TL_COUNT(head); i++) {
        tl_put_uint(&bytes, head[i]);
    }
    tl_buf_append(&bytes, rest.data, rest.size);
    tl_put_bytes(&bytes, TL_STR("a field of the later release"));
    tl_sim_inject(later->member->cluster->members[to].host, tl_buf_str(&bytes));
    tl_buf_free(&bytes);
}

static bool rewrite(void *context, size_t from, size_t to, struct tl_str bytes) {
    struct stand_in *later = context;
    if (to == later->member->host->number) {
        struct tl_message message;
        assert_null(tl_message_decode(bytes, &message));
        assert_int_equal(message.version, NEWEST);
        assert_memory_equal(&message.sender, &tl_this_release, sizeof message.sender);
        later->heard++;
    }
    if (from != later->member->host->number) {
        return true;
    }
    struct tl_reader in = {.rest = bytes};
    for (int i = 0; i < HEAD_NUMBERS_BEFORE_KIND; i++) {
        tl_get_uint(&in);
    }
    uint64_t kind = tl_get_uint(&in);
    deliver(later, to, LATER_KIND, in.rest);
    deliver(later, to, kind, in.rest);
    return false;
}

static void upgrade(struct stand_in *later, struct member *member, struct tl_release release) {
    *later = (struct stand_in){member, release, .version = release.oldest};
    member->cluster->sim->network.tap = rewrite;
    member->cluster->sim->network.tap_context = later;
}

/* The warnings that the members log in the next second. */
static const char *run_and_read_log(struct cluster *cluster) {
    static char log[16 * 1024];
    int file = memfd_create("log", 0);
    int original = dup(STDERR_FILENO);
    assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
    tl_log_set_level(TL_LOG_WARNING);
    cluster_run(cluster, SECOND);
    tl_log_set_level(TL_LOG_NOTHING);
    assert_int_equal(dup2(original, STDERR_FILENO), STDERR_FILENO);
    ssize_t size = pread(file, log, sizeof log - 1, 0);
    assert_true(size >= 0);
    log[size] = '\0';
    close(file);
    close(original);
    return log;
}

static uint64_t lowest_version(const struct member *leader) {
    struct tl_member_list list;
    tl_replica_members(leader->replica, &list);
    return list.protocol_version;
}

TEST(a_later_release_follows_and_leads_without_a_warning) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct stand_in later;
    upgrade(&later, member_after(leader, 1), compatible);
    member_crash(member_after(leader, 2)); /* so every majority needs both releases */
    cluster->proposing = cluster->reading = true;
    assert_string_equal(run_and_read_log(cluster), "");
    cluster_commit(cluster, 20);
    assert_string_equal(member_as_listed(leader, later.member).release, "7.300.1");
    assert_string_equal(member_as_listed(leader, leader).release, TL_VERSION);

    struct tl_fault fault;
    assert_true(tl_replica_transfer(leader->replica, later.member->host->address, &fault));
    assert_ptr_equal(cluster_await_leader(cluster, leader), later.member);
    cluster_commit(cluster, 20);
    cluster->proposing = false;
    assert_string_equal(run_and_read_log(cluster), "");
    assert_true(cluster_in_step(cluster));
    assert_true(later.heard > 0);
    cluster_free(cluster);
}

TEST(two_releases_bootstrap_a_cluster_and_join_one) {
    for (size_t place = 0; place < 3; place++) {
        struct cluster *cluster = cluster_new(1, 3);
        cluster->initial_size = 2;
        struct stand_in later;
        upgrade(&later, &cluster->members[place], compatible);
        struct member *leader = cluster_start(cluster);
        cluster_run(cluster, 3 * SECOND);
        assert_true(member_as_listed(leader, &cluster->members[2]).votes);
        assert_int_equal(lowest_version(leader), NEWEST);
        cluster_free(cluster);
    }
}

TEST(a_peer_with_no_version_in_common_is_refused_and_named) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct stand_in later;
    upgrade(&later, member_after(leader, 1), incompatible);
    const char *log = run_and_read_log(cluster);
    assert_contains(log, "whose release 8.0.0 speaks versions 3 to 4 of the peer protocol, while "
                         "this node's " TL_VERSION " speaks 2 to 2");
    assert_contains(log, later.member->host->address);
    struct tl_member_state listed = member_as_listed(leader, later.member);
    assert_false(listed.reachable);
    assert_string_equal(listed.release, "8.0.0");
    cluster->proposing = true;
    cluster_commit(cluster, 5);
    cluster_free(cluster);
}

TEST(a_message_in_a_later_version_is_dropped_though_its_sender_speaks_this_one) {
    struct cluster *cluster = cluster_new(1, 3);
    struct member *leader = cluster_start(cluster);
    struct stand_in later;
    upgrade(&later, member_after(leader, 1), compatible);
    later.version = compatible.newest;
    assert_contains(run_and_read_log(cluster), "that this node does not speak");
    assert_false(member_as_listed(leader, later.member).reachable);
    cluster_free(cluster);
}

TEST(the_lowest_version_is_unknown_until_every_member_has_been_heard) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster_start(cluster);
    for (size_t i = 0; i < 3; i++) {
        member_crash(&cluster->members[i]);
    }
    cluster_run(cluster, SECOND);
    assert_true(member_start(&cluster->members[0]) && member_start(&cluster->members[1]));
    struct member *leader = cluster_await_leader(cluster, NULL);
    assert_int_equal(lowest_version(leader), 0);
    assert_string_equal(member_as_listed(leader, &cluster->members[2]).release, "");

    struct stand_in later;
    upgrade(&later, &cluster->members[2], compatible);
    assert_true(member_start(later.member));
    cluster_run(cluster, SECOND);
    assert_int_equal(lowest_version(leader), NEWEST);
    cluster_free(cluster);
}

TEST(a_sender_chooses_the_highest_version_in_common_or_else_its_oldest) {
    static const struct tl_release own = {.oldest = 4, .newest = 6};
    static const struct {
        uint64_t oldest, newest, chosen;
    } peers[] = {{2, 3, 4}, {2, 4, 4}, {2, 5, 5}, {5, 5, 5}, {4, 6, 6}, {6, 9, 6}, {7, 9, 4}};
    struct tl_peer_releases releases = {0};
    assert_int_equal(tl_peer_releases_choose(&releases, 1, &own), 4);
    for (size_t i = 0; i < TL_COUNT(peers); i++) {
        struct tl_release peer = {.oldest = peers[i].oldest, .newest = peers[i].newest};
        tl_peer_releases_note(&releases, 1, &peer);
        assert_int_equal(tl_peer_releases_choose(&releases, 1, &own), peers[i].chosen);
        assert_int_equal(tl_peer_releases_choose(&releases, 0, &own), 4);
    }
}

TEST(nodes_that_come_and_go_displace_none_that_is_still_heard) {
    struct tl_peer_releases releases = {0};
    for (uint64_t passing = 100; passing < 200; passing++) {
        for (uint64_t id = 1; id <= TL_MEMBERS_MAX; id++) {
            assert_int_equal(tl_peer_releases_find(&releases, id) != NULL, passing > 100);
            tl_peer_releases_note(&releases, id, &compatible);
        }
        tl_peer_releases_note(&releases, passing, &incompatible);
    }
    assert_null(tl_peer_releases_find(&releases, 100));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_release_follows_and_leads_without_a_warning),
        cmocka_unit_test(two_releases_bootstrap_a_cluster_and_join_one),
        cmocka_unit_test(a_peer_with_no_version_in_common_is_refused_and_named),
        cmocka_unit_test(a_message_in_a_later_version_is_dropped_though_its_sender_speaks_this_one),
        cmocka_unit_test(the_lowest_version_is_unknown_until_every_member_has_been_heard),
        cmocka_unit_test(a_sender_chooses_the_highest_version_in_common_or_else_its_oldest),
        cmocka_unit_test(nodes_that_come_and_go_displace_none_that_is_still_heard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

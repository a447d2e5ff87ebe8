/* Damaged records and failed writes stop a replica, and say where and what to do. */
#include "cluster.h"

#include <endian.h>
#include <xxhash.h>

#include "raft/storage/record.h"
#include "unit.h"

/* Down, with a record of every kind. */
static struct member *stopped_member(void) {
    struct cluster *cluster = cluster_new(1, 1);
    cluster->snapshot_entries = 6;
    cluster->snapshot_bytes = 1200;
    cluster->snapshot_part_bytes = 400;
    struct member *only = cluster_start(cluster);
    cluster_commit(cluster, 10);
    member_crash(only);
    assert_non_null(tl_sim_disk_find(&only->host->disk, TL_KEY_SNAPSHOT));
    assert_non_null(tl_sim_disk_find(&only->host->disk, TL_KEY_BANK(1) + 1));
    return only;
}

static void assert_refused(struct member *member, const char *cause) {
    assert_false(member_start(member));
    assert_contains(member->fault.message, "host0/raft.mdb");
    assert_contains(member->fault.message, cause);
}

TEST(a_change_to_any_byte_is_noticed) {
    struct member *only = stopped_member();
    struct tl_sim_disk *disk = &only->host->disk;
    for (size_t i = 0; i < disk->count; i++) {
        for (size_t at = 0; at < disk->records[i].value.size; at++) {
            disk->records[i].value.data[at] ^= 4;
            assert_refused(only, "fails its checksum. Keep this node down");
            disk->records[i].value.data[at] ^= 4;
        }
    }
    assert_int_equal(cluster_start(only->cluster)->applied, 10);
    cluster_free(only->cluster);
}

TEST(the_loss_of_any_record_is_noticed) {
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        struct member *only = stopped_member();
        struct tl_sim_disk *disk = &only->host->disk;
        count = disk->count;
        tl_sim_disk_erase(disk, disk->records[i].key, disk->records[i].key);
        assert_refused(only, "is missing");
        cluster_free(only->cluster);
    }
    assert_true(count > 8);
}

TEST(a_record_under_another_key_is_noticed) {
    struct member *only = stopped_member();
    struct tl_buf *one = tl_sim_disk_find(&only->host->disk, TL_KEY_LOG + 10);
    struct tl_buf *other = tl_sim_disk_find(&only->host->disk, TL_KEY_LOG + 11);
    struct tl_buf spare = *one;
    *one = *other;
    *other = spare;
    assert_refused(only, "log entry 10 fails its checksum");
    cluster_free(only->cluster);
}

TEST(another_version_is_refused_as_such) {
    struct member *only = stopped_member();
    struct tl_buf *value = tl_sim_disk_find(&only->host->disk, TL_KEY_IDENTITY);
    uint64_t checksum;
    char *body = value->data + sizeof checksum;
    body[0] = TL_STORE_VERSION + 1;
    checksum = htole64(XXH3_64bits_withSeed(body, value->size - sizeof checksum, TL_KEY_IDENTITY));
    memcpy(value->data, &checksum, sizeof checksum);
    assert_refused(only, "format version 3");
    cluster_free(only->cluster);
}

static bool forbid_stopped_senders(void *context, size_t from, size_t to, struct tl_str message) {
    const struct member *sender = &((struct cluster *)context)->members[from];
    (void)to;
    (void)message;
    assert_null(tl_replica_failure(sender->replica));
    return true;
}

TEST(an_unreadable_entry_or_snapshot_stops_the_replica) {
    struct member *only = stopped_member();
    only->unreadable = true;
    assert_refused(only, "cannot apply the snapshot");
    cluster_free(only->cluster);

    struct cluster *cluster = cluster_new(1, 3);
    cluster->sim->network.tap = forbid_stopped_senders;
    cluster->sim->network.tap_context = cluster;
    struct member *leader = cluster_start(cluster);
    leader->unreadable = true;
    cluster_commit(cluster, 1);
    assert_contains(tl_replica_failure(leader->replica), "cannot apply log entry 3");
    assert_int_equal(member_epoch(leader), 0);
    cluster_free(cluster);
}

TEST(a_snapshot_damaged_while_running_is_not_sent) {
    struct cluster *cluster = cluster_new(1, 3);
    cluster->snapshot_entries = 8;
    struct member *leader = cluster_start(cluster);
    member_crash(member_after(leader, 1));
    cluster_commit(cluster, 40);
    cluster_run(cluster, 10 * MS);
    tl_sim_disk_find(&leader->host->disk, TL_KEY_SNAPSHOT)->data[20] ^= 1;
    assert_true(member_start(member_after(leader, 1)));
    cluster_run(cluster, 2 * SECOND);
    assert_contains(tl_replica_failure(leader->replica), "the snapshot fails its checksum");
    assert_int_equal(member_after(leader, 1)->applied, 40);
    cluster_free(cluster);
}

TEST(the_disks_fill_at_each_write_in_turn) {
    for (uint64_t write = 1; write <= 30; write++) {
        struct cluster *cluster = cluster_new(write, 3);
        cluster->snapshot_entries = 4;
        cluster->proposing = true;
        cluster->sim->network.tap = forbid_stopped_senders;
        cluster->sim->network.tap_context = cluster;
        for (size_t i = 0; i < cluster->size; i++) {
            cluster->members[i].host->disk.full_at = write;
            member_start(&cluster->members[i]);
        }
        cluster_run(cluster, 2 * SECOND);
        size_t stopped = 0;
        for (size_t i = 0; i < cluster->size; i++) {
            struct member *member = &cluster->members[i];
            const char *failure = member->replica != NULL ? tl_replica_failure(member->replica)
                                                          : member->fault.message;
            if (failure != NULL) {
                assert_contains(failure, "raft.mdb: No space left on device. Free some space");
                stopped++;
            }
            member_crash(member);
            member->host->disk.full_at = 0;
        }
        assert_true(stopped > 0);
        cluster->proposing = false;
        struct member *leader = cluster_start(cluster);
        assert_int_equal(leader->applied, cluster->history_size);
        cluster_free(cluster);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_to_any_byte_is_noticed),
        cmocka_unit_test(the_loss_of_any_record_is_noticed),
        cmocka_unit_test(a_record_under_another_key_is_noticed),
        cmocka_unit_test(another_version_is_refused_as_such),
        cmocka_unit_test(an_unreadable_entry_or_snapshot_stops_the_replica),
        cmocka_unit_test(a_snapshot_damaged_while_running_is_not_sent),
        cmocka_unit_test(the_disks_fill_at_each_write_in_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

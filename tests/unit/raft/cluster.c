#include "cluster.h"

#include <xxhash.h>

#include "base/log.h"
#include "base/mem.h"
#include "raft/storage/storage.h"
#include "unit.h"

#define PATIENCE_NS (60 * SECOND)

enum { PADDING_PERIOD = 127 };

static void violate(struct cluster *cluster, const char *violation) {
    if (cluster->violation == NULL) {
        cluster->violation = violation;
    }
}

static void check_history(struct member *member) {
    struct cluster *cluster = member->cluster;
    if (member->applied == cluster->history_size + 1) {
        cluster->history = tl_resize(cluster->history, member->applied, sizeof *cluster->history);
        cluster->history[cluster->history_size++] = member->digest;
    } else if (member->applied > 0 && cluster->history[member->applied - 1] != member->digest) {
        violate(cluster, "two members applied different entries");
    }
}

static bool apply(void *context, struct tl_str entry) {
    struct member *member = context;
    if (member->unreadable) {
        return false;
    }
    member->applied++;
    member->digest = XXH3_64bits_withSeed(entry.data, entry.size, member->digest);
    check_history(member);
    return true;
}

static void put_padding(struct tl_buf *out, size_t size) {
    tl_put_uint(out, size);
    memset(tl_buf_reserve(out, size), 'x', size);
    out->size += size;
}

static size_t unwritten_bytes(void *context) {
    const struct member *member = context;
    return member->cluster->snapshot_bytes - member->drafted_bytes;
}

/* Padding in which a byte out of place shows, and then the state. */
static void snapshot(void *context, struct tl_buf *out, size_t size) {
    struct member *member = context;
    if (member->drafted_bytes == 0) {
        tl_put_uint(out, member->cluster->snapshot_bytes);
    }
    size_t count = size < unwritten_bytes(member) ? size : unwritten_bytes(member);
    char *padding = tl_buf_reserve(out, count);
    for (size_t i = 0; i < count; i++) {
        padding[i] = (char)(member->drafted_bytes++ % PADDING_PERIOD);
    }
    out->size += count;
    if (size == SIZE_MAX) {
        tl_put_uint(out, member->applied);
        tl_put_uint(out, member->digest);
        member->drafted_bytes = 0;
    }
}

static bool restore(void *context, struct tl_str image) {
    struct member *member = context;
    struct tl_reader in = {.rest = image};
    struct tl_str padding = tl_get_bytes(&in);
    for (size_t i = 0; i < padding.size; i++) {
        in.failed |= padding.data[i] != (char)(i % PADDING_PERIOD);
    }
    member->applied = tl_get_bounded(&in, member->cluster->history_size);
    member->digest = tl_get_uint(&in);
    member->drafted_bytes = 0;
    member->restores++;
    check_history(member);
    return tl_reader_done(&in) && !member->unreadable;
}

static void propose(struct member *member) {
    struct tl_buf entry = {0};
    tl_put_uint(&entry, ++member->cluster->proposals);
    put_padding(&entry, member->cluster->entry_bytes);
    tl_replica_propose(member->replica, tl_buf_str(&entry));
    tl_buf_free(&entry);
}

static void watch_epoch(struct member *member, uint64_t epoch) {
    struct cluster *cluster = member->cluster;
    if (epoch != member->read_epoch && epoch != 0) {
        if (epoch <= member->last_epoch) {
            violate(cluster, "a leader epoch came back");
        }
        member->last_epoch = epoch;
        cluster->epochs++;
    }
    if (epoch != member->read_epoch) {
        member->read_round = 0;
    }
    member->read_epoch = epoch;
}

/* Returns whether it began a read. */
static bool serve_reads(struct member *member) {
    struct cluster *cluster = member->cluster;
    if (member->read_round != 0 &&
        tl_replica_confirmed_read_index(member->replica) >= member->read_round) {
        if (member->applied < member->read_must_see) {
            violate(cluster, "a confirmed read was stale");
        }
        member->read_round = 0;
        cluster->reads++;
        return false;
    }
    if (member->read_round != 0 || member->read_epoch == 0 || !cluster->reading) {
        return false;
    }
    /* A lone voter confirms at once. Unpaced, each learner's answer would begin another round, and
     * the probes would multiply without end. */
    struct tl_wall_clocks clocks;
    tl_replica_wall_clocks(member->replica, &clocks);
    if (clocks.voters == 1 && cluster->sim->now_ns < member->next_read_ns) {
        return false;
    }
    member->next_read_ns = cluster->sim->now_ns + MS / 2;
    member->read_round = tl_replica_request_read_index(member->replica);
    member->read_must_see = cluster->history_size;
    return true;
}

static int64_t run(void *context) {
    struct member *member = context;
    int64_t deadline_ns = tl_replica_run(member->replica);
    watch_epoch(member, tl_replica_leader_epoch(member->replica));
    if (member->cluster->proposing && tl_replica_can_propose(member->replica)) {
        propose(member);
    }
    return serve_reads(member) ? 0 : deadline_ns;
}

bool member_start_with(struct member *member, struct tl_replica_config config) {
    assert_null(member->replica);
    *member = (struct member){.cluster = member->cluster,
                              .host = member->host,
                              .unreadable = member->unreadable,
                              .joins = member->joins,
                              .kept = member->kept};
    struct tl_machine machine = {member, apply, snapshot, restore,
                                 config.snapshot_part_bytes > 0 ? unwritten_bytes : NULL};
    member->replica = tl_replica_open(&member->host->env, &config, machine, &member->fault);
    if (member->replica != NULL) {
        tl_sim_boot(member->host, (struct tl_sim_process){member, run});
    } else {
        tl_sim_crash(member->host);
    }
    return member->replica != NULL;
}

bool member_start(struct member *member) {
    struct cluster *cluster = member->cluster;
    struct tl_replica_config config = {
        .address = member->host->address,
        .peers = cluster->addresses,
        .peer_count = cluster->initial_size,
        .claim_wait_ms = cluster->claim_wait_ms,
        .snapshot_entries = cluster->snapshot_entries,
        .snapshot_part_bytes = cluster->snapshot_part_bytes,
    };
    struct tl_buf everyone = {0};
    if (member->joins || member->host->number >= cluster->initial_size) {
        for (size_t i = 0; i < cluster->size; i++) {
            tl_buf_printf(&everyone, "%s,", cluster->addresses[i]);
        }
        config.peer_count = 0;
        config.join = everyone.data;
    }
    bool started = member_start_with(member, config);
    tl_buf_free(&everyone);
    return started;
}

struct tl_member_state member_as_listed(const struct member *leader, const struct member *member) {
    struct tl_member_list list;
    tl_replica_members(leader->replica, &list);
    const struct tl_member_state *found =
        tl_member_list_find(&list, tl_str_of(member->host->address));
    return found != NULL ? *found : (struct tl_member_state){0};
}

bool member_remove(struct member *leader, const struct member *member) {
    tl_sim_wake(leader->host);
    return tl_replica_remove(leader->replica, member->host->address, &leader->fault) &&
           (member != leader || tl_replica_transfer(leader->replica, NULL, &leader->fault));
}

void member_crash(struct member *member) {
    if (member->replica != NULL) {
        tl_sim_crash(member->host);
        tl_replica_close(member->replica);
        member->replica = NULL;
    }
}

void member_wipe(struct member *member) {
    member_crash(member);
    tl_sim_disk_erase(&member->host->disk, 0, UINT64_MAX);
    member->host->disk.copied = false;
}

void member_adopt(struct member *member) {
    member_crash(member);
    struct tl_self self = {.env = &member->host->env};
    struct tl_storage store = {.self = &self};
    struct tl_identity identity;
    assert_true(tl_storage_read_identity(&store, &identity));
    assert_true(tl_storage_adopt(&store, identity.id,
                                 (uint16_t)tl_sim_random(member->cluster->sim, UINT16_MAX)));
}

void member_move(struct member *member, const char *address) {
    member_crash(member);
    snprintf(member->host->address, sizeof member->host->address, "%s", address);
}

void member_keep_copy(struct member *member) {
    tl_sim_disk_copy(&member->kept, &member->host->disk);
}

void member_put_back(struct member *member) {
    member_crash(member);
    tl_sim_disk_copy(&member->host->disk, &member->kept);
}

bool member_says(const struct member *member, const char *words) {
    const char *waiting = member->replica != NULL ? member_status(member).waiting : NULL;
    return waiting != NULL && strstr(waiting, words) != NULL;
}

uint64_t member_epoch(const struct member *member) {
    return member->replica != NULL ? tl_replica_leader_epoch(member->replica) : 0;
}

struct tl_replica_status member_status(const struct member *member) {
    struct tl_replica_status status;
    tl_replica_status(member->replica, &status);
    return status;
}

struct member *member_after(const struct member *member, size_t distance) {
    return &member->cluster->members[(member->host->number + distance) % member->cluster->size];
}

struct cluster *cluster_new(uint64_t seed, size_t size) {
    tl_log_set_level(TL_LOG_NOTHING);
    struct cluster *cluster = TL_NEW(struct cluster);
    cluster->sim = tl_sim_open(seed, size);
    cluster->size = cluster->initial_size = size;
    for (size_t i = 0; i < size; i++) {
        cluster->members[i] = (struct member){.cluster = cluster, .host = &cluster->sim->hosts[i]};
        cluster->addresses[i] = cluster->sim->hosts[i].address;
    }
    return cluster;
}

struct member *cluster_start(struct cluster *cluster) {
    for (size_t i = 0; i < cluster->size; i++) {
        assert_true(cluster->members[i].replica != NULL || member_start(&cluster->members[i]));
    }
    return cluster_await_leader(cluster, NULL);
}

void cluster_free(struct cluster *cluster) {
    const char *violation = cluster->violation;
    for (size_t i = 0; i < cluster->size; i++) {
        member_crash(&cluster->members[i]);
        tl_sim_disk_free(&cluster->members[i].kept);
    }
    tl_sabotage(NULL);
    tl_sim_close(cluster->sim);
    free(cluster->history);
    free(cluster);
    if (violation != NULL) {
        fail_msg("%s", violation);
    }
}

void cluster_run(struct cluster *cluster, int64_t duration_ns) {
    for (size_t i = 0; i < cluster->size; i++) {
        tl_sim_wake(cluster->members[i].host);
    }
    tl_sim_run(cluster->sim, duration_ns);
}

struct member *cluster_await_leader(struct cluster *cluster, const struct member *except) {
    int64_t until_ns = cluster->sim->now_ns + PATIENCE_NS;
    do {
        for (size_t i = 0; i < cluster->size; i++) {
            if (&cluster->members[i] != except && member_epoch(&cluster->members[i]) != 0) {
                return &cluster->members[i];
            }
        }
    } while (tl_sim_step(cluster->sim, until_ns));
    fail_msg("no leader was elected");
    abort();
}

void cluster_commit(struct cluster *cluster, uint64_t count) {
    int64_t until_ns = cluster->sim->now_ns + PATIENCE_NS;
    uint64_t goal = cluster->history_size + count;
    uint64_t last_proposal = cluster->proposals + count;
    while (cluster->history_size < goal) {
        cluster->proposing = cluster->proposals < last_proposal;
        assert_true(tl_sim_step(cluster->sim, until_ns));
    }
    cluster->proposing = false;
}

bool cluster_in_step(const struct cluster *cluster) {
    for (size_t i = 0; i < cluster->size; i++) {
        const struct member *member = &cluster->members[i];
        if (member->replica != NULL && member->applied != cluster->history_size) {
            return false;
        }
    }
    return true;
}

static bool passes(void *context, size_t from, size_t to, struct tl_str bytes) {
    (void)from;
    (void)to;
    struct cluster *cluster = context;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    cluster->dropped += message.kind == cluster->dropped_kind;
    return message.kind != cluster->dropped_kind;
}

void cluster_drop(struct cluster *cluster, enum tl_message_kind kind) {
    cluster->dropped_kind = kind;
    cluster->dropped = 0;
    cluster->sim->network.tap = passes;
    cluster->sim->network.tap_context = cluster;
}

#include "base/number.h"
#include "history/history.h"
#include "node/backend.h"
#include "node/mismatch.h"
#include "node/scans.h"
#include "raft/core/env.h"

static bool apply(void *image, struct tl_str entry) {
    struct tl_history *history = TL_OWNER(image, struct tl_node, image)->config.history;
    struct tl_str batch;
    bool applied = tl_image_apply_noting(image, entry, &batch);
    if (applied && batch.size > 0 && history != NULL) {
        tl_history_append(history, batch);
    }
    return applied;
}

static void snapshot(void *image, struct tl_buf *out, size_t size) {
    tl_image_write_part(image, &((struct tl_image *)image)->draft, out, size);
}

static size_t unwritten_bytes(void *image) {
    return tl_image_unwritten_bytes(image, &((struct tl_image *)image)->draft);
}

static bool restore(void *image, struct tl_str bytes) {
    tl_image_free(image);
    return tl_image_apply(image, bytes);
}

struct tl_node *tl_node_open(struct tl_env *env, struct tl_config config, struct tl_fault *fault) {
    config = tl_config_with_defaults(config);
    struct tl_node *node = TL_NEW(struct tl_node);
    node->config = config;
    struct tl_replica_config replica = {.address = config.listen,
                                        .peers = config.peers,
                                        .peer_count = config.peer_count,
                                        .join = config.join,
                                        .claim_wait_ms = config.claim_wait_ms,
                                        .election_timeout_ms = config.election_timeout_ms,
                                        .leader_lease = config.leader_lease,
                                        .snapshot_entries = config.snapshot_entries,
                                        .snapshot_bytes_max = tl_config_peer_bytes_max(&config),
                                        .snapshot_part_bytes = config.snapshot_part_bytes};
    struct tl_machine machine = {&node->image, apply, snapshot, restore, unwritten_bytes};
    node->logins = tl_logins_open(&node->image, TL_ADMIN_ROLE, config.admin_password, fault);
    node->replica = node->logins == NULL ? NULL : tl_replica_open(env, &replica, machine, fault);
    if (node->replica == NULL) {
        tl_logins_close(node->logins);
        tl_image_free(&node->image);
        free(node);
        return NULL;
    }
    node->env = env;
    node->elected_ns = TL_NEVER;
    TAILQ_INIT(&node->mismatches);
    tl_frontend_init(&node->frontend, &tl_node_as_host, node, tl_config_frontend_limits(&config));
    TAILQ_INIT(&node->catching_up);
    node->gateway = tl_gateway_open(
        (struct tl_gateway_setup){.frontend = &node->frontend,
                                  .bytes_max = (size_t)config.max_sessions_megabytes << 20,
                                  .read_zone = tl_zoneinfo_read,
                                  .seed = env->random(env)});
    return node;
}

void tl_node_close(struct tl_node *node) {
    tl_mismatches_run(node, true);
    tl_leadership_close(node);
    tl_gateway_close(node->gateway);
    tl_replica_close(node->replica);
    tl_logins_close(node->logins);
    tl_image_free(&node->image);
    tl_frontend_free(&node->frontend);
    tl_buf_free(&node->failure);
    free(node);
}

const char *tl_node_failure(const struct tl_node *node) {
    return node->failure.size > 0 ? node->failure.data : tl_replica_failure(node->replica);
}

struct tl_replica *tl_node_replica(struct tl_node *node) {
    return node->replica;
}

struct tl_frontend *tl_node_frontend(struct tl_node *node) {
    return &node->frontend;
}

struct tl_gateway *tl_node_gateway(struct tl_node *node) {
    return node->gateway;
}

int64_t tl_node_time_ns(const struct tl_node *node) {
    return node->env->monotonic_ns(node->env);
}

const struct tl_cluster_state *tl_node_cluster(struct tl_node *node) {
    static const char *const roles[] = {[TL_ROLE_FOLLOWER] = "follower",
                                        [TL_ROLE_CANDIDATE] = "candidate",
                                        [TL_ROLE_LEADER] = "leader"};
    const struct tl_replica_status *status = &node->status;
    tl_replica_status(node->replica, &node->status);
    node->cluster = (struct tl_cluster_state){
        .address = status->address,
        .role = roles[status->role],
        .leader = status->leader,
        .waiting = status->waiting,
        .members = status->members,
        .member_count = status->member_count,
        .displaced = status->displaced,
        .displaced_ids = status->displaced_ids,
        .displaced_count = status->displaced_count,
        .term = status->term,
        .applied_index = status->applied_index,
        .snapshot_index = status->snapshot_index,
        .identity = tl_image_identity(&node->image),
        .clock_step_ns = status->clock_step_ns,
        .serves = node->engine != NULL || tl_gateway_view(node->gateway)->linked,
        .leading = node->engine != NULL,
        .clock_lead_ns = node->engine != NULL ? tl_engine_clock_lead_ns(node->engine) : 0};
    return &node->cluster;
}

static bool is_handing_over(const struct tl_node *node) {
    return node->handover.phase != TL_HANDOVER_NONE;
}

bool tl_node_is_holding(const struct tl_node *node) {
    return tl_frontend_is_holding(&node->frontend) || tl_gateway_is_holding(node->gateway);
}

static bool may_propose(const struct tl_node *node) {
    /* During a handover, what no reply waits for is left to the successor. */
    bool needed = !is_handing_over(node) || tl_handover_is_unsettled(node);
    return node->engine != NULL && needed && tl_engine_has_changes(node->engine) &&
           tl_replica_can_propose(node->replica);
}

static void propose(struct tl_node *node) {
    struct tl_buf entry = {0};
    tl_engine_seal(node->engine, &entry);
    node->tally.batches++;
    tl_replica_propose(node->replica, tl_buf_str(&entry));
    tl_buf_free(&entry);
}

void tl_node_run(struct tl_node *node) {
    int64_t now_ns = tl_node_refresh(node);
    tl_leadership_work(node);
    tl_node_poll_engine(node);
    tl_node_end_overdue_scans(node);
    tl_frontend_run(&node->frontend, now_ns);
    if (may_propose(node)) {
        propose(node);
    }
    /* This sends the read index that the replies made so far are waiting for. */
    node->replica_deadline_ns = tl_replica_run(node->replica);
    if (node->engine == NULL || tl_replica_leader_epoch(node->replica) != node->leader_epoch) {
        tl_node_refresh(node);
    }
    if (node->engine != NULL) {
        uint64_t confirmed = tl_replica_confirmed_read_index(node->replica);
        uint64_t committed = tl_replica_committed(node->replica);
        tl_frontend_release(&node->frontend, confirmed, committed);
        tl_gateway_release(node->gateway, confirmed, committed);
    }
    tl_gateway_run(node->gateway, now_ns);
    tl_catch_ups_run(node);
    tl_mismatches_run(node, false);
    tl_priority_run(node, now_ns);
    tl_handover_run(node);
}

int64_t tl_node_deadline_ns(const struct tl_node *node) {
    bool parked = tl_frontend_has(&node->frontend, TL_CONNECTIONS_PARKED);
    bool runnable =
        tl_frontend_has(&node->frontend, TL_CONNECTIONS_RUNNABLE) && !is_handing_over(node);
    if (runnable || may_propose(node) || tl_leadership_has_work(node) ||
        (parked && !tl_node_is_activating(node))) {
        return 0;
    }
    int64_t own_ns = node->engine != NULL ? tl_engine_deadline_ns(node->engine)
                     : parked             ? node->elected_ns + TL_ACTIVATION_MAX_NS
                                          : TL_NEVER;
    own_ns = tl_min(own_ns, tl_node_scans_deadline_ns(node));
    own_ns = tl_min(own_ns, tl_mismatches_deadline_ns(node));
    own_ns = tl_min(own_ns, tl_catch_ups_deadline_ns(node));
    own_ns = tl_min(own_ns, tl_gateway_deadline_ns(node->gateway));
    return tl_min(tl_min(own_ns, tl_handover_deadline_ns(node)), node->replica_deadline_ns);
}

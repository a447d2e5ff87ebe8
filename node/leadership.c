/* The engine of a leader epoch: building it, keeping it in time, and taking it apart.
 *
 * Building and dismantling take long for a large catalog, and a leader that is silent for long is
 * replaced. So they go in steps, one for each pass of the loop. The image stands still meanwhile,
 * since only the leader proposes entries. */
#include "base/log.h"
#include "node/backend.h"
#include "raft/core/env.h"
#include "timeline/catalog/job.h"

enum { DEFAULT_OBJECTS_PER_STEP = 8192 };

/* With too few fresh readings the last offset stands, and the time runs on the monotonic clock. */
static bool read_majority(struct tl_node *node) {
    struct tl_wall_clocks clocks;
    tl_replica_wall_clocks(node->replica, &clocks);
    return tl_majority_reached(clocks.offsets_ns, clocks.count, clocks.voters,
                               &node->majority_offset_ns);
}

static struct tl_moment moment_now(const struct tl_node *node) {
    int64_t monotonic_ns = tl_node_time_ns(node);
    return (struct tl_moment){monotonic_ns, tl_add_clamped(monotonic_ns, node->majority_offset_ns)};
}

static size_t objects_per_step(const struct tl_node *node) {
    uint32_t objects = node->config.objects_per_step;
    return objects != 0 ? objects : DEFAULT_OBJECTS_PER_STEP;
}

static void step_down(struct tl_node *node) {
    bool served = node->engine != NULL;
    node->past_engine = served ? node->engine : node->coming_engine;
    node->engine = node->coming_engine = NULL;
    node->leader_epoch = 0;
    node->frontend.backend_state = TL_BACKEND_STANDBY;
    if (served) {
        tl_frontend_step_down(&node->frontend);
        tl_gateway_step_down(node->gateway, tl_replica_confirmed_ns(node->replica));
    }
}

static void activate(struct tl_node *node) {
    node->engine = node->coming_engine;
    node->coming_engine = NULL;
    node->elected_ns = TL_NEVER;
    tl_engine_set_time(node->engine, moment_now(node));
    node->tally.leader_epochs++;
    if (node->config.admin_password == NULL && tl_logins_are_required(node->logins)) {
        tl_log(TL_LOG_WARNING, "the cluster has roles, so every client must log in, but no one can "
                               "as admin: start this node with --admin-password-file");
    }
    int64_t lead_ms = tl_engine_clock_lead_ns(node->engine) / TL_MILLISECOND_NS;
    if (lead_ms > 0) {
        tl_log(TL_LOG_WARNING,
               "timestamps were issued ahead of the wall clock, so the oracle's clock starts %lld "
               "ms ahead and runs slow until the two meet",
               (long long)lead_ms);
    }
}

static void load_some(struct tl_node *node) {
    enum tl_loading outcome = tl_engine_load(node->coming_engine, objects_per_step(node));
    if (outcome == TL_LOADED) {
        activate(node);
    } else if (outcome == TL_UNREADABLE) {
        step_down(node);
        tl_buf_printf(&node->failure,
                      "%s holds a row that this version cannot read; run the version of Tideline "
                      "that wrote it, or a newer one",
                      node->env->store_name);
    }
}

static void warn(const char *message) {
    tl_log(TL_LOG_WARNING, "%s", message);
}

static void begin_epoch(struct tl_node *node, uint64_t epoch) {
    const struct tl_config *config = &node->config;
    struct tl_engine_limits limits = {
        .read_zone = tl_zoneinfo_read,
        .warn = warn,
        .host = &tl_node_host,
        .seed = node->env->random(node->env),
        /* A failover takes about that long, and so outlasts the ceiling. */
        .window_max_ns = tl_node_election_timeout_ns(node) * 4 / 3,
        .history_sample_ns = config->history_sample_seconds * TL_SECOND_NS,
        .has_admin_password = config->admin_password != NULL,
        .collections_per_call = config->max_collections_per_call,
        .session_objects = config->max_session_objects,
        .sessions_bytes = (size_t)config->max_sessions_megabytes << 20,
        .role_bytes = (size_t)config->max_role_megabytes << 20,
        .catalog_bytes = (size_t)config->max_catalog_megabytes << 20,
        .slice_work = (size_t)config->objects_per_step * TL_ROW_WORK,
        .hold_grace_ns = config->hold_grace_ms * TL_MILLISECOND_NS,
        .gateway_lease_ns = node->frontend.limits.times.lease_ns,
        .idle_transaction_ns = config->idle_transaction_timeout_ms * TL_MILLISECOND_NS,
        .session_hold_ns = config->session_hold_timeout_ms * TL_MILLISECOND_NS};
    node->leader_epoch = epoch;
    node->coming_engine = tl_engine_begin(&node->image, limits, moment_now(node));
    load_some(node);
}

static void note_election(struct tl_node *node) {
    if (node->engine != NULL || !tl_replica_is_elected(node->replica)) {
        node->elected_ns = TL_NEVER;
    } else if (node->elected_ns == TL_NEVER) {
        node->elected_ns = tl_node_time_ns(node);
    }
}

int64_t tl_node_refresh(struct tl_node *node) {
    uint64_t epoch = tl_replica_leader_epoch(node->replica);
    if (node->leader_epoch != 0 && epoch != node->leader_epoch) {
        step_down(node);
    }
    bool knows_time = epoch != 0 && read_majority(node);
    if (node->engine == NULL) {
        if (knows_time && node->leader_epoch == 0 && node->past_engine == NULL &&
            node->failure.size == 0) {
            begin_epoch(node, epoch);
        }
        note_election(node);
    }
    struct tl_moment moment = moment_now(node);
    if (node->engine != NULL) {
        tl_engine_set_time(node->engine, moment);
    }
    node->frontend.backend_state = node->engine != NULL          ? TL_BACKEND_SERVING
                                   : tl_node_is_activating(node) ? TL_BACKEND_ACTIVATING
                                                                 : TL_BACKEND_STANDBY;
    return moment.monotonic_ns;
}

bool tl_node_is_activating(const struct tl_node *node) {
    return node->elected_ns != TL_NEVER &&
           tl_node_time_ns(node) - node->elected_ns < TL_ACTIVATION_MAX_NS;
}

void tl_leadership_work(struct tl_node *node) {
    if (node->coming_engine != NULL) {
        load_some(node);
    } else if (node->past_engine == NULL) {
        return;
    } else if (tl_engine_dismantle(node->past_engine, objects_per_step(node))) {
        node->past_engine = NULL;
    }
    tl_node_refresh(node);
}

void tl_leadership_close(struct tl_node *node) {
    if (node->leader_epoch != 0) {
        step_down(node);
    }
    if (node->past_engine != NULL) {
        tl_engine_close(node->past_engine);
    }
}

#include "base/log.h"
#include "base/number.h"
#include "history/history.h"
#include "node/host.h"
#include "node/login.h"
#include "raft/env.h"

/* The longest that requests wait for an elected node to take office. */
#define TAKING_OFFICE_MAX_NS TL_SECOND_NS

/* A call is one message, and each collection in it takes at most this many values. */
enum { VALUES_PER_COLLECTION = 6, VALUES_BESIDES = 1024 };

static bool apply(void *image, struct tl_str entry) {
    struct tl_history *history = TL_OWNER(image, struct tl_node, image)->config.history;
    struct tl_str batch;
    bool applied = tl_image_apply_noting(image, entry, &batch);
    if (applied && batch.size > 0 && history != NULL) {
        tl_history_append(history, batch);
    }
    return applied;
}

static void snapshot(void *image, struct tl_buf *out) {
    tl_image_write(image, out);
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
                                        .election_timeout_ms = config.election_timeout_ms,
                                        .snapshot_entries = config.snapshot_entries};
    node->logins = tl_logins_open(&node->image, config.admin_password, fault);
    node->replica =
        node->logins == NULL
            ? NULL
            : tl_replica_open(env, &replica,
                              (struct tl_machine){&node->image, apply, snapshot, restore}, fault);
    if (node->replica == NULL) {
        tl_logins_close(node->logins);
        tl_image_free(&node->image);
        free(node);
        return NULL;
    }
    node->env = env;
    node->elected_ns = TL_NEVER;
    for (size_t i = 0; i < TL_LINK_LISTS; i++) {
        TAILQ_INIT(&node->lists[i]);
    }
    struct tl_frame_limits limits = {
        .size_max = config.max_message_bytes,
        .values_max = VALUES_PER_COLLECTION * (size_t)config.max_collections_per_call +
                      2 * (size_t)config.max_session_objects + VALUES_BESIDES};
    tl_rpc_decoder_init(&node->decoder, limits, config.max_collections_per_call);
    return node;
}

void tl_node_close(struct tl_node *node) {
    TL_ASSERT(node->link_count == 0);
    if (node->engine != NULL) {
        tl_engine_close(node->engine);
    }
    tl_replica_close(node->replica);
    tl_logins_close(node->logins);
    tl_image_free(&node->image);
    tl_rpc_decoder_free(&node->decoder);
    tl_arena_free(&node->scratch);
    tl_buf_free(&node->failure);
    free(node);
}

const char *tl_node_failure(const struct tl_node *node) {
    return node->failure.size > 0 ? node->failure.data : tl_replica_failure(node->replica);
}

struct tl_replica *tl_node_replica(struct tl_node *node) {
    return node->replica;
}

int64_t tl_node_time_ns(const struct tl_node *node) {
    return node->env->monotonic_ns(node->env);
}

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

static void end_reign(struct tl_node *node) {
    const struct tl_link_entry *entry;
    TAILQ_FOREACH (entry, &node->lists[TL_LINKS_ALL], next) {
        tl_link_depose(entry->link);
    }
    tl_engine_close(node->engine);
    node->engine = NULL;
    node->reign = 0;
}

static void begin_reign(struct tl_node *node, uint64_t reign) {
    const struct tl_config *config = &node->config;
    struct tl_engine_limits limits = {
        .read_zone = tl_zoneinfo_read,
        .host = &tl_node_host,
        .history_sample_ns = config->history_sample_seconds * TL_SECOND_NS,
        .login_required = config->admin_password != NULL,
        .collections_per_call = config->max_collections_per_call,
        .session_objects = config->max_session_objects,
        .idle_transaction_ns = config->idle_transaction_timeout_ms * TL_MILLISECOND_NS,
        .session_hold_ns = config->session_hold_timeout_ms * TL_MILLISECOND_NS};
    node->engine = tl_engine_open(&node->image, limits, moment_now(node));
    if (node->engine == NULL) {
        tl_buf_printf(&node->failure,
                      "%s holds a row that this version cannot read; run the version of Tideline "
                      "that wrote it, or a newer one",
                      node->env->store_name);
        return;
    }
    node->reign = reign;
    node->tally.reigns++;
    node->proposed = 0;
    node->released_round = 0;
    node->released_batch = 0;
    int64_t lead_ms = tl_engine_clock_lead_ns(node->engine) / TL_MILLISECOND_NS;
    if (lead_ms > 0) {
        tl_log(TL_LOG_WARNING,
               "timestamps were issued ahead of the wall clock, so the oracle's clock starts %lld "
               "ms ahead and runs slow until the two meet",
               (long long)lead_ms);
    }
}

static void note_election(struct tl_node *node) {
    tl_replica_status(node->replica, &node->status);
    if (node->engine != NULL || (node->status.role != TL_ROLE_LEADER && !node->status.succeeding)) {
        node->elected_ns = TL_NEVER;
    } else if (node->elected_ns == TL_NEVER) {
        node->elected_ns = tl_node_time_ns(node);
    }
}

int64_t tl_node_refresh(struct tl_node *node) {
    uint64_t reign = tl_replica_reign(node->replica);
    if (node->engine != NULL && reign != node->reign) {
        end_reign(node);
    }
    bool knows_time = reign != 0 && read_majority(node);
    if (node->engine == NULL) {
        if (knows_time && node->failure.size == 0) {
            begin_reign(node, reign);
        }
        note_election(node);
    }
    struct tl_moment moment = moment_now(node);
    if (node->engine != NULL) {
        tl_engine_set_time(node->engine, moment);
    }
    return moment.monotonic_ns;
}

bool tl_node_is_taking_office(const struct tl_node *node) {
    return node->elected_ns != TL_NEVER &&
           tl_node_time_ns(node) - node->elected_ns < TAKING_OFFICE_MAX_NS;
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
        .term = status->term,
        .applied_index = status->applied_index,
        .snapshot_index = status->snapshot_index,
        .leading = node->engine != NULL,
        .clock_lead_ns = node->engine != NULL ? tl_engine_clock_lead_ns(node->engine) : 0};
    return &node->cluster;
}

static bool is_handing_over(const struct tl_node *node) {
    return node->handover.phase != TL_HANDOVER_NONE;
}

static void run_links(struct tl_node *node) {
    struct tl_link *link;
    while (!tl_node_is_taking_office(node) &&
           (link = tl_link_take_first(node, TL_LINKS_PARKED)) != NULL) {
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
    node->busy_ns = 0;
    while (!is_handing_over(node) && node->busy_ns < TL_PASS_NS &&
           (link = tl_link_take_first(node, TL_LINKS_RUNNABLE)) != NULL) {
        tl_link_run(link);
    }
    node->busy_ns = is_handing_over(node) ? TL_PASS_NS : 0;
}

static bool may_propose(const struct tl_node *node) {
    /* During a handover, what no reply waits for is left to the successor. */
    bool needed = !is_handing_over(node) || !TAILQ_EMPTY(&node->lists[TL_LINKS_HOLDING]);
    return node->engine != NULL && needed && tl_engine_has_changes(node->engine) &&
           tl_replica_can_propose(node->replica);
}

static void propose(struct tl_node *node) {
    struct tl_buf entry = {0};
    tl_engine_seal(node->engine, &entry);
    node->proposed++;
    node->tally.batches++;
    tl_replica_propose(node->replica, tl_buf_str(&entry));
    tl_buf_free(&entry);
}

static void release_replies(struct tl_node *node) {
    uint64_t round = tl_replica_confirmed_round(node->replica);
    uint64_t batch = tl_replica_committed(node->replica);
    if (round == node->released_round && batch == node->released_batch) {
        return;
    }
    node->released_round = round;
    node->released_batch = batch;
    for (struct tl_link_entry *entry = TAILQ_FIRST(&node->lists[TL_LINKS_HOLDING]), *next;
         entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, next);
        tl_link_release(entry->link, round, batch);
    }
}

void tl_node_run(struct tl_node *node) {
    tl_node_refresh(node);
    struct tl_engine_event event;
    while (node->engine != NULL && tl_engine_poll(node->engine, &event)) {
        tl_link_handle_event(&event);
    }
    run_links(node);
    if (may_propose(node)) {
        propose(node);
    }
    /* This begins the round that the replies made so far are waiting for. */
    node->replica_deadline_ns = tl_replica_run(node->replica);
    if (node->engine == NULL || tl_replica_reign(node->replica) != node->reign) {
        tl_node_refresh(node);
    }
    if (node->engine != NULL) {
        release_replies(node);
    }
    tl_handover_run(node);
}

int64_t tl_node_deadline_ns(const struct tl_node *node) {
    bool parked = !TAILQ_EMPTY(&node->lists[TL_LINKS_PARKED]);
    bool runnable = !TAILQ_EMPTY(&node->lists[TL_LINKS_RUNNABLE]) && !is_handing_over(node);
    if (runnable || may_propose(node) || (parked && !tl_node_is_taking_office(node))) {
        return 0;
    }
    int64_t own_ns = node->engine != NULL ? tl_engine_deadline_ns(node->engine)
                     : parked             ? node->elected_ns + TAKING_OFFICE_MAX_NS
                                          : TL_NEVER;
    return tl_min(tl_min(own_ns, tl_handover_deadline_ns(node)), node->replica_deadline_ns);
}

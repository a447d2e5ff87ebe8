/* A node's metrics. */
#include "history/history.h"
#include "node/monitor/view.h"

/* A session's hold comes and goes with its request, and each would leave a series behind. */
#define LASTING_NS (10 * TL_SECOND_NS)

static void write_node(struct tl_exposition *page, const struct tl_view *view) {
    const struct tl_cluster_state *cluster = view->cluster;
    const struct tl_node *node = view->node;
    tl_single(page, "is_leader", cluster->leading, "Whether this node leads and serves.");
    tl_single(page, "has_leader", cluster->leader != NULL, "Whether this node knows of a leader.");
    tl_single(page, "members", cluster->member_count, "Members of the cluster.");
    tl_single(page, "raft_term", cluster->term, "The Raft term.");
    tl_single(page, "raft_applied_index", cluster->applied_index, "The last log entry applied.");
    tl_single(page, "raft_snapshot_index", cluster->snapshot_index,
              "The last entry in a snapshot.");
    tl_single(page, "reigns_total", node->tally.leader_epochs,
              "Times that this node became an active leader.");
    tl_single(page, "batches_total", node->tally.batches, "Batches that it proposed to the log.");
    tl_family(page, "executed_requests_total",
              "Requests that it ran, for the clients of any gateway.");
    tl_sample_requests(page, node->tally.requests);
    tl_family(page, "clock_step_seconds",
              "A step forward of its wall clock that it does not believe yet.");
    tl_sample_seconds(page, TL_LABELS(NULL), cluster->clock_step_ns, 1);
    tl_single(page, "clock_steps_total", node->status.clock_steps, "Such steps that it has seen.");
    tl_single(page, "rollback_refusals_total", node->frontend.rollbacks,
              "Clients that it refused for having seen more of the log than it has.");
}

static void write_history(struct tl_exposition *page, struct tl_history_status status) {
    tl_single(page, "history_size_bytes", status.size_bytes, "Disk space that the history uses.");
    tl_single(page, "history_healthy", status.healthy, "Whether it stored its latest rows.");
    tl_single(page, "history_dropped_batches_total", status.dropped_batches,
              "Batches of rows that it could not store.");
}

static void write_members(struct tl_exposition *page, const struct tl_member_list *list) {
    const struct tl_member_state *member, *end = list->members + list->count;
    tl_family(page, "member_reachable", "Whether the member answers the leader.");
    for (member = list->members; member < end; member++) {
        tl_sample(page, TL_LABELS("member", member->address), member->reachable);
    }
    tl_family(page, "member_lag_entries", "Log entries that it is not known to have stored.");
    for (member = list->members; member < end; member++) {
        tl_sample(page, TL_LABELS("member", member->address), (int64_t)member->lag);
    }
}

static void write_totals(struct tl_exposition *page, const struct tl_view *view) {
    const struct tl_stats *stats = view->stats;
    tl_family(page, "clock_lead_seconds",
              "How far the oracle's clock is ahead of the wall clocks.");
    tl_sample_seconds(page, TL_LABELS(NULL), view->cluster->clock_lead_ns, 1);
    tl_single(page, "time_domains", stats->domain_total, "Time domains.");
    tl_single(page, "collections", stats->collection_total, "Collections.");
    tl_single(page, "timelines", stats->timeline_total, "Named timelines.");
    tl_single(page, "named_holds", stats->named_hold_total, "Holds made by CREATE HOLD.");
    tl_single(page, "sessions", stats->sessions, "Sessions.");
    tl_single(page, "absent_sessions", stats->absent_sessions,
              "Leased sessions of an earlier leader that compaction waits for.");
    tl_single(page, "open_writes", stats->write_total, "Tracked writes that are not finished.");
    tl_single(page, "orphaned_writes", stats->orphaned_writes,
              "Open writes whose session has ended.");
    tl_family(page, "oldest_write_age_seconds", "How long the oldest open write has been open.");
    int64_t age_ns = 0;
    for (size_t i = 0; i < stats->write_count; i++) {
        age_ns = tl_max(age_ns, stats->writes[i].age_ns);
    }
    tl_sample_seconds(page, TL_LABELS(NULL), age_ns, 1);
}

static void write_domains(struct tl_exposition *page, const struct tl_stats *stats) {
    const struct tl_domain_stats *domain, *end = stats->domains + stats->domain_count;
    tl_family(page, "oracle_ticks", "The domain's global timestamp.");
    for (domain = stats->domains; domain < end; domain++) {
        tl_sample(page, TL_LABELS("domain", domain->label->name), domain->present);
    }
    tl_family(page, "collections_omitted", "The domain's collections that have no series.");
    for (domain = stats->domains; domain < end; domain++) {
        tl_sample(page, TL_LABELS("domain", domain->label->name),
                  (int64_t)(domain->collection_total - domain->collection_count));
    }
}

static const struct collection_metric {
    const char *name;
    const char *help;
    size_t offset;
    bool in_seconds, of_upper;
} collection_metrics[] = {
#define FIELD(name) offsetof(struct tl_collection_stats, name)
    {"collection_since_ticks", "The collection's since.", FIELD(since), false, false},
    {"collection_upper_ticks", "Its upper, unless it is closed.", FIELD(upper), false, true},
    {"collection_lag_ticks", "How far upper - 1 is behind the oracle.", FIELD(lag), false, true},
    {"collection_lag_seconds", "That lag, in a clock domain.", FIELD(lag), true, true},
    {"collection_held_back_ticks", "How much further since could go if nothing held it.",
     FIELD(debt), false, false},
    {"collection_held_back_seconds", "That distance, in a clock domain.", FIELD(debt), true, false},
#undef FIELD
};

static void write_collections(struct tl_exposition *page, const struct collection_metric *metric,
                              const struct tl_domain_stats *domain) {
    for (size_t i = 0; i < domain->collection_count; i++) {
        const struct tl_collection_stats *collection = &domain->collections[i];
        if (metric->of_upper && collection->closed) {
            continue;
        }
        struct tl_labels labels =
            TL_LABELS("domain", domain->label->name, "collection", collection->name);
        int64_t ticks;
        memcpy(&ticks, (const char *)collection + metric->offset, sizeof ticks);
        if (metric->in_seconds) {
            tl_sample_seconds(page, labels, ticks / tl_step_ticks(domain->label->type),
                              domain->step_ns);
        } else {
            tl_sample(page, labels, ticks);
        }
    }
}

static void write_holds(struct tl_exposition *page, const struct tl_stats *stats, bool lag) {
    for (size_t i = 0; i < stats->hold_count; i++) {
        const struct tl_hold_stats *hold = &stats->holds[i];
        const struct tl_bound_stats *bound = &hold->bound;
        if (bound->age_ns >= LASTING_NS || strcmp(bound->kind, "named") == 0) {
            tl_sample_seconds(page,
                              TL_LABELS("domain", hold->domain->label->name, "kind", bound->kind,
                                        "name", bound->name, "holder", bound->holder),
                              lag ? hold->lag / tl_step_ticks(hold->domain->label->type)
                                  : bound->age_ns,
                              lag ? hold->domain->step_ns : 1);
        }
    }
}

void tl_view_write_metrics(struct tl_view *view, struct tl_buf *out) {
    struct tl_exposition page = {.arena = &view->arena, .out = out};
    const struct tl_node *node = view->node;
    tl_metrics_write_process(&page, node->gateway, &node->frontend, node->config.tls,
                             view->uptime_ns);
    write_node(&page, view);
    write_history(&page, tl_history_status(view->node->config.history));
    const struct tl_stats *stats = view->stats;
    if (stats == NULL) {
        return;
    }
    write_members(&page, &view->members);
    write_totals(&page, view);
    write_domains(&page, stats);
    for (size_t m = 0; m < TL_COUNT(collection_metrics); m++) {
        tl_family(&page, collection_metrics[m].name, collection_metrics[m].help);
        for (size_t i = 0; i < stats->domain_count; i++) {
            write_collections(&page, &collection_metrics[m], &stats->domains[i]);
        }
    }
    tl_family(&page, "hold_age_seconds", "How long the hold has stood where it is.");
    write_holds(&page, stats, false);
    tl_family(&page, "hold_lag_seconds", "How far it is behind the oracle, in a clock domain.");
    write_holds(&page, stats, true);
}

#include "base/net/tls.h"
#include "history/history.h"
#include "node/monitor/view.h"

/* A session's hold comes and goes with its request, and each would leave a series behind. */
#define LASTING_NS (10 * TL_SECOND_NS)

struct exposition {
    struct tl_view *view;
    struct tl_buf *out;
    const char *name; /* of the family in hand */
};

/* Names and values in turn. A label whose value is NULL is left out. */
struct labels {
    const char *items[8];
};

#define LABELS(...) ((struct labels){{__VA_ARGS__}})

static void family(struct exposition *page, const char *name, const char *help) {
    const char *last_word = strrchr(name, '_');
    bool counts = last_word != NULL && strcmp(last_word, "_total") == 0;
    page->name = name;
    tl_buf_printf(page->out, "# HELP tideline_%s %s\n# TYPE tideline_%s %s\n", name, help, name,
                  counts ? "counter" : "gauge");
}

static void write_escaped(struct tl_buf *out, const char *text) {
    while (*text != '\0') {
        size_t plain = strcspn(text, "\\\"\n");
        tl_buf_append(out, text, plain);
        text += plain;
        if (*text != '\0') {
            tl_buf_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
            text++;
        }
    }
}

static void begin_sample(struct exposition *page, struct labels labels) {
    tl_buf_printf(page->out, "tideline_%s", page->name);
    for (size_t i = 0; i < TL_COUNT(labels.items); i += 2) {
        if (labels.items[i + 1] != NULL) {
            tl_buf_printf(page->out, "%c%s=\"", i == 0 ? '{' : ',', labels.items[i]);
            write_escaped(page->out, tl_view_text(page->view, labels.items[i + 1]));
            tl_buf_append(page->out, "\"", 1);
        }
    }
    tl_buf_append(page->out, "}", labels.items[0] != NULL);
}

static void sample(struct exposition *page, struct labels labels, int64_t value) {
    begin_sample(page, labels);
    tl_buf_printf(page->out, " %lld\n", (long long)value);
}

/* Writes nothing for a unit of 0, which is the tick of a domain that is no clock. */
static void sample_seconds(struct exposition *page, struct labels labels, int64_t amount,
                           int64_t unit_ns) {
    if (unit_ns != 0) {
        int64_t ms = tl_mul_clamped(tl_max(amount, 0), unit_ns) / TL_MILLISECOND_NS;
        begin_sample(page, labels);
        tl_buf_printf(page->out, " %lld.%03d\n", (long long)(ms / 1000), (int)(ms % 1000));
    }
}

static void single(struct exposition *page, const char *name, uint64_t value, const char *help) {
    family(page, name, help);
    sample(page, LABELS(NULL), (int64_t)value);
}

static void write_node(struct exposition *page) {
    const struct tl_view *view = page->view;
    const struct tl_cluster_state *cluster = view->cluster;
    const struct tl_node *node = view->node;
    family(page, "build_info", "The version that this node runs.");
    sample(page, LABELS("version", TL_VERSION), 1);
    family(page, "uptime_seconds", "Time since this node started.");
    sample_seconds(page, LABELS(NULL), view->uptime_ns, 1);
    single(page, "is_leader", cluster->leading, "Whether this node leads and serves.");
    single(page, "has_leader", cluster->leader != NULL, "Whether this node knows of a leader.");
    single(page, "members", cluster->member_count, "Members of the cluster.");
    single(page, "raft_term", cluster->term, "The Raft term.");
    single(page, "raft_applied_index", cluster->applied_index, "The last log entry applied.");
    single(page, "raft_snapshot_index", cluster->snapshot_index, "The last entry in a snapshot.");
    single(page, "reigns_total", node->tally.leader_epochs,
           "Times that this node became an active leader.");
    single(page, "batches_total", node->tally.batches, "Batches that it proposed to the log.");
    family(page, "clock_step_seconds",
           "A step forward of its wall clock that it does not believe yet.");
    sample_seconds(page, LABELS(NULL), cluster->clock_step_ns, 1);
    single(page, "clock_steps_total", node->status.clock_steps, "Such steps that it has seen.");
    single(page, "rollback_refusals_total", node->frontend.rollbacks,
           "Clients that it refused for having seen more of the log than it has.");
    size_t counted = node->frontend.slots.taken + node->frontend.slots.admin_taken;
    single(page, "connections", counted, "Client connections that count towards the limit.");
    single(page, "pending_connections", node->frontend.slots.pending,
           "Those that have spoken, and do not count yet.");
    single(page, "connections_limit", node->config.max_connections, "The most that it accepts.");
    family(page, "requests_total", "Requests and statements.");
    for (size_t i = 0; i < view->request_kinds; i++) {
        sample(page, LABELS("kind", view->requests[i].name), (int64_t)view->requests[i].count);
    }
    family(page, "errors_total", "Errors in replies.");
    for (size_t code = 0; code < TL_FAULT_CODES; code++) {
        sample(page, LABELS("code", tl_fault_name((enum tl_fault_code)code)),
               (int64_t)node->frontend.faults[code]);
    }
}

static void write_certificates(struct exposition *page, const struct tl_tls *tls) {
    static const char *const flags[] = {[TL_TLS_CERT] = "tls-cert", [TL_TLS_CA] = "tls-ca"};
    family(page, "certificate_start_time_seconds", "When the certificate became valid.");
    for (enum tl_tls_file file = 0; file < TL_TLS_FILES; file++) {
        sample(page, LABELS("file", flags[file]), tl_tls_validity(tls, file).from_s);
    }
    family(page, "certificate_expiry_time_seconds", "When it expires.");
    for (enum tl_tls_file file = 0; file < TL_TLS_FILES; file++) {
        sample(page, LABELS("file", flags[file]), tl_tls_validity(tls, file).until_s);
    }
}

static void write_history(struct exposition *page, struct tl_history_status status) {
    single(page, "history_size_bytes", status.size_bytes, "Disk space that the history uses.");
    single(page, "history_healthy", status.healthy, "Whether it stored its latest rows.");
    single(page, "history_dropped_batches_total", status.dropped_batches,
           "Batches of rows that it could not store.");
}

static void write_members(struct exposition *page, const struct tl_member_list *list) {
    const struct tl_member_state *member, *end = list->members + list->count;
    family(page, "member_reachable", "Whether the member answers the leader.");
    for (member = list->members; member < end; member++) {
        sample(page, LABELS("member", member->address), member->reachable);
    }
    family(page, "member_lag_entries", "Log entries that it is not known to have stored.");
    for (member = list->members; member < end; member++) {
        sample(page, LABELS("member", member->address), (int64_t)member->lag);
    }
}

static void write_totals(struct exposition *page, const struct tl_stats *stats) {
    family(page, "clock_lead_seconds", "How far the oracle's clock is ahead of the wall clocks.");
    sample_seconds(page, LABELS(NULL), page->view->cluster->clock_lead_ns, 1);
    single(page, "time_domains", stats->domain_total, "Time domains.");
    single(page, "collections", stats->collection_total, "Collections.");
    single(page, "timelines", stats->timeline_total, "Named timelines.");
    single(page, "named_holds", stats->named_hold_total, "Holds made by CREATE HOLD.");
    single(page, "sessions", stats->sessions, "Sessions.");
    single(page, "absent_sessions", stats->absent_sessions,
           "Leased sessions of an earlier leader that compaction waits for.");
    single(page, "open_writes", stats->write_total, "Tracked writes that are not finished.");
    single(page, "orphaned_writes", stats->orphaned_writes, "Open writes whose session has ended.");
    family(page, "oldest_write_age_seconds", "How long the oldest open write has been open.");
    int64_t age_ns = 0;
    for (size_t i = 0; i < stats->write_count; i++) {
        age_ns = tl_max(age_ns, stats->writes[i].age_ns);
    }
    sample_seconds(page, LABELS(NULL), age_ns, 1);
}

static void write_domains(struct exposition *page, const struct tl_stats *stats) {
    const struct tl_domain_stats *domain, *end = stats->domains + stats->domain_count;
    family(page, "oracle_ticks", "The domain's global timestamp.");
    for (domain = stats->domains; domain < end; domain++) {
        sample(page, LABELS("domain", domain->label->name), domain->present);
    }
    family(page, "collections_omitted", "The domain's collections that have no series.");
    for (domain = stats->domains; domain < end; domain++) {
        sample(page, LABELS("domain", domain->label->name),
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

static void write_collections(struct exposition *page, const struct collection_metric *metric,
                              const struct tl_domain_stats *domain) {
    for (size_t i = 0; i < domain->collection_count; i++) {
        const struct tl_collection_stats *collection = &domain->collections[i];
        if (metric->of_upper && collection->closed) {
            continue;
        }
        struct labels labels =
            LABELS("domain", domain->label->name, "collection", collection->name);
        int64_t ticks;
        memcpy(&ticks, (const char *)collection + metric->offset, sizeof ticks);
        if (metric->in_seconds) {
            sample_seconds(page, labels, ticks, domain->tick_ns);
        } else {
            sample(page, labels, ticks);
        }
    }
}

static void write_holds(struct exposition *page, const struct tl_stats *stats, bool lag) {
    for (size_t i = 0; i < stats->hold_count; i++) {
        const struct tl_hold_stats *hold = &stats->holds[i];
        const struct tl_bound_stats *bound = &hold->bound;
        if (bound->age_ns >= LASTING_NS || strcmp(bound->kind, "named") == 0) {
            sample_seconds(page,
                           LABELS("domain", hold->domain->label->name, "kind", bound->kind, "name",
                                  bound->name, "holder", bound->holder),
                           lag ? hold->lag : bound->age_ns, lag ? hold->domain->tick_ns : 1);
        }
    }
}

void tl_view_write_metrics(struct tl_view *view, struct tl_buf *out) {
    struct exposition page = {view, out, NULL};
    write_node(&page);
    if (view->node->config.tls != NULL) {
        write_certificates(&page, view->node->config.tls);
    }
    write_history(&page, tl_history_status(view->node->config.history));
    const struct tl_stats *stats = view->stats;
    if (stats == NULL) {
        return;
    }
    write_members(&page, &view->members);
    write_totals(&page, stats);
    write_domains(&page, stats);
    for (size_t m = 0; m < TL_COUNT(collection_metrics); m++) {
        family(&page, collection_metrics[m].name, collection_metrics[m].help);
        for (size_t i = 0; i < stats->domain_count; i++) {
            write_collections(&page, &collection_metrics[m], &stats->domains[i]);
        }
    }
    family(&page, "hold_age_seconds", "How long the hold has stood where it is.");
    write_holds(&page, stats, false);
    family(&page, "hold_lag_seconds", "How far it is behind the oracle, in a clock domain.");
    write_holds(&page, stats, true);
}

/* Ticks are written as strings, since a JavaScript number has only 53 bits. */
#include <jansson.h>

#include "node/monitor/view.h"

enum { FORMAT = 1 };

/* jansson passes a failure to allocate up as NULL, and takes over each value under "o". */
#define OBJECT(...) made(json_pack(__VA_ARGS__))

static json_t *made(json_t *value) {
    TL_ASSERT(value != NULL);
    return value;
}

static void append(json_t *array, json_t *value) {
    int status = json_array_append_new(array, value);
    TL_ASSERT(status == 0);
}

static json_t *text(struct tl_view *view, const char *value) {
    return value != NULL ? json_string(tl_mended_text(&view->arena, value)) : json_null();
}

static json_t *number(uint64_t value) {
    return json_integer((json_int_t)value);
}

static json_t *ticks(int64_t value) {
    return json_sprintf("%lld", (long long)value);
}

static json_t *milliseconds(int64_t ns) {
    return ns >= 0 ? json_integer(ns / TL_MILLISECOND_NS) : json_null();
}

static json_t *instant(struct tl_view *view, const struct tl_domain_label *domain, int64_t value) {
    return OBJECT("{so so}", "ticks", ticks(value), "time",
                  text(view, tl_time_print(domain->type, value).text));
}

static json_t *bound_json(struct tl_view *view, const struct tl_bound_stats *bound) {
    return OBJECT("{ss so so so so}", "kind", bound->kind, "name", text(view, bound->name),
                  "holder", text(view, bound->holder), "ticks", ticks(bound->ts), "age_ms",
                  milliseconds(bound->age_ns));
}

static json_t *collection_json(struct tl_view *view, const struct tl_domain_label *domain,
                               const struct tl_collection_stats *collection) {
    json_t *holds = json_array();
    for (size_t i = 0; i < collection->hold_count; i++) {
        append(holds, bound_json(view, &collection->holds[i]));
    }
    return OBJECT("{so so so sb so so so so}", "name", text(view, collection->name), "since",
                  instant(view, domain, collection->since), "upper",
                  collection->closed ? json_null() : instant(view, domain, collection->upper),
                  "upper_auto", collection->upper_auto, "lag", ticks(collection->lag), "held_back",
                  ticks(collection->debt), "limit", bound_json(view, &collection->limit), "holds",
                  holds);
}

/* In nanoseconds: a fraction only in a hybrid domain. */
static json_t *tick_length(const struct tl_domain_stats *domain) {
    int64_t ticks = tl_step_ticks(domain->label->type);
    return ticks == 1 ? json_integer(domain->step_ns)
                      : json_real((double)domain->step_ns / (double)ticks);
}

static json_t *domain_json(struct tl_view *view, const struct tl_domain_stats *domain) {
    json_t *collections = json_array();
    for (size_t i = 0; i < domain->collection_count; i++) {
        append(collections, collection_json(view, domain->label, &domain->collections[i]));
    }
    return OBJECT("{so so so so so so}", "name", text(view, domain->label->name), "type",
                  text(view, tl_type_name(domain->label->type).text), "tick_ns",
                  tick_length(domain), "oracle", instant(view, domain->label, domain->present),
                  "collection_total", number(domain->collection_total), "collections", collections);
}

static json_t *hold_json(struct tl_view *view, const struct tl_hold_stats *hold) {
    return OBJECT("{so so so so}", "domain", text(view, hold->domain->label->name), "hold",
                  bound_json(view, &hold->bound), "lag", ticks(hold->lag), "collections",
                  text(view, hold->targets));
}

static json_t *write_json(struct tl_view *view, const struct tl_write_stats *write) {
    return OBJECT("{so so so so so sb}", "domain", text(view, write->domain->name), "at",
                  instant(view, write->domain, write->ts), "age_ms", milliseconds(write->age_ns),
                  "holder", text(view, write->holder), "collections",
                  text(view, write->collections), "orphaned", write->orphaned);
}

static json_t *catalog_json(struct tl_view *view, const struct tl_stats *stats) {
    json_t *domains = json_array(), *holds = json_array(), *writes = json_array();
    for (size_t i = 0; i < stats->domain_count; i++) {
        append(domains, domain_json(view, &stats->domains[i]));
    }
    for (size_t i = 0; i < stats->hold_count; i++) {
        append(holds, hold_json(view, &stats->holds[i]));
    }
    for (size_t i = 0; i < stats->write_count; i++) {
        append(writes, write_json(view, &stats->writes[i]));
    }
    return OBJECT("{so so so so so so so so so}", "clock_lead_ms",
                  milliseconds(tl_max(view->cluster->clock_lead_ns, 0)), "sessions",
                  number(stats->sessions), "absent_sessions", number(stats->absent_sessions),
                  "domain_total", number(stats->domain_total), "collection_total",
                  number(stats->collection_total), "write_total", number(stats->write_total),
                  "domains", domains, "holds", holds, "writes", writes);
}

static json_t *counts_json(const struct tl_view *view) {
    const struct tl_node_tally *tally = &view->node->tally;
    json_t *requests = json_object();
    struct tl_request_counts run = tl_request_counts_of(view->node->tally.requests);
    for (size_t i = 0; i < run.count; i++) {
        json_object_set_new(requests, run.items[i].name, number(run.items[i].count));
    }
    uint64_t errors = 0;
    for (size_t code = 0; code < TL_FAULT_CODES; code++) {
        errors += view->node->frontend.faults[code];
    }
    return OBJECT("{so so so}", "requests", requests, "errors", number(errors), "batches",
                  number(tally->batches));
}

/* Only a leader knows more than the address. */
static json_t *member_json(struct tl_view *view, const char *address) {
    for (size_t i = 0; i < view->members.count; i++) {
        const struct tl_member_state *member = &view->members.members[i];
        if (strcmp(member->address, address) == 0) {
            return OBJECT("{so sb sb so}", "address", text(view, address), "votes", member->votes,
                          "reachable", member->reachable, "lag", number(member->lag));
        }
    }
    return OBJECT("{so}", "address", text(view, address));
}

static int emit(const char *bytes, size_t size, void *out) {
    tl_buf_append(out, bytes, size);
    return 0;
}

void tl_view_write_json(struct tl_view *view, struct tl_buf *out) {
    const struct tl_cluster_state *cluster = view->cluster;
    json_t *members = json_array();
    for (size_t i = 0; i < cluster->member_count; i++) {
        append(members, member_json(view, cluster->members[i]));
    }
    json_t *status = OBJECT(
        "{si ss so ss so so so so so so so so so so}", "format", FORMAT, "version", TL_VERSION,
        "address", text(view, cluster->address), "role", cluster->role, "leader",
        text(view, cluster->leader), "waiting", text(view, cluster->waiting), "members", members,
        "term", number(cluster->term), "applied_index", number(cluster->applied_index),
        "clock_step_ms", milliseconds(cluster->clock_step_ns), "uptime_ms",
        milliseconds(view->uptime_ns), "connections",
        number(view->node->frontend.slots.taken + view->node->frontend.slots.admin_taken), "counts",
        counts_json(view), "catalog",
        view->stats != NULL ? catalog_json(view, view->stats) : json_null());
    int failed = json_dump_callback(status, emit, out, JSON_COMPACT);
    TL_ASSERT(failed == 0);
    json_decref(status);
}

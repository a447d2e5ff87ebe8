/* The metrics of a process that has clients, be it a node or a proxy. */
#include "node/monitor/exposition.h"

struct tl_request_counts tl_request_counts_of(const uint64_t requests[TL_REQUEST_KINDS]) {
    struct tl_request_counts counts = {0};
    for (size_t kind = 0; kind < TL_REQUEST_KINDS; kind++) {
        const char *name = tl_request_rules[kind].label;
        size_t at = 0;
        while (at < counts.count && strcmp(counts.items[at].name, name) != 0) {
            at++;
        }
        counts.count += at == counts.count;
        counts.items[at].name = name;
        counts.items[at].count += requests[kind];
    }
    return counts;
}

void tl_sample_requests(struct tl_exposition *page, const uint64_t requests[TL_REQUEST_KINDS]) {
    struct tl_request_counts counts = tl_request_counts_of(requests);
    for (size_t i = 0; i < counts.count; i++) {
        tl_sample(page, TL_LABELS("kind", counts.items[i].name), (int64_t)counts.items[i].count);
    }
}

/* A request and its error count where the client is connected, and not again at the leader. */
static void write_clients(struct tl_exposition *page, const struct tl_frontend *frontend,
                          const struct tl_gateway_tally *tally) {
    tl_single(page, "connections", frontend->slots.taken + frontend->slots.admin_taken,
              "Client connections that count towards the limit.");
    tl_single(page, "pending_connections", frontend->slots.pending,
              "Those that have spoken, and do not count yet.");
    tl_single(page, "connections_limit", frontend->limits.max_connections,
              "The most that it accepts.");
    uint64_t requests[TL_REQUEST_KINDS];
    for (size_t kind = 0; kind < TL_REQUEST_KINDS; kind++) {
        requests[kind] = tally->requests[kind] + frontend->own_requests[kind];
    }
    tl_family(page, "requests_total", "Requests and statements of its own clients.");
    tl_sample_requests(page, requests);
    tl_family(page, "errors_total", "Errors in its replies to them.");
    for (size_t code = 0; code < TL_FAULT_CODES; code++) {
        tl_sample(page, TL_LABELS("code", tl_fault_name((enum tl_fault_code)code)),
                  (int64_t)frontend->faults[code]);
    }
}

static void write_gateway(struct tl_exposition *page, const struct tl_gateway_view *view) {
    const struct tl_gateway_tally *tally = &view->tally;
    tl_single(page, "gateway_linked", view->linked,
              "Whether it leads, or has a live link to the leader.");
    tl_single(page, "gateway_links_total", tally->links, "Links of its that a leader has taken.");
    tl_single(page, "gateway_forwarded_requests_total", tally->forwarded,
              "Requests that it sent over a link, each by itself.");
    tl_single(page, "gateway_merged_calls_total", tally->merged,
              "Calls that it sent as part of a merged request.");
    tl_single(page, "gateway_merges_total", tally->merges, "Those merged requests.");
    tl_single(page, "gateway_resumed_sessions_total", tally->resumed,
              "Sessions that it resumed after losing a leader.");
    tl_single(page, "gateway_repeated_requests_total", tally->repeated,
              "Requests under way at such a loss that it repeated.");
    tl_single(page, "gateway_doubted_requests_total", tally->doubted,
              "Those that it could not repeat, and answered with unavailable.");
}

static void write_dates(struct tl_exposition *page, const struct tl_tls *tls, bool of_expiry) {
    static const char *const flags[] = {[TL_TLS_CERT] = "tls-cert", [TL_TLS_CA] = "tls-ca"};
    for (enum tl_tls_file file = 0; file < tl_tls_file_count(tls); file++) {
        struct tl_validity validity = tl_tls_validity(tls, file);
        tl_sample(page, TL_LABELS("file", flags[file]),
                  of_expiry ? validity.until_s : validity.from_s);
    }
}

void tl_metrics_write_process(struct tl_exposition *page, struct tl_gateway *gateway,
                              const struct tl_frontend *frontend, const struct tl_tls *tls,
                              int64_t uptime_ns) {
    const struct tl_gateway_view *view = tl_gateway_view(gateway);
    tl_family(page, "build_info", "The version that this process runs.");
    tl_sample(page, TL_LABELS("version", TL_VERSION), 1);
    tl_family(page, "uptime_seconds", "Time since it started.");
    tl_sample_seconds(page, TL_LABELS(NULL), uptime_ns, 1);
    write_clients(page, frontend, &view->tally);
    write_gateway(page, view);
    if (tls != NULL) {
        tl_family(page, "certificate_start_time_seconds", "When the certificate became valid.");
        write_dates(page, tls, false);
        tl_family(page, "certificate_expiry_time_seconds", "When it expires.");
        write_dates(page, tls, true);
    }
}

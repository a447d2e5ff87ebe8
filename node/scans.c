#include "node/scans.h"

#include "base/host.h"

/* Of a query on a follower, where there is no session to set one. */
#define TIMEOUT_NS (30 * TL_SECOND_NS)

struct tl_link_query {
    struct tl_scan_waiter waiter;
    struct tl_link *link;
    struct tl_ticket ticket;
    LIST_ENTRY(tl_link_query) in_link;
};

bool tl_node_scan(struct tl_node *node, const struct tl_history_query *query, int64_t timeout_ns,
                  struct tl_scan_waiter *waiter, struct tl_fault *fault) {
    if (node->config.history == NULL) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "this node keeps no history");
    }
    waiter->scan =
        tl_history_scan(node->config.history, query, tl_floor_div(tl_wall_ns(), TL_MILLISECOND_NS),
                        timeout_ns, waiter, fault);
    return waiter->scan != NULL;
}

void tl_node_collect_scans(struct tl_node *node) {
    tl_node_refresh(node);
    for (struct tl_scan *scan; (scan = tl_history_finished(node->config.history)) != NULL;) {
        struct tl_scan_outcome outcome = tl_scan_outcome(scan);
        struct tl_scan_waiter *waiter = outcome.owner;
        waiter->finished(waiter, outcome);
    }
}

static void free_query(struct tl_link_query *query) {
    LIST_REMOVE(query, in_link);
    tl_scan_free(query->waiter.scan);
    free(query);
}

static void answer(struct tl_scan_waiter *waiter, struct tl_scan_outcome outcome) {
    struct tl_link_query *query = TL_OWNER(waiter, struct tl_link_query, waiter);
    struct tl_link *link = query->link;
    link->protocol->post(
        link, &(struct tl_reply){.ticket = query->ticket,
                                 .shape = outcome.table != NULL ? TL_SHAPE_TABLE : TL_SHAPE_FAULT,
                                 .table = outcome.table,
                                 .fault = outcome.fault});
    free_query(query);
}

static const struct tl_reply *refusal(struct tl_node *node, struct tl_ticket ticket) {
    node->refusal =
        (struct tl_reply){.ticket = ticket, .shape = TL_SHAPE_FAULT, .fault = &node->refusal_fault};
    return &node->refusal;
}

const struct tl_reply *tl_link_query(struct tl_link *link, const struct tl_request *request) {
    struct tl_node *node = link->node;
    int64_t timeout_ns = TIMEOUT_NS;
    if (node->engine != NULL && (link->session != NULL || !link->logged_in)) {
        /* The engine knows whether the session may ask. */
        const struct tl_reply *reply = tl_link_execute(
            link, &(struct tl_request){.ticket = {request->ticket.id, TL_REQUEST_PING, true}});
        if (reply->shape == TL_SHAPE_FAULT) {
            return reply;
        }
        timeout_ns = tl_engine_timeout_ns(link->session);
    } else if (node->config.admin_password != NULL && !link->logged_in) {
        tl_fault_set(&node->refusal_fault, TL_FAULT_PERMISSION_DENIED,
                     "this cluster needs a login: give a user and a password in hello, though a "
                     "follower answers that with not_leader");
        return refusal(node, request->ticket);
    } else if (!tl_logins_recheck(node->logins, &link->claim, &node->refusal_fault)) {
        return refusal(node, request->ticket);
    }
    node->tally.requests[TL_REQUEST_HISTORY]++;
    timeout_ns = request->timeout_ns > 0 ? request->timeout_ns
                 : timeout_ns > 0        ? timeout_ns
                                         : TL_NEVER;
    struct tl_link_query *query = TL_NEW(struct tl_link_query);
    *query =
        (struct tl_link_query){.waiter.finished = answer, .link = link, .ticket = request->ticket};
    if (!tl_node_scan(node, request->query, timeout_ns, &query->waiter, &node->refusal_fault)) {
        free(query);
        return refusal(node, request->ticket);
    }
    LIST_INSERT_HEAD(&link->queries, query, in_link);
    return NULL;
}

void tl_link_cancel_query(struct tl_link *link, uint64_t id) {
    const struct tl_link_query *query;
    LIST_FOREACH (query, &link->queries, in_link) {
        if (query->ticket.id == id) {
            tl_scan_cancel(query->waiter.scan);
        }
    }
}

void tl_link_drop_queries(struct tl_link *link,
                          void (*instead)(void *link, uint64_t id, bool in_doubt)) {
    for (struct tl_link_query *query = LIST_FIRST(&link->queries), *next; query != NULL;
         query = next) {
        next = LIST_NEXT(query, in_link);
        if (instead != NULL) {
            instead(link, query->ticket.id, false);
        }
        free_query(query);
    }
}

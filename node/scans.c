#include "node/scans.h"

#include <stdio.h>

#include "base/host.h"
#include "oracle/time/duration.h"

/* Of a query without a session to set one. */
#define TIMEOUT_NS (30 * TL_SECOND_NS)

struct tl_channel_query {
    struct tl_scan_waiter waiter;
    struct tl_channel *channel;
    struct tl_ticket ticket;
    LIST_ENTRY(tl_channel_query) in_channel;
};

static bool name_token_domain(const struct tl_node *node, const struct tl_history_query *query,
                              struct tl_fault *fault) {
    if (query->token_domain_name == NULL) {
        return true;
    }
    struct tl_str name =
        tl_image_domain_name(&node->image, query->token_domain_id, query->token_ticks);
    snprintf(query->token_domain_name, TL_NAME_SIZE_MAX + 1, "%.*s", (int)name.size, name.data);
    return name.size > 0 ||
           TL_FAIL(
               fault, DOMAIN_MISMATCH,
               "this token, with the time domain id %u, is of another cluster, of a time domain "
               "that was dropped, or from beyond a fork; give ticks, and the domain's name",
               query->token_domain_id);
}

bool tl_node_scan(struct tl_node *node, const struct tl_history_query *query, int64_t timeout_ns,
                  struct tl_scan_waiter *waiter, struct tl_fault *fault) {
    if (node->config.history == NULL) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "this node keeps no history");
    }
    if (!name_token_domain(node, query, fault)) {
        return false;
    }
    waiter->scan = tl_history_scan(node->config.history, query,
                                   tl_floor_div(tl_wall_ns(), TL_MILLISECOND_NS), waiter, fault);
    if (waiter->scan == NULL) {
        return false;
    }
    waiter->timeout_ns = timeout_ns;
    waiter->deadline_ns = tl_add_clamped(tl_node_time_ns(node), timeout_ns);
    LIST_INSERT_HEAD(&node->scan_waiters, waiter, in_node);
    return true;
}

void tl_scan_waiter_end(struct tl_scan_waiter *waiter) {
    LIST_REMOVE(waiter, in_node);
    tl_scan_free(waiter->scan);
}

void tl_node_collect_scans(struct tl_node *node) {
    tl_node_refresh(node);
    for (struct tl_scan *scan; (scan = tl_history_finished(node->config.history)) != NULL;) {
        struct tl_scan_outcome outcome = tl_scan_outcome(scan);
        struct tl_scan_waiter *waiter = outcome.owner;
        waiter->finished(waiter, outcome);
    }
}

/* Or NULL. */
static struct tl_scan_waiter *first_due(const struct tl_node *node) {
    struct tl_scan_waiter *waiter, *first = NULL;
    LIST_FOREACH (waiter, &node->scan_waiters, in_node) {
        first = first == NULL || waiter->deadline_ns < first->deadline_ns ? waiter : first;
    }
    return first;
}

int64_t tl_node_scans_deadline_ns(const struct tl_node *node) {
    const struct tl_scan_waiter *first = first_due(node);
    return first != NULL ? first->deadline_ns : TL_NEVER;
}

void tl_node_end_overdue_scans(struct tl_node *node) {
    struct tl_scan_waiter *waiter;
    while ((waiter = first_due(node)) != NULL && waiter->deadline_ns <= tl_node_time_ns(node)) {
        struct tl_fault fault;
        if (waiter->cancelled) {
            tl_fault_set(&fault, TL_FAULT_CANCELLED, "the query was cancelled");
        } else {
            tl_fault_set(&fault, TL_FAULT_TIMEOUT,
                         "the query of the history timed out after %s; ask for a shorter span of "
                         "time, allow it longer, or check this node's disk",
                         tl_duration_print(waiter->timeout_ns).text);
        }
        waiter->finished(waiter, (struct tl_scan_outcome){.owner = waiter, .fault = &fault});
    }
}

/* Of a channel that has no session. */
static bool check_login(const struct tl_channel *channel, struct tl_fault *fault) {
    if (tl_logins_are_required(channel->node->logins) && !channel->logged_in) {
        return TL_FAIL(fault, PERMISSION_DENIED,
                       "this cluster needs a login: give a user and a password in hello");
    }
    return tl_logins_recheck(channel->node->logins, &channel->claim, fault);
}

/* Valid until the next call. */
static const struct tl_reply *reply_of(struct tl_channel *channel, struct tl_ticket ticket,
                                       struct tl_scan_outcome outcome) {
    struct tl_reply *reply = &channel->node->query_reply;
    *reply = (struct tl_reply){.ticket = ticket,
                               .shape = outcome.table != NULL ? TL_SHAPE_TABLE : TL_SHAPE_FAULT,
                               .table = outcome.table,
                               .fault = outcome.fault};
    return channel->session != NULL
               ? tl_engine_answer(channel->node->engine, channel->session, reply)
               : reply;
}

static void free_query(struct tl_channel_query *query) {
    LIST_REMOVE(query, in_channel);
    tl_scan_waiter_end(&query->waiter);
    free(query);
}

static void answer(struct tl_scan_waiter *waiter, struct tl_scan_outcome outcome) {
    struct tl_channel_query *query = TL_OWNER(waiter, struct tl_channel_query, waiter);
    struct tl_channel *channel = query->channel;
    LIST_REMOVE(query, in_channel); /* the reply may end the channel's other queries */
    channel->setup.caller->reply(
        channel->setup.owner,
        tl_channel_respond(channel, reply_of(channel, query->ticket, outcome)));
    tl_scan_waiter_end(waiter);
    free(query);
}

const struct tl_reply *tl_channel_query(struct tl_channel *channel,
                                        const struct tl_request *request) {
    struct tl_node *node = channel->node;
    struct tl_fault *fault = &node->query_fault;
    int64_t timeout_ns = TIMEOUT_NS;
    if (channel->setup.use != TL_CHANNEL_FOR_LOGIN) {
        const struct tl_reply *refusal =
            tl_engine_admit(node->engine, tl_channel_session(channel), request->ticket);
        if (refusal != NULL) {
            return refusal;
        }
        timeout_ns = tl_engine_status(channel->session).timeout_ns;
    } else if (!check_login(channel, fault)) {
        return reply_of(channel, request->ticket, (struct tl_scan_outcome){.fault = fault});
    }
    timeout_ns = request->timeout_ns > 0 ? request->timeout_ns
                 : timeout_ns > 0        ? timeout_ns
                                         : TL_NEVER;
    struct tl_channel_query *query = TL_NEW(struct tl_channel_query);
    *query = (struct tl_channel_query){
        .waiter.finished = answer, .channel = channel, .ticket = request->ticket};
    if (!tl_node_scan(node, request->query, timeout_ns, &query->waiter, fault)) {
        free(query);
        return reply_of(channel, request->ticket, (struct tl_scan_outcome){.fault = fault});
    }
    LIST_INSERT_HEAD(&channel->queries, query, in_channel);
    return NULL;
}

bool tl_channel_cancel_query(struct tl_channel *channel, uint64_t id) {
    bool found = false;
    struct tl_channel_query *query;
    LIST_FOREACH (query, &channel->queries, in_channel) {
        if (query->ticket.id == id) {
            found = query->waiter.cancelled = true;
            query->waiter.deadline_ns = 0;
        }
    }
    return found;
}

void tl_channel_drop_queries(struct tl_channel *channel) {
    for (struct tl_channel_query *query = LIST_FIRST(&channel->queries), *next; query != NULL;
         query = next) {
        next = LIST_NEXT(query, in_channel);
        free_query(query);
    }
}

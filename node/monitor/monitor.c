#include "node/monitor/monitor.h"

#include "node/login.h"
#include "node/mismatch.h"
#include "node/monitor/lag.h"
#include "node/monitor/pacing.h"
#include "node/monitor/page.h"
#include "node/monitor/view.h"
#include "rpc/http/basic.h"
#include "rpc/http/http.h"

#define READ_INDEX_POLL_NS TL_MILLISECOND_NS
#define STOPPING "this node is stopping"

/* A check of leadership that is not yet answered. */
struct pending {
    struct tl_http_request *request;
    uint64_t leader_epoch, read_index; /* that it waits for */
    int64_t deadline_ns;
    STAILQ_ENTRY(pending) next;
};

struct queue {
    STAILQ_HEAD(, pending) items;
    struct event *timer;
};

struct tl_monitor {
    struct tl_node *node;
    struct tl_http *http;
    int64_t started_ns;
    struct queue checks;   /* of leadership */
    struct tl_pacing slow; /* whatever may need a password checked or the engine's statistics */
    struct tl_lag_requests plots;
};

static void wake_in(struct queue *queue, int64_t delay_ns) {
    if (!STAILQ_EMPTY(&queue->items) && !evtimer_pending(queue->timer, NULL)) {
        int64_t delay_us = tl_max(delay_ns, 0) / TL_MICROSECOND_NS;
        struct timeval delay = {delay_us / 1000000, delay_us % 1000000};
        evtimer_add(queue->timer, &delay);
    }
}

static void enqueue(struct queue *queue, struct pending pending, int64_t delay_ns) {
    struct pending *copy = TL_NEW(struct pending);
    *copy = pending;
    STAILQ_INSERT_TAIL(&queue->items, copy, next);
    wake_in(queue, delay_ns);
}

static struct tl_http_request *dequeue(struct queue *queue) {
    struct pending *first = STAILQ_FIRST(&queue->items);
    struct tl_http_request *request = first->request;
    STAILQ_REMOVE_HEAD(&queue->items, next);
    free(first);
    return request;
}

static void check_health(struct tl_node *node, struct tl_http_request *request) {
    tl_node_refresh(node);
    const struct tl_cluster_state *cluster = tl_node_cluster(node);
    const char *trouble = node->leaving              ? STOPPING
                          : cluster->waiting != NULL ? cluster->waiting
                          : cluster->leader == NULL  ? "this node knows of no leader"
                          : !cluster->serves         ? "this node has no link to the leader"
                                                     : NULL;
    tl_http_say(request, trouble == NULL ? TL_HTTP_OK : TL_HTTP_UNAVAILABLE,
                trouble == NULL ? "ok" : trouble);
}

static void deny_leading(struct tl_http_request *request) {
    tl_http_say(request, TL_HTTP_UNAVAILABLE, "this node does not lead");
}

/* A leader that is cut off, or was paused, does not know it yet. So this waits for a majority, as
 * the reply to a client does. */
static void check_leadership(struct tl_monitor *monitor, struct tl_http_request *request) {
    struct tl_node *node = monitor->node;
    int64_t now_ns = tl_node_refresh(node);
    if (node->engine == NULL || node->leaving) {
        deny_leading(request);
        return;
    }
    struct pending check = {.request = request,
                            .leader_epoch = node->leader_epoch,
                            .read_index = tl_replica_request_read_index(node->replica),
                            .deadline_ns = now_ns + tl_node_election_timeout_ns(node)};
    enqueue(&monitor->checks, check, READ_INDEX_POLL_NS);
}

static void on_checks_due(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_monitor *monitor = context;
    struct tl_node *node = monitor->node;
    int64_t now_ns = tl_node_refresh(node);
    const struct pending *check;
    while ((check = STAILQ_FIRST(&monitor->checks.items)) != NULL) {
        if (check->leader_epoch != node->leader_epoch) {
            deny_leading(dequeue(&monitor->checks));
        } else if (tl_replica_confirmed_read_index(node->replica) >= check->read_index) {
            tl_http_say(dequeue(&monitor->checks), TL_HTTP_OK, "this node leads");
        } else if (now_ns >= check->deadline_ns) {
            tl_http_say(dequeue(&monitor->checks), TL_HTTP_UNAVAILABLE,
                        "no majority confirms that this node leads");
        } else {
            break;
        }
    }
    wake_in(&monitor->checks, READ_INDEX_POLL_NS);
}

static void show(struct tl_monitor *monitor, struct tl_http_request *request, const char *type,
                 void (*write)(struct tl_view *view, struct tl_buf *out)) {
    struct tl_view view = tl_view_of(monitor->node, monitor->started_ns);
    struct tl_buf body = {0};
    write(&view, &body);
    tl_http_answer(request, TL_HTTP_OK, type, tl_buf_str(&body));
    tl_buf_free(&body);
    tl_arena_free(&view.arena);
}

static void send_file(struct tl_http_request *request, const char *path) {
    for (const struct tl_page_file *file = tl_page_files; file->path != NULL; file++) {
        if (strcmp(file->path, path) == 0) {
            tl_http_answer(request, TL_HTTP_OK, file->type,
                           (struct tl_str){(const char *)file->bytes, file->size});
            return;
        }
    }
    tl_http_say(request, TL_HTTP_NOT_FOUND,
                "there is no such page; try /, /metrics, /live, /health or /leader");
}

struct visitor {
    struct tl_node *node;
    struct tl_http_request *request;
    bool checked; /* it has given a name and a password */
};

static void refuse_login(void *request, const char *doubt) {
    tl_http_say(request, doubt != NULL ? TL_HTTP_UNAVAILABLE : TL_HTTP_UNAUTHORIZED,
                doubt != NULL ? doubt : "give the name and password of any role");
}

static bool admits(void *context, struct tl_str user, struct tl_str password) {
    struct visitor *visitor = context;
    visitor->checked = true;
    return tl_node_admits(visitor->node, tl_http_caller(visitor->request), user, password,
                          refuse_login, visitor->request);
}

/* If not, the request is refused, now or soon. The node remembers a password that has matched, so
 * only a wrong one is slow each time. */
static bool may_look(struct tl_node *node, struct tl_http_request *request) {
    struct visitor visitor = {.node = node, .request = request};
    bool admitted = !tl_logins_are_required(node->logins) ||
                    tl_basic_admits(tl_http_header(request, "Authorization"), admits, &visitor);
    if (!admitted && !visitor.checked) {
        refuse_login(request, NULL);
    }
    return admitted;
}

static void serve(struct tl_monitor *monitor, struct tl_http_request *request) {
    const char *path = tl_http_path(request);
    if (strcmp(path, "/metrics") == 0) {
        show(monitor, request, TL_METRICS_TYPE, tl_view_write_metrics);
    } else if (strcmp(path, "/status.json") == 0) {
        show(monitor, request, "application/json", tl_view_write_json);
    } else if (strcmp(path, "/lag.json") == 0) {
        tl_lag_serve(&monitor->plots, monitor->node, request);
    } else {
        send_file(request, path);
    }
}

static void serve_slow(void *context, struct tl_http_request *request) {
    struct tl_monitor *monitor = context;
    if (may_look(monitor->node, request)) {
        serve(monitor, request);
    }
}

static void handle(void *context, struct tl_http_request *request) {
    struct tl_monitor *monitor = context;
    const char *path = tl_http_path(request);
    if (strcmp(path, "/live") == 0) {
        tl_http_say(request, TL_HTTP_OK, "ok");
    } else if (strcmp(path, "/health") == 0) {
        check_health(monitor->node, request);
    } else if (strcmp(path, "/leader") == 0) {
        check_leadership(monitor, request);
    } else {
        tl_pacing_add(&monitor->slow, request);
    }
}

static void open_queue(struct queue *queue, struct event *timer) {
    TL_ASSERT(timer != NULL);
    STAILQ_INIT(&queue->items);
    queue->timer = timer;
}

static void close_queue(struct queue *queue) {
    while (!STAILQ_EMPTY(&queue->items)) {
        tl_http_say(dequeue(queue), TL_HTTP_UNAVAILABLE, STOPPING);
    }
    event_free(queue->timer);
}

struct tl_monitor *tl_monitor_open(struct tl_node *node, struct tl_http_setup setup,
                                   struct tl_fault *fault) {
    struct tl_monitor *monitor = TL_NEW(struct tl_monitor);
    setup.handle = handle;
    setup.context = monitor;
    setup.has_page = true;
    monitor->http = tl_http_open(setup, fault);
    if (monitor->http == NULL) {
        free(monitor);
        return NULL;
    }
    monitor->node = node;
    monitor->started_ns = tl_node_time_ns(node);
    open_queue(&monitor->checks, evtimer_new(setup.loop, on_checks_due, monitor));
    tl_pacing_init(&monitor->slow, setup.loop, serve_slow, monitor);
    return monitor;
}

void tl_monitor_close(struct tl_monitor *monitor) {
    close_queue(&monitor->checks);
    tl_pacing_free(&monitor->slow, STOPPING);
    tl_mismatches_run(monitor->node, true);
    tl_lag_refuse_all(&monitor->plots, STOPPING);
    tl_http_close(monitor->http);
    free(monitor);
}

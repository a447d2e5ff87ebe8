#include "node/monitor/lag.h"

#include <jansson.h>

#include "history/top_n.h"
#include "node/scans.h"
#include "sql/driver.h"

#define TIMEOUT_NS (10 * TL_SECOND_NS)

enum {
    POINTS_MAX = 300,
    SCANS_MAX = 4, /* the rest of the node's are left to its clients */
};

/* Of the query. */
enum { AT, LAG, KIND, NAME, DOMAIN, COLUMNS };

struct tl_lag_request {
    struct tl_scan_waiter waiter;
    struct tl_http_request *request;
    size_t points_max;
    LIST_ENTRY(tl_lag_request) next;
};

static void free_request(struct tl_lag_request *waiting) {
    LIST_REMOVE(waiting, next);
    tl_scan_waiter_end(&waiting->waiter);
    free(waiting);
}

/* The lag is a string, since a JavaScript number has only 53 bits. */
static json_t *point_json(const struct tl_cell *row) {
    return json_pack("{sI so ss ss?}", "at_ms", (json_int_t)row[AT].number, "lag",
                     json_sprintf("%lld", (long long)row[LAG].number), "kind", row[KIND].text,
                     "name", row[NAME].text);
}

/* The rows come newest first. An earlier collection of this name may have had other ticks. */
static size_t count_in_latest_domain(const struct tl_table *table) {
    size_t count = 0;
    while (count < tl_table_rows(table) &&
           strcmp(table->cells[count * COLUMNS + DOMAIN].text, table->cells[DOMAIN].text) == 0) {
        count++;
    }
    return count;
}

/* Each point is the worst of as many samples, so that no peak is lost. */
static json_t *plot_json(const struct tl_table *table, size_t points_max) {
    size_t count = count_in_latest_domain(table);
    size_t points = count < points_max ? count : points_max;
    json_t *list = json_array();
    for (size_t point = points; point-- > 0;) {
        const struct tl_cell *worst = NULL;
        for (size_t i = point * count / points; i < (point + 1) * count / points; i++) {
            const struct tl_cell *row = &table->cells[i * COLUMNS];
            worst = worst == NULL || row[LAG].number > worst[LAG].number ? row : worst;
        }
        TL_ASSERT(worst != NULL);
        json_array_append_new(list, point_json(worst));
    }
    return json_pack("{sI so}", "samples", (json_int_t)count, "points", list);
}

static void answer(struct tl_scan_waiter *waiter, struct tl_scan_outcome outcome) {
    struct tl_lag_request *waiting = TL_OWNER(waiter, struct tl_lag_request, waiter);
    if (outcome.table != NULL) {
        json_t *plot = plot_json(outcome.table, waiting->points_max);
        char *body = json_dumps(plot, JSON_COMPACT);
        TL_ASSERT(body != NULL);
        tl_http_answer(waiting->request, TL_HTTP_OK, "application/json", tl_str_of(body));
        free(body);
        json_decref(plot);
    } else {
        tl_http_say(waiting->request, TL_HTTP_UNAVAILABLE, outcome.fault->message);
    }
    free_request(waiting);
}

/* Or NULL. */
static const struct tl_history_query *query_of(const struct tl_http_request *request,
                                               struct tl_arena *arena, struct tl_fault *fault) {
    const char *collection = tl_http_parameter(request, "collection", arena);
    const char *span = tl_http_parameter(request, "span", arena);
    if (collection == NULL || span == NULL || !tl_utf8_valid(tl_str_of(collection)) ||
        !tl_utf8_valid(tl_str_of(span))) {
        tl_fault_set(fault, TL_FAULT_INVALID_ARGUMENT,
                     "ask for /lag.json?collection=NAME&span=12h, in UTF-8");
        return NULL;
    }
    struct tl_str text =
        tl_arena_printf(arena,
                        "SELECT at, lag, blocker.kind, blocker.name, domain FROM history.frontiers "
                        "WHERE collection = $1 AND at >= now() - $2 ORDER BY at DESC LIMIT %d",
                        TL_RESULT_ROWS_MAX);
    struct tl_str values[] = {tl_str_of(collection), tl_str_of(span)};
    struct tl_parameters parameters = {.values = values, .count = TL_COUNT(values)};
    struct tl_statement statement;
    return tl_sql_parse_statement(text, 0, &parameters, arena, &statement, fault)
               ? statement.request.query
               : NULL;
}

static bool read_points_max(struct tl_lag_request *waiting, struct tl_arena *arena,
                            struct tl_fault *fault) {
    const char *text = tl_http_parameter(waiting->request, "points", arena);
    char *end = NULL;
    waiting->points_max = text != NULL ? strtoul(text, &end, 10) : POINTS_MAX;
    return ((end == NULL || *end == '\0') && waiting->points_max > 0 &&
            waiting->points_max <= POINTS_MAX) ||
           TL_FAIL(fault, INVALID_ARGUMENT, "points must be from 1 to %d", POINTS_MAX);
}

static bool check_room(const struct tl_lag_requests *requests, struct tl_fault *fault) {
    size_t count = 0;
    const struct tl_lag_request *waiting;
    LIST_FOREACH (waiting, requests, next) {
        count++;
    }
    return count < SCANS_MAX ||
           TL_FAIL(fault, LIMIT_EXCEEDED, "%d plots are being read from the history; ask again",
                   SCANS_MAX);
}

void tl_lag_serve(struct tl_lag_requests *requests, struct tl_node *node,
                  struct tl_http_request *request) {
    struct tl_arena arena = {0};
    struct tl_fault fault;
    struct tl_lag_request *waiting = TL_NEW(struct tl_lag_request);
    *waiting = (struct tl_lag_request){.waiter.finished = answer, .request = request};
    const struct tl_history_query *query =
        read_points_max(waiting, &arena, &fault) ? query_of(request, &arena, &fault) : NULL;
    if (query != NULL && check_room(requests, &fault) &&
        tl_node_scan(node, query, TIMEOUT_NS, &waiting->waiter, &fault)) {
        LIST_INSERT_HEAD(requests, waiting, next);
    } else {
        tl_http_say(request, query == NULL ? TL_HTTP_BAD_REQUEST : TL_HTTP_UNAVAILABLE,
                    fault.message);
        free(waiting);
    }
    tl_arena_free(&arena);
}

void tl_lag_refuse_all(struct tl_lag_requests *requests, const char *line) {
    for (struct tl_lag_request *waiting = LIST_FIRST(requests), *next; waiting != NULL;
         waiting = next) {
        next = LIST_NEXT(waiting, next);
        tl_http_say(waiting->request, TL_HTTP_UNAVAILABLE, line);
        free_request(waiting);
    }
}

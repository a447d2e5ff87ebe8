/* Drives a benchmark through libtideline's asynchronous API, which merges calls. */
#include "base/host.h"
#include "base/mem.h"
#include "cli/bench/bench.h"

/* Calls that one reply completes end at the same moment, so one look at the clock serves many. */
enum { CALLS_PER_LOOK = 256 };

struct driver {
    struct tl_bench *bench;
    bool stopped;
    int64_t now_ns;
    const struct client *timed; /* whose replies `now_ns` is for */
    unsigned calls_timed;
};

struct client {
    struct driver *driver;
    struct tl_async *async;
    int64_t previous;
    size_t turn; /* among the counts */
};

/* One place in a pipeline, which makes its next call when the last has ended. */
struct lane {
    struct client *client;
    struct tl_bench_flight flight;
};

static void on_done(void *context, const struct tl_error *error, const struct tl_result *result);

static void call(struct lane *lane) {
    struct driver *driver = lane->client->driver;
    struct tl_bench *bench = driver->bench;
    int64_t count = bench->counts.items[tl_bench_counts_take(&bench->counts, &lane->client->turn)];
    lane->flight = tl_bench_depart(&bench->tally, count, driver->now_ns);
    if (bench->op->submit(lane->client->async, bench->timeline, count, on_done, lane) == 0) {
        tl_bench_fail(&bench->tally, "%s", tl_last_error()->message);
    }
}

static void on_done(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct lane *lane = context;
    struct client *client = lane->client;
    struct driver *driver = client->driver;
    struct tl_bench_tally *tally = &driver->bench->tally;
    if (driver->stopped) {
        return;
    }
    if (error != NULL) {
        tl_bench_fail(tally, "%s%s", error->code == TL_ERR_WENT_BACK ? "order violated: " : "",
                      error->message);
        return;
    }
    if (driver->timed != client || ++driver->calls_timed == CALLS_PER_LOOK) {
        driver->timed = client;
        driver->calls_timed = 0;
        driver->now_ns = tl_monotonic_ns();
    }
    tl_bench_check_order(tally, &lane->flight, &client->previous, result->ts);
    tl_bench_count(tally, &lane->flight, driver->now_ns);
    call(lane);
}

static void start_client(struct driver *driver, struct client *client, struct lane *lanes) {
    struct tl_bench *bench = driver->bench;
    *client = (struct client){.driver = driver, .previous = INT64_MIN};
    if (!tl_bench_open_client(bench, &client->async)) {
        return;
    }
    for (size_t i = 0; i < bench->pipeline; i++) {
        lanes[i].client = client;
        call(&lanes[i]);
    }
}

void tl_bench_drive_library(struct tl_bench *bench) {
    struct driver driver = {.bench = bench, .now_ns = tl_monotonic_ns()};
    size_t count = bench->connections;
    struct client *clients = tl_alloc(count, sizeof *clients);
    struct lane *lanes = tl_alloc(count * bench->pipeline, sizeof *lanes);
    for (size_t i = 0; i < count; i++) {
        start_client(&driver, &clients[i], &lanes[i * bench->pipeline]);
    }
    while (tl_bench_turn(bench)) {
        driver.timed = NULL;
    }
    driver.stopped = true;
    for (size_t i = 0; i < count; i++) {
        tl_async_close(clients[i].async);
    }
    free(lanes);
    free(clients);
}

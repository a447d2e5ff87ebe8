/* Uses the library from many threads, while its driver kills and pauses the cluster's leaders.
 *
 * For each line on standard input it waits until every worker has finished new work, and prints
 * "working". At the end of input it checks what is left. Any failed call or check is fatal. */
#include <event2/event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tideline.h>
#include <unistd.h>

#include "base/buf.h"
#include "must.h"

enum { WRITERS = 6, PIPELINE = 32, PACE_US = 2000 };

struct worker {
    void (*step)(struct worker *worker);
    pthread_t thread;
    atomic_long steps;
    struct tl_buf written; /* every timestamp from `next` */
};

static atomic_bool stopping;
static _Atomic int64_t highest; /* of all finished calls, on any thread */
static struct tl_client *shared;
static struct tl_client *holder; /* with a temporary timeline, a setting and a hold */
static struct tl_canceller *stop_watching;
static const char *orders = "orders";
static uint64_t kept_hold;
static struct tl_timestamp kept_ts;

static void check_order(int64_t least, int64_t ticks) {
    TL_ASSERT(ticks >= least);
    int64_t seen = highest;
    while (seen < ticks && !atomic_compare_exchange_weak(&highest, &seen, ticks)) {
    }
}

static void write_and_read(struct worker *worker) {
    struct tl_timestamp ts;
    int64_t floor = highest;
    MUST(tl_next(shared, "nanos", 1, NULL, &ts));
    check_order(floor + 1, ts.ticks);
    tl_buf_append(&worker->written, &ts.ticks, sizeof ts.ticks);
    floor = highest;
    MUST(tl_ts(shared, "nanos", NULL, &ts));
    check_order(floor, ts.ticks);
}

struct burst {
    struct worker *worker;
    int64_t floor;
    int left;
};

static void on_next(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct burst *burst = context;
    if (error != NULL) {
        fprintf(stderr, "tl_async_next: %s: %s\n", error->name, error->message);
        abort();
    }
    check_order(burst->floor + 1, result->ts.ticks);
    burst->floor = result->ts.ticks;
    tl_buf_append(&burst->worker->written, &result->ts.ticks, sizeof result->ts.ticks);
    burst->left--;
}

static void write_in_bursts(struct worker *worker) {
    struct event_base *base = event_base_new();
    struct tl_async *async;
    MUST(tl_async_open(base, NULL, NULL, &async));
    for (; !stopping; worker->steps++) {
        struct burst burst = {worker, highest, PIPELINE};
        for (int i = 0; i < PIPELINE; i++) {
            TL_ASSERT(tl_async_next(async, "nanos", 1, NULL, on_next, &burst) != 0);
        }
        while (burst.left > 0) {
            event_base_loop(base, EVLOOP_ONCE);
        }
    }
    tl_async_close(async);
    event_base_free(base);
}

static void advance(struct worker *worker) {
    (void)worker;
    struct tl_upper upper = {.collection = orders};
    MUST(tl_next(shared, "nanos", 1, NULL, &upper.ts));
    MUST(tl_advance(shared, &upper, 1, TL_CALL_OPTIONS(.through = true), NULL));
    usleep(PACE_US);
}

/* Two threads do this on one session, so a repeated release must not hit the other's new hold. */
static void hold_briefly(struct worker *worker) {
    (void)worker;
    uint64_t hold;
    MUST(tl_acquire(holder, &orders, 1, NULL, NULL, NULL, &hold));
    MUST(tl_ts(holder, NULL, NULL, NULL));
    MUST(tl_release(holder, hold, NULL));
}

static bool on_frontiers(void *context, const struct tl_result *update) {
    struct worker *worker = context;
    TL_ASSERT(update->frontier_count == 1 && update->frontiers[0].since.ticks <= kept_ts.ticks);
    worker->steps++;
    return true;
}

static void watch(struct worker *worker) {
    const struct tl_call_options *options =
        TL_CALL_OPTIONS(.on_update = on_frontiers, .context = worker, .canceller = stop_watching);
    TL_ASSERT(tl_watch(shared, &orders, 1, options) == TL_ERR_CANCELLED);
}

static void *work(void *argument) {
    for (struct worker *worker = argument; !stopping; worker->steps++) {
        worker->step(worker);
    }
    return NULL;
}

static void set_up(void) {
    MUST(tl_client_open(NULL, NULL, &shared));
    MUST(tl_sql(shared, "CREATE TIME DOMAIN nanos (TYPE TIMESTAMP(9))", NULL, NULL));
    MUST(tl_sql(shared, "CREATE COLLECTION orders (TIME DOMAIN nanos, RETAIN HISTORY '1ms')", NULL,
                NULL));
    advance(NULL);
    MUST(tl_client_open(NULL, TL_CLIENT_OPTIONS(.lease_ms = 60000), &holder));
    MUST(tl_sql(holder, "CREATE TEMPORARY TIMELINE mine (TIME DOMAIN nanos, READ HOLDS off)", NULL,
                NULL));
    MUST(tl_sql(holder, "SET timeline = mine", NULL, NULL));
    MUST(tl_acquire(holder, &orders, 1, NULL, &kept_ts, NULL, &kept_hold));
    stop_watching = tl_canceller_new();
}

static void check_session(void) {
    struct tl_result *result;
    MUST(tl_sql(holder, "SHOW timeline", NULL, &result));
    TL_ASSERT(strcmp(result->rows->values[0].text, "mine") == 0);
    tl_result_free(result);

    TL_ASSERT(tl_trusted_ms(holder, kept_hold) > 0);
    MUST(tl_read(holder, &orders, 1, TL_CALL_OPTIONS(.as_of = kept_ts), NULL, NULL));
    MUST(tl_sql(shared, "SHOW HOLDS", NULL, &result));
    size_t holds = result->rows->row_count;
    tl_result_free(result);
    MUST(tl_release(holder, kept_hold, NULL));
    MUST(tl_sql(shared, "SHOW HOLDS", NULL, &result));
    TL_ASSERT(holds == 1 && result->rows->row_count == 0);
    tl_result_free(result);
}

static int compare_ticks(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static void check_unique(struct tl_buf *written) {
    int64_t *ticks = (int64_t *)(void *)written->data;
    size_t count = written->size / sizeof *ticks;
    TL_ASSERT(count > 0);
    qsort(ticks, count, sizeof *ticks, compare_ticks);
    for (size_t i = 1; i < count; i++) {
        TL_ASSERT(ticks[i - 1] < ticks[i]);
    }
}

/* The first step may have been answered before the fault. */
static void await_new_work(struct worker *worker) {
    for (long wanted = worker->steps + 3; worker->steps < wanted;) {
        usleep(PACE_US);
    }
}

int main(void) {
    set_up();
    struct worker workers[5 + WRITERS] = {{.step = write_in_bursts},
                                          {.step = advance},
                                          {.step = hold_briefly},
                                          {.step = hold_briefly},
                                          {.step = watch}};
    for (size_t i = 0; i < TL_COUNT(workers); i++) {
        workers[i].step = workers[i].step != NULL ? workers[i].step : write_and_read;
        TL_ASSERT(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (char line[16]; fgets(line, sizeof line, stdin) != NULL;) {
        for (size_t i = 0; i < TL_COUNT(workers); i++) {
            await_new_work(&workers[i]);
        }
        puts("working");
        fflush(stdout);
    }
    stopping = true;
    tl_cancel(stop_watching);
    struct tl_buf written = {0};
    for (size_t i = 0; i < TL_COUNT(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        tl_buf_append(&written, workers[i].written.data, workers[i].written.size);
        tl_buf_free(&workers[i].written);
    }
    check_unique(&written);
    check_session();
    tl_buf_free(&written);
    tl_canceller_free(stop_watching);
    tl_client_close(holder);
    tl_client_close(shared);
    return 0;
}

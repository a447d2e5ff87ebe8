#include "driver.h"

#include <stdarg.h>
#include <stdio.h>

static void receive(struct driver *driver, int64_t now_ns) {
    struct tl_core_link *link;
    TAILQ_FOREACH (link, tl_core_links(driver->core), entry) {
        if (link->dropped || link->driver == NULL) {
            continue;
        }
        size_t before = link->in.size;
        bool open = pipe_receive(link->driver, &link->in);
        if (link->in.size > before) {
            tl_core_received(driver->core, link, now_ns);
        }
        if (!open && !link->dropped) {
            tl_core_broken(driver->core, link, "it closed the connection", now_ns);
        }
    }
}

/* Returns when the next bytes arrive. */
static int64_t transmit(struct driver *driver) {
    int64_t due_ns = TL_NEVER;
    for (struct tl_core_link *link = TAILQ_FIRST(tl_core_links(driver->core)), *next; link != NULL;
         link = next) {
        next = TAILQ_NEXT(link, entry);
        if (link->dropped) {
            if (link->driver != NULL) {
                pipe_hang_up(link->driver);
            }
            tl_core_forget(driver->core, link);
            continue;
        }
        if (link->driver == NULL) {
            link->driver =
                pipe_dial(driver->world, driver->host,
                          driver->gateway != NULL ? driver->gateway->host->address : link->address);
        }
        pipe_send(link->driver, tl_buf_str(&link->out));
        tl_buf_consume(&link->out, link->out.size);
        due_ns = tl_min(due_ns, pipe_due_ns(link->driver));
    }
    return due_ns;
}

static int64_t turn(void *context) {
    struct driver *driver = context;
    int64_t now_ns = host_time_ns(driver->host);
    receive(driver, now_ns);
    int64_t due_ns = driver->act != NULL ? driver->act(driver) : TL_NEVER;
    due_ns = tl_min(due_ns, tl_core_run(driver->core, now_ns));
    return tl_min(due_ns, transmit(driver));
}

void driver_start(struct driver *driver, const struct tl_client_options *options) {
    enum tl_code code = tl_core_open(driver->world->addresses, options, &driver->core);
    TL_ASSERT(code == TL_OK);
    tl_sim_boot(driver->host, (struct tl_sim_process){driver, turn});
}

void driver_stop(struct driver *driver, bool bye) {
    tl_core_close(driver->core, host_time_ns(driver->host));
    if (bye) {
        transmit(driver);
    }
    struct tl_core_link *link;
    TAILQ_FOREACH (link, tl_core_links(driver->core), entry) {
        if (link->driver != NULL) {
            pipe_hang_up(link->driver);
        }
    }
    tl_core_free(driver->core);
    driver->core = NULL;
    tl_sim_crash(driver->host);
}

static void note_outcome(void *context, const struct tl_error *error,
                         const struct tl_result *result) {
    struct outcome *outcome = context;
    outcome->done = true;
    if (error != NULL) {
        outcome->code = error->code;
        snprintf(outcome->message, sizeof outcome->message, "%s", error->message);
        return;
    }
    outcome->ts = result->ts;
    if (result->rows != NULL && result->rows->row_count > 0) {
        outcome->ts.ticks = result->rows->values[0].integer;
    }
    if (result->frontier_count > 0) {
        outcome->since = result->frontiers[0].since.ticks;
    }
}

struct outcome driver_call(struct driver *driver, struct tl_core_order order) {
    struct outcome outcome = {0};
    uint64_t id = tl_core_submit(driver->core, &order, note_outcome, &outcome);
    TL_ASSERT(id != 0);
    tl_sim_wake(driver->host);
    int64_t until_ns = driver->world->sim->now_ns + 600 * SECOND;
    while (!outcome.done && tl_sim_step(driver->world->sim, until_ns)) {
    }
    TL_ASSERT(outcome.done);
    return outcome;
}

struct outcome driver_frontiers(struct driver *driver, const char *collection) {
    return driver_call(driver, (struct tl_core_order){.method = TL_CORE_FRONTIERS,
                                                      .collections = &collection,
                                                      .item_count = 1});
}

struct outcome driver_sql(struct driver *driver, const char *format, ...) {
    char statement[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(statement, sizeof statement, format, arguments);
    va_end(arguments);
    return driver_call(driver, (struct tl_core_order){.method = TL_CORE_SQL, .text = statement});
}

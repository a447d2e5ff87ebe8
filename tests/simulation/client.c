/* A client that keeps a few random calls under way. */
#include <stdarg.h>
#include <stdio.h>

#include "run.h"

static bool is_unknown(const struct run *run, enum tl_code code) {
    return (code == TL_ERR_WRONG_CLUSTER && run->tallies.strangers > 0) ||
           code == TL_ERR_UNAVAILABLE || code == TL_ERR_TIMEOUT || code == TL_ERR_UNREACHABLE ||
           code == TL_ERR_CLOSED || code == TL_ERR_SESSION_LOST;
}

static void on_done(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct call *call = context;
    struct client *client = call->client;
    struct run *run = client->run;
    const struct operation *operation = call->operation;
    TL_ASSERT(error != NULL || result != NULL);
    run->tallies.calls++;
    run->digest = run->digest * 31 + (uint64_t)run->world->sim->now_ns +
                  (error != NULL ? error->code : (uint64_t)result->ts.ticks);
    if (error != NULL && is_unknown(run, error->code)) {
        run->tallies.unknown_outcomes++;
        client->session_lost |= error->code == TL_ERR_SESSION_LOST;
        EXPECT(run->world, !client->session_lost || client->lease_ms == TL_NO_LEASE,
               "a leased session was lost: %s", error->message);
        if (operation->doubt != NULL) {
            operation->doubt(call);
        }
    } else if (!operation->finish(call, error, result)) {
        TL_ASSERT(error != NULL);
        world_violate(run->world, "a call was refused with %s: %s", error->name, error->message);
    }
    if (error == NULL) {
        client->successes++;
        raise_to(&client->served_ns, call->started_ns);
    }
    client->session_busy &= !operation->uses_session;
    call->client = NULL;
    check_holds(run);
}

bool submit(struct call *call, struct tl_core_order order) {
    uint64_t id = tl_core_submit(call->client->driver.core, &order, on_done, call);
    if (id == 0) {
        on_done(call, tl_last_error(), NULL);
    }
    return true;
}

bool submit_sql(struct call *call, const char *format, ...) {
    char statement[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(statement, sizeof statement, format, arguments);
    va_end(arguments);
    return submit(call, (struct tl_core_order){.method = TL_CORE_SQL, .text = statement});
}

/* By weight. The weights add up to at most WEIGHTS_MAX. */
static const struct operation *pick_operation(const struct client *client) {
    static const struct operation *const usual[] = {oracle_operations,  read_operations,
                                                    hold_operations,    capped_operations,
                                                    catalog_operations, NULL};
    static const struct operation *const writers[] = {write_operations, reclock_operations, NULL};
    static const struct operation *const remakers[] = {object_operations, claim_operations,
                                                       fork_operations, NULL};
    const struct run *run = client->run;
    const struct operation *const *lists = client->domain == &run->store.domain    ? writers
                                           : client->domain == &run->remade.domain ? remakers
                                                                                   : usual;
    enum { WEIGHTS_MAX = 192 };
    for (;;) {
        int64_t left = up_to(run, WEIGHTS_MAX - 1);
        for (size_t i = 0; lists[i] != NULL; i++) {
            for (const struct operation *operation = lists[i]; operation->weight > 0; operation++) {
                left -= operation->weight;
                if (left < 0) {
                    return operation;
                }
            }
        }
    }
}

static void start_call(struct client *client, struct call *call) {
    enum { TRIES = 8 };
    for (int try = 0; try < TRIES; try++) {
        const struct operation *operation = pick_operation(client);
        if (operation->uses_session && client->session_busy) {
            continue;
        }
        *call = (struct call){.client = client,
                              .operation = operation,
                              .floors = client->domain->floors,
                              .private_floor = client->private_floor,
                              .started_ns = client->run->world->sim->now_ns};
        if (operation->start(call)) {
            client->session_busy |= operation->uses_session && call->client != NULL;
            return;
        }
    }
    call->client = NULL;
}

static int64_t act(struct driver *driver) {
    struct client *client = TL_OWNER(driver, struct client, driver);
    int64_t now_ns = host_time_ns(driver->host);
    if (now_ns >= client->next_call_ns) {
        /* Often several at once, so that calls are pipelined and merged. */
        for (size_t i = 0; i < CALLS_MAX && !client->session_lost; i++) {
            if (client->calls[i].client == NULL) {
                start_call(client, &client->calls[i]);
                if (chance(client->run, 60)) {
                    break;
                }
            }
        }
        client->next_call_ns = now_ns + up_to(client->run, client->run->think_ns);
    }
    return client->next_call_ns;
}

void client_start(struct client *client) {
    struct run *run = client->run;
    *client = (struct client){
        .driver = {.world = run->world,
                   .host = client->driver.host,
                   .gateway = chance(run, 40) ? any_gateway(run) : NULL,
                   .act = act},
        .run = run,
        .domain = client->domain,
        .life = ++run->lives,
        .successes = client->successes,
        .lease_ms = chance(run, 25) ? TL_NO_LEASE : 300 + up_to(run, LEASE_MAX_MS - 300),
    };
    snprintf(client->name, sizeof client->name, "<client %u>", client->life);
    driver_start(&client->driver,
                 TL_CLIENT_OPTIONS(.application = client->name, .lease_ms = client->lease_ms,
                                   .timeout_ms = 100 + up_to(run, 1500),
                                   .no_merging = chance(run, 30),
                                   .cluster = client->life > CLIENTS ? run->cluster : NULL));
}

void client_restart(struct client *client, bool bye) {
    if (!bye) {
        leave_holds(client);
    }
    for (size_t i = 0; i < HOLDS_MAX; i++) {
        client->holds[i].standing = false;
    }
    client->transaction = OUTSIDE;
    driver_stop(&client->driver, bye);
    client_start(client);
}

/* Holds of sessions, transactions and named holds, each checked against every known `since`. */
#include "run.h"

bool hold_is_passed(const struct hold *hold, const struct floors *floors) {
    for (int i = 0; i < COLLECTIONS; i++) {
        if ((hold->collections & 1U << i) && floors->since[i] > hold->ts) {
            return true;
        }
    }
    return false;
}

static bool is_trusted(struct client *client, const struct hold *hold) {
    return tl_core_trusted_until_ns(client->driver.core, hold->number) >
           host_time_ns(client->driver.host);
}

/* The session was alive after its latest successful call began, so its grace began no earlier. */
static int64_t grace_end_ns(const struct client *client) {
    return client->lease_ms == TL_NO_LEASE
               ? client->served_ns + surely_ns(client->run->world->config.hold_grace_ms)
               : INT64_MIN;
}

void leave_holds(struct client *client) {
    struct run *run = client->run;
    for (size_t i = 0; i < HOLDS_MAX; i++) {
        struct hold *hold = &run->left_holds[client - run->clients][i];
        *hold = client->holds[i];
        hold->sure_until_ns = grace_end_ns(client);
    }
}

static void check_in_grace(struct client *client, const struct hold *hold, int64_t until_ns) {
    struct run *run = client->run;
    if (run->world->sim->now_ns < until_ns) {
        run->tallies.graced_holds += client->session_lost;
        EXPECT(run->world, !hold_is_passed(hold, &client->domain->floors),
               "a since of %s has passed a hold at %lld that has no lease, within its grace",
               client->domain->name, (long long)hold->ts);
    }
}

static void check_unleased_holds(struct client *client) {
    const struct hold *left = client->run->left_holds[client - client->run->clients];
    for (size_t i = 0; i < HOLDS_MAX; i++) {
        if (client->holds[i].standing) {
            check_in_grace(client, &client->holds[i], grace_end_ns(client));
        }
        if (left[i].standing) {
            check_in_grace(client, &left[i], left[i].sure_until_ns);
        }
    }
    if (client->transaction == FIXED) {
        check_in_grace(client, &client->transaction_hold, grace_end_ns(client));
    }
}

void check_holds(struct run *run) {
    check_plain_holds(run);
    for (struct client *client = run->clients; client < run->clients + CLIENTS; client++) {
        check_unleased_holds(client);
        for (const struct hold *hold = client->holds; hold < client->holds + HOLDS_MAX; hold++) {
            EXPECT(run->world,
                   !hold->standing || !hold_is_passed(hold, &client->domain->floors) ||
                       !is_trusted(client, hold),
                   "a since of %s has passed a trusted hold at %lld", client->domain->name,
                   (long long)hold->ts);
        }
    }
    for (size_t d = 0; d < DOMAINS; d++) {
        for (size_t i = 0; i < run->named_hold_count[d]; i++) {
            const struct hold *hold = &run->named_holds[d][i];
            EXPECT(run->world,
                   !hold->standing || run->world->sim->now_ns > hold->sure_until_ns ||
                       !hold_is_passed(hold, &run->domains[d].floors),
                   "a since of %s has passed the named hold at %lld", run->domains[d].name,
                   (long long)hold->ts);
        }
    }
}

static size_t domain_number(const struct call *call) {
    return (size_t)(call->client->domain - call->client->run->domains);
}

static bool start_acquire(struct call *call) {
    call->hold = &call->client->holds[up_to(call->client->run, HOLDS_MAX - 1)];
    return !call->hold->taken && call->client->transaction == OUTSIDE &&
           submit_read(call, TL_CORE_ACQUIRE);
}

static bool finish_acquire(struct call *call, const struct tl_error *error,
                           const struct tl_result *result) {
    if (error == NULL) {
        *call->hold = (struct hold){.standing = true,
                                    .taken = true,
                                    .collections = call->collections,
                                    .ts = result->ts.ticks,
                                    .number = result->hold,
                                    .epochs = call->client->run->world->epochs};
    }
    return finish_read(call, error, result);
}

static bool start_release(struct call *call) {
    struct client *client = call->client;
    call->hold = &client->holds[up_to(client->run, HOLDS_MAX - 1)];
    if (!call->hold->standing) {
        return false;
    }
    call->hold->standing = false;
    client->run->tallies.holds_across_epochs +=
        call->hold->epochs != client->run->world->epochs && is_trusted(client, call->hold);
    return submit(call,
                  (struct tl_core_order){.method = TL_CORE_RELEASE, .number = call->hold->number});
}

static void doubt_release(struct call *call) {
    call->hold->taken = false;
}

/* A release that succeeds tells its caller that the hold stood until then. */
static bool finish_release(struct call *call, const struct tl_error *error,
                           const struct tl_result *result) {
    (void)result;
    struct run *run = call->client->run;
    call->hold->taken = false;
    run->tallies.lost_holds += error != NULL;
    EXPECT(run->world, error != NULL || !hold_is_passed(call->hold, &call->floors),
           "a hold at %lld was released without complaint, after a since had passed it",
           (long long)call->hold->ts);
    return error == NULL || error->code == TL_ERR_HOLD_LOST;
}

static bool start_begin(struct call *call) {
    struct client *client = call->client;
    if (client->transaction != OUTSIDE || client->mode == MODE_UNKNOWN) {
        return false;
    }
    client->transaction = IN_DOUBT;
    client->read_set_named = chance(client->run, 40);
    return client->read_set_named
               ? submit_sql(call, "BEGIN ACQUIRE READ HOLDS (s%zu.*)", domain_number(call))
               : submit_sql(call, "BEGIN");
}

static bool finish_begin(struct call *call, const struct tl_error *error,
                         const struct tl_result *result) {
    call->client->transaction = BEGUN;
    call->client->begun = *call;
    EXPECT(call->client->run->world, error != NULL || result->rows->notice_count == 0,
           "BEGIN found a transaction in progress");
    return error == NULL;
}

static bool start_end(struct call *call) {
    struct client *client = call->client;
    if (client->transaction == OUTSIDE || client->transaction == BEGUN ||
        (client->transaction == FIXED && chance(client->run, 70))) {
        return false;
    }
    call->choice = client->transaction == FIXED;
    client->transaction = IN_DOUBT;
    return submit_sql(call, call->choice ? "COMMIT" : "ROLLBACK");
}

static bool finish_end(struct call *call, const struct tl_error *error,
                       const struct tl_result *result) {
    struct client *client = call->client;
    client->transaction = OUTSIDE;
    if (error == NULL && call->choice) {
        client->run->tallies.transactions++;
        EXPECT(client->run->world, result->rows->notice_count == 0, "COMMIT found no transaction");
        EXPECT(client->run->world, !hold_is_passed(&client->transaction_hold, &call->floors),
               "a transaction at %lld committed after a since had passed it",
               (long long)client->transaction_hold.ts);
    }
    return error == NULL || (error->code == TL_ERR_HOLD_LOST && call->choice);
}

static bool start_create_hold(struct call *call) {
    struct run *run = call->client->run;
    const struct domain *domain = call->client->domain;
    size_t *count = &run->named_hold_count[domain_number(call)];
    if (*count == NAMED_HOLDS_MAX) {
        return false;
    }
    size_t number = (*count)++;
    call->hold = &run->named_holds[domain_number(call)][number];
    call->choice = (int)up_to(run, COLLECTIONS - 1);
    call->ticks = chance(run, 70) ? 500 + up_to(run, 1500) : 0;
    call->hold->expires = call->ticks > 0;
    if (call->ticks == 0) {
        return submit_sql(call, "CREATE HOLD %s_%zu ON (%s) AT EARLIEST%s", domain->name, number,
                          domain->collections[call->choice], chance(run, 50) ? " (TTL '1h')" : "");
    }
    return submit_sql(call, "CREATE HOLD %s_%zu ON (%s) AT EARLIEST (TTL '%lldms')", domain->name,
                      number, domain->collections[call->choice], (long long)call->ticks);
}

static bool finish_create_hold(struct call *call, const struct tl_error *error,
                               const struct tl_result *result) {
    struct run *run = call->client->run;
    if (error != NULL) {
        return false;
    }
    int64_t sure_ns = surely_ns(call->ticks);
    *call->hold =
        (struct hold){.standing = true,
                      .expires = call->ticks > 0,
                      .collections = 1U << call->choice,
                      .ts = result->rows->values[0].integer,
                      .sure_until_ns = call->ticks == 0 ? TL_NEVER : call->started_ns + sure_ns};
    EXPECT(run->world, !hold_is_passed(call->hold, &call->floors),
           "a hold was created below a since");
    know_since(run->world, call->client->domain, call->choice, call->hold->ts);
    run->tallies.named_holds++;
    return true;
}

static bool start_drop_hold(struct call *call) {
    struct run *run = call->client->run;
    for (size_t i = 0; i < run->named_hold_count[domain_number(call)]; i++) {
        call->hold = &run->named_holds[domain_number(call)][i];
        if (call->hold->standing && !call->hold->expires) {
            call->hold->standing = false;
            return submit_sql(call, "DROP HOLD %s_%zu", call->client->domain->name, i);
        }
    }
    return false;
}

static bool finish_drop_hold(struct call *call, const struct tl_error *error,
                             const struct tl_result *result) {
    (void)call;
    (void)result;
    return error == NULL;
}

const struct operation hold_operations[] = {
    {8, true, start_acquire, finish_acquire, NULL},
    {4, false, start_release, finish_release, doubt_release},
    {2, true, start_begin, finish_begin, NULL},
    {8, true, start_end, finish_end, NULL},
    {1, false, start_create_hold, finish_create_hold, NULL},
    {3, false, start_drop_hold, finish_drop_hold, NULL},
    {0},
};

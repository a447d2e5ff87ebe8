/* The plain clients' connections, and what holds for every request on them. */
#include <stdio.h>

#include "run.h"

static bool is_open(const struct plain *plain) {
    return plain->line.pipe != NULL;
}

bool plain_sql(struct plain_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->request, sizeof call->request, format, arguments);
    va_end(arguments);
    line_add_sql(&call->plain->line, call->request);
    return true;
}

static void end_call(struct plain_call *call, const struct line_reply *reply, enum ending ending) {
    const struct plain_operation *operation = call->operation;
    call->operation = NULL;
    call->plain->session_busy &= !operation->uses_session;
    if (ending == SUCCEEDED && operation->finish != NULL) {
        operation->finish(call, reply);
    } else if (ending != SUCCEEDED && operation->fail != NULL) {
        operation->fail(call, ending);
    }
}

void plain_hang_up(struct plain *plain) {
    if (!is_open(plain)) {
        return;
    }
    for (size_t i = 0; i < PLAIN_CALLS_MAX; i++) {
        if (plain->calls[i].operation != NULL) {
            end_call(&plain->calls[i], NULL, UNKNOWN);
        }
    }
    plain_leave_holds(plain);
    line_close(&plain->line);
    *plain = (struct plain){.run = plain->run};
}

static uint64_t repeats_of(const struct plain *plain) {
    struct tl_gateway *gateway = server_gateway(plain->gateway);
    return gateway != NULL ? tl_gateway_view(gateway)->tally.repeated : 0;
}

/* A `since` may pass a hold between the request that ends it and the repeat of that. */
static bool may_lose_hold(const struct plain_call *call) {
    return call->plain->doomed || (call->ends_hold && repeats_of(call->plain) != call->repeats);
}

static enum ending judge_error(struct plain_call *call, const struct line_reply *reply) {
    const struct plain *plain = call->plain;
    struct run *run = plain->run;
    const char *refusal = call->operation->refusal;
    bool is_lost = strcmp(reply->code, "unavailable") == 0;
    bool is_unserved = strcmp(reply->code, "not_leader") == 0;
    bool is_cancelled =
        strcmp(reply->code, "cancelled") == 0 && (call->cancelled || plain->cancelled);
    bool is_timed_out = strcmp(reply->code, "timeout") == 0 && call->waits;
    EXPECT(run->world,
           is_lost || is_unserved || is_cancelled || is_timed_out ||
               (refusal != NULL && strcmp(reply->code, refusal) == 0) ||
               (may_lose_hold(call) && strcmp(reply->code, "hold_lost") == 0),
           "a plain client's call '%s' was refused with %s: %s", call->request, reply->code,
           reply->message);
    EXPECT(run->world,
           run->plains.phase != PLAINS_CALM || !(is_lost || is_unserved) || plain->doomed ||
               (is_lost && call->streams),
           "a planned transfer failed the call '%s' with %s: %s", call->request, reply->code,
           reply->message);
    run->tallies.plain_doubts += is_lost;
    run->tallies.plain_refusals += is_unserved;
    run->tallies.cancels += is_cancelled;
    return is_lost || is_cancelled || is_timed_out ? UNKNOWN : REFUSED;
}

static struct plain_call *find_call(struct plain *plain, uint64_t id) {
    for (size_t i = 0; i < PLAIN_CALLS_MAX; i++) {
        if (plain->calls[i].operation != NULL && plain->calls[i].id == id) {
            return &plain->calls[i];
        }
    }
    return NULL;
}

static void take(struct plain *plain, const struct line_reply *reply) {
    struct run *run = plain->run;
    struct plain_call *call = find_call(plain, reply->id);
    bool of_watch = plain->subscribed && reply->id == plain->watch_id;
    run->digest = run->digest * 31 + (uint64_t)run->world->sim->now_ns + (uint64_t)reply->ticks;
    for (struct tl_str rows = reply->rows, row; line_next_row(&rows, &row);) {
        if (of_watch) {
            plain_take_update(plain, row);
        } else if (call != NULL && call->operation->take_row != NULL) {
            call->operation->take_row(call, row);
        } else if (call != NULL) {
            call->ticks = line_number(row, 0);
        }
    }
    EXPECT(run->world, call != NULL || (of_watch && reply->partial),
           "request %llu of a plain client was answered twice, or never made",
           (unsigned long long)reply->id);
    if (call == NULL || reply->partial) {
        run->tallies.answers_in_parts += !of_watch && !speaks_pg(plain);
        return;
    }
    enum ending ending = reply->code[0] == '\0' ? SUCCEEDED : judge_error(call, reply);
    if (ending == SUCCEEDED) {
        EXPECT(run->world, !call->too_late, "the dropped session %lld was served",
               (long long)plain->session);
        plain->successes++;
        plain->in_session |= reply->ticks != 0;
        run->tallies.plain_calls++;
        run->tallies.pg_calls += speaks_pg(plain);
        run->tallies.proxied_calls += plain->gateway->is_proxy;
    }
    end_call(call, reply, ending);
}

static void receive(struct plain *plain) {
    struct run *run = plain->run;
    struct line_reply reply;
    while (line_take(&plain->line, &reply)) {
        take(plain, &reply);
        check_holds(run);
    }
    if (plain->line.ended) {
        EXPECT(run->world, run->plains.phase != PLAINS_CALM || plain->doomed,
               "a planned transfer closed a connection to %s: %s", plain->gateway->host->address,
               plain->line.coming.message);
        plain_hang_up(plain);
    }
}

static void dial(struct plain_host *host, struct plain *plain) {
    struct run *run = host->run;
    if (host->gateway == NULL || chance(run, 10)) {
        host->gateway = any_gateway(run);
    }
    if (!host->gateway->strays) {
        plain->domain = &run->domains[chance(run, 30)];
        plain->gateway = host->gateway;
        plain->life = ++run->plains.lives;
        plain->timeline_floor = plain->watched_since = plain->watched_latest = INT64_MIN;
        (chance(run, 40) ? line_open_pg : line_open)(&plain->line, host->host, host->gateway);
    }
}

/* By weight. The weights add up to at most WEIGHTS_MAX. */
static const struct plain_operation *pick_operation(const struct run *run) {
    static const struct plain_operation *const lists[] = {
        plain_call_operations, plain_session_operations, plain_effect_operations};
    enum { WEIGHTS_MAX = 128 };
    for (;;) {
        int64_t left = up_to(run, WEIGHTS_MAX - 1);
        for (size_t i = 0; i < TL_COUNT(lists); i++) {
            for (const struct plain_operation *operation = lists[i]; operation->weight > 0;
                 operation++) {
                left -= operation->weight;
                if (left < 0) {
                    return operation;
                }
            }
        }
    }
}

static void start_call(struct plain *plain, const struct plain_operation *operation) {
    struct plain_call *call = plain->calls;
    while (call < plain->calls + PLAIN_CALLS_MAX && call->operation != NULL) {
        call++;
    }
    if (call == plain->calls + PLAIN_CALLS_MAX ||
        (operation->uses_session && plain->session_busy)) {
        return;
    }
    *call = (struct plain_call){.plain = plain,
                                .id = plain->line.asked,
                                .started_ns = plain->run->world->sim->now_ns,
                                .floors = plain->domain->floors,
                                .too_late = plain->dropped,
                                .repeats = repeats_of(plain)};
    if (operation->start(call)) {
        call->operation = operation;
        plain->session_busy |= operation->uses_session;
    }
}

/* In a burst all ask alike, while their gateway is busy, so that it finds their calls together. */
static void ask(struct plain_host *host) {
    struct run *run = host->run;
    const struct plain_operation *burst =
        chance(run, 25) ? &plain_call_operations[up_to(run, 1)] : NULL;
    for (struct plain *plain = host->plains; plain < host->plains + PLAINS_PER_HOST; plain++) {
        if (!is_open(plain)) {
            dial(host, plain);
            continue;
        }
        if (speaks_pg(plain)) {
            plain_cancel_pg(plain);
        }
        do {
            start_call(plain, burst != NULL ? burst : pick_operation(run));
        } while (chance(run, 30));
        line_send(&plain->line);
    }
    if (burst != NULL) {
        tl_sim_pause(host->gateway->host, run->world->sim->network.delay.most_ns);
    }
}

static int64_t turn(void *context) {
    struct plain_host *host = context;
    for (size_t i = 0; i < PLAINS_PER_HOST; i++) {
        if (is_open(&host->plains[i])) {
            receive(&host->plains[i]);
        }
    }
    if (host_time_ns(host->host) >= host->next_ns) {
        ask(host);
        host->next_ns = host_time_ns(host->host) + up_to(host->run, 2 * host->run->think_ns);
    }
    int64_t due_ns = host->next_ns;
    for (size_t i = 0; i < PLAINS_PER_HOST; i++) {
        if (is_open(&host->plains[i])) {
            due_ns = tl_min(due_ns, pipe_due_ns(host->plains[i].line.pipe));
        }
    }
    return due_ns;
}

void plains_start(struct run *run, struct tl_sim_host *hosts) {
    struct plains *plains = &run->plains;
    for (size_t i = 0; i < PLAINS; i++) {
        plains->all[i].run = run;
    }
    for (size_t i = 0; i < PLAIN_HOSTS; i++) {
        plains->hosts[i] =
            (struct plain_host){run, &hosts[i], .plains = &plains->all[i * PLAINS_PER_HOST]};
        tl_sim_boot(&hosts[i], (struct tl_sim_process){&plains->hosts[i], turn});
    }
}

void plains_stop(struct run *run) {
    for (size_t i = 0; i < PLAINS; i++) {
        plain_hang_up(&run->plains.all[i]);
    }
    for (size_t i = 0; i < PLAIN_HOSTS; i++) {
        tl_sim_crash(run->plains.hosts[i].host);
    }
}

void plains_note_healing(struct run *run) {
    struct plains *plains = &run->plains;
    plains->phase = PLAINS_KEEP_WATCHES;
    plains->healed_ns = run->world->sim->now_ns;
    for (size_t i = 0; i < PLAINS; i++) {
        struct plain *plain = &plains->all[i];
        plain->successes = 0;
        plains->healed_latest[i] = is_open(plain) ? plain->domain->floors.latest[TABLE] : INT64_MIN;
    }
}

bool plain_watches_have_caught_up(struct run *run) {
    for (size_t i = 0; i < PLAINS; i++) {
        const struct plain *plain = &run->plains.all[i];
        if (plain->watching && plain->watched_latest < run->plains.healed_latest[i]) {
            return false;
        }
    }
    run->plains.phase = PLAINS_DRAIN;
    return true;
}

bool plains_are_served(struct run *run) {
    const struct plains *plains = &run->plains;
    bool served =
        plains->effects[OPENED_WRITES].audited && plains->effects[MADE_COLLECTIONS].audited;
    for (const struct plain *plain = plains->all; plain < plains->all + PLAINS; plain++) {
        served = served && plain->successes >= 2;
        for (const struct plain_call *call = plain->calls; call < plain->calls + PLAIN_CALLS_MAX;
             call++) {
            served = served && (call->operation == NULL || call->started_ns > plains->healed_ns);
        }
    }
    return served;
}

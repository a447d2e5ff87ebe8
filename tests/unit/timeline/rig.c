#include "rig.h"

#include <stdio.h>

#include "sql/parse.h"

static const struct tl_engine_limits limits = {
    .collections_per_call = 100,
    .session_objects = 100,
    .idle_transaction_ns = IDLE_TRANSACTION_MS * TL_MILLISECOND_NS,
    .session_hold_ns = SESSION_HOLD_MS * TL_MILLISECOND_NS};

/* The clock is half a millisecond early, so a wait for it never ends together with a timer. */
static struct tl_moment moment_of(const struct rig *rig) {
    return (struct tl_moment){(rig->now_ms - START_MS) * TL_MILLISECOND_NS,
                              rig->now_ms * TL_MILLISECOND_NS + TL_MILLISECOND_NS / 2};
}

static void disconnect(struct rig *rig, int session) {
    struct client *client = &rig->clients[session];
    if (client->session != NULL) {
        tl_engine_leave(rig->engine, client->session);
    }
    client->session = NULL;
    client->watched = 0;
    client->watch = IS_LEASED(session) ? client->watch : 0;
    for (int i = 0; i < SLOTS; i++) {
        client->calls[i].waiting = false;
        client->calls[i].hold = IS_LEASED(session) ? client->calls[i].hold : 0;
    }
    rig_lose_replies(rig, client);
    witness_disconnect(&rig->witness, session, rig->serial);
}

static void handle(struct rig *rig, const struct tl_engine_event *event) {
    struct client *client = event->owner;
    int session = (int)(client - rig->clients);
    const struct tl_reply *notification;
    if (event->kind == TL_ENGINE_ENDED) {
        rig_deliver(rig);
        disconnect(rig, session);
    } else if (event->kind == TL_ENGINE_NOTIFICATION) {
        while ((notification = tl_engine_notification(rig->engine, client->session)) != NULL) {
            rig_receive_notification(rig, session, notification);
        }
    } else {
        struct call *call = client->calls;
        while (!call->waiting || (uint64_t)call->op.serial != event->reply->ticket.id) {
            call++;
            TL_ASSERT(call < client->calls + SLOTS);
        }
        call->waiting = false;
        call->late = rig_receive(rig, &call->op, event->reply);
    }
}

static void settle(struct rig *rig) {
    struct tl_engine_event event;
    tl_engine_set_time(rig->engine, moment_of(rig));
    while (tl_engine_poll(rig->engine, &event)) {
        handle(rig, &event);
    }
    if (tl_engine_has_changes(rig->engine)) {
        tl_engine_seal(rig->engine, &rig->batches[rig->sealed++ % BATCHES_MAX]);
    }
    while (rig->sealed - rig->committed > rig->lag) {
        struct tl_buf *batch = &rig->batches[rig->committed++ % BATCHES_MAX];
        bool applied = tl_image_apply(&rig->image, tl_buf_str(batch));
        TL_ASSERT(applied);
        tl_buf_free(batch);
    }
    rig_deliver(rig);
    if (rig->lag == 0 && rig->outbox.size > 0) {
        rig_report(rig, "a reply needs a batch that will never be made");
    }
}

static const struct tl_reply *run_statement(struct rig *rig, struct tl_session *session,
                                            const struct op *op, struct tl_str text) {
    struct tl_arena arena = {0};
    struct tl_fault fault;
    /* Slightly short, so that it comes before whatever else is due in its tick. */
    struct tl_request request = {.ticket.id = (uint64_t)op->serial,
                                 .timeout_ns = op->duration_ms * TL_MILLISECOND_NS - 1};
    if (!tl_sql_parse(text, limits.collections_per_call, &arena, &request, &fault)) {
        fprintf(stderr, "%.*s: %s\n", (int)text.size, text.data, fault.message);
        abort();
    }
    request.ticket.kind = op->kind == OP_ACQUIRE ? TL_REQUEST_ACQUIRE : request.ticket.kind;
    const struct tl_reply *reply = tl_engine_execute(rig->engine, session, &request);
    tl_arena_free(&arena);
    return reply;
}

static const struct tl_reply *run_call(struct rig *rig, struct client *client,
                                       const struct op *op) {
    struct call *call = &client->calls[op->slot];
    struct tl_hello hello = {.lease_ms = IS_LEASED(op->session) ? LEASE_MS : 0};
    struct tl_request request = {.ticket = {.id = (uint64_t)op->serial, .kind = TL_REQUEST_CANCEL},
                                 .hello = &hello};
    if (op->kind == OP_CANCEL) {
        request.cancelled_id = (uint64_t)call->op.serial;
    } else if (op->kind == OP_UNWATCH) {
        request.cancelled_id = (uint64_t)client->watch;
        client->watched = 0;
    } else if (op->kind == OP_RELEASE) {
        request.ticket.kind = TL_REQUEST_RELEASE;
        request.hold_id = call->hold;
        rig_keep_item(client, (struct tl_resume_item){.key = call->hold});
        call->hold = 0;
    } else {
        request.ticket.kind = TL_REQUEST_HELLO;
        client->session = tl_engine_join(rig->engine, client, "client");
    }
    if (op->kind == OP_RESUME) {
        hello.session = client->session_id;
        hello.attempt = ++client->attempt;
        hello.abandon_holds = op->abandon_holds;
        hello.resume_items = client->resume_items;
        hello.resume_item_count = client->resume_item_count;
    }
    return tl_engine_execute(rig->engine, client->session, &request);
}

static struct outcome run_request(struct rig *rig, const struct op *op) {
    struct client *client = &rig->clients[op->session];
    struct call *call = &client->calls[op->slot];
    struct tl_buf text = {0};
    const struct tl_reply *reply = op_spell(op, &text)
                                       ? run_statement(rig, client->session, op, tl_buf_str(&text))
                                       : run_call(rig, client, op);
    tl_buf_free(&text);
    struct outcome outcome = {.kind = WAITS};
    if (reply == NULL) {
        *call = (struct call){.op = *op, .waiting = true};
    } else {
        outcome = rig_receive(rig, op, reply);
    }
    if (op->kind == OP_WATCH && outcome.kind == DONE) {
        rig_receive_notification(rig, op->session, reply);
    }
    bool blocked = tl_engine_is_blocked(client->session);
    if (blocked) {
        tl_engine_cancel(rig->engine, client->session, (uint64_t)op->serial);
    }
    settle(rig);
    if (blocked) {
        call->late = (struct outcome){0};
    }
    if (op->kind == OP_RESUME && outcome.kind == REFUSED) {
        disconnect(rig, op->session);
    }
    return outcome;
}

/* Each look is a new session's, so that it needs no more than what it shows. */
static const struct tl_reply *observe(struct rig *rig, const struct tl_request *request) {
    tl_engine_leave(rig->engine, rig->observer);
    rig->observer = tl_engine_join(rig->engine, NULL, "observer");
    return tl_engine_execute(rig->engine, rig->observer, request);
}

static int64_t observe_timeline(struct rig *rig, int timeline) {
    struct op op = {.kind = OP_TS,
                    .serial = rig->serial,
                    .session = -1,
                    .timeline = timeline,
                    .observed = true};
    struct tl_request request = {.ticket.kind = TL_REQUEST_TS,
                                 .name = tl_str_of(timeline_names[timeline])};
    return rig_receive(rig, &op, observe(rig, &request)).ticks;
}

static void observe_frontiers(struct rig *rig) {
    for (int i = 0; i < COLLECTIONS; i++) {
        struct tl_str name = tl_str_of(collection_names[i]);
        struct tl_request request = {.ticket.kind = TL_REQUEST_FRONTIERS, .names = {&name, 1}};
        struct frontiers seen = rig->frontiers[i] =
            rig_receive_frontiers(rig, i, observe(rig, &request));
        for (const struct client *client = rig->clients; client < rig->clients + SESSIONS;
             client++) {
            if (HAS(client->watched, i) &&
                (!seen.exists || client->notification[i].since != seen.since ||
                 client->notification[i].upper != seen.upper)) {
                rig_report(rig, "a watch missed a move");
            }
        }
    }
}

static void sleep_for(struct rig *rig, int64_t duration_ms) {
    for (int64_t slept_ms = 0; slept_ms < duration_ms; slept_ms += TICK_MS) {
        rig->now_ms += TICK_MS;
        settle(rig);
    }
}

static void activate(struct rig *rig) {
    rig->engine = tl_engine_open(&rig->image, limits, moment_of(rig));
    TL_ASSERT(rig->engine != NULL);
    rig->observer = tl_engine_join(rig->engine, NULL, "observer");
    rig->sealed = rig->committed = 0;
    settle(rig);
}

static void step_down(struct rig *rig) {
    for (int i = 0; i < SESSIONS; i++) {
        disconnect(rig, i);
    }
    rig_lose_replies(rig, NULL);
    for (int i = 0; i < BATCHES_MAX; i++) {
        tl_buf_free(&rig->batches[i]);
    }
    tl_engine_close(rig->engine);
}

static bool may_move_oracle(const struct op *op, int domain) {
    bool reports = op->kind == OP_ADVANCE || op->kind == OP_CREATE_COLLECTION ||
                   op->kind == OP_ALTER_COLLECTION || op->kind == OP_RESTART ||
                   op->kind == OP_REBUILT;
    return op->kind == OP_NEXT || op->kind == OP_FAIL_OVER || (reports && domain == LSN) ||
           (op->kind == OP_SLEEP && domain == CLOCK) ||
           (op->kind == OP_FINALIZE && (op->timeline < 0 || op->timeline % SORTS == GLOBAL));
}

struct outcome rig_run(struct rig *rig, const struct op *op) {
    struct outcome outcome = {.kind = DONE};
    rig->serial = op->serial;
    /* Looking at a clock's G records it, which would hide a failure to; so that is seldom done. */
    bool with_clock = op->serial % 8 == 0;
    if (with_clock) {
        rig->present[CLOCK] = observe_timeline(rig, GLOBAL);
    }
    if (op->kind == OP_SLEEP) {
        sleep_for(rig, op->duration_ms);
    } else if (op->kind == OP_FAIL_OVER) {
        /* Any batch logs the served time, which the model takes to be exact. */
        run_statement(rig, rig->observer, &(struct op){0},
                      TL_STR("ALTER TIME DOMAIN counter SET (MAX JUMP NONE)"));
        settle(rig);
        step_down(rig);
        rig->now_ms += op->duration_ms;
        activate(rig);
        sleep_for(rig, TICK_MS + TICK_MS);
    } else if (op->kind == OP_DISCONNECT) {
        disconnect(rig, op->session);
    } else {
        outcome = run_request(rig, op);
    }
    for (int domain = with_clock ? CLOCK : LSN; domain < DOMAINS; domain++) {
        int64_t present = observe_timeline(rig, domain * SORTS);
        if (present != rig->present[domain] && !may_move_oracle(op, domain)) {
            rig_report(rig, "the global oracle moved");
        }
        rig->present[domain] = present;
    }
    /* This moves them, which only a history without the model can allow. */
    for (int i = NAMED_A; i < TIMELINES && rig->lag > 0; i += SORTS) {
        observe_timeline(rig, i);
    }
    observe_frontiers(rig);
    settle(rig);
    return outcome;
}

void rig_open(struct rig *rig) {
    *rig = (struct rig){.now_ms = START_MS};
    activate(rig);
    run_statement(rig, rig->observer, &(struct op){0},
                  TL_STR("CREATE TIME DOMAIN lsn (TYPE PG_LSN)"));
    run_statement(rig, rig->observer, &(struct op){0},
                  TL_STR("CREATE TIME DOMAIN counter (TYPE COUNTER, MAX JUMP NONE)"));
    settle(rig);
}

void rig_close(struct rig *rig) {
    step_down(rig);
    for (struct client *client = rig->clients; client < rig->clients + SESSIONS; client++) {
        for (size_t i = 0; i < client->resume_item_count; i++) {
            free((void *)client->resume_items[i].bytes.data);
        }
    }
    tl_buf_free(&rig->outbox);
    tl_image_free(&rig->image);
}

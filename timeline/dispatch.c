/* The way of a request through the engine, and of the events that follow from it. */
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/guard.h"
#include "timeline/engine.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/report.h"
#include "timeline/session/resume_state.h"
#include "timeline/session/wait.h"
#include "timeline/session/watch.h"

bool tl_engine_cancel(struct tl_engine *engine, struct tl_session *session, uint64_t id) {
    struct tl_wait *wait;
    HASH_FIND(hh, session->waits, &id, sizeof id, wait);
    if (wait != NULL) {
        wait->cancelled = true;
        tl_wait_wake(engine, wait);
    }
    struct tl_watch *watch;
    HASH_FIND(hh, session->watches, &id, sizeof id, watch);
    if (watch != NULL) {
        tl_watch_free(watch);
    }
    return wait != NULL || watch != NULL;
}

void tl_engine_continue(struct tl_engine *engine, struct tl_session *session,
                        bool (*wanted)(void *owner, uint64_t id)) {
    for (struct tl_wait *wait = TAILQ_FIRST(&session->paused), *next; wait != NULL; wait = next) {
        next = TAILQ_NEXT(wait, in_queue);
        if (wanted == NULL || wanted(session->owner, wait->ticket.id)) {
            tl_wait_yield(engine, wait);
        }
    }
}

bool tl_run_cancel(struct tl_call *call) {
    tl_engine_cancel(call->engine, call->session, call->request->cancelled_id);
    return true;
}

/* A node answers these before they get here. */
bool tl_run_history(struct tl_call *call) {
    return TL_REFUSE(call, INVALID_ARGUMENT, "this engine keeps no history");
}

bool tl_run_ping(struct tl_call *call) {
    (void)call;
    return true;
}

#define HANDLER(kind, handler, ...) handler,
static tl_handler *const handlers[] = {TL_REQUEST_KIND_LIST(HANDLER)};

static void begin_call(struct tl_engine *engine, struct tl_ticket ticket) {
    if (engine->spent_report != NULL) {
        tl_report_retire(engine);
    }
    tl_arena_reset(&engine->arena);
    engine->reply = (struct tl_reply){.ticket = ticket};
    engine->journal.needs = 0;
}

/* Returns the reply, or NULL if there is none yet. */
static const struct tl_reply *end_call(const struct tl_call *call, bool succeeded) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    struct tl_reply *reply = &engine->reply;
    if (!succeeded) {
        reply->shape = TL_SHAPE_FAULT;
        reply->fault = &engine->fault;
        reply->interim = reply->partial = false;
        tl_need_everything(engine);
    }
    /* What a session has seen stays in its temporary timelines and holds, so needs only grow. */
    tl_need(engine, session->needs);
    tl_need(engine, engine->restart_batch);
    reply->needs = session->needs = engine->journal.needs;
    if (call->waits && !reply->interim) {
        return NULL;
    }
    if (session->keeps_position && reply->needs > session->told_batch) {
        session->told_batch = reply->needs;
        reply->seen = tl_epoch_position(engine, reply->needs);
    }
    if (session->changed.size > 0 && (session->lease != NULL || session->carried) &&
        !reply->interim) {
        tl_resume_state_attach(engine, session);
    }
    return reply;
}

static void note_activity(struct tl_call *call, bool succeeded) {
    struct tl_transaction *transaction = &call->session->transaction;
    enum tl_request_kind kind = call->request->ticket.kind;
    if (transaction->phase == TL_NO_TRANSACTION || kind == TL_REQUEST_PING) {
        return;
    }
    transaction->used_ns = call->engine->moment.monotonic_ns;
    if (succeeded && tl_request_rules[kind].lifetime == TL_LIFETIME_LASTING &&
        !transaction->had_effects) {
        transaction->had_effects = true;
        tl_session_changed(call->session, TL_KEY_TRANSACTION);
    }
}

/* Renews the lease, or fails if it is too late for that. */
static bool admit(struct tl_call *call) {
    if (call->session->expelled) {
        return TL_REFUSE(call, PERMISSION_DENIED, "this session, or its role, has been dropped");
    }
    tl_engine_heard(call->engine, call->session);
    return !call->session->ended ||
           TL_REFUSE(call, UNAVAILABLE, "this session has ended; connect again");
}

static bool authorize(struct tl_call *call, enum tl_request_kind kind) {
    if (tl_request_rules[kind].needs == TL_NEEDS_NOTHING) {
        return kind != TL_REQUEST_HELLO || tl_access_log_in(call);
    }
    return tl_access_check_login(call) &&
           (tl_request_rules[kind].needs == TL_NEEDS_LOGIN || tl_access_check_admin(call));
}

static bool run(struct tl_call *call) {
    struct tl_ticket ticket = call->request->ticket;
    TL_ASSERT(!call->session->blocked);
    begin_call(call->engine, ticket);
    call->engine->work = 0;
    bool succeeded = admit(call) && authorize(call, ticket.kind) && tl_guard_check_lists(call) &&
                     handlers[ticket.kind](call);
    note_activity(call, succeeded);
    return succeeded;
}

const struct tl_reply *tl_engine_execute(struct tl_engine *engine, struct tl_session *session,
                                         const struct tl_request *request) {
    struct tl_call call = {.engine = engine, .session = session, .request = request};
    return end_call(&call, run(&call));
}

const struct tl_reply *tl_engine_attempt(struct tl_engine *engine, struct tl_session *session,
                                         const struct tl_request *request) {
    struct tl_call call = {engine, session, request, .tentative = true};
    return run(&call) ? end_call(&call, true) : NULL;
}

const struct tl_reply *tl_engine_refuse(struct tl_engine *engine, struct tl_session *session,
                                        uint64_t id, const struct tl_fault *fault) {
    struct tl_call call = {.engine = engine, .session = session};
    begin_call(engine, (struct tl_ticket){.id = id});
    if (admit(&call)) {
        engine->fault = *fault;
    }
    return end_call(&call, false);
}

const struct tl_reply *tl_engine_admit(struct tl_engine *engine, struct tl_session *session,
                                       struct tl_ticket ticket) {
    struct tl_call call = {.engine = engine, .session = session};
    begin_call(engine, ticket);
    /* One that is let in is answered later, by tl_engine_answer(). */
    call.waits = admit(&call) && tl_access_check_login(&call);
    return end_call(&call, call.waits);
}

const struct tl_reply *tl_engine_answer(struct tl_engine *engine, struct tl_session *session,
                                        const struct tl_reply *outcome) {
    begin_call(engine, outcome->ticket);
    engine->reply = *outcome;
    return end_call(&(struct tl_call){.engine = engine, .session = session}, true);
}

const struct tl_reply *tl_engine_notification(struct tl_engine *engine,
                                              struct tl_session *session) {
    struct tl_watch *watch = TAILQ_FIRST(&session->ready_watches);
    if (watch == NULL || session->resuming != NULL || session->superseded) {
        return NULL;
    }
    begin_call(engine, watch->ticket);
    engine->reply.interim = true;
    tl_watch_report(engine, watch);
    return end_call(&(struct tl_call){.engine = engine, .session = session}, true);
}

static const struct tl_reply *resume(struct tl_engine *engine, struct tl_wait *wait) {
    struct tl_request request = {.ticket = wait->ticket};
    struct tl_call call = {.engine = engine, .session = wait->session, .request = &request};
    begin_call(engine, wait->ticket);
    wait->cancelled |= wait->session->expelled;
    bool succeeded = tl_wait_resume(&call, wait);
    return end_call(&call, succeeded);
}

/* Of each, in one pass of the loop. */
enum { WAITS_PER_PASS = 1024, TIMERS_PER_PASS = 1024 };

static void fire(struct tl_engine *engine, struct tl_heap_node *node) {
    struct tl_timer *timer = TL_OWNER(node, struct tl_timer, node);
    timer->fire(engine, timer);
}

/* Returns NULL if it goes on waiting, or there is no one to tell. */
static const struct tl_reply *resume_next(struct tl_engine *engine, struct tl_wait *wait,
                                          struct tl_engine_event *event) {
    *event = (struct tl_engine_event){TL_ENGINE_REPLY, wait->session->owner, NULL};
    if (wait->session->ended || wait->session->gone) {
        tl_wait_abandon(engine, wait);
        return NULL;
    }
    return event->reply = resume(engine, wait);
}

static bool do_what_is_due(struct tl_engine *engine, struct tl_engine_event *event) {
    struct tl_pass *pass = &engine->pass;
    for (struct tl_heap_node *due;;) {
        if (!TAILQ_EMPTY(&engine->woken) && pass->waits++ < WAITS_PER_PASS) {
            engine->work = pass->job_work;
            bool replied = resume_next(engine, TAILQ_FIRST(&engine->woken), event) != NULL;
            pass->job_work = engine->work;
            if (replied) {
                return true;
            }
        } else if (pass->timers < TIMERS_PER_PASS &&
                   (due = tl_heap_take(&engine->timers, engine->moment.monotonic_ns)) != NULL) {
            pass->timers++;
            engine->work = 0;
            fire(engine, due);
        } else if (pass->job_work < engine->limits.slice_work &&
                   (due = tl_heap_take(&engine->jobs, INT64_MAX)) != NULL) {
            engine->work = pass->job_work + 1;
            fire(engine, due);
            pass->job_work = engine->work;
        } else {
            return false;
        }
    }
}

bool tl_engine_poll(struct tl_engine *engine, struct tl_engine_event *event) {
    if (engine->spent_report != NULL) {
        tl_report_retire(engine);
    }
    if (do_what_is_due(engine, event)) {
        return true;
    }
    struct tl_session *session = TAILQ_FIRST(&engine->flagged);
    if (session == NULL) {
        engine->pass = (struct tl_pass){0};
    }
    if (session != NULL) {
        tl_session_unflag(engine, session);
        bool over = session->ended || session->expelled;
        *event = (struct tl_engine_event){over ? TL_ENGINE_ENDED : TL_ENGINE_NOTIFICATION,
                                          session->owner, NULL};
    }
    return session != NULL;
}

int64_t tl_engine_deadline_ns(const struct tl_engine *engine) {
    bool idle =
        TAILQ_EMPTY(&engine->woken) && TAILQ_EMPTY(&engine->flagged) && engine->jobs.count == 0;
    return idle ? tl_heap_least(&engine->timers) : engine->moment.monotonic_ns;
}

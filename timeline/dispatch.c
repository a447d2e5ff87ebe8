/* The way of a request through the engine, and of the events that follow from it. */
#include "timeline/access.h"
#include "timeline/engine.h"
#include "timeline/epoch.h"
#include "timeline/handlers.h"
#include "timeline/job.h"
#include "timeline/pieces.h"
#include "timeline/report.h"
#include "timeline/wait.h"
#include "timeline/watch.h"

void tl_engine_cancel(struct tl_engine *engine, struct tl_session *session, uint64_t id) {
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
}

bool tl_engine_is_paused(const struct tl_session *session) {
    return !TAILQ_EMPTY(&session->paused);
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

static bool run_cancel(struct tl_call *call) {
    tl_engine_cancel(call->engine, call->session, (uint64_t)call->request->number);
    return true;
}

/* A node answers these before they get here. */
static bool run_history(struct tl_call *call) {
    return TL_REFUSE(call, INVALID_ARGUMENT, "this engine keeps no history");
}

static bool run_ping(struct tl_call *call) {
    (void)call;
    return true;
}

/* LASTING marks the statements whose effect a ROLLBACK might be expected to undo. */
enum { PASSING, LASTING };

static const struct {
    tl_handler *run;
    int effect;
} kinds[TL_REQUEST_KINDS] = {
    [TL_REQUEST_PING] = {run_ping, PASSING},
    [TL_REQUEST_HELLO] = {tl_run_hello, PASSING},
    [TL_REQUEST_BYE] = {tl_run_bye, PASSING},
    [TL_REQUEST_DISCARD] = {run_ping, PASSING},
    [TL_REQUEST_CANCEL] = {run_cancel, PASSING},
    [TL_REQUEST_TS] = {tl_run_ts, PASSING},
    [TL_REQUEST_NEXT] = {tl_run_next, LASTING},
    [TL_REQUEST_FINALIZE] = {tl_run_finalize, LASTING},
    [TL_REQUEST_FINISH] = {tl_run_finish, LASTING},
    [TL_REQUEST_BIND] = {tl_run_bind, LASTING},
    [TL_REQUEST_RECLOCK] = {tl_run_reclock, PASSING},
    [TL_REQUEST_READ] = {tl_run_read, PASSING},
    [TL_REQUEST_ACQUIRE] = {tl_run_read, LASTING},
    [TL_REQUEST_EXPLAIN_TIMESTAMP] = {tl_run_explain_timestamp, PASSING},
    [TL_REQUEST_RELEASE] = {tl_run_release, LASTING},
    [TL_REQUEST_ADVANCE] = {tl_run_advance, LASTING},
    [TL_REQUEST_CLOSE] = {tl_run_advance, LASTING},
    [TL_REQUEST_FRONTIERS] = {tl_run_frontiers, PASSING},
    [TL_REQUEST_WATCH] = {tl_run_watch, PASSING},
    [TL_REQUEST_EXPLAIN_COMPACTION] = {tl_run_explain_compaction, PASSING},
    [TL_REQUEST_CREATE_DOMAIN] = {tl_run_create_domain, LASTING},
    [TL_REQUEST_CREATE_TIMELINE] = {tl_run_create_timeline, LASTING},
    [TL_REQUEST_CREATE_COLLECTION] = {tl_run_create_collection, LASTING},
    [TL_REQUEST_CREATE_HOLD] = {tl_run_create_hold, LASTING},
    [TL_REQUEST_ALTER_DOMAIN] = {tl_run_alter_domain, LASTING},
    [TL_REQUEST_ALTER_TIMELINE] = {tl_run_alter_timeline, LASTING},
    [TL_REQUEST_ALTER_COLLECTION] = {tl_run_alter_collection, LASTING},
    [TL_REQUEST_ALTER_HOLD] = {tl_run_alter_hold, LASTING},
    [TL_REQUEST_DROP_DOMAIN] = {tl_run_drop_domain, LASTING},
    [TL_REQUEST_DROP_TIMELINE] = {tl_run_drop_timeline, LASTING},
    [TL_REQUEST_DROP_COLLECTION] = {tl_run_drop_collection, LASTING},
    [TL_REQUEST_DROP_HOLD] = {tl_run_drop_hold, LASTING},
    [TL_REQUEST_DROP_SESSION] = {tl_run_drop_session, LASTING},
    [TL_REQUEST_ADVANCE_HOLD] = {tl_run_advance_hold, LASTING},
    [TL_REQUEST_SET] = {tl_run_set, LASTING},
    [TL_REQUEST_RESET] = {tl_run_reset, LASTING},
    [TL_REQUEST_SHOW_SETTING] = {tl_run_show_setting, PASSING},
    [TL_REQUEST_SHOW] = {tl_run_show, PASSING},
    [TL_REQUEST_CREATE_ROLE] = {tl_run_create_role, LASTING},
    [TL_REQUEST_ALTER_ROLE] = {tl_run_alter_role, LASTING},
    [TL_REQUEST_DROP_ROLE] = {tl_run_drop_role, LASTING},
    [TL_REQUEST_GRANT] = {tl_run_grant, LASTING},
    [TL_REQUEST_REVOKE] = {tl_run_grant, LASTING},
    [TL_REQUEST_ADD_MEMBER] = {tl_run_errand, LASTING},
    [TL_REQUEST_DROP_MEMBER] = {tl_run_errand, LASTING},
    [TL_REQUEST_TRANSFER_LEADER] = {tl_run_errand, LASTING},
    [TL_REQUEST_ACCEPT_CLOCK] = {tl_run_errand, LASTING},
    [TL_REQUEST_BACKUP] = {tl_run_errand, PASSING},
    [TL_REQUEST_HISTORY] = {run_history, PASSING},
    [TL_REQUEST_BEGIN] = {tl_run_begin, PASSING},
    [TL_REQUEST_COMMIT] = {tl_run_commit, PASSING},
    [TL_REQUEST_ROLLBACK] = {tl_run_rollback, PASSING},
    [TL_REQUEST_ECHO] = {tl_run_echo, PASSING},
    [TL_REQUEST_EVALUATE] = {tl_run_evaluate, PASSING},
    [TL_REQUEST_COMPARE] = {tl_run_compare, PASSING},
};

static void begin_call(struct tl_engine *engine, struct tl_ticket ticket) {
    if (engine->spent_report != NULL) {
        tl_report_retire(engine);
    }
    tl_arena_reset(&engine->arena);
    engine->reply = (struct tl_reply){.ticket = ticket};
    engine->journal.needs = 0;
    engine->journal.wrote = false;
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
    reply->needs = session->needs = engine->journal.needs;
    if (engine->journal.wrote && reply->wrote == 0) {
        reply->wrote = engine->journal.open;
    }
    if (call->waits && !reply->interim) {
        return NULL;
    }
    if (session->keeps_position && reply->needs > session->told_batch) {
        session->told_batch = reply->needs;
        reply->seen = tl_epoch_position(engine, reply->needs);
    }
    if (session->changed.size > 0 && !reply->interim) {
        tl_pieces_attach(engine, session);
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
    if (succeeded && kinds[kind].effect == LASTING && !transaction->had_effects) {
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

static bool run(struct tl_call *call) {
    struct tl_ticket ticket = call->request->ticket;
    TL_ASSERT(!call->session->blocked && kinds[ticket.kind].run != NULL);
    begin_call(call->engine, ticket);
    call->engine->work = 0;
    bool succeeded =
        admit(call) &&
        (ticket.kind == TL_REQUEST_HELLO ? tl_access_log_in(call) : tl_access_check_login(call)) &&
        kinds[ticket.kind].run(call);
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

const struct tl_reply *tl_engine_news(struct tl_engine *engine, struct tl_session *session) {
    struct tl_watch *watch = TAILQ_FIRST(&session->stirred_watches);
    if (watch == NULL) {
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
static const struct tl_reply *take_turn(struct tl_engine *engine, struct tl_wait *wait,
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
            bool replied = take_turn(engine, TAILQ_FIRST(&engine->woken), event) != NULL;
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
        *event =
            (struct tl_engine_event){over ? TL_ENGINE_ENDED : TL_ENGINE_NEWS, session->owner, NULL};
    }
    return session != NULL;
}

int64_t tl_engine_deadline_ns(const struct tl_engine *engine) {
    bool idle =
        TAILQ_EMPTY(&engine->woken) && TAILQ_EMPTY(&engine->flagged) && engine->jobs.count == 0;
    return idle ? tl_heap_least(&engine->timers) : engine->moment.monotonic_ns;
}

#include "timeline/session/wait.h"

#include "oracle/time/duration.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/job.h"

#define PROGRESS_AFTER_NS TL_SECOND_NS

static void unpark(struct tl_wait *wait) {
    tl_job_stop(wait->session->engine, &wait->job);
    if (wait->heap != NULL) {
        tl_heap_remove(wait->heap, &wait->node);
    }
    if (wait->queue != NULL) {
        TAILQ_REMOVE(wait->queue, wait, in_queue);
    }
    wait->heap = NULL;
    wait->queue = NULL;
}

void tl_wait_park(struct tl_wait *wait, struct tl_heap *heap, int64_t key) {
    wait->heap = heap;
    tl_heap_set(heap, &wait->node, key);
}

void tl_wait_line_up(struct tl_wait *wait, bool at_front) {
    wait->queue = &wait->domain->writers;
    wait->lined_up = true;
    if (at_front) {
        TAILQ_INSERT_HEAD(wait->queue, wait, in_queue);
    } else {
        TAILQ_INSERT_TAIL(wait->queue, wait, in_queue);
    }
}

void tl_wait_wake(struct tl_engine *engine, struct tl_wait *wait) {
    unpark(wait);
    wait->queue = &engine->woken;
    TAILQ_INSERT_TAIL(&engine->woken, wait, in_queue);
}

static void take_slice(struct tl_engine *engine, struct tl_timer *job) {
    struct tl_wait *wait = TL_OWNER(job, struct tl_wait, job);
    wait->queue = &engine->woken;
    TAILQ_INSERT_HEAD(&engine->woken, wait, in_queue);
}

void tl_wait_yield(struct tl_engine *engine, struct tl_wait *wait) {
    unpark(wait);
    wait->job.fire = take_slice;
    tl_job_yield(engine, &wait->job);
}

void tl_wait_pause(struct tl_wait *wait) {
    wait->queue = &wait->session->paused;
    TAILQ_INSERT_TAIL(wait->queue, wait, in_queue);
}

void tl_wait_wake_through(struct tl_engine *engine, struct tl_heap *heap, int64_t bound) {
    struct tl_heap_node *node;
    while ((node = tl_heap_take(heap, bound)) != NULL) {
        tl_wait_wake(engine, TL_OWNER(node, struct tl_wait, node));
    }
}

void tl_wait_wake_first_writer(struct tl_engine *engine, struct tl_domain *domain) {
    if (!TAILQ_EMPTY(&domain->writers)) {
        tl_wait_wake(engine, TAILQ_FIRST(&domain->writers));
    }
}

static void ring(struct tl_engine *engine, struct tl_timer *timer) {
    tl_wait_wake(engine, TL_OWNER(timer, struct tl_wait, timer));
}

static void set_timer(struct tl_engine *engine, struct tl_wait *wait) {
    int64_t due_ns =
        wait->owes_progress ? tl_min(PROGRESS_AFTER_NS, wait->timeout_ns) : wait->timeout_ns;
    tl_timer_start(engine, &wait->timer, due_ns - tl_elapsed_ns(engine, wait->started_ns));
}

struct tl_wait *tl_wait_begin(struct tl_call *call, const struct tl_wait_kind *kind,
                              struct tl_domain *domain) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    const struct tl_request *request = call->request;
    int64_t timeout_ns =
        request->timeout_ns > 0 ? request->timeout_ns : session->settings.timeout_ns;

    /* A read holds its collections while it waits, so no wait outlasts a session's hold. */
    struct tl_wait *wait = TL_NEW(struct tl_wait);
    *wait = (struct tl_wait){.ticket = request->ticket,
                             .kind = kind,
                             .session = session,
                             .domain = domain,
                             .timer.fire = ring,
                             .started_ns = engine->moment.monotonic_ns - request->waited_ns,
                             .timeout_ns = tl_min(timeout_ns > 0 ? timeout_ns : TL_NEVER,
                                                  engine->limits.session_hold_ns),
                             .owes_progress = request->progress};
    HASH_ADD(hh, session->waits, ticket.id, sizeof wait->ticket.id, wait);
    session->blocked = wait->blocks = request->ticket.kind == TL_REQUEST_NEXT;
    tl_tally_add(&session->tally, TL_OBJECT_BYTES);
    set_timer(engine, wait);
    call->waits = true;
    return wait;
}

struct tl_wait *tl_wait_begin_job(struct tl_call *call, const struct tl_wait_kind *kind) {
    if (!tl_session_check_objects(call)) {
        return NULL;
    }
    struct tl_wait *wait = tl_wait_begin(call, kind, NULL);
    wait->owes_progress = false;
    set_timer(call->engine, wait);
    return wait;
}

void tl_wait_abandon(struct tl_engine *engine, struct tl_wait *wait) {
    struct tl_session *session = wait->session;
    unpark(wait);
    tl_tally_remove(&session->tally, TL_OBJECT_BYTES);
    if (wait->blocks) {
        session->blocked = false;
        if (wait->domain != NULL) {
            tl_wait_wake_first_writer(engine, wait->domain);
        }
    }
    session->transaction.used_ns = engine->moment.monotonic_ns;
    engine->tell.wait_ended(engine, wait, "session ended");
    if (wait->kind->end != NULL) {
        wait->kind->end(engine, wait);
    }
    HASH_DEL(session->waits, wait);
    tl_timer_stop(engine, &wait->timer);
    tl_hold_free(wait->hold);
    free(wait->kept);
    free(wait->dropped);
    free(wait);
}

static void doom(struct tl_engine *engine, struct tl_wait *wait, struct tl_str message) {
    wait->dropped = tl_copy(message);
    engine->tell.wait_ended(engine, wait, wait->forked ? "forked" : "dropped");
    tl_hold_free(wait->hold);
    wait->hold = NULL;
    wait->domain = NULL;
    tl_wait_wake(engine, wait);
}

void tl_wait_doom(struct tl_engine *engine, struct tl_wait *wait, const char *kind,
                  const char *name) {
    doom(engine, wait,
         tl_arena_printf(&engine->arena, "%s \"%s\" was dropped while this request waited", kind,
                         name));
}

void tl_wait_doom_forked(struct tl_engine *engine, struct tl_wait *wait) {
    const struct tl_domain *domain = wait->domain;
    wait->forked = true;
    doom(engine, wait,
         tl_arena_printf(&engine->arena,
                         "time domain \"%s\" was restarted at %s while this request waited for %s, "
                         "which is of the history that was abandoned; take a new timestamp",
                         domain->label.name, TL_PRINTED(domain, tl_fork_latest(domain)),
                         TL_PRINTED(domain, wait->hold->ts)));
}

void tl_wait_doom_writers(struct tl_engine *engine, struct tl_domain *domain) {
    tl_wait_wake_through(engine, &domain->waits, INT64_MAX);
    while (!TAILQ_EMPTY(&domain->writers)) {
        tl_wait_wake_first_writer(engine, domain);
    }
    /* Dooming one sends it to the back of the queue, where it no longer has a domain. */
    for (struct tl_wait *wait = TAILQ_FIRST(&engine->woken), *next; wait != NULL; wait = next) {
        next = TAILQ_NEXT(wait, in_queue);
        if (wait->domain == domain) {
            tl_wait_doom(engine, wait, "time domain", domain->label.name);
        }
    }
}

/* For one that was tried and parked again. */
static bool keep_waiting(struct tl_call *call, struct tl_wait *wait) {
    struct tl_engine *engine = call->engine;
    int64_t waited_ns = tl_elapsed_ns(engine, wait->started_ns);
    if (waited_ns >= wait->timeout_ns) {
        call->waits = false;
        return TL_REFUSE(call, TIMEOUT, "timed out after %s waiting for %s",
                         tl_duration_print(wait->timeout_ns).text,
                         wait->kind->describe(engine, wait));
    }
    if (wait->owes_progress && waited_ns >= PROGRESS_AFTER_NS) {
        wait->owes_progress = false;
        engine->reply.shape = TL_SHAPE_PROGRESS;
        engine->reply.interim = true;
        engine->reply.notice =
            tl_arena_format(&engine->arena, "waiting for %s", wait->kind->describe(engine, wait));
        tl_need_everything(engine);
    }
    set_timer(engine, wait);
    return true;
}

bool tl_wait_resume(struct tl_call *call, struct tl_wait *wait) {
    if (tl_fork_abandons(wait->hold)) {
        tl_wait_doom_forked(call->engine, wait);
    }
    unpark(wait);
    bool succeeded;
    if (wait->cancelled) {
        succeeded = TL_REFUSE(call, CANCELLED, "the request was cancelled");
    } else if (wait->forked) {
        succeeded = TL_REFUSE(call, DOMAIN_MISMATCH, "%s", wait->dropped);
    } else if (wait->dropped != NULL) {
        succeeded = TL_REFUSE(call, UNKNOWN_OBJECT, "%s", wait->dropped);
    } else {
        succeeded = wait->kind->retry(call, wait) && (!call->waits || keep_waiting(call, wait));
    }
    if (!call->waits) {
        call->engine->tell.wait_ended(call->engine, wait,
                                      wait->cancelled ? "cancelled" : "timeout");
        tl_wait_abandon(call->engine, wait);
    }
    return succeeded;
}

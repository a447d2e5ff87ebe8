/* A call from its submission to its callback, and its deadline. */
#include <inttypes.h>

#include "rpc/client/state.h"

/* Calls are recycled and never freed, so a steady load allocates nothing. */
static struct tl_core_call *take_spare(struct tl_core *core) {
    struct tl_core_call *call = TAILQ_FIRST(&core->spare);
    if (call != NULL) {
        TAILQ_REMOVE(&core->spare, call, entry);
        return call;
    }
    if (core->call_count == core->call_capacity) {
        core->call_capacity = core->call_capacity * 2 + 16;
        core->calls = tl_resize(core->calls, core->call_capacity, sizeof *core->calls);
    }
    call = TL_NEW(struct tl_core_call);
    call->id = core->call_count;
    core->calls[core->call_count++] = call;
    return call;
}

static uint64_t next_id(uint64_t id) {
    uint64_t uses = (id >> 32) % UINT32_MAX + 1;
    return uses << 32 | (id & UINT32_MAX);
}

static bool accepts(const struct tl_core *core, const struct tl_core_order *order) {
    if (core->phase == TL_CORE_CLOSED) {
        (void)TL_REFUSE(CLOSED, "the client is closed");
        return false;
    }
    if (core->session.lost && order->method != TL_CORE_STATUS) {
        tl_core_session_lost(tl_failure_last());
        return false;
    }
    /* The core's own call takes the place of the one whose end it follows. */
    if (TAILQ_EMPTY(&core->spare) && core->call_count >= core->calls_max && !order->persistent) {
        (void)TL_REFUSE(LIMIT_EXCEEDED,
                        "%zu calls are under way: let some finish, or raise the option calls_max",
                        core->calls_max);
        return false;
    }
    return true;
}

uint64_t tl_core_submit(struct tl_core *core, const struct tl_core_order *order, tl_done_fn *done,
                        void *context) {
    static const struct tl_call_options defaults;
    const struct tl_call_options *options = &defaults;
    struct tl_call_options widened;
    if (order->options != NULL) {
        if (!tl_core_widen_options(&widened, sizeof widened, order->options)) {
            return 0;
        }
        options = &widened;
    }
    if (!tl_core_check_order(order, options) || !accepts(core, order)) {
        return 0;
    }
    bool mergeable = order->method == TL_CORE_TS || order->method == TL_CORE_NEXT;
    bool plain = mergeable && options->on_waiting == NULL && !order->tracked &&
                 options->after.domain_id == 0;

    struct tl_core_call *call = take_spare(core);
    call->id = next_id(call->id);
    call->method = order->method;
    call->count = order->count;
    call->done = done;
    call->context = context;
    call->timeout_ns = options->timeout_ms > 0
                           ? tl_mul_clamped(options->timeout_ms, TL_MILLISECOND_NS)
                           : core->timeout_ns;
    call->deadline_ns = TL_NEVER;
    call->open_ended = options->timeout_ms == TL_TIMEOUT_SESSION;
    call->alone = !plain || !core->merging || call->open_ended;
    call->resent = false;
    call->in_doubt = false;
    call->persistent = order->persistent;
    call->cancelled = false;
    call->detail = plain ? NULL : tl_core_detail_new(order, options);
    call->line = NULL;
    if (mergeable || order->method == TL_CORE_FINALIZE) {
        call->line = tl_core_line_of(core, order->text);
        call->line->users++;
    }
    call->request = NULL;
    call->list = &core->fresh;
    TAILQ_INSERT_TAIL(&core->fresh, call, entry);
    return call->id;
}

void tl_core_cancel(struct tl_core *core, uint64_t id) {
    size_t index = id & UINT32_MAX;
    if (index < core->call_count && core->calls[index]->id == id &&
        core->calls[index]->list != NULL) {
        core->calls[index]->cancelled = true;
        core->expiry_ns = INT64_MIN;
    }
}

void tl_core_set_deadline(struct tl_core *core, struct tl_core_call *call, int64_t deadline_ns) {
    call->deadline_ns = deadline_ns;
    core->expiry_ns = tl_min(core->expiry_ns, deadline_ns);
}

void tl_core_admit(struct tl_core *core) {
    struct tl_core_call *call;
    while ((call = TAILQ_FIRST(&core->fresh)) != NULL) {
        if (!call->persistent) {
            tl_core_set_deadline(core, call, tl_add_clamped(core->now_ns, call->timeout_ns));
        }
        if (call->method == TL_CORE_STATUS) {
            tl_core_move(call, &core->status_calls);
            call->detail->link = tl_core_ask_status(core, call->detail->address);
            call->detail->link->call = call;
        } else {
            tl_core_move(call, &core->queue);
        }
    }
}

void tl_core_requeue(struct tl_core *core, struct tl_core_calls *calls) {
    struct tl_core_call *call;
    while ((call = TAILQ_LAST(calls, tl_core_calls)) != NULL) {
        TAILQ_REMOVE(calls, call, entry);
        TAILQ_INSERT_HEAD(&core->queue, call, entry);
        call->list = &core->queue;
        call->request = NULL;
        call->resent = true;
        if (call->open_ended) {
            tl_core_set_deadline(core, call, tl_add_clamped(core->now_ns, call->timeout_ns));
        }
    }
}

/* Its caller has let go of it. Left in the session, it would stop compaction for an hour. */
static void release_later(struct tl_core_session *session, uint64_t hold) {
    struct tl_buf *unreleased = &session->unreleased;
    for (size_t at = 0; at < unreleased->size; at += sizeof hold) {
        if (memcmp(unreleased->data + at, &hold, sizeof hold) == 0) {
            return;
        }
    }
    tl_buf_append(unreleased, &hold, sizeof hold);
}

void tl_core_follow_up(struct tl_core *core, struct tl_core_order order) {
    if (core->phase != TL_CORE_CLOSED && !core->session.lost) {
        order.persistent = true;
        tl_core_submit(core, &order, NULL, NULL);
    }
}

/* A write that its caller does not know of, or has let go of, would stall every reader. */
static void finish_write_later(struct tl_core *core, const struct tl_core_call *call,
                               enum tl_code code) {
    const struct tl_core_detail *detail = call->detail;
    bool unsettled = code == TL_ERR_TIMEOUT || code == TL_ERR_CANCELLED ||
                     code == TL_ERR_UNAVAILABLE || code == TL_ERR_UNREACHABLE ||
                     code == TL_ERR_WRONG_CLUSTER || code == TL_ERR_WENT_BACK;
    if (detail->tracked ? detail->token.number != 0
                        : call->method == TL_CORE_FINISH && unsettled && !call->persistent) {
        tl_core_follow_up(
            core, (struct tl_core_order){.method = TL_CORE_FINISH,
                                         .options = TL_CALL_OPTIONS(.epoch = detail->options.epoch),
                                         .ts = detail->ts,
                                         .token = detail->token});
    }
}

/* A refusal says that a call took no effect, which its repeat cannot know of the first try. */
static bool hides_an_effect(const struct tl_core_call *call, enum tl_code code) {
    switch (code) {
    case TL_ERR_UNAVAILABLE:
    case TL_ERR_TIMEOUT:
    case TL_ERR_CANCELLED:
    case TL_ERR_HOLD_LOST:
    case TL_ERR_SYNTAX_ERROR:
    case TL_ERR_WRONG_CLUSTER:
    case TL_ERR_WENT_BACK:
    case TL_ERR_PROTOCOL:
    case TL_ERR_SESSION_LOST:
    case TL_ERR_CLOSED:
        return false;
    default:
        return call->in_doubt && call->detail != NULL && call->detail->leaves_trace;
    }
}

void tl_core_finish(struct tl_core *core, struct tl_core_call *call, const struct tl_error *error,
                    const struct tl_result *result) {
    struct tl_failure doubt;
    if (error != NULL && hides_an_effect(call, error->code)) {
        tl_failure_set(&doubt, TL_ERR_UNAVAILABLE,
                       "the call's answer was lost, so it may have taken effect; its repeat was "
                       "refused: %s",
                       error->message);
        error = &doubt.error;
    }
    if (call->method == TL_CORE_RELEASE && call->detail != NULL &&
        tl_resume_state_find_hold(&core->session.resume_state, call->detail->number) !=
            TL_RESUME_STATE_NO_HOLD) {
        release_later(&core->session, call->detail->number);
    }
    if (error != NULL && call->detail != NULL) {
        finish_write_later(core, call, error->code);
    }
    if (call->line != NULL) {
        call->line->users--;
    }
    if (call->detail != NULL) {
        if (call->detail->link != NULL) {
            call->detail->link->dropped = true;
            call->detail->link->call = NULL;
        }
        tl_core_detail_free(call->detail);
    }
    TAILQ_REMOVE(call->list, call, entry);
    call->list = NULL;
    TAILQ_INSERT_HEAD(&core->spare, call, entry);
    if (call->done != NULL) {
        call->done(call->context, error, result);
    }
}

void tl_core_fail_all(struct tl_core *core, struct tl_core_calls *calls,
                      const struct tl_error *error) {
    while (!TAILQ_EMPTY(calls)) {
        tl_core_finish(core, TAILQ_FIRST(calls), error, NULL);
    }
}

static void unsubscribe(struct tl_core *core, uint64_t request_id) {
    tl_core_follow_up(core, (struct tl_core_order){.method = TL_CORE_CANCEL, .number = request_id});
}

void tl_core_abandon(struct tl_core *core, struct tl_core_call *call,
                     const struct tl_error *error) {
    const struct tl_core_request *request = call->request;
    if (call->list == &core->subscriptions) {
        unsubscribe(core, call->detail->number);
    } else if (request != NULL && request->effect == TL_EFFECT_SUBSCRIBES) {
        unsubscribe(core, request->id);
    } else if (request != NULL && request->waits_until_ns > core->now_ns &&
               TAILQ_FIRST(&request->calls) == TAILQ_LAST(&request->calls, tl_core_calls)) {
        tl_core_send_aside(core, TL_CORE_CANCEL, request->id);
    }
    tl_core_finish(core, call, error, error == NULL ? &tl_core_blank_result(core)->result : NULL);
}

/* The link of the call, or one that might have served it, that waits for a look-up; or NULL. */
static const struct tl_core_link *looking_up(const struct tl_core *core,
                                             const struct tl_core_call *call) {
    const struct tl_core_call *owner = call->method == TL_CORE_STATUS ? call : NULL;
    const struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        if (link->looking_up && !link->dropped && link->call == owner) {
            break;
        }
    }
    return link;
}

/* Whether there is a session, and its node is not known to be without a leader. */
static bool has_leader(struct tl_core *core) {
    return core->phase == TL_CORE_READY && !core->pulse.doubted &&
           tl_core_find_address(core, core->link->address)->finding != TL_CORE_LEADERLESS;
}

static void explain_expiry(struct tl_core *core, const struct tl_core_call *call,
                           struct tl_failure *failure) {
    int64_t timeout_ms = call->timeout_ns / TL_MILLISECOND_NS;
    const struct tl_core_search *search = &core->search;
    const struct tl_core_strangers *strangers = &core->identity.strangers;
    int64_t began_ns = call->deadline_ns - call->timeout_ns;
    bool reached = search->reached_ns >= began_ns;
    bool in_doubt = call->in_doubt || call->request != NULL;
    bool obstructed = search->obstacle[0] != '\0' && search->obstacle_ns >= began_ns;
    const char *trouble = search->trouble[0] != '\0' ? search->trouble : "it is silent";
    const struct tl_core_link *link = looking_up(core, call);
    if (call->cancelled) {
        tl_failure_set(failure, TL_ERR_CANCELLED, "the call was cancelled");
    } else if (link != NULL && !reached && !in_doubt &&
               (link->call != NULL || core->phase != TL_CORE_READY)) {
        tl_failure_set(failure, TL_ERR_UNREACHABLE,
                       "the look-up of %s did not end within %" PRId64
                       " ms: check the name service",
                       link->address, timeout_ms);
    } else if (call->method == TL_CORE_STATUS) {
        tl_failure_set(failure, TL_ERR_UNREACHABLE, "%s did not answer within %" PRId64 " ms",
                       call->detail->address, timeout_ms);
    } else if (has_leader(core)) {
        tl_failure_set(failure, TL_ERR_TIMEOUT,
                       "%s did not answer within %" PRId64 " ms: try again, or allow more time",
                       core->link->address, timeout_ms);
    } else if (!reached && strangers->met && strangers->latest_ns >= began_ns) {
        tl_core_explain_strangers(core, failure);
    } else if (obstructed && core->addresses.given_count == 1) {
        tl_failure_set(failure, TL_ERR_UNAVAILABLE, "no leader was found within %" PRId64 " ms. %s",
                       timeout_ms, search->obstacle);
    } else if (reached || in_doubt || core->phase == TL_CORE_READY) {
        tl_failure_set(failure, TL_ERR_UNAVAILABLE,
                       "no leader was found within %" PRId64
                       " ms (%s): check that a majority of the nodes is running%s%s",
                       timeout_ms, trouble, obstructed ? ". " : "",
                       obstructed ? search->obstacle : "");
    } else {
        tl_failure_set(failure, TL_ERR_UNREACHABLE,
                       "no node answered within %" PRId64
                       " ms (%s): check the addresses, and that `tideline serve` is running",
                       timeout_ms, trouble);
    }
}

/* Nearly every call ends long before its deadline. So deadlines are kept in no order, which costs a
 * call nothing, and all are scanned when the earliest that was ever set comes up. */
void tl_core_expire(struct tl_core *core) {
    if (core->expiry_ns > core->now_ns) {
        return;
    }
    core->expiry_ns = TL_NEVER;
    size_t count = core->call_count;
    for (size_t i = 0; i < count; i++) {
        struct tl_core_call *call = core->calls[i];
        if (call->list == NULL) {
            continue;
        }
        if (call->cancelled || call->deadline_ns <= core->now_ns) {
            struct tl_failure failure;
            explain_expiry(core, call, &failure);
            tl_core_abandon(core, call, &failure.error);
        } else {
            int64_t due_ns = tl_max(call->deadline_ns, core->now_ns + TL_MILLISECOND_NS);
            core->expiry_ns = tl_min(core->expiry_ns, due_ns);
        }
    }
}

/* Turns the node's replies into the ends of calls. */
#include "rpc/client/state.h"

void tl_core_hand_out(struct tl_core *core, struct tl_core_request *request,
                      struct tl_timestamp first) {
    struct tl_result *result = &tl_core_blank_result(core)->result;
    result->ts.domain_id = first.domain_id;
    int64_t given = 0;
    struct tl_core_call *call;
    while ((call = TAILQ_FIRST(&request->calls)) != NULL) {
        result->ts.ticks = first.ticks + given;
        given += call->count;
        tl_core_finish(core, call, NULL, result);
    }
}

static bool unpack_result(struct tl_owned_result *owned, const struct tl_core_request *request,
                          const msgpack_object *object) {
    switch (request->method) {
    case TL_CORE_TS:
    case TL_CORE_RECLOCK:
        return tl_result_unpack_ts(owned, object);
    case TL_CORE_NEXT:
        return tl_result_unpack_ts(owned, object) &&
               owned->result.ts.ticks <= INT64_MAX - (request->count - 1);
    case TL_CORE_NEXT_ONCE:
        return tl_result_unpack_write(owned, object);
    case TL_CORE_HOLD:
    case TL_CORE_READ:
        return tl_result_unpack_read(owned, object);
    case TL_CORE_ACQUIRE:
        return tl_result_unpack_hold(owned, object);
    case TL_CORE_ADVANCE:
    case TL_CORE_FRONTIERS:
    case TL_CORE_WATCH:
        return tl_result_unpack_frontiers(owned, object);
    case TL_CORE_CLAIM:
        owned->result.epoch = object->via.u64;
        return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    case TL_CORE_SQL:
        return tl_result_unpack_rows(owned, object);
    default:
        return true;
    }
}

static void note_hold(struct tl_core *core, uint64_t hold, bool wanted) {
    tl_resume_state_add_hold(&core->session.resume_state, hold);
    if (!wanted) {
        tl_resume_state_remove_hold(&core->session.resume_state, hold);
        tl_core_send_aside(core, TL_CORE_RELEASE, hold);
    }
}

static void note_statement(struct tl_core_session *session, enum tl_effect effect) {
    session->has_settings |= effect == TL_EFFECT_SETS || effect == TL_EFFECT_CREATES_TEMPORARY;
    if (effect == TL_EFFECT_BEGINS || effect == TL_EFFECT_ENDS) {
        session->in_transaction = effect == TL_EFFECT_BEGINS;
    }
}

static void on_result(struct tl_core *core, struct tl_core_request *request,
                      const struct tl_result *result) {
    struct tl_core_call *call = TAILQ_FIRST(&request->calls);
    if (request->method == TL_CORE_TS || request->method == TL_CORE_NEXT) {
        tl_core_line_accepted(request->line, request->count, result->ts.domain_id);
        tl_core_check_and_hand_out(core, request, result->ts);
        return;
    }
    if (request->method == TL_CORE_ACQUIRE) {
        note_hold(core, result->hold, call != NULL);
    }
    note_statement(&core->session, request->effect);
    if (call == NULL) {
        return;
    }
    if (request->method == TL_CORE_FINALIZE) {
        tl_core_floor_raise(core, request, call->detail->ts);
    }
    if (request->effect == TL_EFFECT_SUBSCRIBES) {
        call->detail->number = request->id;
        tl_core_subscribe(core, call, result);
    } else {
        tl_core_finish(core, call, NULL, result);
    }
}

/* Sends the calls again in smaller requests, if merging may be why `next` was refused. */
static bool split(struct tl_core *core, struct tl_core_request *request, enum tl_code code) {
    bool merged = request == core->barrier;
    if (code == TL_ERR_TOO_FAR_AHEAD || code == TL_ERR_OUT_OF_RANGE ||
        code == TL_ERR_LIMIT_EXCEEDED) {
        tl_core_line_refused(request->line, request->count, merged);
    } else if (code == TL_ERR_TIMEOUT) {
        struct tl_core_call *call;
        TAILQ_FOREACH (call, &request->calls, entry) {
            call->alone = true;
        }
    } else {
        return false;
    }
    if (merged) {
        tl_core_requeue(core, &request->calls);
    }
    return merged;
}

static void explain_unresumed_hold(const struct tl_core_call *release, struct tl_failure *failure) {
    if (release->detail->was_trusted) {
        tl_failure_set(failure, TL_ERR_UNAVAILABLE,
                       "the hold is released, but the answer was lost with the connection: repeat "
                       "the read if one of its collections may have been dropped");
    } else {
        tl_failure_set(failure, TL_ERR_HOLD_LOST,
                       "the hold was lost, or in doubt, when it was released: repeat the read");
    }
}

static void on_error(struct tl_core *core, struct tl_core_request *request,
                     struct tl_failure *failure) {
    enum tl_code code = failure->error.code;
    struct tl_core_call *call = TAILQ_FIRST(&request->calls);
    if (request->effect == TL_EFFECT_ENDS && code == TL_ERR_HOLD_LOST) {
        core->session.in_transaction = false;
    }
    if (call == NULL || (request->method == TL_CORE_NEXT && split(core, request, code))) {
        return;
    }
    if (request->method == TL_CORE_RELEASE && call->resent && call->detail->was_hold &&
        code == TL_ERR_UNKNOWN_OBJECT) {
        explain_unresumed_hold(call, failure);
    }
    tl_core_fail_all(core, &request->calls, &failure->error);
}

static void on_answer(struct tl_core *core, struct tl_core_request *request,
                      const struct tl_core_reply *reply, struct tl_failure *failure) {
    const struct tl_core_call *call = TAILQ_FIRST(&request->calls);
    if (request->method == TL_CORE_RELEASE && call != NULL) {
        tl_resume_state_remove_hold(&core->session.resume_state, call->detail->number);
    }
    struct tl_owned_result *owned =
        request->streamed != NULL ? request->streamed : tl_core_blank_result(core);
    bool understood = reply->error == NULL && unpack_result(owned, request, reply->result);
    if (understood) {
        on_result(core, request, &owned->result);
    } else if (reply->error != NULL) {
        on_error(core, request, failure);
    } else {
        tl_failure_set(failure, TL_ERR_PROTOCOL,
                       "%s sent a result of the wrong shape: check that it runs a version of "
                       "Tideline that this library knows",
                       core->link->address);
        tl_core_fail_all(core, &request->calls, &failure->error);
    }
}

static bool is_last_with_calls(const struct tl_core_request *request) {
    const struct tl_core_request *later = request->hh.next;
    while (later != NULL && TAILQ_EMPTY(&later->calls)) {
        later = later->hh.next;
    }
    return later == NULL;
}

/* The request is in doubt, and the session stays. The node repeats what is safe to, so for any such
 * request this answer means that it has given up on finding a leader. */
static void on_unavailable(struct tl_core *core, struct tl_core_request *request,
                           const struct tl_error *error) {
    if (request->effect != TL_EFFECT_UNREPEATABLE && !tl_core_is_bound_to_link(core)) {
        /* Resuming undoes what it did to the session, and keeps the calls in order. */
        tl_core_leave_leaderless(core, UINT64_MAX);
        return;
    }
    tl_resume_state_commit(&core->session.resume_state);
    tl_core_doubt(core);
    if (request->effect != TL_EFFECT_ENDS) {
        note_statement(&core->session, request->effect);
    }
    struct tl_core_call *call = TAILQ_FIRST(&request->calls);
    if (call == NULL && request->number != 0) {
        tl_core_follow_up(
            core, (struct tl_core_order){.method = request->method, .number = request->number});
    } else if (call != NULL && (call->persistent || (request->effect == TL_EFFECT_READS_OR_RISES &&
                                                     is_last_with_calls(request)))) {
        TAILQ_FOREACH (call, &request->calls, entry) {
            call->in_doubt = true;
        }
        tl_core_requeue(core, &request->calls);
    }
    tl_core_fail_all(core, &request->calls, error);
    tl_core_request_free(core, request);
}

void tl_core_on_reply(struct tl_core *core, const struct tl_core_reply *reply) {
    struct tl_failure failure;
    enum tl_code code = reply->error != NULL ? tl_failure_unpack(&failure, reply->error) : TL_OK;
    if (code == TL_ERR_WRONG_CLUSTER) {
        tl_core_on_stranger(core, reply->error);
        return;
    }
    tl_core_reached(core);
    struct tl_core_request *request = tl_core_request_find(core, reply->id);
    if (request == NULL) {
        tl_core_disconnect(core, code != TL_OK ? failure.message : "it answered no request of ours",
                           UINT64_MAX);
        return;
    }
    if (core->phase == TL_CORE_CLOSED) {
        if (request->method == TL_CORE_BYE) {
            tl_core_disconnect(core, "the session is over", UINT64_MAX);
        }
        return;
    }
    if (code == TL_ERR_OTHER && strcmp(failure.name, "not_leader") == 0) {
        tl_core_leave_leaderless(core, request->id);
        return;
    }
    if (code == TL_ERR_UNAVAILABLE) {
        on_unavailable(core, request, &failure.error);
        return;
    }
    tl_resume_state_commit(&core->session.resume_state);
    if (request->method == TL_CORE_HELLO) {
        tl_core_on_hello(core, request, reply, code != TL_OK ? &failure.error : NULL);
        return;
    }
    /* No majority confirms this answer, so it must not pass for a renewal of the lease. */
    if (request->method == TL_CORE_STATUS) {
        if (code == TL_OK) {
            tl_core_set_members(core, reply->result);
        }
        tl_core_request_free(core, request);
        return;
    }
    core->session.trusted_until_ns =
        tl_max(core->session.trusted_until_ns, request->sent_ns + core->lease_ns);
    core->search.began_ns = TL_NEVER;
    tl_core_served(core, request);
    on_answer(core, request, reply, &failure);
    tl_core_request_free(core, request);
}

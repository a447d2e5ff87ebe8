/* Starts or resumes the session on a node, and takes it away again. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

static void pack_resume(struct tl_core_session *session, msgpack_packer *packer) {
    msgpack_pack_map(packer, 3U + session->abandon_holds);
    tl_pack_uint_field(packer, "session", session->id);
    tl_pack_uint_field(packer, "attempt", ++session->attempt);
    tl_pack_text(packer, "state");
    tl_resume_state_pack(&session->resume_state, packer);
    if (session->abandon_holds) {
        tl_pack_text(packer, "abandon_holds");
        tl_pack_bool(packer, true);
    }
}

static void send_hello(struct tl_core *core) {
    bool named = core->application != NULL;
    bool leased = core->lease_ns > 0;
    bool resuming = core->session.id != 0;
    msgpack_packer packer;
    struct tl_core_request *request = tl_core_request_new(core, TL_CORE_HELLO, 1, &packer);
    /* The leader restores a large state in slices, for up to a minute. */
    enum { LARGE_STATE_BYTES = 64 * 1024 };
    if (resuming && core->session.resume_state.size > LARGE_STATE_BYTES) {
        request->waits_until_ns = core->now_ns + 60 * TL_SECOND_NS;
    }
    msgpack_pack_map(&packer, 1U + named + leased + resuming + 2U * (core->user != NULL) +
                                  tl_core_identity_fields(core));
    tl_pack_text(&packer, "version");
    msgpack_pack_int(&packer, TL_PROTOCOL_VERSION);
    if (named) {
        tl_pack_text_field(&packer, "application", core->application);
    }
    if (core->user != NULL) {
        tl_pack_text_field(&packer, "user", core->user);
        tl_pack_text_field(&packer, "password", core->password);
    }
    if (leased) {
        tl_pack_text(&packer, "lease_ms");
        msgpack_pack_int64(&packer, core->lease_ns / TL_MILLISECOND_NS);
    }
    if (resuming) {
        tl_pack_text(&packer, "resume");
        pack_resume(&core->session, &packer);
    }
    tl_core_pack_identity(core, &packer);
    core->phase = TL_CORE_GREETING;
    tl_core_expect(core);
}

void tl_core_greet(struct tl_core *core, struct tl_core_link *link) {
    core->link = link;
    send_hello(core);
}

const struct tl_error *tl_core_session_lost(struct tl_failure *failure) {
    tl_failure_set(failure, TL_ERR_SESSION_LOST,
                   "the session has ended, and its settings, temporary timelines and holds with "
                   "it: open a new client. A session with a lease outlives its connection");
    return &failure->error;
}

static void lose_session(struct tl_core_session *session) {
    session->lost = true;
    session->id = 0;
    tl_resume_state_free(&session->resume_state);
    tl_buf_free(&session->unreleased);
}

/* Every hello has `seen`, and `cluster` comes before it. Release 0.1.0 knows neither. */
static bool is_from_older_server(const struct tl_error *error) {
    return strstr(error->message, "hello has no option \"seen\"") != NULL ||
           strstr(error->message, "hello has no option \"cluster\"") != NULL;
}

static void on_hello_refused(struct tl_core *core, const struct tl_error *error) {
    struct tl_core_session *session = &core->session;
    struct tl_failure older;
    if (is_from_older_server(error)) {
        tl_failure_set(
            &older, error->code,
            "the server at %s is older than this client, which is of Tideline " TL_VERSION
            ": upgrade the servers first, and until then use their release's program and library",
            core->link->address);
        error = &older.error;
    }
    if (error->code == TL_ERR_HOLD_LOST && session->id != 0 && !session->abandon_holds) {
        /* A release whose reply was lost may have let `since` pass, and must cost no other hold. */
        if (!tl_resume_state_remove_releasing(&session->resume_state)) {
            tl_resume_state_lose_holds(&session->resume_state);
            session->abandon_holds = true;
        }
        send_hello(core);
        return;
    }
    tl_core_disconnect(core, error->message, UINT64_MAX);
    if (error->code == TL_ERR_TIMEOUT ||
        (error->code == TL_ERR_LIMIT_EXCEEDED && tl_core_may_find_room(core))) {
        return;
    }
    if (error->code == TL_ERR_WENT_BACK) {
        tl_core_turn_away(core, error);
    } else if (session->id == 0 || error->code == TL_ERR_LIMIT_EXCEEDED) {
        tl_core_fail_all(core, &core->queue, error);
    } else if (session->resume_state.size == 0) {
        session->id = 0;
    } else {
        struct tl_failure failure;
        tl_failure_set(&failure, TL_ERR_SESSION_LOST,
                       "the session cannot be resumed, so open a new client: %s", error->message);
        lose_session(session);
        tl_core_fail_all(core, &core->queue, &failure.error);
    }
}

void tl_core_on_hello(struct tl_core *core, struct tl_core_request *request,
                      const struct tl_core_reply *reply, const struct tl_error *error) {
    int64_t sent_ns = request->sent_ns;
    tl_core_served(core, request);
    tl_core_request_free(core, request);
    if (error != NULL) {
        on_hello_refused(core, error);
        return;
    }
    const msgpack_object *id = tl_unpack_field(reply->result, "session");
    if (id == NULL || id->type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
        !tl_core_learn_identity(core, reply->result)) {
        tl_core_disconnect(core, "it does not speak Tideline's protocol", UINT64_MAX);
        return;
    }
    core->session.id = core->lease_ns > 0 ? id->via.u64 : 0;
    core->session.latest_token.session = id->via.u64;
    core->session.abandon_holds = false;
    core->session.trusted_until_ns = sent_ns + core->lease_ns;
    tl_core_set_members(core, reply->result);
    for (size_t i = 0; i < core->addresses.count; i++) {
        core->addresses.all[i].failures = 0;
    }
    core->search.full = 0;
    core->pulse.listed_ns = core->now_ns;
    core->phase = TL_CORE_READY;
    struct tl_core_call *call;
    TAILQ_FOREACH (call, &core->subscriptions, entry) {
        call->deadline_ns = TL_NEVER;
    }
}

static bool is_unrepeatable(const struct tl_core_request *request) {
    return request->effect == TL_EFFECT_UNREPEATABLE && !TAILQ_EMPTY(&request->calls);
}

static void take_back_requests(struct tl_core *core, uint64_t unseen_id) {
    struct tl_core_calls again = TAILQ_HEAD_INITIALIZER(again);
    struct tl_core_calls unknown = TAILQ_HEAD_INITIALIZER(unknown);
    struct tl_core_request *request;
    while ((request = core->requests) != NULL) {
        bool in_doubt = request->id < unseen_id;
        struct tl_core_calls *fate = in_doubt && is_unrepeatable(request) ? &unknown : &again;
        struct tl_core_call *call;
        while ((call = TAILQ_FIRST(&request->calls)) != NULL) {
            call->in_doubt |= in_doubt;
            tl_core_move(call, fate);
        }
        tl_core_request_free(core, request);
    }
    tl_core_requeue(core, &again);
    if (!TAILQ_EMPTY(&unknown)) {
        struct tl_failure failure;
        tl_failure_set(&failure, TL_ERR_UNAVAILABLE,
                       "the node was lost with the statement under way (%s): check whether it "
                       "took effect before running it again",
                       core->search.trouble);
        tl_core_fail_all(core, &unknown, &failure.error);
    }
}

bool tl_core_is_bound_to_link(const struct tl_core *core) {
    const struct tl_core_session *session = &core->session;
    return core->lease_ns == 0 && (session->has_settings || session->in_transaction ||
                                   session->resume_state.hold_count > 0);
}

/* A leased session takes its subscriptions to the next node. Any other asks for them anew. */
static void carry_session_over(struct tl_core *core) {
    struct tl_core_session *session = &core->session;
    tl_resume_state_discard(&session->resume_state);
    struct tl_core_call *call;
    TAILQ_FOREACH (call, &core->subscriptions, entry) {
        call->in_doubt = true;
        if (call->open_ended && call->deadline_ns == TL_NEVER) {
            tl_core_set_deadline(core, call, tl_add_clamped(core->now_ns, call->timeout_ns));
        }
    }
    if (core->lease_ns > 0) {
        return;
    }
    tl_core_requeue(core, &core->subscriptions);
    /* A new session numbers its holds afresh, so a repeated release could end another one. */
    bool releasing = false;
    TAILQ_FOREACH (call, &core->queue, entry) {
        releasing |= call->method == TL_CORE_RELEASE;
    }
    if (releasing || tl_core_is_bound_to_link(core)) {
        lose_session(session);
    }
}

void tl_core_disconnect(struct tl_core *core, const char *why, uint64_t unseen_id) {
    struct tl_core_address *address = tl_core_find_address(core, core->link->address);
    tl_core_note_trouble(core, address->text, why);
    tl_core_forget_findings(core);
    bool has_served = core->search.began_ns == TL_NEVER;
    address->failed_ns = has_served ? INT64_MIN : core->now_ns;
    /* The end of a session's link says nothing of the next, which may go through a balancer. */
    if (core->phase == TL_CORE_GREETING) {
        tl_core_set_finding(core, address, TL_CORE_DOWN);
    }
    core->link->dropped = true;
    core->link = NULL;
    if (core->phase != TL_CORE_CLOSED) {
        core->phase = TL_CORE_SEEKING;
    }
    tl_core_stop_pulse(core);
    take_back_requests(core, unseen_id);
    carry_session_over(core);
}

void tl_core_leave_leaderless(struct tl_core *core, uint64_t unseen_id) {
    struct tl_core_address *address = tl_core_find_address(core, core->link->address);
    tl_core_disconnect(core, "it has no leader", unseen_id);
    tl_core_set_finding(core, address, TL_CORE_LEADERLESS);
}

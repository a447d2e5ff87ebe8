/* Finds the leader, starts or resumes the session there, and leaves a node that no longer leads. */
#include <stdio.h>

#include "rpc/client/state.h"
#include "rpc/pack.h"

/* The pause after each round of all members. It doubles, and grows longest with no call waiting. */
#define PAUSE_MIN_NS (10 * TL_MILLISECOND_NS)
#define PAUSE_BUSY_MAX_NS (50 * TL_MILLISECOND_NS)
#define PAUSE_IDLE_MAX_NS (500 * TL_MILLISECOND_NS)

#define DRAIN_NS (250 * TL_MILLISECOND_NS)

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

static bool is_address(struct tl_str text) {
    return text.size > 0 && text.size < TL_ADDRESS_SIZE && !memchr(text.data, 0, text.size);
}

void tl_core_set_hint(struct tl_core *core, struct tl_str address) {
    if (is_address(address)) {
        snprintf(core->search.hint, sizeof core->search.hint, "%.*s", (int)address.size,
                 address.data);
    }
}

static void connect_to_next(struct tl_core *core) {
    struct tl_core_search *search = &core->search;
    const char *address = search->hint;
    search->hinted = address[0] != '\0';
    if (!search->hinted) {
        address = search->members[search->next_member++ % search->member_count];
    }
    core->link = tl_core_dial(core, address);
    snprintf(search->leader, sizeof search->leader, "%s", core->link->address);
    search->hint[0] = '\0';
    search->attempts++;
    send_hello(core);
}

const struct tl_error *tl_core_session_lost(struct tl_failure *failure) {
    tl_failure_set(failure, TL_ERR_SESSION_LOST,
                   "the session has ended, and its settings, temporary timelines and holds with "
                   "it: open a new client. A session with a lease outlives its connection");
    return &failure->error;
}

int64_t tl_core_seek(struct tl_core *core) {
    if (core->phase == TL_CORE_DRAINING) {
        if (core->now_ns < core->drained_ns) {
            return core->drained_ns;
        }
        tl_core_disconnect(core, "it is no longer the leader", UINT64_MAX);
    }
    if (core->session.lost) {
        struct tl_failure failure;
        tl_core_fail_all(core, &core->queue, tl_core_session_lost(&failure));
        tl_core_fail_all(core, &core->subscriptions, &failure.error);
        return TL_NEVER;
    }
    if (core->phase == TL_CORE_SEEKING) {
        tl_core_judge_strangers(core);
    }
    /* A new leader holds back compaction until a leased session returns, even an idle one. */
    bool busy = !TAILQ_EMPTY(&core->queue);
    if (core->phase != TL_CORE_SEEKING || (!busy && core->session.id == 0)) {
        return TL_NEVER;
    }
    struct tl_core_search *search = &core->search;
    if (search->attempts > search->member_count) {
        search->attempts = 0;
        search->paused_ns = core->now_ns;
        search->pause_ns = tl_min(tl_max(2 * search->pause_ns, PAUSE_MIN_NS), PAUSE_IDLE_MAX_NS);
    }
    int64_t longest_ns = busy ? PAUSE_BUSY_MAX_NS : core->lease_ns / 4;
    int64_t resume_ns = search->paused_ns + tl_min(search->pause_ns, longest_ns);
    if (core->now_ns < resume_ns) {
        return resume_ns;
    }
    connect_to_next(core);
    return TL_NEVER;
}

static bool is_member(const struct tl_core_search *search, struct tl_str address) {
    for (size_t i = 0; i < search->member_count; i++) {
        if (tl_str_is(address, search->members[i])) {
            return true;
        }
    }
    return false;
}

void tl_core_learn_members(struct tl_core *core, const msgpack_object *answer) {
    struct tl_core_search *search = &core->search;
    struct tl_str address;
    const msgpack_object *members = tl_unpack_field(answer, "members");
    if (members == NULL || members->type != MSGPACK_OBJECT_ARRAY) {
        return;
    }
    tl_core_sort_addresses(core, members);
    while (search->member_count > search->given_count) {
        free(search->members[--search->member_count]);
    }
    for (size_t i = 0; i < members->via.array.size && search->member_count < TL_CORE_MEMBERS_MAX;
         i++) {
        if (tl_unpack_str(&members->via.array.ptr[i], &address) && is_address(address) &&
            !is_member(search, address)) {
            search->members[search->member_count++] = tl_copy(address);
        }
    }
}

static void learn_cluster(struct tl_core *core, const msgpack_object *hello) {
    struct tl_core_search *search = &core->search;
    struct tl_str address;
    if (tl_unpack_str_field(hello, "leader", &address) && is_address(address)) {
        snprintf(search->leader, sizeof search->leader, "%.*s", (int)address.size, address.data);
    }
    tl_core_learn_members(core, hello);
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
    if (error->code == TL_ERR_TIMEOUT) {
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
    learn_cluster(core, reply->result);
    core->pulse.listed_ns = core->now_ns;
    core->phase = TL_CORE_READY;
    tl_core_look_first(core);
    struct tl_core_call *call;
    TAILQ_FOREACH (call, &core->subscriptions, entry) {
        call->deadline_ns = TL_NEVER;
    }
}

static bool is_unrepeatable(const struct tl_core_request *request) {
    return request->effect == TL_EFFECT_UNREPEATABLE && !TAILQ_EMPTY(&request->calls);
}

/* A node that takes no part says why, where one that awaits an election says to try again. */
static void note_obstacle(struct tl_core *core, const msgpack_object *error) {
    struct tl_core_search *search = &core->search;
    char message[sizeof search->obstacle];
    struct tl_str text;
    if (tl_unpack_str_field(error, "message", &text)) {
        snprintf(message, sizeof message, "%.*s", (int)text.size, text.data);
        if (strstr(message, "no leader that serves") != NULL &&
            strstr(message, "try again in a moment") == NULL) {
            memcpy(search->obstacle, message, strlen(message) + 1);
            search->obstacle_ns = core->now_ns;
        }
    }
}

void tl_core_on_step_down(struct tl_core *core, const struct tl_core_request *request,
                          const msgpack_object *error, bool refused) {
    const msgpack_object *details = tl_unpack_field(error, "details");
    struct tl_str address;
    if (details != NULL && tl_unpack_str_field(details, "leader", &address)) {
        tl_core_set_hint(core, address);
    }
    tl_resume_state_discard(&core->session.resume_state);
    if (refused) {
        note_obstacle(core, error);
        tl_core_disconnect(core, "it is not the leader", request->id);
        return;
    }
    /* A statement further on can be repeated if its answer turns out to be `not_leader`. */
    const struct tl_core_request *later = request->hh.next;
    while (later != NULL && !is_unrepeatable(later)) {
        later = later->hh.next;
    }
    if (later == NULL) {
        tl_core_disconnect(core, "it is no longer the leader", UINT64_MAX);
    } else if (core->phase != TL_CORE_DRAINING) {
        core->phase = TL_CORE_DRAINING;
        core->drained_ns = core->now_ns + DRAIN_NS;
    }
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
                       "the leader was lost with the statement under way (%s): check whether it "
                       "took effect before running it again",
                       core->search.trouble);
        tl_core_fail_all(core, &unknown, &failure.error);
    }
}

/* A leased session takes its subscriptions to the next leader. Any other asks for them anew. */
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
    bool has_holds = session->resume_state.hold_count > 0;
    TAILQ_FOREACH (call, &core->queue, entry) {
        has_holds |= call->method == TL_CORE_RELEASE;
    }
    if (session->has_settings || session->in_transaction || has_holds) {
        lose_session(session);
    }
}

void tl_core_disconnect(struct tl_core *core, const char *why, uint64_t unseen_id) {
    snprintf(core->search.trouble, sizeof core->search.trouble, "%.200s: %.300s",
             core->link->address, why);
    core->link->dropped = true;
    core->link = NULL;
    if (core->phase != TL_CORE_CLOSED) {
        core->phase = TL_CORE_SEEKING;
    }
    tl_core_heard(core);
    take_back_requests(core, unseen_id);
    carry_session_over(core);
}

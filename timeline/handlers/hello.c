/* `hello`, which opens or resumes a session. */
#include "timeline/catalog/account.h"
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/names.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/acquired.h"
#include "timeline/session/lease.h"
#include "timeline/session/resume_state.h"
#include "timeline/session/settings.h"
#include "timeline/session/timeline.h"
#include "timeline/session/wait.h"

/* Leases outlive connections, so the limit on those does not bound them. */
enum { LEASES_MAX = 200000 };

static bool check_room_for_lease(struct tl_call *call) {
    return HASH_COUNT(call->engine->leases) < LEASES_MAX
               ? tl_budget_check_session(call)
               : TL_REFUSE(
                     call, LIMIT_EXCEEDED,
                     "%d sessions have a lease; end sessions with bye rather than let them lapse",
                     LEASES_MAX);
}

/* `lease` is the one being resumed, or NULL for a new one. */
static void grant(struct tl_call *call, const struct tl_hello *hello, struct tl_lease *lease) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    if (lease == NULL) {
        lease = tl_lease_add(engine, (struct tl_lease_record){.id = session->id});
        lease->owner = tl_session_owner(session);
    }
    struct tl_session *former = tl_lease_hand_over(engine, lease, session);
    if (former != NULL) {
        former->superseded = true;
        tl_session_end(engine, former);
    }
    /* Never shorter than before: the client may still be counting on the earlier one. */
    lease->record.lease_ms = tl_max(lease->record.lease_ms, hello->lease_ms);
    lease->record.attempt = hello->attempt;
    lease->resumes_renew_until_ns = 0;
    tl_lease_renew(engine, lease);
    tl_journal_write(&engine->journal, &lease->row);

    tl_session_changed(session, TL_KEY_SETTINGS);
    tl_session_changed(session, TL_KEY_TRANSACTION);
    tl_references_changed(session);
}

/* For a session that had assets before it had a lease. */
static void cover_assets(struct tl_session *session) {
    for (struct tl_asset *asset = session->assets; asset != NULL; asset = asset->hh.next) {
        tl_session_changed(session, asset->key);
        const struct tl_read_hold *hold =
            asset->kind == TL_ASSET_HOLD       ? TL_OWNER(asset, struct tl_acquired, asset)->hold
            : asset->kind == TL_ASSET_TIMELINE ? TL_OWNER(asset, struct tl_timeline, asset)->hold
                                               : NULL;
        if (hold != NULL) {
            tl_lease_cover(session, hold->domain);
        }
    }
    if (session->transaction.phase == TL_TRANSACTION_FIXED) {
        tl_lease_cover(session, session->transaction.hold->domain);
    }
}

static void welcome(struct tl_call *call, const struct tl_hello *hello) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    if (hello->application.size > 0 &&
        (hello->session == 0 || session->settings.application == NULL)) {
        tl_settings_set_application(&session->settings, hello->application);
        tl_session_changed(session, TL_KEY_SETTINGS);
    }
    session->process = hello->process;
    session->keeps_position |= hello->has_seen;
    session->told_batch = 0;
    engine->reply.identity = &engine->counters.identity;
    engine->reply.shape = TL_SHAPE_WELCOME;
    engine->reply.number = session->id;
}

/* A resume builds the new session in slices, and takes the lease only in the last. Until then the
 * holds are protected as before: by the former session, or by the lease's absence. */
struct resume {
    struct tl_hello hello;
    struct tl_resume_origin origin;
    struct tl_restoration progress;
    struct tl_lease draft;
    bool failed; /* what it built is being taken apart, and then the answer is `fault` */
    struct tl_fault fault;
    struct tl_arena arena; /* for what it needs of the request after the first slice */
};

static bool refuse_carry(struct tl_call *call, const struct tl_hello *hello) {
    return TL_REFUSE(call, UNAVAILABLE,
                     "session %llu has ended, or goes on elsewhere; connect again",
                     (unsigned long long)hello->session);
}

/* A gateway gives its client's own latest attempt, so that the client can still make the next. */
static bool check_carry(struct tl_call *call, const struct tl_hello *hello,
                        const struct tl_lease *lease) {
    return (lease != NULL && tl_session_owns(call->session, lease->owner) &&
            hello->attempt == lease->record.attempt && hello->attempt >= lease->begun_attempt &&
            (lease->session == NULL || hello->carry > lease->session->carry)) ||
           refuse_carry(call, hello);
}

static bool check_claim(struct tl_call *call, const struct tl_hello *hello,
                        const struct tl_lease *lease) {
    if (!tl_session_owns(call->session, lease->owner)) {
        return TL_REFUSE(call, PERMISSION_DENIED, "session %llu is of another role",
                         (unsigned long long)hello->session);
    }
    uint64_t latest =
        lease->begun_attempt > hello->attempt ? lease->begun_attempt : lease->record.attempt;
    return hello->attempt > latest ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "session %llu has already been resumed by attempt %llu; use a higher one",
                     (unsigned long long)hello->session, (unsigned long long)latest);
}

static void take_lease(struct tl_call *call, struct resume *resume, struct tl_lease *lease) {
    struct tl_session *session = call->session;
    const struct tl_lease_record *draft = &resume->draft.record;
    grant(call, &resume->hello, lease);
    session->lease->record.losses += draft->losses;
    session->lease->record.everywhere |= draft->everywhere;
    for (size_t i = 0; i < draft->domain_count; i++) {
        const struct tl_domain *domain = tl_domain_find_id(call->engine, draft->domains[i]);
        if (domain != NULL) {
            tl_lease_cover(session, domain);
        }
    }
}

static void finish_resume(struct tl_call *call, const struct tl_hello *hello) {
    struct tl_session *session = call->session;
    /* The client may have released a hold with a higher number than any that it still has, so each
     * attempt has a range of keys to itself. */
    uint64_t unused =
        hello->next_key > hello->attempt << 32 ? hello->next_key : hello->attempt << 32;
    session->next_key = unused > session->next_key ? unused : session->next_key;
    session->resuming = NULL;
    session->carry = hello->carry;
    if (!TAILQ_EMPTY(&session->ready_watches)) {
        tl_session_flag(call->engine, session);
    }
    welcome(call, hello);
}

/* The budget does not count both it and the session that it takes over from, which may be NULL. */
static bool restore_beside(struct tl_call *call, struct resume *resume,
                           const struct tl_session *former) {
    struct tl_tally tally = former != NULL ? former->tally : (struct tl_tally){0};
    tl_tally_remove(tally.whole, tally.bytes);
    bool restored = tl_resume_state_restore(call, &resume->hello, &resume->progress);
    tl_tally_add(tally.whole, tally.bytes);
    return restored;
}

/* Its holds were kept meanwhile by the former session, or by an earlier leader's grace. */
static bool build_unleased(struct tl_call *call, struct resume *resume) {
    struct tl_engine *engine = call->engine;
    const struct tl_hello *hello = &resume->hello;
    struct tl_session *former = tl_session_find(engine, hello->session);
    if (hello->session > engine->last_session_id || tl_lease_find(engine, hello->session) != NULL ||
        (former != NULL && (former == call->session || former->account != call->session->account ||
                            former->carry >= hello->carry))) {
        return refuse_carry(call, hello);
    }
    bool restored = restore_beside(call, resume, former);
    if (restored && resume->progress.count == 0) {
        if (former != NULL) {
            former->superseded = true;
            tl_session_end(engine, former);
        }
        tl_session_set_id(call->session, hello->session);
        finish_resume(call, hello);
    }
    return restored;
}

/* Resumes that keep failing must not keep the lease alive, and compaction stopped, for ever. */
static void keep_for_resume(struct tl_engine *engine, struct tl_lease *lease, uint64_t attempt) {
    int64_t now_ns = engine->moment.monotonic_ns;
    lease->begun_attempt = attempt;
    if (lease->resumes_renew_until_ns == 0) {
        lease->resumes_renew_until_ns = now_ns + TL_LEASE_MS_MAX * TL_MILLISECOND_NS;
    }
    if (now_ns < lease->resumes_renew_until_ns) {
        tl_lease_renew(engine, lease);
    }
}

/* Each slice looks at the lease anew, since anything may have happened to it. */
static bool build_leased(struct tl_call *call, struct resume *resume) {
    struct tl_engine *engine = call->engine;
    const struct tl_hello *hello = &resume->hello;
    struct tl_lease *found = resume->origin.founded_ns == engine->counters.founded_ns
                                 ? tl_lease_find(engine, hello->session)
                                 : NULL;
    struct tl_lease *lease =
        found != NULL && found->record.losses < TL_LEASE_DROPPED ? found : NULL;
    bool entitled = hello->carry != 0 ? check_carry(call, hello, lease)
                                      : found == NULL || check_claim(call, hello, found);
    if (!entitled || (lease == NULL && !check_room_for_lease(call))) {
        return false;
    }
    resume->progress.holds_kept &= lease != NULL && resume->origin.losses >= lease->record.losses;
    resume->draft.record.lease_ms =
        tl_max(resume->hello.lease_ms, lease != NULL ? lease->record.lease_ms : 0);
    bool restored = restore_beside(call, resume, lease != NULL ? lease->session : NULL);
    if (restored && resume->progress.count == 0) {
        take_lease(call, resume, lease);
        finish_resume(call, hello);
        if (found != lease) {
            tl_lease_end(engine, found);
        }
    } else if (restored && lease != NULL) {
        keep_for_resume(engine, lease, resume->hello.attempt);
    }
    return restored;
}

/* As a handler, but the caller parks the request if it waits. */
static bool run_slice(struct tl_call *call, struct resume *resume) {
    struct tl_session *session = call->session;
    if (!resume->failed &&
        !(resume->hello.lease_ms != 0 ? build_leased : build_unleased)(call, resume)) {
        resume->failed = session->superseded = true;
        resume->fault = call->engine->fault;
    }
    if (resume->failed && tl_session_clear(call->engine, session)) {
        session->resuming = NULL;
        session->superseded = false;
        call->engine->fault = resume->fault;
        return false;
    }
    call->waits = session->resuming != NULL;
    return true;
}

static bool retry(struct tl_call *call, struct tl_wait *wait) {
    bool succeeded = run_slice(call, wait->kept);
    if (call->waits) {
        tl_wait_yield(call->engine, wait);
    }
    return succeeded;
}

static const char *describe(struct tl_engine *engine, struct tl_wait *wait) {
    (void)engine;
    (void)wait;
    return "the session to be restored; resume it on a new connection";
}

/* A session that is left half built loses its connection, and ends with that. */
static void end(struct tl_engine *engine, struct tl_wait *wait) {
    struct tl_session *session = wait->session;
    if (session->resuming != NULL) {
        session->resuming = NULL;
        session->superseded = session->expelled = true;
        tl_session_flag(engine, session);
    }
    tl_arena_free(&((struct resume *)wait->kept)->arena);
}

static void go_on_later(struct tl_call *call, struct resume *resume) {
    static const struct tl_wait_kind kind = {retry, describe, end};
    struct tl_restoration *progress = &resume->progress;
    size_t count = resume->failed ? 0 : progress->count;
    struct tl_resume_item *items = tl_arena_alloc(&resume->arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i].key = progress->items[i].key;
        items[i].bytes = tl_arena_copy(&resume->arena, progress->items[i].bytes);
    }
    progress->items = items;
    resume->hello.application = tl_arena_copy(&resume->arena, resume->hello.application);

    struct tl_wait *wait = tl_wait_begin(call, &kind, NULL);
    call->session->blocked = wait->blocks = true;
    wait->kept = resume;
    /* Not the statement_timeout that is being restored, which might rule out every attempt. */
    wait->timeout_ns = TL_LEASE_MS_MAX * TL_MILLISECOND_NS;
    tl_wait_yield(call->engine, wait);
}

static bool begin_resume(struct tl_call *call) {
    struct tl_session *session = call->session;
    const struct tl_hello *hello = call->request->hello;
    if (session->lease != NULL || session->assets != NULL || session->waits != NULL ||
        session->transaction.phase != TL_NO_TRANSACTION) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "resume in the first request of a new connection");
    }
    if ((hello->carry == 0 && (hello->lease_ms == 0 || hello->attempt == 0)) ||
        hello->attempt > UINT32_MAX / 2) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "resuming needs lease_ms, and an attempt from 1");
    }
    struct resume *resume = TL_NEW(struct resume);
    resume->hello = *hello;
    resume->origin = tl_resume_state_origin(hello);
    resume->progress =
        (struct tl_restoration){hello->resume_items, hello->resume_item_count, .holds_kept = true};
    resume->draft.record.lease_ms = hello->lease_ms;
    session->resuming = &resume->draft;
    bool succeeded = run_slice(call, resume);
    if (call->waits) {
        go_on_later(call, resume);
    } else {
        free(resume);
    }
    return succeeded;
}

/* A position in an ancestor's log says nothing of this one's. */
static bool check_cluster(struct tl_call *call) {
    const struct tl_hello *hello = call->request->hello;
    const struct tl_identity *identity = &call->engine->counters.identity;
    if (hello->cluster != 0 && hello->cluster != identity->id) {
        return tl_identity_check(identity, hello->cluster, &call->engine->fault);
    }
    return tl_epochs_check_seen(call, hello->seen);
}

bool tl_run_hello(struct tl_call *call) {
    struct tl_session *session = call->session;
    const struct tl_hello *hello = call->request->hello;
    if (!check_cluster(call) || (hello->application.size > 0 &&
                                 !tl_name_check(call, "an application", hello->application))) {
        return false;
    }
    if (hello->lease_ms > TL_LEASE_MS_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "lease_ms may be at most %d", TL_LEASE_MS_MAX);
    }
    if (hello->lease_ms != 0 && hello->lease_ms < TL_LEASE_MS_MIN) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "lease_ms must be at least %d", TL_LEASE_MS_MIN);
    }
    if (hello->session != 0) {
        return begin_resume(call);
    }
    if (hello->lease_ms != 0) {
        if (session->lease != NULL) {
            return TL_REFUSE(call, INVALID_ARGUMENT, "this session has a lease; ping renews it");
        }
        if (!check_room_for_lease(call)) {
            return false;
        }
        grant(call, hello, NULL);
        cover_assets(session);
    }
    welcome(call, hello);
    return true;
}

/* ALTER TIME DOMAIN … RESTART AT, and ALTER COLLECTION … REBUILT AT. */
#include "timeline/catalog/collection.h"
#include "timeline/handlers/define_collection.h"
#include "timeline/handlers/handlers.h"
#include "timeline/observe/recorder.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/owner.h"
#include "timeline/session/restart.h"
#include "timeline/session/wait.h"

/* The id is the one that the statement's fork gave, though another may have followed. */
static bool retry(struct tl_call *call, struct tl_wait *wait) {
    uint32_t id = *(uint32_t *)wait->kept;
    const struct tl_domain *domain = tl_domain_find_id(call->engine, id);
    call->waits = domain != NULL && domain->restart != NULL;
    if (call->waits) {
        tl_wait_park(wait, &domain->restart->waits, 0);
    } else {
        tl_table_int(tl_reply_table(call), id);
    }
    return true;
}

static const char *describe(struct tl_engine *engine, struct tl_wait *wait) {
    (void)engine;
    (void)wait;
    return "the restart to finish, which it will all the same";
}

static bool answer(struct tl_call *call, const struct tl_domain *domain) {
    static const struct tl_wait_kind kind = {retry, describe, NULL};
    tl_session_accept_forks(call->session, domain);
    if (domain->restart == NULL) {
        tl_table_int(tl_reply_table(call), domain->label.id);
        return true;
    }
    struct tl_wait *wait = tl_wait_begin(call, &kind, NULL);
    call->session->blocked = wait->blocks = true;
    wait->kept = TL_NEW(uint32_t);
    *(uint32_t *)wait->kept = domain->label.id;
    tl_wait_park(wait, &domain->restart->waits, 0);
    return true;
}

/* For a BRANCH that the domain has reached. */
static bool check_repeat(struct tl_call *call, const struct tl_domain *domain, int64_t at) {
    const struct tl_forks *forks = domain->forks;
    if (call->request->branch < forks->branch) {
        return TL_REFUSE(call, DOMAIN_MISMATCH,
                         "time domain \"%s\" has gone on to branch %lld, so branch %lld was "
                         "abandoned; follow the newer server, or leave BRANCH out to go back",
                         domain->label.name, (long long)forks->branch,
                         (long long)call->request->branch);
    }
    return at == tl_fork_latest(domain) ||
           TL_REFUSE(
               call, INVALID_ARGUMENT,
               "time domain \"%s\" was restarted for branch %lld at %s, not at %s; if this is "
               "another history with the same number, leave BRANCH out",
               domain->label.name, (long long)forks->branch,
               TL_PRINTED(domain, tl_fork_latest(domain)), TL_PRINTED(domain, at));
}

static bool resolve_fork(struct tl_call *call, struct tl_domain *domain, int64_t *at) {
    return tl_expr_resolve(call, call->request->time, tl_place_in(domain), at) &&
           ((*at >= 0 && *at < TL_NO_BOUND) ||
            TL_REFUSE(call, OUT_OF_RANGE, "no history can fork at that LSN"));
}

bool tl_run_restart_domain(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    struct tl_domain *domain = tl_domain_find(engine, request->name);
    if (domain == NULL || domain->dropping) {
        return tl_domain_get(call, request->name) != NULL;
    }
    if (!tl_access_check_domain(call, TL_MAY_MANAGE, domain) ||
        !tl_check_not_stale(call, tl_domain_referent(domain))) {
        return false;
    }
    if (domain->label.type.kind != TL_KIND_LSN) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "time domain \"%s\" (%s) issues its own timestamps, which never go back; "
                         "only a PG_LSN domain can be restarted",
                         domain->label.name, tl_type_name(domain->label.type).text);
    }
    int64_t at;
    if (!resolve_fork(call, domain, &at)) {
        return false;
    }
    if (request->branch != 0 && domain->forks != NULL && request->branch <= domain->forks->branch) {
        return check_repeat(call, domain, at) && answer(call, domain);
    }
    uint32_t id;
    if (!tl_domain_check_settled(call, domain) ||
        (request->branch == 0 && !tl_check_forks_known(call, domain)) ||
        !tl_domain_draw_id(call, &id)) {
        return false;
    }
    tl_journal_write(&engine->journal, &engine->counters.row);
    tl_restart_begin(engine, domain, id, at, request->branch);
    return answer(call, domain);
}

/* The fork took their holds back to itself, and their input will have no version below `ts`. */
static void lose_views_below(struct tl_engine *engine, const struct tl_collection *input,
                             int64_t ts) {
    struct tl_buf views = {0};
    for (uint32_t i = 0; i < input->target.pins.count; i++) {
        const struct tl_read_hold *hold = tl_target_pin(&input->target, i)->hold;
        if (hold->holder == TL_HOLDER_INPUTS && hold->ts < ts) {
            tl_buf_append(&views, &hold->owner, sizeof hold->owner);
        }
    }
    for (struct tl_collection *view; views.size > 0;) {
        tl_buf_take(&views, &view, sizeof view);
        tl_recorder_note_lost_inputs(engine, view->extras->inputs, TL_HOLD_FORKED);
        tl_collection_lose_inputs(engine, view, TL_HOLD_FORKED);
        tl_journal_write(&engine->journal, &view->row);
    }
    tl_buf_free(&views);
}

bool tl_run_rebuilt(struct tl_call *call) {
    struct tl_collection *collection = tl_collection_get(call, call->request->name);
    if (collection == NULL || !tl_access_check_collection(call, TL_MAY_ADVANCE, collection) ||
        !tl_owner_check_collection(call, collection) ||
        !tl_check_not_stale(call, tl_collection_referent(collection))) {
        return false;
    }
    bool inputs_lost = collection->inputs_loss != TL_HOLD_STANDS;
    if (!collection->unbuilt && inputs_lost) {
        return tl_rebuild_view(call, collection);
    }
    if (!collection->unbuilt) {
        tl_need(call->engine, collection->row.batch);
        call->engine->reply.notice =
            tl_arena_format(&call->engine->arena, "collection \"%s\" needs no rebuilding, skipping",
                            collection->name);
        return true;
    }
    struct tl_domain *domain = collection->domain;
    int64_t ts;
    if (!tl_expr_resolve(call, call->request->time,
                         (struct tl_place){domain, "collection", collection->name}, &ts) ||
        !tl_access_check_report(call, domain, ts) ||
        !tl_check_not_ahead(call, domain, "the timestamp", ts,
                            tl_min(tl_oracle_upper_limit(&domain->oracle), TL_NO_BOUND - 1))) {
        return false;
    }
    if (ts < collection->since) {
        return TL_REFUSE(
            call, INVALID_ARGUMENT,
            "collection \"%s\" must be rebuilt at %s or later, not at %s; let it catch "
            "up first",
            collection->name, TL_PRINTED(domain, collection->since), TL_PRINTED(domain, ts));
    }
    struct tl_targets inputs = {0};
    if (inputs_lost && !tl_view_plan_inputs(call, collection, ts, &inputs)) {
        return false;
    }
    lose_views_below(call->engine, collection, ts);
    tl_collection_rebuild(call->engine, collection, ts);
    if (inputs_lost) {
        tl_collection_set_inputs(call->engine, collection, inputs);
    }
    return true;
}

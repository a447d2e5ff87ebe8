/* FINISH WRITE, by timestamp or by token. */
#include "timeline/catalog/lost_write.h"
#include "timeline/catalog/names.h"
#include "timeline/handlers/handlers.h"
#include "timeline/handlers/open_write.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/owner.h"

/* Whether a write there could have been finished before. */
static bool could_be_repeat(struct tl_engine *engine, struct tl_domain *domain, int64_t first) {
    return domain->everything.tracked_count > 0 && first <= tl_domain_peek(engine, domain) &&
           (!tl_oracle_is_clock(&domain->oracle) || first > domain->oracle.now / 2);
}

static bool check_not_lost(struct tl_call *call, struct tl_domain *domain, int64_t first) {
    bool known = tl_lost_write_find(call->engine, domain, first) != NULL;
    return (!known && first > domain->lost_through) ||
           TL_REFUSE(
               call, HOLD_LOST,
               "the write at %s in time domain \"%s\" %s ended by WRITE TIMEOUT, DROP or a restore "
               "before it was finished, so readers may have passed it; do not count on it",
               tl_domain_printed_fully(call->engine, domain, first), domain->label.name,
               known ? "was" : "is so old that it may have been");
}

/* A timestamp that states no domain must not be taken in the session's if it was meant for another.
 * `found` is the write that is open at it in the session's, or NULL. */
static bool check_not_elsewhere(struct tl_call *call, struct tl_place place, int64_t first,
                                const struct tl_write *found) {
    struct tl_engine *engine = call->engine;
    uint64_t session = call->session->id;
    struct tl_domain *stated;
    if (!tl_expr_domain(call, call->request->time, &stated) || stated != NULL ||
        (found != NULL && found->record.session == session)) {
        return true;
    }
    bool makes_sense = found != NULL || could_be_repeat(engine, place.domain, first);
    for (struct tl_domain *other = engine->domains; other != NULL; other = other->hh.next) {
        const struct tl_write *write = tl_write_find(engine, other, first);
        if (found == NULL && other != place.domain &&
            tl_lost_write_find(engine, other, first) != NULL) {
            return check_not_lost(call, other, first);
        }
        if (write != NULL && (write->record.session == session || !makes_sense)) {
            return TL_REFUSE(
                call, DOMAIN_MISMATCH,
                "this session has no write open at %lld in its time domain \"%s\", but "
                "one is open in \"%s\"; to end that one, run FINISH WRITE %lld::%s",
                (long long)first, place.domain->label.name, other->label.name, (long long)first,
                tl_name_quoted(engine, tl_str_of(other->label.name)));
        }
    }
    return true;
}

/* No write is open at the timestamp. */
static bool check_repeat(struct tl_call *call, struct tl_domain *domain, int64_t first) {
    struct tl_engine *engine = call->engine;
    const char *printed = tl_domain_printed_fully(engine, domain, first);
    if (first > tl_domain_peek(engine, domain) || first < 1 ||
        (tl_oracle_is_clock(&domain->oracle) && first < domain->oracle.now / 2)) {
        return TL_REFUSE(
            call, UNKNOWN_OBJECT,
            "time domain \"%s\" has never been at %s, so no write began there; SHOW WRITES "
            "lists the open ones, and ::name states another time domain",
            domain->label.name, printed);
    }
    engine->reply.notice =
        tl_arena_format(&engine->arena,
                        "no write is open at %s in time domain \"%s\": it may be finished already, "
                        "and SHOW WRITES lists those that are",
                        printed, domain->label.name);
    return check_not_lost(call, domain, first);
}

/* A repeat of the statement would name another writer's write. */
static bool check_fixed(struct tl_call *call, const struct tl_time_expr *expr) {
    while (expr->inner != NULL) {
        expr = expr->inner;
    }
    return (expr->form != TL_TIME_TS && expr->form != TL_TIME_NOW) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "FINISH WRITE takes the timestamp that next_ts() gave, not ts() or now()");
}

/* A timestamp that states no domain is the session's. */
static bool find_by_time(struct tl_call *call, struct tl_write **write) {
    struct tl_place place;
    int64_t first;
    if (!check_fixed(call, call->request->time) ||
        !tl_expr_place(call, call->request->time, &place) ||
        !tl_expr_resolve(call, call->request->time, place, &first)) {
        return false;
    }
    *write = tl_write_find(call->engine, place.domain, first);
    return check_not_elsewhere(call, place, first, *write) &&
           (*write != NULL || check_repeat(call, place.domain, first));
}

static bool find_by_token(struct tl_call *call, struct tl_write **write) {
    *write = tl_write_find_by_token(call);
    struct tl_lost_write *lost =
        *write == NULL ? tl_lost_write_find_by_token(call->engine, tl_write_token_of(call)) : NULL;
    return lost == NULL || check_not_lost(call, lost->domain, lost->first);
}

/* Finishing twice succeeds, so that a client may repeat the call after losing its reply. */
bool tl_run_finish(struct tl_call *call) {
    struct tl_write *write = NULL;
    if (!(call->request->time != NULL ? find_by_time : find_by_token)(call, &write)) {
        return false;
    }
    for (size_t i = 0; write != NULL && i < write->item_count; i++) {
        const struct tl_collection *collection = write->items[i].collection;
        if (collection != NULL && (!tl_access_check_collection(call, TL_MAY_ADVANCE, collection) ||
                                   !tl_owner_check_collection(call, collection))) {
            return false;
        }
    }
    tl_write_inherit_token(call);
    tl_need_everything(call->engine);
    if (write == NULL) {
        /* Its successor may have undone the write, and ended it. */
        return tl_owner_check_not_replaced(call, NULL, NULL);
    }
    /* One that has left some of its collections ends on the rest all the same. */
    struct tl_domain *domain = tl_domain_find_id(call->engine, (uint32_t)write->record.domain_id);
    int64_t first = write->record.first;
    bool cut = write->record.cut;
    tl_write_finish(call->engine, write);
    return !cut || check_not_lost(call, domain, first);
}

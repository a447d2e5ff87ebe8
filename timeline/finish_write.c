/* FINISH WRITE, by timestamp or by token. */
#include "timeline/access.h"
#include "timeline/expr.h"
#include "timeline/handlers.h"
#include "timeline/names.h"
#include "timeline/write.h"

/* A bare integer that misses must not pass for a repeat when it was meant for another domain. */
static bool check_not_elsewhere(struct tl_call *call, struct tl_place place, int64_t first) {
    const struct tl_time_expr *expr = call->request->time;
    if (expr->form != TL_TIME_INTEGER || expr->cast.size > 0 ||
        place.domain != call->engine->built_in) {
        return true;
    }
    for (const struct tl_domain *other = call->engine->domains; other != NULL;
         other = other->hh.next) {
        if (tl_write_find(call->engine, other, first) != NULL) {
            return TL_REFUSE(call, DOMAIN_MISMATCH,
                             "no write is open at %lld in the session's time domain \"%s\", but "
                             "one is in \"%s\"; to end that one, run FINISH WRITE %lld::%s",
                             (long long)first, place.domain->label.name, other->label.name,
                             (long long)first,
                             tl_name_quoted(call->engine, tl_str_of(other->label.name)));
        }
    }
    return true;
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
    struct tl_domain *domain = place.domain;
    *write = tl_write_find(call->engine, domain, first);
    if (*write != NULL || !check_not_elsewhere(call, place, first)) {
        return *write != NULL;
    }
    const char *printed = tl_domain_printed_fully(call->engine, domain, first);
    call->engine->reply.notice =
        tl_arena_format(&call->engine->arena,
                        "no write is open at %s in time domain \"%s\": it may be finished or timed "
                        "out, and SHOW WRITES lists those that are",
                        printed, domain->label.name);
    return first <= tl_domain_peek(call->engine, domain) ||
           TL_REFUSE(call, UNKNOWN_OBJECT,
                     "time domain \"%s\" has not reached %s, so no write began there; SHOW WRITES "
                     "lists the open ones, and ::name states another time domain",
                     domain->label.name, printed);
}

/* Finishing twice succeeds, so that a client may repeat the call after losing its reply. */
bool tl_run_finish(struct tl_call *call) {
    struct tl_write *write = NULL;
    if (call->request->time == NULL) {
        write = tl_write_find_by_token(call);
    } else if (!find_by_time(call, &write)) {
        return false;
    }
    for (size_t i = 0; write != NULL && i < write->item_count; i++) {
        const struct tl_collection *collection = write->items[i].collection;
        if (collection != NULL && !tl_access_check_collection(call, TL_MAY_ADVANCE, collection)) {
            return false;
        }
    }
    if (write != NULL) {
        tl_write_finish(call->engine, write);
    }
    tl_need_everything(call->engine);
    return true;
}

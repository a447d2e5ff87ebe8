/* SELECT of a timestamp, of a comparison of two, and of a bare integer. */
#include "timeline/handlers/handlers.h"
#include "timeline/session/expr.h"

/* Of two that are compared, one that states no domain takes its partner's. */
static bool free_place(struct tl_call *call, struct tl_place *place) {
    const struct tl_request *request = call->request;
    struct tl_domain *stated;
    return tl_expr_domain(call, request->time, &stated) &&
           tl_expr_place(call,
                         stated == NULL && request->other != NULL ? request->other : request->time,
                         place);
}

bool tl_run_evaluate(struct tl_call *call) {
    struct tl_place place;
    int64_t ticks;
    if (!free_place(call, &place) || !tl_expr_resolve(call, call->request->time, place, &ticks)) {
        return false;
    }
    tl_need_domain(call->engine, place.domain);
    tl_reply_timestamp(call->engine, place.domain, ticks);
    return true;
}

bool tl_run_compare(struct tl_call *call) {
    struct tl_place place;
    struct tl_domain *stated;
    if (!free_place(call, &place) || !tl_expr_domain(call, call->request->other, &stated)) {
        return false;
    }
    struct tl_place other =
        stated != NULL && tl_domains_are_clocks(stated, place.domain) ? tl_place_in(stated) : place;
    int64_t left;
    int64_t right;
    if (!tl_expr_resolve(call, call->request->time, place, &left) ||
        !tl_expr_resolve(call, call->request->other, other, &right)) {
        return false;
    }
    tl_need_domain(call->engine, place.domain);
    tl_need_domain(call->engine, other.domain);
    int order = tl_time_order(place.domain->label.type, left, other.domain->label.type, right);
    int outcome = order < 0 ? TL_LESS : order > 0 ? TL_GREATER : TL_EQUAL;
    tl_table_bool(tl_reply_table(call), (call->request->comparison & outcome) != 0);
    return true;
}

bool tl_run_echo(struct tl_call *call) {
    tl_table_int(tl_reply_table(call), call->request->integer);
    return true;
}

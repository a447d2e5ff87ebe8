#include "timeline/handlers/advance.h"

#include "timeline/catalog/collection.h"
#include "timeline/catalog/write.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/owner.h"
#include "timeline/session/references.h"
#include "timeline/session/report.h"

struct move {
    struct tl_collection *collection;
    int64_t latest;
};

struct moves {
    struct move *items;
    size_t count;
};

bool tl_upper_resolve(struct tl_call *call, const struct tl_time_expr *expr, bool through,
                      struct tl_place place, int64_t *latest) {
    int64_t ticks;
    if (!tl_expr_resolve(call, expr, place, &ticks)) {
        return false;
    }
    if (ticks == (through ? INT64_MAX : INT64_MIN)) {
        return TL_REFUSE(call, OUT_OF_RANGE,
                         "that upper of collection \"%s\" is beyond the ticks of a timestamp; to "
                         "make it complete for all time, run CLOSE COLLECTION",
                         place.name);
    }
    *latest = through ? ticks : ticks - 1;
    tl_oracle_observe(&place.domain->oracle, call->engine->moment);
    return true;
}

static bool check_tracked(struct tl_call *call, const struct tl_report *report,
                          const struct tl_collection *collection) {
    if (report->upper.form != TL_TIME_ABSENT) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "collection \"%s\" has UPPER AUTO, so its upper follows its writes: "
                         "open one with SELECT next_ts() FOR, and end it with FINISH WRITE",
                         collection->target.name);
    }
    return tl_writes_check_none(call, collection, "");
}

static bool check_from(struct tl_call *call, const struct tl_time_expr *expr,
                       const struct tl_collection *collection, int64_t latest) {
    struct tl_engine *engine = call->engine;
    struct tl_domain *domain = collection->domain;
    int64_t from;
    if (tl_collection_is_constant(collection) || collection->extras->tracker != NULL) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "no one reports the upper of collection \"%s\", so it takes no FROM",
                         collection->name);
    }
    if (!tl_expr_resolve(call, expr, (struct tl_place){domain, "collection", collection->name},
                         &from)) {
        return false;
    }
    if (latest != TL_NO_BOUND && from > latest + 1) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "the upper of collection \"%s\" only rises, so it cannot go from %s to %s",
                         collection->name, TL_PRINTED(domain, from),
                         TL_PRINTED(domain, latest + 1));
    }
    struct tl_frontier_state state = tl_collection_state(engine, collection);
    if (!state.closed && state.upper == from) {
        return true;
    }
    tl_fault_set(&engine->fault, TL_FAULT_UPPER_MISMATCH,
                 "the upper of collection \"%s\" is %s, not %s", collection->name,
                 state.closed ? "closed" : tl_domain_printed_fully(engine, domain, state.upper),
                 tl_domain_printed_fully(engine, domain, from));
    engine->fault.earliest.collection = collection->name;
    engine->fault.earliest.domain_id = state.closed ? 0 : domain->label.id;
    engine->fault.earliest.ticks = state.upper;
    return false;
}

static bool plan(struct tl_call *call, const struct tl_report *report,
                 struct tl_collection *collection, struct moves *moves) {
    struct tl_domain *domain = collection->domain;
    struct tl_place place = {domain, "collection", collection->target.name};
    int64_t latest = TL_NO_BOUND;
    if (!tl_access_check_collection(call, TL_MAY_ADVANCE, collection) ||
        !tl_owner_check_collection(call, collection) ||
        !tl_collection_check_built(call, collection) ||
        (collection->extras->tracker != NULL && !check_tracked(call, report, collection))) {
        return false;
    }
    if (report->upper.form != TL_TIME_ABSENT) {
        if (tl_collection_is_constant(collection)) {
            return TL_REFUSE(call, INVALID_ARGUMENT,
                             "collection \"%s\" is constant, and has no upper to advance",
                             place.name);
        }
        if (!tl_upper_resolve(call, &report->upper, report->through, place, &latest) ||
            !tl_access_check_report(call, domain, latest) ||
            !tl_check_not_ahead(call, domain, "the upper", latest + 1,
                                tl_oracle_upper_limit(&domain->oracle))) {
            return false;
        }
    }
    if (!tl_refer(call, tl_collection_referent(collection)) ||
        !tl_collection_check_inputs_held(call, collection) ||
        (report->from != NULL && !check_from(call, report->from, collection, latest)) ||
        (latest == TL_NO_BOUND && !tl_check_forks_known(call, domain))) {
        return false;
    }
    if (moves->count == call->engine->limits.collections_per_call) {
        return TL_REFUSE(call, LIMIT_EXCEEDED,
                         "one call may advance at most %zu collections; split it, or raise "
                         "--max-collections-per-call",
                         moves->count);
    }
    moves->items =
        tl_arena_grow(&call->engine->arena, moves->items, moves->count, sizeof *moves->items);
    moves->items[moves->count++] = (struct move){collection, latest};
    return true;
}

bool tl_run_advance(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct moves moves = {0};
    for (size_t i = 0; i < call->request->report_count; i++) {
        const struct tl_report *report = &call->request->reports[i];
        struct tl_collections named;
        if (!tl_collections_get(call, (struct tl_names){&report->collection, 1}, &named)) {
            return false;
        }
        for (size_t j = 0; j < named.count; j++) {
            if (!plan(call, report, named.items[j], &moves)) {
                return false;
            }
        }
    }

    engine->reply.shape = TL_SHAPE_FRONTIERS;
    for (size_t i = 0; i < moves.count; i++) {
        struct move move = moves.items[i];
        if (move.collection->extras->tracker != NULL) {
            tl_collection_close_tracked(engine, move.collection);
        } else if (move.latest > move.collection->latest.value) {
            tl_collection_raise_latest(engine, move.collection, move.latest);
        } else if (move.latest < move.collection->latest.value) {
            tl_reply_add_frontier(engine, tl_collection_state(engine, move.collection));
        } else {
            tl_need(engine, move.collection->latest.batch);
        }
    }
    return true;
}

static void add_frontier(struct tl_call *call, struct tl_report_job *report,
                         struct tl_collection *collection) {
    (void)report;
    tl_reply_add_frontier(call->engine, collection->dropped
                                            ? tl_dropped_state(call->engine, collection->name)
                                            : tl_collection_state(call->engine, collection));
}

bool tl_run_frontiers(struct tl_call *call) {
    static const struct tl_report_kind kind = {.add = add_frontier, .of_frontiers = true};
    struct tl_collections collections;
    return tl_collections_get(call, call->request->names, &collections) &&
           tl_report_run(call, tl_report_new(call, &kind, &collections));
}

#include "timeline/catalog/named_hold.h"

#include "base/sabotage.h"
#include "timeline/catalog/domain.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/names.h"

void tl_named_hold_set_expiry(struct tl_engine *engine, struct tl_named_hold *named,
                              int64_t expires_ns) {
    named->expires_ns = expires_ns;
    tl_heap_set(&engine->expiries, &named->in_expiries, expires_ns);
}

struct tl_named_hold *tl_named_hold_add(struct tl_engine *engine, struct tl_str name,
                                        struct tl_str creator, struct tl_domain *domain,
                                        struct tl_targets targets, int64_t ts, int64_t expires_ns) {
    struct tl_named_hold *named = TL_NEW(struct tl_named_hold);
    named->name = tl_copy(name);
    named->creator = tl_copy(creator);
    named->row.kind = TL_ROW_HOLD;
    named->hold = tl_hold_place_read(engine, TL_HOLDER_NAMED, named, domain, targets, ts);
    named->hold->bytes += 2 * (TL_OBJECT_BYTES + name.size + creator.size);
    tl_hold_charge(named->hold, &domain->transient);
    tl_named_hold_set_expiry(engine, named, expires_ns);
    engine->tell.hold_changed(engine, named->hold);
    TL_ADD(engine->named_holds, named->name, named);
    return named;
}

void tl_named_hold_free(struct tl_engine *engine, struct tl_named_hold *named) {
    HASH_DEL(engine->named_holds, named);
    tl_heap_remove(tl_named_hold_is_lost(named) ? &engine->lost_holds : &engine->expiries,
                   &named->in_expiries);
    tl_hold_free(named->hold);
    free(named->name);
    free(named->creator);
    free(named->owner);
    free(named->role);
    free(named->application);
    free(named->address);
    free(named);
}

void tl_named_hold_drop(struct tl_engine *engine, struct tl_named_hold *named) {
    engine->tell.hold_ended(engine, named->hold, "dropped");
    if (!named->pending) {
        tl_journal_delete(&engine->journal, &named->row);
    }
    tl_named_hold_free(engine, named);
}

void tl_named_hold_changed(struct tl_engine *engine, struct tl_named_hold *named) {
    if (!named->pending) {
        tl_journal_write(&engine->journal, &named->row);
    }
    if (!tl_named_hold_is_lost(named)) {
        engine->tell.hold_changed(engine, named->hold);
    }
}

const char *tl_hold_loss_name(enum tl_hold_loss loss) {
    return loss == TL_HOLD_EXPIRED ? "expired" : loss == TL_HOLD_LAGGED ? "lagged" : "forked";
}

void tl_named_hold_mark_lost(struct tl_engine *engine, struct tl_named_hold *named,
                             enum tl_hold_loss loss) {
    struct tl_read_hold *hold = named->hold;
    engine->tell.hold_ended(engine, hold, tl_hold_loss_name(loss));
    /* The new one is on nothing, and in no budget. */
    named->hold = tl_hold_place(engine, TL_HOLDER_NAMED, named, hold->domain,
                                (struct tl_targets){0}, hold->ts);
    tl_hold_free(hold);
    named->loss = loss;
    tl_heap_remove(&engine->expiries, &named->in_expiries);
    tl_heap_set(&engine->lost_holds, &named->in_expiries, named->expires_ns);
}

void tl_named_hold_lose(struct tl_engine *engine, struct tl_named_hold *named,
                        enum tl_hold_loss loss) {
    tl_spend(engine, TL_ROW_WORK + named->hold->pin_count);
    engine->tell.hold_ended(engine, named->hold, tl_hold_loss_name(loss));
    if (named->pending || TL_SABOTAGED("lost_holds")) {
        tl_named_hold_drop(engine, named);
        return;
    }
    named->expires_ns = engine->served_ns;
    tl_named_hold_mark_lost(engine, named, loss);
    tl_journal_write(&engine->journal, &named->row);
    if (engine->lost_holds.count > TL_LOST_HOLDS_MAX) {
        tl_named_hold_drop(engine, TL_OWNER(engine->lost_holds.entries[0].node,
                                            struct tl_named_hold, in_expiries));
    }
}

size_t tl_named_hold_count(const struct tl_engine *engine) {
    return HASH_COUNT(engine->named_holds) - engine->lost_holds.count;
}

void tl_named_hold_make_durable(struct tl_engine *engine, struct tl_named_hold *named) {
    if (named != NULL && named->pending) {
        named->pending = false;
        tl_journal_write(&engine->journal, &named->row);
    }
}

struct tl_named_hold *tl_named_hold_find(struct tl_engine *engine, struct tl_str name) {
    struct tl_named_hold *named;
    TL_FIND(engine->named_holds, name, named);
    return named;
}

struct tl_named_hold *tl_named_hold_get(struct tl_call *call, struct tl_str name) {
    struct tl_named_hold *named = tl_named_hold_find(call->engine, name);
    if (named == NULL) {
        tl_name_unknown(call, "hold", "HOLD", name);
    } else if (!tl_domain_check_settled(call, named->hold->domain)) {
        return NULL;
    } else {
        tl_need(call->engine, named->row.batch);
    }
    return named;
}

bool tl_named_hold_check_whole(struct tl_call *call, const struct tl_named_hold *named,
                               const char *advice) {
    if (tl_named_hold_is_lost(named)) {
        return TL_REFUSE(
            call, HOLD_LOST,
            "hold \"%s\" was ended at %s, because %s, so what it kept may be compacted; %s",
            named->name, TL_PRINTED(named->hold->domain, named->hold->ts),
            named->loss == TL_HOLD_EXPIRED  ? "its TTL ran out"
            : named->loss == TL_HOLD_FORKED ? "its time domain was restarted below that"
                                            : "it fell further behind than its MAX HOLD LAG",
            advice);
    }
    return !named->broken || TL_REFUSE(call, HOLD_LOST,
                                       "another session dropped a collection of hold \"%s\" with "
                                       "CASCADE, so do not count on what was read under it; %s",
                                       named->name, advice);
}

void tl_named_holds_expire(struct tl_engine *engine) {
    struct tl_heap_node *node;
    while (!tl_slice_is_over(engine) &&
           (node = tl_heap_take(&engine->expiries, tl_min(engine->served_ns, TL_NEVER - 1))) !=
               NULL) {
        tl_named_hold_lose(engine, TL_OWNER(node, struct tl_named_hold, in_expiries),
                           TL_HOLD_EXPIRED);
    }
}

struct tl_referent tl_named_hold_referent(const struct tl_engine *engine,
                                          const struct tl_named_hold *named) {
    uint64_t batch = named->pending ? tl_journal_latest(&engine->journal) : named->row.batch;
    return (struct tl_referent){TL_HOLD_NAMES, named->name, named->id, batch};
}

#include "timeline/handlers/read.h"

#include "oracle/time/duration.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/write.h"
#include "timeline/handlers/begin.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/acquired.h"
#include "timeline/session/expr.h"
#include "timeline/session/settings.h"
#include "timeline/session/wait.h"

static void reply_selected(struct tl_engine *engine, const struct tl_domain *domain, int64_t ts,
                           bool ready) {
    tl_reply_timestamp(engine, domain, ts);
    engine->reply.shape = TL_SHAPE_SELECTION;
    engine->reply.ready = ready;
}

static void await_present(struct tl_engine *engine, struct tl_wait *wait) {
    wait->blocker = NULL;
    tl_wait_park(wait, &wait->domain->waits, wait->hold->ts);
    tl_domain_set_timer(engine, wait->domain);
}

/* Parks the wait on the first thing that it lacks. Returns false if it lacks nothing. */
static bool park(struct tl_engine *engine, struct tl_wait *wait) {
    const struct tl_read_hold *hold = wait->hold;
    for (; wait->satisfied < hold->pin_count; wait->satisfied++) {
        struct tl_target *target = hold->pins[wait->satisfied].target;
        if (tl_target_is_readable(engine, target, hold->ts)) {
            continue;
        }
        struct tl_collection *collection = tl_target_laggard(target, hold->ts, hold->newest);
        if (collection != NULL) {
            wait->blocker = collection;
            wait->blocked_by_write = collection->extras->tracker != NULL;
            tl_wait_park(wait, &tl_collection_own_extras(collection)->waits, hold->ts);
            return true;
        }
        if (tl_target_is_tracked(target) && tl_domain_present(engine, wait->domain) < hold->ts) {
            await_present(engine, wait); /* no write is in the way */
            return true;
        }
    }
    if (!wait->awaits_present || tl_domain_present(engine, wait->domain) >= hold->ts) {
        return false;
    }
    await_present(engine, wait);
    return true;
}

/* The named hold that a read is for. It goes by name and id, as it may be dropped meanwhile. */
struct awaited_hold {
    uint64_t id;
    char name[];
};

static void keep_hold(struct tl_wait *wait, const struct tl_named_hold *named) {
    size_t size = strlen(named->name) + 1;
    struct awaited_hold *awaited = wait->kept = tl_alloc(1, sizeof *awaited + size);
    awaited->id = named->id;
    memcpy(awaited->name, named->name, size);
}

/* Or NULL. */
static struct tl_named_hold *hold_of(struct tl_engine *engine, const struct tl_wait *wait) {
    const struct awaited_hold *awaited = wait->kept;
    struct tl_named_hold *named =
        awaited != NULL ? tl_named_hold_find(engine, tl_str_of(awaited->name)) : NULL;
    return named != NULL && named->id == awaited->id ? named : NULL;
}

static void end_read(struct tl_engine *engine, struct tl_wait *wait) {
    struct tl_named_hold *named = hold_of(engine, wait);
    if (named != NULL && named->pending && wait->ticket.kind == TL_REQUEST_CREATE_HOLD) {
        tl_named_hold_drop(engine, named);
    }
}

static bool retry_read(struct tl_call *call, struct tl_wait *wait) {
    struct tl_engine *engine = call->engine;
    call->waits = park(engine, wait);
    if (call->waits) {
        return true;
    }
    engine->tell.wait_ended(engine, wait, "ready");
    struct tl_named_hold *named = hold_of(engine, wait);
    if (named == NULL && wait->kept != NULL) {
        return TL_REFUSE(call, UNKNOWN_OBJECT,
                         "the hold was dropped, or passed its TTL or its MAX HOLD LAG, while this "
                         "request waited");
    }
    if (named != NULL && tl_named_hold_is_lost(named)) {
        return tl_named_hold_check_usable(call, named);
    }
    if (named != NULL) {
        tl_named_hold_make_durable(engine, named);
        tl_need(engine, named->row.batch);
    }
    reply_selected(engine, wait->domain, wait->hold->ts, true);
    if (wait->ticket.kind == TL_REQUEST_ACQUIRE) {
        engine->reply.number = tl_acquired_add(engine, call->session, 0, wait->hold);
        wait->hold = NULL;
    }
    return true;
}

static const char *describe_tracked(struct tl_engine *engine,
                                    const struct tl_collection *collection) {
    struct tl_domain *domain = collection->domain;
    const struct tl_write *write = tl_write_lowest(collection);
    return tl_arena_format(&engine->arena,
                           "the write at %s to collection \"%s\", which %s opened; its writer "
                           "must FINISH WRITE (SHOW WRITES tells whether it is orphaned), or you "
                           "can read with NOWAIT or at an earlier time (SET "
                           "transaction_isolation = serializable)",
                           tl_domain_printed_fully(engine, domain, write->record.first),
                           collection->target.name, write->record.holder);
}

static const char *describe_read(struct tl_engine *engine, struct tl_wait *wait) {
    struct tl_domain *domain = wait->domain;
    const struct tl_read_hold *hold = wait->hold;
    if (wait->satisfied == hold->pin_count) {
        return tl_arena_format(&engine->arena,
                               "the global timeline \"%s\" to reach %s (it is at %s); the "
                               "session's timeline is ahead of it, so wait, or SET another "
                               "timeline",
                               tl_domain_global_timeline(domain), TL_PRINTED(domain, hold->ts),
                               TL_PRINTED(domain, tl_domain_present(engine, domain)));
    }
    const struct tl_collection *collection = wait->blocker;
    if (collection == NULL) {
        return tl_arena_format(&engine->arena,
                               "the global timeline \"%s\" to reach %s (it is at %s), since a "
                               "write to collection \"%s\" may still begin below that; wait, or "
                               "read at an earlier time",
                               tl_domain_global_timeline(domain), TL_PRINTED(domain, hold->ts),
                               TL_PRINTED(domain, tl_domain_present(engine, domain)),
                               hold->pins[wait->satisfied].target->name);
    }
    if (collection->extras->tracker != NULL) {
        return describe_tracked(engine, collection);
    }
    return tl_arena_format(&engine->arena,
                           "the upper of collection \"%s\" to pass %s (it is %s); its owner must "
                           "ADVANCE COLLECTION, or you can read with NOWAIT or at an earlier time "
                           "(SET transaction_isolation = serializable)",
                           collection->target.name, TL_PRINTED(domain, hold->ts),
                           TL_PRINTED(domain, collection->latest.value + 1));
}

static const struct tl_wait_kind read_wait = {retry_read, describe_read, end_read};

/* `wait` has nothing of its own yet, or any more. */
static void await_selected(struct tl_call *call, struct tl_wait *wait,
                           const struct tl_selection *selection) {
    struct tl_engine *engine = call->engine;
    wait->kind = &read_wait;
    wait->domain = selection->domain;
    call->waits = true;
    wait->awaits_present = selection->awaits_present;
    if (selection->named != NULL) {
        keep_hold(wait, selection->named);
    }
    wait->hold = tl_hold_place_read(engine, TL_HOLDER_READ, wait, selection->domain,
                                    selection->targets, selection->ts);
    tl_hold_charge(wait->hold, &call->session->tally);
    bool parked = park(engine, wait);
    TL_ASSERT(parked);
}

void tl_read_await(struct tl_call *call, const struct tl_selection *selection) {
    await_selected(call, tl_wait_begin(call, &read_wait, selection->domain), selection);
}

/* A read that is answered at once needs no hold. Whatever shows a later `since` is made after
 * this reply and needs a later batch, so it is not sent before it. */
void tl_read_answer(struct tl_call *call, const struct tl_selection *selection, bool ready) {
    struct tl_engine *engine = call->engine;
    reply_selected(engine, selection->domain, selection->ts, ready);
    tl_named_hold_make_durable(engine, selection->named);
    if (call->request->ticket.kind == TL_REQUEST_ACQUIRE) {
        struct tl_read_hold *hold = tl_hold_place_read(
            engine, TL_HOLDER_ACQUIRE, NULL, selection->domain, selection->targets, selection->ts);
        engine->reply.number = tl_acquired_add(engine, call->session, 0, hold);
    }
}

/* The timeline of a transaction's first read is that of the whole transaction. */
static bool read_in_transaction(struct tl_call *call, const struct tl_selection *selection) {
    struct tl_session *session = call->session;
    bool first = session->transaction.phase == TL_TRANSACTION_OPEN;
    if (!tl_transaction_read(call, selection)) {
        return false;
    }
    if (first && tl_read_timeline(call->request).size > 0) {
        tl_settings_make_local(session);
        tl_settings_put_on(&session->settings, (struct tl_names){&call->request->name, 1},
                           &selection->timelines);
        tl_session_changed(session, TL_KEY_SETTINGS);
    }
    return true;
}

static bool try_read(struct tl_call *call, struct tl_wait *wait);

static bool retry_early(struct tl_call *call, struct tl_wait *wait) {
    /* The kept copy is freed if the read goes on to wait for a collection. */
    call->request = memcpy(tl_arena_alloc(&call->engine->arena, 1, sizeof *call->request),
                           wait->kept, sizeof *call->request);
    return try_read(call, wait);
}

static const char *describe_early(struct tl_engine *engine, struct tl_wait *wait) {
    const struct tl_request *request = wait->kept;
    struct tl_domain *domain = wait->domain;
    return tl_arena_format(
        &engine->arena, "the global timeline \"%s\" to reach AFTER %s (it is at %s)",
        tl_domain_global_timeline(domain), TL_PRINTED(domain, request->time->ticks),
        TL_PRINTED(domain, tl_domain_present(engine, domain)));
}

/* A read whose AFTER is ahead of G is run once G is there, so that a mistaken AFTER cannot push a
 * timeline to where its other readers would wait. */
static bool await_global_timeline(struct tl_call *call, struct tl_wait *wait,
                                  const struct tl_selection *selection) {
    static const struct tl_wait_kind kind = {retry_early, describe_early, NULL};
    if (call->request->no_wait) {
        return tl_refuse_early(call, selection->domain, selection->asked);
    }
    if (wait == NULL) {
        if (!tl_session_check_room(call)) {
            return false;
        }
        wait = tl_wait_begin(call, &kind, selection->domain);
        struct tl_request resolved = *call->request;
        resolved.time =
            &(struct tl_time_expr){TL_TIME_PAIR, wait->domain->label.id, .ticks = selection->asked};
        wait->kept = tl_request_copy(&resolved);
    }
    call->waits = true;
    tl_wait_park(wait, &wait->domain->waits, selection->asked);
    tl_domain_set_timer(call->engine, wait->domain);
    return true;
}

static bool try_read(struct tl_call *call, struct tl_wait *wait) {
    const struct tl_request *request = call->request;
    struct tl_selection selection;
    if (!tl_select(call, true, &selection)) {
        return false;
    }
    if (selection.early) {
        return await_global_timeline(call, wait, &selection);
    }
    bool ready = tl_selection_is_ready(call->engine, &selection);
    bool waits = !ready && !request->no_wait;
    bool keeps_a_hold = waits || request->ticket.kind == TL_REQUEST_ACQUIRE;
    if ((keeps_a_hold && !tl_session_check_room(call)) || !read_in_transaction(call, &selection)) {
        return false;
    }
    tl_selection_finalize(call->engine, &selection);
    if (!waits) {
        tl_read_answer(call, &selection, ready);
    } else if (wait == NULL) {
        tl_read_await(call, &selection);
    } else {
        free(wait->kept);
        wait->kept = NULL;
        await_selected(call, wait, &selection);
    }
    return true;
}

bool tl_run_read(struct tl_call *call) {
    return try_read(call, NULL);
}

bool tl_run_release(struct tl_call *call) {
    long long number = (long long)call->request->hold_id;
    struct tl_asset *asset = tl_session_find_asset(call->session, (uint64_t)number);
    if (asset == NULL || asset->kind != TL_ASSET_HOLD) {
        return TL_REFUSE(call, UNKNOWN_OBJECT,
                         "this session has no hold %lld; it was released, or is another session's",
                         number);
    }
    struct tl_acquired *acquired = TL_OWNER(asset, struct tl_acquired, asset);
    bool lost = acquired->lost || acquired->broken || tl_fork_abandons(acquired->hold);
    call->engine->tell.hold_ended(call->engine, acquired->hold, lost ? "lost" : "released");
    tl_acquired_free(call->engine, acquired);
    return !lost ||
           TL_REFUSE(call, HOLD_LOST,
                     "hold %lld was ended before its release: it was older than %s, its session "
                     "lapsed, one of its collections was dropped, or its time domain was "
                     "restarted; do not trust what was read under it",
                     number, tl_duration_print(call->engine->limits.session_hold_ns).text);
}

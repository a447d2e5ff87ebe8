/* CLAIM and UNCLAIM. */
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/owner.h"

struct subjects {
    struct tl_collections collections;
    struct tl_named_hold **holds;
    size_t hold_count;
};

static bool find_subjects(struct tl_call *call, enum tl_privilege privilege,
                          struct subjects *found) {
    struct tl_names names = call->request->names;
    struct tl_names holds = call->request->holds;
    *found = (struct subjects){
        .holds = tl_arena_alloc(&call->engine->arena, holds.count, sizeof(struct tl_named_hold *))};
    if (!tl_names_check_count(call, names.count + holds.count) ||
        (names.count > 0 && !tl_collections_get(call, names, &found->collections))) {
        return false;
    }
    for (size_t i = 0; i < found->collections.count; i++) {
        const struct tl_collection *collection = found->collections.items[i];
        if (!tl_access_check_collection(call, privilege, collection)) {
            return false;
        }
        if (tl_collection_is_constant(collection)) {
            return TL_REFUSE(call, INVALID_ARGUMENT,
                             "collection \"%s\" is constant, and has no owner", collection->name);
        }
    }
    for (size_t i = 0; i < holds.count; i++) {
        struct tl_named_hold *named = tl_named_hold_get(call, holds.items[i]);
        if (named == NULL || !tl_named_hold_check_access(call, named)) {
            return false;
        }
        found->holds[found->hold_count++] = named;
    }
    return true;
}

static bool check_room(struct tl_call *call, const struct subjects *subjects) {
    const struct tl_session *session = call->session;
    size_t limit = call->engine->limits.session_objects;
    size_t count = HASH_COUNT(session->assets);
    for (size_t i = 0; i < subjects->collections.count; i++) {
        count += !tl_owned_find(session, false, tl_str_of(subjects->collections.items[i]->name));
    }
    for (size_t i = 0; i < subjects->hold_count; i++) {
        count += !tl_owned_find(session, true, tl_str_of(subjects->holds[i]->name));
    }
    return count <= limit
               ? tl_budget_check_session(call)
               : TL_REFUSE(call, LIMIT_EXCEEDED,
                           "a session may have at most %zu claims, holds, watches and temporary "
                           "timelines; claim fewer, or raise --max-session-objects",
                           limit);
}

/* A new owner starts afresh, so it may go on with an object that was made anew. */
static void tell_session(struct tl_call *call, struct tl_referent object, uint64_t epoch) {
    struct tl_session *session = call->session;
    struct tl_str name = tl_str_of(object.name);
    bool is_hold = object.space == TL_HOLD_NAMES;
    if (epoch == 0) {
        tl_owned_free(session, tl_owned_find(session, is_hold, name));
        return;
    }
    tl_owned_add(session, 0, is_hold, name, epoch, session->transaction.phase != TL_NO_TRANSACTION);
    if (!tl_session_knows(session, object)) {
        tl_forget_name(session, object.space, name);
    }
}

/* An epoch of 0 leaves them without an owner. */
static void assign(struct tl_call *call, const struct subjects *subjects, uint64_t epoch) {
    struct tl_engine *engine = call->engine;
    struct tl_claim claim = {epoch, epoch != 0 ? call->session->id : 0, engine->journal.open};
    for (size_t i = 0; i < subjects->collections.count; i++) {
        struct tl_collection *collection = subjects->collections.items[i];
        tl_collection_set_claim(collection, claim);
        tl_journal_write(&engine->journal, &collection->row);
        tell_session(call, tl_collection_referent(collection), epoch);
    }
    for (size_t i = 0; i < subjects->hold_count; i++) {
        struct tl_named_hold *named = subjects->holds[i];
        named->claim = claim;
        tl_named_hold_make_durable(engine, named);
        tl_journal_write(&engine->journal, &named->row);
        tell_session(call, tl_named_hold_referent(engine, named), epoch);
    }
}

bool tl_run_claim(struct tl_call *call) {
    struct subjects subjects;
    if (!find_subjects(call, TL_MAY_ADVANCE, &subjects) || !check_room(call, &subjects)) {
        return false;
    }
    uint64_t epoch = tl_claim_new_epoch(call->engine);
    assign(call, &subjects, epoch);
    if (call->request->ticket.statement) {
        tl_table_int(tl_reply_table(call), (int64_t)epoch);
    } else {
        call->engine->reply.shape = TL_SHAPE_NUMBER;
    }
    call->engine->reply.number = epoch;
    return true;
}

/* A call without an epoch is an operator's. One with an epoch must not end its successor's claim.
 */
static bool check_still_owned(struct tl_call *call, const struct subjects *subjects) {
    for (size_t i = 0; i < subjects->collections.count; i++) {
        const struct tl_collection *collection = subjects->collections.items[i];
        if (tl_owner_epoch(call, false, collection->name) != 0 &&
            !tl_owner_check_collection(call, collection)) {
            return false;
        }
    }
    for (size_t i = 0; i < subjects->hold_count; i++) {
        const struct tl_named_hold *named = subjects->holds[i];
        if (tl_owner_epoch(call, true, named->name) != 0 && !tl_owner_check_hold(call, named)) {
            return false;
        }
    }
    return true;
}

bool tl_run_unclaim(struct tl_call *call) {
    struct subjects subjects;
    if (!find_subjects(call, TL_MAY_MANAGE, &subjects) || !check_still_owned(call, &subjects)) {
        return false;
    }
    assign(call, &subjects, 0);
    return true;
}

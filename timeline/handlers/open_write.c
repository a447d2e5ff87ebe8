#include "timeline/handlers/open_write.h"

#include "timeline/catalog/token_heir.h"
#include "timeline/session/access.h"
#include "timeline/session/session.h"

/* Writes outlive sessions, so the limits on those do not bound them. */
enum { WRITTEN_MAX = 1000000 };

struct tl_write_token tl_write_token_of(const struct tl_call *call) {
    struct tl_write_token token = call->request->token;
    if (token.number != 0 && token.session == 0) {
        token.session = call->session->id;
    }
    return token;
}

struct tl_write *tl_write_find_by_token(struct tl_call *call) {
    struct tl_write_token token = tl_write_token_of(call);
    struct tl_write *write;
    HASH_FIND(by_token, call->engine->writes_by_token, &token, sizeof token, write);
    return write;
}

void tl_write_inherit_token(struct tl_call *call) {
    if (tl_access_may_use_token(call, call->request->token.session)) {
        tl_token_inherit(call->engine, tl_write_token_of(call), call->session->id);
    }
}

static bool check_token_is_kept(struct tl_call *call) {
    return !tl_token_has_passed_on(call->engine, tl_write_token_of(call), call->session->id) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "a later session has repeated or finished the write of this token; use a new "
                     "token for each write");
}

static bool check_writable(struct tl_call *call, const struct tl_collection *collection) {
    if (collection->tracker != NULL) {
        return true;
    }
    if (tl_collection_is_closed(collection)) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "collection \"%s\" is %s, and takes no write",
                         collection->target.name,
                         tl_collection_is_constant(collection) ? "constant" : "closed");
    }
    return TL_REFUSE(call, INVALID_ARGUMENT,
                     "collection \"%s\" was not created with UPPER AUTO, so its writes are not "
                     "tracked: take a plain next_ts(), and report its upper with ADVANCE "
                     "COLLECTION",
                     collection->target.name);
}

/* A write that a collection has timed out no longer is what a repeat asks for. */
static bool is_same(struct tl_write_plan *plan, int64_t count) {
    const struct tl_write *write = plan->repeated;
    tl_targets_settle(&plan->targets);
    if (write->record.count != count || write->open_count != plan->targets.count) {
        return false;
    }
    size_t matched = 0;
    for (size_t i = 0; i < write->item_count; i++) {
        const struct tl_collection *collection = write->items[i].collection;
        if (collection != NULL && &collection->target != plan->targets.items[matched++]) {
            return false;
        }
    }
    return true;
}

bool tl_write_plan(struct tl_call *call, struct tl_write_plan *plan) {
    struct tl_collections collections;
    if (!tl_collections_get(call, call->request->names, &collections)) {
        return false;
    }
    for (size_t i = 0; i < collections.count; i++) {
        if (!check_writable(call, collections.items[i]) ||
            !tl_refer(call, tl_collection_referent(collections.items[i]))) {
            return false;
        }
    }
    if (!tl_collections_bounding(call, collections, &plan->targets, &plan->domain) ||
        !tl_refer_to_domain(call, plan->domain) ||
        !tl_access_check_each(call, TL_MAY_ADVANCE, plan->targets)) {
        return false;
    }
    plan->repeated = tl_write_find_by_token(call);
    if (plan->repeated == NULL) {
        if (!tl_access_check_token(call, call->request->token.session) ||
            !check_token_is_kept(call) ||

            !tl_budget_check_catalog(call, &plan->domain->transient)) {
            return false;
        }
        return plan->domain->written_count + plan->targets.count <= WRITTEN_MAX ||
               TL_REFUSE(call, LIMIT_EXCEEDED,
                         "the open writes of a time domain may list %d collections in all; FINISH "
                         "WRITE the orphans in "
                         "SHOW WRITES",
                         WRITTEN_MAX);
    }
    tl_need(call->engine, plan->repeated->row.batch);
    return is_same(plan, call->request->count) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "this token belongs to the open write at %lld, whose count or collections "
                     "differ; use a new token for each write",
                     (long long)plan->repeated->record.first);
}

void tl_write_adopt(struct tl_call *call, struct tl_write *write) {
    tl_write_inherit_token(call);
    if (write->record.session != call->session->id &&
        !tl_token_has_passed_on(call->engine, write->record.token, call->session->id)) {
        write->record.session = call->session->id;
        free(write->record.holder);
        write->record.holder = tl_copy(tl_str_of(tl_session_label(call->engine, call->session)));
        tl_journal_write(&call->engine->journal, &write->row);
    }
}

void tl_write_open(struct tl_call *call, const struct tl_write_plan *plan, int64_t first) {
    struct tl_engine *engine = call->engine;
    tl_write_inherit_token(call);
    struct tl_write_record record = {
        .domain_id = plan->domain->label.id,
        .first = first,
        .count = call->request->count,
        .opened_ns = engine->now_ns,
        .served_ns = engine->served_ns,
        .session = call->session->id,
        .token = tl_write_token_of(call),
        .holder = tl_copy(tl_str_of(tl_session_label(engine, call->session)))};
    tl_journal_write(&engine->journal, &tl_write_add(engine, record, plan->targets)->row);
}

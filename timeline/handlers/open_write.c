#include "timeline/handlers/open_write.h"

#include "base/characters.h"
#include "timeline/catalog/account.h"
#include "timeline/catalog/token_heir.h"
#include "timeline/session/access.h"
#include "timeline/session/owner.h"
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
    if (collection->extras->tracker != NULL) {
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

static struct tl_write_name name_of(const struct tl_call *call, struct tl_domain *domain) {
    const char *role = tl_session_role(call->session);
    struct tl_write_name name = {domain, tl_str_of(role != NULL ? role : ""), 0,
                                 call->request->token_text};
    const struct tl_account *account = tl_account_find(call->engine, name.role);
    name.incarnation = account != NULL ? account->last_earlier_session : 0;
    return name;
}

/* The names count as they are written, in any order, so a repeat does not depend on what a schema
 * has gained since. */
static uint64_t hash_arguments(const struct tl_request *request) {
    uint64_t sum = 0;
    for (size_t i = 0; i < request->names.count; i++) {
        sum += tl_hash64(request->names.items[i].data, request->names.items[i].size,
                         tl_hash_number((uint64_t)request->count));
    }
    return tl_hash64(request->name.data, request->name.size, sum);
}

static bool recall_by_text(struct tl_call *call, struct tl_write_plan *plan) {
    struct tl_str text = call->request->token_text;
    if (text.size == 0 || text.size > TL_TOKEN_SIZE_MAX || !tl_utf8_valid(text) ||
        memchr(text.data, 0, text.size) != NULL) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "a token is 1 to %d bytes of UTF-8, without NUL",
                         TL_TOKEN_SIZE_MAX);
    }
    const struct tl_named_write *named =
        tl_named_write_find(call->engine, name_of(call, plan->domain));
    if (named == NULL) {
        plan->phase = TL_PHASE_OPEN;
        return tl_budget_check_catalog(call, &plan->domain->tokens);
    }
    tl_need(call->engine, named->row.batch);
    plan->first = named->first;
    plan->repeated = named->write;
    plan->phase = tl_named_write_phase(named);
    return named->arguments == hash_arguments(call->request) ||
           TL_REFUSE(
               call, INVALID_ARGUMENT,
               "this token belongs to the write at %lld, whose count, timeline or collections "
               "differ; use a new token for each write",
               (long long)named->first);
}

static bool recall_by_number(struct tl_call *call, struct tl_write_plan *plan) {
    plan->repeated = tl_write_find_by_token(call);
    if (plan->repeated == NULL) {
        return tl_access_check_token(call, call->request->token.session) &&
               check_token_is_kept(call);
    }
    plan->first = plan->repeated->record.first;
    return is_same(plan, call->request->count) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "this token belongs to the open write at %lld, whose count or collections "
                     "differ; use a new token for each write",
                     (long long)plan->first);
}

static bool check_each_writable(struct tl_call *call, struct tl_collections collections) {
    for (size_t i = 0; i < collections.count; i++) {
        if (!check_writable(call, collections.items[i])) {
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
        /* One that is closed may have been open for the first call under this token. */
        bool may_be_repeat =
            call->request->ticket.extended && !tl_collection_is_constant(collections.items[i]);
        if ((!may_be_repeat && !check_writable(call, collections.items[i])) ||
            !tl_owner_check_collection(call, collections.items[i]) ||
            !tl_refer(call, tl_collection_referent(collections.items[i]))) {
            return false;
        }
    }
    if (!tl_collections_bounding(call, collections, &plan->targets, &plan->domain) ||
        !tl_refer_to_domain(call, plan->domain) ||
        !tl_access_check_each(call, TL_MAY_ADVANCE, plan->targets) ||
        !(call->request->ticket.extended ? recall_by_text : recall_by_number)(call, plan)) {
        return false;
    }
    if (plan->repeated != NULL) {
        tl_need(call->engine, plan->repeated->row.batch);
    }
    if (plan->first != 0) {
        return true;
    }
    return check_each_writable(call, collections) &&
           tl_budget_check_catalog(call, &plan->domain->transient) &&
           (plan->domain->written_count + plan->targets.count <= WRITTEN_MAX ||
            TL_REFUSE(call, LIMIT_EXCEEDED,
                      "the open writes of a time domain may list %d collections in all; FINISH "
                      "WRITE the orphans in SHOW WRITES",
                      WRITTEN_MAX));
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
    struct tl_write *write = tl_write_add(engine, record, plan->targets);
    tl_journal_write(&engine->journal, &write->row);
    if (call->request->ticket.extended) {
        tl_named_write_open(engine, name_of(call, plan->domain), hash_arguments(call->request),
                            write);
    }
}

#include "timeline/session/owner.h"

#include "base/sabotage.h"
#include "timeline/catalog/scope.h"

struct tl_owned *tl_owned_find(const struct tl_session *session, bool is_hold, struct tl_str name) {
    struct tl_owned *table = is_hold ? session->claimed_holds : session->claimed_collections;
    struct tl_owned *owned;
    TL_FIND(table, name, owned);
    return owned;
}

static struct tl_owned **table_of(struct tl_session *session, const struct tl_owned *owned) {
    return owned->is_hold ? &session->claimed_holds : &session->claimed_collections;
}

void tl_owned_add(struct tl_session *session, uint64_t key, bool is_hold, struct tl_str name,
                  uint64_t epoch, bool local) {
    tl_owned_free(session, tl_owned_find(session, is_hold, name));
    struct tl_owned *owned = tl_alloc(1, sizeof *owned + name.size + 1);
    memcpy(owned->name, name.data, name.size);
    owned->epoch = epoch;
    owned->is_hold = is_hold;
    owned->local = local;
    if (local) {
        LIST_INSERT_HEAD(&session->transaction.claims, owned, in_transaction);
    }
    struct tl_owned **table = table_of(session, owned);
    TL_ADD(*table, owned->name, owned);
    tl_session_add_asset(session, &owned->asset, TL_ASSET_CLAIM, key);
}

void tl_owned_free(struct tl_session *session, struct tl_owned *owned) {
    if (owned == NULL) {
        return;
    }
    if (owned->local) {
        LIST_REMOVE(owned, in_transaction);
    }
    struct tl_owned **table = table_of(session, owned);
    TL_ASSERT(*table != NULL);
    HASH_DEL(*table, owned);
    tl_session_remove_asset(session, &owned->asset);
    free(owned);
}

void tl_owned_free_in(struct tl_session *session, const struct tl_domain *domain) {
    struct tl_owned *owned;
    struct tl_owned *next;
    HASH_ITER (hh, session->claimed_collections, owned, next) {
        const struct tl_collection *collection =
            tl_collection_find(session->engine, tl_str_of(owned->name));
        if (collection != NULL && collection->domain == domain) {
            tl_owned_free(session, owned);
        }
    }
    HASH_ITER (hh, session->claimed_holds, owned, next) {
        const struct tl_named_hold *named =
            tl_named_hold_find(session->engine, tl_str_of(owned->name));
        if (named != NULL && named->hold->domain == domain) {
            tl_owned_free(session, owned);
        }
    }
}

void tl_owned_write(const struct tl_owned *owned, struct tl_buf *out) {
    tl_put_uint(out, owned->is_hold);
    tl_put_bytes(out, tl_str_of(owned->name));
    tl_put_uint(out, owned->epoch);
    tl_put_uint(out, owned->local);
}

void tl_owned_read(struct tl_session *session, struct tl_reader *in, uint64_t key) {
    bool is_hold = tl_get_bool(in);
    struct tl_str name = tl_get_name(in);
    uint64_t epoch = tl_get_bounded(in, INT64_MAX);
    bool local = tl_get_bool(in);
    in->failed = in->failed || epoch == 0 || tl_owned_find(session, is_hold, name) != NULL;
    if (!in->failed) {
        tl_owned_add(session, key, is_hold, name, epoch, local);
    }
}

/* `epoch` is the call's, or 0. */
static bool check_epoch(struct tl_call *call, const char *kind, const char *name,
                        const struct tl_claim *claim, const struct tl_domain *domain,
                        unsigned long long epoch) {
    bool stands = tl_claim_stands(claim, domain);
    tl_need(call->engine, claim->batch);
    if ((epoch == claim->epoch && (stands || epoch == 0)) || TL_SABOTAGED("fencing")) {
        return true;
    }
    if (claim->epoch == 0) {
        return TL_REFUSE(call, FENCED,
                         "%s \"%s\" is not claimed under epoch %llu or any other: it may have been "
                         "unclaimed, made anew or restored; its next owner must CLAIM it",
                         kind, name, epoch);
    }
    if (!stands) {
        return TL_REFUSE(call, FENCED,
                         "the claim of %s \"%s\" was ended by a restore or a restart of its time "
                         "domain; its next owner must CLAIM it",
                         kind, name);
    }
    return TL_REFUSE(
        call, FENCED, "%s \"%s\" was claimed by session %llu under epoch %llu, and %s", kind, name,
        (unsigned long long)claim->session, (unsigned long long)claim->epoch,
        epoch != 0 ? tl_arena_format(&call->engine->arena, "this call is under epoch %llu", epoch)
                   : "this call has none; give EPOCH, or take it over with CLAIM");
}

uint64_t tl_owner_epoch(const struct tl_call *call, bool is_hold, const char *name) {
    if (call->request->epoch != 0) {
        return call->request->epoch;
    }
    const struct tl_owned *owned = tl_owned_find(call->session, is_hold, tl_str_of(name));
    return owned != NULL ? owned->epoch : 0;
}

/* An epoch tells an object from an earlier one of its name, which is all that a pooled connection
 * may have known. */
static bool vouch_for(struct tl_call *call, struct tl_referent object) {
    if (call->request->epoch != 0 && !tl_session_knows(call->session, object)) {
        tl_forget_name(call->session, object.space, tl_str_of(object.name));
    }
    return true;
}

bool tl_owner_check_collection(struct tl_call *call, const struct tl_collection *collection) {
    return check_epoch(call, "collection", collection->name, &collection->extras->claim,
                       collection->domain, tl_owner_epoch(call, false, collection->name)) &&
           vouch_for(call, tl_collection_referent(collection));
}

bool tl_owner_check_hold(struct tl_call *call, const struct tl_named_hold *named) {
    return check_epoch(call, "hold", named->name, &named->claim, named->hold->domain,
                       tl_owner_epoch(call, true, named->name)) &&
           vouch_for(call, tl_named_hold_referent(call->engine, named));
}

static bool check_stated(struct tl_call *call, const struct tl_domain *a,
                         const struct tl_domain *b) {
    uint64_t epoch = call->request->epoch;
    bool found = a != NULL && (tl_domain_has_epoch(a, epoch) || tl_domain_has_epoch(b, epoch));
    for (const struct tl_domain *any = call->engine->domains; a == NULL && any != NULL;
         any = any->hh.next) {
        found |= tl_domain_has_epoch(any, epoch);
    }
    tl_need_everything(call->engine);
    if (found && a != NULL &&
        (epoch <= a->claims_ended_through || epoch <= b->claims_ended_through)) {
        return TL_REFUSE(call, FENCED,
                         "time domain \"%s\" was restarted after epoch %llu began, so this call "
                         "may be of the history that was abandoned; its next owner must CLAIM anew",
                         (epoch <= a->claims_ended_through ? a : b)->label.name,
                         (unsigned long long)epoch);
    }
    return found || TL_SABOTAGED("fencing") ||
           TL_REFUSE(call, FENCED,
                     "no collection in this call's time domains is claimed under epoch %llu; SHOW "
                     "COLLECTIONS lists their owners",
                     (unsigned long long)epoch);
}

bool tl_owner_check_not_replaced(struct tl_call *call, const struct tl_domain *a,
                                 const struct tl_domain *b) {
    if (call->request->epoch != 0) {
        return check_stated(call, a, b);
    }
    for (const struct tl_owned *owned = call->session->claimed_collections; owned != NULL;
         owned = owned->hh.next) {
        const struct tl_collection *collection =
            tl_collection_find(call->engine, tl_str_of(owned->name));
        if (collection == NULL) {
            return TL_REFUSE(call, FENCED,
                             "collection \"%s\", which this session claimed under epoch %llu, was "
                             "dropped by another",
                             owned->name, (unsigned long long)owned->epoch);
        }
        if (!tl_owner_check_collection(call, collection)) {
            return false;
        }
    }
    return true;
}

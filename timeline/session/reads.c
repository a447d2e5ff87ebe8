#include "timeline/session/reads.h"

#include "timeline/catalog/collection.h"
#include "timeline/catalog/domain.h"

struct tl_reads *tl_reads_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                              struct tl_domain *domain, struct tl_targets collections) {
    struct tl_transaction *transaction = &session->transaction;
    struct tl_targets unread = {0};
    for (size_t i = 0; i < collections.count; i++) {
        struct tl_target *target = collections.items[i];
        struct tl_referent read =
            target->is_group
                ? (struct tl_referent){.name = target->name, .id = tl_group_of(target)->newest}
                : tl_collection_referent(tl_collection_of(target));
        if (tl_references_put(&transaction->read_names, &session->tally, read)) {
            tl_targets_add(engine, &unread, target);
        }
    }
    if (unread.count == 0) {
        return NULL;
    }
    struct tl_reads *reads = TL_NEW(struct tl_reads);
    reads->session = session;
    reads->hold = tl_hold_place_read(engine, TL_HOLDER_READS, reads, domain, unread, TL_NO_BOUND);
    tl_hold_charge(reads->hold, &session->tally);
    tl_session_add_asset(session, &reads->asset, TL_ASSET_READS, key);
    LIST_INSERT_HEAD(&transaction->reads, reads, in_transaction);
    return reads;
}

void tl_reads_free(struct tl_reads *reads) {
    LIST_REMOVE(reads, in_transaction);
    tl_session_remove_asset(reads->session, &reads->asset);
    tl_hold_free(reads->hold);
    free(reads);
}

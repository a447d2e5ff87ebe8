/* The half of timeline/session/lease.h that a session's holds call. */
#include "base/sabotage.h"
#include "timeline/session/lease.h"

/* The client counts the lease on its own clock, which may run slower than ours. */
int64_t tl_lease_lapses_after_ns(const struct tl_lease *lease) {
    int64_t lease_ns = lease->record.lease_ms * TL_MILLISECOND_NS;
    return lease_ns + lease_ns / 32;
}

struct tl_lease *tl_lease_find(struct tl_engine *engine, uint64_t id) {
    struct tl_lease *lease;
    HASH_FIND(hh, engine->leases, &id, sizeof id, lease);
    return lease;
}

bool tl_lease_covers(const struct tl_lease *lease, const struct tl_domain *domain) {
    bool covers = lease->record.everywhere;
    for (size_t i = 0; i < lease->record.domain_count; i++) {
        covers |= lease->record.domains[i] == domain->first_id;
    }
    return covers;
}

/* A draft has no row. */
static void log_change(struct tl_session *session) {
    if (session->lease != NULL) {
        tl_journal_renew(&session->engine->journal, &session->lease->row);
        session->needs = session->engine->journal.open;
    }
}

void tl_lease_cover(struct tl_session *session, const struct tl_domain *domain) {
    struct tl_lease *lease = tl_lease_or_draft(session);
    if (lease == NULL) {
        return;
    }
    lease->held_lately = true;
    if (tl_lease_covers(lease, domain) || TL_SABOTAGED("lease_domains")) {
        return;
    }
    struct tl_lease_record *record = &lease->record;
    record->everywhere = record->domain_count == TL_LEASE_DOMAINS_MAX;
    if (!record->everywhere) {
        record->domains[record->domain_count++] = domain->first_id;
    }
    log_change(session);
}

void tl_lease_note_loss(struct tl_session *session, uint64_t key) {
    struct tl_lease *lease = tl_lease_or_draft(session);
    if (lease != NULL) {
        lease->record.losses++;
        log_change(session);
        tl_session_changed(session, TL_KEY_SETTINGS);
        tl_session_changed(session, key);
    }
}

bool tl_session_has_ended(struct tl_engine *engine, uint64_t id) {
    const struct tl_session *session = tl_session_find(engine, id);
    const struct tl_lease *lease = tl_lease_find(engine, id);
    return (session == NULL || session->lingering) &&
           (lease == NULL || tl_lease_is_tombstone(lease));
}

#include "timeline/lease.h"
#include "base/sabotage.h"
#include "timeline/domain.h"
#include "timeline/report.h"
#include "timeline/session.h"

/* How often the wait for an absent session is logged. */
#define WAIT_LOGGED_EVERY_NS (200 * TL_MILLISECOND_NS)

/* The client counts the lease on its own clock, which may run slower than ours. */
int64_t tl_lease_lapses_after_ns(const struct tl_lease *lease) {
    int64_t lease_ns = lease->record.lease_ms * TL_MILLISECOND_NS;
    return lease_ns + lease_ns / 32;
}

void tl_lease_end(struct tl_engine *engine, struct tl_lease *lease) {
    struct tl_session *session = lease->session;
    tl_journal_delete(&engine->journal, &lease->row);
    tl_lease_free(engine, lease);
    if (session != NULL) {
        tl_session_end(engine, session);
    }
}

bool tl_lease_covers(const struct tl_lease *lease, const struct tl_domain *domain) {
    bool covers = lease->record.everywhere;
    for (size_t i = 0; i < lease->record.domain_count; i++) {
        covers |= lease->record.domains[i] == domain->label.id;
    }
    return covers;
}

void tl_lease_cover(struct tl_session *session, const struct tl_domain *domain) {
    struct tl_lease *lease = session->lease;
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
        record->domains[record->domain_count++] = domain->label.id;
    }
    tl_journal_renew(&session->engine->journal, &lease->row);
    session->needs = session->engine->journal.open;
}

/* Takes the domains out of the lease of a session that has held nothing for a while. */
static void uncover(struct tl_engine *engine, struct tl_lease *lease) {
    const struct tl_session *session = lease->session;
    bool holds = tl_session_is_holding(session) || session->temporary_timelines != NULL ||
                 !LIST_EMPTY(&session->private_timelines);
    if (!holds && !lease->held_lately &&
        (lease->record.everywhere || lease->record.domain_count > 0)) {
        lease->record.everywhere = false;
        lease->record.domain_count = 0;
        tl_journal_renew(&engine->journal, &lease->row);
    }
    lease->held_lately = holds;
}

/* `change` is 1 or -1. */
static void count_absent(struct tl_engine *engine, const struct tl_lease *lease, size_t change) {
    engine->absent_leases += change;
    engine->absent_everywhere += lease->record.everywhere ? change : 0;
    for (size_t i = 0; i < lease->record.domain_count; i++) {
        struct tl_domain *domain = tl_domain_find_id(engine, lease->record.domains[i]);
        if (domain != NULL) {
            domain->absent_leases += change;
        }
    }
}

static void check_lapse(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_lease *lease = TL_OWNER(timer, struct tl_lease, timer);
    int64_t left_ns;
    if (lease->session != NULL) {
        uncover(engine, lease);
        left_ns = tl_lease_lapses_after_ns(lease) - tl_elapsed_ns(engine, lease->session->heard_ns);
    } else {
        lease->record.waited_ns += tl_elapsed_ns(engine, lease->counted_ns);
        lease->counted_ns = engine->moment.monotonic_ns;
        tl_journal_renew(&engine->journal, &lease->row);
        left_ns =
            tl_min(tl_lease_lapses_after_ns(lease) - lease->record.waited_ns, WAIT_LOGGED_EVERY_NS);
    }
    if (left_ns > 0) {
        tl_timer_start(engine, timer, left_ns);
    } else {
        tl_lease_end(engine, lease);
    }
}

struct tl_lease *tl_lease_add(struct tl_engine *engine, struct tl_lease_record record) {
    struct tl_lease *lease = TL_NEW(struct tl_lease);
    lease->row.kind = TL_ROW_LEASE;
    lease->record = record;
    lease->counted_ns = engine->moment.monotonic_ns;
    lease->timer.fire = check_lapse;
    tl_timer_start(engine, &lease->timer,
                   tl_min(tl_lease_lapses_after_ns(lease), WAIT_LOGGED_EVERY_NS));
    HASH_ADD(hh, engine->leases, record.id, sizeof record.id, lease);
    count_absent(engine, lease, 1);
    return lease;
}

struct tl_session *tl_lease_hand_over(struct tl_engine *engine, struct tl_lease *lease,
                                      struct tl_session *session) {
    struct tl_session *former = lease->session;
    if (former != NULL) {
        former->lease = NULL;
    } else {
        count_absent(engine, lease, (size_t)-1);
    }
    lease->session = session;
    if (session != NULL) {
        session->lease = lease;
        session->id = lease->record.id;
    }
    return former;
}

void tl_lease_free(struct tl_engine *engine, struct tl_lease *lease) {
    tl_lease_hand_over(engine, lease, NULL);
    tl_timer_stop(engine, &lease->timer);
    tl_reports_pass(engine, lease);
    HASH_DEL(engine->leases, lease);
    free(lease->owner);
    free(lease);
}

struct tl_lease *tl_lease_find(struct tl_engine *engine, uint64_t id) {
    struct tl_lease *lease;
    HASH_FIND(hh, engine->leases, &id, sizeof id, lease);
    return lease;
}

void tl_lease_note_loss(struct tl_engine *engine, struct tl_session *session, uint64_t key) {
    if (session->lease != NULL) {
        session->lease->record.losses++;
        tl_journal_renew(&engine->journal, &session->lease->row);
        session->needs = engine->journal.open;
        tl_session_changed(session, TL_KEY_SETTINGS);
        tl_session_changed(session, key);
    }
}

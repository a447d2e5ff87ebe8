#include "timeline/session/lease.h"

#include "timeline/catalog/domain.h"
#include "timeline/session/session.h"

/* How often the wait for an absent session is logged. */
#define WAIT_LOGGED_EVERY_NS (200 * TL_MILLISECOND_NS)

enum { TOMBSTONES_MAX = 16384 };

void tl_lease_end(struct tl_engine *engine, struct tl_lease *lease) {
    struct tl_session *session = lease->session;
    tl_journal_delete(&engine->journal, &lease->row);
    tl_lease_free(engine, lease);
    if (session != NULL) {
        tl_session_end(engine, session);
    }
}

/* Takes the domains out of the lease of a session that has held nothing for a while. */
static void uncover(struct tl_engine *engine, struct tl_lease *lease) {
    const struct tl_session *session = lease->session;
    bool holds = tl_session_is_holding(session) || tl_session_has_timelines(session);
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
    HASH_ADD(hh, engine->leases, record.id, sizeof record.id, lease);
    if (tl_lease_is_tombstone(lease)) {
        tl_heap_set(&engine->tombstones, &lease->in_tombstones, record.waited_ns);
        engine->last_tombstone = tl_max(engine->last_tombstone, record.waited_ns);
        return lease;
    }
    lease->counted_ns = engine->moment.monotonic_ns;
    lease->timer.fire = check_lapse;
    tl_timer_start(engine, &lease->timer,
                   tl_min(tl_lease_lapses_after_ns(lease), WAIT_LOGGED_EVERY_NS));
    count_absent(engine, lease, 1);
    return lease;
}

void tl_lease_add_tombstone(struct tl_engine *engine, uint64_t id) {
    struct tl_lease_record record = {.id = id,
                                     .attempt = UINT64_MAX,
                                     .losses = TL_LEASE_DROPPED,
                                     .waited_ns = engine->last_tombstone + 1};
    tl_journal_write(&engine->journal, &tl_lease_add(engine, record)->row);
    if (engine->tombstones.count > TOMBSTONES_MAX) {
        tl_lease_end(engine,
                     TL_OWNER(engine->tombstones.entries[0].node, struct tl_lease, in_tombstones));
    }
}

void tl_lease_renew(struct tl_engine *engine, struct tl_lease *lease) {
    lease->record.waited_ns = 0;
    lease->counted_ns = engine->moment.monotonic_ns;
    if (lease->session != NULL) {
        lease->session->heard_ns = engine->moment.monotonic_ns;
    }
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
    if (tl_lease_is_tombstone(lease)) {
        tl_heap_remove(&engine->tombstones, &lease->in_tombstones);
    } else {
        tl_lease_hand_over(engine, lease, NULL);
    }
    tl_timer_stop(engine, &lease->timer);
    tl_leaving(engine, lease);
    HASH_DEL(engine->leases, lease);
    free(lease->owner);
    free(lease);
}

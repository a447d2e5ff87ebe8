#include "timeline/session/grace.h"

#include "base/sabotage.h"
#include "timeline/catalog/domain.h"
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/scope.h"
#include "timeline/session/lease.h"
#include "timeline/session/session.h"

#define RAISED_EVERY_NS (3 * TL_SECOND_NS)

/* While a grace runs, the served time is logged whenever the epoch has doubled its age, within
 * these bounds. So leaders who last only a moment still count at least half of it. */
#define SERVED_LOGGED_MIN_NS (20 * TL_MILLISECOND_NS)
#define SERVED_LOGGED_MAX_NS (200 * TL_MILLISECOND_NS)

static struct tl_grace *add(struct tl_engine *engine, struct tl_domain *domain) {
    struct tl_grace *grace = TL_NEW(struct tl_grace);
    grace->row.kind = TL_ROW_GRACE;
    grace->domain = domain;
    grace->floor = grace->lowest_recent = TL_NO_BOUND;
    grace->ends_ns = TL_NEVER;
    LIST_INSERT_HEAD(&engine->graces, grace, in_engine);
    return grace;
}

void tl_grace_free(struct tl_engine *engine, struct tl_grace *grace) {
    if (grace->domain->grace == grace) {
        grace->domain->grace = NULL;
    }
    LIST_REMOVE(grace, in_engine);
    tl_timer_stop(engine, &grace->timer);
    tl_hold_free(grace->hold);
    free(grace);
}

void tl_grace_end(struct tl_engine *engine, struct tl_grace *grace) {
    tl_journal_delete(&engine->journal, &grace->row);
    tl_grace_free(engine, grace);
}

static void raise_floor(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_grace *grace = TL_OWNER(timer, struct tl_grace, timer);
    int64_t lowest = tl_min(grace->lowest_recent, tl_heap_least(&grace->domain->unleased));
    if (lowest == TL_NO_BOUND) {
        tl_grace_end(engine, grace);
        return;
    }
    if (lowest > grace->floor) {
        grace->floor = lowest;
        tl_journal_renew(&engine->journal, &grace->row);
    }
    grace->lowest_recent = TL_NO_BOUND;
    tl_timer_start(engine, timer, RAISED_EVERY_NS);
}

void tl_grace_cover(struct tl_engine *engine, const struct tl_session *session,
                    struct tl_read_hold *hold) {
    struct tl_domain *domain = hold->domain;
    if (tl_lease_or_draft(session) != NULL || engine->limits.hold_grace_ns == 0 ||
        domain->dropping || TL_SABOTAGED("hold_grace")) {
        tl_heap_remove(&domain->unleased, &hold->in_unleased);
        return;
    }
    bool first = domain->grace == NULL;
    if (first) {
        domain->grace = add(engine, domain);
        domain->grace->timer.fire = raise_floor;
        tl_timer_start(engine, &domain->grace->timer, RAISED_EVERY_NS);
    }
    struct tl_grace *grace = domain->grace;
    if (first || hold->ts < grace->floor) {
        /* Going twice as far back lets ever older holds cost only a few commits. */
        int64_t behind = first ? 0 : tl_sub_clamped(tl_domain_peek(engine, domain), hold->ts);
        grace->floor = tl_sub_clamped(hold->ts, tl_max(behind, 0));
        grace->lowered_batch = engine->journal.open;
        tl_journal_renew(&engine->journal, &grace->row);
    }
    grace->lowest_recent = tl_min(grace->lowest_recent, hold->ts);
    tl_heap_set(&domain->unleased, &hold->in_unleased, hold->ts);
    tl_need(engine, grace->lowered_batch);
}

static void count_down(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_grace *grace = TL_OWNER(timer, struct tl_grace, timer);
    int64_t left_ns = tl_sub_clamped(grace->ends_ns, engine->served_ns);
    if (left_ns <= 0) {
        tl_grace_end(engine, grace);
        return;
    }
    const struct tl_epoch *earlier = engine->epoch->earlier;
    int64_t age_ns = earlier != NULL ? engine->served_ns - earlier->served_ns : TL_NEVER;
    int64_t pause_ns = tl_min(tl_max(age_ns, SERVED_LOGGED_MIN_NS), SERVED_LOGGED_MAX_NS);
    tl_epoch_log_served(engine, pause_ns / 4);
    tl_timer_start(engine, timer, tl_min(left_ns, pause_ns));
}

void tl_graces_begin(struct tl_engine *engine) {
    struct tl_grace *grace;
    LIST_FOREACH (grace, &engine->graces, in_engine) {
        if (grace->ends_ns == TL_NEVER) {
            grace->ends_ns = tl_add_clamped(engine->served_ns, engine->limits.gateway_lease_ns +
                                                                   engine->limits.hold_grace_ns);
            tl_journal_renew(&engine->journal, &grace->row);
        }
        grace->hold = tl_hold_place(engine, TL_HOLDER_GRACE, grace, grace->domain,
                                    tl_scope_everything(engine, grace->domain), grace->floor);
        grace->timer.fire = count_down;
        tl_timer_start(engine, &grace->timer, 0);
    }
}

void tl_graces_lower(struct tl_engine *engine, const struct tl_domain *domain, int64_t at) {
    struct tl_grace *grace;
    LIST_FOREACH (grace, &engine->graces, in_engine) {
        if (grace->domain == domain && grace->floor > at) {
            grace->floor = grace->lowest_recent = at;
            tl_journal_renew(&engine->journal, &grace->row);
            if (grace->hold != NULL) {
                tl_hold_move(engine, grace->hold, at);
            }
        }
    }
}

void tl_grace_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_grace *grace = TL_OWNER(row, struct tl_grace, row);
    tl_put_uint(out, grace->domain->first_id);
    tl_put_int(out, grace->floor);
    tl_put_int(out, grace->ends_ns);
}

struct tl_row *tl_grace_load(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_domain *domain = tl_get_domain(engine, in);
    if (domain == NULL) {
        return NULL;
    }
    struct tl_grace *grace = add(engine, domain);
    grace->floor = tl_get_int(in);
    grace->ends_ns = tl_get_int(in);
    return &grace->row;
}

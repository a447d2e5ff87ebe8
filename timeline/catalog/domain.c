#include "timeline/catalog/domain.h"

#include "base/sabotage.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/names.h"

/* The clock can step forward, so a timer that waits for it never sleeps long. It can also run
 * slow, so one that nearly made it does not try again at once. */
#define SLEEP_MAX_NS (250 * TL_MILLISECOND_NS)
#define SLEEP_MIN_NS (50 * TL_MICROSECOND_NS)

static void init_group(struct tl_engine *engine, struct tl_group *group, struct tl_domain *domain,
                       struct tl_str name) {
    group->target = (struct tl_target){
        .name = tl_copy(name), .serial = TL_NEW_TARGET_SERIAL(engine), .is_group = true};
    group->domain = domain;
    group->batch = tl_journal_latest(&engine->journal);
}

static void clear_group(struct tl_group *group) {
    TL_ASSERT(group->members.count == 0 && group->target.pins.count == 0);
    tl_heap_free(&group->members);
    tl_heap_free(&group->target.pins);
    free(group->target.name);
}

struct tl_group *tl_groups_named(struct tl_engine *engine, struct tl_str pattern) {
    struct tl_schema *schema;
    TL_FIND(engine->schemas, pattern, schema);
    return schema != NULL ? LIST_FIRST(&schema->groups) : NULL;
}

static void join_schema(struct tl_engine *engine, struct tl_group *group, struct tl_str pattern) {
    TL_FIND(engine->schemas, pattern, group->schema);
    if (group->schema == NULL) {
        group->schema = tl_alloc(1, sizeof *group->schema + pattern.size + 1);
        memcpy(group->schema->name, pattern.data, pattern.size);
        TL_ADD(engine->schemas, group->schema->name, group->schema);
    }
    LIST_INSERT_HEAD(&group->schema->groups, group, in_schema);
}

static void leave_schema(struct tl_engine *engine, struct tl_group *group) {
    LIST_REMOVE(group, in_schema);
    if (LIST_EMPTY(&group->schema->groups)) {
        HASH_DEL(engine->schemas, group->schema);
        free(group->schema);
    }
}

struct tl_group *tl_group_get(struct tl_engine *engine, struct tl_domain *domain,
                              struct tl_str pattern) {
    struct tl_group *group;
    TL_FIND(domain->schemas, pattern, group);
    if (group == NULL) {
        group = TL_NEW(struct tl_group);
        init_group(engine, group, domain, pattern);
        TL_ADD(domain->schemas, group->target.name, group);
        join_schema(engine, group, pattern);
    }
    return group;
}

void tl_group_free_if_unused(struct tl_group *group) {
    struct tl_domain *domain = group->domain;
    if (group != &domain->everything && group->members.count == 0 &&
        group->target.pins.count == 0) {
        HASH_DEL(domain->schemas, group);
        leave_schema(domain->engine, group);
        clear_group(group);
        free(group);
    }
}

static void wake(struct tl_engine *engine, struct tl_domain *domain) {
    if (domain->waits.count > 0) {
        engine->tell.reached(engine, &domain->waits, tl_oracle_peek(&domain->oracle));
    }
}

/* A clock's new ceiling is ahead of any call's need, and is no call's effect. */
static void reserve(struct tl_engine *engine, struct tl_domain *domain) {
    if (!tl_oracle_reserve(&domain->oracle)) {
        return;
    }
    int64_t ceiling = domain->oracle.record.ceiling;
    if (ceiling < domain->ceiling.value) {
        tl_rising_cap(&domain->ceiling, ceiling);
    } else {
        tl_rising_raise(&domain->ceiling, ceiling, engine->journal.open);
    }
    if (tl_oracle_is_clock(&domain->oracle)) {
        tl_journal_renew(&engine->journal, &domain->row);
    } else {
        tl_journal_write(&engine->journal, &domain->row);
    }
}

/* During a handover they wait for the successor, since each grant would need another commit. */
static bool serves_writers(const struct tl_domain *domain) {
    return !TAILQ_EMPTY(&domain->writers) && !domain->oracle.parting;
}

void tl_domain_set_timer(struct tl_engine *engine, struct tl_domain *domain) {
    const struct tl_oracle *oracle = &domain->oracle;
    if (!tl_oracle_is_clock(oracle)) {
        return;
    }
    int64_t awaited = tl_heap_least(&domain->waits);
    if (serves_writers(domain)) {
        awaited = tl_min(awaited, domain->writers_resume_at);
    }
    int64_t delay_ns =
        tl_min(tl_oracle_renewal_in_ns(oracle), tl_oracle_reaches_in_ns(oracle, awaited));
    tl_timer_start(engine, &domain->timer, tl_max(SLEEP_MIN_NS, tl_min(delay_ns, SLEEP_MAX_NS)));
}

static void follow_clock(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_domain *domain = TL_OWNER(timer, struct tl_domain, timer);
    tl_oracle_observe(&domain->oracle, engine->moment);
    reserve(engine, domain);
    wake(engine, domain);
    if (serves_writers(domain) && domain->oracle.now >= domain->writers_resume_at) {
        engine->tell.clock_has_room(engine, domain);
    }
    tl_domain_set_timer(engine, domain);
}

void tl_domain_set_parting(struct tl_engine *engine, struct tl_domain *domain, bool parting) {
    if (tl_oracle_is_clock(&domain->oracle)) {
        /* So that G does not fall, even if the successor's clock is behind. */
        tl_oracle_finalize(&domain->oracle, tl_domain_peek(engine, domain));
        tl_oracle_set_parting(&domain->oracle, parting);
        follow_clock(engine, &domain->timer);
    }
}

struct tl_domain *tl_domain_add(struct tl_engine *engine, uint32_t id, struct tl_str name,
                                struct tl_oracle_record record) {
    struct tl_domain *domain = TL_NEW(struct tl_domain);
    domain->label = (struct tl_domain_label){id, record.type, tl_copy(name)};
    domain->row.kind = TL_ROW_DOMAIN;
    domain->first_id = id;
    domain->engine = engine;
    domain->tally.whole = domain->transient.whole = domain->tokens.whole = &engine->catalog_tally;
    domain->timer.fire = follow_clock;
    init_group(engine, &domain->everything, domain, TL_STR("*"));
    TAILQ_INIT(&domain->holds);
    TAILQ_INIT(&domain->writers);
    if (id == 0) {
        return domain;
    }
    TL_ADD(engine->domains, domain->label.name, domain);
    tl_tally_add(&engine->constants->transient, sizeof *domain + TL_OBJECT_BYTES);
    HASH_ADD(by_id, engine->domains_by_id, first_id, sizeof id, domain);

    tl_oracle_start(&domain->oracle, record, engine->moment, engine->limits.window_max_ns);
    tl_oracle_reserve(&domain->oracle);
    tl_journal_write(&engine->journal, &domain->row);
    domain->ceiling = tl_rising_at(domain->oracle.record.ceiling, engine->journal.open);
    tl_domain_set_timer(engine, domain);
    return domain;
}

void tl_domain_add_built_in(struct tl_engine *engine) {
    struct tl_oracle_record record = {.type = {TL_KIND_CLOCK, TL_STYLE_TIMESTAMP, 3, NULL},
                                      .max_drift_ns = TL_DEFAULT_MAX_DRIFT_NS,
                                      .max_jump = TL_NO_BOUND};
    tl_domain_add(engine, TL_BUILT_IN_DOMAIN, TL_STR("mz_epoch_ms"), record);
}

void tl_domain_free(struct tl_engine *engine, struct tl_domain *domain) {
    TL_ASSERT(TAILQ_EMPTY(&domain->holds) && domain->schemas == NULL);
    TL_ASSERT(TAILQ_EMPTY(&domain->writers) && domain->waits.count == 0);
    if (domain->label.id != 0) {
        tl_tally_remove(&engine->constants->transient, sizeof *domain + TL_OBJECT_BYTES);
        tl_leaving(engine, domain);
        HASH_DEL(engine->domains, domain);
        HASH_DELETE(by_id, engine->domains_by_id, domain);
    }
    tl_forks_free(engine, domain);
    tl_timer_stop(engine, &domain->timer);
    clear_group(&domain->everything);
    tl_heap_free(&domain->waits);
    tl_heap_free(&domain->sinces);
    tl_heap_free(&domain->capped);
    tl_heap_free(&domain->unleased);
    tl_heap_free(&domain->lost_writes);
    free(domain->label.name);
    free(domain);
}

struct tl_domain *tl_domain_find_id(struct tl_engine *engine, uint32_t id) {
    struct tl_domain *domain;
    HASH_FIND(by_id, engine->domains_by_id, &id, sizeof id, domain);
    struct tl_fork *fork = NULL;
    if (domain == NULL) {
        HASH_FIND(hh, engine->forks, &id, sizeof id, fork);
    }
    return fork != NULL ? fork->domain : domain;
}

struct tl_domain *tl_domain_find(struct tl_engine *engine, struct tl_str name) {
    if (tl_str_is(name, "mz_epoch_millis")) {
        return tl_domain_find_id(engine, TL_BUILT_IN_DOMAIN);
    }
    struct tl_domain *domain;
    TL_FIND(engine->domains, name, domain);
    return domain;
}

struct tl_domain *tl_domain_of_global_timeline(struct tl_engine *engine, struct tl_str timeline) {
    return tl_str_is(timeline, "mz_system") ? tl_domain_find_id(engine, TL_BUILT_IN_DOMAIN)
                                            : tl_domain_find(engine, timeline);
}

struct tl_domain *tl_domain_get(struct tl_call *call, struct tl_str name) {
    struct tl_domain *domain = name.size > 0 ? tl_domain_find(call->engine, name)
                                             : tl_domain_find_id(call->engine, TL_BUILT_IN_DOMAIN);
    if (domain == NULL) {
        tl_name_unknown(call, "time domain", "TIME DOMAIN", name);
    } else if (domain->dropping) {
        tl_name_going(call, "time domain", name);
        return NULL;
    }
    return domain != NULL && tl_domain_check_settled(call, domain) ? domain : NULL;
}

bool tl_domain_check_settled(struct tl_call *call, const struct tl_domain *domain) {
    return domain->restart == NULL ||
           TL_REFUSE(call, IN_USE,
                     "time domain \"%s\" is being restarted at %s; try again in a moment",
                     domain->label.name, TL_PRINTED(domain, tl_fork_latest(domain)));
}

bool tl_domain_check_named(struct tl_call *call, const char *kind, const struct tl_domain *domain) {
    struct tl_str named = call->request->options->domain;
    if (domain->dropping) {
        return tl_name_not_free(call, kind);
    }
    return named.size == 0 || tl_domain_find(call->engine, named) == domain ||
           tl_name_differs(call, kind, "TIME DOMAIN", domain->label.name);
}

const char *tl_domain_global_timeline(const struct tl_domain *domain) {
    return domain->label.id == TL_BUILT_IN_DOMAIN ? "mz_system" : domain->label.name;
}

int64_t tl_domain_peek(struct tl_engine *engine, struct tl_domain *domain) {
    tl_oracle_observe(&domain->oracle, engine->moment);
    return tl_oracle_peek(&domain->oracle);
}

int64_t tl_domain_present(struct tl_engine *engine, struct tl_domain *domain) {
    tl_oracle_finalize(&domain->oracle, tl_domain_peek(engine, domain));
    tl_domain_settle(engine, domain);
    return domain->oracle.last;
}

void tl_domain_settle(struct tl_engine *engine, struct tl_domain *domain) {
    reserve(engine, domain);
    tl_need(engine, tl_rising_batch(&domain->ceiling, domain->oracle.last));
    wake(engine, domain);
}

void tl_domain_report(struct tl_engine *engine, struct tl_domain *domain, int64_t ticks) {
    if (tl_oracle_report(&domain->oracle, ticks)) {
        tl_journal_write(&engine->journal, &domain->row);
        tl_domain_settle(engine, domain);
    }
}

bool tl_domain_check_same(struct tl_call *call, const struct tl_domain *a, const char *a_kind,
                          const char *a_name, const struct tl_domain *b, const char *b_kind,
                          const char *b_name) {
    return a == b ||
           TL_REFUSE(call, DOMAIN_MISMATCH,
                     "%s \"%s\" is in time domain \"%s\" (%s), but %s \"%s\" is in time domain "
                     "\"%s\" (%s); two time domains never mix, so use one of them for both",
                     a_kind, a_name, a->label.name, tl_type_name(a->label.type).text, b_kind,
                     b_name, b->label.name, tl_type_name(b->label.type).text);
}

const char *tl_domain_printed_fully(struct tl_engine *engine, const struct tl_domain *domain,
                                    int64_t ticks) {
    bool is_counter = domain->label.type.kind == TL_KIND_COUNTER;
    return tl_arena_format(&engine->arena, is_counter ? "%s" : "%s (%lld)",
                           TL_PRINTED(domain, ticks), (long long)ticks);
}

bool tl_sweep_is_suspended(const struct tl_domain *domain) {
    return domain->restart != NULL ||
           (domain->absent_leases + domain->engine->absent_everywhere > 0 &&
            !TL_SABOTAGED("lease_wait"));
}

bool tl_budget_check_catalog(struct tl_call *call, const struct tl_tally *part) {
    const struct tl_tally *full = tl_tally_full(part, TL_LEAVES_A_SHARE);
    return full == NULL ||
           TL_REFUSE(
               call, LIMIT_EXCEEDED,
               "the catalog uses %zu of its %zu MiB, and this time domain has its share; drop "
               "what is not needed, or raise --max-catalog-megabytes",
               full->bytes >> TL_MEBIBYTE_BITS, full->limit >> TL_MEBIBYTE_BITS);
}

/* CREATE TIME DOMAIN and ALTER TIME DOMAIN. */
#include "oracle/time/duration.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/names.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/timeline.h"
#include "timeline/session/wait.h"

/* Well below the present in milliseconds, so a clock's timestamp is no counter's. */
#define DEFAULT_COUNTER_JUMP (INT64_C(1) << 36)

static bool read_clock_options(struct tl_call *call, struct tl_oracle_record *record) {
    const struct tl_options *options = call->request->options;
    struct tl_amount drift = options->max_drift;
    int64_t step_ns = tl_step_ns(record->type);
    if (options->max_jump.form != TL_AMOUNT_ABSENT) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "MAX JUMP is for PG_LSN and COUNTER; a clock takes MAX DRIFT");
    }
    record->max_drift_ns = drift.form == TL_AMOUNT_ABSENT ? record->max_drift_ns
                           : drift.form == TL_AMOUNT_DURATION
                               ? drift.value
                               : tl_ticks_ns(record->type, drift.value);
    return (record->max_drift_ns >= step_ns && record->max_drift_ns <= TL_YEAR_NS) ||
           TL_REFUSE(call, INVALID_ARGUMENT, "MAX DRIFT must be from one tick (%s) to 365 days",
                     tl_duration_print(step_ns).text);
}

static bool read_other_options(struct tl_call *call, struct tl_oracle_record *record) {
    const struct tl_options *options = call->request->options;
    struct tl_amount jump = options->max_jump;
    if (options->max_drift.form != TL_AMOUNT_ABSENT) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "MAX DRIFT is for clocks; %s takes MAX JUMP",
                         tl_type_name(record->type).text);
    }
    if (jump.form != TL_AMOUNT_ABSENT) {
        record->max_jump = jump.form == TL_AMOUNT_FOREVER ? TL_NO_BOUND : jump.value;
    }
    return (jump.form != TL_AMOUNT_DURATION && record->max_jump > 0) ||
           TL_REFUSE(call, INVALID_ARGUMENT, "MAX JUMP is a number of ticks above zero, or NONE");
}

/* Changes those of the record's limits that the statement gives. */
static bool read_options(struct tl_call *call, struct tl_oracle_record *record) {
    return (record->type.kind == TL_KIND_CLOCK ? read_clock_options : read_other_options)(call,
                                                                                          record);
}

static bool differs(struct tl_call *call, const char *option, const char *value) {
    return tl_name_differs(call, "time domain", option, value);
}

/* For IF NOT EXISTS. */
static bool check_alike(struct tl_call *call, const struct tl_domain *domain) {
    struct tl_oracle_record has = domain->oracle.record;
    struct tl_oracle_record wanted = has;
    struct tl_text type = tl_type_name(has.type);
    return (strcmp(type.text, tl_type_name(call->request->options->type).text) == 0 ||
            differs(call, "TYPE", type.text)) &&
           read_options(call, &wanted) &&
           (wanted.max_drift_ns == has.max_drift_ns ||
            differs(call, "MAX DRIFT", tl_duration_print(has.max_drift_ns).text)) &&
           (wanted.max_jump == has.max_jump ||
            differs(call, "MAX JUMP", tl_amount_printed(call->engine, domain, has.max_jump)));
}

bool tl_run_create_domain(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_str name = call->request->name;
    if (!tl_name_check(call, "a time domain", name) ||
        !tl_access_check(call, TL_MAY_MANAGE, TL_ON_DOMAIN, name, NULL)) {
        return false;
    }
    const struct tl_domain *existing = tl_domain_find(engine, name);
    if (existing != NULL && existing->dropping) {
        return tl_name_not_free(call, "time domain");
    }
    if (existing != NULL) {
        return (!call->request->lenient || check_alike(call, existing)) &&
               tl_name_taken(call, "time domain");
    }
    if (tl_timeline_name_is_taken(engine, call->session, name)) {
        return TL_REFUSE(call, DUPLICATE_OBJECT,
                         "a time domain's global timeline has its name, and timeline \"%.*s\" "
                         "already exists; choose another name",
                         TL_SHOWN(name));
    }
    struct tl_time_type type = call->request->options->type;
    struct tl_oracle_record record = {
        .type = type,
        .max_drift_ns = type.kind == TL_KIND_CLOCK ? TL_DEFAULT_MAX_DRIFT_NS : 0,
        .max_jump = type.kind == TL_KIND_COUNTER ? DEFAULT_COUNTER_JUMP : TL_NO_BOUND};
    if (!read_options(call, &record)) {
        return false;
    }
    if (record.type.zone != NULL) {
        record.type.zone =
            tl_zones_find(&engine->zones, tl_str_of(record.type.zone->name), &engine->fault);
        if (record.type.zone == NULL) {
            return false;
        }
    }
    if (!tl_budget_check_catalog(call, &engine->constants->transient)) {
        return false;
    }
    uint32_t id;
    if (!tl_domain_draw_id(call, &id)) {
        return false;
    }
    tl_forget_name(call->session, TL_TIMELINE_NAMES, name);
    tl_refer_to_domain(call, tl_domain_add(engine, id, name, record));
    tl_journal_write(&engine->journal, &engine->counters.row);
    return true;
}

bool tl_run_alter_domain(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_domain *domain = tl_domain_find(engine, call->request->name);
    if (domain == NULL) {
        return tl_name_missing(call, "time domain");
    }
    struct tl_oracle_record record = domain->oracle.record;
    if (!tl_access_check_domain(call, TL_MAY_MANAGE, domain) ||
        !tl_check_not_stale(call, tl_domain_referent(domain)) || !read_options(call, &record)) {
        return false;
    }
    tl_oracle_set_limits(&domain->oracle, record.max_drift_ns, record.max_jump);
    tl_journal_write(&engine->journal, &domain->row);
    tl_wait_wake_first_writer(engine, domain);
    tl_domain_set_timer(engine, domain);
    return true;
}

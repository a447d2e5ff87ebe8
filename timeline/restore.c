#include "timeline/restore.h"

#include "timeline/catalog/epoch.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/catalog/write.h"
#include "timeline/engine.h"
#include "timeline/session/grace.h"
#include "timeline/session/lease.h"
#include "timeline/session/restart.h"
#include "timeline/session/timeline.h"

/* The ids of sessions and objects skip this many, and more with the old cluster's age. So a second
 * restore of one copy also passes the ids that the first has used. */
#define IDS_SKIPPED INT64_C(10000000000)

/* Claims skip at least this many epochs, whatever the clock says. */
#define EPOCHS_SKIPPED INT64_C(1000000)

/* A clock that is further than this behind the copy does not know the present. */
#define CLOCK_ERROR_MAX_NS TL_SECOND_NS

/* What is to become of one domain. */
struct plan {
    struct tl_domain *domain; /* the key */
    int64_t reached;          /* the highest that any of its timelines has in the copy */
    int64_t floor;
    bool given;
    UT_hash_handle hh;
};

struct work {
    const struct tl_restore_options *options;
    struct tl_engine *engine;
    struct plan *plans;
    struct tl_buf *report;
    struct tl_fault *fault;
};

bool tl_inventory_take(const struct tl_image *image, struct tl_inventory *inventory) {
    struct tl_engine *engine =
        tl_engine_open(image, (struct tl_engine_limits){0}, (struct tl_moment){0});
    if (engine == NULL) {
        return false;
    }
    *inventory = (struct tl_inventory){.domains = HASH_COUNT(engine->domains),
                                       .timelines = HASH_COUNT(engine->timelines),
                                       .collections = engine->collections.count,
                                       .named_holds = tl_named_hold_count(engine),
                                       .open_writes = HASH_COUNT(engine->writes)};
    for (struct tl_reclock_map *map = engine->reclock_maps; map != NULL; map = map->hh.next) {
        inventory->bindings += tl_reclock_map_count(map);
    }
    tl_engine_close(engine);
    return true;
}

static struct plan *plan_of(const struct work *work, const struct tl_domain *domain) {
    struct plan *plan;
    HASH_FIND_PTR(work->plans, &domain, plan);
    TL_ASSERT(plan != NULL);
    return plan;
}

static void make_plans(struct work *work) {
    struct tl_engine *engine = work->engine;
    for (struct tl_domain *domain = engine->domains; domain != NULL; domain = domain->hh.next) {
        tl_restart_finish(engine, domain);
        struct plan *plan = tl_arena_alloc(&engine->arena, 1, sizeof *plan);
        *plan = (struct plan){.domain = domain, .reached = domain->oracle.last};
        HASH_ADD_PTR(work->plans, domain, plan);
    }
    for (const struct tl_timeline *named = engine->timelines; named != NULL;
         named = named->hh.next) {
        struct plan *plan = plan_of(work, named->domain);
        plan->reached = tl_max(plan->reached, named->last);
    }
}

/* As in a statement, a name may have been written with capitals that it does not have. */
static struct tl_domain *find_domain(struct work *work, struct tl_str name) {
    struct tl_domain *domain = tl_domain_find(work->engine, name);
    if (domain != NULL) {
        return domain;
    }
    char *folded = tl_copy(name);
    for (char *at = folded; *at != '\0'; at++) {
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    }
    domain = tl_domain_find(work->engine, tl_str_of(folded));
    free(folded);
    return domain;
}

/* No date is a bare integer, so a clock's floor may be given in ticks. */
static bool parse_floor(struct work *work, struct tl_time_type type, const char *text,
                        int64_t *ticks, struct tl_fault *cause) {
    if (type.kind == TL_KIND_CLOCK && *text != '\0' && text[strspn(text, "0123456789")] == '\0') {
        type = (struct tl_time_type){.kind = TL_KIND_COUNTER};
    }
    return tl_time_parse_in(&work->engine->zones, type, tl_str_of(text), ticks, cause);
}

/* A name may hold "=", and a timestamp cannot. */
static bool take_floor(struct work *work, const char *text) {
    struct tl_str whole = tl_str_of(text);
    const char *sign = strrchr(text, '=');
    if (sign == NULL) {
        return TL_FAIL(work->fault, INVALID_ARGUMENT,
                       "\"%.*s\" is not a floor: write DOMAIN=TIMESTAMP", TL_SHOWN(whole));
    }
    struct tl_str name = {text, (size_t)(sign - text)};
    struct tl_domain *domain = find_domain(work, name);
    if (domain == NULL) {
        for (const struct plan *plan = work->plans; plan != NULL; plan = plan->hh.next) {
            tl_buf_printf(work->report, "  %s\n", plan->domain->label.name);
        }
        return TL_FAIL(work->fault, UNKNOWN_OBJECT,
                       "there is no time domain \"%.*s\" in this copy, which has those below. "
                       "Correct the name, or leave the floor out if its domain is newer than the "
                       "copy",
                       TL_SHOWN(name));
    }
    struct plan *plan = plan_of(work, domain);
    if (plan->given) {
        return TL_FAIL(work->fault, INVALID_ARGUMENT,
                       "time domain \"%s\" has two floors: give only the higher",
                       domain->label.name);
    }
    plan->given = true;
    struct tl_fault cause;
    if (!parse_floor(work, domain->label.type, sign + 1, &plan->floor, &cause)) {
        return TL_FAIL(work->fault, INVALID_ARGUMENT, "the floor of time domain \"%s\" (%s): %s",
                       domain->label.name, tl_type_name(domain->label.type).text, cause.message);
    }
    if (plan->floor < plan->reached) {
        return TL_FAIL(work->fault, INVALID_ARGUMENT,
                       "the floor of time domain \"%s\" is %s, but it had already reached %s: give "
                       "at least the highest timestamp that it ever issued",
                       domain->label.name, TL_PRINTED(domain, plan->floor),
                       TL_PRINTED(domain, plan->reached));
    }
    return !tl_oracle_is_clock(&domain->oracle) ||
           plan->floor <= tl_oracle_upper_limit(&domain->oracle) ||
           TL_FAIL(work->fault, TOO_FAR_AHEAD,
                   "the floor of time domain \"%s\" is %s, more than a year ahead, and its clock "
                   "would stay there: check the date and its unit",
                   domain->label.name, TL_PRINTED(domain, plan->floor));
}

/* The `position` of its fault says which floor it is, from 1. */
static bool read_floor(struct work *work, const char *text) {
    if (take_floor(work, text)) {
        return true;
    }
    while (work->options->floors[work->fault->position++] != text) {
    }
    return false;
}

/* Above all that a clock oracle can have issued by the time that its clock shows `clock_ns`. */
static int64_t above(const struct tl_oracle *oracle, int64_t clock_ns) {
    /* The ceiling of an oracle whose clock is MAX DRIFT ahead of that includes the window. */
    struct tl_oracle_record record = oracle->record;
    record.ceiling = 0;
    struct tl_oracle ahead;
    tl_oracle_start(
        &ahead, record,
        (struct tl_moment){.majority_ns = tl_add_clamped(clock_ns, record.max_drift_ns)},
        TL_WIDEST_WINDOW_NS);
    tl_oracle_reserve(&ahead);
    return tl_add_clamped(ahead.record.ceiling, 1);
}

/* If it ran ahead of the wall clock when the copy was taken, it may have lost that lead only
 * slowly. */
static int64_t present_of(const struct tl_restore_options *options,
                          const struct tl_oracle *oracle) {
    int64_t elapsed_ns = options->taken_ns == TL_UNDATED
                             ? 0
                             : tl_max(0, tl_sub_clamped(options->now_ns, options->taken_ns));
    return tl_max(options->now_ns, tl_add_clamped(tl_ticks_ns(oracle->record.type, oracle->last),
                                                  elapsed_ns - elapsed_ns / TL_CLOCK_SLOWDOWN));
}

/* Whether nothing tells how far a clock oracle has come since the copy. */
static bool is_ahead(const struct tl_restore_options *options, const struct plan *plan) {
    int64_t latest_ns = tl_add_clamped(options->now_ns, CLOCK_ERROR_MAX_NS);
    return options->taken_ns == TL_UNDATED ? plan->reached > above(&plan->domain->oracle, latest_ns)
                                           : options->taken_ns > latest_ns;
}

static bool check_none_missing(struct work *work) {
    size_t missing = 0;
    bool ahead = false;
    for (const struct plan *plan = work->plans; plan != NULL; plan = plan->hh.next) {
        const struct tl_domain *domain = plan->domain;
        bool clock = tl_oracle_is_clock(&domain->oracle);
        if (!plan->given && (!clock || is_ahead(work->options, plan))) {
            missing++;
            ahead |= clock;
            tl_buf_printf(work->report, "  %s (%s) had reached %s\n", domain->label.name,
                          tl_type_name(domain->label.type).text, TL_PRINTED(domain, plan->reached));
        }
    }
    return missing == 0 ||
           TL_FAIL(work->fault, INVALID_ARGUMENT,
                   "%sthe old cluster may have issued timestamps that this copy lacks. For each "
                   "time domain below, give --floor DOMAIN=T, where T is at least the highest that "
                   "it ever issued",
                   ahead ? "this copy is ahead of this machine's clock, so set that first if it is "
                           "wrong. Also, "
                         : "");
}

static void raise_oracles(struct work *work) {
    struct tl_engine *engine = work->engine;
    for (struct plan *plan = work->plans; plan != NULL; plan = plan->hh.next) {
        struct tl_domain *domain = plan->domain;
        if (tl_oracle_is_clock(&domain->oracle)) {
            int64_t least = above(&domain->oracle, present_of(work->options, &domain->oracle));
            plan->floor = tl_max(tl_max(plan->floor, plan->reached), least);
        }
        tl_oracle_report(&domain->oracle, plan->floor);
        domain->oracle.record.ceiling = plan->floor;
        domain->lost_through =
            plan->floor; /* the old cluster may have had writes open up to here */
        tl_journal_renew(&engine->journal, &domain->row);
        tl_buf_printf(work->report, "  %s resumes at %s\n", domain->label.name,
                      TL_PRINTED(domain, plan->floor));
    }
    /* Any of them may have been finalized as far as the global one. */
    for (struct tl_timeline *named = engine->timelines; named != NULL; named = named->hh.next) {
        named->last = plan_of(work, named->domain)->floor;
        tl_timeline_changed(engine, named);
    }
}

/* With another time of bootstrap, no session of the old cluster can resume with its holds. */
static void disown_the_past(struct tl_engine *engine, int64_t now_ns) {
    struct tl_counters *counters = &engine->counters;
    int64_t age_ns = tl_max(0, tl_sub_clamped(now_ns, counters->founded_ns));
    counters->founded_ns = now_ns + (now_ns == counters->founded_ns);
    int64_t skipped = IDS_SKIPPED + age_ns / TL_MICROSECOND_NS;
    counters->session_ceiling =
        (uint64_t)tl_add_clamped((int64_t)counters->session_ceiling, skipped);
    counters->last_object_id += (uint64_t)skipped;
    tl_identity_descend(&counters->identity, tl_engine_random(engine) | 1);
    tl_epochs_start_anew(engine);
    tl_journal_renew(&engine->journal, &counters->row);
    while (!LIST_EMPTY(&engine->graces)) {
        tl_grace_end(engine, LIST_FIRST(&engine->graces));
    }
    while (engine->leases != NULL) {
        tl_journal_delete(&engine->journal, &engine->leases->row);
        tl_lease_free(engine, engine->leases);
    }
}

/* The copy's owners may have been replaced since, under epochs that stores have seen. Epochs are
 * taken more slowly than microseconds pass, so the clock is above those of any earlier restore. */
static void fence_old_owners(struct tl_engine *engine, int64_t now_ns) {
    uint64_t *last = &engine->counters.last_claim_epoch;
    *last = (uint64_t)tl_max((int64_t)*last + EPOCHS_SKIPPED, now_ns / TL_MICROSECOND_NS);
    for (struct tl_domain *domain = engine->domains; domain != NULL; domain = domain->hh.next) {
        tl_claims_end(engine, domain);
    }
}

/* A client of the old cluster trusts its holds for a while longer, and the copy may not know of it.
 * No `since` moves while a lease is absent, and no session has this one's id. */
static void outwait_old_holds(struct tl_engine *engine) {
    struct tl_lease_record record = {.id = engine->counters.session_ceiling,
                                     .lease_ms = TL_LEASE_MS_AFTER_RESTORE,
                                     .everywhere = true};
    tl_journal_renew(&engine->journal, &tl_lease_add(engine, record)->row);
}

bool tl_restore(struct tl_image *image, const struct tl_restore_options *options,
                struct tl_buf *report, struct tl_fault *fault) {
    struct work work = {.options = options, .report = report, .fault = fault};
    struct tl_engine_limits limits = {
        .read_zone = options->read_zone,
        .seed = tl_hash64(&options->now_ns, sizeof options->now_ns, tl_image_identity(image).id)};
    work.engine = tl_engine_open(image, limits, (struct tl_moment){.majority_ns = options->now_ns});
    if (work.engine == NULL) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "the state holds a row that this version cannot read: run the version of "
                       "Tideline that wrote it, or a newer one");
    }
    /* Without epochs its expiries are by the wall clock, and nothing was served since it was taken.
     */
    if (work.engine->epoch->earlier == NULL && options->taken_ns != TL_UNDATED) {
        work.engine->served_ns = tl_min(work.engine->served_ns, options->taken_ns);
    }
    make_plans(&work);
    bool sound = true;
    for (size_t i = 0; sound && i < options->floor_count; i++) {
        sound = read_floor(&work, options->floors[i]);
    }
    sound = sound && check_none_missing(&work);
    if (sound) {
        raise_oracles(&work);
        disown_the_past(work.engine, options->now_ns);
        fence_old_owners(work.engine, options->now_ns);
        outwait_old_holds(work.engine);
        struct tl_buf entry = {0};
        tl_engine_seal(work.engine, &entry);
        TL_ASSERT(tl_image_apply(image, tl_buf_str(&entry)));
        tl_buf_free(&entry);
    }
    HASH_CLEAR(hh, work.plans);
    tl_engine_close(work.engine);
    return sound;
}

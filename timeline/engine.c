/* An engine's beginning and end, and its side of the log. */
#include "timeline/engine.h"
#include "timeline/catalog/account.h"
#include "timeline/catalog/collection.h"
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/lost_write.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/named_write.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/catalog/token_heir.h"
#include "timeline/catalog/write.h"
#include "timeline/observe/recorder.h"
#include "timeline/persist/loader.h"
#include "timeline/persist/rows.h"
#include "timeline/session/drop.h"
#include "timeline/session/grace.h"
#include "timeline/session/lease.h"
#include "timeline/session/report.h"
#include "timeline/session/restart.h"
#include "timeline/session/wait.h"
#include "timeline/session/watch.h"
#include "timeline/sweep.h"

/* A running engine is told the time several times a second. Over a longer gap its process was
 * stopped, and served no one. */
#define SERVED_STEP_MAX_NS TL_SECOND_NS

struct tl_engine *tl_engine_begin(const struct tl_image *image, struct tl_engine_limits limits,
                                  struct tl_moment moment) {
    struct tl_engine *engine = TL_NEW(struct tl_engine);
    engine->limits = limits;
    engine->tell = (struct tl_listeners){.frontier_moved = tl_watch_moved,
                                         .oracle_moved = tl_watch_catch_up,
                                         .reached = tl_wait_wake_through,
                                         .clock_has_room = tl_wait_wake_first_writer,
                                         .leaving = tl_reports_pass,
                                         .hold_changed = tl_recorder_note_hold,
                                         .hold_ended = tl_recorder_end_hold,
                                         .wait_ended = tl_recorder_end_wait};
    engine->limits.slice_work = limits.slice_work > 0 ? limits.slice_work : TL_SLICE_WORK;
    engine->sessions_tally.limit = limits.sessions_bytes;
    engine->catalog_tally.limit = limits.catalog_bytes;
    TAILQ_INIT(&engine->reports);
    engine->zones.read = limits.read_zone;
    engine->moment = moment;
    engine->now_ns = moment.majority_ns;
    engine->counters = (struct tl_counters){.row.kind = TL_ROW_COUNTERS,
                                            .founded_ns = moment.majority_ns,
                                            .next_domain_id = TL_BUILT_IN_DOMAIN + 1};
    engine->counters.identity.id = tl_engine_random(engine) | 1;
    tl_journal_init(&engine->journal, image->count);
    tl_collection_index_init(&engine->collections);
    TAILQ_INIT(&engine->sessions);
    TAILQ_INIT(&engine->flagged);
    TAILQ_INIT(&engine->woken);
    tl_sweep_start(engine);
    engine->constants = tl_domain_add(engine, 0, TL_STR(""), (struct tl_oracle_record){0});
    if (image->count == 0) {
        tl_domain_add_built_in(engine);
    }
    engine->loader = tl_loader_new(image);
    return engine;
}

enum tl_loading tl_engine_load(struct tl_engine *engine, size_t objects) {
    enum tl_loading outcome = tl_loader_step(engine->loader, engine, objects);
    if (outcome != TL_LOADED) {
        return outcome;
    }
    tl_loader_free(engine->loader);
    engine->loader = NULL;
    engine->built_in = tl_domain_find_id(engine, TL_BUILT_IN_DOMAIN);
    if (engine->built_in == NULL || !tl_oracle_is_clock(&engine->built_in->oracle)) {
        return TL_UNREADABLE;
    }
    tl_engine_set_time(engine, engine->moment);
    tl_epoch_begin(engine);
    tl_graces_begin(engine);
    engine->last_session_id = engine->counters.session_ceiling;
    tl_journal_renew(&engine->journal, &engine->counters.row);
    tl_recorder_start(engine);
    return TL_LOADED;
}

struct tl_engine *tl_engine_open(const struct tl_image *image, struct tl_engine_limits limits,
                                 struct tl_moment moment) {
    struct tl_engine *engine = tl_engine_begin(image, limits, moment);
    if (tl_engine_load(engine, SIZE_MAX) != TL_LOADED) {
        tl_engine_close(engine);
        return NULL;
    }
    return engine;
}

/* Returns false if none is left. Holds go before what they are pinned to. */
static bool free_next(struct tl_engine *engine) {
    struct tl_domain *domain = engine->domains;
    if (engine->leases != NULL) {
        tl_lease_free(engine, engine->leases);
    } else if (!TAILQ_EMPTY(&engine->sessions)) {
        tl_session_dismantle(engine, TAILQ_FIRST(&engine->sessions));
    } else if (!TAILQ_EMPTY(&engine->reports) || engine->graveyard.size > 0) {
        tl_reports_dismantle(engine);
    } else if (!LIST_EMPTY(&engine->drops)) {
        tl_drop_free(engine, LIST_FIRST(&engine->drops));
    } else if (engine->writes != NULL) {
        tl_writes_free(engine);
    } else if (engine->named_writes != NULL) {
        tl_named_write_free(engine, engine->named_writes);
    } else if (engine->lost_writes != NULL) {
        tl_lost_write_free(engine, engine->lost_writes);
    } else if (engine->token_heirs != NULL) {
        tl_token_heir_free(engine, engine->token_heirs);
    } else if (!LIST_EMPTY(&engine->graces)) {
        tl_grace_free(engine, LIST_FIRST(&engine->graces));
    } else if (engine->reclock_maps != NULL) {
        tl_reclock_maps_free(engine);
    } else if (engine->named_holds != NULL) {
        tl_named_hold_free(engine, engine->named_holds);
    } else if (engine->timelines != NULL) {
        tl_timeline_free(engine, engine->timelines);
    } else if (domain != NULL && !TAILQ_EMPTY(&domain->holds)) {
        TL_ASSERT(TAILQ_FIRST(&domain->holds)->holder == TL_HOLDER_INPUTS);
        tl_collection_set_inputs(engine, TAILQ_FIRST(&domain->holds)->owner,
                                 (struct tl_targets){0});
    } else if (domain != NULL && domain->sinces.count > 0) {
        tl_collection_free(engine, TL_OWNER(domain->sinces.entries[domain->sinces.count - 1].node,
                                            struct tl_collection, in_sinces));
    } else if (domain != NULL && domain->restart != NULL) {
        tl_restart_free(engine, domain);
    } else if (domain != NULL) {
        tl_domain_free(engine, domain);
    } else if (engine->collections.count > 0) {
        tl_collection_free(engine, TAILQ_FIRST(&engine->collections.all));
    } else if (engine->accounts != NULL) {
        tl_account_free(engine, engine->accounts);
    } else {
        return false;
    }
    return true;
}

bool tl_engine_dismantle(struct tl_engine *engine, size_t objects) {
    tl_recorder_stop(engine);

    while (free_next(engine)) {
        if (--objects == 0) {
            return false;
        }
    }
    tl_epochs_free(engine);
    tl_loader_free(engine->loader);
    tl_domain_free(engine, engine->constants);
    tl_zones_free(&engine->zones);
    tl_heap_free(&engine->timers);
    tl_heap_free(&engine->jobs);
    tl_buf_free(&engine->graveyard);
    tl_heap_free(&engine->expiries);
    tl_heap_free(&engine->ended_writes);
    tl_heap_free(&engine->lost_holds);
    tl_heap_free(&engine->tombstones);
    tl_collection_index_free(&engine->collections);
    tl_journal_free(&engine->journal);
    tl_arena_free(&engine->arena);
    tl_buf_free(&engine->item);
    free(engine);
    return true;
}

void tl_engine_close(struct tl_engine *engine) {
    tl_engine_dismantle(engine, SIZE_MAX);
}

void tl_engine_set_time(struct tl_engine *engine, struct tl_moment moment) {
    int64_t elapsed_ns = moment.monotonic_ns - engine->moment.monotonic_ns;
    TL_ASSERT(elapsed_ns >= 0);
    engine->served_ns = tl_add_clamped(engine->served_ns, tl_min(elapsed_ns, SERVED_STEP_MAX_NS));
    engine->moment = moment;
    tl_oracle_observe(&engine->built_in->oracle, moment);
    engine->now_ns = engine->built_in->oracle.now_ns;
}

int64_t tl_engine_clock_lead_ns(const struct tl_engine *engine) {
    return tl_sub_clamped(engine->now_ns, engine->moment.majority_ns);
}

bool tl_engine_has_changes(const struct tl_engine *engine) {
    return !tl_journal_is_empty(&engine->journal);
}

uint64_t tl_engine_set_parting(struct tl_engine *engine, bool parting) {
    int64_t ceiling = engine->built_in->oracle.record.ceiling;
    for (struct tl_domain *domain = engine->domains; domain != NULL; domain = domain->hh.next) {
        tl_domain_set_parting(engine, domain, parting);
    }
    tl_recorder_note_ceiling(engine, ceiling);
    return tl_journal_latest(&engine->journal);
}

void tl_engine_seal(struct tl_engine *engine, struct tl_buf *entry) {
    tl_epoch_extend(engine);
    tl_journal_seal(&engine->journal, tl_row_write, entry);
}

struct tl_str tl_image_verifier(const struct tl_image *image, struct tl_str role) {
    for (size_t at = 0; at < image->roles.size; at += sizeof(uint32_t)) {
        uint32_t slot;
        memcpy(&slot, image->roles.data + at, sizeof slot);
        struct tl_reader in = {.rest = tl_image_row(image, slot)};
        tl_get_uint(&in);
        if (tl_str_equal(tl_get_bytes(&in), role)) {
            return tl_get_bytes(&in);
        }
    }
    return TL_STR("");
}

struct tl_str tl_image_domain_name(const struct tl_image *image, uint32_t id, int64_t ticks) {
    return tl_rows_domain_name(image, id, ticks);
}

struct tl_identity tl_image_identity(const struct tl_image *image) {
    return tl_rows_identity(image);
}

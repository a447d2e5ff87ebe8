#include "timeline/persist/rows.h"

#include "timeline/catalog/account.h"
#include "timeline/catalog/collection.h"
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/lost_write.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/catalog/named_write.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/catalog/scope.h"
#include "timeline/catalog/token_heir.h"
#include "timeline/catalog/write.h"
#include "timeline/observe/recorder.h"
#include "timeline/session/drop.h"
#include "timeline/session/grace.h"
#include "timeline/session/lease.h"
#include "timeline/session/records.h"
#include "timeline/session/restart.h"

/* Each kind has a function that writes its fields, and one that reads them and returns the row of
 * the object that it made, or NULL. */

/* The role that a hold or a lease belongs to; empty if it has none. */
static void put_owner(struct tl_buf *out, const char *owner) {
    tl_put_bytes(out, tl_str_of(owner != NULL ? owner : ""));
}

static char *get_owner(struct tl_reader *in) {
    struct tl_str owner = in->rest.size > 0 ? tl_get_bytes(in) : TL_STR("");
    in->failed |= owner.size > 0 && !tl_name_is_valid(owner);
    return owner.size > 0 ? tl_copy(owner) : NULL;
}

/* A MAX HOLD LAG is stored plus 1, so that a row which ends before it has none. */
static void put_cap(struct tl_buf *out, int64_t max_lag) {
    tl_put_uint(out, max_lag == TL_NO_BOUND ? 0 : (uint64_t)max_lag + 1);
}

static int64_t get_cap(struct tl_reader *in) {
    int64_t stored = (int64_t)tl_get_later_uint(in, INT64_MAX);
    return stored == 0 ? TL_NO_BOUND : stored - 1;
}

static void write_counters(struct tl_row *row, struct tl_buf *out) {
    const struct tl_counters *counters = TL_OWNER(row, struct tl_counters, row);
    tl_put_int(out, counters->founded_ns);
    tl_put_uint(out, counters->next_domain_id);
    tl_put_uint(out, counters->session_ceiling);
    tl_identity_write(&counters->identity, out);
    tl_put_uint(out, counters->last_object_id);
    tl_put_uint(out, counters->last_claim_epoch);
}

static void read_counters(struct tl_counters *counters, struct tl_reader *in) {
    counters->founded_ns = tl_get_int(in);
    counters->next_domain_id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    counters->session_ceiling = tl_get_bounded(in, INT64_MAX);
    tl_identity_read(&counters->identity, counters->founded_ns, in);
    counters->last_object_id = tl_get_later_uint(in, TL_OBJECT_ID_MAX);
    counters->last_claim_epoch = tl_get_later_uint(in, TL_OBJECT_ID_MAX);
}

static struct tl_row *load_counters(struct tl_engine *engine, struct tl_reader *in) {
    read_counters(&engine->counters, in);
    return engine->counters.row.place == 0 ? &engine->counters.row : NULL;
}

struct tl_identity tl_rows_identity(const struct tl_image *image) {
    struct tl_counters counters = {0};
    if (image->counters_place > 0) {
        struct tl_reader in = {.rest = tl_image_row(image, image->counters_place - 1)};
        if (tl_get_uint(&in) == TL_ROW_COUNTERS) {
            read_counters(&counters, &in);
        }
    }
    return counters.identity;
}

/* A DateTime64 with a zone is stored as a style of its own, and the zone's name follows. */
enum { STYLE_WITH_NAMED_ZONE = TL_STYLE_DATETIME64 + 1 };

static void write_type(struct tl_time_type type, struct tl_buf *out) {
    tl_put_uint(out, type.kind);
    tl_put_uint(out, type.zone != NULL ? STYLE_WITH_NAMED_ZONE : type.style);
    tl_put_uint(out, type.precision);
    if (type.zone != NULL) {
        tl_put_bytes(out, tl_str_of(type.zone->name));
    }
}

static struct tl_time_type read_type(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_time_type type = {.kind = (enum tl_time_kind)tl_get_bounded(in, TL_KIND_COUNTER)};
    uint64_t style = tl_get_bounded(in, TL_STYLE_HYBRID);
    type.style = style == STYLE_WITH_NAMED_ZONE ? TL_STYLE_DATETIME64 : (enum tl_clock_style)style;
    type.precision = (unsigned)tl_get_bounded(in, TL_PRECISION_MAX);
    in->failed |= style == TL_STYLE_HYBRID &&
                  (type.kind != TL_KIND_CLOCK || type.precision != TL_MILLISECOND_PRECISION);
    if (style == STYLE_WITH_NAMED_ZONE) {
        struct tl_str zone = tl_get_bytes(in);
        in->failed |= type.kind != TL_KIND_CLOCK || !tl_zone_name_is_valid(zone);
        type.zone = in->failed ? NULL : tl_zones_keep(&engine->zones, zone);
    }
    return type;
}

static void write_domain(struct tl_row *row, struct tl_buf *out) {
    const struct tl_domain *domain = TL_OWNER(row, struct tl_domain, row);
    const struct tl_oracle_record *record = &domain->oracle.record;
    tl_put_uint(out, domain->first_id);
    tl_put_bytes(out, tl_str_of(domain->label.name));
    write_type(record->type, out);
    tl_put_uint(out, (uint64_t)record->max_drift_ns);
    tl_put_uint(out, (uint64_t)record->max_jump);
    tl_put_uint(out, (uint64_t)record->ceiling);
    tl_put_uint(out, (uint64_t)record->reported);
    tl_put_uint(out, (uint64_t)domain->lost_through);
    tl_put_uint(out, domain->dropping);
    tl_put_uint(out, domain->claims_ended_through);
    tl_forks_write(domain, out);
}

struct tl_str tl_rows_domain_name(const struct tl_image *image, uint32_t id, int64_t ticks) {
    enum { FIELDS_BEFORE_FORKS = 9 }; /* in an LSN domain's row, after the kind of its type */
    for (uint32_t slot = 0; slot < image->count; slot++) {
        struct tl_reader in = {.rest = tl_image_row(image, slot)};
        if (in.rest.size == 0 || tl_get_uint(&in) != TL_ROW_DOMAIN) {
            continue;
        }
        uint32_t first_id = (uint32_t)tl_get_uint(&in);
        struct tl_str name = tl_get_name(&in);
        bool may_fork = tl_get_uint(&in) == TL_KIND_LSN;
        for (int i = 0; may_fork && i < FIELDS_BEFORE_FORKS; i++) {
            tl_get_later_uint(&in, UINT64_MAX);
        }
        if (may_fork ? tl_forks_admit(&in, first_id, id, ticks) : id == first_id) {
            return name;
        }
    }
    return TL_STR("");
}

static struct tl_row *load_domain(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_oracle_record record;
    uint32_t id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    struct tl_str name = tl_get_name(in);
    record.type = read_type(engine, in);
    record.max_drift_ns = (int64_t)tl_get_bounded(in, TL_YEAR_NS);
    record.max_jump = tl_get_distance(in);
    record.ceiling = tl_get_distance(in);
    record.reported =
        (int64_t)tl_get_bounded(in, record.type.kind == TL_KIND_LSN ? (uint64_t)record.ceiling : 0);
    if (in->failed || id == 0 || tl_domain_find_id(engine, id) != NULL ||
        tl_domain_find(engine, name) != NULL) {
        return NULL;
    }
    struct tl_domain *domain = tl_domain_add(engine, id, name, record);
    domain->lost_through = (int64_t)tl_get_later_uint(in, INT64_MAX);
    if (tl_get_later_uint(in, id != TL_BUILT_IN_DOMAIN)) {
        tl_drop_resume(engine, domain, NULL);
    }
    domain->claims_ended_through = tl_get_later_uint(in, engine->counters.last_claim_epoch);
    if (tl_forks_read(engine, domain, in)) {
        in->failed |= domain->dropping;
        tl_restart_resume(engine, domain);
    }
    return &domain->row;
}

static void write_collection(struct tl_row *row, struct tl_buf *out) {
    const struct tl_collection *collection = TL_OWNER(row, struct tl_collection, row);
    tl_put_bytes(out, tl_str_of(collection->target.name));
    tl_put_uint(out, collection->domain->first_id);
    tl_put_int(out, collection->since);
    tl_put_int(out, collection->extras->tracker != NULL ? TL_NO_BOUND : collection->latest.value);
    tl_put_uint(out, (uint64_t)collection->retain);
    tl_scope_write(collection->extras->inputs, out);
    tl_put_uint(out, collection->extras->tracker != NULL
                         ? (uint64_t)collection->extras->tracker->timeout_ns
                         : 0);
    tl_put_uint(out, collection->id);
    size_t usual_end = out->size;
    tl_put_uint(out, collection->dropping);
    tl_claim_write(&collection->extras->claim, out);
    put_cap(out, collection->extras->max_hold_lag);
    tl_put_uint(out, collection->inputs_loss);
    tl_put_uint(out, collection->unbuilt);
    /* Each of those is a byte of 0 if it is 0, as it also reads if the row has ended. */
    while (out->size > usual_end && out->data[out->size - 1] == 0) {
        out->size--;
    }
}

struct collection_record {
    struct tl_str name;
    struct tl_domain *domain;
    int64_t since, latest, retain;
    struct tl_names inputs;
    bool tracked;
    int64_t write_timeout_ns;
    uint64_t id;
    bool dropping;
    struct tl_claim claim;
    int64_t max_hold_lag;
    enum tl_hold_loss inputs_loss;
    bool unbuilt;
};

static struct collection_record read_collection(struct tl_engine *engine, struct tl_reader *in) {
    struct collection_record record;
    record.name = tl_get_name(in);
    uint32_t id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    record.domain = id == 0 ? engine->constants : tl_domain_find_id(engine, id);
    record.since = tl_get_int(in);
    record.latest = tl_get_int(in);
    record.retain = tl_get_distance(in);
    record.inputs = tl_scope_read(engine, in);
    record.write_timeout_ns = (int64_t)tl_get_later_uint(in, INT64_MAX);
    record.tracked = record.write_timeout_ns > 0;
    record.id = tl_get_later_uint(in, engine->counters.last_object_id);
    record.dropping = tl_get_later_uint(in, true);
    record.claim = tl_claim_read(engine, in);
    record.max_hold_lag = get_cap(in);
    record.inputs_loss = (enum tl_hold_loss)tl_get_later_uint(in, TL_HOLD_FORKED);
    record.unbuilt = tl_get_later_uint(in, true);
    in->failed |= tl_names_group(record.name);
    in->failed |= record.unbuilt && record.latest >= record.since;
    in->failed |= record.tracked && (id == 0 || record.latest != TL_NO_BOUND);
    in->failed |= id == 0 && (record.latest != TL_NO_BOUND || record.retain != TL_NO_BOUND);
    return record;
}

static struct tl_row *load_collection(struct tl_engine *engine, struct tl_reader *in) {
    struct collection_record record = read_collection(engine, in);
    if (in->failed || record.domain == NULL || tl_collection_find(engine, record.name) != NULL ||
        (record.since > tl_oracle_peek(&record.domain->oracle) && record.domain->restart == NULL)) {
        return NULL;
    }
    struct tl_collection *collection = tl_collection_add(
        engine, record.name, record.id, record.domain, record.since, record.latest, record.retain);
    tl_collection_set_claim(collection, record.claim);
    tl_collection_set_max_hold_lag(collection, record.max_hold_lag);
    collection->inputs_loss = record.inputs_loss;
    tl_collection_set_unbuilt(collection, record.unbuilt);
    if (record.dropping) {
        tl_drop_resume(engine, record.domain, collection);
    }
    if (record.tracked) {
        tl_collection_track(collection, record.write_timeout_ns);
    }
    return &collection->row;
}

bool tl_row_has_inputs(struct tl_engine *engine, struct tl_reader in) {
    return read_collection(engine, &in).inputs.count > 0;
}

struct tl_row *tl_row_load_inputs(struct tl_engine *engine, struct tl_reader *in) {
    struct collection_record record = read_collection(engine, in);
    if (tl_scope_has_everything(record.inputs) ||
        !tl_scope_is_whole(engine, record.domain, record.inputs)) {
        return NULL;
    }
    struct tl_collection *collection = tl_collection_find(engine, record.name);
    tl_collection_set_inputs(engine, collection,
                             tl_scope_targets(engine, record.domain, record.inputs));
    if (record.inputs_loss != TL_HOLD_STANDS) {
        tl_collection_lose_inputs(engine, collection, record.inputs_loss);
    }
    return &collection->row;
}

static void write_timeline(struct tl_row *row, struct tl_buf *out) {
    const struct tl_timeline *timeline = TL_OWNER(row, struct tl_timeline, row);
    tl_timeline_write(timeline, out);
    tl_put_uint(out, timeline->id);
    tl_put_uint(out, (uint64_t)timeline->options.ttl_ns);
    tl_put_int(out, timeline->logged_expires_ns);
}

static struct tl_row *load_timeline(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_timeline_record record = tl_timeline_read(engine, in);
    if (in->failed || record.domain == NULL ||
        tl_timeline_name_is_taken(engine, NULL, record.name) ||
        !tl_scope_is_whole(engine, record.domain, record.scope)) {
        return NULL;
    }
    struct tl_timeline *timeline = tl_timeline_restore(engine, NULL, 0, &record);
    timeline->id = tl_get_later_uint(in, engine->counters.last_object_id);
    timeline->options.ttl_ns = (int64_t)tl_get_later_uint(in, INT64_MAX);
    timeline->expires_ns = timeline->logged_expires_ns = tl_get_later_int(in, 0);
    return &timeline->row;
}

static void write_named_hold(struct tl_row *row, struct tl_buf *out) {
    const struct tl_named_hold *named = TL_OWNER(row, struct tl_named_hold, row);
    tl_put_bytes(out, tl_str_of(named->name));
    tl_put_bytes(out, tl_str_of(named->creator));
    tl_put_int(out, named->expires_ns);
    tl_hold_write(named->hold, out);
    put_owner(out, named->owner);
    tl_put_uint(out, named->id);
    tl_put_uint(out, (uint64_t)named->ttl_ns);
    tl_put_uint(out, named->hold->newest);
    tl_put_uint(out, named->broken);
    tl_claim_write(&named->claim, out);
    put_cap(out, named->hold->max_lag);
    tl_put_uint(out, named->loss);
}

static bool names_only_collections(struct tl_engine *engine, struct tl_names names) {
    for (size_t i = 0; i < names.count; i++) {
        if (tl_collection_find(engine, names.items[i]) == NULL) {
            return false;
        }
    }
    return true;
}

static struct tl_row *load_named_hold(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_str name = tl_get_name(in);
    struct tl_str creator = tl_get_bytes(in);
    int64_t expires_ns = tl_get_int(in);
    struct tl_hold_record record = tl_hold_read(engine, in);
    if (in->failed || record.domain == NULL || tl_named_hold_find(engine, name) != NULL ||
        tl_scope_has_everything(record.scope) ||
        !tl_scope_is_whole(engine, record.domain, record.scope)) {
        return NULL;
    }
    struct tl_named_hold *named = tl_named_hold_add(
        engine, name, creator, record.domain, tl_scope_targets(engine, record.domain, record.scope),
        record.ts, expires_ns);
    named->hold->placed_ns = record.placed_ns;
    named->owner = get_owner(in);
    named->id = tl_get_later_uint(in, engine->counters.last_object_id);
    named->ttl_ns = (int64_t)tl_get_later_uint(in, INT64_MAX);
    named->hold->newest = tl_get_later_uint(in, engine->counters.last_object_id);
    named->broken = tl_get_later_uint(in, true);
    named->claim = tl_claim_read(engine, in);
    tl_hold_cap(named->hold, get_cap(in));
    enum tl_hold_loss loss = (enum tl_hold_loss)tl_get_later_uint(in, TL_HOLD_FORKED);
    if (loss != TL_HOLD_STANDS) {
        tl_named_hold_mark_lost(engine, named, loss);
    }
    return &named->row;
}

static void write_lease(struct tl_row *row, struct tl_buf *out) {
    const struct tl_lease *lease = TL_OWNER(row, struct tl_lease, row);
    const struct tl_lease_record *record = &lease->record;
    tl_put_uint(out, record->id);
    tl_put_uint(out, (uint64_t)record->lease_ms);
    tl_put_uint(out, record->attempt);
    tl_put_uint(out, record->losses);
    tl_put_uint(out, (uint64_t)record->waited_ns);
    put_owner(out, lease->owner);
    tl_put_uint(out, record->everywhere ? 0 : record->domain_count + 1);
    for (size_t i = 0; !record->everywhere && i < record->domain_count; i++) {
        tl_put_uint(out, record->domains[i]);
    }
}

static struct tl_row *load_lease(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_lease_record record = {0};
    record.id = tl_get_bounded(in, engine->counters.session_ceiling);
    record.lease_ms = (int64_t)tl_get_bounded(in, TL_LEASE_MS_AFTER_RESTORE);
    record.attempt = tl_get_uint(in);
    record.losses = tl_get_uint(in);
    record.waited_ns = (int64_t)tl_get_bounded(in, TL_YEAR_NS);
    char *owner = get_owner(in);
    size_t listed = tl_get_later_uint(in, TL_LEASE_DOMAINS_MAX + 1);
    record.everywhere = listed == 0;
    for (; record.domain_count + 1 < listed; record.domain_count++) {
        record.domains[record.domain_count] = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    }
    if (in->failed || tl_lease_find(engine, record.id) != NULL) {
        free(owner);
        return NULL;
    }
    struct tl_lease *lease = tl_lease_add(engine, record);
    lease->owner = owner;
    return &lease->row;
}

static void write_open_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_write *write = TL_OWNER(row, struct tl_write, row);
    const struct tl_write_record *record = &write->record;
    tl_put_uint(out, (uint64_t)record->domain_id);
    tl_put_uint(out, (uint64_t)record->first);
    tl_put_uint(out, (uint64_t)record->count);
    tl_put_int(out, record->opened_ns);
    tl_put_uint(out, record->session);
    tl_put_uint(out, record->token.session);
    tl_put_uint(out, record->token.number);
    tl_put_bytes(out, tl_str_of(record->holder));
    tl_put_uint(out, write->open_count);
    for (size_t i = 0; i < write->item_count; i++) {
        if (write->items[i].collection != NULL) {
            tl_put_bytes(out, tl_str_of(write->items[i].collection->target.name));
        }
    }
    tl_put_int(out, record->served_ns);
    tl_put_uint(out, record->cut);
}

static struct tl_row *load_open_write(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_domain *domain = tl_get_domain(engine, in);
    struct tl_write_record record;
    record.first = tl_get_distance(in);
    record.count = tl_get_distance(in);
    record.opened_ns = tl_get_int(in);
    record.session = tl_get_uint(in);
    record.token.session = tl_get_uint(in);
    record.token.number = tl_get_uint(in);
    struct tl_str holder = tl_get_bytes(in);
    struct tl_names names = tl_scope_read(engine, in);
    record.served_ns = tl_get_later_int(in, record.opened_ns);
    record.cut = tl_get_later_uint(in, true);
    if (in->failed || domain == NULL || names.count == 0 || record.count == 0 ||
        record.count - 1 > domain->oracle.record.ceiling - record.first ||
        tl_write_find(engine, domain, record.first) != NULL ||
        !names_only_collections(engine, names) || !tl_scope_is_whole(engine, domain, names)) {
        return NULL;
    }
    struct tl_targets targets = tl_scope_targets(engine, domain, names);
    for (size_t i = 0; i < targets.count; i++) {
        if (tl_collection_of(targets.items[i])->extras->tracker == NULL) {
            return NULL;
        }
    }
    record.domain_id = domain->label.id;
    record.holder = tl_copy(holder);
    return &tl_write_add(engine, record, targets)->row;
}

static void write_binding(struct tl_row *row, struct tl_buf *out) {
    const struct tl_binding *binding = TL_OWNER(row, struct tl_binding, row);
    tl_put_uint(out, binding->map->source->first_id);
    tl_put_uint(out, binding->map->target->first_id);
    tl_put_int(out, binding->at.from);
    tl_put_int(out, binding->at.to);
    tl_put_int(out, binding->earliest.from);
    tl_put_int(out, binding->earliest.to);
    tl_put_uint(out, binding->owned);
}

static struct tl_span get_span(struct tl_reader *in) {
    int64_t from = tl_get_int(in);
    return (struct tl_span){from, tl_get_int(in)};
}

static struct tl_row *load_binding(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_domain *source = tl_get_domain(engine, in);
    struct tl_domain *target = tl_get_domain(engine, in);
    if (source == NULL || target == NULL || source == target) {
        return NULL;
    }
    struct tl_binding *binding =
        tl_reclock_map_append(tl_reclock_map_get(engine, source, target), get_span(in));
    binding->earliest = get_span(in);
    binding->owned = tl_get_later_uint(in, true);
    return &binding->row;
}

static const struct {
    void (*write)(struct tl_row *row, struct tl_buf *out);
    struct tl_row *(*load)(struct tl_engine *engine, struct tl_reader *in);
} kinds[TL_ROW_KINDS] = {
    [TL_ROW_COUNTERS] = {write_counters, load_counters},
    [TL_ROW_DOMAIN] = {write_domain, load_domain},
    [TL_ROW_COLLECTION] = {write_collection, load_collection},
    [TL_ROW_TIMELINE] = {write_timeline, load_timeline},
    [TL_ROW_HOLD] = {write_named_hold, load_named_hold},
    [TL_ROW_LEASE] = {write_lease, load_lease},
    [TL_ROW_WRITE] = {write_open_write, load_open_write},
    [TL_ROW_BINDING] = {write_binding, load_binding},
    [TL_ROW_ROLE] = {tl_account_write, tl_account_load},
    [TL_ROW_HISTORY] = {tl_recorder_write, NULL},
    [TL_ROW_EPOCH] = {tl_epoch_write, tl_epoch_load},
    [TL_ROW_GRACE] = {tl_grace_write, tl_grace_load},
    [TL_ROW_LOST_WRITE] = {tl_lost_write_write, tl_lost_write_load},
    [TL_ROW_NAMED_WRITE] = {tl_named_write_write, tl_named_write_load},
    [TL_ROW_TOKEN_HEIR] = {tl_token_heir_write, tl_token_heir_load},
};

void tl_row_write(struct tl_row *row, struct tl_buf *out) {
    tl_put_uint(out, row->kind);
    kinds[row->kind].write(row, out);
}

struct tl_row *tl_row_load(struct tl_engine *engine, enum tl_row_kind kind, struct tl_reader *in) {
    return kinds[kind].load(engine, in);
}

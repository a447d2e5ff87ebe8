#include "timeline/session/records.h"

#include "timeline/catalog/fork.h"
#include "timeline/catalog/scope.h"

static struct tl_domain *get_domain(struct tl_engine *engine, struct tl_reader *in,
                                    int64_t *valid_through) {
    uint32_t id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    struct tl_domain *domain = tl_domain_find_id(engine, id);
    *valid_through = domain != NULL ? tl_fork_bound_of_id(domain, id) : TL_NO_BOUND;
    return domain;
}

void tl_hold_write(const struct tl_read_hold *hold, struct tl_buf *out) {
    tl_put_uint(out, tl_fork_settled_id(hold->domain));
    tl_put_int(out, hold->ts);
    tl_put_int(out, hold->placed_ns);
    tl_scope_write(hold, out);
}

struct tl_hold_record tl_hold_read(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_hold_record record;
    record.domain = get_domain(engine, in, &record.valid_through);
    record.ts = tl_get_int(in);
    record.placed_ns = tl_get_int(in);
    record.scope = tl_scope_read(engine, in);
    return record;
}

void tl_timeline_write(const struct tl_timeline *timeline, struct tl_buf *out) {
    tl_put_bytes(out, tl_str_of(timeline->name));
    tl_put_uint(out, tl_fork_settled_id(timeline->domain));
    tl_put_uint(out, timeline->options.policy - TL_POLICY_FRESH);
    tl_put_uint(out, timeline->options.read_holds);
    tl_put_uint(out, (uint64_t)timeline->options.max_staleness);
    tl_put_uint(out, (uint64_t)timeline->options.max_hold_lag);
    tl_put_uint(out, (uint64_t)timeline->last);
    tl_scope_write(timeline->hold, out);
}

struct tl_timeline_record tl_timeline_read(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_timeline_record record = {0};
    record.name = tl_get_name(in);
    record.domain = get_domain(engine, in, &record.valid_through);
    record.options.policy =
        (enum tl_policy)(TL_POLICY_FRESH + tl_get_bounded(in, TL_POLICY_APPLIED - TL_POLICY_FRESH));
    record.options.read_holds = tl_get_bool(in);
    record.options.max_staleness = tl_get_distance(in);
    record.options.max_hold_lag = tl_get_distance(in);
    record.last = tl_get_distance(in);
    record.scope = tl_scope_read(engine, in);
    return record;
}

struct tl_timeline *tl_timeline_restore(struct tl_engine *engine, struct tl_session *session,
                                        uint64_t key, const struct tl_timeline_record *record) {
    struct tl_timeline *timeline =
        tl_timeline_add(engine, session, key, record->name, record->domain, record->options,
                        tl_scope_targets(engine, record->domain, record->scope));
    timeline->last = tl_min(record->last, record->valid_through);
    tl_timeline_move_hold(engine, timeline);
    return timeline;
}

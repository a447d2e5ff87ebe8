#include "timeline/session/records.h"

#include "timeline/catalog/scope.h"

void tl_hold_write(const struct tl_read_hold *hold, struct tl_buf *out) {
    tl_put_uint(out, hold->domain->label.id);
    tl_put_int(out, hold->ts);
    tl_put_int(out, hold->placed_ns);
    tl_scope_write(hold, out);
}

struct tl_hold_record tl_hold_read(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_hold_record record;
    record.domain = tl_get_domain(engine, in);
    record.ts = tl_get_int(in);
    record.placed_ns = tl_get_int(in);
    record.scope = tl_scope_read(engine, in);
    return record;
}

void tl_timeline_write(const struct tl_timeline *timeline, struct tl_buf *out) {
    tl_put_bytes(out, tl_str_of(timeline->name));
    tl_put_uint(out, timeline->domain->label.id);
    tl_put_uint(out, timeline->options.fast);
    tl_put_uint(out, timeline->options.read_holds);
    tl_put_uint(out, (uint64_t)timeline->options.max_staleness);
    tl_put_uint(out, (uint64_t)timeline->options.max_hold_lag);
    tl_put_uint(out, (uint64_t)timeline->last);
    tl_scope_write(timeline->hold, out);
}

struct tl_timeline_record tl_timeline_read(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_timeline_record record = {0};
    record.name = tl_get_name(in);
    record.domain = tl_get_domain(engine, in);
    record.options.fast = tl_get_bool(in);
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
    timeline->last = record->last;
    tl_timeline_move_hold(engine, timeline);
    return timeline;
}

/* Holds and timelines as bytes, which are the same in a stored row and in a session's resume state.
 * In a record that was read, `domain` is NULL if it no longer exists. */
#ifndef TL_TIMELINE_SESSION_RECORDS_H
#define TL_TIMELINE_SESSION_RECORDS_H

#include "base/codec.h"
#include "timeline/session/timeline.h"

struct tl_hold_record {
    int64_t valid_through; /* the lowest fork since it was written; or TL_NO_BOUND */
    struct tl_domain *domain;
    int64_t ts;
    int64_t placed_ns;
    struct tl_names scope;
};

void tl_hold_write(const struct tl_read_hold *hold, struct tl_buf *out);
struct tl_hold_record tl_hold_read(struct tl_engine *engine, struct tl_reader *in);

struct tl_timeline_record {
    struct tl_str name;
    int64_t valid_through; /* the lowest fork since it was written; or TL_NO_BOUND */
    struct tl_domain *domain;
    struct tl_timeline_options options;
    int64_t last;
    struct tl_names scope;
};

void tl_timeline_write(const struct tl_timeline *timeline, struct tl_buf *out);
struct tl_timeline_record tl_timeline_read(struct tl_engine *engine, struct tl_reader *in);

/* As tl_timeline_add(). */
struct tl_timeline *tl_timeline_restore(struct tl_engine *engine, struct tl_session *session,
                                        uint64_t key, const struct tl_timeline_record *record);

#endif

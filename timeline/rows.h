/* Objects to stored rows and back. docs/storage.md has the formats. */
#ifndef TL_TIMELINE_ROWS_H
#define TL_TIMELINE_ROWS_H

#include "base/codec.h"
#include "timeline/timeline.h"

void tl_row_write(struct tl_row *row, struct tl_buf *out);

/* Makes the object of a row whose kind has been read, and returns its row; or NULL. */
struct tl_row *tl_row_load(struct tl_engine *engine, enum tl_row_kind kind, struct tl_reader *in);

/* For a collection's row. Its inputs are loaded apart, once every collection is there. */
bool tl_row_has_inputs(struct tl_engine *engine, struct tl_reader in);
struct tl_row *tl_row_load_inputs(struct tl_engine *engine, struct tl_reader *in);

/* Holds and timelines are written the same way in a session's pieces. In a record that was read,
 * `domain` is NULL if it no longer exists. */

struct tl_hold_record {
    struct tl_domain *domain;
    int64_t ts;
    int64_t placed_ns;
    struct tl_names scope;
};

void tl_hold_write(const struct tl_read_hold *hold, struct tl_buf *out);
struct tl_hold_record tl_hold_read(struct tl_engine *engine, struct tl_reader *in);

struct tl_timeline_record {
    struct tl_str name;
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

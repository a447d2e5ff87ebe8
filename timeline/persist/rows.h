/* Objects to stored rows and back. docs/storage.md has the formats. */
#ifndef TL_TIMELINE_PERSIST_ROWS_H
#define TL_TIMELINE_PERSIST_ROWS_H

#include "base/codec.h"
#include "timeline/session/timeline.h"

/* Appends its kind and its fields. */
void tl_row_write(struct tl_row *row, struct tl_buf *out);

/* Makes the object of a row whose kind has been read, and returns its row; or NULL. */
struct tl_row *tl_row_load(struct tl_engine *engine, enum tl_row_kind kind, struct tl_reader *in);

/* For a collection's row. Its inputs are loaded apart, once every collection is there. */
bool tl_row_has_inputs(struct tl_engine *engine, struct tl_reader in);
struct tl_row *tl_row_load_inputs(struct tl_engine *engine, struct tl_reader *in);

/* As tl_image_identity(). */
struct tl_identity tl_rows_identity(const struct tl_image *image);

/* As tl_image_domain_name(). */
struct tl_str tl_rows_domain_name(const struct tl_image *image, uint32_t id, int64_t ticks);

#endif

/* Writes that left a collection unfinished, by its WRITE TIMEOUT or by DROP … CASCADE.
 *
 * Readers may have passed such a write, so its writer must not be told that it finished, while a
 * repeat of a finish that succeeded must succeed. A domain remembers its latest lost writes, and
 * how far back those reach. */
#ifndef TL_TIMELINE_CATALOG_LOST_WRITE_H
#define TL_TIMELINE_CATALOG_LOST_WRITE_H

#include "timeline/catalog/write.h"

struct tl_lost_write {
    struct tl_domain *domain; /* this and the next are the key */
    int64_t first;
    struct tl_write_token token;
    struct tl_row row;
    struct tl_heap_node in_domain;
    UT_hash_handle hh;
};

/* May be repeated for one write. */
void tl_lost_write_note(struct tl_engine *engine, struct tl_domain *domain,
                        const struct tl_write_record *record);

/* These return NULL if there is none. */
struct tl_lost_write *tl_lost_write_find(struct tl_engine *engine, struct tl_domain *domain,
                                         int64_t first);
struct tl_lost_write *tl_lost_write_find_by_token(struct tl_engine *engine,
                                                  struct tl_write_token token);

/* The first deletes their rows too. */
void tl_lost_writes_drop(struct tl_engine *engine, struct tl_domain *domain);
void tl_lost_write_free(struct tl_engine *engine, struct tl_lost_write *lost);

/* A lost write's row, without its kind. */
void tl_lost_write_write(struct tl_row *row, struct tl_buf *out);
struct tl_row *tl_lost_write_load(struct tl_engine *engine, struct tl_reader *in);

#endif

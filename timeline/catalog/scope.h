/* A hold's targets by name, as statements give them and as they are stored: collections,
 * "schema.*" for a schema's present and future collections, and "*" for the whole domain. */
#ifndef TL_TIMELINE_CATALOG_SCOPE_H
#define TL_TIMELINE_CATALOG_SCOPE_H

#include "base/codec.h"
#include "timeline/catalog/domain.h"

/* Makes groups that are missing, so place a hold on the result at once. Leaves out what is not a
 * collection of `domain`. */
struct tl_targets tl_scope_targets(struct tl_engine *engine, struct tl_domain *domain,
                                   struct tl_names names);

struct tl_targets tl_scope_everything(struct tl_engine *engine, struct tl_domain *domain);

/* The groups, and those of the collections that exist with an id of at most `newest`. */
struct tl_names tl_scope_surviving(struct tl_engine *engine, struct tl_names names,
                                   uint64_t newest);

/* Whether tl_scope_targets() would leave out nothing. */
bool tl_scope_is_whole(struct tl_engine *engine, const struct tl_domain *domain,
                       struct tl_names names);

/* Whether it has "*". Only timelines and a transaction's automatic read set may: a whole domain
 * does not keep the highest `since` that any other hold is checked against. */
bool tl_scope_has_everything(struct tl_names names);

/* A NULL hold has no targets. */
void tl_scope_write(const struct tl_read_hold *hold, struct tl_buf *out);

/* Fails the reader at a name that is not valid. The list is in the engine's arena. */
struct tl_names tl_scope_read(struct tl_engine *engine, struct tl_reader *in);

/* Reads one valid name. */
struct tl_str tl_get_name(struct tl_reader *in);

/* A number that is never negative. */
int64_t tl_get_distance(struct tl_reader *in);

/* Reads an id. Returns NULL if no domain has it. */
struct tl_domain *tl_get_domain(struct tl_engine *engine, struct tl_reader *in);

#endif

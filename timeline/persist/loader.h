/* Builds the objects of an image in an empty engine, some rows at a time. */
#ifndef TL_TIMELINE_PERSIST_LOADER_H
#define TL_TIMELINE_PERSIST_LOADER_H

#include "timeline/catalog/state.h"

struct tl_loader;

struct tl_loader *tl_loader_new(const struct tl_image *image);
void tl_loader_free(struct tl_loader *loader); /* accepts NULL */

/* A row is unreadable if it is malformed, or refers to something missing. */
enum tl_loading tl_loader_step(struct tl_loader *loader, struct tl_engine *engine, size_t rows);

#endif

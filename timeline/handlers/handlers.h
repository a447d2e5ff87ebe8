/* One function for each kind of request. See `struct tl_call` for what they have in common. */
#ifndef TL_TIMELINE_HANDLERS_HANDLERS_H
#define TL_TIMELINE_HANDLERS_HANDLERS_H

#include "timeline/catalog/state.h"

typedef bool tl_handler(struct tl_call *call);

#define TL_DECLARE_HANDLER(kind, handler, ...) tl_handler handler;
TL_REQUEST_KIND_LIST(TL_DECLARE_HANDLER)

/* Rows of tl_run_show() that are made in other files. */
void tl_show_role(struct tl_call *call, struct tl_table *table, void *object);  /* define_role.c */
void tl_show_write(struct tl_call *call, struct tl_table *table, void *object); /* show_writes.c */

#endif
